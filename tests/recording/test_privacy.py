"""Nothing made for sending holds a folder's name or a secret, and a recording holds no secret."""

import json
import shutil
import zlib
from pathlib import Path

import pytest
from recording.samples import opened, save, sql

from butfor.commands import main
from butfor.core.environments.spec import EnvSpec
from butfor.core.present.privacy import base_name, hidden, public
from butfor.core.recording import codec
from butfor.core.recording.header import Note
from butfor.core.recording.writer import Writer

WORLD = """
import gymnasium
from beam import Beam, upright


class Gated(gymnasium.Wrapper):
    def __init__(self, env, password, level=1):
        super().__init__(env)
        assert password == "hunter22", "wrong password"

    def reset(self, seed=None, options=None):
        assert options["access_token"] == "t0ken-for-reset", "wrong token"
        return self.env.reset(seed=seed, options=options)


def make(api_key, feed, data, **more):
    assert (api_key, feed) == ("k3y-of-the-lab", "https://lab:pa55word@feed.example/v1")
    assert open(data).read() == "rows"
    return Beam(api_key=api_key, **more)
"""
SECRETS = "k3y-of-the-lab", "pa55word", "hunter22", "t0ken-for-reset"
AGAIN = (
    *("--env-option", "api_key=k3y-of-the-lab"),
    *("--env-option", "feed=https://lab:pa55word@feed.example/v1"),
    *("--reset-option", "access_token=t0ken-for-reset"),
)


def butfor(*words):
    return main([str(word) for word in words])


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "Client Work" / "confidential"
    folder.mkdir(parents=True)
    (folder / "train.py").write_text(WORLD)
    (folder / "rows.csv").write_text("rows")
    return folder


def playing(project):
    code = project / "train.py"
    return (
        *(f"{code}:make", "--agent", f"{code}:upright", "--fails-when", "terminated", *AGAIN),
        *("--env-option", f"data={project / 'rows.csv'}"),
        *("--wrapper", f"{code}:Gated:password=hunter22,level=2"),
    )


def again(project):
    agent = f"{project / 'train.py'}:upright"
    return "--trust", "--agent", agent, *AGAIN, "--wrapper", "Gated:password=hunter22"


def stored_text(path):
    packed = sql(path, "SELECT json FROM header UNION ALL SELECT json FROM results")
    return " ".join(zlib.decompress(value).decode() for (value,) in packed)


def private_in(text):
    return [word for word in (*SECRETS, "confidential", "Client Work") if word in text]


def private_in_exports(recording, folder, *suffixes):
    for suffix in suffixes:
        assert butfor("export", recording, "-o", folder / f"sent{suffix}", "--force") == 0
    return private_in(" ".join((folder / f"sent{end}").read_text("utf-8") for end in suffixes))


@pytest.fixture
def recorded(project, qapp):
    path = project / "run.butfor"
    assert butfor("record", *playing(project), "--seed", 1, "--samples", 64, "-o", path) == 0
    return path


def test_a_recording_and_its_exports_hold_nothing_private(recorded, project, tmp_path):
    assert private_in(stored_text(recorded)) == []
    with opened(recorded) as recording:
        recording.writer = Writer(recorded)
        recording.put_note(Note(0, 99, f"See {project}/rows.csv, with password=hunter22"))
    assert private_in_exports(recorded, tmp_path, ".html", ".json", ".csv", ".svg") == []
    sent = json.loads((tmp_path / "sent.json").read_text("utf-8"))
    assert (sent["environment"], sent["agent"]) == ("train.py:make", "train.py:upright")
    assert sent["options"]["data"] == "rows.csv"
    assert sent["notes"][0]["text"] == "See rows.csv, with password=<secret>"


def test_a_recording_asks_for_its_secrets_and_takes_no_other_option(recorded, project, capsys):
    assert butfor("blame", recorded, *again(project)[:3]) == 2
    wanted = "--env-option api_key=VALUE --env-option feed=VALUE --reset-option access_token=VALUE"
    assert f"{wanted} --wrapper Gated:password=VALUE" in capsys.readouterr().err
    assert butfor("blame", recorded, *again(project), "--env-option", "shake=0") == 2
    assert "shake differs from what was recorded" in capsys.readouterr().err
    assert butfor("blame", recorded, *again(project), "--json") == 0
    assert private_in(capsys.readouterr().out + stored_text(recorded)) == []


def test_paths_follow_a_project_that_moves_and_a_copy_that_leaves_it(recorded, project, tmp_path):
    moved = project.rename(tmp_path / "moved")
    (tmp_path / "out" / "deep").mkdir(parents=True)
    with opened(moved / "run.butfor") as recording:
        copy = save(recording, tmp_path / "out" / "deep" / "copy.butfor")
    assert "$HERE/../../moved/train.py:make" in stored_text(copy)
    for path in (copy, moved / "run.butfor"):
        assert butfor("blame", path, *again(moved)) == 0


def test_a_recording_that_is_moved_alone_plays_from_its_project(recorded, project, monkeypatch):
    alone = recorded.rename(project.parent / "run.butfor")
    monkeypatch.chdir(project)
    assert butfor("blame", alone, *again(project)) == 0


def test_an_audits_errors_hold_nothing_private(project, tmp_path, capsys, qapp):
    saved, broken = project / "audit.butfor", ("--env-option", "mishap=raise", "--episodes", 5)
    against = "--against", f"{project / 'train.py'}:upright"
    butfor("audit", *playing(project), *broken, *against, "--json", "-o", saved)
    printed = capsys.readouterr().out
    assert "no data in beam.py" in printed
    assert private_in(printed + stored_text(saved)) == []
    assert private_in_exports(saved, tmp_path, ".html") == []


def test_an_old_recording_exports_without_what_it_holds(tmp_path, qapp):
    old = shutil.copy(Path(__file__).parent / "data" / "version-2.butfor", tmp_path)
    sql(old, "DELETE FROM results")
    assert butfor("blame", old, "--episode", 0, "--trust") == 0
    said = ["/srv/confidential/stats.pkl was refused, with k3y-of-the-lab."]
    held = {
        "environment": "/srv/confidential/train.py:make",
        "agent": "/srv/confidential/train.py:act",
        "options": {"api_key": "k3y-of-the-lab", "data": "C:\\Client Work\\rows"},
        "agent_notes": said,
    }
    for table, more in (("header", held), ("results", {})):
        for (packed,) in sql(old, f"SELECT json FROM {table}"):
            changed = codec.pack(codec.unpack(packed) | more | {"warnings": said})
            sql(old, f"UPDATE {table} SET json = ? WHERE json = ?", changed, packed)
    assert private_in_exports(old, tmp_path, ".html", ".json", ".svg") == []
    assert "stats.pkl was refused" in (tmp_path / "sent.html").read_text("utf-8")
    with opened(Path(old)) as recording:
        assert recording.header.options == held["options"]
        assert "k3y" not in stored_text(save(recording, tmp_path / "copy.butfor"))


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("in /home/x/runs/a.zip: no", "in a.zip: no"),
        ("from ~/runs/lr=0.1/best and /a/b/c.", "from best and c."),
        ("C:\\Users\\A B\\My Runs\\a.zip is old", "a.zip is old"),
        ("No such file: '/home/x/My Data/day one'", "No such file: 'day one'"),
        ("/a/one.zip and runs/b/two.zip", "one.zip and two.zip"),
        ("at sqlite:////var/x/db.sqlite", "at sqlite:db.sqlite"),
        ("redis://:p/w@host:1/0 is down", "redis://<secret>@host:1/0 is down"),
        ("https://h/a/b.json?x=1&token=abc&y=2", "https://h/a/b.json?x=1&token=<secret>&y=2"),
        ("{'Authorization': 'Basic abc', 'n': 3}", "{'Authorization': <secret>, 'n': 3}"),
        ("the key sk-a1b2c3d4e5f6g7h8i9 expired", "the key <secret> expired"),
        ("it said Open-Sesame", "it said <secret>"),
    ],
)
def test_text_is_made_public(text, sent):
    assert public(text, EnvSpec("", {"db": {"PassWord": "Open-Sesame"}})) == sent


@pytest.mark.parametrize(
    "text",
    ["ALE/Pong-v5", "3 m/s. It left/right/up", "</b></script>", "2024/01/02", "BTC/USDT", "m:a.b"],
)
def test_text_that_is_no_path_is_left(text):
    assert public(text) == base_name(text) == text


def test_ordinary_options_are_no_secrets():
    options = {"max_tokens": 9, "has_key": True, "obs_key": "pos", "secretaries": 5, "author": "x"}
    assert hidden("", options) == options
