"""highway-env is a thousand times slower than the classic environments, so it gets fewer steps."""

from typing import Any

import numpy as np

_CAR_TICKS = 8000
_CURVES_COST = 1.5


def is_highway_env(kind: Any, name: str = "AbstractEnv") -> bool:
    """Whether a class is, or descends from, the one of highway-env's with this name."""
    return any(
        base.__name__ == name and base.__module__.startswith("highway_env.")
        for base in getattr(kind, "__mro__", ())
    )


def affordable_steps(world: Any) -> int:
    """How many steps take a few seconds. It counts work, not time, so that a seed fixes it."""
    ticks = world.config["simulation_frequency"] / world.config["policy_frequency"]
    cars = max(
        5, world.config.get("vehicles_count", 0) + 1, world.config.get("initial_vehicle_count", 0)
    )
    cost = ticks * cars * (1 if is_highway_env(type(world), "HighwayEnv") else _CURVES_COST)
    return int(np.clip(_CAR_TICKS / cost, 15, 200))
