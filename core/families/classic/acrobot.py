"""Acrobot."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.facts import DEGREES, Fact, Measure, Scale
from butfor.core.families.classic.game import (
    SIDES,
    TURNS,
    ControlWorld,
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

_ELBOW = Scale("the elbow", "bent", TURNS, "°", "straight", 0.05, DEGREES)


class AcrobotWorld(ControlWorld):
    environments, needs_success, steps_a_second = ("AcrobotEnv",), True, 5000
    term_names: Mapping[str, str] = {"": "step cost"}


class Acrobot(Game):
    environment, circles = "AcrobotEnv", ((0, 1), (2, 3))
    swinging = 5
    role = "twists the joint between the two links, to swing the tip above the line"
    verbs: ClassVar = {
        "Torque -1": ("twist the elbow clockwise", "twisted the elbow clockwise"),
        "No torque": ("leave the elbow free", "left the elbow free"),
        "Torque +1": ("twist the elbow anticlockwise", "twisted the elbow anticlockwise"),
    }
    scales: ClassVar = {
        4: turning("the upper link", "swinging"),
        5: turning("the elbow", "turning"),
    }
    actions = ("Torque -1", "No torque", "Torque +1")
    features = described(
        ("upper link cosine", "", "upper link"),
        ("upper link sine", "", "upper link"),
        ("lower link cosine", "", "lower link"),
        ("lower link sine", "", "lower link"),
        ("upper link rotation", "rad/s", "upper link"),
        ("lower link rotation", "rad/s", "lower link"),
    )

    def regions(self, state: Array, width: int, height: int) -> Regions:
        angles = np.cumsum(np.arctan2(state[[1, 3]], state[[0, 2]]))
        links = width / 4.4 * np.c_[np.sin(angles), np.cos(angles)]
        top, elbow, tip = np.cumsum([(width / 2, height / 2), *links], axis=0)
        return {
            "upper link": around(top, elbow, margin=13),
            "lower link": around(elbow, tip, margin=13),
        }

    def put(self, env: Any, state: Array) -> bool:
        env.state = np.r_[np.arctan2(state[[1, 3]], state[[0, 2]]), state[4:]]
        return True

    def reading(self, feature: int, state: Array) -> Measure | Fact:
        upper, lower = np.arctan2(state[[1, 3]], state[[0, 2]])
        if feature < 2:
            return bearing("the upper link", upper, SIDES, ("straight down", "straight up"))
        return _ELBOW(lower) if feature < 4 else super().reading(feature, state)

    def effect(self, state: Array, action: Action) -> str:
        return swing(force(action) * state[5] * (abs(state[5]) >= 0.5))

    def going(self, states: Array, real: Array) -> Array:
        upper, lower = np.arctan2(states[:, [1, 3]], states[:, [0, 2]]).T
        going: Array = -np.cos(upper) - np.cos(upper + lower) <= 1
        return going

    def draw(self, state: Array, width: int, height: int) -> Drawing:
        angles = np.cumsum(np.arctan2(state[[1, 3]], state[[0, 2]]))
        upper, lower = 1j * np.exp(-1j * angles) * width / 4.4
        top = complex(width, height) / 2
        elbow, tip, thick = top + upper, top + upper + lower, width / 22
        parts = {"upper link": [rod(top, elbow, thick)], "lower link": [rod(elbow, tip, thick)]}
        return parts, {4: ((top + elbow) / 2, -1j * upper), 5: (tip, -1j * lower)}
