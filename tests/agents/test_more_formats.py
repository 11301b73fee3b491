"""ARS, state dictionaries and ONNX with several inputs, each against its own library's loop."""

import os
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import ARS
from torch import nn

from butfor.core.agents.loading import load_agent
from butfor.core.environments.spec import EnvSpec
from butfor.core.errors import ButforError
from butfor.core.recording.header import Header
from butfor.core.recording.recorded_agent import attach
from butfor.core.rollout.parallel import each_episode
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare

pytestmark = pytest.mark.filterwarnings("ignore")
STEPS = 25


def shaken(module):
    torch.manual_seed(0)
    for parameter in module.parameters():
        nn.init.normal_(parameter, std=0.5)
    return module


def played(setup, simulator, seed):
    rollout = setup.rollout(simulator).start(seed)
    for _ in range(STEPS):
        if not simulator.world.ended:
            rollout.advance()
            yield simulator.world.observation.copy()


def opened(name, agent, **manner):
    simulator = EnvSpec(name).start()
    return prepare(Request.of(EnvSpec(name), agent, **manner), simulator, 3), simulator


def assert_plays_alike(name, act, agent, **manner):
    env, theirs, ended = gym.make(name), [], False
    observation, _ = env.reset(seed=3)
    while not ended and len(theirs) < STEPS:
        observation, _, *ends, _ = env.step(act(observation))
        theirs.append(np.ravel(observation))
        ended = any(ends)
    setup, simulator = opened(name, agent, **manner)
    np.testing.assert_allclose(list(played(setup, simulator, 3)), theirs, atol=1e-4)
    return setup


@pytest.mark.parametrize("name", ["Acrobot-v1", "Pendulum-v1", "FrozenLake-v1"])
@pytest.mark.parametrize(
    ("policy", "options"),
    [
        ("LinearPolicy", {}),
        ("LinearPolicy", {"with_bias": True, "squash_output": True}),
        ("MlpPolicy", {"net_arch": []}),
        ("MlpPolicy", {"net_arch": [8, 6], "activation_fn": nn.ELU, "squash_output": False}),
        ("MlpPolicy", {"net_arch": [5], "activation_fn": nn.PReLU}),
    ],
)
def test_ars(name, policy, options, tmp_path):
    model = ARS(policy, name, policy_kwargs=options, device="cpu")
    shaken(model.policy)
    model.save(tmp_path / "ars.zip")

    def act(observation):
        action = model.predict(observation, deterministic=True)[0]
        return action if action.ndim else int(action)

    saved, live = (assert_plays_alike(name, act, one) for one in (tmp_path / "ars.zip", model))
    assert saved.agent.fingerprint == live.agent.fingerprint
    np.testing.assert_allclose(saved.visited_scores, live.agent.scores(saved.visited), atol=1e-5)


def test_an_early_linear_ars_policy(tmp_path):
    model = ARS("LinearPolicy", "Pendulum-v1", device="cpu")
    model.policy.action_net = shaken(model.policy.action_net[0])
    model.save(tmp_path / "ars.zip")
    assert_plays_alike("Pendulum-v1", lambda x: model.predict(x)[0], tmp_path / "ars.zip")


def mlp(inputs, outputs, activation):
    return nn.Sequential(
        nn.Linear(inputs, 9), activation(), nn.Linear(9, 7), activation(), nn.Linear(7, outputs)
    )


class Ppo(nn.Module):
    def __init__(self):
        super().__init__()
        self.critic, self.actor = mlp(6, 1, nn.Tanh), mlp(6, 3, nn.Tanh)

    def forward(self, x):
        return self.actor(x).argmax()


class Dqn(nn.Module):
    def __init__(self):
        super().__init__()
        self.network = mlp(6, 3, nn.ReLU)

    def forward(self, x):
        return self.network(x).argmax()


class GaussianPpo(nn.Module):
    def __init__(self):
        super().__init__()
        self.critic, self.actor_mean = mlp(3, 1, nn.Tanh), mlp(3, 1, nn.Tanh)
        self.actor_logstd = nn.Parameter(torch.zeros(1, 1))

    def forward(self, x):
        return self.actor_mean(x)


class Sac(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(3, 8), nn.Linear(8, 8)
        self.fc_mean, self.fc_logstd = nn.Linear(8, 1), nn.Linear(8, 1)
        self.register_buffer("action_scale", torch.tensor([2.0]))
        self.register_buffer("action_bias", torch.tensor([0.0]))

    def forward(self, x):
        mean = self.fc_mean(self.fc2(self.fc1(x).relu()).relu())
        return mean.tanh() * self.action_scale + self.action_bias


class Squashing(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = mlp(3, 1, nn.GELU)

    def forward(self, x):
        return 2 * self.net(x).tanh()


def alone(weights):
    return weights


def with_critics(weights):
    return weights, mlp(4, 1, nn.ReLU).state_dict(), mlp(4, 1, nn.ReLU).state_dict()


def checkpoint(weights):
    return {"step": 5, "model": weights, "target_model": Dqn().state_dict()}


def saved(thing, folder):
    torch.save(thing, folder / "agent.cleanrl_model")
    return str(folder / "agent.cleanrl_model")


@pytest.mark.parametrize(
    ("name", "network", "packed", "manner", "kind"),
    [
        ("Acrobot-v1", Ppo, alone, {"activation": "Tanh"}, "logits"),
        ("Acrobot-v1", Dqn, checkpoint, {"activation": "relu"}, "values"),
        (
            "Pendulum-v1",
            GaussianPpo,
            alone,
            {"activation": "tanh", "normalize": False},
            "continuous",
        ),
        ("Pendulum-v1", Sac, with_critics, {"activation": "relu"}, "continuous"),
        (
            "Pendulum-v1",
            Squashing,
            alone,
            {"activation": "gelu,tanh", "rescale": True},
            "continuous",
        ),
    ],
)
def test_state_dictionaries(name, network, packed, manner, kind, tmp_path):
    module = shaken(network()).requires_grad_(False)
    path = saved(packed(module.state_dict()), tmp_path)
    setup = assert_plays_alike(name, lambda x: module(torch.tensor(x)).numpy(), path, **manner)
    assert setup.agent.kind == kind
    assert setup.warnings == ()
    if hasattr(module, "critic"):
        values = module.critic(torch.tensor(setup.visited).float())[:, 0]
        np.testing.assert_allclose(setup.agent.value(setup.visited), values, atol=1e-5)
    assert (
        attach(Header.of(setup), path, manner.get("normalize")).agent.fingerprint
        == setup.agent.fingerprint
    )
    with pytest.raises(ButforError, match=r"which activation.*--activation"):
        opened(name, path)


def test_other_processes_get_the_activation(tmp_path):
    path = saved(shaken(Ppo()).state_dict(), tmp_path)

    def job(setup, simulator, seed):
        yield setup.agent.scores(
            setup.rollout(simulator).start(seed).simulator.world.observation[None]
        )

    here, there = (
        list(each_episode(job, *opened("Acrobot-v1", path, activation="tanh"), [0, 1], jobs))
        for jobs in (1, 2)
    )
    np.testing.assert_array_equal(here, there)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize(
    ("thing", "activation", "message"),
    [
        (Squashing().state_dict(), "relu", "ends in a tanh.*relu,tanh.*relu,none"),
        (Sac().state_dict(), "rleu", "no activation 'rleu'.*relu, tanh"),
        (Sac(), "relu", "nothing in it was run.*state_dict"),
        (nn.Sequential(nn.Linear(3, 4), nn.LayerNorm(4)).state_dict(), "relu", "not a linear"),
        (Sac().state_dict() | {"atoms": torch.zeros(5)}, "relu", "atoms.*ONNX"),
        ({"a": Sac().state_dict(), "b": Sac().state_dict()}, "relu", "2 networks"),
        (mlp(5, 1, nn.ReLU).state_dict(), "relu,none", r"Box\(5,\).*Box\(3,\)"),
        (mlp(3, 4, nn.ReLU).state_dict(), "relu,none", "of 4 numbers"),
    ],
)
def test_state_dictionaries_that_are_refused(thing, activation, message, tmp_path):
    with pytest.raises(ButforError, match=message):
        opened("Pendulum-v1", saved(thing, tmp_path), activation=activation)


def test_no_pickle_is_run(tmp_path):
    with pytest.raises(ButforError, match="nothing in it was run"):
        load_agent(saved({"model": Trap(str(tmp_path / "ran"))}, tmp_path), activation="relu")
    assert not (tmp_path / "ran").exists()


def test_an_activation_is_only_for_state_dictionaries():
    with pytest.raises(ButforError, match=r"only for .pt"):
        load_agent(Path("ppo.zip"), activation="relu")


def exported(module, examples, folder, inputs, outputs, **options):
    path = folder / "agent.onnx"
    torch.onnx.export(
        module, examples, path, input_names=inputs, output_names=outputs, dynamo=False, **options
    )
    return path


PLANE = spaces.Box(-1, 1, (2,))
GOALS = spaces.Dict(goal=PLANE, mode=spaces.Discrete(3), place=PLANE, unused=PLANE)


@pytest.mark.parametrize("batch", [1, 4, None])
@pytest.mark.parametrize("one_hot", [False, True])
def test_onnx_inputs_are_matched_to_keys(batch, one_hot, tmp_path):
    def tensors(count):
        GOALS.seed(0)
        seen = [GOALS.sample() for _ in range(count)]
        place, mode, goal = (
            torch.tensor(np.array([one[key] for one in seen])) for key in ("place", "mode", "goal")
        )
        return seen, (place, nn.functional.one_hot(mode, 3).float() if one_hot else mode, goal)

    names = ["place", "obs_mode", "goal"]
    free = {} if batch else {name: {0: "N"} for name in names}
    network = nn.Module()
    network.forward = lambda place, mode, goal: (
        (goal - 2 * place) * (1 + (mode[:, -1:] if one_hot else mode[:, None]))
    )
    path = exported(network, tensors(batch or 2)[1], tmp_path, names, ["a"], dynamic_axes=free)
    agent = load_agent(path, observation_space=GOALS, action_space=spaces.Box(-9, 9, (2,)))
    seen, inputs = tensors(11)
    np.testing.assert_allclose(agent.act(seen), network(*inputs), atol=1e-6)
    with pytest.raises(ButforError, match=r"place, obs_mode, goal.*keys x, y.*input_names"):
        load_agent(path, observation_space=spaces.Dict(x=PLANE, y=PLANE))


class Gaussian(nn.Module):
    def __init__(self, arrange):
        super().__init__()
        self.net, self.arrange = mlp(3, 3, nn.Tanh), arrange

    def forward(self, x):
        return self.arrange(*self.net(x).split(1, dim=-1))


@pytest.mark.parametrize(
    ("arrange", "names"),
    [
        (lambda mean, spread, value: torch.cat([mean, spread], 1), ["output"]),
        (lambda mean, spread, value: (value, torch.cat([mean, spread], 1)), ["value", "output"]),
        (lambda mean, spread, value: (spread, mean), ["sigma", "mu"]),
        (lambda mean, spread, value: (mean + torch.randn_like(mean), mean), ["action", "mean"]),
    ],
)
def test_of_a_mean_and_a_spread_the_mean_is_used(arrange, names, tmp_path):
    module = shaken(Gaussian(arrange)).requires_grad_(False)
    path = exported(module, (torch.zeros(1, 3),), tmp_path, ["obs"], names)
    assert_plays_alike("Pendulum-v1", lambda x: module.net(torch.tensor(x))[:1].numpy(), path)
