"""Finds the random generators that an object may draw from, and reads and sets their states."""

import pickle
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from butfor.core.user_code.objects import is_users, parts_of


class Generator(NamedTuple):
    """One face for the generators of `random`, NumPy, torch and Gymnasium's spaces."""

    source: Any
    state: Callable[[], Any]
    restore: Callable[[Any], object]
    seed: Callable[[int], object]

    def mark(self) -> bytes:
        """A value that changes with every draw."""
        state = self.state()
        return pickle.dumps(state.numpy() if hasattr(state, "numpy") else state)


def as_generator(source: Any) -> Generator | None:
    if isinstance(source, random.Random) and not isinstance(source, random.SystemRandom):
        return Generator(source, source.getstate, source.setstate, source.seed)
    if isinstance(source, np.random.RandomState):
        return Generator(source, partial(_legacy_state, source), source.set_state, source.seed)
    if isinstance(source, np.random.Generator):
        bits: Any = source.bit_generator
        restore = partial(setattr, bits, "state")
        return Generator(
            source, lambda: bits.state, restore, lambda n: restore(type(bits)(n).state)
        )
    if _is_a(source, "torch", "Generator"):
        return Generator(source, source.get_state, source.set_state, source.manual_seed)
    if _is_a(source, "gymnasium.spaces", "Space"):
        # With no generator, a space makes one when it is next sampled, and `Luck` seeds that.
        restore = partial(setattr, source, "_np_random")
        return Generator(source, lambda: source._np_random, restore, lambda _: restore(None))
    return None


def _is_a(source: Any, module: str, name: str) -> bool:
    """It imports nothing: if the module is not loaded, nobody has made one."""
    return isinstance(source, getattr(sys.modules.get(module), name, ()))


def _legacy_state(source: Any) -> Any:
    state = source.get_state(legacy=False)
    if "key" in state["state"]:  # NumPy restores a list six times as fast as an array
        state["state"]["key"] = state["state"]["key"].tolist()
    return state


def global_generators() -> list[Generator]:
    """Those behind `random.random()`, `np.random.rand()` and, if it is loaded, `torch.rand()`."""
    functions: Any = random.seed, np.random.normal
    torch = getattr(sys.modules.get("torch"), "default_generator", None)
    return _among([*(function.__self__ for function in functions), torch])


def own_generators(holders: Iterable[Any]) -> list[Generator]:
    """Those in the attributes of these objects, however deep."""
    return _among(part for _, part in parts_of(holders))


def shared_generators(holders: Iterable[Any]) -> list[Generator]:
    """Those in the user's modules and classes, which every copy of these objects draws from."""
    return own_generators(_namespaces(holders))


def _namespaces(holders: Iterable[Any]) -> Iterator[list[Any]]:
    parts = [part for _, part in parts_of(holders)]
    kinds = (part if isinstance(part, type) else type(part) for part in parts)
    classes = dict.fromkeys(parent for kind in kinds for parent in kind.__mro__)
    owners = [owner for owner in (*classes, *filter(callable, parts)) if is_users(owner)]
    modules = {owner.__module__: sys.modules.get(owner.__module__) for owner in owners}
    for module in [one for one in modules.values() if one]:  # such as a `config` that it imports
        imported = (one for one in vars(module).values() if isinstance(one, type(sys)))
        modules |= {one.__name__: one for one in imported if is_users(one)}
    for owner in (*filter(is_users, classes), *filter(None, modules.values())):
        yield [value for value in vars(owner).values() if as_generator(value)]


def _among(objects: Iterable[Any]) -> list[Generator]:
    found = filter(None, map(as_generator, objects))
    return list({id(one.source): one for one in found}.values())
