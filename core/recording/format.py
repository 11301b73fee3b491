"""The `.butfor` file: its tables and limits, and making or opening one safely.

`docs/recordings.md` describes the format for other readers.
"""

import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from butfor.core.errors import ButforError

SUFFIX = ".butfor"
APPLICATION_ID = int.from_bytes(b"BTFR")
VERSION = 1

MAX_STEPS = 1_000_000
MAX_NOTES = 100_000
MAX_NOTE_CHARACTERS = 10_000
MAX_FRAME_SIDE = 4096
MAX_FRAMES_A_STEP = 250
MAX_VALUE_BYTES = 32_000_000

TABLES = (
    "CREATE TABLE header (json BLOB NOT NULL)",
    "CREATE TABLE steps (number INTEGER PRIMARY KEY, seed INTEGER NOT NULL, step INTEGER NOT NULL,"
    " action REAL NOT NULL, reward REAL NOT NULL, moments INTEGER NOT NULL)",
    "CREATE TABLE details (number INTEGER PRIMARY KEY, json BLOB NOT NULL)",
    "CREATE TABLE frames (number INTEGER NOT NULL, position INTEGER NOT NULL, webp BLOB NOT NULL,"
    " PRIMARY KEY (number, position))",
    "CREATE TABLE explanations (number INTEGER NOT NULL, question TEXT NOT NULL,"
    " json BLOB NOT NULL, PRIMARY KEY (number, question))",
    "CREATE TABLE notes (id TEXT PRIMARY KEY, first INTEGER NOT NULL, last INTEGER NOT NULL,"
    " cause TEXT NOT NULL, text TEXT NOT NULL, bookmark INTEGER NOT NULL)",
)
_SQLITE_MAGIC = b"SQLite format 3\0"


def connect(path: Path, mode: str = "rw") -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    database = sqlite3.connect(uri, uri=True, check_same_thread=False, timeout=10)
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    database.execute("PRAGMA trusted_schema = OFF")
    return database


def is_writable(path: Path) -> bool:
    marked = bool(path.stat().st_mode & 0o222)  # root may write anything; the mark is still a wish
    return marked and os.access(path, os.W_OK) and os.access(path.absolute().parent, os.W_OK)


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """A name to write under. It becomes `path` only once the block has ended well."""
    if path.is_dir() or not path.absolute().parent.is_dir():
        problem = "is a folder" if path.is_dir() else "is in a folder that does not exist"
        raise ButforError(f"{path} {problem}. Choose another name.")
    if path.exists() and not overwrite:
        raise ButforError(f"{path} already exists. Choose another name, or add --force.")
    partial = path.with_name(f".butfor-{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        # A journal left by the old file would be played back into the new one.
        path.with_name(path.name + "-journal").unlink(missing_ok=True)
        partial.replace(path)
    except OSError as error:
        raise ButforError(f"{path} could not be written: {error.strerror}.") from error
    except sqlite3.Error as error:
        raise ButforError(f"{path} could not be written: {error}.") from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def creating(path: Path, header: bytes, overwrite: bool) -> Iterator[sqlite3.Connection]:
    with replacing(path, overwrite) as partial:
        partial.touch()
        with closing(connect(partial)) as database, database:
            database.execute("PRAGMA journal_mode = OFF")
            database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            database.execute(f"PRAGMA user_version = {VERSION}")
            database.execute("BEGIN")
            for table in TABLES:
                database.execute(table)
            database.execute("INSERT INTO header VALUES (?)", (header,))
            yield database


def open_checked(path: Path) -> sqlite3.Connection:
    """Anything that is not a whole recording is refused before SQLite could change it."""
    try:
        with path.open("rb") as file:
            start = file.read(100)
    except OSError as error:
        raise ButforError(f"{path} cannot be opened: {error.strerror}.") from error
    if start and _SQLITE_MAGIC.startswith(start[:16]) and len(start) < 100:
        raise ButforError(f"{path} is cut short. Copy it again from where it was recorded.")
    if not start.startswith(_SQLITE_MAGIC) or int.from_bytes(start[68:72]) != APPLICATION_ID:
        what = (
            "another program's database"
            if start.startswith(_SQLITE_MAGIC)
            else "another kind of file"
        )
        raise ButforError(f"{path} is not a butfor recording: it is {what if start else 'empty'}.")
    if (version := int.from_bytes(start[60:64])) > VERSION:
        raise ButforError(
            f"{path} has format version {version}, and this butfor reads up to {VERSION}. "
            "Upgrade butfor to open it."
        )
    interrupted = any(path.with_name(path.name + end).exists() for end in ("-journal", "-wal"))
    size = int.from_bytes(start[16:18]) * int.from_bytes(start[28:32])
    if path.stat().st_size < size and not interrupted:
        raise ButforError(
            f"{path} is cut short: it has {path.stat().st_size:,} of its {size:,} bytes. "
            "Copy it again from where it was recorded."
        )
    with damage_named(path):
        database = connect(path, "rw" if is_writable(path) else "ro")
        found = {sql for (sql,) in database.execute("SELECT sql FROM sqlite_schema") if sql}
        active = database.execute("SELECT 1 FROM sqlite_schema WHERE type = 'trigger'").fetchone()
        if active or not found.issuperset(TABLES):
            database.close()
            raise ValueError("its tables are not those of a recording")
        return database


@contextmanager
def damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a damaged value can make any decoder raise anything
        if isinstance(error, ButforError):
            raise ButforError(f"{path}: {error}") from error
        raise ButforError(f"{path} is damaged ({error}). Use another copy of it.") from error
