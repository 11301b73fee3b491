"""The answer about one step, in sentences, with its warnings and notes."""

import html
from collections.abc import Mapping

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QImage, QPalette, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from butfor.core.analysis.blame.futures import Told, said
from butfor.core.present.seen import split_after
from butfor.core.present.sentences import action_warnings, capital, deed
from butfor.gui.drawing.seen import data_url, thumbnails
from butfor.gui.panels.blame import blame_offer, cost_of_failing
from butfor.gui.state.session import Session
from butfor.gui.widgets import (
    FAINT,
    MARGIN,
    WARNING,
    Label,
    Panel,
    button,
    card,
    column,
    for_the_window,
    primary,
    row,
    scrolling,
)

HINT = "Press Space to ask why."
_FEWEST_LINES, _MOST_LINES = 6, 15


class Sentence(Label):
    """Plain text, in which a thumbnail follows each thing that has no real name."""

    def __init__(self, *, bold: bool = False, scale: float) -> None:
        super().__init__(bold=bold, scale=scale)
        self.images: Mapping[str, QImage] = {}
        self._words = ""
        flags = Qt.TextInteractionFlag
        self.setTextInteractionFlags(flags.TextSelectableByMouse | flags.LinksAccessibleByMouse)

    def text(self) -> str:
        return self._words

    def setText(self, text: str) -> None:
        images, side = self.images, self.fontMetrics().height()
        pieces, self._words = split_after(text, images), text
        self.setTextFormat(Qt.TextFormat.RichText if pieces[1:] else Qt.TextFormat.PlainText)
        marked = (
            f'{html.escape(words)}&nbsp;<a href="{html.escape(name)}"><img align="top" '
            f'width="{side}" height="{side}" src="{data_url(images[name])}"></a>'
            if name
            else html.escape(words)
            for words, name in pieces
        )
        super().setText("".join(marked) if pieces[1:] else text)


class AnswerPanel(Panel):
    agent_wanted, branch_wanted, blame_wanted = Signal(), Signal(), Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session, "The answer")
        self.headline, self.but_for = Sentence(bold=True, scale=1.25), Sentence(scale=1.1)
        tip = "Replacement values come from this background. It decides what the scores mean."
        self.basis, self.warnings = Label(role=FAINT, scale=0.9, tip=tip), Label(role=WARNING)
        self.notes = Label(role=QPalette.ColorRole.Link, scale=1.15)
        self.notes.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.show_me = button(
            "Show what would change its choice",
            "Draw the nearest state in which it would have acted otherwise (S)",
            lambda: session.set_show_example(not session.show_example),
            checkable=True,
        )
        self.more = button("More", "The rest of what blame found", self._refit, checkable=True)
        self.reset = button("Reset", "Back to what really was (Esc)", session.hypothetical.reset)
        self.forward = button("Play forward", "See what would follow", self.branch_wanted.emit)
        self.load_agent = button("Load the agent…", "To explain more", self.agent_wanted.emit)
        self.why = primary(button("", "", self.blame_wanted.emit))
        for label in (self.headline, self.but_for, self.notes):
            label.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            label.linkHovered.connect(session.set_highlight)
        self._words = QWidget()
        texts = self.notes, self.headline, self.but_for, self.warnings, self.basis
        self._words.setLayout(column(*texts, None))
        buttons = self.why, self.show_me, self.more, self.forward, self.reset, self.load_agent
        card(self).setLayout(
            column((scrolling(self._words), 1), row(*buttons, None), margin=MARGIN)
        )
        self._tallest = 0
        """It only grows from step to step, so that the panels below stay still."""
        for signal in (session.annotated, session.playback.rushed, session.surveying.counted):
            signal.connect(self.refresh_if_shown)
        for signal in (session.opened, session.blaming.changed, session.surveying.grown):
            signal.connect(self._refit)

    def fill_room(self, fills: bool) -> None:
        policy = QSizePolicy.Policy
        self.setSizePolicy(policy.Preferred, policy.Expanding if fills else policy.Maximum)

    def sizeHint(self) -> QSize:
        line = self.fontMetrics().height()
        return QSize(300, min(max(self._tallest, _FEWEST_LINES * line), _MOST_LINES * line))

    def minimumSizeHint(self) -> QSize:
        return QSize(300, 4 * self.fontMetrics().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._refit()

    def _refit(self) -> None:
        self._tallest = 0
        self.refresh_if_shown()

    def refresh(self) -> None:
        session, answer = self.session, self.session.answer
        recording, step, playing = session.recording, session.step, session.playback.playing
        imagined, told = session.hypothetical.state is not None, session.told
        warnings, basis = [session.explaining.error], ""
        if answer:
            warnings += answer.warnings
            basis = f"{answer.basis} {answer.disagreement}".strip()
        elif recording is not None and step and not playing:
            warnings += action_warnings(recording.domain, step)
        elif recording is not None:
            basis = " ".join((f"Agent: {recording.header.agent}.", *recording.header.agent_notes))
        if recording is not None and step and imagined:
            reason = recording.domain.why_impossible(step.state)
            warnings.insert(0, f"Hypothetical{reason and ', and impossible: ' + reason}.")
        warnings.append(session.surveying.progress)
        notes = [] if recording is None or imagined else recording.notes_at(session.playback.cursor)

        self.headline.images = self.but_for.images = thumbnails(answer)
        self.headline.setText(self._headline())
        self.but_for.say(answer.but_for if answer and not session.playback.rushing else "")
        self.warnings.say(for_the_window("  ".join(filter(None, warnings))))
        self.basis.say(basis)
        self.notes.say("\n".join(note.caption for note in notes if note.text))
        self.show_me.setVisible(bool(answer and answer.example and not playing))
        self.show_me.setChecked(session.show_example)
        self.reset.setVisible(imagined)
        self.forward.setVisible(imagined and not (step and step.sight))
        self.load_agent.setVisible(step is not None and not session.setup and not playing)
        offer, tip = ("", "") if playing or imagined else blame_offer(session)
        self.why.setText(offer)
        self.why.setToolTip(tip)
        self.why.setVisible(bool(offer))
        primary(self.show_me, not (offer or session.show_example))
        self.more.setVisible(bool(told and (told.found.sentences[2:] or told.found.advice)))
        if told:
            self._lead_with(told)
        words = self._words.heightForWidth(self.width() - 2 * MARGIN)
        if (height := words + self.why.sizeHint().height() + 2 * MARGIN + 4) > self._tallest:
            self._tallest = height
            self.updateGeometry()

    def _lead_with(self, told: Told) -> None:
        """The step's own sentences follow only if they are about the change that blame quotes."""
        session = self.session
        about_it = session.view.rival is not None or session.blaming.choice is not None
        lead, rest = map(for_the_window, said(session.answer if about_it else None, told))
        self.headline.setText(lead)
        if not (self.more.isChecked() or self.more.isHidden()):
            recording, episode = session.recording, session.blaming.episode
            unseen = session.step and not session.step.scene.picture  # or the frame shows it
            cost = cost_of_failing(recording, episode) if recording and episode and unseen else ""
            rest = for_the_window(f"{told.found.reason} {cost}".strip())
        self.but_for.say(rest)
        if not about_it:
            self.warnings.say(for_the_window(session.explaining.error))
            self.basis.say(f"At this step: {session.answer.headline}" if session.answer else "")
            self.show_me.hide()

    def _headline(self) -> str:
        session = self.session
        if session.playback.rushing and (recording := session.recording) is not None:
            reached = f" Step {recording.summary['step'][-1]:,}." if len(recording) else ""
            return f"Playing on, to see how the episode ends…{reached}"
        if session.answer:
            return session.answer.headline
        if session.loading or session.step is None or session.domain is None:
            return session.loading or "Choose an environment, or open a recording."
        if session.playback.playing:
            return "" if session.touring else HINT
        did = deed(session.domain, session.step)
        working = session.explaining.running or session.hypothetical.busy
        tail = "Working out why…" if working else "This step is not explained."
        return f"{capital(did)}. {tail}"
