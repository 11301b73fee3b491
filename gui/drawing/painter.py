"""Draws a step with its explanation. The window and every export use this one painter."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QImage,
    QPainter,
    QPen,
    QTransform,
)

from butfor.core.environments.domain import Domain, Ghost
from butfor.core.present.answers import Answer, Cause
from butfor.core.present.seen import Mark, Seen, seen_at, seen_in, seen_instead
from butfor.core.present.sentences import action_title
from butfor.core.present.signals import Signals, feature_signals
from butfor.core.steps import Box, Region, Scene, Step
from butfor.gui.drawing.ghosts import draw_shapes, example_labels
from butfor.gui.drawing.lettering import Lettering, fill_rounded
from butfor.gui.drawing.placing import Placer, leader
from butfor.gui.drawing.seen import CAPTION, Pane, fitted, shading, share_out
from butfor.gui.drawing.signals import Others, Traces, paint_signals
from butfor.gui.drawing.theme import Theme, cause_colour, tint

_TABLE_ROWS, _TABLE_ROW_HEIGHT, _TABLE_WIDTH = 16, 26, 480
_SIGNALS_SIZE = 800, 450
_ROOMY = 18  # A picture that is lower than this many lines has no labels on it.
_RING = 4  # Pixels between the outlines of several causes on one thing.


@dataclass(frozen=True)
class Shot:
    """Everything that is to be seen at one moment."""

    domain: Domain
    step: Step
    scene: Scene
    """The scene at the decision, during the action, or at the episode's end."""
    answer: Answer | None = None
    show_example: bool = False
    highlight: str = ""
    """The name of a cause or region to light up."""
    hypothetical: bool = False
    heading: str | None = None
    """Text to show instead of the action or the ending. If empty, the frame takes its room."""
    boxes: tuple[Box, ...] = ()
    """The user's own things, to draw until there is an answer."""
    keeps_real: bool = False
    """Whether a but-for picture goes beside the real one, and not in its place."""
    crop: tuple[int, int] | None = None
    """The frame's columns to show, if not all."""
    signals: Signals | None = None
    """The episode's. They stand in for the frame where there is no picture."""
    others: Others = ()
    at: int | None = None
    """The index of the step to mark on the signals, if it is not that of `step`."""

    @property
    def traces(self) -> Traces | None:
        if self.signals is None or not self.signals.steps:
            return None
        answer, step, imagined = self.answer, self.step, {}
        if self.hypothetical or (answer and answer.example and self.show_example):
            shown = (
                answer.example.state if answer and answer.example and self.show_example else None
            )
            state = step.state if shown is None else shown
            imagined = {
                signal.name: float(state[place])
                for place, signal in feature_signals(self.domain, step).items()
                if np.float32(state[place]) != self.signals.at(signal.key, step.index)
            }
        cursor = min(step.index if self.at is None else self.at, self.signals.steps[-1])
        lit = answer, self.highlight, imagined
        return Traces(self.domain, self.signals, cursor, self.others, *lit)

    @property
    def views(self) -> list[tuple[Seen, bool]]:
        """The pictures that the agent sees, each with whether it is the but-for example's."""
        answer = self.answer
        if self.heading == "":  # a later frame, for which the observation is not kept
            return []
        real = seen_in(answer) if answer else seen_at(self.domain, self.step, self.boxes)
        other = (
            seen_instead(answer) if real and answer and answer.example and self.show_example else ()
        )
        real = () if other and not self.keeps_real else real
        return [(view, view in other) for view in (*real, *other)]


@dataclass
class Layout:
    """Where things were drawn, in the painter's coordinates."""

    transform: QTransform = field(default_factory=QTransform)
    """Maps the frame's pixels to the painter's coordinates."""
    regions: list[tuple[QRectF, Region]] = field(default_factory=list)
    labels: list[tuple[QRectF, str]] = field(default_factory=list)
    """Each label's box and its cause's name. The but-for example's label has no name."""
    panes: list[Pane] = field(default_factory=list)


def is_wide(scene: Scene) -> bool:
    return scene.size[0] > 2.2 * scene.size[1] > 0


def shown_size(shot: Shot) -> tuple[int, int]:
    """The size of the frame after any crop, or of the table that stands in for it."""
    across, down = _scene_of(shot).size
    return (shot.crop[1] - shot.crop[0] if shot.crop else across), down


def _scene_of(shot: Shot) -> Scene:
    if shot.scene.picture or shot.views:
        return shot.scene
    return Scene(size=_SIGNALS_SIZE) if shot.signals else _table_scene(shot.domain)


@lru_cache(8)
def picture(webp: bytes) -> QImage:
    return QImage.fromData(webp, "WEBP")  # type: ignore[arg-type]


def paint_shot(
    painter: QPainter, rect: QRectF, shot: Shot, theme: Theme, smallest: float = 0
) -> Layout:
    """Paint the shot within `rect`. Labels and margins scale with the painter's font.

    No text is less than `smallest` points.
    """
    painter.save()
    painter.setClipRect(rect, Qt.ClipOperation.IntersectClip)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    try:
        return _Painting(painter, rect, shot, theme, smallest).paint()
    finally:
        painter.restore()


def _rect(box: Box) -> QRectF:
    return QRectF(QPointF(box[0], box[1]), QPointF(box[2], box[3]))


def _grown(rect: QRectF, by: float) -> QRectF:
    return rect.adjusted(-by, -by, by, by)


def _share(answer: Answer, cause: Cause) -> float:
    """A cause's strength as a share of the strongest."""
    strongest = max((abs(answer.strengths[c.player]) for c in answer.leading), default=1)
    return float(abs(answer.strengths[cause.player]) / strongest)


class _Painting(Lettering):
    def __init__(
        self, painter: QPainter, rect: QRectF, shot: Shot, theme: Theme, smallest: float
    ) -> None:
        super().__init__(painter, rect, theme, shot.highlight)
        self.shot, self.scene, self.size = shot, _scene_of(shot), shown_size(shot)
        self.smallest, self.fewest_pixels = smallest, round(smallest * 96 / 72)
        self._traces = None if shot.scene.picture or shot.views else shot.traces
        self.frame, self.panes = self._fit(shot.views)
        scale = self.frame.width() / max(self.size[0], 1)
        left = self.frame.left() - scale * (shot.crop[0] if shot.crop else 0)
        self.layout = Layout(QTransform(scale, 0, 0, scale, left, self.frame.top()))
        self.layout.panes, self.layout.labels = self.panes, self.placed
        self.taken: list[QRectF] = []

    def paint(self) -> Layout:
        self._draw_frame()
        if self.shot.heading != "":
            self._draw_heading()
        if self._traces:
            self.painter.setFont(self.font)
            paint_signals(self.painter, self.frame, self._traces, self.theme)
            return self.layout
        for card in self.scene.cards:
            self._draw_card(self._on_screen(card.box), card.face, QColor("#343640"))
        self.taken += [self._on_screen(box) for box in self.scene.facts.get("keep_clear", ())]
        for region in self.scene.regions:
            self._draw_region(region)
        answer, spared = self.shot.answer, self.frame if is_wide(self.scene) else QRectF()
        for pane in self.panes:
            self._draw_pane(pane)
            if pane.is_example or pane.rect.height() < _ROOMY * self.line:
                spared |= pane.rect
        example = answer.example if answer and self.shot.show_example else None
        ghosts = answer.space.ghosts(example.state) if answer and example else []
        drawn = [(ghost, self._draw_ghost(ghost)) for ghost in ghosts]
        bounds = _grown(self.rect, -2)
        placer = Placer(bounds, self.taken, None if spared.isNull() else spared)
        if answer and example:  # first, so that its labels get the nearest places
            for target, text in example_labels(answer, drawn, self.layout.regions, self.panes):
                self._place_label(placer, target, "", text, "", QColor(self.theme.text), None)
        if answer:
            self._draw_causes(answer, placer)
        for label in self.labels:  # last, so that no line runs through their words
            self._draw_label(*label)
        if self.shot.hypothetical:
            self._stroke(_grown(self.rect, -2), QColor(self.theme.warning), 3, dashed=True)
        return self.layout

    def _fit(self, views: list[tuple[Seen, bool]]) -> tuple[QRectF, list[Pane]]:
        room = self.rect.adjusted(6, 1.9 * self.line + 6, -6, -6)
        if self.shot.heading == "":
            room = self.rect.adjusted(0, 1, 0, -1)
        elif is_wide(self.scene) and self.shot.heading is None:
            room.adjust(0, 0, 0, -min(1.9 * self.line, room.height() / 4))
        elif views and self.shot.heading is None:  # room for labels below
            room.adjust(0, 0, 0, -min(3.6 * self.line, room.height() / 5))
        density = self.painter.device().devicePixelRatioF() * self.painter.transform().m11()
        if not views:
            return room if self._traces else fitted(room, self.size, density), []
        frame, rooms = share_out(room, self.size, [view for view, _ in views], self.line)
        panes = [
            Pane(view, fitted(own, view.size, density), is_example)
            for (view, is_example), own in zip(views, rooms, strict=True)
        ]
        return fitted(frame, self.size, density) if self.scene.picture else frame, panes

    def _on_screen(self, box: Box) -> QRectF:
        return self.layout.transform.mapRect(_rect(box))

    def _draw_frame(self) -> None:
        painter = self.painter
        if self.scene.picture:
            shrunk = self.frame.width() * painter.deviceTransform().m11() < self.size[0] - 1
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, shrunk)
            image, crop = picture(self.scene.picture), self.shot.crop
            painter.drawImage(self.frame, image.copy(crop[0], 0, *self.size) if crop else image)
        if self.scene.picture or self.panes:
            return
        painter.fillRect(self.frame, QColor(self.theme.surface))
        painter.setPen(QColor(self.theme.text))
        for region in self.scene.regions:
            feature = region.features[0]
            value = self.shot.domain.features[feature].text(self.shot.step.state[feature])
            cell = self._on_screen(region.box).adjusted(6, 0, -6, 0)
            painter.drawText(cell, Qt.AlignmentFlag.AlignVCenter, f"{region.name}: {value}")

    def _draw_pane(self, pane: Pane) -> None:
        shot, answer = self.shot, self.shot.answer
        shares = {
            feature: _share(answer, cause)
            for cause in (answer.leading if answer else ())
            if answer
            for feature in answer.result.members[cause.player]
        }
        pane.paint(self.painter, shares, shot.highlight, self.fewest_pixels)
        ended = shot.step.ending and shot.scene is shot.step.ending.scene
        title = f"What it {'last saw' if ended else 'would see' if shot.hypothetical else 'sees'}"
        text = pane.seen.caption("The but-for picture" if pane.is_example else title)
        font, strip = self.bold if pane.is_example else self.font, QRectF(pane.rect)
        text = QFontMetricsF(font).elidedText(text, Qt.TextElideMode.ElideRight, strip.width() + 12)
        strip.setRect(strip.left(), strip.top() - CAPTION * self.line, strip.width(), self.line)
        self._text(
            strip, text, QColor(self.theme.text if pane.is_example else self.theme.faint), font
        )
        self.taken += [strip, *(_grown(pane.on_screen(mark.box), 4) for mark in pane.seen.marks)]

    def _draw_heading(self) -> None:
        shot, theme = self.shot, self.theme
        text, colour = action_title(shot.domain, shot.step), theme.accent
        if shot.step.ending and shot.scene is shot.step.ending.scene:
            text = shot.step.ending.text
            colour = theme.danger if shot.step.ending.crashed else theme.text
        elif shot.hypothetical:
            text, colour = f"Hypothetical: {text}", theme.warning
        text = text if shot.heading is None else shot.heading
        metrics = QFontMetricsF(self.bold)
        above = QRectF(self.rect)
        if self.panes and self.panes[0].rect.top() < self.frame.bottom() and self.scene.picture:
            above.setRight(self.frame.right())
        text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, above.width() - 40)
        badge = QRectF(0, 0, metrics.horizontalAdvance(text) + 1.4 * self.line, 1.6 * self.line)
        badge.moveCenter(QPointF(self.frame.center().x(), 0))
        badge.moveBottom(self.frame.top() - 5)
        if is_wide(self.scene):  # the causes crowd the left, where the agent's car is
            badge.moveRight(self.frame.right())
        badge.moveRight(min(badge.right(), above.right()))
        if not self.scene.picture and self.panes:
            badge.moveTopLeft(self.rect.topLeft() + QPointF(4, 4))
        fill_rounded(self.painter, badge, QColor(colour), badge.height() / 2)
        self._text(badge, text, QColor(theme.surface), self.bold)
        self.taken.append(badge)

    def _draw_region(self, region: Region) -> None:
        rect = self._on_screen(region.box)
        if not region.features:
            self.painter.fillRect(_grown(rect, 1) & self.frame, QColor(100, 100, 100, 175))
            return
        colour, answer = cause_colour(region.colour), self.shot.answer
        labelled = answer and any(cause.region == region for cause in answer.leading)
        if not self.frame.contains(rect.center()):
            if self.shot.crop and not labelled:
                return
            rect = self._draw_edge_arrow(rect, colour)
        self.layout.regions.append((rect, region))
        self.taken.append(_grown(rect, 4))
        if region.name == self.shot.highlight:
            self._stroke(_grown(rect, 4), tint(colour, 0.6), 7)
        # A tag in words would only repeat a label, or hide much of a small frame.
        if region.tag and not (
            region.tag[2:] and (labelled or self.frame.width() < 20 * self.line)
        ):
            self._draw_tag(rect, region.tag, colour)

    def _draw_edge_arrow(self, rect: QRectF, colour: QColor) -> QRectF:
        """Point from the frame's edge at a thing that the agent observes beyond it."""
        size, inside = 0.6 * self.line, _grown(self.frame, -0.7 * self.line)
        centre = QPointF(
            min(max(rect.center().x(), inside.left()), inside.right()),
            min(max(rect.center().y(), inside.top()), inside.bottom()),
        )
        away = rect.center() - centre
        away *= size / max(1e-6, (away.x() ** 2 + away.y() ** 2) ** 0.5)
        side = QPointF(-away.y(), away.x()) * 0.8
        self.painter.setPen(QPen(QColor("white"), 1))
        self.painter.setBrush(colour)
        self.painter.drawPolygon([centre + away, centre - away + side, centre - away - side])
        return _grown(QRectF(centre, centre), size)

    def _draw_tag(self, rect: QRectF, tag: str, colour: QColor) -> None:
        font = QFont(self.bold)
        font.setPointSizeF(max(self.font.pointSizeF() * 0.8, self.smallest))
        metrics = QFontMetricsF(font)
        box = QRectF(0, 0, metrics.horizontalAdvance(tag) + 8, metrics.height())
        others = [self._on_screen(r.box) for r in self.scene.regions]
        if len(tag) <= 2:  # A short tag goes behind its car, or on it if another car is there.
            box.moveCenter(QPointF(rect.left() - box.width() / 2 - 7, rect.center().y()))
            if any(map(box.intersects, others)):
                box.moveCenter(rect.center())
        else:
            box = Placer(self.frame, self.taken + others, None).place(box.size(), rect)
            if not box.intersects(_grown(rect, 1.5 * self.line)):
                return  # No line joins a tag to its thing, so it would seem to name another.
        fill_rounded(self.painter, box, colour, 4)
        self._text(box, tag, QColor("black"), font)
        self.taken.append(box)

    def _draw_card(self, rect: QRectF, face: str, edge: QColor, dashed: bool = False) -> None:
        fill_rounded(self.painter, rect, QColor(255, 255, 255, 200 if dashed else 255), 3)
        self._stroke(rect, edge, 2.5 if dashed else 1.5, dashed)
        font = QFont(self.bold)
        font.setPixelSize(
            max(
                6,
                self.fewest_pixels,
                int(min(rect.height() * 0.5, rect.width() * 1.2 / max(2, len(face)))),
            )
        )
        self._text(rect, face, QColor("#343640"), font)
        self.taken.append(rect)

    def _draw_ghost(self, ghost: Ghost) -> QRectF:
        rect, colour = self._on_screen(ghost.box), cause_colour(ghost.region.colour)
        if ghost.face:
            self._draw_card(rect, ghost.face, colour, dashed=True)
            return rect
        if not self.frame.contains(rect.center()):
            rect = self._draw_edge_arrow(rect, tint(colour, 0.5))
        elif ghost.shapes:
            draw_shapes(self.painter, self.layout.transform, ghost, colour)
            self.taken.append(rect)
            return rect
        elif ghost.box != ghost.region.box:
            self.painter.setOpacity(0.55)
            self.painter.drawImage(rect, picture(self.scene.picture), _rect(ghost.region.box))
            self.painter.setOpacity(1)
            path = leader(rect, self._on_screen(ghost.region.box))
            self.painter.setPen(QPen(colour, 1.5, Qt.PenStyle.DotLine))
            self.painter.drawLine(path)
        self._stroke(_grown(rect, 2 if ghost.box != ghost.region.box else 8), colour, 2, True)
        self.taken.append(_grown(rect, 3))
        return rect

    def _draw_causes(self, answer: Answer, placer: Placer) -> None:
        shown = answer.leading + [
            cause
            for cause in answer.causes
            if cause.name == self.shot.highlight and cause not in answer.leading
        ]
        targets = [self._target(answer, cause) for cause in shown]
        shares = [_share(answer, cause) for cause in shown]
        outlined: list[tuple[QRectF, int]] = []
        for cause, target, share in zip(shown, targets, shares, strict=True):
            if target is not None and (target, cause.colour) not in outlined:
                ring = _grown(target, 3 + _RING * sum(rect == target for rect, _ in outlined))
                if (found := self._mark(answer, cause)) and found[1].solid:
                    self.painter.fillRect(target, tint(cause_colour(cause.colour), shading(share)))
                self._stroke(ring, QColor(0, 0, 0, 110), 3.5 + 2.5 * share)
                self._stroke(ring, cause_colour(cause.colour), 1.5 + 2.5 * share)
                outlined.append((target, cause.colour))
        for cause, target, share in zip(shown, targets, shares, strict=True):
            colour = cause_colour(cause.colour)
            if target is not None:
                if cause.name == self.shot.highlight:
                    self._stroke(_grown(target, 6), tint(colour, 0.6), 7)
                target = _grown(target, _RING * sum(rect == target for rect, _ in outlined))
            if (found := self._mark(answer, cause)) and not (found[0].is_example and target):
                target = _grown(found[0].target(found[1]), 3)
            number = f"{answer.ranks[cause.player]}  " if cause in answer.leading else ""
            text, figure = number + cause.words, answer.strength_text(cause)
            self._place_label(placer, target, cause.name, text, figure, colour, share)

    def _target(self, answer: Answer, cause: Cause) -> QRectF | None:
        """Find where a cause is drawn. Regions match by name, so a cause follows its moving car."""
        region = cause.region if self.shot.scene.picture else None
        feature = answer.result.members[cause.player][0]
        for rect, drawn in self.layout.regions:
            if drawn.name == region.name if region else feature in drawn.features:
                return rect
        found = self._mark(answer, cause)
        return self._on_screen(region.box) if region and found and found[1].is_users else None

    def _mark(self, answer: Answer, cause: Cause) -> tuple[Pane, Mark] | None:
        feature = answer.result.members[cause.player][0]
        marks = ((pane, mark) for pane in self.panes for mark in pane.seen.marks)
        return next((pair for pair in marks if pair[1].feature == feature), None)


def _table_scene(domain: Domain) -> Scene:
    """A table of features, for a lone state of an environment that cannot render."""
    regions = tuple(
        Region(
            feature.name, (12, top + 4, _TABLE_WIDTH / 2, top + _TABLE_ROW_HEIGHT - 4), (row,), row
        )
        for row, feature in enumerate(domain.features[:_TABLE_ROWS])
        for top in [8 + row * _TABLE_ROW_HEIGHT]
    )
    height = max(10, len(regions)) * _TABLE_ROW_HEIGHT + 16
    return Scene(size=(_TABLE_WIDTH, height), regions=regions)
