"""Runs a benchmark's parts, and prints each figure beside the most that it may be."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

Figure = tuple[str, float, float]
"""What was measured, its value, and its limit."""


def run_parts(description: str | None, *parts: Callable[[Path], Iterator[Figure]]) -> int:
    """Each part gets an empty folder. Returns 1 if a target is missed."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(by_name))
    missed = False
    for name in parser.parse_args().parts or by_name:
        if name not in by_name:
            parser.error(f"there is no part {name}")
        with tempfile.TemporaryDirectory() as folder:
            for what, value, most in by_name[name](Path(folder)):
                verdict = "met" if value < most else "MISSED"
                print(f"{what:70} {value:7.2f}  under {most:g}: {verdict}", flush=True)
                missed |= value >= most
    return int(missed)
