"""Chooses a rule by trial, and then tests it on seeds that had no part in the choice."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from butfor.core.agents.built_in import bundled_visits
from butfor.core.agents.training.traffic import EPISODE_STEPS, Traffic
from butfor.core.analysis.audit.episode_summaries import Summary
from butfor.core.analysis.audit.findings import Fix, Row
from butfor.core.analysis.audit.paired_comparison import paired
from butfor.core.analysis.audit.quantities import quantities_of
from butfor.core.analysis.audit.rules import MOST_OVERRIDDEN, Decisions, Rule, suggested
from butfor.core.environments.simulator import Simulator
from butfor.core.rollout.parallel import Breakdown, each_episode_soonest
from butfor.core.rollout.setup import Setup
from butfor.resources import RECKLESS

FEWEST_FRESH, MOST_FRESH = 30, 1000
_ROUNDS_IN_TRAFFIC = ((48, 100), (12, 400), (3, 1200))
"""How many rules are left in each round of trials, and on how many episodes each is played."""
_ROUNDS = ((16, 300), (4, 2000))
_ROUND_SECONDS = 10
"""In the real environment, a round is cut to about this many nominal seconds."""


class Score(NamedTuple):
    failures: int
    overridden: float


@dataclass(frozen=True)
class _Ruled:
    """A job for `each_episode`: the episode under a rule, and how many decisions that changed."""

    rule: Rule | None

    def __call__(self, setup: Setup, simulator: Simulator, seed: int) -> Iterator[tuple[Row, int]]:
        rollout, world, rule = setup.rollout(simulator).start(seed), simulator.world, self.rule
        quantities, changed, failure = quantities_of(setup.domain), 0, None
        while not world.ended:
            action = rollout.choose().action
            if rule and action in rule.replaced:
                mask, values = rollout.context().mask, quantities.of(world.observation[None])
                if (mask is None or mask[rule.action]) and rule.applies(values, np.r_[action])[0]:
                    action, changed = rule.action, changed + 1
            rollout.advance(action)
            failure = failure or world.failure()
        text = failure.text if failure else ""
        yield Row(seed, rollout.index, world.total, world.outcome(), text), changed


class Fixer:
    """`setup` has the audit's own decisions as its visited states."""

    def __init__(self, setup: Setup, simulator: Simulator, seeds: range, jobs: int | None) -> None:
        self.setup, self.simulator, self.seeds, self.jobs = setup, simulator, seeds, jobs
        self.quantities = quantities_of(setup.domain)
        self.error: Breakdown | None = None
        """The first that came up in a trial."""

    def rules_for(self, failures: Sequence[Summary]) -> list[Rule]:
        """Empty unless the actions are discrete, and some of the failures have a remedy."""
        setup, blamed = self.setup, [summary for summary in failures if summary.row.remedy]
        if setup.domain.action_range or not blamed:
            return []
        seen = setup.agent.unpack(np.array([summary.at_last_chance for summary in blamed]))[0]
        did, should = np.array([summary.row.remedy for summary in blamed]).T
        usual = Decisions(self.quantities.of(setup.visited), setup.visited_scores.argmax(axis=1))
        mistakes = Decisions(self.quantities.of(seen), did)
        return suggested(self.quantities, mistakes, should.tolist(), usual)

    def choose(self, rules: list[Rule], steps_an_episode: float) -> Generator[None, None, Rule]:
        """Keep the better rules after each round, and play those on more episodes."""
        in_traffic = self._traffic_is_alike()
        steps = _ROUND_SECONDS * self.simulator.world.steps_a_second
        for number, (kept, episodes) in enumerate(_ROUNDS_IN_TRAFFIC if in_traffic else _ROUNDS):
            trial: Callable[[Rule | None], Generator[None, None, Score]]
            if in_traffic:
                trial = partial(self._in_traffic, episodes, number)
            else:
                affordable = max(8, min(int(steps / steps_an_episode / kept), 3 * len(self.seeds)))
                first = self.seeds.stop + MOST_FRESH  # past the seeds of the test
                trial = partial(self._in_world, range(first, first + min(episodes, affordable)))
            without, ranks = (yield from trial(None)), {}
            for rule in rules[:kept]:
                failures, overridden = yield from trial(rule)
                # A light touch comes first, as long as it helps at all.
                heavy = overridden > MOST_OVERRIDDEN
                ranks[rule] = failures >= without.failures, heavy, failures, overridden
            rules = sorted(ranks, key=ranks.__getitem__)
        return rules[0]

    def test(self, rule: Rule) -> Generator[None, None, Fix | None]:
        """None if no episode could be played."""
        count, first = min(max(len(self.seeds), FEWEST_FRESH), MOST_FRESH), self.seeds.stop
        fresh = range(first, first + count)
        rows, overridden = yield from self._play(fresh, rule)
        # Where the rule changed nothing, the agent alone would play the same episode.
        touched = [row.seed for row, changed in zip(rows, overridden, strict=True) if changed]
        alone = (yield from self._play(touched, None))[0]
        pairs = zip(rows, overridden, strict=True)
        if not (without := [*(row for row, changed in pairs if not changed), *alone]):
            return None
        difference = paired(rows, without)
        share = sum(overridden) / sum(row.steps for row in rows)
        return Fix(rule.words(self.quantities), difference, share, first)

    def _play(
        self, seeds: Sequence[int], rule: Rule | None
    ) -> Generator[None, None, tuple[list[Row], list[int]]]:
        def broke(error: Breakdown) -> None:
            tried = f"the rule “{rule.words(self.quantities)[:-1]}”" if rule else "fresh seeds"
            text = f"When butfor tried {tried}, an episode broke down. {error.text}"
            self.error = self.error or Breakdown(error.seed, text)

        rows, overridden, job = [], [], _Ruled(rule)
        work = each_episode_soonest(job, self.setup, self.simulator, seeds, self.jobs, broke)
        with closing(work):
            for row, changed in work:
                rows.append(row)
                overridden.append(changed)
                yield None
        return rows, overridden

    def _in_world(self, seeds: range, rule: Rule | None) -> Generator[None, None, Score]:
        rows, overridden = yield from self._play(seeds, rule)
        failures = len(seeds) - sum(not row.failure for row in rows)
        return Score(failures, sum(overridden) / max(1, sum(row.steps for row in rows)))

    def _traffic_is_alike(self) -> bool:
        """Whether the array copy of the traffic can stand in for this world and agent."""
        agent, world = self.setup.agent, self.simulator.world
        plain = not (agent.memory or agent.masked or self.setup.temperature or world.failure_rule)
        usual_road = bundled_visits(self.simulator, RECKLESS) is not None
        return plain and usual_road and len(self.setup.domain.actions) == 5

    def _in_traffic(self, roads: int, seed: int, rule: Rule | None) -> Generator[None, None, Score]:
        traffic, driving, decisions, changed = Traffic(roads, seed), np.ones(roads, bool), 0, 0
        for _ in range(EPISODE_STEPS):
            seen = traffic.observe().astype(float)
            actions = self.setup.agent.scores(seen).argmax(axis=1)
            if rule:
                applies = rule.applies(self.quantities.of(seen), actions)
                actions[applies] = rule.action
                changed += int((applies & driving).sum())
            decisions += int(driving.sum())
            driving &= ~traffic.step(actions)[0]
            yield None
        return Score(int((~driving).sum()), changed / decisions)
