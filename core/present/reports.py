"""What any analysis has to show, as plain data.

The window, the terminal, Jupyter and the page each have one renderer for every report.
"""

from dataclasses import dataclass
from typing import Literal

from butfor.core.present.charts import Chart
from butfor.core.steps import Action


@dataclass(frozen=True)
class Text:
    words: str
    role: Literal["plain", "lead", "faint", "caution"] = "plain"


@dataclass(frozen=True)
class Link:
    """Opens an episode in the window. Elsewhere only its label shows, so that names the seed."""

    label: str
    seed: int
    step: int | None = None
    actions: tuple[Action, ...] = ()
    """The episode's first actions, where they are not the agent's own."""
    variant: int | None = None
    """Which of a sweep's variants plays it."""


@dataclass(frozen=True)
class Table:
    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    links: tuple[Link | None, ...] = ()
    """What each row opens, if any does."""


@dataclass(frozen=True)
class Section:
    title: str
    parts: "tuple[Text | Table | Chart | Link | Section, ...]"
    folded: bool = False
    """Whether it is detail, which the window and the page show on a click."""


@dataclass(frozen=True)
class Report:
    title: str
    about: str
    sections: tuple[Section, ...]
    doing: str = ""
    """What is still being worked out. It is empty once the report is whole."""
