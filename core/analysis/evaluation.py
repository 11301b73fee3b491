"""The facts of each episode that an agent plays, and their totals."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from butfor.core.analysis.intervals import mean_and_margin
from butfor.core.analysis.loops import Loop, find_loop
from butfor.core.arrays import Array
from butfor.core.environments.masks import forbids, has_mask
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.world import World
from butfor.core.present.sentences import numbered
from butfor.core.rewards.terms import Amounts
from butfor.core.rollout.in_step import InStep
from butfor.core.rollout.rollout import Rollout
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Action, in_brief


@dataclass(frozen=True, eq=False)
class Episode:
    total: float
    actions: list[Action]
    measures: dict[str, float]
    seed: int
    failure: str
    """The first failure in it, such as "Fell into a hole". Empty if there was none."""
    knows_failure: bool
    """Whether anything would have counted as a failure."""
    timed_out: bool
    """Whether the time limit ended it. That is no failure where the task is to last."""
    loop: Loop | None
    """Where it stopped getting anywhere, if it then ran out of time for nothing."""
    idle_actions: list[Action]
    """Those of its actions that changed nothing."""
    forbidden: int = 0
    """How many of its actions the environment's mask ruled out."""
    outcome: str = ""
    unfinished: bool = False
    cut_short: bool = False
    trace: int = 0
    info_keys: frozenset[str] = frozenset()
    terms: Amounts = field(default_factory=dict)


def _measured(setup: Setup, simulator: Simulator, seed: int) -> Iterator[Episode | Rollout]:
    rollout, world = setup.rollout(simulator, terms=True).start(seed), simulator.world
    seen, rewards, steps, unavailable, failure = [], [], [], [], None
    forbidden, unheeded = 0, not setup.agent.masked and has_mask(world)
    while not world.ended:
        yield rollout
        observation, action = world.observation, rollout.act()
        forbidden += unheeded and forbids(world, action)
        unavailable.append(world.unavailable())
        rollout.advance(action)
        seen.append(in_brief(observation))
        rewards.append(world.reward)
        steps.append(world.measures())
        failure = failure or world.failure()
    timed_out, loop = world.timed_out, None
    if world.may_be_stuck(failure) or (timed_out and may_be_lost(world, seen, rewards)):
        loop = find_loop(np.array(seen), np.array(seen) if world.byte_rows else setup.visited)
    yield Episode(
        sum(rewards),
        rollout.actions,
        {name: float(np.mean([step[name] for step in steps])) for name in steps[0]},
        seed,
        failure.text if failure else "",
        world.knows_failure,
        timed_out,
        loop,
        idle_actions(world, seen, rollout.actions, unavailable),
        forbidden,
        world.outcome(),
        world.unfinished,
        world.cut_short,
        world.trace,
        frozenset(world.info_keys),
        rollout.term_totals,
    )


measured = InStep[Episode](_measured)
"""Plays one episode without drawing it. This is a job for `each_episode`."""


def idle_actions(
    world: World, seen: list[Array], actions: list[Action], unavailable: list[tuple[int, ...]]
) -> list[Action]:
    """The actions that changed nothing, in the episode that `world` has just ended."""
    # Where luck has a say, the same observation twice does not show that the action was useless.
    certain = cache(lambda: not world.random)
    following = [*seen[1:], None if world.terminated else in_brief(world.observation)]
    return [
        action
        for action, ruled_out, now, then in zip(actions, unavailable, seen, following, strict=True)
        if action in ruled_out
        or (then is not None and now.tobytes() == then.tobytes() and certain())
    ]


def may_be_lost(world: World, seen: list[Array], rewards: list[float]) -> bool:
    """Holding still is the aim of many tasks, but seldom of one on a grid that pays nothing."""
    unpaid = max(rewards[len(rewards) // 2 :]) <= 0
    return unpaid and not world.knows_failure and bool((np.round(seen) == seen).all())


def knows_failure(played: Sequence[Episode]) -> bool:
    return any(episode.knows_failure for episode in played)


def are_one_episode(played: Sequence[Episode]) -> bool:
    """Whether several seeds gave one episode, which then says nothing about any other."""
    return len(played) > 1 and len({episode.trace for episode in played}) == 1


def name_seeds(played: Sequence[Episode]) -> str:
    """Such as "seed 3", or "seeds 3, 8 and 11". A long list is cut short."""
    return numbered("seed", [episode.seed for episode in played])


def mean_return(played: Sequence[Episode]) -> tuple[float, float]:
    """The mean return, and half the width of its 95% interval."""
    return mean_and_margin([episode.total for episode in played])


def action_counts(played: Sequence[Episode]) -> Counter[Action]:
    return Counter(action for episode in played for action in episode.actions)
