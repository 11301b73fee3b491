"""A report in the terminal. Charts and pictures are left out."""

import os
import sys
import textwrap
from collections.abc import Iterator

from butfor.core.present.reports import Choice, Link, Report, Section, Table, Text

_WIDEST = 110


def as_text(report: Report, width: int | None = None) -> str:
    """Sentences are wrapped only if `width` is given, so that a program can search the output."""
    blocks = ("\n".join(_lines(section, "", width)) for section in report.sections)
    return "\n\n".join(filter(None, blocks))


def terminal_width(descriptor: int | None = None) -> int | None:
    """The width for `as_text`. None if the output goes to a file or a pipe."""
    try:
        columns = os.get_terminal_size(sys.stdout.fileno() if descriptor is None else descriptor)[0]
    except (OSError, ValueError):
        return None
    return min(columns - 1, _WIDEST) if columns > 20 else None


def _lines(section: Section, outer: str, width: int | None) -> list[str]:
    """A section that has only charts is left out, title and all."""
    indent, lines = outer + "  " * bool(section.title), list[str]()
    for part in section.parts:
        match part:
            case Text(words) | Link(words):
                lines += _wrapped(words, indent, width)
            case Table():
                lines += (indent + line for line in _table(part))
            case Section():
                lines += _lines(part, indent, width)
            case Choice(_, (first, *_)):
                lines += _lines(first, indent, width)
    return _wrapped(section.title, outer, width) + lines if lines or not section.parts else []


def _wrapped(words: str, indent: str, width: int | None) -> list[str]:
    if width is None:
        return [indent + line for line in words.splitlines()]
    whole = {"break_long_words": False, "break_on_hyphens": False}  # so that a flag can be copied
    wrapper = textwrap.TextWrapper(width, indent, indent + "  ", **whole)  # type: ignore[arg-type]
    return [line for paragraph in words.splitlines() for line in wrapper.wrap(paragraph)]


def _table(table: Table) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(table.headings, *table.rows, strict=True)]
    pads = [str.rjust if numeric else str.ljust for numeric in table.numeric()]
    for row in (table.headings, *table.rows):
        cells = zip(pads, row, widths, strict=True)
        yield "  ".join(pad(cell, width) for pad, cell, width in cells).rstrip()
