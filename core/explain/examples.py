"""Looks for but-for examples that a person would give: one plain change, or else a few.

The engine's own examples are the nearest that its replacement values allow. These use the
environment's round amounts instead, and each is checked on the observation that it would give.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Counterfactual, Feature, Result
from butfor.core.attribution.policy import PacedPolicy, Pausable, Policy
from butfor.core.environments.alternatives import ENOUGH_VISITED, Edits, round_step
from butfor.core.environments.domain import Domain
from butfor.core.explain.causes import CauseSpace
from butfor.core.explain.questions import Reach
from butfor.core.steps import Action

MOST_CHANGES = 3
NOTICEABLE = 0.2
"""The share of its range by which some continuous action must move."""
_MOST_PLAYERS = 32
_STATES_A_ROUND, _PICTURES_A_ROUND = 2400, 150
_MOST_NUMBERS = 2**21
_KEPT_OF_SEVERAL = 4
_MOST_REACHES, _VALUES_TRIED = 5, 80


def strong_motors(action: Action | Array) -> Array:
    """Which motors push at least half as hard as the strongest. Sentences are about those."""
    power = np.abs(action).clip(max=1)
    return np.asarray(power >= power.max() / 2)


@dataclass(frozen=True)
class Goal:
    """What counts as acting differently."""

    scores: Array
    """The policy's output at the step."""
    spans: Array | None = None
    """The range of each continuous action. It is infinite for one that is not asked about."""

    @classmethod
    def of(cls, domain: Domain, result: Result) -> Self:
        if not domain.action_range:
            return cls(result.outputs)
        spans, asked = np.ptp(domain.action_range, axis=0), result.options.get("dimension")
        ignored = (np.arange(len(spans)) != asked) & (asked is not None)
        if domain.motors and asked is None:
            ignored = ~strong_motors(result.outputs)
        return cls(result.outputs, np.where(ignored, np.inf, spans))

    def action(self, output: Array) -> Action:
        return int(output.argmax()) if self.spans is None else tuple(output.tolist())

    def read(self, outputs: Array) -> tuple[Array, Array]:
        """Each row's action, and how near it is to differing. For continuous actions, 1 differs."""
        if self.spans is not None:
            moves = (abs(outputs - self.scores) / self.spans).max(axis=1)
            return (moves >= NOTICEABLE).astype(int), moves
        finite, usual = outputs.clip(-1e30, 1e30), self.scores.argmax()
        others = np.delete(finite, usual, axis=1).max(axis=1)
        return outputs.argmax(axis=1), others - finite[:, usual]


def find_examples(
    policy: Policy, space: CauseSpace, result: Result, visited: Array, goal: Goal
) -> Pausable[tuple[Counterfactual, ...]]:
    """The smallest example for each quantity and other action, with the fewest changes first.

    `policy` takes rows of feature values. Two changes are tried only for the actions that one
    cannot bring about, and three only if nothing else works.
    """
    owner = {feature: p for p, members in enumerate(result.members) for feature in members}
    leading = result.ranking(next(iter(result.scores)))[:_MOST_PLAYERS]
    features = sorted(feature for player in leading for feature in result.members[player])
    edits = _keeping_context(list(space.edits(features, visited)), space.values, list(owner))
    if not edits:
        return ()
    paced = PacedPolicy(lambda rows: policy(space.in_order(rows)), space.values)
    moves = np.concatenate([one.states for one in edits])
    sizes = np.concatenate([one.sizes for one in edits])
    quantity = np.repeat(np.arange(len(edits)), [len(one.sizes) for one in edits])
    usual = int(goal.scores.argmax()) if goal.spans is None else 0
    a_round = _PICTURES_A_ROUND if space.is_picture else _STATES_A_ROUND
    width = max(2, min(a_round, _MOST_NUMBERS // moves.shape[1]) // len(moves))
    chains, examples, reached = np.arange(len(moves))[:, None], list[Counterfactual](), {usual}
    for count in range(1, MOST_CHANGES + 1):
        states = _combined(space.values, moves, chains)
        possible = space.possible(space.in_order(states))
        outputs = np.tile(goal.scores, (len(states), 1)).astype(float)
        outputs[possible] = yield from paced.outputs(states[possible])
        actions, nearness = goal.read(outputs)
        hits = possible & ~np.isin(actions, list(reached))
        if goal.spans is None:
            hits[hits] = space.differs(states[hits], actions[hits], usual)
        for row in _smallest(np.flatnonzero(hits), quantity[chains], sizes[chains], actions):
            players = [owner[edits[q].features[0]] for q in quantity[chains[row]]]
            action = goal.action(outputs[row])
            changed = tuple(np.flatnonzero(states[row] != space.values).tolist())
            witnesses = tuple(sorted(set(players) - {players[0]}))
            state = states[row].copy()
            examples.append(Counterfactual(state, action, players[0], witnesses, changed, True))
        reached |= set(actions[hits].tolist())
        every_action = len(reached) == (len(goal.scores) if goal.spans is None else 2)
        if every_action or (examples and count > 1):
            break
        order = np.lexsort((sizes[chains].sum(axis=1), -nearness, ~possible))
        chains = _longer(chains[order], quantity, width)
        if not len(chains):
            break
    return tuple(examples)


def find_reaches(
    policy: Policy, space: CauseSpace, result: Result, visited: Array, goal: Goal
) -> Pausable[tuple[Reach, ...]]:
    """Move each leading feature alone, in fine steps, across the values that the agent meets."""
    leading = (f for p in result.ranking(next(iter(result.scores))) for f in result.members[p])
    angles = {feature for pair in space.angles.values() for feature in pair}
    numbers = [f for f in leading if f not in angles and not space.features[f].words]
    paced, reaches = PacedPolicy(policy, space.values), []
    usual = int(goal.scores.argmax()) if goal.spans is None else 0
    for feature in numbers[:_MOST_REACHES] if len(visited) >= ENOUGH_VISITED else ():
        about, real, met = space.features[feature], space.values[feature], visited[:, feature]
        values = _fine_values(about, real, met)
        states = np.tile(space.values.astype(float), (len(values), 1))
        states[:, feature] = values
        states = states[space.possible(states)]
        if len(states) <= 2:
            continue
        outputs, values = (yield from paced.outputs(states)), states[:, feature]
        hits = np.flatnonzero(goal.read(outputs)[0] != usual)
        ends = *hits[values[hits] < real][-1:], *hits[values[hits] > real][:1]
        lower, higher = (met < real).mean(), (met > real).mean()
        level = int(np.sign(lower - higher) * (abs(lower - higher) > 1 / 3))
        switches = tuple((float(values[row]), goal.action(outputs[row])) for row in ends)
        reaches.append(Reach(feature, level if about.continuous else None, switches))
    return tuple(reaches)


def _fine_values(feature: Feature, real: float, met: Array) -> Array:
    """In rising order. A scaled count takes only the values that it has had."""
    values = np.unique(met if feature.continuous else feature.values)
    if feature.continuous and len(values) > _VALUES_TRIED / 2:
        step = round_step(np.ptp([*values, real]) / _VALUES_TRIED)
        ends = np.array([min(values[0], real), max(values[-1], real)]) / step
        counts = np.arange(np.ceil(ends[0]), np.floor(ends[1]) + 1)
        return np.array([float(f"{count * step:.12g}") for count in counts])
    return np.sort(values[np.argsort(abs(values - real))[:_VALUES_TRIED]])


def _keeping_context(edits: list[Edits], values: Array, free: Sequence[int]) -> list[Edits]:
    """Drop the ways that would alter a feature that is held fixed."""
    held = np.setdiff1d(np.arange(len(values)), free)
    kept = []
    for one in edits:
        allowed = (one.states[:, held] == values[held]).all(axis=1)
        if allowed.any() and one.features[0] in free:
            kept.append(Edits(one.features, one.states[allowed], one.sizes[allowed]))
    return kept


def _combined(values: Array, moves: Array, chains: Array) -> Array:
    """Make all the moves of each chain. Where two touch one feature, their effects add."""
    states: Array = moves[chains[:, 0]]
    for link in chains.T[1:]:
        states = np.where(states == values, moves[link], states + (moves[link] - values))
    return states


def _smallest(hits: Array, quantities: Array, sizes: Array, actions: Array) -> list[int]:
    """The smallest hit for each action and set of quantities, and only a few if there are many."""
    best: dict[tuple[int, ...], int] = {}
    kept = np.zeros(actions.max() + 1, int)
    for row in hits[np.argsort(sizes[hits].sum(axis=1), kind="stable")].tolist():
        key = (actions[row], *sorted(quantities[row]))
        if key not in best and (sizes.shape[1] == 1 or kept[actions[row]] < _KEPT_OF_SEVERAL):
            best[key] = row
            kept[actions[row]] += 1
    return list(best.values())


def _longer(chains: Array, quantity: Array, width: int) -> Array:
    """Extend `width` of the chains, given best first, by each move of another quantity.

    Each quantity's best chain comes before any second one, so that the search stays broad.
    """
    _, firsts = np.unique(quantity[chains[:, -1]], return_index=True)
    order = np.r_[np.sort(firsts), np.setdiff1d(np.arange(len(chains)), firsts)]
    parents = chains[order[:width]]
    fresh = (quantity[parents][:, :, None] != quantity).all(axis=1)
    parent, move = np.nonzero(fresh)
    longer: Array = np.c_[parents[parent], move]
    return longer
