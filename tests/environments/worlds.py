"""Wrappers and functions that make environments, as users write them."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers

from butfor.core.agents.agent import Agent
from butfor.core.analysis.what_if import Sandbox
from butfor.core.environments.spec import EnvSpec, spec_for
from butfor.core.environments.wrapping import parse_wrapper
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare

TWO_LANES = {
    "lanes_count": 2,
    "vehicles_count": 6,
    "observation": {"type": "Kinematics", "absolute": True, "normalize": False},
}


class Clock(gym.ObservationWrapper):
    """Puts the share of time that is left in front."""

    def __init__(self, env, steps=200):
        super().__init__(env)
        inner, self.steps = env.observation_space, steps
        low, high = (np.float32([a, *b]) for a, b in ((0, inner.low), (1, inner.high)))
        self.observation_space = spaces.Box(low, high)

    def observation(self, observation):
        left = 1 - self.env.get_wrapper_attr("_elapsed_steps") / self.steps
        return np.float32([left, *observation])


class Squashed(gym.ObservationWrapper):
    """Keeps the space, and changes what every number means."""

    def observation(self, observation):
        return np.tanh(3 * observation)


class Positions(gym.ObservationWrapper):
    """Hides CartPole's velocities."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = spaces.Box(-5, 5, (2,))

    def observation(self, observation):
        return observation[[2, 0]]


class Reversed(gym.ActionWrapper):
    def action(self, action):
        return self.action_space.n - 1 - action


class Pays(gym.RewardWrapper):
    def __init__(self, env, shape=1):
        super().__init__(env)
        self.shape = shape

    def reward(self, reward):
        return np.full(self.shape, reward)


def trained(env, steps=12):
    """Inside a NormalizeObservation that has seen some play, and is frozen."""
    env = wrappers.NormalizeObservation(env)
    env.reset(seed=99)
    env.action_space.seed(99)
    for _ in range(steps):
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
    env.update_running_mean = False
    return env


def short_pole(length=0.2):
    env = gym.make("CartPole-v1")
    env.unwrapped.length = length
    return env


def random_lake():
    from gymnasium.envs.toy_text.frozen_lake import generate_random_map

    return gym.make("FrozenLake-v1", desc=generate_random_map(6))


def returns_nothing():
    gym.make("CartPole-v1")


if "TwoLanes-v0" not in gym.registry:
    highway = "highway_env.envs.highway_env:HighwayEnvFast"
    gym.register("TwoLanes-v0", highway, kwargs={"config": TWO_LANES})
    gym.register("Normed-v0", lambda: wrappers.NormalizeObservation(gym.make("CartPole-v1")))


def spec_of(env, *wrapped, **options):
    if isinstance(env, str):
        return EnvSpec(env, options, wrappers=tuple(map(parse_wrapper, wrapped)))
    return spec_for(env, None, None)


def sensitive(simulator):
    """An agent whose choice depends on every number that it observes."""
    space = simulator.world.env.action_space

    def policy(rows):
        outputs = space.n if isinstance(space, spaces.Discrete) else space.shape[0]
        return np.sin(rows @ np.random.default_rng(0).normal(size=(rows.shape[1], outputs)) * 3)

    return Agent("sensitive", "values" if hasattr(space, "n") else "continuous", policy, "0")


def opened(spec, agent=None, survey=6):
    """A set-up, its simulator, and a sandbox with a second environment, as the window has."""
    simulator = spec.start()
    setup = prepare(Request.of(spec, agent or sensitive(simulator)), simulator, survey)
    return setup, simulator, Sandbox(setup, spec.start())
