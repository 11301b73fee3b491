"""Runs one job for each of many episodes, in this process or on several cores."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pickle import PicklingError
from typing import Any, TypeVar
from uuid import uuid4

from threadpoolctl import threadpool_limits

from butfor.core.arrays import Array
from butfor.core.environments.simulator import Simulator
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.rollout import processes
from butfor.core.rollout.in_step import InStep, lanes_for, side_by_side
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import Setup, prepare
from butfor.core.user_code.luck import borrowing_generators
from butfor.core.user_code.stalls import LOOK_SECONDS, Watch

Item = TypeVar("Item")
EpisodeJob = Callable[[Setup, Simulator, int], Iterable[Item]]
"""Plays the episode with this seed, and yields what it finds.

A job whose numbers are not seeds says what they are in an attribute `unit`.
"""

_TASKS_A_ROUND = 16
_TASK_SECONDS = 0.2
_TRIAL_SECONDS = 1.0
_WORTH_SPREADING_SECONDS = 10.0
"""Starting the workers takes a few seconds, so less work than this is done sooner without them."""
_HASTE_WITHOUT_TORCH = 3
"""A worker that need not import torch starts at least this many times as fast."""

playing: dict[threading.Thread, str] = {}
"""What each thread is playing, such as "seed 3"."""
_prepared: dict[str, tuple[Setup, Simulator]] = {}
"""The run that this worker served last, with its set-up."""
_one_task = threading.Lock()
"""A cluster's worker may have many threads, and neither imports nor users' code allow for that."""


@dataclass(frozen=True)
class Breakdown:
    """An episode in which the user's code raised an error, or ended the process."""

    seed: int
    text: str
    """Whole sentences, which name the seed."""


@dataclass(frozen=True)
class _Raised:
    seed: int
    error: ButforError


OnError = Callable[[Breakdown], object] | None


class _Unsendable(ButforError):
    """The set-up cannot be had in another process."""

    done = 0
    """How many of the seeds had been played by then."""


def each_episode(
    job: EpisodeJob[Item],
    setup: Setup,
    simulator: Simulator,
    seeds: Sequence[int],
    jobs: int = 1,
    on_error: OnError = None,
) -> Generator[Item, None, None]:
    """Everything that `job` yields, in the order of `seeds`, whatever the number of `jobs`.

    An episode that breaks down raises its error. With `on_error`, it is passed there instead, and
    the other episodes are still played.
    """
    if (jobs := min(jobs, len(seeds))) > 1:
        return _sorted_out(job, _in_processes(job, setup, seeds, jobs, 1), on_error)
    return _sorted_out(job, _here(job, setup, simulator, seeds), on_error)


def each_episode_soonest(
    job: EpisodeJob[Item],
    setup: Setup,
    simulator: Simulator,
    seeds: Sequence[int],
    most_jobs: int | None = None,
    on_error: OnError = None,
    eager: bool = False,
) -> Generator[Item, None, None]:
    """As `each_episode`, but it begins in this process, and takes more cores only if that pays.

    If it is `eager`, any `most_jobs` are taken at once.
    """
    began, done = time.monotonic(), 0
    jobs = min(most_jobs or 1, len(seeds)) if eager else 1
    own_code = simulator.world.luck or not setup.agent.same_in_batches
    haste = 1 if own_code and "torch" in sys.modules else _HASTE_WITHOUT_TORCH

    def while_short() -> Iterator[int]:
        nonlocal done, jobs
        while done < len(seeds) and jobs <= 1:
            yield seeds[done]
            done += 1
            spent, left = (time.monotonic() - began) * haste, len(seeds) - done
            if spent > _TRIAL_SECONDS and spent / done * left > _WORTH_SPREADING_SECONDS:
                jobs = min(most_jobs or processes.cores(), left)

    yield from _sorted_out(job, _here(job, setup, simulator, while_short()), on_error)
    if rest := seeds[done:]:
        together = max(1, int(_TASK_SECONDS * done / (time.monotonic() - began + 1e-9)))
        try:
            yield from _sorted_out(job, _in_processes(job, setup, rest, jobs, together), on_error)
        except _Unsendable as error:
            yield from each_episode(job, setup, simulator, rest[error.done :], 1, on_error)


def _name(job: EpisodeJob[Any], seed: int) -> str:
    return f"{getattr(job, 'unit', 'seed')} {seed}"


def _sorted_out(
    job: EpisodeJob[Item], items: Generator[Item | _Raised, None, None], on_error: OnError
) -> Generator[Item, None, None]:
    with closing(items):
        for item in items:
            if not isinstance(item, _Raised):
                yield item
            elif on_error is None:
                raise item.error
            else:
                text, name = in_plain_words(item.error), _name(job, item.seed)
                on_error(Breakdown(item.seed, text if name in text else f"With {name}: {text}"))


def _here(
    job: EpisodeJob[Item], setup: Setup, simulator: Simulator, seeds: Iterable[int]
) -> Generator[Item | _Raised, None, None]:
    thread, done = threading.current_thread(), threading.Event()
    threading.Thread(target=_name_hangs, args=(thread, done), name="stalls", daemon=True).start()

    def attempt(script: EpisodeJob[Any], lane: Simulator, seed: int) -> Iterator[Any]:
        playing[thread] = name = _name(job, seed)
        try:
            yield from script(setup, lane, seed)
        except ButforError as error:
            yield _Raised(seed, error)
        except SystemExit:  # Left alone, exit(0) would make the command pass.
            exited = f"The agent or the environment called exit() with {name}."
            yield _Raised(seed, ButforError(exited))

    try:
        # One thread, in every process, because the last bits of a sum depend on how it is split.
        with threadpool_limits(1), borrowing_generators():
            if isinstance(job, InStep) and lanes_for(setup, simulator.world) > 1:
                yield from side_by_side(partial(attempt, job.script), setup, simulator, seeds)
            else:
                for seed in seeds:
                    yield from attempt(job, simulator, seed)
    finally:
        done.set()
        playing.pop(thread, None)


def _name_hangs(thread: threading.Thread, done: threading.Event) -> None:
    watch, said = Watch(thread), None
    while not done.wait(LOOK_SECONDS):
        if (stall := watch.look()) and stall.hung and (name := playing.get(thread, said)) != said:
            print(f"butfor: waiting: It hangs with {(said := name)}.", file=sys.stderr, flush=True)


def _in_processes(
    job: EpisodeJob[Item], setup: Setup, seeds: Sequence[int], jobs: int, together: int
) -> Generator[Item | _Raised, None, None]:
    """Each task plays `together` episodes, because handing one out costs a millisecond."""
    from joblib import delayed

    visited = setup.contexts.after(setup.visited)
    shared = uuid4().hex, Path.cwd(), setup.request, setup.agent.fingerprint, visited, job
    done = suspect_until = 0
    # In rounds, or results would pile up in memory whenever the caller is slower than the jobs.
    while done < len(seeds):
        alone = done < suspect_until  # After a death, one seed at a time finds the deadly one.
        size, stop = (1, done + 1) if alone else (together, done + together * jobs * _TASKS_A_ROUND)
        tasks = [seeds[at : at + size] for at in range(done, min(stop, len(seeds)), size)]
        try:
            with warnings.catch_warnings(), processes.pool(jobs) as pool:
                warnings.filterwarnings("ignore", ".*adjusting the input task iterator")  # Ctrl+C
                with closing(pool(delayed(_in_worker)(*shared, task) for task in tasks)) as results:
                    for items, task in zip(results, tasks, strict=True):
                        yield from items
                        done += len(task)
        except _Unsendable as error:
            error.done = done
            raise
        except (BrokenExecutor, PicklingError) as error:
            if isinstance(error, PicklingError) or "task has failed to un-" in str(error):
                raise _Unsendable(
                    "The agent or the environment cannot be sent to another process. Use one job."
                ) from error
            if alone:
                died = f"The job that played {_name(job, seeds[done])} died"
                why = "Compiled code crashed, or it was short of memory."
                yield _Raised(seeds[done], ButforError(f"{died}. {why}"))
            done, suspect_until = done + alone, 0 if alone else stop


def _in_worker(
    run: str,
    folder: Path,
    request: Request,
    fingerprint: str,
    visited: Array,
    job: EpisodeJob[Item],
    seeds: Sequence[int],
) -> list[Item | _Raised]:
    with _one_task:
        if run not in _prepared:
            # A worker may be left from a run in another folder. One on a cluster may lack this one.
            with suppress(OSError):
                os.chdir(folder)
            with threadpool_limits(1):
                simulator = request.spec.start()
                setup = prepare(request, simulator, visited=visited)
            if setup.agent.fingerprint != fingerprint:  # Training may still be writing its file.
                raise _Unsendable(
                    f"{setup.agent.name} has changed since it was loaded. Use one job."
                )
            _prepared.clear()
            _prepared[run] = setup, simulator
        return list(_here(job, *_prepared[run], seeds))
