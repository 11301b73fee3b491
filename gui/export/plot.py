"""The convergence plot as a picture, with a title and a legend."""

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QPainter

from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.errors import ButforError
from butfor.core.present.answers import Answer
from butfor.core.present.convergence import estimates
from butfor.core.present.ranking import MOST_BARS
from butfor.gui.drawing.curves import curve_pen, draw_curves
from butfor.gui.drawing.theme import LIGHT, Theme
from butfor.gui.export.blocks import RIGHT, Block, Column, Painted, Paragraph, Row, write
from butfor.gui.export.canvas import SMALLEST, font
from butfor.gui.export.frames import ROOMY

_ROW = 19


def has_plot(answer: Answer) -> bool:
    return len(answer.explanation.history) > 1


def convergence_block(answer: Answer, width: int) -> Block:
    if not has_plot(answer):
        raise ButforError(
            "This explanation has no sampling history to plot. Explain the step with more samples."
        )
    result, action = answer.result, answer.domain.action_name(answer.step.action)
    subject = "the output" if result.output == "real" else action
    title = f"{METHOD_NAMES[answer.method]} for {subject}, as the samples grow"
    key = "Bands are 95% intervals." + " Thin dashes are exact values." * result.exact
    return Column(
        Paragraph(title, font(11, bold=True)),
        curves_block(answer, width, LIGHT),
        Paragraph(f"{key} Compared with {result.background}.", font(SMALLEST), LIGHT.faint),
    )


def curves_block(answer: Answer, width: int, theme: Theme) -> Block:
    players = answer.result.ranking(answer.method)[:MOST_BARS]
    plot, face = estimates(answer, players), font(10)
    pens = [curve_pen(curve, theme, 2) for curve in plot.curves]

    def paint_curves(painter: QPainter, rect: QRectF) -> None:
        area = rect.adjusted(42, 8, -16, -2 * _ROW)
        below = QRectF(area.left(), rect.bottom() - _ROW, area.width(), _ROW)
        write(painter, below, "Samples", face, theme.text, Qt.AlignmentFlag.AlignHCenter)
        draw_curves(painter, area, plot, pens, theme)

    def paint_legend(painter: QPainter, rect: QRectF) -> None:
        for place, (player, pen) in enumerate(zip(players, pens, strict=True)):
            row = QRectF(rect.left() + 30, rect.top() + _ROW * place, rect.width() - 30, _ROW)
            painter.setPen(pen)
            painter.drawLine(QLineF(rect.left(), row.center().y(), row.x() - 6, row.center().y()))
            write(painter, row.adjusted(0, 0, -42, 0), answer.causes[player].name, face, theme.text)
            write(painter, row, answer.score(player).number(), face, theme.faint, RIGHT)

    curves = Painted(max(230, 0.42 * width), paint_curves)
    legend = Painted(_ROW * len(players), paint_legend)
    return Row((curves, 7), (legend, 3)) if width >= ROOMY else Column(curves, legend)
