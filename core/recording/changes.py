"""The SQL for each change to a recording. A `Writer` or a copy supplies the database."""

import sqlite3
from collections.abc import Iterable
from dataclasses import astuple
from typing import Any

import numpy as np

from butfor.core.errors import ButforError
from butfor.core.explain.questions import Explanation
from butfor.core.recording import codec, validation
from butfor.core.recording import format as file_format
from butfor.core.recording.header import WHOLE_RUN, Header, Note, PackedResult
from butfor.core.steps import Step


def summary_row(step: Step) -> tuple[Any, ...]:
    action = float(np.ravel(step.action)[0])
    return int(step.seed), int(step.index), action, float(step.reward), int(step.moments)


def check_fits(step: Step, steps_held: int) -> None:
    """Refuse a step that is past the format's limits, because it could not be read back."""
    if steps_held >= (most := file_format.MAX_STEPS):
        raise ButforError(f"A recording holds at most {most:,} steps. Start another.")
    scenes = codec.scenes_of(step)
    if len(scenes) > file_format.MAX_FRAMES_A_STEP or any(map(validation.is_too_large, scenes)):
        raise ButforError(
            f"A step may have {file_format.MAX_FRAMES_A_STEP} frames, each with "
            f"{file_format.MAX_FRAME_SIDE} pixels a side and {file_format.MAX_REGIONS:,} regions. "
            "Make the environment draw fewer or smaller ones."
        )


def add_step(number: int, step: Step, database: sqlite3.Connection) -> None:
    row, details = (number, *summary_row(step)), codec.pack(codec.step_json(step))
    database.execute("REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?)", row)
    database.execute("REPLACE INTO details VALUES (?, ?)", (number, details))
    frames = [(number, place, scene.picture) for place, scene in enumerate(codec.scenes_of(step))]
    database.executemany("REPLACE INTO frames VALUES (?, ?, ?)", frames)


def add_explanation(number: int, explanation: Explanation, database: sqlite3.Connection) -> None:
    key, saved = codec.question_key(explanation.question), codec.explanation_json(explanation)
    database.execute("REPLACE INTO explanations VALUES (?, ?, ?)", (number, key, codec.pack(saved)))
    database.execute(
        "DELETE FROM explanations WHERE rowid IN"
        " (SELECT rowid FROM explanations WHERE number = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
        (number, file_format.MAX_EXPLANATIONS_A_STEP),
    )


def put_background(header: Header, database: sqlite3.Connection) -> None:
    """The rest of the header stays as it was stored, in whatever version that was."""
    saved = codec.unpack(database.execute("SELECT json FROM header").fetchone()[0])
    database.execute(
        "UPDATE header SET json = ?", (codec.pack(saved | codec.background_json(header)),)
    )


def put_note(note: Note, database: sqlite3.Connection) -> None:
    database.execute(
        "REPLACE INTO notes (first, last, text, cause, bookmark, id) VALUES (?, ?, ?, ?, ?, ?)",
        astuple(note),
    )


def remove_note(note: Note, database: sqlite3.Connection) -> None:
    database.execute("DELETE FROM notes WHERE id = ?", (note.id,))


def replace_notes(notes: Iterable[Note], database: sqlite3.Connection) -> None:
    database.execute("DELETE FROM notes")
    for note in notes:
        put_note(note, database)


def put_result(result: PackedResult, database: sqlite3.Connection) -> None:
    file_format.make_room_for_results(database)
    database.execute("REPLACE INTO results VALUES (?, ?, ?, ?)", astuple(result))


def drop_before(number: int, database: sqlite3.Connection) -> None:
    for table in ("steps", "details", "frames", "explanations"):
        database.execute(f"DELETE FROM {table} WHERE number < ?", (number,))
    database.execute("DELETE FROM results WHERE first < ? AND first != ?", (number, WHOLE_RUN))
