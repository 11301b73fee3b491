"""Finds objects as the connected parts of a picture that differ from its backdrop."""

import colorsys
import string
from collections.abc import Sequence

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.pictures.picture import Found, Picture, Places, box_of, commonest

MOST_OBJECTS = 12
BUSY = 0.25
"""If more than this share of a picture differs from its backdrop, it has no separate objects."""
_TOLERANCE = 0.03  # of the picture's range
_MOST_ISLANDS, _LARGEST_ISLAND = 8, 0.03
_MOST_CAST, _ALIKE = 26, 1.0
_HUES = ("red", "orange", "yellow", "green", "green", "green", "cyan", "blue", "blue", "purple")


def backdrop_of(frames: Array, picture: Picture) -> Array:
    """The median of visited frames, less any few small things that stand on one plain colour.

    A goal that never moves, or a paddle that mostly rests, would otherwise count as scenery.
    """
    median: Array = np.partition(frames, len(frames) // 2, axis=0)[len(frames) // 2].copy()
    plain = commonest(median.reshape(-1, median.shape[2]))
    labels, count = parts(differing(median, plain, picture))
    sizes = np.bincount(labels.ravel(), minlength=count + 1) / labels.size
    small = np.flatnonzero(sizes < _LARGEST_ISLAND)
    if sizes[0] > 0.5 and len(small) <= _MOST_ISLANDS:
        median[np.isin(labels, small)] = plain
    return median


def differing(frames: Array, backdrop: Array | None, picture: Picture) -> Array:
    """Which pixels are not those of the backdrop."""
    assert backdrop is not None
    gaps = np.maximum(frames, backdrop) - np.minimum(frames, backdrop)
    beyond = gaps > gaps.dtype.type(_TOLERANCE * (picture.limits[1] - picture.limits[0]))
    found: Array = np.logical_or.reduce([beyond[..., c] for c in range(beyond.shape[-1])])
    return found


def foreground(frames: Array, picture: Picture) -> Array:
    """Each frame's differing pixels. One that is nothing like the backdrop has none."""
    masks = differing(frames, picture.backdrop, picture)
    masks[masks.mean(axis=(1, 2)) > 2 * BUSY] = False  # such as the zeros that begin a stack
    return masks


def parts(mask: Array) -> tuple[Array, int]:
    """Number the connected parts from 1, and count them."""
    from scipy import ndimage  # slow to import, and a replay never needs it

    labels, count = ndimage.label(mask, np.ones((3, 3)))
    return labels, count


def largest_parts(mask: Array, most: int = MOST_OBJECTS) -> list[Array]:
    labels, count = parts(mask)
    sizes = np.bincount(labels[mask], minlength=count + 1)[1:]
    return [labels == n + 1 for n in np.sort(np.argsort(-sizes, kind="stable")[:most])]


def look_of(frame: Array, mask: Array, picture: Picture) -> tuple[float, ...]:
    """A thing's place across and down, its size and its colour, scaled so that 1 is far apart."""
    rows, columns = np.nonzero(mask)
    low, high = picture.limits
    colour = (frame[rows, columns].mean(axis=0) - low) / (high - low or 1)
    place = (columns.mean() + 0.5) / mask.shape[1], (rows.mean() + 0.5) / mask.shape[0]
    return *map(float, place), float(np.log(len(rows))) / 2, *(4 * colour).tolist()


def matches(looks: Sequence[Sequence[float]], known: Sequence[Sequence[float]]) -> dict[int, int]:
    """Pair looks with known ones, each at most once. Place decides between those that are alike."""
    from scipy.optimize import linear_sum_assignment

    if not (looks and known):
        return {}
    gaps = np.array(looks)[:, None] - np.array(known)
    unlike = np.linalg.norm(gaps[..., 2:], axis=2)
    costs = np.minimum(unlike, 2 * _ALIKE) + np.linalg.norm(gaps[..., :2], axis=2)
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    return {int(new): int(old) for new, old in pairs if unlike[new, old] < _ALIKE}


def cast_of(frames: Array, picture: Picture) -> tuple[tuple[float, ...], ...]:
    """The average look of each thing that appears in these frames."""
    met: list[list[tuple[float, ...]]] = []
    for frame, mask in zip(frames, foreground(frames, picture), strict=True):
        looks = [look_of(frame, part, picture) for part in largest_parts(mask)]
        paired = matches(looks, [np.mean(some, axis=0).tolist() for some in met])
        for number, look in enumerate(looks):
            if number in paired:
                met[paired[number]].append(look)
            elif len(met) < _MOST_CAST:
                met.append([look])
    return tuple(tuple(np.mean(some, axis=0).round(4).tolist()) for some in met)


def find_objects(picture: Picture, frames: Array, last: Places) -> list[Found]:
    """Each part of the newest frame, joined with the parts of older ones that are most like it."""
    masks, looks, latest = list[Array](), list[tuple[float, ...]](), list[tuple[float, ...]]()
    rest = foreground(frames, picture)
    for age in reversed(range(len(frames))):
        pieces = largest_parts(rest[age])
        older = [look_of(frames[age], piece, picture) for piece in pieces]
        paired = matches(older, looks)
        for number, piece in enumerate(pieces):
            if number not in paired and len(masks) < MOST_OBJECTS:
                paired[number] = len(masks)
                masks.append(np.zeros(rest.shape, bool))
                looks.append(older[number])
                latest.append(older[number])
            if (owner := paired.get(number)) is not None:
                masks[owner][age], looks[owner] = piece, older[number]
                rest[age] &= ~piece
    cast = [(*last.get(n, look[:2]), *look[2:]) for n, look in enumerate(picture.cast)]
    members, spare = matches(latest, cast), iter(range(len(cast), len(cast) + len(masks)))
    found, abouts = [], _told_apart([_about(look, picture) for look in latest], masks, picture)
    for number, (mask, about) in enumerate(zip(masks, abouts, strict=True)):
        member = members[number] if number in members else next(spare)
        letter = letter_of(member)
        found.append(Found(f"thing {letter}", mask, member, about, tag=letter))
    found.sort(key=lambda thing: thing.colour)
    return found + [Found("the clutter", rest, _MOST_CAST)] * bool(rest.any())


def _told_apart(abouts: list[str], masks: list[Array], picture: Picture) -> list[str]:
    """Things of one colour and place also get their shape and motion, and then their size."""
    for detail in (_shape, _size):
        details = [detail(mask, picture) for mask in masks]
        pairs = list(zip(abouts, details, strict=True))
        abouts = [
            f"{more}, {about}" if len({d for a, d in pairs if a == about}) > 1 else about
            for about, more in pairs
        ]
    return abouts


def _extent(mask: Array, picture: Picture) -> tuple[int, int]:
    """The width and height of a thing as it is shown, in the newest frame that has it."""
    left, top, right, bottom = map(int, box_of(mask[mask.any(axis=(1, 2))][-1]))
    return (bottom - top, right - left) if picture.turned else (right - left, bottom - top)


def _shape(mask: Array, picture: Picture) -> str:
    (width, height), frames = _extent(mask, picture), mask[mask.any(axis=(1, 2))]
    moving = "moving " * (not np.array_equal(frames[0], frames[-1]))
    if max(width, height) > 2 * min(width, height):
        return f"a {moving}{'wide' if width > height else 'tall'} bar"
    return f"a {moving}{'dot' if max(width, height) < 0.05 * max(picture.size) else 'block'}"


def _size(mask: Array, picture: Picture) -> str:
    return "{} × {} pixels".format(*_extent(mask, picture))


def letter_of(member: int) -> str:
    lap, place = divmod(member, 26)
    return string.ascii_uppercase[place] + (str(lap + 1) if lap else "")


def whereabouts(across: float, down: float, picture: Picture) -> str:
    """From shares of the observation's columns and rows: "at the top left"."""
    across, down = (down, across) if picture.turned else (across, down)
    words = ("top", "", "bottom")[int(3 * down)], ("left", "", "right")[int(3 * across)]
    return f"at the {' '.join(filter(None, words))}" if any(words) else "in the middle"


def _about(look: Sequence[float], picture: Picture) -> str:
    where, colour = whereabouts(look[0], look[1], picture), np.clip(look[3:], 0, 4) / 4
    if len(colour) != 3 or picture.players == "cells":
        return where
    hue, saturation, value = colorsys.rgb_to_hsv(*colour)
    grey = "white" if value > 0.8 else "grey" if value > 0.2 else "black"
    name = (*_HUES, "pink", "pink", "red")[round(12 * hue)]
    return f"{grey if saturation < 0.25 or value <= 0.2 else name}, {where}"
