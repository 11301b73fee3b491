"""Finds room for labels, so that none covers what it points at, or another."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF

from butfor.core.arrays import Array

_GAP, _CORNER = 4.0, 6.0
_COVERING, _ON_THE_FRAME, _CROSSING = 2000, 400, 150
"""Penalties for a bad spot. Each counts as that many pixels of distance from the target."""
_SPOTS_WEIGHED, _LINE_POINTS = 400, 12


def _overlap(left: Array, top: Array, size: QSizeF, rect: QRectF) -> Array:
    across = np.minimum(left + size.width(), rect.right()) - np.maximum(left, rect.left())
    down = np.minimum(top + size.height(), rect.bottom()) - np.maximum(top, rect.top())
    area: Array = across.clip(0) * down.clip(0)
    return area


def nearest_point(rect: QRectF, point: QPointF) -> QPointF:
    x = min(max(point.x(), rect.left()), rect.right())
    return QPointF(x, min(max(point.y(), rect.top()), rect.bottom()))


def leader(label: QRectF, target: QRectF) -> QLineF:
    """The line from a label to the thing that it points at."""
    start = nearest_point(label.adjusted(_CORNER, 0, -_CORNER, 0), target.center())
    return QLineF(start, nearest_point(target, start))


class Placer:
    def __init__(self, bounds: QRectF, taken: list[QRectF], rather_not: QRectF | None) -> None:
        self._bounds, self._taken, self._rather_not = bounds, list(taken), rather_not

    def place(self, size: QSizeF, target: QRectF | None, words: Sequence[QRectF] = ()) -> QRectF:
        """Take the free spot nearest the target, or nearest the top left if there is no target.

        It is empty if every spot would cover some of the `words` that are already there.
        """
        bounds, pitch = self._bounds, max(4.0, size.height() / 5)
        last_left = max(bounds.right() - size.width(), bounds.left())
        last_top = max(bounds.bottom() - size.height(), bounds.top())
        left = np.arange(bounds.left(), last_left + 1, 2 * pitch)[None, :]
        top = np.arange(bounds.top(), last_top + 1, pitch)[:, None]
        if target is None:
            cost = 3 * (left - bounds.left()) + (top - bounds.top())
        else:
            across = abs(left + size.width() / 2 - target.center().x())
            down = abs(top + size.height() / 2 - target.center().y())
            cost = 0.05 * (across + down) + np.hypot(
                (across - (size.width() + target.width()) / 2 + 16).clip(0),
                (down - (size.height() + target.height()) / 2).clip(0),
            )
        for rect in self._taken if target is None else [*self._taken, target]:
            covered = _overlap(left, top, size, rect.adjusted(-_GAP, -_GAP, _GAP, _GAP))
            cost += _COVERING * (covered > 0) + covered
        if self._rather_not:
            cost += _ON_THE_FRAME * (_overlap(left, top, size, self._rather_not) > 0)
        for rect in words:
            cost[_overlap(left, top, size, rect.adjusted(-1, -1, 1, 1)) > 0] = np.inf
        if np.isinf(cost).all():
            return QRectF()
        rows, columns = np.unravel_index(
            np.argsort(cost, axis=None, kind="stable")[:_SPOTS_WEIGHED], cost.shape
        )
        lefts, tops, costs = left[0, columns], top[rows, 0], cost[rows, columns]
        if target is not None:
            costs += _CROSSING * self._crossings(lefts, tops, size, target)
        spot = QRectF(QPointF(lefts[costs.argmin()], tops[costs.argmin()]), size)
        self._taken.append(spot)
        if target is not None:
            line = leader(spot, target)
            self._taken += [QRectF(line.pointAt(t / 6), QSizeF(1, 1)) for t in range(1, 6)]
        return spot

    def _crossings(self, left: Array, top: Array, size: QSizeF, target: QRectF) -> Array:
        """Count, for each spot, the other things that its line to the target would cross."""
        centre, share = target.center(), np.linspace(0, 1, _LINE_POINTS)[:, None]
        x = np.clip(centre.x(), left + _CORNER, left + size.width() - _CORNER)
        y = np.clip(centre.y(), top, top + size.height())
        x = x + share * (x.clip(target.left(), target.right()) - x)
        y = y + share * (y.clip(target.top(), target.bottom()) - y)
        crossings = np.zeros(len(left))
        for rect in self._taken:
            if rect.width() > 1 and not rect.contains(centre):
                within = (rect.left() < x) & (x < rect.right())
                crossings += (within & (rect.top() < y) & (y < rect.bottom())).any(axis=0)
        return crossings
