"""A message above the frame, with a few buttons. Unlike a dialog, it blocks nothing."""

from collections.abc import Callable

from PySide6.QtCore import QRectF, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QProgressBar, QWidget

from butfor.gui.drawing import theme
from butfor.gui.drawing.lettering import fill_rounded
from butfor.gui.widgets import FLAGS, Label, button, for_the_window, row

Offer = tuple[str, Callable[[], object]]
SET_UP = "Change the set-up…"
FIRST_STEPS = (
    "Press Space to ask why it chose this action, and Y to ask why it failed. Run says what is "
    "wrong with the agent. To open your own, drop its files here."
)


class Banner(QWidget):
    answered = Signal()
    """One of its buttons has been pressed."""
    set_up_wanted = Signal()

    def __init__(self, name: str) -> None:
        super().__init__(accessibleName=name)
        self.message, self.progress = Label(), QProgressBar(maximum=1000, textVisible=False)
        self.progress.setAccessibleName("Progress")
        self.buttons = [button("", "", lambda at=at: self._choose(at)) for at in range(4)]  # type: ignore[misc]
        self._offers: tuple[Offer, ...] = ()
        self._colour = "accent"
        self.setLayout(row((self.message, 2), (self.progress, 1), *self.buttons, margin=5))
        self.hide()

    @property
    def text(self) -> str:
        """The message on show, or nothing if the banner is hidden."""
        return "" if self.isHidden() else self.message.text()

    def tell(self, text: str, *offers: Offer) -> None:
        self._show(text, (*offers, ("Close", self.hide)))

    def warn(self, text: str, *offers: Offer) -> None:
        self._show(text, (*offers, ("Close", self.hide)), "danger")

    def caution(self, text: str, *offers: Offer) -> None:
        self._show(text, (*offers, ("Close", self.hide)), "warning")

    def start_progress(self, text: str, cancel: Callable[[], object]) -> None:
        self._show(text, (("Cancel", cancel),))
        self.progress.show()
        self.set_progress(0)

    def set_progress(self, share: float) -> None:
        self.progress.setValue(round(1000 * share))

    def paintEvent(self, event: QPaintEvent) -> None:
        colour = QColor(getattr(theme.current(), self._colour))
        with QPainter(self) as painter:
            fill_rounded(painter, QRectF(self.rect()), theme.tint(colour, 0.16), 8)

    def _show(self, text: str, offers: tuple[Offer, ...], colour: str = "accent") -> None:
        if FLAGS.search(text) and SET_UP not in dict(offers):
            offers = (SET_UP, self.set_up_wanted.emit), *offers
        text = for_the_window(text, where="")
        self._offers, self._colour = offers, colour
        self.message.setText(text if len(text) < 700 else f"{text[:700]}…")
        self.progress.hide()
        for at, one in enumerate(self.buttons):
            one.setVisible(at < len(offers))
            one.setText(offers[at][0].replace("&", "&&") if at < len(offers) else "")
        self.show()
        self.update()

    def _choose(self, at: int) -> None:
        self.hide()
        self._offers[at][1]()
        self.answered.emit()
