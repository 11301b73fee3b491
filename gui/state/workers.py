"""Threads that run generators, and hand what they yield to the GUI thread.

A job is a generator. It yields its results, and yields None wherever it may be interrupted. Once
it is cancelled, none of its results reach the GUI thread, not even those already on their way.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from butfor.core.errors import in_plain_words
from butfor.core.user_code.luck import abandon_turn

JobFunction = Callable[[Callable[[], bool]], Iterable[Any]]
"""Makes a job's generator. Its argument is a function that says whether the job is cancelled."""
T = TypeVar("T")


def in_turns(
    items: Iterable[T | None], seconds: float, urgent: Callable[[T], bool] = lambda item: False
) -> Iterator[T | bool | None]:
    """End a turn every few `seconds`, with its newest item or else True. Yield None in between."""
    began, newest = time.monotonic(), None
    for item in items:
        newest = newest if item is None else item
        if (item is not None and urgent(item)) or time.monotonic() - began > seconds:
            yield True if newest is None else newest
            began, newest = time.monotonic(), None
        else:
            yield None
    yield newest


@dataclass(eq=False)
class _Job:
    work: JobFunction
    on_result: Callable[[Any], object]
    on_end: Callable[[str], object]
    paced: bool = False
    essential: bool = False
    cancelled: bool = False
    suspended: bool = False
    in_hand: bool = False
    running: Iterator[Any] | None = None

    def is_ready(self) -> bool:
        return not self.in_hand and (self.cancelled or not self.suspended)


class Worker(QObject):
    _delivered = Signal(object)

    def __init__(self, name: str, one_at_a_time: bool = False) -> None:
        """Jobs take turns at each yield, unless they are to run `one_at_a_time`."""
        super().__init__()
        self._one_at_a_time, self._stopping = one_at_a_time, False
        self._jobs: deque[_Job] = deque()
        self._changed = threading.Condition()
        self._delivered.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._name = name
        self.turn_began = 0.0
        """When the thread last took up a job."""
        self._start_thread()

    @property
    def keeps_a_job_waiting(self) -> bool:
        with self._changed:
            return any(job.is_ready() and not job.cancelled for job in self._jobs)

    def replace_thread(self) -> None:
        """Go on in a new thread. The old one ends if its call ever returns."""
        abandon_turn(self.thread_now)
        self._start_thread()

    def _start_thread(self) -> None:
        with self._changed:
            self.thread_now = threading.Thread(target=self._run, name=self._name, daemon=True)
            self.thread_now.start()
            self._changed.notify_all()

    def wake(self, *new_jobs: _Job) -> None:
        """Add any new jobs, and make the thread look for one to run."""
        with self._changed:
            self._jobs.extend(new_jobs)
            self._changed.notify()

    def resume(self, job: _Job) -> None:
        job.suspended = False
        self.wake()

    def stop(self) -> None:
        """Cancel all jobs except the essential ones. The thread ends when those have finished."""
        with self._changed:
            self._stopping = True
            for job in self._jobs:
                job.cancelled |= not job.essential
            self._changed.notify()

    def join(self, seconds: float | None = None) -> None:
        self.thread_now.join(seconds)
        if self.thread_now.is_alive():
            abandon_turn(self.thread_now)

    def _deliver(self, message: tuple[_Job, Callable[[Any], object], Any]) -> None:
        job, receiver, value = message
        if not (job.cancelled or self._stopping):
            receiver(value)

    def _next_job(self) -> _Job | None:
        with self._changed:
            while threading.current_thread() is self.thread_now:
                if job := next(filter(_Job.is_ready, self._jobs), None):
                    job.in_hand, self.turn_began = True, time.monotonic()
                    if not self._one_at_a_time:
                        self._jobs.remove(job)  # it goes to the back of the queue
                        self._jobs.append(job)
                    return job
                if self._stopping:
                    break
                self._changed.wait()
            return None

    def _run(self) -> None:
        while job := self._next_job():
            goes_on = self._advance(job)
            with self._changed:
                job.in_hand = False
                if not goes_on:
                    self._jobs.remove(job)
                self._changed.notify()  # in case another thread has taken this one's place

    def _advance(self, job: _Job) -> bool:
        try:
            if job.cancelled:
                getattr(job.running, "close", lambda: None)()
                return False
            job.running = job.running or iter(job.work(lambda: job.cancelled))
            result = next(job.running)
        except StopIteration:
            self._delivered.emit((job, job.on_end, ""))
            return False
        except BaseException as error:  # users' code may even call exit()
            self._delivered.emit((job, job.on_end, in_plain_words(error)))
            return False
        if result is not None:
            job.suspended |= job.paced
            self._delivered.emit((job, job.on_result, result))
        return True


class Channel:
    """Runs one job at a time on a worker. Starting a job cancels the one before it."""

    def __init__(self, worker: Worker, on_error: Callable[[str], object]) -> None:
        self._worker, self._on_error = worker, on_error
        self._job: _Job | None = None

    @property
    def busy(self) -> bool:
        return self._job is not None

    def start(
        self,
        work: JobFunction,
        on_result: Callable[[Any], object] = lambda result: None,
        on_end: Callable[[], object] = lambda: None,
        *,
        paced: bool = False,
        essential: bool = False,
        suspended: bool = False,
    ) -> None:
        """A `paced` job waits for `resume` after each result. Quit waits for `essential` jobs."""

        def ended(error: str) -> None:
            self._job = None
            if error:
                self._on_error(error)
            on_end()

        self.cancel()
        self._job = _Job(work, on_result, ended, paced, essential, suspended=suspended)
        self._worker.wake(self._job)

    def call(
        self, work: Callable[[], Any], on_result: Callable[[Any], object], essential: bool = False
    ) -> None:
        """Run a plain function as a job."""
        self.start(lambda _: (work(),), on_result, essential=essential)

    def cancel(self) -> None:
        if self._job:
            self._job.cancelled, self._job = True, None
            self._worker.wake()

    def suspend(self) -> None:
        if self._job:
            self._job.suspended = True

    def stop_pacing(self) -> None:
        if self._job:
            self._job.paced = False

    def resume(self, milliseconds: int | None = None) -> None:
        """At once, or from the event loop after so long."""
        if self._job and milliseconds is None:
            self._worker.resume(self._job)
        elif self._job and milliseconds is not None:
            QTimer.singleShot(milliseconds, self._worker, partial(self._worker.resume, self._job))
