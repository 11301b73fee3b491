"""Explains the step on screen in the background, and holds the latest answer."""

import time
from dataclasses import replace

from PySide6.QtCore import QObject, QTimer, Signal

from butfor.core.attribution.sobol import direction_numbers
from butfor.core.explain.inquiry import Inquiry
from butfor.core.explain.questions import LIVE, OVERVIEW, Budget, Explanation, Question
from butfor.core.present.answers import Answer, View
from butfor.core.recording.recording import Recording
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Step
from butfor.gui.state.workers import Channel, Worker

_REDRAW_MILLISECONDS = 90
_HURRIED_SECONDS, _REST_MILLISECONDS = 0.12, 60
_AFTER_PAINTING_MILLISECONDS = 2
"""A timer of no length can fire before the painting that is already due."""


class Explaining(QObject):
    changed = Signal()
    kept = Signal()
    """An explanation has been stored in the recording."""

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self.question, self.budget, self.view = Question(), LIVE, View()
        self.answer: Answer | None = None
        self.error = ""
        self._channel = Channel(worker, self._failed)
        self._inquiry: Inquiry | None = None
        self._step: Step | None = None
        self._recording: Recording | None = None
        self._number: int | None = None
        self._latest: Explanation | None = None
        self._to_store = False
        self._redraw = QTimer(self, singleShot=True, interval=_REDRAW_MILLISECONDS)
        self._redraw.timeout.connect(self._publish)
        self._last_asked = 0.0
        # Load the Sobol sampler's table now, so that the first pause need not wait for it.
        Channel(worker, self._failed).call(lambda: direction_numbers(1), lambda _: None)

    @property
    def running(self) -> bool:
        return self._channel.busy

    @property
    def can_continue(self) -> bool:
        return self._inquiry is not None and self._latest is not None and not self.running

    def clear(self) -> None:
        self._drop()
        self._publish()

    def explain(
        self, recording: Recording, step: Step, number: int | None, setup: Setup | None
    ) -> None:
        """Without a `setup`, show only stored explanations. An edited step has no `number`."""
        self._drop()
        self._recording, self._step, self._number = recording, step, number
        stored = None if number is None else recording.explanation(number, self.question)
        if setup:
            self._inquiry = Inquiry(setup, step, self.question)
            if stored and stored.thin and stored.thin != self._inquiry.thin:
                stored = None  # the background has grown since
        elif number is not None:
            stored = stored or recording.explanation(number)
        self._latest = stored
        if not (stored and stored.finished and stored.budget != OVERVIEW):
            self._run(self.budget)
        self._publish()

    def glance(self, recording: Recording, step: Step, setup: Setup) -> None:
        """Give a rough answer by one method, quickly enough to keep up with play."""
        self._drop()
        self._recording, self._step = recording, step
        real = self.question.target != "action"
        method = "distributional" if self.view.rival is not None else self.view.method
        question = self.question if real else replace(self.question, methods=(method,))
        self._channel.start(Inquiry(setup, step, question).glance, self._arrived)
        self._publish()

    def set_view(self, view: View) -> None:
        self.view = view
        self._publish()

    def set_budget(self, budget: Budget) -> None:
        self.budget = budget
        self._run(budget)

    def interrupt(self) -> None:
        self._channel.cancel()

    def stop(self) -> None:
        self._channel.cancel()
        if self._latest:
            self._latest, self._to_store = replace(self._latest, finished=True), True
        self._ended()

    def go_on(self) -> None:
        self._run(Budget(seconds=self.budget.seconds or LIVE.seconds))
        self._publish()

    def _run(self, budget: Budget) -> None:
        inquiry, earlier = self._inquiry, self._latest
        if inquiry:
            budget = replace(budget, settle=budget.settle and self.view.top_k)
            self._channel.start(
                lambda stop: inquiry.run(budget, stop, noise=True, after=earlier),
                self._arrived,
                self._ended,
                paced=True,
                suspended=True,
            )
            # Painting takes twice as long beside a busy worker, so the step is painted first.
            # In a drag or a run of seeks, nothing is begun until the hand has come to rest.
            hurried = time.monotonic() - self._last_asked < _HURRIED_SECONDS
            self._last_asked = time.monotonic()
            self._channel.resume(_REST_MILLISECONDS * (hurried or self._number is None))

    def _arrived(self, explanation: Explanation) -> None:
        self._latest, self._to_store = explanation, True
        if self.answer is None:
            self._publish()
        elif not self._redraw.isActive():
            self._redraw.start()
        self._channel.stop_pacing()
        self._channel.resume(_AFTER_PAINTING_MILLISECONDS)

    def _failed(self, message: str) -> None:
        self.error = message
        self._publish()

    def _ended(self) -> None:
        self._keep()
        self._publish()

    def _keep(self) -> None:
        if self._to_store and self._latest and self._recording and self._number is not None:
            self._recording.keep(self._number, self._latest)
            self.kept.emit()
        self._to_store = False

    def _drop(self) -> None:
        self._channel.cancel()
        self._keep()
        self._inquiry = self._latest = self._step = self._number = self._recording = None
        self.error = ""

    def _publish(self) -> None:
        self._redraw.stop()
        self.answer = None
        if self._latest and self._step and self._recording is not None:
            self.answer = Answer(self._recording.domain, self._step, self._latest, self.view)
        self.changed.emit()
