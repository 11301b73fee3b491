"""How far a continuous action must move before it counts as another action, for this agent."""

import math

import numpy as np

from butfor.core.rollout.setup import Setup

KEEP_AT_USUAL_DISTANCE = 0.25


def sharpness_for(setup: Setup, dimension: int | None, share: slice = slice(None)) -> float | None:
    """The sharpness that makes two of the agent's typical actions count as a quarter alike.

    Their distance is the root mean square over pairs of visited states, or of a `share` of them.
    It is the same at every step, so scores can be compared along an episode. The result is None if
    the agent's action never varied.
    """
    assert setup.domain.action_range
    low, high = np.array(setup.domain.action_range)
    variances = (setup.visited_scores[share] / (high - low)).var(axis=0)
    usual = math.sqrt(2 * (variances.sum() if dimension is None else variances[dimension]))
    if usual < 1e-6:
        return None
    # Rounded, so that passing the number that the answer names gives the same scores.
    return float(f"{-math.log(KEEP_AT_USUAL_DISTANCE) / usual:.3g}")
