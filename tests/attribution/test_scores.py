"""The scores are the defined ones, enumerated or sampled, under every option."""

import numpy as np
import pytest
from attribution.brute_force import brute_force
from attribution.policies import EXACT, grid, random_policy, reference, rule
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from butfor.core.attribution import METHODS, Feature, explain, published_sampler
from butfor.core.attribution.controls import Regression

SIZES = (3, 2, 4, 2)
STATE = [1, 0, 2, 1]
ROWS = np.random.default_rng(1).integers(SIZES, size=(7, 4))
CONTINUOUS = {"output": "continuous", "action_range": (-3, 3), "sharpness": 2.0}
OPTIONS = {
    "default": {},
    "no witness": {"max_witness": 0},
    "cap": {"max_witness": 2},
    "loose cap": {"max_witness": 9},
    "smallest": {"smallest_only": True},
    "sum": {"normalize": False},
    "pooled": {"pooled": True},
    "every variant": {"pooled": True, "normalize": False, "smallest_only": True, "max_witness": 2},
    "rows": {"background": ROWS},
    "rows, smallest": {"background": ROWS, "smallest_only": True},
    "baseline": {"background": [[0, 0, 3, 0]]},
    "groups": {"groups": {"pair": ["f0", 3]}},
    "groups, pooled sum": {"groups": {"pair": [0, 3]}, "pooled": True, "normalize": False},
    "groups, rows, fixed": {"groups": {"pair": [0, 2]}, "background": ROWS, "fixed": ["f1"]},
    "fixed": {"fixed": [2]},
    "continuous": CONTINUOUS,
    "continuous, rows, cap": CONTINUOUS | {"background": ROWS, "max_witness": 1},
    "real": {"output": "real"},
    "real, groups": {"output": "real", "groups": {"pair": [1, 2]}},
}
CASES = [(entry, case) for entry in EXACT for case in entry["cases"]]
quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def problem(seed, options):
    outputs = {"real": 1, "continuous": 2}.get(options.get("output"), 3)
    return random_policy(seed, SIZES, outputs), STATE, grid(*SIZES)


def assert_unbiased(runs, truth, slack=0.0):
    """Their mean is within five of its own standard errors of the truth."""
    doubt = 5 * np.std(runs, axis=0, ddof=1) / np.sqrt(len(runs))
    assert (abs(np.mean(runs, axis=0) - truth) <= doubt + slack + 1e-12).all()


@pytest.mark.parametrize(("entry", "case"), CASES)
def test_enumeration_equals_the_reference(entry, case):
    policy, features = reference(entry)
    options = {key: case[key] for key in ("max_witness", "temperature") if key in case}
    result = explain(policy, case["state"], features, samples=10, **options)
    assert result.exact
    for method in set(METHODS) & set(case):
        assert_allclose(result.scores[method], case[method], rtol=0, atol=1e-9)
        assert not result.stderr[method].any()
    assert_allclose(result.transitions, case["transitions"], rtol=0, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_enumeration_equals_the_definition(options, seed):
    result = explain(*problem(seed, options), **options)
    shared = {key: value for key, value in options.items() if key not in ("groups", "fixed")}
    scores, transitions = brute_force(*problem(seed, options), result.members, **shared)
    assert result.exact
    for method in result.scores:
        assert_allclose(result.scores[method], scores[method], rtol=0, atol=1e-12)
    if "output" not in options:
        assert_allclose(result.transitions, transitions, rtol=0, atol=1e-12)


@pytest.mark.parametrize("options", [{}, {"pooled": True}, {"smallest_only": True}])
def test_state_outside_the_lists_with_repeated_and_single_values(options):
    policy, state = random_policy(0, (4, 3, 2, 2)), [3, 1, 0, 1]
    features = [
        Feature(*pair) for pair in zip("abcd", ([0, 1, 1], [1, 2, 1], [0], [0]), strict=True)
    ]
    result = explain(policy, state, features, **options)
    scores, _ = brute_force(policy, state, features, result.members, **options)
    for method in METHODS:
        assert_allclose(result.scores[method], scores[method], rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "options", [*OPTIONS.values(), {"temperature": 0.7}], ids=[*OPTIONS, "soft"]
)
def test_sampling_is_unbiased(options):
    arguments = problem(4, options)
    exact = explain(*arguments, **options)
    quiet = {"exact": False, "counterfactuals": False, "samples": 1500}
    runs = [explain(*arguments, **options, **quiet, seed=seed) for seed in range(16)]
    for method, truth in exact.scores.items():
        assert_unbiased([run.scores[method] for run in runs], truth)
    if exact.transitions is not None:
        assert_unbiased([run.transitions for run in runs], exact.transitions, slack=1e-4)


@pytest.mark.parametrize("methods", [["resp-oc", "resp-uc"], METHODS])
@pytest.mark.parametrize("options", [{}, {"max_witness": 8}, {"pooled": True}])
def test_shortened_walks_and_skipped_checks_are_unbiased(methods, options):
    """It takes many witnesses to make a cause here, so late steps carry the score."""
    features = [Feature(f"f{i}", [0] if i % 3 else [0, 0.1]) for i in range(11)]
    arguments = rule(lambda *x: (sum(x) > 3.5) & (x[0] + x[1] + 1 > x[2] + 0.5 * x[3])), [1] * 11
    exact = explain(*arguments, features, exact=True, **options)
    quiet = {"exact": False, "counterfactuals": False, "samples": 2048, "methods": methods}
    runs = [explain(*arguments, features, **options, **quiet, seed=seed) for seed in range(16)]
    for method in methods:
        assert_unbiased([run.scores[method] for run in runs], exact.scores[method])

    majority = rule(lambda *x: sum(x) > 3.5), [1] * 11, features
    truth = explain(*majority, exact=True, **options).scores["resp-uc"].sum()
    runs = [explain(*majority, **options, **quiet, seed=seed) for seed in range(4)]
    assert np.mean([run.scores["resp-uc"].sum() for run in runs]) == pytest.approx(truth, rel=0.05)


def test_a_value_that_many_rows_share_is_read_once():
    rows = np.random.default_rng(2).integers(-2, 3, size=(500, 4))
    arguments = rule(lambda a, b, c, d: a + b - c > -1), [0] * 4, grid(1, 1, 1, 1)
    options = {"background": rows, "methods": ["resp-oc"], "max_witness": 0}
    run = explain(*arguments, **options, exact=False, samples=128, counterfactuals=False)
    assert run.evaluations <= 1 + 128 + 4 * 5
    exact = explain(*arguments, **options, exact=True)
    assert_allclose(run.scores["resp-oc"], exact.scores["resp-oc"], rtol=1e-12)


def test_smallest_size_is_found_when_a_cause_needs_witnesses():
    arguments = rule(lambda a, b, c, d: a + b + c > 0), [1, 1, 1, 1], grid(2, 2, 2, 2)
    # Both other witnesses out of three sets, all three replaced by 0, shared among three.
    expected = [1 / 3 * 1 / 8 * 1 / 3] * 3 + [0]
    assert_allclose(explain(*arguments, smallest_only=True).scores["resp-uc"], expected)
    sampled = explain(*arguments, smallest_only=True, exact=False, samples=20_000)
    assert_allclose(sampled.scores["resp-uc"], expected, rtol=0.1)


@quick
@given(st.integers(0, 10**6), st.lists(st.integers(1, 4), min_size=1, max_size=5))
def test_invariants_of_the_exact_scores(seed, sizes):
    policy = random_policy(seed, sizes)
    result = explain(policy, np.random.default_rng(seed).integers(sizes), grid(*sizes))
    scores, transitions, action = result.scores, result.transitions, result.action
    chain = [np.zeros(len(sizes)), scores["resp-uc"], scores["resp-oc"], scores["distributional"]]
    assert (np.diff(chain, axis=0) >= -1e-12).all()
    kept = policy(np.indices(sizes).reshape(len(sizes), -1).T).argmax(axis=1) == action
    assert scores["shapley"].sum() == pytest.approx(1 - kept.mean())
    net = transitions[:, :, action].sum(axis=1) - transitions[:, action].sum(axis=1)
    assert_allclose(scores["shapley"], net, atol=1e-12)
    assert_allclose(transitions.sum(axis=(1, 2)), 1)


@quick
@given(
    st.integers(0, 10**6), st.sampled_from([*OPTIONS.values(), {"temperature": 1}]), st.booleans()
)
def test_an_ignored_feature_scores_exactly_zero(seed, options, exact):
    policy, state, features = problem(seed, options)
    if "background" in options:
        rows = np.array(options["background"])
        options = options | {"background": np.hstack([rows, np.ones((len(rows), 1))])}
    arguments = lambda rows: policy(rows[:, :4]), [*state, 5], [*features, Feature("idle", [0, 1])]
    result = explain(*arguments, **options, exact=exact, samples=600, seed=seed)
    assert [scores[-1] for scores in result.scores.values()] == [0] * len(result.scores)


@pytest.mark.parametrize("options", [{"output": "real"}, CONTINUOUS, {"temperature": 1}])
def test_rounding_in_a_network_does_not_credit_an_ignored_feature(options):
    rng = np.random.default_rng(0)

    def jittery(rows):
        exact = np.stack([1.3 + rows[:, 0], 2.1 - rows[:, 0]], axis=1).astype(np.float32)
        rounded = np.where(rng.random(exact.shape) < 0.5, exact, np.nextafter(exact, 9))
        return rounded[:, 0] if options.get("output") == "real" else rounded

    result = explain(jittery, [0, 0], grid(3, 3), exact=False, samples=200, **options)
    for scores in result.scores.values():
        assert scores[0] != 0
        assert scores[1] == 0


def test_the_updated_definition_never_credits_a_non_cause():
    # c matters only with a and b both replaced, and replacing either alone changes the action.
    policy = rule(lambda a, b, c, *rest: (a == b) & ((a == 1) | (c == 1)))
    for seed in range(5):
        result = explain(policy, [1] * 12, grid(*[2] * 12), exact=False, seed=seed)
        assert result.scores["resp-oc"][2] > 0
        assert result.scores["resp-uc"][2] == 0


def test_checks_too_large_to_make_are_bounded_and_not_counted():
    features = [Feature(f"f{i}", [0]) for i in range(30)]
    result = explain(rule(lambda *x: sum(x) > 4.5), [1] * 30, features, samples=100)
    assert not result.scores["resp-uc"].any()
    assert result.left_out == pytest.approx(1 / 26)  # every walk turns after 25 witnesses


@pytest.mark.parametrize("exact", [True, False])
def test_xor_cancels_in_shapley_but_not_in_importance(exact):
    result = explain(rule(np.not_equal), [1, 1], grid(2, 2), background=[0, 0], exact=exact)
    assert_allclose(result.scores["shapley"], 0, atol=2e-3)
    assert_allclose(result.scores["distributional"], 1)


def test_sampled_shapley_values_keep_their_sum():
    policy = rule(lambda *x: np.sin(np.arange(1, 21) @ np.array(x)) > 0)
    result = explain(policy, np.ones(20), grid(*[2] * 20), background=np.zeros(20), samples=700)
    assert result.action == 1
    assert result.scores["shapley"].sum() == pytest.approx(1)


@pytest.mark.parametrize("output", ["scores", "real"])
def test_shapley_values_equal_those_of_shap(output):
    shap = pytest.importorskip("shap")
    policy, state, features = problem(2, {"output": output})
    result = explain(policy, state, features, background=ROWS, output=output)

    def game(rows):
        return (
            policy(rows)[:, 0]
            if output == "real"
            else 1.0 * (policy(rows).argmax(1) == result.action)
        )

    theirs = shap.ExactExplainer(game, ROWS.astype(float))(np.array([state], float))
    assert_allclose(result.scores["shapley"], theirs.values[0], atol=1e-12)
    assert result.to_shap().base_values == pytest.approx(theirs.base_values[0])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("options", [{}, {"max_witness": 1, "fixed": [1]}, {"background": ROWS}])
def test_the_published_sampler_converges(method, options):
    arguments = problem(4, {})
    early, late = published_sampler(*arguments, method, [10, 3000], **options)
    truth = explain(*arguments, **options).scores[method]
    assert_allclose(late, truth, atol=0.05 if method in METHODS[2:] else 0.02)
    assert np.linalg.norm(late - truth) < np.linalg.norm(early - truth)


@pytest.mark.parametrize("method", ["resp-oc", "shapley"])
def test_the_controls_reduce_the_error_even_of_the_first_walks(method, monkeypatch):
    """With these rows, MeanRESP's control needs states that are read only after the last walk."""
    rng = np.random.default_rng(0)
    weights, rows = rng.normal(size=(12, 2)), rng.normal(size=(1024, 12))
    arguments = lambda states: states @ weights, rows[0], grid(*[2] * 12)
    options = {"background": rows, "samples": 256, "counterfactuals": False}
    controlled = explain(*arguments, **options).stderr[method]
    monkeypatch.setattr(Regression, "coefficients", lambda self, draws, control: 0 * draws)
    plain = explain(*arguments, **options).stderr[method]
    assert np.linalg.norm(controlled) < 0.92 * np.linalg.norm(plain)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_sampling_takes_masked_actions_and_scores_of_any_size(scale):
    def policy(rows):
        scores = scale * random_policy(4, SIZES, 3)(rows)
        scores[rows[:, 0] == 0, 1:] = -np.inf
        return scores

    exact = explain(policy, STATE, grid(*SIZES))
    sampled = explain(policy, STATE, grid(*SIZES), exact=False)
    for method in METHODS:
        assert_allclose(sampled.scores[method], exact.scores[method], atol=0.02)
