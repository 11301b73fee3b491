"""Tells a bad decision from bad luck.

Q(s, a) is the expected return of taking a in s and then following the agent, over fresh luck, and
V(s) is its mean over the agent's own choice. Neither is discounted, and both are 0 at an ending.

    regret = max over a of Q(s, a) − Q(s, taken)
    luck   = reward + V(next) − Q(s, taken)
    draw   = Q(s, taken) − V(s)

The return is V at the start, plus all the luck and all the draws.
"""

import math
import zlib
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from butfor.core.analysis.blame.episode import Episode
from butfor.core.analysis.blame.findings import Estimate
from butfor.core.analysis.intervals import mean_and_margin
from butfor.core.arrays import Array
from butfor.core.environments.table import Table, action_values
from butfor.core.rollout.choice import action_chances
from butfor.core.rollout.rollout import Rollout
from butfor.core.steps import Action

_MOST_VALUES = 20_000_000


@dataclass(frozen=True)
class StepValues:
    taken: Estimate
    """Q(s, taken)."""
    own: Estimate
    """V(s)."""
    regret: Estimate
    better: Action


def luck_at(episode: Episode, values: dict[int, StepValues], step: int) -> Estimate | None:
    if not episode.has_luck:
        return Estimate(0.0)
    if step not in values or (step + 1 < len(episode) and step + 1 not in values):
        return None
    after, taken = values[step + 1].own if step + 1 in values else Estimate(0.0), values[step].taken
    luck = episode.rewards[step] + after.value - taken.value
    return Estimate(luck, math.hypot(after.margin, taken.margin))


def draw_at(values: StepValues) -> Estimate:
    if values.taken is values.own:
        return Estimate(0.0)
    margin = math.hypot(values.taken.margin, values.own.margin)
    return Estimate(values.taken.value - values.own.value, margin)


class ExactValues:
    """Policy evaluation on a transition table. One serves every episode of an agent."""

    def __init__(self, table: Table, rollout: Rollout) -> None:
        self.table, self._horizon = table, rollout.horizon
        states = len(table.model)
        self.observations = (
            np.arange(float(states))[:, None] if table.observations is None else table.observations
        )
        self.chances = action_chances(rollout.agent, self.observations, rollout.temperature)
        masks = rollout.agent.mask_table
        self._barred = 0 * self.chances if masks is None else np.where(masks, 0, -np.inf)
        self._by_steps_left = [np.zeros(states)]
        while len(self._by_steps_left) <= self._horizon:
            values = (self.chances * table.backup(self._by_steps_left[-1])).sum(axis=1)
            if np.array_equal(values, self._by_steps_left[-1]):
                break
            self._by_steps_left.append(values)

    @classmethod
    def of(cls, rollout: Rollout) -> "ExactValues | None":
        """None unless there is a table, and the agent's choice in each of its states is known."""
        table, agent = rollout.world.table, rollout.agent
        if agent.memory is not None or (agent.masked and agent.mask_table is None):
            return None
        if table is None or len(table.model) * rollout.horizon > _MOST_VALUES:
            return None
        return cls(table, rollout)

    def describes(self, episode: Episode) -> bool:
        """Whether the episode kept to the table, which a wrapper may not."""
        moves = zip(
            episode.states, episode.actions, episode.rewards, episode.states[1:], strict=False
        )
        if any(one.mask is not None and not one.mask_follows for one in episode.contexts):
            return False
        return all(self.table.allows(*move) for move in set(moves))  # type: ignore[arg-type]

    def at(self, episode: Episode, step: int) -> StepValues:
        state, action = episode.move(step)
        left = min(self._horizon - step, len(self._by_steps_left))
        values = self.table.backup_of(state, self._by_steps_left[left - 1])
        taken, own = values[action], self.chances[state] @ values
        allowed = values + self._barred[state]
        regret, better = Estimate(float(allowed.max() - taken)), int(allowed.argmax())
        return StepValues(Estimate(float(taken)), Estimate(float(own)), regret, better)

    @cached_property
    def optimal(self) -> Array:
        """States x actions, as the built-in `optimal` agent values them."""
        values: Array = action_values(self.table) + self._barred
        return values

    @cached_property
    def can_finish(self) -> Array:
        """For each state, whether the agent has any chance of ending the episode from there."""
        return self.can_reach(np.zeros(len(self.table.model), bool))

    def can_reach(self, wanted: Array) -> Array:
        """For each state, whether the agent may come to a `wanted` state or to an ending."""
        able: Any = wanted
        while True:
            previous = able
            able = wanted | (self.table.leads_to(able) & (self.chances > 0)).any(axis=1)
            if np.array_equal(previous, able):
                return np.asarray(able)

    @cached_property
    def best_possible(self) -> Array:
        """For each state, the highest return that any actions and any luck could give."""
        values = np.zeros(len(self.table.model))
        for _ in range(min(self._horizon, 2 * len(values))):
            previous, values = values, self.table.luckiest(values)
            if np.array_equal(previous, values):
                break
        return values


def returns_after(
    episode: Episode, step: int, actions: Sequence[Action], lucks: Sequence[int]
) -> Generator[None, None, Array]:
    """For each luck: the return after `actions`, whether it failed, and a checksum of its end.

    Luck 0 is the episode's own. The same luck gives two alternatives the same random numbers. A
    run that raises an error has failed, and its return is NaN.
    """
    runs = []
    for luck in lucks:
        rollout = yield from episode.go_to(step, luck)
        world, before, failed = rollout.world, rollout.world.total, False
        while not world.ended:
            done = rollout.index - step
            if not episode.advance(actions[done] if done < len(actions) else None):
                before, failed = math.nan, True
                break
            failed = failed or bool(episode.failure_now())
            yield None
        end = zlib.crc32(world.observation.tobytes(), rollout.index)
        runs.append((world.total - before, failed, end))
    return np.array(runs, float)


def measured_at(episode: Episode, step: int, runs: int) -> Generator[None, None, StepValues | None]:
    """A step's values by playing on. With `runs` of 0 nothing is random, and one run is exact.

    An action that leads to an error is never the better one. None if the one taken does.
    """
    taken, first = episode.actions[step], 1 + 10_000 * step
    # The best action is chosen on other runs than those that measure it, or noise would pass for
    # regret.
    choosing = range(first + runs, first + runs + runs // 2) if runs else [0]
    means: dict[Action, float] = {}
    for action in episode.other_actions(step).values():
        mean = (yield from returns_after(episode, step, [action], choosing))[:, 0].mean()
        means |= {} if math.isnan(mean) else {action: float(mean)}
    better = max(means, key=means.__getitem__, default=taken)
    if not runs:
        actual = Estimate(math.fsum(episode.rewards[step:]))
        regret = max(means.values(), default=actual.value) - actual.value
        regret = regret if regret > 1e-9 * max(1, abs(actual.value)) else 0.0
        return StepValues(actual, actual, Estimate(regret), better if regret else taken)
    lucks = range(first, first + runs)
    as_taken = (yield from returns_after(episode, step, [taken], lucks))[:, 0]
    as_better = (yield from returns_after(episode, step, [better], lucks))[:, 0]
    value = own = Estimate(*mean_and_margin(as_taken))
    if episode.agent_draws:
        own = Estimate(*mean_and_margin((yield from returns_after(episode, step, [], lucks))[:, 0]))
    gain, margin = mean_and_margin(as_better - as_taken)
    if math.isnan(gain + own.value):
        return None
    measured = Estimate(max(gain, 0.0), max(0.0, margin + min(gain, 0.0)))
    return StepValues(value, own, measured, better if gain > 0 else taken)
