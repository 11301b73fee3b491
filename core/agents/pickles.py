"""Reads pickles without running them: every class and function named becomes a plain record.

Not even NumPy's constructors are called. Arrays are rebuilt from their recorded bytes.
"""

import io
import itertools
import pickle
from typing import Any, ClassVar, Self

import numpy as np

from butfor.core.arrays import Array


class Record:
    """The data that a pickle holds for one object. Each name that it imports gets a subclass."""

    module: ClassVar[str]
    name: ClassVar[str]
    arguments: tuple[Any, ...]
    entries: dict[Any, Any]
    state: Any = None

    def __new__(cls, *arguments: Any, **_: Any) -> Self:
        record = super().__new__(cls)
        record.arguments, record.entries = arguments, {}
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def __call__(self, *arguments: Any) -> Self:
        return type(self)(*arguments)

    def extend(self, items: Any) -> None:
        self.entries.update(enumerate(items, len(self.entries)))


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type("Record", (Record,), {"module": module, "name": name})

    def persistent_load(self, reference: Any) -> Any:
        return reference


def unpickle(data: bytes) -> Any:
    return _Unpickler(io.BytesIO(data)).load()


def as_plain(value: Any, most: int = 1_000_000) -> Any:
    """Turn the records of dicts, deques, arrays and NumPy's numbers into the things themselves.

    A small pickle can name one list many times over, so it may hold at `most` so many items.
    """
    items = itertools.count()

    def plain(value: Any) -> Any:
        if next(items) > most:
            raise OverflowError(f"it holds over {most:,} items")
        if isinstance(value, dict):
            return {plain(key): plain(entry) for key, entry in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(plain, value))
        if not isinstance(value, Record):
            return value
        if value.name in ("scalar", "_frombuffer", "_reconstruct"):
            if isinstance(value.state, tuple) and isinstance(objects := value.state[-1], list):
                return plain(objects if value.state[1] else objects[0])
            return _as_array(value)[()]
        return plain(value.entries) if value.module == "collections" or value.entries else value

    return plain(value)


def _as_array(record: Record) -> Array:
    if record.name == "scalar":
        (dtype, data), shape, order = record.arguments, (), "C"
    elif record.name == "_frombuffer":
        data, dtype, shape, order = record.arguments[:4]
    else:
        _, shape, dtype, fortran, data = record.state
        order = "F" if fortran else "C"
    if isinstance(data, Record):  # Protocol 2 writes bytes as text to be encoded.
        data = data.arguments[0].encode("latin1")
    dtype = np.dtype(str(dtype.arguments[0])).newbyteorder(dtype.state[1])
    if dtype.kind not in "biuf":
        raise ValueError(f"{dtype} is not a type of number")
    return np.frombuffer(data, dtype).reshape(shape, order="F" if order == "F" else "C")
