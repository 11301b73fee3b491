"""What an explanation found: the scores, how sure they are, and the examples behind them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import statistics
from butfor.core.attribution.checks import unknown, whole_number
from butfor.core.attribution.counterfactuals import Counterfactual
from butfor.core.attribution.features import Feature
from butfor.core.attribution.histogram import Distribution
from butfor.core.attribution.transitions import Transitions, changes, entropy
from butfor.core.errors import ButforError


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The numbers of a `Result`. Arrays are read-only, with an entry for each of `names`."""

    features: tuple[Feature, ...]
    state: Array
    output: str
    outputs: Array
    """What the policy returned in `state`."""
    action: Any
    """An int; an array for continuous actions; a float for a real output."""
    action_names: tuple[str, ...] | None
    names: tuple[str, ...]
    members: tuple[tuple[int, ...], ...]
    """The features of each player. A player is a feature or a group that gets a score."""
    scores: Mapping[str, Array]
    stderr: Mapping[str, Array]
    transitions: Transitions | None
    """The chance of each pair of actions, indexed [player, action without it, action with it]."""
    distribution: Distribution | None
    counterfactuals: tuple[Counterfactual, ...]
    exact: bool
    samples: int
    """How many samples were drawn, or 0 if the result is exact."""
    evaluations: int
    background: str
    left_out: float
    """`resp-uc` skips samples too costly to check. They could add at most this to its total."""
    constant: bool
    """Whether nothing that was tried changes what the policy does."""
    options: Mapping[str, Any]
    """The seed, and the other keywords that the scores depend on."""
    background_noise: Mapping[str, Array] = field(default_factory=dict)
    """How far each score could move with another sample of visited states (a 95% margin).

    It is empty unless the background is a sample of visited states.
    """

    def __post_init__(self) -> None:
        _freeze(self)

    def interval(self, method: str) -> tuple[Array, Array]:
        """The 95% interval of each score."""
        return interval(method, self._scores(method), self.stderr[method])

    def ranking(self, method: str) -> list[int]:
        """Players, best first. A real output's Shapley values are ranked by size."""
        return [int(player) for player in statistics.ranking(self._strengths(method))]

    def ties(self, method: str) -> list[list[int]]:
        """Groups of two or more players that cannot be told apart, best first."""
        return statistics.ties(self._strengths(method), self.stderr[method])

    def settled(self, method: str, k: int) -> bool:
        """Would more samples leave the top k in order, close ties aside?"""
        k = whole_number(k, "k", 1)
        return statistics.settled(self._strengths(method), self.stderr[method], k)

    @property
    def tied_actions(self) -> tuple[int, ...]:
        """The other actions that score as high as the chosen one."""
        if self.output not in ("scores", "probabilities"):
            return ()
        top = self.outputs[self.action]
        tied = np.flatnonzero(top - self.outputs <= 1e-9 * abs(top))
        return tuple(int(action) for action in tied if action != self.action)

    @property
    def entropy(self) -> Array | None:
        """The entropy of each player's transitions, in nats, with "no change" as one outcome."""
        return None if self.transitions is None else entropy(self.transitions)

    def top_transitions(self, player: int, count: int = 3) -> list[tuple[int, int, float]]:
        """The player's likeliest changes of action, as (without, with, chance)."""
        player = whole_number(player, "player", 0, len(self.names) - 1)
        _, without, with_, chance = changes(self._transitions()[player][None])
        top = np.argsort(-chance, kind="stable")[: whole_number(count, "count", 0)]
        return [(int(without[i]), int(with_[i]), float(chance[i])) for i in top]

    def why_not(self, other: int, chosen: int | None = None) -> Array:
        """For each player, the chance that it turns `other` into the chosen action."""
        transitions, last = self._transitions(), len(self.outputs) - 1
        chosen = whole_number(self.action if chosen is None else chosen, "chosen", 0, last)
        return np.array(transitions[:, whole_number(other, "other", 0, last), chosen])

    def _scores(self, method: str) -> Array:
        if method not in self.scores:
            raise unknown("computed method", method, self.scores)
        return self.scores[method]

    def _strengths(self, method: str) -> Array:
        return abs(self._scores(method)) if self.output == "real" else self._scores(method)

    def _transitions(self) -> Transitions:
        if self.transitions is None:
            raise ButforError(
                "This result has no transitions; they need discrete actions and the "
                "distributional method."
            )
        return self.transitions


def interval(method: str, score: Array, stderr: Array) -> tuple[Array, Array]:
    """The ends of the 95% interval. Only a Shapley value can be negative."""
    low, high = score - statistics.Z95 * stderr, score + statistics.Z95 * stderr
    return (low if method == "shapley" else np.maximum(low, 0)), high


def _freeze(value: object) -> None:
    if isinstance(value, np.ndarray):
        value.setflags(write=False)
    elif isinstance(value, Mapping):
        for item in value.values():
            _freeze(item)
    elif isinstance(value, tuple) and value and isinstance(value[0], Counterfactual):
        for item in value:
            _freeze(item)
    elif is_dataclass(value):
        for part in fields(value):
            _freeze(getattr(value, part.name))
