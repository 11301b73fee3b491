"""Generated agents of many shapes, saved and live, against the library's own answers."""

import base64
import io
import json
import pickle
import subprocess
import sys
import zipfile
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import QRDQN, TQC, TRPO
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from torch import nn

from butfor.core.agents.loading import load_agent
from butfor.core.environments.spaces import flatten
from butfor.core.errors import ButforError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BOX, GRID = spaces.Box(-3, 3, (4,)), spaces.Box(-1, 1, (5, 5))
MIXED = spaces.Dict([("speed", BOX), ("gear", spaces.Discrete(3)), ("on", spaces.MultiBinary(2))])
THREE = spaces.Discrete(3)
TORQUES = spaces.Box(np.float32([-2, 0]), np.float32([0.5, 7]))


class Noise(gym.Env):
    def __init__(self, observations=BOX, actions=THREE):
        self.observation_space, self.action_space = observations, actions

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, False, False, {}


def make(algorithm, env=None, policy=None, sde=False, **options):
    env = env or Noise()
    settings = {"use_sde": True} if sde else {}
    if algorithm in (DQN, QRDQN, SAC, TQC, TD3, DDPG):
        settings["buffer_size"] = 10
    if algorithm in (PPO, TRPO):
        settings |= {"n_steps": 16, "batch_size": 16}
    policy = policy or ("MultiInputPolicy" if env.observation_space.shape is None else "MlpPolicy")
    options.setdefault("net_arch", [8, 6])
    model = algorithm(policy, env, policy_kwargs=options, seed=0, **settings)
    # Fresh policies have tiny outputs and zero biases, which would hide mistakes.
    for parameter in model.policy.parameters():
        nn.init.normal_(parameter, std=0.7)
    return model


def saved(model, folder, name="agent.zip"):
    model.save(folder / name)
    return folder / name


def examples(space, count=60):
    space.seed(1)
    each = [space.sample() for _ in range(count)]
    batch = gym.vector.utils.concatenate(
        space, each, gym.vector.utils.create_empty_array(space, count)
    )
    return each, batch


def rewrite(path, **members):
    with zipfile.ZipFile(path) as archive:
        content = {name: archive.read(name) for name in archive.namelist()}
    content |= {name.replace("_", "."): data for name, data in members.items()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in content.items():
            archive.writestr(name, data)


def torch_bytes(content):
    file = io.BytesIO()
    torch.save(content, file)
    return file.getvalue()


def assert_same_as_library(model, folder):
    each, batch = examples(model.observation_space)
    rows = np.array([flatten(model.observation_space, one) for one in each])
    expected = model.predict(batch, deterministic=True)[0]
    rebuilt, live = load_agent(saved(model, folder)), load_agent(model)
    for agent in (rebuilt, live):
        assert agent.act(each).shape == expected.shape
        np.testing.assert_allclose(agent.act(each), expected, atol=1e-3)
    np.testing.assert_allclose(rebuilt.value(rows), live.value(rows), rtol=1e-3, atol=1e-3)
    read = "probabilities" if live.kind == "logits" else "scores"
    np.testing.assert_allclose(*(getattr(a, read)(rows) for a in (rebuilt, live)), atol=1e-3)
    assert (rebuilt.kind, rebuilt.fingerprint) == (live.kind, live.fingerprint)
    assert rebuilt.notes[0].replace("-", "").startswith(type(model).__name__)


@pytest.mark.parametrize(
    ("algorithm", "observations", "actions", "options"),
    [
        (DQN, GRID, spaces.Discrete(5), {}),
        (DQN, spaces.Discrete(16), THREE, {"net_arch": []}),
        (DQN, MIXED, THREE, {"net_arch": [5] * 7, "activation_fn": nn.PReLU}),
        (QRDQN, BOX, THREE, {"n_quantiles": 7}),
        (QRDQN, spaces.Discrete(9), THREE, {"net_arch": []}),
        (PPO, BOX, THREE, {"net_arch": {"pi": [7], "vf": [3, 4, 5]}}),
        (PPO, spaces.MultiDiscrete([32, 11, 2]), THREE, {"share_features_extractor": False}),
        (PPO, BOX, TORQUES, {}),
        (PPO, BOX, TORQUES, {"sde": True}),
        (PPO, BOX, TORQUES, {"sde": True, "squash_output": True}),
        (A2C, spaces.Discrete(6), THREE, {"net_arch": []}),
        (A2C, MIXED, spaces.Box(-1, 1, (2, 2)), {"activation_fn": nn.ReLU}),
        (TRPO, BOX, THREE, {}),
        (SAC, BOX, TORQUES, {"n_critics": 3}),
        (SAC, BOX, TORQUES, {"sde": True}),
        (SAC, BOX, TORQUES, {"sde": True, "clip_mean": 0.5}),
        (SAC, spaces.Discrete(5), TORQUES, {"sde": True, "clip_mean": 0.0, "net_arch": []}),
        (TQC, BOX, TORQUES, {"net_arch": {"pi": [4], "qf": [5, 6]}, "n_quantiles": 5}),
        (TD3, BOX, TORQUES, {"activation_fn": nn.Tanh}),
        (DDPG, MIXED, TORQUES, {"net_arch": [9]}),
    ],
)
def test_shapes(algorithm, observations, actions, options, tmp_path):
    assert_same_as_library(make(algorithm, Noise(observations, actions), **options), tmp_path)


NEEDS_ARGUMENTS_OR_IMAGES = {"Threshold", "MultiheadAttention", "GLU", "Softmax2d"}


@pytest.mark.parametrize(
    "name", sorted({*nn.modules.activation.__all__, "Identity"} - NEEDS_ARGUMENTS_OR_IMAGES)
)
def test_every_activation(name, tmp_path):
    assert_same_as_library(make(PPO, activation_fn=getattr(nn, name)), tmp_path)


def test_critics_give_the_librarys_values(tmp_path):
    rows = torch.tensor(examples(BOX)[1])
    ppo, sac = make(PPO), make(SAC, Noise(BOX, TORQUES))
    with torch.no_grad():
        both = sac.critic(rows, sac.actor(rows, deterministic=True))
        expected = {ppo: ppo.policy(rows)[1], sac: torch.minimum(*both)}
    for model, values in expected.items():
        agent = load_agent(saved(model, tmp_path))
        np.testing.assert_allclose(agent.value(rows.numpy()), values[:, 0], atol=1e-4)


def test_shared_layers_of_old_files_run_first(tmp_path):
    model = make(PPO, net_arch=[8, 6])
    path, weights = saved(model, tmp_path), model.policy.state_dict()
    for part in ("weight", "bias"):
        first = weights.pop(f"mlp_extractor.policy_net.0.{part}")
        weights[f"mlp_extractor.shared_net.0.{part}"] = first
        for net in ("policy_net", "value_net"):
            second = weights.pop(f"mlp_extractor.{net}.2.{part}")
            weights[f"mlp_extractor.{net}.0.{part}"] = second
    rewrite(path, policy_pth=torch_bytes(weights))
    batch = examples(BOX)[1]
    assert (load_agent(path).act(batch) == model.predict(batch, deterministic=True)[0]).all()


def test_highway_dqn_as_zip_model_policy_and_predict(tmp_path):
    env = gym.make("highway_env:highway-fast-v0")
    model = make(DQN, env)
    batch = np.array([env.reset(seed=seed)[0] for seed in range(8)])
    fit = {"observation_space": env.observation_space, "action_space": env.action_space}
    expected = model.q_net(torch.tensor(batch)).detach().numpy()
    for source in (saved(model, tmp_path), model, model.policy, model.predict):
        agent = load_agent(source, **fit)
        np.testing.assert_allclose(agent.scores(batch.reshape(8, 25)), expected, atol=1e-4)
        assert (agent.act(batch) == expected.argmax(axis=1)).all()


def test_agent_trained_on_flattened_blackjack(tmp_path):
    env = gym.make("Blackjack-v1")
    flat = gym.wrappers.FlattenObservation(env)
    model, hands = make(DQN, flat), examples(env.observation_space)[0]
    agent = load_agent(saved(model, tmp_path), observation_space=env.observation_space)
    expected = model.predict(np.array([flat.observation(x) for x in hands]), deterministic=True)
    assert (agent.act(hands) == expected[0]).all()
    assert "one-hot" in agent.notes[-1]


class Doubling(FlattenExtractor):
    def forward(self, observations):
        return 2 * observations


class OwnPolicy(ActorCriticPolicy):
    pass


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (partial(make, PPO, features_extractor_class=Doubling), "features extractor"),
        (partial(make, PPO, activation_fn=partial(nn.LeakyReLU, 0.3)), "activation"),
        (partial(make, DQN, activation_fn=lambda: nn.ELU(3)), "activation"),
        (partial(make, PPO, policy=OwnPolicy), "policy class"),
    ],
)
def test_what_cannot_be_rebuilt_is_refused_but_works_live(build, reason, tmp_path):
    model, batch = build(), examples(BOX)[1]
    with pytest.raises(ButforError, match=f"agent.zip: .*{reason}.*module:attribute"):
        load_agent(saved(model, tmp_path))
    assert (load_agent(model).act(batch) == model.predict(batch, deterministic=True)[0]).all()


def test_a_layer_added_by_hand_is_refused(tmp_path):
    model = make(DQN)
    model.q_net.q_net.append(nn.LayerNorm(3))
    with pytest.raises(ButforError, match="cannot be rebuilt exactly"):
        load_agent(saved(model, tmp_path))


def test_an_action_with_too_many_combinations_is_refused(tmp_path):
    model = make(PPO, Noise(BOX, spaces.MultiDiscrete([70, 70])))
    for source in (model, saved(model, tmp_path)):
        with pytest.raises(ButforError, match="4,900 combinations"):
            load_agent(source)


@pytest.mark.parametrize(
    ("observations", "actions", "shown"),
    [
        (spaces.Box(0, 1, (6,)), TORQUES, r"Box\(4,\).*Box\(6,\)"),
        (BOX, THREE, r"Box\(2,\).*Discrete\(3\)"),
        (BOX, spaces.Box(-1, 1, (2,)), r"\[-2 0\] to \[0.5 7\].*\[-1 -1\] to \[1 1\]"),
    ],
)
def test_a_misfit_shows_both_sides(observations, actions, shown, tmp_path):
    path = saved(make(TD3, Noise(BOX, TORQUES)), tmp_path)
    with pytest.raises(ButforError, match=shown):
        load_agent(path, observation_space=observations, action_space=actions)


def normalized_model(observations=BOX, **options):
    env = VecNormalize(DummyVecEnv([partial(Noise, observations)]), clip_obs=1.2, **options)
    model = make(PPO, env).learn(16)
    env.training = False
    return model, env


@pytest.mark.parametrize(
    ("agent_name", "statistics_name"),
    [
        ("Env-v0_1/Env-v0.zip", "Env-v0_1/Env-v0/vecnormalize.pkl"),
        ("Env-v0_1/best_model.zip", "Env-v0_1/Env-v0/vecnormalize.pkl"),
        ("rl_model_500_steps.zip", "rl_model_vecnormalize_500_steps.pkl"),
        ("ppo.zip", "ppo_vecnormalize.pkl"),
        ("ppo.zip", "vec_normalize.pkl"),
    ],
)
def test_statistics_are_found(agent_name, statistics_name, tmp_path):
    model, env = normalized_model()
    tmp_path /= "far/from/others"
    (tmp_path / statistics_name).parent.mkdir(parents=True, exist_ok=True)
    path, batch = saved(model, tmp_path, agent_name), examples(BOX)[1]
    with pytest.raises(ButforError, match=r"--normalize FILE.*--normalize none"):
        load_agent(path)
    env.save(tmp_path / statistics_name)
    agent, raw = load_agent(path), load_agent(path, normalize=False)
    assert (agent.normalized, raw.normalized) == (True, False)
    assert statistics_name.split("/")[-1] in agent.notes[-1]
    assert str(tmp_path) not in agent.notes[-1]
    assert agent.fingerprint != raw.fingerprint
    scaled = env.normalize_obs(batch)
    np.testing.assert_allclose(agent.scores(batch), raw.scores(scaled), atol=1e-5)
    np.testing.assert_allclose(agent.value(batch), raw.value(scaled), atol=1e-5)


@pytest.mark.parametrize(
    ("observations", "options"),
    [(GRID, {}), (MIXED, {"norm_obs_keys": ["speed"]}), (BOX, {"norm_obs": False})],
)
def test_named_and_live_statistics(observations, options, tmp_path):
    model, env = normalized_model(observations, **options)
    env.save(tmp_path / "stats.bin")
    each, batch = examples(observations)
    expected = model.predict(env.normalize_obs(batch), deterministic=True)[0]
    path = saved(model, tmp_path)
    for agent in (load_agent(path, normalize=tmp_path / "stats.bin"), load_agent(model)):
        assert (agent.act(each) == expected).all()
        assert agent.normalized == env.norm_obs


def test_another_agents_statistics(tmp_path):
    normalized_model(GRID)[1].save(tmp_path / "vecnormalize.pkl")
    plain = load_agent(saved(make(PPO).learn(16), tmp_path))
    assert not plain.normalized
    assert "unused" in plain.notes[-1]
    with pytest.raises(ButforError, match=r"vecnormalize.pkl has statistics for 25 .* the 4 "):
        load_agent(saved(make(DQN), tmp_path))


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize(
    "place", ["weights", "statistics", "array", "policy_kwargs", "observation_space"]
)
def test_a_pickle_creates_no_marker(place, tmp_path):
    marker, path = Marker(tmp_path / "marker"), saved(make(DQN), tmp_path)
    if place == "weights":
        rewrite(path, policy_pth=torch_bytes({"weight": marker}))
    elif place == "statistics":
        (tmp_path / "vecnormalize.pkl").write_bytes(pickle.dumps(marker))
    elif place == "array":
        np.save(path := tmp_path / "table.npy", np.array([marker]))
    else:
        data = json.loads(zipfile.Path(path, "data").read_text())
        content = {"activation_fn": marker} if place == "policy_kwargs" else marker
        data[place] = {":serialized:": base64.b64encode(pickle.dumps(content)).decode()}
        rewrite(path, data=json.dumps(data))
    with pytest.raises(ButforError):
        load_agent(path)
    assert not marker.path.exists()
    pickle.loads(pickle.dumps(marker)).close()
    assert marker.path.exists()


def test_damage_anywhere_gives_one_line(tmp_path):
    path = saved(make(DQN), tmp_path)
    whole, weights = path.read_bytes(), zipfile.Path(path, "policy.pth").read_bytes()
    for damage in (
        lambda: path.write_bytes(whole[: len(whole) // 2]),
        lambda: path.write_bytes(whole[:200] + bytes(50) + whole[250:]),
        lambda: rewrite(path, policy_pth=weights[:500]),
        lambda: rewrite(path, data="{}"),
    ):
        path.write_bytes(whole)
        damage()
        with pytest.raises(ButforError, match=r"^[^\n]*agent.zip: [^\n]*damaged[^\n]*again\.$"):
            load_agent(path)


def test_a_zip_opens_without_the_library(tmp_path):
    code = (
        "import sys; sys.modules['stable_baselines3'] = None;"
        "from butfor.core.agents.loading import load_agent;"
        "print(load_agent(sys.argv[1]).act([[1, 2, 0, -1]])[0])"
    )
    model = make(PPO)
    output = subprocess.check_output([sys.executable, "-c", code, saved(model, tmp_path)])
    assert int(output) == model.predict(np.array([1, 2, 0, -1]), deterministic=True)[0]
