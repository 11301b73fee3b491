"""Finds where the trouble began: the step at which the chance of success fell for good.

The chance at a step is the share of runs from there that do not fail, when the agent carries on
with fresh luck or after a small disturbance. A few evenly spread steps give its level while all was
well. Each further run then goes to the median of where the fall may still be.
"""

import math
from collections import Counter
from collections.abc import Generator, Iterator
from itertools import combinations

import numpy as np

from butfor.core.analysis.blame.findings import Chance, Onset, pooled
from butfor.core.analysis.blame.rescues import Override, Rescues
from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.steps import Action

FEWEST_RUNS, MOST_RUNS = 40, 130
_SPREAD_STEPS, _SPREAD_SHARE = 8, 0.24
_FEWEST_NEAR, _HOPELESS, _LUCKS = 12, 0.12, 8
_FALLEN = 0.5
"""After the fall, the chance is taken to be at most this share of what it was."""
_SURE, _KEPT = 1e-4, 0.8
"""A fall must be very unlikely by chance, as every step is a candidate, and must not be slight."""
_NUDGED_STEPS, _NUDGE = 4, 0.05
"""A disturbance lasts this many steps. It moves a continuous action by this share of its range."""


class OnsetSearch:
    """Cancel it anywhere, and a later `run` goes on to the same answer."""

    def __init__(self, rescues: Rescues, domain: Domain, last: int) -> None:
        """`last` is the latest step at which the trouble may have begun."""
        self._rescues, self._episode, self._domain = rescues, rescues.episode, domain
        self._last = last
        self._spread = sorted({last * n // _SPREAD_STEPS for n in range(_SPREAD_STEPS)})
        self._runs, self._successes = Counter[int](), Counter[int]()
        self._lucky: bool | None = None
        self._disturbed = False
        self._stopped = False
        """Whether any run counted as a success before its episode had ended."""
        # A failure that is only put off a little is no success.
        self._until = max(rescues.safe_after, 1.5 * last)

    @property
    def cost(self) -> float:
        """About how many steps a run takes."""
        episode, middle = self._episode, self._last // 2
        end = len(episode) if math.isinf(self._until) else min(self._until, episode.horizon)
        return episode.cost_to_reach(middle) + end - middle

    def run(self, runs: int) -> Generator[None, None, Onset]:
        if self._lucky is None:
            self._lucky = yield from self._luck_matters()
        for step in self._spread:
            yield from self._measure(step, math.ceil(_SPREAD_SHARE * runs / len(self._spread)))
        yield from self._measure(self._last, 2)
        while self._runs.total() < runs and not self._settled():
            # The median is the first step after the fall, or the last before it, in turn.
            step = min(self._fall((0.5,))[0] - self._runs.total() % 2, self._last)
            yield from self._measure(step, self._runs[step] + 1)
        return self._found()

    def _luck_matters(self) -> Generator[None, None, bool]:
        """Some worlds draw random numbers to no effect."""
        episode, ends = self._episode, set[object]()
        for luck in range(0 if episode.is_certain else _LUCKS):
            rollout = yield from episode.go_to(0, MOST_RUNS * 10 + luck)
            run = yield from self._rescues.run_on(lambda _: None, self._last)
            ends.add((run, rollout.world.observation.tobytes()))
            if len(ends) > 1:
                return True
        return False

    def _settled(self) -> bool:
        """Whether the fall has been pinned down, or there was plainly no chance to lose."""
        found, whole = self._found(), self._pooled(0, self._last + 1)
        if found.step is None:
            return not whole.successes and whole.interval[1] < _HOPELESS
        first, last = found.stretch
        near = self._pooled(first - 1, last + 1).runs
        return last - first <= 1 + self._last // 100 and near >= _FEWEST_NEAR

    def _measure(self, step: int, runs: int) -> Iterator[None]:
        """Bring a step's runs up to this number."""
        episode, world = self._episode, self._episode.rollout.world
        while self._runs[step] < runs:
            luck = self._runs.total() + 1
            yield from episode.go_to(step, luck if self._lucky else 0)
            jostled = world.jostle(random := np.random.default_rng(luck))
            self._disturbed = jostled or not self._lucky
            override = (lambda _: None) if jostled or self._lucky else self._nudging(random)
            run = yield from self._rescues.run_on(override, self._until)
            self._runs[step] += 1
            self._successes[step] += not run.failure
            self._stopped |= not (run.failure or run.ending)

    def _nudging(self, random: np.random.Generator) -> Override:
        """The step itself is played as it was. Then come noisy actions, or one random action."""
        domain, chosen = self._domain, 1 + random.integers(_NUDGED_STEPS)

        def override(done: int) -> Action | None:
            if domain.action_range is None:
                return int(random.integers(len(domain.actions))) if done == chosen else None
            if not 0 < done <= _NUDGED_STEPS:
                return None
            low, high = np.array(domain.action_range)
            own = np.array(self._episode.rollout.act())
            return tuple(np.clip(random.normal(own, _NUDGE * (high - low)), low, high).tolist())

        return override

    def _chances(self) -> list[Chance]:
        return [Chance(step, self._successes[step], n) for step, n in sorted(self._runs.items())]

    def _pooled(self, start: int, stop: int) -> Chance:
        return pooled([one for one in self._chances() if start <= one.step < stop])

    def _best_stretch(self) -> tuple[int, float]:
        """Where the chance is most surely high: the first step of that stretch, and its level."""
        chances, stretches = self._chances(), combinations([*self._spread, self._last + 1], 2)
        pools = ((a, pooled([one for one in chances if a <= one.step < b])) for a, b in stretches)
        start, best = max(pools, key=lambda pool: pool[1].interval[0])
        return start, (best.successes + 1) / (best.runs + 2)

    def _fall(self, shares: tuple[float, ...]) -> list[int]:
        """Quantiles of the first step after the fall. Any step is as likely, before the runs."""
        (start, high), evidence = self._best_stretch(), np.zeros(self._last + 2)
        for_success, for_failure = -math.log(_FALLEN), math.log((1 - high) / (1 - _FALLEN * high))
        for step, runs in self._runs.items():
            successes = self._successes[step]
            evidence[step + 1] = successes * for_success + (runs - successes) * for_failure
        logs = evidence[start + 1 :].cumsum()
        weights: Array = np.exp(logs - logs.max()).cumsum()
        return [start + 1 + int(np.searchsorted(weights, share * weights[-1])) for share in shares]

    def _found(self) -> Onset:
        start = self._best_stretch()[0]
        first, step, last = (min(n, self._last) for n in self._fall((0.025, 0.5, 0.975)))
        before, after = self._pooled(start, step), self._pooled(step, self._last + 1)
        fell = _by_chance(before, after) < _SURE and after.rate < _KEPT * before.rate
        ends = self._until + 1 >= self._episode.horizon
        ends = ends or (self._successes.total() > 0 and not self._stopped)
        return Onset(
            tuple(self._chances()),
            step if fell else None,
            (first, last),
            before,
            after,
            None if ends else int(self._until),
            bool(self._lucky),
            self._disturbed,
        )


def _by_chance(before: Chance, after: Chance) -> float:
    """Fisher's exact test: how likely so few later successes are, if nothing changed."""
    successes = before.successes + after.successes
    ways = sum(
        math.comb(after.runs, later) * math.comb(before.runs, successes - later)
        for later in range(after.successes + 1)
    )
    return ways / math.comb(before.runs + after.runs, successes)
