"""Ask a second agent about the same state."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from butfor.core.analysis import comparison
from butfor.core.analysis.what_if import Future, Sandbox
from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.present.answers import Answer
from butfor.core.present.reports import Text
from butfor.core.present.signals import number_text
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Step
from butfor.gui.dialogs import AGENT_FILES, pick_file
from butfor.gui.drawing.painter import Shot
from butfor.gui.panels.stage import ShotView
from butfor.gui.state.session import Session
from butfor.gui.state.workers import Channel
from butfor.gui.tools.tool import Tool
from butfor.gui.widgets import FAINT, Label, choice, column, fill, row, without_flags

ANOTHER = "Another file…"


class CompareTool(Tool):
    title, shortcut = "Compare", "A"
    purpose = "Ask a second agent about the same state"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.answer: Answer | None = None
        self.name = ""
        """The second agent's, once it has answered."""
        self.channel = Channel(session.simulation, self._failed)
        self.playing = Channel(session.simulation, self._failed)
        self._played: tuple[object, ...] = ()
        self.agent = choice("Second agent", "Who else to ask", self._chosen)
        self.verdict, self.second = Label(bold=True), Label()
        self.view, self.methods = ShotView("The second agent's answer"), Label(role=FAINT)
        head = row(Label("Also ask", FAINT, wrap=False), self.agent, (self.verdict, 1))
        self.body.setLayout(
            column(head, (self.view, 99), self.second, self.methods, None, margin=8)
        )
        self.setFocusProxy(self.agent)
        self._files: list[Path] = []
        self._load_other = lru_cache(maxsize=1)(comparison.second_agent)
        self._subject: tuple[object, ...] | None = None
        self._error = ""
        session.highlighted.connect(self._draw)
        session.playback.moved.connect(self._moved)

    def show_step(self, domain: Domain, step: Step) -> None:
        setup, question = self.session.setup, self.session.explaining.question
        step = self.session.hypothetical.step or step
        assert setup is not None
        names = [name for name in setup.built_in_agents if name != setup.agent.name]
        fill(self.agent, [*names, *map(str, self._files), ANOTHER])
        name = self.agent.currentText()
        if (setup, step, question, name) != self._subject:
            self._subject, self.answer, self._error = (setup, step, question, name), None, ""

            source, load = name if name in names else Path(name), self._load_other
            self.channel.cancel()
            if name != ANOTHER:
                ask, earlier = comparison.second_opinion, self._earlier_observations()
                self.channel.start(
                    lambda _: ask(load(setup, source), step, question, earlier), self._arrived
                )
        if name != ANOTHER and (setup.agent, step.seed, name) != self._played:
            self._played = setup.agent, step.seed, name
            self._play(setup, name if name in names else Path(name), step.seed)
        self.view.setVisible(bool(step.scene.picture or step.sight))
        self._draw()

    def _play(self, setup: Setup, source: str | Path, seed: int) -> None:
        """Lay the second agent's own episode from the same seed over the signals."""
        load, tracing = self._load_other, self.session.tracing

        def episode(_: object) -> Iterator[Future | None]:
            yield from Sandbox(load(setup, source), setup.request.spec.start()).episode(seed)

        def arrived(future: Future) -> None:
            assert future.signals is not None
            earned = number_text(future.returns[0])
            name = f"{Path(source).name}, from the same seed (return {earned})"
            tracing.lay(self.title, [(name, future.signals)])

        tracing.lay(self.title, ())
        self.playing.start(episode, arrived)

    def _moved(self) -> None:
        if not (self.session.step and self.session.step.seed in self._played[1:2]):
            self.playing.cancel()
            self._played = ()

    def put_away(self) -> None:
        super().put_away()
        self.playing.cancel()
        self._played = ()

    def rest(self) -> None:
        self.channel.cancel()
        self._subject = None

    def add_file(self, path: Path) -> None:
        self._files = list(dict.fromkeys([*self._files, path]))
        self.refresh()
        self.agent.setCurrentText(str(path))
        self.refresh()

    def _chosen(self) -> None:
        if self.agent.currentText() == ANOTHER:
            pick_file(self, "Second agent", AGENT_FILES, self.add_file)
        self.refresh()

    def _earlier_observations(self) -> Iterator[Array]:
        """Those of the episode so far. They are read on the worker, and only if it asks."""
        recording, number = self.session.recording, self.session.playback.cursor
        assert recording is not None
        numbers = range(recording.episode(number).start, number)
        return (recording.step(before).observation for before in numbers)

    def _arrived(self, answer: Answer) -> None:
        self.answer = answer
        self._draw()

    def _failed(self, message: str) -> None:
        self._error = without_flags(message)
        self._draw()

    def _draw(self) -> None:
        session, theirs = self.session, self.answer
        if not (theirs and session.step and session.setup):
            waiting = "Choose a second agent." if self.agent.currentText() == ANOTHER else "Asking…"
            self.view.show_shot(None, "" if self._error else waiting)
            self.verdict.setText("" if self._error or not self.view.isHidden() else waiting)
            self.methods.hide()
            self.second.say(self._error)
            return
        theirs = Answer(*theirs.whole, theirs.explanation, session.view)
        source = session.setup.request.agent.source
        source = source if isinstance(source, str | Path) else session.setup.agent.name
        first, name = comparison.told_apart(source, self.agent.currentText())
        self.name = name
        domain, other = theirs.domain, theirs.domain.action_name(theirs.step.action)
        report = comparison.comparison_report(first, session.step, name, theirs, session.answer)
        said = {
            part.role: part.words for part in report.sections[0].parts if isinstance(part, Text)
        }
        self.verdict.setText(said["lead"])
        self.second.say(said["plain"])
        self.methods.say(said.get("faint", ""))
        shot = Shot(domain, theirs.step, theirs.step.scene, theirs, heading=f"{name}: {other}")
        self.view.show_shot(replace(shot, highlight=session.highlight))
