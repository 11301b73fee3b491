"""Plain words for the states and actions of Gymnasium's classic environments.

An environment is recognised by its features' names, which every recording stores.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.attribution.wording import listed

DEGREES = 180 / math.pi
ALMOST_STILL = "almost still"
Fact = tuple[str, str]
Verbs = tuple[str, ...]
"""An action after "did not", after "it" and, if that differs, after "it would have"."""


def amount(value: float, unit: str = "") -> str:
    """A size with two significant digits, or whole from 10 up, and never with an exponent."""
    size = abs(value)
    digits = np.format_float_positional(size, 2, fractional=False, trim="-")
    number = f"{size:.0f}" if size >= 10 else digits
    return f"{number}{'' if unit.startswith('°') else ' '}{unit}".rstrip()


@dataclass(frozen=True)
class Signed:
    """Words for a quantity that points one of two ways."""

    subject: str
    template: str
    ways: tuple[str, str]
    """The way of a negative value, and of a positive one."""
    unit: str
    zero: str
    least: float
    """Below this size, the word for zero is used."""
    scale: float = 1.0
    slight: float = 0.0
    """Below this size, a motion is too slow to see."""

    def __call__(self, value: float) -> Fact:
        value *= self.scale
        if abs(value) < self.least:
            return self.subject, self.zero
        size, way = amount(value, self.unit), self.ways[int(value > 0)]
        if abs(value) < self.slight:
            return self.subject, f"{ALMOST_STILL} ({size} {way})"
        return self.subject, self.template.format(size=size, way=way)


@dataclass(frozen=True)
class Vocabulary:
    name: str
    facts: Callable[[Array], Sequence[Fact]]
    """What is true of each feature in a state. A cosine and its sine give the same fact."""
    verbs: Mapping[str, Verbs] = field(default_factory=dict)
    effort: Callable[[Array], str] | None = None
    """A continuous action, in words that can follow both "it" and "it would have"."""
    motors: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """If each action turns a joint: its name, and the ways of a negative and a positive push."""


_SIDES, _UPWARD, _ONWARD = ("left", "right"), ("down", "up"), ("back", "forward")
_HOPPER_JOINTS = {"hip": _ONWARD, "knee": _ONWARD, "ankle": _UPWARD}
_WALKER_JOINTS = dict.fromkeys(("light hip", "light knee", "dark hip", "dark knee"), _ONWARD)
_TURNS = ("clockwise", "anticlockwise")
_STEADY = "holding its tilt"
_PUSHES = {
    "Push left": ("push left", "pushed left"),
    "Push right": ("push right", "pushed right"),
    "Coast": ("coast", "coasted"),
}


def _moving(subject: str, unit: str = "m/s", least: float = 0.005) -> Signed:
    return Signed(subject, "moving {way} at {size}", _SIDES, unit, "motionless", least)


def _turning(subject: str, verb: str, scale: float = 1.0, zero: str = "motionless") -> Signed:
    return Signed(subject, verb + " {way} at {size}", _TURNS, "°/s", zero, 0.5, scale * DEGREES)


def _leaning(subject: str, ways: tuple[str, str] = _SIDES) -> Signed:
    return Signed(subject, "leaning {size} {way}", ways, "°", "upright", 0.05, DEGREES)


def _cart_pole(state: Array) -> list[Fact]:
    place = Signed("the cart", "{size} {way} of centre", _SIDES, "m", "at the centre", 0.005)
    swing = Signed(
        "the pole", "swinging {way} at {size}", _SIDES, "°/s", "motionless", 0.5, DEGREES, slight=1
    )
    words = place, replace(_moving("the cart"), slight=0.02), _leaning("the pole"), swing
    return [say(value) for say, value in zip(words, state, strict=True)]


def _mountain_car(state: Array) -> list[Fact]:
    bottom = "at the bottom of the valley"
    place = Signed("the car", "{size} {way} of the valley's bottom", _SIDES, "m", bottom, 0.005)
    return [place(state[0] + math.pi / 6), _moving("the car", "m/step", 0.00005)(state[1])]


def _push(action: Array) -> str:
    share = min(abs(action[0]), 1)
    way = _SIDES[int(action[0] > 0)]
    return f"pushed {way} at {share:.0%} of full power" if share >= 0.005 else "coasted"


def _bearing(subject: str, angle: float, ways: tuple[str, str], ends: tuple[str, str]) -> Fact:
    """An angle, from the nearer of two opposite directions. `ends[0]` is that of angle 0."""
    end = ends[int(abs(angle) > math.pi / 2)]
    offset = math.copysign(min(abs(angle), math.pi - abs(angle)), angle)
    return Signed(subject, "{size} {way} of " + end, ways, "°", end, 0.05, DEGREES)(offset)


def _pendulum(state: Array) -> list[Fact]:
    angle = math.atan2(state[1], state[0])
    place = _bearing("the pendulum", angle, _SIDES[::-1], ("upright", "straight down"))
    return [place, place, _turning("the pendulum", "swinging")(state[2])]


def _torque(action: Array) -> str:
    torque = Signed("", "applied {size} of torque {way}", _TURNS, "N m", "applied no torque", 0.005)
    return torque(action[0])[1]


def _acrobot(state: Array) -> list[Fact]:
    first, second = np.arctan2(state[[1, 3]], state[[0, 2]])
    upper = _bearing("the upper link", first, _SIDES, ("straight down", "straight up"))
    bend = Signed("the elbow", "bent {size} {way}", _TURNS, "°", "straight", 0.05, DEGREES)(second)
    swing, turn = _turning("the upper link", "swinging"), _turning("the elbow", "turning")
    return [upper, upper, bend, bend, swing(state[4]), turn(state[5])]


def _contact(subject: str, touching: float) -> Fact:
    return subject, "on the ground" if touching > 0.5 else "in the air"


def _lander(state: Array) -> list[Fact]:
    # The scales undo the environment's own, so that every figure is in metres or degrees.
    craft, level, steady = "the lander", "level with the pad", "neither rising nor falling"
    words = (
        Signed(craft, "{size} {way} of the pad's centre", _SIDES, "m", "centred", 0.005, 10),
        Signed(craft, "{size} {way} the pad", ("below", "above"), "m", level, 0.02, 20 / 3),
        Signed(craft, "drifting {way} at {size}", _SIDES, "m/s", "steady sideways", 0.005, 5),
        Signed(craft, "{way} at {size}", ("falling", "rising"), "m/s", steady, 0.005, 7.5),
        _leaning(craft, _SIDES[::-1]),
        _turning(craft, "turning", 2.5, _STEADY),
    )
    facts = [say(value) for say, value in zip(words, state, strict=False)]
    # The first leg is the one on the right of the picture.
    return [*facts, _contact("the right leg", state[6]), _contact("the left leg", state[7])]


def _engines(action: Array) -> str:
    main, side = np.clip(action, -1, 1)
    fired = [f"its main engine at {(main + 1) / 2:.0%}"] if main > 0 else []
    if abs(side) > 0.5:
        fired.append(f"a side engine at {abs(side):.0%}, to push {_SIDES[int(side > 0)]}")
    return f"fired {' and '.join(fired) or 'no engine'}"


def _joint(name: str, angle: float, speed: float, ways: tuple[str, str]) -> tuple[Fact, Fact]:
    bent = Signed(name, "bent {size} {way}", ways, "°", "straight", 0.5, DEGREES)
    turning = Signed(name, "turning {way} at {size}", ways, "°/s", "motionless", 0.5, DEGREES)
    return bent(angle), turning(speed)


def _body(subject: str, forward: float, upward: float) -> tuple[Fact, Fact]:
    template, ways = "moving {way} at {size}", ("backward", "forward")
    return (
        Signed(subject, template, ways, "m/s", "making no headway", 0.005)(forward),
        Signed(subject, template, _UPWARD, "m/s", "holding its height", 0.005)(upward),
    )


def _walker(state: Array) -> list[Fact]:
    hull, ways = "the hull", _ONWARD
    facts = [_leaning(hull, ways[::-1])(state[0])]
    facts += [_turning(hull, "turning", 25, _STEADY)(state[1])]
    facts += _body(hull, state[2] * 25 / 3, state[3] * 12.5)
    for leg, (hip, hip_speed, knee, knee_speed, foot) in zip(
        ("light", "dark"), state[4:14].reshape(2, 5), strict=True
    ):
        facts += _joint(f"the {leg} hip", hip, 4 * hip_speed, ways)
        facts += _joint(f"the {leg} knee", knee - 1, 6 * knee_speed, ways)
        facts.append(_contact(f"the {leg} foot", foot))
    for ray, share in enumerate(state[14:]):
        way = f"{0.15 * ray * DEGREES:.0f}° ahead of straight down" if ray else "straight down"
        distance = f"{amount(share * 16 / 3, 'm')} away" if share < 1 else "out of range"
        facts.append((f"the ground {way}", distance))
    return facts


def _hopper(state: Array) -> list[Fact]:
    torso, ways = "the torso", _ONWARD
    joints = [
        _joint(f"the {name}", state[2 + place], state[8 + place], way)
        for place, (name, way) in enumerate(_HOPPER_JOINTS.items())
    ]
    tipping = Signed(torso, "tipping {way} at {size}", ways, "°/s", _STEADY, 0.5)
    facts = [(torso, f"{state[0]:.2f} m high"), _leaning(torso, ways)(state[1])]
    facts += [bent for bent, _ in joints]
    facts += [*_body(torso, state[5], state[6]), tipping(state[7] * DEGREES)]
    facts += [turning for _, turning in joints]
    # The observation clips each speed at 10.
    return [
        (subject, words + " or more" * bool(place >= 5 and abs(state[place]) >= 10))
        for place, (subject, words) in enumerate(facts)
    ]


def _pushing(joints: Mapping[str, tuple[str, str]]) -> Callable[[Array], str]:
    """Words for one motor on each joint. Those at under a twentieth of their power are left out."""

    def effort(action: Array) -> str:
        pushes = [
            f"{joint} {ways[int(power > 0)]} ({min(abs(power), 1):.0%})"
            for (joint, ways), power in zip(joints.items(), action, strict=True)
            if abs(power) >= 0.05
        ]
        return f"pushed the {listed(pushes)}" if pushes else "hardly pushed any joint"

    return effort


def _grid(state: Array) -> list[Fact]:
    return [("the agent", f"in row {state[0]:g}"), ("the agent", f"in column {state[1]:g}")]


_TWISTS = {
    "Torque -1": ("twist the elbow clockwise", "twisted the elbow clockwise"),
    "No torque": ("leave the elbow free", "left the elbow free"),
    "Torque +1": ("twist the elbow anticlockwise", "twisted the elbow anticlockwise"),
}
# Gymnasium's "left engine" is the one that pushes the lander to the left.
_FIRINGS = {
    "Nothing": ("leave its engines off", "left its engines off"),
    "Left engine": ("fire a side engine to push left", "fired a side engine to push left"),
    "Main engine": ("fire its main engine", "fired its main engine"),
    "Right engine": ("fire a side engine to push right", "fired a side engine to push right"),
}
_BY_FEATURES = {
    (4, "cart position", "m", "pole rotation"): Vocabulary("CartPole", _cart_pole, _PUSHES),
    (2, "position", "m", "velocity"): Vocabulary("MountainCar", _mountain_car, _PUSHES, _push),
    (3, "tip height", "m", "rotation"): Vocabulary("Pendulum", _pendulum, effort=_torque),
    (6, "upper link cosine", "", "lower link rotation"): Vocabulary("Acrobot", _acrobot, _TWISTS),
    (8, "sideways position", "half-screens", "left leg"): (
        _LANDER := Vocabulary("LunarLander", _lander, _FIRINGS, _engines)
    ),
    # Earlier recordings have the legs' names the other way round.
    (8, "sideways position", "half-screens", "right leg"): _LANDER,
    (24, "hull tilt", "rad", "range finder 10"): Vocabulary(
        "BipedalWalker", _walker, effort=_pushing(_WALKER_JOINTS), motors=_WALKER_JOINTS
    ),
    (11, "torso height", "m", "ankle speed"): Vocabulary(
        "Hopper", _hopper, effort=_pushing(_HOPPER_JOINTS), motors=_HOPPER_JOINTS
    ),
    (2, "row", "", "column"): Vocabulary("Grid", _grid),
}


def vocabulary_for(features: Sequence[Feature]) -> Vocabulary | None:
    if not features:
        return None
    first, last = features[0], features[-1]
    found = _BY_FEATURES.get((len(features), first.name, first.unit, last.name))
    # A user's own description may use the same everyday names for something else.
    if found and found.name == "MountainCar" and last.unit != "m/step":
        return None
    return None if found and found.name == "Grid" and (first.words or last.words) else found
