"""Stores each path relative to the recording, so that it can be moved with its project."""

import os
import re
from contextlib import suppress
from pathlib import Path

HERE = "$HERE/"
_CODE = re.compile(r"(.+\.py)(:.+)")


def relative(text: str, folder: Path) -> str:
    """If the text is a path, or file.py:name, the same as seen from `folder`."""
    name, rest = _parts(text)
    with suppress(OSError, ValueError, RuntimeError):  # An option may be any text at all.
        if _is_path(path := Path(name).expanduser(), text):
            path, start = path.parent.resolve() / path.name, folder.resolve()
            seen = os.path.relpath(path, start) if path.drive == start.drive else path.name
            return HERE + Path(seen).as_posix() + rest
    return text


def absolute(text: str, folder: Path) -> str:
    """The reverse. If the recording has been moved alone, it looks in the current folder."""
    if not text.startswith(HERE):
        return text
    name, rest = _parts(text.removeprefix(HERE))
    places = folder.resolve() / name, Path.cwd() / name, Path.cwd() / Path(name).name
    return os.path.normpath(next(filter(os.path.exists, places), places[0])) + rest


def _is_path(path: Path, text: str) -> bool:
    if path.is_absolute():  # It may be still to be written. "/robot/arm" is no path, though.
        return len(path.parts) > 1 and Path(*path.parts[:2]).exists()
    # A plain word is no path, even if a folder has that name.
    return bool(path.parts and re.search(r"[./\\]", text)) and path.exists()


def _parts(text: str) -> tuple[str, str]:
    """The path, and what follows it: the name of some code, or the slash that ends a folder."""
    if code := _CODE.fullmatch(text):
        return code[1], code[2]
    name = text.rstrip("/\\")
    return name, text[len(name) :]
