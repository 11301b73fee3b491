"""What recording, replay and export cost: `python benchmarks/recording.py [PART...]`.

The parts are memory, overhead, seeking and episode. It exits with 1 if a target is missed.
"""

import sqlite3
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
import psutil
from threadpoolctl import threadpool_limits
from verdicts import Figure, run_parts

from butfor.core.environments.simulator import Simulator
from butfor.core.environments.spec import EnvSpec
from butfor.core.explain.questions import Budget, Question
from butfor.core.present.answers import View
from butfor.core.recording.header import Header
from butfor.core.recording.pacing import answer_at
from butfor.core.recording.recorder import Coverage, record, repeatable_explanation
from butfor.core.recording.recording import Recording
from butfor.core.rollout.playing import play
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import Setup, prepare
from butfor.gui.drawing.painter import Shot
from butfor.gui.export import export
from butfor.gui.export.sheet import sheet

ROUNDS = 7
EPISODES = 500
LONG_FILE_STEPS = 100_000


def start(name: str, **options: Any) -> tuple[Setup, Simulator]:
    request = Request.of(EnvSpec(name, options))
    simulator = request.spec.start()
    return prepare(request, simulator), simulator


def seconds(
    work: Callable[[], Iterable[Any]], clock: Callable[[], float] = time.perf_counter
) -> float:
    began = clock()
    deque(work(), 0)
    return clock() - began


def played(setup: Setup, simulator: Simulator, seeds: range) -> Iterator[Any]:
    return (step for seed in seeds for step in play(setup, simulator, seed))


def overhead(folder: Path) -> Iterator[Figure]:
    """In CPU time, the writer's thread included, since play at full speed never waits for it."""
    for name, episodes, options in (
        ("blackjack", 100, {}),
        ("taxi", 5, {}),
        ("highway", 1, {"duration": 8}),
    ):
        run = *start(name, **options), range(episodes)
        plain = partial(played, *run)
        kept = partial(record, *run, Coverage("none"), folder / "run.butfor", overwrite=True)
        seconds(kept)
        ratios = [
            seconds(kept, time.process_time) / seconds(plain, time.process_time)
            for _ in range(ROUNDS)
        ]
        spread = f"{100 * min(ratios) - 100:+.0f} to {100 * max(ratios) - 100:+.0f}"
        yield f"{name}: extra CPU to record, % (rounds {spread})", 100 * np.median(ratios) - 100, 10


def memory(folder: Path) -> Iterator[Figure]:
    """Highway's episodes are cut to one step, as 500 whole ones take over an hour."""
    for name, options in (("blackjack", {}), ("highway", {"duration": 1})):
        coverage = Coverage("all", budget=Budget(samples=128))
        run = record(*start(name, **options), range(EPISODES), coverage, folder / f"{name}.butfor")
        sizes = [psutil.Process().memory_info().rss / 1e6 for step, _ in run if step.ending]
        growth = max(sizes[100:]) - sizes[99]
        yield f"{name}: growth from {sizes[99]:.0f} MB, episodes 100 to {EPISODES}, MB", growth, 10


def long_file(path: Path) -> None:
    """A hundred Highway steps, repeated. The first is whole; the others have one frame each."""
    setup, simulator = start("highway")
    recording = Recording(Path("unsaved"), Header.of(setup), None)
    whole, other = islice(filter(None, play(setup, simulator, 0)), 2)
    recording.keep(recording.append(whole), repeatable_explanation(setup, whole, Question()))
    for index in range(1, 100):
        recording.append(replace(other, index=index, motion=()))
    deque(recording.copy(path, range(100), False), 0)
    tables = {
        "steps": "seed, step, action, reward, moments",
        "details": "json",
        "frames": "position, webp",
        "explanations": "question, json",
    }
    with closing(sqlite3.connect(path)) as database, database:
        for offset in range(100, LONG_FILE_STEPS, 100):
            for table, columns in tables.items():
                copying = f"SELECT number + ?, {columns} FROM {table} WHERE number < 100"
                database.execute(f"INSERT INTO {table} {copying}", (offset,))


def seeking(folder: Path) -> Iterator[Figure]:
    """A seek reads a step of 25 frames and its explanation, and draws them."""
    long_file(path := folder / "long.butfor")
    began = time.perf_counter()
    with closing(Recording.open(path)) as recording:
        what = f"open {len(recording):,} steps ({path.stat().st_size / 1e6:.0f} MB), s"
        yield what, time.perf_counter() - began, 1

        def seek(number: int) -> Iterator[Any]:
            step, answer = recording.step(number), answer_at(recording, number, View())
            yield sheet(Shot(recording.domain, step, step.scene, answer), None, ()).image(1)

        seconds(partial(seek, 0))  # loads the fonts
        targets = np.random.default_rng(0).permutation(range(100, LONG_FILE_STEPS, 100))[:200]
        began = time.process_time()
        times = [1000 * seconds(partial(seek, int(number))) for number in targets]
        yield "seek and draw, mean CPU, ms", 1000 * (time.process_time() - began) / len(times), 30
    yield "seek and draw, median, ms", float(np.median(times)), 30
    yield "seek and draw, 95th percentile, ms", float(np.quantile(times, 0.95)), 30


def episode(folder: Path) -> Iterator[Figure]:
    for explain in ("all", "none"):
        path, video = folder / f"{explain}.butfor", folder / f"{explain}.mp4"
        steps = len(list(record(*start("highway"), range(1), Coverage(explain), path)))
        what = f"highway, {steps} steps, {explain} explained"
        yield f"{what}: MB", path.stat().st_size / 1e6, 1.5
        with closing(Recording.open(path)) as recording:
            spent = seconds(partial(export, recording, video, range(steps), View(), False))
        with av.open(str(video)) as container:
            yield f"{what}: to export its video, s", spent, container.duration / av.time_base


if __name__ == "__main__":
    with threadpool_limits(1):
        # Memory goes first: growth could hide in what other parts have freed.
        sys.exit(run_parts(__doc__, memory, overhead, seeking, episode))
