"""One picture in an observation: where its pixels lie, and what is usually in it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.registry import part_for
from butfor.core.steps import Box, Scene

MOST_THINGS = 24
"""At one step, in all of its pictures."""


@dataclass(frozen=True, eq=False)
class Picture:
    """Plain data, which a recording stores."""

    name: str
    """Its key, if the observation has several pictures."""
    start: int
    """Its first byte in an observation's row."""
    shape: tuple[int, ...]
    dtype: str
    frames: int = 1
    """How many it stacks. The oldest comes first."""
    turned: bool = False
    """Whether its rows run from left to right, so that it must be transposed to be looked at."""
    players: str = "objects"
    """How things are found in it: the name of a `Finder`."""
    is_frame: bool = False
    """Whether it is the whole of the environment's frame, perhaps resized or made grey."""
    limits: tuple[float, float] = (0.0, 255.0)
    """The least and greatest values that were seen in it."""
    backdrop: Array | None = None
    """Height x width x channels: how it looks with no things in it."""
    cast: tuple[tuple[float, ...], ...] = ()
    """The looks of the things that were met in play. A thing's letter is its place here."""
    camera: tuple[float, ...] = ()
    """If it follows the agent: the agent's row and column, and the pixels in a metre."""

    @cached_property
    def finder(self) -> "Finder":
        return part_for(Finder, self.players)()

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape) * np.dtype(self.dtype).itemsize)

    @property
    def channels_first(self) -> bool:
        first, middle, last = self.shape[-3:] if len(self.shape) > 2 else (1, *self.shape)
        return first != middle and (middle == last or first < last)

    @property
    def size(self) -> tuple[int, int]:
        """Its width and height, as the observation's own columns and rows."""
        flat = len(self.shape) == 2
        height, width = self.shape[-2:] if flat or self.channels_first else self.shape[-3:-1]
        return width, height

    def of(self, observation: Array) -> Array:
        """Frames x height x width x channels. It is a view, so writing to it edits the row."""
        return self.arranged(observation[self.span].view(self.dtype))

    def arranged(self, numbers: Array) -> Array:
        """A view of one number for each of the picture's own, as `of` gives them."""
        width, height = self.size
        if len(self.shape) > 2 and self.channels_first:
            return np.moveaxis(numbers.reshape(self.frames, -1, height, width), 1, -1)
        if len(self.shape) == 3:
            return np.moveaxis(numbers.reshape(height, width, self.frames, -1), 2, 0)
        return numbers.reshape(self.frames, height, width, -1)

    def rgb(self, observation: Array) -> Array:
        """The newest frame, as height x width x 3 bytes. It is not transposed if `turned`."""
        pixels = self.of(observation)[-1]
        if self.finder.has_codes:
            return self.finder.colours(pixels)
        if self.dtype != "uint8":
            low, high = self.limits
            pixels = ((pixels - low) * (255 / (high - low or 1))).clip(0, 255)
        if pixels.shape[2] != 3:
            pixels = np.repeat(pixels.mean(axis=2, keepdims=True), 3, axis=2)
        return np.ascontiguousarray(pixels, np.uint8)


class Found(NamedTuple):
    """A thing as a finder reports it."""

    name: str
    mask: Array
    """Frames x height x width: its pixels."""
    colour: int
    about: str = ""
    """If its name says nothing, a few words on how it looks and where it is."""
    place: Box | None = None
    """Its box on the environment's frame, if that does not follow from its pixels."""
    tag: str = ""
    behind: Array | None = None
    """What shows when it is erased, if not the backdrop. It is broadcast over the frames."""


Places = Mapping[int, Sequence[float]]
"""Where the members of the cast were a step ago, as shares of the picture's width and height."""


class Finder:
    """One way to find the things in a picture. The plain one finds none, so tiles stand in."""

    name: ClassVar = "tiles"
    """A `Picture` stores this."""
    causes: ClassVar = "tiles"
    """After "its causes are"."""
    lasting: ClassVar[tuple[str, ...]] = ()
    """The things that move about, if they have names that mean the same in every episode."""
    has_codes: ClassVar = False
    """Whether each pixel is a cell's code, and not a colour."""

    @classmethod
    def handles(cls, name: str) -> bool:
        return bool(name == cls.name)

    def role(self, scene: Scene) -> str:
        """What the agent is in the picture, after "The agent"."""
        return ""

    def backdrop(self, picture: Picture, frames: Array) -> Array | None:
        """How the picture looks with no things in it. With None, it is the frames' median."""
        if not self.has_codes:
            return None
        return plain_backdrop(frames)  # A median of codes may be no valid cell.

    def find(self, picture: Picture, frames: Array, last: Places) -> list[Found]:
        return []

    def colours(self, codes: Array) -> Array:
        """Codes are not colours, so each kind of cell is given one."""
        kinds = (codes.astype(np.int64) * (1 + 7 * np.arange(codes.shape[2]))).sum(axis=2)
        return np.asarray(kinds[..., None] * (97, 173, 233) % 256, np.uint8)

    def cell_words(self, codes: Array) -> list[tuple[int, int, str]]:
        """A column, a row and what to write there, where a cell's colour does not say enough."""
        return []


def plain_backdrop(frames: Array) -> Array:
    """The commonest pixel, everywhere."""
    pixel = commonest(frames.reshape(-1, frames.shape[3])[:: 1 + frames.size // 10**6])
    return np.tile(pixel, (*frames.shape[1:3], 1))


def box_of(mask: Array) -> Box:
    """The box round the true pixels of height x width. Its right and bottom are just past them."""
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def commonest(pixels: Array) -> Array:
    """The most frequent of rows of channel values."""
    pixels = np.ascontiguousarray(pixels)
    whole = pixels.view(f"V{pixels.shape[1] * pixels.itemsize}")[:, 0]
    _, first, counts = np.unique(whole, return_index=True, return_counts=True)
    found: Array = pixels[first[counts.argmax()]]
    return found
