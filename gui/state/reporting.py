"""Runs any analysis in the background, and holds its latest report."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QObject, Signal

from butfor.core.present.reports import Report
from butfor.gui.state.workers import Channel, Worker

Reports = Callable[[], Iterable[Report | None]]
"""Yields ever fuller reports, and None wherever it may be stopped. It runs on a worker."""


class Reporting(QObject):
    changed = Signal()

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self.report: Report | None = None
        self.error = ""
        """Why the analysis broke off, if it did."""
        self._work = Channel(worker, self._failed)

    @property
    def running(self) -> bool:
        return self._work.busy

    def start(self, reports: Reports) -> None:
        """Cancel any analysis that is running, and drop its report."""
        self.report, self.error = None, ""
        self._work.start(lambda _: reports(), self._arrived, self.changed.emit)
        self.changed.emit()

    def stop(self) -> None:
        """Cancel the analysis, and keep its latest report."""
        self._work.cancel()
        self.changed.emit()

    def _arrived(self, report: Report) -> None:
        self.report = report
        self.changed.emit()

    def _failed(self, message: str) -> None:
        self.error = message
