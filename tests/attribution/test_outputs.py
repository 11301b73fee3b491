"""Stochastic policies, very many actions, continuous actions and real outputs."""

import numpy as np
import pytest
from attribution.policies import grid, lookup, random_policy
from numpy.testing import assert_allclose
from scipy.special import softmax

from butfor.core.attribution import Feature, Result, explain


def switch(with_, without, **options):
    """One player, which switches the policy's output between two rows."""
    policy = lookup(np.array([without, with_], float))
    return explain(policy, [1], grid(2), background=[0], **options)


def test_the_coupling_is_that_of_shared_gumbel_noise():
    rng = np.random.default_rng(0)
    with_, without = rng.normal(size=(2, 5))
    noise = rng.gumbel(size=(400_000, 5))
    joint = np.zeros((5, 5))
    np.add.at(
        joint, ((2 * without + noise).argmax(1), (2 * with_ + noise).argmax(1)), 1 / len(noise)
    )
    result = switch(with_, without, temperature=0.5)
    assert_allclose(result.transitions[0], joint, atol=0.003)
    assert result.scores["distributional"][0] == pytest.approx(1 - np.trace(result.transitions[0]))


def test_bernoulli_importance_entropy_and_top_transition():
    result = switch([0.3, 0.7], [0.8, 0.2], output="probabilities")
    assert_allclose(result.transitions[0], [[0.3, 0.5], [0, 0.2]], atol=1e-12)
    assert result.entropy[0] == pytest.approx(np.log(2))
    assert result.top_transitions(0, 3) == [(0, 1, pytest.approx(0.5))]
    assert result.why_not(0) == pytest.approx([0.5])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("with_", "without"),
    [
        ([1000, -1000, 0], [-1000, 1000, 0]),
        ([1000, 999, -1000], [1000, 1000, 1000]),
        ([0, -np.inf, 1], [-np.inf, 0, 1]),
        ([0, -np.inf, 1], [2, -np.inf, 1]),
        ([0, -40, -80], [-80, -40, 0]),
    ],
)
def test_extreme_logits_and_zero_probabilities_keep_their_margins(with_, without):
    p, q = softmax(with_), softmax(without)
    for result in switch(with_, without, temperature=1), switch(p, q, output="probabilities"):
        assert_allclose(result.transitions[0].sum(axis=0), p, atol=1e-12)
        assert_allclose(result.transitions[0].sum(axis=1), q, atol=1e-12)
        assert (result.transitions[0][:, p == 0] == 0).all()
        assert np.isfinite(result.entropy).all()


def test_temperature_leaves_the_scores_of_the_top_action_alone():
    arguments = random_policy(0, (3, 3, 3)), [0, 1, 2], grid(3, 3, 3)
    greedy, soft = explain(*arguments), explain(*arguments, temperature=2)
    for method in "resp-oc", "resp-uc", "shapley":
        assert_allclose(soft.scores[method], greedy.scores[method])
    assert (soft.scores["distributional"] < greedy.scores["distributional"]).all()


@pytest.mark.parametrize("temperature", [0, 0.2])
def test_a_thousand_actions_are_kept_compactly(temperature):
    arguments = random_policy(0, (2, 3), 1000), [0, 1], grid(2, 3)
    exact = explain(*arguments, temperature=temperature)
    sampled = explain(*arguments, temperature=temperature, exact=False, samples=1000)
    assert exact.exact
    assert sampled.transitions.shape == (2, 1000, 1000)
    assert_allclose(np.asarray(sampled.transitions).sum(axis=(1, 2)), 1)
    assert abs(sampled.transitions[1] - exact.transitions[1]).max() < 0.02
    assert_allclose(sampled.scores["distributional"], exact.scores["distributional"], atol=0.01)
    without, with_, chance = exact.top_transitions(1, 1)[0]
    assert exact.transitions[1, without, with_] == exact.why_not(without, with_)[1] == chance
    assert_allclose(Result.from_dict(sampled.to_dict()).transitions[0], sampled.transitions[0])


@pytest.mark.parametrize("exact", [True, False])
def test_the_distribution_of_a_real_output(exact):
    features = [Feature("a", [0, 1, 2, 3]), Feature("b", [0, 10]), Feature("idle", [0, 1])]
    result = explain(lambda x: x @ [2, -1, 0], [3, 10, 0], features, output="real", exact=exact)
    found = result.distribution
    assert result.action == -4
    assert_allclose(found.mean, [3, -5, 0], atol=0.02)
    assert_allclose(found.mean, result.scores["shapley"])
    assert_allclose(found.spread, [5**0.5, 5, 0], atol=0.02)
    for player, changes in enumerate([[0, 2, 4, 6], [0, -10], [0]]):
        expected = np.histogram(changes, found.edges)[0] / len(changes)
        assert_allclose(found.counts[player], expected, atol=0.01)
    assert result.ranking("shapley") == [1, 0, 2]
    assert result.transitions is None


def test_a_tenth_of_the_range_halves_a_continuous_action():
    result = switch([1.0], [1.4], output="continuous", action_range=(-2, 2))
    assert result.scores["resp-oc"] == pytest.approx([0.5])
    assert result.scores["distributional"] == pytest.approx([0.1])
    assert result.distribution.mean == pytest.approx([-0.4])


def test_several_continuous_actions_have_a_distribution_each():
    result = switch([1, 5], [0, 9], output="continuous", action_range=([0, 0], [1, 10]))
    assert_allclose(result.distribution.mean, [[1, -4]])
    assert_allclose(result.counterfactuals[0].action, [0, 9])
