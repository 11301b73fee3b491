"""A world's rules as a transition table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from butfor.core.arrays import Array

DISCOUNT = 0.99
TIE = 1e-9
Model = Mapping[int, Mapping[int, Sequence[tuple[float, int, float, bool]]]]
"""Gymnasium's `P`: by state and action, each outcome's chance, next state, reward and ending."""


@dataclass(frozen=True, eq=False)
class Table:
    model: Model
    observations: Array | None = None
    """What the agent sees in each state, if that is not the state's number."""

    @cached_property
    def _outcomes(self) -> tuple[Array, ...]:
        actions = len(self.model[0])
        pair, chance, following, reward, ends = np.array(
            [
                (state * actions + action, *outcome)
                for state in range(len(self.model))
                for action in range(actions)
                for outcome in self.model[state][action]
            ],
            float,
        ).T
        return pair.astype(int), chance, following.astype(int), reward, 1 - ends

    def backup(self, values: Array, discount: float = 1.0) -> Array:
        """Q(s, a) = sum over outcomes of chance x (reward + discount x V(next))."""
        pair, chance, following, reward, goes_on = self._outcomes
        gains = chance * (reward + discount * goes_on * values[following])
        return np.bincount(pair, gains).reshape(len(self.model), -1)

    def backup_of(self, state: int, values: Array) -> Array:
        """One state's row of `backup`."""
        return np.array(
            [
                sum(
                    chance * (reward + (0 if ends else values[to]))
                    for chance, to, reward, ends in outcomes
                )
                for outcomes in map(self.model[state].__getitem__, range(len(self.model[state])))
            ]
        )

    def leads_to(self, wanted: Array) -> Array:
        """States x actions: whether the episode may end, or go on to one of the `wanted` states."""
        pair, chance, following, _, goes_on = self._outcomes
        chances = np.bincount(pair, chance * ((goes_on == 0) | wanted[following]))
        return chances.reshape(len(self.model), -1) > 0

    def luckiest(self, values: Array) -> Array:
        """For each state, the most that a step and then `values` could give with perfect luck."""
        pair, chance, following, reward, goes_on = self._outcomes
        gains = np.where(chance > 0, reward + goes_on * values[following], -np.inf)
        starts = np.searchsorted(pair, np.arange(len(self.model)) * len(self.model[0]))
        best: Array = np.maximum.reduceat(gains, starts)
        return best

    def allows(self, state: int, action: int, reward: float, following: int) -> bool:
        return any(
            chance > 0 and np.isclose(paid, reward) and (ends or to == following)
            for chance, to, paid, ends in self.model[state][action]
        )


@dataclass(frozen=True, eq=False)
class Problem:
    """What a solved agent was solved for."""

    table: Table
    discount: float
    reward_name: Callable[[float], str]


def action_values(rules: Table, discount: float = DISCOUNT) -> Array:
    """States x actions. Values within `TIE` of the best equal it, so that all machines agree."""
    values = np.zeros(len(rules.model))
    while True:
        table = rules.backup(values, discount)
        previous, values = values, table.max(axis=1)
        if abs(values - previous).max() <= 1e-13 * max(1, abs(values).max()):
            return np.where(table >= values[:, None] - TIE, values[:, None], table)
