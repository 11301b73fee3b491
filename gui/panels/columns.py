"""What the charts of the timeline share: a column for each step in view, a cursor, and zoom."""

from PySide6.QtCore import QEvent, QObject, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPen, QWheelEvent
from PySide6.QtWidgets import QToolTip, QWidget

from butfor.gui.drawing import theme
from butfor.gui.widgets import tooltip

FEWEST_COLUMNS = 12
_ZOOM_A_NOTCH, _PAN_A_NOTCH = 0.7, 0.15


class Span(QObject):
    """The steps in view, by their numbers in the recording."""

    changed = Signal()
    sought = Signal(int)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.cursor, self.episode, self.whole = 0, range(0), range(0)
        self.pinned: range | None = None
        """The steps that blame has asked for."""
        self.zoomed: range | None = None
        self.pointed: int | None = None

    @property
    def numbers(self) -> range:
        return self.zoomed or self.pinned or self.whole

    def follow(self, cursor: int, episode: range, whole: range, pinned: range | None) -> None:
        before = self.cursor, self.episode, self.whole, self.pinned
        if before == (cursor, episode, whole, pinned):
            return
        if episode.start != self.episode.start:
            self.zoomed = None
        moved, self.cursor = cursor != self.cursor, cursor
        self.episode, self.whole, self.pinned = episode, whole, pinned
        if self.zoomed and moved and cursor not in self.zoomed:
            self.show(cursor - len(self.zoomed) // 4, len(self.zoomed))
        self.changed.emit()

    def show(self, start: float, count: float) -> None:
        count = min(max(round(count), FEWEST_COLUMNS), len(self.whole))
        start = min(max(round(start), self.whole.start), self.whole.stop - count)
        self.zoomed = range(start, start + count)
        if self.zoomed == (self.pinned or self.whole):
            self.zoomed = None
        self.changed.emit()

    def zoom_out(self) -> None:
        self.show(self.whole.start, len(self.whole))

    def point_at(self, number: int | None) -> None:
        if number != self.pointed:
            self.pointed = number
            self.changed.emit()


class StepColumns(QWidget):
    """Pressing or dragging seeks. The wheel zooms, and with Shift moves along."""

    def __init__(self, span: Span, name: str) -> None:
        super().__init__(accessibleName=name)
        self.span = span
        self.setMouseTracking(True)
        span.changed.connect(self.update)

    @property
    def numbers(self) -> range:
        return self.span.numbers

    @property
    def gutter(self) -> int:
        return round(max(12.5 * self.fontMetrics().height(), 0.13 * self.window().width()))

    @property
    def pitch(self) -> float:
        """It goes by the window, so that charts line up whether or not they have a scroll bar."""
        room = self.window().width() - self.gutter - 3 * self.fontMetrics().height() - 44
        return max(1, room) / max(1, len(self.numbers))

    def left_of(self, number: float) -> float:
        return self.gutter + (number - self.numbers.start) * self.pitch

    def number_at(self, x: float) -> int:
        return self.numbers.start + int((x - self.gutter) // self.pitch)

    def tip_at(self, number: int, y: float) -> str:
        raise NotImplementedError

    def gutter_tip(self, y: float) -> str:
        return ""

    def draw_cursor(self, painter: QPainter) -> None:
        if self.span.cursor in self.numbers:
            left = self.left_of(self.span.cursor)
            painter.setPen(QPen(QColor(theme.current().accent), 2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(QRectF(left, 1, max(self.pitch - 1, 1), self.height() - 2))

    def _step_at(self, x: float) -> int | None:
        number = self.number_at(x)
        return number if number in self.numbers and number in self.span.episode else None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.position().x() >= self.gutter and self.span.episode:
            self.span.sought.emit(min(self.number_at(event.position().x()), self.span.episode[-1]))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        number = self._step_at(event.position().x())
        self.span.point_at(None if event.buttons() else number)
        if event.buttons() and number not in (None, self.span.cursor):
            self.span.sought.emit(number)

    def leaveEvent(self, event: QEvent) -> None:
        self.span.point_at(None)

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn, x, numbers = event.angleDelta(), event.position().x(), self.numbers
        notches = (turn.x() or turn.y()) / 120
        if x < self.gutter or not numbers:
            event.ignore()
        elif turn.x() or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.span.show(numbers.start - notches * _PAN_A_NOTCH * len(numbers), len(numbers))
        else:
            before, scale = (x - self.gutter) / self.pitch, _ZOOM_A_NOTCH**notches
            scale = max(scale, FEWEST_COLUMNS / len(numbers))
            self.span.show(numbers.start + before * (1 - scale), len(numbers) * scale)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            number, y = self._step_at(event.pos().x()), event.pos().y()
            tip = "" if number is None else self.tip_at(number, y)
            tip = self.gutter_tip(y) if event.pos().x() < self.gutter else tip
            QToolTip.showText(event.globalPos(), tooltip(tip) if tip else "", self)
            return True
        return super().event(event)
