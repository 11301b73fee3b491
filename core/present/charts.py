"""Charts as plain data. `figures.py` draws them, for the window and for files alike."""

from dataclasses import dataclass
from typing import NamedTuple

from butfor.core.arrays import Array
from butfor.core.present.colours import CAUSE_COLOURS, Theme
from butfor.core.present.links import Link


class Ink(NamedTuple):
    paper: str
    text: str
    faint: str
    line: str
    accent: str
    danger: str
    causes: tuple[str, ...]

    @classmethod
    def of(cls, theme: Theme) -> "Ink":
        colours = theme.surface, theme.text, theme.faint, theme.line, theme.accent, theme.danger
        return cls(*colours, CAUSE_COLOURS)


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    values: Array
    margins: Array
    """Half the width of each value's 95% interval."""


@dataclass(frozen=True, eq=False)
class Bars:
    """A bar for each name, or two side by side."""

    title: str
    measure: str
    names: tuple[str, ...]
    series: tuple[Series, ...]
    colours: tuple[int, ...] = ()
    """Each name's colour as a cause, if all of them have one."""
    links: tuple[Link | None, ...] = ()
    """What a click on each name's bar opens in the window."""


@dataclass(frozen=True)
class Axis:
    """The labels along one side of a grid. They repeat within each of `blocks`, if it has any."""

    labels: tuple[str, ...]
    name: str = ""
    blocks: tuple[str, ...] = ()
    block_name: str = ""

    def __len__(self) -> int:
        return len(self.labels) * max(1, len(self.blocks))


@dataclass(frozen=True, eq=False)
class Cells:
    """A grid that is coloured by `values`. A cell whose value is NaN is left empty."""

    title: str
    down: Axis
    across: Axis
    values: Array
    texts: Array
    key: str
    bad: bool = False
    """Whether a higher value is worse."""
    scale: str = ""
    """What the colours measure, if they need a scale."""
    kinds: tuple[tuple[str, str], ...] = ()
    """Names with their colours, if `values` are places in this list and not amounts."""
    marked: tuple[int, int] | None = None
    """The row and column of a cell to outline."""
    lanes: tuple[Series, ...] = ()
    """Bars to go under the columns."""


@dataclass(frozen=True, eq=False)
class Steps:
    """A lane of bars for each series, with a bar for each step. NaN was not measured."""

    title: str
    across: Axis
    lanes: tuple[Series, ...]
    key: str


@dataclass(frozen=True, eq=False)
class Differences:
    """A histogram of paired differences, with their mean and its interval."""

    title: str
    measure: str
    values: Array
    mean: float
    margin: float


@dataclass(frozen=True, eq=False)
class Line:
    name: str
    across: Array
    values: Array
    margins: Array | None = None
    """Half the width of each value's 95% interval, or two rows with its reach below and above."""
    links: tuple[Link | None, ...] = ()
    """What a click on each point opens in the window."""


@dataclass(frozen=True, eq=False)
class Lines:
    """Lines on shared axes: something over time, over a sweep, or a path of two features."""

    title: str
    across: str
    measure: str
    lines: tuple[Line, ...]
    labels: tuple[str, ...] = ()
    """Words for the places 0, 1, 2… across, where those are not amounts."""
    path: bool = False
    """Whether each line is a journey, so that its start and end are marked."""
    marks: tuple[tuple[float, str], ...] = ()
    """Places across to point out, each with its label."""


Chart = Bars | Cells | Differences | Lines | Steps
