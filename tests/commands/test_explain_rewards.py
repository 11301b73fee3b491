"""`butfor explain --terms` and `--causes world`, as typed."""

import pytest


def test_the_world_and_the_terms_in_json(butfor):
    found = butfor.json("explain blackjack --state 16,10,0 --causes world --terms --fixed luck")
    assert found["labels"] == ["losses", "wins", "discount"]
    assert found["example"]["action"] == 0
    assert set(found["example"]["rules"]) <= set(found["labels"])
    by_terms = found["by_terms"]
    assert (by_terms["other_name"], by_terms["exact"]) == ("Stick", True)
    # With an infinite deck, a dealer who shows a 10 goes bust in 21.2% of hands.
    assert by_terms["terms"]["wins"]["other"] == pytest.approx(0.212, abs=5e-4)
    assert by_terms["sufficient"] == ["losses"]


def test_terms_against_a_named_action(butfor):
    said = butfor("explain taxi --seed 1 --step 0 --terms --why-not 'Pick up'")
    assert "Against Pick up, East saves 10 in “wrong stops”." in said


def test_terms_against_a_continuous_action(butfor, tmp_path):
    (tmp_path / "push.py").write_text("def act(observation):\n    return [1.0]\n")
    line = "explain Pendulum-v1 --agent push.py:act --seed 0 --step 199 --visited 50 --samples 8"
    terms = butfor.json(f"{line} --terms --why-not 2")["by_terms"]["terms"]
    assert max(one["difference"] for one in terms.values()) == pytest.approx(0.001 * (4 - 1))


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--agent reckless", "only for an agent that butfor solves"),
        ("--background visited", "no visited states"),
    ],
)
def test_the_world_is_refused_with_the_reason(butfor, flags, reason):
    assert reason in butfor.refusal(f"explain blackjack --state 16,10,0 --causes world {flags}")
