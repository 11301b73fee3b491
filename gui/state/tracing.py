"""Holds the signals of the episode on screen, and whatever is laid over them."""

from collections.abc import Iterator

from PySide6.QtCore import QObject, Signal

from butfor.core.present.signals import Signals, Tracer
from butfor.core.recording.recording import Recording
from butfor.gui.drawing.signals import Others
from butfor.gui.state.playback import Playback
from butfor.gui.state.workers import Channel, Worker, in_turns

_REPORT_SECONDS = 0.2
_REST_MILLISECONDS = 30
"""Reading begins this long after a seek, as it would slow that frame and the next seek."""


class Tracing(QObject):
    changed = Signal()
    failed = Signal(str)

    def __init__(self, playback: Playback, reader: Worker) -> None:
        super().__init__()
        self.signals: Signals | None = None
        self._playback, self._reading = playback, Channel(reader, self._failed)
        self._subject: tuple[Recording, int] | None = None
        """The recording, and the number of the episode's first step."""
        self._tracer: Tracer | None = None
        self._laid: dict[str, Others] = {}

    @property
    def busy(self) -> bool:
        return self._reading.busy

    @property
    def others(self) -> Others:
        return tuple(dict(other for some in self._laid.values() for other in some).items())

    def lay(self, source: str, others: Others) -> None:
        """Draw these on the episode's axes, in place of what `source` laid there before."""
        if list(others) != list(self._laid.get(source, ())):
            self._laid[source] = others
            self.changed.emit()

    def start_over(self) -> None:
        self._subject = None
        self.follow()

    def follow(self) -> None:
        """Catch up with the cursor's episode. Only a step that is on screen is added at once."""
        playback = self._playback
        recording, step, cursor = playback.recording, playback.step, playback.cursor
        if recording is None or step is None:
            self._reading.cancel()
            self.signals = self._subject = self._tracer = None
            return
        episode = recording.episode(cursor)
        if self._subject != (recording, episode.start):
            self._reading.cancel()
            self._subject, self.signals, self._laid = (recording, episode.start), None, {}
            self._tracer = Tracer(recording.domain, step.index - (cursor - episode.start))
        if self.busy or (tracer := self._tracer) is None:
            return
        missing = episode[tracer.count :]
        if missing == range(cursor, cursor + 1):
            tracer.add(step)
            self.signals = tracer.signals
        elif missing:
            read = _read(recording, missing, tracer)
            self._reading.start(lambda _: read, self._arrived, self._ended, suspended=True)
            self._reading.resume(_REST_MILLISECONDS)

    def _arrived(self, signals: Signals) -> None:
        self.signals = signals
        self.changed.emit()

    def _ended(self) -> None:
        self.follow()
        self.changed.emit()

    def _failed(self, message: str) -> None:
        self._tracer = None  # The signals stop where the damage begins.
        self.failed.emit(message)


def _read(recording: Recording, numbers: range, tracer: Tracer) -> Iterator[Signals | None]:
    with recording.holding(numbers.start):
        for turn_ended in in_turns(map(tracer.add, recording.bare_steps(numbers)), _REPORT_SECONDS):
            yield tracer.signals if turn_ended else None
    yield tracer.signals
