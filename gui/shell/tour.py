"""Plays the bundled demos one after another, until someone takes over."""

import itertools
from collections.abc import Iterator

from PySide6.QtCore import QObject, QTimer

from butfor.core.recording.header import AUDIT, WHOLE_RUN
from butfor.core.recording.pacing import reading_seconds
from butfor.core.recording.recorded_blame import stored_marks
from butfor.core.recording.recording import Recording
from butfor.gui.shell.banner import Banner
from butfor.gui.shell.files import Files
from butfor.gui.state.session import Session
from butfor.resources import demos

_GHOST_FROM = 0.55
"""The but-for example appears once this share of the pause on a decision has passed."""


class Tour(QObject):
    def __init__(self, session: Session, files: Files, banner: Banner) -> None:
        super().__init__(files)
        self._session, self._files, self._banner = session, files, banner
        self._names: Iterator[str] = iter(())
        self._recording: Recording | None = None
        self._ghost = QTimer(self, singleShot=True)
        self._ghost.timeout.connect(lambda: session.set_show_example(True))
        session.playback.hold = self._hold
        session.playback.moved.connect(self._moved)
        session.playback.ran_out.connect(self._ran_out)

    def start(self, names: list[str]) -> None:
        self._names = itertools.cycle(
            [name for name in names if name not in ("audit", "check")] or names
        )
        self._next()

    def _next(self) -> None:
        if name := next(self._names, None):
            self._files.read(demos()[name], self._play)

    def _play(self, recording: Recording) -> None:
        self._session.replay(recording, read_only=True)
        if (AUDIT, WHOLE_RUN) in recording.results:  # It opens as a run, and is there to be read.
            return
        self._recording = recording
        if stored_marks(recording, episode := recording.episode(recording.first)):
            self._session.blaming.open(episode)
        self._session.playback.set_playing(True)

    def _moved(self) -> None:
        """The tour runs while a demo plays. Pausing the demo hands it to the user."""
        session = self._session
        self._ghost.stop()
        in_demo = self._recording is not None and session.recording is self._recording
        touring = in_demo and session.playback.playing
        if touring != session.touring:
            session.set_touring(touring)
            if self._recording is not None and in_demo:
                hint = "Press Space to take over." if touring else "Space goes on with the tour."
                hint += " Y plays both futures." * bool(session.blaming.futures)
                self._banner.tell(f"{self._recording.header.title}. {hint}")
        quoted = session.blaming.quoted if touring else None
        if quoted and session.playback.step and session.playback.step.index == quoted.step:
            session.look(rival=quoted.rival)
        if self._recording is not None and not in_demo:
            self._recording = None
            self._banner.hide()

    def _hold(self) -> float:
        session = self._session
        if not session.touring or self._recording is None:
            return 0.0
        seconds = reading_seconds(self._recording, session.playback.cursor, session.view)
        seconds /= session.playback.speed
        if seconds:
            self._ghost.start(round(1000 * seconds * _GHOST_FROM))
        return seconds

    def _ran_out(self) -> None:
        if self._recording is not None:
            self._next()
