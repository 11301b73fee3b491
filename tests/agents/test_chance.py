"""Agents that act by chance: their own code draws, or their continuous actions are sampled."""

import random
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import TQC, RecurrentPPO
from scipy.stats import ks_2samp
from stable_baselines3 import A2C, PPO, SAC, TD3
from torch import nn
from toys import episode, started

from butfor import ButforError, blame, load_agent
from butfor.core.explain.inquiry import Inquiry
from butfor.core.explain.questions import Budget, Question
from butfor.core.rollout.choice import choose
from butfor.core.rollout.parallel import each_episode
from butfor.core.steps import Context

pytestmark = pytest.mark.filterwarnings("ignore")
ENV = gym.make("CartPole-v1")
POLE = {"observation_space": ENV.observation_space, "action_space": ENV.action_space}
SHARED = np.random.default_rng()


def leaning(seen):
    return int(seen[2] + seen[3] > 0)


def with_random(seen):
    return random.randrange(2) if random.random() < 0.4 else leaning(seen)


def with_numpy_batches(seen):
    explores = np.random.rand(len(seen)) < 0.4  # noqa: NPY002
    return np.where(explores, np.random.rand(len(seen)) < 0.5, seen[:, 2] + seen[:, 3] > 0)  # noqa: NPY002


def with_a_modules_generator(seen):
    return ENV.action_space.sample() if SHARED.random() < 0.4 else leaning(seen)


def with_a_new_generator(seen):
    return leaning(seen) ^ (np.random.default_rng().random() < 0.2)


def with_memory(seen, state):
    return with_random(seen), (state or 0) + random.random()


class Own:
    def __init__(self):
        self.generator = np.random.default_rng()

    def act(self, seen):
        return leaning(seen) ^ (self.generator.random() < 0.2)


class Sampling(nn.Module):
    def forward(self, seen):
        right = 0.2 + 0.6 * (seen[:, 2] + seen[:, 3] > 0)
        return torch.distributions.Categorical(torch.stack([1 - right, right], 1)).sample()


OWN = Own()
DRAWING = [with_random, with_numpy_batches, with_a_modules_generator, with_a_new_generator]
DRAWING += [with_memory, OWN.act, Sampling()]


def generators():
    own = SHARED.bit_generator.state, OWN.generator.bit_generator.state
    legacy = np.random.get_state()[1:3]  # noqa: NPY002
    return random.getstate(), legacy[0].tolist(), legacy[1], torch.get_rng_state().tolist(), own


@pytest.mark.parametrize("code", DRAWING)
def test_a_draw_depends_only_on_its_luck_and_keeps_its_odds(code):
    before, agent, right = generators(), load_agent(code, **POLE), np.array([0, 0, 0.1, 0.1])
    context = Context(agent.memory and agent.memory.initial)

    def action(step):
        return choose(agent, right, 0, (7, step), context).action

    actions = list(map(action, range(300)))
    assert agent.draws
    assert np.mean(actions) == pytest.approx(0.8, abs=0.07)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(action, range(299, 199, -1))) == actions[:199:-1]
    assert [choose(agent, right, 0, (7, n, 1), context).action for n in range(50)] != actions[:50]
    assert agent.act([right, -right]).tolist() == [1, 0]  # with a typical luck
    assert generators() == before


def test_code_that_draws_only_in_rare_states_is_noticed_and_plain_code_is_not():
    def breaking_ties(seen):
        return random.randrange(2) if abs(seen[2]) < 0.003 else leaning(seen)

    def greedy(seen, explore=False):
        return random.randrange(2) if explore else leaning(seen)

    assert [load_agent(one, **POLE).draws for one in (breaking_ties, greedy)] == [True, False]
    assert load_agent(load_agent(with_random), **POLE).draws


def test_an_explanation_holds_the_steps_luck():
    setup, simulator = started("CartPole-v1", with_random)
    steps, constant = list(episode(setup, simulator, 1))[:12], []
    for step in steps:
        result = Inquiry(setup, step, Question()).answer(Budget(samples=32)).result
        assert result.action == step.action
        assert result.scores["shapley"][:2] == pytest.approx(0, abs=1e-9)
        assert result.constant or step.action == leaning(step.observation)
        constant.append(result.constant)
    assert set(constant) == {True, False}  # where it explored, nothing in the state mattered


def test_it_plays_alike_in_any_process_and_can_be_blamed():
    def guessing(seen):
        return int(np.random.default_rng().random() < 0.5 + seen[3])

    def actions(setup, simulator, seed):
        yield [action for _, action in setup.rollout(simulator).start(seed).run()]

    opened = started("CartPole-v1", guessing)
    here, there = (list(each_episode(actions, *opened, [0, 1], jobs)) for jobs in (1, 2))
    assert here == there
    found = blame(guessing, "CartPole-v1", 0).to_dict()
    assert (found["steps"], found["failed"]) == (len(here[0]), True)
    assert found["last_chance"]


@pytest.mark.parametrize(
    ("algorithm", "sde", "options"),
    [
        (PPO, False, {"log_std_init": -0.5}),
        (A2C, True, {"full_std": False, "log_std_init": -1.5}),
        (PPO, True, {"squash_output": True, "use_expln": True, "log_std_init": 0.2}),
        (SAC, False, {}),
        (TQC, True, {"log_std_init": -1}),
        (RecurrentPPO, False, {"lstm_hidden_size": 4}),
    ],
)
def test_continuous_actions_are_sampled_as_by_predict(algorithm, sde, options, tmp_path):
    policy = "MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy"
    small = {"buffer_size": 10} if algorithm in (SAC, TQC) else {}
    keywords = {"use_sde": sde, "policy_kwargs": options | {"net_arch": [4]}, "seed": 0, **small}
    model, seen = algorithm(policy, "Pendulum-v1", **keywords), np.float32([0.6, 0.8, 1])
    model.save(tmp_path / "agent.zip")

    def predicted():
        if sde:
            model.policy.reset_noise()
        return model.predict(seen, deterministic=False)[0][0]

    def chosen(agent, *seed):
        return choose(agent, seen, 1, seed, Context(agent.memory and agent.memory.initial)).action[
            0
        ]

    saved, live = load_agent(tmp_path / "agent.zip"), load_agent(model)
    ours = [chosen(saved, seed, 0) for seed in range(600)]
    assert ks_2samp(ours, [predicted() for _ in range(600)]).pvalue > 0.01
    assert [chosen(live, seed, 0) for seed in range(9)] == pytest.approx(ours[:9], abs=1e-4)
    along = [chosen(saved, 0, step) for step in range(9)]
    assert (len(set(along)) == 1) == sde  # gSDE keeps its noise through an episode


def test_a_sampled_action_is_explained_with_its_own_noise():
    model = PPO("MlpPolicy", "Pendulum-v1", seed=0)
    setup, simulator = started("Pendulum-v1", model, {"max_episode_steps": 3}, sample=True)
    for step in episode(setup, simulator, 0):
        result = Inquiry(setup, step, Question()).answer(Budget(samples=32)).result
        assert result.outputs == pytest.approx(step.action, abs=1e-5)
        assert step.action != pytest.approx(setup.agent.act([step.observation])[0], abs=1e-3)
    with pytest.raises(ButforError, match="cannot be sampled"):
        started("Pendulum-v1", TD3("MlpPolicy", "Pendulum-v1", buffer_size=1), sample=True)
