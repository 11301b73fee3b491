"""Feeds flat rows to an ONNX model, in whatever inputs and batches it was exported for."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from butfor.core.agents.columns import Columns, channels_first, rearranging
from butfor.core.agents.expected import Expected
from butfor.core.arrays import Array
from butfor.core.environments.spaces import width
from butfor.core.errors import ButforError

_NUMBER_TYPES = {"float": "float32", "double": "float64"}


class _Input:
    def __init__(self, entry: Any, space: Space[Any] | None, batch: int = 1) -> None:
        """`space` describes the input's values. `batch` is any fixed size of the other inputs."""
        self.name, numbers = entry.name, None if space is None else width(space)
        number_type = entry.type.removeprefix("tensor(").removesuffix(")")
        self.dtype = np.dtype(_NUMBER_TYPES.get(number_type, number_type))
        sizes = [size if isinstance(size, int) and size > 0 else 0 for size in entry.shape]
        self.batched = not all(sizes) or (len(sizes) > 1 and math.prod(sizes) != numbers)
        self.batched |= batch > 1 and sizes[:1] == [batch]
        self.batch = sizes[0] if self.batched else 1
        self.shape = tuple(sizes[self.batched :])
        if not all(self.shape):
            if space is None:
                raise ButforError("Its input has no fixed size. Load it with an environment.")
            flat = len(self.shape) == 1 or not space.shape
            self.shape = (numbers or 1,) if flat else space.shape or ()
        self.take: Callable[[Array], Array] = lambda rows: rows
        if space is not None and (turned := channels_first(space)).shape == self.shape[-3:]:
            self.take = rearranging(space, turned)

    def batches(self, rows: Array, size: int) -> Array:
        """The last batch is filled up with copies."""
        values = np.asarray(self.take(rows)).astype(self.dtype).reshape(len(rows), *self.shape)
        padded = np.resize(values, (len(rows) + -len(rows) % size, *self.shape))
        return padded.reshape(-1, size, *self.shape) if self.batched else padded


class Model:
    def __init__(self, session: Any, expected: Expected) -> None:
        self._session = session
        self.names = [output.name for output in session.get_outputs() if "seq" not in output.type]
        entries, given = session.get_inputs(), expected.observation_space
        self.keys: list[str] = []
        """The key of a Dict observation that each input is fed, if they are fed apart."""
        self.space: Space[Any]
        if len(entries) == 1 and not _is_one_key(entries[0], given):
            self._inputs = [only := _Input(entries[0], given)]
            same_width = expected.inputs == math.prod(only.shape)
            own = spaces.Box(-np.inf, np.inf, only.shape or (1,))
            self.space = given if given is not None and same_width else own
        else:
            if given is None and entries:
                shapes = {entry.name: _Input(entry, None).shape or (1,) for entry in entries}
                given = spaces.Dict({k: spaces.Box(-np.inf, np.inf, s) for k, s in shapes.items()})
            self.keys = _keys_for([entry.name for entry in entries], given)
            assert isinstance(given, spaces.Dict)
            pairs = list(zip(entries, self.keys, strict=True))
            batch = max(_Input(entry, given[key]).batch for entry, key in pairs)
            self._inputs = [_fed(entry, key, given, batch) for entry, key in pairs]
            self.space = given
        self.takes_indices = any(one.dtype.kind != "f" for one in self._inputs)

    def run(self, names: list[str], rows: Array) -> list[Array]:
        """Each named output, with one row for each of `rows`."""
        size = max(one.batch for one in self._inputs) or len(rows)
        fed = {one.name: one.batches(rows, size) for one in self._inputs}
        count = -(-len(rows) // size)
        results = [
            self._session.run(names, {name: np.asarray(x[number]) for name, x in fed.items()})
            for number in range(count)
        ]
        return [
            _in_rows(np.array(parts), count * size)[: len(rows)]
            for parts in zip(*results, strict=True)
        ]


def _in_rows(output: Array, count: int) -> Array:
    # An output that is not per observation, such as a fixed log_std, gets no columns.
    return output.reshape(count, -1) if output.size % count == 0 else np.empty((count, 0))


def _is_one_key(entry: Any, space: Space[Any] | None) -> bool:
    """An export leaves out the inputs that its network ignores, perhaps all but one."""
    if not isinstance(space, spaces.Dict) or entry.name not in space.spaces:
        return False
    columns = Columns(space)
    return math.prod(_Input(entry, space[entry.name]).shape) not in (
        columns.width,
        columns.encoded_width,
    )


def _keys_for(names: list[str], space: Space[Any] | None) -> list[str]:
    """An input is named after its key, perhaps with a prefix as in `obs_goal`."""
    keys = list(space.spaces) if isinstance(space, spaces.Dict) else []
    bare = [re.sub(r"^(obs|observations?|inputs?)[._/]", "", name) for name in names]
    found = [name if name in keys else short for name, short in zip(names, bare, strict=True)]
    if found and len(set(found) & set(keys)) == len(found):
        return found
    theirs = f"has the keys {', '.join(keys)}" if keys else "is not a Dict"
    raise ButforError(
        f"It has the inputs {', '.join(names) or '(none)'}, but the observation {theirs}. Export "
        "it with the observation as its only input, or with `input_names` that are a Dict's keys. "
        "Or wrap it in a function and name that as module:attribute."
    )


def _fed(entry: Any, key: str, space: spaces.Dict, batch: int) -> _Input:
    """An input that takes one key's columns from each row."""
    one, columns = _Input(entry, space[key], batch), Columns(space[key])
    keys, numbers = list(space.spaces), math.prod(one.shape)
    start = sum(width(space[other]) for other in keys[: keys.index(key)])
    if numbers not in (columns.width, columns.encoded_width):
        raise ButforError(
            f"Its input {entry.name} takes {numbers} numbers, but the observation's {key} has "
            f"{columns.width}. Choose the environment, and the options, that it was trained with."
        )
    encode = one.take if numbers == columns.width else columns.one_hot
    one.take = lambda rows: encode(rows[:, start : start + columns.width])
    return one
