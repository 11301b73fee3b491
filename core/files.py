"""Writes a file whole or not at all, and never over another unless told to."""

import errno
import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from butfor.core.errors import ButforError


def inert(cell: Any) -> Any:
    """A leading apostrophe tells a spreadsheet that what follows is text."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠"))  # noqa: RUF001
    return f"'{cell}" if risky else cell


def is_writable(path: Path) -> bool:
    marked = bool(path.stat().st_mode & 0o222)  # respect a read-only mark, even when run as root
    return marked and os.access(path, os.W_OK) and os.access(path.absolute().parent, os.W_OK)


def journals(path: Path) -> list[Path]:
    """The files that SQLite keeps beside a database while writing it. A kill leaves them."""
    beside = (path.with_name(path.name + end) for end in ("-journal", "-wal", "-shm"))
    return [journal for journal in beside if os.path.lexists(journal)]


def is_busy(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def not_written(path: Path, error: Exception) -> str:
    """Says why a file could not be written, and what to do about it."""
    if is_busy(error):
        return f"{path} is locked by another program. Writing will go on when that lets go."
    no_room = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    no_room |= getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
    remedy = "Free some space, or choose another place." if no_room else "Choose another place."
    return f"{path} could not be written ({getattr(error, 'strerror', None) or error}). {remedy}"


def check_free(path: Path, overwrite: bool) -> None:
    if path.is_dir() or not path.absolute().parent.is_dir():
        problem = "is a folder" if path.is_dir() else "is in a folder that does not exist"
        raise ButforError(f"{path} {problem}. Choose another name.")
    if path.exists() and not overwrite:
        raise ButforError(f"{path} already exists. Choose another name, or add --force.")
    if path.exists() and not (path.is_file() and is_writable(path)):
        raise ButforError(f"{path} is read-only, or no ordinary file. Choose another name.")


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """Give a temporary path to write to, and rename it to `path` if the block raises no error."""
    partial = path.parent / f".butfor-{uuid.uuid4().hex[:8]}.partial"
    try:
        check_free(path, overwrite)
        partial.touch()
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        check_free(path, overwrite)  # the name may have been taken meanwhile
        for journal in journals(path):  # SQLite would apply the old file's journal to the new one
            journal.unlink()
        partial.replace(path)
        _sync_folder(path.parent)
    except (OSError, sqlite3.Error) as error:
        raise ButforError(not_written(path, error)) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _sync_folder(folder: Path) -> None:
    """Put a rename on disk. Windows and some network disks neither allow nor need this."""
    with suppress(OSError), ExitStack() as opened:
        descriptor = os.open(folder, os.O_RDONLY)
        opened.callback(os.close, descriptor)
        os.fsync(descriptor)
