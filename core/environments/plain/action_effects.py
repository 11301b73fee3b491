"""Measures what each action does to the observation, when nobody has said.

A copy of the environment takes every action from the same few starts, with the same luck.
"""

import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Effect
from butfor.core.environments.plain.calls import SEED, twin_of
from butfor.core.environments.world import World
from butfor.core.user_code.cost import calls_made
from butfor.core.user_code.objects import is_users

_STARTS, _FEWEST_SHOWN, _MOST_ACTIONS, _MOST_KEPT = 8, 3, 10, 6
_REPEATS = 2
"""A push shows in a position only at the second step."""
_MOST_CALLS = 60_000
"""For each start. A costly environment goes without, so that its first frame is not held up."""
_WAITING = 0.1
"""In seconds. No count of calls shows that an environment waits, as for another program."""


def action_effects(world: World) -> tuple[Effect, ...]:
    """Those that show at several starts, and are never reversed. The largest come first."""
    if is_users(type(world.base)) and world.as_made and world.own_actions and not world.byte_rows:
        # As with names: if the environment fails, it will fail again in plain view.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            return _measured(twin_of(world), world.base.action_space)
    return ()


def _measured(twin: World, space: Any) -> tuple[Effect, ...]:
    actions: list[Any] = list(range(getattr(space, "n", 0) * (space.shape == ())))
    if continuous := hasattr(space, "low"):
        reach, middle = np.diag(np.ravel(space.high - space.low) / 2), (space.high + space.low) / 2
        actions = [tuple(row) for row in middle.ravel() + np.r_[reach, -reach]]
    if not 1 < len(actions) <= _MOST_ACTIONS:
        return ()
    trial = partial(_change, twin, 0, actions[0], actions)
    # The first trial also sets things up, which must not be counted.
    if (_waits(trial) and _waits(trial)) or calls_made(trial) * len(actions) > _MOST_CALLS:
        return ()
    rows = [_change(twin, start, one, actions) for start, one in product(range(_STARTS), actions)]
    changes = np.reshape(rows, (_STARTS, len(actions), -1))
    if not np.array_equal(changes[0, 0], trial()):
        return ()  # Luck that does not repeat would pass for an effect.
    if continuous:
        own = changes = np.subtract(*np.split(changes, 2, axis=1))
    else:
        own = changes - np.median(changes, axis=1, keepdims=True)
    # It must both differ from the other actions that way, and really move the number that way.
    ways = np.sign(own.sum(axis=0))
    sure: Any = (own * ways >= 0).all(axis=0)
    shown = ((own * ways > 0) & (changes * ways > 0)).sum(axis=0)
    sure &= (shown >= _FEWEST_SHOWN) & (shown > 2 * (changes * ways < 0).sum(axis=0))
    sizes = abs(own).mean(axis=0) / (abs(changes).max(axis=(0, 1)) + 1e-12) * sure
    moved = sure.any(axis=0)
    kept = moved & ~np.c_[changes[..., moved].any(axis=(0, 2))] & (not continuous)
    return tuple(
        Effect(action, int(feature), int(ways[action, feature] * sure[action, feature]))
        for action, row in enumerate(sizes)
        for feature in np.lexsort((~kept[action], -row))[:_MOST_KEPT]
        if sure[action, feature] or kept[action, feature]
    )


def _waits(trial: Callable[[], object]) -> bool:
    began = time.monotonic()
    trial()
    return time.monotonic() - began > _WAITING


def _change(twin: World, start: int, action: Any, actions: list[Any]) -> Array:
    twin.reset(SEED + start)
    for turn in range(start % 4):  # because episodes may all begin alike
        if not twin.ended:
            twin.step(actions[(start + turn) % len(actions)])
    before = np.array(twin.observation, float)
    for _ in range(_REPEATS):
        if not twin.ended:
            twin.step(action)
    change: Array = twin.observation - before
    return change
