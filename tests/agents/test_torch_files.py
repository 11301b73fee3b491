"""Checkpoints as libraries write them, and files that hold programs."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3 import DQN, TD3
from torch import nn

from butfor import ButforError, load_agent
from butfor.core.agents.spec import Undecided

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = np.random.default_rng(0).normal(size=(200, 4)).astype("f") * 3
SQUARE = {"observation_space": spaces.Box(-9, 9, (4,)), "action_space": spaces.Discrete(4)}
MEAN, VARIANCE = torch.tensor([1.0, -2, 0, 3]), torch.tensor([0.1, 4, 0.5, 9])


def network(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 4)).requires_grad_(False)


def prefixed(**networks):
    return nn.ModuleDict(networks).state_dict()


def opened(content, folder, **options):
    torch.save(content, folder / "agent.pth")
    return load_agent(folder / "agent.pth", **SQUARE | {"activation": "relu"} | options)


@pytest.mark.parametrize(
    ("algorithm", "actions", "options"),
    [
        (DQN, spaces.Discrete(4), {}),
        (TD3, spaces.Box(-2, 2, (4,)), {"activation": "relu,tanh", "rescale": True}),
    ],
)
def test_a_policys_target_copies_are_left_out(algorithm, actions, options, tmp_path):
    env = gym.Env()
    env.observation_space, env.action_space = SQUARE["observation_space"], actions
    model = algorithm("MlpPolicy", env, buffer_size=1, policy_kwargs={"net_arch": [8]}, seed=0)
    agent = opened(model.policy.state_dict(), tmp_path, action_space=actions, **options)
    expected = model.predict(ROWS, deterministic=True)[0]
    np.testing.assert_allclose(agent.act(ROWS), expected, atol=1e-5)


@pytest.mark.parametrize(
    "content",
    [
        prefixed(model_old=network(1), model=network()),
        prefixed(online=network(), target=network(1)),
        {"q": network().state_dict(), "q_targ": network(1).state_dict(), "epoch": 3},
        {"state": {"agent": prefixed(net=network(), ema_net=network(1))}},
    ],
)
def test_copies_by_other_names(content, tmp_path):
    agent = opened(content, tmp_path)
    np.testing.assert_allclose(agent.scores(ROWS), network()(torch.tensor(ROWS)), atol=1e-5)
    assert agent.first_layer.activation == "relu"
    np.testing.assert_allclose(agent.first_layer(ROWS), network()[0](torch.tensor(ROWS)), atol=1e-5)


def test_two_networks_with_no_telling_names_are_not_chained(tmp_path):
    with pytest.raises(ButforError, match="one and two could each be the policy"):
        opened(prefixed(one=network(), two=network(1)), tmp_path)


RUNNING = {"running_mean": MEAN, "running_variance": VARIANCE, "current_count": torch.tensor(9.0)}


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        ({"policy": network().state_dict(), "state_preprocessor": RUNNING}, 5),
        ({"model": network().state_dict(), "obs_mean": MEAN, "obs_std": VARIANCE.sqrt()}, 99),
        (
            {
                "model": network().state_dict(),
                "obs_rms": {"mean": MEAN.numpy(), "var": VARIANCE.tolist()},
            },
            99,
        ),
        ({"norm.mean": MEAN[None], "norm.var": VARIANCE[None]} | network().state_dict(), 99),
    ],
)
def test_a_scaler_beside_the_network_is_used(content, limit, tmp_path):
    scaled = ((torch.tensor(ROWS) - MEAN) / VARIANCE.sqrt()).clip(-limit, limit)
    np.testing.assert_allclose(opened(content, tmp_path).scores(ROWS), network()(scaled), atol=1e-4)
    plain = opened(content, tmp_path, normalize=False).scores(ROWS)
    np.testing.assert_allclose(plain, network()(torch.tensor(ROWS)), atol=1e-5)


@pytest.mark.parametrize("scaler", [{"obs_low": MEAN, "obs_high": VARIANCE}, {"obs_mean": MEAN}])
def test_a_scaler_that_is_not_understood_is_not_dropped(scaler, tmp_path):
    with pytest.raises(ButforError, match=r"seems to scale.*behind any observation scaler"):
        opened({"model": network().state_dict()} | scaler, tmp_path)


def test_cleanrls_lost_statistics_stop_it(tmp_path):
    content = prefixed(actor_mean=network()) | {"actor_logstd": torch.zeros(1, 4)}
    with pytest.raises(Undecided, match="--normalize none"):
        opened(content, tmp_path, action_space=spaces.Box(-1, 1, (4,)))


@pytest.mark.parametrize("batch", ["scripted", 1, 6, "any"])
def test_a_program_runs_only_if_it_is_trusted(batch, tmp_path):
    path = tmp_path / ("agent.pt" if batch == "scripted" else "agent.pt2")
    if batch == "scripted":
        torch.jit.script(network()).save(path)
    else:
        free = ({0: torch.export.Dim("batch")},) if batch == "any" else None
        example = torch.zeros(2 if free else batch, 4)
        torch.export.save(torch.export.export(network(), (example,), dynamic_shapes=free), path)
    with pytest.raises(Undecided, match=r"--trust.*trust=True"):
        load_agent(path, **SQUARE)
    for environment in (SQUARE, {}):
        scores = load_agent(path, trust=True, **environment).scores(ROWS[:11])
        np.testing.assert_allclose(scores, network()(torch.tensor(ROWS[:11])), atol=1e-5)


class Scaling(nn.Module):
    def __init__(self, gain):
        super().__init__()
        self.net, self.gain = network(), gain

    def forward(self, seen):
        return self.net[2](torch.nn.functional.elu(self.net[0](seen * self.gain)))


def test_a_modules_first_layer_and_fingerprint_follow_its_forward():
    agent, same, other = (load_agent(Scaling(gain), **SQUARE) for gain in (2, 2, 3))
    assert agent.fingerprint == same.fingerprint != other.fingerprint
    assert agent.first_layer.activation == "elu"
    sums = network()[0](2 * torch.tensor(ROWS))
    np.testing.assert_allclose(agent.first_layer(ROWS), sums, atol=1e-5)
    assert load_agent(lambda seen: seen, **SQUARE).first_layer is None
    # Recordings made by earlier versions know a module by its layers and weights alone.
    assert agent.matches("9e9745ee82082014")
    assert not agent.matches(other.fingerprint)
