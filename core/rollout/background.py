"""Gives a thin set-up its full background: at once on every core, or by stages for the window."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice

import numpy as np
from threadpoolctl import threadpool_limits

from butfor.core.arrays import Array
from butfor.core.environments.simulator import Simulator
from butfor.core.rollout.parallel import each_episode
from butfor.core.rollout.rollout import EnvironmentFailure
from butfor.core.rollout.setup import Setup
from butfor.core.rollout.survey import episode_visits, survey, survey_seeds, visits

TRIAL_SECONDS = 1.0
WORTH_PROCESSES_SECONDS = 10.0
"""Processes take seconds to start, so a survey that will be over sooner than this gets none."""
_GROWTH = 4
"""Each thin background that the window takes up is this many times the last."""


def completed(
    setup: Setup, simulator: Simulator, progress: Callable[[int], object] = lambda count: None
) -> Setup:
    """The set-up with its full background. `progress` is told how many states there are so far."""
    if not setup.thin:
        return setup
    with threadpool_limits(1):  # as in each process, so that the last bits of a sum agree
        cache = setup.survey_cache(simulator)
        if (visited := cache.read()) is None:
            visited = _survey_on_any_cores(setup, simulator, progress)
            cache.write(visited)
    return setup.having_visited(visited, simulator)


def growing(setup: Setup, simulator: Simulator) -> Iterator[Setup | int]:
    """Yields the count of states after each step, and a set-up whenever it has many more.

    The last set-up is what `completed` gives. Each one before it has the first of those states.
    """
    cache, held = setup.survey_cache(simulator), len(setup.visited)
    if (visited := cache.read()) is None:
        rows = []
        for row in visits(setup.rollout(simulator), setup.full_size):
            rows.append(row)
            yield len(rows)
            if _GROWTH * held == len(rows) < setup.full_size / 2:
                held = len(rows)
                yield setup.having_visited(np.array(rows), simulator, thin=True)
        cache.write(visited := np.array(rows))
    yield setup.having_visited(visited, simulator)


def _survey_on_any_cores(
    setup: Setup, simulator: Simulator, progress: Callable[[int], object]
) -> Array:
    """The clock decides only where the episodes are played. The states are the same either way."""
    rows, started, request = [], time.monotonic(), setup.request
    undecided = request.spec.reproducible and isinstance(request.agent.source, str | None)
    for row in visits(setup.rollout(simulator), setup.full_size):
        rows.append(row)
        progress(len(rows))
        if undecided and (spent := time.monotonic() - started) >= TRIAL_SECONDS:
            from joblib import cpu_count  # slow to import

            undecided = False
            if cpu_count() > 1 and spent * setup.full_size / len(rows) > WORTH_PROCESSES_SECONDS:
                return _survey_in_processes(setup, simulator, cpu_count(), progress)
    return np.array(rows)


def _survey_in_processes(
    setup: Setup, simulator: Simulator, jobs: int, progress: Callable[[int], object]
) -> Array:
    rows, seeds = [], survey_seeds(setup.full_size)
    try:
        with closing(each_episode(_one_episode, setup, simulator, seeds, jobs)) as played:
            for row in islice(played, setup.full_size):
                rows.append(row)
                progress(len(rows))
    except EnvironmentFailure:  # A process keeps nothing of a failed episode, and `survey` does.
        return survey(setup.rollout(simulator), setup.full_size)
    return np.array(rows)


def _one_episode(setup: Setup, simulator: Simulator, seed: int) -> Iterator[Array]:
    return episode_visits(setup.rollout(simulator), seed, setup.full_size)
