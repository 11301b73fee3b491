"""Draws an episode's signals as strips over time, and two of them as a path.

The window and the exports share it. A strip draws at most two points for each pixel across, so the
length of an episode hardly matters.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QPainterPath, QPen, QPolygonF

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.environments.domain import Domain
from butfor.core.present.answers import Answer, Cause
from butfor.core.present.signals import (
    ACTION,
    REWARD,
    Key,
    Signal,
    Signals,
    causes_by_signal,
    number_text,
)
from butfor.gui.drawing.curves import round_numbers
from butfor.gui.drawing.lettering import fill_rounded
from butfor.gui.drawing.theme import (
    ACTION_COLOURS,
    DARK,
    GAIN_COLOURS,
    LOSS_COLOURS,
    Theme,
    cause_colour,
    tint,
)

ACTION_STRIP, REWARD_STRIP = Signal(*ACTION), Signal(*REWARD)
Others = Sequence[tuple[str, Signals]]
"""Futures, or another agent's episode, each with its name."""
_ALIGN = Qt.AlignmentFlag
_LOOSE = Qt.TextFlag.TextDontClip
_LEFT, _RIGHT = _ALIGN.AlignLeft | _ALIGN.AlignVCenter, _ALIGN.AlignRight | _ALIGN.AlignVCenter
_FEW_POINTS, _MOST_ON_A_PATH, _TRAIL = 150, 4000, 15
_WIDE_STEP = 3
"""From this many pixels a step, lines are thick. From twice as many, bars stand apart."""


@dataclass(frozen=True)
class Traces:
    """Everything that strips and a path show at one moment."""

    domain: Domain
    signals: Signals
    cursor: int
    others: Others = ()
    answer: Answer | None = None
    highlight: str = ""
    imagined: Mapping[str, float] = field(default_factory=dict)
    """The features that an edit or a but-for example changes, by name."""
    last_chance: int | None = None
    ending: str = ""
    """How the episode ended, if it has."""

    @cached_property
    def causes(self) -> dict[str, Cause]:
        return causes_by_signal(self.answer) if self.answer else {}

    def rank(self, signal: Signal) -> str:
        """Its place among the leading causes, or nothing."""
        return self._ranks.get(signal.name, "") if signal.kind == "feature" else ""

    @cached_property
    def _ranks(self) -> dict[str, str]:
        answer = self.answer
        ranks = {c.player: answer.ranks[c.player] for c in answer.leading} if answer else {}
        return {name: ranks[c.player] for name, c in self.causes.items() if c.player in ranks}

    def colour(self, signal: Signal, theme: Theme) -> QColor:
        if signal.kind == "feature":
            cause = self.causes.get(signal.name)  # the features of a group share its colour
            return cause_colour(cause.colour if cause else signal.colour)
        if signal.kind == "term":
            return QColor(self._term_colours[signal.name])
        if signal.kind == "action":
            return QColor(GAIN_COLOURS[signal.place % len(GAIN_COLOURS)])
        return QColor(theme.accent if signal.kind == "value" else theme.faint)

    @cached_property
    def _term_colours(self) -> dict[str, str]:
        return term_colours(self.signals)

    def reading(self, signal: Signal, step: int) -> str:
        """A signal's value at a step, in words."""
        if signal == ACTION_STRIP and self.domain.action_range:
            parts = self.signals.of_kind("action")
            return "  ".join(self.reading(part, step) for part in parts)
        return signal.text(self.signals.at(signal.key, step), self.domain)


def term_colours(signals: Signals) -> dict[str, str]:
    """A term is a gain or a loss by its first amount, so that its colour stays."""
    gains, losses, colours = cycle(GAIN_COLOURS), cycle(LOSS_COLOURS), {}
    for term in signals.of_kind("term"):
        amounts = signals.values(term.key)
        colours[term.name] = next(losses if amounts[(amounts != 0).argmax()] < 0 else gains)
    return colours


def other_pen(place: int, theme: Theme) -> QPen:
    colour = (theme.text, theme.warning, theme.faint)[place % 3]
    return QPen(QColor(colour), 1.2, Qt.PenStyle.DotLine if place % 2 else Qt.PenStyle.DashLine)


def _polyline(x: Array, y: Array) -> QPainterPath:
    """With a gap wherever a point is not finite."""
    if len(x) > _FEW_POINTS:
        import pyqtgraph as pg  # It takes long to load, and is a hundred times quicker here.

        made: QPainterPath = pg.arrayToQPath(x.astype(float), y.astype(float), connect="finite")
        return made
    path, known = QPainterPath(), np.isfinite(x + y)
    ends = np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in ends.tolist():
        points = map(QPointF, x[start:stop].tolist(), y[start:stop].tolist())
        path.addPolygon(QPolygonF(list(points)))
    return path


def _limits(*values: Array | Sequence[float]) -> tuple[float, float]:
    known = np.concatenate([np.ravel(some) for some in values]).astype(float)
    known = known[np.isfinite(known)]
    return (known.min(), known.max()) if len(known) else (0.0, 0.0)


def _shares(values: Array | float, limits: tuple[float, float]) -> Array:
    low, high = limits
    values = np.asarray(values, float)
    return (values - low) / (high - low) if high > low else 0.5 + 0 * values


def write(painter: QPainter, box: QRectF, text: str, ink: str, align: _ALIGN = _LEFT) -> None:
    painter.setPen(QColor(ink))
    elided = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, int(box.width()))
    painter.drawText(box, align | _LOOSE, elided)


def _dot(
    painter: QPainter, at: QPointF, edge: QColor | str, fill: QColor | str, size: float
) -> None:
    painter.setPen(QPen(QColor(edge), 1.5))
    painter.setBrush(QColor(fill))
    painter.drawEllipse(at, size, size)


class Strips:
    """Paints strips that show `steps` from `left` to `right`. Names go before, and scales after."""

    def __init__(
        self, painter: QPainter, traces: Traces, steps: range, across: QRectF, theme: Theme
    ) -> None:
        self.painter, self.traces, self.steps, self.theme = painter, traces, steps, theme
        self.left, self.width = across.left(), across.width()
        self.pitch, self.line = self.width / max(1, len(steps)), painter.fontMetrics().height()
        self.pointed_at: int | None = None
        """The step whose values are written, if it is not the cursor's."""
        self._box, self._range = QRectF(), (0.0, 0.0)

    def x(self, step: Array | float) -> Array:
        """The middle of a step's column."""
        return np.asarray(self.left + (step + 0.5 - self.steps.start) * self.pitch)

    def ruler(self, top: float) -> None:
        """The steps' numbers, with the cursor's on a badge."""
        steps, most = self.steps, max(2, min(len(self.steps) - 1, self.width / self.line / 5))
        painter, cursor, centred = self.painter, self.traces.cursor, _ALIGN.AlignCenter

        def place(step: float) -> QRectF:
            width = painter.fontMetrics().horizontalAdvance(f"{step:,.0f}") + self.line
            return QRectF(float(self.x(step)) - width / 2, top, width, self.line)

        badge = place(cursor)
        for tick in round_numbers(steps.start, max(steps[-1], steps.start + 2), most):
            if not place(tick).intersects(badge):
                write(painter, place(tick), f"{tick:,.0f}", self.theme.faint, centred)
        if cursor in steps:
            fill_rounded(painter, badge, QColor(self.theme.accent))
            write(painter, badge, f"{cursor:,}", self.theme.surface, centred)

    def strip(self, signal: Signal, row: QRectF) -> None:
        painter, traces, rank = self.painter, self.traces, self.traces.rank(signal)
        colour, cause = traces.colour(signal, self.theme), traces.causes.get(signal.name)
        pointed = signal.name == traces.highlight or (cause and cause.is_lit(traces.highlight))
        self._box = box = QRectF(self.left, row.top() + 1, self.width, row.height() - 2)
        painter.fillRect(box, tint(self.theme.line, 0.16))
        if rank or pointed:
            painter.fillRect(row.adjusted(0, 1, 0, -1), tint(colour, 0.26 if pointed else 0.13))
        painter.save()
        painter.setClipRect(box, Qt.ClipOperation.IntersectClip)
        if signal == ACTION_STRIP and not traces.domain.action_range:
            self._choices()
        elif signal.kind in ("reward", "term"):
            self._amounts(signal)
        else:
            self._lines(traces.signals.of_kind("action") if signal == ACTION_STRIP else [signal])
        self._marks(signal, colour)
        painter.restore()
        self._name(signal, row, colour, rank)
        low, high = self._range
        noticed = rank or pointed or signal in (ACTION_STRIP, REWARD_STRIP)
        if high > low and box.height() > (1.7 if noticed else 3) * self.line:
            scale = QRectF(box.right() + 4, box.top(), row.right() - box.right() - 4, box.height())
            words = traces.domain.features[signal.place].words if signal.kind == "feature" else None
            for end, side in ((high, _ALIGN.AlignTop), (low, _ALIGN.AlignBottom)):
                text = (words or {}).get(end) or number_text(end)
                write(painter, scale, text, self.theme.faint, side)

    def _name(self, signal: Signal, row: QRectF, colour: QColor, rank: str) -> None:
        painter, theme, traces, line = self.painter, self.theme, self.traces, self.line
        font, bold, tall = QFont(painter.font()), QFont(painter.font()), row.height() >= 2 * line
        chip = QRectF(row.left() + 4, row.center().y() - 0.6 * line, 1.5 * line, 1.2 * line)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if rank:
            fill_rounded(painter, chip, colour)
            write(painter, chip, rank, "black", _ALIGN.AlignCenter)
        elif signal not in (ACTION_STRIP, REWARD_STRIP):
            _dot(painter, chip.center(), colour, colour, 0.2 * line)
        text = traces.reading(signal, traces.cursor if self.pointed_at is None else self.pointed_at)
        if signal.kind == "feature" and signal.name in traces.imagined and self.pointed_at is None:
            text += f" → {signal.text(traces.imagined[signal.name], traces.domain)}"
        name = {"term": "reward: ", "info": "info: "}.get(signal.kind, "") + signal.name
        room = QRectF(chip.right() + 5, row.center().y() - line, 0, line)
        room.setRight(self.left - 6)
        if tall:
            write(painter, room.translated(0, line), text, theme.faint)
        else:
            room.translate(0, line / 2)
            taken = min(painter.fontMetrics().horizontalAdvance(text) + 2, 0.65 * room.width())
            write(painter, room.adjusted(room.width() - taken, 0, 0, 0), text, theme.faint, _RIGHT)
            room.adjust(0, 0, -taken - 4, 0)
        bold.setBold(bool(rank))
        painter.setFont(bold)
        write(painter, room, name, theme.text)
        painter.setFont(font)

    def _in_view(self, signals: Signals, key: Key) -> tuple[int, Array]:
        """The first step that is in view, and the values from there on."""
        first = max(self.steps.start, signals.first)
        stop = max(first, self.steps.stop)
        return first, signals.values(key)[first - signals.first : stop - signals.first]

    def _bins(self, first: int, values: Array) -> tuple[Array, Array, Array]:
        """The x, the least and the most of each step, or of each pixel if steps are narrower."""
        if self.pitch >= 1 or not len(values):
            return self.x(first + np.arange(len(values))), values, values
        density = self.painter.device().devicePixelRatioF()
        starts = np.arange(0, len(values), 1 / self.pitch / density).astype(int)
        starts = starts[starts < len(values)]
        least, most = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        pixels = np.floor(self.x(first) * density) + np.arange(len(starts))
        return (pixels + 0.25) / density, least, most

    def _y(self, values: Array | float) -> Array:
        return self._box.bottom() - 4 - (self._box.height() - 8) * _shares(values, self._range)

    def _stroke(self, bins: tuple[Array, Array, Array], pen: QPen, stairs: bool = False) -> None:
        x, least, most = bins
        if self.pitch < 1:
            x, least = x.repeat(2), np.c_[least, most].ravel()
        elif stairs:
            x, least = np.add.outer(x, [-self.pitch / 2, self.pitch / 2]).ravel(), least.repeat(2)
        if self.pitch < _WIDE_STEP:  # Qt draws thin lines many times faster.
            pen = QPen(pen.color(), 0, pen.style())
        self.painter.setRenderHint(QPainter.RenderHint.Antialiasing, self.pitch >= 2)
        self.painter.strokePath(_polyline(x, self._y(least)), pen)

    def _of_others(self, key: Key) -> list[tuple[Array, Array, Array]]:
        return [self._bins(*self._in_view(other, key)) for _, other in self.traces.others]

    def _lines(self, signals: list[Signal]) -> None:
        traces, domain = self.traces, self.traces.domain
        own = [self._bins(*self._in_view(traces.signals, signal.key)) for signal in signals]
        others = self._of_others(signals[0].key) if len(signals) == 1 else []
        also = [traces.imagined.get(s.name, np.nan) for s in signals if s.kind == "feature"]
        if signals[0].kind == "action" and domain.action_range:
            also = [ends[signal.place] for ends in domain.action_range for signal in signals]
        self._range = _limits(also, *(end for _, *ends in (*own, *others) for end in ends))
        stairs = signals[0].kind == "feature" and not domain.features[signals[0].place].continuous
        for place, bins in enumerate(others):
            self._stroke(bins, other_pen(place, self.theme), stairs)
        for signal, bins in zip(signals, own, strict=True):
            self._stroke(bins, QPen(traces.colour(signal, self.theme), 2), stairs)

    def _amounts(self, signal: Signal) -> None:
        """Bars from 0. The reward's are stacked by term: gains upward, and losses downward."""
        traces, layers = self.traces, []
        gains = losses = np.zeros(1, np.float32)
        terms = traces.signals.of_kind("term") if signal == REWARD_STRIP else []
        for part in terms or [signal]:
            first, values = self._in_view(traces.signals, part.key)
            gains, losses = gains + np.fmax(values, 0), losses + np.fmin(values, 0)
            (x, least, _), most = self._bins(first, losses), self._bins(first, gains)[2]
            colour = traces.colour(part, self.theme)
            layers.append((colour if terms else tint(colour, 0.7), least, most))
        others = self._of_others(signal.key)
        self._range = _limits([0], least, most, *(end for _, *ends in others for end in ends))
        width = 0.75 * self.pitch if self.pitch >= 2 * _WIDE_STEP else max(1, self.pitch)
        self.painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        zero = QRectF(self.left, float(self._y(0)), self.width, 1)
        self.painter.fillRect(zero, QColor(self.theme.line))
        for colour, least, most in reversed(layers):
            paid = (most > least) & np.isfinite(most - least)
            middles, tops, bottoms = x[paid], self._y(most[paid]), self._y(least[paid])
            ends = np.c_[tops, np.maximum(bottoms, tops + 1), tops * np.nan].ravel()
            pen = QPen(colour, width * (width > 1), c=Qt.PenCapStyle.FlatCap)
            self.painter.strokePath(_polyline(middles.repeat(3), ends), pen)
        for place, bins in enumerate(others):
            self._stroke(bins, other_pen(place, self.theme), stairs=True)

    def _choices(self) -> None:
        """A band of colours for the episode, and one under it for each other."""
        painter, domain, box = self.painter, self.traces.domain, self._box
        episodes = [self.traces.signals, *(other for _, other in self.traces.others)]
        opacity = 0.42 if self.theme is DARK else 0.6
        colours = np.array([tint(colour, opacity).rgba() for colour in ACTION_COLOURS], np.uint32)
        height, self._range = box.height() / len(episodes), (0.0, 0.0)
        for place, signals in enumerate(episodes):
            first, values = self._in_view(signals, ACTION)
            if not len(values):
                continue
            left, top = float(self.x(first - 0.5)), box.top() + place * height
            band = QRectF(left, top, len(values) * self.pitch, height - (len(episodes) > 1))
            sampled = values[:: max(1, int(1 / self.pitch))].astype(int)
            pixels = colours[sampled % len(colours)]
            painter.drawImage(
                band, QImage(pixels.data, len(pixels), 1, QImage.Format.Format_ARGB32)
            )
            starts = np.flatnonzero(np.diff(values, prepend=-1, append=-1))
            widths, fits = np.diff(starts) * self.pitch, painter.fontMetrics().horizontalAdvance
            for run in np.flatnonzero(widths > 1.3 * self.line).tolist():
                action = int(values[starts[run]])
                cell = QRectF(left + starts[run] * self.pitch, top, widths[run], height)
                name, mark = domain.action_name(action), domain.symbol(action)
                keyed = mark.isdigit() and mark not in name.split()  # A wide cell explains it.
                texts = f"{mark}: {name}" if keyed else name, mark, ""
                text = next(text for text in texts if fits(text) + 2 <= cell.width())
                write(painter, cell, text, self.theme.text, _ALIGN.AlignCenter)
            if place:
                painter.setPen(other_pen(place - 1, self.theme))
                painter.drawLine(QLineF(band.topLeft(), band.topRight()))

    def _marks(self, signal: Signal, colour: QColor) -> None:
        painter, traces, theme, box = self.painter, self.traces, self.theme, self._box
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for step, pen in (
            (self.pointed_at, QPen(QColor(theme.faint), 1)),
            (traces.last_chance, QPen(QColor(theme.danger), 1.5, Qt.PenStyle.DashLine)),
            (traces.cursor, QPen(QColor(theme.accent), 1.5)),
        ):
            if step is not None and signal != ACTION_STRIP:  # it would cross out a word
                painter.setPen(pen)
                painter.drawLine(QLineF(x := float(self.x(step)), box.top(), x, box.bottom()))
        x, value = float(self.x(traces.cursor)), traces.signals.at(signal.key, traces.cursor)
        if signal == ACTION_STRIP:
            half, bands = max(self.pitch / 2, 2), 1 + len(traces.others)
            under = QRectF(x - half, box.top() + box.height() / bands - 3, 2 * half, 3)
            painter.fillRect(under, QColor(theme.accent))
        elif signal.kind not in ("reward", "term") and np.isfinite(value):
            _dot(painter, QPointF(x, float(self._y(value))), theme.surface, colour, 3.5)
        if signal.kind == "feature" and signal.name in traces.imagined:
            y = float(self._y(traces.imagined[signal.name]))
            _dot(painter, QPointF(x, y), theme.warning, theme.surface, 3.5)


def grows_upward(domain: Domain, signal: Signal) -> bool:
    """A grid's rows read downward, as on its frame and on the policy map."""
    return domain.features[signal.place].continuous or "row" not in signal.name.lower().split()


def _are_alike(across: Feature, up: Feature) -> bool:
    """Such features get one scale, so that a straight journey looks straight."""
    spans = sorted(max(one.values) - min(one.values) for one in (across, up))
    return across.unit == up.unit and spans[1] < 1.5 * spans[0]


def paint_path(
    painter: QPainter, rect: QRectF, traces: Traces, pair: tuple[Signal, Signal], theme: Theme
) -> tuple[Array, Array]:
    """Returns steps of the episode, and the x + yj at which each was drawn."""
    line, signals = painter.fontMetrics().height(), traces.signals
    box = rect.adjusted(3.2 * line, 2, -4, -1.3 * line)
    stride = 1 + len(signals.table) // _MOST_ON_A_PATH
    journeys = [
        [one.values(signal.key)[::stride] for signal in pair]
        for one in (signals, *(other for _, other in traces.others))
    ]
    now = [signals.at(signal.key, traces.cursor) for signal in pair]
    imagined = [traces.imagined.get(signal.name, now[side]) for side, signal in enumerate(pair)]
    limits = []
    for side in (0, 1):
        low, high = _limits([now[side], imagined[side]], *(journey[side] for journey in journeys))
        spare = 0.1 * ((high - low) or abs(high) or 1)
        limits.append((low - spare, high + spare))
    if _are_alike(*(traces.domain.features[signal.place] for signal in pair)):
        sides = np.maximum([box.width(), box.height()], 1)
        reaches = sides * max(np.ptp(limits, axis=1) / sides) / 2
        middles = np.mean(limits, axis=1)
        limits = list(zip(middles - reaches, middles + reaches, strict=True))

    def place(x: Array | float, y: Array | float) -> Array:
        across, up = _shares(x, limits[0]), _shares(y, limits[1])
        up = up if grows_upward(traces.domain, pair[1]) else 1 - up
        return box.left() + box.width() * across + 1j * (box.bottom() - box.height() * up)

    def mark(at: Array, edge: str, fill: str, size: float, words: str = "") -> None:
        if np.isfinite(at):
            _dot(painter, QPointF(float(at.real), float(at.imag)), edge, fill, size)
            width = min(painter.fontMetrics().horizontalAdvance(words) + 6, box.width())
            # Outward from the middle, where the rest of the path is least likely to be.
            down = 0.9 * line * (1 if at.imag > box.center().y() else -1)
            left = at.real - width / 2
            if edge == theme.danger:  # The last chance is in mid-path, so its words go beside it.
                down, left = 0, at.real + (line if at.real < box.center().x() else -line - width)
            left = np.clip(left, box.left(), box.right() - width)
            room = QRectF(left, float(at.imag) + down - line / 2, width, line)
            if words:
                fill_rounded(painter, room, tint(theme.surface, 0.85))
                write(painter, room, words, edge, _ALIGN.AlignCenter)

    def ticks(side: int, most: float) -> Array:
        found = round_numbers(*limits[side], most)
        continuous = traces.domain.features[pair[side].place].continuous
        return found.compress(continuous | (found % 1 == 0))

    painter.fillRect(box, tint(theme.line, 0.16))
    for tick in ticks(0, max(2.5, box.width() / line / 5)):
        x = float(place(tick, limits[1][0]).real)
        painter.fillRect(QRectF(x, box.top(), 1, box.height()), tint(theme.line, 0.5))
        label = QRectF(x - 50, box.bottom() + 2, 100, line)
        write(painter, label, f"{tick + 0:.6g}".replace("-", "−"), theme.faint, _ALIGN.AlignCenter)
    for tick in ticks(1, max(4, box.height() / line / 3)):
        y = float(place(limits[0][0], tick).imag)
        painter.fillRect(QRectF(box.left(), y, box.width(), 1), tint(theme.line, 0.5))
        label = QRectF(box.left() - 104, y - line / 2, 100, line)
        write(painter, label, f"{tick + 0:.6g}".replace("-", "−"), theme.faint, _RIGHT)
    own, *others = (place(*journey) for journey in journeys)
    stop = traces.cursor - signals.first + 1
    so_far = place(*(signals.values(signal.key)[max(0, stop - _TRAIL) : stop] for signal in pair))
    lines = [(points, other_pen(at, theme)) for at, points in enumerate(others)]
    lines += [(own, QPen(tint(theme.accent, 0.35), 2)), (so_far, QPen(QColor(theme.accent), 2))]
    for points, pen in lines:
        thin = QPen(pen.color(), 0, pen.style())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, len(points) < _MOST_ON_A_PATH / 4)
        painter.strokePath(_polyline(points.real, points.imag), thin if points[120:].size else pen)
    for at, points in enumerate(others):
        if len(points):
            ink = other_pen(at, theme).color().name()
            mark(points[-1], ink, ink, 2.5, "instead" * (traces.last_chance is not None))
    mark(own[0], theme.faint, theme.surface, 3.5, "start" * (signals.first == 0))
    if traces.cursor < signals.steps[-1]:
        last = place(*(signals.at(signal.key, signals.steps[-1]) for signal in pair))
        if traces.last_chance is None:
            mark(last, theme.text, theme.text, 2.5, traces.ending or f"step {signals.steps[-1]:,}")
        else:  # It is too near the last chance for words of its own.
            mark(last, theme.danger, theme.danger, 3)
    if (chance := traces.last_chance) is not None:
        at_chance = place(*(signals.at(signal.key, chance) for signal in pair))
        mark(at_chance, theme.danger, theme.surface, 7, "last chance")
    if imagined != now:
        mark(place(*imagined), theme.warning, theme.surface, 4.5, "imagined")
    is_last = traces.cursor == signals.steps[-1] and traces.cursor != traces.last_chance
    mark(place(*now), theme.accent, theme.accent, 4.5, traces.ending * is_last)
    return np.array(signals.steps[::stride]), own


def paint_signals(painter: QPainter, rect: QRectF, traces: Traces, theme: Theme) -> None:
    """For an export: as many strips as fit, and the path beside them if there is room."""
    signals, line = traces.signals, painter.fontMetrics().height()
    painter.fillRect(rect, QColor(theme.surface))
    if (pair := signals.guess_path(list(traces.causes))) and rect.width() > 36 * line:
        side = QRectF(rect.left(), rect.top(), 0.33 * rect.width(), line)
        write(painter, side, f"{pair[1].name} against {pair[0].name}", theme.text)
        square = side.adjusted(0, line, 0, min(rect.height() - line, 1.3 * side.width()))
        paint_path(painter, square, traces, pair, theme)
        rect = rect.adjusted(side.width() + 6, 0, 0, 0)
    stop = max(one.steps.stop for one in (signals, *(other for _, other in traces.others)))
    across = rect.adjusted(min(10 * line, 0.42 * rect.width()), 0, -3.2 * line, 0)
    strips = Strips(painter, traces, range(signals.first, stop), across, theme)
    room = max(2, int((rect.height() - line) / (2 * line)))
    listed = [ACTION_STRIP, REWARD_STRIP, *signals.in_order(list(traces.causes))]
    shown = sorted(listed, key=lambda signal: not traces.rank(signal))[:room]
    height = min(4 * line, (rect.height() - line) / len(shown))
    for place, signal in enumerate(signal for signal in listed if signal in shown):
        strips.strip(signal, QRectF(rect.left(), rect.top() + place * height, rect.width(), height))
    strips.ruler(rect.top() + len(shown) * height)
