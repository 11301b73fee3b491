"""A frame as a part of a figure. It is as tall as its labels need, and a long road is cropped."""

from dataclasses import replace

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from butfor.core.steps import Step
from butfor.gui.drawing.painter import Shot, is_wide, paint_shot, shown_size
from butfor.gui.drawing.theme import LIGHT
from butfor.gui.export.canvas import SMALLEST, font

PHONE_WIDTH = 360
_NEAR_ROAD = 0.45
ROOMY = 620
"""From this width on, a figure has two columns."""
_LOWEST_ROAD = 92  # Any lower, and the tags of its cars would cover each other.
_TALLEST, _HEADING, _LABELS, _CAPTION = 300, 42, 56, 38


def is_blank(step: Step) -> bool:
    """Whether it has no picture of any kind, so that its episode's signals stand in for one."""
    return not (step.scene.picture or step.sight)


def fills_width(step: Step) -> bool:
    """Whether its words go below its frame, and not beside it."""
    return is_wide(step.scene) or bool(step.sight) or is_blank(step)


def nearer(shot: Shot) -> Shot:
    """For a phone, a long road ends early if the agent, its first region, is near its start."""
    scene, width = shot.scene, round(shot.scene.size[0] * _NEAR_ROAD)
    near = is_wide(scene) and scene.regions and scene.regions[0].box[2] < width / 2
    return replace(shot, crop=(0, width)) if near else shot


class Frame:
    def __init__(self, shot: Shot, tall: float = 0) -> None:
        """With `tall`, that is its height at any width."""
        self._shot, self._tall = shot, tall

    def height(self, width: float) -> float:
        if self._tall:
            return self._tall
        shot = self._cropped(width)
        if shot.signals and is_blank(shot.step):
            return _TALLEST + _HEADING * (shot.heading != "")
        across, down = shown_size(shot)
        natural = width * down / across if across else 0
        if shot.heading == "":
            return min(natural, width)
        if not (shapes := sum(view.size[0] / view.size[1] for view, _ in shot.views)):
            if is_wide(shot.scene):
                return natural + _HEADING + (2 * _LABELS - 16 if shot.answer else 30)
            return min(natural, _TALLEST) + _HEADING + _LABELS * bool(shot.answer)
        if width >= ROOMY and not is_wide(shot.scene):
            return min(width / (shapes + across / max(down, 1)), 300) + _HEADING + _LABELS
        return min(natural, 210) + min(width / shapes, 210) + _HEADING + _CAPTION + _LABELS

    def paint(self, painter: QPainter, rect: QRectF) -> None:
        painter.setFont(font(SMALLEST))
        paint_shot(painter, rect, self._cropped(rect.width()), LIGHT, SMALLEST)

    def _cropped(self, width: float) -> Shot:
        """Keep the agent, which is the first region, with its causes and their ghosts."""
        shot, scene, answer = self._shot, self._shot.scene, self._shot.answer
        (across, down), gap = scene.size, 0.35 * scene.size[1]
        span = width * down / _LOWEST_ROAD
        if not (is_wide(scene) and scene.regions) or span >= across:
            return shot
        boxes = [scene.regions[0].box]
        if answer:
            boxes += [cause.region.box for cause in answer.leading if cause.region]
            if answer.example and shot.show_example:
                boxes += [ghost.box for ghost in answer.space.ghosts(answer.example.state)]
        first, last = min(box[0] for box in boxes) - gap, max(box[2] for box in boxes) + gap
        span = min(max(span, last - first), across)
        left = min(max(first - 0.15 * (span - (last - first)), 0), across - span)
        return replace(shot, crop=(round(left), round(left + span)))
