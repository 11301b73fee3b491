"""Draws a chart with matplotlib. Any thread may call it, and no name is read as mathematics."""

import io
import textwrap
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Patch, Rectangle
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator, MaxNLocator
from matplotlib.transforms import ScaledTranslation

from butfor.core.arrays import Array
from butfor.core.present.charts import (
    Axis,
    Bars,
    Cells,
    Chart,
    Differences,
    Ink,
    Lines,
    Series,
    Steps,
)
from butfor.core.present.links import Link

DPI = 96
_LETTER, _LINE = 6.9, 15
"""In pixels, at the size of the labels."""
_LONGEST_NAME = 28
_MOST_LETTERED_CELLS = 900
_MOST_DOTS, _MOST_NAMED_LINES = 30, 12
_NARROWEST, _LANE = 300, 44
_drawing = threading.Lock()
"""matplotlib's settings and fonts are shared by the whole process."""


def render(chart: Chart, ink: Ink, width: int, kind: str, scale: float = 1.0) -> bytes:
    """The chart as a "png", "svg" or "pdf" file that is `width` pixels wide, times `scale`."""
    return render_all([chart], ink, width, kind, scale)


def render_all(
    charts: Sequence[Chart], ink: Ink, width: float, kind: str, scale: float, source: str = ""
) -> bytes:
    """The charts in one file, side by side where they fit, above a line on their `source`."""
    return _rendered(charts, ink, width, kind, scale, source)[0]


def render_to_click(
    chart: Chart, ink: Ink, width: int, scale: float
) -> tuple[bytes, list[tuple[float, float, Link]]]:
    """A PNG, and each link with its place, in shares of the width and height from the top left."""
    png, figure = _rendered([chart], ink, width, "png", scale, "")
    to_shares = figure.axes[0].transData + figure.transFigure.inverted()
    points: list[tuple[float, float, Link | None]] = []
    for line in chart.lines if isinstance(chart, Lines) else ():
        points += zip(line.across, line.values, line.links, strict=False)
    if isinstance(chart, Bars):
        for place, (end, link) in enumerate(zip(chart.series[0].values, chart.links, strict=False)):
            points += [(across, place, link) for across in np.linspace(0, end, 40)]
    spots = []
    for across, value, link in points:
        left, up = to_shares.transform((across, value))
        spots += [(left, 1 - up, link)] if link and np.isfinite(left + up) else []
    return png, spots


def _rendered(
    charts: Sequence[Chart], ink: Ink, width: float, kind: str, scale: float, source: str
) -> tuple[bytes, Figure]:
    style: Any = {
        **dict.fromkeys(["figure.facecolor", "axes.facecolor"], ink.paper),
        **dict.fromkeys(["text.color", "xtick.labelcolor", "ytick.labelcolor"], ink.text),
        **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], ink.line),
        **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
        **dict.fromkeys(["text.parse_math", "text.usetex"], False),
        "axes.labelcolor": ink.faint,
        "font.size": 8.5,
        "svg.fonttype": "none",
        "svg.hashsalt": "butfor",
        "pdf.fonttype": 42,  # TrueType, because publishers refuse Type 3
    }
    with _drawing, rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(dpi=DPI, layout="constrained")
        has_steps = any(isinstance(chart, Cells | Steps) and chart.lanes for chart in charts)
        across = 1 + (width >= 2 * _NARROWEST and not has_steps)
        rows = [charts[first : first + across] for first in range(0, len(charts), across)]
        grid, heights = figure.add_gridspec(len(rows), across), list[float]()
        for down, row in enumerate(rows):
            places = [grid[down, at] for at in range(len(row))] if row[1:] else [grid[down, :]]
            parts = zip(row, map(figure.add_subfigure, places), strict=True)
            heights.append(max(_draw(*part, ink, int(width / len(row))) for part in parts))
        grid.set_height_ratios(heights)
        lines = [
            line for text in source.splitlines() for line in _wrapped(text, width, 7.5).split("\n")
        ]
        if lines:
            figure.supxlabel("\n".join(lines), x=0.015, ha="left", size=7.5, color=ink.faint)
        figure.set_size_inches(width / DPI, (sum(heights) + _LINE * len(lines)) / DPI)
        file, undated = io.BytesIO(), {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
        figure.savefig(file, format=kind, dpi=DPI * scale, metadata=undated.get(kind))
    return file.getvalue(), figure


def _draw(chart: Chart, part: SubFigure, ink: Ink, width: int) -> float:
    """Returns the height that it needs."""
    title = _wrapped(chart.title, width, 9.5, "bold")
    part.suptitle(title, x=0.015, ha="left", size=9.5, weight="bold")
    if isinstance(chart, Bars):
        height = _bars(part.add_subplot(), chart, ink, width)
    elif isinstance(chart, Cells):
        height = _cells(part, chart, ink, width)
    elif isinstance(chart, Steps):
        height = _steps(part, chart, ink, width)
    elif isinstance(chart, Lines):
        height = _lines(part.add_subplot(), chart, ink, width)
    else:
        height = _differences(part.add_subplot(), chart, ink, width)
    return height + 17 * title.count("\n")


def _wrapped(text: str, width: float, size: float, weight: str = "normal") -> str:
    """Break it into lines that fit. They break only at plain spaces, or within a long word."""
    face, lines = FontProperties(size=size, weight=weight), [""]
    for part in textwrap.wrap(text, int(width / _LETTER / 1.3), break_on_hyphens=False):
        for piece in part.split(" "):
            longer = f"{lines[-1]} {piece}".lstrip(" ")
            points = text_to_path.get_text_width_height_descent(longer, face, False)[0]
            if points * DPI / 72 > 0.93 * width and lines[-1]:
                lines.append(piece)
            else:
                lines[-1] = longer
    return "\n".join(lines)


def _short(name: str, most: int = _LONGEST_NAME) -> str:
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most - 1]}…"


def _caption(axes: Axes, text: str, ink: Ink, width: int) -> int:
    """Write under the whole figure, where long names leave it room. Returns its height."""
    text = _wrapped(text, width, 8)
    axes.figure.supxlabel(text, x=0.015, ha="left", size=8, color=ink.faint)
    return _LINE * (text.count("\n") + 1)


def _bars(axes: Axes, chart: Bars, ink: Ink, width: int) -> float:
    places, count = np.arange(len(chart.names)), len(chart.series)
    own = [ink.causes[colour % len(ink.causes)] for colour in chart.colours]
    for number, series in enumerate(chart.series):
        axes.barh(
            places + 0.76 * ((number + 0.5) / count - 0.5),
            series.values,
            0.72 / count,
            xerr=series.margins,
            color=(own or ink.accent) if count == 1 else (ink.accent, ink.line)[number],
            error_kw={"ecolor": ink.text, "elinewidth": 0.7, "capsize": 1.5, "capthick": 0.7},
        )
    axes.set_yticks(places, [_short(name) for name in chart.names])
    axes.tick_params(axis="y", length=0)
    axes.set_ylim(len(places) - 0.45, -0.55)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    if any((series.values < 0).any() for series in chart.series):
        axes.axvline(0, color=ink.faint, linewidth=0.7)
    else:
        axes.set_xlim(left=0)
    if count > 1:
        names = [_short(series.name, 22) for series in chart.series]
        below: Any = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
        axes.legend(axes.patches[:: len(places)], names, ncols=2, handlelength=1, **below)
    rows = len(places) * (20 + 6 * (count - 1)) + 20 * (count > 1)
    return 56 + rows + _caption(axes, chart.measure, ink, width)


def _cells(part: SubFigure, chart: Cells, ink: Ink, width: int) -> float:
    values, (rows, columns) = chart.values, chart.values.shape
    dense = bool(chart.down.name)
    pitch = min(30, max(360 / rows, 4)) if dense else 20
    names = _LETTER * max(len(_short(label)) for label in chart.down.labels)
    room = max(width - names - 20 - 30 * dense - 30 * bool(chart.down.blocks), 60) / columns
    heights = [rows * pitch, *[_LANE] * len(chart.lanes)]
    axes, *lanes = part.subplots(
        len(heights), sharex=True, squeeze=False, height_ratios=heights
    ).flat
    most = float(np.nanmax(abs(values), initial=0)) or 1.0
    # The palest shade stays apart from the paper, which is what an empty cell shows.
    blend = LinearSegmentedColormap.from_list
    pale, strong = blend("", [ink.paper, ink.line])(0.35), ink.danger if chart.bad else ink.accent
    signed = bool((values < 0).any())
    shades: Any = {"cmap": blend("", [ink.danger] * signed + [pale, strong])}
    shades |= {"vmin": -most * signed, "vmax": most}
    if chart.kinds:
        colours = [colour for _, colour in chart.kinds]
        shades = {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": len(colours) - 0.5}
    edges: Any = {"edgecolors": ink.paper, "linewidth": 0.4} if room > 4 else {"rasterized": True}
    mesh = axes.pcolormesh(values, **shades, **edges)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if values.size <= _MOST_LETTERED_CELLS and pitch > 8:
        fitting = int(room / 6.5)
        for (down, across), text in np.ndenumerate(chart.texts):
            if len(text) > fitting:  # A kind's first sign will do, but not a number's.
                text = text[: bool(fitting and chart.kinds)]
            if text:
                dark = abs(values[down, across]) > 0.6 * most and not chart.kinds
                colour = ink.paper if dark else ink.text
                centred: Any = {"ha": "center", "va": "center", "in_layout": False}
                axes.text(across + 0.5, down + 0.5, text, color=colour, size=7.5, **centred)
    if chart.marked:
        outline: Any = {"fill": False, "color": ink.text, "clip_on": False, "zorder": 4}
        axes.add_patch(Rectangle(chart.marked[::-1], 1, 1, linewidth=1.2, **outline))
    for lane, series in zip(lanes, chart.lanes, strict=True):
        _lane(lane, series, ink)
    height = sum(heights) + 8 * len(lanes) + 46 + _caption(axes, chart.key, ink, width)
    _label(axes, "y", chart.down, pitch, ink)
    height += _label([axes, *lanes][-1], "x", chart.across, room, ink)
    if chart.scale:
        bar = part.colorbar(mesh, location="bottom", aspect=45, pad=0.02, label=chart.scale)
        bar.outline.set_visible(False)
        height += 48
    return float(height + _legend(axes, chart, room * columns))


def _legend(axes: Axes, chart: Cells, width: float) -> float:
    """Name the kinds that occur, above the grid. Returns the height used."""
    used = [(_short(name), c) for at, (name, c) in enumerate(chart.kinds) if at in chart.values]
    if not used:
        return 0
    widths = [_LETTER * len(name) + 18 for name, _ in used]
    across = len(used) if sum(widths) <= width else max(1, int(width / max(widths)))
    lifted = ScaledTranslation(
        0, 2.3 * _LINE * bool(chart.across.blocks) / DPI, axes.figure.dpi_scale_trans
    )
    axes.legend(
        handles=[Patch(color=colour, label=name) for name, colour in used],
        loc="lower left",
        bbox_to_anchor=(0, 1),
        bbox_transform=axes.transAxes + lifted,
        ncols=across,
        fontsize=8,
        **dict.fromkeys(["handlelength", "columnspacing"], 0.9),
        **dict.fromkeys(["handletextpad", "labelspacing", "borderaxespad"], 0.3),
        borderpad=0,
    )
    return 4 + _LINE * -(-len(used) // across)


def _steps(part: SubFigure, chart: Steps, ink: Ink, width: int) -> float:
    lanes = part.subplots(len(chart.lanes), sharex=True, squeeze=False)[:, 0]
    for lane, series in zip(lanes, chart.lanes, strict=True):
        _lane(lane, series, ink)
    below = _label(lanes[-1], "x", chart.across, (width - 70) / len(chart.across), ink)
    return 2 * _LANE * len(lanes) + 46 + below + _caption(lanes[-1], chart.key, ink, width)


def _lane(axes: Axes, series: Series, ink: Ink) -> None:
    count, known = len(series.values), ~np.isnan(series.values)
    middles, values, margins = (
        np.flatnonzero(known) + 0.5,
        series.values[known],
        series.margins[known],
    )
    axes.bar(middles, values, 0.9, color=ink.accent)
    axes.vlines(middles, values - margins, values + margins, ink.text, linewidth=0.7)
    gaps = np.flatnonzero(np.diff(~known, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in gaps:  # a blank would look like 0
        axes.axvspan(start, stop, color=ink.line, alpha=0.4, linewidth=0)
    axes.axhline(0, color=ink.faint, linewidth=0.5)
    axes.set_xlim(0, count)
    axes.set_ylabel(series.name)
    axes.spines["bottom"].set_visible(False)
    axes.tick_params(axis="x", length=0)
    axes.tick_params(axis="y", labelsize=7.5)
    axes.yaxis.set_major_locator(MaxNLocator(2) if values.any() else FixedLocator([0]))


def _label(axes: Axes, which: str, side: Axis, room: float, ink: Ink) -> float:
    """Label one side of a grid whose cells are `room` pixels apart. Returns the height used."""
    across, inner = which == "x", len(side.labels)
    axis, labels = axes.xaxis if across else axes.yaxis, [_short(one) for one in side.labels]
    longest = _LETTER * max(map(len, labels))
    slanted = across and not side.name and longest > room
    need = longest + 4 * (longest > 2 * _LETTER) if across else 10
    places = range(0, len(side), int(np.ceil(need / room)) if side.name else 1)
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    size = 7.5 if side.name else 8.5
    axis.set_ticks(np.add(places, 0.5), [labels[n % inner] for n in places], size=size, **slant)
    axis.set_label_text(_short(side.name))
    if side.blocks:
        outer = axes.secondary_xaxis("top") if across else axes.secondary_yaxis("right")
        middles = inner * (np.arange(len(side.blocks)) + 0.5)
        turned: Any = {} if across else {"rotation": -90, "va": "center"}
        outer.set_ticks(middles, [_short(name, 14) for name in side.blocks], **turned)
        outer.tick_params(length=0)
        outer.spines[:].set_visible(False)
        (outer.xaxis if across else outer.yaxis).set_label_text(_short(side.block_name))
        for edge in range(inner, len(side), inner):
            (axes.axvline if across else axes.axhline)(edge, color=ink.paper, linewidth=3.5)
    return 0.65 * longest * slanted + _LINE * (bool(side.name) + 2 * bool(side.blocks))


def _lines(axes: Axes, chart: Lines, ink: Ink, width: int) -> float:
    colours = (ink.accent, *ink.causes[1::-1], *ink.causes[3:])
    named: dict[str, Any] = {}
    for number, line in enumerate(chart.lines):
        colour, values = colours[number % len(colours)], _finite(line.values)
        across, few = _finite(line.across), len(values) <= _MOST_DOTS and not chart.path
        dashes = ("-", "--", ":")[number // len(colours) % 3]
        drawn = axes.plot(across, values, dashes, color=colour, lw=1.4, marker="o" * few, ms=3)
        named.setdefault(line.name, drawn[0])
        if line.margins is not None:
            down, up = np.broadcast_to(_finite(line.margins), (2, len(values)))
            low, high = values - down, values + up
            axes.fill_between(across, low, high, color=colour, alpha=0.16, linewidth=0)
            if few:  # A point with no neighbour has no band.
                axes.vlines(across, low, high, colour, linewidth=0.7)
        if chart.path:
            axes.plot(across[:1], values[:1], "o", color=colour, mfc=ink.paper, ms=6, zorder=3)
            axes.plot(across[-1:], values[-1:], "s", color=colour, ms=5, zorder=3)
    for place, label in chart.marks:
        mark = axes.axvline(place, color=ink.danger, linewidth=0.9, linestyle="--")
        named.setdefault(label, mark)
    axes.set_xlabel(_short(chart.across, int(width / _LETTER) - 8))
    axes.set_ylabel("\n".join(textwrap.wrap(_short(chart.measure, 56), 30)))
    axes.grid(axis="y", color=ink.line, linewidth=0.4)
    axes.yaxis.set_major_locator(MaxNLocator(5))
    height = 215 + 60 * chart.path + _places(axes, chart, width)
    if chart.path:
        height += _caption(axes, "It starts at ○ and ends at ■.", ink, width)
    named.pop("", None)
    if len(named) > 1 or chart.marks:
        names = [_short(name) for name in named][:_MOST_NAMED_LINES]
        columns = max(1, int((width - 60) / (_LETTER * max(map(len, names), default=0) + 30)))
        above: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
        above |= dict.fromkeys(["handlelength", "columnspacing"], 1.2) | {"labelspacing": 0.3}
        axes.legend([*named.values()][: len(names)], names, ncols=columns, fontsize=8, **above)
        height += 6 + _LINE * -(-len(names) // columns)
    return height


def _finite(values: Array) -> Array:
    """An infinite value leaves a gap, as NaN does."""
    return np.where(np.isfinite(values), values, np.nan)


def _places(axes: Axes, chart: Lines, width: int) -> float:
    """Label the places across. Returns any further height used."""
    if not chart.labels:
        whole = all((np.nan_to_num(line.across) % 1 == 0).all() for line in chart.lines)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10]))
        return 0
    labels, room = [_short(label, 20) for label in chart.labels], (width - 70) / len(chart.labels)
    longest, every = _LETTER * max(map(len, labels)), int(np.ceil(18 / room))
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    slant = slant if longest > room * every else {}
    axes.set_xticks(range(0, len(labels), every), labels[::every], **slant)
    axes.set_xlim(-0.4, len(labels) - 0.6)
    return 0.6 * longest * bool(slant)


def _differences(axes: Axes, chart: Differences, ink: Ink, width: int) -> float:
    reach = float(abs(chart.values).max()) or 1.0
    # An odd number of bins keeps the ties together in the middle.
    axes.hist(chart.values, np.linspace(-1.05 * reach, 1.05 * reach, 22).tolist(), color=ink.line)
    top = axes.get_ylim()[1] * 1.04
    axes.axvline(0, color=ink.faint, linewidth=0.7)
    axes.errorbar(chart.mean, top, xerr=chart.margin, fmt="o", color=ink.accent, capsize=3, ms=4)
    axes.set_ylim(0, top * 1.08)
    axes.set_ylabel("episodes")
    axes.xaxis.set_major_locator(MaxNLocator(6))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return 200 + _caption(axes, chart.measure, ink, width)
