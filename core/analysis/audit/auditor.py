"""An audit from start to finish."""

from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from butfor.core.analysis.audit import words
from butfor.core.analysis.audit.attention import attend
from butfor.core.analysis.audit.condition_tests import ConditionTester
from butfor.core.analysis.audit.conditions import Evidence
from butfor.core.analysis.audit.episode_summaries import Summariser, Summary
from butfor.core.analysis.audit.exact_failures import exact_failures
from butfor.core.analysis.audit.findings import (
    Against,
    Attention,
    Audit,
    Condition,
    Error,
    Group,
    Paired,
    Parting,
    Row,
    TermMeans,
)
from butfor.core.analysis.audit.groups import group_failures
from butfor.core.analysis.audit.quantities import quantities_of
from butfor.core.analysis.audit.quick_diagnosis import diagnosis_fields
from butfor.core.analysis.audit.rule_search import Fixer
from butfor.core.analysis.audit.state_map import state_map
from butfor.core.analysis.blame.findings import Estimate, Onset
from butfor.core.analysis.blame.investigation import Investigation
from butfor.core.analysis.blame.regret import ExactValues
from butfor.core.analysis.diagnosis.diagnosing import diagnose
from butfor.core.analysis.intervals import mean_and_margin
from butfor.core.analysis.what_if import LONG_EPISODE
from butfor.core.environments.simulator import Simulator
from butfor.core.errors import ButforError
from butfor.core.present.privacy import base_name, public
from butfor.core.present.sentences import counted
from butfor.core.rewards.terms import mean_amounts
from butfor.core.rollout.in_step import InStep
from butfor.core.rollout.parallel import Breakdown, OnError, each_episode_soonest
from butfor.core.rollout.setup import Setup

_MOST_ERRORS = 20
_GROWTH = 1.1
"""The findings are drawn up afresh whenever the episodes have grown by this factor."""
_QUICK_STEPS = 300
"""With fewer nominal steps a second, it is left to blame to find where the trouble began."""

Progress = Generator[Audit | None, None, None]
"""Yields the findings whenever they grow, and None in between so that it can be cancelled."""


class OutOfDate(ButforError):
    """A stored episode is not what the agent and the environment now give."""


class Auditor:
    """Cancel it anywhere, and a later `run` goes on. To resume, `check_replay` and `inherit`."""

    def __init__(
        self,
        setup: Setup,
        simulator: Simulator,
        seeds: range,
        jobs: int | None = None,
        rival: "Auditor | None" = None,
        fix: bool = False,
        effort: float = 0.0,
    ) -> None:
        """With an `effort` above 0, a diagnosis comes first."""
        setup.require_replay()
        self.setup, self.simulator, self.seeds, self.jobs = setup, simulator, seeds, jobs
        self.rival, self.wants_fix, self._effort = rival, fix, effort
        self.summaries: dict[int, Summary] = {}
        """By seed, in the order in which they came."""
        self.reused = 0
        """How many of them an earlier run had made."""
        self._tested: dict[tuple[int, ...], Condition | None] = {}
        self._onsets: dict[int, Onset | None] = {}
        self._lost: dict[int, Error] = {}
        self._other_errors: dict[str, Error] = {}
        warnings = dict.fromkeys([*setup.warnings, *(rival.found.warnings if rival else ())])
        self.found: Audit = Audit(
            base_name(setup.agent.name),
            setup.domain.title,
            seeds.start,
            len(seeds),
            warnings=public(tuple(warnings), setup.request.spec),
            doing="Playing episodes",
        )

    @property
    def waiting(self) -> list[int]:
        """The seeds that are still to be played."""
        if any(map(_is_endless, self.summaries.values())):
            return []
        return [
            seed for seed in self.seeds if seed not in self.summaries and seed not in self._lost
        ]

    @property
    def _in_order(self) -> list[Summary]:
        return [self.summaries[seed] for seed in sorted(self.summaries)]

    def run(self) -> Progress:
        """The last item is finished: its `doing` is empty."""
        if self._effort and self.found.diagnosis is None:
            with self.surviving("It could not be diagnosed."):
                yield from self._diagnose()
        self.announce("Playing episodes")
        shown = 0
        for _ in self.play():
            fresh = len(self.summaries) >= _GROWTH * shown
            shown = len(self.summaries) if fresh else shown
            yield self.so_far() if fresh else None
        self.check_failure_key(self.summaries.values())
        self._take_own_background()
        self.announce("Testing the causes of its failures")
        yield self.so_far()
        rollout, domain = self.setup.rollout(self.simulator), self.setup.domain
        if exact := ExactValues.of(rollout):
            yield self._update(state_map=state_map(exact, quantities_of(domain)))
        with self.surviving("The causes of its failures could not be tested."):
            yield self._update(exact=exact_failures(exact, rollout, domain)) if exact else None
            yield from self._test_conditions()
            yield from self._find_onsets(exact)
        self.announce("Explaining decisions")
        yield self.so_far()
        if self.found.attention is None:
            with self.surviving("Its decisions could not be explained."):
                yield self._update(attention=(yield from self._attend()))
        if self.rival and self.found.against is None:
            yield self._update(doing=f"Playing {self.rival.found.agent}")
            with self.surviving(f"It could not be compared with {self.rival.found.agent}."):
                yield self._update(against=(yield from self._compare(self.rival)))
        if self.wants_fix and self.found.fix is None:
            yield from self._fix(None)
        yield self._update(doing="")

    def _diagnose(self) -> Progress:
        request = self.setup.request
        yield self.announce("Diagnosing")
        # A quick one need not measure how the agent does, as the audit goes on to do that.
        episodes = 1 if (quick := self._effort < 1) else None
        with closing(diagnose(request, self._effort, self.seeds.start, episodes)) as work:
            for found in work:
                if found and not found.doing:
                    self._update(**diagnosis_fields(found, request.spec, quick))
                yield None

    def so_far(self) -> Audit:
        """The findings, with every episode that has been played."""
        summaries, domain = self._in_order, self.setup.domain
        actions = () if domain.action_range else range(len(domain.actions))
        taken, idle = Counter[int](), Counter[int]()
        for summary in summaries:
            taken.update(summary.counts)
            idle.update(summary.idle)
        knows_failure = False
        with suppress(ButforError):  # Until its key shows, a rule may be mistyped.
            self.check_failure_key(summaries)
            knows_failure = any(summary.knows_failure for summary in summaries)
        return self._update(
            rows=tuple(summary.row for summary in summaries),
            knows_failure=knows_failure,
            action_counts={domain.action_name(n): taken[n] for n in actions},
            idle_counts={domain.action_name(n): count for n, count in idle.most_common()},
            groups=group_failures(self._evidence(), self._tested, self._onsets),
            terms=_term_means(summaries),
        )

    def _evidence(self) -> Evidence:
        return Evidence(self._in_order, self.setup)

    def _blameworthy(self) -> list[Group]:
        """The kinds of failure that were not bad luck."""
        unlucky = {row.seed for row in self.found.rows if row.verdict == "luck"}
        return [group for group in self.found.groups if group.typical not in unlucky]

    def _test_conditions(self) -> Progress:
        tester, tested = ConditionTester(self.setup, self.simulator, self._evidence()), {}
        for group in self._blameworthy():
            if group.seeds not in self._tested:
                members = [self.summaries[seed] for seed in group.seeds]
                tested[group.seeds] = yield from tester.best(members)
        self._tested |= tested  # all at once, as they share a budget
        yield self.so_far()

    def _find_onsets(self, exact: ExactValues | None) -> Iterator[None]:
        if self.simulator.world.steps_a_second < _QUICK_STEPS:
            return
        for seed in (group.typical for group in self._blameworthy()):
            if seed not in self._onsets:
                investigation = Investigation(self.setup, self.simulator, seed, exact=exact)
                yield from (None for _ in investigation.find_onset())
                self._onsets[seed] = investigation.found.onset

    def check_failure_key(self, summaries: Iterable[Summary]) -> None:
        self.simulator.world.check_failure_key({key for one in summaries for key in one.info_keys})

    @contextmanager
    def surviving(self, consequence: str) -> Iterator[None]:
        """An error in one part of the work is reported, and costs no other part."""
        try:
            yield
        except ButforError as error:
            self._other_errors[consequence] = Error(None, f"{consequence} {error}")

    def check_replay(self, rows: Iterable[Row]) -> Iterator[Summary]:
        """Play an earlier run's episodes and rescues again, and raise `OutOfDate` if one differs.

        All of them are played, because an edit may change only one episode in thousands.
        """

        def broke(error: Breakdown) -> None:
            raise OutOfDate(f"seed {error.seed} now breaks down")

        old = {row.seed: row for row in rows}
        rescues = {
            s: (r.last_chance, r.instead) for s, r in old.items() if r.last_chance is not None
        }
        with self._playing(Summariser(self.seeds, False, rescues), list(old), broke) as work:
            for summary in work:
                if not summary.row.replays(old[summary.row.seed]):
                    raise OutOfDate(f"seed {summary.row.seed} now plays differently")
                yield summary

    def try_fix(self, group: Group | None = None) -> Progress:
        """After `run`: choose a rule against this group, or any failure, and test it afresh."""
        yield from self._fix(group)
        yield self._update(doing="")

    def _fix(self, group: Group | None) -> Progress:
        yield self._update(doing="Trying rules", fix=None, no_fix="")
        fixer = Fixer(self.setup, self.simulator, self.seeds, self.jobs)
        groups = [group] if group else self.found.groups
        fix, no_fix = None, words.no_fix(self.setup.domain, bool(groups))
        if remedies := (yield from fixer.remedies(groups, self._evidence())):
            steps = float(np.mean([row.steps for row in self.found.rows]))
            for doing in fixer.search(remedies, steps):
                yield self._update(doing=doing) if doing else None
            fix, no_fix = fixer.fix, "The chosen rule could not be tested."
            self._other_errors |= {"fix": fixer.error} if fixer.error else {}
        self._update(fix=fix, no_fix="" if fix else no_fix)

    def answer(self) -> Audit:
        return deque(filter(None, self.run()), 1)[0]

    def announce(self, doing: str) -> Audit:
        """The findings, with other work in hand."""
        return self._update(doing=doing)

    def inherit(self, stored: Audit, summaries: Mapping[int, Summary]) -> None:
        """Keep an earlier run's summaries, and its fix and comparison unless asked for again."""
        # An error may have been mended, and an old summary lacks what a gate needs.
        sound = {seed: one for seed, one in summaries.items() if one.row.trace and not one.error}
        found, self.reused = self.found, len(sound)
        self.summaries.update(sound)
        fix = found.fix or (None if self.wants_fix else stored.fix)
        against = found.against or (None if self.rival else stored.against)
        self.found = replace(found, fix=fix, against=against)

    def play(self, blames: bool = True) -> Iterator[None]:
        """Play the episodes that have no summary yet."""

        def lose(error: Breakdown) -> None:
            self._lost[error.seed] = Error(error.seed, error.text)

        with self._playing(Summariser(self.seeds, blames), self.waiting, lose) as work:
            for summary in work:
                self.summaries[summary.row.seed] = summary
                yield None
                if _is_endless(summary):
                    break
        if not self.summaries:
            raise ButforError(self._lost[self.seeds.start].text)

    def _playing(
        self, script: Summariser, seeds: Sequence[int], on_error: OnError
    ) -> "closing[Generator[Summary, None, None]]":
        given = self.setup, self.simulator, seeds, self.jobs, on_error
        return closing(each_episode_soonest(InStep[Summary](script), *given))

    def _take_own_background(self) -> None:
        if self.simulator.observer.needs_whole_survey:
            return  # another backdrop would give the things other names
        decisions = np.concatenate([summary.decisions for summary in self._in_order])
        self.setup = self.setup.having_visited(decisions, self.simulator)

    def _attend(self) -> Generator[None, None, Attention]:
        return attend(self.setup, self.simulator, self._in_order, self.jobs)

    def _compare(self, rival: "Auditor") -> Generator[None, None, Against]:
        yield from rival.play(blames=False)
        if not (both := sorted(self.summaries.keys() & rival.summaries.keys())):
            raise ButforError("No seed could be played by both.")
        for error in islice(rival._lost.values(), 1):
            count = counted(len(rival._lost), "episode")
            text = f"With {rival.found.agent}, {count} broke down. {error.text}"
            self._other_errors["against"] = Error(error.seed, text)
        rival._take_own_background()
        rows = tuple(summary.row for summary in rival._in_order)
        partings = (_parting(self.summaries[seed], rival.summaries[seed]) for seed in both)
        return Against(
            rival.found.agent,
            Paired.of(self.found.rows, rows),
            rows,
            tuple(filter(None, partings)),
            (yield from rival._attend()),
            rival.setup.agent.fingerprint,
        )

    def _update(self, **changes: Any) -> Audit:
        in_trials = [Error(seed, one.error) for seed, one in self.summaries.items() if one.error]
        lost, others = islice(self._lost.values(), _MOST_ERRORS), self._other_errors.values()
        errors = public((*lost, *in_trials[:_MOST_ERRORS], *others), self.setup.request.spec)
        found = replace(self.found, lost=tuple(self._lost), errors=errors, **changes)
        self.found = replace(found, sections=words.sections(found, self.setup.domain))
        return self.found


def _is_endless(summary: Summary) -> bool:
    """Each further episode might then take as long."""
    return summary.row.cut_short and summary.row.steps > LONG_EPISODE


def _parting(ours: Summary, theirs: Summary) -> Parting | None:
    """None if they act alike for as long as their summaries say."""
    for step, pair in enumerate(zip(ours.opening, theirs.opening, strict=False)):
        if not np.array_equal(*pair):
            first, second = (tuple(one.tolist()) if one.ndim else int(one) for one in pair)
            return Parting(ours.row.seed, step, (first, second))
    return None


def _term_means(summaries: Sequence[Summary]) -> tuple[TermMeans, ...]:
    def estimate(name: str, failed: bool) -> Estimate | None:
        paid = [one.terms.get(name, 0.0) for one in summaries if bool(one.row.failure) == failed]
        return Estimate(*(round(n, 12) for n in mean_and_margin(paid))) if paid else None

    means = mean_amounts(one.terms for one in summaries).items()
    return tuple(TermMeans(n, mean, estimate(n, True), estimate(n, False)) for n, mean in means)
