"""Finds out what an environment's wrappers do to its observations and actions.

The environment itself is replaced for a moment by one that gives made-up numbers and notes the
actions that reach it. Whatever number comes out of the wrappers as a copy, a rescaling or a
delay of one that went in keeps its meaning. This works for wrappers that butfor has never met.
"""

import copy
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.wrapping import is_stock, layers
from butfor.core.user_code.patching import replaced

_INERT = (
    "TimeLimit",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "FromOld",
    "AsOld",
)
_MOST_LAG, _COMPARED_STEPS = 32, 64
_WIDEST, _MOST_CALLS = 1000, 10_000
_FAR = 1e3


class Source(NamedTuple):
    """An observed number is `scale` × `column` + `offset`, as it was `lag` steps ago, clipped."""

    column: int
    lag: int = 0
    scale: float = 1.0
    offset: float = 0.0
    low: float = -np.inf
    high: float = np.inf


@dataclass(frozen=True)
class Wiring:
    plain: bool = False
    """Whether no wrapper changes anything, rewards included, except by a time limit."""
    same_observations: bool = True
    same_actions: bool = True
    sources: tuple[Source | None, ...] = ()
    """For each number that the agent observes. Empty if nothing changes, or was not traced."""
    usual: tuple[float, ...] = ()
    """With `sources`: one of the environment's own observations."""
    one_hot: bool = False
    """Whether the sources' columns are those of the one-hot encoded observation."""
    actions: tuple[int, ...] = ()
    """The environment's own action for each of the agent's, or its dimension for each one."""
    action_scaling: tuple[tuple[float, float], ...] = ()
    """For continuous actions that are only rescaled: each dimension's scale and offset."""
    action_values: tuple[tuple[float, ...], ...] = ()
    """For discrete actions that stand for continuous ones: the one that each stands for."""
    repeats: int = 1
    """The environment's steps for each of the agent's."""

    @cached_property
    def most_lag(self) -> int:
        return max((source.lag for source in self.sources if source), default=0)

    @property
    def keeps_places(self) -> bool:
        """Whether the wrappers at most rescale each number."""
        places = [source and source[:2] for source in self.sources]
        return places == [(column, 0) for column in range(len(self.usual))]

    def aged(self, before: Array, after: Array) -> Array:
        """`after`, with its older frames taken from the observation one step `before`."""
        places = {source[:2]: place for place, source in enumerate(self.sources) if source}
        row = after.copy()
        for (column, lag), place in places.items():
            if (newer := places.get((column, lag - 1))) is not None:
                old, new = self.sources[place], self.sources[newer]
                assert old is not None
                assert new is not None
                value = (before[newer] - new.offset) / new.scale * old.scale + old.offset
                same = np.allclose(old[2:4], new[2:4], rtol=1e-5, atol=1e-6)
                row[place] = before[newer] if same else np.clip(value, old.low, old.high)
        return row


def trace(env: Any, reset_options: Any) -> Wiring:
    import gymnasium

    wrappers, base = list(layers(env)), env.unwrapped
    if all(is_stock(wrapper, *_INERT) for wrapper in wrappers):
        return Wiring(plain=True)
    # A wrapper may refuse made-up numbers.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        return _Probe(env, reset_options).wiring()
    acts = any(isinstance(wrapper, gymnasium.ActionWrapper) for wrapper in wrappers)
    same_actions = env.action_space == base.action_space and not acts
    return Wiring(same_observations=False, same_actions=same_actions)


class _Probe:
    def __init__(self, env: Any, reset_options: Any) -> None:
        from butfor.core.environments import spaces

        # An old environment is probed from its adapter outwards.
        adapters = [layer for layer in layers(env) if is_stock(layer, "FromOld")]
        self._env, self._base, self._spaces = env, (adapters or [env.unwrapped])[-1], spaces
        self._random = np.random.default_rng(0)
        self._real, first_info = self._base.reset(seed=0, options=reset_options)
        self._info = first_info | self._base.step(_seeded(self._base.action_space).sample())[4]
        self._made_up = self._made_up_rows() if self._is_narrow() else None
        self._calls, self._row, self._reached = 0, np.zeros(0), None

    def wiring(self) -> Wiring:
        from gymnasium.spaces import Discrete, utils
        from gymnasium.utils.env_checker import data_equivalence

        env, base, spaces = self._env, self._base, self._spaces
        actions = _seeded(env.action_space)
        inner, outer, sent, reached, calls = (list[Any]() for _ in range(5))
        with replaced(base, step=self._step, reset=self._reset):
            env.reset(seed=0)
            for turn in range(_MOST_LAG + _COMPARED_STEPS if self._made_up is not None else 24):
                counted = isinstance(actions, Discrete)
                action = int(actions.start + turn % actions.n) if counted else actions.sample()
                before, observation = self._calls, env.step(copy.copy(action))[0]
                sent.append(action)
                reached.append(self._reached)
                calls.append(self._calls - before)
                if self._made_up is not None:
                    inner.append(self._row)
                    outer.append(spaces.flatten(env.observation_space, observation))
        found = replace(self._actions(sent, reached), repeats=max(1, int(np.median(calls))))
        if self._made_up is None:
            same = env.observation_space == base.observation_space
            return replace(
                found, same_observations=same and data_equivalence(observation, self._real)
            )
        same, space = np.array_equal(inner, outer), base.observation_space
        if same and found.same_actions and found.repeats == 1:
            return found
        usual = tuple(spaces.flatten(space, self._real).tolist())
        found = replace(found, same_observations=same, usual=usual)
        in_order = tuple(map(Source, range(len(outer[0]))))
        if spaces.width(space) < utils.flatdim(space) == len(in_order):
            encoded: Any = [utils.flatten(space, spaces.unflatten(space, row)) for row in inner]
            if np.array_equal(encoded, outer):
                return replace(found, one_hot=True, sources=in_order)
        sources = in_order if same else _sources(np.array(inner), np.array(outer))
        return replace(found, sources=sources)

    def _is_narrow(self) -> bool:
        """Whether both observations are rows of numbers, and not pictures or text."""
        with suppress(ValueError):
            widths = [self._spaces.width(e.observation_space) for e in (self._env, self._base)]
            return bool(max(widths) <= _WIDEST)
        return False

    def _made_up_rows(self) -> Array:
        """Near the real observation and far from it, so that both slopes and clipping show."""
        space, random = self._base.observation_space, self._random
        real = self._spaces.flatten(space, self._real)
        low, high = self._spaces.row_bounds(space)
        low, high = np.maximum(low, real - _FAR), np.minimum(high, real + _FAR)
        shape = 251, len(real)  # a prime, so that no wrapper that skips steps falls into a cycle
        rows = real + random.normal(size=shape) * 10 ** random.uniform(-3, 1, shape)
        rows = np.where((low < rows) & (rows < high), rows, random.uniform(low, high, shape))
        whole = np.floor(random.uniform(low, high + 1, shape))
        rows = np.where(self._spaces.counted(space), whole, rows)
        rows[::20], rows[10::20] = low, high
        return np.asarray(random.permuted(rows, axis=0))

    def _observation(self) -> Any:
        self._calls += 1
        if self._calls > _MOST_CALLS:
            raise RuntimeError("a wrapper is waiting for something that will never happen")
        if self._made_up is None:
            return copy.deepcopy(self._real)
        space = self._base.observation_space
        made_up = self._spaces.unflatten(space, self._made_up[self._calls % len(self._made_up)])
        self._row = self._spaces.flatten(space, made_up)
        return made_up

    def _reset(self, **_: Any) -> Any:
        return self._observation(), dict(self._info)

    def _step(self, action: Any) -> Any:
        self._reached = copy.copy(action)
        return self._observation(), 0.0, False, False, dict(self._info)

    def _actions(self, sent: list[Any], reached: list[Any]) -> Wiring:
        from gymnasium.spaces import Box, Discrete

        ours, theirs = self._env.action_space, self._base.action_space
        if ours == theirs and all(map(np.array_equal, sent, reached)):
            return Wiring()
        if isinstance(ours, Discrete) and isinstance(theirs, Discrete) and ours.n <= len(sent):
            # The usual result of each action, because a sticky action is sometimes the last one.
            results = [Counter(map(int, reached[first :: ours.n])) for first in range(ours.n)]
            usual = tuple(result.most_common(1)[0][0] - int(theirs.start) for result in results)
            same = ours == theirs and usual == tuple(range(ours.n))
            return Wiring(same_actions=same, actions=usual if len(set(usual)) == ours.n else ())
        if isinstance(ours, Discrete) and isinstance(theirs, Box) and ours.n < len(sent):
            values = np.reshape(reached, (len(sent), -1))
            if np.array_equal(values[ours.n :], values[: -ours.n]):
                each = tuple(map(tuple, values[: ours.n].tolist()))
                return Wiring(same_actions=False, action_values=each)
        if isinstance(ours, Box) and isinstance(theirs, Box) and ours.shape == theirs.shape:
            sides = (np.reshape(side, (len(sent), -1)).T for side in (sent, reached))
            pairs = list(zip(*sides, strict=True))
            if all(np.corrcoef(pair)[0, 1] > 0.5 for pair in pairs):
                fits = [fit[2:4] for pair in pairs if (fit := _fitted(Source(0), *pair))]
                scaling = tuple(fits) if len(fits) == len(pairs) else ()
                dimensions = tuple(range(len(pairs)))
                return Wiring(same_actions=False, actions=dimensions, action_scaling=scaling)
        return Wiring(same_actions=False)


def _seeded(space: Any) -> Any:
    space = copy.deepcopy(space)
    space.seed(0)
    return space


def _sources(inner: Array, outer: Array) -> tuple[Source | None, ...]:
    """For each outer column, try the inner one whose rises and falls it follows most closely."""
    outer = outer[_MOST_LAG:]
    lagged = np.hstack([inner[_MOST_LAG - lag : len(inner) - lag] for lag in range(_MOST_LAG + 1)])
    ours, theirs = (np.sign(np.diff(rows, axis=0)).astype(np.float32) for rows in (outer, lagged))
    sources: dict[int, Source | None] = {}
    found: list[Source | None] = []
    for values, best in zip(outer.T, abs(ours.T @ theirs).argmax(axis=1).tolist(), strict=True):
        lag, column = divmod(best, inner.shape[1])
        source = (
            None if sources.get(best) else _fitted(Source(column, lag), lagged[:, best], values)
        )
        sources[best] = sources.get(best) or source
        found.append(source)
    return tuple(found)


def _fitted(source: Source, inner: Array, outer: Array) -> Source | None:
    if np.ptp(inner) == 0 or not np.ptp(outer) > 0:
        return None
    if np.array_equal(inner, outer):
        return source
    low, high = float(outer.min()), float(outer.max())
    free = (low < outer) & (outer < high)
    if len(set(inner[free])) < 3:
        free[:] = True
    if np.array_equal(inner[free], outer[free]):
        scale, offset = 1.0, 0.0
    else:  # weighted, because large numbers have large rounding errors
        weights = 1 / (abs(outer[free]) + abs(outer[free]).mean() / 100)
        scale, offset = np.polyfit(inner[free], outer[free], 1, w=weights).tolist()
    line = scale * inner + offset
    slack = 1e-5 * (abs(outer) + abs(offset) + 1e-3)
    if (abs(np.clip(line, low, high) - outer) > slack).any():
        return None
    low = low if (line < low - slack).any() else -np.inf
    high = high if (line > high + slack).any() else np.inf
    return source._replace(scale=scale, offset=offset, low=low, high=high)
