"""Values from a file, each refused unless it is of the kind that the program expects."""

from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.steps import Box

_FARTHEST = 1e9


def text(value: Any) -> str:
    """Half of a surrogate pair, which no file or font can hold, becomes a question mark."""
    if not isinstance(value, str):
        raise ValueError(f"{value!r:.40} is not text")
    return value.encode(errors="replace").decode()


def whole(value: Any, below: int = 2**63) -> int:
    if not isinstance(value, int) or not 0 <= value < below:
        raise ValueError(f"{value!r:.40} is not a whole number below {below:,}")
    return int(value)


def wholes(values: Any, below: int) -> tuple[int, ...]:
    return tuple(whole(value, below) for value in values)


def array(values: Any, count: int | None = None, finite: bool = True) -> Array:
    row = np.array(values)
    if row.ndim != 1 or row.dtype.kind not in "biuf" or count not in (None, len(row)):
        raise ValueError(f"{values!r:.40} is not a list of {count or 'some'} numbers")
    if finite and not np.isfinite(row).all():
        raise ValueError(f"{values!r:.40} is not finite")
    return row.astype(float)


def box(values: Any) -> Box:
    left, top, right, bottom = values
    if not all(abs(edge) < _FARTHEST for edge in values):
        raise ValueError(f"{values!r:.40} is not a place on a frame")
    return left, top, right, bottom
