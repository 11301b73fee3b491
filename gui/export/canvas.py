"""Surfaces to draw on away from the screen: an image, SVG or PDF. Any thread may use them."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QBuffer, QMarginsF, QRect, QRectF, QSize, QSizeF
from PySide6.QtGui import QColor, QFont, QImage, QPageSize, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QApplication

from butfor.gui.drawing.theme import LIGHT
from butfor.gui.export.figure import MM_AN_INCH, PNG_DPI

SMALLEST = 9
"""The size of a figure's smallest text, in points. It is 7.2 once the figure is on paper."""
_ON_PAPER = 0.8
_DPI = 96
_INCHES_A_METRE = 39.37
# These fonts have the same letter widths, so an SVG's text still fits on another machine.
_FAMILIES = ["Arial", "Helvetica", "Liberation Sans"]
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def ensure_application() -> None:
    """Start Qt, which has no fonts until then. On Windows it has none offscreen either."""
    if QApplication.instance() is None:
        QApplication(["butfor", *([] if sys.platform == "win32" else ["-platform", "offscreen"])])


def layout_width(mm: float) -> int:
    """The pixels to lay a figure out in, so that its text has the same size at any width."""
    return int(mm / MM_AN_INCH * _DPI / _ON_PAPER)


def _blank(width: int, height: int) -> QImage:
    image = QImage(width, height, QImage.Format.Format_RGB32)
    _set_dpi(image, _DPI)
    return image


def _set_dpi(image: QImage, dpi: float) -> None:
    image.setDotsPerMeterX(round(dpi * _INCHES_A_METRE))
    image.setDotsPerMeterY(round(dpi * _INCHES_A_METRE))


def font(points: float = 11, bold: bool = False) -> QFont:
    """A font whose size and spacing are the same on every screen and at every scale."""
    ensure_application()
    chosen = QFont(_FAMILIES)
    chosen.setPointSizeF(points)
    chosen.setBold(bold)
    chosen.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    chosen.setStyleStrategy(QFont.StyleStrategy.NoSubpixelAntialias)
    return QFont(chosen, _blank(1, 1))


class SvgPainter(QPainter):
    def drawImage(self, target: QRectF, image: QImage, source: QRectF | None = None) -> None:  # type: ignore[override]
        """Crop the image here, because Qt's SVG engine ignores `source` and draws all of it."""
        super().drawImage(target, image if source is None else image.copy(source.toRect()))


class _Printer(SvgPainter):
    def drawImage(self, target: QRectF, image: QImage, source: QRectF | None = None) -> None:  # type: ignore[override]
        """Enlarge a coarse image here, because a viewer would blur its pixels."""
        image = image if source is None else image.copy(source.toRect())
        times = int(2 * target.width() / max(image.width(), 1))
        super().drawImage(target, image.scaled(image.size() * times) if times > 2 else image)


@dataclass(frozen=True)
class Drawing:
    """A picture that can be painted as an image, SVG or PDF. Its size is in pixels at 96 dpi."""

    width: int
    height: int
    paint: Callable[[QPainter], Any]

    def image(self, scale: float, paper: bool = True) -> QImage:
        """Without `paper`, what is not painted stays clear."""
        image = _blank(round(self.width * scale), round(self.height * scale))
        if not paper:
            image.reinterpretAsFormat(QImage.Format.Format_ARGB32_Premultiplied)
        image.fill(QColor(LIGHT.surface if paper else "transparent"))
        self._run(QPainter(image), scale)
        _set_dpi(image, _DPI * scale)
        return image

    def svg(self, painter_type: type[SvgPainter] = SvgPainter, paper: bool = True) -> str:
        ensure_application()
        buffer, generator, bounds = QBuffer(), QSvgGenerator(), QRect(0, 0, self.width, self.height)
        generator.setOutputDevice(buffer)
        generator.setResolution(_DPI)
        generator.setSize(QSize(self.width, self.height))
        generator.setViewBox(bounds)
        painter = painter_type(generator)
        if paper:
            painter.fillRect(bounds, QColor(LIGHT.surface))
        self._run(painter, 1)
        text = _NOT_XML.sub("", bytes(buffer.data().data()).decode(errors="replace"))
        text = re.sub(r"<g [^>]*>\s*</g>\s*|<(title|desc)>[^<]*</\1>\s*", "", text)
        families = ", ".join([*_FAMILIES, "sans-serif"])
        return re.sub('font-family="[^"]*"', f'font-family="{families}"', text)

    def printed(self, kind: str, mm: float) -> bytes:
        """A "pdf", "svg" or "png" file that is `mm` wide on paper."""
        tall = mm * self.height / self.width
        if kind == "svg":
            size = f'<svg width="{mm:g}mm" height="{tall:.2f}mm"'
            return re.sub('<svg width="[^"]*" height="[^"]*"', size, self.svg(_Printer)).encode()
        buffer = QBuffer()  # in memory, because Qt gives no reason when it cannot write a file
        buffer.open(QBuffer.OpenModeFlag.WriteOnly)
        if kind == "png":
            image = self.image(mm / MM_AN_INCH * PNG_DPI / self.width)
            _set_dpi(image, PNG_DPI)
            image.save(buffer, "PNG")  # type: ignore[call-overload]
        else:
            ensure_application()
            writer, exactly = QPdfWriter(buffer), QPageSize.SizeMatchPolicy.ExactMatch
            writer.setCreator("butfor")
            writer.setResolution(_DPI)
            writer.setPageSize(QPageSize(QSizeF(mm, tall), QPageSize.Unit.Millimeter, "", exactly))
            writer.setPageMargins(QMarginsF())
            painter = _Printer(writer)
            painter.setRenderHint(QPainter.RenderHint.LosslessImageRendering)
            self._run(painter, mm / MM_AN_INCH * _DPI / self.width)
        return bytes(buffer.data().data())

    def _run(self, painter: QPainter, scale: float) -> None:
        try:
            painter.scale(scale, scale)
            painter.setFont(font())
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self.paint(painter)
        finally:
            painter.end()
