"""The SQL that reads a recording, and the checks on the rows that it finds."""

import sqlite3
import threading
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.errors import ButforError
from butfor.core.explain.questions import Explanation
from butfor.core.recording import codec, migrations
from butfor.core.recording import format as file_format
from butfor.core.recording.format import MAX_NOTE_CHARACTERS, MAX_NOTES, MAX_STEPS, damage_named
from butfor.core.recording.header import AUDIT, Header, Note, PackedResult
from butfor.core.steps import Step

SUMMARY = np.dtype(
    [("seed", "i8"), ("step", "i4"), ("action", "f4"), ("reward", "f8"), ("moments", "u1")]
)
_STEP = (
    "SELECT seed, step, reward, moments, json FROM steps JOIN details USING (number)"
    " WHERE number = ?"
)


class Reader:
    """Reads steps and explanations for any thread, and caches the most recent."""

    def __init__(self, path: Path, domain: Domain, database: sqlite3.Connection | None) -> None:
        self.database, self._path, self._domain = database, path, domain
        self._lock = threading.Lock()
        self.step = lru_cache(32)(self._step)
        self._explanation = lru_cache(32)(self._unpack_explanation)

    def explanations(self, number: int) -> list[Explanation]:
        newest = "SELECT json FROM explanations WHERE number = ? ORDER BY rowid DESC LIMIT ?"
        with damage_named(self._path):
            rows = self._query(newest, number, file_format.MAX_EXPLANATIONS_A_STEP)
        return [self._explanation(number, packed) for (packed,) in reversed(rows)]

    def bare_step(self, number: int) -> Step | None:
        """The step, if it is stored, with only what its signals need."""
        with damage_named(self._path):
            rows = self._query(_STEP, number)
            return codec.read_bare_step(_saved(*rows[0]), self._domain) if rows else None

    def close(self, successor: sqlite3.Connection | None = None) -> None:
        """Close the database, and read from `successor` instead if one is given."""
        with self._lock:
            if self.database:
                self.database.close()
            self.database = successor
        self.step.cache_clear()
        self._explanation.cache_clear()

    def _query(self, sql: str, *values: int) -> list[Any]:
        with self._lock:
            return self.database.execute(sql, values).fetchall() if self.database else []

    def _step(self, number: int) -> Step:
        if self.database is None:
            raise ButforError(f"{self._path} has been closed. Open it again.")
        frames = "SELECT webp FROM frames WHERE number = ? ORDER BY position LIMIT ?"
        with damage_named(self._path):
            saved = _saved(*self._query(_STEP, number)[0])
            rows = self._query(frames, number, file_format.MAX_FRAMES_A_STEP)
            return codec.read_step(self._path, saved, [webp for (webp,) in rows], self._domain)

    def _unpack_explanation(self, number: int, packed: bytes) -> Explanation:
        step = self.step(number)
        with damage_named(self._path):
            return codec.read_explanation(codec.unpack(packed), self._domain, step)


def _saved(seed: int, index: int, reward: Any, moments: int, packed: bytes) -> codec.Json:
    reward = np.nan if reward is None else reward  # SQLite stores NaN as NULL
    row = {"seed": seed, "index": index, "moments": moments, "reward": reward}
    return codec.unpack(packed) | row


def read_summary(database: sqlite3.Connection, domain: Domain) -> tuple[range, Array]:
    """The numbers of the stored steps, and a `SUMMARY` row for each."""
    ends = "SELECT (SELECT min(number) FROM steps), (SELECT max(number) FROM steps)"
    first, last = database.execute(ends).fetchone()
    numbers = range(0) if first is None else range(first, last + 1)
    if numbers.stop - numbers.start > MAX_STEPS:
        raise ButforError(f"it has over {MAX_STEPS:,} steps, which is the limit.")
    rows = database.execute("SELECT seed, step, action, reward, moments FROM steps")
    summary = np.fromiter(rows, SUMMARY)
    if len(summary) != len(numbers) or not 0 <= numbers.start < 2**31 - MAX_STEPS:
        raise ValueError("steps are missing")
    sound = np.isfinite(summary["action"]) & (summary["seed"] >= 0) & (summary["step"] >= 0)
    if not domain.action_range:
        sound &= np.isin(summary["action"], range(len(domain.actions)))
    if not sound.all():
        raise ValueError(f"step {first + sound.argmin()} has no proper seed, index or action")
    return numbers, summary


def read_explained(database: sqlite3.Connection, numbers: range) -> set[int]:
    query = "SELECT DISTINCT number FROM explanations WHERE number >= ? AND number < ?"
    return {int(number) for (number,) in database.execute(query, (numbers.start, numbers.stop))}


def read_notes(database: sqlite3.Connection, numbers: range) -> dict[str, Note]:
    query = "SELECT first, last, text, cause, bookmark, id FROM notes LIMIT ?"
    notes, rows = {}, database.execute(query, (MAX_NOTES + 1,)).fetchall()
    if len(rows) > MAX_NOTES:
        raise ButforError(f"it has over {MAX_NOTES:,} notes, which is the limit.")
    for *ends, text, cause, bookmark, key in rows if numbers else ():
        if not all(isinstance(part, str) for part in (text, cause, key)):
            raise ValueError("a note is not text")
        if len(text) > MAX_NOTE_CHARACTERS:
            raise ButforError(f"a note is over the limit of {MAX_NOTE_CHARACTERS:,} characters.")
        # A note may reach past the steps that the file holds. Shorten it to fit.
        first, last = sorted(min(max(int(end), numbers[0]), numbers[-1]) for end in ends)
        notes[key] = Note(first, last, text, cause, bool(bookmark), key)
    return notes


def read_note_or_result(database: sqlite3.Connection, key: str) -> Note | PackedResult | None:
    """The note with this id, or the run's audit, exactly as it is stored."""
    if key != AUDIT:
        query = "SELECT first, last, text, cause, bookmark, id FROM notes WHERE id = ?"
        return Note(*row) if (row := database.execute(query, (key,)).fetchone()) else None
    query = "SELECT kind, first, last, json FROM results WHERE kind = ?"
    row = file_format.version_of(database) > 1 and database.execute(query, (key,)).fetchone()
    return PackedResult(*row) if row else None


def read_results(
    database: sqlite3.Connection, numbers: range, header: Header
) -> dict[tuple[str, int], PackedResult]:
    if file_format.version_of(database) < 2:
        return {}
    rows = database.execute("SELECT kind, first, last, json FROM results")
    results = (PackedResult(str(kind), int(a), int(b), packed) for kind, a, b, packed in rows)
    if file_format.version_of(database) < 3:
        results = (_migrated(found, header) for found in results)
    return {(found.kind, found.first): found for found in results if found.belongs_with(numbers)}


def _migrated(old: PackedResult, header: Header) -> PackedResult:
    with suppress(Exception):  # Damage is reported when the result is asked for.
        if old.kind in ("audit", "blame"):
            saved = migrations.result_json(codec.unpack(old.json), header.spec)
            return replace(old, json=codec.pack(saved))
    return old
