"""But-for examples are true, small, near and possible."""

import numpy as np
import pytest
from attribution.policies import (
    HIGHWAY,
    HIGHWAY_FEATURES,
    HIGHWAY_STATES,
    grid,
    highway_policy,
    lookup,
    rule,
)

from butfor.core.attribution import Feature, explain

CARS = {f"car {car}": range(4 * car, 4 * car + 4) for car in range(5)}
VISITED = HIGHWAY["visited"][:, HIGHWAY["columns"]]


def assert_true_examples(policy, result):
    for example in result.counterfactuals:
        assert policy(example.state[None]).argmax() == example.action != result.action
        assert example.changed == tuple(np.flatnonzero(example.state != result.state))
        touched = {
            p for p, columns in enumerate(result.members) if set(columns) & set(example.changed)
        }
        assert {example.cause, *example.witnesses} == touched
        assert example.cause not in example.witnesses
    order = [(not example.possible, len(example.changed)) for example in result.counterfactuals]
    assert order == sorted(order)


@pytest.mark.parametrize("seed", range(12))
def test_enumerated_examples_are_the_smallest_for_each_action_and_cover_each_cause(seed):
    rng = np.random.default_rng(seed)
    actions = rng.choice(4, size=(3, 3, 3, 3), p=[0.85, 0.05, 0.05, 0.05])
    policy, state = lookup(np.eye(4)[actions]), rng.integers(3, size=4)
    result = explain(policy, state, grid(3, 3, 3, 3), groups={"pair": [0, 1]} if seed % 2 else None)
    assert_true_examples(policy, result)
    for action in set(actions.flat) - {result.action}:
        fewest = (np.argwhere(actions == action) != state).sum(axis=1).min()
        assert min(len(e.changed) for e in result.counterfactuals if e.action == action) == fewest
    assert {e.cause for e in result.counterfactuals} >= set(
        np.flatnonzero(result.scores["resp-oc"])
    )


@pytest.mark.parametrize("options", [{}, {"background": VISITED, "groups": CARS}])
@pytest.mark.parametrize("state", HIGHWAY_STATES[:4])
def test_sampled_examples_cover_the_leading_causes_and_actions(state, options):
    result = explain(highway_policy, state, HIGHWAY_FEATURES, samples=512, **options)
    assert_true_examples(highway_policy, result)
    assert len(result.counterfactuals[0].changed) == 1
    assert {e.cause for e in result.counterfactuals} >= set(result.ranking("resp-oc")[:3])
    reached = set(np.flatnonzero(result.transitions.sum(axis=(0, 2)))) - {result.action}
    assert {example.action for example in result.counterfactuals} >= reached


def test_several_features_change_where_one_is_not_enough_and_no_further_than_needed():
    features = [Feature.between(f"f{i}", 0, 95, "m") for i in range(15)]
    policy = rule(lambda *x: (x[2] > 42) & (x[7] > 61) & (x[11] < 8))
    best = explain(policy, [18] * 15, features, samples=512).counterfactuals[0]
    assert best.changed == (2, 7, 11)
    assert best.state[[2, 7, 11]].tolist() == [45, 65, 5]
    assert len(best.witnesses) == 2


@pytest.mark.parametrize("exact", [True, False])
def test_a_possible_example_goes_before_a_nearer_impossible_one(exact):
    arguments = rule(lambda total, ace: ace == 1), [8, 0], [Feature("sum", range(4, 22)), *grid(2)]
    best = explain(*arguments, exact=exact, possible=lambda x: (x[:, 1] == 0) | (x[:, 0] >= 12))
    assert best.counterfactuals[0].state.tolist() == [12, 1]
    assert best.counterfactuals[0].cause == 1
    marked = explain(*arguments, exact=exact, possible=lambda x: x[:, 1] == 0)
    assert not marked.counterfactuals[0].possible
    assert "cannot occur" in str(marked)


@pytest.mark.parametrize("exact", [True, False])
def test_fixed_features_stay_as_they_are(exact):
    arguments = rule(lambda a, b: (a == 1) | (b == 4)), [0, 0], grid(2, 5)
    result = explain(*arguments, fixed=[0], background=[[1, 4], [1, 2]], exact=exact)
    assert [example.state.tolist() for example in result.counterfactuals] == [[0, 4]]


def test_examples_can_be_turned_off():
    assert explain(rule(lambda a: a), [0], grid(2), counterfactuals=False).counterfactuals == ()
