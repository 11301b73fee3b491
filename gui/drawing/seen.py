"""Draws what an agent sees, beside the frame, and the thumbnails of the things in it."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QBuffer, QLineF, QPointF, QRect, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QPen, QTransform

from butfor.core.arrays import Array
from butfor.core.present.answers import Answer
from butfor.core.present.seen import Mark, Seen, seen_in
from butfor.core.steps import Box
from butfor.gui.drawing.theme import cause_colour, tint

CAPTION = 1.5
"""The room above a picture, in lines."""
_REACH = 5  # how far outside a thing the pointer still finds it
_SMALL = 48  # A thing that is no larger on screen gets a ring, which does not hide it.
_MOST_EDGES = 1500
_VIEWS_SHARE = 0.32  # of the width, at least
_THUMBNAIL, _BORDER = 64, 6


@dataclass(frozen=True)
class Pane:
    """A picture and its place, in the painter's coordinates."""

    seen: Seen
    rect: QRectF
    is_example: bool = False

    @property
    def transform(self) -> QTransform:
        scale = self.rect.width() / self.seen.size[0]
        return QTransform(scale, 0, 0, scale, self.rect.left(), self.rect.top())

    def on_screen(self, box: Box) -> QRectF:
        return self.transform.mapRect(QRectF(QPointF(*box[:2]), QPointF(*box[2:])))

    def pixel(self, point: QPointF) -> QPointF:
        return self.transform.inverted()[0].map(point)

    def target(self, mark: Mark) -> QRectF:
        """Where a label should point: at a scattered thing, that is one of its lowest pixels."""
        rect = self.on_screen(mark.box)
        if self._has_ring(mark):
            return rect
        row, column = divmod(int(np.flatnonzero(mark.mask)[-1]), self.seen.size[0])
        return self.on_screen((column, row, column + 1, row + 1))

    def mark_at(self, point: QPointF) -> Mark | None:
        """The smallest thing under the point, or else the smallest near it."""
        column, row = (int(np.floor(at)) for at in self.pixel(point).toTuple())
        found = []
        for mark in self.seen.marks:
            rect = self.on_screen(mark.box)
            if self._has_ring(mark):
                near = rect.adjusted(-_REACH, -_REACH, _REACH, _REACH).contains(point)
            else:
                near = bool(mark.mask[max(row, 0) : row + 1, max(column, 0) : column + 1].any())
            if near:
                found.append((not rect.contains(point), rect.width() * rect.height(), mark))
        return min(found, key=lambda one: one[:2])[2] if found else None

    def paint(
        self, painter: QPainter, shares: Mapping[int, float], highlight: str, fewest_pixels: int
    ) -> None:
        """`shares` has the strength of each feature to shade, as a share of the strongest."""
        painter.save()
        shrunk = self.transform.m11() * painter.deviceTransform().m11() < 1
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, shrunk)
        draw_image(painter, self.rect, _image(self.seen))
        for mark in self.seen.marks:
            if mark.feature in shares and not self.is_example:
                painter.setOpacity(shading(shares[mark.feature]))
                draw_image(painter, self.rect, _shade(mark))
        painter.setOpacity(1)
        self._write_in_cells(painter, fewest_pixels)
        painter.setClipRect(self.rect.adjusted(-9, -9, 9, 9), Qt.ClipOperation.IntersectClip)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for mark in self.seen.marks:
            colour, share = cause_colour(mark.thing.colour), shares.get(mark.feature)
            if mark.thing.name == highlight:
                self._outline(painter, mark, QPen(tint(colour, 0.6), 7), 6)
            if mark.gone or (mark.is_users and share is None):
                self._outline(painter, mark, QPen(QColor(0, 0, 0, 110), 3.5), 3)
                self._outline(painter, mark, QPen(colour, 2, Qt.PenStyle.DashLine), 3)
            elif share is not None and not self.is_example:
                self._outline(painter, mark, QPen(QColor(0, 0, 0, 110), 3.5 + 1.5 * share), 3)
                self._outline(painter, mark, QPen(colour, 1.5 + 1.5 * share), 3)
        painter.restore()

    def _has_ring(self, mark: Mark) -> bool:
        rect = self.on_screen(mark.box)
        small = max(rect.width(), rect.height()) < _SMALL
        return small or mark.solid or not mark.trail.any()

    def _outline(self, painter: QPainter, mark: Mark, pen: QPen, gap: float) -> None:
        painter.setPen(pen)
        if self._has_ring(mark) or not _edges(mark):
            painter.drawRoundedRect(self.on_screen(mark.box).adjusted(-gap, -gap, gap, gap), 3, 3)
        else:
            transform = self.transform
            painter.drawLines([transform.map(edge) for edge in _edges(mark)])

    def _write_in_cells(self, painter: QPainter, fewest_pixels: int) -> None:
        font, side = QFont(painter.font()), self.transform.m11()
        font.setBold(True)
        font.setPixelSize(max(1, fewest_pixels, round(0.3 * side)))
        painter.setFont(font)
        for column, row, word in self.seen.words:
            if fewest_pixels and painter.fontMetrics().horizontalAdvance(word) > side:
                continue
            dark = self.seen.pixels[row, column] @ (0.3, 0.59, 0.11) < 128
            painter.setPen(QColor("white" if dark else "black"))
            cell = self.on_screen((column, row, column + 1, row + 1))
            painter.drawText(cell, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip, word)


def shading(share: float) -> float:
    """The opacity for a cause. Even the strongest must leave the thing's own look visible."""
    return 0.1 + 0.3 * min(share, 1)


def draw_image(painter: QPainter, rect: QRectF, image: QImage) -> None:
    """A web page leaves out any image that is drawn without a source, taking it for the frame."""
    painter.drawImage(rect, image, QRectF(image.rect()))


def share_out(
    room: QRectF, frame: tuple[int, int], views: Sequence[Seen], line: float
) -> tuple[QRectF, list[QRectF]]:
    """The room for the frame and for each view: in one row, or with the frame above the views."""
    gap, shape = 0.9 * line, frame[0] / max(frame[1], 1)
    shapes = [width / height for width, height in (view.size for view in views)]

    def in_a_row(shapes: Sequence[float], height: float, top: float) -> list[QRectF]:
        left, rects = room.center().x() - (height * sum(shapes) + gap * (len(shapes) - 1)) / 2, []
        for one in shapes:
            rects.append(QRectF(left, top, one * height, height))
            left += one * height + gap
        return rects

    across, down = room.width() - gap * (len(views) - 1), room.height() - gap - CAPTION * line
    beside = max(1, min(room.height(), (across - gap) / (shape + sum(shapes))))
    upper = min(down - min(down / 2, across / sum(shapes)), room.width() / shape) if shape else 0
    lower = min(down - upper, across / sum(shapes))
    if down > 0 and upper * lower > beside**2:
        top = room.top() + (down - upper - lower) / 2
        below = top + upper + gap + CAPTION * line
        return in_a_row([shape], upper, top)[0], in_a_row(shapes, lower, below)
    tall = min(room.height(), _VIEWS_SHARE * across / sum(shapes))
    if tall > beside:  # As low as a road's frame, the views would be too small to read.
        shape, beside = (across - gap) / tall - sum(shapes), tall
    first, *others = in_a_row([shape, *shapes], beside, room.center().y() - beside / 2)
    return first, others


def fitted(room: QRectF, size: tuple[int, int], density: float) -> QRectF:
    """The place in `room` for a picture. `density` is the device's pixels for one unit."""
    scale = max(0.05, min(room.width() / size[0], room.height() / size[1]))
    whole = int(scale * density) / density
    scale = whole if whole > 0.9 * scale else scale  # whole pixels keep pixel art even
    rect = QRectF(QPointF(), QSizeF(*size) * scale)
    rect.moveCenter(room.center())
    rect.moveTopLeft(rect.topLeft().toPoint())
    return rect


def thumbnails(answer: Answer | None, nameless: bool = True) -> dict[str, QImage]:
    """By name: those of the things whose names say nothing, or else of them all."""
    return {
        mark.thing.name: _thumbnail(view, mark)
        for view in (seen_in(answer) if answer else ())
        for mark in view.marks
        if mark.nameless or not nameless
    }


def data_url(image: QImage) -> str:
    buffer = QBuffer()
    image.save(buffer, "PNG")  # type: ignore[call-overload]
    return f"data:image/png;base64,{base64.b64encode(buffer.data().data()).decode()}"


@lru_cache(64)
def _thumbnail(view: Seen, mark: Mark) -> QImage:
    """The thing and a little of what is round it, framed in its colour."""
    left, top, right, bottom = map(int, mark.box)
    is_tile = mark.nameless and mark.mask[top:bottom, left:right].all()
    margin = 0 if view.has_codes or mark.is_users or is_tile else 2
    near = QRect(left, top, right - left, bottom - top).adjusted(-margin, -margin, margin, margin)
    crop = _image(view).copy(near & _image(view).rect())
    image = QImage(_THUMBNAIL, _THUMBNAIL, QImage.Format.Format_RGB32)
    image.fill(cause_colour(mark.thing.colour))
    if not crop.isNull():  # It has been dragged out of the picture.
        inside = QRectF(image.rect()).adjusted(_BORDER, _BORDER, -_BORDER, -_BORDER)
        with QPainter(image) as painter:
            painter.fillRect(
                inside, crop.pixelColor(0, crop.height() // 2) if margin else QColor("black")
            )
            painter.drawImage(fitted(inside, (crop.width(), crop.height()), 1), crop)
    return image


@lru_cache(8)
def _image(view: Seen) -> QImage:
    return _from_array(view.pixels, QImage.Format.Format_RGB888)


@lru_cache(16)
def _shade(mark: Mark) -> QImage:
    """The thing in its colour. Where it was in a stack's older frames, it is fainter."""
    pixels = np.zeros((*mark.mask.shape, 4), np.uint8)
    colour = cause_colour(mark.thing.colour)
    pixels[mark.trail] = colour.red(), colour.green(), colour.blue(), 200
    pixels[mark.mask, 3] = 255
    return _from_array(pixels, QImage.Format.Format_RGBA8888)


def _from_array(pixels: Array, kind: QImage.Format) -> QImage:
    height, width, depth = pixels.shape
    data = pixels.tobytes()
    return QImage(data, width, height, width * depth, kind).copy()


@lru_cache(16)
def _edges(mark: Mark) -> list[QLineF]:
    """The straight runs of its outline, or none if there are too many to make out."""
    runs = []
    for mask in (mark.mask, mark.mask.T):
        edge = np.diff(mask, axis=0, prepend=False, append=False)
        runs.append(np.argwhere(np.diff(edge, axis=1, prepend=False, append=False)).reshape(-1, 4))
    if sum(map(len, runs)) > _MOST_EDGES:
        return []
    return [QLineF(*line) for line in np.vstack([runs[0][:, [1, 0, 3, 2]], runs[1]]).tolist()]
