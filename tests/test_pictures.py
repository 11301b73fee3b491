"""Agents that see pictures: the things in them, their scores, and everything built on those."""

import itertools
import json
import math
from collections import deque
from functools import cache

import gymnasium
import numpy as np
import picture_toys as toys
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from picture_toys import BLUE, GREEN, RED

import butfor as api
from butfor.commands import main
from butfor.core.analysis.what_if import Sandbox
from butfor.core.environments.pictures.editing import ERASED, THERE, moved, shift_of
from butfor.core.environments.spec import spec_for
from butfor.core.errors import ButforError
from butfor.core.explain.causes import cause_space
from butfor.core.explain.inquiry import Inquiry
from butfor.core.explain.questions import OFFLINE, Question
from butfor.core.present.answers import Answer, View
from butfor.core.recording.recorded_agent import attach
from butfor.core.recording.recording import Recording
from butfor.core.rollout.playing import play
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.setup import prepare

TOY = ["picture_toys:make", "--visited", "30", "--agent"]


@cache
def started(agent, form="last", wrappers=(), frames=1):
    options = {"form": form}
    request = request_for(
        agent, spec_for("picture_toys:make", options, wrappers=wrappers, frames=frames), 30
    )
    simulator = request.spec.start()
    return prepare(request, simulator), simulator


def step_of(setup, simulator, seed, index):
    rollout = setup.rollout(simulator).start(seed)
    for _ in range(index):
        rollout.advance()
    return rollout.decide(setup.domain, rollout.scene())


def answer_for(setup, step, **question):
    explanation = Inquiry(setup, step, Question(**question)).answer(OFFLINE, check=False)
    return Answer(setup.domain, step, explanation, View())


def place_of(step, box):
    return [thing.latest for thing in step.sight.things].index(box)


def anything(observation):
    return 1


@pytest.mark.parametrize(
    ("form", "wrappers", "frames"),
    [
        *((form, (), 1) for form in ("last", "first", "grey", "float", "dict")),
        ("last", (), 3),
        ("first", (), 2),
        ("grey", ("FrameStackObservation:stack_size=3",), 1),
        ("last", ("FrameStackObservation:stack_size=3",), 1),
    ],
)
def test_each_form_of_picture_has_the_three_things_and_stays_bytes(form, wrappers, frames):
    setup, simulator = started(anything, form, wrappers, frames)
    step, world = step_of(setup, simulator, 3, 5), simulator.world
    (picture,), boxes = setup.domain.pictures, world.base.boxes()
    assert picture.frames == (3 if wrappers else frames)
    assert step.observation.dtype == setup.visited.dtype == np.uint8
    assert sorted(thing.latest for thing in step.sight.things) == sorted(boxes.values())
    on_frame = sorted(tuple(4 * edge for edge in box) for box in boxes.values())
    assert sorted(region.box for region in step.scene.regions) == on_frame
    # Erasing the ball takes it out of every frame of a stack, and touches nothing else.
    space = cause_space(setup.domain, step)
    values = space.values.copy()
    values[len(setup.domain.numbers) + place_of(step, boxes[RED])] = ERASED
    before, after = picture.of(step.observation), picture.of(space.shown(values[None])[0])
    assert (before != after).any(axis=3).sum(axis=(1, 2)).tolist() == [16] * picture.frames
    assert (after[:, 6:43] == after[0, 0, 0]).all()


def test_scores_are_those_of_really_drawing_the_scene_without_its_things():
    setup, simulator = started(toys.catcher)
    for seed in range(8):
        step, base = step_of(setup, simulator, seed, 1), simulator.world.base
        result = answer_for(setup, step).result

        def keeps(gone, base=base, step=step):
            return float(toys.catcher(base.draw(gone)[None]).argmax() == step.action)

        assert result.exact
        assert len(result.scores) == 4
        for colour, box in base.boxes().items():
            others = [other for other in (RED, GREEN, BLUE) if other != colour]
            shapley = sum(
                (keeps(gone) - keeps((*gone, colour))) / 3 / math.comb(2, count)
                for count in range(3)
                for gone in itertools.combinations(others, count)
            )
            assert result.scores["shapley"][place_of(step, box)] == pytest.approx(shapley)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(0, 14))
def test_the_watched_thing_is_first_and_the_ignored_ones_score_exactly_0(seed, index):
    setup, simulator = started(toys.ball_watcher)
    step = step_of(setup, simulator, seed, index)
    answer, base = answer_for(setup, step), simulator.world.base
    ball = place_of(step, base.boxes()[RED])
    for scores in answer.result.scores.values():
        assert scores[ball] > 0
        assert not np.delete(scores, ball).any()
    name = step.sight.things[ball].name
    assert f"mainly because of {name} (red, " in answer.headline
    assert answer.but_for == f"Without {name}, it would have chosen Action 1."
    shown = answer.space.shown(answer.example.state[None])[0]
    assert np.array_equal(shown, base.draw(without=[RED]).ravel())


def test_a_thing_has_one_name_in_every_step_and_episode():
    setup, simulator = started(toys.catcher)
    names = {
        (thing.about.partition(",")[0], thing.name, thing.colour)
        for seed in range(3)
        for step in filter(None, play(setup, simulator, seed))
        for thing in step.sight.things
    }
    assert sorted(colour for colour, *_ in names) == ["blue", "green", "red"]


def test_a_busy_picture_is_cut_into_tiles():
    setup, simulator = started(toys.ball_watcher, "busy")
    step = step_of(setup, simulator, 3, 3)
    answer, (left, top, *_) = answer_for(setup, step), simulator.world.base.boxes()[RED]
    assert len(step.sight.things) == 16
    assert [cause.name for cause in answer.leading] == [f"tile {'ABCD'[left // 12]}{top // 12 + 1}"]


def test_cells_of_a_large_grid_are_replaced_by_a_valid_cell():
    def board():
        env = toys.make("grey")
        codes = gymnasium.spaces.Box(1, 7, (48, 48), np.int64)
        return gymnasium.wrappers.TransformObservation(env, lambda x: x.astype(int) // 22, codes)

    request = request_for(anything, board, visited=10)
    setup = prepare(request, simulator := request.spec.start())
    space = cause_space(setup.domain, step_of(setup, simulator, 3, 3))
    assert [feature.name[:12] for feature in space.features] == ["the patch at"] * 3
    assert (simulator.world.byte_rows.numbers(space.shown(np.zeros((1, 3)))) == 1).all()


def windy(observation):
    return toys.towards(observation["wind"][:, 0] * 100)


def test_numbers_beside_a_picture_are_causes_too():
    setup, simulator = started(windy, "dict")
    answer = answer_for(setup, step_of(setup, simulator, 3, 3))
    assert [cause.name for cause in answer.leading] == ["wind"]
    assert answer.space.values[0] == simulator.world.base.wind[0]
    assert answer.but_for.startswith("Had wind been ")


def lagging(frames, state):
    now = toys.column_of(frames, RED)[:, None] - 22.0
    return toys.towards((now if state is None else state)[:, 0]), now


def test_memory_is_a_cause_beside_the_things_and_is_kept_with_the_bytes():
    setup, simulator = started(lagging)
    assert setup.visited.dtype == np.uint8
    begun = setup.contexts.memory[:, 0] > 0
    balls = toys.column_of(setup.visited.reshape(-1, 48, 48, 3), RED) - 22
    assert np.array_equal(setup.contexts.memory[begun, 1], balls[begun])
    leaders = {
        answer_for(setup, step_of(setup, simulator, seed, 3)).leading[0].name for seed in range(4)
    }
    assert leaders == {"memory"}


def test_a_box_takes_over_what_is_under_it(capsys):
    main(["explain", *TOY, "picture_toys:ball_watcher", "--step=3", "--box=0,7,48,40", "--json"])
    report = json.loads(capsys.readouterr().out)
    assert "because of box 1" in report["sentences"][0]
    assert len(report["boxes"]) == len(report["features"]) == 3
    assert report["boxes"][-1] == [0, 7, 48, 40]
    assert report["example"] == {"observation": None, "action": 1, "changed": ["box 1"]}


@pytest.mark.parametrize(
    ("flags", "said"),
    [("--step=1 --box=50,0,60,9", "holds no pixel"), ("--state=1,2", "cannot be typed")],
)
def test_mistakes_are_named(capsys, flags, said):
    assert main(["explain", *TOY, "picture_toys:catcher", *flags.split()])
    assert said in capsys.readouterr().err


def test_a_picture_past_the_limit_is_refused():
    env = toys.make()
    env.observation_space = gymnasium.spaces.Box(0, 255, (600, 600, 3), np.uint8)
    with pytest.raises(ButforError, match=r"1,080,000 bytes .* the limit is 1,000,000"):
        api.explain_agent(anything, env, None)


@given(st.integers(-2000, 2000), st.integers(-2000, 2000))
def test_a_move_is_read_back(right, down):
    assert shift_of(moved(right, down)) == (right, down)
    assert (moved(right, down) == THERE) == (right == down == 0)


def test_what_if_a_thing_is_dragged_or_erased():
    setup, simulator = started(toys.catcher)
    step, base = step_of(setup, simulator, 3, 2), simulator.world.base
    ball, sandbox = place_of(step, base.boxes()[RED]), Sandbox(setup, simulator)
    region = step.scene.region_of(ball)
    for column, action in ((0, 0), (base.paddle, 1), (44, 2)):
        base.ball = column
        x, y = 4 * base.ball + 8, (region.box[1] + region.box[3]) / 2
        state = setup.domain.dragged(step, step.state, region, x, y)
        (imagined,) = deque(sandbox.imagine(step, [], state), 1)
        assert np.array_equal(imagined.observation, base.draw().ravel())
        assert (imagined.action, imagined.sight.things[ball].box) == (action, base.boxes()[RED])
        assert imagined.scene.region_of(ball).box[0] == 4 * base.ball
    state = setup.domain.nudged(step, step.state, region, 1)
    (imagined,) = deque(sandbox.imagine(step, [], state), 1)
    assert np.array_equal(imagined.observation, base.draw([RED]).ravel())
    assert imagined.scene.region_of(ball) is None
    assert len(answer_for(setup, imagined).causes) == 2


def test_a_recording_shows_the_example_with_no_agent(tmp_path):
    path = tmp_path / "catch.butfor"
    main(["record", *TOY, "picture_toys:ball_watcher", "--explain", "all", "-o", str(path)])
    recording, env = Recording.open(path), toys.make()
    env.reset(seed=0)
    step = recording.step(0)
    answer = Answer(recording.domain, step, recording.explanation(0), View())
    shown = answer.space.shown(answer.example.state[None])[0]
    assert np.array_equal(recording.domain.pictures[0].rgb(shown), env.draw([RED]))
    again = answer_for(attach(recording.header, "picture_toys:ball_watcher"), step)
    assert (again.headline, again.but_for) == (answer.headline, answer.but_for)
    recording.close()
    for ending in ("json", "csv"):
        main(["export", str(path), "-o", str(out := tmp_path / f"out.{ending}")])
        assert answer.leading[0].name in out.read_text("utf-8")


def test_explain_agent_takes_a_picture():
    env = toys.make()
    observation, _ = env.reset(seed=1)
    result = api.explain_agent(toys.ball_watcher, env, observation, visited=30)
    assert sorted(result.scores["shapley"]) == [0, 0, 1]
    boxed = api.explain_agent(
        toys.ball_watcher, env, observation, visited=30, boxes=[(0, 7, 48, 40)]
    )
    assert boxed.names[boxed.ranking("shapley")[0]] == "box 1"
    with pytest.raises(ButforError, match="not one observation"):
        api.explain_agent(toys.ball_watcher, env, np.moveaxis(observation, 2, 0), visited=30)


def test_check_and_evaluate(capsys):
    main(["check", *TOY, "picture_toys:catcher", "--episodes=5", "--effort=0.05"])
    said = capsys.readouterr().out
    assert "picture: 48 × 48 × 3, 1 frame; its causes are objects against the background" in said
    assert "No mistake was found" in said


def test_blame_and_audit_find_the_planted_fault():
    audit = api.audit(toys.late_catcher, toys.make, episodes=12, seed=0).to_dict()
    env = toys.make()
    balls = [(env.reset(seed=seed), env.ball)[1] for seed in range(12)]
    assert [episode["failed"] for episode in audit["episodes"]] == [ball < 24 for ball in balls]
    assert sorted(score > 0 for score in audit["importance"].values()) == [False, True, True]
    blame = api.blame(toys.late_catcher, toys.make, seed=balls.index(20)).to_dict()
    assert (blame["last_chance"]["step"], blame["last_chance"]["instead"]) == (14, [0])
