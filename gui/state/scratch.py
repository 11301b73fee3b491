"""Scratch files hold live play. One that outlasts its window is offered as unsaved work."""

import os
import uuid
from contextlib import closing
from pathlib import Path

from PySide6.QtCore import QLockFile, QStandardPaths

from butfor.core.errors import ButforError
from butfor.core.files import journals
from butfor.core.present.sentences import counted
from butfor.core.recording.recorded_audit import stored_audit
from butfor.core.recording.recording import Recording

_KEPT_WITHOUT_NOTES = 3


def folder() -> Path:
    data = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    # Qt heeds XDG_DATA_HOME on Linux alone, which would leave no way to move the folder elsewhere.
    return Path(os.environ.get("XDG_DATA_HOME") or data, "butfor", "unsaved")


class Scratch:
    """A scratch file. It is locked while in use, so that other windows leave it alone."""

    def __init__(self, path: Path | None = None, patience: float = 0) -> None:
        self.path = path or folder() / f"{uuid.uuid4().hex}.butfor"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = QLockFile(f"{self.path}.lock")
        self._lock.setStaleLockTime(0)  # only a dead process's lock is stale
        self.locked = self._lock.tryLock(round(1000 * patience))

    def release(self, keep: bool) -> None:
        for path in () if keep else (self.path, *journals(self.path)):
            path.unlink(missing_ok=True)
        self._lock.unlock()


def recover(path: Path, patience: float = 1) -> tuple[Recording, Scratch]:
    """Open unsaved work, and lock it against other windows."""
    scratch = Scratch(path, patience)  # another window may just be listing it
    if not (scratch.locked and path.exists()):
        scratch.release(keep=True)
        raise ButforError("Another window has already recovered or discarded this work.")
    return Recording.open(path), scratch


def discard(path: Path) -> None:
    scratch = Scratch(path, patience=1)
    scratch.release(keep=not scratch.locked)


def unsaved_work() -> list[tuple[Path, str]]:
    """List and describe the files left behind: those with notes or an audit first, then by age.

    The others are deleted, except for the newest few.
    """
    with_notes: list[tuple[Path, str]] = []
    without: list[tuple[Path, str]] = []
    for path in sorted(folder().glob("*.butfor"), key=_age):
        scratch, keep = Scratch(path), True
        if not scratch.locked:
            continue
        try:
            with closing(Recording.open(path)) as recording:
                notes, steps = len(recording.notes), len(recording)
                held = f"{counted(steps, 'step')}, {counted(notes, 'note')}"
                if audit := stored_audit(recording):
                    held += f", an audit of {audit.agent} in {counted(len(audit.rows), 'episode')}"
                keep = bool(notes or audit or (steps and len(without) < _KEPT_WITHOUT_NOTES))
                if keep:
                    found = with_notes if notes or audit else without
                    found.append((path, f"{recording.domain.title}, {held}"))
        except ButforError:
            pass  # a newer version of butfor may have written it, so it is left as it is
        finally:
            scratch.release(keep)
    return with_notes + without


def _age(path: Path) -> float:
    try:
        return -path.stat().st_mtime
    except OSError:  # another window has just deleted it
        return 0
