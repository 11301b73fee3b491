"""Reads the user's code and objects: lines to name, attributes, and a step's local variables."""

import inspect
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from types import FrameType, FunctionType
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from butfor.core.environments.world import World
from butfor.core.environments.wrapping import every_layer
from butfor.core.user_code.objects import is_users, parts_of, path_name

MOST_NUMBERS = 12
"""A longer attribute is a map, a log or a series, and no single variable."""


class Line(NamedTuple):
    place: str
    function: str
    code: str

    def __str__(self) -> str:
        return f"`{self.code}` ({self.place})"


def place_of(line: Line | None) -> str:
    return f" ({line.place})" if line else ""


def users_layers(world: World) -> list[Any]:
    return [one for one in every_layer(world.env) if is_users(type(one))]


def find_line(world: World, pattern: str, function: str = "") -> Line | None:
    """The first line that matches in the methods of the user's objects, subclasses first."""
    objects = (part for _, part in parts_of(users_layers(world)))
    classes = dict.fromkeys(kind for one in objects for kind in type(one).__mro__)
    members = (member for kind in filter(is_users, classes) for member in vars(kind).values())
    for method in members:
        if isinstance(method, FunctionType) and re.search(function, method.__name__):
            with suppress(OSError):
                lines, first = inspect.getsourcelines(method)
                for number, line in enumerate(lines, first):
                    if re.search(pattern, code := line.partition("#")[0].strip()):
                        place = f"{Path(method.__code__.co_filename).name}:{number}"
                        return Line(place, method.__name__, code[:90])
    return None


@contextmanager
def noting_locals() -> Iterator[dict[str, Any]]:
    """Gathers the local variables of each of the user's functions, as it returns."""
    found: dict[str, Any] = {}

    def note(frame: FrameType, event: str, returned: Any) -> None:
        if event == "return" and is_users(sys.modules.get(frame.f_globals.get("__name__", ""))):
            named = {frame.f_code.co_name: returned, **frame.f_locals}
            found.update({key: value for key, value in named.items() if key.isidentifier()})

    usual = sys.getprofile()
    sys.setprofile(note)
    try:
        yield found
    finally:
        sys.setprofile(usual)


def numbers_in(value: Any) -> list[float] | None:
    """A small value as numbers, or None if it is anything else."""
    if isinstance(value, float | int | np.number | np.bool_):
        return [float(value)]
    if isinstance(value, str | Enum):
        return [float(crc32(str(value).encode()) % 97)]
    if isinstance(value, np.ndarray | list | tuple | deque):
        with suppress(TypeError, ValueError):
            if np.size(value) <= MOST_NUMBERS:
                return list(np.asarray(value, float).ravel().tolist())
    return None


@dataclass(frozen=True)
class Attribute:
    """A variable of the user's environment, or of an object that it holds."""

    layer: int
    name: str
    path: tuple[Any, ...] = field(compare=False)

    def _holder(self, layers: list[Any]) -> Any:
        holder = layers[self.layer]
        for key in self.path[:-1]:
            holder = holder[key[0]] if isinstance(key, list) else getattr(holder, key)
        return holder

    def read(self, layers: list[Any]) -> Any:
        """None if it is not there at this step."""
        try:
            holder, key = self._holder(layers), self.path[-1]
            return holder[key[0]] if isinstance(key, list) else getattr(holder, key)
        except (AttributeError, LookupError, TypeError):
            return None

    def write(self, layers: list[Any], value: Any) -> None:
        holder, key = self._holder(layers), self.path[-1]
        if isinstance(key, list):
            holder[key[0]] = value
        else:
            object.__setattr__(holder, key, value)


def attributes_of(world: World) -> list[Attribute]:
    """Those that are a number, a word, or a short list of numbers."""
    found = []
    for place, layer in enumerate(users_layers(world)):
        listed: list[tuple[Any, ...]] = []
        for path, part in parts_of([layer]):
            if not path or path[0] == "env" or "np_random" in str(path[0]):
                continue
            if isinstance(part, list | tuple | deque) and np.all([np.isscalar(x) for x in part]):
                listed.append(path)  # its entries are no variables of their own
            if path[:-1] not in listed and numbers_in(part) is not None:
                found.append(Attribute(place, path_name(path), path))
    return found
