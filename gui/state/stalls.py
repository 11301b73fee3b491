"""Says when a worker is waiting for an agent or an environment, and frees it if that has hung."""

import time
from collections.abc import Iterable

from PySide6.QtCore import QObject, QTimer, Signal

from butfor.core.rollout.parallel import playing
from butfor.core.user_code.stalls import LOOK_SECONDS, Stall, Watch
from butfor.gui.state.workers import Worker


def _watch(worker: Worker) -> Watch:
    """A banner interrupts more than a line of text does, so one slow call is not enough."""
    return Watch(worker.thread_now, slow_calls=3)


class Stalls(QObject):
    changed = Signal()
    gave_up = Signal()
    """The simulation was left in its hung or slow work, so the run that it played cannot go on."""

    def __init__(self, simulation: Worker, others: Iterable[Worker]) -> None:
        super().__init__()
        self.stall: Stall | None = None
        """A hang while it lasts. Otherwise the first slowness of this run."""
        self._slow: Stall | None = None
        self._simulation, self._moved_on = simulation, 0.0
        self._watches = {worker: _watch(worker) for worker in (simulation, *others)}
        self._hung: dict[Worker, Stall] = {}
        self._timer = QTimer(self, interval=round(1000 * LOOK_SECONDS))
        self._timer.timeout.connect(self._look)
        self._timer.start()

    def move_on(self) -> None:
        """The user has asked for something else, which must not wait behind the present calls."""
        self._moved_on, self._slow = time.monotonic(), None

    def stop(self) -> None:
        self._timer.stop()

    def is_hung(self, worker: Worker) -> bool:
        return worker in self._hung

    def _look(self) -> None:
        self._hung = {}
        for worker, watch in self._watches.items():
            stall, simulating = watch.look(), worker is self._simulation
            if stall is None or not (stall.hung or simulating):
                continue
            # An environment serves one call at a time, so its jobs wait until the user moves on.
            left = worker.turn_began < self._moved_on
            if left or (not simulating and worker.keeps_a_job_waiting):
                if simulating:
                    self.gave_up.emit()
                worker.replace_thread()
                self._watches[worker] = _watch(worker)
            elif stall.hung:
                seed = f" It is playing {name}." if (name := playing.get(worker.thread_now)) else ""
                self._hung[worker] = stall._replace(text=stall.text + seed)
            else:
                self._slow = self._slow or stall
        if (worst := next(iter(self._hung.values()), self._slow)) != self.stall:
            self.stall = worst
            self.changed.emit()
