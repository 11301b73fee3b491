"""Solves an agent's world again with other rewards, another discount or other transitions."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.environments.table import TIE, Model, Problem
from butfor.core.explain.rule_names import CERTAINTY, DISCOUNT, LUCK, OTHERS, SLIPPING, WEIGHTS
from butfor.core.explain.table_matrices import Matrices

MOST_KINDS = 4
"""Further kinds of reward count as one cause, so that every combination can still be listed."""
_DISCOUNTS = 0.5, 0.9
States = tuple[int, ...]
_MOST_SOLVED_AHEAD = 2**19
_NUMBERS_AT_ONCE = 2**16  # what stays in the processor's cache


class OtherRules:
    """A row of rules has the amount of each reward, the discount, and then the transitions.

    The last is the share of steps that follow the real table. The rest follow a second one, which
    has no luck if the real one has, and otherwise takes a random action.
    """

    def __init__(self, problem: Problem) -> None:
        self._table, model = problem.table, problem.table.model
        self._real = real = Matrices.of(model, problem.reward_name)
        names, own = list(real.rewards), _own_kinds(real)
        rules = [(names[kind], real.amounts[kind]) for kind in own]
        rules += [(OTHERS, 1.0)] * (len(own) < len(names))
        self._rule_of_kind = [own.index(k) if k in own else len(own) for k in range(len(names))]
        features = [Feature(name, [value * w + 0 for w in WEIGHTS]) for name, value in rules]

        if _has_luck(model):
            slips = _slips(model)
            transitions = Feature(SLIPPING if slips else LUCK, [0, 0.5])
            certain = Matrices.of(_without_luck(model, slips), problem.reward_name)
            to_real = np.equal.outer(list(certain.rewards), names) if certain.rewards else ()
            to_real = sparse.csr_array(np.reshape(to_real, (len(certain.rewards), len(names))))
            self._second = certain.moves, certain.paid @ to_real
        else:
            transitions = Feature(CERTAINTY, [0.7, 0.9])
            any_action = np.full((real.actions, real.actions), 1 / real.actions)
            mixed = sparse.kron(sparse.identity(len(model)), any_action, format="csr")
            self._second = mixed @ real.moves, mixed @ real.paid
        self.features = (*features, Feature(DISCOUNT, _DISCOUNTS), transitions)
        self.values = np.array([*(value for _, value in rules), problem.discount, 1.0])
        self._reachable = lru_cache(4)(self._find_reachable)
        self._blended = lru_cache(8)(self._blend)
        self._every_listed = lru_cache(4)(self._find_every_listed)

    def action_values(self, observation: Array, rules: Array) -> Array:
        """For each row of `rules`: the optimal value of each action in the observed state."""
        seen = self._table.observations
        state = int(observation[0] if seen is None else (seen == observation).all(axis=1).argmax())
        states = self._reachable(state)
        here, listed = states.index(state), self._every_listed(states) if len(rules) > 1 else {}
        keys = [tuple(row) for row in rules.tolist()]
        new = [place for place, key in enumerate(keys) if key not in listed]
        found = np.empty((len(rules), self._real.actions))
        for some, values in self._solved(states, rules[new]):
            found[np.take(new, some)] = values[:, here]
        for place, key in enumerate(keys):
            if key in listed:
                found[place] = listed[key][here]
        best = found.max(axis=1, keepdims=True)
        return np.where(found >= best - TIE, best, found)

    def _solved(self, states: States, rules: Array) -> Iterator[tuple[Array, Array]]:
        """Yields the places of some rows of rules, and their values: [row, state, action]."""
        amounts = (rules[:, :-2] / self.values[:-2])[:, self._rule_of_kind] * self._real.amounts
        for share in np.unique(rules[:, -1]).tolist():
            moves, paid = self._blended(states, share)
            alike = np.flatnonzero(rules[:, -1] == share)
            at_once = max(1, _NUMBERS_AT_ONCE // moves.shape[0])
            for some in np.split(alike, range(at_once, len(alike), at_once)):
                yield some, _optimal(moves, paid @ amounts[some].T, rules[some, -2])

    def _find_every_listed(self, states: States) -> dict[tuple[float, ...], Array]:
        """In a small table, solving all listed rules together is far quicker than a few at a time.

        The steps of an episode can mostly reach the same states, so they share the result.
        """
        listed = zip(self.values, self.features, strict=True)
        rules = np.array(list(product(*((real, *feature.values) for real, feature in listed))))
        if len(rules) * len(states) * self._real.actions > _MOST_SOLVED_AHEAD:
            return {}
        return {
            tuple(row): values
            for some, solved in self._solved(states, rules)
            for row, values in zip(rules[some].tolist(), solved, strict=True)
        }

    def _blend(self, states: States, share: float) -> tuple[Any, Any]:
        """The chances of each move and each pay, in these states only."""
        pairs = self._real.rows_of(np.array(states))
        both = zip((self._real.moves, self._real.paid), self._second, strict=True)
        moves, paid = (share * real[pairs] + (1 - share) * other[pairs] for real, other in both)
        return moves[:, list(states)], paid

    def _find_reachable(self, state: int) -> States:
        """Only these states bear on the decision. They are often a small part of the table."""
        reached, fresh = np.zeros(self._real.moves.shape[1], bool), np.array([state])
        while len(fresh):
            reached[fresh] = True
            following = np.unique(self._real.moves[self._real.rows_of(fresh)].indices)
            fresh = following[~reached[following]]
        return tuple(np.flatnonzero(reached).tolist())


other_rules = lru_cache(4)(OtherRules)


def _optimal(moves: Any, rewards: Array, discounts: Array) -> Array:
    """[world, state, action]: value iteration in many worlds at once, until each has converged."""
    states, worlds = moves.shape[1], len(discounts)
    found = np.empty((worlds, states, moves.shape[0] // states))
    values, unsolved = np.zeros((states, worlds)), np.arange(worlds)
    while len(unsolved):
        for _ in range(8):  # testing for convergence costs as much as a sweep
            table = (moves @ (values * discounts) + rewards).reshape(states, -1, len(unsolved))
            previous, values = values, table.max(axis=1)
        going = abs(values - previous).max(axis=0) > 1e-13 * abs(values).max(axis=0).clip(1)
        if not going.all():
            found[unsolved[~going]] = table.transpose(2, 0, 1)[~going]
            unsolved, discounts = unsolved[going], discounts[going]
            values, rewards = values.compress(going, axis=1), rewards.compress(going, axis=1)
    return found


def _own_kinds(table: Matrices) -> list[int]:
    """The kinds of reward that are causes by themselves: the extremes, then the commonest."""
    count = len(table.rewards)
    if count <= MOST_KINDS:
        return list(range(count))
    commonest = np.argsort(-table.paid.sum(axis=0), kind="stable").tolist()
    return sorted(list(dict.fromkeys([0, count - 1, *commonest]))[: MOST_KINDS - 1])


def _has_luck(model: Model) -> bool:
    each = (outcomes for moves in model.values() for outcomes in moves.values())
    return any(len({tuple(one[1:]) for one in outcomes if one[0]}) > 1 for outcomes in each)


def _slips(model: Model) -> bool:
    """Whether each action lists its own result between those of the two actions beside it."""

    def slips(moves: Any, action: int) -> bool:
        before, own, after = (moves[(action + turn) % len(moves)] for turn in (-1, 0, 1))
        if not len(before) == len(own) == len(after) == 3:
            return len(before) == len(own) == 1
        return bool(own[0][1:] == before[1][1:] and own[2][1:] == after[1][1:])

    return all(slips(moves, action) for moves in model.values() for action in moves)


def _without_luck(model: Model, slips: bool) -> Model:
    """Each action always has its own result or, if the table does not show that, its likeliest."""

    def certain(outcomes: Any) -> Any:
        chances: Counter[Any] = Counter()
        for chance, *result in outcomes:
            chances[tuple(result)] += chance
        own = outcomes[len(outcomes) // 2][1:]
        return [(1.0, *(own if slips else max(chances, key=lambda one: round(chances[one], 9))))]

    return {s: {a: certain(one) for a, one in moves.items()} for s, moves in model.items()}
