"""Quantities that mean the same in every episode, for an audit to pool causes and state rules."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, Protocol

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.wording import listed
from butfor.core.environments.domain import Domain
from butfor.core.environments.facts import Fact, clause
from butfor.core.environments.registry import ForDomain
from butfor.core.steps import Scene


class Bound(Protocol):
    """A test of one quantity, whose relation is "<", ">" or "="."""

    @property
    def quantity(self) -> int: ...
    @property
    def relation(self) -> str: ...
    @property
    def value(self) -> float: ...
    def holds(self, values: Any) -> Any: ...


class Quantities(ForDomain):
    """In most environments they are simply the features."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.counted = [not feature.continuous for feature in domain.features]
        """Which quantities have listed values, and so can be tested with "="."""

    def of(self, observations: Array) -> Array:
        """Observations x quantities. NaN stands for something that is absent."""
        return self.domain.states(observations)

    def feature_names(self, observations: Array) -> Array:
        """Observations x features: the name to pool each under, or "" if it is absent."""
        names = [feature.name for feature in self.domain.features]
        return np.tile(np.array(names, object), (len(observations), 1))

    def other_feature_names(self, observations: Array) -> Array | None:
        """A second way to name the features, under which an agent may also ignore some."""
        return None

    def fact(self, bound: Bound) -> Fact:
        feature = self.domain.features[bound.quantity]
        met = [value for value in feature.values if bound.holds(value)]
        if bound.relation == "=" or (met and not feature.continuous):
            subject, first = self._alone(bound.quantity, min(met, default=bound.value))
            last = self._alone(bound.quantity, max(met, default=bound.value))[1]
            return Fact(subject, first if first == last else f"from {first} to {last}")
        if measure := self.domain.bound_measure(bound.quantity, bound.value):
            return measure.as_bound(above=bound.relation == ">")
        side, value = "below" if bound.relation == "<" else "above", f"{bound.value:g}"
        unit = feature.unit if bound.value else ""
        return Fact(feature.name, f"{side} {value.replace('-', '−')} {unit}".strip())

    def _alone(self, quantity: int, value: float) -> tuple[str, str]:
        features = self.domain.features
        if self.domain.facts_mix_features:
            return features[quantity].name, features[quantity].text(value)
        state = np.array([other.values[0] for other in features], float)
        state[quantity] = value
        return self.domain.fact(quantity, state, Scene())

    def words(self, bound: Bound) -> str:
        return clause(self.fact(bound))

    def all_words(self, bounds: Iterable[Bound]) -> str:
        """A subject is not said twice: "the taxi is in the top row and in the middle column"."""
        facts = map(self.fact, sorted(bounds, key=lambda bound: bound.quantity))
        groups = [list(group) for _, group in groupby(facts, lambda fact: fact.subject)]
        said = [listed([clause(first), *(one.words for one in rest)]) for first, *rest in groups]
        return ", and ".join(said) if any(group[1:] for group in groups) else listed(said)

    def deed_class(self, action: int) -> str:
        """What an action has in common with others that serve the same end, after "should have"."""
        return self.domain.done(action)

    def hopeless(
        self, states: Array, finishes: Array, reaches: Callable[[Array], Array]
    ) -> Iterator[str] | None:
        """Sentences on the states of a table from which the agent never finishes.

        `reaches` tells from which states it can get to any of some others. With None, the audit
        looks for conditions itself.
        """
        return None
