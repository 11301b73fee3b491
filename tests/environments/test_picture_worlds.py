"""Atari, MiniGrid, CarRacing and highway-env's camera, against the libraries themselves."""

import pickle
from collections import deque

import gymnasium
import numpy as np
import pytest

from butfor.core.environments.spec import EnvSpec, spec_for
from butfor.core.explain.causes import cause_space
from butfor.core.explain.inquiry import Inquiry
from butfor.core.explain.questions import OFFLINE, Question
from butfor.core.present.answers import Answer, View
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.setup import prepare
from butfor.core.steps import Scene

CAMERA = {
    "type": "GrayscaleObservation",
    "observation_shape": [128, 64],
    "stack_size": 2,
    "weights": [0.2989, 0.5870, 0.1140],
    "scaling": 1.75,
}


def stay(observation):
    return 1


def played(agent, env, steps, options=None, wrappers=(), visited=4, seed=0):
    request = request_for(agent, spec_for(env, options, wrappers=wrappers), visited)
    setup = prepare(request, simulator := request.spec.start())
    rollout = setup.rollout(simulator).start(seed)
    for _ in range(steps):
        rollout.advance()
    return setup, rollout, rollout.decide(setup.domain, rollout.scene())


def without(setup, step, name):
    space = cause_space(setup.domain, step)
    values = np.where([one.name == name for one in space.features], 0, space.values)
    return setup.domain.pictures[0].of(space.shown(values[None])[0])


def hesitant(screens):
    """Up while it sees the ball and stay otherwise, with or without fire by the other paddle."""
    ball = (screens[:, 34:194, :, 2] == 236).any(axis=(1, 2))
    other = (screens[:, 34:194, 17, 0] == 213).any(axis=1)
    return np.eye(6)[np.where(ball, 2 + 2 * other, other)]


def test_pong_names_its_things_and_counts_alike_actions_as_one():
    setup, _, step = played(hesitant, "ALE/Pong-v5", 22, visited=40)
    explanation = Inquiry(setup, step, Question()).answer(OFFLINE, check=False)
    answer = Answer(setup.domain, step, explanation, View())
    assert setup.domain.action_name(step.action) == "Up with fire"
    assert answer.headline == "Moved up, mainly because of the ball."
    assert answer.but_for == "Without the ball, it would have stayed still."
    assert "count as one: Stay and Fire; Up and Up with fire" in answer.basis
    other = answer.result.names.index("the other paddle")
    assert not any(scores[other] for scores in answer.result.scores.values())


def test_pongs_alike_actions_do_move_the_paddle_alike():
    world = EnvSpec("ALE/Pong-v5", {"repeat_action_probability": 0}).start().world
    paddles = []
    for action in range(6):
        world.reset(0)
        for _ in range(4):
            world.step(action)
        paddles.append(world.frame()[:, 140:144].tobytes())
    assert [paddles.index(paddle) for paddle in paddles] == [0, 0, 2, 3, 2, 3]


def test_the_atari_wrapper_gives_what_stable_baselines_trains_on():
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    setup, rollout, step = played(stay, "ALE/Pong-v5", 25, wrappers=["Atari"], visited=30, seed=3)
    env = VecFrameStack(make_atari_env("ALE/Pong-v5", seed=3, env_kwargs={"frameskip": 1}), 4)
    env.reset()
    for _ in range(25):
        observation = env.step([1])[0]
    assert np.array_equal(step.observation, observation.ravel())
    ball = next(thing for thing in step.sight.things if thing.name == "the ball")
    rows, columns = np.nonzero(rollout.world.frame()[34:194, :, 2] == 236)
    region = step.scene.region_of(step.sight.things.index(ball)).box
    assert region[0] <= columns.mean() <= region[2]
    assert region[1] <= rows.mean() + 34 <= region[3]
    assert (without(setup, step, "the ball").ravel() != step.observation).sum() >= 8


@pytest.mark.parametrize(("game", "failure"), [("Pong", "a point"), ("Breakout", "a life")])
def test_atari_fails_and_returns_to_a_step_even_with_sticky_actions(game, failure):
    request = request_for(stay, spec_for(f"ALE/{game}-v5", wrappers=["Atari"]), 1)
    rollout = prepare(request, simulator := request.spec.start()).rollout(simulator).start(1)
    actions, kept, failures = np.random.default_rng(0).integers(4, size=90).tolist(), [], set()
    for action in actions:
        kept.append(rollout.checkpoint())
        rollout.advance(action)
        failures.add(simulator.world.failure() and simulator.world.failure().text)
    assert failures == {None, f"Lost {failure}"}
    for index in (2, *range(20, 80, 2)):
        assert not list(rollout.restore(pickle.loads(pickle.dumps(kept[index]))))
        for action in actions[index : index + 3]:
            rollout.advance(action)
        assert np.array_equal(simulator.world.observation, kept[index + 3].observation)


@pytest.mark.parametrize(
    "wrapper", ["", "FullyObsWrapper", "RGBImgPartialObsWrapper", "RGBImgObsWrapper"]
)
def test_minigrid_without_its_key_is_what_minigrid_itself_would_show(wrapper):
    wrappers = [f"minigrid.wrappers.{wrapper}"] * bool(wrapper)
    setup, rollout, step = played(stay, "MiniGrid-DoorKey-5x5-v0", 0, wrappers=wrappers)
    while "the yellow key" not in [thing.name for thing in step.sight.things]:
        rollout.advance()
        step = rollout.decide(setup.domain, rollout.scene())
    base, env = rollout.world.base, rollout.world.env
    x, y = next((x, y) for x, y, code in _cells(base) if code == 5)
    region = next(region for region in step.scene.regions if region.name == "the yellow key")
    assert region.box == (32 * x, 32 * y, 32 * x + 32, 32 * y + 32)
    base.grid.set(x, y, None)
    expected = env.env.observation(base.gen_obs()) if wrapper else base.gen_obs()
    assert np.array_equal(without(setup, step, "the yellow key")[0], expected["image"])
    assert setup.domain.action_name(2) == "Forward"


def _cells(base):
    return [(x, y, code) for (x, y), code in np.ndenumerate(base.grid.encode()[..., 0])]


@pytest.mark.parametrize("live", [False, True])
def test_a_highway_car_is_erased_as_if_it_had_not_been_drawn(live):
    config = {"observation": CAMERA | {"observation_shape": (128, 64)}}
    env = gymnasium.make("highway_env:highway-fast-v0", config=config) if live else "highway"
    setup, rollout, step = played(stay, env, 2, None if live else {"observation": CAMERA}, seed=1)
    names = [thing.name for thing in step.sight.things]
    assert names[:2] == ["own car", "car A"]
    assert [region.name for region in step.scene.regions] == names
    checkpoint, base = rollout.checkpoint(), rollout.world.base
    base.road.vehicles = [car for car in base.road.vehicles if getattr(car, "letter", "") != "A"]
    erased = without(setup, step, "car A")
    assert np.array_equal(erased[-1, :, :, 0], base.observation_type._render_to_grayscale())
    assert (erased != setup.domain.pictures[0].of(step.observation)).any(axis=(1, 2, 3)).all()
    futures = []
    for _ in range(2):
        deque(rollout.restore(pickle.loads(pickle.dumps(checkpoint))), 0)
        assert np.array_equal(rollout.decide(setup.domain, Scene()).sight.owners, step.sight.owners)
        rollout.advance()
        futures.append(rollout.world.observation)
    rollout.start(1), rollout.advance(), rollout.advance(), rollout.advance()
    assert np.array_equal(futures, [rollout.world.observation] * 2)
    # With no world to ask, the cars are found in the picture and named by their roles.
    found = setup.domain.sight(step.observation).things
    assert found[0].name == names[0]
    assert np.abs(np.subtract(found[0].latest, step.sight.things[0].latest)).max() <= 1
    assert all(thing.name.startswith(("car ", "farther")) for thing in found[1:])


def test_car_racing_has_tiles_and_a_dashboard():
    setup, _, step = played(stay, "CarRacing-v3", 1, {"continuous": False}, visited=2)
    assert [thing.name for thing in step.sight.things][-2:] == ["tile D4", "the dashboard"]
    assert step.scene.regions[-1].box == (0, 350, 600, 400)
    assert setup.domain.action_name(3) == "Gas"
