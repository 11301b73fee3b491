"""Measures how much work the user's code does."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any


def calls_made(work: Callable[[], object]) -> int:
    """A measure of cost that, unlike the clock, is the same each time."""
    count = 0

    def note(_: FrameType, event: str, __: Any) -> None:
        nonlocal count
        count += event in ("call", "c_call")

    usual = sys.getprofile()
    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(usual)
    return count
