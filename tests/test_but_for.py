"""The policy is asked about possible states, and examples are ones that a person would give."""

import json
import re
from dataclasses import replace
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from toys import answer, built_in, episode, last, linear, pixels, shown, started

import butfor
from butfor.commands import main
from butfor.core.analysis.what_if import Sandbox
from butfor.core.environments.spec import EnvSpec
from butfor.core.environments.wrapping import parse_wrapper
from butfor.core.explain.causes import cause_space
from butfor.core.present.answers import Answer, View
from butfor.core.recording import codec
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare
from butfor.core.steps import Scene

LEFT, IDLE, RIGHT, FASTER, SLOWER = range(5)
QUICKLY = {"samples": 32, "methods": ("resp-oc",)}


@cache
def drive():
    setup, simulator = built_in("highway", "careful")
    steps = episode(setup, simulator, 2)
    return setup, simulator, [next(steps) for _ in range(8)]


def spied(setup):
    """The same set-up, and a list that gathers every row that its agent is given."""
    seen = []

    def note(rows):
        seen.append(np.array(rows))
        return rows

    return replace(setup, agent=setup.agent.behind(note)), seen


def lanes_on_the_road(rows, lanes=3):
    """Each car's distance from the left lane's centre, read as highway-env writes it."""
    table = np.reshape(rows, (len(rows), 5, 5))
    y = table[:, :, 2] * 4 * lanes
    y[:, 1:] += y[:, :1]
    return np.where(table[:, :, 0] > 0, y, 0)


def off_the_road(seen):
    return (abs(lanes_on_the_road(np.concatenate(seen)) - 4) > 5).any(axis=1).mean()


@pytest.mark.parametrize("question", [{}, {"grouped": True}, {"background": "baseline"}])
def test_no_query_has_a_car_off_the_road(question):
    setup, _, steps = drive()
    setup, seen = spied(setup)
    for step in steps[::3]:
        answer(setup, step, samples=64, **question)
    assert sum(map(len, seen)) > 500
    assert off_the_road(seen) == 0


def test_the_published_experiment_still_mixes_values_freely():
    setup, _, steps = drive()
    setup, seen = spied(setup)
    answer(setup, steps[4], samples=64, background="uniform")
    assert off_the_road(seen) > 0.1


@given(st.integers(0, 7), st.integers(0, 999), st.lists(st.booleans(), min_size=20, max_size=20))
def test_mending_a_road_moves_no_car_into_or_out_of_the_agents_lane(index, row, replaced):
    setup, _, steps = drive()
    mixed = np.where(replaced, setup.background[row % len(setup.background)], steps[index].state)
    (mended,) = cause_space(setup.domain, steps[index]).made_possible(mixed[None])
    assert abs(mended[5::4] + mended[1] - 4).max() < 5
    assert np.array_equal(np.delete(mended, np.s_[5::4]), np.delete(mixed, np.s_[5::4]))
    plain = (abs(mixed[5::4]) < 1) | (abs(mixed[5::4]) > 3)
    if min(abs(mixed[1] - [0, 4, 8])) < 0.5:
        assert np.array_equal(abs(mended[5::4][plain]) < 2, abs(mixed[5::4][plain]) < 2)
    if abs(mixed[5::4] + mixed[1] - 4).max() < 4.9:
        assert np.array_equal(mended, mixed)


@pytest.mark.parametrize("index", [0, 2, 4, 6])
def test_highway_examples_hold_in_the_simulator(index):
    setup, simulator, steps = drive()
    step, earlier = steps[index], [before.action for before in steps[:index]]
    said = answer(setup, step, **QUICKLY)
    assert said.example
    real = step.action if step.action not in step.unavailable else IDLE
    for example in [said.example, *said.explanation.examples[::4]]:
        there = last(Sandbox(setup, simulator).imagine(step, earlier, example.state))
        quoted = said.space.shown(said.space.in_order(example.state[None]))[0]
        np.testing.assert_allclose(there.observation, quoted, atol=2e-3)
        assert there.action == example.action != real
        assert example.action not in (*there.unavailable, *step.unavailable)
        cars = simulator.world.base.road.row_owners
        gaps = abs(np.array([[a.position - b.position for a in cars] for b in cars]))
        assert (gaps < (5, 2)).all(axis=2).sum() == len(cars)
        for (feature,) in said.space.quantities(example.state):
            new, old = example.state[feature], step.state[feature]
            if feature % 4 == 1:
                lane = new + example.state[1] * (feature > 1)
                assert lane == pytest.approx(4 * round(lane / 4), abs=1e-6)
            elif feature % 4 == 0:
                assert new == pytest.approx(5 * round(new / 5), abs=1e-6)
                assert abs(new - old) > 4


def test_speeding_up_at_top_speed_is_no_example():
    def chases(observations):
        return np.eye(5)[np.where(observations[:, 1, 1] < 0.14, FASTER, IDLE)]

    setup, simulator = started("highway", chases, survey=6)

    def at(speed):
        others = [n for car in range(4) for n in (40 + 20 * car, 4, -2, 0)]
        return answer(setup, shown(setup, simulator, [200, 4, speed, 0, *others]), **QUICKLY)

    assert (
        at(25).but_for == "Had car A been 25 m ahead instead of 40 m ahead, it would have sped up."
    )
    assert at(30).example is None
    assert at(30).but_for.startswith("No simple, possible change was found")


def test_why_not_gets_an_example_of_that_action_or_says_that_there_is_none():
    setup, _, steps = drive()
    said = answer(setup, steps[4], View(rival=SLOWER), samples=32)
    assert (said.step.action, said.step.unavailable) == (IDLE, (RIGHT, FASTER))
    assert said.example.action == SLOWER
    asked = Answer(said.domain, said.step, said.explanation, View(rival=RIGHT))
    assert asked.but_for.endswith("would make it choose Lane right.")


def test_a_fixed_feature_is_in_no_example():
    setup, _, steps = drive()
    fixed = tuple(feature.name for feature in setup.domain.features[::4])
    examples = answer(setup, steps[4], fixed=fixed, **QUICKLY).explanation.examples
    assert examples
    assert all(np.array_equal(one.state[::4], steps[4].state[::4]) for one in examples)


def test_two_changes_are_found_where_no_one_change_will_do():
    def hits_unless_both(hand):
        return int(not (hand[0] == 19 and hand[1] == 3))

    setup, simulator = started("blackjack", hits_unless_both)
    example = answer(setup, shown(setup, simulator, [14, 9, 0])).example
    assert (example.state.tolist(), example.action) == ([19, 3, 0], 0)


def swing(observation):
    return [2 * observation[1] + observation[0]]


ANGLES = {"Pendulum-v1": (swing, 1), "Acrobot-v1": (lambda o: 2 * int(o[1] * o[2] > 0), 2)}


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("name", ANGLES)
def test_a_cosine_and_sine_always_belong_to_one_angle(name, apart):
    policy, angles = ANGLES[name]
    setup, simulator = started(name, policy)
    step = next(episode(setup, simulator, 0))
    setup, seen = spied(setup)
    said = answer(setup, step, samples=64, apart=apart)
    pairs = np.concatenate(seen)[:, : 2 * angles].reshape(-1, 2)
    np.testing.assert_allclose(np.hypot(*pairs.T), 1, atol=1e-5)
    assert len(said.causes) == len(step.state) - angles * (not apart)
    for example in said.result.counterfactuals:
        assert np.hypot(*example.state[:2]) == pytest.approx(1, abs=1e-5)


def test_a_cars_heading_is_one_cause():
    columns = ["presence", "x", "y", "cos_h", "sin_h"]
    options = {"vehicles_count": 4, "observation": {"type": "Kinematics", "features": columns}}
    setup, simulator = started("highway", linear(5), options, survey=12)
    step = next(episode(setup, simulator, 0))
    setup, seen = spied(setup)
    names = [cause.name for cause in answer(setup, step, **QUICKLY).causes]
    assert names[2:6] == [
        "own car heading angle",
        "car A distance",
        "car A lane",
        "car A heading angle",
    ]
    headings = np.concatenate(seen).reshape(-1, 5)
    np.testing.assert_allclose(np.hypot(*headings[headings[:, 0] > 0, 3:].T), 1, atol=1e-5)


def test_explain_agent_scores_each_feature_and_stays_on_the_circle():
    lengths = []

    def policy(observations):
        lengths.extend(np.hypot(observations[:, 0], observations[:, 1]))
        return 2 * observations[:, 1:2]

    agent = butfor.load_agent(policy, **spaces_of("Pendulum-v1"))
    lengths.clear()
    result = butfor.explain_agent(agent, "Pendulum-v1", [0.6, 0.8, 0], samples=64)
    assert len(result.names) == 3
    np.testing.assert_allclose(lengths[-200:], 1, atol=1e-5)
    for example in result.counterfactuals:
        assert example.action == pytest.approx(2 * example.state[1], abs=1e-5)


def spaces_of(name):
    env = gym.make(name)
    return {"observation_space": env.observation_space, "action_space": env.action_space}


@cache
def classic(name):
    policies = {"CartPole-v1": lambda o: 0, "MountainCar-v0": lambda o: 0}
    setup, simulator = started(name, policies.get(name, lambda o: 1))
    return setup, simulator, next(episode(setup, simulator, 0))


@settings(max_examples=60)
@given(st.sampled_from(["CartPole-v1", "MountainCar-v0", "Acrobot-v1"]), st.data())
def test_a_possible_state_is_one_in_which_the_episode_goes_on(name, data):
    setup, _, step = classic(name)
    space = cause_space(setup.domain, step)
    state = step.state.copy()
    for edits in space.edits(range(len(state)), setup.background):
        features = list(edits.features)
        state[features] = data.draw(st.sampled_from(list(edits.states)))[features]
    env = gym.make(name).unwrapped
    if name == "Acrobot-v1":
        env.state = np.arctan2(state[[1, 3]], state[[0, 2]])
        ended = env._terminal()
    elif name == "CartPole-v1":
        ended = abs(state[0]) >= env.x_threshold or abs(state[2]) >= env.theta_threshold_radians
    else:
        ended = state[0] >= env.goal_position
    assert space.possible(state[None])[0] == (not ended)


def test_an_example_is_never_past_the_goal():
    setup, simulator = started("MountainCar-v0", lambda o: 2 * int(o[0] < 0.52))
    assert answer(setup, shown(setup, simulator, [0.4, 0.03]), **QUICKLY).example is None


def test_amounts_are_round_and_a_continuous_action_moves_noticeably():
    setup, simulator = started("Pendulum-v1", lambda o: [np.clip(4 * o[1], -2, 2)])
    example = answer(setup, shown(setup, simulator, [1, 0, 0]), **QUICKLY).example
    # 10 degrees would move the torque by 0.69, which is under a fifth of its range.
    assert abs(np.degrees(np.arctan2(example.state[1], example.state[0]))) == pytest.approx(15)
    assert example.action == pytest.approx([4 * example.state[1]], abs=1e-5)


def test_taxi_examples_take_only_actions_that_work():
    setup, simulator = built_in("taxi")
    env = gym.make(simulator.world.env.spec.id).unwrapped
    space = cause_space(setup.domain, shown(setup, simulator, [0, 0, 0, 1]))
    states = np.array([list(env.decode(state)) for state in range(500)], float)
    masks = np.array([env.action_mask(state) for state in range(500)], bool)
    for action in range(6):
        assert np.array_equal(space.differs(states, np.full(500, action), -1), masks[:, action])


def test_examples_are_stored_and_older_explanations_quote_only_sound_ones():
    setup, _, steps = drive()
    said = answer(setup, steps[4], samples=512)
    saved = codec.unpack(codec.pack(codec.explanation_json(said.explanation)))
    read = codec.read_explanation(saved, said.domain, said.step)
    assert Answer(said.domain, said.step, read, View()).but_for == said.but_for
    del saved["examples"]
    older = Answer(
        said.domain, said.step, codec.read_explanation(saved, said.domain, said.step), View()
    )
    assert older.example.possible
    assert older.example.action in (LEFT, SLOWER)


@pytest.mark.parametrize("decision", ["highway --seed 2 --step 4", "taxi --seed 1 --step 2"])
def test_json_has_the_observation_and_an_example_that_the_agent_confirms(decision, capsys):
    main(f"explain {decision} --samples 64 --json".split())
    report = json.loads(capsys.readouterr().out)
    agent = built_in(decision.split()[0])[0].agent
    rows = np.array([report["observation"], report["example"]["observation"]])
    actions = agent.scores(rows).argmax(axis=1).tolist()
    assert actions == [report["taken"], report["example"]["action"]]
    assert actions[0] != actions[1]


SAID_IN_OTHER_UNITS = {
    "CartPole-v1": 0,
    "MountainCar-v0": 0,
    "Acrobot-v1": 0,
    "LunarLander-v3": 0,
    "Pendulum-v1": [0.0],
    "BipedalWalker-v3": [0.0] * 4,
    "Hopper-v4": [0.0] * 3,
}


@pytest.mark.parametrize("name", SAID_IN_OTHER_UNITS)
def test_every_amount_is_round_as_it_is_said(name):
    setup, simulator = started(name, lambda observation: SAID_IN_OTHER_UNITS[name], survey=12)
    step = setup.rollout(simulator).start(0).decide(setup.domain, Scene())
    space, amounts = cause_space(setup.domain, step), 0
    for edits in space.edits(range(len(step.state)), setup.background):
        said = [space.fact(edits.features[0], state)[1] for state in edits.states]
        numbers = sorted({float(n) for words in said for n in re.findall(r"[\d.]+", words)})
        if len(numbers) > 3 and min(np.diff(numbers)) > 0.01:  # words keep only a few digits
            gap = min(np.diff(numbers))
            assert f"{gap:.3e}"[:5] in ("1.000", "2.000", "5.000"), said
            assert np.allclose(np.divide(numbers, gap), np.divide(numbers, gap).round()), said
            amounts += 1
    assert amounts


@pytest.mark.parametrize(
    ("name", "feature", "value"),
    [
        ("CartPole-v1", [0], [1.2]),
        ("CartPole-v1", [2], [-0.2]),
        ("MountainCar-v0", [0], [0.2]),
        ("Pendulum-v1", [0, 1], [0.6, -0.8]),
        ("Acrobot-v1", [0, 1], [0.6, 0.8]),
    ],
)
def test_a_ghost_covers_what_the_environment_draws_in_that_state(name, feature, value):
    setup, simulator = started(name, lambda observation: SAID_IN_OTHER_UNITS[name], survey=3)
    step = next(episode(setup, simulator, 0))
    state = step.state.copy()
    state[feature] = value
    mask = Image.new("1", step.scene.size)
    for ghost in cause_space(setup.domain, step).ghosts(state):
        for shape in ghost.shapes:
            ImageDraw.Draw(mask).polygon([(point.real, point.imag) for point in shape], fill=1)
    painted = pixels(shown(setup, simulator, state).scene).min(axis=2) < 250
    assert np.sum(mask) > 800
    assert painted[np.array(mask)].mean() > 0.85


def test_only_the_car_that_an_example_changes_has_a_ghost():
    setup, _, steps = drive()
    space = cause_space(setup.domain, steps[4])
    for edits in space.edits(range(20), setup.background):
        for state in edits.states:
            (ghost,) = space.ghosts(state)
            assert edits.features[0] in ghost.region.features
            assert ghost.box != ghost.region.box


def test_a_lander_far_above_the_ground_does_not_touch_it():
    setup, simulator = started("LunarLander-v3", lambda observation: 0, survey=400)
    step = setup.rollout(simulator).start(0).decide(setup.domain, Scene())
    setup, seen = spied(setup)
    answer(setup, step, **QUICKLY)
    rows = np.concatenate(seen)
    assert rows[:, 6:].any()
    assert not rows[rows[:, 1] > 0.7, 6:].any()


def test_a_road_behind_wrappers_keeps_its_rules():
    wrappers = (parse_wrapper("FrameStackObservation:stack_size=2"),)
    request = Request.of(EnvSpec("highway", wrappers=wrappers), lambda o: int(o[1, 1, 1] > 0.2))
    simulator = request.spec.start()
    setup = prepare(request, simulator, 12)
    step = next(episode(setup, simulator, 2))
    setup, seen = spied(setup)
    said = answer(setup, step, **QUICKLY)
    assert off_the_road([rows[:, 25:] for rows in seen]) == 0
    assert re.match(r"Had car \w been \d*[05] m ahead instead of", said.but_for)
    assert len(said.space.ghosts(said.example.state)) == 1
