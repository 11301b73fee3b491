"""Finds room for labels, so that none covers what it points at, or another."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF

from butfor.core.arrays import Array

_GAP = 4.0


def _overlap(left: Array, top: Array, size: QSizeF, rect: QRectF) -> Array:
    across = np.minimum(left + size.width(), rect.right()) - np.maximum(left, rect.left())
    down = np.minimum(top + size.height(), rect.bottom()) - np.maximum(top, rect.top())
    area: Array = across.clip(0) * down.clip(0)
    return area


def nearest_point(rect: QRectF, point: QPointF) -> QPointF:
    x = min(max(point.x(), rect.left()), rect.right())
    return QPointF(x, min(max(point.y(), rect.top()), rect.bottom()))


def leader(label: QRectF, target: QRectF) -> QLineF:
    start = nearest_point(label.adjusted(6, 0, -6, 0), target.center())
    return QLineF(start, nearest_point(target, start))


class Placer:
    def __init__(self, bounds: QRectF, taken: list[QRectF], rather_not: QRectF | None) -> None:
        self._bounds, self._taken, self._rather_not = bounds, list(taken), rather_not
        self._labels: list[QRectF] = []

    def place(self, size: QSizeF, target: QRectF | None) -> QRectF:
        """The free spot nearest the target; without one, nearest the top left."""
        bounds = self._bounds
        pitch = max(4.0, size.height() / 5)
        left, top = np.meshgrid(
            np.arange(
                bounds.left(), max(bounds.right() - size.width(), bounds.left()) + 1, 2 * pitch
            ),
            np.arange(bounds.top(), max(bounds.bottom() - size.height(), bounds.top()) + 1, pitch),
        )
        if target is None:
            cost = 3 * (left - bounds.left()) + (top - bounds.top())
        else:
            across = abs(left + size.width() / 2 - target.center().x())
            down = abs(top + size.height() / 2 - target.center().y())
            cost = 0.05 * (across + down) + np.hypot(
                (across - (size.width() + target.width()) / 2 + 16).clip(0),
                (down - (size.height() + target.height()) / 2).clip(0),
            )
        for rect in self._taken:
            covered = _overlap(left, top, size, rect.adjusted(-_GAP, -_GAP, _GAP, _GAP))
            cost += 2000 * (covered > 0) + covered
        if self._rather_not:
            cost += 400 * (_overlap(left, top, size, self._rather_not) > 0)
        best = np.argsort(cost, axis=None, kind="stable")[:1500:10]
        spots = (QRectF(QPointF(left.flat[at], top.flat[at]), size) for at in best)
        spot = first = next(spots)
        for at, other in zip(best[1:], spots, strict=True):
            if not self._crosses_a_label(spot, target):
                break
            spot = other if cost.flat[at] < cost.flat[best[0]] + 300 else first
        self._labels.append(spot)
        self._taken.append(spot)
        if target is not None:
            line = leader(spot, target)
            self._taken += [QRectF(line.pointAt(t / 8), QSizeF(1, 1)) for t in range(1, 8)]
        return spot

    def _crosses_a_label(self, spot: QRectF, target: QRectF | None) -> bool:
        if target is None:
            return False
        line = leader(spot, target)
        points = [line.pointAt(t / 10) for t in range(11)]
        return any(label.contains(point) for label in self._labels for point in points)
