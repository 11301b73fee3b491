"""The leading causes' estimates against samples, or how far they are from the answer."""

from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.present.answers import Answer
from butfor.core.present.convergence import Convergence, Curve, estimates
from butfor.core.study.metrics import METRICS
from butfor.gui.drawing import theme
from butfor.gui.drawing.curves import curve_pen, draw_curves
from butfor.gui.state.session import Session
from butfor.gui.state.workers import Channel
from butfor.gui.widgets import (
    FAINT,
    Label,
    Legend,
    Panel,
    button,
    card,
    choice,
    column,
    row,
    use_small_font,
    waiting_words,
)

MOST_CURVES = 5


class Curves(QWidget):
    """A plot as the exports draw it, or a line of text when there is none."""

    def __init__(self) -> None:
        super().__init__(accessibleName="Estimates against samples")
        self.plot: Convergence | None = None
        self.pens: list[QPen] = []
        self.placeholder = ""
        self.setMinimumSize(160, 50)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.plot:
                line = use_small_font(painter)
                area = QRectF(self.rect()).adjusted(3 * line, line / 2, -1.5 * line, -line - 4)
                draw_curves(painter, area, self.plot, self.pens, theme.current())
            else:
                painter.setPen(QColor(theme.current().faint))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self.placeholder)


class ConvergencePanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Convergence")
        self.detailed = False
        self.curves, self.legend = Curves(), Legend("The curves' causes")
        self.status = Label(role=FAINT, wrap=False)
        self.status.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        tip = "Plot the estimates themselves, or one measure of how right they are"
        titles = (metric.title for metric in METRICS.values())
        self.what = choice("What to plot", tip, self.refresh, "Estimates", *titles)
        self.toggle = button("Stop", "Stop or continue sampling (C)", self.stop_or_continue)
        axes = Label("scores as samples come in", FAINT, wrap=False)
        axes.setSizePolicy(self.status.sizePolicy())
        tip = "Each estimate and its 95% band, as samples come in"
        title = row(Label("Convergence", bold=True, wrap=False, tip=tip), (axes, 1), self.what)
        foot = row((self.status, 1), self.toggle)
        card(self).setLayout(column(title, (self.curves, 1), self.legend, foot, margin=8))
        self.legend.pointed.connect(session.set_highlight)
        self._measuring = Channel(session.background, session.failed.emit)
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
        self.toggle.setText("Stop" if running else "Sample more")
        self.toggle.setEnabled(running or session.explaining.can_continue)
        self.toggle.setVisible(running or self.detailed or not (answer and answer.result.exact))
        self.what.setVisible(self.detailed or self.what.currentIndex() > 0)
        self.status.setText(
            _status(answer, running, self.what.currentIndex() > 0) if answer else ""
        )
        self.status.setToolTip(self.status.text())
        self._measuring.cancel()
        watching = session.playback.playing and not session.touring
        if watching or not (answer and answer.explanation.history):
            exact = answer is not None and answer.result.exact and not running
            words = "The answer is exact." if exact else waiting_words(session, "estimates settle")
            self.curves.placeholder = words
            self._draw(None)
        elif self.what.currentIndex() == 0:
            shown = min(max(answer.view.top_k, 3), MOST_CURVES)
            self._draw(estimates(answer, answer.order[:shown]))
        else:
            self._measure(answer)

    def _draw(self, plot: Convergence | None) -> None:
        pens, entries = [], []
        for curve in plot.curves if plot else ():
            lit = curve.cause and curve.cause.is_lit(self.session.highlight)
            pens.append(curve_pen(curve, theme.current(), 3 if lit else 1.5))
            entries += [("", pens[-1], curve.cause.name)] if curve.cause else []
        self.legend.show_entries(entries)
        self.curves.plot, self.curves.pens = plot, pens
        self.curves.update()

    def _measure(self, answer: Answer) -> None:
        metric = list(METRICS.values())[self.what.currentIndex() - 1]
        history, method = answer.explanation.history, answer.method

        def measure(_: object) -> Iterator[Convergence | None]:
            truth, values = answer.result.scores[method], []
            for point in history:
                values.append(metric.measure(point.scores[method], truth, answer.view.top_k))
                yield None
            samples = [max(1, point.samples) for point in history]
            yield Convergence(samples, [Curve(np.array(values), metric.perfect)])

        self._measuring.start(measure, self._draw)


def _status(answer: Answer, running: bool, metric: bool) -> str:
    history, exact = answer.explanation.history, answer.result.exact
    if metric:
        against = "the exact answer" if exact else "the latest estimate"
        return f"Against {against}"
    samples = f"{history[-1].samples:,} samples" if history else METHOD_NAMES[answer.method]
    if exact:
        return f"{samples}; dashed is exact" if history else ""
    state = "Settled" if answer.settled else "Settling" if running else "Not settled"
    return f"{state}: {samples}"
