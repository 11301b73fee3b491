"""Screenshots to judge the window by: each depth of several worlds, in both themes.

`xvfb-run -s "-screen 0 3840x2160x24" python scripts/look_at_window.py OUT`. For a large, dense
screen, set `QT_SCALE_FACTOR=2` and add `--size 1920x1080`.
"""

import argparse
import sys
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


def look(user: User, stem: Path, views: list[str], themes: list[str]) -> None:
    window, session, blaming = user.window, user.session, user.session.blaming

    def take(view: str) -> None:
        for theme in themes if view in views else ():
            window.appearance.set_theme(theme)
            QApplication.processEvents()
            user.until(lambda: not session.tracing.busy and user.is_drawn())
            for _ in range(3):
                QApplication.processEvents()
            window.grab().save(f"{stem}-{view}-{theme}.png")

    session.playback.rush(lambda: None)
    user.until(lambda: not (session.playback.rushing or session.surveying.progress))
    episode = session.recording.episode(session.playback.cursor)
    session.playback.seek(episode[len(episode) * 2 // 3])
    user.answer()
    for key, view in (("", "step"), ("D", "scores"), ("D", ""), ("V", "episode"), ("V", "")):
        user.press(*key)
        user.until(lambda: not blaming.running or (blaming.found and blaming.found.reason))
        take(view)
    if "blame" in views:
        session.show_blame(episode=episode)
        user.until(lambda: not (blaming.running or window.tools.branch.channel.busy))
        user.answer()
        take("blame")
    if "run" in views:
        if session.domain.title == "Highway":  # Its audit takes minutes, and a demo holds one.
            window.tour.start(["audit"])
        else:
            window.run.count.setValue(10)
            window.run.ask()
        user.until(lambda: session.auditing.found and not session.auditing.running)
        take("run")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--size", default="1280x720")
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
            user.window.resize(*map(int, given.size.split("x")))
            user.watch(*world)
            assert not user.error, user.error
            look(user, given.out / f"{name}-{given.size}", given.views, given.themes)
