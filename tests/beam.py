"""Worlds that break in ways that an audit must survive. Worker processes can import them."""

import os
import sys
import threading

import gymnasium as gym
import numpy as np


class Beam(gym.Env):
    """Balance on a beam for 12 steps. With the seed `unlucky`, `mishap` happens at step 2."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (1,)), gym.spaces.Discrete(3)

    def __init__(self, mishap="", unlucky=3, shake=0.35, pay=1.0, length=12, **unused):
        self.mishap, self.unlucky, self.shake, self.pay = mishap, unlucky, shake, pay
        self.length, self.given = length, unused

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lean, self.steps, self.doomed = (
            (options or {}).get("lean", 0.1),
            0,
            seed == self.unlucky,
        )
        return np.float32([self.lean]), {}

    def step(self, action):
        if self.doomed and self.steps == 2:
            self.suffer()
        if self.mishap == "no rest" and action == 2:
            raise KeyError("resting")
        self.lean += (-0.3, 0.3, 0)[action] + self.shake * self.np_random.normal()
        self.steps += 1
        fell = bool(abs(self.lean) > 0.9)
        return np.float32([self.lean]), self.pay, fell, self.steps >= self.length, {"fell": fell}

    def suffer(self):
        if self.mishap == "raise":
            raise RuntimeError(f"no data in {__file__} for {self.given}")
        if self.mishap == "interrupt":
            raise KeyboardInterrupt
        if self.mishap == "print":
            print("wobble", flush=True)
        if self.mishap == "exit":
            sys.exit(0)
        if self.mishap == "die":
            os._exit(9)
        if self.mishap == "hang":
            threading.Event().wait()


def upright(rows):
    return (np.asarray(rows)[..., 0] < 0).astype(int)


def always_right(observation):
    return 1
