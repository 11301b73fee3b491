"""Looks through the objects that a user's code has made."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache, partial
from numbers import Number
from types import FunctionType, MethodType, ModuleType
from typing import Any

_MOST_PARTS, _MOST_ITEMS = 5000, 200
_LIBRARIES = (
    *("butfor", "gymnasium", "gym", "highway_env", "minigrid", "ale_py", "stable_baselines3"),
    *(
        "sb3_contrib",
        "numpy",
        "scipy",
        "pandas",
        "matplotlib",
        "torch",
        "pygame",
        "Box2D",
        "mujoco",
    ),
    *sys.stdlib_module_names,
)

Path = tuple[Any, ...]
"""The attribute names, keys and indices that lead to a part. A key or an index is in a list."""


def is_users(thing: Any) -> bool:
    """Whether a class, function or module is from outside the libraries that butfor knows."""
    module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    return isinstance(module, str) and _is_users_module(module)


@cache
def _is_users_module(name: str) -> bool:
    return name.partition(".")[0] not in _LIBRARIES


def holds_users_code(holders: Iterable[Any]) -> bool:
    parts = (part for _, part in parts_of(holders))
    return any(is_users(type(part)) or (callable(part) and is_users(part)) for part in parts)


def mentions(holders: Iterable[Any], text: str) -> bool:
    """Whether a method of these objects, written by the user, has this text as a constant."""
    classes = (kind for holder in holders for kind in type(holder).__mro__ if is_users(kind))
    members = (member for kind in classes for member in vars(kind).values())
    constants = (
        c for one in members if isinstance(one, FunctionType) for c in one.__code__.co_consts
    )
    return any(one == text or (isinstance(one, tuple) and text in one) for one in constants)


def parts_of(holders: Iterable[Any]) -> Iterator[tuple[Path, Any]]:
    """These objects and what they hold, nearest first, each with the path that leads to it."""
    waiting = deque[tuple[Path, Any]](((), holder) for holder in holders)
    seen: dict[int, Any] = {}  # it holds each object, so that no other takes its id
    while waiting and len(seen) < _MOST_PARTS:
        path, part = waiting.popleft()
        if isinstance(part, Number | str | None):
            yield path, part
        elif id(part) not in seen:
            seen[id(part)] = part
            yield path, part
            waiting.extend(((*path, key), inner) for key, inner in _inside(part, not path))


def _inside(part: Any, is_holder: bool) -> Iterable[tuple[Any, Any]]:
    if isinstance(part, dict | list | tuple | deque):
        items = part.items() if isinstance(part, dict) else enumerate(part)
        return [([key], item) for key, item in items] if len(part) <= _MOST_ITEMS else ()
    if isinstance(part, MethodType | partial):
        return [(key, getattr(part, key, None)) for key in ("__self__", "func", "args", "keywords")]
    if isinstance(part, FunctionType):
        cells = [cell for cell in part.__closure__ or () if "empty" not in repr(cell)]
        return [([place], cell.cell_contents) for place, cell in enumerate(cells)]
    if isinstance(part, type | ModuleType) or not hasattr(part, "__dict__"):
        return ()
    if is_holder or is_users(type(part)) or type(part).__name__ == "SimpleNamespace":
        return list(vars(part).items())
    return [("spaces", vars(part)["spaces"])] if "spaces" in vars(part) else ()


def path_name(path: Path) -> str:
    """As it would be written after `self.`: "tank.level" or "prices[3]"."""
    written = (repr(key) if isinstance(key, list) else f".{key}" for key in path)
    return "".join(written).removeprefix(".")
