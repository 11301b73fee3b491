"""Turns sections into files: a CSV for each table, a PNG for each picture, and one page."""

import csv
import io
from collections.abc import Iterator, Sequence

from butfor.core.present import reports
from butfor.core.present.report_html import as_html
from butfor.core.study.sections import Cell, Estimate, Picture, Section, Table, number

REPORT = "report.html"
_FOLDED_PAST = 20  # rows
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>butfor study</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>:root { color-scheme: light dark } body .butfor figure { max-width: none }</style>"""


def files(sections: Sequence[Section], introduction: str) -> Iterator[tuple[str, bytes]]:
    """Yield each file's name and content. The last is a page that shows all the others."""
    shown = []
    for section in sections:
        parts: list[reports.Part] = [reports.Text(section.text)]
        for exhibit in section.exhibits:
            if isinstance(exhibit, Table):
                yield exhibit.file, _csv(exhibit)
                parts.append(_shown(exhibit))
            else:
                yield exhibit.file, _drawn(exhibit, "png")
                parts.append(reports.Picture(exhibit.caption, _drawn(exhibit, "webp")))
        shown.append(reports.Section(section.title, tuple(parts)))
    page = as_html(reports.Report("butfor study", introduction, tuple(shown)))
    yield REPORT, (_HEAD + page).encode()


def _drawn(picture: Picture, kind: str) -> bytes:
    packed = io.BytesIO()
    picture.figure.savefig(packed, format=kind, dpi=100)
    return packed.getvalue()


def _csv(table: Table) -> bytes:
    """The table as CSV. The ends of an interval get two columns of their own."""
    rows: list[dict[str, Cell]] = []
    for row in table.rows:
        rows.append({})
        for name, cell in row.items():
            if isinstance(cell, Estimate):
                rows[-1] |= {name: cell.value, f"{name} low": cell.low, f"{name} high": cell.high}
            else:
                rows[-1][name] = cell
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def _shown(table: Table) -> reports.Section:
    rows = tuple(
        tuple(number(cell) if isinstance(cell, int | float) else str(cell) for cell in row.values())
        for row in table.rows
    )
    shown = reports.Table(tuple(table.rows[0]) if rows else (), rows)
    return reports.Section(f"{table.caption} ({table.file})", (shown,), len(rows) > _FOLDED_PAST)
