"""Grows a thin background into a full one while the window goes on playing and explaining."""

import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from butfor.core.environments.simulator import Simulator
from butfor.core.rollout.background import growing
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import Setup, prepare
from butfor.gui.state.workers import Channel, Worker

if TYPE_CHECKING:  # it loads Gymnasium, which replay must not
    from butfor.core.agents.agent import Agent

HEAD_START_SECONDS = 0.3
_TURN_SECONDS = 0.04
_REST_MILLISECONDS = 160


Loaded = tuple[Simulator, "Agent"]


def prepare_quickly(request: Request, loaded: Loaded | None) -> tuple[Setup, Simulator]:
    """A quick world gets its full background at once. Any other starts with a thin one."""
    simulator, agent = loaded or (request.spec.start(), None)
    return prepare(request, simulator, patience=HEAD_START_SECONDS, agent=agent), simulator


class Surveying(QObject):
    grown = Signal(object)
    """A set-up with more visited states."""
    counted = Signal()
    failed = Signal(str)

    def __init__(self, others_wait: Callable[[], bool]) -> None:
        """While `others_wait`, the survey takes only a short turn now and then."""
        super().__init__()
        self.workers: list[Worker] = []
        """One for each survey, so that an environment that hangs holds up no later one."""
        self._channel: Channel | None = None
        self._others_wait = others_wait
        self._count = self._wanted = 0
        self._rest = QTimer(self, singleShot=True, interval=_REST_MILLISECONDS)
        self._rest.timeout.connect(self._resume)

    @property
    def progress(self) -> str:
        if not (self._channel and self._channel.busy):
            return ""
        return f"Collecting the background: {self._count:,} of {self._wanted:,} visited states."

    def use(self, setup: Setup | None) -> None:
        """Stop the present survey, and start another if `setup` is thin."""
        if self._channel:
            self.workers[-1].stop()
            self._channel = None
        if setup and setup.thin:
            self._count, self._wanted = len(setup.visited), setup.full_size
            running = [worker for worker in self.workers if worker.thread_now.is_alive()]
            self.workers = [*running, Worker("survey")]
            self._channel = Channel(self.workers[-1], self.failed.emit)
            ended = self.counted.emit
            self._channel.start(lambda _: _turns(setup), self._arrived, ended, paced=True)

    def _resume(self) -> None:
        if self._channel:
            self._channel.resume()

    def _arrived(self, found: Setup | int) -> None:
        if isinstance(found, Setup):
            self.grown.emit(found)
        elif found > self._count:
            self._count = found
            self.counted.emit()
        if self._others_wait():
            self._rest.start()
        else:
            self._resume()


def _turns(setup: Setup) -> Iterator[Setup | int | None]:
    """Surveys in an environment of its own, and reports only at the end of each turn."""
    started = time.monotonic()
    for found in growing(setup, setup.request.spec.start()):
        if isinstance(found, Setup):
            _ = found.visited_scores  # worked out here, so that play need not stop for them
        elif time.monotonic() - started < _TURN_SECONDS:
            yield None
            continue
        yield found
        started = time.monotonic()
