"""What the window shows, with no widgets: a recording, the cursor, an edit and an answer.

Changes flow one way. A key moves `playback`, the session hands the new step to `explaining`, and
the widgets redraw from `shot()` and `answer` when they are signalled. Widgets read the session's
attributes, and change them only through its methods.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from butfor.core.agents.spec import Undecided
from butfor.core.analysis.blame.futures import Told
from butfor.core.environments.domain import Domain
from butfor.core.environments.simulator import Simulator
from butfor.core.errors import ButforError
from butfor.core.explain.questions import Question
from butfor.core.present.answers import Answer, View
from butfor.core.present.privacy import base_name
from butfor.core.present.reports import Link
from butfor.core.recording.header import Header
from butfor.core.recording.recorded_agent import attach
from butfor.core.recording.recorded_blame import first_failure
from butfor.core.recording.recording import Recording
from butfor.core.rollout.request import Request
from butfor.core.rollout.resolving import resolved
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Box, Moment, Step
from butfor.gui.drawing.painter import Shot
from butfor.gui.drawing.signals import Traces
from butfor.gui.state.auditing import Auditing
from butfor.gui.state.blaming import Blaming
from butfor.gui.state.document import Document
from butfor.gui.state.explaining import Explaining
from butfor.gui.state.hypothetical import Hypothetical
from butfor.gui.state.memory import freeze_libraries, loading_libraries
from butfor.gui.state.names import Names
from butfor.gui.state.playback import Playback
from butfor.gui.state.scratch import Scratch
from butfor.gui.state.stalls import Stalls
from butfor.gui.state.surveying import Loaded, Surveying, prepare_quickly
from butfor.gui.state.tracing import Tracing
from butfor.gui.state.workers import Channel, Worker

_STUCK_SECONDS = 3


def _takes_same_questions(old: Domain, new: Domain) -> bool:
    """A question names features, values and actions. That of a picture may fit no other."""
    if old.title != new.title or old.grid != new.grid or "pictures" in (old.kind, new.kind):
        return False
    names = [[feature.name for feature in domain.features] for domain in (old, new)]
    return names[0] == names[1] and old.actions == new.actions


def _finished_episode(recording: Recording, seed: int) -> range | None:
    """The latest episode with this seed that was played from its start to a failure or its end."""
    summary = recording.summary
    for place in reversed(((summary["seed"] == seed) & (summary["step"] == 0)).nonzero()[0]):
        episode = recording.episode(recording.first + int(place))
        ended = summary["moments"][episode[-1] - recording.first] & Moment.ENDING
        if ended or first_failure(recording, episode) is not None:
            return episode
    return None


class Session(QObject):
    opened = Signal()
    """A recording or an agent has been loaded."""
    changed = Signal()
    """The step, the edit, the answer or the view has changed."""
    highlighted = Signal()
    annotated = Signal()
    failed = Signal(str)
    undecided = Signal(object, object)
    """An `Undecided` about the agent, and a function that loads it again with an answer."""
    renamed = Signal()
    linked = Signal()
    """`links` have been opened, to be played side by side."""

    def __init__(self) -> None:
        super().__init__()
        self.simulation, self.background = Worker("simulation"), Worker("background")
        self.explanation, self.disk = Worker("explanation"), Worker("files", one_at_a_time=True)
        self.document, self.playback = Document(self.disk), Playback(self.simulation)
        self.hypothetical = Hypothetical(self.playback, self.simulation)
        self.explaining = Explaining(self.explanation)
        self.blaming = Blaming(self.playback, self.hypothetical, self.background, self.simulation)
        self.blaming.chosen.connect(self._ask_why_not)
        self.blaming.changed.connect(self._lay_blame)
        self.tracing = Tracing(self.playback, self.background)
        self.names = Names()
        self.links: tuple[Link, ...] = ()
        self.jobs: int | None = None
        """How many processes a long analysis may use. None leaves that to it."""
        self.auditing = Auditing(self.document, self.background)
        self.auditing.failed.connect(self.failed)
        self.opened.connect(self._tell_audit)
        self.renamed.connect(self._tell_audit)
        self.surveying = Surveying(lambda: self.explaining.running or self.playback.waiting)
        self.surveying.failed.connect(self.failed)
        self.surveying.grown.connect(self._background_grew)
        self.setup: Setup | None = None
        self.loading = self.highlight = ""
        self.show_example = self.overlay_in_play = self.touring = False
        self._loader = Channel(self.simulation, self._load_failed)
        self._others = self.explanation, self.background, self.surveying.worker
        self.stalls = Stalls(self.simulation, (*self._others, self.auditing.worker))
        self.stalls.gave_up.connect(self.playback.end_live_play)
        self.playback.moved.connect(self._moved)
        # During a drag, explaining the old state would only delay the decision in the new one.
        self.hypothetical.edited.connect(self.explaining.interrupt)
        self.hypothetical.changed.connect(self.ask)
        for part in (self.playback, self.hypothetical, self.document, self.blaming, self.tracing):
            part.failed.connect(self.failed)
        self.explaining.changed.connect(self.changed)
        self.document.changed.connect(self.annotated)
        self.document.status_changed.connect(self._pause_unless_written)

    @property
    def recording(self) -> Recording | None:
        return self.playback.recording

    @property
    def domain(self) -> Domain | None:
        return None if self.recording is None else self.recording.domain

    @property
    def warnings(self) -> tuple[str, ...]:
        """The recording's warnings, and any more of an agent that was loaded for it."""
        recorded = () if self.recording is None else self.recording.header.warnings
        return tuple(dict.fromkeys([*recorded, *(self.setup.warnings if self.setup else ())]))

    @property
    def step(self) -> Step | None:
        return self.hypothetical.step or self.playback.step

    @property
    def answer(self) -> Answer | None:
        return self.explaining.answer

    @property
    def view(self) -> View:
        return self.explaining.view

    @property
    def question(self) -> Question:
        return self.explaining.question

    @property
    def told(self) -> Told | None:
        """The blame, if it is what to say first about the step on screen."""
        blaming, hidden = self.blaming, self.playback.playing and not self.touring
        if hidden or self.hypothetical.state is not None or not blaming.leads(self.view.rival):
            return None
        assert blaming.found is not None
        assert blaming.episode is not None
        futures = blaming.futures
        begin_here = futures and blaming.episode.start + futures.change.step == self.playback.cursor
        return Told(blaming.found, futures if begin_here else None)

    def shot(self) -> Shot | None:
        """What the painter should draw now."""
        step, domain, imagined = self.step, self.domain, self.hypothetical.step
        if step is None or domain is None:
            return None
        scene = imagined.scene if imagined else self.playback.scene
        at_decision = scene is step.scene
        tracks = at_decision or (self.overlay_in_play and not self.touring and scene in step.motion)
        answer, example = self.answer if tracks else None, self.show_example and at_decision
        shot = Shot(domain, step, scene, answer, example, self.highlight, imagined is not None)
        signals, others = self.tracing.signals, self.tracing.others
        return replace(shot, boxes=self.question.boxes, signals=signals, others=others)

    def traces(self) -> Traces | None:
        """What the strips and the path should draw now."""
        shot, cursor = self.shot(), self.playback.cursor
        if shot is None or (traces := shot.traces) is None:
            return None
        marks = next(iter(self.blaming.marks(range(cursor, cursor + 1)).items()), None)
        here = marks and marks[0] == cursor - shot.step.index
        chance = marks[1].last_chance if marks and here else None
        return replace(traces, cursor=shot.step.index, answer=self.answer, last_chance=chance)

    def start(
        self,
        request: Request,
        seed: int,
        ready: Loaded | None = None,
        then: Callable[[], object] = lambda: None,
    ) -> None:
        """Load in the background, then play. The old run stays open unless loading succeeds."""

        def load() -> tuple[Setup, Simulator, Header]:
            setup, simulator = prepare_quickly(request if ready else resolved(request), ready)
            return setup, simulator, Header.of(setup)

        def loaded(made: tuple[Setup, Simulator, Header]) -> None:
            self.play(*made, seed=seed)
            if self.setup is made[0]:
                then()

        def again(**answer: Any) -> None:
            self.start(request.with_agent(**answer), seed, then=then)

        self.playback.set_playing(False)
        self._load(base_name(request.spec.name), load, loaded, again)

    def play(self, setup: Setup, simulator: Simulator, header: Header, *, seed: int) -> None:
        self.blaming.close()
        self.explaining.clear()
        try:
            recording = self.document.new(header)
        except OSError as error:
            self._load_failed(f"No history can be kept in {error.filename}: {error.strerror}.")
        else:
            self._show(recording, (setup, simulator), seed)

    def replay(
        self, recording: Recording, read_only: bool = False, recovered: Scratch | None = None
    ) -> None:
        self.blaming.close()
        self.explaining.clear()
        self.document.open(recording, read_only, recovered)
        self._show(recording, None, 0)

    def attach(self, agent: str | None, **options: Any) -> None:
        """Load the agent of a replay, so that more of its steps can be explained."""

        def attached(setup: Setup) -> None:
            self.setup, self.loading = setup, ""
            self.hypothetical.use(setup)
            self.surveying.use(setup)
            self.ask()
            self.opened.emit()
            if self.blaming.episode:
                self.blaming.open(self.blaming.episode)

        if self.recording is not None:
            load = partial(attach, self.recording.header, agent, **options)
            self._load("the agent", load, attached, partial(self.attach, agent, **options))

    def ask(self) -> None:
        """Explain the step on screen: fully when paused, and roughly or not at all in play."""
        playback, recording, step = self.playback, self.recording, self.step
        if recording is None or step is None or self.loading:
            self.explaining.clear()
        elif playback.playing and self.overlay_in_play and self.setup and not self.touring:
            self.explaining.glance(recording, step, self.setup)
        elif playback.playing and not (self.touring or self.overlay_in_play):
            self.explaining.clear()
        else:
            number = None if self.hypothetical.step else playback.cursor
            setup = None if playback.playing or self.hypothetical.behind else self.setup
            try:
                self.explaining.explain(recording, step, number, setup)
            except ButforError as error:
                self.explaining.clear()
                self.failed.emit(str(error))

    def ask_blame(self) -> None:
        """Ask why the episode on screen failed. If that is known, go to its last chance."""
        recording, playback, blaming = self.recording, self.playback, self.blaming
        if recording is None or playback.step is None:
            return
        if blaming.here and blaming.quoted:
            blaming.choose(blaming.quoted)
            return
        episode = recording.episode(playback.cursor)
        failure = first_failure(recording, episode)
        playing_it = playback.live and episode.stop == recording.end
        if failure is None and playing_it and not recording.step(episode[-1]).ending:
            playback.rush(self.ask_blame)
            return
        playback.seek(episode[-1] if failure is None else failure)
        if not blaming.here:
            blaming.open(episode)

    def show_blame(self, seed: int | None = None, episode: range | None = None) -> None:
        """Pause at an episode's last chance, with its blame shown.

        Give an `episode` of the recording, or a `seed` for the present agent to play.
        """
        if seed is not None:
            self._with_episode(seed, None, partial(self.show_blame, None))
        elif episode and self.recording is not None:
            failure = first_failure(self.recording, episode)
            self.playback.seek(episode[-1] if failure is None else failure)
            self.blaming.open(episode, go_to_it=True)

    def open_link(self, link: Link, request: Request | None = None) -> None:
        """Pause at a report's episode, after loading any other `request` that plays it.

        The recording holds only the agent's own play. Episodes with forced actions, and those that
        are to be seen side by side, are laid over it.
        """
        own = Link("The agent's own play", link.seed)
        pair = link.sides if link.beside else (own, *link.sides) if link.actions else ()

        def show(episode: range) -> None:
            self.blaming.close()
            self.playback.seek(episode[min(link.step or 0, len(episode) - 1)])
            self.links = pair
            if pair:
                self.linked.emit()

        if request:
            self.start(request, link.seed, then=partial(self.open_link, link))
        elif link.step is None and not pair:
            self.show_blame(link.seed)
        else:
            self._with_episode(link.seed, link.step or 0, show)

    def _with_episode(self, seed: int, step: int | None, then: Callable[[range], object]) -> None:
        """Find the seed's episode in the recording, or else play it, at least to `step`."""
        recording, playback, setup = self.recording, self.playback, self.setup
        if recording is None:
            return
        episode = _finished_episode(recording, seed)
        if episode and (len(episode) > (step or 0) or not setup):
            then(episode)
        elif playback.live:
            playback.rush(lambda: then(recording.episode(playback.cursor)), seed, step)
        elif setup:

            def loaded(simulator: Simulator) -> None:
                self.play(setup, simulator, Header.of(setup), seed=seed)
                if playback.live:
                    self._with_episode(seed, step, then)

            self._load(base_name(setup.request.spec.name), setup.request.spec.start, loaded)
        else:
            self.failed.emit(f"Seed {seed} is not in this recording. Load the agent to play it.")

    @property
    def can_rename(self) -> bool:
        """Only a plain environment can be. A known one has its names built into its sentences."""
        return self.domain is not None and self.domain.kind == Domain.kind

    def rename(self, kind: str, place: int, name: str) -> None:
        if (recording := self.recording) is None or not self.can_rename:
            return
        try:
            self.names.give(recording.domain, kind, place, name)
        except ButforError as error:
            self.failed.emit(str(error))
            return
        self.blaming.close()
        self.explaining.clear()
        self.explaining.question = replace(self.question, groups=(), fixed=())  # They hold names.
        recording.put_domain(self.names.given_to(recording.domain))
        self.tracing.start_over()
        if self.setup:
            self._background_grew(self.setup)
        else:
            self.ask()
        self.renamed.emit()

    def described_by(self, path: Path) -> None:
        """Use a saved description, so that analyses in other environments get its names."""
        if (setup := self.setup) and not setup.request.spec.description:
            spec = replace(setup.request.spec, description=str(path))
            self._background_grew(replace(setup, request=replace(setup.request, spec=spec)))
            self._tell_audit()

    def set_question(self, question: Question) -> None:
        self.explaining.question = question
        self.ask()

    def set_boxes(self, boxes: tuple[Box, ...]) -> None:
        self.set_question(replace(self.question, boxes=boxes))

    def look(self, **changes: Any) -> None:
        self.explaining.set_view(replace(self.view, **changes))

    def set_highlight(self, name: str) -> None:
        if name != self.highlight:
            self.highlight = name
            self.highlighted.emit()

    def set_show_example(self, show: bool) -> None:
        self.show_example = show
        self.changed.emit()

    def toggle_overlay_in_play(self) -> None:
        self.overlay_in_play = not self.overlay_in_play
        if self.playback.playing:
            self.ask()

    def set_touring(self, touring: bool) -> None:
        self.touring = touring
        self.ask()

    def shut_down(self) -> None:
        """Cancel all work without waiting. Call `join` after the event loop has ended."""
        self.playback.set_playing(False)
        self.explaining.clear()
        self.blaming.close()
        self.stalls.stop()
        self.document.close()
        for worker in (self.simulation, *self._others, self.auditing.worker, self.disk):
            worker.stop()

    def join(self) -> None:
        for worker in (self.simulation, *self._others):
            # A user's policy or environment may never return.
            worker.join(0 if self.stalls.is_hung(worker) else _STUCK_SECONDS)
        self.auditing.join(_STUCK_SECONDS)
        self.disk.join()

    def _tell_audit(self) -> None:
        if self.recording is not None:
            self.auditing.use(self.recording, self.setup)

    def _load(
        self,
        what: str,
        load: Callable[[], Any],
        loaded: Callable[[Any], object],
        again: Callable[..., object] | None = None,
    ) -> None:
        def attempt() -> Any:
            try:
                with loading_libraries():
                    return load()
            except Undecided as question:
                return question.with_traceback(None)

        def arrived(result: Any) -> None:
            if isinstance(result, Undecided):
                self._load_failed("")
                self.undecided.emit(result, again)
            else:
                loaded(result)

        self.loading = f"Loading {what}…"
        self.stalls.move_on()
        self._loader.call(attempt, arrived)
        self.ask()

    def _load_failed(self, message: str) -> None:
        self.loading = ""
        self.ask()
        self.opened.emit()
        if message:
            self.failed.emit(message)

    def _show(self, recording: Recording, live: tuple[Setup, Simulator] | None, seed: int) -> None:
        self._loader.cancel()
        self.stalls.move_on()
        self.setup, self.loading, self.links = live[0] if live else None, "", ()
        self.names = Names()
        self.hypothetical.use(self.setup)
        self.surveying.use(self.setup)
        fits = self.domain is not None and _takes_same_questions(self.domain, recording.domain)
        solved = self.setup and self.setup.agent.solved
        if not fits or (self.question.causes == "world" and not solved):
            self.explaining.question = Question()
        freeze_libraries()
        self.playback.open(recording, live, seed)
        self.opened.emit()

    def _background_grew(self, setup: Setup) -> None:
        if (recording := self.recording) is not None:
            if (domain := self.names.given_to(setup.domain)) is not setup.domain:
                setup = replace(setup, domain=domain)
            self.setup = setup
            recording.put_background(setup)
            self.playback.update_setup(setup)
            self.hypothetical.update_setup(setup)
            self.ask()

    def _moved(self) -> None:
        self.hypothetical.forget()
        self.tracing.follow()
        self._lay_blame()
        step = self.playback.step
        if self.links and not (step and step.seed == self.links[0].seed):
            self.links = ()
        self.show_example = False
        self.explaining.view = replace(self.view, rival=None)
        self.ask()
        if self.explaining.running:
            self.playback.make_way()

    def _lay_blame(self) -> None:
        futures, domain = self.blaming.futures, self.domain
        sides = futures.sides(domain)[1:] if futures and domain and self.blaming.here else []
        self.tracing.lay("blame", [(name, one.signals) for name, one in sides if one.signals])

    def _ask_why_not(self) -> None:
        choice = self.blaming.choice
        self.look(rival=choice.rival if choice and self.question.dimension is None else None)

    def _pause_unless_written(self) -> None:
        if self.document.losing_steps:
            self.playback.set_playing(False)
