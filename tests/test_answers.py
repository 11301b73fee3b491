"""The sentences and warnings that the window, the commands and the exports share."""

from dataclasses import replace

import numpy as np
import pytest
from toys import always_0, answer, built_in, shown, started

from butfor.core.present.answers import CONSTANT, View
from butfor.core.present.scores import Score, percent, score_text
from butfor.core.present.sentences import action_title

CLEAR_ROAD = [200, 4, 25, 0, 18, -4, -4, 0, 40, 0, -3, 0, 60, 4, -2, 0, 90, 0, -3, 0]


def explained(setup_and_simulator, state, view=None, **question):
    setup, simulator = setup_and_simulator
    return answer(setup, shown(setup, simulator, state), view, **question)


def hits_below_17(hand):
    total, _, _ = hand
    return int(total < 17)


def test_the_cause_the_nearest_example_and_the_background_are_said():
    said = explained(started("blackjack", hits_below_17), [16, 10, 0])
    assert said.headline == (
        "Chose to hit, though 62% of cards would bust it, mainly because its sum is 16; "
        "at 17, it would have chosen to stick."
    )
    assert said.but_for == "Had its sum been 17, it would have chosen to stick."
    assert said.basis == "Compared with values spread evenly over each feature's range. Exact."
    assert said.statements(0) == [
        f"In {5 / 18:.0%} of trials, sum is what makes it choose Hit instead of Stick."  # 17 to 21
    ]
    assert (len(said.leading), said.warnings, said.disagreement) == (1, [], "")


def test_why_not_quotes_the_chance_of_that_change():
    said = explained(started("blackjack", hits_below_17), [16, 10, 0], View(rival=0))
    assert said.headline.startswith("Why not Stick? Mainly because its sum is 16")
    assert f"{5 / 18:.0%} of trials" in said.headline


def test_a_constant_agent_is_called_one_unless_the_question_was_narrow():
    assert explained(started("blackjack", always_0), [16, 10, 0]).headline == CONSTANT
    narrow = explained(started("blackjack", hits_below_17), [16, 10, 0], fixed=("sum",))
    assert narrow.headline == "Nothing that was replaced changes this agent's action."


def test_an_impossible_example_gives_way_to_a_possible_one():
    def policy(hand):
        total, dealer, ace = hand
        return int(ace or (total > 9 and dealer < 4))

    said = explained(started("blackjack", policy), [8, 10, 0])
    total, _, ace = said.example.state
    assert policy(said.example.state) == 1
    assert total >= 12 or not ace
    assert "cannot occur" not in said.but_for


def test_it_is_said_when_no_possible_state_changes_the_action():
    def policy(hand):
        total, _, ace = hand
        return int(ace and total < 12)

    said = explained(started("blackjack", policy), [8, 10, 0])
    assert said.example is None
    assert said.but_for.startswith("No simple, possible change was found")


def test_a_delivered_passenger_is_never_the_example():
    for state in np.ndindex(3, 2, 5, 2):
        if state[2] != state[3]:
            example = explained(built_in("taxi"), state, methods=("resp-oc",)).example
            assert example.state[2] != example.state[3]


def test_tied_and_unavailable_actions_are_said_beside_the_action():
    taxi = started("taxi", np.tile([0, 5, 0, 5, 0, 0.0], (500, 1)))
    said = explained(taxi, [0, 0, 1, 2])  # north of the top row is a wall
    assert action_title(said.domain, said.step) == "North (not possible here) (tied)"
    assert said.warnings == [
        "North and West are tied; it takes the first.",
    ]
    assert said.headline.startswith("Tried to drive north, but a wall is in the way. ")


def test_a_relative_example_is_not_mistaken_for_a_change():
    def brakes_for_slow_car(observations):
        return np.eye(5)[np.where(observations[:, 1, 3] < -3 / 80, 4, 1)]

    driver = started("highway", brakes_for_slow_car, survey=6)
    said = explained(driver, CLEAR_ROAD, background="uniform")
    slower_by = -said.example.state[6]
    assert 0 < slower_by <= 3
    assert said.but_for.startswith(
        f"Had car A been driving faster ({25 - slower_by:.2g} m/s, not 21 m/s), it would have"
    )


def test_a_clipped_cause_is_warned_of():
    def far_along(observations):
        return np.eye(5)[(observations[:, 0, 1] > 0.99).astype(int)]

    said = explained(started("highway", far_along, survey=6), CLEAR_ROAD, background="uniform")
    assert "200 m or more (clipped)" in said.headline
    assert "Own car position is clipped: its true value is unseen." in said.warnings


def test_disagreement_names_the_method_and_its_first_cause():
    said = explained(built_in("blackjack"), [16, 10, 0])
    firsts = {method: int(scores.argmax()) for method, scores in said.result.scores.items()}
    assert firsts == {"resp-oc": 1, "resp-uc": 1, "shapley": 1, "distributional": 0}
    assert said.disagreement == "The methods disagree: Importance puts sum first."


def test_a_short_run_says_what_it_does_not_know():
    said = explained(started("blackjack", hits_below_17), [16, 10, 0], samples=4, exact=False)
    assert (
        said.score(1, "resp-oc").in_words().startswith("not seen in 4 samples (95% interval 0 to")
    )
    assert "The ranking has not settled. Sample more to tell." in said.warnings


def test_a_drawn_action_is_the_one_contrasted():
    setup, simulator = started("taxi", temperature=1.0)
    step = replace(shown(setup, simulator, [3, 0, 0, 1]), action=2)
    said = answer(setup, step, View(rival=0))
    assert action_title(said.domain, step).endswith("(drawn, not its top action)")
    np.testing.assert_array_equal(said.strengths, said.result.transitions[:, 0, 2])


@pytest.mark.parametrize("small", [0.004, 0.0004, 0.00004])
def test_a_real_effect_is_never_rounded_to_zero(small):
    assert float(score_text(small)) == pytest.approx(small)
    assert float(percent(small).rstrip("%")) == pytest.approx(100 * small)


def test_effects_that_cancel_out_are_not_called_unseen():
    said = explained(started("blackjack", hits_below_17), [16, 10, 0], samples=64, exact=False)
    result = replace(said.result, scores={**said.result.scores, "shapley": np.zeros(3)})
    total, dealer = (Score(result, "shapley", player) for player in (0, 1))
    assert (total.short(), dealer.short()) == ("0", "not seen")
    assert total.with_margin().startswith("0 ± 0.")
    assert dealer.with_margin() == "not seen"
