"""The words that give an action its point are true of the simulator."""

import re
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from toys import answer, built_in, shown, started

from butfor import Feature
from butfor.core.environments.alternatives import round_edits
from butfor.core.environments.narration import narrator_for
from butfor.core.environments.registry import part_for
from butfor.core.environments.rendering import CannotDraw
from butfor.core.environments.spec import EnvSpec
from butfor.core.explain.causes import cause_space
from butfor.core.families.classic.cart_pole import CartPole
from butfor.core.families.classic.game import Game, leaning, moving
from butfor.core.families.highway.traffic import Car, setting
from butfor.core.families.outlines import centre
from butfor.core.families.robots.hopper import Hopper, heel_and_toe
from butfor.core.families.robots.limbs import bend
from butfor.core.families.taxi.routes import Trip
from butfor.core.present import motors


@pytest.mark.parametrize(
    ("name", "actions", "idle", "speed"),
    [
        ("MountainCar", [0, 2], 1, 1),
        ("Acrobot", [0, 2], 1, 3),
        ("Pendulum", [(-1.0,), (1.0,)], (0.0,), 1),
    ],
)
def test_a_swing_is_built_up_only_by_a_push_along_it(name, actions, idle, speed):
    base = gym.make(f"{name}-v{int(name != 'MountainCar')}").unwrapped
    base.reset(seed=0)
    base.dt, luck, said = 1e-3, np.random.default_rng(0), set()
    for action in actions * 50:
        start = luck.uniform(-1, 1, len(base.state)) * ([0.4, 0.06] if name == "MountainCar" else 3)
        after = []
        for taken in (action, idle):
            base.state = start.copy()
            seen = (
                start
                if name == "MountainCar"
                else base._get_ob()
                if speed == 3
                else base._get_obs()
            )
            base.step(taken)
            after.append(base.state[speed])
        words = part_for(Game, name)().effect(seen, action)
        said.add(words)
        if "swing" in words:
            assert ("building" in words) == ((after[0] - after[1]) * start[speed] > 0)
        elif words:
            assert (after[0] - after[1]) * start[0] < 0
    assert {"building up the swing", "braking the swing"} <= said


@pytest.mark.parametrize(
    ("name", "state", "action"),
    [("MountainCar", [0.4, 0.023], 2), ("Pendulum", [0.91, -0.41, 1.1], (0.8,))],
)
def test_no_swing_is_built_up_on_the_last_climb(name, state, action):
    assert part_for(Game, name)().effect(np.array(state), action) == ""


@pytest.mark.parametrize(
    ("fall", "words"),
    [
        (-0.2, "only 1.5 m/s; at 3 m/s, it would have fired"),
        (-0.4, "3 m/s; at 2 m/s, it would"),
    ],
)
def test_a_speed_is_given_with_the_speed_that_would_undo_the_choice(fall, words):
    setup, simulator = started("LunarLander-v3", lambda seen: 2 if seen[3] < -0.3 else 1)
    said = answer(setup, shown(setup, simulator, [0, 1, 0, fall, 0, 0, 0, 0]))
    assert f"because the lander is falling at {words}" in said.headline


def test_a_side_engine_counters_what_it_is_said_to():
    env, said = gym.make("LunarLander-v3"), set()
    for seed, action in np.ndindex(12, 4):
        after = []
        for taken in (action, 0):
            env.reset(seed=seed)
            state = [env.step(1 + 2 * (seed % 2))[0] for _ in range(seed)] or [env.step(0)[0]]
            after.append(env.step(taken)[0])
        if words := part_for(Game, "LunarLander")().effect(state[-1], action):
            motion = words.split()[-1]
            now, pushed = {"fall": (3, 3), "drift": (2, 2), "spin": (5, 5), "lean": (4, 5)}[motion]
            assert state[-1][now] * (after[0] - after[1])[pushed] < 0
            said.add(motion)
    assert {"fall", "drift", "spin"} <= said


def test_the_shortest_routes_are_those_of_the_optimal_taxi():
    setup, simulator = built_in("taxi")
    base, values = simulator.world.base, np.zeros(500)
    _, to, reward, ends = np.array([[base.P[s][a][0] for a in range(6)] for s in range(500)]).T
    for _ in range(40):
        worth = reward + 0.9 * values[to.astype(int)] * (1 - ends)
        values = worth.max(axis=0)
    for number in range(500):
        state = np.array([*base.decode(number)])
        if state[2] != state[3]:
            best = np.flatnonzero(worth[:, number] > values[number] - 1e-9)
            assert Trip.of(state).best_actions == best.tolist()
            if state[2] == 4:  # each move costs 1, and the drop-off pays 20
                assert values[number] == pytest.approx(30 * 0.9 ** Trip.of(state).length - 10)
    said = answer(setup, shown(setup, simulator, [3, 3, 4, 2]))
    assert said.headline == (
        "Drove north, on the way round a wall to the destination, mainly because a wall in this "
        "row blocks the way west; with the taxi in the middle row, it would have driven west."
    )
    space = cause_space(setup.domain, said.step)
    assert space.contrast((0,), np.array([2, 3, 4, 2])).aside == " (clear of the wall)"


def test_blackjack_gives_the_nearest_sum_at_which_the_policy_differs():
    setup, simulator = started("blackjack", lambda hand: int(hand[0] < 17 and hand[0] != 5))
    said = answer(setup, shown(setup, simulator, [20, 6, 0]))
    assert said.headline.endswith("its sum is 20; at 16, it would have chosen to hit.")
    assert "92% of cards would bust it" in said.headline  # all but the ace
    for hand, other in (([8, 6, 0], 5), ([13, 6, 1], 17)):
        assert f"; at {other}, it" in answer(setup, shown(setup, simulator, hand)).headline


def test_only_what_bears_on_the_choice_is_given_as_a_reason():
    setup, simulator = built_in("blackjack")
    told = narrator_for(setup.domain, shown(setup, simulator, [17, 10, 0]))
    assert told.in_short((0, 2)) == "it holds hard 17"
    assert told.in_short((0, 1)) == "it holds hard 17 against a 10"
    setup, simulator = built_in("taxi")
    told = narrator_for(setup.domain, shown(setup, simulator, [1, 0, 4, 3]))  # east is as short
    assert told.in_short((0,)) == "the taxi is 3 rows north of the destination"


def test_a_wall_that_is_not_beside_the_taxi_is_further_off():
    setup, simulator = built_in("taxi")
    for column, words in ((3, "further west"), (2, "to its west")):
        space = cause_space(setup.domain, shown(setup, simulator, [2, column, 4, 0]))
        assert space.contrast((0,), np.array([1, column, 4, 0])).aside == f" (with a wall {words})"


@pytest.mark.parametrize(
    ("scale", "then", "now", "words"),
    [
        (moving("it"), -5, -2, ("moving left faster", "")),
        (moving("it"), -5, 9, ("moving left at 5 m/s", "right at 9 m/s")),
        (bend("it"), -1.05, -0.85, ("bent further back", "")),
        (CartPole.scales[0], -1, -2, ("nearer to centre", "")),
        (leaning("it"), *np.radians([-5, 2]), ("leaning 5° left", "2° right")),
    ],
)
def test_a_change_is_said_before_its_numbers(scale, then, now, words):
    assert scale(then).instead_of(scale(now))[1:3] == words


def test_the_hopper_is_in_the_air_only_when_nothing_touches_the_floor():
    env, said = gym.make("Hopper-v5"), set()
    env.action_space.seed(0)
    base, state = env.unwrapped, env.reset(seed=0)[0]
    for step in range(600):
        state, _, ended, *_ = env.step(env.action_space.sample())
        import mujoco

        mujoco.mj_forward(base.model, base.data)
        foot = base.data.geom("foot_geom")
        reach = abs(foot.xmat[8]) * base.model.geom("foot_geom").size[1]
        assert heel_and_toe(state).min() == pytest.approx(foot.xpos[2] - reach - 0.06, abs=2e-3)
        said.add(moment := Hopper().moment(state))
        assert not ("in the air" in moment and base.data.ncon)
        if ended:
            env.reset(seed=step)
    assert {"while pushing off", "while landing", "in the air on the way down"} <= said


def test_an_example_says_when_its_action_is_no_better():
    setup, simulator = built_in("taxi")
    told = narrator_for(setup.domain, replace(shown(setup, simulator, [2, 2, 0, 1]), action=3))
    assert told.drawback(np.array([2, 1, 0, 1]), 1) == "both ways are equally short"
    assert told.drawback(np.array([2, 1, 0, 1]), 0) == "that is off the shortest way"
    assert told.drawback(np.array([2, 0, 0, 1]), 1) == ""
    setup, simulator = built_in("blackjack", "reckless")
    said = answer(setup, shown(setup, simulator, [19, 6, 0]))
    assert said.but_for.endswith("chosen to hit, though that is the worse play there.")


@pytest.mark.parametrize(("bias", "is_tie"), [(0.01, True), (1.0, False)])
def test_a_near_tie_leads_the_headline(bias, is_tie):
    def chances(rows):
        lead = (
            bias + np.asarray(rows)[..., :1] + 3 * np.asarray(rows)[..., 1:].sum(-1, keepdims=True)
        )
        return np.concatenate([1 / (1 + np.exp(-lead)), 1 / (1 + np.exp(lead))], axis=-1)

    setup, simulator = started("CartPole-v1", chances)
    headline = answer(setup, shown(setup, simulator, [0, 0, 0, 0])).headline
    tie = "A near-tie between Push left and Push right (0.502 against 0.498): any of 4 causes"
    assert headline.startswith(tie) == is_tie


def test_a_count_is_changed_only_to_values_that_occur():
    visited = np.resize([0, 0.125, 0.25, 0.375], 100)
    edits = round_edits(Feature.between("queue", 0, 1), 0, np.array([0.25]), visited)
    assert edits.states.ravel().tolist() == [0, 0.125, 0.375]


def test_a_manoeuvre_is_set_among_the_cars_in_its_lanes():
    cars = [Car(1, "car A", 2.0, 1), Car(2, "car B", 20.0, 0), Car(3, "car C", 60.0, 0)]
    assert setting("Lane left", cars, ()) == "out from behind car B (20 m ahead)"
    assert setting("Lane right", cars, ()) == "with car A alongside in that lane"
    assert setting("Idle", cars, ()) == "following car B (20 m ahead)"


def test_a_walker_gets_two_facts_and_one_motor():
    def stiff(observation):
        return np.tanh(observation[[4, 6, 9, 11]] * [1, 2, 3, 4] - observation[[6, 9, 11, 4]])

    setup, simulator = started("BipedalWalker-v3", stiff, survey=40)
    step = setup.rollout(simulator).start(0).decide(setup.domain, simulator.observer.scene())
    said = answer(setup, step, samples=60)
    assert said.headline.count("°") in (1, 2, 3)
    motor = " ".join(said.headline.split()[1:4])
    assert float(re.search(r"at (\d+)% power", said.headline)[1]) >= 49 * max(map(abs, step.action))
    assert motor in said.but_for.partition("it would have")[2]


def test_only_the_motor_that_changes_is_said():
    setup, simulator = started("BipedalWalker-v3", lambda observation: np.zeros(4), survey=3)
    step = setup.rollout(simulator).start(0).decide(setup.domain, simulator.observer.scene())
    step = replace(step, action=(1.0, -0.8, 0.3, 0.0))
    for action, words in (
        ((1, 0.4, 0.3, 0), "pushed the light knee forward instead (40%)"),
        ((1, -0.8, 0.9, 0), "pushed the dark hip forward harder (90%)"),
    ):
        assert motors.change(setup.domain, step, np.array(action), 0).done == words


@pytest.mark.parametrize("name", ["BipedalWalker-v3", "Hopper-v5"])
def test_joints_are_marked_on_the_body_however_far_it_has_gone(name):
    simulator = EnvSpec(name).start()
    simulator.reset(0)
    base = simulator.world.base
    if name == "Hopper-v5":
        base.set_state(base.data.qpos + 8 * np.eye(6)[0], base.data.qvel)
    try:
        frame, scene = simulator.world.frame(), simulator.observer.scene()
    except CannotDraw:
        pytest.skip("MuJoCo cannot draw here")
    assert len(scene.regions) >= 4
    for region in scene.regions[1:3]:
        point = centre(region.box)
        x, y = round(point.real), round(point.imag)
        patch = frame[y - 2 : y + 3, x - 2 : x + 3].astype(int)
        assert (patch[..., 0] - patch[..., 1]).max() > 15  # only the limbs are reddish
