"""Blame from start to finish: play the episode, find its last chance, and give a verdict."""

import math
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from butfor.core.analysis.blame import onset, words
from butfor.core.analysis.blame.episode import Episode, alternatives_in, check_failure_key
from butfor.core.analysis.blame.findings import Blame, Estimate, LastChance, Loss, Trial, Verdict
from butfor.core.analysis.blame.regret import (
    ExactValues,
    StepValues,
    draw_at,
    luck_at,
    measured_at,
    returns_after,
)
from butfor.core.analysis.blame.rescues import Rescues, best_of
from butfor.core.analysis.evaluation import may_be_lost
from butfor.core.analysis.intervals import mean_and_margin
from butfor.core.analysis.loops import find_loop
from butfor.core.analysis.what_if import LONG_EPISODE
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.spaces import row_bounds
from butfor.core.errors import ButforError
from butfor.core.present.privacy import public
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Action, Step

GRID_STEPS = 10
MATTERS = 0.1
"""A regret matters if it is this share of the gap between succeeding and failing."""

# Budgets in nominal seconds. They are counted in steps, so results never depend on the clock.
_SEARCH_SECONDS, _ONSET_SECONDS, _REGRET_SECONDS, _POOR_EPISODE_SECONDS = 20, 10, 3, 15
_SHORTEST_FOR_AN_ONSET, _NEAR_MISSES = 4, 12
_FEWEST_RUNS, _MOST_RUNS, _RESCUE_RUNS = 16, 400, 24
_MOST_WORK = 1_000_000
"""Steps. In a very long episode, this limits even what is otherwise always done."""

Progress = Iterator[Blame | None]
"""Yields the findings whenever they grow, and None between steps so that it can be cancelled."""


class Investigation:
    """The blame of one episode. Cancel it anywhere, and a later call goes on from there."""

    def __init__(
        self,
        setup: Setup,
        simulator: Simulator,
        seed: int,
        recorded: Sequence[Step] | None = None,
        exact: ExactValues | None = None,
        complete: Callable[[Setup, Simulator], Setup] = lambda setup, simulator: setup,
    ) -> None:
        """`exact` saves solving the table again for each of many episodes. `complete` gives a thin
        set-up its background, and is called only if there is a last chance to explain.
        """
        setup.require_replay()
        self._complete = complete
        self.setup, self.world, self._recorded = setup, simulator.world, recorded
        rollout, alternatives = setup.rollout(simulator), alternatives_in(setup.domain)
        self._unplayed = partial(Episode, rollout, seed, alternatives, setup.request.spec.splitting)
        self.episode = self._unplayed()
        self.exact, self.values = exact, dict[int, StepValues]()
        self.found = Blame(seed, 0, 0.0, "", "", None, False, tuple(a.name for a in alternatives))
        """It has no steps until the episode has been played."""
        self._gap: float | None = None
        self._rescue_gain: Estimate | None = None

    @cached_property
    def _warnings(self) -> tuple[str, ...]:
        return public(self.setup.warnings, self.setup.request.spec)

    @cached_property
    def _rescues(self) -> Rescues:
        return Rescues(self.episode, self.setup.domain.step_seconds)

    @cached_property
    def _onset(self) -> onset.OnsetSearch:
        return onset.OnsetSearch(self._rescues, self.setup.domain, self._steps_to_search()[0])

    @property
    def error(self) -> str:
        """Names the first error that a tried future raised, if one did."""
        said = words.trial_error(self.episode, self.setup.domain)
        return said and public(said, self.setup.request.spec)

    def run(self, thorough: bool = False, grid: bool = False) -> Progress:
        """Everything, most wanted first. The last item is finished.

        `thorough` lifts the limits on how far back to search and on how many regrets to measure.
        `grid` tries every alternative at each of the last ten steps.
        """
        yield from self.play()
        yield from check_failure_key(self.episode.rollout, self.episode.info_keys)
        yield from self.find_last_chance(thorough)
        if (chance := self.found.last_chance) and not chance.ending:
            chance = yield from self._rescues.played_on(chance)
            self.setup = self._complete(self.setup, self.episode.rollout.simulator)
            reason = yield from words.reason(self.setup, self.episode, chance)
            chance = yield from self._rescues.jostled(chance)
            yield self._update(last_chance=chance, reason=reason)
        if grid and (thorough or self._affordable(GRID_STEPS * len(self.episode))):
            yield from self.fill_grid(None if thorough else GRID_STEPS)
        yield from self.find_onset(thorough)
        yield from self._measure_regrets(thorough)
        yield from self.judge()
        yield self._update(finished=True)

    def answer(self, thorough: bool = False) -> Blame:
        return deque(filter(None, self.run(thorough)), maxlen=1)[0]

    def play(self) -> Progress:
        """Only play the episode, and note how it went."""
        if self.found.steps:
            return
        episode = self.episode = self._unplayed()
        recorded, world = self._recorded or (), self.world
        yield from episode.play([step.action for step in recorded])
        if recorded and not (
            len(recorded) == len(episode)
            and np.allclose(recorded[-1].observation, episode.observations[-1], atol=1e-5)
        ):
            raise ButforError(
                "The recorded episode does not replay from its seed and actions. The environment, "
                "or a library that it uses, has changed since."
            )
        failure, loop, unmeasured = episode.failure, None, (None,) * len(episode)
        lost = world.timed_out and may_be_lost(world, episode.observations.briefs, episode.rewards)
        if lost or (failure and failure.shortfall and world.may_be_stuck(failure)):
            seen = np.array(episode.observations.briefs)
            bounds = seen if world.byte_rows else row_bounds(world.env.observation_space)
            loop = find_loop(seen, bounds)
        yield self._update(
            steps=len(episode),
            total=math.fsum(episode.rewards),
            ending=world.ending_text() if world.ended else "Not finished",
            failure=failure.text if failure else "",
            failure_step=episode.failure_step,
            knows_failure=world.knows_failure,
            loop=loop,
            verdict="not found" if failure else "no failure",
            longest_hold=self._rescues.holds[-1] if failure else 1,
            has_luck=episode.has_luck,
            **dict.fromkeys(("regret", "luck", "draws"), unmeasured),
        )

    def find_last_chance(self, thorough: bool = False, hurry: float | None = None) -> Progress:
        """Play the episode, and search backwards from its failure for the latest rescue.

        It tries every step at first, and then skips ever more. `hurry` is the number of steps of
        work after which to begin skipping, if that should be sooner than usual.
        """
        yield from self.play()
        episode = self.episode
        if not episode.work and (thorough or self._affordable(len(episode))):
            yield from episode.check_replay()
        if episode.states and not self.values:
            self._evaluate_exactly()
        chance = self.found.last_chance
        settled = chance and not (thorough and chance.coarse)
        if not self.found.failed or settled or (self.exact and self._verdict() == "luck"):
            return
        if self.found.loop and self.exact and (yield from self._blame_by_table()):
            return
        budget = episode.work + (hurry or _SEARCH_SECONDS * self.world.steps_a_second)
        ceiling = episode.work + _MOST_WORK
        for searched, step in enumerate(self._steps_to_search()):
            costly = episode.work > ceiling or not self._affordable(episode.cost_to_reach(step))
            if costly and not thorough:
                break
            if episode.work > budget and (hurry or searched >= GRID_STEPS) and not thorough:
                yield from self._search_coarsely(step + 1, ceiling)
                break
            if rescue := (yield from self._try_step(step)):
                yield self._rescued_by(rescue)
                return
        if self.exact and not self.found.last_chance:
            yield from self._blame_by_table()

    def _search_coarsely(self, hopeless: int, ceiling: float) -> Progress:
        """Go back from a step with no rescue by growing strides, and then halve the last one.

        In a slow drift, rescues are scattered among near misses, and the strides may pass them all.
        So if they find none, the steps next to the nearest misses are tried.
        """
        rescued, last, tried = -1, self._steps_to_search()[0], set[int]()
        while hopeless - rescued > 1 and self.episode.work < ceiling:
            stride = max(2, (last - hopeless) // 4)
            tried.add(
                step := max(0, hopeless - stride) if rescued < 0 else (rescued + hopeless) // 2
            )
            if rescue := (yield from self._try_step(step)):
                rescued = step
                yield self._rescued_by(rescue, coarse=True)
            else:
                hopeless = step
        for _ in range(_NEAR_MISSES if rescued < 0 else 0):
            if (
                near := self._rescues.beside_near_miss(tried)
            ) is None or self.episode.work > ceiling:
                return
            tried.add(near)
            if rescue := (yield from self._try_step(near)):
                yield self._rescued_by(rescue, coarse=True)
                return

    def find_onset(self, thorough: bool = False) -> Progress:
        """Find where the trouble began. With a table and no luck, the last chance says that."""
        yield from self.play()
        episode, steps = self.episode, self._steps_to_search()
        certain = episode.states and episode.is_certain
        if not self.found.failed or certain or len(steps) < _SHORTEST_FOR_AN_ONSET:
            return
        affordable = _ONSET_SECONDS * self.world.steps_a_second / self._onset.cost
        runs = int(np.clip(affordable, onset.FEWEST_RUNS, onset.MOST_RUNS))
        if thorough or runs * self._onset.cost <= _MOST_WORK / 4:
            found = yield from self._onset.run(2 * onset.MOST_RUNS if thorough else runs)
            yield self._update(onset=found)

    def fill_grid(self, steps: int | None = GRID_STEPS) -> Progress:
        """Try every alternative at this many steps, backwards from the failure."""
        yield from self.play()
        for step in self._steps_to_search()[:steps] if self.found.failed else ():
            yield from self._try_step(step, everything=True)

    def judge(self) -> Progress:
        """Give the verdict, from what has been found so far."""
        found, episode = self.found, self.episode
        chance = found.last_chance
        if chance and episode.has_luck and not self.exact and self._rescue_gain is None:
            chance = yield from self._with_fresh_luck(chance)
        elif chance and chance.ending and episode.is_certain:
            chance = replace(chance, cost=_clear(Estimate(found.total - chance.total), found))
        self.found = replace(found, last_chance=chance)
        verdict = self._verdict()
        yield self._update(verdict=verdict, last_chance=None if verdict == "luck" else chance)

    def confirm(self, step: int, instead: tuple[Action, ...]) -> Iterator[None]:
        """After `play`: take an earlier search's rescue as the last chance, if it still works."""
        possible = self.found.failed and step < len(self.episode)
        if possible and (yield from self._rescues.holds_up(step, instead)):
            self._update(last_chance=LastChance(step, self.episode.actions[step], instead, 0))

    def _with_fresh_luck(self, chance: LastChance) -> Generator[None, None, LastChance]:
        """With the episode's own luck, a rescue may work by accident."""
        lucks = range(int(np.clip(_MOST_WORK / 4 / len(self.episode), 4, _RESCUE_RUNS)) + 1)
        without = yield from returns_after(self.episode, chance.step, [chance.action], lucks)
        rescued = yield from returns_after(self.episode, chance.step, chance.instead, lucks)
        alike = bool((without == without[0]).all() and (rescued == rescued[0]).all())
        without, rescued = without[1:, :2], rescued[1:, :2]
        cost, self._rescue_gain = (
            Estimate(*mean_and_margin(gaps)) for gaps in (without - rescued).T
        )
        totals, failed = np.vstack([without, rescued]).T
        if 0 < failed.mean() < 1 and np.isfinite(totals).all():
            self._gap = abs(totals[failed == 0].mean() - totals[failed == 1].mean())
        # If it fails just as often, a lower return shows nothing about the reward.
        safer = alike or self._rescue_gain.value > self._rescue_gain.margin
        return replace(
            chance, with_any_luck=alike, cost=_clear(cost, self.found) if safer else None
        )

    def _affordable(self, steps: int) -> bool:
        """Whether each alternative can be played for this many steps, short of `thorough`."""
        episode = self.episode
        return steps * len(episode.alternatives) <= _MOST_WORK or len(episode) <= LONG_EPISODE

    def _steps_to_search(self) -> range:
        """Latest first. In a loop, only the steps up to the end of the first lap count."""
        last = self.found.loop.lap_end if self.found.loop else self.found.failure_step
        return range(last or 0, -1, -1)

    def _try_step(
        self, step: int, everything: bool = False
    ) -> Generator[Blame | None, None, Trial | None]:
        """The best rescue at a step. Actions that have no effect there are tried last."""
        trials, idle = [], self.episode.unavailable[step]
        for row in sorted(self.episode.other_actions(step), key=idle.__contains__):
            fresh = (step, row) not in self._rescues.trials
            trials.append((yield from self._rescues.try_cell(step, row)))
            yield self._update() if fresh else None
            if trials[-1].rescued and len(trials[-1].actions) == 1 and not everything:
                break
        return best_of(trials)

    def _rescued_by(self, trial: Trial, coarse: bool = False) -> Blame:
        action, self._rescue_gain = self.episode.actions[trial.step], None
        chance = LastChance(trial.step, action, trial.actions, trial.row, coarse=coarse)
        certain = not self.episode.has_luck or bool(self.exact and self._mistakes())
        return self._update(last_chance=chance, verdict="decision" if certain else "not found")

    def _blame_by_table(self) -> Generator[Blame | None, None, bool]:
        """Blame the decision that loses most under the optimal values, counting every repeat."""
        exact, rescues, losses = self.exact, self._rescues, self._optimal_losses()
        assert exact is not None
        step = max(losses, key=lambda step: (round(losses[step], 9), step))
        if losses[step] <= 0:
            return False

        rescue = yield from rescues.guided(step, exact.optimal.argmax(axis=1), exact.can_finish)
        if rescue is None or len(rescue.actions) > 1:
            rescue = (yield from self._try_step(step)) or rescue
        if rescue:
            rescues.trials[step, rescue.row] = rescue
            yield self._rescued_by(rescue)
        return rescue is not None

    def _optimal_losses(self) -> dict[int, float]:
        assert self.exact is not None
        optimal, episode = self.exact.optimal, self.episode
        moves = list(map(episode.move, range(len(episode))))
        repeats = Counter(moves)
        return {
            step: float(optimal[moves[step][0]].max() - optimal[moves[step]]) * repeats[moves[step]]
            for step in self._steps_to_search()
        }

    def _evaluate_exactly(self) -> None:
        episode, rollout = self.episode, self.episode.rollout
        exact = self.exact or ExactValues.of(rollout)
        self.exact = exact if exact and exact.describes(episode) else None
        if self.exact is None:
            episode.states.clear()
            return
        self.values = {step: self.exact.at(episode, step) for step in range(len(episode))}
        self._gap = float(self.exact.best_possible[episode.states[0]]) - sum(episode.rewards)
        self._update(exact=True, **self._regret_findings())

    def _measure_regrets(self, thorough: bool) -> Progress:
        """Without a table: by playing on, at as many steps as the budget allows."""
        episode, found = self.episode, self.found
        if self.exact or not (thorough or self._affordable(len(episode))):
            return
        seconds = _REGRET_SECONDS if found.last_chance else _POOR_EPISODE_SECONDS
        budget, steps = seconds * self.world.steps_a_second, range(len(episode))
        run_costs = [episode.cost_to_reach(step) + len(episode) - step for step in steps]
        runs, runs_a_step = 0, float(len(episode.alternatives) - 1)
        if not episode.is_certain:
            share = runs_a_step / 2 + 3
            runs = int(np.clip(budget / sum(run_costs) / share, _FEWEST_RUNS, _MOST_RUNS))
            runs_a_step = runs * share
        limit = math.inf if thorough else episode.work + budget
        for step in self._steps_to_measure():
            if step in self.values:
                continue
            if episode.work + runs_a_step * run_costs[step] > limit and (self.values or runs):
                continue
            if values := (yield from measured_at(episode, step, runs)):
                self.values[step] = values
                yield self._update(exact=not runs, **self._regret_findings())

    def _steps_to_measure(self) -> list[int]:
        """Those nearest the last chance first; or else spread over the episode, ever finer."""
        steps = range(len(self.episode))
        if chance := self.found.last_chance:
            return sorted(steps, key=lambda step: (abs(step - chance.step), step))
        return sorted(steps, key=lambda step: -((step + 1) & -(step + 1)))

    def _regret_findings(self) -> dict[str, object]:
        episode, values, steps = self.episode, self.values, range(len(self.episode))
        step = max(values, key=lambda step: (values[step].regret.value, -step))
        regret = values[step].regret
        worst = Loss(step, episode.actions[step], (values[step].better,), regret)
        return {
            "regret": tuple(values[n].regret if n in values else None for n in steps),
            "luck": tuple(luck_at(episode, values, n) for n in steps),
            "draws": tuple(draw_at(values[n]) if n in values else None for n in steps),
            "expected": values[0].own if 0 in values else None,
            "worst": worst if regret.value - regret.margin > 1e-9 else None,
            "capped_at": episode.horizon if episode.cut_short or episode.horizon_met else None,
        }

    def _mistakes(self) -> list[int]:
        """The steps up to the failure whose regret is clearly above 0, and matters."""
        enough = max(1e-9, MATTERS * self._success_gap())
        regrets = {step: values.regret for step, values in self.values.items()}
        if self.exact is None:
            clear = (n for n, r in regrets.items() if r.value > r.margin and r.value >= enough)
            return [step for step in clear if step <= (self.found.failure_step or 0)]
        # An action that is optimal is no mistake, whatever the agent would have done after it.
        losses = self._optimal_losses().items()
        return [n for n, loss in losses if loss > 0 and max(loss, regrets[n].value) >= enough]

    def _success_gap(self) -> float:
        """How much more than this episode a successful one returns, as far as is known."""
        if self._gap is not None:
            return self._gap
        if 0 not in self.values:
            return 0.0
        return abs(self.values[0].own.value - sum(self.episode.rewards))

    def _verdict(self) -> Verdict:
        found, episode, gain = self.found, self.episode, self._rescue_gain
        if not found.failed:
            return "no failure"
        if found.last_chance and (found.last_chance.with_any_luck or not episode.has_luck):
            return "decision"
        if gain and gain.value > gain.margin and gain.value >= MATTERS:
            return "decision"
        if self._mistakes() and (episode.has_luck or self.exact):
            return "decision"
        if not episode.has_luck or len(self.values) < len(episode):
            return "not found"
        small = MATTERS * self._success_gap()
        # Exact regrets were judged above. Sampled ones must be small at the top of their interval.
        regrets = [values.regret for values in self.values.values()]
        if not self.exact and any(regret.value + regret.margin > small for regret in regrets):
            return "not found"
        draws = [draw_at(values) for values in self.values.values()]
        expected = self.values[0].own
        luck = sum(episode.rewards) - expected.value - sum(draw.value for draw in draws)
        margin = math.hypot(expected.margin, *(draw.margin for draw in draws))
        return "luck" if luck + margin < -1e-9 else "not found"

    def _update(self, **changes: object) -> Blame:
        trials = tuple(self._rescues.trials.values())
        found = replace(self.found, trials=trials, **{"finished": False} | changes)  # type: ignore[arg-type]
        found = replace(found, warnings=(*self._warnings, *filter(None, [self.error])))
        self.found = words.in_words(found, self.setup.domain, self.episode)
        return self.found


def _clear(cost: Estimate, found: Blame) -> Estimate | None:
    """None unless it is above both its margin and the rounding of a sum."""
    return cost if cost.value - cost.margin > 1e-6 * max(1, abs(found.total)) else None
