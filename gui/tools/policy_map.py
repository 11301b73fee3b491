"""What the agent does across many states. Clicking one goes there."""

from typing import Any

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QToolTip, QWidget

from butfor.core.analysis.what_if import PolicyMap, map_of_causes
from butfor.core.arrays import Array
from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.environments.domain import Domain, MapAxes
from butfor.core.present.charts import Axis, Cells
from butfor.gui.drawing import theme
from butfor.gui.export.grids import map_chart
from butfor.gui.state.session import Session
from butfor.gui.tools.tool import Shown, Tool
from butfor.gui.widgets import FAINT, Label, choice, column, fill, row, tooltip, use_small_font

CENTRED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip


class Grid(QWidget):
    chosen = Signal(object)
    """The state that was clicked."""

    def __init__(self) -> None:
        super().__init__(accessibleName="The action in each state")
        self.map: PolicyMap | None = None
        self.by_cause = False
        self._shown: Shown | None = None
        self._outlined: Array = np.zeros(0)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_map(self, found: PolicyMap | None, shown: Shown | None, outlined: Array) -> None:
        self.map, self._shown, self._outlined = found, shown, outlined
        self.update()

    def cell_rect(self, down: int, across: int) -> QRectF:
        assert self.map is not None
        line, axes = self.fontMetrics().height(), self.map.axes
        left, top = (3.2 + 1.2 * len(axes.down)) * line, (1 + len(axes.across)) * 0.9 * line
        rows, columns = self.map.actions.shape
        width = (self.width() - left) / columns
        height = min(3 * line, (self.height() - top - 1.4 * line) / rows)
        return QRectF(left + across * width, top + down * height, width, height)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.map and (cell := self._cell_at(event.position())):
            self.chosen.emit(self.map.states[cell].copy())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            cell, shown, tip = self._cell_at(QPointF(event.pos())), self._shown, ""
            if self.map and cell and shown:
                tip = tooltip(self.map.describe(cell, shown.domain, shown.step.scene))
            QToolTip.showText(event.globalPos(), tip, self)
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        found, shown = self.map, self._shown
        with QPainter(self) as painter:
            painter.setPen(QColor(theme.current().faint))
            if not (found and shown):
                painter.drawText(self.rect(), CENTRED, "Asking the agent about each state…")
                return
            by_cause = self.by_cause and found.causes is not None
            chart = map_chart(found, shown.domain, shown.step, by_cause)
            use_small_font(painter)
            self._draw_axis(painter, chart.across, vertical=False)
            self._draw_axis(painter, chart.down, vertical=True)
            self._draw_legend(painter, chart)
            self._draw_cells(painter, chart, found.possible, shown.domain)
            painter.setPen(QPen(QColor(theme.current().text), 2.5))
            painter.drawRect(self.cell_rect(*found.nearest(self._outlined)).adjusted(0, 0, -1, -1))

    def _draw_cells(self, painter: QPainter, chart: Cells, possible: Array, domain: Domain) -> None:
        def gap(at: int, axis: Axis) -> int:
            return 4 if axis.blocks and (at + 1) % len(axis.labels) == 0 else 1

        def colour(value: Any) -> QColor:
            if chart.kinds or not (limits := domain.action_range):
                return QColor(chart.kinds[value][1])
            return _shade((value - limits[0][0]) / (limits[1][0] - limits[0][0]))

        corner = self.cell_rect(0, 0)
        painter.setPen(QColor("black"))
        for (down, across), value in np.ndenumerate(chart.values):
            rect = corner.translated(across * corner.width(), down * corner.height())
            rect.adjust(0, 0, -gap(across, chart.across), -gap(down, chart.down))
            painter.setOpacity(1 if possible[down, across] else 0.25)
            painter.fillRect(rect, colour(value))
            if corner.width() > 8:
                painter.drawText(rect, CENTRED, str(chart.texts[down, across]))
        painter.setOpacity(1)

    def _draw_axis(self, painter: QPainter, axis: Axis, vertical: bool) -> None:
        corner, metrics, labels = self.cell_rect(0, 0), painter.fontMetrics(), axis.labels
        line = metrics.height()
        start, pitch = (corner.y(), corner.height()) if vertical else (corner.x(), corner.width())
        need = 0.8 * line if vertical else max(map(metrics.horizontalAdvance, labels)) + 4
        for at in range(0, len(axis), int(np.ceil(need / pitch))):
            rect, side = QRectF(start + at * pitch, corner.top() - line, pitch, line), CENTRED
            if vertical:
                rect, side = QRectF(0, start + at * pitch, corner.left() - 4, pitch), RIGHT
            painter.drawText(rect, side, labels[at % len(labels)])
        title = f"{axis.block_name}, then {axis.name}" if axis.blocks else axis.name
        painter.save()
        painter.rotate(-90 * vertical)
        for level, names in enumerate(((title,), axis.blocks)):
            for at, name in enumerate(names):
                span = len(axis) * pitch / len(names)
                along = -start - (at + 1) * span if vertical else start + at * span
                painter.drawText(QRectF(along, level * line, span, line), CENTRED, name)
        painter.restore()

    def _draw_legend(self, painter: QPainter, chart: Cells) -> None:
        ends = (f"low {chart.scale}", _shade(0)), (f"high {chart.scale}", _shade(1))
        metrics, last = painter.fontMetrics(), self.cell_rect(len(chart.down) - 1, 0)
        x, y, line = last.left(), last.bottom() + 3, metrics.height()
        for name, colour in chart.kinds or ends:
            painter.fillRect(QRectF(x, y + 2, line - 4, line - 4), QColor(colour))
            painter.drawText(QPointF(x + line, y + metrics.ascent()), name)
            x += metrics.horizontalAdvance(name) + 1.8 * line

    def _cell_at(self, point: QPointF) -> tuple[int, int] | None:
        if self.map is None:
            return None
        corner, (rows, columns) = self.cell_rect(0, 0), self.map.actions.shape
        down = int((point.y() - corner.top()) // corner.height())
        across = int((point.x() - corner.left()) // corner.width())
        return (down, across) if 0 <= down < rows and 0 <= across < columns else None


def _shade(share: float) -> QColor:
    """Of a continuous action: blue at the low end of its range, and red at the high end."""
    lightness = 0.95 - 0.7 * min(0.5, abs(share - 0.5))
    return QColor.fromHslF(0.58 if share < 0.5 else 0.05, 0.7, lightness)


class PolicyMapTool(Tool):
    title, shortcut = "Policy map", "M"
    purpose = "See the action across many states"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.grid = Grid()
        self.grid.chosen.connect(session.hypothetical.edit)
        self.channel = self.new_channel(session.simulation, session.failed.emit)
        self.which = choice("Map", "What varies across the map", self.refresh)
        self.colouring = choice("Colour", "What the colours show", self.refresh, "Colour by action")
        hint = Label("Click a state to go there. Faded ones cannot occur.", FAINT)
        controls = row(self.which, self.colouring, (hint, 1))
        self.body.setLayout(column(controls, (self.grid, 1), margin=8))
        self.setFocusProxy(self.which)
        self._led_by: dict[str, MapAxes] | None = None
        """The map of the causes that led when the tool was opened."""
        session.renamed.connect(self.put_away)

    def put_away(self) -> None:
        self._led_by = None

    def start_over(self) -> None:
        self._led_by, self._subject = None, ()
        self.grid.show_map(None, None, np.zeros(0))

    def rest(self) -> None:
        """A finished map stays, as its causes take seconds to find."""
        kept = () if self.busy else self._subject
        super().rest()
        self._subject = kept

    def show_step(self, shown: Shown) -> None:
        session, domain = self.session, shown.domain
        method, question, answer = session.view.method, session.question, session.answer
        is_first = self._led_by is None and not session.explaining.running
        if is_first and answer:
            self._led_by = map_of_causes(answer)
        maps = (self._led_by or {}) | domain.maps(shown.step)
        fill(self.which, list(maps))
        if is_first and self._led_by:
            self.which.setCurrentIndex(0)
        self.which.setVisible(len(maps) > 1)
        listed = not any(feature.continuous for feature in domain.features)
        by_cause = [f"Colour by top cause ({METHOD_NAMES[method]})"] * listed
        fill(self.colouring, ["Colour by action", *by_cause])
        self.colouring.setVisible(listed)
        self.grid.by_cause = self.colouring.currentIndex() == 1
        found, axes = self.grid.map, maps[self.which.currentText()]
        whole = len(axes.down) + len(axes.across) == len(domain.features)
        if self.is_new(session.setup, axes, whole or shown.step, listed and (question, method)):
            job = session.hypothetical.in_sandbox(
                lambda box, real, earlier: box.policy_map(real, earlier, axes, question, method)
            )
            self.channel.start(job, self._draw)
            found = None
        self._draw(found)

    def why_unfit(self) -> str:
        domain, step = self.session.domain, self.session.playback.step
        if step and step.sight:
            return (
                "A policy map varies a few numbers, and this agent sees a picture. "
                "Drag a thing in that picture to see how the action changes."
            )
        return "This step has nothing to vary." if domain and step and not domain.maps(step) else ""

    def _draw(self, found: PolicyMap | None) -> None:
        self.grid.show_map(found, self.shown, self.session.hypothetical.values)
