"""A thin background that grows while the window is in use, and one continuous action at a time."""

import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import PendulumEnv

from butfor.commands import main
from butfor.core.environments.spec import EnvSpec
from butfor.core.recording.recording import Recording
from butfor.core.rollout.background import growing
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare

GO_ON = threading.Event()


gym.register("HeldBack-v0", PendulumEnv, max_episode_steps=30)


def damp(observations):
    return np.clip(-observations[..., 2:], -2, 2)


@pytest.fixture
def thin_start(launch, monkeypatch):
    monkeypatch.setattr("butfor.gui.state.surveying.HEAD_START_SECONDS", 0)

    def held_back(setup, simulator):
        assert GO_ON.wait(90)
        yield from growing(setup, simulator)

    monkeypatch.setattr("butfor.gui.state.surveying.growing", held_back)
    GO_ON.clear()
    yield
    GO_ON.set()


def test_a_thin_background_is_named_and_then_replaced(launch, thin_start):
    user = launch("HeldBack-v0", damp, visited=100)
    assert "Collecting the background: 1 of 100 visited states." in user.warnings
    user.pause()
    user.step()
    assert user.answer().basis.startswith("Compared with 1 state that this agent visited.")
    assert "The background is still thin" in user.warnings

    GO_ON.set()
    user.until(lambda: not user.session.surveying.progress)
    full = prepare(Request.of(EnvSpec("HeldBack-v0"), damp, visited=100))
    assert user.answer().basis.startswith("Compared with 100 states that this agent visited.")
    assert "could move the top score" in user.window.answer.basis.text()
    assert "thin" not in user.warnings
    assert "Collecting" not in user.warnings

    recording = user.session.recording
    recording.writer.flush()
    stored = Recording.open(recording.path)
    np.testing.assert_allclose(stored.header.visited, full.visited, rtol=1e-6)
    assert stored.header.awaited == 0
    assert [stored.explanation(number).thin for number in (0, 1)] == [1, 0]
    assert stored.explanation(0).result.background == "1 state that this agent visited"
    stored.close()
    assert user.pause().basis.startswith("Compared with 100 states")


def test_a_recording_without_explanations_gets_its_background_with_its_agent(launch, tmp_path):
    path, agent = tmp_path / "run.butfor", f"{__name__}:damp"
    assert (
        main(
            [
                "record",
                "HeldBack-v0",
                "--agent",
                agent,
                "--explain=none",
                "--visited=200",
                "-o",
                str(path),
            ]
        )
        == 0
    )
    GO_ON.set()
    user = launch()
    user.drop(path)
    user.until(lambda: user.playback.step)
    first = user.session.recording.header.visited
    assert len(first) == 50
    user.session.attach(agent)
    user.until(lambda: user.session.setup and not user.session.setup.thin)
    assert user.answer().basis.startswith("Compared with 200 states")
    np.testing.assert_allclose(user.session.setup.visited[:50], first, rtol=1e-6)


def test_clicking_one_continuous_action_explains_it_alone(launch):
    def engines(observations):
        return np.tanh(3 * observations[..., [3, 4]])

    user = launch("LunarLanderContinuous-v3", engines, visited=100)
    assert user.pause().result.scores["resp-oc"].nonzero()[0].tolist() == [3, 4]
    bar = user.window.tools.contrast.scores.bars[1]
    user.click(bar)
    assert user.answer().result.scores["resp-oc"].nonzero()[0].tolist() == [4]
    assert bar.isChecked()
    assert f"Only {bar.name} is explained" in user.answer().basis
    user.click(bar)
    assert user.answer().result.scores["resp-oc"].nonzero()[0].tolist() == [3, 4]
    assert not bar.isChecked()
