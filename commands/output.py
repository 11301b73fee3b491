"""A command's output: only its results, and readable where the terminal is not UTF-8."""

import codecs
import io
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import TextIO

from tqdm import tqdm

from butfor.core.present.report_text import as_text, terminal_width
from butfor.core.present.reports import Report

_PLAIN = {
    "−": "-", "–": "-", "—": "-", "·": "-", "’": "'", "“": '"', "”": '"', "…": "...", "×": "x",
    "±": "+/-", "≤": "<=", "≥": ">=", "≈": "~", "→": "->", "←": "<-", "°": " deg", "²": "^2",
    "ρ": "rho", "σ": "sigma", "τ": "tau", "ε": "epsilon", "√": "sqrt ",
}  # fmt: skip


_results: list[TextIO] = []
_SECONDS_BETWEEN_LINES = 15


def say(*lines: str) -> None:
    """Print a command's results. Plain `print` goes to standard error."""
    print(*lines, sep="\n", file=_results[-1] if _results else sys.stdout, flush=True)


def say_report(report: Report) -> None:
    """It is wrapped to the terminal's width, but not in a pipe."""
    width = None
    with suppress(OSError):  # not a file
        width = terminal_width((_results[-1] if _results else sys.stdout).fileno())
    say(as_text(report, width))


@contextmanager
def progress(quiet_seconds: float | None = None) -> Iterator[Callable[[str, float, float], None]]:
    """Gives a function to call with what is being done, how much of it is done, and the total.

    A terminal shows a bar. A pipe gets a line now and then, the first after `quiet_seconds`.
    """
    due = time.monotonic() + (quiet_seconds or _SECONDS_BETWEEN_LINES)
    layout = "{desc} |{bar}| {elapsed}"
    bar = tqdm(bar_format=layout, leave=False, disable=None, delay=0.5, miniters=0)

    def show(doing: str, done: float, total: float) -> None:
        nonlocal due
        if not bar.disable:
            bar.desc, bar.total = doing, total
            bar.update(done - bar.n)
        elif time.monotonic() > due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            print(f"butfor: waiting: {doing}.", file=sys.stderr, flush=True)

    with bar:
        yield show


@contextmanager
def only_results_on_standard_output() -> Iterator[None]:
    """What an environment or agent prints would spoil the JSON, so it goes to standard error."""
    with ExitStack() as undo:
        results = sys.stdout
        if results is sys.__stdout__ and results is not None:  # compiled code and jobs write there
            results.flush()
            kept = os.dup(1)
            results = os.fdopen(kept, "w", encoding=results.encoding, errors=results.errors)
            undo.enter_context(results)
            undo.callback(os.dup2, kept, 1)
            os.dup2(2, 1)
        _results.append(results)
        undo.callback(_results.pop)
        with redirect_stdout(sys.stderr):
            yield


def spell_out_missing_characters() -> None:
    codecs.register_error("butfor", _spelt_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="butfor")


def _spelt_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    missing = error.object[error.start : error.end]
    return "".join(_PLAIN.get(letter, ascii(letter)[1:-1]) for letter in missing), error.end
