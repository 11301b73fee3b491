"""The highway-env family, against the library's own cars, pixels and dynamics."""

from dataclasses import replace
from itertools import islice, pairwise

import gymnasium as gym
import numpy as np
import pytest
from highway_env.vehicle.behavior import IDMVehicle
from toys import answer, box, built_in, episode, inside, last, linear, pixels, shown, started

from butfor.core.analysis.what_if import Sandbox
from butfor.core.environments.spec import EnvSpec

IDLE, FASTER = 1, 3
FEW = {"vehicles_count": 6}
FAMILY = {
    "highway-v0": ("highway-v0", {"vehicles_count": 5, "lanes_count": 5}),
    "merge": ("merge-v0", {}),
    "roundabout": ("roundabout-v0", {}),
    "intersection": ("intersection-v0", {"simulation_frequency": 5, "spawn_probability": 1}),
    "absent rows": ("highway", {"vehicles_count": 2, "lanes_count": 2}),
    "other columns": ("highway", FEW | {"observation": {"features": ["y", "cos_h", "x", "vx"]}}),
    "absolute": ("highway", FEW | {"observation": {"absolute": True, "normalize": False}}),
    "shuffled": (
        "highway",
        FEW | {"observation": {"order": "shuffled", "vehicles_count": 8, "see_behind": True}},
    ),
    "shuffled and clipped": (
        "highway",
        FEW | {"observation": {"order": "shuffled", "absolute": True}},
    ),
}


def car_pixels(scene):
    """The agent's car is green, and the others are blue."""
    red, green, blue = pixels(scene).transpose(2, 0, 1)
    return (green > 180) & (blue < 60) & (red < 80), (blue > 230) & (red < 130)


def assert_boxes_hold_the_cars(scene):
    own, others = car_pixels(scene)
    grown = {r: np.add(r.box, (-2, -2, 2, 2)) for r in scene.regions}
    assert own.any()
    assert not (own & ~inside(scene, grown[scene.regions[0]])).any()
    assert not (others & ~inside(scene, *grown.values())).any()
    for region in scene.regions[1:]:
        left, top, right, bottom = region.box
        on_screen = min(left, top) > 0 and right < scene.size[0] and bottom < scene.size[1]
        if on_screen and region.name.startswith("car"):
            assert others[inside(scene, region.box)].mean() > 0.2


def named_cars(simulator):
    road = simulator.world.base.road
    things = [thing for thing in road.vehicles + road.objects if hasattr(thing, "letter")]
    return {thing.letter: thing for thing in things}


def assert_rows_describe_their_cars(domain, simulator):
    """Each labelled car's row is what highway-env would say of that car."""
    observer, scene = simulator.world.base.observation_type, simulator.observer.scene()
    origin = None if observer.absolute else simulator.world.base.vehicle
    state, cars = domain.states(simulator.world.observation[None])[0], named_cars(simulator)
    seen = [region for region in scene.regions if region.tag]
    rows = simulator.world.observation.reshape(observer.vehicles_count, -1)
    assert len(seen) == rows[1:].any(axis=1).sum()
    for region in seen:
        if region.tag in cars:  # an intersection removes the cars that have left it
            told = cars[region.tag].to_dict(origin, observe_intentions=False)
            for feature, column in zip(region.features, domain.columns, strict=True):
                if feature not in domain.clipped(state):
                    assert state[feature] == pytest.approx(told[column], abs=1e-3)
    return scene


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("case", FAMILY)
def test_the_family_keeps_its_overlays_and_is_explained(case):
    name, options = FAMILY[case]
    actions = 3 if case == "intersection" else 5
    setup, simulator = started(name, linear(actions), options, survey=4)
    simulator.reset(1)
    for _ in range(3):
        simulator.step(IDLE)
        scene = assert_rows_describe_their_cars(setup.domain, simulator)
    assert_boxes_hold_the_cars(scene)

    step = setup.rollout(simulator).decide(setup.domain, scene)
    again = setup.domain.observations(step.state[None], step.observation)[0]
    np.testing.assert_allclose(again, step.observation, atol=1e-5)
    assert setup.domain.possible(step.state[None], step).all()
    said = answer(setup, step, samples=64, grouped=True)
    observed = {region.name for region in scene.regions if region.features}
    assert {cause.name for cause in said.causes} == observed
    for example in said.result.counterfactuals:
        there = setup.domain.observations(example.state[None], step.observation)
        assert setup.agent.act(there)[0] == example.action != step.action


def test_rows_follow_their_cars_while_an_intersection_adds_and_removes_some():
    simulator = EnvSpec(*FAMILY["intersection"]).start()
    simulator.reset(2)
    domain = simulator.observer.domain(simulator.world.observation[None])
    for _ in range(9):
        simulator.step(0)
        assert_rows_describe_their_cars(domain, simulator)


def idling(simulator):
    simulator.reset(2)
    for _ in range(3):
        simulator.step(IDLE)
    return simulator.world.observation


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_intersection_is_the_librarys_own_and_leaves_other_roads_alone(monkeypatch):
    highway = EnvSpec("highway").start()
    before = idling(highway)
    name, options = FAMILY["intersection"]
    ours = idling(EnvSpec(name, options).start())
    assert np.array_equal(idling(highway), before)

    for constant in ("DISTANCE_WANTED", "COMFORT_ACC_MAX", "COMFORT_ACC_MIN"):  # put back after
        monkeypatch.setattr(IDMVehicle, constant, getattr(IDMVehicle, constant))
    plain = gym.make(name, config=options)
    plain.reset(seed=2)
    assert np.array_equal([plain.step(IDLE)[0].ravel() for _ in range(3)][-1], ours)


def test_absent_rows_are_no_causes_and_no_replacements():
    setup, simulator = started("highway", linear(5), {"vehicles_count": 2}, survey=6)
    step = next(episode(setup, simulator, 0))
    assert not step.observation[15:].any()
    assert len(answer(setup, step, samples=16).result.names) == 12
    own = (("far", ("car 2 distance", "car 4 distance")),)
    assert "far" in answer(setup, step, samples=16, groups=own).result.names
    assert setup.background[:, 16].all()
    typed = Sandbox(*built_in("highway", "reckless")).show(step.state, step.observation)
    assert [region.tag for region in typed.scene.regions if region.tag] == ["A", "B"]


def test_smooth_motion_leaves_the_dynamics_bit_for_bit():
    setup, simulator = built_in("highway", "reckless")
    plain = gym.make("highway-fast-v0")
    observation, _ = plain.reset(seed=5)
    steps = list(islice(episode(setup, simulator, 5, speed=1), 3))
    for step in steps:
        assert step.observation.tolist() == observation.ravel().tolist()
        observation, reward, *_ = plain.step(step.action)
        assert step.reward == reward
    for ours, theirs in zip(
        simulator.world.base.road.vehicles, plain.unwrapped.road.vehicles, strict=True
    ):
        assert (*ours.position, ours.heading) == (*theirs.position, theirs.heading)

    scenes = [scene for step in steps[:2] for scene in (step.scene, *step.motion)]
    assert len(scenes) == 50
    for one, other in pairwise(scenes):
        assert one.picture != other.picture
        assert abs(np.subtract(box(one, "car B"), box(other, "car B"))).max() <= 6
    for scene in scenes[::12]:
        assert_boxes_hold_the_cars(scene)


def test_cars_keep_label_and_colour_when_rows_swap():
    setup, simulator = started("highway", lambda observation: FASTER, survey=1)
    looks, rows, swaps = {}, {}, 0
    for seed in range(2):
        simulator.reset(seed)
        while not simulator.world.ended:
            scene = assert_rows_describe_their_cars(setup.domain, simulator)
            seen = [region for region in scene.regions if region.tag]
            for region in seen:
                car = named_cars(simulator)[region.tag]
                look = region.name, region.colour
                assert looks.setdefault(car, look) == look
                swaps += rows.setdefault(car, region.features) != region.features
            assert len({region.colour for region in seen}) == len(seen)
            assert any(not region.features for region in scene.regions)  # to be dimmed
            assert all(region.box[0] < scene.size[0] for region in seen)
            simulator.step(FASTER)
        assert simulator.world.ending_text().startswith("Crashed into car ")
    assert swaps


STATE = [200, 4, 25, 0, 18, -4, -4, 0, 30, 0, 0, 1.5, 45, 2, 2.5, 0, 60, 4, 0, 0]


@pytest.mark.parametrize(
    ("feature", "words"),
    [
        (0, "the agent is 200 m or more (clipped) along the road"),
        (1, "the agent is in the middle lane"),
        (2, "the agent is driving at 25 m/s"),
        (4, "car A is 18 m ahead"),
        (5, "car A is one lane to the left"),
        (6, "car A is 4 m/s slower"),
        (9, "car B is in the same lane"),
        (11, "car B is drifting right at 1.5 m/s"),
        (13, "car C is on the line between the middle and the right lane"),
        (14, "car C is 2.5 m/s faster"),
    ],
)
def test_rows_are_said_in_metres_and_words(feature, words, typed):
    domain = built_in("highway", "reckless")[0].domain
    assert " is ".join(domain.fact(feature, typed.state, typed.scene)) == words


@pytest.fixture(scope="module")
def typed():
    return shown(*built_in("highway", "reckless"), STATE)


def test_a_typed_state_is_drawn_where_it_says(typed):
    assert typed.observation[5:10].tolist() == pytest.approx([1, 18 / 200, -4 / 12, -4 / 80, 0])
    offset = np.subtract(box(typed.scene, "car A"), box(typed.scene, "own car"))[:2]
    assert offset.tolist() == pytest.approx(
        np.multiply([18, -4], typed.scene.facts["scaling"]), abs=1
    )
    assert_boxes_hold_the_cars(typed.scene)


@pytest.mark.parametrize(
    ("changes", "possible"),
    [
        ({4: 25}, True),
        ({4: 3, 5: 0}, False),  # on top of the agent
        ({5: -8}, False),  # off the road
        ({4: 40}, False),  # it would be in another row
        ({4: -15}, False),  # too far behind to be seen
    ],
)
def test_which_states_can_occur(typed, changes, possible):
    state = typed.state.copy()
    state[list(changes)] = list(changes.values())
    assert built_in("highway", "reckless")[0].domain.possible(state[None], typed)[0] == possible


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_curved_roads_are_said_by_the_compass():
    setup, simulator = started("roundabout-v0", linear(5), survey=1)
    step = next(episode(setup, simulator, 0))
    facts = [setup.domain.fact(feature, step.state, step.scene)[1] for feature in (1, 3)]
    assert facts == ["45 m south of the centre", "moving north at 8 m/s"]


def test_a_dragged_car_lands_where_its_ghost_is():
    setup, simulator = built_in("highway", "reckless")
    step = next(episode(setup, simulator, 0))
    region = step.scene.regions[1]
    state = setup.domain.dragged(step, step.state, region, 700, 28)
    (ghost,) = setup.domain.ghosts(step, state)
    there = last(Sandbox(setup, simulator).imagine(step, [], state))
    assert box(there.scene, region.name) == pytest.approx(ghost.box, abs=2)
    assert np.reshape(ghost.box, (2, 2)).mean(axis=0) == pytest.approx((700, 28), abs=2)
    assert (np.diff(there.state[4::4]) >= 0).all()  # the rows are sorted again


def test_continuous_driving_is_explained():
    options = {"vehicles_count": 3, "action": {"type": "ContinuousAction"}}
    setup, simulator = started("highway", lambda rows: np.tanh(linear(2)(rows)), options, survey=3)
    step = next(episode(setup, simulator, 0))
    assert answer(setup, step, samples=16).headline.startswith("Set Throttle to ")


def test_an_unavailable_action_is_marked():
    setup, simulator = built_in("highway", "reckless")
    in_left_lane = shown(setup, simulator, [200, 0, *STATE[2:]])
    assert 0 in in_left_lane.unavailable
    assert 2 not in in_left_lane.unavailable
    headline = answer(setup, replace(in_left_lane, action=0), samples=8).headline
    assert headline.startswith("Tried to change lane left, but it is already in the left lane. ")


def test_other_observations_are_road_sensors_with_a_short_survey():
    simulator = EnvSpec("two-way-v0").start()
    assert simulator.observer.domain_type.kind == "road sensors"
    assert simulator.world.survey_steps <= 200
