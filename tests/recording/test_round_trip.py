import io
import os
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from recording.samples import in_memory, opened, played, save, sql

import butfor
from butfor.commands import main
from butfor.core.arrays import Array
from butfor.core.explain.questions import Question
from butfor.core.present.answers import Answer, View
from butfor.core.recording import codec
from butfor.core.recording.header import Note
from butfor.core.recording.recording import Recording
from butfor.core.steps import Card, Ending, Moment, Region, Scene, Step

VERSION_1 = Path(__file__).parent / "data" / "version-1.butfor"

words = st.text(max_size=12)
boxes = st.tuples(*[st.floats(-1e6, 1e6)] * 4)
regions = st.builds(Region, words, boxes, st.tuples(st.integers(0, 3)), st.integers(0, 99), words)
pixels = arrays(np.uint8, st.tuples(st.integers(1, 5), st.integers(1, 5), st.just(3)))
scenes = st.just(Scene()) | st.builds(
    Scene.of, pixels, regions=st.tuples(regions), cards=st.tuples(st.builds(Card, boxes, words))
)
steps = st.builds(
    Step,
    seed=st.integers(0, 2**40),
    index=st.integers(0, 9999),
    observation=arrays(float, 1),
    state=arrays(float, 4, elements=st.integers(0, 3)),
    scores=arrays(float, 6, elements=st.floats(-1e300, 1e300) | st.just(-np.inf)),
    action=st.integers(0, 5),
    scene=scenes,
    probabilities=st.none() | arrays(float, 6, elements=st.floats(0, 1)),
    unavailable=st.lists(st.integers(0, 5), max_size=2).map(tuple),
    reward=st.floats().map(lambda reward: reward + 0.0),  # SQLite has no negative zero
    motion=st.lists(scenes, max_size=2).map(tuple),
    ending=st.none() | st.builds(Ending, scenes, words, st.booleans()),
    moments=st.integers(0, 15).map(Moment),
)
notes = st.builds(Note, st.just(0), st.just(0), st.text(), words, st.booleans())


@settings(max_examples=25, deadline=None)
@given(st.lists(steps, min_size=1, max_size=3), st.lists(notes, max_size=3))
def test_any_steps_and_notes_come_back_as_they_were(tmp_path_factory, steps, notes):
    recording = Recording(Path("unsaved"), played("taxi")[0], None)
    for step in steps:
        recording.append(step)
    for note in notes:
        recording.put_note(note)
    name = "été #1 50%.butfor" if os.name == "nt" else "été #1 50%?.butfor"  # Windows forbids "?"
    with opened(save(recording, tmp_path_factory.mktemp("trip") / name)) as back:
        for number, step in enumerate(steps):
            read = back.step(number)
            np.testing.assert_equal(vars(read) | {"motion": tuple(read.motion)}, vars(step))
        assert back.notes == {note.id: note for note in notes}


@given(pixels)
@settings(max_examples=20, deadline=None)
def test_frames_are_lossless(frame):
    decoded = Image.open(io.BytesIO(Scene.of(frame).picture)).convert("RGB")
    np.testing.assert_array_equal(decoded, frame)


@pytest.mark.parametrize(
    "environment", ["blackjack", "taxi", "highway", "CartPole-v1", "Pendulum-v1"]
)
def test_a_replay_says_what_the_live_run_said(tmp_path, environment):
    live = in_memory(environment, 2)
    with opened(save(live, tmp_path / "run.butfor")) as back:
        assert codec.pack_header(back.header, back.path) == codec.pack_header(
            live.header, back.path
        )
        now, then = (Answer(r.domain, r.step(0), r.explanation(0), View()) for r in (back, live))
        assert (now.headline, now.but_for, now.basis) == (then.headline, then.but_for, then.basis)
        assert now.result.to_dict() == then.result.to_dict()
        assert now.step.action == then.step.action
        assert [s.picture for s in now.step.motion] == [s.picture for s in then.step.motion]
        history = now.explanation.history
        assert [p.samples for p in history] == [p.samples for p in then.explanation.history]
        last = then.explanation.history[-1].scores["shapley"]
        np.testing.assert_allclose(history[-1].scores["shapley"], last, rtol=1e-3)


@dataclass(frozen=True, eq=False)
class StepWithMore(Step):
    memory: Array | None = None
    mask: tuple[bool, ...] = ()
    pixels: bytes = b""


def test_new_fields_are_stored_and_older_files_give_their_defaults(tmp_path, monkeypatch):
    monkeypatch.setattr(codec, "Step", StepWithMore)
    recording, more = in_memory(most=1), {"mask": (True, False), "pixels": bytes(range(256))}
    recording.append(StepWithMore(**vars(recording.step(0)), memory=np.eye(2), **more))
    with opened(save(recording, tmp_path / "run.butfor")) as back:
        old, new = back.step(0), back.step(1)
    assert (old.memory, old.mask, old.pixels) == (None, (), b"")
    assert (new.memory.tolist(), new.mask, new.pixels) == ([[1, 0], [0, 1]], *more.values())


def test_a_stack_of_images_stays_bytes_and_is_compressed(tmp_path, monkeypatch):
    monkeypatch.setattr(codec, "Step", StepWithMore)
    stack = np.full((4, 84, 84), 87, np.uint8)
    stack[:, 30:40, 8:10] = np.random.default_rng(0).integers(0, 256, (4, 10, 2))
    recording = in_memory(most=1)
    recording.header = replace(recording.header, visited=recording.header.visited.astype("u2"))
    recording.append(StepWithMore(**vars(recording.step(0)), memory=stack))
    with opened(save(recording, tmp_path / "run.butfor")) as back:
        np.testing.assert_array_equal(back.step(1).memory, stack, strict=True)
        np.testing.assert_array_equal(back.header.visited, recording.header.visited, strict=True)
    assert sql(back.path, "SELECT max(length(json)) FROM details")[0][0] < stack.nbytes / 20


def test_each_question_keeps_its_newest_answer(tmp_path):
    recording = in_memory()
    first = recording.explanation(0)
    grouped = replace(first, question=Question(groups=(("place", ("row", "column")),)), history=())
    recording.keep(0, grouped)
    recording.keep(0, replace(first, finished=False))
    with opened(save(recording, tmp_path / "run.butfor")) as back:
        assert [e.question for e in back.explanations(0)] == [grouped.question, first.question]
        assert back.explanation(0).question == first.question
        assert not back.explanation(0).finished
        assert back.explanation(0, Question(seed=5)) is None


def test_the_version_1_file_still_opens():
    """Never rebuild this file: it stands for those that people already have."""
    with butfor.read_recording(VERSION_1) as run:
        assert (run.environment, run.agent, run.actions) == (
            "blackjack",
            "optimal",
            ("Stick", "Hit"),
        )
        assert run.features == ("sum", "dealer", "usable ace")
        assert [step.state.tolist() for step in run] == [[18, 10, 1], [13, 10, 0], [17, 10, 0]]
        assert [(step.action, step.reward) for step in run] == [(1, 0), (1, 0), (0, 1)]
        assert run[0].frame.shape == (376, 384, 3)
        assert run[0].result.scores["shapley"] == pytest.approx([-0.25, 0.33, 0.23], abs=0.005)
        assert run[0].notes[0].startswith("The methods disagree about the sum.")
        assert (run[0].ending, run[-1].ending[:11]) == (None, "Won with 17")
    with opened(VERSION_1) as recording:
        explanation = recording.explanation(0, Question())
        assert explanation.history[-1].samples == 4096
        assert explanation.result.counterfactuals[0].action == 0


def test_the_reader_is_a_sequence_that_starts_at_0(tmp_path):
    recording, path = in_memory(), tmp_path / "part.butfor"
    list(recording.copy(path, range(4, 7), False))
    with butfor.read_recording(str(path)) as run:
        assert [step.index for step in run] == [4, 5, 6]
        assert (len(run), run[-1].index, run[0].result) == (3, 6, None)
        with pytest.raises(IndexError):
            run[3]
    with pytest.raises(butfor.ButforError, match="has been closed"):
        run[0]


def test_the_examples_of_continuous_actions_come_back_as_actions(tmp_path):
    path, flags = tmp_path / "swing.butfor", "--visited 1 --env-option max_episode_steps=3"
    line = f"record Pendulum-v1 --agent {__name__}:damp {flags} --explain all -o {path}"
    assert not main(line.split())
    with closing(Recording.open(path)) as recording:
        examples = [one for n in range(3) for one in recording.explanation(n).examples]
    assert {type(one.action) for one in examples} == {tuple}


def damp(observations):
    return np.clip(-observations[..., 2:], -2, 2)
