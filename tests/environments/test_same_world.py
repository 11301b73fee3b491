"""What butfor plays is what plain Gymnasium plays, and changing nothing changes nothing."""

import pickle
import sys
import threading
from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
from environments import worlds
from environments.worlds import opened, spec_of, trained
from gymnasium import spaces, wrappers
from highway_env.vehicle.behavior import IDMVehicle
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3.common.monitor import Monitor
from toys import always_0, episode, last

from butfor import ButforError
from butfor.core.agents.spec import Undecided
from butfor.core.environments.options import parse_options
from butfor.core.environments.spaces import flatten
from butfor.core.environments.spec import EnvSpec, spec_for
from butfor.core.environments.wrapping import layers
from butfor.core.rollout.request import Request, load_for
from butfor.core.steps import Scene

pytestmark = pytest.mark.filterwarnings("ignore")

FEW_CARS = {"vehicles_count": 6}
SHUFFLED = FEW_CARS | {"observation": {"type": "Kinematics", "order": "shuffled"}}
OWN_ACTIONS = {"action": {"type": "DiscreteMetaAction"}, "initial_vehicle_count": 3}
BOXES = [
    ("CartPole-v1", {}),
    ("CartPole-v1", {"sutton_barto_reward": True, "max_episode_steps": 4}),
    ("Pendulum-v1", {"g": 3.0}),
    ("Acrobot-v1", {}),
    ("MountainCarContinuous-v0", {}),
    ("LunarLander-v3", {"enable_wind": True}),
]
TABLES = [
    ("FrozenLake-v1", {"map_name": "8x8"}),
    ("Blackjack-v1", {}),
    ("CliffWalking-v1", {}),
]
ROADS = [
    ("highway-fast-v0", SHUFFLED),
    ("TwoLanes-v0", {}),
    ("roundabout-v0", {"observation": {"type": "Kinematics"}}),
    ("intersection-v0", OWN_ACTIONS),
]
# Each as it is typed after --wrapper, and as it is put on in Python.
ANYWHERE = {
    "FlattenObservation": wrappers.FlattenObservation,
    "TimeLimit:max_episode_steps=3": lambda env: wrappers.TimeLimit(env, 3),
    "ClipReward:min_reward=-0.5,max_reward=0.5": lambda env: wrappers.ClipReward(env, -0.5, 0.5),
    "StickyAction:repeat_action_probability=0.4": lambda env: wrappers.StickyAction(env, 0.4),
    "FrameStackObservation:stack_size=2": lambda env: wrappers.FrameStackObservation(env, 2),
    "DelayObservation:delay=1": lambda env: wrappers.DelayObservation(env, 1),
}
ON_BOXES = ANYWHERE | {
    "environments.worlds.Squashed": worlds.Squashed,
    "MaxAndSkipObservation:skip=2": lambda env: wrappers.MaxAndSkipObservation(env, 2),
}
HEAVY = settings(derandomize=True, deadline=None, database=None)


class OwnCars(IDMVehicle):
    """An intersection changes its cars' class, and so how they drive on every other road."""


def plainly(name, options):
    if name.startswith("intersection"):
        return gym.make(name, config=options | {"other_vehicles_type": f"{__name__}.OwnCars"})
    return gym.make(
        name, **{"config": options} if options and (name, options) in ROADS else options
    )


@st.composite
def recipes(draw, names):
    """butfor's spec, by id or of a live object, and the same made with Gymnasium alone."""
    name, options = draw(st.sampled_from(names))
    usable = ANYWHERE if (name, options) in TABLES else ON_BOXES
    typed = draw(st.lists(st.sampled_from(sorted(usable)), max_size=2, unique=True))

    def make():
        env = plainly(name, options)
        for wrapper in typed:
            env = usable[wrapper](env)
        return env

    how = draw(st.sampled_from(["id", "live", "used"]))
    if how == "id":
        return spec_of(name, *typed, **options), make()
    live = make()
    if how == "used":
        live.reset(seed=5)
        live.step(live.action_space.sample())
    return spec_of(live), make()


def assert_same_play(world, env, seed, steps):
    """With random actions, to the last bit."""
    world.reset(seed)
    assert np.array_equal(
        world.observation, flatten(env.observation_space, env.reset(seed=seed)[0])
    )
    actions = pickle.loads(pickle.dumps(env.action_space))
    actions.seed(seed)
    for _ in range(steps):
        action = actions.sample()
        world.step(int(action) if isinstance(actions, spaces.Discrete) else tuple(action))
        observation, *rest, _ = env.step(action)
        assert np.array_equal(world.observation, flatten(env.observation_space, observation))
        assert [world.reward, world.terminated, world.truncated] == rest
        if world.ended:
            break


def assert_nothing_changes(spec, seed, index):
    setup, simulator, sandbox = opened(spec, survey=2)
    rollout = setup.rollout(simulator).start(seed)
    steps, rewards = [], []
    while not simulator.world.ended and len(steps) < index + 3:
        steps.append(rollout.decide(setup.domain, Scene()))
        rollout.advance(steps[-1].action)
        rewards.append(simulator.world.reward)
    step = steps[min(index, len(steps) - 1)]
    earlier = [one.action for one in steps[: step.index]]
    imagined = last(sandbox.imagine(step, earlier, step.state))
    assert np.array_equal(imagined.observation, step.observation)
    assert imagined.action == step.action
    for later, reward in zip(steps[step.index :], rewards[step.index :], strict=True):
        assert np.array_equal(sandbox.world.observation, later.observation)
        assert sandbox.rollout.advance() == later.action
        assert sandbox.world.reward == reward


@settings(HEAVY, max_examples=60)
@given(recipes(BOXES + TABLES), st.integers(0, 10**6))
def test_butfor_plays_what_gymnasium_plays(recipe, seed):
    assert_same_play(recipe[0].start().world, recipe[1], seed, steps=15)


@settings(HEAVY, max_examples=6)
@given(recipes(ROADS), st.integers(0, 10**6))
def test_butfor_drives_what_gymnasium_drives(recipe, seed):
    assert_same_play(recipe[0].start().world, recipe[1], seed, steps=2)


@settings(HEAVY, max_examples=30)
@given(recipes(BOXES + TABLES), st.integers(0, 10**6), st.integers(0, 5))
def test_an_empty_what_if_changes_nothing(recipe, seed, index):
    assert_nothing_changes(recipe[0], seed, index)


@settings(HEAVY, max_examples=3)
@given(recipes(ROADS), st.integers(0, 10**6), st.integers(0, 1))
def test_an_empty_what_if_changes_nothing_on_a_road(recipe, seed, index):
    assert_nothing_changes(recipe[0], seed, index)


@settings(HEAVY, max_examples=8)
@given(recipes(BOXES[:2] + TABLES[:2]), st.integers(0, 10**6))
def test_an_unchanged_branch_has_the_same_future(recipe, seed):
    setup, simulator, sandbox = opened(recipe[0])
    steps = list(episode(setup, simulator, seed))
    futures = (pair for pair in sandbox.branch(steps[0], [], steps[0].state, None) if pair)
    for actual, branch in islice(futures, 2):
        assert actual.returns == branch.returns
        assert (branch.steps, branch.returns[0]) == (len(steps), sum(s.reward for s in steps))


@pytest.mark.parametrize(("name", "options"), ROADS[1:])
def test_a_roads_own_config_and_whole_tables_are_as_in_highway_env(name, options):
    assert_same_play(EnvSpec(name, options).start().world, plainly(name, options), 3, steps=1)


def test_an_option_or_a_dotted_key_changes_one_entry():
    def config(name, *typed):
        return EnvSpec(name, parse_options(list(typed))).start().world.base.config

    usual = config("roundabout-v0")["observation"]
    dotted = config("roundabout-v0", "observation.type=Kinematics", "observation.see_behind=true")
    assert dotted["observation"] == usual | {"see_behind": True}
    other = config("roundabout-v0", "observation.cells=8", "observation.type=LidarObservation")
    assert other["observation"] == {"type": "LidarObservation", "cells": 8}
    own = config("TwoLanes-v0", "duration=5", "observation.see_behind=true")
    assert (own["lanes_count"], own["duration"], own["observation"]["absolute"]) == (2, 5, True)


def test_highway_inside_normalize_observation_is_said_in_real_units_and_edited_through_it():
    env = trained(plainly("TwoLanes-v0", {}))
    setup, simulator, sandbox = opened(spec_of(env))
    step, names = next(episode(setup, simulator, 1)), [f.name for f in setup.domain.features]
    env.reset(seed=1)
    speed = names.index("own car speed")
    assert step.state[speed] == pytest.approx(env.unwrapped.vehicle.speed, abs=1e-3)
    assert setup.domain.fact(speed, step.state, step.scene) == ("the agent", "driving at 25 m/s")
    assert step.scene.region_of(speed).name == "own car"
    assert_nothing_changes(spec_of(env), seed=1, index=1)

    edited = step.state.copy()
    edited[names.index("car 1 position" if "car 1 position" in names else "car 1 distance")] += 2
    imagined = last(sandbox.imagine(step, [], edited))
    env.unwrapped.road.close_objects_to(env.unwrapped.vehicle, 200, 1, False)[0].position[0] += 2
    expected = env.observation(env.unwrapped.observation_type.observe())
    assert imagined.observation == pytest.approx(expected.ravel(), abs=1e-4)


def test_running_statistics_are_frozen_and_empty_ones_stop_it():
    simulator = EnvSpec("Normed-v0").start()
    for seed in (0, 1, 0):
        assert_same_play(simulator.world, gym.make("CartPole-v1"), seed, steps=10)
    with pytest.raises(Undecided, match=r"no statistics yet.*--normalize FILE.*--normalize none"):
        load_for(simulator, Request.of(EnvSpec("Normed-v0"), always_0))
    load_for(simulator, Request.of(EnvSpec("Normed-v0"), always_0, normalize=False))
    live = trained(gym.make("CartPole-v1"))
    live.update_running_mean = True
    simulator = spec_of(live).start()
    assert not simulator.warnings
    load_for(simulator, Request.of(spec_of(live), always_0))
    assert live.update_running_mean


def test_an_edit_leaves_shuffled_rows_and_the_luck_as_they_are():
    setup, simulator, sandbox = opened(EnvSpec("highway-fast-v0", SHUFFLED))
    step = next(episode(setup, simulator, 4))
    list(sandbox.visit(step, []))
    luck = sandbox.world.base.np_random.bit_generator.state
    edited = step.state.copy()
    edited[setup.domain.feature(2, "x")] += 1
    assert last(sandbox.imagine(step, [], edited)).state == pytest.approx(edited, abs=1e-3)
    assert sandbox.world.base.np_random.bit_generator.state == luck


def test_a_car_moved_at_an_intersection_drives_on_along_its_lane():
    setup, simulator, sandbox = opened(EnvSpec("intersection-v0"), survey=1)
    step, changed_lane = next(episode(setup, simulator, 0)), 0
    list(sandbox.visit(step, []))
    checkpoint = sandbox.rollout.checkpoint()
    for row in range(1, 5):
        list(sandbox.rollout.restore(checkpoint))
        car = sandbox.world.base.road.row_owners[row]
        before, destination, edited = car.lane_index, car.route[-1][1], step.state.copy()
        place = [setup.domain.feature(row, axis) for axis in "xy"]
        edited[place] = car.road.network.position_heading_along_route(
            car.route, car.lane.local_coordinates(car.position)[0] + 10, 0, car.lane_index
        )[0]
        sandbox.observer.put(setup.domain, edited)
        changed_lane += car.lane_index != before
        along = car.lane.heading_at(car.lane.local_coordinates(car.position)[0])
        assert np.cos(car.heading - along) > 0.95
        sandbox.rollout.advance(1)
        assert car in sandbox.world.base.road.vehicles
        assert car.route[-1][1] == destination
    assert changed_lane


def test_a_fickle_passenger_changes_destination_in_about_three_runs_of_ten():
    setup, simulator, _ = opened(EnvSpec("taxi", {"fickle_passenger": True}), "optimal")

    def changes(seed, steps_before):
        count = 0
        for luck in range(200):
            rollout = setup.rollout(simulator).start(seed)
            list(islice(rollout.run(), steps_before))
            destination = simulator.world.base.s % 4
            rollout.reshuffle(luck)
            list(rollout.run())
            count += simulator.world.base.s % 4 != destination
        return count

    for seed in (0, 1, 3):
        assert 40 < changes(seed, 0) < 80
    assert changes(0, len(list(setup.rollout(simulator).start(0).run())) - 2) == 0


@pytest.mark.parametrize("used", [False, True])
@pytest.mark.parametrize("name", ["LunarLander-v3", "BipedalWalker-v3", "Hopper-v5"])
def test_a_live_environment_keeps_what_was_set_after_making_it(name, used):
    def make():
        env = gym.make(name)
        if name == "LunarLander-v3":
            env.unwrapped.gravity = -3.0
        elif name == "BipedalWalker-v3":
            env.unwrapped.world.gravity = (0, -3)
        else:
            env.unwrapped.model.opt.gravity[2] = -3
        return env

    live = make()
    if used:
        live.reset(seed=1)
        live.step(live.action_space.sample())
    for spec in (spec_of(live), pickle.loads(pickle.dumps(spec_of(live)))):  # as a job gets it
        assert_same_play(spec.start().world, make(), 2, steps=10)


def test_an_environment_that_cannot_be_copied_is_made_by_its_function():
    def make(length):
        env = worlds.short_pole(length)
        env.unwrapped.lock = threading.Lock()
        return env

    with pytest.raises(ButforError, match="a function that makes it"):
        spec_of(make(0.3)).start()
    assert_same_play(spec_for(make, {"length": 0.3}, None).start().world, make(0.3), 0, steps=5)


@pytest.mark.parametrize(
    "spec",
    [EnvSpec("FrozenLake-v1", {"map_name": None}), EnvSpec("environments.worlds:random_lake")],
)
def test_a_random_map_is_the_same_in_every_copy_and_other_luck_is_left_alone(spec):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = spec.start(), spec.start()
    assert np.array_equal(first.world.base.desc, second.world.base.desc)
    assert load_for(first, Request.of(spec)).name == "optimal"
    if spec.options:
        with pytest.raises(ButforError, match="--env-option map_name=8x8, or --env-option desc="):
            load_for(first, Request.of(spec, always_0))
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002
    assert np.random.default_rng().random() != np.random.default_rng().random()
    live = gym.make("FrozenLake-v1", map_name=None)
    assert np.array_equal(spec_of(live).start().world.base.desc, live.unwrapped.desc)


def test_a_wrappers_function_reads_the_copy():
    def make():
        env = gym.make("CartPole-v1")
        return wrappers.TransformReward(env, lambda _: -abs(env.unwrapped.state[2]))

    live = make()
    live.reset(seed=7)
    assert_same_play(spec_of(live).start().world, make(), 0, steps=5)


def test_onlookers_under_another_wrapper_are_left_out_and_write_nothing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "moviepy", object())  # needed only to write a video
    env = gym.make("CartPole-v1", render_mode="rgb_array")
    filmed = wrappers.RecordVideo(env, str(tmp_path), episode_trigger=lambda _: True)
    watched = Monitor(filmed, str(tmp_path / "run"))
    live, log = worlds.Clock(watched), tmp_path / "run.monitor.csv"
    written, world = log.read_text(), spec_of(live).start().world
    assert_same_play(world, worlds.Clock(gym.make("CartPole-v1")), 0, steps=500)
    assert world.ended
    assert (log.read_text(), list(tmp_path.iterdir())) == (written, [log])
    assert not {Monitor, wrappers.RecordVideo} & set(map(type, layers(world.env)))
    assert (watched in layers(live), filmed.recorded_frames) == (True, [])
    live.close()


def test_a_reward_may_be_an_array_of_one_number():
    setup, simulator, _ = opened(spec_of("CartPole-v1", "environments.worlds.Pays"))
    assert next(episode(setup, simulator, 0)).reward == 1.0
    with pytest.raises(ButforError, match="the reward must be one number"):
        opened(spec_of("CartPole-v1", "environments.worlds.Pays:shape=2"))


def test_a_table_of_the_rules_is_not_trusted_behind_a_wrapper():
    assert spec_of("FrozenLake-v1", "TimeLimit:max_episode_steps=9").start().world.model
    assert spec_of("FrozenLake-v1", "ClipReward:max_reward=0").start().world.model is None


@pytest.mark.parametrize(
    "name", ["parking-parked-v0", "parking-ActionRepeat-v0", "lane-keeping-v0", "two-way-v0"]
)
def test_roads_open_and_play_in_real_time(name):
    setup, simulator, _ = opened(EnvSpec(name), survey=1)
    plain = gym.make(name)
    assert setup.domain.step_seconds == 1 / plain.unwrapped.config["policy_frequency"]
    assert_same_play(simulator.world, plain, 0, steps=1)
    assert next(episode(setup, simulator, 0)).scene.picture


@pytest.mark.parametrize("version", [0, 1])
def test_several_cars_are_driven_as_one_team(version):
    name, few = f"intersection-multi-agent-v{version}", {"initial_vehicle_count": 2}
    simulator, plain = EnvSpec(name, few).start(), plainly(name, few)
    plain.reset(seed=0)
    observation, rewards, *_ = plain.step((2, 0))
    simulator.reset(0)
    simulator.step(2 * 3 + 0)
    assert np.array_equal(
        simulator.world.observation, flatten(plain.observation_space, observation)
    )
    assert simulator.world.reward == np.mean(rewards)
    assert len(simulator.observer.domain(simulator.world.observation[None]).parts) == 2
    assert "chosen together" in simulator.warnings[0]
