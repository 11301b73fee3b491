"""Finds a short condition that holds at a group's last chances, and seldom at safe steps."""

from collections.abc import Iterator, Sequence

import numpy as np

from butfor.core.analysis.audit.findings import Clause, Condition
from butfor.core.analysis.audit.quantities import Quantities
from butfor.core.arrays import Array

FEWEST_TO_FIT = 4
_CLAUSE_GAIN = 0.05
"""A second clause must separate failures from safe steps by this much more, or it is left out."""
_LEAST_SEPARATION = 0.4
_MOST_LISTED, _FEWEST_ALIKE = 30, 40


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


def fit(quantities: Quantities, failures: Array, safe: Array, alike: Array) -> Condition | None:
    """A condition fitted to half of the rows, if it holds up on the other half.

    Each failure is from another episode, and the halves of `safe` share at most one. `alike` marks
    the safe steps with the same action. Fitting against those keeps the condition from merely
    saying when the agent takes that action.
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
        used = [clause.quantity for clause in clauses]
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
