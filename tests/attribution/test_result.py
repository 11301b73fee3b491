"""What a result says, and how it is saved."""

import json
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from attribution.policies import EXACT, grid, lookup, random_policy, reference, rule

from butfor.core.attribution import Feature, Result, explain
from butfor.core.errors import ButforError

POLICY, FEATURES = reference(EXACT[0])


@pytest.fixture
def blackjack():
    return explain(POLICY, [16, 10, 0], FEATURES, action_names=["stick", "hit"])


def test_features_speak_in_units_and_words():
    gap = Feature.between("gap", 0, 200, "m")
    assert (gap.continuous, len(gap.values)) == (True, 20)
    assert [gap.text(value) for value in (18.0, 18.04, -0.0, 1234.5)] == ["18 m"] * 2 + [
        "0 m",
        "1234 m",
    ]
    rider = Feature("rider", range(5), words={4: "aboard"})
    assert [rider.text(np.float32(4)), rider.text(2)] == ["aboard", "2"]
    assert len({rider, Feature("rider", range(5), words={4: "aboard"})}) == 1


def test_sentences_name_the_action_the_cause_an_example_and_the_background(blackjack):
    assert str(blackjack).splitlines()[:4] == [
        "The policy chose hit.",
        "The main cause is dealer = 10.",
        "Had sum been 17, it would have chosen stick.",
        "Exact. Background: each feature drawn evenly from its possible values.",
    ]


def test_a_sampled_zero_is_only_not_seen():
    result = explain(rule(lambda a, b: a), [1, 1], grid(2, 2), exact=False, samples=100)
    assert str(result).count("f1 = 1: not seen in 100 samples (") == 4
    assert all(result.interval(method)[1][1] > 0 for method in result.scores)


def test_ties_among_causes_and_among_actions_are_said():
    assert "f0 = 1 and f1 = 1, which are tied" in str(
        explain(rule(np.logical_and), [1, 1], grid(2, 2))
    )
    tied = explain(lookup(np.array([[0, 2, 2], [3, 3, 1]])), [0], grid(2))
    assert (tied.action, tied.tied_actions) == (1, (2,))
    assert tied.counterfactuals[0].action == 0
    assert "action 2 just as high" in str(tied)


def test_a_constant_policy_is_called_one(blackjack):
    result = explain(rule(lambda a: a < 5), [0], grid(2))
    assert result.constant
    assert not blackjack.constant
    assert "Nothing in the state changes this agent's action." in str(result)


@pytest.mark.parametrize(
    ("outputs", "options"),
    [
        (3, {}),
        (3, {"exact": False, "groups": {"pair": [0, 1]}, "max_witness": np.int64(0)}),
        (3, {"methods": ["shapley"], "action_names": "xyz", "background_name": "mine"}),
        (200, {"temperature": 1}),
        (1, {"output": "real"}),
        (2, {"output": "continuous", "action_range": (-3, 3)}),
    ],
)
def test_a_result_survives_json(outputs, options):
    features = [Feature("a", [0, 1], "m", {0: "none"}), Feature.between("b", 0, 1), *grid(2)]
    result = explain(
        random_policy(0, (2, 2, 2), outputs), [0, 1, 0], features, samples=70, **options
    )
    saved = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    loaded = Result.from_dict(saved)
    assert saved["features"] == list(result.names)
    assert loaded.to_dict() == saved
    assert loaded.features == result.features
    assert (str(loaded), loaded._repr_html_()) == (str(result), result._repr_html_())


def test_a_masked_action_survives_json():
    result = explain(lookup(np.array([[1, -np.inf], [-np.inf, 1]])), [0], grid(2))
    saved = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert Result.from_dict(saved).outputs.tolist() == [1, -np.inf]


@pytest.mark.parametrize(
    "damage",
    [{"state": [1]}, {"action": 7}, {"scores": None}, {"members": [[9]] * 3}, {"inputs": 3}],
)
def test_a_damaged_result_is_refused(blackjack, damage):
    with pytest.raises(ButforError, match="not a saved explanation"):
        Result.from_dict(blackjack.to_dict() | damage)


def test_a_result_cannot_be_changed(blackjack):
    with pytest.raises(FrozenInstanceError):
        blackjack.action = 0
    for array in (
        blackjack.scores["shapley"],
        blackjack.transitions,
        blackjack.counterfactuals[0].state,
    ):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_html_is_escaped():
    features = [Feature("<i>", [0, 1], words={1: "<b>"})]
    page = explain(rule(lambda a: a), [1], features, action_names=["<u>", "<s>"])._repr_html_()
    assert not any(tag in page for tag in ("<i>", "<b>", "<u>", "<s>"))
    assert "&lt;i&gt; = &lt;b&gt;" in page
    assert page.count("<svg") == 4


def test_pandas_and_shap(blackjack):
    pytest.importorskip("shap")
    assert blackjack.to_frame().loc["dealer", "resp-oc"] == blackjack.scores["resp-oc"][1]
    explanation = blackjack.to_shap()
    assert explanation.feature_names == ["sum", "dealer", "usable ace"]
    assert explanation.data.tolist() == [16, 10, 0]
    assert explanation.base_values + explanation.values.sum() == pytest.approx(1)
