"""The story of one episode: how it ended, why, its key moments, and what it was paid for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import is_not
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QWidget

from butfor.core.analysis.blame.findings import Blame
from butfor.core.environments.domain import Domain
from butfor.core.present.sentences import capital, counted, lowered
from butfor.core.present.signals import ACTION, REWARD, Signals, number_text
from butfor.core.recording.recorded_blame import Marks, first_failure
from butfor.core.recording.recording import Recording
from butfor.core.steps import FAILURES
from butfor.gui.drawing import theme
from butfor.gui.drawing.signals import term_colours, write
from butfor.gui.panels.blame import blame_offer, cost_of_failing
from butfor.gui.panels.timeline import MARKS, blame_flags
from butfor.gui.state.session import Session
from butfor.gui.widgets import (
    DANGER,
    FAINT,
    MARGIN,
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

_MOST_LINES = 5
"""In each of the card's lists."""
_OUTSTANDING = 1.2
"""A reward is a key moment only if it is this many times the usual size."""


class Bar(NamedTuple):
    name: str
    amount: float
    colour: str


@dataclass(frozen=True)
class Story:
    outcome: str
    failed: bool = False
    why: str = ""
    moments: dict[int, str] = field(default_factory=dict)
    """What is special about a few steps, by their numbers in the recording."""
    total: str = ""
    terms: Sequence[Bar] = ()
    """What each term of the reward paid in all."""
    actions: Sequence[Bar] = ()
    """How often each was taken."""


def story_of(recording: Recording, episode: range, signals: Signals, blame: Blame | None) -> Story:
    last, failure = recording.step(episode[-1]), first_failure(recording, episode)
    steps = counted(last.index + 1, "step")
    outcome = f"{last.ending.text}, after {steps}." if last.ending else f"{capital(steps)} so far."
    if failure is not None:
        step = recording.step(failure)
        how = step.failure or (step.ending.text if step.ending else "Failed")
        outcome = f"{how} at step {step.index:,}."
    colours = term_colours(signals)
    terms = [
        Bar(term.name, float(signals.values(term.key).sum(dtype=float)), colours[term.name])
        for term in signals.of_kind("term")
    ]
    # With no failure, the later sentences say how far the search went.
    said = blame.sentences[1 : 2 if blame.failed else None] if blame else ()
    why = [*said, cost_of_failing(recording, episode)]
    if failure is None and len(terms) > 1:
        why.insert(0, _paid_for(terms))
    since = f" from step {signals.first:,}" * bool(signals.first)
    return Story(
        outcome,
        failure is not None,
        " ".join(filter(None, why)),
        _key_moments(recording, episode, blame),
        f"Return{since}: {number_text(signals.values(REWARD).sum(dtype=float))}",
        terms,
        () if recording.domain.action_range else _action_counts(recording.domain, signals),
    )


def _paid_for(terms: list[Bar]) -> str:
    loss, *_, gain = sorted(terms, key=lambda term: term.amount)
    parts = [f"earned most from `{gain.name}`"] * (gain.amount > 0)
    parts += [f"lost most to `{loss.name}`"] * (loss.amount < 0)
    return f"It {', and '.join(parts)}." * bool(parts)


def _action_counts(domain: Domain, signals: Signals) -> list[Bar]:
    actions, counts = np.unique(signals.values(ACTION).astype(int), return_counts=True)
    colours = theme.ACTION_COLOURS
    return [
        Bar(domain.action_name(action), count, colours[action % len(colours)])
        for action, count in zip(actions.tolist(), counts.tolist(), strict=True)
    ]


def _key_moments(recording: Recording, episode: range, blame: Blame | None) -> dict[int, str]:
    """One step of each kind. They are gathered with the most telling first."""
    summary = recording.summary
    held = slice(episode.start - recording.first, episode.stop - recording.first)
    rewards, found = summary["reward"][held], dict[int, list[str]]()

    def add(place: int, words: str) -> None:
        if place < len(episode) and (episode[place] in found or len(found) < _MOST_LINES):
            found.setdefault(episode[place], []).append(words)

    for place, (_, words) in blame_flags(Marks.of(blame)).items() if blame else ():
        add(place, words)
    if (failure := first_failure(recording, episode)) is not None:
        add(failure - episode.start, MARKS[FAILURES][1])
    if episode[-1] != failure and (ending := recording.step(episode[-1]).ending):
        add(len(episode) - 1, lowered(ending.text))
    usual, best, worst = np.median(abs(rewards)), int(rewards.argmax()), int(rewards.argmin())
    for place, sign, kind in ((best, 1, "gain"), (worst, -1, "loss")):
        if episode[place] not in found and sign * rewards[place] > _OUTSTANDING * usual:
            add(place, f"largest {kind} ({number_text(rewards[place])})")
    for moment, (_, words) in MARKS.items():
        for place in np.flatnonzero(summary["moments"][held] & int(moment))[-1:].tolist():
            if episode[place] not in found:
                add(place, words)
    return {
        number: f"Step {summary['step'][number - recording.first]:,}: {', '.join(found[number])}"
        for number in sorted(found)
    }


class Bars(QWidget):
    """A few named amounts, largest first, in the colours that they have on the timeline."""

    def __init__(self, name: str) -> None:
        super().__init__(accessibleName=name)
        self.bars: list[Bar] = []

    def show_bars(self, bars: Sequence[Bar]) -> None:
        self.bars = sorted((bar for bar in bars if bar.amount), key=lambda bar: -abs(bar.amount))
        if len(self.bars) > _MOST_LINES:
            rest = [bar.amount for bar in self.bars[_MOST_LINES - 1 :]]
            others = Bar(f"{len(rest)} others", sum(rest), theme.current().faint)
            self.bars[_MOST_LINES - 1 :] = [others]
        self.setFixedHeight(len(self.bars) * self._pitch)
        self.update()

    @property
    def _pitch(self) -> int:
        return self.fontMetrics().height() + 4

    def paintEvent(self, event: QPaintEvent) -> None:
        metrics, amounts = self.fontMetrics(), [0, *(paid for _, paid, _ in self.bars)]
        names = max((metrics.horizontalAdvance(bar[0]) + 10 for bar in self.bars), default=0)
        names = min(names, self.width() // 2)
        figures = 8 + max(metrics.horizontalAdvance(number_text(amount)) for amount in amounts)
        track = min(self.width() - names - figures, 16 * metrics.height())
        scale = track / (np.ptp(amounts) or 1)
        with QPainter(self) as painter:
            for place, (name, paid, colour) in enumerate(self.bars):
                line = QRectF(0, place * self._pitch, names - 6, self._pitch)
                write(painter, line, name, theme.current().text)
                zero = names - scale * min(amounts)
                bar = QRectF(zero, line.top() + 4, scale * paid, self._pitch - 8)
                painter.fillRect(bar.normalized().adjusted(0, 0, 1, 0), QColor(colour))
                line.setRect(names + track + 6, line.top(), figures, self._pitch)
                write(painter, line, number_text(paid), theme.current().text)


class EpisodePanel(Panel):
    blame_wanted, causes_wanted = Signal(), Signal()
    step_wanted = Signal(int)
    """By its number in the recording."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "The episode")
        self.headline, self.why = Label(bold=True, scale=1.25), Label(scale=1.1)
        self.total, self.terms = Label(role=FAINT, bold=True, wrap=False), Bars("Return by term")
        self._taken = Label("Actions taken", FAINT, bold=True, wrap=False)
        self.actions_taken = Bars("How often each action was taken")
        self._moments = Label("Key moments", FAINT, bold=True, wrap=False)
        self._numbers: list[int] = []
        self._story, self._episode, self._sources = Story(""), range(0), tuple[object, ...]()
        tip = "Explain that step"
        self.links = [button("", tip, partial(self._follow, at)) for at in range(_MOST_LINES)]
        for link in self.links:
            link.setFlat(True)
        self.blame = primary(button("", "", self.blame_wanted.emit))
        tip = "The action at the cursor, and its causes"
        self.explain = button("", tip, lambda: self.step_wanted.emit(session.playback.cursor))
        tip = "Explain every step of this episode (E)"
        self.over_time = button("Causes over time", tip, self.causes_wanted.emit)
        moments = column(self._moments, *self.links, None, gap=2)
        terms = column(self.total, self.terms, None, gap=2)
        lists = row(moments, (terms, 3), (column(self._taken, self.actions_taken, None, gap=2), 2))
        lists.setSpacing(24)
        words = QWidget()
        words.setLayout(column(self.headline, self.why, lists, None, gap=8))
        buttons = row(self.blame, self.explain, self.over_time, None)
        card(self).setLayout(column((scrolling(words), 1), buttons, margin=MARGIN))
        for signal in (session.blaming.changed, session.tracing.changed, session.playback.rushed):
            signal.connect(self.refresh_if_shown)

    def minimumSizeHint(self) -> QSize:
        return QSize(300, 5 * self.fontMetrics().height())

    def refresh(self) -> None:
        session, playback, blaming = self.session, self.session.playback, self.session.blaming
        recording, signals, step = session.recording, session.tracing.signals, playback.step
        offer, tip = ("", "") if playback.playing else blame_offer(session, whole=True)
        self.blame.setText(offer)
        self.blame.setToolTip(tip)
        self.blame.setVisible(bool(offer))
        self.explain.setText(f"Explain this step ({step.index:,})" if step else "")
        self.explain.setVisible(bool(step))
        primary(self.explain, not offer)
        if recording is None or signals is None or (session.tracing.busy and not playback.playing):
            waiting = "Reading the episode…" if step else "Nothing has been played yet."
            self._show(Story(waiting))
            return
        found = blaming.found if blaming.here else None
        episode = recording.episode(playback.cursor)
        # A long episode's story takes milliseconds, and a move of the cursor does not change it.
        sources = recording.domain, signals, found
        if episode != self._episode or any(map(is_not, sources, self._sources)):
            self._episode, self._sources = episode, sources
            self._story = story_of(recording, episode, signals, found)
        self._show(self._story)
        if playback.rushing or (blaming.here and blaming.running and not found):
            self.why.say("Playing on…" if playback.rushing else "Working out why…")

    def _show(self, story: Story) -> None:
        self.headline.setText(story.outcome)
        self.headline.setForegroundRole(DANGER if story.failed else QPalette.ColorRole.WindowText)
        self.why.say(for_the_window(story.why))
        self.total.setText(story.total)
        self.terms.show_bars(story.terms)
        self.actions_taken.show_bars(story.actions)
        self._taken.setVisible(bool(story.actions))
        self._moments.setVisible(bool(story.moments))
        self._numbers, labels = [*story.moments], [*story.moments.values()]
        for place, link in enumerate(self.links):
            link.setVisible(place < len(labels))
            text = "".join(labels[place : place + 1])
            room = 20 * self.fontMetrics().height()
            text = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, room)
            link.setText(text.replace("&", "&&"))

    def _follow(self, place: int) -> None:
        self.step_wanted.emit(self._numbers[place])
