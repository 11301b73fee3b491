"""Shows what one cause does: a matrix of changes of action, or a histogram of its effect."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QHelpEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from butfor.core.arrays import Array
from butfor.core.present.answers import Answer, Cause
from butfor.core.present.scores import percent
from butfor.core.present.sentences import shift, shifted, turning
from butfor.gui.drawing import theme
from butfor.gui.panels.actions import ActionsPanel, shown_actions
from butfor.gui.state.session import Session
from butfor.gui.widgets import (
    FAINT,
    Label,
    Panel,
    card,
    column,
    row,
    tooltip,
    use_small_font,
    waiting_words,
)

CENTRED = Qt.AlignmentFlag.AlignCenter
_UNCLIPPED = CENTRED | Qt.TextFlag.TextDontClip
TRIAL = "A trial asks the agent twice: cause kept, cause changed."
_CLICK_HINT = "The agent's scores. Click one."
_TRIAL_TIP = f"{TRIAL} Some of the other causes, picked at random, are changed in both."


class Chart(QWidget):
    def __init__(self) -> None:
        super().__init__(accessibleName="What the cause does to the action")
        self.answer: Answer | None = None
        self.cause: Cause | None = None
        self.placeholder = ""
        self._tips: list[tuple[QRectF, str]] = []
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def minimumSizeHint(self) -> QSize:
        return QSize(150, 70)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            tip = next((text for rect, text in self._tips if rect.contains(event.pos())), "")
            QToolTip.showText(event.globalPos(), tooltip(tip) if tip else "", self)
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        answer, cause, self._tips = self.answer, self.cause, []
        with QPainter(self) as painter:
            painter.setPen(QColor(theme.current().faint))
            if answer and cause and answer.result.transitions is not None:
                self._draw_matrix(painter, answer, cause, answer.result.transitions[cause.player])
            elif answer and cause and (spread := answer.result.distribution):
                place, output = shifted(answer.domain, answer.result, cause.player)
                counts = np.atleast_2d(spread.counts[cause.player])[place]
                self._draw_histogram(painter, cause, spread.edges, counts, output)
            else:
                painter.drawText(self.rect(), CENTRED | Qt.TextFlag.TextWordWrap, self.placeholder)

    def _draw_matrix(self, painter: QPainter, answer: Answer, cause: Cause, matrix: Array) -> None:
        actions, colours, domain = shown_actions(answer.step), theme.current(), answer.domain
        line = use_small_font(painter)
        widest = 6 + max(
            map(painter.fontMetrics().horizontalAdvance, map(domain.action_name, actions))
        )
        spelled = line + widest * (1 + len(actions)) <= self.width()
        marks = map(painter.fontMetrics().horizontalAdvance, map(domain.symbol, actions))
        left, top = line + (widest if spelled else max(1.2 * line, 4 + max(marks))), 2.0 * line
        captioned = [change[:2] for change in answer.changes(cause.player)[:1]]
        width = min(max(4 * line, widest), (self.width() - left) / len(actions))
        height = min(2.5 * line, (self.height() - top) / len(actions))
        painter.drawText(
            QRectF(left, 0, width * len(actions), line), _UNCLIPPED, "action, cause kept"
        )
        painter.save()
        painter.rotate(-90)
        side = QRectF(-top - height * len(actions), 0, height * len(actions), line)
        painter.drawText(side, _UNCLIPPED, "cause changed")
        painter.restore()
        strongest = max((matrix - np.diag(np.diag(matrix))).max(), 1e-9)
        for down, without in enumerate(actions):
            painter.setPen(QColor(colours.text))
            for rect in (
                QRectF(left + down * width, line, width, line),
                QRectF(line, top + down * height, left - line, height),
            ):
                name = domain.action_name(without)
                painter.drawText(rect, CENTRED, name if spelled else domain.symbol(without))
                self._tips.append((rect, name))
            for across, with_ in enumerate(actions):
                chance = matrix[without, with_]
                cell = QRectF(left + across * width, top + down * height, width - 1, height - 1)
                painter.fillRect(cell, theme.tint(colours.line, 0.2))
                if without != with_:
                    shade = theme.tint(theme.cause_colour(cause.colour), 0.75 * chance / strongest)
                    painter.fillRect(cell, shade)
                self._tips.append((cell, turning(domain, cause.name, without, with_, chance)))
                painter.setPen(QColor(colours.faint if without == with_ else colours.text))
                if chance > 0.005 and height > 0.75 * line:
                    painter.drawText(cell, CENTRED | Qt.TextFlag.TextDontClip, f"{chance:.0%}")
                if (without, with_) in captioned:
                    painter.setPen(QColor(colours.warning))
                    painter.drawRect(cell)

    def _draw_histogram(
        self, painter: QPainter, cause: Cause, edges: Array, counts: Array, output: str
    ) -> None:
        used = np.flatnonzero(counts > 0)
        first, last = min(used[0], len(counts) // 2), max(used[-1], len(counts) // 2) + 1
        line = use_small_font(painter)
        plot = QRectF(self.rect()).adjusted(4, 4, -4, -2 * line - 2)
        width = plot.width() / (last - first)
        for place in range(first, last):
            height = plot.height() * counts[place] / counts.max()
            bar = QRectF(
                plot.left() + (place - first) * width, plot.bottom() - height, width, height
            )
            painter.fillRect(bar, theme.cause_colour(cause.colour))
            span = f"{edges[place]:.3g} to {edges[place + 1]:.3g}: {percent(counts[place])}"
            self._tips.append((QRectF(bar.left(), 0, width, self.height()), span))
        zero = plot.left() + (len(counts) / 2 - first) * width
        painter.drawLine(QLineF(zero, plot.top(), zero, plot.bottom()))
        painter.drawLine(QLineF(plot.bottomLeft(), plot.bottomRight()))
        below = QRectF(plot.left(), plot.bottom(), plot.width(), line + 2)
        painter.drawText(below, Qt.AlignmentFlag.AlignLeft, f"{edges[first]:+.2g}")
        painter.drawText(below, Qt.AlignmentFlag.AlignRight, f"{edges[last]:+.2g}")
        painter.drawText(below.translated(0, line), _UNCLIPPED, f"change in {output}, by trial")


class ContrastPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Why not?")
        self.scores, self.chart, self.statements = ActionsPanel(), Chart(), Label()
        self.key = Label(role=FAINT, scale=0.9, tip=_TRIAL_TIP)
        self.subject = Label(role=FAINT, wrap=False, tip="Point at another cause, or click it")
        self.subject.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.subject.setAlignment(Qt.AlignmentFlag.AlignRight)
        self._chosen = ""
        tip = "The agent's action scores. Click another action to ask why it was not taken."
        self.title = title = Label("Why not…?", bold=True, wrap=False, tip=tip)
        head, middle = row(title, (self.subject, 1)), row(self.scores, (self.chart, 1))
        card(self).setLayout(column(head, (middle, 1), self.statements, self.key, margin=8))
        self.set_detailed(False)
        session.highlighted.connect(self.refresh_if_shown)
        self.scores.clicked.connect(self._ask_about)
        self.scores.part_chosen.connect(self._explain_part)
        self.scores.renamed.connect(session.rename)

    def set_detailed(self, detailed: bool) -> None:
        for part in (self.chart, self.subject, self.statements):
            part.setVisible(detailed)
        self.refresh_if_shown()

    def choose(self, cause_name: str) -> None:
        self._chosen = cause_name
        self.refresh()

    def refresh(self) -> None:
        session, answer = self.session, self.session.answer
        recording, step, cause = session.recording, session.step, None
        self.scores.setVisible(step is not None)
        if recording is not None and step:
            self.scores.renames = session.can_rename
            asked = session.question.dimension, session.view.rival
            self.scores.show_step(recording.header, recording.domain, step, *asked)
        if answer and not answer.result.constant:
            wanted = [c for c in answer.ranked if c.is_lit(session.highlight)]
            wanted += [c for c in answer.ranked if c.name == self._chosen]
            cause = (wanted or answer.ranked)[0]
        else:
            self._chosen = ""
        self.chart.answer, self.chart.cause = answer, cause
        self.chart.placeholder = (
            "No changes of action to show." if answer else waiting_words(session, "what tips it")
        )
        self.chart.update()
        self.subject.setText(cause.name if cause else "")
        continuous = session.domain is not None and session.domain.action_range is not None
        detailed = not self.chart.isHidden()
        about_effect = "Effect on the action" if detailed else "The action"
        self.title.setText(about_effect if continuous else "Why not…?")
        # Two lines are always kept, so that the chart stays still as the pointer moves.
        self.statements.setMinimumHeight(2 * self.statements.fontMetrics().lineSpacing())
        self.statements.setText(self._caption(answer, cause) if answer and cause else "")
        several = continuous and session.domain and len(session.domain.actions) > 1
        hint = "Click one to explain it alone." * bool(several) if continuous else _CLICK_HINT
        self.key.setText((TRIAL if detailed else hint) if cause else "")

    def _explain_part(self, part: int | None) -> None:
        session = self.session
        session.playback.set_playing(False)
        session.look(rival=None)
        session.set_question(replace(session.question, dimension=part))

    def _ask_about(self, action: int) -> None:
        session = self.session
        if (domain := session.domain) and domain.action_range:
            alone = len(domain.actions) > 1 and action != session.question.dimension
            self._explain_part(action if alone else None)
            return
        session.playback.set_playing(False)
        taken = (bar.action for bar in self.scores.bars if bar.chosen and bar.isVisible())
        session.look(rival=None if action in (*taken, session.view.rival) else action)

    def _caption(self, answer: Answer, cause: Cause) -> str:
        result = answer.result
        if (entropy := result.entropy) is None:
            return shift(answer.domain, result, cause.player, cause.name)
        spread = f"Entropy of its changes of action: {entropy[cause.player]:.2f} nats"
        self.statements.setToolTip(spread)
        unseen = f"In no trial did {cause.name} change the action."
        return (answer.statements(cause.player, 1) or [unseen])[0]
