"""Finds what a typed name means: a registered id, or a function that makes an environment."""

import importlib
import re
import sys
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from butfor.core.environments.registry import aliases
from butfor.core.errors import ButforError, hint, in_plain_words
from butfor.core.user_code.importing import add_to_path, import_installed, import_object, imported

# Packages that register ids when they are imported, and what their ids look like. These are the
# only ones that a name in a file can make butfor import.
_PACKAGES = {
    "ale_py": r"ale/.*|\w+(noframeskip|deterministic)-v\d+|(pong|breakout)-v\d+",
    "minigrid": r"(minigrid|babyai)-.*",
    "miniworld": r"miniworld-.*",
    "gymnasium_robotics": r"(fetch|hand|adroit|pointmaze|antmaze|frankakitchen).*",
    "panda_gym": r"panda.*",
    "pybullet_envs_gymnasium": r".*bulletenv.*",
    "flappy_bird_gymnasium": r"flappybird.*",
    "rl_zoo3": r"\w+novel-v\d+",
}


def find(name: str, said: list[str], module: ModuleType | None = None) -> str | Callable[..., Any]:
    """A registered id, or a function in the user's `module`. Any doubt is added to `said`."""
    import gymnasium

    wanted = name.strip().rpartition(":")[2]
    function = getattr(module, wanted, None)
    # A class is often registered under its own name, and the id adds its time limit.
    if callable(function) and not (isinstance(function, type) and _versions(wanted)):
        return function  # type: ignore[no-any-return]
    if wanted not in gymnasium.registry and (old := _registered_with_old_gym(wanted)):
        return old
    wanted = aliases().get(wanted.lower(), wanted)
    missing = "" if wanted in gymnasium.registry else _import_packages_for(wanted)
    known = {identifier.lower(): identifier for identifier in gymnasium.registry}
    exact = wanted if wanted in gymnasium.registry else known.get(wanted.lower())
    if exact and not _is_retired(gymnasium.registry[exact]):
        return exact
    stem, _, number = re.split(r"(-v)(\d{1,6})$|$", wanted, maxsplit=1)[:3]
    versions = _versions(stem)
    if versions and not number:
        return str(versions[-1].id)
    # The nearest version that works is the most like the one that the agent was trained in.
    if newer := next((spec for spec in versions if (spec.version or 0) > int(number)), None):
        said.append(
            f"{exact or wanted} is retired, so {newer.id} is used. It may differ from what the "
            "agent was trained in."
        )
        return str(newer.id)
    if versions and versions[-1].version == int(number) - 1:
        said.append(f"This Gymnasium is too old for {wanted}, so {versions[-1].id} is used.")
        return str(versions[-1].id)
    if versions:
        raise ButforError(f"There is no {wanted} in this Gymnasium. Use {versions[-1].id}.")
    if missing:
        raise ButforError(f"{wanted} needs another package: pip install {missing}")
    if name.endswith(".py"):
        raise ButforError(f"Name the class or function in that file too, as in {name}:MyEnv.")
    functions = [key for key, value in vars(module or object).items() if callable(value)]
    raise ButforError(
        f"There is no environment {name}. {hint(wanted, [*aliases(), *known.values(), *functions])}"
        f"Use {', '.join(aliases())}, a Gymnasium id, or module:Id or module:function for your own."
    )


def _versions(stem: str) -> list[Any]:
    """The working versions of an id that is written without one, oldest first."""
    import gymnasium

    specs = [
        spec
        for spec in gymnasium.registry.values()
        if stem.lower() in (spec.name.lower(), f"{spec.namespace}/{spec.name}".lower())
        and not _is_retired(spec)
    ]
    plain = [spec for spec in specs if not spec.namespace]  # Blackjack before tabular/Blackjack
    return sorted(plain or specs, key=lambda spec: spec.version or 0)


def _is_retired(spec: Any) -> bool:
    """Gymnasium keeps MuJoCo's old ids only to refuse them, or for a library that is abandoned."""
    entry = spec.entry_point
    if isinstance(entry, str):
        return entry.startswith("gymnasium.envs.mujoco") and spec.version in (2, 3)
    return getattr(entry, "__name__", "") == "_raise_mujoco_py_error"


def _import_packages_for(wanted: str) -> str:
    """Import the package that would register this id. Returns its name if it is not installed."""
    likely = (name for name, ids in _PACKAGES.items() if re.fullmatch(ids, wanted.lower()))
    package = next(likely, "highway_env")
    with warnings.catch_warnings(action="ignore"):
        return "" if import_installed(package) else package.replace("_", "-")


def _registered_with_old_gym(wanted: str) -> Callable[..., Any] | None:
    """What makes an id that the user's module has added to the old `gym`'s registry."""
    gym: Any = sys.modules.get("gym")
    try:
        entry = gym.spec(wanted).entry_point
    except Exception:  # It is not loaded, or lacks the id. Each version raises something else.
        return None
    return None if str(entry).startswith("gym.") else partial(gym.make, wanted)


def module_of(environment: str) -> ModuleType | None:
    """The user's module in `module:name` or `file.py:name`."""
    if not (name := environment.strip().rpartition(":")[0]):
        return None
    path = Path(name).expanduser() if name.endswith(".py") else Path.cwd() / name
    add_to_path(str(path.resolve().parent))
    module = path.stem if name.endswith(".py") else name
    importlib.invalidate_caches()
    if name.endswith(".py") and path.is_file():
        found = find_spec(module) if module.isidentifier() else None
        if not (found and found.origin and Path(found.origin).resolve() == path.resolve()):
            # Another module has this file's name, so it is run under a name of its own.
            return sys.modules[import_object(f"{name}:__name__")]
    try:
        return imported(lambda: importlib.import_module(module))
    except (Exception, SystemExit) as error:
        absent = isinstance(error, ImportError) and f"{module}.".startswith(f"{error.name}.")
        remedy = "Run butfor from the folder that holds it." if absent else "Mend it."
        raise ButforError(
            f"The module {name} could not be imported ({in_plain_words(error)}). {remedy}"
        ) from error
