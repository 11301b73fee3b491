"""The answer in sentences, with its warnings and the notes on this step."""

import html
import re

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QSizePolicy, QWidget

from butfor.core.analysis.blame.futures import Told, said
from butfor.core.present.seen import split_after
from butfor.core.present.sentences import action_warnings, capital, counted, deed
from butfor.core.present.signals import REWARD, number_text, paid_in_words
from butfor.core.recording.recorded_blame import first_failure
from butfor.core.steps import FAILURES
from butfor.gui.drawing.seen import data_url, thumbnails
from butfor.gui.state.session import Session
from butfor.gui.widgets import (
    FAINT,
    WARNING,
    Label,
    Panel,
    button,
    card,
    column,
    primary,
    row,
    scrolling,
    without_flags,
)

HINT = "Press Space to ask why."
_NOTES_SHARE = 0.25


class Sentence(Label):
    """Plain text, in which a thumbnail follows each thing that has no real name."""

    def __init__(self, session: Session, *, bold: bool = False, scale: float) -> None:
        super().__init__(bold=bold, scale=scale)
        self._session, self._words = session, ""
        flags = Qt.TextInteractionFlag
        self.setTextInteractionFlags(flags.TextSelectableByMouse | flags.LinksAccessibleByMouse)
        self.linkHovered.connect(session.set_highlight)

    def text(self) -> str:
        return self._words

    def setText(self, text: str) -> None:
        images, side = thumbnails(self._session.answer), self.fontMetrics().height()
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
    agent_wanted = Signal()
    branch_wanted = Signal()
    causes_wanted = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session, "The answer")
        self.lines = 6.4
        self.of_episode = False
        """Whether to begin with how the episode went."""
        self.headline = Sentence(session, bold=True, scale=1.25)
        self.but_for = Sentence(session, scale=1.15)
        tip = "Replacement values come from this background. It decides what the scores mean."
        self.basis, self.warnings = Label(role=FAINT, tip=tip), Label(role=WARNING)
        self.notes = Label(role=QPalette.ColorRole.Link, scale=1.15)
        self.show_me = button(
            "Show me",
            "Draw that other world (S)",
            lambda: session.set_show_example(not session.show_example),
        )
        self.show_me.setCheckable(True)
        self.more = button("More", "The rest of what blame found", self.refresh)
        self.more.setCheckable(True)
        self.reset = button("Reset", "Back to what really was (Esc)", session.hypothetical.reset)
        self.forward = button("Play forward", "See what would follow", self.branch_wanted.emit)
        self.load_agent = button("Load the agent…", "To explain more", self.agent_wanted.emit)
        self.why = primary(button("", "", session.ask_blame))
        tip = "Explain every step of this episode (E)"
        self.over_time = button("Causes over time", tip, self.causes_wanted.emit)
        self.notes.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        for label in (self.headline, self.but_for, self.notes):
            label.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        words = QWidget()
        words.setLayout(
            column(self.notes, self.headline, self.but_for, self.warnings, self.basis, None)
        )
        buttons = column(self.why, self.more, self.over_time, self.show_me, self.forward)
        buttons = column(buttons, self.reset, self.load_agent, None)
        card(self).setLayout(row((scrolling(words), 1), buttons, margin=8))
        session.annotated.connect(self.refresh_if_shown)
        session.blaming.changed.connect(self.refresh_if_shown)
        session.tracing.changed.connect(self.refresh_if_shown)
        session.playback.rushed.connect(self.refresh_if_shown)
        session.surveying.counted.connect(self.refresh_if_shown)
        for signal in (session.annotated, session.opened, session.blaming.changed):
            signal.connect(self.updateGeometry)

    def set_room(self, lines: float, grows: bool) -> None:
        """Set the height in lines, so that the panels below stay still as sentences change."""
        self.lines, policy = lines, QSizePolicy.Policy
        self.setSizePolicy(policy.Preferred, policy.Expanding if grows else policy.Maximum)
        self.updateGeometry()

    def sizeHint(self) -> QSize:
        recording = self.session.recording
        noted = recording is not None and bool(recording.notes)
        for_notes = _NOTES_SHARE * (noted and not self.session.blaming.episode)  # blame needs it
        return QSize(300, round((1 + for_notes) * self.lines * self.fontMetrics().height()))

    def minimumSizeHint(self) -> QSize:
        return QSize(300, round(4.5 * self.fontMetrics().height()))

    def refresh(self) -> None:
        session, answer = self.session, self.session.answer
        recording, step, playing = session.recording, session.step, session.playback.playing
        imagined = session.hypothetical.state is not None
        warnings, basis = [session.explaining.error], ""
        if answer:
            warnings += [*answer.warnings, answer.disagreement]
            basis = answer.basis
        elif recording is not None and step and not playing:
            warnings += action_warnings(recording.domain, step)
        elif recording is not None:
            basis = " ".join((f"Agent: {recording.header.agent}.", *recording.header.agent_notes))
        if recording is not None and step and imagined:
            reason = recording.domain.why_impossible(step.state)
            warnings.insert(0, f"Hypothetical{reason and ', and impossible: ' + reason}.")
        notes = [] if recording is None else recording.notes_at(session.playback.cursor)
        self.headline.setText(self._headline())
        self.but_for.say(answer.but_for if answer and not session.playback.rushing else "")
        warnings.append(session.surveying.progress)
        self.warnings.say(without_flags("  ".join(filter(None, warnings))))
        self.basis.say(basis)
        self.notes.say("\n".join(note.caption for note in notes if note.text and not imagined))
        self.show_me.setVisible(bool(answer and answer.example and not playing))
        self.show_me.setChecked(session.show_example)
        self.reset.setVisible(imagined)
        self.forward.setVisible(imagined and not (step and step.sight))
        self.load_agent.setVisible(step is not None and not session.setup and not playing)
        offer, tip = ("", "") if playing or imagined else self._offer()
        self.why.setText(offer)
        self.why.setToolTip(f"{tip} (Y)")
        self.why.setVisible(bool(offer))
        self.more.setVisible(bool(session.told and session.told.found.sentences[2:]))
        if told := session.told:
            self._lead_with(told)
        elif self.of_episode and not (imagined or session.playback.rushing):
            self._lead_with_episode()
        self.over_time.setVisible(self.of_episode)

    def _lead_with_episode(self) -> None:
        session, recording, signals = (
            self.session,
            self.session.recording,
            self.session.tracing.signals,
        )
        if (
            recording is None
            or signals is None
            or (session.tracing.busy and not session.playback.playing)
        ):
            return
        last = recording.step(recording.episode(session.playback.cursor)[-1])
        steps, paid = counted(last.index + 1, "step"), paid_in_words(signals)
        went = f"{last.ending.text}, after {steps}" if last.ending else f"{capital(steps)} so far"
        since = f" from step {signals.first:,}" * bool(signals.first)
        total = number_text(signals.values(REWARD).sum(dtype=float))
        at_step = self.headline.text()
        self.headline.setText(f"{went}. Return{since}: {total}.")
        if session.step and not session.playback.playing:
            at_step = f"Step {session.step.index:,}: {at_step}"
        self.but_for.say(f"That is {paid}." * bool(paid))
        self.basis.say(at_step)
        self.warnings.say(without_flags(session.explaining.error))
        self.show_me.hide()

    def _offer(self) -> tuple[str, str]:
        blaming, step = self.session.blaming, self.session.playback.step
        if blaming.here:
            if not (blaming.found and blaming.quoted) or blaming.choice == blaming.quoted:
                return "", ""
            text = "Show the last chance" if blaming.found.last_chance else "Show that step"
            return text, "Go there, ask why not, and play both futures"
        if step and step.moments & FAILURES:
            return "Why did it fail?", "Find the last decision that could have avoided this"
        recording = self.session.recording
        if not (step and (step.ending or self.of_episode)) or recording is None:
            return "", ""
        episode = recording.episode(self.session.playback.cursor)
        if first_failure(recording, episode) is not None:
            return "Why did it fail?", "Find the last decision that could have avoided it"
        if recording.step(episode[-1]).ending:
            return "Where did it lose most?", "Find the step at which another action gains most"
        return "How does it end?" * bool(self.session.setup), "Play on, and see where it goes wrong"

    def _lead_with(self, told: Told) -> None:
        """The step's own sentences follow only if they are about the change that blame quotes."""
        session, blaming = self.session, self.session.blaming
        about_it = session.view.rival is not None or blaming.choice is not None
        texts = said(session.answer if about_it else None, told)
        lead, rest = (re.sub("`([^`]*)`", r"“\1”", without_flags(text)) for text in texts)
        self.headline.setText(lead)
        self.but_for.say(rest * (self.more.isChecked() or self.more.isHidden()))
        if not about_it:
            self.warnings.say(session.explaining.error)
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
