"""An edit of the paused state, and the decision that the agent would make there."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from butfor.core.analysis.what_if import Sandbox
from butfor.core.arrays import Array
from butfor.core.present.reports import Link
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Action, Step
from butfor.gui.state.playback import Playback
from butfor.gui.state.workers import Channel, JobFunction, Worker

SandboxWork = Callable[[Sandbox, Step, list[Action]], Iterator[Any]]


class Hypothetical(QObject):
    edited = Signal()
    """An edit has been made, and its decision is on the way."""
    changed = Signal()
    failed = Signal(str)

    def __init__(self, playback: Playback, simulation: Worker) -> None:
        super().__init__()
        self.setup: Setup | None = None
        self.state: Array | None = None
        """The edit, with features in the order that the real step has them."""
        self.step: Step | None = None
        """The decision there. Its rows may be in another order."""
        self._playback, self._channel = playback, Channel(simulation, self.failed.emit)
        self._imagined: Array | None = None
        self._spare: list[Sandbox] = []

    @property
    def busy(self) -> bool:
        return self._channel.busy

    @property
    def behind(self) -> bool:
        """Whether a newer edit is waiting its turn."""
        return self.state is not None and self.state is not self._imagined

    @property
    def values(self) -> Array:
        """The edit, or the real step's state if there is none."""
        assert self._playback.step is not None
        return self._playback.step.state if self.state is None else self.state

    def use(self, setup: Setup | None) -> None:
        self.forget()
        self.setup, self._spare = setup, []

    def update_setup(self, setup: Setup) -> None:
        """Keep the edit, for the same agent with a larger background."""
        self.setup, self._spare = setup, []

    def edit(self, state: Array) -> None:
        if self.setup is None or self._playback.step is None:
            return
        self._playback.set_playing(False)
        if (state == self._playback.step.state).all():
            self.reset()
            return
        self.state = state
        self.edited.emit()
        self._catch_up()

    def visit(self, link: Link, index: int) -> None:
        """Take as the edit a step of an episode that begins with forced actions."""

        def decision(sandbox: Sandbox, real: Step, _: object) -> Iterator[Step | None]:
            for step in sandbox.decision_in(link.seed, link.actions, index):
                yield step and replace(step, seed=real.seed, index=real.index)

        def arrived(step: Step) -> None:
            self.state = self._imagined = step.state
            self._arrived(step)

        self._channel.start(self.in_sandbox(decision), arrived)

    def forget(self) -> None:
        self._channel.cancel()
        self.state = self.step = self._imagined = None

    def reset(self) -> None:
        if self.state is not None:
            self.forget()
            self.changed.emit()

    def in_sandbox(self, work: SandboxWork, number: int | None = None) -> JobFunction:
        """Wrap `work` as a job that gets a spare environment and a step, by default this one."""
        setup, spare, kept = self.setup, self._spare, self._playback.checkpoints
        recording, cursor = self._playback.recording, self._playback.cursor
        assert setup is not None
        assert recording is not None
        step = self._playback.step if number is None else recording.step(number)
        cursor = cursor if number is None else number
        assert step is not None

        def job(_: object) -> Iterator[Any]:
            sandbox = spare.pop() if spare else Sandbox(setup, setup.request.spec.start(), kept)
            try:
                yield from work(sandbox, step, recording.actions_before(cursor))
            finally:
                spare.append(sandbox)

        return job

    def warm_up(self) -> None:
        """Have the environment ready at this step before the first edit comes."""
        if self.setup and self._playback.step and not self.busy:
            self._channel.start(self.in_sandbox(Sandbox.visit), on_end=self._catch_up)

    def _catch_up(self) -> None:
        """Edits can come faster than answers. Finish the current one, then skip to the newest."""
        state = self.state
        if self.busy or state is None or state is self._imagined:
            return
        self._imagined = state
        job = self.in_sandbox(lambda sandbox, step, earlier: sandbox.imagine(step, earlier, state))
        self._channel.start(job, self._arrived, self._catch_up)

    def _arrived(self, step: Step) -> None:
        self.step = step
        self.changed.emit()
