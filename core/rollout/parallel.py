"""Runs one job for each of many episodes, in this process or on several cores."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from pickle import PicklingError
from typing import TypeVar
from uuid import uuid4

from threadpoolctl import threadpool_limits

from butfor.core.arrays import Array
from butfor.core.environments.simulator import Simulator
from butfor.core.errors import ButforError
from butfor.core.rollout import processes
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import Setup, prepare

Item = TypeVar("Item")
EpisodeJob = Callable[[Setup, Simulator, int], Iterable[Item]]
"""Plays the episode with this seed, and yields what it finds."""

_TASKS_A_ROUND = 16
_TASK_SECONDS = 0.2
_TRIAL_SECONDS = 1.0
_WORTH_SPREADING_SECONDS = 10.0
"""Starting the workers takes a few seconds, so less work than this is done sooner without them."""

_prepared = threading.local()
"""The run that a worker served last, with its set-up. A cluster's worker may have many threads."""


class _Unsendable(ButforError):
    """The set-up cannot reach another process. Every task holds it, so none has been done."""


def each_episode(
    job: EpisodeJob[Item], setup: Setup, simulator: Simulator, seeds: Sequence[int], jobs: int = 1
) -> Generator[Item, None, None]:
    """Everything that `job` yields, in the order of `seeds`, whatever the number of `jobs`."""
    jobs = min(jobs, len(seeds))
    if jobs <= 1:
        # One thread, as in each worker, because the last bits of a sum depend on how it is split.
        with threadpool_limits(1):
            for seed in seeds:
                yield from job(setup, simulator, seed)
        return
    yield from _in_processes(job, setup, seeds, jobs, 1)


def each_episode_soonest(
    job: EpisodeJob[Item],
    setup: Setup,
    simulator: Simulator,
    seeds: Sequence[int],
    most_jobs: int | None = None,
) -> Generator[Item, None, None]:
    """As `each_episode`, but it begins in this process, and takes more cores only if that pays."""
    began = time.monotonic()
    with threadpool_limits(1):
        for done, seed in enumerate(seeds, 1):
            yield from job(setup, simulator, seed)
            spent, left = time.monotonic() - began, len(seeds) - done
            long = spent > _TRIAL_SECONDS and spent / done * left > _WORTH_SPREADING_SECONDS
            if long and (jobs := min(most_jobs or processes.cores(), left)) > 1:
                together = max(1, int(_TASK_SECONDS * done / spent))
                with suppress(_Unsendable):
                    yield from _in_processes(job, setup, seeds[done:], jobs, together)
                    return
                most_jobs = 1


def _in_processes(
    job: EpisodeJob[Item], setup: Setup, seeds: Sequence[int], jobs: int, together: int
) -> Generator[Item, None, None]:
    """Each task plays `together` episodes, because handing one out costs a millisecond."""
    from joblib import delayed

    tasks = [seeds[start : start + together] for start in range(0, len(seeds), together)]
    shared = uuid4().hex, Path.cwd(), setup.request, setup.contexts.after(setup.visited), job
    with warnings.catch_warnings(), processes.pool(jobs) as pool:
        warnings.filterwarnings("ignore", ".*adjusting the input task iterator")  # on Ctrl+C
        # In rounds, or results would pile up in memory whenever the caller is slower than the jobs.
        for start in range(0, len(tasks), _TASKS_A_ROUND * jobs):
            some = tasks[start : start + _TASKS_A_ROUND * jobs]
            with closing(pool(delayed(_in_worker)(*shared, task) for task in some)) as done:
                try:
                    yield from chain.from_iterable(done)
                except (BrokenExecutor, PicklingError) as error:
                    if isinstance(error, PicklingError) or "task has failed to un-" in str(error):
                        raise _Unsendable(
                            "The agent or the environment cannot be sent to another process. "
                            "Use one job."
                        ) from error
                    raise ButforError(
                        "One of the jobs died, perhaps short of memory. The episodes before it "
                        "are kept. Try fewer --jobs."
                    ) from error


def _in_worker(
    run: str,
    folder: Path,
    request: Request,
    visited: Array,
    job: EpisodeJob[Item],
    seeds: Sequence[int],
) -> list[Item]:
    with threadpool_limits(1):
        if getattr(_prepared, "run", None) != run:
            # A worker may be left from a run in another folder. One on a cluster may lack this one.
            with suppress(OSError):
                os.chdir(folder)
            simulator = request.spec.start()
            _prepared.parts = prepare(request, simulator, visited=visited), simulator
            _prepared.run = run
        setup, simulator = _prepared.parts
        return [item for seed in seeds for item in job(setup, simulator, seed)]
