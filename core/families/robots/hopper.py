"""Hopper, in words for a body: leaning, pushing off, in the air."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.facts import DEGREES, Fact, Motion, Scale
from butfor.core.environments.world import World
from butfor.core.families.classic.game import (
    Game,
    leaning,
)
from butfor.core.families.classic.parts import ClassicObserver
from butfor.core.families.robots.limbs import (
    ONWARD,
    UPWARD,
    bend,
    knee_motion,
    knee_place,
    thigh_motion,
    thigh_place,
    travel,
    turn,
)
from butfor.core.families.robots.mujoco import RobotObserver, RobotWorld

_TORSO = "the torso"
_HEIGHT, _TILT, _HIP, _KNEE, _ANKLE, _, _RISE, _, _HIP_SPEED, _KNEE_SPEED, _ANKLE_SPEED = range(11)
# From Gymnasium's model, in metres: from the torso's middle to the hip, the knee and the ankle.
_BONES, _HEEL, _TOE, _FOOT_RADIUS = np.array([0.2, 0.45, 0.5]), -0.13, 0.26, 0.06


def _scales() -> dict[int, Scale]:
    joints = [("the hip", ONWARD), ("the knee", ONWARD), ("the ankle", UPWARD)]
    speeds = [
        *travel(_TORSO),
        Motion(_TORSO, "tipping", ONWARD, "°/s", "holding its tilt", 0.5, DEGREES),
        *(turn(joint, ways=ways) for joint, ways in joints),
    ]
    scales = [
        Scale(_TORSO, "", ("high", "high"), "m", "on the ground", is_height=True, decimals=2),
        leaning(_TORSO, ONWARD),
        *(bend(*joint) for joint in joints),
        *(replace(speed, limit=10 * speed.factor) for speed in speeds),  # as they are clipped
    ]
    return dict(enumerate(scales))


def heel_and_toe(state: Array) -> Array:
    """How high each is above the ground."""
    angles = np.cumsum([-state[_TILT], *state[_HIP : _ANKLE + 1]])
    ankle = state[_HEIGHT] - _BONES @ np.cos(angles[:3])
    return np.asarray(ankle + np.array([_HEEL, _TOE]) * np.sin(angles[3]) - _FOOT_RADIUS)


class Hopper(Game):
    environment, role = "HopperEnv", "moves the hopper's joints"
    scales, true_ranges = _scales(), False
    motors: ClassVar = {"hip": ONWARD, "knee": ONWARD, "ankle": UPWARD}

    def moment(self, state: Array) -> str:
        way = np.sign(state[_RISE]) * (abs(state[_RISE]) >= 0.1)
        if heel_and_toe(state).min() > 0.01:
            return "in the air" + {1: " on the way up", -1: " on the way down", 0: ""}[way]
        return {1: "while pushing off", -1: "while landing", 0: "with its foot down"}[way]

    def meaning(self, feature: int, state: Array) -> Fact | None:
        value = self.scales[feature](state[feature]).value
        toe = "pulled up" if value > 0 else "pointed down"
        flex = "held steady" if abs(value) < 20 else "lifting" if value > 0 else "pushing down"
        return {
            _HIP: Fact("its thigh", thigh_place(value)),
            _KNEE: Fact("its leg", knee_place(value)),
            _ANKLE: Fact("its toe", toe),
            _HIP_SPEED: Fact("its thigh", thigh_motion(value)),
            _KNEE_SPEED: Fact("its leg", knee_motion(state[_KNEE], value)),
            _ANKLE_SPEED: Fact("its toe", flex),
        }.get(feature)

    def going(self, states: Array, real: Array) -> Array:
        upright: Array = (states[:, _HEIGHT] > 0.7) & (abs(states[:, _TILT]) < 0.2)
        return upright


class HopperObserver(RobotObserver, ClassicObserver):  # type: ignore[misc]
    """The names come from the model, as for any robot, and the words from `Hopper`."""

    @classmethod
    def handles(cls, world: World) -> bool:
        base = world.base
        usual = ClassicObserver.handles(world) and isinstance(world, RobotWorld)
        return (
            usual and base.observation_space.shape == (11,) and base.fullpath.endswith("hopper.xml")
        )
