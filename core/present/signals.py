"""An episode's signals: its features, action, reward by term, value estimate and `info` over time.

The window, pages, figures and videos all draw them from here.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import Literal

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.present.answers import Answer, Cause
from butfor.core.present.charts import Line, Lines
from butfor.core.steps import Step

Kind = Literal["action", "reward", "term", "value", "feature", "info"]
Key = tuple[Kind, str]
ACTION: Key = "action", "action"
"""A discrete action, as its number. A continuous one has a signal for each dimension."""
REWARD: Key = "reward", "reward"
VALUE: Key = "value", "value estimate"
FEW_FEATURES, _LEADING_FEATURES = 6, 3
_ACROSS_AND_UP = ("x", "y"), ("x", "z"), ("col", "row"), ("column", "row"), ("east", "north")
_STEPS_TO_GUESS_FROM = 2000


@dataclass(frozen=True)
class Signal:
    kind: Kind
    name: str
    place: int = 0
    """Which feature, or which dimension of the action, it was when it was first seen."""
    colour: int = 0
    """A feature's colour as a cause."""

    @property
    def key(self) -> Key:
        return self.kind, self.name

    def text(self, value: float, domain: Domain) -> str:
        """One of its values, as a person would say it."""
        if np.isnan(value):
            return "–"
        if self.kind == "feature":
            return re.sub("^-", "−", domain.features[self.place].text(value))
        return domain.action_name(int(value)) if self.key == ACTION else number_text(value)


def number_text(value: float) -> str:
    return (f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value + 0:.3g}").replace("-", "−")


@dataclass(frozen=True, eq=False)
class Signals:
    """Some consecutive steps of one episode."""

    first: int
    """The index of the first step."""
    columns: tuple[Signal, ...]
    table: Array
    """Steps x columns. It is NaN where there is no value, as for a car that is out of sight."""

    @property
    def steps(self) -> range:
        return range(self.first, self.first + len(self.table))

    @cached_property
    def _places(self) -> dict[Key, int]:
        return {signal.key: place for place, signal in enumerate(self.columns)}

    def of_kind(self, *kinds: Kind) -> list[Signal]:
        return [signal for kind in kinds for signal in self.columns if signal.kind == kind]

    def values(self, key: Key) -> Array:
        """A value for each step. A term that never paid is 0 throughout."""
        if (place := self._places.get(key)) is None:
            return np.full(len(self.table), 0 if key[0] == "term" else np.nan, np.float32)
        return self.table[:, place]

    def at(self, key: Key, step: int) -> float:
        return float(self.values(key)[step - self.first]) if step in self.steps else np.nan

    def in_order(self, ranking: Sequence[str] = (), few: int = FEW_FEATURES) -> list[Signal]:
        """The signals to list under the action and the reward, with those that matter first.

        A few features keep their own order. Many follow the `ranking` of their names, and the rest
        of them come after the terms and the value.
        """
        features, terms = self.of_kind("feature"), self.of_kind("term")
        actions = self.of_kind("action")
        if len(features) > few:
            ranks = {name: rank for rank, name in enumerate(ranking)}
            features.sort(key=lambda signal: ranks.get(signal.name, len(ranks)))
            few = min(few, _LEADING_FEATURES)
        parts = [signal for several in (terms, actions) if several[1:] for signal in several]
        others = [*parts, *self.of_kind("value")]
        return [*features[:few], *others, *features[few:], *self.of_kind("info")]

    def guess_path(self, ranking: Sequence[str] = ()) -> tuple[Signal, Signal] | None:
        """The two features that are most like a position: across, and up.

        Names such as x and y tell best. Among very many, take the first two of the `ranking`.
        Otherwise they are neighbours that both move smoothly.
        """
        features = self.of_kind("feature")
        by_words = {_words(signal.name): signal for signal in features}
        for words, signal in by_words.items():
            for across, up in _ACROSS_AND_UP:
                twin = by_words.get(tuple(up if word == across else word for word in words))
                if twin and twin is not signal:
                    return signal, twin
        by_name = {signal.name: signal for signal in features}
        if len(features) > 4 * FEW_FEATURES and len(led := [*filter(by_name.get, ranking)]) > 1:
            return by_name[led[0]], by_name[led[1]]
        smooth = {signal: _smoothness(self.values(signal.key)) for signal in features}
        moving = [signal for signal in features if smooth[signal] > 0]
        # Of pairs that are about as smooth, the earliest wins: observations begin with positions.
        pairs = list(pairwise(moving)) or list(combinations(features[:2], 2))
        best = max((min(smooth[a], smooth[b]) for a, b in pairs), default=0)
        return next(((a, b) for a, b in pairs if min(smooth[a], smooth[b]) >= 0.7 * best), None)


def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[a-z]+|\d+", name.lower()))


def _smoothness(values: Array) -> float:
    """Near 1 for a drift, and near 0 for noise, a constant or a switch."""
    values = values[:_STEPS_TO_GUESS_FROM].astype(float)
    values = values[np.isfinite(values)]
    if len(np.unique(values)) < 3:
        return 0.0
    return float(max(0.01, 1 - np.mean(np.diff(values) ** 2) / (2 * values.var())))


def feature_signals(domain: Domain, step: Step) -> dict[int, Signal]:
    """By the feature's place. Where things change rows, a signal follows its thing."""
    count = len(domain.numbers if isinstance(domain, PictureDomain) else domain.features)
    if not domain.rows_change_owner:
        names = enumerate(feature.name for feature in domain.features[:count])
        return {place: Signal("feature", name, place, place) for place, name in names}
    absent, scene = domain.absent(step), step.scene
    return {
        place: Signal("feature", domain.name(place, scene), place, region.colour)
        for place in range(count)
        if place not in absent and (region := scene.region_of(place))
    }


def causes_by_signal(answer: Answer) -> dict[str, Cause]:
    """The cause that each feature's signal belongs to, by the signal's name, strongest first."""
    signals = feature_signals(*answer.whole)
    return {
        signals[member].name: cause
        for cause in answer.ranked
        for member in answer.result.members[cause.player]
        if member in signals
    }


class Tracer:
    """Collects signals step by step. What `signals` has given is never changed afterwards."""

    def __init__(self, domain: Domain, first: int) -> None:
        self.domain, self.first, self.count = domain, first, 0
        self._columns: list[Signal] = []
        self._places: dict[Key, int] = {}
        self._table = np.full((64, 16), np.nan, np.float32, order="F")
        self._features: tuple[Array, Array] | None = None
        """The features that have signals, and those signals' columns."""

    @property
    def size(self) -> int:
        return self.count * len(self._columns)

    @property
    def signals(self) -> Signals:
        table = self._table[: self.count, : len(self._columns)]
        return Signals(self.first, tuple(self._columns), table)

    def add(self, step: Step) -> None:
        if self._features is None or self.domain.rows_change_owner:
            signals = feature_signals(self.domain, step)
            places = [self._place(signal) for signal in signals.values()]
            self._features = np.array([*signals], int), np.array(places, int)
        numbers = [(self._place_of(key, at), value) for key, at, value in self._numbers(step)]
        self._make_room(self.count + 1, len(self._columns))
        row, (features, columns) = self._table[self.count], self._features
        with np.errstate(over="ignore"):
            row[columns] = step.state[features]
            for place, value in numbers:
                row[place] = value
        self.count += 1

    def _numbers(self, step: Step) -> Iterator[tuple[Key, int, float]]:
        if self.domain.action_range:
            for place, value in enumerate(np.ravel(step.action)):
                yield ("action", self.domain.actions[place].name), place, value
        else:
            yield ACTION, 0, step.action  # type: ignore[misc]
        yield REWARD, 0, step.reward
        yield from ((("term", name), 0, amount) for name, amount in step.terms.items())
        if step.value is not None:
            yield VALUE, 0, step.value
        yield from ((("info", name), 0, number) for name, number in step.info.items())

    def _place_of(self, key: Key, place: int) -> int:
        known = self._places.get(key)
        return self._place(Signal(*key, place)) if known is None else known

    def _place(self, signal: Signal) -> int:
        if signal.key not in self._places:
            self._make_room(self.count, len(self._columns) + 1)
            if signal.kind == "term":
                self._table[:, len(self._columns)] = 0
            self._places[signal.key] = len(self._columns)
            self._columns.append(signal)
        return self._places[signal.key]

    def _make_room(self, steps: int, columns: int) -> None:
        old = self._table
        if steps > len(old) or columns > old.shape[1]:
            sizes = zip((steps, columns), old.shape, strict=True)
            shape = [size if needed <= size else size + size // 3 for needed, size in sizes]
            self._table = np.full(shape, np.nan, np.float32, order="F")
            self._table[:, [self._places[key] for key in self._places if key[0] == "term"]] = 0
            self._table[: len(old), : old.shape[1]] = old


def signals_of(domain: Domain, steps: Iterable[Step]) -> Signals:
    """Of consecutive steps of one episode."""
    tracer = Tracer(domain, 0)
    for step in steps:
        tracer.first = step.index - tracer.count
        tracer.add(step)
    return tracer.signals


def over_time(signal: Signal, episodes: dict[str, Signals]) -> Lines:
    """A chart of one signal, with a line for each named episode."""
    lines = (
        Line(name, np.array(one.steps), one.values(signal.key)) for name, one in episodes.items()
    )
    return Lines(signal.name, "step", signal.name, tuple(lines))


def as_path(across: Signal, up: Signal, episodes: dict[str, Signals]) -> Lines:
    lines = (
        Line(name, one.values(across.key), one.values(up.key)) for name, one in episodes.items()
    )
    return Lines("The path", across.name, up.name, tuple(lines), path=True)
