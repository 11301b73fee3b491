"""A recording that grows: its scratch file, its mirror, and trimming."""

import threading
from dataclasses import replace

import pytest
from recording.samples import in_memory, opened, played, save

from butfor.core.errors import ButforError
from butfor.core.recording import writer
from butfor.core.recording.header import Note
from butfor.core.recording.recording import Recording

STEPS = 12


@pytest.fixture
def errors():
    return []


@pytest.fixture
def live(tmp_path, errors):
    """Three episodes, each of `STEPS` steps."""
    header, steps, explanation = played("taxi")
    recording = Recording.scratch(tmp_path / "cache" / "live.butfor", header, errors.append)
    for step in steps[:STEPS] * 3:
        recording.append(step)
    recording.keep(0, explanation)
    recording.keep(STEPS, explanation)
    yield recording
    recording.close()


def test_steps_read_the_same_before_and_after_they_are_written(live, errors):
    before = live.step(5)
    live.writer.flush()
    assert live.step(5) is not before
    assert live.step(5).scene == before.scene
    with opened(live.path) as seen_by_another:
        assert (len(seen_by_another), seen_by_another.explained) == (3 * STEPS, {0, STEPS})
    assert not errors


def test_episodes_are_found_where_the_count_starts_again(live):
    assert live.episodes() == [range(n * STEPS, (n + 1) * STEPS) for n in range(3)]
    assert [live.episode(n) for n in (0, STEPS, 3 * STEPS - 1)] == live.episodes()
    assert live.actions_before(STEPS + 3) == [live.step(n).action for n in range(3)]


def test_half_an_episode_cannot_be_played_again(live, tmp_path):
    list(live.copy(tmp_path / "half.butfor", range(5, STEPS + 2), False))
    with opened(tmp_path / "half.butfor") as half:
        assert half.episode(7) == range(5, STEPS)
        assert len(half.actions_before(STEPS + 1)) == 1
        with pytest.raises(ButforError, match="lacks the start of this episode"):
            half.actions_before(7)


def test_trimming_drops_whole_episodes_up_to_the_first_note(live):
    note, explanation = Note(STEPS + 4, STEPS + 4, "keep this"), live.explanation(0)
    live.put_note(note)
    live.trim(1)
    live.keep(0, explanation)
    assert (live.first, live.explained, len(live.summary)) == (STEPS, {STEPS}, 2 * STEPS)
    with pytest.raises(ButforError, match="does not hold step 0"):
        live.step(0)
    live.remove_note(note)
    live.trim(1)
    live.close()
    with opened(live.path) as back:
        assert (back.first, back.end, back.explained, back.notes) == (
            2 * STEPS,
            3 * STEPS,
            set(),
            {},
        )


def test_trimming_waits_for_a_copy(live, tmp_path):
    copying = live.copy(tmp_path / "copy.butfor", range(STEPS, 2 * STEPS), False)
    next(copying)
    live.trim(1)
    assert live.first == STEPS
    assert list(copying)[-1] == 1
    live.trim(1)
    assert live.first == 2 * STEPS


def test_a_mirror_has_the_past_from_its_start_and_every_later_change(live, tmp_path, errors):
    early, edited, moved = Note(0, 0, "early"), Note(STEPS, STEPS, "draft"), Note(STEPS, STEPS, "m")
    live.put_note(edited)
    live.put_note(moved)
    live.start_mirror(tmp_path / "kept.butfor", STEPS, errors.append)
    live.put_note(early)
    live.put_note(replace(edited, text="final"))
    live.put_note(replace(moved, first=0, last=0))
    live.keep(live.append(live.step(0)), live.explanation(0))
    live.close()
    with opened(tmp_path / "kept.butfor") as kept:
        assert (kept.first, kept.end, kept.explained) == (STEPS, 3 * STEPS + 1, {STEPS, 3 * STEPS})
        assert [note.text for note in kept.notes.values()] == ["final"]
    assert not errors


def test_a_mirror_keeps_what_is_trimmed_as_it_starts(live, tmp_path, errors):
    live.start_mirror(tmp_path / "kept.butfor", 0, errors.append)
    live.trim(1)
    live.mirror.join()
    live.trim(1)
    with opened(tmp_path / "kept.butfor") as kept:
        assert (len(kept), len(live), errors) == (3 * STEPS, STEPS, [])


def test_a_mirror_that_cannot_start_says_so_and_play_goes_on(live, tmp_path, errors):
    live.start_mirror(tmp_path / "nowhere" / "kept.butfor", 0, errors.append)
    live.append(live.step(0))
    live.mirror.join()
    live.writer.flush()
    assert len(errors) == 1
    assert "folder that does not exist" in errors[0]


def test_a_full_disk_loses_nothing_once_there_is_room_again(live, errors, monkeypatch):
    monkeypatch.setattr(writer, "RETRY_SECONDS", 0.02)
    live.writer.flush()
    room, written = [1], threading.Event()
    live.writer.put(lambda database: database.execute(f"PRAGMA max_page_count = {room[0]}"))
    for step in played("taxi")[1] * 3:
        live.append(step)
    live.put_note(Note(0, 0, "while full"))
    with pytest.raises(ButforError, match=r"live\.butfor could not be written.*full"):
        live.writer.flush()
    with opened(live.path) as back:
        assert len(back) == 3 * STEPS
    live.writer.put(lambda database: None, written.set)
    room[0] = 1_000_000
    assert written.wait(30)
    with opened(live.path) as back:
        assert (len(back), back.notes, len(errors)) == (len(live), live.notes, 1)


def test_one_change_that_cannot_be_stored_holds_up_no_other(live, errors):
    live.writer.put(lambda database: database.execute("INSERT INTO header VALUES (NULL)"))
    live.put_note(Note(0, 0, "half a pair: \ud83d"))
    live.close()
    with opened(live.path) as back:
        assert [note.text for note in back.notes.values()] == ["half a pair: ?"]
    assert len(errors) == 1
    assert "lacks one change" in errors[0]


def test_a_copy_replaces_nothing_unasked(tmp_path):
    path, recording = tmp_path / "run.butfor", in_memory()
    copying = recording.copy(path, range(3), False)
    next(copying)
    path.write_text("made meanwhile")
    with pytest.raises(ButforError, match="already exists"):
        list(copying)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["made meanwhile"]
    with opened(save(recording, path, True)) as back, pytest.raises(ButforError, match="is open"):
        save(back, path, True)
