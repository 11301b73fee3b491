"""Diagnoses and audits the window's agent in the background, and holds what has been found."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from butfor.core.analysis.audit.charts import audit_report
from butfor.core.analysis.audit.findings import Audit, Group
from butfor.core.environments.domain import Domain
from butfor.core.present.privacy import base_name
from butfor.core.present.reports import Report
from butfor.core.recording import codec
from butfor.core.recording.header import AUDIT
from butfor.core.recording.recorded_audit import stored_audit
from butfor.core.recording.recording import Recording
from butfor.core.rollout.processes import kill_workers
from butfor.core.rollout.resolving import resolved, with_other_agent
from butfor.core.rollout.setup import Setup
from butfor.gui.state.document import Document
from butfor.gui.state.workers import Channel, Worker

if TYPE_CHECKING:  # it loads Gymnasium, which replay must not
    from butfor.core.analysis.audit.auditor import Auditor
    from butfor.core.analysis.diagnosis.findings import Diagnosis

_GRACE_SECONDS = 0.5
_PLAYING = "Playing episodes"

Task = Callable[["Auditor"], Iterable[Audit | None]]
_News = tuple[Audit, Report, bytes]


class Auditing(QObject):
    changed = Signal()
    reopened = Signal()
    """The recording that has been opened holds an audit."""
    failed = Signal(str)

    def __init__(self, document: Document, reader: Worker) -> None:
        super().__init__()
        self._document = document
        self.worker = Worker("audit")
        self.found: Audit | None = None
        self.report: Report | None = None
        self.jobs: int | None = None
        self.seeds = range(0)
        self._work = Channel(self.worker, self._failed)
        self._reading = Channel(reader, self._failed)
        self._recording: Recording | None = None
        self._setup: Setup | None = None
        self._auditor: list[Auditor] = []
        """Empty until the worker has made it. It is kept so that a stopped audit can go on."""
        self._packed, self._whole_is_stored = b"", False
        self._read_diagnosis: object = None

    @property
    def running(self) -> bool:
        return self._work.busy

    @property
    def in_hand(self) -> bool:
        """Whether the audit was played here, so that it can go on from where it is."""
        return bool(self._auditor)

    @property
    def diagnosed(self) -> bool:
        """Whether a diagnosis has run to its end here. A file's may have been a quick one."""
        diagnosis = self.found.diagnosis if self.found else None
        return bool(diagnosis and not diagnosis["doing"] and diagnosis is not self._read_diagnosis)

    def use(self, recording: Recording, setup: Setup | None) -> None:
        """Keep the audit if the recording or the agent is the same. Otherwise read the file's."""
        same_agent = setup and self._setup and setup.agent is self._setup.agent
        same_recording = recording is self._recording
        self._recording, self._setup = recording, setup
        if same_agent and self._packed and not same_recording:
            if self.in_hand:
                self._document.keep_audit(self._packed)
            else:
                recording.put_packed(AUDIT, self._packed, None)
        elif not (same_agent or same_recording):
            self._work.cancel()
            self.found, self.report, self.seeds, self._auditor = None, None, range(0), []
            self._packed, self._whole_is_stored = b"", False
            self._reading.call(lambda: _news(stored_audit(recording), recording.domain), self._read)
        self.changed.emit()

    def start(self, seeds: range, diagnoses: bool = False) -> None:
        """Continue the present audit if it has these seeds, and otherwise start a new one.

        The diagnosis does not depend on the seeds, so it stays.
        """
        if (setup := self._setup) is None:
            return
        if seeds != self.seeds or self.found is None:
            names = base_name(setup.agent.name), setup.domain.title
            blank = Audit(*names, seeds.start, len(seeds), doing="Getting ready")
            self.found = _with_diagnosis(blank, self.found or blank)
            self.report, self.seeds, self._auditor = self.found.report(), seeds, []
        self.run(lambda auditor: auditor.run(), diagnoses=diagnoses and not self.diagnosed)

    def compare(self, seeds: range, other: str | Path) -> None:
        def against(auditor: "Auditor") -> Iterator[Audit | None]:
            from butfor.core.analysis.audit.api import auditor_for

            request = auditor.setup.request
            theirs = with_other_agent(request, request.agent.played_alike(other))
            auditor.rival = auditor_for(resolved(theirs), seeds, None)
            auditor.found = replace(auditor.found, against=None)
            yield from auditor.run()

        self.start(seeds)
        self.run(against)

    def try_fix(self, group: Group) -> None:
        def fix(auditor: "Auditor") -> Iterator[Audit | None]:
            if auditor.found.doing:
                yield from auditor.run()
            # The groups may have changed since, if the audit had been stopped.
            groups = auditor.found.groups
            yield from auditor.try_fix(next(g for g in groups if group.typical in g.seeds))

        self.run(fix)

    def run(
        self, task: Task, then: Callable[[], object] = lambda: None, diagnoses: bool = False
    ) -> None:
        """Do a task with the auditor, in the place of any other. `then` follows its success."""
        setup, seeds, jobs = self._setup, self.seeds, self.jobs
        made, before = self._auditor, self.found
        if setup is None or before is None:
            return

        def findings() -> Iterator[Audit | None]:
            from butfor.core.analysis.audit.auditor import Auditor

            latest = before
            for fuller in _diagnosed(before, setup) if diagnoses else ():
                latest = fuller or latest
                yield fuller
            if not made:  # only now, as it refuses some mistakes that the diagnosis can name
                made.append(Auditor(setup, setup.request.spec.start(), seeds))
            made[0].jobs, made[0].found = jobs, _with_diagnosis(made[0].found, latest)
            yield from task(made[0])

        def work(_: object) -> Iterator[_News | bool | None]:
            yield from (_news(found, setup.domain) for found in findings())
            yield True

        self._reading.cancel()
        self._work.start(
            work, lambda news: then() if news is True else self._arrived(news), self.changed.emit
        )
        self.changed.emit()

    def stop(self) -> None:
        self._work.cancel()
        self.changed.emit()

    def join(self, seconds: float) -> None:
        """Wait for the stopped worker, which may itself be waiting for other processes."""
        self.worker.join(_GRACE_SECONDS)
        if self.worker.thread_now.is_alive():
            kill_workers()
            self.worker.join(seconds)

    def _arrived(self, news: _News) -> None:
        found, self.report, packed = news
        self.found = found
        # A part of an audit never takes the place of a whole one.
        if (found.rows or found.diagnosis) and not (found.doing and self._whole_is_stored):
            self._packed, self._whole_is_stored = packed, not found.doing
            self._document.keep_audit(packed)
        self.changed.emit()

    def _read(self, news: _News) -> None:
        self.found, self.report, self._packed = news
        self.seeds, self._read_diagnosis = self.found.seeds, self.found.diagnosis
        self._whole_is_stored = not self.found.doing
        self.changed.emit()
        self.reopened.emit()

    def _failed(self, message: str) -> None:
        self.failed.emit(f"The audit stopped. {message}" if self.found else message)


def _with_diagnosis(audit: Audit, source: Audit) -> Audit:
    return replace(audit, diagnosis=source.diagnosis, diagnosis_json=source.diagnosis_json)


def _diagnosed(audit: Audit, setup: Setup) -> Iterator[Audit | None]:
    from butfor.core.analysis.audit.quick_diagnosis import diagnosis_fields
    from butfor.core.analysis.diagnosis.diagnosing import diagnose

    def holding(found: "Diagnosis") -> Audit:
        fields = diagnosis_fields(found, setup.request.spec, quick=False)
        return replace(audit, **fields, doing=found.doing or _PLAYING)

    return (holding(found) if found else None for found in diagnose(setup.request))


def _news(found: Audit | None, domain: Domain) -> _News | None:
    """Charts, and packing 10,000 rows, are too slow for the GUI thread."""
    return (found, audit_report(found, domain), codec.pack(found)) if found else None
