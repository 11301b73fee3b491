"""Small environments, each with a habit that real ones have."""

# ruff: noqa: NPY002
import random
import time

import gymnasium as gym
import numpy as np

SHARED = np.random.default_rng()


class Raft(gym.Env):
    """Paddle left or right to stay between the banks of a river."""

    observation_space = gym.spaces.Box(-3, 3, (1,))
    action_space = gym.spaces.Discrete(2)
    steps = 30

    def current(self):
        return self.np_random.normal(0, 0.3)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = (options or {}).get("place", self.current()), 0
        return np.float32([self.place]), {}

    def step(self, action):
        self.place += (0.25 if action else -0.25) + self.current()
        self.time += 1
        aground = bool(abs(self.place) > 1)
        info = {"aground": aground, "offset": abs(self.place), "bank": "far" * aground}
        return np.float32([self.place]), 1.0, aground, self.time >= self.steps, info


def _drawing(name, draw, **more):
    return type(name, (Raft,), {"current": draw, "__module__": __name__, **more})


def _torch_draw(_):
    return 0.3 * float(__import__("torch").randn(()))


def _own(self):
    self.rng, self.dice = np.random.default_rng(), random.Random()


FromRandom = _drawing("FromRandom", lambda _: random.gauss(0, 0.3))
FromNumpy = _drawing("FromNumpy", lambda _: np.random.normal(0, 0.3))
FromTorch = _drawing("FromTorch", _torch_draw)
FromModule = _drawing("FromModule", lambda _: SHARED.normal(0, 0.3))
FromOwn = _drawing("FromOwn", lambda s: s.rng.normal(0, 0.2) + s.dice.gauss(0, 0.2), __init__=_own)
FromNew = _drawing(
    "FromNew", lambda _: np.random.default_rng().normal(0, 0.2) + random.Random().gauss(0, 0.2)
)
FromSpace = _drawing("FromSpace", lambda s: float(s.observation_space.sample()[0]) / 6)
FromClock = _drawing("FromClock", lambda _: time.perf_counter() * 1e6 % 0.5 - 0.25)
Still = _drawing("Still", lambda _: 0.0)
Endless = _drawing("Endless", lambda _: 0.0, steps=12_000)


class SeedsItself(Raft):
    def reset(self, seed=None, options=None):
        self.rng = np.random.default_rng(seed)
        return super().reset(options=options)

    def current(self):
        return self.rng.normal(0, 0.3)


class Leaky(Raft):
    def __init__(self):
        self.water, self.trips = 0.0, 0

    def reset(self, seed=None, options=None):
        self.trips += 1
        return super().reset(seed=seed, options=options)

    def current(self):
        self.water += 0.003
        return super().current() + self.water


class Talkative(Raft):
    def step(self, action):
        print("paddling")
        return super().step(action)


class Spoilt(Raft):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, float("inf") if self.time == 3 else reward, *rest


class Docking(Raft):
    """It sets is_success only when that is true."""

    def step(self, action):
        *result, info = super().step(action)
        return *result, {"is_success": True} if self.time == 30 and self.place > 0 else info


def steer(observation):
    return (np.asarray(observation)[..., 0] < 0).astype(int)
