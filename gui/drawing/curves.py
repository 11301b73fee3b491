"""Draws a convergence plot, for the window and for exports.

matplotlib takes 170 ms for one, against 5 ms here, and a web page has one for every explained step.
"""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from butfor.core.arrays import Array
from butfor.core.present.convergence import Convergence, Curve
from butfor.gui.drawing.theme import Theme, cause_colour, tint

_UNCLIPPED = Qt.TextFlag.TextDontClip


def curve_pen(curve: Curve, theme: Theme, width: float) -> QPen:
    colour = cause_colour(curve.cause.colour) if curve.cause else QColor(theme.accent)
    style = Qt.PenStyle(Qt.PenStyle.SolidLine.value + curve.dashes % 5)
    return QPen(colour, width, style, Qt.PenCapStyle.FlatCap)


def draw_curves(
    painter: QPainter, area: QRectF, plot: Convergence, pens: Sequence[QPen], theme: Theme
) -> None:
    """Draw the curves within `area`, and the axes' numbers to its left and below it."""
    (bottom, top), line = plot.limits(), painter.fontMetrics().height()
    first, last = plot.samples[0], max(plot.samples[-1], 1000)
    doubling = area.width() / (math.log2(last / first) or 1)

    def across(samples: float) -> float:
        return area.left() + doubling * math.log2(samples / first)

    def up(values: Array) -> Array:
        return area.bottom() - area.height() * np.clip((values - bottom) / (top - bottom), 0, 1)

    def points(values: Array) -> list[QPointF]:
        pairs = zip(plot.samples, up(values).tolist(), strict=True)
        return [QPointF(across(samples), y) for samples, y in pairs if not math.isnan(y)]

    ticks = round_numbers(bottom, top, min(5, max(2.5, area.height() / line / 1.5)))
    for tick, y in zip(ticks, up(ticks).tolist(), strict=True):
        painter.setPen(QPen(QColor(theme.line if tick else theme.faint), 0.7))
        painter.drawLine(QLineF(area.left(), y, area.right(), y))
        painter.setPen(QColor(theme.faint))
        align = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter | _UNCLIPPED
        label = f"{tick + 0.0:.6g}".replace("-", "−")
        painter.drawText(QRectF(area.left() - 6, y - 1, 1, 2), align, label)
    factors = (1, 2, 5) if doubling > 2.8 * line else (1,)
    for count in (f * 10**p for p in range(10) for f in factors if first <= f * 10**p <= last):
        x, y = across(count), area.bottom()
        painter.drawLine(QLineF(x, y, x, y + 3))
        align = Qt.AlignmentFlag.AlignHCenter | _UNCLIPPED
        painter.drawText(QRectF(x - 1, y + 3, 2, line), align, f"{count:,}")
    for curve, pen in reversed(list(zip(plot.curves, pens, strict=True))):
        if curve.band:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(tint(pen.color(), 0.07 * pen.widthF()))
            painter.drawPolygon(QPolygonF(points(curve.band[0]) + points(curve.band[1])[::-1]))
        if curve.level is not None:
            y = float(up(np.array(curve.level)))
            painter.setPen(QPen(pen.color(), 1, Qt.PenStyle.DashLine))
            painter.drawLine(QLineF(area.left(), y, area.right(), y))
        painter.setPen(pen)
        painter.drawPolyline(QPolygonF(points(curve.values)))


def round_numbers(low: float, high: float, most: float) -> Array:
    rough = (high - low) / most
    power = 10 ** math.floor(math.log10(rough))
    pitch = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return np.arange(math.ceil(low / pitch), math.floor(high / pitch) + 1) * float(pitch)
