"""Screenshots to judge the window by: each depth of several worlds, in both themes.

`xvfb-run -s "-screen 0 3840x2160x24" python scripts/look_at_window.py OUT`. For a large, dense
screen, set `QT_SCALE_FACTOR=2` and add `--sizes 1920x1080`.
"""

import argparse
import sys
from itertools import product
from pathlib import Path

from PySide6.QtWidgets import QApplication

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from window_user import User, scripted

from butfor.core.explain.questions import Budget

WORLDS = {
    "highway": ("highway", "reckless", 40),
    "taxi": ("taxi", None, 0),
    "buggy": ("blind_worlds:Buggy", "blind_worlds:straight_on", 15),
    "plant": ("blind_worlds:Plant", "blind_worlds:operator", 0),
}


def look(user: User, stem: Path, given: argparse.Namespace) -> None:
    window, session, blaming = user.window, user.session, user.session.blaming
    views = given.views

    def take(view: str) -> None:
        for size, theme in product(given.sizes, given.themes) if view in views else ():
            window.resize(*map(int, size.split("x")))
            window.appearance.set_theme(theme)
            QApplication.processEvents()
            user.until(lambda: not session.tracing.busy and user.is_drawn())
            for _ in range(3):
                QApplication.processEvents()
            window.grab().save(f"{stem}-{size}-{view}-{theme}.png")

    session.playback.rush(lambda: None)
    user.until(lambda: not (session.playback.rushing or session.surveying.progress))
    episode = session.recording.episode(session.playback.cursor)
    session.playback.seek(episode[len(episode) * 2 // 3])
    user.answer()
    take("step")
    for key, view in (("D", "scores"), ("V", "episode")):
        if view in views:
            user.press(key)
            user.until(lambda: not blaming.running or (blaming.found and blaming.found.reason))
            take(view)
            user.press(key)
    if "blame" in views:
        session.show_blame(episode=episode)
        user.until(lambda: not (blaming.running or window.tools.branch.channel.busy))
        user.answer()
        take("blame")
    if "run" in views:
        if session.domain.title == "Highway":  # Its audit takes minutes, and a demo holds one.
            window.tour.start(["audit"])
        else:
            window.space.go_to("run")
            session.auditing.start(range(10), diagnoses=session.domain.title != "Taxi")  # slow
        user.until(lambda: session.auditing.found and not session.auditing.running)
        take("run")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--sizes", nargs="+", default=["1280x720"])
    parser.add_argument("--worlds", nargs="*", default=list(WORLDS), choices=WORLDS)
    parser.add_argument("--own", nargs=3, metavar=("NAME", "ENV", "AGENT"), help="a further world")
    parser.add_argument("--views", nargs="+", default=["step", "scores", "episode", "blame", "run"])
    parser.add_argument("--themes", nargs="+", default=["light", "dark"])
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    worlds = {name: WORLDS[name] for name in given.worlds}
    for name, world in (
        worlds | ({given.own[0]: (*given.own[1:], 0)} if given.own else {})
    ).items():
        with scripted() as user:
            user.window.offers.hide()
            user.session.jobs, user.session.explaining.budget = 1, Budget(samples=2048)
            user.watch(*world)
            assert not user.error, user.error
            look(user, given.out / name, given)
