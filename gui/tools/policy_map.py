"""What the agent does across many states. Clicking one goes there."""

import itertools
from collections.abc import Sequence, Sized

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QToolTip, QWidget

from butfor.core.analysis.what_if import PolicyMap, map_of_causes, tick_texts
from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.environments.domain import Domain, MapAxes
from butfor.core.steps import Step
from butfor.gui.drawing import theme
from butfor.gui.drawing.theme import ACTION_COLOURS
from butfor.gui.state.session import Session
from butfor.gui.state.workers import Channel
from butfor.gui.tools.tool import Tool
from butfor.gui.widgets import FAINT, Label, choice, column, fill, row, tooltip

CENTRED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip


class Grid(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__(accessibleName="The action in each state")
        self.session = session
        self.map: PolicyMap | None = None
        self.by_cause = False
        self.setCursor(Qt.CursorShape.PointingHandCursor)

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
            self.session.hypothetical.edit(self.map.states[cell].copy())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            QToolTip.showText(event.globalPos(), self._tip(QPointF(event.pos())), self)
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        domain, step = self.session.domain, self.session.playback.step
        with QPainter(self) as painter:
            painter.setPen(QColor(theme.current().faint))
            if not (self.map and domain and step):
                painter.drawText(self.rect(), CENTRED, "Asking the agent about each state…")
                return
            font = self.font()
            font.setPointSizeF(font.pointSizeF() * 0.85)
            painter.setFont(font)
            self._draw_axes(painter, self.map, domain, step)
            self._draw_legend(painter, self.map, domain)
            self._draw_cells(painter, self.map, domain)
            self._draw_present(painter, self.map, step)

    def _colour(self, found: PolicyMap, domain: Domain, cell: tuple[int, ...]) -> QColor:
        if self.by_cause and found.causes is not None:
            if (cause := found.causes[cell]) < 0:
                return QColor(theme.NO_CAUSE)
            return theme.cause_colour(found.cause_colours[cause])
        if limits := domain.action_range:
            share = (found.actions[cell] - limits[0][0]) / (limits[1][0] - limits[0][0])
            lightness = 0.95 - 0.7 * min(0.5, abs(share - 0.5))
            return QColor.fromHslF(0.58 if share < 0.5 else 0.05, 0.7, lightness)
        return QColor(ACTION_COLOURS[found.actions[cell] % len(ACTION_COLOURS)])

    def _draw_cells(self, painter: QPainter, found: PolicyMap, domain: Domain) -> None:
        def gap(at: int, axis: Sequence[tuple[int, Sized]]) -> int:
            """An axis of two features has a wider gap wherever the outer one changes."""
            return 4 if len(axis) > 1 and (at + 1) % len(axis[-1][1]) == 0 else 1

        corner = self.cell_rect(0, 0)
        for down, across in np.ndindex(*found.actions.shape):
            rect = corner.translated(across * corner.width(), down * corner.height())
            rect.adjust(0, 0, -gap(across, found.axes.across), -gap(down, found.axes.down))
            painter.setOpacity(1 if found.possible[down, across] else 0.25)
            painter.fillRect(rect, self._colour(found, domain, (down, across)))
            if not domain.action_range and corner.width() > 8:
                painter.setPen(QColor("black"))
                painter.drawText(rect, CENTRED, domain.symbol(int(found.actions[down, across])))
        painter.setOpacity(1)

    def _draw_present(self, painter: QPainter, found: PolicyMap, step: Step) -> None:
        edited = self.session.hypothetical.state
        down, across = found.nearest(step.state if edited is None else edited)
        painter.setPen(QPen(QColor(theme.current().text), 2.5))
        painter.drawRect(self.cell_rect(down, across).adjusted(0, 0, -1, -1))

    def _draw_axes(self, painter: QPainter, found: PolicyMap, domain: Domain, step: Step) -> None:
        corner, metrics = self.cell_rect(0, 0), painter.fontMetrics()
        line = metrics.height()
        for vertical, axis in ((False, found.axes.across), (True, found.axes.down)):
            if not axis:
                continue
            pitch = corner.height() if vertical else corner.width()
            start = corner.top() if vertical else corner.left()
            count = found.actions.shape[0 if vertical else 1]
            inner, values = axis[-1]
            texts = tick_texts(domain, inner, values)
            need = 0.8 * line if vertical else max(map(metrics.horizontalAdvance, texts)) + 4
            for at in range(0, count, int(np.ceil(need / pitch))):
                text = texts[at % len(values)]
                if vertical:
                    rect = QRectF(0, start + at * pitch, corner.left() - 4, pitch)
                    side = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                    painter.drawText(rect, side | Qt.TextFlag.TextDontClip, text)
                else:
                    rect = QRectF(start + at * pitch, corner.top() - line, pitch, line)
                    painter.drawText(rect, CENTRED, text)
            titles = [[domain.name(f, step.scene)] for f, _ in axis]
            if len(axis) > 1:
                outer, listed = axis[0]
                titles[0] = [domain.features[outer].text(value) for value in listed]
                titles[1] = [f"{domain.name(outer, step.scene)}, then {titles[1][0]}"]
            painter.save()
            painter.rotate(-90 * vertical)
            for level, names in enumerate(reversed(titles)):
                span = count * pitch / len(names)
                for at, name in enumerate(names):
                    along = -start - (at + 1) * span if vertical else start + at * span
                    painter.drawText(QRectF(along, level * line, span, line), CENTRED, name)
            painter.restore()

    def _draw_legend(self, painter: QPainter, found: PolicyMap, domain: Domain) -> None:
        if self.by_cause and found.causes is not None:
            colours = map(theme.cause_colour, found.cause_colours)
            entries = list(zip(found.cause_names, colours, strict=True))
        elif domain.action_range:
            name, ends = domain.actions[0].name, (("low", 0.58), ("high", 0.05))
            entries = [(f"{end} {name}", QColor.fromHslF(hue, 0.7, 0.6)) for end, hue in ends]
        else:
            pairs = zip(enumerate(domain.actions), itertools.cycle(ACTION_COLOURS), strict=False)
            entries = [(f"{domain.symbol(n)} {action.name}", QColor(c)) for (n, action), c in pairs]
        metrics, last = painter.fontMetrics(), self.cell_rect(len(found.actions) - 1, 0)
        x, y, line = last.left(), last.bottom() + 3, metrics.height()
        for name, colour in entries:
            painter.fillRect(QRectF(x, y + 2, line - 4, line - 4), colour)
            painter.drawText(QPointF(x + line, y + metrics.ascent()), name)
            x += metrics.horizontalAdvance(name) + 1.8 * line

    def _cell_at(self, point: QPointF) -> tuple[int, int] | None:
        if self.map is None:
            return None
        corner, (rows, columns) = self.cell_rect(0, 0), self.map.actions.shape
        down = int((point.y() - corner.top()) // corner.height())
        across = int((point.x() - corner.left()) // corner.width())
        return (down, across) if 0 <= down < rows and 0 <= across < columns else None

    def _tip(self, point: QPointF) -> str:
        cell, domain, step = self._cell_at(point), self.session.domain, self.session.playback.step
        if not (self.map and cell and domain and step):
            return ""
        return tooltip(self.map.describe(cell, domain, step.scene))


class PolicyMapTool(Tool):
    title, shortcut = "Policy map", "M"
    purpose = "See the action across many states"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.grid = Grid(session)
        self.channel = Channel(session.simulation, session.failed.emit)
        self.which = choice("Map", "What varies across the map", self.refresh)
        self.colouring = choice("Colour", "What the colours show", self.refresh, "Colour by action")
        hint = Label("Click a state to go there. Faded ones cannot occur.", FAINT)
        controls = row(self.which, self.colouring, (hint, 1))
        self.body.setLayout(column(controls, (self.grid, 1), margin=8))
        self.setFocusProxy(self.which)
        self._subject: tuple[object, ...] | None = None
        self._led_by: dict[str, MapAxes] | None = None
        """The map of the causes that led when the tool was opened."""
        for signal in (session.opened, session.renamed):
            signal.connect(self.put_away)

    def put_away(self) -> None:
        self._led_by = None

    def show_step(self, domain: Domain, step: Step) -> None:
        session = self.session
        maps, method, question = domain.maps(step), session.view.method, session.explaining.question
        answer, is_new = session.answer, False
        if self._led_by is None and answer and not session.explaining.running:
            self._led_by = map_of_causes(answer)
            is_new = bool(self._led_by)
        maps = (self._led_by or {}) | maps
        fill(self.which, list(maps))
        if is_new:
            self.which.setCurrentIndex(0)
        self.which.setVisible(len(maps) > 1)
        listed = not any(feature.continuous for feature in domain.features)
        by_cause = [f"Colour by top cause ({METHOD_NAMES[method]})"] * listed
        fill(self.colouring, ["Colour by action", *by_cause])
        self.colouring.setVisible(listed)
        self.grid.by_cause = self.colouring.currentIndex() == 1
        self.grid.update()
        if not maps:
            return
        axes = maps[self.which.currentText()]
        whole = len(axes.down) + len(axes.across) == len(domain.features)
        subject = session.setup, axes, None if whole else step, listed and (question, method)
        if subject != self._subject:
            self._subject, self.grid.map = subject, None
            job = session.hypothetical.in_sandbox(
                lambda box, real, earlier: box.policy_map(real, earlier, axes, question, method)
            )
            self.channel.start(job, self._arrived)

    def why_unfit(self) -> str:
        step = self.session.playback.step
        return (
            "A policy map varies a few numbers, and this agent sees a picture. "
            "Drag a thing in that picture to see how the action changes."
        ) * bool(step and step.sight)

    def rest(self) -> None:
        if self.channel.busy:
            self.channel.cancel()
            self._subject = None

    def _arrived(self, found: PolicyMap) -> None:
        self.grid.map = found
        self.grid.update()
