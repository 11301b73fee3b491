"""Opening recordings and agents, and recovering unsaved work."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QSettings
from PySide6.QtWidgets import QWidget

from butfor.core.agents.zoo import environment_named_in
from butfor.core.environments.spec import EnvSpec
from butfor.core.errors import in_plain_words
from butfor.core.families.registry import DEFAULT
from butfor.core.recording.format import SUFFIX, is_recording
from butfor.core.recording.recorded_agent import may_be_built_in, missing_secrets, what_would_run
from butfor.core.recording.recording import Recording
from butfor.gui import dialogs
from butfor.gui.shell.banner import FIRST_STEPS, Banner
from butfor.gui.shell.open_dialog import AgentDialog, Entries, recent_entries, remember_entries
from butfor.gui.state import scratch
from butfor.gui.state.session import Session
from butfor.gui.state.workers import Channel

_MOST_RECENT = 8


class Files(QObject):
    def __init__(
        self, window: QWidget, session: Session, settings: QSettings, alerts: Banner, offers: Banner
    ) -> None:
        super().__init__(window)
        self._window, self._session, self._settings = window, session, settings
        self._alerts, self._offers = alerts, offers
        self._opening = Channel(session.background, session.failed.emit)
        self._looking = Channel(session.disk, session.failed.emit)
        self._answered: set[Path] = set()
        self._on_offer: tuple[Path, str] | None = None
        self._trouble = ""
        self._loading: Entries | None = None
        remember_entries(settings)
        session.failed.connect(self._failed)
        offers.answered.connect(self._offer_next)
        session.document.status_changed.connect(self._show_trouble)
        session.document.closed.connect(self.offer_unsaved_work)
        session.playback.moved.connect(self._loaded)

    @property
    def recent(self) -> list[Path]:
        listed = self._settings.value("recent", [], list)
        return [Path(path) for path in listed] if isinstance(listed, list) else []

    def remember(self, path: Path) -> None:
        paths = dict.fromkeys([path.absolute(), *self.recent])
        self._settings.setValue("recent", [str(path) for path in paths][:_MOST_RECENT])

    def choose_recording(self) -> None:
        kinds = f"{dialogs.RECORDING_FILES};;Any file (*)"
        dialogs.pick_file(self._window, "Open", kinds, self.open)

    def open(self, path: Path) -> None:
        """Open a recording, or an agent's file or folder. No code in it is run."""
        if path.suffix.lower() == SUFFIX:
            self.read(path, self.show)
        else:
            self._opening.call(
                lambda: is_recording(path),
                lambda found: self.read(path, self.show) if found else self._open_agent(path),
            )

    def _open_agent(self, path: Path) -> None:
        name, current = environment_named_in(path), self._live_spec()
        if name or path.is_dir():
            self._start(Entries(str(path), name or ""))
        else:
            self._start(replace(Entries.of(current), agent=str(path)))

    def read(self, path: Path, then: Callable[[Recording], object]) -> None:
        self._opening.call(lambda: Recording.open(path), then)

    def show(self, recording: Recording) -> None:
        self._alerts.hide()
        self._session.replay(recording)
        self.remember(recording.path)

    def choose_agent(self, entries: Entries | None = None) -> None:
        entries = entries or Entries.of(self._live_spec())
        dialog = AgentDialog(self._window, entries, recent_entries(self._settings))
        dialog.ask(lambda: self._start(dialog.entries))

    def _start(self, entries: Entries) -> None:
        try:
            self._session.start(entries.request(self._live_spec()), 0)
        except (ValueError, OSError) as error:
            self._loading = entries
            self._failed(in_plain_words(error))
        else:
            self._loading = entries

    def load_recorded_agent(self) -> None:
        recording = self._session.recording
        if recording is None or self._session.setup:
            return
        header = recording.header
        if may_be_built_in(header) and not (what_would_run(header) or missing_secrets(header)):
            self._session.attach(None)
            return
        dialog = dialogs.AttachDialog(self._window, header)
        dialog.ask(lambda: self._session.attach(dialog.source, **dialog.options))

    def offer_unsaved_work(self) -> None:
        self._looking.call(scratch.unsaved_work, self._offer)

    def _live_spec(self) -> EnvSpec:
        setup = self._session.setup
        return setup.request.spec if setup and self._session.playback.live else EnvSpec(DEFAULT)

    def _offer(self, found: list[tuple[Path, str]]) -> None:
        fresh = [(path, words) for path, words in found if path not in self._answered]
        if fresh and self._offers.text in ("", FIRST_STEPS) and not self._session.touring:
            path, words = fresh[0]
            self._on_offer = path, f"Unsaved work was kept: {words}."
            self._offers.tell(
                self._on_offer[1],
                ("Recover", lambda: self._on_disk(lambda: scratch.recover(path), self._recovered)),
                ("Discard", lambda: self._on_disk(lambda: scratch.discard(path), lambda _: None)),
            )

    def _offer_next(self) -> None:
        """An offer that another message covered up is made again. One that was answered is not."""
        if self._on_offer and self._offers.message.text() == self._on_offer[1]:
            self._answered.add(self._on_offer[0])
        self.offer_unsaved_work()

    def _on_disk(self, work: Callable[[], Any], then: Callable[[Any], object]) -> None:
        Channel(self._session.disk, self._session.failed.emit).call(work, then)

    def _recovered(self, found: tuple[Recording, scratch.Scratch]) -> None:
        self._answered.discard(found[0].path)  # offer it again if it is put away still unsaved
        self._session.replay(found[0], recovered=found[1])
        self._offers.tell("Recovered. File > Save keeps it under a name of your own.")

    def _show_trouble(self) -> None:
        """Say once what keeps a file from being written, and take that back when it has passed."""
        trouble, said = self._session.document.trouble, self._trouble
        self._trouble = trouble
        if trouble and trouble != said:
            self._alerts.warn(trouble)
        elif said and not trouble and self._alerts.text == said:
            self._alerts.hide()

    def _loaded(self) -> None:
        if self._loading and not self._session.loading:
            remember_entries(self._settings, self._loading)
            self._loading = None

    def _failed(self, message: str) -> None:
        entries, self._loading = self._loading, None
        offer = "Change the set-up…", lambda: self.choose_agent(entries)
        self._alerts.warn(message, *([offer] if entries else []))
