"""A report in the terminal. Charts are left out."""

from collections.abc import Iterator

from butfor.core.present.reports import Link, Report, Section, Table, Text


def as_text(report: Report) -> str:
    return "\n\n".join("\n".join(_lines(section)) for section in report.sections)


def _lines(section: Section) -> Iterator[str]:
    indent = "  " * bool(section.title)
    if section.title:
        yield section.title
    for part in section.parts:
        match part:
            case Text(words) | Link(words):
                yield indent + words
            case Table(headings, rows):
                widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
                for row in (headings, *rows):
                    yield indent + "  ".join(map(str.ljust, row, widths)).rstrip()
            case Section():
                yield from (indent + line for line in _lines(part))
