"""Agents with known weights, and small environments, for sweeps."""

import os
import random
from types import SimpleNamespace

import gymnasium as gym
import numpy as np

GOOD, FAIR, BAD = (0.1, 0.5, 10, 2), (0, 0, 1, 0), (1, 0, 0, 0)
SHARED = SimpleNamespace(push=1.0)


def save_linear(path, weights, steps=0, normalized=False):
    """A CartPole PPO that pushes right where `weights` times the observation is positive."""
    import torch
    from stable_baselines3 import PPO

    model = PPO("MlpPolicy", "CartPole-v1", policy_kwargs={"net_arch": []}, device="cpu")
    with torch.no_grad():
        model.policy.action_net.weight[:] = torch.tensor([[0, 0, 0, 0], weights])
    model.num_timesteps = steps
    model._last_original_obs = np.ones((1, 4)) if normalized else None  # as behind VecNormalize
    model.save(path)


def save_run(folder, weights):
    folder.mkdir()
    for number, one in enumerate(weights, 1):
        save_linear(folder / f"model_{number * 5000}_steps.zip", one, number * 5000)
    return folder


def linear(weights):
    return lambda observation: int(np.float32(weights) @ observation > 0)


def plain_returns(make, policy, seeds):
    totals = []
    for seed in seeds:
        random.seed(seed)
        env, total, ended = make(), 0.0, False
        observation = env.reset(seed=seed)[0]
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(policy(observation))
            total, ended = total + reward, terminated or truncated
        totals.append(total)
    return totals


class Drift(gym.Env):
    """Keep near 0. The second number is a decoy, and the wind comes from the global generator."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), float)
    action_space = gym.spaces.Discrete(2)
    effort = 0.1

    def __init__(self, wind=0.3, length=15, breaks=False):
        self.wind, self.length, self.breaks, self.unused = wind, length, breaks, 1.0
        self.gust, self.settings = 2 * self.wind, SHARED

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = random.uniform(-1, 1) if self.wind else 0.5, 0
        return np.array([self.place, 0.0]), {}

    def step(self, action):
        if self.breaks == 2:
            os._exit(3)
        if self.breaks:
            raise RuntimeError("the mast broke")
        self.place += 0.3 * self.settings.push * (2 * action - 1) + random.gauss(0, self.wind)
        self.steps += 1
        reward = 1 - abs(self.place) - self.effort
        decoy = random.random() if self.wind else 0.0
        return np.array([self.place, decoy]), reward, False, self.steps == self.length, {}


gym.register("Drift-v0", Drift)


def steer(observation):
    return int(observation[0] < 0)
