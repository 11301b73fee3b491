"""A file of each format version. Never rebuild them: they stand for those that people have."""

import re
import shutil
import subprocess
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from recording.samples import opened, read_everything, save, sql

from butfor.core.arrays import Array
from butfor.core.environments.spec import EnvSpec, WrapperSpec
from butfor.core.explain.questions import Question
from butfor.core.present.answers import View
from butfor.core.recording.header import Header, Note
from butfor.core.recording.pacing import answer_at
from butfor.core.recording.recorder import repeatable_explanation
from butfor.core.recording.recording import Recording
from butfor.core.recording.writer import Writer
from butfor.core.rollout.playing import play
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare

DATA = Path(__file__).parent / "data"
VERSION_1_TABLES = ("header", "steps", "details", "frames", "explanations", "notes")

# Stores a result, and dies before the commit. The small cache makes SQLite write pages early.
KILLED_WHILE_UPGRADING = """
import os, sqlite3, sys
from butfor.core.recording.changes import put_result
from butfor.core.recording.header import PackedResult

database = sqlite3.connect(sys.argv[1])
database.execute("PRAGMA cache_size = 1")
put_result(PackedResult("blame", 0, 1, bytes(500_000)), database)
os._exit(7)
"""


@dataclass(frozen=True)
class Finding:
    verdict: str
    cells: Array | None = None


@pytest.fixture
def old(tmp_path):
    return Path(shutil.copy(DATA / "version-1-release.butfor", tmp_path))


def version(path):
    return sql(path, "PRAGMA user_version")[0][0]


def rows(path):
    return {table: sql(path, f"SELECT * FROM {table}") for table in VERSION_1_TABLES}


def store_result_and_note(path):
    errors = []
    with opened(path) as recording:
        recording.writer = Writer(path, errors.append)
        recording.put_result("blame", Finding("luck"), recording.episode(0))
        recording.put_note(Note(1, 1, "new", id="new"))
    return errors


@pytest.mark.parametrize("name", ["version-1-release", "version-2", "version-3"])
def test_each_version_gives_the_same_two_hands(name):
    with opened(DATA / f"{name}.butfor") as recording:
        steps = [recording.step(number) for number in range(len(recording))]
        assert [step.state.tolist() for step in steps] == [[7, 10, 0], [17, 10, 0], [17, 10, 0]]
        assert [(step.action, step.reward) for step in steps] == [(1, 0), (0, -1), (0, -1)]
        assert recording.episodes() == [range(2), range(2, 3)]
        assert recording.header.visited.shape == (1500, 3)
        assert recording.header.reproducible
        shapley = recording.explanation(1).result.scores["shapley"]
        assert shapley == pytest.approx([0.451, -0.049, 0.293], abs=0.001)
        assert len(recording.notes_at(0)) == 1


def test_version_2_has_its_wrappers_and_results():
    with opened(DATA / "version-2.butfor") as recording:
        wrapper = WrapperSpec("gymnasium.wrappers:TimeLimit", {"max_episode_steps": 9})
        assert recording.header.wrappers == (wrapper,)
        assert recording.result("audit", Finding, None).verdict == "sound"
        cells = recording.result("blame", Finding, recording.episode(2)).cells
        np.testing.assert_array_equal(cells, np.array([[0, 255], [7, 9]], np.uint8), strict=True)


def test_version_3_has_relative_paths_and_no_secret():
    with opened(DATA / "version-3.butfor") as recording:
        header = recording.header
        assert header.options == {"table": str(DATA.resolve() / "tables" / "rules.toml")}
        assert (header.reset_options, header.rescale) == ({"token": "<secret>", "deck": 2}, False)


def test_version_1_still_quotes_the_engines_example():
    with opened(DATA / "version-1-release.butfor") as recording:
        answer = answer_at(recording, 1, View())
    assert answer.but_for == "Had its hand been soft (a usable ace), it would have chosen to hit."


def test_an_old_landers_legs_get_their_right_names(tmp_path):
    request = Request.of(EnvSpec("LunarLander-v3"), lambda rows: rows[:, [6, 7, 0, 1]])
    setup = prepare(request, simulator := request.spec.start(), survey_steps=200)
    step = next(filter(None, play(setup, simulator, 0)))
    recording = Recording(tmp_path, Header.of(setup), None)
    recording.keep(recording.append(step), repeatable_explanation(setup, step, Question()))
    path = save(recording, tmp_path / "lander.butfor")
    right = {"left leg": "right leg", "right leg": "left leg"}
    for table in ("header", "explanations"):
        text = zlib.decompress(sql(path, f"SELECT json FROM {table}")[0][0]).decode()
        text = re.sub("(left|right) leg", lambda match: right[match[0]], text)
        sql(path, f"UPDATE {table} SET json = ?", zlib.compress(text.encode()))
    sql(path, "PRAGMA user_version = 1")
    with opened(path) as old:
        assert old.domain.features == recording.domain.features
        assert old.explanation(0).result.to_dict() == recording.explanation(0).result.to_dict()


def test_reading_version_1_changes_no_byte(old):
    assert len(read_everything(old)) == 3
    with opened(old) as recording:
        recording.writer = Writer(old)
        assert recording.result("blame", Finding, recording.episode(0)) is None
    assert old.read_bytes() == (DATA / "version-1-release.butfor").read_bytes()


def test_a_note_or_an_explanation_leaves_a_file_at_version_1(old):
    with opened(old) as recording:
        recording.writer = Writer(old)
        recording.put_note(Note(1, 1, "new", id="new"))
        recording.keep(0, recording.explanation(0))
    with opened(old) as back:
        assert (version(old), back.notes["new"].text) == (1, "new")


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])  # unsaved work has a write-ahead log
def test_a_result_upgrades_version_1_and_changes_no_older_row(old, journal):
    sql(old, f"PRAGMA journal_mode = {journal}")
    expected = rows(old)
    expected["notes"].append(("new", 1, 1, "", "new", 0))
    assert store_result_and_note(old) == []
    assert (version(old), rows(old)) == (2, expected)
    with opened(old) as back:
        assert back.result("blame", Finding, back.episode(0)) == Finding("luck")


def test_an_upgrade_that_is_killed_leaves_version_1_whole(old):
    before = rows(old)
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_UPGRADING, old]).returncode == 7
    assert old.stat().st_size > (DATA / "version-1-release.butfor").stat().st_size
    assert len(read_everything(old)) == 3
    assert (version(old), rows(old), sql(old, "PRAGMA table_info(results)")) == (1, before, [])


def test_an_upgrade_spares_a_table_that_someone_else_named_results(old):
    sql(old, "CREATE TABLE results AS SELECT 'mine' AS owner")
    (error,) = store_result_and_note(old)
    assert "another program has added a table named results" in error
    with opened(old) as back:
        assert (version(old), back.notes["new"].text) == (1, "new")
    assert sql(old, "SELECT * FROM results") == [("mine",)]


def test_a_copy_of_version_1_is_version_3_with_the_same_content(old, tmp_path):
    with opened(old) as recording, opened(save(recording, tmp_path / "new.butfor")) as new:
        assert (version(new.path), new.notes) == (3, recording.notes)
        assert new.header.visited.tolist() == recording.header.visited.tolist()
        assert new.explanation(0).result.to_dict() == recording.explanation(0).result.to_dict()
        assert [new.step(n).scene for n in range(3)] == [recording.step(n).scene for n in range(3)]
