"""The drivers that come with butfor, and the states that each visits on its usual road."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from butfor.core.arrays import Array
from butfor.core.environments.world import World
from butfor.resources import CAMERA, FOLDER, driver_files

_TRAINING_OPTIONS = ("lanes_count", "vehicles_count", "vehicles_density")


def named(world: World, names: Iterable[str]) -> dict[str, Callable[[], Any]]:
    fits = getattr(world.env.action_space, "n", 0) == 5
    return {name: partial(_driver, name) for name in names if fits}


def visits(world: World, name: str) -> Array | None:
    """None unless this is the road that the driver was trained on."""
    base, path = world.base, FOLDER / driver_files(name)[1]
    if type(base).__name__ != "HighwayEnvFast":
        return None
    if any(base.config[key] != base.default_config()[key] for key in _TRAINING_OPTIONS):
        return None
    if name != CAMERA:
        return load_file(path)["observations"].astype(float)
    with np.load(path) as packed:
        return np.asarray(packed["observations"])


def _driver(name: str) -> Any:
    from butfor.core.agents.loading import load_agent  # replay must not load Gymnasium

    return replace(load_agent(FOLDER / driver_files(name)[0]), name=name)
