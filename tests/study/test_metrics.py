"""The metrics, against hand-worked cases and their textbook definitions."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from butfor import ButforError, metrics
from butfor.core.study.metrics import METRICS

quick = settings(max_examples=60, derandomize=True, deadline=None)
# Few distinct values, so that ties and all-zero scores are common.
score = st.integers(-3, 6).map(lambda n: max(n, 0) / 7) | st.integers(-7, 7).map(lambda n: n / 7)
pairs = st.lists(st.tuples(score, score), min_size=1, max_size=8).map(lambda p: np.array(p).T)
varied_pairs = pairs.filter(lambda pair: np.ptp(pair, axis=1).all())
ks = st.integers(1, 9)


def test_a_worked_example():
    truth, estimate = [0.4, 0.3, 0.2, 0.1], [0.5, 0.1, 0.3, 0.0]
    found = {name: metric.measure(estimate, truth, 2) for name, metric in METRICS.items()}
    assert found == pytest.approx(
        {
            "kendall_tau": (5 - 1) / 6,
            "spearman_rho": 1 - 6 * 2 / (4 * 15),
            "top_k_identical": 0,
            "slope": 0.065 / 0.05,
            "pearson_r": 0.065 / (0.05 * 0.1475) ** 0.5,
            "top_k_share": 0.6 / 0.7,
            "euclidean_distance": 0.07**0.5,
            "top_k_difference": 2,
        }
    )


@quick
@given(pairs, ks)
def test_the_truth_scores_perfectly_and_anything_scores_finitely(pair, k):
    estimate, truth = pair
    for metric in METRICS.values():
        assert metric.measure(truth, truth, k) == pytest.approx(metric.perfect)
        assert np.isfinite(metric.measure(estimate, truth, k))


@quick
@given(varied_pairs)
def test_correlations_and_slope_follow_their_definitions(pair):
    estimate, truth = pair
    one, other = np.array([np.sign(a - b) for a, b in combinations(pair.T, 2)]).T
    ranks = [[(side < v).sum() + (side == v).sum() / 2 for v in side] for side in pair]
    tau_b = one @ other / np.sqrt((one @ one) * (other @ other))
    assert metrics.kendall_tau(estimate, truth) == pytest.approx(tau_b, abs=1e-9)
    assert metrics.spearman_rho(*pair) == pytest.approx(np.corrcoef(ranks)[0, 1], abs=1e-9)
    assert metrics.pearson_r(*pair) == pytest.approx(np.corrcoef(pair)[0, 1], abs=1e-9)
    assert metrics.slope(*pair) == pytest.approx(np.polyfit(truth, estimate, 1)[0], abs=1e-9)


@quick
@given(pairs, ks)
def test_top_k_metrics_follow_their_definitions(pair, k):
    estimate, truth = pair
    found, best = (sorted(range(len(s)), key=lambda n, s=s: -s[n])[:k] for s in pair)
    assert metrics.top_k_difference(estimate, truth, k) == len(set(found) ^ set(best))
    assert metrics.top_k_identical(estimate, truth, k) == (list(truth[found]) == list(truth[best]))
    assert metrics.top_k_share(estimate, truth, k) <= 1


def test_an_estimate_that_saw_nothing_correlates_with_nothing():
    for measure in (metrics.kendall_tau, metrics.spearman_rho, metrics.pearson_r, metrics.slope):
        assert measure([0, 0, 0], [0.3, 0.1, 0]) == measure([0.3, 0.1, 0], [0, 0, 0]) == 0


def test_scores_that_differ_by_rounding_are_tied():
    assert metrics.top_k_identical([1, 0], [0.3, 0.1 + 0.2], 2) == 1


@pytest.mark.parametrize(
    ("estimate", "truth", "k", "said"),
    [
        ([1, 2], [1], 1, "shapes"),
        ([], [], 1, "shapes"),
        ([np.nan], [1], 1, "finite"),
        (["high"], [1], 1, "numbers"),
        ([1], [1], 0, "k must"),
        ([1], [1], 1.5, "k must"),
    ],
)
def test_bad_input_is_refused(estimate, truth, k, said):
    with pytest.raises(ButforError, match=said):
        metrics.top_k_share(estimate, truth, k)
