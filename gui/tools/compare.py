"""Ask a second agent about the same state."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from butfor.core.analysis import comparison
from butfor.core.analysis.comparison import second_opinion
from butfor.core.analysis.what_if import Future, Sandbox
from butfor.core.present.answers import Answer
from butfor.core.present.signals import number_text
from butfor.core.rollout.setup import Setup
from butfor.gui.dialogs import AGENT_FILES, pick_file
from butfor.gui.drawing.painter import Shot
from butfor.gui.panels.stage import ShotView
from butfor.gui.state.session import Session
from butfor.gui.state.workers import Channel
from butfor.gui.tools.tool import Shown, Tool
from butfor.gui.widgets import FAINT, Label, choice, column, fill, for_the_window, row

ANOTHER = "Another file…"


class CompareTool(Tool):
    title, shortcut = "Compare", "A"
    purpose = "Ask a second agent about the same state"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.answer: Answer | None = None
        self.name = ""
        """The second agent's, once it has answered."""
        self.channel = self.new_channel(session.simulation, self._failed)
        self.playing = Channel(session.simulation, self._failed)  # It goes on during play.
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
        self._error = ""
        session.highlighted.connect(self._draw)
        session.playback.moved.connect(self._moved)

    def show_step(self, shown: Shown) -> None:
        setup, question, load = self.session.setup, self.session.question, self._load_other
        assert setup is not None
        names = [name for name in setup.built_in_agents if name != setup.agent.name]
        fill(self.agent, [*names, *map(str, self._files), ANOTHER])
        name, step = self.agent.currentText(), shown.edited or shown.step
        source = name if name in names else Path(name)
        if self.is_new(setup, step, question, name):
            self.answer, self._error = None, ""
            self.channel.cancel()
            if name != ANOTHER:
                # These are read on the worker, and only for an agent that remembers.
                numbers = range(shown.episode.start, shown.number)
                earlier = (shown.recording.step(number).observation for number in numbers)
                self.channel.start(
                    lambda _: second_opinion(load(setup, source), step, question, earlier),
                    self._arrived,
                )
        if name != ANOTHER and (setup.agent, step.seed, name) != self._played:
            self._played = setup.agent, step.seed, name
            self._play(setup, source, step.seed)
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
            self.put_away()

    def put_away(self) -> None:
        super().put_away()
        self.playing.cancel()
        self._played = ()

    def start_over(self) -> None:
        self.put_away()
        self.answer = None
        self._load_other.cache_clear()

    def add_file(self, path: Path) -> None:
        self._files = list(dict.fromkeys([*self._files, path]))
        self.refresh()
        self.agent.setCurrentText(str(path))
        self.refresh()

    def _chosen(self) -> None:
        if self.agent.currentText() == ANOTHER:
            pick_file(self, "Second agent", AGENT_FILES, self.add_file)
        self.refresh()

    def _arrived(self, answer: Answer) -> None:
        self.answer = answer
        self._draw()

    def _failed(self, message: str) -> None:
        self._error = for_the_window(message)
        self._draw()

    def _draw(self) -> None:
        session, shown, theirs = self.session, self.shown, self.answer
        if not (theirs and shown and session.setup):
            waiting = "Choose a second agent." if self.agent.currentText() == ANOTHER else "Asking…"
            self.view.show_shot(None, "" if self._error else waiting)
            self.verdict.setText("" if self._error or not self.view.isHidden() else waiting)
            self.methods.hide()
            self.second.say(self._error)
            return
        theirs = Answer(*theirs.whole, theirs.explanation, session.view)
        source = session.setup.request.agent.source
        source = source if isinstance(source, str | Path) else session.setup.agent.name
        first, self.name = comparison.told_apart(source, self.agent.currentText())
        ours, step = shown.edited or shown.step, theirs.step
        self.verdict.setText(comparison.agreement(first, ours, self.name, theirs))
        self.second.say(f"{self.name}: {theirs.headline} {theirs.but_for}".strip())
        self.methods.say(comparison.top_causes_by_method(session.answer) if session.answer else "")
        heading = f"{self.name}: {theirs.domain.action_name(step.action)}"
        self.view.show_shot(
            Shot(theirs.domain, step, step.scene, theirs, False, session.highlight, heading=heading)
        )
