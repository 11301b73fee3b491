"""Force another action, or keep an edit, and play forward beside what really happened."""

from collections.abc import Iterator, Sequence

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QBoxLayout, QSlider

from butfor.core.analysis.blame.futures import EDITED, INSTEAD, REAL, Change, Futures
from butfor.core.analysis.what_if import Future, Sandbox, best_alternative
from butfor.core.environments.domain import Domain
from butfor.core.present.reports import Link
from butfor.core.present.sentences import capital
from butfor.core.present.signals import Signals
from butfor.core.steps import Action, Step
from butfor.gui.drawing.painter import Shot, is_wide
from butfor.gui.export.futures import Fork, moment_words
from butfor.gui.panels.stage import ShotView
from butfor.gui.state.session import Session
from butfor.gui.tools.tool import Shown, Tool
from butfor.gui.widgets import (
    FAINT,
    Label,
    button,
    choice,
    column,
    fill,
    for_the_window,
    named,
    number_box,
    row,
)

OWN_CHOICE, THESE_VALUES = "its own choice", "these values"
_MOST_DIMENSIONS = 8


class _Slider(QSlider):
    def event(self, event: QEvent) -> bool:
        """Take the arrow keys while this has the focus, so that they do not move the timeline."""
        arrow = isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right)
        if arrow and event.type() == QEvent.Type.ShortcutOverride:
            event.accept()
            return True
        return super().event(event)


def _played(sandbox: Sandbox, links: Sequence[Link]) -> Iterator[tuple[Future, ...] | None]:
    futures = []
    for link in links:
        for future in sandbox.episode(link.seed, link.actions):
            futures += [future] if future else []
            yield None
    yield tuple(futures)


class BranchTool(Tool):
    title, shortcut = "Branch", "F"
    purpose = "Play forward with another action or an edit"
    plays_forward = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.futures: tuple[Future, Future] | None = None
        self._stops = [0]
        self.channel = self.new_channel(session.simulation, self._failed)
        self.action = choice("First action", "The agent chooses every later action", self._run)
        self.values = [number_box("Action value") for _ in range(_MOST_DIMENSIONS)]
        for spin in self.values:
            spin.setSingleStep(0.1)
            spin.valueChanged.connect(self._run)
        self.views = ShotView("What really happened"), ShotView("The branch")
        self.verdicts, self.titles = (Label(), Label()), (Label(bold=True), Label(bold=True))
        self.slider = named(_Slider(Qt.Orientation.Horizontal), "Steps since the branch")
        self.slider.valueChanged.connect(self._draw)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._tick)
        self.slider.actionTriggered.connect(self._timer.stop)
        self._halves = [
            row((column(title, verdict, None), 0), (view, 1))
            for title, verdict, view in zip(self.titles, self.verdicts, self.views, strict=True)
        ]
        self._sides = column(*((half, 1) for half in self._halves))
        self.again = button("Replay", "Show both futures from the start", self._replay)
        self.first = Label("First do", FAINT, wrap=False)
        self.when = Label(role=FAINT, wrap=False)
        self.when.setMinimumWidth(self.fontMetrics().horizontalAdvance("Before step 0000"))
        tip = "Ask the agent about this moment of the episode whose first actions were forced"
        self.explain = button("Explain this moment", tip, self._explain)
        choosing = self.first, self.action, *self.values
        controls = row(*choosing, self.again, (self.slider, 9), self.when, self.explain, None)
        self.body.setLayout(column(controls, (self._sides, 1), margin=8))
        self.setFocusProxy(self.action)
        self._error = ""
        self._change: Change | None = None
        """The change chosen in blame, while its entry is the one selected."""

    @property
    def fork(self) -> Fork | None:
        if not (self.futures and (shown := self.shown)):
            return None
        if links := self.session.links:
            start = shown.recording.step(shown.episode.start)
            sides = [(link.label, one) for link, one in zip(links, self.futures, strict=True)]
            return Fork(shown.domain, start, sides, min(future.steps for future in self.futures))
        change = self._change.name if self._change else ""
        return Fork.branched(shown.domain, shown.step, self.futures, bool(shown.edited), change)

    def lacks_agent(self) -> bool:
        return super().lacks_agent() and self._stored(self.session.blaming.choice) is None

    def show_step(self, shown: Shown) -> None:
        domain, step, links = shown.domain, shown.step, self.session.links
        change = None if shown.edited else self.session.blaming.choice
        if not self.is_new(links or (step, shown.edited, change)):
            return
        limits = domain.action_range
        names = [THESE_VALUES] if limits else [action.name for action in domain.actions]
        names += [change.name] if change and change.name not in names else []
        fill(self.action, [OWN_CHOICE, *names])
        self.action.setEnabled(self.session.setup is not None)
        for control in (self.first, self.action):
            control.setVisible(not links)
        for part in (*self.views, self.again):
            part.setVisible(bool(step.scene.picture))  # The signals show them in any case.
        explains = any(link.actions for link in links) and not step.sight
        self.explain.setVisible(explains)
        for moment in (self.slider, self.when):
            moment.setVisible(explains or bool(step.scene.picture))
        for place, spin in enumerate(self.values):
            spin.setVisible(bool(limits and not links) and place < len(domain.actions))
            if limits and place < len(domain.actions):
                spin.setRange(limits[0][place], limits[1][place])
                spin.setAccessibleName(domain.actions[place].name)
        self.action.setCurrentIndex(0 if shown.edited else self._suggestion(domain, step))
        if change:
            self.action.setCurrentText(change.name)
        wide, way = is_wide(step.scene), QBoxLayout.Direction
        self._sides.setDirection(way.TopToBottom if wide else way.LeftToRight)
        for half, title in zip(self._halves, self.titles, strict=True):
            half.setDirection(way.LeftToRight if wide else way.TopToBottom)
            title.setMinimumWidth(wide * 17 * self.fontMetrics().height())
        self._run()

    def rest(self) -> None:
        super().rest()
        self._timer.stop()
        self.futures = None

    def put_away(self) -> None:
        super().put_away()
        self.session.links = ()

    def _stored(self, change: Change | None) -> Futures | None:
        futures = self.session.blaming.futures
        return futures if futures and futures.change == change else None

    def _suggestion(self, domain: Domain, step: Step) -> int:
        """The entry to offer first. Entry 0 is the agent's own choice."""
        if domain.action_range:
            return 1
        rival = self.session.view.rival
        own = (
            rival is None or rival in step.forbidden or self.session.question.dimension is not None
        )
        action = best_alternative(step) if own else rival
        return 0 if action is None else 1 + action

    def _run(self) -> None:
        if self.shown is None:
            return
        step = self.shown.step
        state, chosen = self.session.hypothetical.state, self.action.currentIndex()
        forced: Action | None = chosen - 1 if chosen else None
        if chosen and isinstance(step.action, tuple):
            typed = [spin.value() for spin in self.values[: len(step.action)]]
            forced = (*typed, *step.action[len(typed) :])
        change, then = self.session.blaming.choice, list[Action]()
        is_chosen = change and state is None and change.name == self.action.currentText()
        self._change = change if is_chosen else None
        if self._change:
            forced, *then = self._change.actions
        for spin in self.values:
            spin.setEnabled(not is_chosen)
        self.futures, self._error = None, ""
        self.channel.cancel()
        links = self.session.links
        if not links and (stored := self._stored(self._change)):
            self._arrived((stored.real, stored.changed))
        if self.session.setup:
            job = self.session.hypothetical.in_sandbox(
                lambda box, real, earlier: (
                    _played(box, links) if links else box.branch(real, earlier, state, forced, then)
                )
            )
            self.channel.start(job, self._arrived)
        self._draw()

    def _failed(self, message: str) -> None:
        self._error = for_the_window(message)
        self._draw()

    def _arrived(self, futures: tuple[Future, Future]) -> None:
        self._stops = sorted(futures[0].scenes.keys() | futures[1].scenes.keys())
        self.slider.setRange(0, len(self._stops) - 1)
        if self.futures is None:
            self._replay()
        self.futures = futures
        self._draw()

    def _replay(self) -> None:
        self.slider.setValue(0)
        if self.shown:
            self._timer.start(round(max(100, 500 * self.shown.domain.step_seconds)))

    def _tick(self) -> None:
        self.slider.setValue(self.slider.value() + 1)
        if self.slider.value() == self.slider.maximum():
            self._timer.stop()

    def _explain(self) -> None:
        """Show the decision at the slider's moment as a what-if, since no recording holds it."""
        self._timer.stop()
        for link, future in zip(self.session.links, self.futures or (), strict=False):
            if link.actions and self.shown:
                index = min(self._stops[self.slider.value()], future.steps - 1)
                self.session.playback.seek(self.shown.episode[: index + 1][-1])
                self.session.hypothetical.visit(link, index)
                return

    def _draw(self) -> None:
        if (shown := self.shown) is None:
            return
        fork, other = self.fork, EDITED if shown.edited else INSTEAD
        names = [link.label for link in self.session.links] or [REAL, other]
        self.session.tracing.lay(self.title, self._lines(fork) if fork else ())
        for side, view in enumerate(self.views):
            if fork is None:
                self.titles[side].setText(names[side])
                waiting = "Playing forward…" * view.isHidden()
                self.verdicts[side].setText((self._error or waiting) if side else "")
                view.show_shot(None, "" if self._error else "Playing forward…")
                continue
            title, future = fork.sides[side]
            self.titles[side].setText(title)
            said = future.summary()  # A link's episode is counted from its start.
            self.verdicts[side].setText(
                said.replace(" from here", "") if self.session.links else said
            )
            since = self._stops[self.slider.value()]
            self.when.setText(capital(moment_words(fork.step, since)))
            view.show_shot(Shot(shown.domain, shown.step, future.scene_at(since), heading=""))

    def _lines(self, fork: Fork) -> list[tuple[str, Signals]]:
        """The futures to lay over the signals. What the recording already holds is left out."""
        played, links = self.session.tracing.signals, self.session.links
        sides = [(name, future.signals) for name, future in fork.sides]
        if links:
            own = [link.seed == fork.step.seed and not link.actions for link in links]
        else:
            real = sides[0][1]
            own = [bool(played and real and real.steps.stop <= played.steps.stop), False]
        lines = [
            (name, one) for (name, one), held in zip(sides, own, strict=True) if one and not held
        ]
        return lines[::-1]
