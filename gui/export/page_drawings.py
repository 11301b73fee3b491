"""The SVG of a web page. Each frame is labelled twice: for a wide screen, and for a phone."""

import re
from dataclasses import fields
from typing import Any

from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from butfor.core.present.answers import Answer
from butfor.gui.drawing.painter import Shot, is_wide, paint_shot, shown_size
from butfor.gui.drawing.theme import Theme
from butfor.gui.export.canvas import Drawing, SvgPainter, font
from butfor.gui.export.frames import PHONE_WIDTH, nearer
from butfor.gui.export.plot import curves_block
from butfor.gui.export.sheet import stage_size

Size = tuple[int, int]
# Drawn once, in placeholder colours. The style sheet maps these to light or dark.
STAND_INS = Theme(*(f"#0102{place:02x}" for place in range(len(fields(Theme)))))
_SMALL_POINTS = 10.5
_TALLEST_FRAME = 270
_LABEL_ROOM = 120
"""Above and below a small frame together, so that its labels need not cover it."""
_DEFAULTS = re.compile(
    r'\s(font-family="[^"]*"|font-style="normal"|vector-effect="none"|stroke-opacity="1"'
    r'|transform="matrix\(1,0,0,1,0,0\)")'
)


class _OverlayPainter(SvgPainter):
    def drawImage(self, target: QRectF, image: QImage, source: QRectF | None = None) -> None:  # type: ignore[override]
        """Leave out the whole frame. The page embeds its WebP, which is far smaller than a PNG."""
        if source is not None:
            super().drawImage(target, image, source)


def stage_sizes(shot: Shot) -> tuple[Size, Size]:
    """The large stage and the small one."""
    pictured, wide = shot.step.sight is not None, is_wide(shot.scene)
    frame = _height(shot, PHONE_WIDTH) if shot.scene.picture else PHONE_WIDTH
    height = min(frame, _TALLEST_FRAME) + _LABEL_ROOM + (50 + 110 * pictured) * wide
    return stage_size(shot.step), (PHONE_WIDTH, height)


def future_size(shot: Shot) -> Size:
    if not shot.scene.picture:
        return PHONE_WIDTH + 60, 330
    width = PHONE_WIDTH if is_wide(shot.scene) else 290
    return width, min(_height(shot, width) + 2, 230)


def _height(shot: Shot, width: int) -> int:
    across, down = shown_size(nearer(shot))
    return round(width * down / across)


def overlay(shot: Shot, size: Size) -> dict[str, Any]:
    """All that is drawn over the frame, and the place of the frame."""
    small = size[0] < 1.5 * PHONE_WIDTH
    shown, frame = nearer(shot) if small else shot, []

    def paint(painter: QPainter) -> None:
        if small:
            painter.setFont(font(_SMALL_POINTS))
        layout = paint_shot(painter, QRectF(0, 0, *size), shown, STAND_INS)
        frame.append(layout.transform.mapRect(QRectF(0, 0, *shown_size(shown))))

    svg = _svg(Drawing(*size, paint), _OverlayPainter if shot.scene.picture else SvgPainter)
    return {"svg": svg, "box": frame[0].getRect()}


def plot(answer: Answer) -> str:
    """The convergence plot, with its legend below it so that it fits a phone."""
    block = curves_block(answer, PHONE_WIDTH, STAND_INS)
    rect = QRectF(0, 0, PHONE_WIDTH, block.height(PHONE_WIDTH))

    def paint(painter: QPainter) -> None:
        painter.setFont(font(9.5))
        block.paint(painter, rect)

    return _svg(Drawing(PHONE_WIDTH, round(rect.height()), paint))


def _svg(drawing: Drawing, painter: type[SvgPainter] = SvgPainter) -> str:
    """Qt repeats every attribute, and gives six digits. An explained step has some 20 drawings."""
    text = _DEFAULTS.sub("", drawing.svg(painter, paper=False))
    return re.sub(r' (d|points)="[^"]*"', lambda path: re.sub(r"(\.\d)\d+", r"\1", path[0]), text)
