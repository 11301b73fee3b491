"""The cursor in a recording, and the clock that moves it."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from butfor.core.environments.simulator import Simulator
from butfor.core.errors import ButforError
from butfor.core.recording.recording import Recording
from butfor.core.rollout.checkpoints import RecentCheckpoints
from butfor.core.rollout.playing import play
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Scene, Step
from butfor.gui.state.workers import Channel, Worker

HISTORY_STEPS = 20_000
ENDING_SECONDS = 1.8
SPEEDS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
_SHORTEST_FRAME = 0.03
_RUSH_SPEED, _RUSH_BEYOND = 4.0, 1000
_OVERLAY_SECONDS = 0.15


class Playback(QObject):
    moved = Signal()
    """The cursor is on another step, or play started or stopped."""
    ticked = Signal()
    """Another frame of the same step is due."""
    rushed = Signal()
    """Another step has been played unseen."""
    ran_out = Signal()
    failed = Signal(str)

    def __init__(self, simulation: Worker) -> None:
        super().__init__()
        self.recording: Recording | None = None
        self.cursor = -1
        self.step: Step | None = None
        self.scene = Scene()
        self.playing = False
        self.speed = 1.0
        self.hold: Callable[[], float] = lambda: 0.0
        """How much longer to stay on the decision now shown."""
        self.checkpoints = RecentCheckpoints()
        self._live: tuple[Setup, Simulator] | None = None
        self._feed = Channel(simulation, self._feed_failed)
        self._ahead: deque[Step] = deque()
        self._failure, self._last_seed = "", 0
        self._wants_step = False
        self._after_rush: Callable[[], object] | None = None
        self._rush_past: int | None = None
        self._frames: deque[tuple[Scene, float]] = deque()
        self._due = self._rests_until = 0.0
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._next_frame)

    @property
    def live(self) -> bool:
        return self._live is not None

    @property
    def waiting(self) -> bool:
        """Whether the next step is due and the simulation has not played it yet."""
        return self._wants_step

    @property
    def rushing(self) -> bool:
        return self._after_rush is not None

    def update_setup(self, setup: Setup) -> None:
        """Play on with the same agent, whose background has grown."""
        if self._live:
            self._live = setup, self._live[1]

    def open(self, recording: Recording, live: tuple[Setup, Simulator] | None, seed: int) -> None:
        self._timer.stop()
        self._feed.cancel()
        self._ahead.clear()  # or steps of the last run would be added to the end of a replay
        self.recording, self._live, self._failure = recording, live, ""
        self.checkpoints = RecentCheckpoints()
        self.cursor, self.step, self.scene = recording.first - 1, None, Scene()
        self.playing, self._wants_step, self._after_rush = self.live, False, None
        if live:
            live[1].world.give_way = self._give_way
            self.new_episode(seed)
        elif len(recording):
            self._show(recording.first)
        if self.step is None:
            self.moved.emit()

    def end_live_play(self) -> None:
        """Keep what was played, as a replay."""
        self._feed.cancel()
        self._live, self._wants_step = None, False

    def new_episode(self, seed: int | None = None) -> None:
        if not self._live:
            return
        (setup, simulator), checkpoints = self._live, self.checkpoints
        first = self._last_seed + 1 if seed is None else seed

        def episodes(_: object) -> Iterator[Step | None]:
            for each in itertools.count(first):
                for step in play(setup, simulator, each, self._drawing_speed, checkpoints):
                    self._give_way()
                    newest = self._live[0] if self._live else setup
                    if step and newest is not setup:  # it knows better which steps are rare
                        yield replace(step, moments=newest.moments(step))
                    else:
                        yield step

        self._timer.stop()
        self._ahead.clear()
        self._failure, self._last_seed, self._wants_step = "", first, True
        self._feed.start(episodes, self._arrived, paced=True)

    def rush(
        self, then: Callable[[], object], seed: int | None = None, past: int | None = None
    ) -> None:
        """Play on unseen to the next failure or ending, or play this `seed`'s episode so.

        It pauses there and calls `then`, unless the cursor has been moved meanwhile. Given a step
        to get `past`, it ignores earlier failures, and does not go on for ever.
        """
        self.set_playing(False)
        if seed is not None:
            self.new_episode(seed)
        self._after_rush, self._wants_step, self._rush_past = then, True, past
        self.moved.emit()
        while self._ahead and self._wants_step:
            self._take_new_step()
        self._steer_feed()

    def set_playing(self, playing: bool) -> None:
        """Pausing goes back to the last decision made."""
        recording = self.recording
        if recording is None or playing == self.playing:
            return
        self.playing = playing
        if self.step is None:
            self.moved.emit()
            return
        self._wants_step = False
        at_the_end = playing and not self.live and self.cursor == recording.end - 1
        self._show(recording.first if at_the_end else self.cursor)

    def seek(self, number: int) -> None:
        recording = self.recording
        if recording is not None and len(recording):
            self.playing = self._wants_step = False
            self._show(min(max(number, recording.first), recording.end - 1))

    def step_forward(self) -> None:
        self.set_playing(False)
        self._advance()

    def make_way(self) -> None:
        """Rest the simulation, even in mid-step, for as long as an overlay takes to appear.

        Python runs one thread at a time, so painting takes twice as long beside it.
        """
        hurry = max(1, self.speed) if self.playing else 1
        self._rests_until = time.monotonic() + _OVERLAY_SECONDS / hurry

    def _give_way(self) -> None:
        if not self._wants_step:
            time.sleep(max(0, self._rests_until - time.monotonic()))

    def _drawing_speed(self) -> float:
        """When play goes to a named file, draw every frame however fast it is watched."""
        speed = _RUSH_SPEED if self._after_rush else self.speed
        return 1.0 if self.recording is not None and self.recording.mirror else speed

    def _advance(self) -> None:
        recording = self.recording
        if recording is None:
            return
        if self.cursor + 1 < recording.end:
            self._show(self.cursor + 1)
        elif self._ahead:
            self._take_new_step()
        elif self._failure:
            failure, self._failure = self._failure, ""
            self._stop()
            self.failed.emit(failure)
        elif not self.live:
            if self.playing:
                self.ran_out.emit()
            self._stop()
        elif self._feed.busy:
            self._wants_step = True
            self._feed.resume()
        else:
            self.new_episode()

    def _take_new_step(self) -> None:
        assert self.recording is not None
        self._wants_step = False
        step = self._ahead.popleft()
        self._last_seed = step.seed
        try:
            number = self.recording.append(step)
        except ButforError as error:
            self._feed.cancel()
            self._stop()
            self.failed.emit(str(error))
            return
        then, past = self._after_rush, self._rush_past
        far_enough = past is not None and step.index >= past + _RUSH_BEYOND
        if then and not (step.ending or far_enough or (step.failure and step.index >= (past or 0))):
            self._wants_step = True
            self.rushed.emit()
            return
        self.recording.trim(HISTORY_STEPS)
        self._show(number)
        if then:
            then()

    def _stop(self) -> None:
        self.playing = self._wants_step = False
        if self.step:
            self._show(self.cursor)
        else:
            self.moved.emit()

    def _arrived(self, step: Step) -> None:
        self._ahead.append(step)
        if self._wants_step:
            self._take_new_step()
        self._steer_feed()

    def _feed_failed(self, message: str) -> None:
        self._failure = message  # told once the steps before it have been seen
        if self._wants_step:
            self.cursor = self.recording.end - 1 if self.recording is not None else -1
            self._advance()

    def _steer_feed(self) -> None:
        """While paused the simulation rests, and leaves the processor to the explanation."""
        if self._wants_step or (self.playing and len(self._ahead) < 2):
            self._feed.resume()
        else:
            self._feed.suspend()

    def _show(self, number: int) -> None:
        assert self.recording is not None
        self._timer.stop()
        self._after_rush = None
        try:
            step = self.recording.step(number)
            scenes = [step.scene, *step.motion] if self.playing else []
        except ButforError as error:
            self.playing = False
            self.failed.emit(str(error))
            self.moved.emit()
            return
        self.cursor, self.step, self.scene = number, step, step.scene
        self._steer_feed()
        self.moved.emit()
        if self.playing and scenes:
            self._start_frames(step, scenes)

    def _start_frames(self, step: Step, scenes: list[Scene]) -> None:
        assert self.recording is not None
        seconds = self.recording.domain.step_seconds / self.speed
        scenes = scenes[:: max(1, round(_SHORTEST_FRAME * len(scenes) / seconds))]
        self._frames = deque((scene, seconds / len(scenes)) for scene in scenes)
        if step.ending:
            self._frames.append((step.ending.scene, ENDING_SECONDS / max(1, self.speed)))
        self._wait(self._frames.popleft()[1] + self.hold())

    def _next_frame(self) -> None:
        if not self._frames:
            self._advance()
            return
        self.scene, seconds = self._frames.popleft()
        self.ticked.emit()
        self._wait(seconds)

    def _wait(self, seconds: float) -> None:
        """Count from when the last frame was due, so that drawing time does not slow play."""
        now = time.monotonic()
        self._due = (self._due if abs(now - self._due) < 0.1 else now) + seconds
        self._timer.start(max(1, round((self._due - now) * 1000)))
