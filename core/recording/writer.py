"""The thread that puts a recording's changes on disk."""

import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from butfor.core.errors import ButforError, in_plain_words
from butfor.core.files import is_busy, is_writable, not_written
from butfor.core.recording import format as file_format

Change = Callable[[sqlite3.Connection], object]
Callback = Callable[[], object]

COMMIT_SECONDS = 0.25
RETRY_SECONDS = 2.0
LOCK_SECONDS = 2.0
"""Another program may lock the file for this long before that is reported."""
_NOT_A_RECORDING = ("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR")
_NEVER_WRITABLE = (sqlite3.IntegrityError, sqlite3.DataError, sqlite3.ProgrammingError)


class Writer:
    """Commits changes in batches. If a batch fails, as on a full disk, it is tried again.

    The file is opened anew for each batch, and is written only if it is still the same recording.
    """

    def __init__(
        self,
        path: Path,
        on_error: Callable[[str], object] = lambda message: None,
        prepare: Callback = lambda: None,
    ) -> None:
        """`prepare` runs first, on the thread, and may create the file."""
        self.path, self.error = path, ""
        self._lost = ""  # the error of a skipped change, which no later success clears
        self.locked = self.ended = False
        self._on_error, self._prepare = on_error, prepare
        self._waiting: list[tuple[Change, Callback]] = []
        self._identity: object = None
        self._busy_since: float | None = None
        self._attempts_begun = self._attempts_ended = 0
        self._changed, self._committing = threading.Condition(), threading.Lock()
        self._urgent = self._closing = False
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._thread.start()

    def put(self, change: Change, written: Callback = lambda: None, urgent: bool = False) -> None:
        with self._changed:
            if not (self._closing or self.ended):
                self._waiting.append((change, written))
                self._urgent |= urgent
                self._changed.notify_all()

    def flush(self, leaving: int = 0, patient: bool = False) -> None:
        """Wait until at most `leaving` changes are unwritten. Never call it on the GUI thread.

        It raises the writer's error, except that a `patient` flush waits for a lock to end.
        """

        def failed() -> bool:
            return bool(self.error) and not (patient and self.locked and not self.ended)

        with self._changed:
            if len(self._waiting) > leaving:
                self._urgent = True
                self._changed.notify_all()
                self._changed.wait_for(lambda: len(self._waiting) <= leaving or failed())
            if failed():
                raise ButforError(self.error)

    def attempt(self, seconds: float | None = 0.5) -> None:
        """Try at once to write what is waiting, and wait up to `seconds` for the outcome."""
        with self._changed:
            begun, self._urgent = self._attempts_begun, bool(self._waiting)
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: self._attempts_ended > begun or self.ended or not self._waiting, seconds
            )

    def has_lost_file(self) -> bool:
        """Whether the file has been moved, deleted or replaced since this writer began."""
        try:
            with self._committing, closing(self._connect()) as database:
                return self._identity not in (None, self._identify(database))
        except (OSError, sqlite3.Error) as error:
            foreign = getattr(error, "sqlite_errorname", "") in _NOT_A_RECORDING
            return self._identity is not None and (foreign or not self.path.is_file())

    def adopt_file(self) -> None:
        """Write from now on to whatever file is at `path`."""
        self._identity = None
        self.put(lambda database: None, urgent=True)

    def join(self) -> None:
        """Write what is left, and wait for the thread to end."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()

    def _run(self) -> None:
        try:
            self._prepare()
            self._remember_file()
            while self._write_batch():
                pass
        except Exception as error:
            self._fail(in_plain_words(error))
        with self._changed:
            self.ended = True
            self._waiting.clear()
            self._changed.notify_all()

    def _remember_file(self) -> None:
        # If this fails, the first batch tries again and names the cause.
        with suppress(OSError, sqlite3.Error), closing(self._connect()) as database:
            self._identity = self._identify(database)

    def _connect(self) -> sqlite3.Connection:
        # While a commit waits for a lock, nobody can start to read, so it waits only briefly.
        return file_format.connect(self.path, patience=0.2)

    def _identify(self, database: sqlite3.Connection) -> object:
        """Copying over a file keeps its inode, so the header and the first step count too."""
        first = "SELECT * FROM steps JOIN details USING (number) ORDER BY number LIMIT 1"
        rows = [database.execute(sql).fetchone() for sql in ("SELECT json FROM header", first)]
        return self.path.stat().st_ino, rows

    def _write_batch(self) -> bool:
        """Wait for changes, and try to commit them. Returns False when the writer should end."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing)
            pause = COMMIT_SECONDS if self.error == self._lost or self.locked else RETRY_SECONDS
            self._changed.wait_for(lambda: self._urgent or self._closing, pause)
            batch, last, self._urgent = list(self._waiting), self._closing, False
            self._attempts_begun += 1
        try:
            for written in self._commit(batch) if batch else ():
                written()
        except (ButforError, OSError, sqlite3.Error) as error:
            self._report(error)
            last &= not self._busy_since or self.locked  # it sits out a brief lock
        else:
            with self._changed:
                del self._waiting[: len(batch)]
                self.error, self.locked, self._busy_since = self._lost, False, None
        with self._changed:
            self._attempts_ended += 1
            self._changed.notify_all()
        return not last

    def _commit(self, batch: list[tuple[Change, Callback]]) -> list[Callback]:
        if self.has_lost_file() or not self.path.exists():
            raise ButforError(file_format.lost(self.path))
        if not is_writable(self.path):
            raise ButforError(f"{self.path} has become read-only.")
        with closing(self._connect()) as database, database:
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("BEGIN IMMEDIATE")
            if self._identity not in (None, self._identify(database)):
                raise ButforError(file_format.lost(self.path))
            made = [written for change, written in batch if self._make(change, database)]
            identity = self._identify(database)
            with self._committing:
                database.commit()
                self._identity = identity
        return made

    def _report(self, error: Exception) -> None:
        busy = is_busy(error)
        self._busy_since = (self._busy_since or time.monotonic()) if busy else None
        if self._busy_since and time.monotonic() - self._busy_since < LOCK_SECONDS:
            return
        ours = isinstance(error, ButforError)
        self._fail(str(error) if ours else not_written(self.path, error), busy)

    def _make(self, change: Change, database: sqlite3.Connection) -> bool:
        """Make one change. One that can never succeed is skipped, or it would block the rest."""
        try:
            change(database)
        except Exception as error:
            if isinstance(error, sqlite3.Error) and not isinstance(error, _NEVER_WRITABLE):
                raise
            self._lost = (
                f"{self.path} lacks one change that cannot be stored ({in_plain_words(error)}). "
                "Everything else is kept."
            )
            self._fail(self._lost)
            return False
        return True

    def _fail(self, message: str, locked: bool = False) -> None:
        with self._changed:
            known, self.error, self.locked = self.error, message, locked
            self._changed.notify_all()
        if known != message:
            self._on_error(message)
