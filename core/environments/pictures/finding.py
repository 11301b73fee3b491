"""The ways to find the things in a picture, and the choice between them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.pictures import objects
from butfor.core.environments.pictures.picture import (
    MOST_THINGS,
    Finder,
    Found,
    Picture,
    Places,
    box_of,
)
from butfor.core.steps import Sight, Thing

_TILES_A_SIDE = 4
_MOST_CODES = 32
_CROWDED = 2 * objects.MOST_OBJECTS


def studied(picture: Picture, frames: Array) -> Picture:
    """The picture with what its visited frames show: their range, backdrop and things."""
    low, high = float(frames.min()), float(frames.max())
    picture = replace(picture, limits=(low, high))
    few_codes = 0 < high - low <= _MOST_CODES and high < 2 * _MOST_CODES and not (frames % 1).any()
    if picture.players == Objects.name and few_codes:
        picture = replace(picture, players=Cells.name)
    own = picture.finder.backdrop(picture, frames)
    picture = replace(
        picture, backdrop=objects.backdrop_of(frames, picture) if own is None else own
    )
    if picture.players != Objects.name:
        return picture
    masks = objects.differing(frames, picture.backdrop, picture)
    crowded = np.median([objects.parts(mask)[1] for mask in masks]) > _CROWDED
    if crowded or np.median(masks.mean(axis=(1, 2))) > objects.BUSY:
        return replace(picture, players=Finder.name)
    return replace(picture, cast=objects.cast_of(frames, picture))


def find_things(picture: Picture, observation: Array, last: Places) -> list[Found]:
    """Tiles stand in wherever nothing is found, as in a frame that is unlike all the others."""
    frames = picture.of(observation)
    found = picture.finder.find(picture, frames, last)
    return [thing for thing in found if thing.mask.any()] or tiles(picture, frames)


def lasting_names(pictures: Sequence[Picture]) -> tuple[str, ...]:
    """The things that move about, and whose names mean the same in every episode."""
    picture = pictures[0]
    cast = tuple(f"thing {objects.letter_of(member)}" for member in range(len(picture.cast)))
    names = picture.finder.lasting or cast
    return tuple(f"{name} in {picture.name}" if picture.name else name for name in names)


def sight_of(
    pictures: Sequence[Picture], observation: Array, found: Sequence[Sequence[Found]]
) -> Sight:
    """Put together the things that were `found` in each picture."""
    things, all_owners, all_behind = list[Thing](), [], []
    for place, (picture, some) in enumerate(zip(pictures, found, strict=True)):
        frames = picture.of(observation)
        owners, emptied = np.zeros(frames.shape[:3], np.uint8), None
        for one in _at_most(some, MOST_THINGS // len(pictures)):
            name = f"{one.name} in {picture.name}" if picture.name else one.name
            latest = one.mask[np.flatnonzero(one.mask.any(axis=(1, 2)))[-1]]
            boxes = box_of(one.mask.max(axis=0)), box_of(latest)
            things.append(Thing(name, *boxes, one.colour, place, one.about, one.place, one.tag))
            owners[one.mask] = len(things)
            if one.behind is not None:
                emptied = frames.copy() if emptied is None else emptied
                emptied[one.mask] = np.broadcast_to(one.behind, frames.shape)[one.mask]
        all_owners.append(owners)
        all_behind.append(None if emptied is None else emptied[owners > 0])
    return Sight(tuple(things), tuple(all_owners), tuple(all_behind))


def _at_most(found: Sequence[Found], most: int) -> Sequence[Found]:
    if len(found) <= most:
        return found
    rest = found[most - 1 :]
    mask = np.any([one.mask for one in rest], axis=0)
    return [*found[: most - 1], Found("everything else", mask, 0, behind=rest[0].behind)]


def tiles(picture: Picture, frames: Array, share: float = 1.0) -> list[Found]:
    """Even tiles over the top `share` of the picture."""
    height, width = frames.shape[1:3]
    down, across = (
        np.unique(np.linspace(0, size, _TILES_A_SIDE + 1).round().astype(int)).tolist()
        for size in (height * share, width)
    )
    found = list[Found]()
    for row, (top, bottom) in enumerate(pairwise(down)):
        for column, (left, right) in enumerate(pairwise(across)):
            mask = np.zeros(frames.shape[:3], bool)
            mask[:, top:bottom, left:right] = True
            middle = (left + right) / 2 / width, (top + bottom) / 2 / height
            letter, number = (row, column) if picture.turned else (column, row)
            name, about = (
                f"tile {'ABCD'[letter]}{number + 1}",
                objects.whereabouts(*middle, picture),
            )
            found.append(Found(name, mask, len(found), about))
    return found


class Objects(Finder):
    name, causes = "objects", "objects against the background"

    def find(self, picture: Picture, frames: Array, last: Places) -> list[Found]:
        return objects.find_objects(picture, frames, last)


class Cells(Finder):
    name, causes, has_codes = "cells", "cells of a grid", True

    def find(self, picture: Picture, frames: Array, last: Places) -> list[Found]:
        """A cell is a thing. If there are too many, neighbouring cells with one code are."""
        assert picture.backdrop is not None
        filled, newest = (frames != picture.backdrop).any(axis=3), frames[-1]
        anywhere = filled.any(axis=0)
        if anywhere.sum() <= MOST_THINGS:
            numbers = np.arange(anywhere.size).reshape(anywhere.shape)
            shapes = [numbers == number for number in numbers[anywhere]]
        else:
            codes = np.unique(newest[anywhere], axis=0)
            alike = (anywhere & (newest == code).all(axis=2) for code in codes)
            shapes = [part for mask in alike for part in objects.largest_parts(mask, MOST_THINGS)]
            shapes += [left] if (left := anywhere & ~np.any(shapes, axis=0)).any() else []
        found = list[Found]()
        for shape in sorted(shapes, key=np.count_nonzero):
            row, column = np.argwhere(shape)[0].tolist()
            code = " ".join(f"{value:g}" for value in newest[row, column])
            name = f"{'cell' if shape.sum() == 1 else 'the patch at'} [{row}, {column}]"
            found.append(Found(name, filled & shape, row + column, f"code {code}"))
        return found
