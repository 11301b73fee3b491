"""BipedalWalker. Its two legs are drawn in a light colour and a dark one."""

from collections.abc import Mapping
from typing import Any

from butfor.core.arrays import Array
from butfor.core.environments.facts import DEGREES, Fact, Measure, Scale
from butfor.core.environments.world import World
from butfor.core.families.classic.game import CONTACT, Game, contact, described, leaning, turning
from butfor.core.families.classic.parts import ClassicObserver
from butfor.core.families.endings import StandardWorld
from butfor.core.families.robots.limbs import (
    ONWARD,
    bend,
    knee_motion,
    knee_place,
    marked,
    thigh_motion,
    thigh_place,
    travel,
    turn,
    with_body,
)
from butfor.core.steps import Scene

_SCALE, _LIMB = 30, 34 / 30  # pixels to a metre, and metres
_LEGS = {"light": 4, "dark": 9}
"""Each leg's first feature."""
_FIRST_RAY = 14


class WalkerWorld(StandardWorld):
    environments, success, aim = ("BipedalWalker",), "Reached the end", "reached the end"
    steps_a_second = 2000
    term_names: Mapping[str, str] = {
        "130": "progress",
        "5.0": "tilt",
        "0.00035": "effort",
        "if game": "fall",
    }

    def mishap(self) -> str:
        if self.base.game_over:
            return "Fell over"
        return "Walked off the start" if self.base.hull.position[0] < 0 else ""


def _leg(leg: str) -> list[dict[str, Any]]:
    parts = ("hip angle", "rad"), ("hip speed", ""), ("knee angle", ""), ("knee speed", "")
    joints = described(*((f"{leg} {part}", unit, f"{leg} leg") for part, unit in parts))
    return [*joints, {"name": f"{leg} foot", "words": CONTACT, "group": f"{leg} leg"}]


def _scales() -> dict[int, Scale]:
    """The factors undo the environment's own."""
    hull = "the hull"
    scales = [leaning(hull, ONWARD[::-1]), turning(hull, "turning", 25, "holding its tilt")]
    found = dict(enumerate([*scales, *travel(hull, 25 / 3, 12.5)]))
    for leg, first in _LEGS.items():
        hip, knee = f"the {leg} hip", f"the {leg} knee"
        found |= enumerate([bend(hip), turn(hip, 4), bend(knee, origin=1), turn(knee, 6)], first)
    for ray in range(10):
        way = f"{0.15 * ray * DEGREES:.0f}° ahead of straight down" if ray else "straight down"
        ground = Scale(f"the ground {way}", "", ("away", "away"), "m", "touching it", factor=16 / 3)
        found[_FIRST_RAY + ray] = ground
    return found


class BipedalWalker(Game):
    environment, role = "BipedalWalker", "moves the walker's hips and knees"
    scales, true_ranges = _scales(), False
    motors = dict.fromkeys(("light hip", "light knee", "dark hip", "dark knee"), ONWARD)
    actions = ("Light hip", "Light knee", "Dark hip", "Dark knee")
    features = (
        *described(
            ("hull tilt", "rad", "hull"),
            ("hull rotation", "", "hull"),
            ("forward speed", "", "hull"),
            ("upward speed", "", "hull"),
        ),
        *_leg("light"),
        *_leg("dark"),
        *described(*((f"range finder {ray}", "", "ground") for ray in range(1, 11))),
    )

    def reading(self, feature: int, state: Array) -> Measure | Fact:
        if feature not in self.scales:
            return contact(f"the {self.features[feature]['name']}", state[feature])
        if feature >= _FIRST_RAY and state[feature] >= 1:
            return Fact(self.scales[feature].subject, "out of range")
        return super().reading(feature, state)

    def meaning(self, feature: int, state: Array) -> Fact | None:
        for leg, first in _LEGS.items():
            if first <= feature < first + 4:
                hip, hip_speed, knee, knee_speed = (
                    self.scales[f](state[f]).value for f in range(first, first + 4)
                )
                words = (
                    thigh_place(hip),
                    thigh_motion(hip_speed),
                    knee_place(knee),
                    knee_motion(knee, knee_speed),
                )
                limb = "thigh" if feature < first + 2 else "leg"
                return Fact(f"its {leg} {limb}", words[feature - first])
        return None

    def moment(self, state: Array) -> str:
        feet = "neither foot", "only its light foot", "only its dark foot", "both feet"
        return f"with {feet[int(state[8] > 0.5) + 2 * int(state[13] > 0.5)]} down"


class WalkerObserver(ClassicObserver):
    @classmethod
    def handles(cls, world: World) -> bool:
        return isinstance(world, WalkerWorld) and super().handles(world)

    def scene(self) -> Scene:
        """The observation does not say where the body is, so this reads the simulator."""
        if (frame := self._frame()) is None:
            return Scene()
        base = self.world.base

        def pixel(body: Any, down: float) -> complex:
            x, y = body.GetWorldPoint((0, -down))
            return complex((x - base.scroll) * _SCALE, len(frame) - y * _SCALE)

        regions, legs = [marked("hull", pixel(base.hull, 0), range(4), 18)], iter(base.legs)
        for (leg, first), thigh, shin in zip(_LEGS.items(), legs, legs, strict=True):
            regions += [
                marked(f"{leg} hip", pixel(thigh, -_LIMB / 2), (first, first + 1), 5),
                marked(f"{leg} knee", pixel(thigh, _LIMB / 2), (first + 2, first + 3), 5),
                marked(f"{leg} foot", pixel(shin, _LIMB / 2), (first + 4,), 5),
            ]
        return with_body(frame, tuple(regions))
