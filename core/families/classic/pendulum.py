"""Pendulum. It has no ending, so it needs no world of its own."""

import math
from typing import Any, ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.facts import Fact, Measure, Scale
from butfor.core.families.classic.game import (
    SIDES,
    TURNS,
    Drawing,
    Game,
    Regions,
    around,
    bearing,
    described,
    force,
    swing,
    turning,
)
from butfor.core.families.outlines import rod
from butfor.core.steps import Action

_SOON = 0.15  # seconds


class Pendulum(Game):
    environment, role = "PendulumEnv", "turns the pendulum, to hold it upright"
    circles, swinging = ((0, 1),), 2
    scales: ClassVar = {2: turning("the pendulum", "swinging")}
    actions = ("Torque",)
    features = described(
        ("tip height", "m", "pendulum"),
        ("tip to the left", "m", "pendulum"),
        ("rotation", "rad/s", "pendulum"),
    )

    def regions(self, state: Array, width: int, height: int) -> Regions:
        pivot = width / 2, height / 2
        tip = pivot[0] - state[1] * width / 4.4, pivot[1] - state[0] * width / 4.4
        return {"pendulum": around(pivot, tip, margin=14)}

    def put(self, env: Any, state: Array) -> bool:
        env.state = np.array([np.arctan2(state[1], state[0]), state[2]])
        return True

    def reading(self, feature: int, state: Array) -> Measure | Fact:
        if feature == 2:
            return super().reading(feature, state)
        angle = math.atan2(state[1], state[0])
        return bearing("the pendulum", angle, SIDES[::-1], ("upright", "straight down"))

    def effort(self, action: Array) -> str:
        torque = Scale("", "", TURNS, "N m", "")(action[0])
        return (
            "applied no torque"
            if torque.is_zero
            else f"applied {torque.size} of torque {torque.way}"
        )

    def effect(self, state: Array, action: Action) -> str:
        angle, torque = math.atan2(state[1], state[0]), force(action)
        if abs(angle) < math.pi / 4 and abs(state[2]) < 0.5:
            return "holding it up against gravity" if angle * torque < 0 else ""
        soon = state[2] + _SOON * (15 * state[1] + 3 * torque)  # its speed, by Gymnasium's physics
        if torque * state[2] < 0 and soon * state[2] < 0:
            return "starting the swing back"
        if state[0] > 0 and torque * state[2] > 0:
            return ""  # This high, it may be easing it to the top.
        return swing(torque * state[2] * (abs(state[2]) >= 0.01))

    def draw(self, state: Array, width: int, height: int) -> Drawing:
        pivot, arm = complex(width, height) / 2, -complex(state[1], state[0]) * width / 4.4
        parts = {"pendulum": [rod(pivot, pivot + (arm or 1), width / 22)]}
        return parts, {2: (pivot + arm, -1j * (arm or 1))}
