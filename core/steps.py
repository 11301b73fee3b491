"""What playing yields: immutable steps, each with the scene in which it was decided."""

import io
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntFlag
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from butfor.core.arrays import Array

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in the frame's pixels."""

Action = int | tuple[float, ...]

MOST_INFO, _LONGEST_LIST, _LARGEST = 100, 4, 1e38


@dataclass(frozen=True)
class Region:
    """A thing on the frame. Its name and colour stay with it from step to step."""

    name: str
    box: Box
    features: tuple[int, ...] = ()
    """The features that describe it. With none, the agent cannot see it."""
    colour: int = 0
    tag: str = ""
    """A few letters that are always shown beside it."""


@dataclass(frozen=True)
class Thing:
    """Something in a picture that the agent sees. Boxes are in that picture's columns and rows."""

    name: str
    box: Box
    """Round all of its pixels, in every frame of a stack."""
    latest: Box
    """Round those in the newest frame that has any."""
    colour: int = 0
    picture: int = 0
    about: str = ""
    """A few words on how it looks or where it is: "red, at the top left"."""
    place: Box | None = None
    """Its box on the environment's frame, if that does not follow from `latest`."""
    tag: str = ""


@dataclass(frozen=True, eq=False)
class Sight:
    """The things in an observation. The arrays are one for each of its pictures."""

    things: tuple[Thing, ...]
    owners: tuple[Array, ...]
    """Frames x height x width: 0, or 1 more than the place of the pixel's thing."""
    behind: tuple[Array | None, ...]
    """What is behind each pixel that has an owner. None if it is the picture's backdrop."""


@dataclass(frozen=True)
class Card:
    """A playing card that the environment holds but does not draw."""

    box: Box
    face: str


@dataclass(frozen=True)
class Scene:
    picture: bytes = b""
    """Lossless WebP; empty if the environment cannot render."""
    size: tuple[int, int] = (0, 0)
    regions: tuple[Region, ...] = ()
    cards: tuple[Card, ...] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that the environment's domain needs beyond the observation.

    Labels stay off any boxes under "keep_clear".
    """

    @classmethod
    def of(cls, frame: Array | None, **details: Any) -> "Scene":
        if frame is None:
            return cls()
        packed = io.BytesIO()
        Image.fromarray(frame).save(packed, "WEBP", lossless=True, method=1, quality=0)
        return cls(packed.getvalue(), (frame.shape[1], frame.shape[0]), **details)

    def region_of(self, feature: int) -> Region | None:
        return next((region for region in self.regions if feature in region.features), None)


@dataclass(frozen=True)
class Ending:
    scene: Scene
    text: str
    crashed: bool = False


class Moment(IntFlag):
    """Why a step is worth a look. The values are stored in recordings."""

    ENDING = 1
    CRASH = 2
    CLOSE_CALL = 4
    HIGH_STAKES = 8
    FAILURE = 16


FAILURES = Moment.CRASH | Moment.FAILURE
"""A version 1 recording marks only its crashes."""
KEY_MOMENTS = FAILURES | Moment.CLOSE_CALL | Moment.HIGH_STAKES


class Draw(NamedTuple):
    """The luck of one decision, for an agent that acts by chance."""

    seed: tuple[int, ...] = ()
    """The episode's seed, the step, and in a branch its luck. Empty if no step was played."""
    temperature: float = 0.0
    """Above 0, a continuous action is sampled."""

    def generator(self) -> "np.random.Generator":
        """Its numbers are unrelated to those that an environment gets from the same seed."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(1,)))


NO_DRAW = Draw()
UNPLAYED = -1
"""The seed of a step that belongs to no episode."""


class Context(NamedTuple):
    """What a decision depends on besides the observation. With it, any agent is a plain function.

    Each array is one row, or else a row for each of a batch of observations.
    """

    memory: Array | None = None
    """What the agent had kept from earlier steps."""
    mask: Array | None = None
    """Whether each action was allowed."""
    mask_follows: bool = False
    """Whether every state's mask is known. If not, imagined states keep this one."""

    def after(self, observations: Array) -> Array:
        """The observations with this context in further columns. `Agent.unpack` parts them."""
        extra = [part for part in (self.memory, self.mask) if part is not None]
        if observations.dtype == np.uint8:  # pictures stay bytes
            extra = [np.ascontiguousarray(part).view(np.uint8) for part in extra]
        return np.concatenate([observations, *extra], axis=-1) if extra else observations


NO_CONTEXT = Context()


@dataclass(frozen=True, eq=False)
class Step:
    """One decision. Everything up to `scene` was captured before the action was taken."""

    seed: int
    index: int
    """Counted from 0 within the episode."""
    observation: Array
    state: Array
    """The observation as feature values."""
    scores: Array
    action: Action
    scene: Scene
    probabilities: Array | None = None
    """Present when the action was drawn from them."""
    unavailable: tuple[int, ...] = ()
    reward: float = 0.0
    motion: Sequence[Scene] = ()
    """Evenly timed scenes between this decision and the next."""
    ending: Ending | None = None
    moments: Moment = field(default=Moment(0))
    context: Context = NO_CONTEXT
    unmasked: Array | None = None
    """Under a mask: the policy's own scores, before the mask ruled any action out."""
    failure: str = ""
    """The failure that the action led to. The episode may go on after one."""
    sight: Sight | None = None
    """For an observation with pictures, which is a row of bytes."""
    terms: Mapping[str, float] = field(default_factory=dict)
    """The reward, term by term. A term that paid nothing may be left out."""
    info: Mapping[str, float] = field(default_factory=dict)
    """The numbers in the `info` that came with the reward."""
    value: float | None = None
    """The agent's estimate of the return from here, if it has one."""

    @property
    def draw(self) -> Draw:
        """The agent's luck at this step. Every state that is imagined in its place shares it."""
        return NO_DRAW if self.seed == UNPLAYED else Draw((self.seed, self.index))

    @property
    def forbidden(self) -> tuple[int, ...]:
        """The actions that the mask ruled out."""
        mask = self.context.mask
        return () if mask is None else tuple(np.flatnonzero(~mask).tolist())


def numbers_in(info: Mapping[Any, Any]) -> dict[str, float]:
    """The first few numbers of an `info`, with those of its inner tables and short lists."""
    found: dict[str, Any] = {}
    for key, entry in info.items():
        if isinstance(entry, Mapping):
            found |= {f"{key}.{inner}": one for inner, one in entry.items()}
        elif isinstance(entry, np.ndarray) and entry.size == 1:
            found[str(key)] = entry.item()
        elif isinstance(entry, list | tuple) or getattr(entry, "ndim", 0) == 1:
            short = len(entry) <= _LONGEST_LIST and key != "action_mask"
            found |= {f"{key}[{place}]": one for place, one in enumerate(entry if short else ())}
        else:
            found[str(key)] = entry
    numbers = (name for name, one in found.items() if isinstance(one, Real | np.bool_))
    fitting = ((name, float(found[name])) for name in numbers if -_LARGEST < found[name] < _LARGEST)
    return dict(islice(fitting, MOST_INFO))


def in_brief(observation: Array) -> Array:
    """Enough of an observation to tell it from others. For pictures, that is a checksum."""
    if observation.dtype != np.uint8:
        return observation
    return np.array([zlib.crc32(observation.tobytes())], float)
