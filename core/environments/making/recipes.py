"""Finds the id, options and wrappers that would make a live environment again."""

import warnings
from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np

from butfor.core.environments.wrapping import GYMNASIUM, WrapperSpec, is_stock, layers

_COMPARED_STEPS = 5
_LEFT_BY_PLAY = ("render_mode", "_np_random_seed")


def likely_recipe(env: Any) -> tuple[dict[str, Any], tuple[WrapperSpec, ...]] | None:
    """The options and wrappers that it says it was made with, if all of those are well known."""
    import gymnasium

    own = env.unwrapped.spec
    if own is None or own.id not in gymnasium.registry:
        return None
    registered = gymnasium.spec(own.id)
    options = {
        key: value
        for key, value in own.kwargs.items()
        if key != "render_mode" and not _same(value, registered.kwargs.get(key, NotImplemented))
    }
    wrappers: list[WrapperSpec] = []
    limit = None
    for wrapper in reversed(list(layers(env))):
        if is_stock(wrapper, "TimeLimit") and not (wrappers or limit):
            limit = wrapper._max_episode_steps
        elif not is_stock(wrapper, "OrderEnforcing", "PassiveEnvChecker"):
            spec = WrapperSpec(f"{GYMNASIUM}:{type(wrapper).__name__}")
            # A wrapper that learns would come back without its statistics.
            learns = hasattr(wrapper, "update_running_mean")
            if learns or not (spec.known and type(wrapper).__module__.startswith(GYMNASIUM)):
                return None
            wrappers.append(WrapperSpec(spec.path, wrapper._saved_kwargs))
    if limit != registered.max_episode_steps:
        options["max_episode_steps"] = limit or -1
    return options, tuple(wrappers)


def same_world(first: Any, second: Any) -> bool:
    """Whether two environments play alike, and then hold the same settings and state."""
    results = []
    with warnings.catch_warnings(action="ignore"):
        for env in (first, second):
            env.action_space.seed(0)
            played = [env.reset(seed=0)[0]]
            for _ in range(_COMPARED_STEPS):
                played.append(env.step(env.action_space.sample())[:4])
                if any(played[-1][2:]):
                    break
            held = vars(env.unwrapped).items()
            results.append(
                [played, {k: v for k, v in held if k not in _LEFT_BY_PLAY and _is_data(v)}]
            )
    return _same(*results)


def _is_data(value: Any) -> bool:
    if isinstance(value, Mapping | list | tuple):
        items = value.values() if isinstance(value, Mapping) else value
        return all(item is None or _is_data(item) for item in items)
    return isinstance(value, Number | str | np.ndarray | np.generic)


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(_same(first[k], second[k]) for k in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_same, first, second))
    return bool(np.array_equal(first, second))
