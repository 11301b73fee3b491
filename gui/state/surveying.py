"""Collects the states that explanations compare against, while the window plays and explains."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from butfor.core.environments.simulator import Simulator
from butfor.core.rollout.background import growing
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import Setup, prepare
from butfor.gui.state.workers import Channel, Worker, in_turns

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
        self.worker = Worker("survey")
        self._channel, self._others_wait = Channel(self.worker, self.failed.emit), others_wait
        self._count = self._wanted = 0

    @property
    def progress(self) -> str:
        if not self._channel.busy:
            return ""
        return f"Collecting the background: {self._count:,} of {self._wanted:,} visited states."

    def use(self, setup: Setup | None) -> None:
        """Stop the present survey, and start another if `setup` is thin."""
        self._channel.cancel()
        if setup and setup.thin:
            self._count, self._wanted = len(setup.visited), setup.full_size
            turns = in_turns(_survey(setup), _TURN_SECONDS, lambda found: isinstance(found, Setup))
            self._channel.start(lambda _: turns, self._arrived, self.counted.emit, paced=True)

    def _arrived(self, found: Setup | int) -> None:
        if isinstance(found, Setup):
            self.grown.emit(found)
        elif found > self._count:
            self._count = found
            self.counted.emit()
        self._channel.resume(_REST_MILLISECONDS if self._others_wait() else None)


def _survey(setup: Setup) -> Iterator[Setup | int]:
    """Visit states in a second environment. Yields their count, and ever fuller set-ups."""
    for found in growing(setup, setup.request.spec.start()):
        if isinstance(found, Setup):
            _ = found.visited_scores  # worked out here, so that play need not stop for them
        yield found
