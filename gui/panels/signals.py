"""The strips of an episode's signals, and the path of two of them."""

from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QComboBox, QScrollBar, QSizePolicy, QWidget

from butfor.core.present import signals as data
from butfor.gui.drawing import theme
from butfor.gui.drawing.signals import Strips, Traces, grows_upward, paint_path
from butfor.gui.panels.columns import Span, StepColumns
from butfor.gui.widgets import (
    FAINT,
    Label,
    card,
    choice,
    column,
    edit_in_place,
    fill,
    named,
    row,
    use_small_font,
)

_MOST_IN_SIGHT = 14
_STEPS_TO_SETTLE = 40
"""The path is guessed again until an episode is this long, and at the first explanation."""
_MEANINGS = {
    "feature": "What the agent observes",
    "action": "What the agent did",
    "reward": "What each step paid. Its terms are stacked: gains upward, and losses downward",
    "term": "A term of the reward",
    "value": "The return that the agent expects from each step on",
    "info": "From the environment's info. The agent does not see it",
}


class SignalColumns(StepColumns):
    """A strip for each of its `rows`."""

    pointed = Signal(str)
    renamed = Signal(str, int, str)
    """A "feature" or an "action", its place, and its new name."""

    def __init__(self, span: Span, name: str) -> None:
        super().__init__(span, name)
        self.traces: Traces | None = None
        self.renames = False

    def rows(self) -> list[tuple[data.Signal, QRectF]]:
        raise NotImplementedError

    def index_of(self, number: int) -> int:
        """A step's place in its episode, from its number in the recording."""
        return number - self.span.cursor + (self.traces.cursor if self.traces else 0)

    def paint_strips(self, painter: QPainter, traces: Traces) -> Strips:
        numbers, pointed = self.numbers, self.span.pointed
        steps = range(self.index_of(numbers.start), self.index_of(numbers.stop))
        across = QRectF(self.gutter, 0, self.pitch * len(numbers), 0)
        strips = Strips(painter, traces, steps, across, theme.current())
        strips.pointed_at = None if pointed is None else self.index_of(pointed)
        for signal, box in self.rows():
            strips.strip(signal, box)
        return strips

    def row_at(self, y: float) -> tuple[data.Signal, QRectF] | None:
        return next((row for row in self.rows() if row[1].top() <= y < row[1].bottom()), None)

    def tip_at(self, number: int, y: float) -> str:
        traces, found, step = self.traces, self.row_at(y), self.index_of(number)
        if not (traces and found):
            return ""
        signal = found[0]
        lines = [f"{signal.name} at step {step}: {traces.reading(signal, step)}"]
        for name, other in traces.others:
            if not np.isnan(value := other.at(signal.key, step)):
                lines.append(f"{name}: {signal.text(value, traces.domain)}")
        return "\n".join(lines)

    def gutter_tip(self, y: float) -> str:
        if not (self.traces and (found := self.row_at(y))):
            return ""
        signal, more = found[0], ""
        if signal.kind in ("reward", "term"):
            total = float(self.traces.signals.values(signal.key).sum(dtype=float))
            more = f" Its sum in this episode is {data.number_text(total)}."
        elif signal.kind in ("feature", "action") and self.renames:
            more = " Double-click to rename it."
        return f"{signal.name}\n{_MEANINGS[signal.kind]}.{more}"

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        found = self.row_at(event.position().y())
        self.pointed.emit(found[0].name if found and found[0].kind == "feature" else "")

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        found, traces = self.row_at(event.position().y()), self.traces
        if not (found and traces and self.renames and event.position().x() < self.gutter):
            return
        (signal, box), domain = found, traces.domain
        place = signal.place
        if signal.key == data.ACTION and not domain.action_range:  # the one that is written there
            place = int(np.nan_to_num(traces.signals.at(signal.key, traces.cursor)))
        if signal.kind in ("feature", "action"):
            name = (domain.features if signal.kind == "feature" else domain.actions)[place].name
            box.setWidth(self.gutter)
            edit_in_place(self, box.toRect(), name, partial(self.renamed.emit, signal.kind, place))

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.pointed.emit("")


class SignalList(SignalColumns):
    """Any number of strips. Only those in sight are drawn."""

    def __init__(self, span: Span) -> None:
        super().__init__(span, "Features, reward terms, the value estimate and info, over time")
        self.listed: list[data.Signal] = []
        self.placeholder = ""
        self.bar = named(QScrollBar(), "More signals")
        self.bar.valueChanged.connect(lambda: self.update())
        self.setLayout(row(None, self.bar))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def minimumSizeHint(self) -> QSize:
        return QSize(200, 2 * self.fontMetrics().height())

    @property
    def room(self) -> int:
        fitting = int(self.height() / (1.95 * self.fontMetrics().height()))
        return min(max(1, fitting), _MOST_IN_SIGHT)

    def show_signals(self, listed: list[data.Signal], placeholder: str) -> None:
        self.listed, self.placeholder = listed, placeholder
        self.bar.setRange(0, max(0, len(listed) - self.room))
        self.bar.setPageStep(self.room)
        self.bar.setVisible(len(listed) > self.room)
        self.update()

    def rows(self) -> list[tuple[data.Signal, QRectF]]:
        shown = self.listed[self.bar.value() :][: self.room]
        height = min(self.height() // max(1, len(shown)), 7 * self.fontMetrics().height())
        width = self.width() - self.bar.sizeHint().width()
        return [(one, QRectF(0, at * height, width, height)) for at, one in enumerate(shown)]

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.show_signals(self.listed, self.placeholder)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.position().x() < self.gutter:
            QApplication.sendEvent(self.bar, event)
        else:
            super().wheelEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.traces and self.listed:
                use_small_font(painter)
                self.paint_strips(painter, self.traces)
            else:
                painter.setPen(QColor(theme.current().faint))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self.placeholder)


class PathView(QWidget):
    """One feature against another. Pressing near the path goes to that step."""

    sought = Signal(int)
    """By the step's index in its episode."""

    def __init__(self) -> None:
        super().__init__(accessibleName="The path of two features")
        self.traces: Traces | None = None
        self.pair: tuple[data.Signal, data.Signal] | None = None
        self.up = choice("Up", "The feature that runs up", self._chosen)
        self.across = choice("Across", "The feature that runs across", self._chosen)
        for box in (self.up, self.across):
            box.setSizeAdjustPolicy(
                QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            )
            box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._upward, rightward = (Label(arrow, FAINT, wrap=False) for arrow in ("up", "across"))
        head = row(self._upward, (self.up, 1), rightward, (self.across, 1))
        card(self).setLayout(column(head, None, margin=8))
        self.drawn = np.zeros(0), np.zeros(0)
        self.start_over()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def minimumSizeHint(self) -> QSize:
        return QSize(220, 8 * self.fontMetrics().height())

    def start_over(self) -> None:
        self.pair, self._is_settled, self._is_chosen = None, False, False
        self._ranking: list[str] = []

    def show_traces(self, traces: Traces | None) -> None:
        grown = traces and not (self.traces and self.traces.signals is traces.signals)
        self.traces = traces
        explained = bool(traces and traces.answer and traces.answer.explanation.finished)
        if traces and (grown or self.pair is None or (explained and not self._ranking)):
            features = {signal.key: signal for signal in traces.signals.of_kind("feature")}
            lost = self.pair is None or not all(signal.key in features for signal in self.pair)
            informed = explained and not self._ranking
            self._ranking = list(traces.causes) if informed else self._ranking
            if lost or (not self._is_chosen and (informed or not self._is_settled)):
                self.pair = traces.signals.guess_path(self._ranking)
                self._is_settled = len(traces.signals.steps) >= _STEPS_TO_SETTLE
            for box, signal in zip((self.across, self.up), self.pair or (), strict=False):
                fill(box, [name for _, name in features])
                box.setCurrentText(signal.name)
        if traces and self.pair:
            self._upward.setText("up" if grows_upward(traces.domain, self.pair[1]) else "down")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.traces and self.pair:
            with QPainter(self) as painter:
                use_small_font(painter)
                room = QRectF(self.rect()).adjusted(4, self.up.geometry().bottom() + 8, -6, -6)
                self.drawn = paint_path(painter, room, self.traces, self.pair, theme.current())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        (steps, points), at = self.drawn, event.position()
        distances = abs(points - complex(at.x(), at.y()))
        if (distances < 2 * self.fontMetrics().height()).any():
            self.sought.emit(int(steps[np.nanargmin(distances)]))

    def _chosen(self) -> None:
        if self.traces:
            features = self.traces.signals.of_kind("feature")
            self.pair = features[self.across.currentIndex()], features[self.up.currentIndex()]
            self._is_chosen = True
            self.show_traces(self.traces)
