"""What butfor plays is, step for step, what the agent's own `predict` plays."""

import csv
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import example, given, settings
from hypothesis import strategies as st
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from toys import started

from butfor import ButforError, load_agent
from butfor.core.agents.spec import Undecided
from butfor.core.environments.spec import spec_for
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare

OBSERVATIONS = {
    "real": lambda: spaces.Box(-3, 9, (3,)),
    "double": lambda: spaces.Box(-3, 9, (2, 2), np.float64),
    "whole": lambda: spaces.Box(0, 20, (3,), np.int64),
    "bytes": lambda: spaces.Box(0, 9, (4,), np.uint8),
    "board": lambda: spaces.Box(0, 1, (3, 3, 2), np.uint8),
    "dict": lambda: spaces.Dict(a=spaces.Box(0, 9, (2,), np.int32), b=spaces.Box(0, 5, (1,))),
    "discrete": lambda: spaces.Discrete(7),
    "multi": lambda: spaces.MultiDiscrete([3, 4]),
}
ACTIONS = {
    "discrete": lambda: spaces.Discrete(3),
    "from -1": lambda: spaces.Discrete(3, start=-1),
    "box": lambda: spaces.Box(np.float32([0, -5]), np.float32([1, 2])),
}
AGENTS = [(PPO, "discrete"), (PPO, "from -1"), (PPO, "box"), (A2C, "discrete")]
AGENTS += [(DQN, "discrete"), (DQN, "from -1"), (SAC, "box"), (TD3, "box")]


class Listener(gym.Env):
    """Random observations. It keeps the actions that reach it."""

    def __init__(self, observations="real", actions="discrete"):
        self.observation_space, self.action_space = OBSERVATIONS[observations](), ACTIONS[actions]()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.heard = []
        return self.observation_space.sample(), {}

    def step(self, action):
        self.heard.append(action)
        return self.observation_space.sample(), 0.0, False, len(self.heard) == 40, {}


def untrained(algorithm, env, seed=0, **options):
    policy = "MultiInputPolicy" if isinstance(env.observation_space, spaces.Dict) else "MlpPolicy"
    small = {"buffer_size": 10} if algorithm in (DQN, SAC, TD3) else {}
    model = algorithm(policy, env, seed=seed, policy_kwargs={"net_arch": [8], **options}, **small)
    with torch.no_grad():
        for weights in model.policy.parameters():
            weights.normal_(0, 0.5)
    return model


def by_predict(model, env, normalizer, seed):
    observation, ended = env.reset(seed=seed)[0], False
    while not ended:
        seen = normalizer.normalize_obs(observation) if normalizer else observation
        observation, _, _, ended, _ = env.step(model.predict(seen, deterministic=True)[0])
    return np.array(env.heard)


def by_butfor(agent, env, seed):
    request = Request.of(spec_for(env, None, None), agent)
    simulator = request.spec.start()
    list(prepare(request, simulator, 1).rollout(simulator).start(seed).run())
    return np.array(simulator.world.base.heard)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(AGENTS),
    st.sampled_from(list(OBSERVATIONS)),
    st.booleans(),
    st.sampled_from(["model", "predict", "zip"]),
    st.integers(0, 99),
)
@example((PPO, "discrete"), "whole", True, "model", 0)
@example((DQN, "discrete"), "dict", True, "model", 1)
@example((PPO, "from -1"), "real", False, "model", 0)
@example((DQN, "from -1"), "board", False, "zip", 0)
def test_the_environment_gets_the_actions_of_predict(
    tmp_path_factory, agent, observations, normalized, form, seed
):
    (algorithm, actions), folder = agent, tmp_path_factory.mktemp("agent")
    env, normalizer = Listener(observations, actions), None
    training = DummyVecEnv([lambda: Listener(observations, actions)])
    if normalized and observations not in ("discrete", "multi"):
        training = normalizer = VecNormalize(training)
        training.seed(seed)
        training.reset()
        for _ in range(20):
            training.step(np.array([env.action_space.sample()]))
        normalizer.save(folder / "vecnormalize.pkl")
    model = untrained(algorithm, training, seed)
    model.save(folder / "model.zip")
    source = {"model": model, "predict": model.predict, "zip": folder / "model.zip"}[form]
    expected = by_predict(model, env, normalizer, seed)
    np.testing.assert_allclose(by_butfor(source, env, seed), expected, atol=1e-4)


def test_actions_that_do_not_start_at_0_are_warned_of():
    env = Listener(actions="from -1")
    model, seen = untrained(PPO, env), [env.observation_space.sample() for _ in range(50)]
    agent = load_agent(model)
    assert (agent.act(seen) == model.predict(np.array(seen), deterministic=True)[0]).all()
    assert "start at -1" in agent.warnings[0]


class Mirror(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 3)

    def forward(self, observations):
        return -observations.flip(1)


def test_a_q_network_keeps_its_features_extractor():
    model = untrained(DQN, Listener(), features_extractor_class=Mirror)
    expected = by_predict(model, Listener(), None, 0)
    assert len(set(expected)) > 1
    for part in (model.q_net, model.policy):
        np.testing.assert_array_equal(by_butfor(part, Listener(), 0), expected)


class Actor(torch.nn.Module):
    def __init__(self, actor):
        super().__init__()
        self.actor = actor

    def forward(self, observations):
        return self.actor(observations, deterministic=True)


@pytest.mark.filterwarnings("ignore")
def test_an_exported_sac_actor_is_asked_about_and_can_be_rescaled(tmp_path):
    env, path = Listener(actions="box"), tmp_path / "sac.onnx"
    model = untrained(SAC, env)
    torch.onnx.export(Actor(model.actor), (torch.zeros(1, 3),), path, dynamo=False)
    Path(f"{path}.data").touch()  # as the newer exporter leaves beside a tiny model
    spaces_of = {"observation_space": env.observation_space, "action_space": env.action_space}
    for source in (path, Actor(model.actor)):
        with pytest.raises(Undecided, match=r"--rescale.*--no-rescale.*rescale=True") as asked:
            load_agent(source, **spaces_of)
        assert "--" not in asked.value.question
        assert list(asked.value.answers.values()) == [{"rescale": True}, {"rescale": False}]
        as_it_is = load_agent(source, **spaces_of, rescale=False).act(np.eye(3))
        outputs = model.actor(torch.eye(3), deterministic=True).detach().numpy()
        np.testing.assert_allclose(as_it_is, outputs.clip([0, -5], [1, 2]), atol=1e-6)
        with pytest.raises(Undecided):
            by_butfor(load_agent(source, kind="continuous"), env, 0)
        agent = load_agent(source, **spaces_of, rescale=True)
        assert agent.warnings == ()
        np.testing.assert_allclose(
            by_butfor(agent, env, 0), by_predict(model, env, None, 0), atol=1e-4
        )
    with pytest.raises(ButforError, match="Box with bounds"):
        load_agent(path, rescale=True)


def test_a_tanh_that_is_gentle_in_usual_states_is_asked_about():
    with pytest.raises(Undecided):
        started("Pendulum-v1", lambda seen: np.tanh(0.05 * seen[..., 2:]))


@pytest.mark.parametrize("gain", [0.0, 0.1, 5.0])
def test_a_controller_in_the_right_units_is_not_asked_about(gain):
    assert started("Pendulum-v1", lambda seen: gain * seen[..., 2:])[0].warnings == ()


def test_a_table_with_every_column_in_reverse_order(tmp_path):
    states = np.array(list(np.ndindex(32, 11, 2)))
    values = np.random.default_rng(0).normal(size=(len(states), 2))
    rows = [["sum", "dealer", "ace", "stick", "hit"]]
    rows += [[*state, *scores] for state, scores in zip(states, values, strict=True)]
    with (tmp_path / "q.csv").open("w", newline="") as file:
        csv.writer(file).writerows(row[::-1] for row in rows)
    agent = started("blackjack", tmp_path / "q.csv")[0].agent
    np.testing.assert_allclose(agent.scores(states), values)
