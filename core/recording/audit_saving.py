"""Runs an audit into a recording: its summaries as they come, and then its typical episodes."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from butfor.core.analysis.audit.auditor import Auditor, OutOfDate, Progress
from butfor.core.analysis.audit.episode_summaries import Summary
from butfor.core.analysis.audit.findings import Audit
from butfor.core.analysis.blame.investigation import Investigation
from butfor.core.analysis.what_if import LONG_EPISODE
from butfor.core.environments.simulator import Simulator
from butfor.core.errors import ButforError
from butfor.core.files import check_free
from butfor.core.recording import changes, codec
from butfor.core.recording.format import creating, is_recording
from butfor.core.recording.header import AUDIT, WHOLE_RUN, Header, PackedResult
from butfor.core.recording.recorded_audit import episode_with, store_audit, stored_audit
from butfor.core.recording.recorded_blame import store_findings, stored_blame
from butfor.core.recording.recording import Recording
from butfor.core.recording.writer import Writer
from butfor.core.rollout.playing import play
from butfor.core.rollout.setup import Setup

_BATCH_SECONDS, _BATCH_SUMMARIES = 1.0, 500


@dataclass(frozen=True, eq=False)
class _Batch:
    reports: tuple[Summary, ...]
    """The field keeps the name under which it is stored."""


def save_audit(auditor: Auditor, path: Path, overwrite: bool = False) -> Progress:
    """Run an audit into a file, or go on with the same audit if the file holds part of it.

    It yields what `Auditor.run` does. The auditor may have run already, in part or in whole.
    """
    header = Header.of(auditor.setup)
    if overwrite or not is_recording(path):
        with creating(path, codec.pack_header(header, path), overwrite) as database:
            plan = PackedResult(
                AUDIT, WHOLE_RUN, WHOLE_RUN, codec.pack(auditor.announce("Playing episodes"))
            )
            changes.put_result(plan, database)
    check_free(path, overwrite=True)
    with closing(Recording.open(path)) as recording:
        batches = _StoredSummaries(recording)
        if other := (yield from _difference(recording, batches, header, auditor)):
            raise ButforError(
                f"{path} already exists, and holds {other}. Choose another name, or add --force."
            )
        stored = stored_audit(recording)
        assert stored is not None
        auditor.inherit(stored, batches.summaries)
        recording.writer = writer = Writer(path)
        try:
            for found in auditor.run():
                batches.store(auditor, at_once=found is not None)
                if found and not found.doing:
                    break
                if found and stored.doing:  # A part never takes the place of a whole audit.
                    store_audit(recording, found)
                    writer.flush(leaving=100, patient=True)
                yield found
        except (KeyboardInterrupt, GeneratorExit):
            if stored.doing:
                store_audit(recording, auditor.so_far())
            raise
        finally:
            batches.store(auditor, at_once=True)
        yield auditor.announce("Recording typical episodes")
        recording.put_background(auditor.setup)
        for seed in auditor.found.worth_opening:
            if auditor.summaries[seed].row.steps > LONG_EPISODE:
                continue  # Its frames would take long to draw, and make the file huge.
            with auditor.surviving(f"Seed {seed} could not be recorded."):
                yield from add_episode(recording, auditor.setup, auditor.simulator, seed)
        store_audit(recording, auditor.announce(""))
        writer.flush(patient=True)
    yield auditor.found


class _StoredSummaries:
    """The summaries in a recording, in batches that are named after the place of their first."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self._due = recording, 0.0
        self.summaries: dict[int, Summary] = {}
        while (batch := recording.result(self._kind, _Batch, None)) and batch.reports:
            self.summaries |= {summary.row.seed: summary for summary in batch.reports}

    @property
    def _kind(self) -> str:
        return f"audit reports from {len(self.summaries)}"

    def store(self, auditor: Auditor, at_once: bool) -> None:
        if not at_once and time.monotonic() < self._due:
            return
        new = (summary for seed, summary in auditor.summaries.items() if seed not in self.summaries)
        while summaries := tuple(islice(new, _BATCH_SUMMARIES)):
            self._recording.put_result(self._kind, _Batch(summaries), None)
            self.summaries |= {summary.row.seed: summary for summary in summaries}
        self._due = time.monotonic() + _BATCH_SECONDS


def _difference(
    recording: Recording, batches: _StoredSummaries, header: Header, auditor: Auditor
) -> Generator[Audit | None, None, str]:
    """Say what else the recording holds, or nothing if it holds the start of this audit."""
    if (stored := stored_audit(recording)) is None:
        return "no audit"
    rows = [*stored.rows, *(summary.row for summary in batches.summaries.values())]
    both = [
        codec.unpack(codec.pack_header(one, recording.path)) for one in (recording.header, header)
    ]

    def differ(*names: str) -> bool:
        return len({codec.pack([saved[name] for name in names]) for saved in both}) > 1

    ours, theirs = auditor.rival and auditor.rival.setup.agent, stored.against
    same_agent = auditor.setup.agent.matches(recording.header.fingerprint)
    differences = {
        "another agent": not same_agent or differ("agent_kind", "temperature", "masked"),
        "another environment": differ(
            "environment", "options", "reset_options", "wrappers", "description"
        ),
        "another idea of failing": differ("fails_when"),
        "other versions of the libraries": differ("versions"),
        f"--seed {stored.first_seed} --episodes {stored.planned}": stored.seeds != auditor.seeds,
        "another --against": bool(
            ours and theirs and theirs.fingerprint and not ours.matches(theirs.fingerprint)
        ),
    }
    if other := next((words for words, found in differences.items() if found), ""):
        return f"an audit with {other}"
    if rows:
        yield auditor.announce("Replaying the stored episodes")
        try:
            yield from (None for _ in auditor.check_replay(rows))
        except OutOfDate as change:
            return f"an audit of another agent or world: {change}"
        auditor.announce("Playing episodes")
    return ""


def add_episode(
    recording: Recording, setup: Setup, simulator: Simulator, seed: int
) -> Iterator[None]:
    """Add an episode with its frames and its blame, unless the recording has them already."""
    held = episode_with(recording, seed)
    if held and stored_blame(recording, held):
        return
    for step in play(setup, simulator, seed):
        if step and step.index >= len(held or ()):  # A kill may have left its beginning.
            recording.append(step)
            if recording.writer:
                recording.writer.flush(leaving=200, patient=True)
        yield None
    episode = episode_with(recording, seed)
    assert episode is not None
    investigation = Investigation(setup, simulator, seed)
    for _ in investigation.run(grid=True):
        yield None
    store_findings(recording, episode, investigation)
