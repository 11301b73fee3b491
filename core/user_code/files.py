"""Keeps a user's code from changing their files while butfor plays it.

An environment that was written for training may open the training's log, and so empty it.
"""

import builtins
import io
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from butfor.core.user_code.patching import replaced

_RECORDERS = ("stable_baselines3", "gymnasium.wrappers", "gym.wrappers", "tensorboard", "rl_zoo3")
_READ_BY_SIMULATORS = (".xml", ".urdf", ".sdf", ".mjcf", ".sumocfg")
"""Compiled code reads these, and would not see a stand-in."""
_open, _makedirs = io.open, os.makedirs
_stand_ins: dict[Path, Path] = {}
"""Where each file that was opened for writing really is. A new file stands for itself."""


@contextmanager
def guarding_files(applies: Callable[[], bool]) -> Iterator[None]:
    """Whenever `applies()`, recorders write nothing, and other code writes to copies of files."""

    def guarded_open(file: Any, mode: str = "r", *rest: Any, **keywords: Any) -> Any:
        if applies() and isinstance(file, str | os.PathLike):
            file, mode = _instead(file, mode)
        return _open(file, mode, *rest, **keywords)

    def guarded_makedirs(*arguments: Any, **keywords: Any) -> None:
        if not (applies() and _called_by_a_recorder()):
            _makedirs(*arguments, **keywords)

    with (
        replaced(builtins, open=guarded_open),
        replaced(io, open=guarded_open),
        replaced(os, makedirs=guarded_makedirs),
    ):
        yield


def _instead(file: Any, mode: str) -> tuple[Any, str]:
    path = Path(os.path.realpath(file))
    if not set(mode) & set("wax+"):
        return _stand_ins.get(path, file), mode
    if _called_by_a_recorder():
        return os.devnull, mode.replace("x", "w")
    if path not in _stand_ins:
        holds_data = path.is_file() and path.stat().st_size > 0
        guarded = holds_data and path.suffix.lower() not in _READ_BY_SIMULATORS
        _stand_ins[path] = Path(_scratch().name, str(len(_stand_ins))) if guarded else path
        if guarded and "w" not in mode:
            _copy(path, _stand_ins[path])
    return _stand_ins[path], mode


def _copy(source: Path, target: Path) -> None:
    with _open(source, "rb") as old, _open(target, "wb") as new:
        shutil.copyfileobj(old, new)


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="butfor-", ignore_cleanup_errors=True)


def _called_by_a_recorder() -> bool:
    """Whether the nearest caller outside Python's own library is one of the `_RECORDERS`."""
    frame: Any = sys._getframe()
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module != __name__ and module.partition(".")[0] not in sys.stdlib_module_names:
            return module.startswith(_RECORDERS)
        frame = frame.f_back
    return False
