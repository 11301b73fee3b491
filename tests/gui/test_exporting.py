"""Figures, videos and pages, from the window."""

import av
from printed import fit_to_print, lacking, needs_poppler
from PySide6.QtWidgets import QMenu, QPushButton

from butfor.resources import demos


def written(user, path):
    user.name_file(path)
    user.until(lambda: user.error or (path.exists() and not user.window.saving.busy))
    assert not user.error
    return path


def asked(user, key):
    user.press(key)
    dialog = user.dialog()
    user.until(dialog.isActiveWindow)
    return dialog


def figure(user, name, path):
    dialog = asked(user, "Ctrl+F")
    dialog.figure.setCurrentIndex(dialog.figure.findText(name))
    assert dialog.figure.currentText() == name
    user.type(dialog.mm, "85")
    return fit_to_print(written(user, path), 85)


@needs_poppler
def test_what_is_open_can_be_a_figure(launch, tmp_path):
    user = launch("taxi", seed=1)
    tools = user.window.tools
    user.pause()
    user.press("E")
    user.until(lambda: not user.window.heat_map.channel.busy)
    user.press("W")
    user.choose(tools.what_if.editors[0], "3")
    user.imagined()
    user.window.stage.setFocus()
    user.press("F")
    user.until(lambda: tools.branch.futures)
    user.window.stage.setFocus()
    text = figure(user, "This step", tmp_path / "a.pdf")
    said = "row = 3 (really 2)", tools.branch.titles[1].text(), tools.branch.verdicts[1].text()
    assert lacking(text, *said, user.headline, "agent optimal · seed 1 · step 0") == []
    text = figure(user, "Causes over time", tmp_path / "b.pdf")
    assert lacking(text, "destination", "Compared with values") == []
    user.press("M")
    user.until(lambda: tools.policy_map.grid.map)
    assert lacking(figure(user, "Policy map", tmp_path / "c.pdf"), "D Drop off") == []


@needs_poppler
def test_an_audit_gives_charts_and_a_report_and_its_failure_a_grid_and_a_page(launch, tmp_path):
    user = launch()
    user.drop(demos()["audit"])
    user.until(user.window.run.isVisible)
    assert lacking(figure(user, "What it attends to", tmp_path / "a.pdf"), "For each action") == []
    send = user.window.toolbar.widgetForAction(user.window.menus.actions["page"])
    user.click(send)
    assert "<title>Audit of" in written(user, tmp_path / "a.html").read_text("utf-8")
    links = user.window.run.findings.findChildren(QPushButton)
    user.click(next(link for link in links if link.text().startswith("Typical")))
    user.until(lambda: user.session.told)
    step = user.playback.step
    text = figure(user, "The blame grid", tmp_path / "b.pdf")
    assert lacking(text, f"seed {step.seed}", f"last chance was step {step.index}") == []


def test_a_video_holds_only_where_it_is_asked_to(launch, tmp_path):
    user = launch("FrozenLake-v1")
    user.pause()
    user.step()
    user.answer()
    dialog = asked(user, "Ctrl+E")
    dialog.hold.setCurrentText("Notes and bookmarks")
    dialog.hold.setFocus()
    user.press("Return")
    with av.open(written(user, tmp_path / "a.mp4")) as video:
        played = len(user.session.recording) * user.session.domain.step_seconds
        assert video.duration / 1e6 < played + 0.1


def test_menus_are_short_and_their_letters_differ(launch):
    for menu in launch().window.menuBar().findChildren(QMenu):
        texts = [one.text() for one in menu.actions() if one.text() and one.isVisible()]
        letters = [text[text.index("&") + 1].lower() for text in texts if "&" in text]
        assert len(texts) <= 10
        assert len(set(letters)) == len(letters), texts
