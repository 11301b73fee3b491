"""Continuous actions against visited states, and how much the choice of those states matters."""

import json
import math
from pathlib import Path
from typing import ClassVar
from unittest import mock

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import butfor
from butfor import ButforError, Feature, Result
from butfor.commands import main
from butfor.core.environments.spec import EnvSpec
from butfor.core.explain.inquiry import engine_arguments, unplayed_step
from butfor.core.explain.questions import Question
from butfor.core.rollout import survey
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare

ZOO = Path(__file__).resolve().parents[2] / "shared" / "agents"
STATE = np.array([0.5, 0.5, 0.5])


class Levers(gym.Env):
    """Three readings that stay near a level of their episode's own, and two actions."""

    metadata: ClassVar = {"render_modes": []}
    observation_space = gym.spaces.Box(-50, 50, (3,), float)
    action_space = gym.spaces.Box(np.array([-1, -4]), np.array([1, 4]), dtype=float)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.count = self.np_random.normal(0, 0.4, 3), 0
        return self.level, {}

    def step(self, action):
        self.count += 1
        return self.level + self.np_random.normal(0, 0.1, 3), 0.0, False, self.count == 20, {}


gym.register("Levers-v0", Levers)


def pull(observations):
    """The first action follows the first two readings, and the second action the third."""
    first, second, third = np.moveaxis(observations, -1, 0)
    return np.stack([np.tanh(0.6 * first + 0.1 * second), 4 * np.tanh(third / 4)], axis=-1)


def explained(**keywords):
    return butfor.explain_agent(
        pull, "Levers-v0", STATE, **{"visited": 200, "samples": 256} | keywords
    )


def test_the_defaults_are_visited_states_and_a_sharpness_that_suits_the_agent():
    result = explained()
    actions = pull(prepare(Request.of(EnvSpec("Levers-v0"), pull, visited=200)).visited) / [2, 8]
    usual = math.sqrt(((actions[:, None] - actions) ** 2).sum(axis=2).mean())
    sharpness = result.options["sharpness"]
    assert math.exp(-sharpness * usual) == pytest.approx(0.25, abs=0.002)
    assert f"200 states that this agent visited. Sharpness {sharpness:g}." in str(result)
    assert result.ranking("resp-oc") == [0, 2, 1]
    named = explained(sharpness=sharpness)
    np.testing.assert_array_equal(named.scores["resp-oc"], result.scores["resp-oc"])


@pytest.mark.parametrize("keywords", [{"pooled": True}, {"normalize": False}])
def test_options_that_count_listed_values_imply_the_uniform_background(keywords):
    result = explained(**keywords)
    assert "spread evenly" in result.background
    assert not result.background_noise


@settings(max_examples=10)
@given(st.integers(0, 1), st.booleans(), st.integers(0, 99))
def test_one_dimension_scores_as_a_policy_with_only_that_action(dimension, exact, seed):
    features = [Feature(name, [-2, 0.5, 2]) for name in "abc"]
    shared = {"output": "continuous", "exact": exact, "samples": 64, "seed": seed}
    ends = np.array([[-1, -4], [1, 4]])
    picked = butfor.explain(pull, STATE, features, action_range=ends, dimension=dimension, **shared)
    alone = butfor.explain(
        lambda rows: pull(rows)[:, [dimension]],
        STATE,
        features,
        action_range=ends[:, dimension],
        **shared,
    )
    for method, scores in alone.scores.items():
        np.testing.assert_allclose(picked.scores[method], scores, atol=1e-12)
    assert picked.counterfactuals
    for example in picked.counterfactuals:
        np.testing.assert_allclose(example.action, pull(example.state))


def test_real_features_default_to_visited_states_with_discrete_actions_too():
    asked = lambda row: int(row[2] > 0), "CartPole-v1", [0, 0, 0.01, 0]
    result = butfor.explain_agent(*asked, visited=50, samples=64)
    assert result.background == "50 states that this agent visited"
    assert "spread evenly" in butfor.explain_agent(None, "taxi", 1, visited=5).background


def test_a_dimension_is_named_or_numbered():
    for dimension in (1, "action 1"):
        assert explained(dimension=dimension).scores["resp-oc"].nonzero()[0].tolist() == [2]
    with pytest.raises(ButforError, match="Use one of: Action 0, Action 1"):
        explained(dimension=2)
    with pytest.raises(ButforError, match="continuous"):
        butfor.explain_agent(None, "taxi", 1, dimension=0, visited=5)


def test_the_command_names_its_background_sharpness_dimension_and_noise(capsys):
    line = ["explain", "Levers-v0", f"--agent={__name__}:pull", "--state=.5,.5,.5", "--samples=256"]
    assert main([*line, "--visited=200", "--dimension=1", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    result = Result.from_dict(report)
    assert report["options"]["dimension"] == 1
    assert len(report["features"]) == 3
    assert result.background_noise["resp-oc"].nonzero()[0].tolist() == [2]
    assert main([*line, "--visited=200", "--dimension=1"]) == 0
    assert (
        "Compared with 200 states that this agent visited. Only Action 1 is explained. Sharpness "
        f"{report['options']['sharpness']:g}, scaled to this agent. 256 samples. Other visited "
        f"states could move the top score by ±{result.background_noise['resp-oc'][2]:.2g}."
    ) in capsys.readouterr().out
    assert main([*line, "--visited=20", "--pooled"]) == 0
    assert "values spread evenly" in capsys.readouterr().out


def test_the_stated_noise_covers_what_other_surveys_give():
    """Its neighbouring states are alike, so treating rows as independent would cover far less."""
    results = []
    for number in range(24):
        with mock.patch.object(survey, "SURVEY_SEED", 1000 * number):
            results.append(
                explained(exact=True, sharpness=4, methods=["resp-oc"], counterfactuals=False)
            )
    scores = np.array([result.scores["resp-oc"] for result in results])
    stated = np.array([result.background_noise["resp-oc"] for result in results])
    assert (abs(scores - scores.mean(axis=0)) <= stated).mean() >= 0.88
    assert (stated.mean(axis=0) < 3.5 * scores.std(axis=0)).all()


@pytest.mark.skipif(not ZOO.is_dir(), reason="the zoo agents are not here")
def test_a_walkers_first_cause_is_what_moves_its_action_most(monkeypatch):
    monkeypatch.setattr(survey, "STRIDE", 5)
    path = ZOO / "a2c/BipedalWalker-v3_1/BipedalWalker-v3.zip"
    setup = prepare(Request.of(EnvSpec("BipedalWalker-v3"), str(path)))
    env, agent, shares = gym.make("BipedalWalker-v3"), setup.agent, []
    seen = [env.reset(seed=0)[0]]
    for _ in range(900):
        seen.append(env.step(agent.act(seen[-1:])[0])[0])
    for state in seen[50::100]:
        arguments = engine_arguments(setup, unplayed_step(setup, state), Question())
        result = butfor.explain(
            **arguments | {"methods": ["resp-oc"]}, samples=512, counterfactuals=False
        )
        replaced = np.where(np.eye(24, dtype=bool)[:, None], seen[::3], state).reshape(-1, 24)
        moves = np.linalg.norm(agent.act(replaced) - agent.act([state]), axis=1)
        effects = moves.reshape(24, -1).mean(axis=1)
        shares.append(effects[result.ranking("resp-oc")[0]] / effects.max())
    assert np.mean(shares) >= 0.93
