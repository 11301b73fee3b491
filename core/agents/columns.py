"""The columns of a flattened observation, and conversions between rows and raw observations."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from butfor.core.arrays import Array
from butfor.core.environments.byte_rows import MAX_FEATURES, is_picture
from butfor.core.environments.spaces import counted, leaves, row_bounds, width

_WIDEST_SAMPLED_RANGE = 1e6


class Columns:
    def __init__(self, space: Space[Any]) -> None:
        parts = [leaf for _, leaf in leaves(space)]
        categories = [isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete) for leaf in parts]
        self.categorical = np.repeat(categories, [width(leaf) for leaf in parts])
        (self.low, self.high), self.whole = row_bounds(space), counted(space)
        self.width = len(self.low)
        self.encoded_widths = np.where(self.categorical, self.high - self.low + 1, 1).astype(int)
        self.encoded_width = int(self.encoded_widths.sum())

    def same_categories(self, other: "Columns") -> bool:
        chosen = self.categorical
        return (
            np.array_equal(chosen, other.categorical)
            and np.array_equal(self.low[chosen], other.low[chosen])
            and np.array_equal(self.high[chosen], other.high[chosen])
        )

    def offsets(self, rows: Array, chosen: Array) -> Array:
        """The chosen columns as whole numbers counted from their lowest value."""
        if rows.ndim != 2 or rows.shape[1] != self.width:
            raise ValueError(f"it takes rows of {self.width} numbers, not shape {rows.shape}.")
        values, low, high = rows[:, chosen], self.low[chosen], self.high[chosen]
        valid = (values >= low) & (values <= high) & (values == np.rint(values))
        if not valid.all():
            row, column = np.argwhere(~valid)[0]
            raise ValueError(
                f"{values[row, column]:g} is not a whole number from {low[column]:g} to "
                f"{high[column]:g}, as its observations are."
            )
        offsets: Array = (values - low).astype(np.intp)
        return offsets

    def one_hot(self, rows: Array) -> Array:
        """Encode the categorical columns one-hot, as Gymnasium's `flatten` does."""
        rows, chosen = np.asarray(rows), self.categorical
        if not chosen.any():
            return rows
        starts = np.cumsum(self.encoded_widths) - self.encoded_widths
        ones = starts[chosen] + self.offsets(rows, chosen)
        encoded = np.zeros((len(rows), self.encoded_width), np.float32)
        np.put_along_axis(encoded, ones, 1, axis=1)
        encoded[:, starts[~chosen]] = rows[:, ~chosen]
        return encoded

    def examples(self, count: int) -> Array:
        """Random rows within the bounds, for trying an agent out. The seed is fixed."""
        random = np.random.default_rng(0)
        if (self.whole & (self.low == 0) & (self.high == 255)).all() and self.width > MAX_FEATURES:
            return random.integers(256, size=(count, self.width), dtype=np.uint8)
        rows = np.clip(random.normal(size=(count, self.width)), self.low, self.high)
        bounded = (self.low > -_WIDEST_SAMPLED_RANGE) & (self.high < _WIDEST_SAMPLED_RANGE)
        low, high = self.low[bounded], (self.high + self.whole)[bounded]
        rows[:, bounded] = random.uniform(low, high, (count, len(low)))
        return np.where(self.whole, np.floor(rows), rows)


def as_rows(space: Space[Any] | None, observations: Any) -> Array:
    """A batch of raw observations as rows. Pictures may have their channels first or last."""
    is_numbers = isinstance(observations, np.ndarray) and observations.dtype != object
    if isinstance(space, spaces.Dict | spaces.Tuple) and not is_numbers:
        parts = space.spaces if isinstance(space, spaces.Dict) else dict(enumerate(space))
        if not isinstance(observations, dict):
            observations = {key: [one[key] for one in observations] for key in parts}
        return np.hstack([as_rows(part, observations[key]) for key, part in parts.items()])
    is_single = is_numbers and observations.dtype == np.float32  # as networks want it
    batch = observations if is_single else np.asarray(observations, float)
    if space is not None and len(space.shape or ()) == 3 == batch.ndim - 1:
        turns = batch, np.moveaxis(batch, 3, 1), np.moveaxis(batch, 1, 3)
        batch = {turned.shape[1:]: turned for turned in reversed(turns)}[space.shape or ()]
    return batch.reshape(len(batch), -1 if space is None else width(space))


def as_batch(space: Space[Any], rows: Array) -> Any:
    """Rows as a batch of raw observations: a dict of arrays for a Dict, else one array."""
    if isinstance(space, spaces.Dict):
        pieces = np.split(rows, np.cumsum([width(part) for part in space.values()])[:-1], axis=1)
        return {key: as_batch(space[key], x) for key, x in zip(space.spaces, pieces, strict=True)}
    if isinstance(space, spaces.Tuple):
        return rows.astype(int) if counted(space).all() else rows
    typed = rows.astype(space.dtype, copy=False)
    if typed is not rows and typed.dtype.kind != "f" and not np.array_equal(typed, rows):
        typed = rows.astype(np.float32)  # Once normalised, whole numbers are whole no longer.
    return typed.reshape(len(rows), *space.shape or ())


def channels_first(space: Space[Any]) -> Space[Any]:
    """The space with the channels of each picture moved from last to first, as torch wants."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, channels_first(part)) for key, part in space.items()])
    if not (isinstance(space, spaces.Box) and is_picture(space) and len(space.shape) == 3):
        return space
    if space.shape[0] < space.shape[2] and space.shape[0] != space.shape[1]:
        return space
    low, high = (np.moveaxis(end, 2, 0) for end in (space.low, space.high))
    return spaces.Box(low, high, dtype=low.dtype.type)


def rearranging(given: Space[Any], wanted: Space[Any]) -> Callable[[Array], Array]:
    """A function from rows of one space to another's, whose keys or channels are in other order."""
    ends = np.cumsum([width(leaf) for _, leaf in leaves(given)])
    places = {path: (leaf, end) for (path, leaf), end in zip(leaves(given), ends, strict=True)}
    moves = [(*places[path], leaf.shape) for path, leaf in leaves(wanted)]

    def rearrange(rows: Array) -> Array:
        pieces = []
        for leaf, end, shape in moves:
            piece = rows[:, end - math.prod(shape) : end]
            if shape != leaf.shape:
                piece = np.moveaxis(piece.reshape(-1, *leaf.shape), 3, 1).reshape(piece.shape)
            pieces.append(piece)
        return np.hstack(pieces)

    return rearrange
