"""Where the joints of a walker or a MuJoCo robot are on its frame.

The observation does not say where the body is, so these read the simulator.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.rendering import tracking_camera
from butfor.core.steps import Region, Scene

_WALKER_SCALE, _WALKER_LIMB = 30, 34 / 30  # pixels to a metre, and metres
_MARK = 9


def _marked(name: str, point: complex, features: Sequence[int], size: float = _MARK) -> Region:
    box = point.real - size, point.imag - size, point.real + size, point.imag + size
    return Region(name, box, tuple(features), features[0])


def with_body(frame: Array, regions: tuple[Region, ...]) -> Scene:
    """Labels keep off the limbs between the joints, and not only off the joints."""
    boxes = np.reshape([region.box for region in regions], (-1, 2))
    around = (*(boxes.min(0) - _MARK).tolist(), *(boxes.max(0) + _MARK).tolist()) if regions else ()
    return Scene.of(frame, regions=regions, facts={"keep_clear": [[*around]]} if regions else {})


def walker_regions(base: Any, height: int) -> tuple[Region, ...]:
    def pixel(body: Any, down: float) -> complex:
        x, y = body.GetWorldPoint((0, -down))
        return complex((x - base.scroll) * _WALKER_SCALE, height - y * _WALKER_SCALE)

    regions = [_marked("hull", pixel(base.hull, 0), range(4), 2 * _MARK)]
    for leg, first, (thigh, shin) in (("light", 4, base.legs[:2]), ("dark", 9, base.legs[2:])):
        regions += [
            _marked(f"{leg} hip", pixel(thigh, -_WALKER_LIMB / 2), (first, first + 1), 5),
            _marked(f"{leg} knee", pixel(thigh, _WALKER_LIMB / 2), (first + 2, first + 3), 5),
            _marked(f"{leg} foot", pixel(shin, _WALKER_LIMB / 2), (first + 4,), 5),
        ]
    return tuple(regions)


def robot_regions(
    base: Any, joints: Sequence[str], groups: Mapping[str, Sequence[int]], size: tuple[int, int]
) -> tuple[Region, ...]:
    """`joints` names each of the model's joints, as its group of features is named."""
    if (camera := tracking_camera(base)) is None:
        return ()
    data, (width, height) = base.data, size
    focus = height / 2 / np.tan(np.radians(base.model.cam_fovy[camera]) / 2)
    regions, places = [], {"torso": data.xpos[1], **dict(zip(joints, data.xanchor, strict=True))}
    for name, place in places.items():
        if name in groups:
            x, y, z = (place - data.cam_xpos[camera]) @ data.cam_xmat[camera].reshape(3, 3)
            point = complex(width, height) / 2 + complex(x, -y) * focus / -z
            regions.append(_marked(name, point, groups[name]))
    return tuple(regions)
