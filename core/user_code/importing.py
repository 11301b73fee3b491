"""Finds the object named by `module:attribute`. The one place that imports a user's code."""

import hashlib
import importlib
import importlib.util
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from butfor.core.errors import ButforError, hint, in_plain_words
from butfor.core.user_code.luck import Luck
from butfor.core.user_code.objects import is_users
from butfor.core.user_code.old_gym import gym_importable

_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_REFERENCE = re.compile(rf"(.+\.py|{_DOTTED}):({_DOTTED})")
_users_folders: set[str] = set()
"""Those that were put on the path because the user named a module in them."""
_luck_after_import: dict[str, Luck] = {}


def imported(load: Callable[[], ModuleType]) -> ModuleType:
    """A user's module. What it draws as it loads is the same in every process."""
    luck = Luck()
    with luck, gym_importable():
        module = load()
        if module.__name__ not in _luck_after_import:
            _luck_after_import[module.__name__] = luck.fork(_own_code(module))
    return module


def luck_for_making(module: ModuleType | None) -> Luck:
    """The generators as importing the module left them, so a seed at its top decides its maps."""
    return _luck_after_import[module.__name__].fork(_own_code(module)) if module else Luck()


def _own_code(module: ModuleType) -> list[Any]:
    return [one for one in vars(module).values() if callable(one) and is_users(one)]


def add_to_path(folder: str) -> None:
    """It goes last, so that it cannot hide another module."""
    _users_folders.add(folder)
    if folder not in sys.path:
        sys.path.append(folder)


def import_installed(name: str) -> ModuleType | None:
    """A module that a data file names. A file of that name in the user's folders never runs."""
    nearby = {
        Path(folder).resolve() for folder in (".", str(Path(sys.argv[0]).parent), *_users_folders)
    }
    whole = sys.path
    sys.path = [folder for folder in whole if Path(folder).resolve() not in nearby]
    try:
        package = name.partition(".")[0]
        return importlib.import_module(name) if importlib.util.find_spec(package) else None
    finally:
        sys.path = whole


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
        found: Any = imported(lambda: _run_file(file) if file else importlib.import_module(source))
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
        sys.path.remove(folder)
        add_to_path(folder)  # for what it imports later
    for name in attribute.split("."):
        if not hasattr(found, name):
            remedy = hint(name, dir(found)).strip() or "Name a function, model or table."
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
