"""What the bundled `camera` driver sees: the last two frames of a small grey view of the road."""

import re
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from butfor.core.environments.making.maker import AgentView
from butfor.resources import CAMERA

SHAPE = FRAMES, WIDTH, HEIGHT = 2, 192, 44
PIXELS_A_METRE = 2
CENTRE = (0.13, 0.49)
"""Where the driver's car is. That is in mid-pixel, so rounding never makes the picture shake."""
VIEW: dict[str, Any] = {
    "type": "GrayscaleObservation",
    "observation_shape": (WIDTH, HEIGHT),
    "stack_size": FRAMES,
    "weights": [0.2989, 0.587, 0.114],
    "scaling": PIXELS_A_METRE,
    "centering_position": list(CENTRE),
}
"""highway-env's `observation` option. It reaches from 12 m behind to 83 m ahead."""


def is_view(observation: Mapping[str, Any]) -> bool:
    """Whether an `observation` option is the camera's. A recording gives tuples back as lists."""
    shape = tuple(observation.get("observation_shape", ()))
    centre = list(observation.get("centering_position") or ())
    return {**observation, "observation_shape": shape, "centering_position": centre} == VIEW


class CameraView(AgentView):
    @classmethod
    def handles(cls, name: str) -> bool:
        return bool(re.fullmatch(r"highway(-fast)?(-v0)?", name, re.IGNORECASE))

    def added(self, agent: Any, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """A view that the user has chosen stays."""
        keys = [*options, *(options.get("config") or ())]
        chosen = any(key.removeprefix("config.").startswith("observation") for key in keys)
        return options if chosen or not _is_camera(agent) else {**options, "observation": VIEW}

    def removed(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """The options that `added` began with."""
        return {k: v for k, v in options.items() if not (k == "observation" and is_view(v))}


def _is_camera(agent: Any) -> bool:
    """Whether it is the bundled driver, or weights that `butfor train` wrote for it."""
    if not isinstance(agent, str | PathLike):
        return False
    if (path := Path(agent).expanduser()).suffix.lower() == ".safetensors":
        with suppress(OSError, SafetensorError), safe_open(path, "numpy") as file:
            return tuple(file.get_tensor("image")) == SHAPE
    return str(agent).lower() == CAMERA
