"""The main window, which joins the workspace to the menus, the toolbar and the files."""

from pathlib import Path

from PySide6.QtCore import QSettings, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon
from PySide6.QtWidgets import QMainWindow

from butfor.gui.shell.depths import Depths
from butfor.gui.shell.files import Files
from butfor.gui.shell.menus import Menus
from butfor.gui.shell.preferences import Preferences
from butfor.gui.shell.saving import Saving
from butfor.gui.shell.toolbar import Toolbar
from butfor.gui.shell.tour import Tour
from butfor.gui.shell.workspace import Workspace
from butfor.gui.state.session import Session
from butfor.resources import FOLDER


class Window(QMainWindow):
    closed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setWindowTitle("butfor")
        self.setAcceptDrops(True)
        self.setWindowIcon(QIcon(str(FOLDER / "icon.svg")))
        self.resize(1280, 720)
        settings = QSettings(
            QSettings.Format.IniFormat, QSettings.Scope.UserScope, "butfor", "butfor"
        )
        self.session, space = session, Workspace(self, session, settings)
        self.setCentralWidget(space)
        self.alerts, self.offers, self.progress = space.alerts, space.offers, space.progress
        self.stage, self.answer, self.tools = space.stage, space.answer, space.tools
        self.timeline, self.heat_map = space.timeline, space.heat_map
        self.blame = space.blame
        self.appearance, self.preferences = space.appearance, Preferences(space, settings)
        self.files = Files(self, session, settings, self.alerts, self.offers)
        self.saving = Saving(space, self.files)
        self.tour = Tour(session, self.files, self.offers)
        self.menus = Menus(self, space, self.files, self.saving, self.tour)
        self.run, self.space = space.run, space
        self.depths = Depths(space, self.files, self.saving, self.menus.actions["run"])
        self.toolbar = Toolbar(
            session, self.menus.actions, self.files, self.stage.setFocus, space.go_to
        )
        self.addToolBar(self.toolbar)
        for signal in (session.opened, session.annotated, session.document.status_changed):
            signal.connect(self._retitle)
        session.opened.connect(self._show_warnings)
        session.stalls.changed.connect(self._show_stall)
        self.files.sweep_wanted.connect(space.show_sweep)
        for banner in (space.alerts, space.cautions):
            banner.set_up_wanted.connect(self.files.change_set_up)
        self.blame.rule_wanted.connect(self.files.define_failure)
        asking = self.answer.agent_wanted, self.blame.agent_wanted
        for wanted in (*asking, *(tool.agent_wanted for tool in self.tools.all)):
            wanted.connect(self.files.load_recorded_agent)
        self.stage.setFocus()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        local = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        if local:
            self.files.open(*map(Path, local))

    def closeEvent(self, event: QCloseEvent) -> None:
        self.preferences.save()
        self.session.shut_down()
        self.closed.emit()

    def _show_warnings(self) -> None:
        self.alerts.hide()
        if warnings := self.session.warnings:
            self.space.cautions.caution("\n".join(warnings))
        else:
            self.space.cautions.hide()

    def _show_stall(self) -> None:
        if (stall := self.session.stalls.stall) is None:
            self.space.waiting.hide()
        elif stall.hung:
            self.space.waiting.warn(
                f"{stall.text} You can wait, or move on: the steps so far can still be saved.",
                ("Choose another…", self.files.choose_agent),
                ("Open…", self.files.choose_recording),
            )
        else:
            self.space.waiting.tell(stall.text)

    def _retitle(self) -> None:
        if title := self.session.document.title:
            self.setWindowTitle(f"{title} – butfor")
