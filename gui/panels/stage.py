"""The frame with its overlays. On a paused step, things on it can be dragged."""

from dataclasses import replace

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from butfor.core.present.sentences import action_title
from butfor.core.steps import Region
from butfor.gui.drawing import theme
from butfor.gui.drawing.painter import Layout, Shot, paint_shot
from butfor.gui.drawing.seen import Pane
from butfor.gui.export.frames import nearer
from butfor.gui.panels.retouching import Retouch, tip_for
from butfor.gui.state.session import Session


class ShotView(QWidget):
    """Shows a shot, or a line of text when there is none."""

    on_a_card = True

    def __init__(self, name: str) -> None:
        super().__init__(accessibleName=name)
        self.shot: Shot | None = None
        self.placeholder = ""
        self.drawn = Layout()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def show_shot(self, shot: Shot | None, placeholder: str = "") -> None:
        self.shot, self.placeholder = shot, placeholder
        self.update()

    def minimumSizeHint(self) -> QSize:
        return QSize(200, 4 * self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.current()
        with QPainter(self) as painter:
            painter.fillRect(
                self.rect(), QColor(colours.surface if self.on_a_card else colours.window)
            )
            if self.shot:
                self.drawn = paint_shot(painter, QRectF(self.rect()), self.shot, colours)
            else:
                self.drawn = Layout()
                painter.setPen(QColor(colours.faint))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self.placeholder)


class Stage(ShotView):
    on_a_card = False

    def __init__(self, session: Session) -> None:
        super().__init__("The environment, with the causes marked on it")
        self.session = session
        self.is_small = False
        """Whether to leave out the labels, which would cover the frame, and a road's far end."""
        self._held: Region | None = None
        self._retouch: Retouch | None = None
        self._pressed_at, self._grip, self._dragging = QPointF(), QPointF(), False
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        session.playback.moved.connect(self._let_go)
        for signal in (session.changed, session.highlighted, session.playback.ticked):
            signal.connect(self.refresh)

    def refresh(self) -> None:
        session = self.session
        empty = session.loading or ("Starting…" if session.playback.playing else "Nothing to show.")
        shot = session.shot()
        if shot and self.is_small:
            title = f"Step {shot.step.index:,}: {action_title(shot.domain, shot.step)}"
            decides = shot.scene is shot.step.scene and not shot.hypothetical
            shot = nearer(replace(shot, answer=None, heading=title if decides else None))
        self.show_shot(shot, empty)
        self.setAccessibleDescription(session.answer.headline if session.answer else "")

    def minimumSizeHint(self) -> QSize:
        return QSize(300, 5 * self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self._retouch and self._retouch.band:
            with QPainter(self) as painter:
                for pen in (
                    QPen(QColor("black"), 2),
                    QPen(QColor("white"), 2, Qt.PenStyle.DashLine),
                ):
                    painter.setPen(pen)
                    painter.drawRect(self._retouch.band)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (pane := self._pane_at(event.position())) and self._can_edit:
            self._retouch = Retouch(self.session, pane, event, pane is self.drawn.panes[0])
            return
        self._held, self._dragging = self._editable_at(event.position()), False
        self._pressed_at = event.position()
        if self._held and (found := self._region_at(event.position())):
            self._grip = found[0].center() - event.position()
            self.session.hypothetical.warm_up()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        session, point = self.session, event.position()
        step, domain = session.playback.step, session.domain
        if self._retouch:
            self._retouch.move(point)
            self.update()
            return
        if self._held and step and domain and not session.playback.playing:
            self._dragging |= (point - self._pressed_at).manhattanLength() > 4
            state = session.hypothetical.values
            at = self.drawn.transform.inverted()[0].map(point + self._grip)
            moved = domain.dragged(step, state, self._held, at.x(), at.y())
            if self._dragging and moved is not None and (moved != state).any():
                session.hypothetical.edit(moved)
            return
        label = next((name for rect, name in self.drawn.labels if rect.contains(point)), "")
        found, pane = self._region_at(point), self._pane_at(point)
        mark, name = pane.mark_at(point) if pane else None, found[1].name if found else ""
        session.set_highlight(label or (mark.thing.name if mark else name))
        shape, tip = Qt.CursorShape.OpenHandCursor, ""
        if pane and self._can_edit and (mark or pane is self.drawn.panes[0]):
            shape, tip = shape if mark else Qt.CursorShape.CrossCursor, tip_for(mark)
        elif self._editable_at(point):
            change = "click to erase it" if self.drawn.panes else "turn the wheel"
            tip = f"Drag it, or {change}, to ask “what if?”"
        self.setCursor(shape if tip else Qt.CursorShape.ArrowCursor)
        self.setToolTip(tip)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if retouch := self._retouch:
            self._retouch = None
            retouch.release()
            self.update()
        held, self._held = self._held, None
        step, domain = self.session.playback.step, self.session.domain
        if not (held and step and domain):
            return
        # A click changes a thing in a picture, and whatever cannot be dragged, such as a card.
        fixed = domain.dragged(step, step.state, held, 0, 0) is None
        if not self._dragging if self.drawn.panes else fixed:
            self._nudge(held, -1 if event.button() == Qt.MouseButton.RightButton else 1)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if (region := self._editable_at(event.position())) and event.angleDelta().y():
            self._nudge(region, 1 if event.angleDelta().y() > 0 else -1)

    def leaveEvent(self, event: QEvent) -> None:
        self.session.set_highlight("")

    def _let_go(self) -> None:
        self._retouch = self._held = None

    def _nudge(self, region: Region, notches: int) -> None:
        step, domain = self.session.playback.step, self.session.domain
        if step and domain:
            hypothetical = self.session.hypothetical
            hypothetical.edit(domain.nudged(step, hypothetical.values, region, notches))

    @property
    def _can_edit(self) -> bool:
        playback = self.session.playback
        return bool(playback.step and self.session.setup and not playback.playing)

    def _pane_at(self, point: QPointF) -> Pane | None:
        return next((pane for pane in self.drawn.panes if pane.rect.contains(point)), None)

    def _region_at(self, point: QPointF) -> tuple[QRectF, Region] | None:
        """The region under the point, or the smallest one if several overlap."""
        under = [
            pair for pair in self.drawn.regions if pair[0].adjusted(-5, -5, 5, 5).contains(point)
        ]
        return min(under, key=lambda pair: pair[0].width() * pair[0].height(), default=None)

    def _editable_at(self, point: QPointF) -> Region | None:
        """The real step's region under the point. An edit may move its features to other rows."""
        found, step = self._region_at(point), self.session.playback.step
        if not (found and step and self._can_edit):
            return None
        return next((one for one in step.scene.regions if one.name == found[1].name), None)
