"""A headline claims no more than the scores allow, and ties are the same in every output."""

import csv
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from toys import answer, built_in, last, shown, started

from butfor.commands.explain import _as_dict
from butfor.core.analysis.comparison import told_apart, top_causes_by_method
from butfor.core.present.answers import Answer, View
from butfor.core.present.ranking import chart_bars, scale_in_words, text_table
from butfor.core.recording.header import Header
from butfor.core.recording.pacing import answer_at
from butfor.core.recording.recording import Recording
from butfor.core.recording.tables import write_csv


def explained(fitted, state, view=None, **question):
    return answer(fitted[0], shown(*fitted, state), view, **question)


def with_scores(said, stderr=0.0, **scores):
    """The same answer with other numbers. `resp` stands for every method that is not given."""
    table = {m: np.array(scores.get(m, scores["resp"]), float) for m in said.result.scores}
    errors = {method: np.full(len(scores["resp"]), stderr) for method in table}
    result = replace(said.result, scores=table, stderr=errors)
    return Answer(said.domain, said.step, replace(said.explanation, result=result), said.view)


@pytest.fixture(scope="module")
def hand():
    """With no examples, and so with no tipping point to take the place of the other causes."""
    said = explained(built_in("blackjack"), [16, 10, 0])
    return Answer(said.domain, said.step, replace(said.explanation, examples=None), said.view)


@pytest.mark.parametrize(
    ("scores", "stderr", "ending"),
    [
        ([0.3, 0.1, 0], 0, "mainly because its sum is 16."),
        ([0.3, 0.25, 0], 0, "bust it, because it holds hard 16 against a 10."),
        ([0.3, 0.1, 0], 0.1, "bust it, because it holds hard 16 against a 10."),
        ([0.17, 0.3, 0.19], 0, "partly because the dealer's card is a 10"),
        ([0.01, 0.005, 0], 0, "no feature does so in even 2% of trials."),
    ],
)
def test_mainly_because_needs_a_clear_leader(hand, scores, stderr, ending):
    assert ending in with_scores(hand, stderr, resp=scores).headline


def test_of_close_causes_the_one_that_tells_this_step_from_the_usual_is_given(hand):
    said = with_scores(hand, resp=[0, 0.25, 0.3], shapley=[0, 0.3, 0])
    assert said.headline.endswith("partly because the dealer's card is a 10 (against its own 16).")


def test_a_cosine_and_its_sine_are_one_reason():
    def upright(observation):
        return np.array([2 * np.tanh(5 * (observation[0] + observation[1] - 0.8))])

    angle = np.radians(-10)
    pendulum = started("Pendulum-v1", upright)
    said = explained(pendulum, [np.cos(angle), np.sin(angle), -2.5e-5], background="uniform")
    assert "because the pendulum is only 10° right of upright; " in said.headline


def test_tied_causes_are_not_a_disagreement(hand):
    tied = with_scores(hand, 0.02, resp=[0.3, 0.29, 0], shapley=[0.1, 0.4, 0])
    assert tied.disagreement == ""
    assert "sum and dealer (tied) by MeanRESP-OC" in top_causes_by_method(tied)
    clear = with_scores(hand, 0.02, resp=[0.3, 0.1, 0], shapley=[0.1, 0.4, 0])
    assert clear.disagreement == "The methods disagree: Shapley puts dealer first."


def test_a_tie_in_why_not_is_the_same_in_every_output(tmp_path):
    def corner(number):  # East only if both the row and the column are 0
        return 2 * int(number < 20)

    setup, _ = taxi = started("taxi", corner)
    said = explained(taxi, [0, 0, 1, 2], View(rival=0), samples=300, exact=False)
    assert said.headline.startswith("Why not South? Because the taxi is in")
    assert said.reason.startswith("It did not drive south, because the taxi is in")
    assert [said.ranks[player] for player in (0, 1)] == ["1", "1"]
    assert all("(tied)" in line and "% ± " in line for line in text_table(said)[1:3])
    assert all("% ± " in bar.figure and bar.low < bar.high for bar in chart_bars(said)[:2])
    assert _as_dict(said, setup)["why_not"]["ranks"] == [1, 1, 3, 3]

    recording = Recording(tmp_path / "run", Header.of(setup), None)
    recording.append(said.step)
    recording.keep(0, said.explanation)
    last(write_csv(recording, tmp_path / "run.csv", range(1), said.view))
    with (tmp_path / "run.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    for method in ("why not South", "resp-oc"):
        assert [row["rank"] for row in rows if row["method"] == method] == list("1133")


def test_a_rival_that_scores_as_high_is_not_given_another_reason():
    said = explained(built_in("taxi"), [0, 4, 4, 0], View(rival=3))
    assert said.step.scores[3] == pytest.approx(said.step.scores[said.step.action])
    assert said.reason == "It scores West just as high, and takes the first of a tie."


def test_why_not_intervals_cover_the_exact_chances():
    taxi, view = built_in("taxi"), View(rival=0)
    step = shown(*taxi, [3, 0, 0, 1])
    truth = answer(taxi[0], step, view, methods=("distributional",)).strengths
    covered, widths = [], []
    for seed in range(40):
        sampled = answer(taxi[0], step, view, exact=False, seed=seed, methods=("distributional",))
        covered.append((sampled.standing.low <= truth) & (truth <= sampled.standing.high))
        widths.append(sampled.standing.high - sampled.standing.low)
    assert np.mean(covered) >= 0.93
    assert np.max(widths) < 0.16


def test_the_most_possible_score_is_that_of_a_cause_that_always_decides():
    def only_16(hand):
        return int(hand[0] == 16)

    said = explained(started("blackjack", only_16), [16, 10, 0], baseline=(20, 5, 1))
    assert said.strengths[0] == pytest.approx(11 / 18)
    assert scale_in_words(said).endswith("0.61 of a possible 0.61 is strong.")
    assert "of a possible 0.61 is weak" in scale_in_words(with_scores(said, resp=[0.05, 0, 0]))


def test_two_agents_of_one_name_are_told_apart():
    assert told_apart("runs/a/model.zip", "runs/b/model.zip") == ("a/model.zip", "b/model.zip")
    assert told_apart("careful", "runs/b/model.zip") == ("careful", "model.zip")
    assert len(set(told_apart("model.zip", "model.zip"))) == 2


def test_a_version_1_recording_gets_todays_words():
    with closing(Recording.open(Path(__file__).parent / "recording/data/version-1.butfor")) as old:
        assert old.domain.did(0) == "chose to stick"
        for number in old.explained:
            assert answer_at(old, number, View()).headline.startswith("Chose to ")
