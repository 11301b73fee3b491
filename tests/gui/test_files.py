"""Recording, notes, replay, recovery and export, from the window."""

import csv
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QDialogButtonBox
from recording.samples import in_memory, save, sql

import butfor
from butfor.gui.dialogs import AttachDialog
from butfor.gui.shell.open_dialog import AgentDialog
from butfor.gui.state.scratch import folder
from butfor.resources import demos

MARKUP = "<b>bold</b> <script> =1+1"


def write_note(user, text):
    user.press("N")
    user.type(user.window.tools.notes.text, text)


def saved(user):
    user.until(lambda: user.window.progress.message.text().startswith(("Saved", "Recorded")))
    user.window.progress.message.clear()


@pytest.fixture
def trip(launch, tmp_path):
    """A saved Taxi trip, of which the first step is explained and has a note."""
    user = launch("taxi", seed=3)
    user.pause()
    write_note(user, MARKUP)
    user.press("Space")
    user.until(lambda: user.playback.cursor == 4)
    user.press("Ctrl+S")
    user.name_file(tmp_path / "une course é")
    saved(user)
    user.quit()
    return tmp_path / "une course é.butfor"


def test_recording_writes_the_episode_as_it_is_played(launch, tmp_path):
    user = launch("taxi", seed=3)
    result = user.pause().result
    user.press("Ctrl+R")
    user.name_file(tmp_path / "trip.butfor")
    user.finish_episode()
    played = user.session.recording.summary["action"].tolist()
    user.press("Ctrl+R")
    saved(user)
    with butfor.read_recording(tmp_path / "trip.butfor") as run:
        assert [step.action for step in run] == played
        assert np.array_equal(run[0].result.scores["shapley"], result.scores["shapley"])


def test_notes_are_added_edited_found_deleted_and_undone(launch):
    user = launch("taxi")
    user.finish_episode()
    user.pause()
    notes, tool = user.session.recording.notes, user.window.tools.notes
    user.press("N")
    user.choose(tool.cause, "passenger")
    user.type(tool.length, "3")
    user.type(tool.text, MARKUP)
    (note,) = notes.values()
    assert (note.first, note.last, note.cause) == (0, 2, "passenger")
    label = user.window.answer.notes
    assert (label.text(), label.textFormat().name) == (f"passenger: {MARKUP}", "PlainText")

    user.press("End", "B")
    assert tool.list.count() == 2
    user.type(tool.search, "BOLD")
    assert tool.list.count() == 1
    user.click(tool.list.viewport(), tool.list.visualItemRect(tool.list.item(0)).center())
    assert user.playback.cursor == 0
    user.click(tool.edit)
    user.type(tool.text, "bolder")
    assert notes[note.id].text == "bolder"
    user.click(tool.list.viewport(), tool.list.visualItemRect(tool.list.item(0)).center())
    user.click(tool.delete)
    assert note.id not in notes
    user.press("Ctrl+Z", "Ctrl+Z")
    assert notes[note.id] == note


def test_a_dropped_recording_replays_and_its_agent_explains_more(launch, trip):
    user = launch()
    user.drop(trip)
    user.until(lambda: user.playback.step)
    assert user.window.windowTitle() == "une course é.butfor – butfor"
    assert user.session.setup is None
    assert "mainly because" in user.headline
    assert user.window.answer.notes.text() == MARKUP
    user.press("Right", "Right")
    assert user.headline.endswith("This step is not explained.")
    user.click(user.window.answer.load_agent)
    assert user.answer().step.index == 2
    write_note(user, "later")
    assert user.window.files.recent == [trip]
    user.quit()
    with butfor.read_recording(trip) as run:
        assert run[2].result.exact
        assert len(run[2].notes) == 1


def test_replay_loads_no_agent_or_simulation():
    script = """
import sys
from PySide6.QtCore import QTimer
from butfor.gui.app import run_window

def start(window):
    window.tour.start(["crash"])
    window.session.playback.moved.connect(lambda: QTimer.singleShot(0, window.close))

run_window(start)
print({"torch", "gymnasium", "highway_env", "pygame"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "set()\n"), done.stderr


def test_a_damaged_file_is_named_and_play_goes_on(launch, tmp_path):
    damaged = tmp_path / "cut.butfor"
    damaged.write_bytes(cut := demos()["taxi"].read_bytes()[:9000])
    user = launch("taxi")
    user.press("Ctrl+O")
    user.name_file(damaged)
    user.until(lambda: user.error)
    assert "cut.butfor" in user.error
    assert damaged.read_bytes() == cut
    assert user.pause().result.exact


def test_damaged_motion_is_named_when_play_reaches_it(launch, tmp_path):
    path = save(in_memory("highway", 3), tmp_path / "scratched.butfor")
    sql(path, "UPDATE frames SET webp = x'00' WHERE number = 1 AND position = 2")
    user = launch()
    user.drop(path)
    user.until(lambda: user.playback.step)
    user.press("Right")
    assert (user.playback.cursor, user.error) == (1, "")
    user.press("Space")
    user.until(lambda: user.error)
    assert "scratched.butfor is damaged" in user.error
    assert not user.playback.playing
    user.press("Right")
    assert user.playback.cursor == 2


def test_unsaved_notes_are_offered_at_the_next_start(launch):
    user = launch("taxi")
    user.pause()
    write_note(user, "keep me")
    assert "(unsaved)" in user.window.windowTitle()
    user.press("Ctrl+Q")
    user.quit()

    user = launch()
    user.window.files.offer_unsaved_work()
    offers = user.window.offers
    user.until(offers.isVisible)
    assert "1 note" in offers.message.text()
    user.click(offers.buttons[0])
    user.until(lambda: user.playback.step)
    assert user.window.answer.notes.text() == "keep me"


def test_plain_watching_leaves_no_file_behind(launch):
    user = launch("taxi")
    user.pause()
    assert list(folder().glob("*.butfor"))
    user.quit()
    assert not list(folder().iterdir())


def test_exporting_and_copying(launch, trip, tmp_path):
    user = launch()
    user.drop(trip)
    user.until(lambda: user.playback.step)
    user.press("Ctrl+E")
    user.click(user.dialog().findChild(QDialogButtonBox).buttons()[0])
    user.name_file(tmp_path / "trip.csv")
    saved(user)
    with (tmp_path / "trip.csv").open(encoding="utf-8-sig") as table:
        first = next(csv.DictReader(table))
    assert float(first["score"]) in user.session.answer.result.scores[first["method"]]

    user.press("Ctrl+E")
    user.click(user.dialog().findChild(QDialogButtonBox).buttons()[0])
    user.name_file(tmp_path / "cancelled.mp4")
    user.click(user.window.progress.buttons[0])
    clipboard = QGuiApplication.clipboard()
    clipboard.clear()
    user.press("Ctrl+C")
    user.until(lambda: clipboard.image().width() > 1000)
    clipboard.clear()
    user.quit()
    assert not [path for path in tmp_path.iterdir() if path.suffix in (".mp4", ".partial")]


def test_a_tour_runs_by_itself_loops_and_can_be_taken_over(launch):
    user, original = launch(), demos()["blackjack"].read_bytes()
    user.press("+", "+", "+", "+")
    user.window.tour.start(["blackjack", "taxi"])
    for title in ("Blackjack", "Taxi", "Blackjack"):
        user.until(lambda title=title: user.session.domain and user.session.domain.title == title)
        assert user.session.touring
    user.press("Space")
    assert not user.session.touring
    assert user.window.answer.notes.text()
    write_note(user, "mine")
    user.quit()
    assert demos()["blackjack"].read_bytes() == original


def test_an_agent_opens_by_dialog_and_by_drop_and_is_checked_by_fingerprint(launch, tmp_path):
    table = tmp_path / "down.npy"
    np.save(table, np.tile([0, 1.0, 0, 0], (16, 1)))
    user = launch("taxi")
    user.press("Ctrl+Shift+O")
    dialog = user.dialog(AgentDialog)
    dialog.environment.setCurrentText("FrozenLake-v1")
    dialog.options.setText("is_slippery=false")
    dialog.agent.setText(str(table))
    user.qtbot.keyClick(dialog.agent, "\r")
    user.activate()
    user.until(lambda: "down" in user.window.windowTitle() and user.playback.step)
    user.pause()
    assert user.headline == "Nothing in the state changes this agent's action."
    user.press("Ctrl+S")
    user.name_file(tmp_path / "lake.butfor")
    saved(user)

    other = tmp_path / "other.npy"
    np.save(other, np.random.default_rng(0).random((16, 4)))
    user.drop(other)
    user.until(lambda: "other" in user.window.windowTitle())
    user.drop(tmp_path / "lake.butfor")
    user.until(lambda: "lake" in user.window.windowTitle())
    for path in (other, shutil.copy(table, tmp_path / "renamed.npy")):
        user.click(user.window.answer.load_agent)
        dialog = user.dialog(AttachDialog)
        dialog.agent.setText(str(path))
        user.qtbot.keyClick(dialog.agent, "\r")
        user.until(lambda: not user.session.loading)
        assert ("fingerprint" in user.error, user.session.setup is None) == (path == other,) * 2
