"""A transition table as sparse matrices, with its rewards kept apart by kind."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from butfor.core.arrays import Array
from butfor.core.environments.table import Model


@dataclass(frozen=True, eq=False)
class Matrices:
    """Each matrix has a row for each state and action, at `state * actions + action`."""

    actions: int
    moves: Any
    """The chance of going on to each state. What a row lacks of 1 is the chance of an ending."""
    paid: Any
    """The chance of being paid each kind of reward."""
    rewards: dict[str, float]
    """The amount of each kind, by its name."""

    @classmethod
    def of(cls, model: Model, name_of: Callable[[float], str]) -> Self:
        actions = len(model[0])
        pairs = len(model) * actions
        listed = [(at, *one) for at in range(pairs) for one in model[at // actions][at % actions]]
        pair, chance, following, reward, ends = np.array(listed, float).T
        pair, pays = pair.astype(int), reward != 0
        amounts, which = np.unique(reward[pays], return_inverse=True)
        rewards = {name_of(amount): amount for amount in amounts.tolist()}
        column = {name: place for place, name in enumerate(rewards)}
        kind = np.array([column[name_of(amount)] for amount in amounts.tolist()], int)[which]
        moves = sparse.csr_array(
            (chance * (1 - ends), (pair, following.astype(int))), (pairs, len(model))
        )
        moves.eliminate_zeros()
        paid = sparse.csr_array((chance[pays], (pair[pays], kind)), (pairs, len(rewards)))
        return cls(actions, moves, paid, rewards)

    @property
    def amounts(self) -> Array:
        return np.array(list(self.rewards.values()))

    def following(self, chances: Array) -> tuple[Any, Array]:
        """`moves` and `paid` with a row for each state, if actions are taken with these chances."""
        pairs = np.arange(chances.size)
        policy = sparse.csr_array((chances.ravel(), (pairs // self.actions, pairs)))
        return policy @ self.moves, (policy @ self.paid).toarray()

    def rows_of(self, states: Array) -> Array:
        rows: Array = (states[:, None] * self.actions + np.arange(self.actions)).ravel()
        return rows
