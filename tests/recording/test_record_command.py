import time

import pytest
from recording.samples import opened, sql

from butfor.commands import main
from butfor.core.environments.spec import EnvSpec
from butfor.core.explain.questions import Question
from butfor.core.recording import recorder
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare
from butfor.core.steps import Moment


def record(path, *words):
    return main(["record", *words, "-o", str(path)])


@pytest.mark.parametrize(
    "words",
    [
        "taxi --episodes 3 --explain key --temperature 0.05",
        "highway --episodes 2 --explain key --samples 200 --env-option duration=2",
    ],
)
def test_the_content_is_the_same_whatever_the_jobs(tmp_path, words):
    one, two = tmp_path / "one.butfor", tmp_path / "two.butfor"
    assert record(one, *words.split()) == record(two, *words.split(), "--jobs", "2") == 0
    for table in ("steps", "details", "frames", "explanations"):
        rows = sql(one, f"SELECT * FROM {table}")
        assert rows
        assert rows == sql(two, f"SELECT * FROM {table}")


def test_seeds_and_the_question_are_those_asked_for(tmp_path, capsys):
    path = tmp_path / "deux donnes à voir.butfor"
    words = "blackjack --episodes 3 --seed 7 --explain all --methods shapley --fixed dealer"
    assert record(path, *words.split()) == 0
    with opened(path) as recording:
        assert [recording.step(e.start).seed for e in recording.episodes()] == [7, 8, 9]
        assert all(recording.step(e[-1]).ending for e in recording.episodes())
        assert recording.explained == set(range(len(recording)))
        assert recording.explanation(0).question == Question(
            fixed=("dealer",), methods=("shapley",)
        )
        assert f"Steps: {len(recording)}." in capsys.readouterr().out


@pytest.mark.parametrize("explain", ["key", "none"])
def test_only_the_chosen_steps_are_explained(tmp_path, explain):
    assert record(tmp_path / "a.butfor", "blackjack", "--episodes", "9", "--explain", explain) == 0
    with opened(tmp_path / "a.butfor") as recording:
        key = {n for n in range(len(recording)) if recording.step(n).moments != Moment(0)}
        assert 9 <= len(key) < len(recording)
        assert recording.explained == (key if explain == "key" else set())


def test_steps_reach_the_file_without_waiting_for_the_end(tmp_path):
    request, path = Request.of(EnvSpec("taxi")), tmp_path / "a.butfor"
    simulator = request.spec.start()
    run = recorder.record(
        prepare(request, simulator), simulator, range(9), recorder.Coverage(), path
    )
    next(run)
    deadline = time.monotonic() + 30
    while not sql(path, "SELECT * FROM steps") and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(sql(path, "SELECT * FROM steps")) == 1
    run.close()


@pytest.mark.parametrize(
    ("name", "words", "cause"),
    [
        ("old.butfor", "taxi", "--force"),
        ("old.butfor", "taxy --force", "no environment taxy"),
        ("old.butfor", "blackjack --force --baseline 8,5,1", "cannot occur"),
        ("old.butfor", "taxi --force --fixed row,column,passenger,destination", "fixed"),
        ("new.mp4", "taxi", "must end in .butfor"),
        ("no/new.butfor", "taxi", "folder that does not exist"),
        ("new.butfor", "taxi --episodes 0", "whole number"),
    ],
)
def test_a_mistake_gets_one_line_and_costs_no_file(tmp_path, capsys, name, words, cause):
    (tmp_path / "old.butfor").write_text("precious")
    assert record(tmp_path / name, *words.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]
