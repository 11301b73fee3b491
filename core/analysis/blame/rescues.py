"""Searches for rescues: changed decisions with which the failure does not happen."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from butfor.core.analysis.blame.episode import Alternative, Episode
from butfor.core.analysis.blame.findings import LastChance, Trial
from butfor.core.analysis.what_if import STILL_GOING
from butfor.core.arrays import Array
from butfor.core.rewards.terms import Amounts, add_to, mean_amounts
from butfor.core.steps import Action

_STEPS_PAST, _SECONDS_PAST = 5, 1.0
_JOSTLES = 4

Override = Callable[[int], Action | None]
"""Given how many steps a trial has run: the action to take, or None to let the agent choose."""


@dataclass(frozen=True)
class Run:
    actions: tuple[Action, ...]
    failure: str
    ending: str
    last_step: int
    total: float


def holds_for(step_seconds: float) -> list[int]:
    """How long an alternative may be held: 1 to 3 steps, then doubling up to about a second."""
    doublings = [2**power for power in range(2, 8) if 2**power * step_seconds < 1.3]
    return [1, 2, 3, *(doublings if step_seconds < 0.25 else [])]


class Rescues:
    """Every trial uses the episode's own luck and the agent's own draws."""

    def __init__(
        self, episode: Episode, alternatives: list[Alternative], step_seconds: float
    ) -> None:
        assert episode.failure is not None
        assert episode.failure_step is not None
        self.episode, self.alternatives = episode, alternatives
        self.holds, self._failure = holds_for(step_seconds), episode.failure.text
        self.trials: dict[tuple[int, int], Trial] = {}
        past = max(_STEPS_PAST, math.ceil(_SECONDS_PAST / step_seconds))
        self.safe_after = math.inf if episode.failure.shortfall else episode.failure_step + past
        self._loops_for_ever = bool(episode.states) and not (
            episode.has_luck or episode.agent_draws
        )

    def rows_at(self, step: int) -> Generator[None, None, list[int]]:
        """The alternatives that differ from what was done. Those with no effect come last."""
        rollout, taken = (yield from self.episode.go_to(step)), self.episode.actions[step]
        idle = rollout.world.unavailable()
        rows = [
            n
            for n, other in enumerate(self.alternatives)
            if self.episode.could_take(step, other.replacing(taken))
        ]
        return sorted(rows, key=lambda row: row in idle)

    def try_cell(self, step: int, row: int) -> Generator[None, None, Trial]:
        """Try an alternative with ever longer holds, until one is a rescue."""
        if (step, row) in self.trials:
            return self.trials[step, row]
        covered, tried = 0, dict[int, Trial]()
        for hold in self.holds:
            if hold > covered and not any(trial.rescued for trial in tried.values()):
                tried[hold], covered = yield from self._try_hold(step, row, hold)
        # If one hold fails as before and the next in another way, one between may do neither.
        for short, long in pairwise(list(tried)):
            too_little, too_much = tried[short], tried[long]
            while long - short > 1 and too_little.outcome == self._failure != too_much.outcome:
                if any(trial.rescued for trial in tried.values()):
                    break
                hold = (short + long) // 2
                tried[hold] = (yield from self._try_hold(step, row, hold))[0]
                as_before = tried[hold].outcome == self._failure
                short, long = (hold, long) if as_before else (short, hold)
        self.trials[step, row] = best_of(iter(tried.values())) or tried[1]
        return self.trials[step, row]

    def _try_hold(self, step: int, row: int, hold: int) -> Generator[None, None, tuple[Trial, int]]:
        """Also gives the longest hold that would only repeat this run."""
        alternative = self.alternatives[row]
        run = yield from self._run(step, self._holding(alternative, hold), self.safe_after)
        outcome = run.failure or run.ending
        trial = Trial(step, row, run.actions[:hold], not run.failure, outcome, run.last_step)
        # The agent may have gone on with the same action itself.
        same = [alternative.replacing(action) == action for action in run.actions]
        return trial, same.index(False) if False in same else self.holds[-1]

    def guided(
        self, step: int, best: Array, can_finish: Array
    ) -> Generator[None, None, Trial | None]:
        """The shortest run of `best` actions from a step after which the agent succeeds alone.

        Both arrays are by the state in the transition table.
        """
        states = list[int]()

        def guide(_: int) -> int:
            states.append(self.episode.rollout.world.table_state())
            return int(best[states[-1]])

        whole = yield from self._run(step, guide, self.safe_after)
        if whole.failure:
            return None
        for length in range(1, len(whole.actions) + 1):
            if length < len(states) and not can_finish[states[length]]:
                continue
            actions = whole.actions[:length]
            run = yield from self._run(step, _following(actions), self.safe_after)
            if not run.failure:
                return Trial(step, int(actions[0]), actions, True, run.ending, run.last_step)  # type: ignore[arg-type]
        return None

    def holds_up(self, step: int, actions: tuple[Action, ...]) -> Generator[None, None, bool]:
        """Whether these actions are a rescue."""
        return not (yield from self._run(step, _following(actions), self.safe_after)).failure

    def played_on(self, chance: LastChance) -> Generator[None, None, LastChance]:
        """Play a rescue to the end, where it may yet fail in another way."""
        episode, changes = self.episode, Amounts()
        with episode.splitting_rewards():
            run = yield from self._run(chance.step, _following(chance.instead), math.inf)
        if episode.rollout.world.ended and not episode.rollout.world.cut_short:
            add_to(changes, episode.rollout.term_totals)
            for paid in episode.terms[chance.step :]:
                add_to(changes, paid, -1)
        return replace(
            chance,
            term_changes={n: gap for n, gap in mean_amounts([changes]).items() if abs(gap) > 1e-9},
            ending=run.failure or run.ending,
            last_step=run.last_step,
            total=run.total,
            fails_later=bool(run.failure),
        )

    def jostled(self, chance: LastChance) -> Generator[None, None, LastChance]:
        """Try a rescue in slightly changed scenes, or else with other luck, if either can be."""
        world, survived = self.episode.rollout.world, 0
        for attempt in range(1, _JOSTLES + 1):
            rollout = yield from self.episode.go_to(chance.step)
            if not world.jostle(np.random.default_rng(attempt)):
                if not self.episode.has_luck or self.episode.states:
                    return chance
                rollout.reshuffle(attempt)
            run = yield from self.run_on(_following(chance.instead), self.safe_after)
            survived += not run.failure
        return replace(chance, survived=(survived, _JOSTLES))

    def _holding(self, alternative: Alternative, hold: int) -> Override:
        def override(done: int) -> Action | None:
            if done >= hold:
                return None
            if alternative.dimension is None:
                return alternative.replacing(0)
            return alternative.replacing(self.episode.rollout.act())

        return override

    def _run(self, step: int, override: Override, safe_after: float) -> Generator[None, None, Run]:
        yield from self.episode.go_to(step)
        return (yield from self.run_on(override, safe_after))

    def run_on(self, override: Override, safe_after: float) -> Generator[None, None, Run]:
        """Play from where the world is, until it fails, ends or is past `safe_after`."""
        episode, rollout = self.episode, self.episode.rollout
        world, start, failure, met = rollout.world, rollout.index, "", set[int]()
        while not (failure or world.ended or rollout.index > safe_after):
            action = override(rollout.index - start)
            if action is None and self._loops_for_ever and math.isinf(self.safe_after):
                # Nothing is random, so a state met twice means a loop until time runs out.
                if (state := world.table_state()) in met:
                    failure = "Got stuck"
                    break
                met.add(state)
            if not episode.advance(action):
                tried = () if action is None else (action,)
                actions = (*rollout.actions[start:], *tried)
                return Run(actions, "Raised an error", "", rollout.index, world.total)
            failure = found.text if (found := world.failure()) else ""
            yield None
        ending = STILL_GOING if world.cut_short else world.ending_text() if world.ended else ""
        return Run(tuple(rollout.actions[start:]), failure, ending, rollout.index - 1, world.total)


def _following(actions: tuple[Action, ...]) -> Override:
    return lambda done: actions[done] if done < len(actions) else None


def best_of(trials: Iterator[Trial]) -> Trial | None:
    """The first rescue among those with the shortest hold."""
    rescues = (trial for trial in trials if trial.rescued)
    return min(rescues, key=lambda trial: len(trial.actions), default=None)
