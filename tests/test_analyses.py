"""The analyses behind the window's tools, used without a window."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from toys import answer, built_in, episode, last, shown

from butfor.core.analysis import comparison
from butfor.core.analysis.episode_causes import EpisodeCauses, explain_steps
from butfor.core.analysis.what_if import Future, Sandbox, best_alternative
from butfor.core.explain.questions import Question


@dataclass
class Played:
    domain: object
    steps: list
    stored: dict = field(default_factory=dict)

    def step(self, number):
        return self.steps[number]

    def explanation(self, number, question=None):
        found = self.stored.get(number)
        return found if found and question in (None, found.question) else None


def taxi_steps():
    setup, simulator = built_in("taxi")
    played = Played(setup.domain, list(episode(setup, simulator, 0))[:3])
    played.stored[0] = answer(setup, played.steps[0]).explanation
    played.stored[1] = answer(setup, played.steps[1], fixed=("destination",)).explanation
    return setup, played


def test_only_steps_with_no_answer_to_the_question_are_explained_again():
    setup, played = taxi_steps()
    explained = list(explain_steps(played, range(3), Question(), setup))
    assert [step.is_new for step in explained] == [False, True, True]
    causes = EpisodeCauses()
    for number, found, _ in explained:
        causes.add(number, found)
    for number, step in enumerate(played.steps):
        alone = answer(setup, step).result
        scores = [causes.score(name, number, "shapley") for name in alone.names]
        assert scores == pytest.approx(alone.scores["shapley"])


def test_without_the_agent_any_stored_answer_is_used():
    _, played = taxi_steps()
    explained = list(explain_steps(played, range(3), Question(), None))
    found = [step.answer and step.answer.explanation for step in explained]
    assert found == [played.stored[0], played.stored[1], None]
    assert not any(step.is_new for step in explained)


@pytest.mark.parametrize(
    ("total", "sentence"),
    [(18, "They differ: optimal chooses Stick, and reckless Hit."), (8, "Both choose Hit.")],
)
def test_a_second_agent_decides_for_itself_against_the_same_background(total, sentence):
    setup, simulator = built_in("blackjack")
    step, other = shown(setup, simulator, [total, 7, 0]), comparison.second_agent(setup, "reckless")
    opinion = last(comparison.second_opinion(other, step, Question()))
    assert comparison.agreement("optimal", step, "reckless", opinion) == sentence
    assert np.array_equal(other.background, setup.background)
    assert comparison.top_causes_by_method(opinion).startswith(
        "The first agent's top cause: sum by"
    )


def test_a_future_is_summarised_by_its_first_run_and_its_mean():
    once = Future(0, {}, "Won", 1, (1.0,), Counter(Won=1))
    assert once.summary() == "Won, after 1 step. Return from here: 1."
    often = replace(once, returns=(1.0, 1.0, 1.0, -1.0), outcomes=Counter(Won=3, Lost=1))
    assert often.summary().splitlines()[1] == "Over 4 runs: 0.5 ± 1.6; won 75%, lost 25%."


def test_the_best_alternative_skips_unavailable_actions():
    step = replace(taxi_steps()[1].steps[0], scores=np.array([1.0, 4, 3, 2]), action=1)
    assert best_alternative(replace(step, unavailable=())) == 2
    assert best_alternative(replace(step, unavailable=(2,))) == 3
    assert best_alternative(replace(step, unavailable=(0, 2, 3))) is None


def test_a_policy_map_finds_and_describes_a_state():
    setup, simulator = built_in("blackjack")
    step = shown(setup, simulator, [20, 7, 0])
    axes = next(iter(setup.domain.maps(step).values()))
    found = next(Sandbox(setup, simulator).policy_map(step, [], axes, Question(), "resp-oc"))
    cell = found.nearest(step.state)
    assert found.states[cell].tolist() == [20, 7, 0]
    assert found.describe(cell, setup.domain, step.scene).splitlines()[-1] == "Stick"
