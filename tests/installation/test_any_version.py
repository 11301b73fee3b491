"""One pass over everything that leans on another library.

`scripts/test_oldest` runs this folder on the oldest versions that butfor allows, so these tests
must hold on every version, and stay short.
"""

import importlib
import pkgutil
import tomllib
from contextlib import closing
from importlib import metadata
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from packaging.requirements import Requirement
from toys import answer, box, built_in, episode, inside, last, pixels, shown, started

import butfor
from butfor.commands import main
from butfor.core.analysis.what_if import Sandbox
from butfor.core.environments.spec import EnvSpec
from butfor.core.recording.recorded_agent import attach
from butfor.core.recording.recording import Recording
from butfor.resources import demos

TAXI = next(name for name in gymnasium.registry if name.startswith("Taxi-"))


def test_every_module_imports(qapp):
    names = []
    for part in ("commands", "core", "gui"):
        package = importlib.import_module(f"butfor.{part}")
        names += [one.name for one in pkgutil.walk_packages(package.__path__, f"butfor.{part}.")]
    assert len([importlib.import_module(name) for name in names]) > 100


def test_no_dependency_is_pinned():
    text = (Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8")
    for need in map(Requirement, tomllib.loads(text)["project"]["dependencies"]):
        assert [bound.operator for bound in need.specifier] == [">="], need
        assert not need.name.startswith("pygame"), "highway-env chooses between the two"


@pytest.mark.parametrize(
    ("name", "identifier"),
    [("taxi", TAXI), ("blackjack", "Blackjack-v1"), ("highway", "highway-fast-v0")],
)
def test_a_built_in_agent_plays_what_gymnasium_plays(name, identifier):
    setup, simulator = built_in(name)
    steps = list(episode(setup, simulator, 3))
    env = gymnasium.make(identifier)
    observation, _ = env.reset(seed=3)
    for step in steps:
        assert np.array_equal(np.ravel(observation), step.observation)
        observation, reward, terminated, truncated, _ = env.step(step.action)
        assert reward == step.reward
    assert terminated or truncated
    assert not steps[-1].ending.crashed
    assert pixels(steps[0].scene).std() > 10
    assert all(cause.region for cause in answer(setup, steps[0]).leading)


@pytest.mark.parametrize("name", ["merge-v0", "roundabout-v0", "intersection-v0", "CartPole-v1"])
def test_other_environments_play_and_draw(name):
    step = next(episode(*started(name, lambda observation: 1, survey=4), 0))
    assert step.scene.regions
    assert pixels(step.scene).std() > 10


@pytest.mark.parametrize("name", ["blackjack", "taxi", "overtake"])
def test_a_demo_can_be_questioned_again(name):
    """The demos were recorded on the newest versions, Taxi-v4 among them."""
    with closing(Recording.open(demos()[name])) as recording:
        setup, step = attach(recording.header, None), recording.step(1)
        sandbox = Sandbox(setup, setup.request.spec.start())
        again = last(sandbox.imagine(step, recording.actions_before(1), step.state))
    assert again.action == step.action
    assert np.allclose(again.scores, step.scores, atol=1e-4)


@pytest.mark.parametrize("name", ["taxi", "Taxi-v3", "Taxi-v4"])
def test_taxi_opens_under_either_id(name):
    assert EnvSpec(name).start().world.env.spec.id == TAXI


def test_a_recording_is_made_read_and_exported(qapp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["record", "taxi", "--episodes", "2", "--jobs", "2", "-o", "run.butfor"]) == 0
    with closing(Recording.open(tmp_path / "run.butfor")) as recording:
        assert recording.header.versions["gymnasium"] == metadata.version("gymnasium")
    for name in ("run.mp4", "run.gif", "run.html", "run.csv", "run.json"):
        assert main(["export", "run.butfor", "-o", name]) == 0
        assert (tmp_path / name).stat().st_size > 200
    assert main(["explain", "blackjack", "--state", "16,10,0", "--png", "hand.png"]) == 0
    assert main(["check", "taxi", "--effort", "0.02"]) == 0


@pytest.mark.parametrize(("algorithm", "name"), [("DQN", "CartPole-v1"), ("SAC", "Pendulum-v1")])
def test_a_stable_baselines_agent_acts_as_its_own_predict(algorithm, name, tmp_path):
    model = getattr(importlib.import_module("stable_baselines3"), algorithm)(
        "MlpPolicy", name, buffer_size=10, seed=0
    )
    model.save(tmp_path / "model.zip")
    for source in (model, str(tmp_path / "model.zip")):
        for step in list(episode(*started(name, source), 0))[:10]:
            own = model.predict(step.observation.astype("float32"), deterministic=True)[0]
            assert np.allclose(step.action, own, atol=1e-5)
    assert butfor.explain_agent(model, name, step.observation, samples=64).ranking("shapley")


@pytest.mark.parametrize(
    ("name", "thing", "one", "other"),
    [
        ("blackjack", "sum", (16, 5, 0), (20, 5, 0)),
        ("blackjack", "dealer", (16, 5, 0), (16, 9, 0)),
        ("blackjack", "usable ace", (16, 5, 0), (16, 5, 1)),
        ("taxi", "taxi", (1, 1, 0, 1), (3, 4, 0, 1)),
        ("taxi", "passenger", (2, 2, 0, 1), (2, 2, 3, 1)),
        ("taxi", "destination", (2, 2, 4, 1), (2, 2, 4, 2)),
    ],
)
def test_regions_hold_what_changes_in_the_installed_art(name, thing, one, other):
    first, second = (shown(*built_in(name), state).scene for state in (one, other))
    changed = (pixels(first) != pixels(second)).any(axis=2)
    changed[:60] &= name != "blackjack"  # "Dealer: 5" is written above the card
    covered = inside(first, box(first, thing), box(second, thing))
    assert changed.any()
    assert not (changed & ~covered).any()
    assert covered.mean() < 0.07


def test_the_taxi_is_dragged_to_the_cell_under_the_mouse():
    setup, simulator = built_in("taxi")
    here, there = (shown(setup, simulator, state) for state in [(1, 1, 0, 1), (4, 2, 0, 1)])
    middle = np.reshape(box(there.scene, "taxi"), (2, 2)).mean(axis=0)
    moved = setup.domain.dragged(here, here.state, here.scene.region_of(0), *middle)
    assert np.array_equal(moved, there.state)
