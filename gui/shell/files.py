"""Opening recordings and agents, and recovering unsaved work."""

import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QPoint, QSettings, Qt, Signal
from PySide6.QtWidgets import QMenu, QWidget
from shiboken6 import isValid

from butfor.core.agents.run_folder import agents_in, checkpoints_in
from butfor.core.agents.spec import A_FILE, Undecided
from butfor.core.agents.zoo import environment_named_in
from butfor.core.environments.spec import EnvSpec
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.families.registry import ALIASES, DEFAULT
from butfor.core.recording.format import SUFFIX, is_recording
from butfor.core.recording.recorded_agent import may_be_built_in, missing_secrets, what_would_run
from butfor.core.recording.recording import Recording
from butfor.gui import dialogs
from butfor.gui.shell.banner import FIRST_STEPS, SET_UP, Banner
from butfor.gui.shell.open_dialog import (
    AgentDialog,
    Entries,
    entries_of,
    environments_in,
    recent_entries,
    remember_entries,
)
from butfor.gui.state import scratch
from butfor.gui.state.session import Session
from butfor.gui.state.workers import Channel

_MOST_RECENT, _BUTTON_LETTERS = 8, 70
_ROLES = {".py": "code", ".toml": "description"}


def _checkpoints(folder: Path) -> list[Path]:
    """Those of a folder that has several agents, and none that is plainly the one to play."""
    with suppress(ButforError):
        agents_in(folder)
        return []
    with suppress(ButforError):  # Loading says what is wrong.
        found = [one.path for one in checkpoints_in(folder)]
        while found[2:] and found[-1].suffix == ".zip" and not zipfile.is_zipfile(found[-1]):
            found.pop()  # Training may still be writing it.
        return found if found[1:] and found[-1].parent == folder else []
    return []


class Files(QObject):
    sweep_wanted = Signal(Path)
    """A folder of checkpoints has been opened, and its last one is playing."""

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
        session.undecided.connect(self._ask)
        offers.answered.connect(self._offer_next)
        session.document.status_changed.connect(self._show_trouble)
        session.document.closed.connect(self.offer_unsaved_work)
        session.playback.moved.connect(self._loaded)

    @property
    def recent(self) -> list[Path]:
        listed = self._settings.value("recent", [], list)
        return [Path(path) for path in listed] if isinstance(listed, list) else []

    @property
    def set_ups(self) -> list[Entries]:
        return recent_entries(self._settings)

    def remember(self, path: Path) -> None:
        paths = dict.fromkeys([path.absolute(), *self.recent])
        self._settings.setValue("recent", [str(path) for path in paths][:_MOST_RECENT])

    def choose_recording(self) -> None:
        kinds = f"{dialogs.RECORDING_FILES};;Any file (*)"
        dialogs.pick_file(self._window, "Open", kinds, self.open)

    def open(self, path: Path, *more: Path) -> None:
        """Open a recording, or an agent with any Python file and description. No code is run."""
        paths = {_ROLES.get(one.suffix.lower(), "agent"): one for one in reversed((path, *more))}
        agent, code, words = map(paths.get, ("agent", "code", "description"))
        if agent and agent.suffix.lower() == SUFFIX:
            self.read(agent, self.show)
            return
        entries = self._entries_for(agent) if agent else Entries() if code else self._watched()
        entries = replace(entries, description=str(words)) if words else entries
        if code:
            self._offer_code(
                self.choose_agent(Entries(entries.agent, description=str(words or ""))), code
            )
        else:
            self._opening.call(
                lambda: is_recording(path),
                lambda found: self.read(path, self.show) if found else self.start(entries),
            )

    def _entries_for(self, agent: Path) -> Entries:
        """Its environment is the one that it had before, or that it names, or the present one."""
        whole, name, current = agent.absolute(), environment_named_in(agent), self._live_spec()
        if before := next((one for one in self.set_ups if Path(one.agent) == whole), None):
            return replace(before, trust=False)  # It may be another file by now.
        if name or (agent.is_dir() and current.name in ALIASES):
            return Entries(str(agent), name or "")
        return replace(Entries.of(current), agent=str(agent))

    def _offer_code(self, dialog: AgentDialog, code: Path) -> None:
        def found(environments: list[str]) -> None:
            if isValid(dialog):
                dialog.offer(environments or [f"{code}:"])

        self._opening.call(lambda: environments_in(code), found)

    def read(self, path: Path, then: Callable[[Recording], object]) -> None:
        self._opening.call(lambda: Recording.open(path), then)

    def show(self, recording: Recording) -> None:
        self._alerts.hide()
        self._session.replay(recording)
        self.remember(recording.path)

    def choose_agent(self, entries: Entries | None = None, more: bool = False) -> AgentDialog:
        dialog = AgentDialog(self._window, entries or Entries.of(self._live_spec()), self.set_ups)
        dialog.more.setChecked(more or dialog.more.isChecked())
        dialog.code_chosen.connect(partial(self._offer_code, dialog))
        dialog.ask(("Open", lambda: self.start(dialog.entries)))
        return dialog

    def change_set_up(self, entries: Entries | None = None) -> None:
        self.choose_agent(entries or self._watched(), more=True)

    def define_failure(self) -> None:
        self.choose_agent(self._watched(), more=True).fails_when.setFocus()

    def remember_description(self, path: Path) -> None:
        """One that was given before stays, as it may say more than names."""
        if (setup := self._session.setup) and not setup.request.spec.description:
            remember_entries(self._settings, replace(self._watched(), description=str(path)))

    def start(self, entries: Entries) -> None:
        def begin(checkpoints: list[Path]) -> None:
            played = replace(entries, agent=str(checkpoints[-1])) if checkpoints else entries
            then = partial(self.sweep_wanted.emit, folder) if checkpoints else lambda: None
            try:
                self._session.start(played.request(self._live_spec()), 0, then=then)
            except (ValueError, OSError) as error:
                self._loading = entries
                self._failed(in_plain_words(error))
            else:
                self._loading = entries

        if entries.agent and (folder := Path(entries.agent).expanduser()).is_dir():
            self._opening.call(lambda: _checkpoints(folder), begin)
        else:
            begin([])

    def _ask(self, asked: Undecided, load_with: Callable[..., object]) -> None:
        entries, self._loading = self._loading, None

        def answer(changes: dict[str, Any]) -> None:
            if changes.get("normalize") == A_FILE:
                kinds = "VecNormalize files (*.pkl);;Any file (*)"
                dialogs.pick_file(
                    self._window, "Statistics", kinds, lambda path: answer({"normalize": str(path)})
                )
            else:
                load_with(**changes)
                self._loading = entries and entries.answered(changes)

        def list_answers() -> None:
            menu = QMenu(self._window)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            for label, chosen in offers:
                menu.addAction(label.replace("&", "&&"), chosen)
            self._alerts.show()
            menu.triggered.connect(self._alerts.hide)
            menu.popup(self._alerts.buttons[0].mapToGlobal(QPoint()))

        offers = [(label, partial(answer, changes)) for label, changes in asked.answers.items()]
        fit = len(offers) <= 2 and sum(len(label) for label, _ in offers) < _BUTTON_LETTERS
        set_up = [(SET_UP, partial(self.change_set_up, entries))] if entries else []
        buttons = offers if fit else [("Answer…", list_answers)]
        self._alerts.caution(asked.subject + asked.question, *buttons, *set_up)

    def load_recorded_agent(self) -> None:
        recording = self._session.recording
        if recording is None or self._session.setup:
            return
        header = recording.header
        if may_be_built_in(header) and not (what_would_run(header) or missing_secrets(header)):
            self._session.attach(None)
            return
        dialog = dialogs.AttachDialog(self._window, header)
        dialog.ask(("Open", lambda: self._session.attach(**dialog.options)))

    def offer_unsaved_work(self) -> None:
        self._looking.call(scratch.unsaved_work, self._offer)

    def _watched(self) -> Entries:
        setup = self._session.setup
        return entries_of(setup.request) if setup else Entries.of(self._live_spec())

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
        offer = SET_UP, partial(self.change_set_up, entries)
        self._alerts.warn(message, *([offer] if entries else []))
