"""A recording that another program reads, locks or replaces."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from recording.samples import in_memory, opened, read_everything, save

from butfor.core.environments.spec import EnvSpec
from butfor.core.errors import ButforError
from butfor.core.recording import recorder, writer
from butfor.core.recording.format import is_recording
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX locks and renames")
TAKE_LOCK = (
    "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN EXCLUSIVE')"
)


@pytest.mark.parametrize("most_unwritten", [0, 10_000])
def test_recording_waits_for_a_reader_and_goes_on(tmp_path, monkeypatch, most_unwritten):
    monkeypatch.setattr(writer, "LOCK_SECONDS", 0)
    monkeypatch.setattr(recorder, "_MOST_UNWRITTEN", most_unwritten)
    path, request, said = tmp_path / "run.butfor", Request.of(EnvSpec("blackjack")), []
    simulator = request.spec.start()
    setup, coverage = prepare(request, simulator), recorder.Coverage("none")

    def let_go(message):
        said.append(message)
        other.rollback()

    playing = recorder.record(setup, simulator, range(5), coverage, path, on_wait=let_go)
    next(playing)
    with closing(sqlite3.connect(path, check_same_thread=False)) as other:
        other.execute("BEGIN")
        other.execute("SELECT * FROM steps").fetchall()
        steps = 1 + len(list(playing))
    assert said == [f"{path} is locked by another program. Writing will go on when that lets go."]
    assert len(read_everything(path)) == steps >= 5


@posix
def test_opening_a_recording_keeps_the_locks_that_this_process_has_on_it(tmp_path):
    path = save(in_memory(), tmp_path / "run.butfor")
    with closing(sqlite3.connect(path)) as mine:
        mine.execute("BEGIN IMMEDIATE")
        assert is_recording(path)
        read_everything(path)
        other = subprocess.run([sys.executable, "-c", TAKE_LOCK, path], capture_output=True)
    assert b"database is locked" in other.stderr


@posix
def test_an_open_recording_leaves_the_journal_of_its_replacement_alone(tmp_path):
    path = save(in_memory(), tmp_path / "run.butfor")
    with opened(path) as old:
        save(in_memory(episodes=3), path, overwrite=True)
        with closing(sqlite3.connect(path)) as other:
            other.execute("PRAGMA cache_size = 1")
            other.execute("UPDATE frames SET webp = zeroblob(9000)")
            with pytest.raises(ButforError):
                old.step(1)
            other.rollback()
        assert old.step(1).index == 1
    assert len(read_everything(path)) == 3 * len(old)


def test_steps_copied_over_an_open_recording_are_not_shown_as_its_own(tmp_path):
    path, other = save(in_memory(), tmp_path / "run.butfor"), in_memory()
    with closing(sqlite3.connect(save(other, tmp_path / "other.butfor"))) as database, database:
        database.execute("UPDATE steps SET seed = 99")
    with opened(path) as recording:
        shutil.copyfile(tmp_path / "other.butfor", path)
        with pytest.raises(ButforError, match="has changed since it was opened"):
            recording.step(3)
