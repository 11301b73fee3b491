"""LunarLander."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.facts import Fact, Measure, Motion, Scale
from butfor.core.families.classic.game import (
    CONTACT,
    SIDES,
    Drawing,
    Game,
    Regions,
    around,
    contact,
    described,
    leaning,
    turning,
)
from butfor.core.families.endings import StandardWorld
from butfor.core.families.outlines import rod
from butfor.core.steps import Action

_CRAFT = "the lander"


class LunarLanderWorld(StandardWorld):
    environments, success, aim, steps_a_second = ("LunarLander",), "Landed", "came to rest", 8000
    term_names: Mapping[str, str] = {
        r"100 . sqrt.state.0": "distance", r"100 . sqrt.state.2": "speed", "100 . abs": "tilt",
        r"10 . state.6": "right leg", r"10 . state.7": "left leg", "m_power": "main engine",
        "s_power": "side engines", "if game_over": "crash", "unless lander.awake": "landing",
    }  # fmt: skip

    def mishap(self) -> str:
        if self.base.game_over:
            return "Crashed"
        return "Flew off the screen" if self.terminated and self.base.lander.awake else ""


class LunarLander(Game):
    environment, role = "LunarLander", "fires the lander's engines, to land between the flags"
    words_bounds = True
    # Gymnasium's "left engine" is the one that pushes the lander to the left.
    verbs: ClassVar = {
        "Nothing": ("leave its engines off", "left its engines off"),
        "Left engine": ("fire a side engine to push left", "fired a side engine to push left"),
        "Main engine": ("fire its main engine", "fired its main engine"),
        "Right engine": ("fire a side engine to push right", "fired a side engine to push right"),
    }
    # The factors undo the environment's own, so that every figure is in metres or degrees.
    scales: ClassVar = {
        0: Scale(_CRAFT, "", SIDES, "m", "centred", factor=10, landmark="the pad's centre"),
        1: Scale(
            _CRAFT,
            "",
            ("below the pad", "above the pad"),
            "m",
            "level with the pad",
            0.02,
            20 / 3,
            is_height=True,
        ),
        2: Motion(_CRAFT, "drifting", SIDES, "m/s", "steady sideways", factor=5),
        3: Motion(
            _CRAFT, "", ("falling", "rising"), "m/s", "neither rising nor falling", factor=7.5
        ),
        4: leaning(_CRAFT, SIDES[::-1]),
        5: turning(_CRAFT, "turning", 2.5, "holding its tilt"),
    }
    _BODY = np.array([-14 - 17j, -17, -17 + 10j, 17 + 10j, 17, 14 - 17j])
    _PAD, _HIGHEST_HILL, _LEG = 0.2, 0.55, 0.1
    # The space's own bounds are up to ten times what a flight reaches.
    features = (
        *described(
            ("sideways position", "half-screens", "position", -1, 1),
            ("height", "half-screens", "position", 0, 1.5),
            ("sideways velocity", "", "velocity", -1, 1),
            ("upward velocity", "", "velocity", -1.5, 0.5),
            ("tilt", "rad", "attitude", -1, 1),
            ("rotation", "× 2.5 rad/s", "attitude", -1, 1),
        ),
        {"name": "right leg", "words": CONTACT, "group": "legs"},
        {"name": "left leg", "words": CONTACT, "group": "legs"},
    )

    def fit(self, base: Any) -> None:
        discrete = ("Nothing", "Left engine", "Main engine", "Right engine")
        self.actions = ("Main engine", "Side engines") if base.continuous else discrete

    def regions(self, state: Array, width: int, height: int) -> Regions:
        middle = (1 + state[0]) * width / 2, height * (0.75 - state[1] / 2) - 18
        return dict.fromkeys(
            ("position", "velocity", "attitude", "legs"), around(middle, margin=32)
        )

    def reading(self, feature: int, state: Array) -> Measure | Fact:
        if feature in self.scales:
            return super().reading(feature, state)
        return contact(f"the {self.features[feature]['name']}", state[feature])

    def effort(self, action: Array) -> str:
        main, side = np.clip(action, -1, 1)
        fired = [f"its main engine at {(main + 1) / 2:.0%}"] if main > 0 else []
        if abs(side) > 0.5:
            fired.append(f"a side engine at {abs(side):.0%}, to push {SIDES[int(side > 0)]}")
        return f"fired {' and '.join(fired) or 'no engine'}"

    def effect(self, state: Array, action: Action) -> str:
        if isinstance(action, tuple):
            main, side = action[0] > 0, np.sign(action[1]) * (abs(action[1]) > 0.5)
        else:
            main, side = action == 2, {1: -1, 3: 1}.get(action, 0)
        if main:
            return "braking its fall" if state[3] < -0.001 and abs(state[4]) < 1 else ""
        # The engine that pushes it to the right also turns it clockwise.
        against = {"lean": side * state[4], "spin": side * state[5], "drift": -side * state[2]}
        motion = max(against, key=lambda name: against[name])
        return f"countering its {motion}" if against[motion] > 0.01 else ""

    def moment(self, state: Array) -> str:
        return "with both legs on the ground" if (state[6:] > 0.5).all() else ""

    def made_possible(self, states: Array, real: Array) -> Array:
        """No leg is on the ground when the lander is far above it."""
        x, y = states[:, :2].T
        aloft = y > np.where(abs(x) <= self._PAD, self._LEG, self._HIGHEST_HILL + self._LEG)
        aloft &= (states != real)[:, [0, 1, 6, 7]].any(axis=1)
        return np.hstack([states[:, :6], np.where(aloft[:, None], 0, states[:, 6:])])

    def going(self, states: Array, real: Array) -> Array:
        """The hills are not observed, so a lander is moved only to where there can be none."""
        x, y = states[:, :2].T
        stays = x == real[0]
        clear = (y > self._HIGHEST_HILL) | (stays & (y >= real[1]))
        clear |= (abs(x) <= self._PAD) & (y > 0.02)
        # A leg touches only where the lander really is, and only close to the ground.
        low = real[1] < 0.05 or real[6:].any()
        unmoved = stays & (y == real[1]) & (states[:, 4] == real[4])
        legs = ~states[:, 6:].any(axis=1) | (unmoved & low)
        going: Array = (abs(x) < 1) & clear & legs
        return going

    def draw(self, state: Array, width: int, height: int) -> Drawing:
        middle = complex((1 + state[0]) * width / 2, height * (0.75 - state[1] / 2) - 18)
        turn = np.exp(-1j * state[4])
        shapes = [self._BODY, rod(-15 + 8j, -25 + 22j, 4), rod(15 + 8j, 25 + 22j, 4)]
        speeds = {
            2: (middle - 50j, 1),
            3: (middle + 62, -1j),
            5: (middle - 50j * turn, -turn),
        }
        return {"position": [middle + shape * turn for shape in shapes]}, speeds
