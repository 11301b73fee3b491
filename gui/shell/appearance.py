"""The theme, the size of text, and full screen."""

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QFont, QGuiApplication
from PySide6.QtWidgets import QApplication, QWidget

from butfor.gui.drawing import theme
from butfor.gui.drawing.theme import style_sheet
from butfor.gui.widgets import Label

PRESENTATION_SCALE = 1.45


class Appearance(QObject):
    changed = Signal()

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.theme, self.presenting = "system", False
        self._window, self._font = window, QApplication.font()
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)

    def set_theme(self, name: str) -> None:
        self.theme = name
        self._apply_theme()

    def toggle_presentation(self) -> None:
        self.presenting = not self.presenting
        font = QFont(self._font)
        font.setPointSizeF(font.pointSizeF() * (PRESENTATION_SCALE if self.presenting else 1))
        QApplication.setFont(font)
        self._window.setStyleSheet(self._window.styleSheet())  # or styled widgets keep their font
        for label in self._window.findChildren(Label):
            label.restyle()
        self.changed.emit()

    def toggle_full_screen(self) -> None:
        self._window.setWindowState(self._window.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _apply_theme(self) -> None:
        theme.apply(self.theme)
        self._window.setStyleSheet(style_sheet(theme.current()))
        self.changed.emit()
