"""Third-party agents from the RL Zoo, which are kept outside the repository."""

import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from butfor.core.agents.loading import load_agent
from butfor.core.errors import ButforError

ZOO = Path(__file__).resolve().parents[3] / "shared" / "agents"
pytestmark = pytest.mark.skipif(not ZOO.is_dir(), reason="the zoo agents are not here")

AGENTS = [
    ("ppo", "CartPole-v1", False, 500.0),
    ("ppo", "MountainCar-v0", True, -104.2),
    ("a2c", "Acrobot-v1", True, -81.2),
    ("dqn", "MountainCar-v0", False, -99.6),
    ("qrdqn", "CartPole-v1", False, 500.0),
    ("sac", "Pendulum-v1", False, -135.4),
]


def episode_return(agent, env, seed):
    observation, _ = env.reset(seed=seed)
    total, ended = 0.0, False
    while not ended:
        observation, reward, *ends, _ = env.step(agent.act([observation])[0])
        total, ended = total + reward, any(ends)
    return total


@pytest.mark.parametrize(("algorithm", "name", "normalized", "listed_return"), AGENTS)
def test_actions_and_return(algorithm, name, normalized, listed_return):
    folder = ZOO / algorithm / f"{name}_1"
    expected = np.load(folder / "expected.npz")
    alone = load_agent(folder / f"{name}.zip")
    np.testing.assert_allclose(alone.act(expected["observations"]), expected["actions"], atol=1e-5)
    singly = [alone.act([observation])[0] for observation in expected["observations"]]
    np.testing.assert_allclose(singly, expected["actions"], atol=1e-5)
    assert alone.normalized == normalized
    assert alone.notes[0].replace("-", "").lower().startswith(algorithm)

    env = gym.make(name)
    agent = load_agent(
        folder / f"{name}.zip",
        observation_space=env.observation_space,
        action_space=env.action_space,
    )
    returns = [episode_return(agent, env, seed) for seed in range(10)]
    assert np.mean(returns) == pytest.approx(listed_return, rel=0.03)


def test_an_agent_parted_from_its_statistics_stops(tmp_path):
    path = shutil.copy(ZOO / "ppo/MountainCar-v0_1/MountainCar-v0.zip", tmp_path)
    with pytest.raises(ButforError, match=r"--normalize FILE.*--normalize none"):
        load_agent(path)


def test_what_a_public_file_tells_of_its_training():
    training = load_agent(ZOO / "sac/Pendulum-v1_1/Pendulum-v1.zip").training
    assert (training.algorithm, training.num_timesteps, training.gamma) == ("SAC", 20_000, 0.99)
    assert set(training.lengths) == {200}
    assert -400 < np.mean(training.returns) < -100
