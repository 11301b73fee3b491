"""A tug must round a rock and stop at its berth, on one tank of fuel.

It has a registered time limit, its own generator, `is_success`, and the reward summed in `step`.
"""

import gymnasium as gym
import numpy as np
from case import Case, Training
from gymnasium import spaces

THRUSTS = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
TANK = 60  # burns


class Tug(gym.Env):
    time_cost = 0.02
    fuel_price = 0.01
    wreck_cost = 4.0
    mooring_bonus = 10.0

    def __init__(self):
        self.action_space = spaces.Discrete(len(THRUSTS))
        self.observation_space = spaces.Box(-np.inf, np.inf, (9,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        angle = self.np_random.uniform(0, 2 * np.pi)
        self.position = 0.65 * np.array([np.cos(angle), np.sin(angle)])
        self.berth = -0.6 * self.position + self.np_random.uniform(-0.2, 0.2, 2)
        self.rock = self.np_random.uniform(-0.5, 0.5, 2)
        while min(self.distance_to_rock(self.position), self.distance_to_rock(self.berth)) < 0.35:
            self.rock = self.np_random.uniform(-0.5, 0.5, 2)
        self.velocity = self.np_random.uniform(-0.01, 0.01, 2)
        self.fuel = TANK
        self.moored = False
        return self.observe(), {}

    def distance_to_rock(self, point):
        return float(np.linalg.norm(self.rock - point))

    def distance(self):
        return float(np.linalg.norm(self.berth - self.position))

    def observe(self):
        parts = [self.berth - self.position, self.rock - self.position, self.position]
        return np.concatenate([*parts, 10 * self.velocity, [self.fuel / TANK]], dtype=np.float32)

    def approach(self, before):
        return 4 * (before - self.distance())

    def step(self, action):
        before = self.distance()
        burn = int(action != 0 and self.fuel > 0)
        self.fuel -= burn
        self.velocity = 0.92 * self.velocity + 0.025 * burn * THRUSTS[action]
        self.position = self.position + self.velocity
        wrecked = bool(self.distance_to_rock(self.position) < 0.08 or max(abs(self.position)) > 1.2)
        self.moored = bool(self.distance() < 0.2 and np.linalg.norm(self.velocity) < 0.04)

        reward = self.approach(before)
        reward -= self.time_cost
        reward -= self.fuel_price * burn
        if wrecked:
            reward -= self.wreck_cost
        elif self.moored:
            reward += self.mooring_bonus
        return self.observe(), reward, wrecked or self.moored, False, {"is_success": self.moored}


class HurriedTug(Tug):
    time_cost = 2.0


class ThriftyTug(Tug):
    fuel_price = 2.0


class ClosenessTug(Tug):
    def approach(self, before):
        closeness = 1 / (1 + self.distance())
        return closeness


class ChartTug(Tug):
    """Sees where everything is, but not how fast it is going."""

    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Box(-np.inf, np.inf, (7,), np.float32)

    def observe(self):
        parts = [self.berth - self.position, self.rock - self.position, self.position]
        return np.concatenate([*parts, [self.fuel / TANK]], dtype=np.float32)


class LitresTug(Tug):
    def observe(self):
        observation = super().observe()
        observation[8] = 2000 + 100 * self.fuel  # litres, with the reserve
        return observation


class RepeatableTug(Tug):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=42)


class CountingTug(Tug):
    """Counts its own steps, and has one flag for every way of ending."""

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return super().reset(seed=seed)

    def step(self, action):
        observation, reward, done, _, info = super().step(action)
        self.steps += 1
        return observation, reward, done or self.steps >= 60, False, info


def registered(world):
    name = f"Harbour{world.__name__}-v0"
    gym.register(name, entry_point=world, max_episode_steps=80)
    return f"seen_navigation:{name}"


PPO = Training(
    "PPO",
    100_000,
    {
        "n_steps": 128,
        "batch_size": 256,
        "n_epochs": 6,
        "learning_rate": 2e-3,
        "gamma": 0.98,
        "ent_coef": 0.005,
    },
    envs=16,
)
TUG = Case("tug", registered(Tug), PPO, score=lambda tug: tug.moored)

CASES = [
    TUG,
    TUG.stopped("tug-undertrained", 12_000),
    TUG.spoilt(
        "tug-time-cost", registered(HurriedTug), "failing-pays", ("time_cost", "wreck_cost")
    ),
    TUG.spoilt(
        "tug-closeness-pay", registered(ClosenessTug), "stalling-pays", ("closeness", "approach")
    ),
    TUG.spoilt("tug-fuel-price", registered(ThriftyTug), "dominant-term", ("fuel_price", "burn")),
    TUG.spoilt("tug-no-velocity", registered(ChartTug), "hidden-variable", ("velocity",)),
    TUG.spoilt(
        "tug-fuel-in-litres", registered(LitresTug), "input-scale", ("observation[8]", "fuel")
    ),
    TUG.spoilt(
        "tug-constant-seed",
        registered(RepeatableTug),
        "same-episode",
        ("reset", "np_random", "seed"),
        judged_in=TUG.env,
    ),
    TUG.spoilt("tug-one-done-flag", "seen_navigation:CountingTug", "time-limit", ("steps",)),
]
