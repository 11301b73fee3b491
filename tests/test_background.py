"""The states that an agent visits: the same however they are gathered, and kept only when sure."""

import itertools
import os
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import toys
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from butfor.core.agents.spec import AgentSpec
from butfor.core.environments.spec import EnvSpec, WrapperSpec, spec_for
from butfor.core.rollout import background, survey, survey_cache
from butfor.core.rollout.background import completed, growing
from butfor.core.rollout.request import Request
from butfor.core.rollout.rollout import Rollout
from butfor.core.rollout.setup import Setup, prepare

LEAN = {"threshold": 0.0}


def lean(observations):
    return (observations[..., 2] + observations[..., 3] > LEAN["threshold"]).astype(int)


POLE = Request.of(EnvSpec("CartPole-v1"), lean, visited=100)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BUTFOR_CACHE", str(tmp_path))
    return tmp_path / "visited"


@pytest.fixture
def steps(monkeypatch):
    """An entry for each step played in this process."""
    taken, advance = [], Rollout.advance
    monkeypatch.setattr(Rollout, "advance", lambda *given: taken.append(1) or advance(*given))
    return taken


def thin(request):
    simulator = request.spec.start()
    return prepare(request, simulator, survey_steps=1), simulator


def test_the_states_are_those_of_plain_gymnasium():
    env, expected = gym.make("CartPole-v1"), []
    for seed in range(survey.SURVEY_SEED, survey.SURVEY_SEED + 5):
        observation, _ = env.reset(seed=seed)
        for _ in range(20):
            expected.append(observation)
            observation = env.step(int(lean(observation)))[0]
    np.testing.assert_array_equal(prepare(POLE).visited, expected)


def test_continuous_actions_get_every_fifth_state_of_whole_episodes(monkeypatch):
    monkeypatch.setattr(survey, "STRIDE", 5)
    env, expected = gym.make("Pendulum-v1"), []
    for seed in range(survey.SURVEY_SEED, survey.SURVEY_SEED + 5):
        episode = [env.reset(seed=seed)[0], *(env.step([1.0])[0] for _ in range(199))]
        expected += episode[::5]
    request = Request.of(EnvSpec("Pendulum-v1"), lambda row: np.ones(1), visited=200)
    np.testing.assert_allclose(prepare(request).visited, expected, atol=1e-4)


def test_anyones_driver_is_to_visit_a_thousand_states(monkeypatch):
    monkeypatch.setattr(survey, "FULL_BACKGROUND", 1000)
    setup, _ = thin(Request.of(EnvSpec("highway", {"vehicles_count": 1}), toys.linear(5)))
    assert (setup.thin, len(setup.visited), setup.full_size) == (True, 1, 1000)


def test_a_slow_clock_changes_nothing(monkeypatch):
    request = Request.of(EnvSpec("Tank-v0"), toys.fill_below_half, visited=200)
    expected = prepare(request)
    monkeypatch.setattr("time.monotonic", itertools.count(step=60).__next__)
    for setup in (prepare(request), completed(*thin(request))):
        np.testing.assert_array_equal(setup.visited, expected.visited)
        assert setup.domain.features == expected.domain.features


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(2, 300))
def test_each_thin_background_begins_the_full_one(states):
    request = Request.of(EnvSpec("Tank-v0"), toys.fill_below_half, visited=states)
    full = prepare(request).visited
    stages = [found for found in growing(*thin(request)) if isinstance(found, Setup)]
    assert [stage.thin for stage in stages] == [True] * (len(stages) - 1) + [False]
    assert len(stages[-1].visited) == len(full) == states
    for stage in stages:
        np.testing.assert_array_equal(stage.visited, full[: len(stage.visited)])


def test_processes_visit_the_same_states(monkeypatch, steps):
    request = Request.of(EnvSpec("taxi"), visited=70, temperature=2.0)
    setup, simulator = thin(request)
    expected = survey.survey(setup.rollout(simulator), 70)
    monkeypatch.setattr(background, "TRIAL_SECONDS", 0)
    monkeypatch.setattr(background, "WORTH_PROCESSES_SECONDS", -1)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    steps.clear()
    np.testing.assert_array_equal(completed(setup, simulator).visited, expected)
    assert len(steps) == 1


def test_the_second_time_the_agent_hardly_plays(steps):
    first = prepare(POLE)
    setup, simulator = thin(POLE)
    steps.clear()
    np.testing.assert_array_equal(completed(setup, simulator).visited, first.visited)
    assert len(steps) == 3


@pytest.mark.parametrize(
    "change",
    [
        {"visited": 101},
        {"spec": EnvSpec("CartPole-v1", {"max_episode_steps": 9})},
        {
            "spec": EnvSpec(
                "CartPole-v1",
                wrappers=(WrapperSpec("gymnasium.wrappers:TimeLimit", {"max_episode_steps": 9}),),
            )
        },
        {"agent": AgentSpec(lambda observations: 1 - lean(observations))},
    ],
)
def test_another_agent_or_world_is_surveyed_anew(change):
    before, request = prepare(POLE).visited, replace(POLE, **change)
    setup, simulator = thin(request)
    expected = survey.survey(setup.rollout(simulator), request.visited)
    assert not np.array_equal(expected, before)
    np.testing.assert_array_equal(prepare(request).visited, expected)


def test_temperature_and_versions_are_part_of_the_key(cache, monkeypatch):
    taxi = Request.of(EnvSpec("taxi"), visited=20)
    prepare(taxi), prepare(taxi), prepare(taxi.with_agent(temperature=0.001))
    monkeypatch.setattr(survey_cache.metadata, "version", lambda name: "99")
    prepare(taxi)
    assert len(list(cache.iterdir())) == 3


def test_a_change_that_the_fingerprint_misses_is_noticed(monkeypatch):
    before = prepare(POLE)
    sums = before.visited[:, 2] + before.visited[:, 3]
    monkeypatch.setitem(LEAN, "threshold", sums[sums > 0].min() * 1.0001)
    after = prepare(POLE)
    assert after.agent.fingerprint == before.agent.fingerprint
    assert not np.array_equal(after.visited, before.visited)


@pytest.mark.parametrize(
    "request_",
    [
        Request.of(EnvSpec("Tank-v0"), toys.fill_below_half),
        Request.of(spec_for(gym.make("CartPole-v1"), None, None), lean),
        Request.of(EnvSpec("FrozenLake-v1", {"map_name": None})),
    ],
)
def test_a_world_that_cannot_be_known_is_not_kept(request_, cache):
    prepare(replace(request_, visited=10))
    assert not cache.exists()


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-99], lambda b: b[:999] + b"!" + b[1000:]]
)
def test_a_damaged_file_is_made_again(damage, cache):
    expected = prepare(POLE).visited
    (file,) = cache.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    np.testing.assert_array_equal(prepare(POLE).visited, expected)
    with np.load(file) as stored:
        np.testing.assert_array_equal(stored["visited"], expected)


def test_a_cache_that_cannot_be_written_is_no_error(cache):
    cache.write_text("a file where the folder should be")
    assert len(prepare(POLE).visited) == 100


def test_the_file_used_longest_ago_goes_first(cache, monkeypatch):
    monkeypatch.setattr(survey_cache, "MOST_FILES", 2)
    for states in (10, 11, 10, 12):
        prepare(replace(POLE, visited=states))
        for file in cache.iterdir():
            os.utime(file, (0, file.stat().st_mtime - 10))
    sizes = []
    for file in cache.iterdir():
        with np.load(file) as stored:
            sizes.append(len(stored["visited"]))
    assert sorted(sizes) == [10, 12]
