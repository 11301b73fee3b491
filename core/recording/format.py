"""The `.butfor` file: its tables and limits, and how to create or open one safely.

`docs/recordings.md` describes the format for people who read it with other programs.
"""

import errno
import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from butfor.core.errors import ButforError
from butfor.core.files import is_busy, is_writable, journals, replacing

SUFFIX = ".butfor"
APPLICATION_ID = int.from_bytes(b"BTFR")
VERSION = 3

MAX_STEPS = 1_000_000
MAX_NOTES = 100_000
MAX_NOTE_CHARACTERS = 10_000
MAX_FRAME_SIDE = 4096
MAX_FRAMES_A_STEP = 256
MAX_REGIONS = 2000
MAX_EXPLANATIONS_A_STEP = 100
MAX_VALUE_BYTES = 32_000_000

_VERSION_1_TABLES = (
    "CREATE TABLE header (json BLOB NOT NULL)",
    "CREATE TABLE steps (number INTEGER PRIMARY KEY, seed INTEGER NOT NULL, step INTEGER NOT NULL,"
    " action REAL NOT NULL, reward REAL, moments INTEGER NOT NULL)",
    "CREATE TABLE details (number INTEGER PRIMARY KEY, json BLOB NOT NULL)",
    "CREATE TABLE frames (number INTEGER NOT NULL, position INTEGER NOT NULL, webp BLOB NOT NULL,"
    " PRIMARY KEY (number, position))",
    "CREATE TABLE explanations (number INTEGER NOT NULL, question TEXT NOT NULL,"
    " json BLOB NOT NULL, PRIMARY KEY (number, question))",
    "CREATE TABLE notes (id TEXT PRIMARY KEY, first INTEGER NOT NULL, last INTEGER NOT NULL,"
    " cause TEXT NOT NULL, text TEXT NOT NULL, bookmark INTEGER NOT NULL)",
)
_RESULTS_TABLE = (
    "CREATE TABLE results (kind TEXT NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL,"
    " json BLOB NOT NULL, PRIMARY KEY (kind, first))"
)
_SQLITE_MAGIC, _SQLITE_HEADER_BYTES = b"SQLite format 3\0", 100


def connect(path: Path, mode: str = "rw", patience: float = 3) -> sqlite3.Connection:
    """`patience` is how many seconds to wait while another connection has the file locked."""
    # Not `as_uri`, which makes the server of a Windows share a host name that SQLite refuses.
    uri = f"file:{quote(os.fsencode(path.absolute()), safe='')}?mode={mode}"
    database = sqlite3.connect(uri, uri=True, check_same_thread=False, timeout=patience)
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    database.execute("PRAGMA trusted_schema = OFF")
    return database


def version_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def make_room_for_results(database: sqlite3.Connection) -> None:
    """Bring a version 1 file up to version 2, in a transaction that the caller then commits."""
    if not database.in_transaction:
        database.execute("BEGIN IMMEDIATE")
    if version_of(database) < 2:
        if database.execute("PRAGMA table_info(results)").fetchall():
            raise ButforError("another program has added a table named results")
        database.execute(_RESULTS_TABLE)
        database.execute("PRAGMA user_version = 2")


def lost(path: Path) -> str:
    """Says what has become of a file that is no longer the one that was being written."""
    return f"{path} has been {'replaced' if path.exists() else 'moved or deleted'}."


@contextmanager
def creating(path: Path, header: bytes, overwrite: bool) -> Iterator[sqlite3.Connection]:
    with replacing(path, overwrite) as partial, closing(connect(partial)) as database, database:
        database.execute("PRAGMA journal_mode = OFF")
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        database.execute("BEGIN")
        database.execute(f"PRAGMA user_version = {VERSION}")
        for table in (*_VERSION_1_TABLES, _RESULTS_TABLE):
            database.execute(table)
        database.execute("INSERT INTO header VALUES (?)", (header,))
        yield database


def is_recording(path: Path) -> bool:
    """Whether the file is marked as a recording, whatever its name."""
    try:
        return path.is_file() and _peek(path, "application_id") == APPLICATION_ID
    except (OSError, sqlite3.Error):
        return False


def _peek(path: Path, pragma: str, mode: str = "ro&immutable=1") -> int:
    """Read a number from the file's first page, with no lock and no change to the file.

    Only SQLite may open a database. Closing it as a plain file drops this process's POSIX locks.
    """
    with closing(connect(path, mode)) as database:
        database.execute("PRAGMA writable_schema = ON")  # lets it read a file that is cut short
        return int(database.execute(f"PRAGMA {pragma}").fetchone()[0])


def _has_write_ahead_log(path: Path) -> bool:
    try:
        _peek(path, "user_version", "ro&nolock=1")  # such a file cannot be opened without locks
    except sqlite3.OperationalError:
        return True
    return False


def _cut_short(path: Path) -> ButforError:
    return ButforError(f"{path} is cut short. Copy it again from where it was recorded.")


def _check_kind(path: Path) -> None:
    """Refuse a foreign, newer or truncated file, before it is opened in a way that may alter it."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ButforError(f"{path} is not a file. Name a {SUFFIX} recording.")
        if not os.access(path, os.R_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        too_short = 0 < status.st_size < _SQLITE_HEADER_BYTES  # no database, so it has no locks
        if too_short and _SQLITE_MAGIC.startswith(path.read_bytes()[: len(_SQLITE_MAGIC)]):
            raise _cut_short(path)
    except OSError as error:
        raise ButforError(f"{path} cannot be opened: {error.strerror}. Check its name.") from error
    with damage_named(path):
        try:
            kind, version, page = (
                _peek(path, pragma) for pragma in ("application_id", "user_version", "page_size")
            )
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname != "SQLITE_NOTADB":
                raise
            kind = None
    if kind != APPLICATION_ID:
        what = "another kind of file" if kind is None or too_short else "another program's database"
        raise ButforError(
            f"{path} is not a butfor recording: it is {what if status.st_size else 'empty'}. "
            "Choose a file that butfor recorded."
        )
    if version > VERSION:
        raise ButforError(
            f"{path} has format version {version}, and this butfor reads up to {VERSION}. "
            "Upgrade butfor to open it."
        )
    if status.st_size % page and not journals(path):
        raise _cut_short(path)


def open_checked(path: Path, patience: float = 3) -> sqlite3.Connection:
    """Open a recording to read it. A write that a kill cut off is undone first."""
    _check_kind(path)
    with ExitStack() as unless_sound:
        with damage_named(path):
            mode, logged = "rw" if is_writable(path) else "ro", _has_write_ahead_log(path)
            if mode == "ro" and logged and not journals(path):
                mode += "&immutable=1"  # otherwise SQLite would have to create a log, even to read
            database = unless_sound.enter_context(closing(connect(path, mode, patience)))
            try:
                version = version_of(database)
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorname != "SQLITE_CORRUPT":
                    raise
                version = None  # the first page is sound, and counts more pages than there are
        if version is None:
            raise _cut_short(path)
        with damage_named(path):
            _check_tables(database, version)
            if mode == "rw" and not logged:
                # If the file is replaced, a connection that may write would take the new file's
                # journal for its own, play it back and delete it.
                return connect(path, "ro", patience)
        unless_sound.pop_all()
        return database


def _check_tables(database: sqlite3.Connection, version: int) -> None:
    wanted = {*_VERSION_1_TABLES, *([_RESULTS_TABLE] if version > 1 else [])}
    schema = {sql: kind for kind, sql in database.execute("SELECT type, sql FROM sqlite_schema")}
    if "trigger" in schema.values() or not wanted.issubset(schema):
        raise ValueError("its tables are not those of a recording")


@contextmanager
def damage_named(path: Path) -> Iterator[None]:
    """Turn any error in reading a recording into one that names the file and a remedy."""
    try:
        yield
    except Exception as error:  # a damaged value can make any decoder raise anything
        cause, code = " ".join(str(error).split())[:200], getattr(error, "sqlite_errorname", "")
        if isinstance(error, ButforError):
            message = f"{path}: {cause}"
        elif is_busy(error):
            message = f"{path} is locked by another program. Close that, and try again."
        elif code.startswith("SQLITE_READONLY"):
            message = (
                f"{path} was interrupted while being written, and cannot be mended while it is "
                "read-only. Copy it, with its -journal or -wal file, to where you can write."
            )
        else:
            cause = f"{cause} is missing" if isinstance(error, KeyError) else cause
            message = f"{path} is damaged ({cause}). Use another copy of it."
        raise ButforError(message) from error
