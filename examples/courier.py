"""A drone must carry a parcel to a pad, and stay over its field. Its reward has one mistake.

`python courier.py` trains an agent into courier.zip. docs/check.md finds the mistake and mends it.
"""

from enum import IntEnum

import gymnasium as gym
import numpy as np


class Move(IntEnum):
    NORTH = 0
    EAST = 1
    SOUTH = 2
    WEST = 3


class Courier(gym.Env):
    action_space = gym.spaces.Discrete(len(Move))
    observation_space = gym.spaces.Box(-2, 2, (4,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.y, self.pad_x, self.pad_y = self.np_random.uniform(-0.8, 0.8, 4)
        self.seconds = 0
        return self.observe(), {}

    def observe(self):
        east_to_pad, north_to_pad = self.pad_x - self.x, self.pad_y - self.y
        return np.array([self.x, self.y, east_to_pad, north_to_pad], np.float32)

    def distance(self):
        return float(np.hypot(self.pad_x - self.x, self.pad_y - self.y))

    def step(self, action):
        before = self.distance()
        self.x += 0.1 * (int(action == Move.EAST) - int(action == Move.WEST))
        self.y += 0.1 * (int(action == Move.NORTH) - int(action == Move.SOUTH))
        self.seconds += 1
        delivered, lost = self.distance() < 0.1, max(abs(self.x), abs(self.y)) > 1

        approach = 10 * max(0, before - self.distance())
        battery = 0.05
        reward = approach - battery
        if delivered:
            reward += 3
        elif lost:
            reward -= 3
        return self.observe(), reward, bool(delivered or lost), self.seconds >= 80, {}


if __name__ == "__main__":
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    settings = {"n_steps": 128, "batch_size": 256, "learning_rate": 2e-3, "seed": 0}
    PPO("MlpPolicy", make_vec_env(Courier, 16), **settings).learn(60_000).save("courier")
