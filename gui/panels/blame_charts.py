"""Blame's charts on the timeline's columns: the grid, the chance of success, regret and luck."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen

from butfor.core.analysis.blame.findings import Blame, Estimate, Trial
from butfor.core.analysis.blame.futures import Change, change_of
from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.present.charts import Lines
from butfor.core.present.sentences import lowered
from butfor.gui.drawing import theme
from butfor.gui.export.grids import trial_words
from butfor.gui.panels.columns import Span, StepColumns
from butfor.gui.widgets import use_small_font

RESCUE_COLOUR = theme.CAUSE_COLOURS[0]
TAKEN, RESCUES, FAILS = "●", "✓", "✖"
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_CENTRED = Qt.AlignmentFlag.AlignCenter
_MEANINGS = {
    "regret": "How much more the best other action would have returned, on average",
    "luck": "How much more than expected the world's chance gave after the action",
}


class BlameColumns(StepColumns):
    def __init__(self, span: Span, name: str) -> None:
        super().__init__(span, name)
        self.found: Blame | None = None

    @property
    def start(self) -> int:
        """The number of the blamed episode's first step."""
        return self.span.episode.start

    def steps_in_view(self) -> range:
        steps = self.found.steps if self.found else 0
        return range(
            max(0, self.numbers.start - self.start), min(steps, self.numbers.stop - self.start)
        )

    def draw_name(self, painter: QPainter, name: str, top: float, height: float) -> None:
        text = painter.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, self.gutter - 10)
        painter.setPen(QColor(theme.current().text))
        painter.drawText(QRectF(0, top, self.gutter - 8, height), _RIGHT, text)


class Grid(BlameColumns):
    """A row for each alternative. Pressing a cell plays its future."""

    chosen = Signal(object)

    def __init__(self, span: Span) -> None:
        super().__init__(span, "What each other action would have led to")
        self.domain: Domain | None = None
        self.choice: Change | None = None
        self.actions_taken: Array = np.zeros(0)

    @property
    def row_height(self) -> int:
        return round(0.9 * self.fontMetrics().height())

    def cell(self, step: int, row: int) -> QRectF:
        left, height = self.left_of(self.start + step), self.row_height
        return QRectF(left, row * height, max(1, self.pitch - 1), height - 1)

    def tip_at(self, number: int, y: float) -> str:
        found, domain, step = self.found, self.domain, number - self.start
        row = int(y // self.row_height)
        if not (found and domain and 0 <= step < found.steps and row < len(found.alternatives)):
            return ""
        if (trial := self._trial_at(number, y)) is None:
            what = "what the agent did" if self._taken(step) == row else "not tried"
            return f"{found.alternatives[row]} at step {step}: {what}."
        lines = [trial_words(found, domain, trial)]
        if not trial.rescued:
            lines.append(f"Holding it for up to {found.longest_hold} steps does not help.")
        return "\n".join([*lines, "Click to play it beside what really happened."])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point, domain = event.position(), self.domain
        trial = self._trial_at(self.number_at(point.x()), point.y())
        if trial and self.found and domain and point.x() >= self.gutter:
            self.chosen.emit(change_of(self.found, domain, trial))
        else:
            super().mousePressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        found, colours, steps = self.found, theme.current(), self.steps_in_view()
        if found is None:
            return
        with QPainter(self) as painter:
            use_small_font(painter)
            for row, name in enumerate(found.alternatives):
                self.draw_name(painter, name, row * self.row_height, self.row_height)
                if steps:
                    lane = self.cell(steps[0], row).united(self.cell(steps[-1], row))
                    painter.fillRect(lane, theme.tint(colours.line, 0.25))
            for step in steps:
                if (taken := self._taken(step)) is not None:
                    self._draw_cell(painter, self.cell(step, taken), QColor(colours.line), TAKEN)
            for trial in (trial for trial in found.trials if trial.step in steps):
                self._draw_trial(painter, trial)
            self.draw_cursor(painter)
            if (chance := found.last_chance) and chance.step in steps:
                painter.setPen(QPen(QColor(colours.text), 2))
                painter.drawRect(self.cell(chance.step, chance.row).adjusted(1, 0, -1, 0))

    def _draw_trial(self, painter: QPainter, trial: Trial) -> None:
        cell, choice = self.cell(trial.step, trial.row), self.choice
        chosen = choice and (choice.step, choice.actions) == (trial.step, trial.actions)
        if trial.rescued:
            held = len(trial.actions)
            fill = theme.tint(RESCUE_COLOUR, 0.8 if chosen else 0.55)
            long = f"{RESCUES} over {held} steps" if held > 1 else f"{RESCUES} rescue"
            self._draw_cell(painter, cell, fill, long, f"{RESCUES}{held}" * (held > 1), RESCUES)
        else:
            fill = theme.tint(theme.current().danger, 0.5 if chosen else 0.18)
            self._draw_cell(painter, cell, fill, f"{FAILS} at step {trial.last_step}", FAILS)

    def _draw_cell(self, painter: QPainter, cell: QRectF, fill: QColor, *texts: str) -> None:
        """Write the first of the texts that fits."""
        painter.fillRect(cell, fill)
        width = painter.fontMetrics().horizontalAdvance
        if text := next((text for text in texts if text and width(text) <= cell.width()), ""):
            painter.setPen(QColor(theme.current().text))
            painter.drawText(cell, _CENTRED, text)

    def _taken(self, step: int) -> int | None:
        """The row of the agent's own action, where the rows are whole actions."""
        domain, found = self.domain, self.found
        if not (domain and found) or step >= len(self.actions_taken) or domain.action_range:
            return None
        by_action = len(found.alternatives) == len(domain.actions)
        return int(self.actions_taken[step]) if by_action else None

    def _trial_at(self, number: int, y: float) -> Trial | None:
        place, trials = (
            (number - self.start, y // self.row_height),
            self.found and self.found.trials,
        )
        return next((trial for trial in trials or () if (trial.step, trial.row) == place), None)


class SuccessPlot(BlameColumns):
    """The agent's chance of success from each step on, with its 95% band."""

    def __init__(self, span: Span) -> None:
        super().__init__(span, "The chance of success at each step")
        self.chart: Lines | None = None

    def tip_at(self, number: int, y: float) -> str:
        if self.chart is None or (line := self.chart.lines[0]).margins is None:
            return ""
        near = abs(line.across - (number - self.start)).argmin()
        chance, (below, above) = line.values[near], line.margins[:, near]
        amount = f"{chance:.0f}% ({chance - below:.0f}% to {chance + above:.0f}%)"
        return f"{self.chart.title} near step {line.across[near]:.0f}: {amount}, {line.name}."

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.chart is None or (line := self.chart.lines[0]).margins is None:
            return
        colours, height = theme.current(), self.height()

        def points(shares: Array) -> list[QPointF]:
            pairs = zip(line.across, np.clip(shares, 0, 100), strict=True)
            return [
                QPointF(self.left_of(self.start + step + 0.5), 3 + (height - 6) * (1 - share / 100))
                for step, share in pairs
            ]

        with QPainter(self) as painter:
            use_small_font(painter)
            self.draw_name(painter, lowered(self.chart.title), 0, height)
            lane = QRectF(self.gutter, 0, self.pitch * len(self.numbers), height)
            scale = QRectF(lane.right() + 4, 0, 40, height)
            painter.setPen(QColor(colours.faint))
            painter.drawText(scale, Qt.AlignmentFlag.AlignTop, "100%")
            painter.drawText(scale, Qt.AlignmentFlag.AlignBottom, "0")
            painter.fillRect(lane, theme.tint(colours.line, 0.16))
            painter.setClipRect(lane)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.tint(colours.accent, 0.2))
            below, above = line.margins
            low, high = points(line.values - below), points(line.values + above)
            painter.drawPolygon(low + high[::-1])
            painter.setPen(QPen(QColor(colours.accent), 2))
            painter.drawPolyline(points(line.values))
            self.draw_cursor(painter)


class RegretPlot(BlameColumns):
    """A lane of bars for regret, and another for luck if the world has any."""

    def __init__(self, span: Span) -> None:
        super().__init__(span, "Regret and luck at each step")
        self.busy = False

    @property
    def lanes(self) -> dict[str, tuple[Estimate | None, ...]]:
        if (found := self.found) is None:
            return {}
        return {"regret": found.regret} | ({"luck": found.luck} if found.has_luck else {})

    def tip_at(self, number: int, y: float) -> str:
        lanes, step = list(self.lanes.items()), number - self.start
        if step not in self.steps_in_view():
            return ""
        name, estimates = lanes[min(int(y * len(lanes) / self.height()), len(lanes) - 1)]
        amount = "not measured"
        if estimate := estimates[step]:
            margin = f" ± {estimate.margin:.2g} (95%)" if estimate.margin else ", exactly"
            amount = _figure(estimate.value) + margin
        return f"{name.capitalize()} at step {step}: {amount}.\n{_MEANINGS[name]}."

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            use_small_font(painter)
            for place, (name, estimates) in enumerate((lanes := self.lanes).items()):
                height = self.height() / len(lanes)
                self._draw_lane(painter, name, estimates, place * height + 1, height - 3)
            self.draw_cursor(painter)

    def _draw_lane(
        self,
        painter: QPainter,
        name: str,
        estimates: tuple[Estimate | None, ...],
        top: float,
        height: float,
    ) -> None:
        colours, width = theme.current(), max(1, self.pitch - 1)
        shown = {step: found for step in self.steps_in_view() if (found := estimates[step])}
        low = min([0, *(found.value - found.margin for found in shown.values())])
        high = max([0, *(found.value + found.margin for found in shown.values())])
        span = f", {_figure(low)} to {_figure(high)}" if high - low > 1e-9 else ", 0" * bool(shown)
        self.draw_name(painter, name + span, top, height)
        if not shown:
            painter.setPen(QColor(colours.faint))
            words = "To be measured…" if self.busy else "Not measured at these steps"
            painter.drawText(
                QRectF(self.gutter, top, 400, height), Qt.AlignmentFlag.AlignVCenter, words
            )

        painter.setPen(QColor(colours.faint))
        for step in self.steps_in_view() if shown and self.pitch > 8 else ():
            if step not in shown:  # a blank would look like 0
                painter.drawText(
                    QRectF(self.left_of(self.start + step), top, width, height), _CENTRED, "?"
                )

        def y(value: float) -> float:
            return top + height * ((high - value) / (high - low) if high - low > 1e-9 else 1)

        for step, found in shown.items():
            left = self.left_of(self.start + step)
            good = (found.value < 0) == (name == "regret")
            painter.fillRect(QRectF(left, top, width, height), theme.tint(colours.line, 0.16))
            bar = QRectF(left, y(0), width, y(found.value) - y(0)).normalized()
            painter.fillRect(bar, theme.tint(colours.accent if good else colours.warning, 0.7))
            painter.setPen(QColor(colours.faint))
            painter.drawLine(QLineF(left, y(0), left + width, y(0)))
            if found.margin:
                ends = y(found.value - found.margin), y(found.value + found.margin)
                painter.setPen(QColor(colours.text))
                painter.drawLine(QLineF(left + width / 2, ends[0], left + width / 2, ends[1]))


def _figure(value: float) -> str:
    return (f"{value:,.0f}" if abs(value) >= 10 else f"{round(value, 4) + 0:.2g}").replace("-", "−")
