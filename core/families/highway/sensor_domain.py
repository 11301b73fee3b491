"""Sentences and possible states for highway-env's lidar, grids and other sensors.

The features are the observation's own numbers. Only the sentences are in metres.
"""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.alternatives import Alternatives, Edits
from butfor.core.environments.domain import Domain
from butfor.core.families.highway import words
from butfor.core.steps import Scene, Step


@dataclass(frozen=True)
class Gauge:
    """How one of a sensor's numbers is said."""

    subject: str
    phrase: str = ""
    """A key for `words.phrase`. With none, the feature's own text is used."""
    scale: float = 1.0
    centre: float = 0.0
    """The real quantity is the number times `scale`, plus `centre`."""
    gate: int | None = None
    """How many places on is the number that says whether anything is there."""
    blank: tuple[float, str, str] = (0.0, "", "")
    """If nothing is there: this number, and a subject and words for that."""
    twin: int = 0
    """How many places on is another number that is always the same."""


@dataclass(frozen=True, eq=False)
class SensorDomain(Domain):
    kind = "road sensors"
    default_background = "visited"
    verbs = words.VERBS
    _: KW_ONLY
    readings: tuple[Gauge, ...] = ()

    def role(self, scene: Scene) -> str:
        return words.road_role(scene)

    def fact(self, feature: int, state: Array, scene: Scene) -> tuple[str, str]:
        readings = self.readings
        reading, gate = readings[feature], readings[feature].gate
        if gate is not None and state[feature + gate] == readings[feature + gate].blank[0]:
            return reading.blank[1], reading.blank[2]
        if not reading.phrase:
            name, text = super().fact(feature, state, scene)
            if name != self.features[feature].name:  # a cosine or a sine, said as its angle
                return reading.subject.replace(" cosine", "").replace(" sine", ""), text
            return reading.subject, text
        value = state[feature] * reading.scale + reading.centre
        return reading.subject, words.phrase(reading.phrase, value)


class SensorAlternatives(Alternatives):
    """Where nothing is there it has no speed, and a number that is given twice is the same."""

    domain_type = SensorDomain

    def __init__(self, domain: SensorDomain, step: Step) -> None:
        super().__init__(domain, step)
        readings = domain.readings
        self._gated = np.flatnonzero([bool(one.gate) for one in readings])
        self._gates = self._gated + np.array([readings[f].gate for f in self._gated], int)
        self._copies = np.flatnonzero([one.twin for one in readings])
        self._twins = self._copies + np.array([readings[f].twin for f in self._copies], int)
        self._blanks = np.array([one.blank[0] for one in readings])
        self.spoken = {place: (one.scale, 0.0) for place, one in enumerate(readings)}

    def made_possible(self, states: Array) -> Array:
        real, states = self.step.state, states.copy()
        copies, twins = states[:, self._copies], states[:, self._twins]
        both = np.where(twins != real[self._twins], twins, copies)
        states[:, self._copies] = states[:, self._twins] = both
        states = super().made_possible(states)
        blank, own = self._blanks[self._gated], real[self._gated]
        # The lidar marks an empty ray with an impossible speed, which a thing must not be given.
        unknown = (states[:, self._gated] == blank) & (blank != 0)
        values = np.where(unknown, np.where(own == blank, 0, own), states[:, self._gated])
        states[:, self._gated] = np.where(self._empty(states), blank, values)
        return states

    def _empty(self, states: Array) -> Array:
        empty: Array = states[:, self._gates] == self._blanks[self._gates]
        return empty

    def possible(self, states: Array) -> Array:
        stray = self._empty(states) & (states[:, self._gated] != self._blanks[self._gated])
        possible: Array = super().possible(states) & ~stray.any(axis=1)
        return possible

    def edits(self, features: Sequence[int], visited: Array) -> Iterator[Edits]:
        for one in super().edits(features, visited):
            states = self.made_possible(one.states)
            kept = (states != self.step.state).any(axis=1)
            if kept.any():
                yield replace(one, states=states[kept], sizes=one.sizes[kept])

    def quantities(self, state: Array) -> list[tuple[int, ...]]:
        """A car that goes is one change, and so is a number and its copy."""
        following = {*self._gated[self._empty(state[None])[0]].tolist(), *self._copies.tolist()}
        return [one for one in super().quantities(state) if one[0] not in following]
