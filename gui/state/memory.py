"""Keeps a long session's garbage collections short, and its memory small."""

import ctypes
import gc
import sys
from functools import cache

_MODULES_A_FREEZE = 200


def freeze_libraries() -> None:
    """Hide newly imported libraries from the garbage collector, whose scan would stall the window.

    It waits for a large import, because frozen objects that form a cycle are never freed.
    """
    _freeze_once(len(sys.modules) // _MODULES_A_FREEZE)


@cache
def _freeze_once(_: int) -> None:
    gc.freeze()


def give_back_memory() -> None:
    """glibc keeps whatever each thread has freed, so the threads' peaks would add up."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
