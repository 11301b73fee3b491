"""The options and attributes of an environment: listing them, and setting an attribute."""

import ast
import copy
import dis
import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from numbers import Real
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from butfor.core.environments import ids
from butfor.core.environments.spec import EnvSpec
from butfor.core.environments.world import World
from butfor.core.environments.wrapping import WrapperSpec
from butfor.core.errors import ButforError, hint
from butfor.core.present.sentences import some_of
from butfor.core.rewards.sources import tree_of
from butfor.core.user_code.objects import is_users

_DEEPEST = 2


def options_of(spec: EnvSpec, world: World) -> dict[str, Any]:
    """The keywords that the environment is made with, and their present values."""
    if spec.live and not spec.live.is_function:
        return {}
    maker = spec.live.env if spec.live else ids.find(spec.name, [], ids.module_of(spec.name))
    base, found = world.base, dict[str, Any]()
    if isinstance(maker, str):
        found["max_episode_steps"] = world.time_limit
        maker = type(base)
    kinds: Any = maker.__mro__ if isinstance(maker, type) else ()
    for function in [kind.__init__ for kind in kinds] or [maker]:
        named = inspect.signature(function).parameters.values()
        usual = (one for one in named if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD))
        found = {
            one.name: None if one.default is one.empty else one.default for one in usual
        } | found
        if not any(one.kind is one.VAR_KEYWORD for one in named):
            break
    found |= getattr(base.spec, "kwargs", None) or {}
    if "config" in found and hasattr(base, "default_config"):
        found |= base.config
    found |= spec.options
    return {
        key: found[key] for key in sorted(found) if key not in ("self", "render_mode", "config")
    }


def attributes_of(base: Any) -> dict[str, float]:
    """Its numbers that only `__init__` sets. The others are its state, and not its settings."""
    state = {
        step.argval
        for method in _methods(base)
        for step in dis.get_instructions(method)
        if step.opname == "STORE_ATTR" and method.__name__ != "__init__"
    }
    found = {path: value for path, value in _parts(base) if _is_number(value)}
    return {path: found[path] for path in sorted(found) if not state & set(path.split("."))}


def value_at(base: Any, path: str) -> Any:
    """The attribute at a dotted path."""
    return reduce(_get, path.split("."), base)


def check_attribute(base: Any, path: str, values: list[Any]) -> None:
    try:
        present = value_at(base, path)
    except (AttributeError, LookupError):
        numeric = list(attributes_of(base))
        close = hint(path, [name for name, value in _parts(base) if not callable(value)])
        others = f"Its numeric ones are {some_of(numeric)}." if numeric else ""
        raise ButforError(f"The environment has no attribute {path}. {close or others}") from None
    if callable(present):
        raise ButforError(f"{path} is a method of the environment. Name one of its values.")
    for value in values:
        if isinstance(present, Real | np.bool_) and not isinstance(value, Real | np.bool_):
            raise ButforError(f"The attribute {path} is now {present}, so it cannot be {value!r}.")


def setting(path: str, value: Any, shared: bool) -> WrapperSpec:
    """As a wrapper, the change travels with the spec to other processes and to recordings."""
    options = {"path": path, "value": value} | ({"shared": True} if shared else {})
    return WrapperSpec(f"{__name__}:{with_attribute.__name__}", options)


def with_attribute(env: Any, path: str, value: Any, shared: bool = False) -> Any:
    """The same environment, changed. A holder that is `shared` with others is copied first."""
    base, (*above, name) = env.unwrapped, path.split(".")
    if shared:
        setattr(base, above[0], _own_copy(getattr(base, above[0])))
    holder = value_at(base, ".".join(above)) if above else base
    with suppress(AttributeError):  # `reset` may be the first to set it
        value = np.array(value) if isinstance(_get(holder, name), np.ndarray) else value
    if isinstance(holder, dict):
        holder[name] = value
    elif isinstance(holder, list | np.ndarray):
        holder[int(name)] = value
    else:
        setattr(holder, name, value)
    return env


def derived_from(base: Any, path: str) -> list[str]:
    """The attributes that `__init__` works out from this one, which keep their old values."""
    found = []
    for method in (one for one in _methods(base) if one.__name__ == "__init__"):
        with suppress(SyntaxError):
            for node in ast.walk(tree_of(method) or ast.Pass()):
                if isinstance(node, ast.Assign) and path in _own_names(node.value):
                    found += [name for target in node.targets for name in _own_names(target)]
    return [name for name in dict.fromkeys(found) if name != path and not name.endswith("_space")]


def _own_names(tree: ast.AST) -> list[str]:
    texts = (ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    return [text.removeprefix("self.") for text in texts if text.startswith("self.")]


def _own_copy(holder: Any) -> Any:
    if isinstance(holder, ModuleType):
        return SimpleNamespace(**vars(holder))
    return (
        type(holder.__name__, (holder,), {}) if isinstance(holder, type) else copy.deepcopy(holder)
    )


def _get(holder: Any, name: str) -> Any:
    if isinstance(holder, list | np.ndarray) and name.isdigit():
        return holder[int(name)]
    return holder[name] if isinstance(holder, Mapping) else getattr(holder, name)


def _methods(base: Any) -> list[FunctionType]:
    members = (member for kind in type(base).__mro__ for member in vars(kind).values())
    return [member for member in members if isinstance(member, FunctionType)]


def _parts(holder: Any, above: str = "") -> Iterator[tuple[str, Any]]:
    """Its public attributes by their dotted paths, with those of the user's objects in it."""
    owners = [] if isinstance(holder, dict) else [*reversed(type(holder).__mro__), holder]
    members = {
        name: one for owner in owners for name, one in getattr(owner, "__dict__", {}).items()
    }
    for name, part in (holder if isinstance(holder, dict) else members).items():
        if isinstance(name, str) and not name.startswith("_") and name != "metadata":
            yield above + name, part
            opens = isinstance(part, dict | SimpleNamespace) or is_users(type(part))
            if opens and above.count(".") < _DEEPEST:
                yield from _parts(part, f"{above}{name}.")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
