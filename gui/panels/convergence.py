"""The leading causes' estimates against samples, or how far they are from the answer."""

from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QGraphicsPathItem, QSizePolicy, QStackedLayout, QWidget

# isort: split
import pyqtgraph as pg  # after PySide6, or it would look for PyQt6 first

from butfor.core.answers import METHOD_NAMES, Answer, Cause
from butfor.core.arrays import Array
from butfor.core.study.metrics import METRICS
from butfor.gui import theme
from butfor.gui.session import Session
from butfor.gui.widgets import (
    FAINT,
    Label,
    Panel,
    button,
    choice,
    column,
    is_lit,
    row,
    waiting_words,
)
from butfor.gui.workers import Channel

MOST_CURVES = 5
_DASHES = (
    Qt.PenStyle.SolidLine,
    Qt.PenStyle.DashLine,
    Qt.PenStyle.DotLine,
    Qt.PenStyle.DashDotLine,
    Qt.PenStyle.DashDotDotLine,
)


class _Legend(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__(accessibleName="The curves' causes")
        self.session = session
        self.entries: list[tuple[Cause, QPen]] = []
        self.setMouseTracking(True)

    def sizeHint(self) -> QSize:
        return QSize(100, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            font = self.font()
            font.setPointSizeF(font.pointSizeF() * 0.85)
            painter.setFont(font)
            for place, (cause, pen) in enumerate(self.entries):
                width, middle = self.width() / len(self.entries), self.height() / 2
                painter.setPen(pen)
                painter.drawLine(QLineF(place * width, middle, place * width + 16, middle))
                painter.setPen(QColor(theme.current().text))
                room = QRectF(place * width + 20, 0, width - 22, self.height())
                elide = Qt.TextElideMode.ElideRight
                name = painter.fontMetrics().elidedText(cause.name, elide, int(room.width()))
                painter.drawText(room, Qt.AlignmentFlag.AlignVCenter, name)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        place = int(event.position().x() / self.width() * len(self.entries))
        if 0 <= place < len(self.entries):
            self.session.set_highlight(self.entries[place][0].name)

    def leaveEvent(self, event: QEvent) -> None:
        self.session.set_highlight("")


class ConvergencePanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Convergence")
        self.plot = plot = pg.PlotWidget(enableMenu=False)
        plot.setAccessibleName("Estimates against samples")
        plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        plot.setMouseEnabled(False, False)
        plot.setMinimumSize(160, 60)
        plot.hideButtons()
        plot.disableAutoRange()
        self.bands = [QGraphicsPathItem() for _ in range(MOST_CURVES)]
        self.exact_lines = [pg.InfiniteLine(angle=0) for _ in range(MOST_CURVES)]
        self.curves = [pg.PlotCurveItem(antialias=True) for _ in range(MOST_CURVES)]
        for item in (*self.bands, *self.exact_lines, *self.curves):
            plot.addItem(item, ignoreBounds=True)
        self.legend, self.waiting = _Legend(session), Label(role=FAINT)
        self.waiting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.status = Label(role=FAINT, wrap=False)
        self.status.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        tip = "Plot the estimates themselves, or one measure of how right they are"
        titles = (metric.title for metric in METRICS.values())
        self.what = choice("What to plot", tip, self.refresh, "Estimates", *titles)
        self.toggle = button("Stop", "Stop or continue sampling (C)", self.stop_or_continue)
        self.pages = QStackedLayout()
        self.pages.addWidget(self.waiting)
        self.pages.addWidget(plot)
        tip = "Each estimate and its 95% band, as samples come in"
        title = row(Label("Convergence", bold=True, wrap=False, tip=tip), None, self.what)
        foot = row((self.status, 1), self.toggle)
        self.setLayout(column(title, (self.pages, 1), self.legend, foot, margin=4))
        self._measuring = Channel(session.background, session.failed.emit)
        self._colours: theme.Theme | None = None
        session.highlighted.connect(self.refresh_if_shown)

    def stop_or_continue(self) -> None:
        explaining = self.session.explaining
        if explaining.running:
            explaining.stop()
        elif explaining.can_continue:
            explaining.go_on()

    def refresh(self) -> None:
        session, answer = self.session, self.session.answer
        running = session.explaining.running and not session.playback.playing
        self.toggle.setText("Stop" if running else "Continue")
        self.toggle.setEnabled(running or session.explaining.can_continue)
        self.status.setText(
            _status(answer, running, self.what.currentIndex() > 0) if answer else ""
        )
        self.status.setToolTip(self.status.text())
        self.legend.entries = []
        self.legend.update()
        self._measuring.cancel()
        if not (answer and answer.explanation.history) or (
            session.playback.playing and not session.touring
        ):
            exact = answer is not None and answer.result.exact and not running
            words = "The answer is exact." if exact else waiting_words(session, "estimates settle")
            self.waiting.setText(words)
            self.pages.setCurrentIndex(0)
        elif self.what.currentIndex() == 0:
            self._plot_estimates(answer)
        else:
            self._measure(answer)

    def _plot_estimates(self, answer: Answer) -> None:
        history, method, result = answer.explanation.history, answer.method, answer.result
        players = answer.order[: min(max(answer.view.top_k, 3), MOST_CURVES)]
        x = np.log10([point.samples for point in history])
        scores = np.array([point.scores[method][players] for point in history]).T
        reach = 1.96 * np.array([point.stderr[method][players] for point in history]).T
        lows = scores - reach if method == "shapley" else (scores - reach).clip(0)
        highs = scores + reach
        used: list[int] = []
        for place, player in enumerate(players):
            cause = answer.causes[player]
            colour, lit = theme.cause_colour(cause.colour), is_lit(cause, self.session.highlight)
            pen = pg.mkPen(colour, width=3 if lit else 1.5, style=_DASHES[used.count(cause.colour)])
            used.append(cause.colour)
            self.legend.entries.append((cause, pen))
            self.curves[place].setData(x, scores[place], pen=pen)
            outline = pg.arrayToQPath(np.r_[x, x[::-1]], np.r_[lows[place], highs[place][::-1]])
            self.bands[place].setPath(outline)
            self.bands[place].setPen(Qt.PenStyle.NoPen)
            self.bands[place].setBrush(theme.tint(colour, 0.4 if lit else 0.18))
            self.exact_lines[place].setPos(result.scores[method][player])
            self.exact_lines[place].setPen(pg.mkPen(colour, style=Qt.PenStyle.DashLine))
        self._frame(x, np.r_[0, lows.ravel(), highs.ravel()], len(players), True, result.exact)

    def _measure(self, answer: Answer) -> None:
        metric = list(METRICS.values())[self.what.currentIndex() - 1]
        history, method = answer.explanation.history, answer.method

        def measure(_: object) -> Iterator[Array | None]:
            truth, values = answer.result.scores[method], []
            for point in history:
                values.append(metric.measure(point.scores[method], truth, answer.view.top_k))
                yield None
            yield np.array(values)

        def draw(values: Array) -> None:
            x, colours = np.log10([point.samples for point in history]), theme.current()
            self.curves[0].setData(x, values, pen=pg.mkPen(colours.accent, width=1.5))
            self.exact_lines[0].setPos(metric.perfect)
            self.exact_lines[0].setPen(pg.mkPen(colours.faint, style=Qt.PenStyle.DashLine))
            self._frame(x, np.r_[values, metric.perfect], 1, False, True)

        self._measuring.start(measure, draw)

    def _frame(self, x: Array, y: Array, count: int, bands: bool, lines: bool) -> None:
        for place in range(MOST_CURVES):
            self.curves[place].setVisible(place < count)
            self.bands[place].setVisible(place < count and bands)
            self.exact_lines[place].setVisible(place < count and lines)
        end = max(x[-1], 3.1)
        ticks = [(power, f"{10**power:,}") for power in range(int(end) + 1)]
        self.plot.getAxis("bottom").setTicks([ticks])
        self.plot.setRange(xRange=(x[0], end), yRange=(y.min(), y.max() + 1e-9), padding=0.04)
        if (colours := theme.current()) is not self._colours:
            self._colours = colours
            self.plot.setBackground(colours.surface)
            for side in ("left", "bottom"):
                self.plot.getAxis(side).setPen(colours.line)
                self.plot.getAxis(side).setTextPen(colours.faint)
        self.pages.setCurrentIndex(1)


def _status(answer: Answer, running: bool, metric: bool) -> str:
    history, exact = answer.explanation.history, answer.result.exact
    if metric:
        against = "the exact answer" if exact else "the latest estimate"
        return f"Against {against}"
    samples = f"{history[-1].samples:,} samples" if history else METHOD_NAMES[answer.method]
    if exact:
        return f"{samples}; dashed is exact" if history else ""
    state = "settled" if answer.settled else "settling…" if running else "not settled"
    return f"{samples}; top {answer.view.top_k} {state}"
