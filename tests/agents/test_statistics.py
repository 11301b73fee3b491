"""Which VecNormalize statistics an agent gets, and what else its run's folder tells."""

import pickle
import shutil

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from butfor import ButforError, load_agent
from butfor.core.agents.run_folder import checkpoints_in, statistics_near
from butfor.core.agents.spec import A_FILE, AgentSpec, Undecided
from butfor.core.rollout.request import load_for
from butfor.core.rollout.resolving import request_for

pytestmark = pytest.mark.filterwarnings("ignore")
SETTINGS = {
    PPO: {"n_steps": 32, "batch_size": 32, "n_epochs": 1},
    SAC: {"buffer_size": 500, "learning_starts": 10**6},
    DQN: {"buffer_size": 500, "learning_starts": 10**6},
}


@pytest.fixture
def run(tmp_path):
    """Far enough from other tests' folders."""
    (folder := tmp_path / "project" / "logs" / "run").mkdir(parents=True)
    return folder


def trained(algorithm, name="Pendulum-v1", seed=0, steps=96, callback=None, **normalizing):
    env = make_vec_env(name, seed=seed)
    env = VecNormalize(env, **normalizing) if normalizing else env
    options = {"seed": seed, "policy_kwargs": {"net_arch": [8]}, **SETTINGS[algorithm]}
    return algorithm("MlpPolicy", env, **options).learn(steps, callback), env


def in_play(agent, env="Pendulum-v1", **options):
    request = request_for(AgentSpec(agent, **options), env)
    return load_for(request.spec.start(), request)


def assert_acts_as(agent, model, env=None):
    model.observation_space.seed(0)
    seen = np.array([model.observation_space.sample() for _ in range(50)]).clip(-3, 3)
    expected = model.predict(env.normalize_obs(seen) if env else seen, deterministic=True)[0]
    np.testing.assert_allclose(agent.act(seen), expected, atol=1e-5)
    assert agent.normalized == bool(env)


@pytest.mark.parametrize("algorithm", [PPO, SAC])
@pytest.mark.parametrize("place", ["stats.pkl", "a/b/env.pkl", "../other/x.pkl", "../../norm"])
def test_statistics_saved_with_it_are_found_anywhere_in_the_run(run, algorithm, place):
    model, env = trained(algorithm, norm_obs=True)
    model.save(run / "model.zip")
    (run / place).parent.mkdir(parents=True, exist_ok=True)
    env.save(run / place)
    trained(algorithm, seed=1, norm_obs=True)[1].save(run / "vecnormalize.pkl")
    (run / "replay.pkl").write_bytes(pickle.dumps([1]))
    assert_acts_as(load_agent(run / "model.zip"), model, env)
    assert statistics_near(run / "model.zip") == [run / "vecnormalize.pkl", (run / place).resolve()]


@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_missing_statistics_stop_it(run, algorithm):
    model, _ = trained(algorithm, norm_obs=True)
    model.save(run / "model.zip")
    for source in (run / "model.zip", algorithm.load(run / "model.zip")):
        with pytest.raises(Undecided, match=r"--normalize FILE.*--normalize none") as asked:
            in_play(source)
        assert list(asked.value.answers.values()) == [{"normalize": A_FILE}, {"normalize": False}]
        assert "--" not in asked.value.question
        assert_acts_as(in_play(source, normalize=False), model)
    assert str(pickle.loads(pickle.dumps(asked.value))) == str(asked.value)


@pytest.mark.parametrize("steps", [96, 200])  # in mid-episode, and just after a reset
@pytest.mark.parametrize(("algorithm", "name"), [(SAC, "Pendulum-v1"), (DQN, "MountainCar-v0")])
def test_a_plain_agent_ignores_another_runs_statistics(run, algorithm, name, steps):
    trained(algorithm, name, seed=1, steps=steps, norm_obs=True)[1].save(run / "vecnormalize.pkl")
    model, _ = trained(algorithm, name, steps=steps)
    model.save(run / "model.zip")
    assert_acts_as(load_agent(run / "model.zip"), model)
    assert_acts_as(in_play(run / "model.zip", name), model)


def test_statistics_that_a_later_run_wrote_over_are_not_used(run):
    for seed in (0, 1):
        model, env = trained(PPO, seed=seed, norm_obs=True)
        model.save(run / f"seed{seed}.zip")
        env.save(run / "vecnormalize.pkl")
    assert_acts_as(in_play(run / "seed1.zip"), model, env)
    with pytest.raises(Undecided, match=r"Those in vecnormalize.pkl"):
        in_play(run / "seed0.zip")


@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_with_only_rewards_scaled_it_needs_no_statistics(run, algorithm):
    model, _ = trained(algorithm, norm_obs=False)
    model.save(run / "model.zip")
    assert_acts_as(in_play(run / "model.zip"), model)


@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_each_checkpoint_gets_its_own_statistics_and_the_best_model_the_nearest(run, algorithm):
    saving = CheckpointCallback(40, run / "checkpoints", save_vecnormalize=True)
    judge = VecNormalize(make_vec_env("Pendulum-v1"), training=False)
    judging = EvalCallback(judge, None, None, 1, 85, None, run / "best", verbose=0)
    _, env = trained(algorithm, steps=160, callback=[saving, judging], norm_obs=True)
    (run / "checkpoints" / "rl_model_1000_steps.zip").write_bytes(b"PK")
    *found, damaged = checkpoints_in(run)
    assert [one.steps for one in (*found, damaged)] == [40, 80, 85, 120, 160, 1000]
    assert [one.steps for one in checkpoints_in(run / "*" / "rl_*0_steps.zip")][:2] == [40, 80]
    for path, steps in found:
        own = run / "checkpoints" / f"rl_model_vecnormalize_{steps // 40 * 40}_steps.pkl"
        assert_acts_as(load_agent(path), algorithm.load(path), VecNormalize.load(own, env.venv))
    with pytest.raises(ButforError, match="damaged"):
        load_agent(damaged.path)
    with pytest.raises(ButforError, match="no agent"):
        checkpoints_in(run / "*.zip")


class Thermostat(gym.Env):
    """Heat below 500, and cool above. An agent that is not told that 500 is the middle fails."""

    observation_space, action_space = spaces.Box(0, 1000, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.heat = 0, self.np_random.uniform(400, 600, 1).astype("f")
        return self.heat, {}

    def step(self, action):
        right, self.time = action == (self.heat[0] < 500), self.time + 1
        self.heat = self.np_random.uniform(400, 600, 1).astype("f")
        return self.heat, float(right), False, self.time == 30, {}


def test_play_decides_between_files_that_were_saved_apart(run):
    model, env = trained(PPO, Thermostat, norm_obs=True)
    with torch.no_grad():
        model.policy.mlp_extractor.policy_net[0].weight[:] = 1
        model.policy.action_net.weight[:] = torch.tensor([[1.0], [-1.0]])
    model.save(run / "model.zip")
    env.reset()
    env.save(run / "right.pkl")
    env.obs_rms.mean += 60
    env.save(run / "a_worse.pkl")
    agent = in_play(run / "model.zip", Thermostat())
    assert agent.act([[470], [530]]).tolist() == [1, 0]
    assert "right.pkl" in agent.warnings[0]
    with pytest.raises(Undecided, match=r"a_worse.pkl.*right.pkl"):
        load_agent(run / "model.zip")


def test_an_onnx_model_takes_only_statistics_that_are_named_after_it(run):
    trained(PPO, norm_obs=True)[1].save(run / "vecnormalize.pkl")
    torch.onnx.export(torch.nn.Linear(3, 1), (torch.zeros(1, 3),), run / "a.onnx", dynamo=False)
    with pytest.raises(Undecided, match=r"Those in vecnormalize.pkl"):
        load_agent(run / "a.onnx")
    shutil.move(run / "vecnormalize.pkl", run / "a_vecnormalize.pkl")
    assert load_agent(run / "a.onnx").normalized


@pytest.mark.parametrize(("algorithm", "activation"), [(PPO, "tanh"), (DQN, "relu")])
def test_training_and_first_layer_of_a_saved_and_a_live_model(run, algorithm, activation):
    model, env = trained(algorithm, "CartPole-v1", norm_obs=True)
    model.save(run / "model.zip")
    env.save(run / "vecnormalize.pkl")
    rows = np.random.default_rng(0).normal(size=(5, 4)) / 20
    layers = model.q_net.q_net if algorithm is DQN else model.policy.mlp_extractor.policy_net
    sums = layers[0](torch.tensor(env.normalize_obs(rows))).detach()
    for agent in (load_agent(run / "model.zip"), load_agent(model)):
        training = agent.training
        assert (training.algorithm, training.gamma) == (algorithm.__name__, 0.99)
        assert training.num_timesteps == 96
        assert training.returns == tuple(one["r"] for one in model.ep_info_buffer) != ()
        assert training.lengths == tuple(one["l"] for one in model.ep_info_buffer)
        assert agent.first_layer.activation == activation
        np.testing.assert_allclose(agent.first_layer(rows), sums, atol=1e-5)
