"""Lets code that says `import gym` run where only Gymnasium is installed."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np


@contextmanager
def gym_importable() -> Iterator[None]:
    """Within the block, `gym` is a stand-in unless the real one is installed."""
    finder = _StandInFinder()
    sys.meta_path.append(finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        for name in finder.given:
            sys.modules.pop(name, None)


class _StandInFinder(MetaPathFinder, Loader):
    def __init__(self) -> None:
        self.given: list[str] = []

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_ours = name == "gym" or (name.startswith("gym.") and "gym" in self.given)
        return ModuleSpec(name, self, is_package=True) if is_ours else None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        real = importlib.import_module(f"gymnasium{name.removeprefix('gym')}")
        vars(module).update(_differences().get(name, {}), __getattr__=real.__getattribute__)
        self.given.append(name)
        if name == "gym":
            importlib.import_module("gym.utils.seeding")


@cache
def _differences() -> dict[str, dict[str, Any]]:
    """By module, what old code needs that Gymnasium no longer has."""
    import gymnasium

    class Env(gymnasium.Env[Any, Any]):
        def seed(self, seed: int | None = None) -> list[int | None]:
            return [seed]

    def make(id: str, **keywords: Any) -> Any:
        keywords["disable_env_checker"] = True  # it would refuse an old environment
        return gymnasium.make(id, **keywords)

    def np_random(seed: int | None = None) -> tuple[Any, int | None]:
        return np.random.RandomState(seed), seed  # it has randint() and rand()

    core = {"Env": Env, "GoalEnv": Env}
    return {
        "gym": core | {"make": make},
        "gym.core": core,
        "gym.utils.seeding": {"np_random": np_random},
    }
