"""Finds a short condition that a group's failures meet, and that safe episodes seldom do."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from butfor.core.analysis.audit.episode_summaries import Summary
from butfor.core.analysis.audit.findings import Clause, Condition, Row
from butfor.core.analysis.audit.quantities import Quantities, quantities_of
from butfor.core.arrays import Array
from butfor.core.rollout.setup import Setup

FEWEST_TO_FIT = 4
_CLAUSE_GAIN = 0.05
"""A second clause must separate failures from safe steps by this much more, or it is left out."""
_LEAST_SEPARATION = 0.4
_MOST_LISTED, _FEWEST_ALIKE = 30, 40
_BY_CHANCE = 0.01


@dataclass(frozen=True, eq=False)
class Decisions:
    """Rows of quantities, and the action that the agent chose at each."""

    values: Array
    chosen: Array


class Evidence:
    """An audit's episodes as quantities, to fit conditions to."""

    def __init__(self, summaries: Sequence[Summary], setup: Setup) -> None:
        self.summaries, self._agent = summaries, setup.agent
        self.quantities = quantities_of(setup.domain)

    def values(self, members: Sequence[Summary], at_start: bool = False) -> Array:
        """The quantities at each episode's start, or else at its blamed step."""
        rows = [one.start if at_start else one.at_last_chance for one in members]
        return self.quantities.of(self._agent.unpack(np.array(rows))[0])

    def safe_observations(self, at_start: bool) -> Array:
        return self._agent.unpack(self._safe_rows(at_start))[0]

    def _safe_rows(self, at_start: bool) -> Array:
        safe = [one for one in self.summaries if not one.row.failure]
        if at_start:
            return np.array([one.start for one in safe if one.start is not None])
        return np.array([row for one in safe for row in one.decisions])

    @cached_property
    def _safe_steps(self) -> Decisions | None:
        if not len(rows := self._safe_rows(at_start=False)):
            return None
        observations, contexts = self._agent.unpack(rows)
        chosen = self._agent.scores(observations, contexts).argmax(axis=1)
        return Decisions(self.quantities.of(observations), chosen)

    def condition(
        self, members: Sequence[Summary], from_start: bool = False, without: Collection[int] = ()
    ) -> Condition | None:
        """One that these failures meet at their starts, or else at their blamed steps."""
        if from_start:
            return self._from_start([one for one in members if one.start is not None], without)
        remedies = [one.row.remedy for one in members if one.row.remedy]
        if len(remedies) < len(members) or (safe := self._safe_steps) is None:
            return None
        alike = np.isin(safe.chosen, [did for did, _ in remedies if isinstance(did, int)])
        return fit(self.quantities, self.values(members), safe.values, alike, without)

    def _from_start(self, members: Sequence[Summary], without: Collection[int]) -> Condition | None:
        if not (members and len(self._safe_rows(at_start=True))):
            return None
        safe = self.quantities.of(self.safe_observations(at_start=True))
        failures = self.values(members, at_start=True)
        if not (found := fit(self.quantities, failures, safe, np.ones(len(safe), bool), without)):
            return None
        # An episode has only one start, so a few may well look alike by chance.
        (met, count), usual = found.checked, (found.safe_steps[0] + 1) / (len(safe) + 2)
        surprise = count * _divergence(met / count, usual)  # Chernoff's bound on the binomial tail
        return replace(found, from_start=True) if surprise > -math.log(_BY_CHANCE) else None

    def meeting(self, members: Sequence[Summary], condition: Condition) -> list[Row]:
        known = [one for one in members if one.start is not None or not condition.from_start]
        met = meets(condition.clauses, self.values(known, condition.from_start))
        return [one.row for one, meets_it in zip(known, met, strict=True) if meets_it]


def _divergence(share: float, usual: float) -> float:
    pairs = (share, usual), (1 - share, 1 - usual)
    return sum(ours * math.log(ours / theirs) for ours, theirs in pairs if ours)


def meets(clauses: Sequence[Clause], values: Array) -> Array:
    met = np.ones(len(values), bool)
    for clause in clauses:
        met &= clause.holds(values[:, clause.quantity])
    return met


def candidates(quantities: Quantities, values: Array) -> Iterator[Clause]:
    """Clauses with round numbers, taken from the range of these values."""
    for quantity, column in enumerate(values.T):
        if not len(column := column[~np.isnan(column)]):
            continue
        distinct = np.unique(column)
        if quantities.counted[quantity] and len(distinct) <= _MOST_LISTED:
            yield from (Clause(quantity, "=", float(value)) for value in distinct)
            if len(distinct) <= 5:
                continue
        for value in _round_numbers(*np.quantile(column, [0.02, 0.98])):
            yield from (Clause(quantity, relation, value) for relation in "<>")


def _round_numbers(low: float, high: float) -> list[float]:
    if low == high:
        return []
    power = 10.0 ** np.floor(np.log10((high - low) / 25))
    pitch = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / power / factor <= 25)
    steps = np.arange(np.floor(low / pitch), np.ceil(high / pitch) + 1)
    return [float(f"{step * pitch:.6g}") + 0.0 for step in steps]


def fit(
    quantities: Quantities,
    failures: Array,
    safe: Array,
    alike: Array,
    without: Collection[int] = (),
) -> Condition | None:
    """A condition fitted to half of the rows, if it holds up on the other half.

    Each failure is from another episode, and the halves of `safe` share at most one. `alike` marks
    the safe steps with the same action. Fitting against those keeps the condition from merely
    saying when the agent takes that action. It uses none of the quantities in `without`.
    """
    if len(failures) < FEWEST_TO_FIT or len(safe) < 2 * FEWEST_TO_FIT:
        return None
    same_action = bool(_FEWEST_ALIKE <= alike.sum() < len(safe))
    safe = safe[alike] if same_action else safe
    (fitted, checked), (safe_fitted, safe_checked) = map(_halves, (failures, safe))

    def separation(clauses: Sequence[Clause], failing: Array, others: Array) -> float:
        return float(meets(clauses, failing).mean() - meets(clauses, others).mean())

    options = list(candidates(quantities, np.vstack([fitted, safe_fitted])))
    clauses, best = tuple[Clause, ...](), 0.0
    for _ in range(2):
        used = {*without, *(clause.quantity for clause in clauses)}
        tried = [(*clauses, option) for option in options if option.quantity not in used]
        scores = [separation(longer, fitted, safe_fitted) for longer in tried]
        if (top := max(scores, default=-1.0)) < best + _CLAUSE_GAIN:
            break
        # Of equally good thresholds on one quantity, the middle one has the most room to spare.
        ties = [longer for longer, score in zip(tried, scores, strict=True) if score == top]
        ties = [longer for longer in ties if longer[-1].quantity == ties[0][-1].quantity]
        clauses, best = ties[len(ties) // 2], top
    if not clauses or separation(clauses, checked, safe_checked) < _LEAST_SEPARATION:
        return None
    failing, others, held_out = (
        (int(meets(clauses, rows).sum()), len(rows)) for rows in (failures, safe, checked)
    )
    return Condition(clauses, quantities.all_words(clauses), failing, others, held_out, same_action)


def _halves(rows: Array) -> tuple[Array, Array]:
    middle = -(-len(rows) // 2)
    return rows[:middle], rows[middle:]
