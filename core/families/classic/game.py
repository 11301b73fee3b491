"""What a small standard environment is made of, and the words that several of them share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.wording import listed
from butfor.core.environments.description import Description
from butfor.core.environments.domain import Verbs
from butfor.core.environments.facts import DEGREES, Fact, Measure, Motion, Scale
from butfor.core.families.endings import StandardWorld
from butfor.core.steps import Action
from butfor.core.user_code.objects import is_users

Regions = Mapping[str, Sequence[float]]
Drawing = tuple[dict[str, list[Array]], dict[int, tuple[complex, complex]]]
"""Each region's polygons, and for each speed where it acts and which way is positive."""
SIDES, TURNS = ("left", "right"), ("clockwise", "anticlockwise")
CONTACT = ["in the air", "on the ground"]
PUSHES = {
    "Push left": ("push left", "pushed left"),
    "Push right": ("push right", "pushed right"),
    "Coast": ("coast", "coasted"),
}
_JOSTLE = 0.002


class Game(Description):
    """A built-in description, with words and drawings. A replay has no environment to ask."""

    environment: ClassVar = ""
    """The name of Gymnasium's class."""
    role: ClassVar = ""
    verbs: ClassVar[Mapping[str, Verbs]] = {}
    motors: ClassVar[Mapping[str, tuple[str, str]]] = {}
    scales: ClassVar[Mapping[int, Scale]] = {}
    """By feature. `reading` says the others."""
    circles: ClassVar[tuple[tuple[int, int], ...]] = ()
    swinging: ClassVar[int | None] = None
    """The speed that decides whether an action builds up a swing or brakes it."""
    true_ranges: ClassVar = True
    """Whether the features' ranges really occur."""
    words_bounds: ClassVar = False
    """Whether an audit's round bounds on the features are best said on their scales."""

    @classmethod
    def handles(cls, name: str) -> bool:
        return name in (cls.__name__, cls.environment)

    def fit(self, base: Any) -> None:
        """Set whatever depends on the environment's options."""

    def reading(self, feature: int, state: Array) -> Measure | Fact:
        return self.scales[feature](state[feature])

    def effort(self, action: Array) -> str:
        """A continuous action. By default, each of the `motors` that is at work."""
        pushes = [
            f"{joint} {ways[int(power > 0)]} at {min(abs(power), 1):.0%} power"
            for (joint, ways), power in zip(self.motors.items(), action, strict=False)
            if abs(power) >= 0.05
        ]
        return f"pushed the {listed(pushes)}" if pushes else "hardly pushed any joint"

    def effect(self, state: Array, action: Action) -> str:
        """What the action does by the physics. It never claims to know what the agent intends."""
        return ""

    def moment(self, state: Array) -> str:
        """What sort of moment it is, for when the action has no plain effect."""
        return ""

    def meaning(self, feature: int, state: Array) -> Fact | None:
        """What a reading means for the body, if a reader could not picture it."""
        return None

    def made_possible(self, states: Array, real: Array) -> Array:
        return states

    def going(self, states: Array, real: Array) -> Array:
        """Whether the episode would go on in each state, in place of the `real` one."""
        return np.ones(len(states), bool)

    def draw(self, state: Array, width: int, height: int) -> Drawing:
        return {}, {}


class ControlWorld(StandardWorld):
    """Classic control keeps all its state in one row of numbers."""

    def jostle(self, random: np.random.Generator) -> bool:
        if is_users(type(self.base)):
            return False
        space, state = self.base.observation_space, np.array(self.base.state)
        # Bounded quantities move in proportion to their range, if that is under 1.
        spans = np.minimum(space.high[-len(state) :], 0.5) * 2
        self.base.state = state + random.normal(0, _JOSTLE * spans)
        return True


def described(*rows: tuple[Any, ...]) -> list[dict[str, Any]]:
    """Features from rows of a name, a unit, a group and perhaps a range."""
    return [
        {"name": name, "unit": unit, "group": group} | ({"range": ends} if ends else {})
        for name, unit, group, *ends in rows
    ]


def around(*points: tuple[float, float], margin: float) -> tuple[float, ...]:
    corners = np.array(points)
    return (*(corners.min(axis=0) - margin), *(corners.max(axis=0) + margin))


def moving(subject: str, unit: str = "m/s", least: float = 0.005) -> Motion:
    return Motion(subject, "moving", SIDES, unit, "motionless", least)


def turning(subject: str, verb: str, factor: float = 1, zero: str = "motionless") -> Motion:
    return Motion(subject, verb, TURNS, "°/s", zero, 0.5, factor * DEGREES)


def leaning(subject: str, ways: tuple[str, str] = SIDES) -> Scale:
    return Scale(subject, "leaning", ways, "°", "upright", 0.05, DEGREES)


def bearing(subject: str, angle: float, ways: tuple[str, str], ends: tuple[str, str]) -> Measure:
    """An angle, from the nearer of two opposite directions. `ends[0]` is that of angle 0."""
    end = ends[int(abs(angle) > math.pi / 2)]
    offset = math.copysign(min(abs(angle), math.pi - abs(angle)), angle)
    return Scale(subject, "", ways, "°", end, 0.05, DEGREES, landmark=end)(offset)


def contact(subject: str, touching: float) -> Fact:
    return Fact(subject, CONTACT[int(touching > 0.5)])


def force(action: Action) -> float:
    """Of three discrete actions, the middle one does nothing."""
    force = float(action[0] if isinstance(action, tuple) else action - 1)
    return force if abs(force) >= 0.005 else 0.0


def swing(power: float) -> str:
    return "" if not power else "building up the swing" if power > 0 else "braking the swing"
