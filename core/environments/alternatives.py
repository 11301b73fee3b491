"""The other states that a step could have been in, and how a person would get to them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.environments.domain import Domain, Ghost
from butfor.core.environments.facts import Contrast as Contrast
from butfor.core.environments.registry import ForDomain, part_for
from butfor.core.steps import Step

_STEPS_IN_A_RANGE = 25
_MOST_LISTED = 40
ENOUGH_VISITED, _FEW_VALUES = 100, 16
_DEGREES = np.array([*range(-175, 181, 5)])


@dataclass(frozen=True, eq=False)
class Edits:
    """Ways to change one quantity, such as a car's lane or a pendulum's angle."""

    features: tuple[int, ...]
    """The features that state the quantity. Others may have to follow them."""
    states: Array
    """A row for each way."""
    sizes: Array
    """How large each change seems to a person. About 1 is as large as changes get."""


class Alternatives(ForDomain):
    """The alternatives to one step. Environments with rules of their own extend it."""

    spoken: Mapping[int, tuple[float, float]] = {}
    """A scale and an origin for each feature that is said in other units, to be round in those."""
    true_ranges = False
    """Whether the features' ranges really occur. A space's bounds can be a hundred times wider."""

    def __init__(self, domain: Domain, step: Step) -> None:
        self.domain, self.step = domain, step

    @property
    def angles(self) -> dict[str, tuple[int, int]]:
        """The cosine and sine of each angle, by the angle's name."""
        return {self.domain.angle_name(pair[0]): pair for pair in self.domain.circles}

    def made_possible(self, states: Array) -> Array:
        """Mend mixtures of the step's values with replacements, changing as little as possible.

        If only one of a cosine and sine was replaced, the other follows it and keeps its sign.
        """
        real = self.step.state
        for pair in map(list, self.angles.values()):
            both, states = states[:, pair], states.copy()
            replaced, length = both != real[pair], np.hypot(*both.T)[:, None]
            following = np.copysign(np.sqrt((1 - both[:, ::-1] ** 2).clip(0)), real[pair])
            one = np.where(replaced, both.clip(-1, 1), following)
            two = np.where(length > 0, both / np.maximum(length, 1e-12), real[pair])
            count = replaced.sum(axis=1, keepdims=True)
            states[:, pair] = np.select([count == 1, count == 2], [one, two], both)
        return states

    def edits(self, features: Sequence[int], visited: Array) -> Iterator[Edits]:
        """The changes that a person would try, to the quantities that these features state."""
        real, pairs = self.step.state, list(self.angles.values())
        for pair in pairs:
            if set(pair) & set(features):
                now = math.degrees(math.atan2(real[pair[1]], real[pair[0]]))
                turns = abs((_DEGREES - now + 180) % 360 - 180)
                angles = np.radians(_DEGREES[turns >= 5])
                states = np.tile(real, (len(angles), 1))
                states[:, pair] = np.c_[np.cos(angles), np.sin(angles)]
                yield Edits(pair, states, turns[turns >= 5] / 180)
        for index in features:
            if not any(index in pair for pair in pairs):
                feature, spoken = self.domain.features[index], self.spoken.get(index, ())
                feature = feature if self.true_ranges else _narrowed(feature, visited[:, index])
                yield round_edits(feature, index, real, visited[:, index], *spoken)

    def in_order(self, states: Array) -> Array:
        """The same states, with their values where the environment would put them."""
        return states

    def possible(self, states: Array) -> Array:
        """Which states could occur, with the episode still going."""
        return self.domain.possible(states, self.step)

    def differs(self, states: Array, actions: Array, usual: int) -> Array:
        """Whether taking each action in its state would do something that `usual` would not."""
        differs: Array = actions != usual
        return differs

    def quantities(self, state: Array) -> list[tuple[int, ...]]:
        """The features of each quantity that a person would say is different in `state`."""
        pairs = {feature: pair for pair in self.angles.values() for feature in pair}
        changed = np.flatnonzero(state != self.step.state).tolist()
        return list(dict.fromkeys(pairs.get(feature, (feature,)) for feature in changed))

    def contrast(self, features: tuple[int, ...], state: Array) -> Contrast | None:
        """Words for a changed quantity, or None if its facts say it well enough."""
        return None

    def ghosts(self, state: Array) -> list[Ghost]:
        """How the step's frame would differ in another state."""
        return self.domain.ghosts(self.step, state)


def alternatives_for(domain: Domain, step: Step) -> Alternatives:
    return part_for(Alternatives, domain)(domain, step)


def _narrowed(feature: Feature, visited: Array) -> Feature:
    """Cut a range down to the visited values, with as much again on each side."""
    if not (feature.continuous and len(np.unique(visited)) >= ENOUGH_VISITED):
        return feature
    low = max(min(feature.values), visited.min() - np.ptp(visited))
    high = min(max(feature.values), visited.max() + np.ptp(visited))
    return Feature.between(feature.name, low, high) if low < high else feature


def round_edits(
    feature: Feature, index: int, real: Array, visited: Array, scale: float = 1, origin: float = 0
) -> Edits:
    """Set one feature to each of its listed values, or to round numbers across its range."""
    values, seen = np.array(feature.values), np.unique(visited)
    low, high, least = values.min(), values.max(), 0.0
    few = 1 < len(seen) <= _FEW_VALUES and len(visited) >= ENOUGH_VISITED
    if feature.continuous and (few or set(seen.tolist()) == {0, 1}):
        values = seen  # a switch or a count, although its space allows any number
    elif feature.continuous and low < high:
        step = round_step((high - low) * scale / _STEPS_IN_A_RANGE)
        first, last = ((end - origin) * scale / step for end in (low, high))
        counts = range(math.ceil(first), math.floor(last) + 1)
        values = np.array([float(f"{count * step:.12g}") for count in counts]) / scale + origin
        least = step / scale
    elif len(values) > _MOST_LISTED:
        nearest = values[np.argsort(abs(values - real[index]), kind="stable")[: _MOST_LISTED // 2]]
        values = np.union1d(nearest, values[:: 2 * len(values) // _MOST_LISTED])
    gaps = abs(values - real[index])
    noticeable = (gaps > 0) & (gaps >= 0.999 * least)
    # A value beyond any that the agent has met makes a far-fetched example.
    unmet = (values < seen[0] - least) | (values > seen[-1] + least) if least else 0
    sizes = gaps / (high - low or 1) + unmet
    states = np.tile(real, (noticeable.sum(), 1))
    states[:, index] = values[noticeable]
    return Edits((index,), states, sizes[noticeable])


def round_step(rough: float) -> float:
    """The first of 1, 2, 5, 10, 20, … (or of 0.1, 0.2, 0.5, …) that is at least `rough`."""
    power = 10.0 ** math.floor(math.log10(rough))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= 0.999 * rough)
