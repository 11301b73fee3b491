"""What any analysis has to show, as plain data.

The window, the terminal, Jupyter and the page each have one renderer for every report.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from butfor.core.present.charts import Chart
from butfor.core.present.links import Link as Link

_NUMBER = re.compile(r"[+−-]?(?:\d[\d,]*\.?\d*(?:e[+−-]?\d+)?|inf)(?=%|$| [±(])")


@dataclass(frozen=True)
class Text:
    words: str
    role: Literal["plain", "lead", "faint", "caution"] = "plain"


@dataclass(frozen=True)
class Button:
    """Something to do, which only the window shows. Its view sends `subject` on when pressed."""

    label: str
    subject: str = ""
    tip: str = ""
    enabled: bool = True


@dataclass(frozen=True)
class Picture:
    caption: str
    webp: bytes


@dataclass(frozen=True)
class Table:
    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    links: tuple[Link | None, ...] = ()
    """What each row opens, if any does."""
    meanings: tuple[str, ...] = ()
    """What each heading means, for a tooltip."""
    failed: tuple[int, ...] = ()
    """The places of the rows to show in red."""

    def numeric(self) -> list[bool]:
        """For each column, whether it is aligned and sorted as numbers."""
        filled = ([row[at] for row in self.rows if row[at]] for at in range(len(self.headings)))
        return [bool(cells) and all(map(_NUMBER.match, cells)) for cells in filled]


def number_in(cell: str) -> float | None:
    """The number that a cell such as "−1,200 ± 30" begins with."""
    found = _NUMBER.match(cell)
    return float(found[0].replace(",", "").replace("−", "-")) if found else None


@dataclass(frozen=True)
class Section:
    title: str
    parts: "tuple[Part, ...]"
    folded: bool = False
    """Whether it is detail, which the window and the page show on a click."""


@dataclass(frozen=True)
class Choice:
    """Shows one of its options at a time, by title. Where nobody can choose, that is the first."""

    label: str
    options: tuple[Section, ...]


Part = Text | Link | Button | Picture | Table | Chart | Section | Choice


@dataclass(frozen=True)
class Report:
    title: str
    about: str
    sections: tuple[Section, ...]
    doing: str = ""
    """What is still being worked out. It is empty once the report is whole."""

    def changed(self, change: Callable[[Part], Iterable[Part]]) -> "Report":
        """With each part, at any depth, replaced by whatever `change` gives for it."""

        def section(old: Section) -> Section:
            return replace(old, parts=tuple(new for one in old.parts for new in change(inner(one))))

        def sections(old: Sequence[Section]) -> tuple[Section, ...]:
            return tuple(map(section, old))

        def inner(part: Part) -> Part:
            if isinstance(part, Choice):
                return replace(part, options=sections(part.options))
            return section(part) if isinstance(part, Section) else part

        return replace(self, sections=sections(self.sections))


def warning_sections(warnings: Iterable[str]) -> list[Section]:
    texts = tuple(Text(f"Warning: {text}", "caution") for text in warnings)
    return [Section("", texts)] if texts else []
