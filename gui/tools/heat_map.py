"""Causes over time: a row for each cause, a column for each step of one episode."""

from PySide6.QtCore import QEvent, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QProgressBar

from butfor.core.analysis.episode_causes import EpisodeCauses, ExplainedStep, explain_steps
from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.explain.questions import overview_question
from butfor.core.present.scores import score_text
from butfor.gui.drawing import theme
from butfor.gui.panels.columns import Span, StepColumns
from butfor.gui.state.session import Session
from butfor.gui.state.workers import Channel
from butfor.gui.widgets import (
    FAINT,
    Label,
    Panel,
    button,
    column,
    named,
    row,
    scrolling,
    use_small_font,
)

_ROWS_IN_VIEW = 7


class Cells(StepColumns):
    pointed = Signal(str)

    def __init__(self, span: Span) -> None:
        super().__init__(span, "Strength of each cause at each step")
        self.causes, self.method, self.highlight = EpisodeCauses(), "", ""

    @property
    def row_height(self) -> int:
        return round(0.85 * self.fontMetrics().height())

    def score(self, name: str, number: int) -> float:
        return self.causes.score(name, number, self.method)

    def tip_at(self, number: int, y: float) -> str:
        name = self._name_at(y)
        known = (name, number) in self.causes.scores
        return f"{name}: {score_text(self.score(name, number))}" if known else ""

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        self.pointed.emit(self._name_at(event.position().y()))

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.pointed.emit("")

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, height, pitch = theme.current(), self.row_height, self.pitch
        scores = {key: self.score(*key) for key in self.causes.scores if key[1] in self.numbers}
        strongest = max(map(abs, scores.values()), default=0) or 1
        tops = {name: place * height for place, name in enumerate(self.causes.colours)}
        with QPainter(self) as painter:
            use_small_font(painter)
            for name, top in tops.items():
                if f"{self.highlight} ".startswith(f"{name} "):
                    glow = theme.tint(theme.cause_colour(self.causes.colours[name]), 0.25)
                    painter.fillRect(QRectF(0, top, self.width(), height), glow)
                elide, side = Qt.TextElideMode.ElideRight, Qt.AlignmentFlag.AlignRight
                text = painter.fontMetrics().elidedText(name, elide, self.gutter - 10)
                painter.setPen(QColor(colours.text))
                painter.drawText(QRectF(0, top, self.gutter - 8, height + 2), side, text)
            surface = theme.tint(colours.line, 0.16)
            for (name, number), score in scores.items():
                left = self.gutter + (number - self.numbers.start) * pitch
                cell = QRectF(left, tops[name], max(1, pitch - 1), height - 1)
                painter.fillRect(cell, surface)
                colour = theme.cause_colour(self.causes.colours[name])
                painter.fillRect(cell, theme.tint(colour, abs(score) / strongest))
                if score < -0.05 * strongest and pitch > 8:
                    painter.drawText(cell, Qt.AlignmentFlag.AlignCenter, "−")
            self.draw_cursor(painter)

    def _name_at(self, y: float) -> str:
        names, place = list(self.causes.colours), int(y // self.row_height)
        return names[place] if 0 <= place < len(names) else ""


class HeatMap(Panel):
    def __init__(self, session: Session, span: Span) -> None:
        super().__init__(session, "Causes over time")
        self.cells, self._numbers = Cells(span), range(0)
        self.cells.pointed.connect(session.set_highlight)
        self.channel = Channel(session.background, session.failed.emit)
        self.progress = named(QProgressBar(format="%v of %m steps"), "Steps explained")
        self.caption = Label(role=FAINT, wrap=False)
        self.dismiss = button("Cancel", "Stop explaining, or put this away", self._dismiss)
        self.area = scrolling(self.cells)
        self.setLayout(column(self.area, row((self.caption, 1), self.progress, self.dismiss)))
        self._followed, self._done = -1, 0
        self._redraw = QTimer(self, singleShot=True, interval=250)
        self._redraw.timeout.connect(self.refresh_if_shown)
        for signal in (session.opened, session.renamed):
            signal.connect(self._close)
        session.blaming.changed.connect(self._give_way)
        session.highlighted.connect(self.refresh_if_shown)
        self.hide()

    def explain_episode(self) -> None:
        session = self.session
        recording, setup = session.recording, session.setup
        if recording is None or session.playback.step is None:
            return
        session.playback.set_playing(False)
        session.blaming.close()  # there is room for only one of them
        numbers = recording.episode(session.playback.cursor)
        question = overview_question(recording.domain, session.explaining.question)

        def arrived(explained: ExplainedStep) -> None:
            number, answer, is_new = explained
            if answer:
                if is_new and recording.explanation(number, question) is None:
                    recording.keep(number, answer.explanation)
                self.cells.causes.add(number, answer)
                self.cells.setMinimumHeight(self.cells.row_height * len(self.cells.causes.colours))
            self._done = number + 1 - numbers.start
            if not self._redraw.isActive():  # Painting would take its time from explaining.
                self._redraw.start()

        self.cells.causes = EpisodeCauses()
        self.progress.setRange(0, len(numbers))
        self._done = 0
        self._numbers = numbers
        steps = explain_steps(recording, numbers, question, setup)
        self.channel.start(lambda _: steps, arrived, self._finished)
        self.show()
        self.refresh()

    def refresh(self) -> None:
        cells, busy, session = self.cells, self.channel.busy, self.session
        cells.method, cells.highlight = session.view.method, session.highlight
        cells.update()
        rows = max(1, min(len(cells.causes.colours), _ROWS_IN_VIEW))
        self.area.setFixedHeight(cells.row_height * rows + 2)
        self.progress.setVisible(busy)
        self.progress.setValue(self._done)
        self.dismiss.setText("Cancel" if busy else "Close")
        if session.playback.cursor not in self._numbers:
            self.caption.setText("This shows another episode. Press E to explain this one.")
        elif cells.causes.scores or busy:
            hint = "The fuller the colour, the stronger the cause."
            self.caption.setText(f"{METHOD_NAMES[session.view.method]} by step. {hint}")
        else:
            self.caption.setText("No step here is explained. Load the agent to explain them.")
        if not busy and self._followed != session.playback.cursor:
            self._follow_cursor()

    def _follow_cursor(self) -> None:
        """Scroll to the causes that are present at the cursor's step."""
        cells, causes, cursor = self.cells, self.cells.causes, self.session.playback.cursor
        self._followed = cursor
        rows = [at for at, name in enumerate(causes.colours) if (name, cursor) in causes.scores]
        if rows:
            self.area.ensureVisible(0, (rows[-1] + 1) * cells.row_height, 0, 0)
            self.area.ensureVisible(0, rows[min(1, len(rows) - 1)] * cells.row_height, 0, 0)

    def _finished(self) -> None:
        self._followed = -1
        self.refresh()

    def _dismiss(self) -> None:
        if self.channel.busy:
            self.channel.cancel()
            self.refresh()
        else:
            self._close()

    def _give_way(self) -> None:
        if self.session.blaming.episode and not self.isHidden():
            self._close()

    def _close(self) -> None:
        self.channel.cancel()
        self.hide()
