"""Tests whether a kind of failure's condition is a cause, by changing it and playing on."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from butfor.core.analysis.audit.conditions import Evidence
from butfor.core.analysis.audit.episode_summaries import Summary
from butfor.core.analysis.audit.findings import Clause, Condition, Row
from butfor.core.analysis.what_if import future_steps
from butfor.core.arrays import Array
from butfor.core.environments.simulator import Simulator
from butfor.core.rollout.setup import Setup

_EPISODES, _FEWEST_CHANGED, _ATTEMPTS = 8, 4, 3
_DONORS, _MOST_FEATURES = 12, 100
_SELDOM = 1 / 3
_SECONDS = 6
"""For all the kinds together, in nominal seconds."""


class ConditionTester:
    def __init__(self, setup: Setup, simulator: Simulator, evidence: Evidence) -> None:
        self._setup, self._evidence, self._rollout = setup, evidence, setup.rollout(simulator)
        self._steps_left = _SECONDS * simulator.world.steps_a_second
        self._can_edit = (
            not simulator.world.byte_rows and len(setup.domain.features) <= _MOST_FEATURES
        )

    def best(self, members: Sequence[Summary]) -> Generator[None, None, Condition | None]:
        """One that holds from the start is preferred, unless many safe episodes start like that."""
        start = yield from self._unrefuted(members, from_start=True)
        if start and start.safe_steps[0] <= _SELDOM * start.safe_steps[1]:
            return start
        return (yield from self._unrefuted(members, from_start=False)) or start

    def _unrefuted(
        self, members: Sequence[Summary], from_start: bool
    ) -> Generator[None, None, Condition | None]:
        refuted = set[int]()
        for _ in range(_ATTEMPTS):
            if (condition := self._evidence.condition(members, from_start, refuted)) is None:
                break
            avoided = tried = 0
            for clause in condition.clauses:
                if (result := (yield from self._changed(members, condition, clause))) is None:
                    return condition
                if 2 * result[0] < result[1]:
                    refuted.add(clause.quantity)
                    break
                avoided, tried = avoided + result[0], tried + result[1]
            else:
                return replace(condition, changed=(avoided, tried))
        return None

    def _changed(
        self, members: Sequence[Summary], condition: Condition, clause: Clause
    ) -> Generator[None, None, tuple[int, int] | None]:
        """How many episodes avoid the failure once the clause is made false, and of how many."""
        rows = self._evidence.meeting(members, condition)[:_EPISODES]
        # A decision that is blamed by the exact odds needs no trials, which luck would decide.
        by_odds = not condition.from_start and all(row.mistake for row in rows)
        if by_odds or not self._can_edit or sum(row.steps for row in rows) > self._steps_left:
            return None
        rollout, domain, avoided = self._rollout, self._setup.domain, list[bool]()
        donors = domain.states(self._evidence.safe_observations(condition.from_start))
        for row in rows:
            step = 0 if condition.from_start else row.blamed_step
            for _ in islice(rollout.start(row.seed).run(), step):
                yield None
            random = np.random.default_rng(row.seed)
            state = self._edited(clause, donors[random.permutation(len(donors))[:_DONORS]])
            if state is None:
                continue
            if not rollout.simulator.observer.put(domain, state):
                self._can_edit = bool(avoided)
                break
            avoided.append((yield from self._avoids(row, condition.from_start)))
            self._steps_left -= rollout.index
        return (sum(avoided), len(avoided)) if len(avoided) >= _FEWEST_CHANGED else None

    def _edited(self, clause: Clause, donors: Array) -> Array | None:
        """The present state with one feature from a safe one, so that only the clause is undone."""
        domain, seen = self._setup.domain, self._rollout.world.observation
        state, quantities = domain.states(seen[None])[0], self._evidence.quantities
        edits = np.where(np.eye(len(state), dtype=bool), donors[:, None], state)
        edits = edits.reshape(-1, len(state))
        before, after = quantities.of(seen[None]), quantities.of(domain.observations(edits, seen))
        moved = (~np.isclose(before, after, equal_nan=True)).sum(axis=1)
        undone = np.flatnonzero(~clause.holds(after[:, clause.quantity]))
        least_first = edits[undone[np.argsort(moved[undone], kind="stable")]]
        return next((edit for edit in least_first if not domain.why_impossible(edit)), None)

    def _avoids(self, row: Row, from_start: bool) -> Generator[None, None, bool]:
        until = future_steps(row.steps) if from_start else 1.5 * row.steps + 5
        for _ in self._rollout.run():
            if self._rollout.world.failure():
                return False
            if self._rollout.index > until:
                break
            yield None
        return True
