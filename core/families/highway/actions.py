"""Names for each of highway-env's kinds of action."""

from itertools import product
from typing import Any

import numpy as np

from butfor.core.environments.domain import ActionWords

_MANOEUVRES = {
    "LANE_LEFT": ActionWords("Lane left", symbol="↑"),
    "IDLE": ActionWords("Idle", symbol="–"),
    "LANE_RIGHT": ActionWords("Lane right", symbol="↓"),
    "FASTER": ActionWords("Faster", symbol="»"),
    "SLOWER": ActionWords("Slower", symbol="«"),
}


def action_words(base: Any) -> tuple[ActionWords, ...]:
    """Empty for a kind of action that is not highway-env's own."""
    kind = base.action_type
    if names := getattr(kind, "actions", None):
        return tuple(_MANOEUVRES[name] for name in names.values())
    axes = {"throttle": "longitudinal", "steer": "lateral"}
    used = [name for name, axis in axes.items() if getattr(kind, axis, False)]
    if levels := getattr(kind, "actions_per_axis", None):
        steps = [
            f"{level:+.2g}" if abs(level) > 1e-9 else "0" for level in np.linspace(-1, 1, levels)
        ]
        each = product(*([f"{name} {step}" for step in steps] for name in used))
        used = [" and ".join(settings) for settings in each]
    return tuple(ActionWords(name.capitalize()) for name in used)
