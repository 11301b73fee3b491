"""Chooses a rule by trial, and then tests it on seeds that had no part in the choice."""

from collections import Counter, deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from butfor.core.analysis.audit.conditions import Decisions, Evidence
from butfor.core.analysis.audit.findings import MOST_OVERRIDDEN, Error, Fix, Group, Paired, Row
from butfor.core.analysis.audit.quantities import quantities_of
from butfor.core.analysis.audit.rules import Remedy, State, corrections, suggested
from butfor.core.analysis.blame.regret import ExactValues
from butfor.core.environments.simulator import Simulator
from butfor.core.rollout.parallel import Breakdown, each_episode_soonest
from butfor.core.rollout.setup import Setup

FEWEST_FRESH, MOST_FRESH = 30, 1000
_ROUNDS_IN_A_COPY = ((48, 100), (12, 400), (3, 1200))
"""How many rules are left in each round of trials, and on how many episodes each is played."""
_ROUNDS = ((16, 300), (6, 600), (3, 2000))
_NEIGHBOURS = ((0, ()), (3, (0.8, 1.25, 1.5)), (1, (0.9, 0.95, 1.05, 1.1)))
"""For each round: how many leaders are also tried with a threshold moved, and by what factors.
A rule that is fitted to last chances acts at the brink, and often does better if it acts sooner."""
_ROUND_SECONDS = 10
"""In the real environment, a round is cut to about this many nominal seconds."""
_ROOM = 0.9
"""A trial must keep to this part of the limit on overrides, as fresh seeds will differ."""
_MOST_RESCUES = 300


class Score(NamedTuple):
    failures: int
    overridden: float


def _ranked(scores: Mapping[Remedy, Score], alone: Score, most: float) -> list[Remedy]:
    """One that overrides at `most` that share comes first, as long as it helps at all."""

    def rank(remedy: Remedy) -> tuple[float, ...]:
        failures, overridden = scores[remedy]
        # One that does not follow the finding must help twice as much.
        gain = (alone.failures - failures) * (1 + remedy.follows)
        return gain <= 0, overridden > most, -gain, len(remedy.rules), overridden

    return sorted(scores, key=rank)


@dataclass(frozen=True, eq=False)
class _Ruled:
    """A job for `each_episode`: the episode under a remedy, and how many decisions that changed."""

    remedy: Remedy | None
    known: dict[tuple[bytes, int], int] = field(default_factory=dict)
    """The remedy's actions in a world with a table, whose few states come again and again."""

    def __call__(self, setup: Setup, simulator: Simulator, seed: int) -> Iterator[tuple[Row, int]]:
        rollout, world = setup.rollout(simulator).start(seed), simulator.world
        quantities, changed, failure = quantities_of(setup.domain), 0, None
        replaced = {a for rule in self.remedy.rules for a in rule.replaced} if self.remedy else ()
        while not world.ended:
            action = rollout.act()
            if self.remedy and isinstance(action, int) and action in replaced:
                if (other := self.known.get(key := (world.observation.tobytes(), action))) is None:
                    values = quantities.of(world.observation[None])
                    other = int(self.remedy.actions(values, np.array([action]))[0])
                    self.known.update({key: other} if world.table else {})
                if other != action and ((mask := rollout.context().mask) is None or mask[other]):
                    action, changed = other, changed + 1
            rollout.advance(action)
            failure = failure or world.failure()
        yield Row(seed, rollout.index, world.total, "", failure.text if failure else ""), changed


class Fixer:
    """`setup` has the audit's own decisions as its visited states."""

    def __init__(self, setup: Setup, simulator: Simulator, seeds: range, jobs: int | None) -> None:
        self.setup, self.simulator, self.seeds, self.jobs = setup, simulator, seeds, jobs
        self.quantities = quantities_of(setup.domain)
        self.error: Error | None = None
        """The first that came up in a trial."""
        self.fix: Fix | None = None
        self._fresh = seeds.stop

    def remedies(
        self, groups: Sequence[Group], evidence: Evidence
    ) -> Generator[None, None, list[Remedy]]:
        """Those for each kind of failure, in proportion to its size, and the likeliest first.

        There are none unless the actions are discrete, and some failures have a better decision.
        """
        setup, placed = self.setup, list[tuple[float, Remedy]]()
        if setup.domain.action_range:
            return []
        usual = Decisions(self.quantities.of(setup.visited), setup.visited_scores.argmax(axis=1))
        blamed = {one.row.seed: one for one in evidence.summaries if one.row.remedy}
        for group in groups:
            if not (members := [blamed[seed] for seed in group.seeds if seed in blamed]):
                continue
            did, should = np.array([one.row.remedy for one in members]).T
            mistakes = Decisions(evidence.values(members), did)
            about = {one.quantity for one in group.condition.clauses} if group.condition else set()
            found = []
            for rule in suggested(self.quantities, mistakes, should.tolist(), usual):
                follows = not about or any(one.quantity in about for one in rule.clauses)
                found.append(Remedy((rule,), group.title, follows))
            found.sort(key=lambda remedy: not remedy.follows)
            placed += [((place + 1) / len(members), one) for place, one in enumerate(found)]
            yield None
        rows = [blamed[seed].row for group in groups for seed in group.seeds if seed in blamed]
        exact = yield from self._corrections([row for row in rows if not row.mistake])
        by_rules = {remedy.rules: remedy for remedy in exact}
        for _, remedy in sorted(placed, key=lambda pair: pair[0]):
            by_rules.setdefault(remedy.rules, remedy)
        return list(by_rules.values())

    def _corrections(self, rows: Sequence[Row]) -> Generator[None, None, list[Remedy]]:
        """Where states can be listed: all the rescues, and the commonest 1, 2, 4 and so on."""
        rollout, domain = self.setup.rollout(self.simulator), self.setup.domain
        if not all(self.quantities.counted) or len(domain.features) != len(self.quantities.counted):
            return []
        rescues = Counter[tuple[tuple[State, tuple[int, int]], ...]]()
        for row in rows[:_MOST_RESCUES]:
            deque(islice(rollout.start(row.seed).run(), row.last_chance), 0)
            moves: list[Any] = []
            for should in row.instead:
                state = tuple(self.quantities.of(rollout.world.observation[None])[0].tolist())
                if (did := rollout.act()) != should:
                    moves.append((state, (did, should)))
                rollout.advance(should)
            rescues[tuple(moves)] += 1
            yield None
        ranked = [moves for moves, _ in rescues.most_common()]
        counts = sorted({min(2**power, len(ranked)) for power in range(8)} - {0}, reverse=True)
        sets = [dict(chain(*ranked[:count])) for count in counts]
        if sets and (exact := ExactValues.of(rollout)):
            sets.insert(0, self._ways_out(exact))
        return [Remedy(corrections(self.quantities, moves)) for moves in sets if moves]

    def _ways_out(self, exact: ExactValues) -> dict[State, tuple[int, int]]:
        """The wrong move and the best one, in each state from which it never finishes."""
        did, best = exact.chances.argmax(axis=1), exact.optimal.argmax(axis=1)
        wrong = exact.optimal.max(axis=1) - exact.optimal[range(len(did)), did] > 1e-6
        states = self.quantities.of(exact.observations)
        return {
            tuple(states[row].tolist()): (int(did[row]), int(best[row]))
            for row in np.flatnonzero(wrong & ~exact.can_finish)[:_MOST_RESCUES]
            if not self.setup.domain.why_impossible(states[row])
        }

    def search(self, remedies: list[Remedy], steps: float) -> Iterator[str | None]:
        """Choose a remedy and test it, as `fix`. Yields what it does. An episode has about `steps`.

        If it overrides too much on fresh seeds, a lighter one that helps is tested on yet others.
        """
        alone, scores = yield from self._try_out(remedies, steps)
        most = _ROOM * MOST_OVERRIDDEN
        for _ in range(2):
            remedy = _ranked(scores, alone, most)[0]
            failures, overridden = scores[remedy]
            light_and_good = failures < alone.failures and overridden <= most
            if self.fix and not light_and_good:
                break
            yield "Testing the rule on fresh seeds"
            self.fix = fix = (yield from self._test(remedy)) or self.fix
            if not (fix and light_and_good and fix.overridden > MOST_OVERRIDDEN):
                break
            most = overridden * MOST_OVERRIDDEN / fix.overridden

    def _try_out(
        self, remedies: list[Remedy], steps_an_episode: float
    ) -> Generator[None, None, tuple[Score, dict[Remedy, Score]]]:
        """Keep the better ones after each round, and play those on more episodes.

        Returns the last round's scores, first that of the agent alone.
        """
        in_copy = self._has_fast_copy()
        rounds = _ROUNDS_IN_A_COPY if in_copy else _ROUNDS
        affordable = _ROUND_SECONDS * self.simulator.world.steps_a_second / steps_an_episode
        first = self.seeds.stop + 2 * MOST_FRESH  # past the seeds of the tests
        for number, (kept, episodes) in enumerate(rounds):
            leaders, factors = _NEIGHBOURS[number]
            near = (one.neighbours(factors, self.quantities) for one in remedies[:leaders])
            tried = dict.fromkeys(chain(remedies[:kept], *near))
            count = min(episodes, max(8, min(int(affordable / len(tried)), 3 * len(self.seeds))))
            trial = partial(self._in_world, range(first, first + count))
            trial = partial(self._in_copy, episodes, number) if in_copy else trial
            alone, scores = (yield from trial(None)), {}
            for remedy in tried:
                scores[remedy] = yield from trial(remedy)
            remedies = _ranked(scores, alone, _ROOM * MOST_OVERRIDDEN)
        return alone, scores

    def _test(self, remedy: Remedy) -> Generator[None, None, Fix | None]:
        """None if no episode could be played."""
        count, first = min(max(len(self.seeds), FEWEST_FRESH), MOST_FRESH), self._fresh
        self._fresh += count
        rows, overridden = yield from self._play(range(first, first + count), remedy)
        # Where the rule changed nothing, the agent alone would play the same episode.
        touched = [row.seed for row, changed in zip(rows, overridden, strict=True) if changed]
        alone = (yield from self._play(touched, None))[0]
        pairs = zip(rows, overridden, strict=True)
        if not (without := [*(row for row, changed in pairs if not changed), *alone]):
            return None
        share = sum(overridden) / sum(row.steps for row in rows)
        each = tuple(rule.words(self.quantities) for rule in remedy.rules)
        said = remedy.words(self.quantities)
        return Fix(said, Paired.of(rows, without), share, first, remedy.kind, each)

    def _play(
        self, seeds: Sequence[int], remedy: Remedy | None
    ) -> Generator[None, None, tuple[list[Row], list[int]]]:
        def broke(error: Breakdown) -> None:
            tried = f"the rule “{remedy.words(self.quantities)[:-1]}”" if remedy else "fresh seeds"
            text = f"When butfor tried {tried}, an episode broke down. {error.text}"
            self.error = self.error or Error(error.seed, text)

        rows, overridden, job = [], [], _Ruled(remedy)
        work = each_episode_soonest(job, self.setup, self.simulator, seeds, self.jobs, broke)
        with closing(work):
            for row, changed in work:
                rows.append(row)
                overridden.append(changed)
                yield None
        return rows, overridden

    def _in_world(self, seeds: range, remedy: Remedy | None) -> Generator[None, None, Score]:
        rows, overridden = yield from self._play(seeds, remedy)
        failures = len(seeds) - sum(not row.failure for row in rows)
        return Score(failures, sum(overridden) / max(1, sum(row.steps for row in rows)))

    def _has_fast_copy(self) -> bool:
        """Whether an array copy of the world can stand in for it, with this agent."""
        agent, simulator = self.setup.agent, self.simulator
        own_ways = agent.memory or agent.masked or self.setup.temperature
        plain = not (own_ways or simulator.world.failure_rule)
        return plain and simulator.observer.many_at_once(1, 0) is not None

    def _in_copy(
        self, count: int, seed: int, remedy: Remedy | None
    ) -> Generator[None, None, Score]:
        copies = self.simulator.observer.many_at_once(count, seed)
        assert copies is not None
        going, decisions, changed = np.ones(count, bool), 0, 0
        for _ in range(copies.episode_steps):
            seen = copies.observe().astype(float)
            actions = self.setup.agent.scores(seen).argmax(axis=1)
            if remedy:
                own, actions = actions, remedy.actions(self.quantities.of(seen), actions)
                changed += int(((own != actions) & going).sum())
            decisions += int(going.sum())
            going &= ~copies.step(actions)[0]
            yield None
        return Score(int((~going).sum()), changed / decisions)
