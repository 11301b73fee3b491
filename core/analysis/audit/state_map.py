"""Where a policy goes wrong, in a world that is small enough to have a transition table."""

from collections.abc import Iterator
from itertools import combinations, permutations

import numpy as np

from butfor.core.analysis.audit.conditions import meets
from butfor.core.analysis.audit.findings import Clause, StateMap
from butfor.core.analysis.audit.quantities import Quantities
from butfor.core.analysis.blame.regret import ExactValues
from butfor.core.arrays import Array
from butfor.core.attribution.wording import listed
from butfor.core.families.taxi.routes import ABOARD
from butfor.core.families.taxi.rules import COLOURS, DESTINATION, PASSENGER

_FEWEST_STATES, _MOST_CONDITIONS = 10, 3


def state_map(exact: ExactValues, quantities: Quantities) -> StateMap:
    domain = quantities.domain
    states = domain.states(exact.observations)
    rows = np.sort(np.unique(states, axis=0, return_index=True)[1])
    rows = np.array([row for row in rows if not domain.why_impossible(states[row])])
    optimal, chances = exact.optimal[rows], exact.chances[rows]
    losses = np.where(chances > 0, optimal.max(axis=1, keepdims=True) - optimal, 0)
    never = ~exact.can_finish[rows]
    if domain.kind == "taxi":
        hopeless = _hopeless_trips(states, exact)
    else:
        hopeless = _hopeless(states[rows], never, quantities)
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


def _hopeless_trips(states: Array, exact: ExactValues) -> Iterator[str]:
    """The trips that fail wherever the taxi starts."""
    trips = list(permutations(range(len(COLOURS)), 2))

    def lacking(able: Array) -> list[tuple[int, ...]]:
        ends = states[:, [PASSENGER, DESTINATION]]
        return [trip for trip in trips if not able[(ends == trip).all(axis=1)].any()]

    def named(some: list[tuple[int, ...]]) -> str:
        return listed([f"{COLOURS[start]} to {COLOURS[end]}" for start, end in some])

    waiting = lacking(exact.can_reach(states[:, PASSENGER] == ABOARD))
    starts = [start for start, _ in waiting]
    stops = [stop for stop in range(len(COLOURS)) if starts.count(stop) == len(COLOURS) - 1]
    if stops:
        colours = " or ".join(COLOURS[stop] for stop in stops)
        yield f"It never picks up the passenger at the {colours} stop."
    of_all = f"of the {len(trips)} trips"
    if others := [trip for trip in waiting if trip[0] not in stops]:
        count = f"{len(others)} more" if stops else len(others)
        yield f"On {count} {of_all} it never picks up the passenger: {named(others)}."
    if lost := [trip for trip in lacking(exact.can_finish) if trip not in waiting]:
        yield f"On {len(lost)} {of_all} it can pick up, but never delivers: {named(lost)}."
