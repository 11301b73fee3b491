"""The causes in a picture are the things in it. Each is either there or erased."""

from collections.abc import Iterator, Sequence

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.environments.alternatives import Contrast, Edits, round_edits
from butfor.core.environments.domain import Ghost
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.pictures.editing import ERASED, THERE
from butfor.core.environments.pictures.observer import THING_WORDS
from butfor.core.explain.space import CauseSpace
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Box, Region, Step, Thing

GONE = "erased"
OTHER_MEMORIES = 4
"""Each one multiplies the pictures that the agent must be shown."""
_ERASING = 0.5  # how large a change it seems, beside those in `Edits.sizes`


class Things(CauseSpace):
    """The features are any numbers beside the pictures, then the things, then the user's boxes."""

    is_picture = True

    def __init__(self, domain: PictureDomain, step: Step, boxes: Sequence[Box] = ()) -> None:
        self._domain, self.step, self._first = domain, step, len(domain.numbers)
        self.canvas = canvas = domain.canvas(step, boxes)
        numbers = domain.features[: self._first]
        things = (Feature(thing.name, [ERASED], words=THING_WORDS) for thing in canvas.things)
        self.features, self.groups = (*numbers, *things), {}
        self.values = np.r_[step.state[: self._first], np.full(len(canvas.things), THERE)]
        # A thing has no pixels if a what-if has erased it, or if it is wholly under a box.
        count = len(canvas.things) + 1
        sizes = sum(np.bincount(owners[owners > 0], minlength=count) for owners in canvas.owners)
        hidden = np.flatnonzero(np.ravel(sizes)[1:] == 0) + self._first
        self.absent = tuple(hidden.tolist()) if len(hidden) < len(self.features) else ()

    def thing(self, feature: int) -> Thing | None:
        return self.canvas.things[feature - self._first] if feature >= self._first else None

    def replacements(self, setup: Setup) -> Array:
        remembers = self.step.context.memory is not None
        count = len(setup.visited) if self._first or remembers else 1
        rows = np.full(
            (count if self._first else min(count, OTHER_MEMORIES), len(self.values)), ERASED
        )
        rows[:, : self._first] = setup.background[: len(rows), : self._first]
        return rows

    def replacements_in_words(self, count: int) -> str:
        numbers = f", and the numbers of {super().replacements_in_words(count)}"
        return "the same picture with things erased" + numbers * bool(self._first)

    def shown(self, rows: Array) -> Array:
        return self._domain.shown(self.canvas, rows)

    def why_impossible(self, values: Array) -> str:
        return "a picture cannot be typed. Leave the baseline out"

    def label(self, name: str, first: int, *, keep_name: bool) -> tuple[str, int, Region | None]:
        thing = self.thing(first)
        return name, thing.colour if thing else first, self._region(first)

    def fact(self, feature: int, values: Array) -> tuple[str, str]:
        if (thing := self.thing(feature)) is None:
            return self._domain.fact(feature, values, self.step.scene)
        value = values[feature]
        return thing.name, "" if value == THERE else GONE if value == ERASED else "elsewhere"

    def aside(self, said: tuple[int, ...], all_said: tuple[int, ...]) -> str:
        thing = self.thing(said[0])
        return thing.about if thing else ""

    def ghosts(self, values: Array) -> list[Ghost]:
        erased = [f for f in range(self._first, len(values)) if values[f] == ERASED]
        return [Ghost(region, region.box) for region in filter(None, map(self._region, erased))]

    def edits(self, features: Sequence[int], visited: Array) -> Iterator[Edits]:
        for feature in features:
            if feature < self._first:
                yield round_edits(self.features[feature], feature, self.values, visited[:, feature])
            else:
                state = self.values.copy()
                state[feature] = ERASED
                yield Edits((feature,), state[None], np.array([_ERASING]))

    def contrast(self, features: tuple[int, ...], values: Array) -> Contrast | None:
        return Contrast(*self.fact(features[0], values)) if self.thing(features[0]) else None

    def _region(self, feature: int) -> Region | None:
        thing, scene, picture = self.thing(feature), self.step.scene, self._domain.pictures[0]
        if thing is None or feature - self._first < len(self.canvas.sight.things):
            return scene.region_of(feature)
        if not (picture.is_frame and scene.picture):
            return None
        left, top, right, bottom = thing.box * np.tile(np.divide(scene.size, picture.size), 2)
        return Region(thing.name, (left, top, right, bottom), (feature,), thing.colour)
