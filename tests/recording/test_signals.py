"""An episode's signals, as they are collected, stored and read back."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recording.samples import in_memory, opened, played, save

from butfor.core.attribution import Feature
from butfor.core.environments.domain import ActionWords, Domain
from butfor.core.present.signals import ACTION, REWARD, VALUE, Tracer, signals_of
from butfor.core.recording.recording import Recording
from butfor.core.steps import Scene, Step, numbers_in

AMOUNTS = st.dictionaries(st.sampled_from("abcdefghijklmnopqrst"), st.integers(-9, 9).map(float))


def plain(*names):
    features = tuple(Feature.between(name, -1, 1) for name in names)
    return Domain("toy", features, (ActionWords("Off"), ActionWords("On")))


def step_of(index, state, **rest):
    state = np.array(state, float)
    return Step(0, index, state, state, np.zeros(2), index % 2, Scene(), **rest)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(AMOUNTS, AMOUNTS), min_size=1, max_size=6), st.integers(1, 40))
def test_a_missing_term_is_zero_and_missing_info_is_unknown(entries, times):
    tracer, entries = Tracer(plain("x"), 5), [one for one in entries for _ in range(times)]
    for index, (terms, info) in enumerate(entries):
        tracer.add(step_of(index, [index], terms=terms, info=info))
        if index == 0:
            early = tracer.signals
    signals = tracer.signals
    assert (signals.steps, early.steps) == (range(5, 5 + len(entries)), range(5, 6))
    assert signals.values(("feature", "x")).tolist() == list(range(len(entries)))
    for name in "abcdefghijklmnopqrst":
        assert signals.values(("term", name)).tolist() == [t.get(name, 0) for t, _ in entries]
        known = [info.get(name, np.nan) for _, info in entries]
        np.testing.assert_array_equal(signals.values(("info", name)), known)


def test_only_the_numbers_of_info_are_kept():
    info = {"won": np.True_, "name": "x", "at": np.array([1, 2]), "parts": {"a": 0.5, "b": None}}
    info |= {"map": np.zeros((3, 3)), "action_mask": np.ones(3), "huge": 10**400, "one": np.ones(1)}
    assert numbers_in(info) == {"won": 1, "at[0]": 1, "at[1]": 2, "parts.a": 0.5, "one": 1}


def test_a_file_keeps_terms_info_and_value_and_nothing_private(tmp_path):
    header, steps, _ = played("CartPole-v1", 3)
    recording = Recording(Path("unsaved"), header, None)
    terms = {"alive": 1.5, "cost('/home/me/rates.csv')": -0.5}
    for step in steps:
        recording.append(replace(step, terms=terms, info={"sway": 2, "api_key": 12345}, value=7.0))
    with opened(save(recording, tmp_path / "run.butfor")) as again:
        step, signals = again.step(1), again.signals(range(3))
    assert (step.info, step.value) == ({"sway": 2}, 7)
    assert step.terms == {"alive": 1.5, "cost('rates.csv')": -0.5}
    assert [signals.at(key, 2) for key in (VALUE, REWARD, ("term", "alive"))] == [7, 1, 1.5]


@pytest.mark.parametrize("environment", ["highway", "Pendulum-v1", "picture_toys:make"])
def test_the_quick_reading_agrees_with_whole_steps(environment, tmp_path):
    recording = in_memory(environment, 4)
    with opened(save(recording, tmp_path / "run.butfor")) as again:
        quick, whole = again.signals(range(4)), signals_of(again.domain, map(again.step, range(4)))
    assert quick.columns == whole.columns
    np.testing.assert_array_equal(quick.table, whole.table)
    if environment == "highway":
        assert "car B distance" in [signal.name for signal in quick.columns]
        assert quick.values(ACTION).tolist() == recording.summary["action"].tolist()


@pytest.mark.parametrize(
    ("names", "path"),
    [
        (("speed", "heat", "fuel", "goal_y", "goal_x"), ("goal_x", "goal_y")),
        (("noise", "switch", "a", "b", "c"), ("a", "b")),
        (("only",), None),
    ],
)
def test_the_path_is_guessed_from_names_or_from_smooth_motion(names, path):
    random = np.random.default_rng(0)
    states = np.c_[random.random(200), np.arange(200) % 2, random.normal(size=(200, 3)).cumsum(0)]
    steps = (step_of(index, state[: len(names)]) for index, state in enumerate(states))
    guess = signals_of(plain(*names), steps).guess_path()
    assert (guess and tuple(signal.name for signal in guess)) == path
