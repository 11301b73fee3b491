"""What an agent sees in a step's pictures, laid out for a person to look at."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.pictures.editing import ERASED
from butfor.core.environments.pictures.picture import Picture
from butfor.core.present.answers import Answer
from butfor.core.steps import Box, Step, Thing

_SOLID = 0.5  # the share of its box that a thing must fill for the box to stand for it


@dataclass(frozen=True, eq=False)
class Mark:
    """A thing in an upright picture."""

    thing: Thing
    feature: int
    box: Box
    owners: Array
    """Frames x height x width, in which its pixels have its `number`."""
    number: int
    is_users: bool
    nameless: bool
    """Whether no family knows it, so that its name says nothing of how it looks."""
    erased: bool = False

    @cached_property
    def trail(self) -> Array:
        """Its pixels in any frame of a stack."""
        return np.asarray((self.owners == self.number).any(axis=0))

    @cached_property
    def mask(self) -> Array:
        """Its pixels in the newest frame that has any."""
        masks = (frame == self.number for frame in self.owners[::-1])
        return np.asarray(next((mask for mask in masks if mask.any()), self.trail))

    @property
    def gone(self) -> bool:
        return self.erased or not self.trail.any()

    @cached_property
    def solid(self) -> bool:
        left, top, right, bottom = self.box
        return bool(self.mask.sum() > _SOLID * (right - left) * (bottom - top))


@dataclass(frozen=True, eq=False)
class Seen:
    """The newest frame of one picture, the right way up."""

    picture: Picture
    observation: Array
    marks: tuple[Mark, ...]

    @property
    def size(self) -> tuple[int, int]:
        width, height = self.picture.size
        return (height, width) if self.picture.turned else (width, height)

    @cached_property
    def pixels(self) -> Array:
        pixels = self.picture.rgb(self.observation)
        return np.ascontiguousarray(pixels.swapaxes(0, 1)) if self.picture.turned else pixels

    @property
    def has_codes(self) -> bool:
        return self.picture.finder.has_codes

    @property
    def words(self) -> list[tuple[int, int, str]]:
        """A column, a row and what to write there, where a cell's colour does not say enough."""
        return self.picture.finder.cell_words(self.picture.of(self.observation)[-1])

    def caption(self, title: str) -> str:
        frames = self.picture.frames
        stack = f"newest of {frames}" * (frames > 1)
        notes = ", ".join(filter(None, (self.picture.name, "codes" * self.has_codes, stack)))
        return f"{title} ({notes})" if notes else title

    def turn(self, box: Box) -> Box:
        """From the observation's columns and rows to those shown, or back."""
        return _turned(box, self.picture)


@lru_cache(8)
def seen_at(domain: Domain, step: Step, boxes: tuple[Box, ...] = ()) -> tuple[Seen, ...]:
    """One for each picture of the observation, and so none for an agent that sees only numbers."""
    if not isinstance(domain, PictureDomain):
        return ()
    canvas, views = domain.canvas(step, boxes), []
    for place, (picture, owners) in enumerate(zip(domain.pictures, canvas.owners, strict=True)):
        upright = owners.swapaxes(1, 2) if picture.turned else owners
        covered = (
            np.setdiff1d(canvas.sight.owners[place][owners > len(canvas.sight.things)], owners)
            if boxes
            else ()
        )
        found, known = len(canvas.sight.things), bool(picture.finder.lasting)
        marks = tuple(
            Mark(
                *(thing, len(domain.numbers) + n, _turned(thing.latest, picture), upright, n + 1),
                is_users=n >= found,
                nameless=n >= found or not (known or thing.place),
            )
            for n, thing in enumerate(canvas.things)
            if thing.picture == place and n + 1 not in covered
        )
        views.append(Seen(picture, step.observation, marks))
    return tuple(views)


def seen_in(answer: Answer) -> tuple[Seen, ...]:
    return seen_at(*answer.whole, answer.explanation.question.boxes)


@lru_cache(2)
def seen_instead(answer: Answer) -> tuple[Seen, ...]:
    """The pictures of the but-for example, made by the call that made them for the agent."""
    assert answer.example is not None
    state = answer.example.state
    observation = answer.space.shown(state[None])[0]
    return tuple(
        Seen(
            view.picture,
            observation,
            tuple(replace(mark, erased=state[mark.feature] == ERASED) for mark in view.marks),
        )
        for view in seen_in(answer)
    )


def split_after(sentence: str, names: Collection[str]) -> Sequence[tuple[str, str]]:
    """Cut a sentence after each of these names. Each piece comes with its name, or with ""."""
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    parts = re.split(rf"(?<!\w)({longest_first})(?!\w)", sentence) if names else [sentence]
    named = zip(parts[::2], [*parts[1::2], ""], strict=True)
    return [(before + name, name) for before, name in named]


def _turned(box: Box, picture: Picture) -> Box:
    left, top, right, bottom = box
    return (top, left, bottom, right) if picture.turned else box
