"""The study's two kinds of chart. They use no pyplot, so they need no display."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from butfor.core.arrays import Array
from butfor.core.attribution import METHODS
from butfor.core.explain.questions import BACKGROUNDS
from butfor.core.study.sections import Cell, Estimate, Picture, Row

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#777777")  # after Okabe and Ito


def panels(titles: Sequence[str], columns: int) -> tuple[Figure, list[Axes]]:
    rows = -(-len(titles) // columns)
    figure = Figure(figsize=(11, 0.6 + 2.7 * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(len(titles))]
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title, fontsize=11)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(axis="y", alpha=0.25)
        panel.set_axisbelow(True)
    return figure, axes


def with_legend(file: str, caption: str, figure: Figure) -> Picture:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)
    return Picture(file, caption, figure)


def curve(
    panel: Axes,
    samples: Sequence[int],
    values: Array,
    label: str,
    colour: int,
    dashed: bool = False,
    band: bool = False,
) -> None:
    """Plot the mean over states (rows of `values`), with an optional band of one deviation."""
    centre, deviation = values.mean(axis=0), values.std(axis=0, ddof=1)
    panel.plot(samples, centre, "--" if dashed else "-", color=COLOURS[colour], label=label)
    if band:
        low, high = centre - deviation, centre + deviation
        panel.fill_between(samples, low, high, color=COLOURS[colour], alpha=0.18, linewidth=0)
    panel.set(xscale="log", xlabel="samples")


def ranking_bars(panel: Axes, rows: Sequence[Row], column: str) -> None:
    """Draw one column by background and method. The last row is the random ranking."""
    series = {m: [row[column] for row in rows if row["method"] == m] for m in METHODS}
    bars(panel, BACKGROUNDS, series | {"random": [rows[-1][column]] * len(BACKGROUNDS)})


def bars(panel: Axes, groups: Sequence[str], series: Mapping[str, Sequence[Cell]]) -> None:
    """Draw a bar for each series in each group, with a whisker where there is an interval."""
    width = 0.8 / len(series)
    for place, (label, cells) in enumerate(series.items()):
        across = np.arange(len(groups)) + (place + 0.5) * width - 0.4
        heights = [cell.value if isinstance(cell, Estimate) else float(cell) for cell in cells]
        panel.bar(across, heights, width, color=COLOURS[place], label=label)
        for x, cell in zip(across, cells, strict=True):
            if isinstance(cell, Estimate):
                panel.vlines(x, cell.low, cell.high, color="black", linewidth=1)
    panel.set_xticks(range(len(groups)), groups)
    panel.set_ylim(bottom=0)
