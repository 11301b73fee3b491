"""Small pieces that many panels use. Text that comes from users is never read as markup."""

import html
import re
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QEvent, QLineF, QObject, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QFont,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPalette,
    QPen,
    QShowEvent,
)
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QDoubleSpinBox,
    QFrame,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSplitter,
    QWidget,
)

from butfor.core.present.sentences import quoted
from butfor.gui.drawing import theme
from butfor.gui.state.session import Session

FAINT, WARNING = QPalette.ColorRole.PlaceholderText, QPalette.ColorRole.BrightText
DANGER = QPalette.ColorRole.LinkVisited
GAP, MARGIN = 6, 8
"""Between cards or controls, and inside a card."""
_MIDDLE, _ELIDE = Qt.AlignmentFlag.AlignVCenter, Qt.TextElideMode.ElideMiddle
CONTROLS = {
    "agent": "Agent",
    "env-option": "Options",
    "reset-option": "Reset options",
    "wrapper": "Wrappers",
    "frame-stack": "Frame stack",
    "atari": "Preprocess an Atari game",
    "describe": "Description",
    "fails-when": "Fails when",
    "normalize": "Statistics",
    "activation": "Activation",
    "kind": "Its scores are",
    "rescale": "Its output",
    "no-rescale": "Its output",
    "sample": "Draw actions by chance",
    "temperature": "Temperature",
    "mask": "Use the action mask",
    "trust": "Trust the agent's file",
}
"""For each flag that a message may name, its control in the Open dialog."""
FLAGS = re.compile(rf"(?<![\w-])--({'|'.join(CONTROLS)})(?![\w-])(=)?")
W = TypeVar("W", bound=QWidget)


class Label(QLabel):
    """Plain text, in a size relative to the application's font."""

    def __init__(
        self,
        text: str = "",
        role: QPalette.ColorRole | None = None,
        *,
        bold: bool = False,
        scale: float = 1.0,
        wrap: bool = True,
        tip: str = "",
    ) -> None:
        super().__init__(text, wordWrap=wrap, textFormat=Qt.TextFormat.PlainText)
        self.setToolTip(tip)
        self._bold, self._scale = bold, scale
        if role:
            self.setForegroundRole(role)
        self.restyle()

    def say(self, text: str) -> None:
        """Set the text, and hide the label if it is empty."""
        self.setText(text)
        self.setVisible(bool(text))

    def restyle(self) -> None:
        font = QFont()
        font.setBold(self._bold)
        font.setPointSizeF(font.pointSizeF() * self._scale)
        self.setFont(font)


class Panel(QWidget):
    """A widget that refreshes itself when the session changes, but only while it is visible."""

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(accessibleName=name)
        self.session = session
        session.changed.connect(self.refresh_if_shown)
        session.opened.connect(self.refresh_if_shown)

    def refresh(self) -> None:
        raise NotImplementedError

    def refresh_if_shown(self) -> None:
        if self.isVisible():
            self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.FontChange:
            self.refresh_if_shown()


class Legend(QWidget):
    """A line of entries, each a mark or else a sample of a pen, and a name."""

    pointed = Signal(str)

    def __init__(self, name: str) -> None:
        super().__init__(accessibleName=name, mouseTracking=True)
        self.entries: list[tuple[str, QPen, str]] = []
        self.places: list[tuple[QRectF, str]] = []

    def show_entries(self, entries: list[tuple[str, QPen, str]]) -> None:
        if entries != self.entries:
            self.entries = entries
            self.setAccessibleDescription(", ".join(name for *_, name in entries))
            self.update()

    def sizeHint(self) -> QSize:
        return QSize(100, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            line, metrics, left = use_small_font(painter), painter.fontMetrics(), 4.0
            widths = [metrics.horizontalAdvance(name) + 2.4 * line for *_, name in self.entries]
            most = max(widths, default=0)
            while sum(min(width, most) for width in widths) > self.width() and most > 3 * line:
                most -= line / 2  # The longest names give way first.
            self.places = []
            for (mark, pen, name), width in zip(self.entries, widths, strict=True):
                box = QRectF(left, 0, min(width, most), self.height())
                painter.setPen(pen)
                if mark:
                    painter.drawText(box.adjusted(0.4 * line, 0, 0, 0), _MIDDLE, mark)
                else:
                    painter.drawLine(
                        QLineF(left, box.center().y(), left + 1.3 * line, box.center().y())
                    )
                text = metrics.elidedText(name, _ELIDE, round(box.width() - 2 * line))
                painter.setPen(QColor(theme.current().faint))
                painter.drawText(box.adjusted(1.6 * line, 0, 0, 0), _MIDDLE, text)
                self.places.append((box, name))
                left = box.right()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        under = (name for box, name in self.places if box.contains(event.position()))
        self.pointed.emit(next(under, ""))

    def leaveEvent(self, event: QEvent) -> None:
        self.pointed.emit("")


def card(widget: W) -> W:
    """Put a widget on the theme's rounded surface."""
    widget.setProperty("card", True)
    widget.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
    return widget


def primary(widget: W, is_primary: bool = True) -> W:
    """Give the accent to the button that is the likeliest next step."""
    if is_primary != bool(widget.property("primary")):
        widget.setProperty("primary", is_primary)
        widget.setStyleSheet(f"/* {is_primary} */")  # Any change makes Qt apply the theme anew.
    return widget


def tooltip(text: str) -> str:
    return f"<qt>{html.escape(text).replace(chr(10), '<br>')}</qt>"


def for_the_window(words: str, where: str = " See Play > Change the set-up.") -> str:
    """Name each flag's control, and say `where` those are. Labels are plain, so code is quoted."""
    said, count = FLAGS.subn(lambda flag: f"`{CONTROLS[flag[1]]}`{' ' * bool(flag[2])}", words)
    return quoted(said) + where * bool(count)


def edit_in_place(parent: QWidget, place: QRect, text: str, done: Callable[[str], object]) -> None:
    """Enter keeps the new text. Esc, or a click elsewhere, drops it."""
    box = named(_PassingBox(text, parent), "New name")
    box.setGeometry(place.x(), place.center().y() - 12, place.width(), box.sizeHint().height())
    box.entered.connect(done)
    box.show()
    box.selectAll()
    box.setFocus()


class _PassingBox(QLineEdit):
    entered = Signal(str)

    def event(self, event: QEvent) -> bool:
        keys = Qt.Key.Key_Escape, Qt.Key.Key_Return, Qt.Key.Key_Enter
        if isinstance(event, QKeyEvent) and event.key() in keys:
            event.accept()  # or the window's own Esc would take it
            if event.type() == QEvent.Type.KeyPress:
                self.clearFocus()
                if event.key() != Qt.Key.Key_Escape and self.isModified():
                    self.entered.emit(self.text().strip())
            return True
        if isinstance(event, QFocusEvent) and event.lostFocus():
            self.deleteLater()
        return super().event(event)


def named(widget: W, name: str, tip: str = "") -> W:
    """Give a control the name that screen readers say, and its tooltip."""
    widget.setAccessibleName(name)
    widget.setToolTip(tip)
    return widget


def scrolling(content: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    filled = content.autoFillBackground()
    area.setWidget(content)
    content.setAutoFillBackground(filled)  # so that it shows whatever surface it is on
    area.viewport().setAutoFillBackground(False)
    return area


def text_box(name: str, placeholder: str, tip: str = "") -> QLineEdit:
    return named(QLineEdit(placeholderText=placeholder), name, tip)


def number_box(name: str, tip: str = "") -> QDoubleSpinBox:
    """A spin box that reports a typed number once it is entered, not digit by digit."""
    box = named(QDoubleSpinBox(), name, tip)
    box.setKeyboardTracking(False)
    return box


def button(
    text: str, tip: str, clicked: Callable[[], object], checkable: bool = False
) -> QPushButton:
    made = QPushButton(text, autoDefault=True)  # Enter presses it, as Space plays and pauses.
    made.setCheckable(checkable)
    made.setToolTip(tip)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
    made.clicked.connect(lambda: clicked())
    return made


def choice(name: str, tip: str, chosen: Callable[[], object], *items: str) -> QComboBox:
    made = named(QComboBox(), name, tip)
    made.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
    made.addItems(items)
    made.activated.connect(lambda: chosen())
    return made


def fill(combo: QComboBox, items: list[str]) -> None:
    """Replace the items, keeping the choice if it is still among them."""
    if items != [combo.itemText(index) for index in range(combo.count())]:
        chosen = combo.currentText()
        combo.clear()
        combo.addItems(items)
        combo.setCurrentText(chosen)


Item = QObject | tuple[QObject, int] | None


def row(*items: Item, margin: int = 0) -> QBoxLayout:
    """Line up widgets or layouts. `(item, n)` stretches by n, and None is a stretching gap."""
    return _box(QBoxLayout.Direction.LeftToRight, items, margin, GAP)


def column(*items: Item, margin: int = 0, gap: int = 4) -> QBoxLayout:
    return _box(QBoxLayout.Direction.TopToBottom, items, margin, gap)


def splitter(*parts: QWidget) -> QSplitter:
    made = QSplitter(childrenCollapsible=False, handleWidth=GAP)
    for part in parts:
        made.addWidget(part)
    return made


def _box(way: QBoxLayout.Direction, items: tuple[Item, ...], margin: int, gap: int) -> QBoxLayout:
    box = QBoxLayout(way)
    box.setContentsMargins(margin, margin, margin, margin)
    box.setSpacing(gap)
    for item in items:
        thing, stretch = item if isinstance(item, tuple) else (item, 0)
        if isinstance(thing, QWidget):
            box.addWidget(thing, stretch)
        elif isinstance(thing, QLayout):
            box.addLayout(thing, stretch)
        else:
            box.addStretch(1)
    return box


def use_small_font(painter: QPainter) -> int:
    """Shrink the painter's font for a chart's labels, and return the height of a line."""
    font = painter.font()
    font.setPointSizeF(font.pointSizeF() * 0.85)
    painter.setFont(font)
    return painter.fontMetrics().height()


def waiting_words(session: Session, what: str) -> str:
    """What a panel says while it has no answer to show."""
    if session.explaining.running or session.hypothetical.busy:
        return "Working it out…"
    if session.playback.playing or session.step is None:
        return f"Pause to see {what}."
    return "This step has no explanation."
