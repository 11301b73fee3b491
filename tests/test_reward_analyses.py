"""An action's gains and losses by term, and other weights, against values known by hand."""

from dataclasses import replace
from itertools import combinations

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import last, started

from butfor.core.analysis.rewards import action_terms
from butfor.core.analysis.rewards.action_report import action_report, sentences
from butfor.core.analysis.rewards.action_terms import ActionTerms, compare_actions
from butfor.core.analysis.rewards.other_weights import Episode, ranked_again, solved_again
from butfor.core.errors import ButforError
from butfor.core.present.report_text import as_text
from butfor.core.present.reports import Report
from butfor.core.rewards.terms import Term
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.setup import prepare
from butfor.core.steps import Scene


class Lane(gym.Env):
    """Action 1 earns 3 for speed, costs 1 in fuel, and may crash. The weather ignores it."""

    observation_space, action_space = gym.spaces.Box(0, 9, (1,)), gym.spaces.Discrete(2)

    def __init__(self, risk=0.0):
        self.risk = risk

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.zeros(1, "f"), {}

    def step(self, action):
        self.time += 1
        luck = self.np_random.random(2) if self.risk else (1, 0.5)
        speed = 3.0 * action
        fuel = 1.0 * action
        weather = 100 * luck[1]
        crash = 20.0 * (action == 1 and luck[0] < self.risk)
        reward = speed - fuel + weather - crash
        return np.float32([self.time]), reward, self.time == 3, False, {}


def at_step(setup, simulator, index, seed=0):
    rollout = setup.rollout(simulator).start(seed)
    for _ in range(index):
        rollout.advance()
    return rollout.decide(setup.domain, Scene()), rollout.actions


def on_the_lane(risk, rival=0):
    request = request_for(lambda observation: 1, Lane(risk))
    simulator = request.spec.start()
    setup = prepare(request, simulator, survey_steps=1)
    return last(compare_actions(setup, simulator, *at_step(setup, simulator, 1), rival)), setup


def gaps(found):
    return {found.terms[place].name: gap for place, gap in found.by_term.items()}


def test_with_no_luck_one_run_is_exact():
    found, setup = on_the_lane(0)
    assert gaps(found) == {"speed": (3, 0), "weather": (0, 0), "fuel": (-1, 0)}
    text = as_text(action_report(found, setup.domain))
    assert "gains 3 in “speed”, but loses 1 in “fuel”. In all, Action 1 earns 2 more." in text
    assert "test_reward_analyses.py:" in text
    assert "one run of each action is exact" in text


def test_paired_runs_cancel_shared_luck_and_say_when_the_other_is_better(monkeypatch):
    monkeypatch.setattr(action_terms, "MOST_PAIRS", 300)
    found, setup = on_the_lane(0.3)
    assert len(found.sums) == 300
    assert gaps(found)["weather"] == (0, 0)
    mean, margin = gaps(found)["crash"]
    assert margin == pytest.approx(1.96 * 20 * (0.21 / 300) ** 0.5, rel=0.15)
    assert abs(mean + 6) < margin
    assert not found.sufficient
    assert sentences(found, setup.domain)[-1].startswith("In all, Action 0 would earn")


def test_the_action_taken_is_no_rival():
    with pytest.raises(ButforError, match="did choose"):
        on_the_lane(0, rival=1)


@pytest.mark.parametrize("temperature", [0, 0.05])
def test_a_table_gives_exact_values_up_to_the_time_limit(temperature):
    setup, simulator = started("FrozenLake-v1", options={"max_episode_steps": 12})
    setup = replace(setup, temperature=temperature)
    step, earlier = at_step(setup, simulator, 1)
    rival, model = (step.action + 1) % 4, simulator.world.base.P
    scores = setup.agent.scores(np.arange(16.0)[:, None])
    chances = np.exp(scores / temperature) if temperature else np.eye(4)[scores.argmax(axis=1)]
    values = np.zeros(16)
    for _ in range(11):
        table = np.zeros((16, 4))
        for state, action in np.ndindex(16, 4):
            for chance, to, reward, ends in model[state][action]:
                table[state, action] += chance * (reward + values[to] * (not ends))
        values = (chances * table).sum(axis=1) / chances.sum(axis=1)
    found = last(compare_actions(setup, simulator, step, earlier, rival))
    assert found.source == "table"
    expected = table[int(step.observation[0]), [step.action, rival]]
    assert expected.min() > 0
    assert found.sums.ravel() == pytest.approx(expected)


def test_a_table_that_the_environment_does_not_follow_is_not_trusted():
    setup, simulator = started("CliffWalking-v1")
    step, earlier = at_step(setup, simulator, 1)
    base, own = simulator.world.base, simulator.world.base.step
    base.step = lambda action: (lambda o, r, *rest: (o, 2 * r, *rest))(*own(action))
    found = last(compare_actions(setup, simulator, step, earlier, 0))
    assert (found.source, found.total) == ("one run", (4, 0))


@settings(max_examples=60)
@given(st.lists(st.integers(-9, 9), min_size=1, max_size=6))
def test_the_sufficient_gains_are_as_few_as_can_be(differences):
    sums = np.array([[differences, np.zeros(len(differences))]])
    found = ActionTerms((0, 1), (Term("term"),) * len(differences), sums, "table")
    lost = -sum(gap for gap in differences if gap < 0)
    gains = [gap for gap in differences if gap > 0]
    enough = [n for n in range(7) for some in combinations(gains, n) if sum(some) > lost]
    assert len(found.sufficient) == min(enough, default=0)
    assert (sum(differences[place] for place in found.sufficient) > lost) == bool(enough)


EPISODES = [
    Episode(0, "Arrived", False, {"step": -13, "prize": 1}),
    Episode(1, "Crashed", True, {"step": -4, "crash": -1}),
    Episode(2, "Arrived", False, {"step": -2, "prize": 1}),
]


@pytest.mark.parametrize(
    ("weights", "seeds", "said"),
    [
        ({}, "210", "As played, the one failed episode earns at least as much as"),
        ({"crash": 8}, "201", "the one failed episode earns at least as much as"),
        ({"crash": 9}, "201", "every failed episode earns less than every other"),
    ],
)
def test_other_weights_rank_the_episodes_again(weights, seeds, said):
    lead, table, _ = ranked_again(EPISODES, weights).sections[0].parts
    assert "".join(row[2] for row in table.rows) == seeds
    assert [link.seed for link in table.links] == list(map(int, seeds))
    assert table.rows[seeds.index("1")][4] == f"−{4 + weights.get('crash', 1)}"
    assert said in lead.words


def test_a_solved_agent_is_solved_again():
    setup, simulator = started("FrozenLake-v1", options={"is_slippery": False})

    def text(weight):
        section = last(solved_again(setup, simulator, {"goal": weight}, [5]))
        return as_text(Report("", "", (section,)))

    assert text(3).startswith("Solved again, it acts as before in all")
    assert "With these weights it earns 0 there, and the old agent −1." in text(-1)
