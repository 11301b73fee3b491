"""Recording, saving and exporting from the window, in the background."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtGui import QGuiApplication, QImage

from butfor.core.environments.plain.description_file import write_description
from butfor.gui import dialogs
from butfor.gui.export import RUN_FORMATS, export
from butfor.gui.export.figure import FIGURE_FORMATS, USUAL_WIDTH, Figure, save_figure
from butfor.gui.run.live_report import LiveReport
from butfor.gui.shell.export_dialogs import FigureDialog, VideoDialog
from butfor.gui.shell.files import Files
from butfor.gui.shell.on_screen import figures_on_screen
from butfor.gui.shell.workspace import Workspace
from butfor.gui.state.workers import Channel

_NOTHING_YET = "There is nothing to draw yet. Pause, and let a step be explained."
_NO_PLOT = "There is no convergence to plot, as this explanation is exact or has few samples."
_NO_CHART = "There is no chart yet. Audit the agent first."


def _filters(formats: Mapping[str, str]) -> str:
    return ";;".join(f"{words} (*{suffix})" for suffix, words in formats.items())


class Saving:
    def __init__(self, space: Workspace, files: Files) -> None:
        self._space, self._window, self._banner = space, space.window(), space.progress
        self._session = session = space.session
        self._mm, self._holds = USUAL_WIDTH, "key"
        self._document, self._playback = session.document, session.playback
        self._files, self._channel = files, Channel(session.disk, self._failed)
        session.renamed.connect(self._offer_description)

    @property
    def busy(self) -> bool:
        return self._channel.busy

    def toggle_recording(self) -> None:
        if self._document.recording_to_file:
            self._session.explaining.stop()
            finish, job = self._document.stop_recording(), Channel(self._session.disk, self._failed)
            job.call(finish, lambda path: self._banner.tell(f"Recorded to {path}."), essential=True)
        elif self._playback.live:
            self._pick("Record to", dialogs.RECORDING_FILES, self.record)

    def record(self, path: Path) -> None:
        self._document.record_to(path)
        self._files.remember(path)

    def choose_save(self, whole: bool) -> None:
        self._pick("Save", dialogs.RECORDING_FILES, lambda path: self.save(path, whole))

    def save(self, path: Path, whole: bool) -> None:
        if self._playback.step or (whole and self._session.auditing.found):
            saving = self._document.save(path, self._numbers(whole))
            self.write(path, lambda: saving, lambda: self._files.remember(path), essential=True)

    def choose_description(self) -> None:
        if (domain := self._session.domain) is None:
            return

        def save(path: Path) -> None:
            def work() -> Iterator[float]:
                write_description(domain, path, overwrite=True)
                yield 1.0

            def use() -> None:
                self._files.remember_description(path)
                self._session.described_by(path)

            self.write(path, work, use, essential=True)

        name = re.sub(r"[^\w -]", "-", domain.title.lower())
        dialogs.pick_file(self._window, "Save the names", "Descriptions (*.toml)", save, name)

    def _offer_description(self) -> None:
        if not self.busy:
            self._banner.tell(
                "Renamed. Save the names as a description, to have them next time.",
                ("Save the names…", self.choose_description),
            )

    def choose_page(self) -> None:
        """Of the sweep or the audit if that is on screen, and otherwise of this episode."""
        auditing, tab = self._session.auditing, self._space.run.tabs.currentWidget()
        if self._space.shows_run and isinstance(tab, LiveReport) and tab.save.isEnabled():
            tab.save.click()
        elif not (self._space.shows_run and (auditing.running or auditing.found)):
            self._pick("Send as a page", "Web page (*.html)", partial(self.export, whole=False))
        elif auditing.running:
            self._tell("The audit is still running. Let it finish, or stop it.")
        else:
            self._space.run.file_wanted.emit(".html")

    def choose_export(self, whole: bool) -> None:
        def pick() -> None:
            self._holds, whole = dialog.holds, bool(dialog.steps.currentIndex())
            kinds = _filters({dialog.suffix: ""} | RUN_FORMATS)
            self._pick("Export", kinds, partial(self.export, whole=whole))

        self._playback.set_playing(False)
        dialog = VideoDialog(self._window, whole, self._holds)
        dialog.ask(("Save…", pick))

    def export(self, path: Path, whole: bool) -> None:
        recording, view = self._session.recording, replace(self._session.view, rival=None)
        if recording is not None and self._playback.step:
            numbers, holds = self._numbers(whole), self._holds
            self.write(path, lambda: export(recording, path, numbers, view, True, holds=holds))

    def choose_figure(self) -> None:
        def chosen() -> Figure:
            self._mm = dialog.mm.value()
            return figures[dialog.figure.currentText()]

        def pick() -> None:
            self._pick("Export", _filters(FIGURE_FORMATS), partial(save, chosen(), self._mm))

        def save(figure: Figure, mm: int, path: Path) -> None:
            def work() -> Iterator[float]:
                save_figure(figure, path, mm, overwrite=True)
                yield 1.0

            self.write(path, work)

        self._playback.set_playing(False)
        if figures := figures_on_screen(self._space):
            dialog = FigureDialog(self._window, figures, self._mm)
            dialog.ask(("Save…", pick), ("Copy", lambda: self._copy(chosen())))
        else:
            self._tell(_NO_CHART if self._space.shows_run else _NOTHING_YET)

    def copy_figure(self, name: str) -> None:
        self._playback.set_playing(False)
        figures = figures_on_screen(self._space)
        if name in figures:
            self._copy(figures[name])
        elif self._space.shows_run:
            self._tell("No step is on screen. File > Export a figure can copy a chart.")
        else:
            self._tell(_NO_PLOT if self._session.answer else _NOTHING_YET)

    def _copy(self, figure: Figure) -> None:
        mm = self._mm
        Channel(self._session.background, self._failed).call(
            lambda: QImage.fromData(figure("png", mm)), QGuiApplication.clipboard().setImage
        )

    def _tell(self, message: str) -> None:
        if not self.busy:  # the message would cover a progress bar and its Cancel button
            self._banner.tell(message)

    def _numbers(self, whole: bool) -> range:
        """Pause, and return the steps to write: all of them, or those of this episode."""
        recording, explaining = self._document.recording, self._session.explaining
        assert recording is not None
        self._playback.set_playing(False)
        if explaining.answer and explaining.running:
            explaining.stop()
        everything = range(recording.first, recording.end)
        return everything if whole else recording.episode(self._playback.cursor)

    def _pick(self, title: str, filters: str, chosen: Callable[[Path], object]) -> None:
        domain, step = self._session.domain, self._playback.step
        if domain and step:
            if title != "Record to":
                self._playback.set_playing(False)
            name = re.sub(r"[^\w -]", "-", f"{domain.title.lower()}-seed-{step.seed}")
            dialogs.pick_file(self._window, title, filters, chosen, name)

    def write(
        self,
        path: Path,
        work: Callable[[], Iterable[float]],
        then: Callable[[], object] = lambda: None,
        essential: bool = False,
    ) -> None:
        if self.busy:
            self._session.failed.emit("Another file is still being written. Wait, or cancel it.")
            return

        def steps(_: object) -> Iterator[float | Path | None]:
            told = 0.0
            for share in work():
                yield (told := share) if share - told >= 0.01 else None  # report once per percent
            yield path

        def progressed(news: float | Path) -> None:
            if isinstance(news, Path):
                self._banner.tell(f"Saved {path}.")
                then()
            else:
                self._banner.set_progress(news)

        self._banner.start_progress(f"Writing {path.name}…", self._channel.cancel)
        self._channel.start(steps, progressed, essential=essential)

    def _failed(self, message: str) -> None:
        self._banner.hide()
        self._session.failed.emit(message)
