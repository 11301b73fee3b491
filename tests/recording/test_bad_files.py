import json
import random
import re
import zlib
from dataclasses import replace
from functools import partial

import pytest
from PySide6.QtCore import QRectF
from recording.samples import in_memory, opened, played, read_everything, save, sql

from butfor.core.errors import ButforError
from butfor.core.present.answers import Answer, View
from butfor.core.recording import codec
from butfor.core.recording import format as file_format
from butfor.core.recording.header import Note
from butfor.core.recording.recording import Recording
from butfor.core.steps import Scene
from butfor.gui.drawing.painter import Shot, paint_shot
from butfor.gui.drawing.theme import LIGHT
from butfor.gui.export.canvas import Drawing


@pytest.fixture
def path(tmp_path):
    recording = in_memory()
    recording.put_note(Note(1, 2, "a note"))
    return save(recording, tmp_path / "my run é.butfor")


def refused_untouched(path, cause):
    before = path.read_bytes()
    with pytest.raises(ButforError, match=cause) as refusal:
        read_everything(path)
    assert str(refusal.value).count(str(path)) == 1
    assert "\n" not in str(refusal.value)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("kept", [10, 99, 100, 4096, -4096, -1])
def test_a_truncated_file(path, kept):
    path.write_bytes(path.read_bytes()[:kept])
    refused_untouched(path, "cut short")


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"PK\3\4" * 99, "another kind")])
def test_a_foreign_file(path, content, cause):
    path.write_bytes(content)
    refused_untouched(path, cause)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA application_id = 7", "another program's database"),
        ("PRAGMA user_version = 4", "version 4, and this butfor reads up to 3. Upgrade"),
        ("DROP TABLE results", "tables"),
        ("DROP TABLE frames", "tables"),
        ("CREATE TRIGGER t AFTER INSERT ON notes BEGIN DELETE FROM steps; END", "tables"),
        ("DELETE FROM header", "damaged"),
        ("DELETE FROM steps WHERE number = 2", "steps are missing"),
        ("DELETE FROM details WHERE number = 2", "damaged"),
        ("DELETE FROM frames WHERE number = 2", "lacks some of its frames"),
        ("UPDATE steps SET action = 6 WHERE number = 3", "step 3"),
        ("UPDATE steps SET step = -1 WHERE number = 3", "step 3"),
        ("UPDATE steps SET reward = 'much'", "damaged"),
        ("UPDATE steps SET number = 5000000 WHERE number = 3", "1,000,000 steps"),
        ("UPDATE frames SET webp = substr(webp, 1, 200)", "checksum"),
        ("UPDATE explanations SET json = substr(json, 1, length(json) - 2)", "cut short"),
        ("UPDATE notes SET text = x'ff'", "not text"),
        ("UPDATE notes SET text = hex(zeroblob(6000))", "10,000 characters"),
    ],
)
def test_a_changed_database(path, statement, cause):
    sql(path, statement)
    refused_untouched(path, cause)


def test_a_small_value_that_unpacks_to_a_huge_one(path):
    sql(path, "UPDATE header SET json = ?", zlib.compress(b" " * 33_000_000, 1))
    refused_untouched(path, "over the limit")


def test_a_huge_frame_is_refused_before_it_is_decoded(path):
    saved = codec.unpack(sql(path, "SELECT json FROM details")[0][0])
    saved["scenes"][0]["size"] = [16_000, 16_000]
    sql(path, "UPDATE details SET json = ?", codec.pack(saved))
    refused_untouched(path, "the limit is 4096")


def test_what_is_no_file_is_refused(tmp_path):
    with pytest.raises(ButforError, match=r"gone\.butfor cannot be opened"):
        Recording.open(tmp_path / "gone.butfor")
    with pytest.raises(ButforError, match="is not a file"):
        Recording.open(tmp_path)


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_read_only_file_opens_and_is_never_written(path, journal):
    sql(path, f"PRAGMA journal_mode = {journal}")
    path.chmod(0o444)
    before = path.read_bytes()
    with opened(path) as recording:
        assert recording.explanation(0).result.exact
        assert list(path.parent.iterdir()) == [path]
    with pytest.raises(ButforError, match="read-only"):
        save(in_memory(), path, overwrite=True)
    assert path.read_bytes() == before


def test_what_could_not_be_opened_is_not_recorded(monkeypatch):
    recording, step = in_memory(), played("taxi")[1][0]
    with pytest.raises(ButforError, match="4096 pixels"):
        recording.append(replace(step, motion=(Scene(b"", (5000, 10)),)))
    with pytest.raises(ButforError, match="256 frames"):
        recording.append(replace(step, motion=(step.scene,) * 256))
    with pytest.raises(ButforError, match="10,000 characters"):
        recording.put_note(Note(0, 0, "x" * 10_001))
    monkeypatch.setattr(file_format, "MAX_NOTES", 1)
    recording.put_note(Note(0, 0, "first", id="a"))
    recording.put_note(Note(0, 0, "edited", id="a"))
    with pytest.raises(ButforError, match="Delete some"):
        recording.put_note(Note(0, 0, "second"))


def places(value, route=()):
    """The route to each value in some JSON, taking only the ends of lists."""
    if route:
        yield route
    keys = value if isinstance(value, dict) else ()
    if isinstance(value, list) and value:
        keys = {0, len(value) - 1}
    for key in keys:
        yield from places(value[key], (*route, key))


@pytest.mark.parametrize("table", ["header", "details", "explanations"])
@pytest.mark.parametrize("environment", ["blackjack", "highway"])
def test_any_wrong_value_is_named_on_reading_or_does_no_harm(qapp, tmp_path, environment, table):
    path = save(in_memory(environment, 1), tmp_path / "run.butfor")
    sound = zlib.decompress(sql(path, f"SELECT json FROM {table}")[0][0])
    wrong = [None, "x", -1, 10**30, float("nan"), [], [[1]], {}]
    cases = [(route, value) for route in places(json.loads(sound)) for value in wrong]
    refusals = []
    for (*route, key), value in random.Random(0).sample(cases, min(len(cases), 80)):
        holder = saved = json.loads(sound)
        for turn in route:
            holder = holder[turn]
        holder[key] = value
        sql(path, f"UPDATE {table} SET json = ?", codec.pack(saved))
        try:
            with opened(path) as recording:
                domain, step, found = recording.domain, recording.step(0), recording.explanation(0)
                last = [step.scene, *step.motion][-1]
        except ButforError as error:
            refusals.append(str(error))
            continue
        decided = Shot(domain, step, step.scene, Answer(domain, step, found, View()), True)
        for shot in (decided, Shot(domain, step, last)):
            paint = partial(paint_shot, rect=QRectF(0, 0, 400, 200), shot=shot, theme=LIGHT)
            Drawing(400, 200, paint).image(1)
    assert len(refusals) > 20
    assert all(re.match(re.escape(str(path)) + "[^\n]+$", refusal) for refusal in refusals)
