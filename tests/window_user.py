"""Works the window with clicks and keys, for tests, benchmarks and the manual's pictures."""

import os
import tempfile
from contextlib import contextmanager
from types import SimpleNamespace

from PySide6.QtCore import QAbstractEventDispatcher, QMimeData, QPointF, QSettings, Qt, QUrl
from PySide6.QtGui import QCursor, QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QLineEdit
from pytestqt.qt_compat import qt_api
from pytestqt.qtbot import QtBot

from butfor.core.environments.spec import EnvSpec
from butfor.core.rollout.request import Request
from butfor.gui.app import responsive
from butfor.gui.shell.window import Window
from butfor.gui.state.session import Session

LEFT = Qt.MouseButton.LeftButton
PATIENCE = int(os.environ.get("BUTFOR_TEST_MILLISECONDS", 90_000))


@contextmanager
def scripted():
    """A user outside pytest, with settings and history of its own."""
    with tempfile.TemporaryDirectory() as home, responsive():
        os.environ["XDG_DATA_HOME"] = home
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, home)
        qt_api.set_qt_api("pyside6")
        (QApplication.instance() or QApplication([])).setStyle("Fusion")
        QCursor.setPos(0, 0)  # In the middle of the screen, it would light whatever is there.
        user = User(QtBot(SimpleNamespace(config=SimpleNamespace(getini=lambda name: True))))
        try:
            yield user
        finally:
            user.quit()


class User:
    def __init__(self, qtbot):
        self.qtbot, self.session = qtbot, Session()
        self.window, self.playback = Window(self.session), self.session.playback
        self.window.show()
        self.activate()

    def activate(self):
        with self.qtbot.waitActive(self.window):
            self.window.activateWindow()

    def watch(self, environment, agent=None, seed=0, options=None, **request):
        self.session.start(Request.of(EnvSpec(environment, options or {}), agent, **request), seed)
        self.until(lambda: self.playback.step or self.error)

    def quit(self):
        if self.window.isVisible():
            self.window.close()
        self.session.join()

    def until(self, condition):
        """Looks again whenever the event loop has dealt with everything that was signalled."""
        if not condition():
            idle = QAbstractEventDispatcher.instance().aboutToBlock
            with self.qtbot.waitSignal(idle, timeout=PATIENCE, check_params_cb=condition):
                pass

    def press(self, *keys):
        for key in keys:
            QTest.keySequence(QApplication.focusWidget() or self.window, key)

    def click(self, widget, at=None):
        assert widget.isVisible()
        QTest.mouseClick(widget, LEFT, pos=at or widget.rect().center())

    def type(self, widget, text):
        widget.setFocus()
        self.press("Ctrl+A")
        QTest.keyClicks(widget, text)
        self.press("Return")

    def choose(self, combo, text):
        self.click(combo)
        view = combo.view()
        index = view.model().index(combo.findText(text), 0)
        assert index.isValid()
        view.setCurrentIndex(index)
        QTest.keyClick(view, Qt.Key.Key_Return)
        self.activate()

    def dialog(self, kind=QDialog):
        (shown,) = (one for one in self.window.findChildren(kind) if one.isVisible())
        return shown

    def name_file(self, path):
        dialog = self.dialog(QFileDialog)
        box = dialog.findChild(QLineEdit, "fileNameEdit")
        box.setText(str(path))
        QTest.keyClick(box, Qt.Key.Key_Return)
        self.activate()

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        rest = Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier
        QApplication.sendEvent(self.window, QDragEnterEvent(QPointF(9, 9), *rest))
        QApplication.sendEvent(self.window, QDropEvent(QPointF(9, 9), *rest))

    def drag(self, start, end):
        stage = self.window.stage
        QTest.mousePress(stage, LEFT, pos=start)
        QTest.mouseMove(stage, end)
        QTest.mouseRelease(stage, LEFT, pos=end)

    def drawn(self):
        self.window.stage.repaint()
        return self.window.stage.drawn

    def spot(self, name):
        """The middle of a thing on the frame."""
        regions = self.drawn().regions
        return next(rect.center().toPoint() for rect, region in regions if region.name == name)

    def pause(self):
        """At the episode's first step, however far play has got."""
        self.press("Home")
        return self.answer()

    def step(self, count=1):
        for _ in range(count):
            wanted = self.playback.cursor + 1
            self.press("Right")
            self.until(lambda wanted=wanted: self.playback.cursor == wanted)

    def finish_episode(self):
        self.press("Home")
        while not self.playback.step.ending:
            self.step()

    def answer(self):
        session = self.session
        self.until(lambda: session.answer and not session.explaining.running)
        return session.answer

    def is_drawn(self):
        """Whether whatever workers draw for the window has arrived."""
        findings = self.window.run.findings
        return not findings.isVisible() or (findings.drawn and not findings.picturing.busy)

    def imagined(self):
        """The answer about the newest edit."""
        hypothetical = self.session.hypothetical
        self.until(lambda: hypothetical.step and not hypothetical.busy)
        return self.answer()

    @property
    def headline(self):
        return self.window.answer.headline.text()

    @property
    def warnings(self):
        return self.window.answer.warnings.text()

    @property
    def error(self):
        alerts = self.window.alerts
        return alerts.message.text() if alerts.isVisible() else ""
