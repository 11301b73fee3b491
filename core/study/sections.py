"""What an experiment hands to the report: tables of figures with intervals, and pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy import stats

from butfor.core.analysis.intervals import mean_and_margin
from butfor.core.arrays import Array


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{number(self.value)} ({number(self.low)} to {number(self.high)})"


Cell = str | int | float | Estimate
Row = Mapping[str, Cell]


@dataclass(frozen=True)
class Table:
    file: str
    caption: str
    rows: Sequence[Row]

    def where(self, **wanted: Cell) -> list[Row]:
        return [row for row in self.rows if all(row[key] == wanted[key] for key in wanted)]


@dataclass(frozen=True)
class Picture:
    file: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    exhibits: Sequence[Table | Picture]
    printed: Sequence[str] = ()
    """Lines for the terminal."""


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 12) + 0.0:.3g}"


def mean(values: ArrayLike) -> Estimate:
    """The mean, with Student's interval."""
    centre, reach = mean_and_margin(values)
    return Estimate(centre, centre - reach, centre + reach)


def share(hits: ArrayLike, worth: float = 1) -> Estimate:
    """The share of hits, times `worth`. Wilson's interval has a width even at none or all."""
    hits = np.asarray(hits, bool)
    low, high = stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return Estimate(worth * float(hits.mean()), worth * float(low), worth * float(high))


def ratio(above: Array, below: Array) -> Estimate | str:
    """The ratio of the means of paired values, with the delta method's interval."""
    if not below.mean():
        return "undefined"
    value = above.mean() / below.mean()
    return mean(value + (above - value * below) / below.mean())
