"""Every fact and deed that is put into words is read back, and compared with the simulator.

Set BUTFOR_MORE_STEPS to a whole number to play that many times as long.
"""

import math
import os
import re
from dataclasses import replace

import numpy as np
import pytest
from toys import started

from butfor.core.attribution import Feature
from butfor.core.environments.domain import ActionWords, Domain
from butfor.core.environments.narration import narrator_for
from butfor.core.environments.spec import EnvSpec
from butfor.core.present.sentences import deed
from butfor.core.steps import Region, Scene, Step

TIMES = int(os.environ.get("BUTFOR_MORE_STEPS", "1"))
DEGREES = 180 / math.pi
NUMBER = re.compile(r"\d+(?:\.(\d+))?")
NEGATIVE = re.compile(r"\b(left|down|clockwise|behind|slower|falling|below|back|backward)\b")


def agrees(words, truth, zero=0.0):
    """Whether the words give `truth` to their last digit. With no number, they say it is 0."""
    assert "e-" not in words
    if not (number := NUMBER.search(words)):
        return abs(truth) <= zero
    said = float(number[0]) * (-1 if NEGATIVE.search(words) else 1)
    return abs(said - truth) <= 0.501 * 10 ** -len(number[1] or "") + 1e-4


def random_play(name, steps, **options):
    """Yield the environment, its domain and a step whose action is then taken."""
    simulator = EnvSpec(name, options).start()
    world, luck, seed = simulator.world, np.random.default_rng(0), 0
    simulator.reset(seed)
    domain = simulator.observer.domain(world.observation[None])
    for index in range(steps * TIMES):
        if world.ended:
            simulator.reset(seed := seed + 1)
        limits = domain.action_range
        action = tuple(luck.uniform(*limits)) if limits else int(luck.integers(len(domain.actions)))
        state = domain.states(world.observation[None])[0]
        step = Step(seed, index, world.observation, state, np.zeros(1), action, Scene())
        yield simulator, domain, replace(step, unavailable=world.unavailable())
        if world.observation is step.observation:
            simulator.step(action)


def wrapped(angle):
    return (angle + 180) % 360 - 180


def cart_pole(base, said):
    truths = base.state * np.array([1, 1, DEGREES, DEGREES])
    return map(agrees, said, truths, (0.005, 0.005, 0.05, 0.5))


def mountain_car(base, said):
    slope = np.linspace(-1.2, 0.5, 100_001)
    bottom = slope[base._height(slope).argmin()]
    return agrees(said[0], base.state[0] - bottom, 0.0051), agrees(said[1], base.state[1], 5e-5)


def points(words, right, up):
    """Whether "10° right of upright" is where a rod points that reaches `right` and `up`."""
    from_top = bool(re.search("upright|straight up", words))
    offset = math.atan2(right, up if from_top else -up) * DEGREES
    return abs(offset) <= 90.001 and agrees(words.replace("straight down", ""), offset, 0.05)


def pendulum(base, said):
    angle, speed = base.state  # It is drawn turned anticlockwise from upright by this angle.
    tip = -math.sin(angle), math.cos(angle)
    return points(said[0], *tip), said[0] == said[1], agrees(said[2], speed * DEGREES, 0.5)


def acrobot(base, said):
    upper, lower, *speeds = base.state
    yield points(said[0], math.sin(upper), -math.cos(upper))
    yield agrees(said[2], wrapped(lower * DEGREES), 0.05)
    yield from (agrees(w, v * DEGREES, 0.5) for w, v in zip(said[4:], speeds, strict=True))


def lander(base, said):
    body, pad = base.lander, (base.helipad_x1 + base.helipad_x2) / 2
    yield agrees(said[0], body.position.x - pad, 0.005)
    yield agrees(said[1], body.position.y - 0.6 - base.helipad_y, 0.02)  # its legs are 0.6 m long
    yield from map(agrees, said[2:4], body.linearVelocity, (0.005, 0.005))
    yield agrees(said[4], -body.angle * DEGREES, 0.05)
    yield agrees(said[5], body.angularVelocity * DEGREES, 0.5)
    right, left = sorted(base.legs, key=lambda leg: -body.GetLocalPoint(leg.position).x)
    yield [words == "on the ground" for words in said[6:]] == [
        right.ground_contact,
        left.ground_contact,
    ]


def walker(base, said):
    hull = base.hull
    yield agrees(said[0], -hull.angle * DEGREES, 0.05)
    yield agrees(said[1], hull.angularVelocity * DEGREES, 0.5)
    yield from map(agrees, said[2:4], hull.linearVelocity, (0.005, 0.005))
    yield sum(base.legs[0].color1) > sum(base.legs[2].color1)  # the light leg comes first
    for joint, place in zip(base.joints, (4, 6, 9, 11), strict=True):
        yield agrees(said[place], joint.angle * DEGREES, 0.5)
        yield agrees(said[place + 1], joint.speed * DEGREES, 0.5)
    yield (said[8] == "on the ground") == base.legs[1].ground_contact
    for words, ray in zip(said[14:], base.lidar, strict=True):
        reach = math.dist(ray.p1, ray.p2)  # the ray ends where it meets the ground
        yield ray.fraction == 1 if words == "out of range" else agrees(words, reach)


def hopper(base, said):
    place, speed = base.data.qpos, base.data.qvel
    yield agrees(said[0], place[1])
    yield from (agrees(w, v * DEGREES, 0.5) for w, v in zip(said[1:5], place[2:], strict=True))
    for words, value, scale in zip(said[5:], speed, (1, 1, *[DEGREES] * 4), strict=True):
        yield abs(value) >= 10 if "or more" in words else agrees(words, value * scale, 0.5)


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("CartPole-v1", cart_pole),
        ("MountainCar-v0", mountain_car),
        ("Pendulum-v1", pendulum),
        ("Acrobot-v1", acrobot),
        ("LunarLander-v3", lander),
        ("BipedalWalker-v3", walker),
        ("Hopper-v5", hopper),
    ],
)
def test_classic_facts_are_true(name, check):
    for simulator, domain, step in random_play(name, 150 if check is walker else 400):
        said = [domain.fact(f, step.state, step.scene)[1] for f in range(len(step.state))]
        assert all(check(simulator.world.base, said)), said


@pytest.mark.parametrize(
    ("name", "action", "feature", "way", "sign"),
    [
        ("LunarLander-v3", 1, 2, "push left", -1),
        ("LunarLander-v3", 3, 2, "push right", 1),
        ("LunarLanderContinuous-v3", (-1.0, 1.0), 2, "side engine at 100%, to push right", 1),
        ("LunarLanderContinuous-v3", (0.5, 0.2), 3, "fired its main engine at 75%", 1),
        ("Pendulum-v1", (-2.0,), 2, "2 N m of torque clockwise", -1),
        ("Acrobot-v1", 2, 5, "elbow anticlockwise", 1),
        ("Hopper-v5", (0.0, -0.5, 0.0), 9, "pushed the knee back at 50% power", -1),
        (
            "BipedalWalker-v3",
            (0.0, 0.0, 1.0, 0.0),
            10,
            "the dark hip forward at 100% power",
            1,
        ),
        ("MountainCarContinuous-v0", (-0.5,), 1, "pushed left at 50%", -1),
    ],
)
def test_an_action_pushes_the_way_that_is_said(name, action, feature, way, sign):
    simulator, domain, _ = next(random_play(name, 1))
    nothing = {"LunarLander-v3": 0, "Acrobot-v1": 1}.get(name, (0.0,) * np.size(action))
    after = []
    for taken in (action, nothing):
        simulator.reset(0)
        simulator.step(taken)
        after.append(simulator.world.observation[feature])
    assert way in domain.did(action)
    assert np.sign(after[0] - after[1]) == sign


def lanes_named(words, count):
    names = {"left": 0, "middle": 1, "right": count - 1}
    found = re.findall(r"lane (\d) from the left|the (left|middle|right)", words)
    return [int(number) - 1 if number else names[name] for number, name in found]


def lane_is_true(words, car, own, count):
    lane, offset = car.lane_index[2], abs(car.lane.local_coordinates(car.position)[1])
    if "clipped" in words:
        return abs(car.position[1] - (car is not own) * own.position[1]) >= 4 * count - 0.01
    if "off the road" in words:
        return lane in (0, count - 1) and offset > 0.99
    if words.startswith("on the line"):
        return lane in lanes_named(words, count) and offset > 0.99
    if words.startswith("in ") and "same" not in words:
        return lanes_named(words, count) == [lane] and offset < 1.01
    apart = ["in", "one", "two", "three"].index(words.split()[0])
    return lane - own.lane_index[2] == (-apart if "left" in words else apart)


def car_is_true(said, car, own, count):
    along, lane, pace, drift = said
    if car is own:
        yield "clipped" in along or agrees(along, own.position[0])
        yield agrees(pace, abs(own.speed))
    else:
        yield "clipped" in along or agrees(along, car.position[0] - own.position[0])
        yield agrees(pace, car.velocity[0] - own.velocity[0], 0.05)
    yield lane_is_true(lane, car, own, count)
    drift, _, agent = drift.partition(" while the agent drifts ")
    yield agrees(drift, car.velocity[1], 0.25)
    yield not agent or (agent == "left") == (own.velocity[1] < 0)


@pytest.mark.parametrize(
    "options", [{}, {"lanes_count": 4, "policy_frequency": 5}], ids=["default", "quick decisions"]
)
def test_highway_facts_and_deeds_are_true(options):
    tried = set()
    for simulator, domain, step in random_play("highway", 45, **options):
        base = simulator.world.base
        own, count = base.vehicle, base.config["lanes_count"]
        for row, car in enumerate(base.road.row_owners):
            said = [domain.fact(4 * row + n, step.state, step.scene)[1] for n in range(4)]
            assert all(car_is_true(said, car, own, count)), (step.index, row, said)
        owners = base.road.row_owners
        regions = tuple(Region(str(row), (0, 0, 1, 1), (4 * row,)) for row in range(len(owners)))
        front = narrator_for(domain, replace(step, scene=Scene(regions=regions))).aside((1,), (1,))
        gaps = [c.position[0] - own.position[0] for c in owners if c.lane_index == own.lane_index]
        gap = min((gap for gap in gaps if gap > 0), default=None)
        assert "no car" in front if gap is None else agrees(front.partition(" is ")[2], gap)
        words, lane, speed = deed(domain, step), own.lane_index[2], own.speed
        aim, target = own.target_speed, own.target_lane_index[2]
        simulator.step(step.action)
        tried.add(words)
        truths = {
            "already in the left lane": lane == 0,
            "already in the right lane": lane == count - 1,
            "top speed": aim == 30,
            "lowest speed": aim == 20,
            "changed lane left": own.target_lane_index[2] < lane,
            "changed lane right": own.target_lane_index[2] > lane,
            "sped up": own.speed > speed or own.crashed,
            "slowed down": own.speed < speed,
            "kept its lane and speed": own.target_speed == aim,
            "held its course": own.target_speed == aim,
            "steered back to the left": own.target_lane_index[2] < target,
            "steered back to the right": own.target_lane_index[2] > target,
        }
        assert [true for phrase, true in truths.items() if phrase in words] == [True], words
    assert sum(words.startswith("tried") for words in tried) >= 2


def test_a_car_that_goes_straight_is_not_said_to_drift_when_the_agent_does():
    domain = started("highway", survey=6)[0].domain
    state = np.zeros(20)
    state[[3, 7]] = 1.5, -1.5
    scene = Scene(regions=(Region("car E", (0, 0, 1, 1), (4, 5, 6, 7)),))
    assert domain.fact(7, state, scene) == ("car E", "going straight while the agent drifts right")


def test_every_taxi_state_and_action_is_worded_truly():
    simulator, domain, step = next(random_play("taxi", 1))
    base, colours = simulator.world.base, {"red": b"R", "green": b"G", "yellow": b"Y", "blue": b"B"}
    places = "top|left", "second", "middle", "fourth", "bottom|right"
    moves = {"south": (1, 0), "north": (-1, 0), "east": (0, 1), "west": (0, -1)}
    for number, action in np.ndindex(500, 6):
        row, column, passenger, destination = state = np.array([*base.decode(number)])
        if passenger == destination:
            continue
        said = [domain.fact(feature, state, step.scene)[1] for feature in range(4)]
        assert re.search(places[row], said[0])
        assert re.search(places[column], said[1])
        for words, stop in zip(said[2:], state[2:], strict=True):
            down, across = base.locs[stop % 4]
            letter = base.desc[1 + down, 1 + 2 * across]
            assert words == "aboard" if stop == 4 else colours[words.split()[-2]] == letter
        aside = narrator_for(domain, replace(step, state=state)).aside((0,), (0,))
        steps = re.findall(r"(\d) \w+ (\w+)", aside)
        reached = state[:2] + sum(int(count) * np.array(moves[way]) for count, way in steps)
        assert tuple(reached) == base.locs[destination if passenger == 4 else passenger]
        west, east = sorted((column, reached[1]))
        assert ("wall" in aside) == (b"|" in base.desc[1 + row, 1 + 2 * west : 1 + 2 * east])

        unavailable = tuple(np.flatnonzero(base.action_mask(number) == 0))
        words = deed(domain, replace(step, state=state, action=action, unavailable=unavailable))
        ((_, after, reward, delivered),) = base.P[number][action]
        assert words.startswith("tried") == (after == number)
        assert ("costs 10" in words) == (reward == -10)
        assert (words == "dropped off the passenger") == delivered
        if words.startswith("drove"):
            assert tuple([*base.decode(after)][:2] - state[:2]) == moves[words.split()[1]]


def test_a_taxi_in_the_rain_is_not_said_to_have_driven_where_it_steered():
    _, domain, step = next(random_play("taxi", 1, is_rainy=True))
    assert deed(domain, replace(step, action=0, unavailable=())) == "steered south"


def test_blackjack_facts_are_true_of_the_cards():
    for simulator, domain, step in random_play("blackjack", 1000):
        table = simulator.world.base
        total, dealer, ace = (domain.fact(f, step.state, step.scene)[1] for f in range(3))
        soft = 1 in table.player and sum(table.player) <= 11
        assert int(total) == sum(table.player) + 10 * soft
        assert dealer.split()[1] == str(table.dealer[0]).replace(
            "1", "ace", int(table.dealer[0] == 1)
        )
        assert ace.startswith("soft") == soft


@pytest.mark.parametrize(("value", "words"), [(-2.5e-5, "almost 0"), (0.25, "0.25 m")])
def test_no_fact_has_an_exponent(value, words):
    features = Feature.between("gap", -1, 1, "m"), Feature.between("leak", -1e-4, 1e-4)
    domain, state = Domain("", features, ()), np.array([value, -2.5e-5])
    assert [domain.fact(f, state, Scene())[1] for f in (0, 1)] == [words, "-0.000025"]


@pytest.mark.parametrize(
    ("names", "symbols"),
    [
        (["Nothing", "Left engine", "Main engine", "Right engine"], ["N", "L", "M", "R"]),
        (["Push left", "Coast", "Push right"], ["L", "C", "R"]),
        (["Open vent", "Open valve"], ["0", "1"]),
        ([f"Action {n}" for n in range(500)], [str(n) for n in range(500)]),
    ],
)
def test_every_action_has_a_symbol_of_its_own(names, symbols):
    domain = Domain("", (), tuple(map(ActionWords, names)))
    assert [domain.symbol(action) for action in range(len(names))] == symbols
