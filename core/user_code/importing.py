"""Finds the object named by `module:attribute`. The one place that imports a user's code."""

import difflib
import hashlib
import importlib
import importlib.util
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from butfor.core.errors import ButforError, in_plain_words

_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_REFERENCE = re.compile(rf"(.+\.py|{_DOTTED}):({_DOTTED})")


def is_reference(text: str) -> bool:
    match = _REFERENCE.fullmatch(text)
    return match is not None and Path(text).drive != f"{match[1]}:"


def import_object(reference: str) -> Any:
    source, _, attribute = reference.rpartition(":")
    file = Path(source).expanduser() if source.endswith(".py") else None
    if file is not None and not file.is_file():
        raise ButforError(f"There is no file {source}. Check the path.")
    folder = str(Path.cwd() if file is None else file.resolve().parent)
    sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        found: Any = importlib.import_module(source) if file is None else _run_file(file)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(f"{error.name}."):
            raise ButforError(
                f"There is no module {source} in {folder} or among the installed packages. Check "
                "the name, or give the file as path/to/file.py:attribute."
            ) from error
        raise ButforError(
            f"Importing {source} failed ({in_plain_words(error)}). Mend it until Python can "
            "import it."
        ) from error
    finally:
        # Keep the folder for later imports, but last, so that it cannot hide another module.
        sys.path.remove(folder)
        if folder not in sys.path:
            sys.path.append(folder)
    for name in attribute.split("."):
        if not hasattr(found, name):
            close = difflib.get_close_matches(name, dir(found), 1)
            remedy = f"Did you mean {close[0]}?" if close else "Name a function, model or table."
            raise ButforError(f"{source} has no attribute {attribute}. {remedy}")
        found = getattr(found, name)
    return found


def _run_file(file: Path) -> ModuleType:
    # Named after its whole path, so that a file called agent.py or random.py displaces nothing.
    name = f"butfor_agent_{hashlib.sha256(bytes(file.resolve())).hexdigest()[:16]}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
