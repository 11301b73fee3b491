"""Works the window at random: `xvfb-run python benchmarks/random_actions.py [ACTIONS [SEED]]`.

It fails on any uncaught error or error message, or if memory is still growing at the end.
"""

import random
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
from PySide6.QtCore import QEventLoop, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox, QDialog, QMenuBar, QWidget

from butfor.gui.state.memory import share_one_heap

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from window_user import LEFT, User, scripted

from butfor.resources import demos

ENVIRONMENTS = "highway", "taxi", "blackjack", "FrozenLake-v1", "CliffWalking-v1"
COMMON_KEYS = "Space", "Left", "Right", "Right", "Esc", "Up", "Down", "Tab", "Ctrl+Z", "Ctrl+Y"
NEVER_PRESSED = "quit", "full_screen"
SAMPLES, MOST_GROWTH_MB = 100, 25


class RandomUser:
    def __init__(self, user: User, folder: Path, seed: int) -> None:
        self.user, self.window, self.folder = user, user.window, folder
        self.chance = random.Random(seed)
        commands = (a for name, a in self.window.menus.actions.items() if name not in NEVER_PRESSED)
        self.keys = [action.shortcut().toString() for action in commands if action.shortcuts()]
        self.weights = {
            self.common_key: 30,
            self.any_key: 22,
            self.click: 25,
            self.drag: 6,
            self.scroll: 4,
            self.look: 9,
            self.write_note: 2,
            self.switch_environment: 1,
            self.save: 0.5,
            self.open: 0.5,
        }

    def act(self) -> None:
        self.chance.choices(list(self.weights), list(self.weights.values()))[0]()
        self.answer_popups()
        self.wait(0)

    def wait(self, milliseconds: int) -> None:
        """Runs a real event loop, because `processEvents` never deletes widgets."""
        loop = QEventLoop()
        QTimer.singleShot(milliseconds, loop.quit)
        loop.exec()

    def answer_popups(self) -> None:
        """Takes some item from an open list, and cancels dialogs, which would name real files."""
        if popup := QApplication.activePopupWidget():
            if isinstance(combo := popup.parentWidget(), QComboBox):
                view = combo.view()
                view.setCurrentIndex(view.model().index(self.chance.randrange(combo.count()), 0))
                QTest.keyClick(view, Qt.Key.Key_Return)
            popup.close()
        for dialog in self.window.findChildren(QDialog):
            if dialog.isVisible():
                dialog.reject()
        if not self.window.isActiveWindow():
            self.user.activate()

    def common_key(self) -> None:
        self.user.press(self.chance.choice(COMMON_KEYS))

    def any_key(self) -> None:
        self.window.stage.setFocus()
        self.user.press(self.chance.choice(self.keys))

    def somewhere(self, widget: QWidget) -> QPoint:
        x, y = (self.chance.randrange(max(1, side)) for side in (widget.width(), widget.height()))
        return QPoint(x, y)

    def target(self) -> tuple[QWidget, QPoint]:
        """A point on any widget in sight, so that small buttons are hit as often as large ones."""
        shown = [one for one in self.window.findChildren(QWidget) if one.isVisible()]
        widget = self.chance.choice([one for one in shown if not isinstance(one, QMenuBar)])
        point = self.somewhere(widget)
        child = widget.childAt(point) or widget
        return child, child.mapFrom(widget, point)

    def click(self) -> None:
        widget, point = self.target()
        QTest.mouseClick(widget, LEFT, pos=point)

    def drag(self) -> None:
        stage = self.window.stage
        regions = stage.drawn.regions if stage.drawn else []
        start = self.chance.choice(regions)[0].center().toPoint() if regions else QPoint(1, 1)
        self.user.drag(start, self.somewhere(stage))

    def scroll(self) -> None:
        widget, point = self.target()
        turn, keys = QPoint(0, self.chance.choice((-120, 120))), Qt.KeyboardModifier.NoModifier
        places = QPointF(point), QPointF(widget.mapToGlobal(point)), QPoint(), turn
        rest = Qt.MouseButton.NoButton, keys, Qt.ScrollPhase.NoScrollPhase, False
        QApplication.sendEvent(widget, QWheelEvent(*places, *rest))

    def look(self) -> None:
        self.wait(self.chance.choice((10, 30, 100)))

    def write_note(self) -> None:
        self.window.stage.setFocus()
        self.user.press("N")
        QTest.keyClicks(self.window.tools.notes.text, "<b>")
        self.user.press(self.chance.choice(("Return", "Esc")))

    def switch_environment(self) -> None:
        combo, name = self.window.toolbar.environment, self.chance.choice(ENVIRONMENTS)
        combo.setCurrentIndex(combo.findText(name, Qt.MatchFlag.MatchFixedString))
        combo.activated.emit(combo.currentIndex())
        if self.chance.random() < 0.8:  # otherwise the next actions come while it is loading
            self.user.until(lambda: not self.user.session.loading)

    def save(self) -> None:
        self.user.until(lambda: not self.window.saving.busy)
        path = self.folder / f"{self.chance.randrange(1_000_000)}.butfor"
        self.window.saving.save(path, whole=self.chance.random() < 0.5)

    def open(self) -> None:
        if self.chance.random() < 0.7 and (saved := sorted(self.folder.glob("*.butfor"))):
            self.user.drop(self.chance.choice(saved))
        else:
            self.window.tour.start([self.chance.choice(list(demos()))])


def run(actions: int = 20_000, seed: int = 0) -> int:
    errors: Counter[str] = Counter()

    def count(message: str) -> None:
        if message:
            errors[message] += 1
            if errors[message] == 1:
                print("ERROR", message, flush=True)

    def count_unless_due(message: str) -> None:
        # Some demos start in mid-episode, and rightly refuse a what-if.
        if user.playback.live or "lacks the start of this episode" not in message:
            count(message)

    sys.excepthook = lambda *error: count("".join(traceback.format_exception(*error)))
    threading.excepthook = lambda error: sys.excepthook(*error[:3])
    megabytes, began = [], time.monotonic()
    with tempfile.TemporaryDirectory() as folder, scripted() as user:
        user.watch("highway")
        random_user = RandomUser(user, Path(folder), seed)
        user.session.failed.connect(count_unless_due)
        for done in range(1, actions + 1):
            random_user.act()
            error = user.session.explaining.error
            due = "has no value estimate" in error  # the options can ask that of any agent
            count(("" if due else error) or user.session.document.trouble)
            if done % max(1, actions // SAMPLES) == 0:
                megabytes.append(psutil.Process().memory_info().rss / 1e6)
                print(
                    f"{done:6} {time.monotonic() - began:5.0f} s {megabytes[-1]:5.0f} MB",
                    flush=True,
                )
    quarters = [float(np.median(part)) for part in np.array_split(megabytes, 4)]
    growth = quarters[3] - quarters[2]
    print(f"errors in {actions:,} actions: {errors.total()}")
    print("median memory in each quarter, MB:", *(f"{quarter:.0f}" for quarter in quarters))
    print(f"growth in the last quarter, MB: {growth:.1f}, of at most {MOST_GROWTH_MB}")
    return int(bool(errors) or growth > MOST_GROWTH_MB)


if __name__ == "__main__":
    share_one_heap()  # as the commands do
    sys.exit(run(*map(int, sys.argv[1:])))
