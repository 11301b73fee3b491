"""Episodes played side by side are those that are played one at a time."""

import io
import pickle
import zipfile

import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO, SAC

from butfor.core.agents.agent import Agent
from butfor.core.agents.networks.mlp import ROW_BY_ROW
from butfor.core.agents.sb3.zip_file import read_weights
from butfor.core.agents.spec import AgentSpec
from butfor.core.analysis.evaluation import measured
from butfor.core.environments.spec import spec_for
from butfor.core.errors import ButforError
from butfor.core.rollout.choice import choose
from butfor.core.rollout.in_step import MOST_LANES, lanes_for
from butfor.core.rollout.parallel import each_episode
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.setup import prepare

SEEDS = range(3, 40)


@pytest.fixture(autouse=True)
def lanes_at_once(monkeypatch):
    monkeypatch.setattr("butfor.core.rollout.in_step._STEPS_A_LANE", 1)


def ready(agent, env, options=None, **manner):
    request = request_for(AgentSpec(agent, **manner), spec_for(env, options))
    simulator = request.spec.start()
    return prepare(request, simulator, survey_steps=1), simulator


def assert_same_as_alone(setup, simulator):
    together, rollout = (
        list(each_episode(measured, setup, simulator, SEEDS)),
        setup.rollout(simulator),
    )
    assert [episode.seed for episode in together] == list(SEEDS)
    for episode in together:
        rollout.start(episode.seed)
        while not simulator.world.ended:
            rollout.advance(rollout.choose().action)
        assert (episode.actions, episode.trace) == (rollout.actions, simulator.world.trace)


@pytest.mark.parametrize(
    ("algorithm", "env"), [(PPO, "CartPole-v1"), (DQN, "Acrobot-v1"), (SAC, "Pendulum-v1")]
)
def test_a_batch_gives_every_last_bit(algorithm, env, tmp_path):
    small = {} if algorithm is PPO else {"buffer_size": 10}
    algorithm("MlpPolicy", env, seed=0, device="cpu", **small).save(tmp_path / "agent.zip")
    setup, simulator = ready(tmp_path / "agent.zip", env, {"max_episode_steps": 25})
    assert lanes_for(setup, simulator.world) == MOST_LANES <= ROW_BY_ROW
    assert_same_as_alone(setup, simulator)


def test_a_near_tie_is_asked_about_alone():
    sizes = []

    def scores(rows):
        sizes.append(len(rows))
        rounding = 1e-6 if len(rows) > 1 else -1e-6
        return np.c_[np.ones(len(rows)), 1 + rows[:, 2].round(1) + rounding]

    setup, simulator = ready(Agent("rounding", "values", scores, "x"), "CartPole-v1")
    assert_same_as_alone(setup, simulator)
    assert max(sizes) > 8


def test_an_error_in_a_batch_belongs_to_its_own_seeds():
    def scores(rows):
        return np.c_[np.where(rows[:, 0] > 0.14, np.nan, 0), np.ones(len(rows))]

    setup, simulator = ready(
        Agent("spoilt", "values", lambda rows: rows[:, :2], "x"), "CartPole-v1"
    )
    object.__setattr__(setup.agent, "function", scores)
    together, alone = [], []
    played = list(each_episode(measured, setup, simulator, SEEDS, on_error=together.append))
    for seed in SEEDS:
        list(each_episode(measured, setup, simulator, [seed], on_error=alone.append))
    assert together == alone
    assert 0 < len(played) == len(SEEDS) - len(alone) < len(SEEDS)
    assert "returned NaN" in alone[0].text


@pytest.mark.parametrize(
    ("agent", "env", "manner"),
    [
        ("sweep_toys:steer", "sweep_toys:Drift-v0", {}),
        ("optimal", "taxi", {"mask": True}),
        ("optimal", "taxi", {"temperature": 0.5}),
    ],
)
def test_what_a_batch_cannot_promise_is_played_alone(agent, env, manner):
    setup, simulator = ready(agent, env, **manner)
    assert lanes_for(setup, simulator.world) == 1
    assert_same_as_alone(setup, simulator)


def test_sampling_draws_what_numpy_would():
    agent = Agent("dice", "logits", lambda rows: rows, "x")
    for seed in range(200):
        choice = choose(agent, np.random.default_rng(seed).normal(size=5), 1.0, (seed, 3))
        assert choice.action == np.random.default_rng((seed, 3)).choice(5, p=choice.probabilities)


def saved(tensors):
    torch.save(tensors, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("kind", [torch.float32, torch.float64, torch.bfloat16])
def test_weights_are_those_that_torch_reads(kind, monkeypatch):
    whole = torch.arange(24.0).reshape(4, 6).to(kind)
    tensors = {"whole": whole, "turned": whole.T, "part": whole[1:, ::2], "one": whole[2, 2]}
    if kind is torch.float32:
        monkeypatch.delattr(torch, "load")
    weights = read_weights(saved(tensors))
    assert {name: one.tolist() for name, one in weights.items()} == {
        name: one.tolist() for name, one in tensors.items()
    }


def test_weights_cannot_run_code_or_outgrow_their_file(tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({"weight": Touches()}))
    with pytest.raises(ButforError, match="nothing in it was run"):
        read_weights(file.getvalue())
    assert not (tmp_path / "touched").exists()
    with pytest.raises(ButforError, match="over the limit"):
        read_weights(saved({"weight": torch.zeros(1).expand(10**6, 10**6)}))
