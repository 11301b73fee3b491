"""Polygons for drawing things where they are not. A point is x + yj in the frame's pixels."""

from collections.abc import Sequence

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Ghost
from butfor.core.steps import Box, Region


def centre(box: Box) -> complex:
    return complex(box[0] + box[2], box[1] + box[3]) / 2


def block(middle: complex, width: float, height: float) -> Array:
    across, down = np.array([-1, 1, 1, -1]) * width, np.array([-1j, -1j, 1j, 1j]) * height
    corners: Array = middle + (across + down) / 2
    return corners


def rod(start: complex, end: complex, width: float) -> Array:
    length = abs(end - start)
    corners: Array = start + block(length / 2, length, width) * (end - start) / length
    return corners


def disc(middle: complex, radius: float) -> Array:
    points: Array = middle + radius * np.exp(2j * np.pi * np.arange(16) / 16)
    return points


def arrow(start: complex, reach: complex) -> Array:
    neck = max(abs(reach) - 12, 1)
    side = np.array([3j, neck + 3j, neck + 8j])
    points: Array = start + np.r_[side, neck + 12, side.conj()[::-1]] * reach / abs(reach)
    return points


def motions(start: complex, way: complex, real: float, new: float) -> tuple[list[Array], ...]:
    """Marks for an imagined speed and for the real one, side by side and to one scale.

    `way` is the direction of a positive speed. No speed at all is two bars, as on a pause button.
    """
    way, fastest = way / abs(way), max(abs(real), abs(new))

    def mark(speed: float, middle: complex) -> list[Array]:
        if abs(speed) < 0.02 * fastest:
            return [block(middle + across, 6, 18) for across in (-5, 5)]
        heading = way * np.sign(speed)
        return [arrow(middle + 16 * heading, heading * (16 + 54 * abs(speed) / fastest))]

    return mark(new, start - 10j * way), mark(real, start + 10j * way)


def person(middle: complex, height: float) -> list[Array]:
    body = np.array([0.2 - 0.2j, 0.2 + 0.15j, 0.12 + 0.15j, 0.12 + 0.5j])
    body = np.r_[body, -body.conj()[::-1]]
    return [disc(middle - 0.36j * height, 0.14 * height), middle + body * height]


def outlined(
    region: Region, polygons: list[Array], stays: bool = False, solid: Sequence[Array] = ()
) -> Ghost:
    """A ghost of `region` that is drawn as these polygons."""
    points = np.concatenate([*polygons, *solid])
    xs, ys = points.real.tolist(), points.imag.tolist()
    shapes, real = (tuple(tuple(map(complex, one)) for one in some) for some in (polygons, solid))
    box = min(xs), min(ys), max(xs), max(ys)
    return Ghost(region, box, shapes=shapes, stays=stays, solid=real)
