"""Where a policy goes wrong, in a world that is small enough to have a transition table."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from butfor.core.analysis.audit.conditions import meets
from butfor.core.analysis.audit.findings import Clause, StateMap
from butfor.core.analysis.audit.quantities import Quantities
from butfor.core.analysis.blame.regret import ExactValues
from butfor.core.arrays import Array

_FEWEST_STATES, _MOST_CONDITIONS = 10, 3


def state_map(exact: ExactValues, quantities: Quantities) -> StateMap:
    domain = quantities.domain
    states = domain.states(exact.observations)
    rows = np.sort(np.unique(states, axis=0, return_index=True)[1])
    rows = np.array([row for row in rows if not domain.why_impossible(states[row])])
    optimal, chances = exact.optimal[rows], exact.chances[rows]
    losses = np.where(chances > 0, optimal.max(axis=1, keepdims=True) - optimal, 0)
    never = ~exact.can_finish[rows]
    known = quantities.hopeless(states, exact.can_finish, exact.can_reach)
    hopeless = known or _hopeless(states[rows], never, quantities)
    regret = (chances * losses).sum(axis=1)
    return StateMap(states[rows], chances.argmax(axis=1), never, regret, tuple(hopeless))


def _hopeless(states: Array, never: Array, quantities: Quantities) -> Iterator[str]:
    """The widest conditions of one or two values under which no state ever finishes."""
    if never.all() or not never.any():
        return
    values = [Clause(n, "=", float(v)) for n, column in enumerate(states.T) for v in set(column)]
    options = [*((value,) for value in values), *combinations(values, 2)]
    wholly = [(clauses, met) for clauses in options if never[met := meets(clauses, states)].all()]
    found, covered = list[str](), np.zeros(len(states), bool)
    for clauses, met in sorted(wholly, key=lambda option: -option[1].sum()):
        if (met & ~covered).sum() >= _FEWEST_STATES and len(found) < _MOST_CONDITIONS:
            found.append(quantities.all_words(clauses))
            covered |= met
    if found:
        when = ", or ".join(found)
        yield f"It never finishes when {when}. That covers {covered.sum():,} of those states."
