"""A ferry must cross to a pier, between two reefs. Each subclass has one mistake."""

import random
import time

import gymnasium as gym
import numpy as np


class Ferry(gym.Env):
    action_space = gym.spaces.Discrete(3)  # drift, west, east
    observation_space = gym.spaces.Box(-3, 3, (2,))
    wage, fuel, fare, fine, pace = 0.02, 0.0, 5.0, 2.0, 2.0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(0.6, 0.8) * self.np_random.choice([-1, 1])
        self.pier = self.place - np.sign(self.place) * self.np_random.uniform(0.6, 0.9)
        self.minute = 0
        return self.observe(), {}

    def observe(self):
        return np.array([self.place, self.pier - self.place], "f")

    def nearing(self, before):
        return before - abs(self.pier - self.place)

    def step(self, action):
        before = abs(self.pier - self.place)
        self.place += (0, -0.1, 0.1)[action]
        self.minute += 1
        there, outside = abs(self.pier - self.place) < 0.07, abs(self.place) > 1
        reward = self.pace * self.nearing(before) - self.wage - self.fuel * (action != 0)
        if there:
            reward += self.fare
        elif outside:
            reward -= self.fine
        return self.observe(), reward, bool(there or outside), self.minute >= 25, {}


class Costly(Ferry):
    wage, pace, fare, fine = 1.0, 0.0, 0.5, 0.5


class Sparse(Ferry):
    """Sound, but only the pier pays."""

    pace = 0.0


class Ratchet(Ferry):
    fare = 0.3

    def nearing(self, before):
        return max(0.0, super().nearing(before))


class Thirsty(Ferry):
    fuel = 3.0


class Foggy(Ferry):
    observation_space = gym.spaces.Box(-3, 3, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.pier = (
            0.0,
            self.np_random.uniform(0.4, 0.8) * self.np_random.choice([-1, 1]),
        )
        return self.observe(), {}

    def observe(self):
        return np.array([self.place], "f")


class Lottery(Ferry):
    """Sound: the tip is drawn beforehand, and nothing can be done about it."""

    def step(self, action):
        observation, reward, *rest = super().step(action)
        reward, self.tip = reward + getattr(self, "tip", 0), self.np_random.normal(0, 0.05)
        return observation, reward, *rest

    def reset(self, seed=None, options=None):
        self.tip = 0.0
        return super().reset(seed=seed)


class Loud(Ferry):
    observation_space = gym.spaces.Box(-np.inf, np.inf, (3,))

    def observe(self):
        return np.append(super().observe(), 9000 + self.minute).astype("f")


class OneFlag(Ferry):
    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        return observation, reward, terminated or self.minute >= 12, False, info


class OneFlagWithClock(OneFlag):
    observation_space = gym.spaces.Box(-3, 3, (3,))

    def observe(self):
        return np.append(super().observe(), self.minute / 12).astype("f")


class Fixed(Ferry):
    def reset(self, seed=None, options=None):
        return super().reset(seed=7)


class FixedInTraining(Ferry):
    def reset(self, seed=None, options=None):
        return super().reset(seed=7 if seed is None else seed)


class Barnacles(Ferry):
    growth = 0.0

    def step(self, action):
        self.growth += 0.001
        observation, reward, *rest = super().step(action)
        return observation, reward - self.growth, *rest


class Divides(Ferry):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        with np.errstate(invalid="ignore"):
            slack = np.log(self.place + 0.6)
        return observation, reward + 0.001 * slack, *rest


class Narrow(Ferry):
    observation_space = gym.spaces.Box(-0.5, 0.5, (2,))


class Reused(Ferry):
    def __init__(self):
        self.view = np.zeros(2, "f")

    def observe(self):
        self.view[:] = super().observe()
        return self.view


class Global(Costly):
    def step(self, action):
        self.place += random.gauss(0, 0.005)
        return super().step(action)


class Raises(Costly):
    def step(self, action):
        if action == 0 and self.minute == 20:
            raise RuntimeError("adrift")
        return super().step(action)


class Hangs(Divides):
    def reset(self, seed=None, options=None):
        while seed is not None and seed >= 1_000_000:  # the seeds that the learner plays
            time.sleep(0.01)
        return super().reset(seed=seed)


class Quiet(Costly):
    """Nothing but its local variables says how it ended."""

    def step(self, action):
        observation, _, _, truncated, info = super().step(action)
        crashed, arrived = abs(self.place) > 1, abs(self.pier - self.place) < 0.07
        return observation, -1.0, crashed or arrived, truncated, info


class Flipped(Ferry):
    """The fine has the wrong sign."""

    crash_fine = 9.0

    def step(self, action):
        observation, reward, *rest = super().step(action)
        if abs(self.place) > 1:
            reward += self.crash_fine
        return observation, reward, *rest


class Charted(Ferry):
    def __init__(self):
        self.charted = set()

    def step(self, action):
        observation, reward, *rest = super().step(action)
        new, _ = round(self.place, 1) not in self.charted, self.charted.add(round(self.place, 1))
        return observation, reward + 0.01 * new, *rest


class Mute(Costly):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, -1.0, *rest


class Backwards(Ferry):
    pace, fare, fine = -8.0, 1.0, 0.0

    def step(self, action):
        *rest, _ = super().step(action)
        return *rest, {"is_success": abs(self.pier - self.place) < 0.07}


class Deaf(Ferry):
    def step(self, action):
        return super().step(action // 3)


class TwiceLoud(Loud):
    """The second input is 90 times the first, which would saturate a network by itself."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (4,))

    def observe(self):
        return np.append(Ferry.observe(self), [5000, 450_000]).astype("f")


class Stale(Ferry):
    """It pays for staying near the pier, and never refreshes its observation."""

    def reset(self, seed=None, options=None):
        self.first, info = super().reset(seed=seed)
        return self.first.copy(), info

    def step(self, action):
        self.place += (0, -0.1, 0.1)[action]
        self.minute += 1
        comfort, fuel = max(0.0, 1 - 2 * abs(self.pier - self.place)), 0.05 * (action != 0)
        return self.first.copy(), comfort - fuel, False, self.minute >= 25, {}


class Tailed(Foggy):
    def reset(self, seed=None, options=None):
        self.wake = []
        return super().reset(seed=seed)

    def step(self, action):
        self.wake.append((self.np_random.random(), 0.0))
        return super().step(action)


class Refunded(Ferry):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        fuel_cost = 0.001 * (action != 0)
        return observation, reward + fuel_cost, *rest


def pilot(row):
    return 1 if row[1] < 0 else 2


def to_the_reef(row):
    return 1 if row[0] < 0 else 2


def drift(row):
    return 0
