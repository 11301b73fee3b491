"""Finds the things in a picture that an agent never heeds."""

from collections import Counter
from collections.abc import Generator

import numpy as np

from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.pictures.editing import ERASED
from butfor.core.explain.inquiry import unplayed_step
from butfor.core.explain.things import Things
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Context


def ignored_things(
    setup: Setup, domain: PictureDomain, fewest_trials: int
) -> Generator[None, None, tuple[tuple[str, ...], int]]:
    """Those whose erasing never moves the agent's output, and the number of states tried."""
    tried, heeded, (memories, masks, _) = Counter[str](), set[str](), setup.contexts
    for row, observation in enumerate(setup.visited):
        memory, mask = (None if part is None else part[row] for part in (memories, masks))
        context = Context(memory, mask)
        space = Things(domain, unplayed_step(setup, observation, context))
        things = [f for f in range(len(space.features)) if space.thing(f)]
        tried.update(space.features[feature].name for feature in things)
        things = [feature for feature in things if space.features[feature].name not in heeded]
        states = np.tile(space.values, (len(things) + 1, 1))
        states[range(len(things)), things] = ERASED
        scores = setup.agent.scores(space.shown(states), context)
        same = np.isclose(scores[:-1], scores[-1], 1e-5, 1e-6).all(axis=1)
        heeded |= {space.features[feature].name for feature in np.array(things, int)[~same]}
        yield None
    unused = (name for name, count in tried.items() if count >= fewest_trials)
    return tuple(name for name in unused if name not in heeded), len(setup.visited)
