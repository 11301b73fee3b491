"""What to ask before exporting a figure, a video or a table."""

from collections.abc import Iterable

from PySide6.QtWidgets import QSpinBox, QWidget

from butfor.core.recording.pacing import HOLDS
from butfor.gui.dialogs import FormDialog
from butfor.gui.export import RUN_FORMATS, VIDEO_FORMATS
from butfor.gui.export.figure import NARROWEST, WIDEST
from butfor.gui.widgets import FAINT, Label, choice, named


class FigureDialog(FormDialog):
    def __init__(self, parent: QWidget, names: Iterable[str], mm: int) -> None:
        super().__init__(parent, "Export a figure", 420)
        tip = "Whatever is open in the window is listed here"
        self.figure = choice("Figure", tip, lambda: None, *names)
        self.mm = named(QSpinBox(minimum=NARROWEST, maximum=WIDEST, singleStep=5), "Width")
        self.mm.setSuffix(" mm")
        self.mm.setValue(mm)
        self.form.addRow("Figure", self.figure)
        self.form.addRow("Width", self.mm)
        hint = "A column is about 85 mm, and a page 170. Text is at least 7 pt at any width."
        self.form.addRow("", Label(hint, FAINT))


class VideoDialog(FormDialog):
    def __init__(self, parent: QWidget, whole: bool, holds: str) -> None:
        super().__init__(parent, "Export a video or table", 420)
        kinds = (f"{words} ({suffix})" for suffix, words in RUN_FORMATS.items())
        self.kind = choice("Format", "", self._enable, *kinds)
        self.steps = choice("Steps", "", lambda: None, "This episode", "All episodes")
        tip = "Where the video stops to show an explanation. Bookmark a step (B) to choose it"
        self.hold = choice("Hold on", tip, lambda: None, *HOLDS.values())
        self.steps.setCurrentIndex(whole)
        self.hold.setCurrentText(HOLDS[holds])
        for field in (self.kind, self.steps, self.hold):
            self.form.addRow(field.accessibleName(), field)

    @property
    def suffix(self) -> str:
        return list(RUN_FORMATS)[self.kind.currentIndex()]

    @property
    def holds(self) -> str:
        return list(HOLDS)[self.hold.currentIndex()]

    def _enable(self) -> None:
        self.hold.setEnabled(self.suffix in VIDEO_FORMATS)
