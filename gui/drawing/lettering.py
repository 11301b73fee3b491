"""The labels, boxes and text that the painter draws."""

from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen

from butfor.gui.drawing.placing import Placer, leader
from butfor.gui.drawing.theme import Theme, tint

CENTRED = Qt.AlignmentFlag.AlignCenter
_LABEL_PAD = 0.4  # As a share of the line height.


def fill_rounded(painter: QPainter, rect: QRectF, colour: QColor, radius: float = 4) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawRoundedRect(rect, radius, radius)


class Lettering:
    def __init__(self, painter: QPainter, rect: QRectF, theme: Theme, highlight: str) -> None:
        self.painter, self.rect, self.theme, self.highlight = painter, rect, theme, highlight
        self.font, self.bold = QFont(painter.font()), QFont(painter.font())
        self.bold.setBold(True)
        self.line = QFontMetricsF(self.font).height()
        self.labels: list[tuple[QRectF, str, str, str, QColor, float | None]] = []
        """The arguments of `_draw_label`, for each label that has been given its place."""
        self.placed: list[tuple[QRectF, str]] = []
        self._written: list[QRectF] = []

    def _place_label(
        self,
        placer: Placer,
        target: QRectF | None,
        name: str,
        text: str,
        figure: str,
        colour: QColor,
        share: float | None,
    ) -> None:
        metrics, pad = QFontMetricsF(self.font), _LABEL_PAD * self.line
        figure_width = QFontMetricsF(self.bold).horizontalAdvance(figure) + pad * bool(figure)
        most = min(self.rect.width() - 8, 34 * self.line) - figure_width - 2 * pad
        for room in (most, most / 2, 2 * self.line):  # In a crowd it is cut short, or left out.
            text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, room)
            width = metrics.horizontalAdvance(text) + figure_width + 2 * pad
            box = placer.place(QSizeF(width, 1.45 * self.line), target, self._written)
            if not box.isEmpty():
                break
        else:
            return
        self._written.append(box)
        if target is not None:
            self.painter.setPen(QPen(colour, 2))
            self.painter.drawLine(leader(box, target))
        self.labels.append((box, name, text, figure, colour, share))

    def _draw_label(
        self, box: QRectF, name: str, text: str, figure: str, colour: QColor, share: float | None
    ) -> None:
        fill_rounded(self.painter, box, QColor(self.theme.surface))
        if share is not None:
            bar = QRectF(box.topLeft(), QSizeF(box.width() * min(1, share), box.height()))
            fill_rounded(self.painter, bar, tint(colour, 0.35))
        self._stroke(box, colour, 3 if name and name == self.highlight else 1.5, share is None)
        pad = _LABEL_PAD * self.line
        inside, ink = box.adjusted(pad, 0, -pad, 0), QColor(self.theme.text)
        middle = Qt.AlignmentFlag.AlignVCenter
        self._text(inside, text, ink, self.font, middle | Qt.AlignmentFlag.AlignLeft)
        self._text(inside, figure, ink, self.bold, middle | Qt.AlignmentFlag.AlignRight)
        self.placed.append((box, name))

    def _stroke(self, rect: QRectF, colour: QColor, width: float, dashed: bool = False) -> None:
        style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
        self.painter.setPen(QPen(colour, width, style))
        self.painter.setBrush(Qt.BrushStyle.NoBrush)
        self.painter.drawRoundedRect(rect, 4, 4)

    def _text(
        self, rect: QRectF, text: str, ink: QColor, font: QFont, align: Qt.AlignmentFlag = CENTRED
    ) -> None:
        self._written.append(rect)
        self.painter.setFont(font)
        self.painter.setPen(ink)
        self.painter.drawText(rect, align | Qt.TextFlag.TextDontClip, text)
