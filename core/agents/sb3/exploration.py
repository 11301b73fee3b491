"""Continuous actions sampled as by `predict(deterministic=False)`, with the luck of the step."""

import numpy as np

from butfor.core.agents.agent import DRAW
from butfor.core.arrays import Array


def is_sampling() -> bool:
    draw = DRAW.get()
    return bool(draw.temperature and draw.seed)


def noise(spreads: Array, latent: Array | None = None) -> Array:
    """What is added to the mean actions before they are squashed or clipped.

    With gSDE, it is the last hidden layer, `latent`, times a random matrix with these `spreads`.
    `predict` keeps one matrix, so it is drawn once for a whole episode.
    """
    draw = DRAW.get()
    spreads = spreads * draw.temperature**0.5
    if latent is None:
        return np.asarray(spreads * draw.generator().standard_normal(spreads.shape[-1], np.float32))
    episode, _, *branch = draw.seed
    generator = draw._replace(seed=(episode, *branch)).generator()
    return np.asarray(latent @ (spreads * generator.standard_normal(spreads.shape, np.float32)))
