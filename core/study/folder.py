"""The folder in which a study keeps its settings, its finished jobs and its results."""

import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from butfor.core.errors import ButforError
from butfor.core.files import replacing
from butfor.core.study.jobs import Job, Part

SETTINGS, PARTS = "study.json", "study-parts"
_MARK = "butfor study"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def claim(self, settings: Mapping[str, Any], files: Iterable[str], overwrite: bool) -> None:
        """Take the folder for these settings. Refuse to replace other files unless told to."""
        if self.path.exists() and not self.path.is_dir():
            raise ButforError(f"{self.path} is a file. Name a folder for the study.")
        wanted, found = json.loads(json.dumps({"kind": _MARK, **settings})), self._settings()
        if found == wanted and not overwrite:
            return
        taken = [name for name in (*files, SETTINGS, PARTS) if (self.path / name).exists()]
        if taken and not overwrite:
            differing = ", ".join(key for key in wanted if found.get(key) != wanted[key])
            holds = f"a study that differs in {differing}" if found else f"{taken[0]} already"
            raise ButforError(f"{self.path} holds {holds}. Name another folder, or add --force.")
        # Old results go first, so that an interruption cannot leave them under the new settings.
        for old in (*(self.path / PARTS).glob("*.npz"), *(self.path / name for name in files)):
            old.unlink(missing_ok=True)
        self.write(SETTINGS, json.dumps(wanted, indent=2).encode())

    def write(self, name: str, content: bytes) -> None:
        """Write a file atomically, so that an interruption never leaves half of it."""
        (self.path / PARTS).mkdir(parents=True, exist_ok=True)
        with replacing(self.path / name, overwrite=True) as partial:
            partial.write_bytes(content)

    def save(self, job: Job, part: Part) -> None:
        packed = io.BytesIO()
        np.savez(packed, **part)  # type: ignore[arg-type]
        self.write(f"{PARTS}/{job.name}.npz", packed.getvalue())

    def load(self, job: Job) -> Part | None:
        """A job's saved result, or None if it is missing or damaged."""
        try:
            with np.load(io.BytesIO((self.path / PARTS / f"{job.name}.npz").read_bytes())) as saved:
                return dict(saved)
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
            return None

    def _settings(self) -> dict[str, Any]:
        try:
            found = json.loads((self.path / SETTINGS).read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        return found if isinstance(found, dict) and found.get("kind") == _MARK else {}
