"""A frame with its sentences, notes and ranked causes: one picture of a video."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from butfor.core.analysis.blame.futures import Told
from butfor.core.present.answers import Answer
from butfor.core.present.sentences import deed
from butfor.core.recording.header import Note
from butfor.core.steps import Step
from butfor.gui.drawing.painter import Shot, is_wide, paint_shot
from butfor.gui.drawing.theme import LIGHT
from butfor.gui.export.blocks import Block, Paragraph, Ranking, paint_column, words, write
from butfor.gui.export.canvas import Drawing, font
from butfor.gui.export.frames import fills_width, is_blank

_MARGIN, _FOOTER = 18, 26


def stage_size(step: Step) -> tuple[int, int]:
    """The width and height that the frame and its labels need, with any picture the agent sees."""
    if is_wide(scene := step.scene):
        return 1212, round(1200 * scene.size[1] / scene.size[0]) + 130 + 240 * bool(step.sight)
    if is_blank(step):
        return 1212, 380
    return (1212, 500) if step.sight else (600, 514)


def sheet(
    shot: Shot,
    answer: Answer | None,
    notes: Sequence[Note],
    source: str = "",
    sized_for: Step | None = None,
    told: Told | None = None,
) -> Drawing:
    """A video's pictures must all be of one size, so the text shrinks to fit."""
    sized_for = sized_for or shot.step
    stage = QRectF(0, 0, *stage_size(sized_for))
    said, bars = words(answer, notes, told, (14, 12, 10)), [Ranking(answer)] if answer else []
    if not (answer or told):  # Otherwise a video is half blank between explained steps.
        did = f"It {deed(shot.domain, shot.step)}."
        said.insert(0, Paragraph(did, font(14, bold=True), LIGHT.faint))
    columns: list[tuple[QRectF, Sequence[Block]]]
    if fills_width(sized_for):
        width, top = round(stage.width()) + 4, stage.bottom() + 4
        left, right = QRectF(_MARGIN, top, 750, 190), QRectF(800, top, width - 800 - _MARGIN, 190)
        columns = [(left, said), (right, bars)]
    else:
        width = 960
        side = QRectF(stage.right() + 6, 2 * _MARGIN, 0, stage.height() - 2 * _MARGIN)
        side.setRight(width - _MARGIN)
        columns = [(side, [*said, *bars])]
    bottom = max(stage.bottom(), *(rect.bottom() for rect, _ in columns))

    def paint(painter: QPainter) -> None:
        paint_shot(painter, stage, shot, LIGHT)
        for rect, blocks in columns:
            paint_column(painter, rect, blocks)
        footer = QRectF(_MARGIN, bottom, width - 2 * _MARGIN, _FOOTER - 4)
        write(painter, footer, source, font(9), LIGHT.faint)

    return Drawing(width, math.ceil(bottom) + _FOOTER, paint)
