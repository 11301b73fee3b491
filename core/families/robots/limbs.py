"""Words for joints and bodies, and marks for them on the frame."""

from collections.abc import Sequence

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.facts import DEGREES, Motion, Scale
from butfor.core.steps import Region, Scene

ONWARD, UPWARD = ("back", "forward"), ("down", "up")
_SWINGING = 20  # degrees a second; a slower joint looks still
_MARK = 9


def bend(joint: str, ways: tuple[str, str] = ONWARD, origin: float = 0) -> Scale:
    return Scale(joint, "bent", ways, "°", "straight", 0.5, DEGREES, origin)


def turn(joint: str, factor: float = 1, ways: tuple[str, str] = ONWARD) -> Motion:
    return Motion(joint, "turning", ways, "°/s", "motionless", 0.5, factor * DEGREES)


def travel(body: str, forward: float = 1, upward: float = 1) -> tuple[Motion, Motion]:
    return (
        Motion(body, "moving", ("backward", "forward"), "m/s", "making no headway", factor=forward),
        Motion(body, "moving", UPWARD, "m/s", "holding its height", factor=upward),
    )


def thigh_place(degrees: float) -> str:
    """From the hip's angle."""
    if abs(degrees) < 15:
        return "under the body"
    return "reaching forward" if degrees > 0 else "trailing behind"


def thigh_motion(speed: float) -> str:
    return "held steady" if abs(speed) < _SWINGING else f"swinging {ONWARD[speed > 0]}"


def knee_place(degrees: float) -> str:
    return (
        "stretched out"
        if abs(degrees) < 20
        else "half folded"
        if abs(degrees) < 60
        else "folded up"
    )


def knee_motion(degrees: float, speed: float) -> str:
    if abs(speed) < _SWINGING:
        return "held steady"
    return "folding" if (speed < 0) == (degrees < 0) else "straightening"


def marked(name: str, point: complex, features: Sequence[int], size: float = _MARK) -> Region:
    box = point.real - size, point.imag - size, point.real + size, point.imag + size
    return Region(name, box, tuple(features), features[0])


def with_body(frame: Array, regions: tuple[Region, ...]) -> Scene:
    """Labels keep off the limbs between the joints, and not only off the joints."""
    boxes = np.reshape([region.box for region in regions], (-1, 2))
    around = (*(boxes.min(0) - _MARK).tolist(), *(boxes.max(0) + _MARK).tolist()) if regions else ()
    return Scene.of(frame, regions=regions, facts={"keep_clear": [[*around]]} if regions else {})
