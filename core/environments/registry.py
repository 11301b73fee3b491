"""Finds the class that knows an environment best, among those that the families have registered.

A family is a list of classes, its parts. Each extends one of the small protocols, such as `World`
or `Narrator`. Shared code asks for a part here, and so never names a family.
"""

import importlib
from collections.abc import Iterable
from functools import cache
from typing import Any, ClassVar, TypeVar

from butfor.core.environments.domain import Domain

ALIASES: dict[str, str] = {}
"""Built-in names, and the Gymnasium ids that they stand for."""
DOMAINS: dict[str, type[Domain]] = {}
"""Each class of domain, by the `kind` that recordings store."""
_PARTS: list[Any] = []
T = TypeVar("T")


class ForDomain:
    """A part that serves the domains of one class."""

    domain_type: ClassVar[type[Any]] = object

    @classmethod
    def handles(cls, domain: Any) -> bool:
        return isinstance(domain, cls.domain_type)


def register(family: Iterable[type]) -> None:
    """Add a family. Its parts are asked in order, and before those of any earlier family."""
    _PARTS[:0] = parts = list(family)
    for part in parts:
        ALIASES.update(getattr(part, "aliases", {}))
        if kind := getattr(getattr(part, "domain_type", None), "kind", ""):
            DOMAINS.setdefault(kind, part.domain_type)  # type: ignore[attr-defined]
    _extending.cache_clear()


def part_for(protocol: type[T], subject: Any, plain: type[T] | None = None) -> type[T]:
    """The first part that extends `protocol` and handles `subject`. By default, the plain one."""
    return next((one for one in _extending(protocol) if one.handles(subject)), plain or protocol)  # type: ignore[arg-type]


def aliases() -> dict[str, str]:
    _load_families()
    return ALIASES


def is_a(thing: Any, name: str, library: str) -> bool:
    """Whether a class or an object is, or inherits from, the library's class of this name."""
    kinds = (thing if isinstance(thing, type) else type(thing)).__mro__
    return any(kind.__name__ == name and kind.__module__.startswith(library) for kind in kinds)


@cache
def _extending(protocol: type) -> list[Any]:
    _load_families()
    return [part for part in _PARTS if issubclass(part, protocol)]


def _load_families() -> None:
    """butfor's own families are plug-ins too, so they are loaded by name."""
    importlib.import_module("butfor.core.families.registry")
