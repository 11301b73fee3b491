"""What the window remembers between runs."""

import json
from contextlib import suppress

from PySide6.QtCore import QByteArray, QSettings

from butfor.core.attribution import METHODS
from butfor.core.explain.questions import Budget
from butfor.gui.shell.banner import FIRST_STEPS
from butfor.gui.shell.workspace import Workspace
from butfor.gui.state.playback import SPEEDS


class Preferences:
    def __init__(self, workspace: Workspace, settings: QSettings) -> None:
        self._window, self._settings, self._offers = workspace.window(), settings, workspace.offers
        self._session, self._appearance = workspace.session, workspace.appearance
        self._causes = workspace.tools.causes
        session, appearance = self._session, self._appearance
        if isinstance(geometry := settings.value("geometry"), QByteArray):
            self._window.restoreGeometry(geometry)
        else:
            self._offers.tell(FIRST_STEPS)
            session.explaining.kept.connect(self._dismiss_hint)
        theme = settings.value("theme")
        appearance.set_theme(theme if theme in ("light", "dark") else "system")
        if settings.value("presentation", False, bool):
            appearance.toggle_presentation()
        if settings.value("overlay", False, bool):
            session.toggle_overlay_in_play()
        if settings.value("details", False, bool):
            workspace.tools.toggle_details()
        with suppress(ValueError):
            session.jobs = max(0, int(str(settings.value("jobs", 0)))) or None
        with suppress(ValueError, TypeError, KeyError):  # the file may have been edited by hand
            saved = json.loads(str(settings.value("explaining", "{}")))
            session.playback.speed = SPEEDS[SPEEDS.index(saved["speed"])]
            session.look(method=METHODS[METHODS.index(saved["method"])], top_k=int(saved["top_k"]))
            session.explaining.set_budget(Budget(**saved["budget"]))

    def save(self) -> None:
        settings, session = self._settings, self._session
        if not self._window.isFullScreen():
            settings.setValue("geometry", self._window.saveGeometry())
        settings.setValue("theme", self._appearance.theme)
        settings.setValue("presentation", self._appearance.presenting)
        settings.setValue("overlay", session.overlay_in_play)
        settings.setValue("details", self._causes.detailed)
        settings.setValue("jobs", session.jobs or 0)
        view, budget = session.view, vars(session.explaining.budget)
        saved = {"speed": session.playback.speed, "method": view.method, "top_k": view.top_k}
        settings.setValue("explaining", json.dumps(saved | {"budget": budget}))
        settings.sync()

    def _dismiss_hint(self) -> None:
        if self._offers.message.text() == FIRST_STEPS and self._session.playback.playing:
            self._offers.hide()
