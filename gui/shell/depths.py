"""Moves between the run and one of its episodes, and writes the audit's files."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction

from butfor.core.analysis.audit.findings import Audit
from butfor.core.errors import ButforError
from butfor.core.files import check_free
from butfor.core.present.reports import Link
from butfor.core.recording.format import SUFFIX
from butfor.core.recording.recorded_audit import episode_with
from butfor.core.recording.recording import Recording
from butfor.gui import dialogs
from butfor.gui.export.report import write_report
from butfor.gui.run.live_report import PAGE_FILES, file_name
from butfor.gui.shell.files import Files
from butfor.gui.shell.saving import Saving
from butfor.gui.shell.workspace import Workspace

if TYPE_CHECKING:  # it loads Gymnasium, which replay must not
    from butfor.core.analysis.audit.auditor import Auditor


class Depths:
    def __init__(self, space: Workspace, files: Files, saving: Saving, action: QAction) -> None:
        self._space, self._files, self._saving, self._action = space, files, saving, action
        self._session, run = space.session, space.run
        space.depth_changed.connect(lambda: action.setChecked(space.shows_run))
        self._session.auditing.reopened.connect(self._reopened)
        run.episodes.wanted.connect(self._open)
        run.findings.followed.connect(self._follow)
        run.show_wanted.connect(lambda: space.show_run(True))
        run.agent_wanted.connect(files.load_recorded_agent)
        run.findings.rule_wanted.connect(files.define_failure)
        run.file_wanted.connect(self._choose_file)

    def _reopened(self) -> None:
        if not self._session.playback.playing:
            self._space.show_run(True)

    def _follow(self, link: Link) -> None:
        """A typical failure opens with its blame, and other evidence as its link says."""
        found = self._session.auditing.found
        typical = {Link("", group.typical) for group in (found.groups if found else ())}
        if link.pictured and replace(link, label="", step=None, pictured=False) in typical:
            self._open(link.seed, None)
        else:
            self._open(link.seed, None, link)

    def _open(self, seed: int | None, episode: range | None, link: Link | None = None) -> None:
        session, recording = self._session, self._session.recording
        if recording is None:
            return
        if seed is not None and not session.setup and not episode_with(recording, seed):
            self._space.alerts.warn(
                f"This file does not hold the steps of seed {seed}. The agent can play them again.",
                ("Load the agent…", self._files.load_recorded_agent),
            )
            return
        self._space.alerts.hide()
        self._space.go_to("step")
        if link:
            session.open_link(link)
        else:
            session.show_blame(seed, episode)

    def _choose_file(self, suffix: str) -> None:
        if found := self._session.auditing.found:
            name = file_name(f"{found.environment} {found.agent} audit")
            kinds = dialogs.RECORDING_FILES if suffix == SUFFIX else PAGE_FILES
            is_page = suffix != SUFFIX
            dialogs.pick_file(self._space, "Save", kinds, lambda to: self._write(to, is_page), name)

    def _write(self, path: Path, is_page: bool) -> None:
        """With the agent at hand, typical episodes are recorded too. A stopped page stays so."""
        recording, auditing = self._session.recording, self._session.auditing
        if recording is None or (found := auditing.found) is None:
            return

        def from_agent(auditor: "Auditor") -> Iterator[Audit | None]:
            from butfor.core.recording.audit_saving import save_audit

            recording.check_not_own(path)
            if any(writer.path.resolve() == path.resolve() for writer in recording.writers):
                raise ButforError(f"Play is being recorded to {path}. Choose another name.")
            check_free(path, overwrite=True)
            # It is made apart, so that stopping leaves `path` as it was.
            with TemporaryDirectory() as folder:
                yield from save_audit(auditor, whole := Path(folder, f"audit{SUFFIX}"))
                with closing(Recording.open(whole)) as saved:
                    yield from (None for _ in written(saved))

        def written(source: Recording) -> Iterator[float]:
            if is_page:
                write_report(source, path, True, found if source is recording else None)
            else:
                yield from source.copy(path, range(source.first, source.end), overwrite=True)

        def saved() -> None:
            self._space.progress.tell(f"Saved {path}.")
            if not is_page:
                self._session.document.look_in(path)

        if auditing.in_hand and not (is_page and found.doing):
            auditing.run(from_agent, saved)
        elif is_page:
            self._saving.write(path, lambda: written(recording))
        else:
            self._saving.save(path, whole=True)
