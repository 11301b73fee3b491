"""Any environment whose observation has a picture in it."""

import copy
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
from PIL import Image

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.environments.description import Description
from butfor.core.environments.domain import Domain
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.pictures.editing import ERASED, THERE
from butfor.core.environments.pictures.finding import Objects, find_things, sight_of, studied
from butfor.core.environments.pictures.picture import MOST_THINGS, Found, Picture, box_of
from butfor.core.environments.plain.observer import (
    PlainObserver,
    feature_for,
    leaf_columns,
)
from butfor.core.environments.world import World
from butfor.core.errors import ButforError
from butfor.core.steps import Box, Region, Scene, Step, Thing

THING_WORDS = {THERE: "there", ERASED: "erased"}
_TRIAL_STEPS = 6
_SAME_VIEW = 0.9  # the correlation between a picture and the frame, made grey and as small


class PictureObserver(PlainObserver):
    domain_type = PictureDomain
    needs_whole_survey = True

    def __init__(self, world: World, description: Description | None = None) -> None:
        super().__init__(world, description)
        if world.own_actions and (known := self.action_names()) and not self._description.actions:
            self._description = copy.copy(self._description)
            self._description.actions = known
        self._last: tuple[tuple[int, int], list[dict[int, tuple[float, float]]]] = (0, -2), []
        """The seed and index of the last step that was looked at, and its things' places."""
        self.pictures = self._tried_out()

    @classmethod
    def handles(cls, world: World) -> bool:
        return world.byte_rows is not None

    def action_names(self) -> Sequence[str]:
        """Those of the unwrapped environment, if the family knows them."""
        return ()

    def finder_for(self, picture: Picture) -> str:
        """The name of the `Finder` for one of the pictures."""
        return Objects.name

    def domain(self, visited: Array) -> PictureDomain:
        world, description = self.world, self._description
        assert world.byte_rows
        others = [piece for piece in world.byte_rows.pieces if not piece.is_picture]
        columns = [column for one in others for column in leaf_columns(one.path, one.space)]
        if len(description.features) not in (0, len(columns)):
            raise ButforError(
                f"The description lists {len(description.features)} features, but there are "
                f"{len(columns)} numbers beside the picture. Describe each of those, in order."
            )
        played = [row for one in others for row in visited[:, one.start : one.stop].view(float).T]
        described = description.features or [{}] * len(columns)
        places = (
            Feature(f"thing {n + 1}", THING_WORDS, "", THING_WORDS) for n in range(MOST_THINGS)
        )
        domain = self.with_actions(
            (*map(feature_for, columns, described, played), *places),
            surveyed=len(visited),
            pictures=tuple(
                studied(picture, np.array([picture.of(row)[-1] for row in visited]))
                for picture in self.pictures
            ),
            numbers=tuple(byte for one in others for byte in range(one.start, one.stop, 8)),
        )
        assert isinstance(domain, PictureDomain)
        return domain

    def scene(self) -> Scene:
        """If the environment draws nothing, what the agent sees stands in."""
        frame = self._frame()
        return Scene.of(self.pictures[0].rgb(self.world.observation) if frame is None else frame)

    def look(self, domain: Domain, step: Step) -> Step:
        assert isinstance(domain, PictureDomain)
        found = self.find(domain, step)
        sight, regions = sight_of(domain.pictures, step.observation, found), []
        for feature, thing in enumerate(sight.things, len(domain.numbers)):
            if step.scene.picture and (box := _on_frame(thing, domain.pictures, step.scene)):
                regions.append(Region(thing.name, box, (feature,), thing.colour, thing.tag))
        return replace(step, sight=sight, scene=replace(step.scene, regions=tuple(regions)))

    def find(self, domain: PictureDomain, step: Step) -> list[list[Found]]:
        """The things in each picture. Where two look alike, the nearer to its last place wins."""
        when, places = self._last
        if when not in ((step.seed, step.index - 1), (step.seed, step.index)):
            places = [{} for _ in domain.pictures]
        pairs = zip(domain.pictures, places, strict=True)
        found = [find_things(picture, step.observation, last) for picture, last in pairs]
        for picture, some, last in zip(domain.pictures, found, places, strict=True):
            for one in (one for one in some if picture.cast and one.tag and one.mask[-1].any()):
                across, down = np.reshape(box_of(one.mask[-1]), (2, 2)).mean(axis=0) / picture.size
                last[one.colour] = across, down
        self._last = (step.seed, step.index), places
        return found

    def put(self, domain: Domain, state: Array) -> bool:
        return False

    def _tried_out(self) -> tuple[Picture, ...]:
        """Play a few steps, to see which pictures are stacks and which show the frame."""
        world, rows, frame = self.world, list[Array](), None
        assert world.byte_rows
        actions = copy.deepcopy(world.env.action_space)
        actions.seed(0)
        with suppress(Exception):  # It will fail again in plain view, with its seed and step.
            world.reset(0)
            rows.append(world.observation)
            for _ in range(_TRIAL_STEPS):
                with world.luck or nullcontext():
                    observation, _, *ends, _ = world.env.step(actions.sample())
                rows.append(world.byte_rows.packed(observation))
                if any(ends):
                    break
            frame = self._frame()
        pictures, several = list[Picture](), len(world.byte_rows.pictures) > 1
        for piece in world.byte_rows.pictures:
            name = " ".join(map(str, piece.path)) * several
            picture = Picture(name, piece.start, tuple(map(int, piece.space.shape)), piece.dtype)
            picture = replace(picture, frames=_stacked(picture, rows))
            shows = not pictures if frame is None else _shows(picture.of(rows[-1])[-1], frame)
            picture = replace(picture, is_frame=shows)
            pictures.append(replace(picture, players=self.finder_for(picture)))
        return tuple(pictures)


def _on_frame(thing: Thing, pictures: tuple[Picture, ...], scene: Scene) -> Box | None:
    picture = pictures[thing.picture]
    if thing.place or not picture.is_frame:
        return thing.place
    across, down = np.divide(scene.size, picture.size).tolist()
    left, top, right, bottom = thing.latest
    return left * across, top * down, right * across, bottom * down


def _stacked(picture: Picture, rows: list[Array]) -> int:
    """How many frames a picture holds. In a stack, each step moves them all along by one."""
    if len(picture.shape) != 3:
        return picture.shape[0] if len(picture.shape) == 4 else 1
    channels = picture.shape[0 if picture.channels_first else -1]
    seen = [picture.of(row)[0] for row in rows]
    if all(np.array_equal(*pair) for pair in pairwise(seen)):
        return 1 if channels == 3 else channels
    for each in (n for n in range(1, channels) if channels % n == 0):
        if all(np.array_equal(a[..., each:], b[..., :-each]) for a, b in pairwise(seen)):
            return channels // each
    return 1


def _shows(pixels: Array, frame: Array) -> bool:
    """Whether a picture is the whole frame, at any size and in any colours."""
    grey = Image.fromarray(frame).convert("L").resize(pixels.shape[1::-1], Image.Resampling.BOX)
    weights = (0.299, 0.587, 0.114) if pixels.shape[2] == 3 else np.ones(pixels.shape[2])
    both = np.stack([np.asarray(grey).ravel(), (pixels @ weights).ravel()])
    return bool(both.std(axis=1).all() and np.corrcoef(both)[0, 1] > _SAME_VIEW)
