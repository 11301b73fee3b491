"""Searches for rescues: changed decisions with which the failure does not happen."""

import math
from collections.abc import Callable, Collection, Generator, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from butfor.core.analysis.blame.episode import Episode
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

    def __init__(self, episode: Episode, step_seconds: float) -> None:
        self.episode, self.holds = episode, holds_for(step_seconds)
        self.trials: dict[tuple[int, int], Trial] = {}
        failure, self._failure_step = episode.failure, episode.failure_step or 0
        self._failure = failure and failure.text
        past = max(_STEPS_PAST, math.ceil(_SECONDS_PAST / step_seconds))
        self.safe_after = (
            self._failure_step + past if failure and not failure.shortfall else math.inf
        )
        self._put_off: dict[int, int] = {}
        """By step: the latest step to which a trial there put the same failure off."""
        forgets = episode.rollout.agent.memory is None
        self._loops_for_ever = bool(episode.states) and episode.is_certain and forgets

    def beside_near_miss(self, tried: Collection[int]) -> int | None:
        """An untried step next to the one at which a trial came nearest to being a rescue.

        None unless some trial put the failure off for half as long as a rescue must.
        """
        enough = (self._failure_step + self.safe_after) / 2
        near = [
            (self._put_off[step], other)
            for step in tried
            for other in range(max(0, step - 2), min(step + 2, self._failure_step) + 1)
            if self._put_off.get(step, 0) >= enough and other not in tried
        ]
        return max(near)[1] if near else None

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
        self.trials[step, row] = best_of(tried.values()) or tried[1]
        return self.trials[step, row]

    def _try_hold(self, step: int, row: int, hold: int) -> Generator[None, None, tuple[Trial, int]]:
        """Also gives the longest hold that would only repeat this run."""
        alternative, rollout = self.episode.alternatives[row], self.episode.rollout

        def holding(done: int) -> Action | None:
            if done >= hold:
                return None
            return alternative.replacing(0 if alternative.dimension is None else rollout.act())

        run = yield from self._run(step, holding)
        outcome = run.failure or run.ending
        trial = Trial(step, row, run.actions[:hold], not run.failure, outcome, run.last_step)
        if outcome == self._failure:
            self._put_off[step] = max(self._put_off.get(step, 0), run.last_step)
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

        whole = yield from self._run(step, guide)
        if whole.failure:
            return None
        for length in range(1, len(whole.actions) + 1):
            if length < len(states) and not can_finish[states[length]]:
                continue
            actions = whole.actions[:length]
            run = yield from self._run(step, _following(actions))
            if not run.failure:
                return Trial(step, int(actions[0]), actions, True, run.ending, run.last_step)  # type: ignore[arg-type]
        return None

    def holds_up(self, step: int, actions: tuple[Action, ...]) -> Generator[None, None, bool]:
        """Whether these actions are a rescue."""
        return not (yield from self._run(step, _following(actions))).failure

    def played_on(self, chance: LastChance) -> Generator[None, None, LastChance]:
        """Play a rescue to the end, where it may yet fail in another way."""
        episode, changes = self.episode, Amounts()
        with episode.splitting_rewards():
            yield from episode.go_to(chance.step)
            run = yield from self.run_on(_following(chance.instead), math.inf)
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

    def _run(self, step: int, override: Override) -> Generator[None, None, Run]:
        yield from self.episode.go_to(step)
        return (yield from self.run_on(override, self.safe_after))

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
            failure = episode.failure_now()
            yield None
        ending = STILL_GOING if world.cut_short else world.ending_text() if world.ended else ""
        return Run(tuple(rollout.actions[start:]), failure, ending, rollout.index - 1, world.total)


def _following(actions: tuple[Action, ...]) -> Override:
    return lambda done: actions[done] if done < len(actions) else None


def best_of(trials: Iterable[Trial]) -> Trial | None:
    """The first rescue among those with the shortest hold."""
    rescues = (trial for trial in trials if trial.rescued)
    return min(rescues, key=lambda trial: len(trial.actions), default=None)
