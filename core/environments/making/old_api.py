"""Plays environments and wrappers that were written for `gym` before 0.26.

Those reset with no seed and return only the observation, and their steps give one `done`.
"""

import ast
import inspect
import textwrap
from contextlib import suppress
from functools import cache
from typing import Any

import gymnasium
from gymnasium import spaces

from butfor.core.environments.wrapping import every_layer
from butfor.core.user_code.objects import is_users

_TIME_LIMIT = "TimeLimit.truncated"


def modernised(env: Any) -> Any:
    """The environment, with an adapter wherever an old layer meets a new one."""
    if not hasattr(env, "unwrapped"):  # a plain class that only looks like an environment
        env.unwrapped = env
    inner, *outer = reversed(every_layer(env))
    is_old = has_old_base = _is_old(inner, False)
    for layer in outer:
        was_old, is_old = is_old, isinstance(layer, AsOld) or _is_old(layer, has_old_base)
        is_adapter = isinstance(layer, FromOld | AsOld)
        if isinstance(layer, gymnasium.Wrapper) and is_old != was_old and not is_adapter:
            layer.env = AsOld(inner) if is_old else FromOld(inner)
        inner = layer
    return FromOld(env) if is_old else env


def _is_old(layer: Any, has_old_base: bool) -> bool:
    if not isinstance(layer, gymnasium.Env):
        return True
    reset, step = type(layer).reset, type(layer).step
    needed = ["seed"] if isinstance(layer, gymnasium.Wrapper) else ["seed", "options"]
    if is_users(reset) and not all(_takes(reset, name) for name in needed):
        return True
    if not is_users(step):
        return False
    return 4 in _returned_lengths(step) or (has_old_base and 5 not in _returned_lengths(step))


def _takes(method: Any, name: str) -> bool:
    parameters = inspect.signature(method).parameters
    return name in parameters or any(one.kind is one.VAR_KEYWORD for one in parameters.values())


@cache
def _returned_lengths(method: Any) -> set[int]:
    with suppress(OSError, SyntaxError):  # no source
        nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(method))))
        values = [node.value for node in nodes if isinstance(node, ast.Return)]
        tuples = [value.elts for value in values if isinstance(value, ast.Tuple)]
        return {len(one) for one in tuples if not any(isinstance(e, ast.Starred) for e in one)}
    return set()


class FromOld(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Gymnasium's interface to any version of the old one."""

    def __init__(self, env: Any) -> None:
        base = env.unwrapped
        for name in ("spec", "render_mode", "_np_random"):
            setattr(base, name, getattr(base, name, None))
        modes = (metadata := getattr(base, "metadata", {})).get("render.modes", ())
        base.metadata = {"render_modes": list(modes), **metadata}
        for layer in every_layer(env):
            for name in ("observation_space", "action_space"):
                setattr(layer, name, _converted(getattr(layer, name)))
        super().__init__(gymnasium.Env())
        self.env = env
        self._keywords = [name for name in ("seed", "options") if _takes(base.reset, name)]

    spec = None  # the old gym's has other fields

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        env: Any = self.env
        if options and "options" not in self._keywords:
            raise TypeError("its reset() takes no options")
        if "seed" not in self._keywords and seed is not None and hasattr(env.unwrapped, "seed"):
            with suppress(TypeError):  # `seed` is a number that it keeps, and no method
                env.unwrapped.seed(seed)
        given = {"seed": seed, "options": options}
        result = env.reset(**{name: given[name] for name in self._keywords})
        has_info = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
        return result if has_info else (result, {})

    def step(self, action: Any) -> Any:
        *result, info = self.env.step(action)
        info = info if isinstance(info, dict) else {}
        if len(result) == 4:
            return *result, info
        observation, reward, done = result
        out_of_time = bool(done and info.get(_TIME_LIMIT))
        return observation, reward, bool(done) and not out_of_time, out_of_time, info

    def render(self) -> Any:
        env: Any = self.env
        with suppress(ImportError):  # the old gym's viewer is gone
            return env.render(mode="rgb_array") if _takes(env.render, "mode") else env.render()
        return None


class AsOld(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The old interface, for an old wrapper round a new environment."""

    def reset(self, **keywords: Any) -> Any:
        return self.env.reset(**keywords)[0]

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        info = {**info, _TIME_LIMIT: truncated and not terminated}
        return observation, reward, terminated or truncated, info


def _converted(space: Any) -> Any:
    if isinstance(space, spaces.Space):
        return space
    match type(space).__name__:
        case "Box":
            return spaces.Box(space.low, space.high, space.shape, space.dtype)
        case "Discrete":
            return spaces.Discrete(space.n, start=getattr(space, "start", 0))
        case "MultiDiscrete":
            return spaces.MultiDiscrete(space.nvec)
        case "MultiBinary":
            return spaces.MultiBinary(space.n)
        case "Tuple":
            return spaces.Tuple(map(_converted, space.spaces))
        case "Dict":
            return spaces.Dict([(key, _converted(part)) for key, part in space.spaces.items()])
    return space
