"""Observations as flat rows of numbers, the form in which agents take them.

A Box is flattened in C order, a Discrete is its value (never one-hot), and the parts of a Tuple
or Dict follow one another in the space's own order.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from butfor.core.arrays import Array
from butfor.core.errors import ButforError

_LEAVES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def leaves(space: Space[Any], path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each simple part of a space, with the keys that lead to it."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, part in parts:
            yield from leaves(part, (*path, key))
    elif isinstance(space, _LEAVES):
        yield path, space
    else:
        raise ButforError(
            f"{type(space).__name__} observations are not supported. "
            "Use Box, Discrete, MultiDiscrete, MultiBinary, Tuple or Dict."
        )


def width(space: Space[Any]) -> int:
    return sum(int(np.prod(leaf.shape)) for _, leaf in leaves(space))


def bounds(leaf: Any) -> tuple[Array, Array]:
    """The least and greatest values of a simple part, in its shape."""
    if isinstance(leaf, spaces.Box):
        return leaf.low, leaf.high
    if isinstance(leaf, spaces.MultiBinary):
        return np.zeros(leaf.shape), np.ones(leaf.shape)
    low = np.asarray(leaf.start)
    return low, low + (leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec) - 1


def row_bounds(space: Space[Any]) -> Array:
    """Two rows: each column's least value, and its greatest."""
    return np.hstack([np.reshape(bounds(leaf), (2, -1)) for _, leaf in leaves(space)]).astype(float)


def counted(space: Space[Any]) -> Array:
    """Which columns hold whole numbers."""
    return np.hstack([np.full(width(leaf), leaf.dtype.kind != "f") for _, leaf in leaves(space)])


def flatten(space: Space[Any], observation: Any) -> Array:
    """One raw observation as a row."""
    if isinstance(space, _LEAVES):
        row = np.array(observation, float)
        return row if row.ndim == 1 else row.ravel()
    parts = []
    for path, _ in leaves(space):
        part = observation
        for key in path:
            part = part[key]
        parts.append(np.asarray(part, float).ravel())
    return np.concatenate(parts)


def unflatten(space: Space[Any], row: Array) -> Any:
    """A row as the raw observation that the environment would give."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = list(space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces)
        pieces = np.split(row, np.cumsum([width(part) for part in parts])[:-1])
        values = tuple(unflatten(part, piece) for part, piece in zip(parts, pieces, strict=True))
        if isinstance(space, spaces.Dict):
            return dict(zip(space.spaces, values, strict=True))
        return values
    if isinstance(space, spaces.Discrete):
        return int(row[0])
    return row.astype(space.dtype).reshape(space.shape or ())
