"""Saved and live networks that see pictures act as their own library does."""

from copy import deepcopy

import numpy as np
import picture_toys as toys
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import QRDQN, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

from butfor import ButforError, load_agent
from butfor.core.environments.spec import spec_for
from butfor.core.rollout.request import load_for
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.rollout import Rollout

SMALL = {"features_extractor_kwargs": {"features_dim": 16}, "net_arch": [8]}
APART = SMALL | {"share_features_extractor": False}
BUFFER = {"buffer_size": 10}


def steered(form):
    env = toys.make(form)
    env.action_space, step = spaces.Box(0, 2, (1,)), env.step
    env.step = lambda action: step(round(float(action[0])))
    return env


def rollout_of(agent, make, frames=1):
    request = request_for(agent, spec_for(make, frames=frames))
    simulator = request.spec.start()
    return Rollout(simulator, load_for(simulator, request))


@pytest.mark.parametrize(
    ("algorithm", "policy", "form", "frames", "keywords"),
    [
        (PPO, "CnnPolicy", "last", 4, {"policy_kwargs": SMALL}),
        (A2C, "CnnPolicy", "first", 1, {"policy_kwargs": APART}),
        (DQN, "CnnPolicy", "first", 2, {"policy_kwargs": SMALL, **BUFFER}),
        (QRDQN, "CnnPolicy", "last", 1, {"policy_kwargs": SMALL, **BUFFER}),
        (SAC, "CnnPolicy", "last", 1, {"policy_kwargs": SMALL, **BUFFER}),
        (PPO, "MultiInputPolicy", "dict", 2, {}),
        (PPO, "MlpPolicy", "last", 1, {}),
        (RecurrentPPO, "CnnLstmPolicy", "last", 1, {"policy_kwargs": SMALL}),
    ],
)
def test_it_acts_as_predict_does(tmp_path, algorithm, policy, form, frames, keywords):
    def make():
        return steered(form) if algorithm is SAC else toys.make(form)

    env = VecFrameStack(DummyVecEnv([make]), frames)
    model = algorithm(policy, env, seed=0, **deepcopy(keywords))
    with torch.no_grad():  # Untrained, it would take one action whatever it saw.
        for name, weights in model.policy.named_parameters():
            weights.mul_(2 * ("weight" in name))
    model.save(tmp_path / "agent.zip")
    saved, live = (rollout_of(one, make, frames) for one in (str(tmp_path / "agent.zip"), model))
    env.seed(5)
    observation, state, scores = env.reset(), None, []
    saved.start(5), live.start(5)
    while not saved.world.ended:
        scores.append(saved.choose().scores)
        ours, theirs = (
            s - s[0] * (algorithm is not SAC) for s in (scores[-1], live.choose().scores)
        )
        assert ours == pytest.approx(theirs, rel=1e-3, abs=1e-4)
        if saved.agent.has_value:
            seen = saved.world.observation[None]
            values = [one.agent.value(seen, one.context()) for one in (saved, live)]
            assert values[0] == pytest.approx(values[1], rel=1e-3, abs=1e-4)
        action, state = model.predict(observation, state, deterministic=True)
        assert np.ravel([saved.advance(), live.advance()]) == pytest.approx(action.item(), abs=1e-4)
        observation = env.step(action)[0]
    assert np.ptp(scores, axis=0).max() > 1e-4


@pytest.mark.parametrize("form", ["last", "first", "dict"])
def test_act_takes_raw_pictures_with_no_environment(tmp_path, form):
    env = toys.make(form)
    model = PPO("MultiInputPolicy" if form == "dict" else "CnnPolicy", env, seed=0)
    env.observation_space.seed(0)
    seen = [env.observation_space.sample() for _ in range(30)]
    logits = [
        model.policy.get_distribution(model.policy.obs_to_tensor(x)[0]).distribution.logits
        for x in seen
    ]
    model.policy.action_net.bias.data -= torch.cat(logits).mean(dim=0).detach()  # so it varies
    model.save(tmp_path / "cnn.zip")
    expected = [int(model.predict(one, deterministic=True)[0]) for one in seen]
    assert len(set(expected)) > 1
    for agent in (load_agent(tmp_path / "cnn.zip"), load_agent(model)):
        assert agent.act(seen).tolist() == expected
        with pytest.raises(ButforError, match="needs a batch of observations"):
            agent.act(np.zeros((2, 24, 96, 3)))


@pytest.mark.filterwarnings("ignore")
def test_a_torch_module_and_its_onnx_get_channels_first(tmp_path):
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(3, 2, 8, 8), torch.nn.Flatten(), torch.nn.Linear(72, 3)
    module, path = torch.nn.Sequential(*layers).eval(), str(tmp_path / "agent.onnx")
    picture = torch.tensor(toys.make().reset(seed=2)[0]).permute(2, 0, 1)[None].float()
    torch.onnx.export(module, (picture,), path, dynamo=False)
    for agent in (module, path):
        scores = rollout_of(agent, toys.make).start(2).choose().scores
        assert scores == pytest.approx(module(picture)[0].tolist(), rel=1e-4)
