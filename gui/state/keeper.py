"""Keeps every note and audit in a file that opens, whatever becomes of the recording."""

import os
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from butfor.core.errors import ButforError, in_plain_words
from butfor.core.files import is_busy
from butfor.core.recording import changes, reader
from butfor.core.recording import format as file_format
from butfor.core.recording.header import AUDIT, WHOLE_RUN, Note, PackedResult
from butfor.core.recording.recording import Recording
from butfor.core.steps import Step
from butfor.gui.state.scratch import Scratch, folder

CHECK_SECONDS = 1.0
_RESERVE_BYTES = 2_000_000
_NOWHERE = "Your newest work is in no file yet, so save it now."

Work = dict[str, Note | PackedResult | None]
"""Notes by their id, with None for one that was removed, and the audit under `AUDIT`."""


class Keeper:
    """Reads the user's work back from disk after each edit, and then once a second.

    Work is saved if it is found in a file that the user named. If it is not there, and not in the
    recording's scratch file either, the keeper writes a spare file to the folder of unsaved work.
    """

    def __init__(
        self, recording: Recording, scratch: Scratch | None, on_change: Callable[[], object]
    ) -> None:
        """`on_change` is called, on another thread, when `unsaved` or `trouble` may differ."""
        self.recording, self.scratch, self._on_change = recording, scratch, on_change
        self.trouble = self._lost = ""
        """What has gone wrong and where the work is now, in words for the user."""
        self.steps_unsaved = self._unsaved = False
        """Whether the steps themselves are worth keeping, as after a Record that failed."""
        self.named: dict[Path, Work | None] = {} if scratch else {recording.path: None}
        """The user's files, and the work last found in each. None if it did not open."""
        self.edited: dict[str, Step | None] = {}
        """The keys of the work, with the step that each note is on."""
        self._edits = self._edits_checked = 0
        self._spare, self._checking = _Spare(recording, self.edited), threading.Lock()
        self.wake, self._closing = threading.Event(), False
        self._thread = threading.Thread(target=self._watch, name="keeper", daemon=True)
        self._thread.start()

    @property
    def unsaved(self) -> bool:
        return self._unsaved or self.steps_unsaved or self._edits != self._edits_checked

    def keep(self, key: str) -> None:
        """Look after a note, or the audit, that has been added, changed or removed."""
        step, note = self.edited.get(key), self.recording.notes.get(key)
        with suppress(ButforError):  # remember the step, as its file may not stay readable
            step = replace(self.recording.step(note.first), motion=()) if note else None
        self.edited[key] = step
        self._edits += 1
        self.wake.set()

    def check(self, last: bool = False) -> None:
        """Read the work back, and write a spare file if any is missing. It waits for the disk."""
        with self._checking:
            before, edits, work = (self.unsaved, self.trouble), self._edits, self._work()
            for writer in self.recording.writers if work else ():
                writer.attempt()
            unsaved, lost = self._not_in_named_files(work)
            if not last and work != self._work():
                return  # The files may hold the newer edit, which must not pass for lost work.
            self._lost = (lost or self._lost) if unsaved else ""
            trouble = next(filter(None, (w.error for w in self.recording.writers)), self._lost)
            if not unsaved or (self.scratch and _holds(_read(self.scratch.path, work), unsaved)):
                self._spare.release(keep=False)
            else:
                try:
                    self._spare.write(work, last)
                    trouble = trouble and f"{trouble} Your notes are kept as unsaved work."
                except (ButforError, OSError) as error:
                    trouble = f"{trouble} {_NOWHERE} {in_plain_words(error)}".strip()
            mirror = self.recording.mirror
            self._unsaved = bool(unsaved or (mirror and mirror.error))
            self.trouble, self._edits_checked = trouble, edits
        if before != (self.unsaved, self.trouble):
            self._on_change()

    def close(self) -> None:
        """Finish writing, and leave behind only the files that hold unsaved work."""
        self._closing = True
        self.wake.set()
        self._thread.join()
        for writer in self.recording.writers:
            writer.join()
        self.check(last=True)
        self.recording.close()
        if self.scratch:
            self.scratch.release(keep=self.unsaved and not self._spare.is_whole)
        self._spare.release(keep=True)
        self._spare.reserve.close()
        if _NOWHERE in self.trouble:
            notes = (one for one in self._work().values() if isinstance(one, Note) and one.text)
            texts = "; ".join(note.caption for note in notes)
            raise ButforError(f"The notes could not be written to any file. They were: {texts}")

    def _watch(self) -> None:
        with self._checking:
            self._spare.set_space_aside(only_from=1.5 * _RESERVE_BYTES)
        while not self._closing:
            self.check()
            self.wake.wait(CHECK_SECONDS)
            self.wake.clear()

    def _work(self) -> Work:
        notes, results = self.recording.notes, self.recording.results
        return {key: notes.get(key) or results.get((key, WHOLE_RUN)) for key in list(self.edited)}

    def _not_in_named_files(self, work: Work) -> tuple[Work, str]:
        """The unsaved work, and what has become of any file that held some of it before."""
        earlier = dict(self.named) if work else {}
        now = {path: _read(path, work, if_locked=found) for path, found in earlier.items()}
        self.named |= now
        unsaved = {
            key: one
            for key, one in work.items()
            if (one or now) and not any(_holds(found, {key: one}) for found in now.values())
        }
        gone: list[Work] = [{key: one} for key, one in unsaved.items() if one]
        losers = (path for path in earlier if any(_holds(earlier[path], one) for one in gone))
        return unsaved, next(map(file_format.lost, losers), "")


def _holds(found: Work | None, work: Work) -> bool:
    return found is not None and all(found.get(key) == one for key, one in work.items())


def _read(path: Path, work: Work, if_locked: Work | None = None) -> Work | None:
    """What the file now at `path` holds under the same keys, or None if it does not open."""
    try:
        database = file_format.open_checked(path, patience=0.2)
        with closing(database), file_format.damage_named(path):
            return {key: reader.read_note_or_result(database, key) for key in work}
    except ButforError as error:
        return if_locked if is_busy(error.__cause__) else None


class _Spare:
    """A copy of the recording or, if none can be made, of just the steps with edited notes."""

    def __init__(self, recording: Recording, steps: dict[str, Step | None]) -> None:
        self._recording, self._steps, self.reserve = recording, steps, ExitStack()
        self._scratch: Scratch | None = None
        self._written: Work | None = None
        self.is_whole = False

    def set_space_aside(self, only_from: float = 0) -> None:
        """Reserve some disk space, to be freed for the notes if the disk fills up."""
        with suppress(OSError):  # on a full disk it takes what there is
            (place := folder().parent).mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(place).free >= only_from:
                file = self.reserve.enter_context(tempfile.TemporaryFile(dir=place, buffering=0))  # noqa: SIM115
                file.write(os.urandom(_RESERVE_BYTES))  # some disks store zeros in no space

    def write(self, work: Work, last: bool) -> None:
        """The work is written first. A whole copy is tried at the first call and at the `last`."""
        recording, first = self._recording, not (self._scratch and self._scratch.path.exists())
        if first or work != self._written:
            self.reserve.close()
            try:
                self._scratch = self._scratch or Scratch()
                self.is_whole = self.is_whole and not first and self._updated(self._scratch.path)
                if not self.is_whole:
                    excerpt = self._excerpt()
                    list(excerpt.copy(self._scratch.path, range(len(excerpt)), overwrite=True))
            finally:
                self.set_space_aside()
            self._written = work
        if self._scratch and (first or last):
            with suppress(ButforError):
                list(
                    recording.copy(self._scratch.path, range(recording.first, recording.end), True)
                )
                self.is_whole = True

    def release(self, keep: bool) -> None:
        if self._scratch:
            self._scratch.release(keep)
        self._scratch, self.is_whole = None, False

    def _updated(self, path: Path) -> bool:
        with suppress(sqlite3.Error), closing(file_format.connect(path)) as database, database:
            changes.replace_notes(list(self._recording.notes.values()), database)
            if audit := self._recording.results.get((AUDIT, WHOLE_RUN)):
                changes.put_result(audit, database)
            database.commit()
            return True
        return False

    def _excerpt(self) -> Recording:
        recording, numbers = self._recording, dict[int, int]()
        title = f"Notes on {recording.domain.title}, {recording.header.agent}"
        excerpt = Recording(recording.path, replace(recording.header, title=title), None)
        if AUDIT in self._steps:
            excerpt.results[AUDIT, WHOLE_RUN] = recording.results[AUDIT, WHOLE_RUN]
        for note in sorted(recording.notes.copy().values(), key=lambda note: note.first):
            if note.id in self._steps:
                with suppress(ButforError):  # a recovered note's step may be past reading
                    if note.first not in numbers:
                        step = self._steps[note.id] or recording.step(note.first)
                        numbers[note.first] = excerpt.append(step)
                    number = numbers[note.first]
                    excerpt.put_note(replace(note, first=number, last=number))
        return excerpt
