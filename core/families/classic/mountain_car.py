"""MountainCar, with discrete or continuous pushes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.facts import Scale
from butfor.core.families.classic.game import (
    PUSHES,
    SIDES,
    ControlWorld,
    Drawing,
    Game,
    Regions,
    around,
    described,
    force,
    moving,
    swing,
)
from butfor.core.families.outlines import block, disc
from butfor.core.steps import Action

_BOTTOM = "at the bottom of the valley"


class MountainCarWorld(ControlWorld):
    environments, needs_success = ("MountainCarEnv",), True
    term_names: Mapping[str, str] = {"": "step cost"}


class ContinuousWorld(ControlWorld):
    environments, needs_success = ("Continuous_MountainCarEnv",), True
    term_names: Mapping[str, str] = {"pow": "effort", "if": "goal"}


class MountainCar(Game):
    environment, role, verbs = "MountainCarEnv", "drives the car, to reach the flag", PUSHES
    goal, swinging = 0.5, 1
    scales: ClassVar = {
        0: Scale(
            "the car", "", SIDES, "m", _BOTTOM, origin=-math.pi / 6, landmark="the valley's bottom"
        ),
        1: moving("the car", "m/step", 0.00005),
    }
    actions: Sequence[str] = ("Push left", "Coast", "Push right")
    features = described(("position", "m", "car"), ("velocity", "m/step", "car"))

    def regions(self, state: Array, width: int, height: int) -> Regions:
        scale = width / 1.8
        ground = height - (np.sin(3 * state[0]) * 0.45 + 0.55) * scale
        # As complex numbers, from the middle of the axles: the roof's corners, then the wheels'.
        body = np.array([-20 - 20j, 20 - 20j, -20 + 4j, 20 + 4j])
        body /= np.exp(1j * np.cos(3 * state[0]))
        corners = body + complex((state[0] + 1.2) * scale, ground - 10)
        return {"car": around(*np.c_[corners.real, corners.imag], margin=5)}

    def put(self, env: Any, state: Array) -> bool:
        env.state = state.copy()
        return True

    def effort(self, action: Array) -> str:
        share = min(abs(action[0]), 1)
        way = SIDES[int(action[0] > 0)]
        return f"pushed {way} at {share:.0%} of full power" if share >= 0.005 else "coasted"

    def effect(self, state: Array, action: Action) -> str:
        if state[0] > -math.pi / 6 and state[1] > 0 and force(action) > 0:
            return ""  # This may be the last climb.
        return swing(force(action) * state[1] * (abs(state[1]) >= 0.00005))

    def going(self, states: Array, real: Array) -> Array:
        going: Array = states[:, 0] < self.goal
        return going

    def draw(self, state: Array, width: int, height: int) -> Drawing:
        scale, along = width / 1.8, np.exp(-1j * np.cos(3 * state[0]))
        ground = height - (np.sin(3 * state[0]) * 0.45 + 0.55) * scale
        axles = complex((state[0] + 1.2) * scale, ground - 10)
        car = [block(-10j, 40, 20), disc(-10, 8), disc(10, 8)]
        above = axles - 45j * along
        return {"car": [axles + part * along for part in car]}, {1: (above, along)}


class ContinuousMountainCar(MountainCar):
    environment, actions, goal = "Continuous_MountainCarEnv", ("Push",), 0.45
