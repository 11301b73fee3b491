"""The agent's score for each action. Clicking another action asks "why not?".

Clicking one of several continuous actions explains that one alone.
"""

from functools import partial

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QSizePolicy, QWidget

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.explain.one_part import narrowed
from butfor.core.present.masks import ruled_out
from butfor.core.present.scores import percent
from butfor.core.recording.header import Header
from butfor.core.steps import Step
from butfor.gui.drawing import theme
from butfor.gui.widgets import choice, column, edit_in_place, fill, tooltip

MOST_SHOWN = 8
_KIND_WORDS = {
    "values": "The agent's value for this action",
    "logits": "The agent's logit for this action",
    "probabilities": "The agent's probability for this action",
    "choice": "The agent gives only its choice",
    "continuous": "The value that the agent chose",
}


def shown_actions(step: Step) -> list[int]:
    """The actions to show. If there are too many, the one taken and the best of the rest."""
    # An action that the policy wanted and the mask forbade is worth seeing.
    scores = step.scores if step.unmasked is None else step.unmasked
    best = [*np.argsort(-scores, kind="stable").tolist()]
    taken = [step.action] if isinstance(step.action, int) else []
    return sorted(list(dict.fromkeys(taken + best))[:MOST_SHOWN])


class ActionBar(QAbstractButton):
    double_clicked = Signal()

    def __init__(self) -> None:
        super().__init__(checkable=True)
        self.action, self.name, self.figure, self.share = 0, "", "", 0.0
        self.symbol = ""
        """The mark that stands for this action in the matrix and on the timeline."""
        self.widest = ""
        """A name to make room for, up to a limit."""
        self.chosen = self.unavailable = False
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def sizeHint(self) -> QSize:
        metrics = self.fontMetrics()
        widths = (
            metrics.horizontalAdvance(f"MM {name} 00.00")
            for name in ("Right engine", self.widest[:28])
        )
        return QSize(max(widths) + 16, metrics.height() + 6)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint() - QSize(0, 8)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.click()
        else:
            super().keyPressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        super().mouseDoubleClickEvent(event)
        self.double_clicked.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, box = theme.current(), QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            bar = QRectF(box.left(), box.top(), box.width() * self.share, box.height())
            fill = (
                theme.tint(colours.accent, 0.3) if self.chosen else theme.tint(colours.faint, 0.14)
            )
            painter.fillRect(bar, fill)
            keen = self.isChecked() or self.underMouse() or self.hasFocus()
            edge = colours.warning if self.isChecked() else colours.accent if keen else colours.line
            painter.setPen(QPen(QColor(edge), 3 if self.isChecked() else 1))
            painter.drawRoundedRect(box, 3, 3)
            painter.setPen(QColor(colours.faint if self.unavailable else colours.text))
            box.adjust(5, 0, -5, 0)
            middle, metrics = Qt.AlignmentFlag.AlignVCenter, self.fontMetrics()
            painter.drawText(box, middle | Qt.AlignmentFlag.AlignRight, self.figure)
            if self.symbol:
                painter.drawText(box, middle, self.symbol)
                box.adjust(
                    max(metrics.height(), metrics.horizontalAdvance(self.symbol) + 5), 0, 0, 0
                )
            font = self.font()
            font.setBold(self.chosen)
            painter.setFont(font)
            room = int(box.width()) - metrics.horizontalAdvance(self.figure) - 4
            name = painter.fontMetrics().elidedText(self.name, Qt.TextElideMode.ElideRight, room)
            painter.drawText(box, middle, name)


class ActionsPanel(QWidget):
    clicked = Signal(int)
    part_chosen = Signal(object)
    """The place of the one part of the action to explain, or None for all of it."""
    renamed = Signal(str, int, str)

    def __init__(self) -> None:
        super().__init__(accessibleName="Action scores")
        self.bars, self.renames = [ActionBar() for _ in range(MOST_SHOWN)], False
        for bar in self.bars:
            bar.clicked.connect(lambda _, bar=bar: self.clicked.emit(bar.action))
            bar.double_clicked.connect(lambda bar=bar: self._rename(bar))
        tip = "Explain the whole action, or one of its parts"
        self.part = choice("Part of the action", tip, self._choose_part)
        self.setLayout(column(self.part, *((bar, 9) for bar in self.bars), None, gap=2))

    def show_step(
        self, header: Header, domain: Domain, step: Step, part: int | None, rival: int | None
    ) -> None:
        """`part` is the only part that is being explained, and `rival` that of a "why not"."""
        parts = domain.parts
        self.part.setVisible(len(parts) > 1)
        fill(self.part, ["Whole action", *(f"Only {one.name}" for one in parts)])
        self.part.setCurrentIndex(0 if part is None else 1 + part)
        domain, step = narrowed(domain, step, part)
        actions = shown_actions(step)
        for place, bar in enumerate(self.bars):
            bar.setVisible(place < len(actions))
        kind = header.agent_kind if step.probabilities is None else "probabilities"
        values = step.scores if step.probabilities is None else step.probabilities
        values = values / values.sum() if kind == "probabilities" else values  # for one part
        shares = _shares(values, kind, domain.action_range)
        for bar, action in zip(self.bars, actions, strict=False):
            bar.action, bar.name, bar.share = action, domain.actions[action].name, shares[action]
            symbol = "" if domain.action_range else domain.symbol(action)
            stray = symbol.isalpha() and not bar.name.startswith(symbol)
            bar.symbol = "" if stray or symbol in bar.name.split() else symbol  # not "3 Action 3"
            figure = percent(values[action]) if kind == "probabilities" else _figure(values, action)
            bar.figure = "" if kind == "choice" else figure.replace("-", "−")
            bar.chosen, bar.unavailable = action == step.action, action in step.unavailable
            words = f"{_KIND_WORDS.get(kind, 'Its score')}{bar.figure and ': '}{bar.figure}."
            if action in step.forbidden:
                bar.figure, bar.share, bar.unavailable = "masked", 0, True
                words = ruled_out(domain, step, action)
            elif bar.unavailable:
                bar.figure, bar.share = "no effect here", bar.share * bar.chosen
            bar.setChecked(action == (part if domain.action_range else rival))
            bar.setMaximumHeight(2 * self.fontMetrics().height())
            bar.setAccessibleName(f"{bar.name} {bar.figure}{', chosen' * bar.chosen}")
            ask = "" if bar.chosen or domain.action_range else " Click to ask why not."
            if domain.action_range and len(domain.actions) > 1:
                ask = f" Click to explain {'all actions' if bar.isChecked() else 'only this one'}."
            ask += " Double-click to rename it." * self.renames
            bar.setToolTip(tooltip(f"{bar.name}. {words}{ask}"))
            if bar.widest != (widest := f"{bar.name}MM" * bool(parts)):  # with room for bold
                bar.widest = widest
                bar.updateGeometry()
            bar.update()

    def _choose_part(self) -> None:
        place = self.part.currentIndex()
        self.part_chosen.emit(place - 1 if place else None)

    def _rename(self, bar: ActionBar) -> None:
        if self.renames:
            renamed = partial(self.renamed.emit, "action", bar.action)
            edit_in_place(self, bar.geometry(), bar.name, renamed)


def _figure(values: Array, action: int) -> str:
    """Small scores get the digits that tell them apart."""
    largest = abs(values[np.isfinite(values)]).max(initial=0)
    digits = min(max(2, 1 - int(np.floor(np.log10(largest or 1)))), 6)
    return f"{round(values[action], digits) + 0:.{digits}f}"


def _shares(values: Array, kind: str, limits: tuple[tuple[float, ...], ...] | None) -> Array:
    """Each bar's length. Values have no natural zero, so their bars run from worst to best."""
    if kind in ("probabilities", "choice"):
        return values
    finite = np.where(np.isfinite(values), values, values[np.isfinite(values)].min(initial=0))
    low, high = map(np.array, limits) if limits else (finite.min(), finite.max())
    shares: Array = 0.04 + 0.96 * np.clip((finite - low) / np.maximum(high - low, 1e-12), 0, 1)
    return shares
