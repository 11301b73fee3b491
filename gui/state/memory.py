"""Keeps a long session's garbage collections short, and its memory small."""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_M_ARENA_MAX = -8
_USUAL_THRESHOLDS = gc.get_threshold()
_OBJECTS_OF_A_LIBRARY, _MODULES_OF_A_LIBRARY = 500_000, 200


@contextmanager
def loading_libraries() -> Iterator[None]:
    """Hold the garbage collector back, as an import makes many objects and little garbage."""
    gc.set_threshold(_OBJECTS_OF_A_LIBRARY)
    try:
        yield
    finally:
        freeze_libraries()
        gc.set_threshold(*_USUAL_THRESHOLDS)


def freeze_libraries() -> None:
    """Hide newly imported libraries from the garbage collector, whose scan would stall the window.

    It waits for a large import, because frozen objects that form a cycle are never freed.
    """
    _freeze_once(len(sys.modules) // _MODULES_OF_A_LIBRARY)


@cache
def _freeze_once(_: int) -> None:
    gc.freeze()


def share_one_heap() -> None:
    """glibc gives each thread a heap that stays at its peak, and the threads' peaks add up.

    Call it before the window starts its threads. It cannot be undone, so only commands do.
    """
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def give_back_memory() -> None:
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
