"""Ranges of features and actions, where nobody has stated them."""

from typing import Any

from butfor.core.arrays import Array
from butfor.core.attribution import Feature


def feature_from_play(name: str, values: Array, unit: str = "") -> Feature:
    low, high = float(values.min()), float(values.max())
    if low == high:
        # A feature that never varied in play still needs something to be replaced with.
        low, high = low - 0.01 * max(1, abs(low)), high + 0.01 * max(1, abs(high))
    return Feature.between(name, low, high, unit)


def action_range(space: Any) -> tuple[tuple[float, ...], tuple[float, ...]] | None:
    """The lowest and highest value of each continuous action; None for discrete actions."""
    if not hasattr(space, "low"):
        return None
    return tuple(space.low.ravel().tolist()), tuple(space.high.ravel().tolist())
