"""With no description, names come from the environment's own code, and must be true."""

from enum import Enum, IntEnum

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.classic_control import CartPoleEnv

from butfor.core.environments.plain.description_file import write_description
from butfor.core.environments.spec import spec_for
from butfor.core.errors import ButforError
from butfor.core.steps import Scene


class Gear(IntEnum):
    REVERSE, HOLD, FULL_AHEAD = range(3)


class Weather(Enum):
    SUN, RAIN, SNOW = range(3)


class Boat(gym.Env):
    action_space = spaces.Discrete(3)

    def __init__(self):
        self.reset(seed=0)
        self.observation_space = spaces.Box(-np.inf, np.inf, np.shape(self.observe()))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.top_speed, self.heading = self.np_random.uniform(1, 2, 3)
        self.goal, self.weather = self.np_random.uniform(-1, 1, 2), Weather.SUN
        return self.observe(), {}

    def move(self, action):
        self.x += 0.1 * (action == Gear.FULL_AHEAD) + 0.01 * (self.weather == Weather.RAIN)

    def step(self, action):
        self.move(action)
        return self.observe(), 0.0, False, False, {}

    def distance(self):
        return float(np.linalg.norm(self.goal))

    def observe(self):
        return np.array([self.x, self.top_speed], np.float32)


class Starred(Boat):
    def observe(self):
        return np.array([*self.goal, *(self.goal - self.x), self.distance(), self.x / 10])


class Joined(Boat):
    def observe(self):
        angle = [np.cos(self.heading), np.sin(self.heading)]
        obs = np.concatenate([super().observe(), angle, self.goal]).astype("f")
        return np.append(obs, 1.0)


class Filled(Boat):
    def observe(self):
        obs = np.zeros(4)
        obs[1:3] = self.goal
        obs[0] = self.x
        return obs


class Scaled(Boat):
    def observe(self):
        return super().observe() / 5


class Swapped(Boat):
    def observe(self):
        obs = np.array([self.x, self.top_speed, self.heading])
        obs[[0, 1]] = obs[[1, 0]]
        return obs


class Noisy(Boat):
    def observe(self):
        return np.array([self.x + self.np_random.normal(), self.heading])


class Keyed(Boat):
    def __init__(self):
        pair, one = spaces.Box(-9, 9, (2,)), spaces.Box(-9, 9, (1,))
        self.observation_space = spaces.Dict({"own": pair, "target": pair, "aim": one})

    def observe(self):
        return {"own": super().observe(), "target": self.goal, "aim": np.array([self.heading])}


class Stepping(Boat):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward - 1, *rest


class Steered(Boat):
    action_space = spaces.Box(-1, 1, (2,))

    def move(self, action):
        throttle, rudder = action
        self.x, self.heading = self.x + throttle, self.heading + rudder


class Unrelated(Boat):
    def move(self, action):
        self.x += action * (self.weather == Weather.SUN)


class Trading(Boat):
    BUY, SELL = 1, 2

    def move(self, action):
        self.x += (action == self.BUY) - (action == self.SELL)


class Ordering(Boat):
    ORDER_SIZES = (0, 5, 20)

    def move(self, action):
        self.x += self.ORDER_SIZES[int(action)]


class Roving(Boat):
    MOVES = np.array([[0, 0], [0, -1], [1, 0]]) * 0.08

    def move(self, action):
        self.goal = self.goal - self.MOVES[action]

    def observe(self):
        self.position, turn = np.sqrt([self.x, self.heading]), 2 * np.pi * self.x / 24
        return np.array([*self.position, *(self.goal - self.position), np.sin(turn), np.cos(turn)])


class Commented(Boat):
    def move(self, action):
        if action == 0:  # turn back
            self.x -= 1
        elif action == 1:  # this is only here because of the tide
            self.x += 1


class Listed(Unrelated):
    ACTION_NAMES = ("moor", "drift", "row_hard")


class Forced(Boat):
    action_space = spaces.Box(-1, 1, (1,))

    def move(self, action):
        force = 10 * float(np.clip(action[0], -1, 1))
        self.x = self.x + force


class Heavier(CartPoleEnv):
    pass


def domain_of(env, **more):
    simulator = spec_for(env, **more).start()
    rows = []
    for seed in range(4):
        simulator.reset(seed)
        rows.append(simulator.world.observation)
    return simulator.observer.domain(np.array(rows))


def names(domain):
    return [feature.name for feature in domain.features]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (Boat, "x; top speed"),
        (Stepping, "x; top speed"),
        (Starred, "goal[0]; goal[1]; (goal - x)[0]; (goal - x)[1]; distance; scaled x"),
        (Joined, "x; top speed; heading cosine; heading sine; goal[0]; goal[1]; observation[6]"),
        (Filled, "x; goal[0]; goal[1]; observation[3]"),
        (Scaled, "scaled x; scaled top speed"),
        (Swapped, "observation[0]; observation[1]; heading"),
        (Noisy, "observation[0]; heading"),
        (Keyed, "aim; own x; own top speed; target[0]; target[1]"),
        (Roving, "position x; position y; x offset to goal; y offset to goal; x sine; x cosine"),
        (Heavier, "x; x dot; theta; theta dot"),
    ],
)
def test_features_are_named_as_the_code_names_them(kind, expected):
    assert names(domain_of(kind())) == expected.split("; ")


def test_a_class_will_do_and_a_lone_action_needs_no_number():
    class Lone(Boat):
        action_space = spaces.Box(-1, 1, (1,))

        def move(self, action):
            self.x += action[0]

    domain = domain_of(Lone)
    assert (domain.did((-1.0,)), domain.action_name((-1.0,))) == (
        "set the action to -1.00",
        "Action -1.00",
    )


def test_names_survive_wrappers_and_an_angle_is_one_fact():
    assert names(domain_of(Boat(), frames=2))[::2] == ["x, 1 step ago", "x"]
    domain = domain_of(Joined())
    assert domain.fact(2, np.array([0, 0, 0, 1, 0, 0, 0]), Scene()) == ("heading angle", "90°")


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (Boat, ["Reverse", "Hold", "Full ahead"]),
        (Steered, ["Throttle", "Rudder"]),
        (Trading, ["Action 0", "Buy", "Sell"]),
        (Ordering, ["Order size 0", "Order size 5", "Order size 20"]),
        (Roving, ["No move", "Move -y", "Move +x"]),
        (Commented, ["Turn back", "Action 1", "Action 2"]),
        (Listed, ["Moor", "Drift", "Row hard"]),
        (Forced, ["Force action"]),
        (Unrelated, ["Action 0", "Action 1", "Action 2"]),
    ],
)
def test_actions_are_named_only_by_what_they_meet(kind, expected):
    assert [action.name for action in domain_of(kind()).actions] == expected


@pytest.mark.parametrize(
    ("env", "frames"), [(Boat, 1), (Boat, 2), (Keyed, 1), ("FrozenLake-v1", 1)]
)
def test_new_names_come_back_from_their_file(env, frames, tmp_path):
    env, path = env if isinstance(env, str) else env(), tmp_path / "names.toml"
    before = domain_of(env, frames=frames)
    last = len(before.features) - 1
    write_description(before, path, {last: 'ψ "new"'}, {0: "Back"})
    after = domain_of(env, frames=frames, description=path)
    assert (names(after)[last], names(after)[0]) == ('ψ "new"', names(before)[0])
    assert [action.name for action in after.actions[:2]] == ["Back", before.actions[1].name]
    assert not spec_for(env, description=path).start().warnings
    with pytest.raises(ButforError, match="already exists"):
        write_description(before, path)
    with pytest.raises(ButforError, match="name of its own"):
        write_description(before, path, actions={0: before.actions[1].name}, overwrite=True)
