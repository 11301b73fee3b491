"""CartPole."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.facts import DEGREES, Motion, Scale
from butfor.core.families.classic.game import (
    PUSHES,
    SIDES,
    ControlWorld,
    Drawing,
    Game,
    Regions,
    around,
    described,
    leaning,
    moving,
)
from butfor.core.families.outlines import block, rod
from butfor.core.steps import Action

_BALANCED = np.radians([1, 3])  # a lean, and a swing each second


class CartPoleWorld(ControlWorld):
    environments = ("CartPoleEnv",)
    term_names: Mapping[str, str] = {"": "staying up"}

    def mishap(self) -> str:
        if not self.terminated:
            return ""
        off_track = abs(self.base.state[0]) > self.base.x_threshold
        return "Ran off the track" if off_track else "Dropped the pole"


class CartPole(Game):
    environment, role = "CartPoleEnv", "pushes the cart, to keep the pole upright"
    verbs, words_bounds, swinging = PUSHES, True, 3
    scales: ClassVar = {
        0: Scale("the cart", "", SIDES, "m", "at the centre", landmark="centre"),
        1: moving("the cart"),
        2: leaning("the pole"),
        3: Motion("the pole", "swinging", SIDES, "°/s", "motionless", 0.5, DEGREES),
    }
    actions = ("Push left", "Push right")
    # The episode ends outside these ranges, which are half of the space's.
    features = described(
        ("cart position", "m", "cart", -2.4, 2.4),
        ("cart velocity", "m/s", "cart"),
        ("pole angle", "rad", "pole", -0.209, 0.209),
        ("pole rotation", "rad/s", "pole"),
    )

    def regions(self, state: Array, width: int, height: int) -> Regions:
        scale = width / 4.8
        x, y = width / 2 + state[0] * scale, height - 100
        tip = x + scale * np.sin(state[2]), y - scale * np.cos(state[2])
        return {
            "cart": (x - 27, y - 17, x + 27, y + 17),
            "pole": around((x, y - 25), tip, margin=8),
        }

    def put(self, env: Any, state: Array) -> bool:
        env.state = state.copy()
        return True

    def effect(self, state: Array, action: Action) -> str:
        lean, sway = state[2:] * (1 if action else -1)
        if sway >= _BALANCED[1]:
            return "checking the pole's swing"
        return "moving under the leaning pole" if lean >= _BALANCED[0] else ""

    def moment(self, state: Array) -> str:
        return "with the pole almost balanced" if (abs(state[2:]) < _BALANCED).all() else ""

    def going(self, states: Array, real: Array) -> Array:
        going: Array = (abs(states[:, 0]) < 2.4) & (abs(states[:, 2]) < np.radians(12))
        return going

    def draw(self, state: Array, width: int, height: int) -> Drawing:
        scale, up = width / 4.8, -1j * np.exp(1j * state[2])
        cart = complex(width / 2 + state[0] * scale, height - 100)
        axle = cart - 7.5j
        tip = axle + (scale - 5) * up
        parts = {"cart": [block(cart, 50, 30)], "pole": [rod(axle - 5 * up, tip, 10)]}
        return parts, {1: (cart - 30j, 1), 3: (tip, 1j * up)}
