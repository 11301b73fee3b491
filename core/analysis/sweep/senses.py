"""What the agent is shown when features are hidden, noisy or late. The world stays as it is."""

from collections import deque
from collections.abc import Callable

import numpy as np

from butfor.core.analysis.sweep.variants import Variant
from butfor.core.arrays import Array
from butfor.core.environments.spaces import counted
from butfor.core.environments.world import World
from butfor.core.errors import ButforError
from butfor.core.rollout.setup import Setup


def spreads_of(visited: Array, world: World) -> Array:
    """Each column's standard deviation. Whole numbers other than pixels get none, and no noise."""
    if rows := world.byte_rows:
        noisy = np.zeros(visited.shape[1], bool)
        for picture in rows.pictures:
            noisy[picture.start : picture.stop] = True
    else:
        noisy = ~counted(world.env.observation_space)
    spreads: Array = visited.std(axis=0) * noisy
    if not spreads.any():
        raise ButforError(
            "Noise needs real numbers that vary, and the agent observes none. Try hide or delay."
        )
    return spreads


def senses_for(
    variant: Variant, setup: Setup, spreads: Array | None, seed: int
) -> Callable[[Array], Array]:
    """For one episode. Its draws depend only on the seed, so that all variants share them."""
    hiding, shaking = map(
        np.random.default_rng, np.random.SeedSequence(seed, spawn_key=(2,)).spawn(2)
    )
    domain, hidden = setup.domain, list(variant.hidden)
    recent: deque[Array] = deque(maxlen=variant.delay + 1)

    def sense(observation: Array) -> Array:
        recent.append(observation)
        row = recent[0]  # until the delay has passed, that is the episode's first
        if hidden:
            other = setup.visited[hiding.integers(len(setup.visited))]
            state, replacement = domain.states(np.array([row, other]))
            state[hidden] = replacement[hidden]
            row = domain.observations(state[None], row)[0]
        if variant.noise and spreads is not None:
            noisy: Array = row + variant.noise * spreads * shaking.standard_normal(len(row))
            return noisy.round().clip(0, 255).astype(np.uint8) if row.dtype == np.uint8 else noisy
        return row

    return sense
