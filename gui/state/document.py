"""The open recording, the files that hold it, and whether any of it is unsaved."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal

from butfor.core.errors import ButforError
from butfor.core.files import is_writable
from butfor.core.recording.header import AUDIT, WHOLE_RUN, Header, Note, PackedResult
from butfor.core.recording.recording import Recording
from butfor.core.recording.writer import Writer
from butfor.gui.state.keeper import Keeper
from butfor.gui.state.memory import give_back_memory
from butfor.gui.state.scratch import Scratch
from butfor.gui.state.workers import Channel, Worker


class Document(QObject):
    """Live play goes to a scratch file, and Record mirrors it to a file that the user names.

    An opened file is changed in place. A `Keeper` checks on disk what is saved, and keeps the rest.
    """

    changed = Signal()
    """A note or the mirror has changed."""
    status_changed = Signal()
    """`unsaved` or `trouble` has changed."""
    closed = Signal()
    failed = Signal(str)
    _checked = Signal()

    def __init__(self, disk: Worker) -> None:
        super().__init__()
        self.trouble = ""
        """Why a file cannot be written, and where the notes are instead. Empty if all is well."""
        self._disk, self._live, self._came_with_audit = disk, False, False
        self._keeper: Keeper | None = None
        self._checked.connect(self._take_status, Qt.ConnectionType.QueuedConnection)

    @property
    def recording(self) -> Recording | None:
        return self._keeper.recording if self._keeper else None

    @property
    def unsaved(self) -> bool:
        return bool(self._keeper and self._keeper.unsaved)

    @property
    def title(self) -> str:
        if self._keeper is None:
            return ""
        recording = self._keeper.recording
        header, file_name = recording.header, not self._keeper.scratch and recording.path.name
        subject = header.title or file_name or f"{header.domain.title}, {header.agent}"
        return f"{subject} (unsaved)" if self.unsaved else subject

    @property
    def recording_to_file(self) -> bool:
        return self.recording is not None and bool(self.recording.mirror)

    @property
    def losing_steps(self) -> bool:
        """Whether new steps cannot be written. A lock only delays them."""
        writers = self._keeper.recording.writers if self._keeper and self._live else ()
        return any(writer.error and not writer.locked for writer in writers)

    def new(self, header: Header) -> Recording:
        """Start an empty recording for live play."""
        scratch = Scratch()
        recording = Recording.scratch(scratch.path, header, self._write_failed)
        self._replace(recording, scratch, live=True)
        return recording

    def open(self, recording: Recording, read_only: bool, recovered: Scratch | None) -> None:
        if not read_only and is_writable(recording.path):
            recording.writer = Writer(recording.path, self._write_failed)
        self._replace(recording, recovered, live=False)

    def annotate(self, old: Note | None, new: Note | None) -> None:
        """Add, change or remove a note."""
        if self._keeper and (note := new or old):
            recording = self._keeper.recording
            (recording.put_note if new else recording.remove_note)(note)
            self._keeper.keep(note.id)
            self.changed.emit()

    def keep_audit(self, packed: bytes) -> None:
        """An audit that the file came with stays there, unless the user saves over it."""
        if keeper := self._keeper:
            if self._came_with_audit:
                result = PackedResult(AUDIT, WHOLE_RUN, WHOLE_RUN, packed)
                keeper.recording.results[AUDIT, WHOLE_RUN] = result
            else:
                keeper.recording.put_packed(AUDIT, packed, None)
            keeper.keep(AUDIT)
            self.status_changed.emit()

    def look_in(self, path: Path) -> None:
        """Count the work that is in this file as saved."""
        if keeper := self._keeper:
            keeper.named.setdefault(path, None)
            keeper.wake.set()

    def record_to(self, path: Path) -> None:
        """Write the episode being played, and all that follow, to `path`."""
        if self._live and self._keeper:
            recording = self._keeper.recording
            first = recording.episode(recording.end - 1).start if len(recording) else recording.end
            recording.start_mirror(path, first, self._write_failed)
            self.look_in(path)
            self.changed.emit()

    def stop_recording(self) -> Callable[[], Path]:
        """Returns a function, for a worker to call, that waits until the file is complete."""
        keeper = self._keeper
        assert keeper is not None
        mirror, keeper.recording.mirror = keeper.recording.mirror, None
        assert mirror is not None
        self.changed.emit()

        def finish() -> Path:
            mirror.put(lambda database: None)  # even an empty change finds out if the file is gone
            mirror.join()
            keeper.steps_unsaved |= bool(mirror.error)
            keeper.check()
            self._checked.emit()
            if mirror.error:
                raise ButforError(f"{mirror.error} File > Save can still write every step.")
            return mirror.path

        return finish

    def save(self, path: Path, numbers: range) -> Iterator[float]:
        """Returns a job, for a worker to run, that ends without error only once all is on disk.

        A file that this document is already writing keeps all its steps, whatever `numbers` is.
        """
        keeper = self._keeper
        assert keeper is not None
        recording = keeper.recording

        def saving() -> Iterator[float]:
            writers = (w for w in recording.writers if w.path.resolve() == path.resolve())
            if writer := next((writer for writer in writers if not writer.ended), None):
                if writer.has_lost_file():
                    yield from recording.restore(writer)
                for key in list(keeper.edited):  # in case the file has lost some
                    recording.resend(key)
                writer.put(lambda database: None)
                writer.attempt(seconds=None)
                writer.flush()
            else:
                yield from recording.copy(path, numbers, overwrite=True)
            if not (keeper.scratch and writer is recording.writer):
                keeper.named.setdefault(path, None)
                keeper.steps_unsaved = False
            keeper.check()
            self._checked.emit()

        return saving()

    def close(self) -> None:
        """Finish writing in the background. Unsaved work stays on disk, to be offered later."""
        if (keeper := self._keeper) is None:
            return

        def put_away() -> bool:
            try:
                keeper.close()
            except ButforError as error:
                print(f"butfor: {error}", file=sys.stderr)  # there may be no window left to say it
                raise
            give_back_memory()
            return True

        self._keeper = None
        channel = Channel(self._disk, self.failed.emit)
        channel.call(put_away, lambda _: self.closed.emit(), essential=True)

    def _replace(self, recording: Recording, scratch: Scratch | None, live: bool) -> None:
        self.close()
        self._live = live
        self._came_with_audit = not scratch and (AUDIT, WHOLE_RUN) in recording.results
        self._keeper = keeper = Keeper(recording, scratch, self._checked.emit)
        keeper.steps_unsaved = recovered = bool(scratch) and not live
        keeper.edited.update(dict.fromkeys(recording.notes if recovered else ()))
        self._take_status()

    def _write_failed(self, _: str) -> None:
        if keeper := self._keeper:
            keeper.wake.set()

    def _take_status(self) -> None:
        self.trouble = self._keeper.trouble if self._keeper else ""
        self.status_changed.emit()
