"""Steps, explanations and notes. Live play is a recording too, kept in a scratch file.

Only a summary of 30 bytes a step stays in memory. One thread changes a recording; any may read it.
"""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.errors import ButforError
from butfor.core.explaining import Explanation, Question
from butfor.core.recording import changes, codec
from butfor.core.recording import format as file_format
from butfor.core.recording.header import Header, Note
from butfor.core.recording.writer import Change, Writer
from butfor.core.steps import Action, Step

SUMMARY = np.dtype(
    [("seed", "i8"), ("step", "i4"), ("action", "f4"), ("reward", "f8"), ("moments", "u1")]
)


class Recording:
    """Steps are numbered `first` up to, but not including, `end`."""

    def __init__(self, path: Path, header: Header, database: sqlite3.Connection | None) -> None:
        self.path, self.header, self.domain = path, header, header.domain
        self.first = self.end = 0
        self.notes: dict[str, Note] = {}
        self.explained: set[int] = set()
        self.writer: Writer | None = None
        """Keeps `path` up to date. Without one, changes stay in memory."""
        self.mirror: Writer | None = None
        """Keeps a second file up to date, from the step `mirror_first` on."""
        self.mirror_first = 0
        self._summary = np.zeros(0, SUMMARY)
        self._database, self._lock = database, threading.RLock()
        self._unwritten_steps: dict[int, Step] = {}
        self._unwritten_explanations: dict[tuple[int, Question], Explanation] = {}
        self._stored_step = lru_cache(32)(self._read_step)

    @classmethod
    def open(cls, path: Path) -> "Recording":
        database = file_format.open_checked(path)
        with file_format.damage_named(path):
            header = database.execute("SELECT json FROM header").fetchone()[0]
            recording = cls(path, codec.read_header(codec.unpack(header)), database)
            recording._load_index()
        return recording

    @classmethod
    def scratch(cls, path: Path, header: Header, on_error: Callable[[str], None]) -> "Recording":
        """An empty recording, whose file is made in the background."""
        recording = cls(path, header, None)

        def create() -> None:
            path.parent.mkdir(parents=True, exist_ok=True)
            with file_format.creating(path, codec.pack(codec.header_json(header)), False):
                pass
            recording._database = file_format.connect(path)
            # With a write-ahead log, reading a step never waits for the writer.
            recording._database.execute("PRAGMA journal_mode = WAL")

        recording.writer = Writer(path, on_error, create)
        return recording

    def __len__(self) -> int:
        return self.end - self.first

    @property
    def summary(self) -> Array:
        """A row for each step, with the fields of `SUMMARY`."""
        return self._summary[: len(self)]

    def step(self, number: int) -> Step:
        return self._unwritten_steps.get(number) or self._stored_step(number)

    def episode(self, number: int) -> range:
        """The numbers of the steps in the same episode."""
        indices = self.summary["step"]
        start = max(0, number - self.first - int(indices[number - self.first]))
        later = np.flatnonzero(indices[start + 1 : start + 10_001] == 0)
        stop = start + 1 + int(later[0]) if len(later) else len(self)
        return range(self.first + start, self.first + stop)

    def actions_before(self, number: int) -> list[Action]:
        """The episode's earlier actions, which lead from its seed to this step."""
        earlier = range(self.episode(number).start, number)
        if self.domain.action_range:
            return [self.step(before).action for before in earlier]
        actions = self.summary["action"][earlier.start - self.first : number - self.first]
        return list(actions.astype(int).tolist())

    def explanations(self, number: int) -> list[Explanation]:
        """All that the step has, the newest last."""
        if number not in self.explained:
            return []
        unwritten = [e for (at, _), e in list(self._unwritten_explanations.items()) if at == number]
        with file_format.damage_named(self.path):
            rows = self._query(
                "SELECT json FROM explanations WHERE number = ? ORDER BY rowid", number
            )
            stored = [codec.read_explanation(codec.unpack(saved)) for (saved,) in rows]
        return list({found.question: found for found in stored + unwritten}.values())

    def explanation(self, number: int, question: Question | None = None) -> Explanation | None:
        """The answer to that question; without one, the fullest answer to any."""
        found = self.explanations(number)
        if question is None:
            return max(reversed(found), key=lambda e: len(e.history), default=None)
        return next((e for e in found if e.question == question), None)

    def notes_at(self, number: int) -> list[Note]:
        return [note for note in list(self.notes.values()) if note.first <= number <= note.last]

    def append(self, step: Step) -> int:
        changes.check_fits(step, len(self))
        number = self.end
        if len(self) == len(self._summary):
            self._summary = np.resize(self._summary, 2 * len(self) + 256)
        self._summary[len(self)] = changes.summary_row(step)
        self._unwritten_steps[number] = step
        self.end += 1
        written = partial(self._unwritten_steps.pop, number, None)
        self._write(number, partial(changes.add_step, number, step), written)
        return number

    def keep(self, number: int, explanation: Explanation) -> None:
        key = number, explanation.question
        self._unwritten_explanations[key] = explanation
        self.explained.add(number)

        def written() -> None:
            if self._unwritten_explanations.get(key) is explanation:
                del self._unwritten_explanations[key]

        self._write(number, partial(changes.add_explanation, number, explanation), written)

    def put_note(self, note: Note) -> None:
        if len(note.text) > file_format.MAX_NOTE_CHARACTERS:
            raise ButforError(
                f"A note holds {file_format.MAX_NOTE_CHARACTERS:,} characters at most."
            )
        self.notes[note.id] = note
        self._write(note.last, partial(changes.put_note, note), urgent=True)

    def remove_note(self, note: Note) -> None:
        self.notes.pop(note.id, None)
        self._write(note.last, partial(changes.remove_note, note), urgent=True)

    def trim(self, most: int) -> None:
        """Drop the oldest episodes to stay within `most` steps, but none from the first note on."""
        spared = min((note.first for note in self.notes.values()), default=self.end - 1)
        while len(self) > most and (oldest := self.episode(self.first)).stop <= spared:
            self._summary = self._summary[len(oldest) :]
            self.first = oldest.stop
            self.explained.difference_update(oldest)
            if self.writer:
                self.writer.put(partial(changes.drop_before, self.first))

    def copy(self, path: Path, numbers: range, overwrite: bool) -> Iterator[float]:
        """Write some steps, with their explanations and notes, to a new file. Yields progress."""
        header = codec.pack(codec.header_json(self.header))
        with file_format.creating(path, header, overwrite) as database:
            for number in numbers:
                changes.add_step(number, self.step(number), database)
                for explanation in self.explanations(number):
                    changes.add_explanation(number, explanation, database)
                yield (number + 1 - numbers.start) / len(numbers)
            for note in list(self.notes.values()):
                first, last = max(note.first, numbers.start), min(note.last, numbers.stop - 1)
                if first <= last:
                    changes.put_note(replace(note, first=first, last=last), database)

    def start_mirror(self, path: Path, first: int, on_error: Callable[[str], None]) -> None:
        """Write the steps from `first` on to `path`, replacing it, and every change from now."""
        copying = self.copy(path, range(first, self.end), overwrite=True)
        self.mirror, self.mirror_first = Writer(path, on_error, lambda: list(copying)), first

    def close(self) -> None:
        """Waits for everything to be written."""
        for writer in (self.mirror, self.writer):
            if writer:
                writer.join()
        with self._lock:
            if self._database:
                self._database.close()
            self._database = None
        self._stored_step.cache_clear()

    def _write(
        self,
        number: int,
        change: Change,
        written: Callable[[], object] = lambda: None,
        urgent: bool = False,
    ) -> None:
        if self.writer:
            self.writer.put(change, written, urgent)
        if self.mirror and number >= self.mirror_first:
            self.mirror.put(change, urgent=urgent)

    def _query(self, sql: str, *values: int) -> list[Any]:
        with self._lock:
            return self._database.execute(sql, values).fetchall() if self._database else []

    def _read_step(self, number: int) -> Step:
        with file_format.damage_named(self.path):
            (details,) = self._query("SELECT json FROM details WHERE number = ?", number)[0]
            most = file_format.MAX_FRAMES_A_STEP
            frames = self._query(
                "SELECT webp FROM frames WHERE number = ? ORDER BY position LIMIT ?", number, most
            )
            row = self._summary[number - self.first].tolist()
            return codec.read_step(row, codec.unpack(details), [f for (f,) in frames], self.domain)

    def _load_index(self) -> None:
        (first,), (last,) = (
            self._query(f"SELECT {end}(number) FROM steps")[0] for end in ("min", "max")
        )
        if first is not None and last - first >= file_format.MAX_STEPS:
            raise ButforError(f"it has over {file_format.MAX_STEPS:,} steps, which is the limit.")
        assert self._database
        rows = self._database.execute("SELECT seed, step, action, reward, moments FROM steps")
        self._summary = np.fromiter(rows, SUMMARY)
        self.first = first or 0
        self.end = self.first + len(self._summary)
        if first is not None and self.end != last + 1:
            raise ValueError("steps are missing")
        self.explained = {n for (n,) in self._query("SELECT DISTINCT number FROM explanations")}
        notes = self._query(
            "SELECT first, last, text, cause, bookmark, id FROM notes LIMIT ?",
            file_format.MAX_NOTES + 1,
        )
        if len(notes) > file_format.MAX_NOTES:
            raise ButforError(f"it has over {file_format.MAX_NOTES:,} notes, which is the limit.")
        for start, stop, text, cause, bookmark, key in notes:
            start, stop = (min(max(int(n), self.first), self.end - 1) for n in (start, stop))
            self.notes[key] = Note(start, stop, str(text), str(cause), bool(bookmark), key)
        if len(self):
            self.step(self.first)
