"""Retakes the manual's pictures of the window: `xvfb-run python scripts/take_pictures.py`.

It follows the manual key by key, and prints the sentences that the manual quotes. Name some of
its stories, such as `no_picture`, to take only theirs.
"""

import sys
from pathlib import Path

from PIL import Image
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from window_user import User, scripted  # noqa: E402

from butfor.core.explain.questions import Budget  # noqa: E402

BUDGET = Budget(samples=8192)  # no clock, so that every machine takes the same pictures


def take(user: User, name: str) -> None:
    user.until(lambda: not user.session.surveying.progress)
    if about_a_step := not user.window.run.isVisible():
        user.answer()
    user.until(lambda: user.is_drawn() and not user.session.tracing.busy)
    path = ROOT / "docs" / "pictures" / f"{name}.png"
    user.window.space.waiting.hide()  # On a busy machine it says that steps are slow.
    for _ in range(3):
        QApplication.processEvents()
    user.window.grab().save(str(path))
    with Image.open(path) as picture:
        picture.convert("RGB").save(path, optimize=True)
    if about_a_step:
        print(f"{name}: {user.headline} {user.window.answer.but_for.text()}")


def why_this_action(user: User) -> None:
    user.watch("highway", seed=1)
    user.pause()
    user.step(4)
    take(user, "window")

    car = user.spot("car B")
    user.drag(car, car + QPoint(240, 0))
    user.imagined()
    take(user, "what-if")


def why_this_failure(user: User) -> None:
    tools, blaming = user.window.tools, user.session.blaming
    user.watch("highway", "reckless", seed=40)
    user.finish_episode()
    user.until(lambda: not user.session.surveying.progress)
    user.press("Y")
    while blaming.running:  # cell by cell, as the whole grid may outlast one wait
        user.until(lambda seen=blaming.found: blaming.found is not seen or not blaming.running)
    take(user, "crash")

    user.press("Y")
    user.until(lambda: not tools.branch.channel.busy)
    tools.branch.slider.setFocus()
    user.press("Right")  # stops the replay, wherever it has got to
    tools.branch.slider.setValue(2)
    user.window.stage.setFocus()
    user.answer()
    user.press("S")
    take(user, "branch")
    print(*(verdict.text() for verdict in tools.branch.verdicts), sep="\n")

    user.press("Esc", "Esc", "Esc", "A")
    user.until(lambda: not (tools.compare.channel.busy or tools.compare.playing.busy))
    take(user, "compare")


def no_picture(user: User) -> None:
    user.watch("blind_worlds:Buggy", "blind_worlds:straight_on", seed=15)
    user.finish_episode()
    user.press("Left", "Left")
    take(user, "signals")

    user.press("V")
    user.until(lambda: user.session.blaming.found and not user.session.blaming.running)
    take(user, "episode")


def pixels(user: User) -> None:
    user.watch("highway", "camera")
    user.pause()
    user.step(5)
    take(user, "camera")


def what_is_wrong(user: User) -> None:
    user.window.tour.start(["audit"])
    user.until(user.window.run.isVisible)
    take(user, "audit")


def a_finding(user: User) -> None:
    user.window.tour.start(["check"])
    user.until(user.window.run.isVisible)
    take(user, "check")


if __name__ == "__main__":
    stories = why_this_action, why_this_failure, what_is_wrong, a_finding, no_picture, pixels
    for story in (one for one in stories if one.__name__ in sys.argv or not sys.argv[1:]):
        with scripted() as user:
            user.window.offers.hide()
            user.window.appearance.set_theme("light")
            user.session.explaining.budget = BUDGET
            story(user)
