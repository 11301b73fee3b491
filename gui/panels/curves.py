"""The window's convergence plot. For speed, its items are made once and updated in place."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QPen
from PySide6.QtWidgets import QGraphicsPathItem

# isort: split
import pyqtgraph as pg  # after PySide6, or it would look for PyQt6 first

from butfor.core.present.convergence import Convergence
from butfor.gui.drawing import theme


class Curves:
    def __init__(self, most: int) -> None:
        self.widget = plot = pg.PlotWidget(enableMenu=False)
        plot.setAccessibleName("Estimates against samples")
        plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        plot.setMouseEnabled(False, False)
        plot.setMinimumSize(160, 60)
        plot.hideButtons()
        plot.disableAutoRange()
        self.bands = [QGraphicsPathItem() for _ in range(most)]
        self.levels = [pg.InfiniteLine(angle=0) for _ in range(most)]
        self.lines = [pg.PlotCurveItem(antialias=True) for _ in range(most)]
        for item in (*self.bands, *self.levels, *self.lines):
            plot.addItem(item, ignoreBounds=True)
        self._colours: theme.Theme | None = None

    def draw(self, plot: Convergence, pens: Sequence[QPen]) -> None:
        x = np.log10(plot.samples)
        for item in (*self.bands, *self.levels, *self.lines):
            item.hide()
        items = zip(plot.curves, pens, self.lines, self.bands, self.levels, strict=False)
        for curve, pen, line, band, level in items:
            pen.setCosmetic(True)  # its width is in pixels, not in the plot's units
            thick = QPen(pen)
            thick.setWidthF(pen.widthF() * self.widget.devicePixelRatioF())
            line.setData(x, curve.values, pen=thick)
            line.show()
            if curve.band:
                outline = np.r_[curve.band[0], curve.band[1][::-1]]
                band.setPath(pg.arrayToQPath(np.r_[x, x[::-1]], outline))
                band.setPen(Qt.PenStyle.NoPen)
                band.setBrush(theme.tint(pen.color(), 0.07 * pen.widthF()))
                band.show()
            if curve.level is not None:
                level.setPos(curve.level)
                level.setPen(pg.mkPen(pen.color(), style=Qt.PenStyle.DashLine))
                level.show()
        self._frame(x[0], max(x[-1], 3.1), plot.limits())

    def _frame(self, first: float, last: float, limits: tuple[float, float]) -> None:
        plot = self.widget
        ticks = [(power, f"{10**power:,}") for power in range(int(last) + 1)]
        plot.getAxis("bottom").setTicks([ticks])
        plot.setRange(xRange=(first, last), yRange=limits, padding=0.04)
        if (colours := theme.current()) is not self._colours:
            self._colours = colours
            plot.setBackground(colours.surface)
            for side in ("left", "bottom"):
                plot.getAxis(side).setPen(colours.line)
                plot.getAxis(side).setTextPen(colours.faint)
