"""How quickly the window answers: `xvfb-run python benchmarks/window.py [PART...]`."""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from verdicts import Figure, run_parts

from butfor.gui.state.memory import share_one_heap

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from window_user import LEFT, User, scripted

from butfor.core.recording.recording import Recording
from butfor.gui.state import playback

HISTORY_STEPS, MEMORY_STEPS, LONG_STEPS = 10_000, 5000, 100_000


def milliseconds(user: User, act: Callable[[], object], done: Callable[[], object]) -> float:
    """Until it is done and everything that it changed has been painted."""
    began = time.perf_counter()
    act()
    user.until(done)
    QApplication.processEvents()
    return 1000 * (time.perf_counter() - began)


def pausing(_: Path) -> Iterator[Figure]:
    with scripted() as user:
        user.watch("highway")
        ticks: list[float] = []
        timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
        overlays, gaps, runs = [], [], []
        for number in range(1, 21):
            user.until(lambda number=number: user.playback.cursor >= number)
            # At another moment of each step. The worst is the first, as the simulation is busy.
            user.until(lambda n=number: user.playback.scene in user.playback.step.motion[n - 1 :])
            ticks[:] = [time.perf_counter()]
            timer.start()
            user.press("Space")
            user.until(lambda: user.window.stage.drawn.labels)  # set by painting
            overlays.append(1000 * (time.perf_counter() - ticks[0]))
            user.answer()
            timer.stop()
            gaps += (1000 * np.diff(ticks)).tolist()
            runs.append(ticks[-1] - ticks[0])
            user.press("Space")
    yield "first overlay after Space, median of 20, ms", float(np.median(overlays)), 150
    yield "first overlay after Space, slowest, ms", max(overlays), 150
    yield "event-loop gap while explaining, 99th percentile, ms", np.quantile(gaps, 0.99), 50
    yield "sampling stops by itself, slowest, s", max(runs), 3


def playing(_: Path) -> Iterator[Figure]:
    with scripted() as user:
        user.watch("highway")
        shown: list[float] = []
        for signal in (user.playback.ticked, user.playback.moved):
            signal.connect(lambda: shown.append(time.perf_counter()))
        for what in ("plain", "with the overlay on"):
            last = user.playback.cursor + 11
            user.until(lambda last=last: user.playback.cursor == last - 10)
            shown.clear()
            user.until(lambda last=last: user.playback.cursor == last)
            gaps = 1000 * np.diff(shown)
            yield f"between frames, {what}, mean, ms", gaps.mean(), 41
            yield f"between frames, {what}, 99th percentile, ms", np.quantile(gaps, 0.99), 80
            user.press("L")


def investigating(_: Path) -> Iterator[Figure]:
    with scripted() as user:
        user.watch("highway")
        user.finish_episode()
        user.press("Home")
        user.answer()
        session, heat, stage = user.session, user.window.heat_map, user.window.stage
        spent = milliseconds(user, lambda: user.press("E"), lambda: not heat.channel.busy)
        yield f"explaining a {len(session.recording)}-step episode, s", spent / 1000, 5
        user.click(heat.dismiss)

        start, drags = user.spot("car B"), []
        QTest.mousePress(stage, LEFT, pos=start)
        user.until(lambda: not session.hypothetical.busy)
        for move in range(1, 61):
            before, to = session.step, start + QPoint(5 * move, 0)
            drags.append(
                milliseconds(
                    user,
                    lambda to=to: QTest.mouseMove(stage, to),
                    lambda before=before: session.step is not before,
                )
            )
        QTest.mouseRelease(stage, LEFT, pos=to)
        yield "the action after a drag's move, median, ms", float(np.median(drags)), 50
        yield "the action after a drag's move, 95th percentile, ms", np.quantile(drags, 0.95), 50

        # Copies of the played episode stand in for nearly three hours of driving.
        recording = session.recording
        episode = [recording.step(number) for number in range(len(recording))]
        while len(recording) < HISTORY_STEPS:
            for step in episode:
                recording.append(replace(step, seed=len(recording) // len(episode)))
            recording.writer.flush(leaving=100)
        recording.writer.flush()
        seeks = [
            milliseconds(user, lambda number=number: user.playback.seek(number), lambda: True)
            for number in np.random.default_rng(0).integers(HISTORY_STEPS, size=200).tolist()
        ]
        yield f"a seek in {HISTORY_STEPS:,} steps, median, ms", float(np.median(seeks)), 30
        yield (
            f"a seek in {HISTORY_STEPS:,} steps, 95th percentile, ms",
            np.quantile(seeks, 0.95),
            30,
        )


def signals(folder: Path) -> Iterator[Figure]:
    """One episode of 100,000 steps and 200 features, with no picture, as the whole view."""
    with scripted() as user:
        user.watch("blind_worlds:Plant", "blind_worlds:operator", options={"sensors": 200})
        user.playback.rush(lambda: None)
        user.until(lambda: not (user.playback.rushing or user.session.surveying.progress))
        live, path = user.session.recording, folder / "long.butfor"
        played = [live.step(number) for number in live.episode(0)[:-1]]
        long = Recording(path, live.header, None)
        for index in range(LONG_STEPS):
            long.append(replace(played[index % len(played)], index=index))
        list(long.copy(path, range(LONG_STEPS), overwrite=False))
        tracing, span = user.session.tracing, user.window.timeline.span
        user.press("V")
        user.session.replay(Recording.open(path))
        spent = milliseconds(user, lambda: None, lambda: not tracing.busy)
        yield f"reading the signals of {LONG_STEPS:,} steps, in the background, s", spent / 1000, 60
        random = np.random.default_rng(0)
        acts = {
            "a move of the cursor": lambda: user.playback.seek(int(random.integers(LONG_STEPS))),
            "a zoom": lambda: span.show(random.integers(1000), 10 ** random.uniform(2, 5)),
        }
        for what, act in acts.items():
            frames = [milliseconds(user, act, lambda: True) for _ in range(100)]
            yield f"a frame after {what}, median, ms", float(np.median(frames)), 33
            yield f"a frame after {what}, 95th percentile, ms", np.quantile(frames, 0.95), 33


def memory(_: Path) -> Iterator[Figure]:
    with scripted() as user:
        user.watch("highway")
        user.press(*"+" * len(playback.SPEEDS))
        megabytes = []
        for number in range(100, MEMORY_STEPS + 1, 100):
            user.until(lambda number=number: user.playback.cursor >= number)
            user.press("Space")
            user.answer()
            megabytes.append(psutil.Process().memory_info().rss / 1e6)
            user.press("Space")
    yield f"most memory in {MEMORY_STEPS:,} steps and 50 pauses, MB", max(megabytes), 700
    yield "growth from step 1,000 on, MB", megabytes[-1] - megabytes[9], 20


if __name__ == "__main__":
    share_one_heap()  # as the commands do
    sys.exit(run_parts(__doc__, memory, pausing, playing, investigating, signals))
