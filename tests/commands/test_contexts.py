"""Masks, memories and action parts in every command, and in the functions behind them."""

import warnings
from collections import deque

import gymnasium
import numpy as np
import pytest
from context_toys import (
    Corridor,
    Pad,
    Slots,
    contrary,
    greedy,
    remembers,
    two_handed,
)
from gymnasium import spaces
from sb3_contrib.common.wrappers import ActionMasker

import butfor as api
from butfor.core.analysis.blame.regret import ExactValues
from butfor.core.analysis.comparison import second_agent, second_opinion
from butfor.core.analysis.what_if import Sandbox
from butfor.core.environments.spec import EnvSpec, spec_for
from butfor.core.explain.inquiry import Inquiry
from butfor.core.explain.questions import OFFLINE, Question
from butfor.core.recording.recorded_agent import attach
from butfor.core.recording.recording import Recording
from butfor.core.rollout.playing import play
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare

TOYS = "context_toys"
CORRIDOR = f"{TOYS}:corridor --describe {TOYS}:CorridorWords --visited 100 --agent {TOYS}:"
SLOTS = "context_toys:slots --visited 100 --agent context_toys:greedy --mask"
PAD = f"{TOYS}:pad --describe {TOYS}:PadWords --visited 100 --agent {TOYS}:two_handed"


@pytest.fixture
def taxi(tmp_path):
    """A table learnt under Taxi's mask: a forbidden action keeps its first value of 0."""
    world = EnvSpec("taxi").start().world.base
    masks, table = np.array([world.action_mask(s) for s in range(500)]) > 0, np.zeros((500, 6))
    _, to, reward, ends = np.array([[world.P[s][a][0] for a in range(6)] for s in range(500)]).T
    for _ in range(120):
        values = np.where(masks, table, -1e9).max(axis=1)
        table = masks * (reward + 0.9 * values[to.astype(int)] * (1 - ends)).T
    np.save(tmp_path / "q.npy", table)
    return table, masks, world.spec.id


def episode(env, agent, seed=0, **manner):
    request = Request.of(spec_for(env, None, None), agent, visited=100, **manner)
    setup = prepare(request, simulator := request.spec.start())
    return setup, [step for step in play(setup, simulator, seed) if step], simulator


def last(items):
    return deque(filter(None, items), maxlen=1)[0]


def test_check_suggests_the_mask_and_with_it_taxi_plays_as_in_gymnasium(butfor, taxi):
    table, _, name = taxi
    assert "add --mask" in butfor("check taxi --agent q.npy --effort 0.02")
    assert "mask." not in butfor("check taxi --agent q.npy --mask --effort 0.02")
    env, returns = gymnasium.make(name), []
    for seed in range(50):
        (seen, info), total, ended = env.reset(seed=seed), 0, False
        while not ended:
            action = np.where(info["action_mask"], table[seen], -np.inf).argmax()
            seen, reward, ended, _, info = env.step(action)
            total += reward
        returns.append(total)
    report = butfor.json("evaluate taxi --agent q.npy --mask --episodes 50")
    assert report["mean_return"] == pytest.approx(np.mean(returns))


def test_taxis_mask_follows_each_imagined_state(butfor, taxi):
    table, masks, _ = taxi
    choices = np.where(masks, table, -np.inf).argmax(axis=1)
    plain = api.explain_agent(choices, "taxi", 17)
    masked = api.explain_agent(table, "taxi", 17, mask=True)
    for method, scores in plain.scores.items():
        np.testing.assert_allclose(masked.scores[method], scores, atol=1e-12)
    report = butfor.json("explain taxi --agent q.npy --mask --state 242")
    assert report["mask"] == masks[242].tolist()
    assert report["example"]["action"] == choices[int(report["example"]["observation"][0])]


def test_why_not_tells_the_mask_from_the_policy(butfor):
    steps = episode(Slots(), greedy, 1, mask=True)[1]
    step = next(one for one in steps if one.observation.argmax() in one.forbidden)
    allowed = next(a for a in range(4) if a not in (step.action, *step.forbidden))
    line = f"explain {SLOTS} --seed 1 --step {step.index} --why-not"
    wanted = f"{line} 'Action {step.observation.argmax()}'"
    assert "The mask ruled it out. Otherwise the policy would have put it first." in butfor(wanted)
    assert butfor.json(wanted)["why_not"]["ruled_out_by"] == "mask"
    report = butfor.json(f"{line} 'Action {allowed}'")
    assert report["why_not"]["ruled_out_by"] == "policy"
    assert "which the mask allowed" in report["sentences"][0]
    assert report["sentences"][1].endswith("under the same mask.")
    assert not np.array(report["scores"]["resp-oc"])[list(step.forbidden)].any()
    assert "--seed" in butfor.refusal(f"explain {SLOTS} --state 0,0,0,1")


def test_explain_agent_needs_the_mask_of_its_observation():
    seen, keywords = [0.9, 0.1, 0.5, 0.2], {"visited": 20, "samples": 64}
    assert api.explain_agent(greedy, Slots(), seen, mask=[0, 1, 0, 1], **keywords).action == 3
    with pytest.raises(api.ButforError, match=r"mask=\["):
        api.explain_agent(greedy, "context_toys:slots", seen, mask=True, **keywords)
    with pytest.raises(api.ButforError, match="has 2 entries, and needs 4"):
        api.explain_agent(greedy, Slots(), seen, mask=[0, 1], **keywords)


def test_the_turn_is_put_down_to_what_it_saw_earlier(butfor):
    text = butfor(f"explain {CORRIDOR}remembers --seed 0 --step 4 --background visited")
    assert text.startswith("Chose Right, mainly because of what it saw earlier.")
    report = butfor.json(f"explain {CORRIDOR}remembers --seed 0 --step 4")
    scores = dict(zip(report["labels"], report["scores"]["resp-oc"], strict=True))
    assert scores["memory"] > 0 == scores["lamp"] == scores["place"]
    example = report["example"]
    started, total = example["memory"]
    own = remembers(example["observation"], total if started else None)[0]
    assert np.argmax(own) == example["action"] != report["taken"]
    assert "because sign is 1" in butfor(f"explain {CORRIDOR}remembers --seed 0 --step 0")
    held = butfor.json(f"explain {CORRIDOR}remembers --seed 0 --step 4 --fixed memory")
    assert "memory" not in held["labels"]


def test_a_memorys_shapley_value_follows_its_definition():
    setup, steps, _ = episode(Corridor(), remembers)
    step, signs, totals = steps[-1], setup.visited[:, 0], setup.contexts.memory[:, 1]
    own = step.context.memory[1]
    result = Inquiry(setup, step, Question("visited")).answer(OFFLINE, check=False).result

    def kept(sign, total):
        return np.mean((sign + total > 0) == step.action)

    expected = (1 - kept(0, totals) + kept(signs, own) - kept(signs, totals)) / 2
    assert result.exact
    assert result.scores["shapley"][-1] == pytest.approx(expected)
    assert expected > 0.3


def test_explain_agent_shows_the_agent_what_came_earlier():
    for sign in (-1, 1):
        earlier = [[sign, 0, 0], [0, 1, 1]]
        result = api.explain_agent(remembers, Corridor(), [0, 2, 0], earlier=earlier, visited=50)
        assert result.action == (sign > 0)
    assert result.names[result.ranking("resp-oc")[0]] == "memory"
    with pytest.warns(UserWarning, match="start of an episode"):
        api.explain_agent(remembers, Corridor(), [0, 2, 0], visited=50)


def test_what_if_and_branches_restore_the_memory():
    setup, steps, simulator = episode(Corridor(), remembers)
    sandbox, actions = Sandbox(setup, simulator), [step.action for step in steps]
    for step in (steps[3], steps[1], steps[4]):
        earlier = actions[: step.index]
        imagined = last(sandbox.imagine(step, earlier, step.state))
        np.testing.assert_array_equal(imagined.scores, step.scores)
        same, other = next(filter(None, sandbox.branch(step, earlier, None, 1 - step.action)))
        assert set(same.returns) == {1}
        assert set(other.returns) == {-1 if step.index == 4 else 1}


def test_a_branch_keeps_to_the_mask():
    setup, steps, simulator = episode(Slots(), greedy, mask=True)
    with pytest.raises(api.ButforError, match="The mask rules out"):
        last(Sandbox(setup, simulator).branch(steps[0], [], None, steps[0].forbidden[0]))


def test_a_second_agent_forms_its_own_memory():
    setup, steps, _ = episode(Corridor(), lambda seen: 0)
    other, earlier = second_agent(setup, remembers), [step.observation for step in steps[:-1]]
    opinion = last(second_opinion(other, steps[-1], Question("visited"), earlier))
    assert opinion.step.action == (steps[0].observation[0] > 0) == 1
    assert opinion.ranked[0].name == "memory"


def test_a_part_is_explained_by_what_it_alone_depends_on(butfor):
    line = f"explain {PAD} --seed 2 --step 1"
    for flag, causes in (("", "bend danger"), ("steer", "bend"), ("1", "danger")):
        report = butfor.json(f"{line} {flag and '--dimension ' + flag}")
        scores = zip(report["labels"], report["scores"]["resp-oc"], strict=True)
        assert [name for name, score in scores if score] == causes.split()
    other = "on" if report["observation"][1] < 0 else "off"
    text = butfor(f"{line} --dimension brake --why-not 'brake {other}'")
    assert text.startswith(f"Why not brake {other}? Mainly because danger is")
    assert "Only brake is explained" in text
    assert "steer, brake" in butfor.refusal(f"{line} --dimension horn")
    result = api.explain_agent(two_handed, Pad(), [0.9, -1, 0], dimension=0, visited=20, samples=64)
    assert result.action == 2


@pytest.mark.parametrize("what", [f"{CORRIDOR}recalls", SLOTS, PAD], ids=["memory", "mask", "pad"])
def test_a_recording_reopens_and_its_agent_explains_it_alike(butfor, tmp_path, what):
    butfor(f"record {what} --episodes 1 --explain all -o run.butfor")
    butfor("export run.butfor -o run.csv")
    butfor("export run.butfor -o run.json")
    recording = Recording.open(tmp_path / "run.butfor")
    setup = attach(recording.header, what.split("--agent ")[1].split()[0])
    for number in (0, recording.end - 1):
        stored, step = recording.explanation(number), recording.step(number)
        again = Inquiry(setup, step, stored.question).answer(stored.budget, check=False)
        np.testing.assert_allclose(again.result.outputs, step.scores, rtol=1e-6)
        np.testing.assert_allclose(again.result.scores["resp-oc"], stored.result.scores["resp-oc"])
    recording.close()


def test_jobs_change_nothing_for_an_agent_that_remembers(butfor):
    for jobs in (1, 2):
        butfor(
            f"record {CORRIDOR}recalls --episodes 2 --explain all --jobs {jobs} -o {jobs}.butfor"
        )
    with api.read_recording("1.butfor") as one, api.read_recording("2.butfor") as two:
        assert len(one) == 10
        for first, second in zip(one, two, strict=True):
            np.testing.assert_equal(first.result.scores, second.result.scores)
        assert [step.reward for step in two if step.ending] == [1, 1]


def test_blame_restores_the_memory():
    found = api.blame(contrary, Corridor(), seed=0).to_dict()
    assert found["last_chance"]["step"] == Corridor.LENGTH
    assert found["regret"] == [0, 0, 0, 0, 2]


def test_blame_never_tries_a_forbidden_action():
    chance = api.blame(greedy, Slots(), 3, mask=True).to_dict()["last_chance"]  # Slots would raise
    step = episode(Slots(), greedy, 3, mask=True)[1][chance["step"]]
    assert chance["instead"][0] not in (step.action, *step.forbidden)


def test_blame_uses_the_table_only_where_the_policy_in_each_state_is_known(taxi):
    def exact(agent, env="taxi", **manner):
        request = Request.of(spec_for(env, None, None), agent, **manner)
        simulator = request.spec.start()
        return ExactValues.of(prepare(request, simulator, survey_steps=1).rollout(simulator))

    table, masks, name = taxi
    assert exact(lambda seen, state: (table[seen], 1)) is None
    own_mask = ActionMasker(gymnasium.make(name), lambda env: [1, 1, 1, 1, 0, 0])
    assert exact(table, own_mask, mask=True) is None
    known = exact(table, mask=True)
    np.testing.assert_array_equal(known.chances.argmax(1), np.where(masks, table, -99).argmax(1))
    found = api.blame(-table, "taxi", 0, mask=True).to_dict()
    assert found["exact"]
    assert found["failed"]


def test_blame_changes_one_of_many_parts_at_a_time():
    class Keys(Pad):
        def step(self, action):
            seen, reward, *_ = super().step(action)
            wrong = self.steps == 3 and not action[2]
            return seen, reward, self.steps == 3, False, {"is_success": not wrong}

    with warnings.catch_warnings(action="ignore"):
        found = api.blame(lambda seen: np.array([1, 0, 0, 1, 0]), Keys(spaces.MultiBinary(5)))
    chance = found.to_dict()["last_chance"]
    assert (chance["step"], chance["action"], chance["instead"]) == (2, 0b10010, [0b10110])
