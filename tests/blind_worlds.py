"""Environments that cannot render, as most people's own cannot, and agents for them."""

import gymnasium as gym
import numpy as np

MOVES = 0.08 * np.array([[0, 1], [0, -1], [1, 0], [-1, 0]])


class Buggy(gym.Env):
    """It drives to a beacon, and there is a pit in the middle of the yard."""

    action_space, observation_space = gym.spaces.Discrete(4), gym.spaces.Box(-2, 2, (4,))

    def observe(self):
        return np.array([self.x, self.y, self.beacon_x, self.beacon_y], "f")

    def distance(self):
        return float(np.hypot(self.beacon_x - self.x, self.beacon_y - self.y))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.y = self.np_random.uniform([-0.9, -0.9], [-0.6, 0.9])
        self.beacon_x, self.beacon_y = self.np_random.uniform([0.6, -0.9], [0.9, 0.9])
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        before, self.steps = self.distance(), self.steps + 1
        self.x, self.y = [self.x, self.y] + MOVES[action]
        arrived, fell = self.distance() < 0.1, bool(np.hypot(self.x, self.y) < 0.15)
        progress, fuel = 5 * (before - self.distance()), 0.1
        reward = progress - fuel
        if arrived:
            reward += 3
        if fell:
            reward -= 3
        info = {"is_success": arrived, "distance": self.distance()}
        return self.observe(), reward, arrived or fell, self.steps >= 60, info


def straight_on(rows):
    """It never looks out for the pit."""
    return (rows[:, 2:] - rows[:, :2]) @ MOVES.T


class Plant(gym.Env):
    """Many drifting sensors, of which three matter."""

    action_space = gym.spaces.Discrete(3)

    def __init__(self, sensors=150, steps=300):
        self.observation_space, self.length = gym.spaces.Box(-5, 5, (sensors,)), steps

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.levels, self.steps = self.np_random.normal(size=self.observation_space.shape), 0
        return self.levels.astype("f"), {}

    def step(self, action):
        self.levels = 0.97 * self.levels + self.np_random.normal(0, 0.2, len(self.levels))
        self.levels[77] += 0.1 * (action - 1)
        self.steps += 1
        error, effort = abs(self.levels[77]), 0.1 * (action != 1)
        return self.levels.astype("f"), 1 - error - effort, False, self.steps >= self.length, {}


def operator(rows):
    lean = rows[:, 77] + 0.6 * rows[:, 120] - 0.4 * rows[:, 9]
    return np.c_[lean, np.full(len(rows), 0.4), -lean]


def squashed(observation):
    """A Pendulum actor's output, before it is mapped to the torque's range."""
    return np.tanh(-4 * observation[..., 1:2] - observation[..., 2:3])
