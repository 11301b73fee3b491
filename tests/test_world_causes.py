"""The world's rules as causes, against brute force with a solver of its own."""

import json
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from attribution.brute_force import brute_force
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import shown, started

import butfor
from butfor.core.agents.built_in import solve
from butfor.core.environments.table import Problem, Table
from butfor.core.explain.inquiry import Inquiry
from butfor.core.explain.other_rules import OtherRules
from butfor.core.explain.questions import OFFLINE, Question
from butfor.core.present.answers import Answer, View
from butfor.core.recording import codec


def dense(model, amounts):
    """[state, action, next] chances of going on, and [state, action, kind] chances of each pay."""
    shape = len(model), len(model[0])
    moves, paid = np.zeros((*shape, shape[0])), np.zeros((*shape, len(amounts)))
    for state, action in np.ndindex(shape):
        for chance, to, reward, ends in model[state][action]:
            moves[state, action, to] += chance * (not ends)
            paid[state, action] += chance * np.equal(amounts, reward)
    return moves, paid


def by_policy_iteration(moves, rewards, discount):
    each, policy = np.arange(len(moves)), np.zeros(len(moves), int)
    while True:
        system = np.eye(len(moves)) - discount * moves[each, policy]
        table = rewards + discount * moves @ np.linalg.solve(system, rewards[each, policy])
        better = table.max(axis=1) > table[each, policy] + 1e-11
        if not better.any():
            return table
        policy = np.where(better, table.argmax(axis=1), policy)


def resolver(name, slippery, state, amounts):
    """A policy over rows of rules. The table with no slipping is Gymnasium's own."""
    real, firm = (
        dense(gym.make(name, is_slippery=slips).unwrapped.P, amounts) for slips in (slippery, False)
    )
    other = firm if slippery else [one.mean(axis=1, keepdims=True) for one in firm]

    @cache
    def act(rules):
        *rewards, discount, share = rules
        moves, paid = (share * a + (1 - share) * b for a, b in zip(real, other, strict=True))
        values = by_policy_iteration(moves, paid @ rewards, discount)[state]
        return values >= values.max() - 1e-9

    return lambda rows: np.array([act(tuple(row)) for row in rows], float)


def explained(name, state, options=None, agent=None, **question):
    setup, simulator = started(name, agent, options)
    step = shown(setup, simulator, state)
    found = Inquiry(setup, step, Question(causes="world", **question)).answer(OFFLINE, check=False)
    return Answer(setup.domain, step, found, View())


@pytest.mark.parametrize(
    ("name", "slippery", "state", "amounts"),
    [
        ("CliffWalking-v1", True, 25, [-100, -1]),
        ("CliffWalking-v1", False, 29, [-100, -1]),
        ("FrozenLake-v1", True, 0, [1]),
        ("FrozenLake-v1", True, 14, [1]),
    ],
)
def test_scores_and_examples_match_brute_force(name, slippery, state, amounts):
    setup, _ = started(name, None, {"is_slippery": slippery})
    values = setup.domain.states(np.array([[float(state)]]))[0]
    answer = explained(name, values, {"is_slippery": slippery})
    result, first = answer.result, len(values)
    policy, rules = resolver(name, slippery, state, amounts), result.state[first:]
    assert rules.tolist() == [*amounts, 0.99, 1]
    members = [(place,) for place in range(len(rules))]
    scores, _ = brute_force(policy, rules, result.features[first:], members)
    assert result.exact
    assert scores["resp-oc"].max() > 0.1
    for method, expected in scores.items():
        assert result.scores[method] == pytest.approx(expected, abs=1e-9)
    assert answer.explanation.examples
    for example in answer.explanation.examples:
        assert (example.state[:first] == values).all()
        assert policy([example.state[first:]]).argmax() == example.action != answer.step.action


def test_it_says_why_it_keeps_away_from_the_cliff():
    setup, _ = started("CliffWalking-v1")
    state = setup.domain.states(np.array([[25.0]]))[0]
    answer = explained("CliffWalking-v1", state, {"is_slippery": True})
    assert answer.headline.endswith("because of the slipping and the reward of −100 (cliff).")
    assert answer.but_for.startswith("Without the slipping, it would have ")
    assert not any(cause.region for cause in answer.causes)
    stored = codec.unpack(codec.pack(codec.explanation_json(answer.explanation)))
    replayed = codec.read_explanation(stored, answer.domain, answer.step)
    again = Answer(answer.domain, answer.step, replayed, View())
    assert (again.headline, again.but_for) == (answer.headline, answer.but_for)


@pytest.mark.parametrize(
    ("name", "agent", "state", "names"),
    [
        ("blackjack", None, [16, 10, 0], ("losses", "wins", "discount", "luck")),
        ("taxi", "reckless", [0, 1, 1, 2], ("wrong stops", "step cost", "delivery")),
    ],
)
def test_the_real_rules_give_the_agents_own_values(name, agent, state, names):
    answer = explained(name, state, agent=agent, fixed=("discount",) * (name == "taxi"))
    assert answer.result.names[: len(names)] == names
    assert ("discount" in answer.result.names) == (name != "taxi")
    assert answer.result.outputs == pytest.approx(answer.step.scores, abs=1e-9)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 7))
def test_any_table_is_solved_again_as_its_solver_would(seed, kinds):
    random = np.random.default_rng(seed)
    amounts = np.sort(random.choice(np.r_[-9:0, 1:9], kinds, replace=False)).astype(float)

    def outcome(chance):
        return chance, int(random.integers(5)), random.choice(amounts), random.random() < 0.3

    model = {s: {a: [outcome(0.7), outcome(0.3)] for a in range(2)} for s in range(5)}
    problem = Problem(Table(model), 0.9, lambda reward: f"pay {reward:g}")
    rules = OtherRules(problem)
    assert len(rules.features) <= 6
    row = np.array([random.choice(feature.values) for feature in rules.features])
    given_to = dict(zip((feature.name for feature in rules.features), row, strict=True))
    paid = [given_to.get(f"pay {r:g}", r * given_to.get("other rewards", 1)) for r in amounts]
    firm = {s: {a: [(1, *one[0][1:])] for a, one in model[s].items()} for s in model}
    both = zip(dense(model, amounts), dense(firm, amounts), strict=True)
    moves, pays = (row[-1] * real + (1 - row[-1]) * other for real, other in both)
    found = rules.action_values(np.array([3.0]), np.array([rules.values, row]))
    assert found[0] == pytest.approx(solve("", problem).scores(np.array([[3.0]]))[0], abs=1e-8)
    assert found[1] == pytest.approx(by_policy_iteration(moves, pays @ paid, row[-2])[3], abs=1e-8)


def test_explain_agent_takes_the_world_and_refuses_an_agent_that_was_not_solved():
    result = butfor.explain_agent("optimal", "FrozenLake-v1", 0, causes="world", fixed=["goal"])
    assert result.names == ("discount", "slipping")
    json.dumps(result.to_dict())
    with pytest.raises(butfor.ButforError, match="only for an agent that butfor solves"):
        butfor.explain_agent(np.eye(4)[[1] * 16], "FrozenLake-v1", 0, causes="world")
