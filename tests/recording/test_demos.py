"""The bundled demos say only what their own numbers, and their agents, bear out."""

import re
import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from recording.samples import opened

from butfor.core.explain.questions import Question
from butfor.core.present.answers import View
from butfor.core.recording.pacing import answer_at
from butfor.core.recording.recorded_blame import stored_blame, stored_futures
from butfor.core.rollout.setup import prepare
from butfor.resources import demos

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "make_demos.py"))
NAMES = ["blackjack", "taxi", "overtake", "crash", "camera"]
STALE = "run scripts/make_demos.py"


@cache
def setup_of(name):
    return prepare(SCRIPT["DEMOS"][name].request)


def figures(recording, number):
    """Every number in the captions of a step, in order."""
    text = " ".join(note.text for note in recording.notes_at(number)).replace("−", "-")
    return [float(figure) for figure in re.findall(r"(?<![A-Z])-?\d+(?:\.\d+)?", text)]


def car(recording, number):
    """The features of the car that a step's caption names: distance, lane, speed, drift."""
    name = re.search(r"[Cc](ar [A-Z]\d*)", recording.notes_at(number)[0].text)[1]
    return next(
        list(r.features) for r in recording.step(number).scene.regions if r.name[1:] == name
    )


def test_they_are_all_there_and_they_are_small():
    assert list(demos()) == [*NAMES, "audit", "check"]
    assert sum(path.stat().st_size for path in demos().values()) < 5_000_000


@pytest.mark.parametrize("name", NAMES)
def test_a_demo_matches_its_agent_and_its_script(name):
    setup = setup_of(name)
    with opened(demos()[name]) as recording:
        assert recording.header.fingerprint == setup.agent.fingerprint, STALE
        assert recording.header.title
        steps = [recording.step(number) for number in range(len(recording))]
        told = SCRIPT["DEMOS"][name].story(
            setup,
            steps,
            lambda n: answer_at(recording, n, View()),
            lambda: stored_blame(recording, range(len(steps))),
        )
        stored = [(note.first, note.text) for note in recording.notes.values()]
        assert stored == [(note.first, note.text) for note in told], STALE
        for number in recording.explained:
            assert len(recording.explanation(number, Question()).history) > 3
            answer = answer_at(recording, number, View())
            example = answer.example
            rows = answer.space.shown(answer.space.in_order(example.state[None]))
            assert setup.agent.scores(rows).argmax() == example.action != steps[number].action


def test_the_disagreement_and_its_reason():
    def hits(*state):
        return setup_of("blackjack").agent.scores(np.array([state], float)).argmax() == 1

    with opened(demos()["blackjack"]) as recording:
        resp, sticks_from, shapley, overall, among, held = figures(recording, 0)
        scores, (total, dealer, ace) = (
            recording.explanation(0).result.scores,
            recording.step(0).state,
        )
    assert resp > 0 > shapley
    assert [resp, shapley] == pytest.approx([scores["resp-oc"][0], scores["shapley"][0]], abs=0.005)
    assert all(hits(other, dealer, ace) == (other < sticks_from) for other in range(12, 22))
    table = np.array([[hits(s, d, a) for d in range(1, 11) for a in (0, 1)] for s in range(4, 22)])
    assert held == total
    assert [overall, among] == pytest.approx(
        [100 * table.mean(), 100 * table[int(total) - 4].mean()], abs=0.5
    )


def test_the_destination_goes_from_last_to_first():
    with opened(demos()["taxi"]) as recording:
        start, _, turn, end = sorted(recording.explained)
        for number, place in ((start, np.argmin), (turn, np.argmax)):
            scores = recording.explanation(number).result.scores["resp-oc"]
            assert place(scores) == 3
            assert figures(recording, number) == pytest.approx([scores[3]], abs=0.005)
        assert figures(recording, end) == [len(recording), recording.summary["reward"].sum()]


def test_the_overtaken_car_starts_ahead_and_ends_behind():
    with opened(demos()["overtake"]) as recording:
        turn, past = sorted(recording.explained)
        ahead, aside, pace, _ = recording.step(turn).state[car(recording, turn)]
        assert abs(aside) < 1
        *facts, score = figures(recording, turn)
        assert facts == pytest.approx([ahead, -pace], abs=0.5)
        scores = recording.explanation(turn).result.scores["resp-oc"]
        assert score == pytest.approx(scores[car(recording, turn)].max(), abs=0.005)
        assert figures(recording, past) == [past - turn]
        assert ahead > 0 > recording.step(past).state[car(recording, past)][0]


def test_the_crash_is_with_the_car_that_the_captions_follow():
    with opened(demos()["crash"]) as recording:
        (chance, last), episode = sorted(recording.explained), range(len(recording))
        step, ending = recording.step(chance), recording.step(last).ending
        assert (recording.header.agent, ending.crashed) == ("reckless", True)
        victim = ending.text.removeprefix("Crashed into ")
        assert recording.notes_at(chance)[0].text.lower().startswith(victim.lower())
        ahead, _, pace, _ = step.state[car(recording, chance)]
        assert figures(recording, chance)[:2] == pytest.approx([ahead, -pace], abs=0.5)
        assert figures(recording, chance)[2:] == pytest.approx(
            step.scores[[step.action, 4]], abs=0.005
        )
        found = stored_blame(recording, episode)
        assert (found.last_chance.step, found.last_chance.instead) == (chance, (4,))
        too_late = [trial.rescued for trial in found.trials if trial.step == last]
        assert too_late == [False] * int(*figures(recording, last))
        futures = stored_futures(recording, episode, found)
        assert (futures.real.ending, futures.changed.ending) == (ending.text, "Finished safely")
