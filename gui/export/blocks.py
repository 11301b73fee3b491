"""What stands beside the frame in a picture: paragraphs, notes and the ranked causes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QImage, QPainter, QTextLayout, QTextOption

from butfor.core.analysis.blame.futures import Told, said
from butfor.core.present.answers import Answer
from butfor.core.present.ranking import chart_bars, chart_title
from butfor.core.present.seen import split_after
from butfor.core.present.sentences import quoted
from butfor.core.recording.header import Note
from butfor.gui.drawing.bars import draw_bar
from butfor.gui.drawing.seen import draw_image, thumbnails
from butfor.gui.drawing.theme import LIGHT, cause_colour, tint
from butfor.gui.export.canvas import font

LEFT, RIGHT = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight
_GAP, _GUTTER = 9, 16
_MOST_NOTES = 8
_ROOM = "\u00a0" * 5  # for a thumbnail


class Block(Protocol):
    def height(self, width: float) -> float: ...

    def paint(self, painter: QPainter, rect: QRectF) -> None: ...


def write(
    painter: QPainter,
    rect: QRectF,
    text: str,
    face: QFont,
    ink: str = LIGHT.text,
    align: Qt.AlignmentFlag = LEFT,
) -> None:
    """Write one line, cut short if it does not fit."""
    text = QFontMetricsF(face).elidedText(text, Qt.TextElideMode.ElideRight, rect.width())
    painter.setFont(face)
    painter.setPen(QColor(ink))
    flags = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip | Qt.TextFlag.TextSingleLine
    painter.drawText(rect, flags | align, text)


class Paragraph:
    """Wrapped text. It is never read as markup. Each of `images` follows its name in it."""

    def __init__(
        self,
        text: str,
        face: QFont,
        ink: str = LIGHT.text,
        images: Mapping[str, QImage] | None = None,
    ) -> None:
        pieces, text = split_after("\u2028".join(text.splitlines()), images or ()), ""
        self._images: dict[int, QImage] = {}  # by where they end, in Qt's count of characters
        for words, name in pieces:
            text += words + _ROOM * bool(name)
            if images and name:
                self._images[len(text.encode("utf-16-le", "replace")) // 2] = images[name]
        self._layout, self._ink = QTextLayout(text, face), ink
        option = QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self._layout.setTextOption(option)

    def height(self, width: float) -> float:
        height = 0.0
        self._layout.beginLayout()
        while (line := self._layout.createLine()).isValid():
            line.setLineWidth(width)
            line.setPosition(QPointF(0, height))
            height += 1.12 * line.height()
        self._layout.endLayout()
        return height

    def paint(self, painter: QPainter, rect: QRectF) -> None:
        painter.setPen(QColor(self._ink))
        self._layout.draw(painter, rect.topLeft())
        side = 0.8 * QFontMetricsF(self._layout.font()).horizontalAdvance(_ROOM)
        for end, image in self._images.items():
            line = self._layout.lineForTextPosition(end - 1)
            right = rect.left() + line.cursorToX(end)[0]  # type: ignore[index]
            top = rect.top() + line.y() + (line.height() - side) / 2
            draw_image(painter, QRectF(right - side, top, side, side), image)


class Quote:
    """A note, set apart from what the program says."""

    def __init__(self, text: str, points: float) -> None:
        self._paragraph = Paragraph(text, font(points))

    def height(self, width: float) -> float:
        return self._paragraph.height(width - 22) + 12

    def paint(self, painter: QPainter, rect: QRectF) -> None:
        painter.fillRect(rect, tint(LIGHT.accent, 0.09))
        painter.fillRect(QRectF(rect.left(), rect.top(), 3, rect.height()), QColor(LIGHT.accent))
        self._paragraph.paint(painter, rect.adjusted(13, 7, -9, -5))


class Ranking:
    def __init__(self, answer: Answer, points: float = 10) -> None:
        self._points, self._row = points, 4 * points - 18
        self._title, self._bars = chart_title(answer), chart_bars(answer)
        self._images = thumbnails(answer, nameless=False)

    def height(self, width: float) -> float:
        return self._row * (len(self._bars) + 1)

    def paint(self, painter: QPainter, rect: QRectF) -> None:
        face, pitch = font(self._points), self._row
        row = QRectF(rect.left(), rect.top(), rect.width(), pitch)
        write(painter, row, self._title, font(self._points, bold=True), LIGHT.faint)
        measure = QFontMetricsF(face).horizontalAdvance
        indent = (pitch + 3) * bool(self._images)
        names = min(max(measure(bar.name) for bar in self._bars) + 2 + indent, 0.5 * rect.width())
        figures = max(measure(bar.figure) for bar in self._bars) + 2
        left, length = rect.left() + names + 10, rect.width() - names - figures - 20
        for bar in self._bars:
            row.translate(0, pitch)
            if image := self._images.get(bar.name):
                draw_image(painter, QRectF(row.left(), row.top() + 1, pitch - 2, pitch - 2), image)
            write(
                painter,
                QRectF(row.left() + indent, row.top(), names - indent, pitch),
                bar.name,
                face,
            )
            write(painter, row, bar.figure, face, align=RIGHT)
            track = QRectF(left, row.top(), length, pitch)
            places = bar.zero, bar.end, bar.low, bar.high
            draw_bar(painter, track, places, cause_colour(bar.colour), LIGHT)


@dataclass(frozen=True)
class Painted:
    """A block of a fixed height."""

    tall: float
    paint: Callable[[QPainter, QRectF], None]

    def height(self, width: float) -> float:
        return self.tall


class Column:
    def __init__(self, *blocks: Block, gap: float = _GAP) -> None:
        self._blocks, self._gap = blocks, gap

    def height(self, width: float) -> float:
        return max(0, sum(block.height(width) + self._gap for block in self._blocks) - self._gap)

    def paint(self, painter: QPainter, rect: QRectF) -> None:
        top = rect.top()
        for block in self._blocks:
            height = block.height(rect.width())
            block.paint(painter, QRectF(rect.left(), top, rect.width(), height))
            top += height + self._gap


class Row:
    """Blocks side by side, each with its share of the width."""

    def __init__(self, *parts: tuple[Block, float], gap: float = _GUTTER) -> None:
        self._parts, self._gap = parts, gap

    def height(self, width: float) -> float:
        return max(block.height(own) for block, own in self._widths(width))

    def paint(self, painter: QPainter, rect: QRectF) -> None:
        left = rect.left()
        for block, width in self._widths(rect.width()):
            block.paint(painter, QRectF(left, rect.top(), width, block.height(width)))
            left += width + self._gap

    def _widths(self, width: float) -> list[tuple[Block, float]]:
        each = (width - self._gap * (len(self._parts) - 1)) / sum(part[1] for part in self._parts)
        return [(block, each * share) for block, share in self._parts]


def sent_words(answer: Answer | None, told: Told | None) -> tuple[str, str]:
    """A step's lead and further sentences, for a reader who has no butfor to take advice in."""
    lead, more = said(answer, told, advice=False)
    return quoted(lead), quoted(more)


def words(
    answer: Answer | None, notes: Sequence[Note], told: Told | None, sizes: tuple[int, int, int]
) -> list[Block]:
    """What is said of a step. `sizes` are the points of its lead, its body and its small print."""
    large, body, small = sizes
    captions = [note.caption for note in notes if note.caption]
    if (rest := len(captions) - _MOST_NOTES) > 0:
        captions[_MOST_NOTES:] = [f"And {rest} more."]
    (lead, more), images = sent_words(answer, told), thumbnails(answer)
    blocks: list[Block] = [Paragraph(lead, font(large, bold=True), images=images)] if lead else []
    blocks += [Paragraph(more, font(body), images=images)] if more else []
    blocks += [Quote(caption, body) for caption in captions]
    if answer:
        blocks += [Paragraph(answer.remarks, font(small), LIGHT.warning)] if answer.remarks else []
        blocks.append(Paragraph(answer.basis, font(small), LIGHT.faint))
    return blocks


def paint_column(
    painter: QPainter, rect: QRectF, blocks: Sequence[Block], scale: float = 1
) -> None:
    """Paint the blocks from the top down, shrinking them if they would not fit."""
    column = Column(*blocks)
    while scale > 0.4 and column.height(rect.width() / scale) * scale > rect.height():
        scale -= 0.05
    painter.save()
    painter.setClipRect(rect.adjusted(-2, -2, 2, 2))
    painter.translate(rect.topLeft())
    painter.scale(scale, scale)
    column.paint(painter, QRectF(0, 0, rect.width() / scale, rect.height() / scale))
    painter.restore()
