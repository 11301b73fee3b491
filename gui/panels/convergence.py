"""The leading causes' estimates against samples, or how far they are from the answer."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QPen
from PySide6.QtWidgets import QSizePolicy, QStackedLayout

from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.present.answers import Answer
from butfor.core.present.convergence import Convergence, Curve, estimates
from butfor.core.study.metrics import METRICS
from butfor.gui.drawing import theme
from butfor.gui.drawing.curves import curve_pen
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
    waiting_words,
)

if TYPE_CHECKING:
    from butfor.gui.panels.curves import Curves

MOST_CURVES = 5


class ConvergencePanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Convergence")
        self.curves: Curves | None = None
        self.detailed = False
        self.legend, self.waiting = Legend("The curves' causes"), Label(role=FAINT)
        self.waiting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.status = Label(role=FAINT, wrap=False)
        self.status.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        tip = "Plot the estimates themselves, or one measure of how right they are"
        titles = (metric.title for metric in METRICS.values())
        self.what = choice("What to plot", tip, self.refresh, "Estimates", *titles)
        self.toggle = button("Stop", "Stop or continue sampling (C)", self.stop_or_continue)
        self.pages = QStackedLayout()
        self.pages.addWidget(self.waiting)
        axes = Label("scores as samples come in", FAINT, wrap=False)
        axes.setSizePolicy(self.status.sizePolicy())
        tip = "Each estimate and its 95% band, as samples come in"
        title = row(Label("Convergence", bold=True, wrap=False, tip=tip), (axes, 1), self.what)
        foot = row((self.status, 1), self.toggle)
        card(self).setLayout(column(title, (self.pages, 1), self.legend, foot, margin=8))
        self.legend.pointed.connect(session.set_highlight)
        self._measuring = Channel(session.background, session.failed.emit)
        self._importing = Channel(session.background, session.failed.emit)
        session.highlighted.connect(self.refresh_if_shown)
        session.opened.connect(self._load_plot)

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
        if watching or not (self.curves and answer and answer.explanation.history):
            exact = answer is not None and answer.result.exact and not running
            words = "The answer is exact." if exact else waiting_words(session, "estimates settle")
            drawable = answer and answer.explanation.history and not watching
            self.waiting.setText("Loading the plot…" if drawable else words)
            self.pages.setCurrentIndex(0)
            self.legend.show_entries([])
        elif self.what.currentIndex() == 0:
            self._plot_estimates(self.curves, answer)
        else:
            self._measure(self.curves, answer)

    def _load_plot(self) -> None:
        """Import pyqtgraph on a worker once there is something to watch, because it is slow."""

        def imported() -> type["Curves"]:
            from butfor.gui.panels.curves import Curves

            return Curves

        def build(kind: type["Curves"]) -> None:
            self.curves = kind(MOST_CURVES)
            self.pages.addWidget(self.curves.widget)
            self.refresh_if_shown()

        if not self.curves:
            self._importing.call(imported, build)

    def _plot_estimates(self, curves: "Curves", answer: Answer) -> None:
        shown = min(max(answer.view.top_k, 3), MOST_CURVES)
        self._draw(curves, estimates(answer, answer.order[:shown]))

    def _draw(self, curves: "Curves", plot: Convergence) -> None:
        pens = []
        for curve in plot.curves:
            lit = curve.cause and curve.cause.is_lit(self.session.highlight)
            pens.append(curve_pen(curve, theme.current(), 3 if lit else 1.5))
        named = zip(plot.curves, pens, strict=True)
        self.legend.show_entries([("", QPen(pen), c.cause.name) for c, pen in named if c.cause])
        curves.draw(plot, pens)
        self.pages.setCurrentIndex(1)

    def _measure(self, curves: "Curves", answer: Answer) -> None:
        metric = list(METRICS.values())[self.what.currentIndex() - 1]
        history, method = answer.explanation.history, answer.method

        def measure(_: object) -> Iterator[Convergence | None]:
            truth, values = answer.result.scores[method], []
            for point in history:
                values.append(metric.measure(point.scores[method], truth, answer.view.top_k))
                yield None
            samples = [max(1, point.samples) for point in history]
            yield Convergence(samples, [Curve(np.array(values), metric.perfect)])

        self._measuring.start(measure, lambda plot: self._draw(curves, plot))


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
