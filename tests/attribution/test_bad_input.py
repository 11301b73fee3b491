"""Each mistake gets one line that names it."""

import numpy as np
import pytest
from attribution.policies import grid, random_policy

from butfor.core.attribution import Feature, explain
from butfor.core.errors import ButforError

GOOD = {"policy": random_policy(0, (2, 2, 2)), "state": [0, 1, 0], "features": grid(2, 2, 2)}
REAL = {"policy": lambda rows: rows[:, 0], "output": "real"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"state": [0, np.nan, 0]}, "state holds NaN"),
        ({"state": [0, "x", 0]}, "only numbers"),
        ({"state": [0, 1]}, "2 numbers, but there are 3 features"),
        ({"features": ["a", "b", "c"]}, "list of Feature"),
        ({"features": grid(2) * 3}, "duplicate name 'f0'"),
        ({"groups": {"f2": [0, 1]}}, "duplicate name 'f2'"),
        ({"groups": {"a": [0, 1], "b": ["f1"]}}, "'f1' is in both group 'a' and group 'b'"),
        ({"groups": {"a": [0]}, "fixed": [0]}, "both fixed and group 'a'"),
        ({"groups": {"a": []}}, "empty"),
        ({"groups": [[0, 1]]}, "must map"),
        ({"groups": {"a": [3]}}, "no feature 3"),
        ({"fixed": ["f11"]}, "did you mean 'f1'"),
        ({"fixed": [0, 1, 2]}, "nothing to explain"),
        ({"background": np.zeros((5, 2))}, "width 3"),
        ({"background": np.zeros((0, 3))}, "no rows"),
        ({"background": [[0, 1, np.inf]]}, "background holds NaN or infinity"),
        ({"background": [[0, 1, 0], [1]]}, "equal length"),
        ({"background": [0, 0, 0], "pooled": True}, "pooled=True .* uniform background"),
        ({"background": [0, 0, 0], "normalize": False}, "normalize=False .* uniform background"),
        ({"methods": ["shap"]}, "did you mean 'shapley'"),
        ({"methods": []}, "methods is empty"),
        ({"max_witness": -1}, "max_witness must be"),
        ({"seed": -1}, "seed must be"),
        ({"samples": 0}, "samples must be"),
        ({"samples": 2.5}, "samples must be"),
        ({"samples": 10**12}, "1,000,000,000"),
        ({"seconds": float("nan")}, "seconds must be"),
        ({"precision": 0}, "precision must be"),
        ({"settle": 0}, "settle must be"),
        ({"temperature": -1}, "temperature"),
        ({"output": "logits"}, "no output 'logits'"),
        ({"output": "probabilities"}, "do not sum to 1"),
        ({"output": "continuous"}, "needs action_range"),
        ({"output": "continuous", "action_range": (1, 1)}, "low below high"),
        ({"output": "continuous", "action_range": ([0, 0], [1, 1])}, "one number or 3"),
        ({"output": "real"}, "returned 3"),
        ({"sharpness": 2}, "need output='continuous'"),
        (REAL | {"methods": ["resp-oc"]}, "needs an action"),
        (REAL | {"max_witness": 1}, "options of MeanRESP"),
        (REAL | {"temperature": 1}, "temperature softens"),
        (REAL | {"policy": lambda rows: rows[:, 0] + np.inf}, "NaN or infinity"),
        ({"action_names": ["a"]}, "1 action_names"),
        ({"possible": lambda rows: 1 / 0}, "possible failed with ZeroDivisionError"),
        ({"policy": None}, "must be a function"),
        ({"policy": lambda rows: rows[9]}, "raised IndexError"),
        ({"policy": lambda rows: None}, "NoneType"),
        ({"policy": lambda rows: rows[:, 0]}, "a score for every action"),
        ({"policy": lambda rows: rows[:1]}, r"shape \(1, 3\) for \d+ row"),
        ({"policy": lambda rows: rows[:, :0]}, r"shape \(1, 0\)"),
        ({"policy": lambda rows: rows[:, :, None]}, r"shape \(1, 3, 1\)"),
        ({"policy": lambda rows: rows - np.inf}, "NaN or infinity"),
        ({"policy": lambda rows: np.where(rows[:, :1] == 1, np.nan, rows)}, "NaN"),
    ],
)
def test_one_clear_line(change, message):
    with pytest.raises(ButforError, match=message) as error:
        explain(**GOOD | change)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Feature("a", []), "empty"),
        (lambda: Feature("a", 3), "list of values"),
        (lambda: Feature("a", [np.nan]), "NaN"),
        (lambda: Feature("", [0]), "name"),
        (lambda: Feature("a", range(10**12)), "over 100,000 values"),
        (lambda: Feature.between("a", 1, 0), "swap"),
        (lambda: Feature.between("a", 0, np.inf), "infinity"),
        (lambda: explain(**GOOD, methods="shapley").ranking("resp-oc"), "no computed method"),
        (lambda: explain(**GOOD, methods="shapley").why_not(0), "no transitions"),
        (lambda: explain(**GOOD).why_not(3), "from 0 to 2"),
    ],
)
def test_features_and_results_too(make, message):
    with pytest.raises(ButforError, match=message):
        make()


@pytest.mark.parametrize(
    ("sizes", "message"), [((20,) * 20, "about 1e26 states"), ((10,) * 7, "10,000,000 states")]
)
def test_exact_on_a_large_space_is_refused_before_any_work(sizes, message):
    rows_seen = []

    def policy(rows):
        rows_seen.append(len(rows))
        return rows

    with pytest.raises(ButforError, match=message):
        explain(policy, [0] * len(sizes), grid(*sizes), exact=True)
    assert rows_seen == [1]
