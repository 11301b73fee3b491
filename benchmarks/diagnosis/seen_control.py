"""A pump holds a water tower at a high level by day, and at a low one by night.

It has a continuous action, parts that are objects of their own, a reward from one of those, its
own step counter, and no notion of success.
"""

import math
from dataclasses import dataclass, replace

import gymnasium as gym
import numpy as np
from case import Case, Playing, Training


@dataclass
class Pump:
    flow: float  # as a share of the most that it can give
    response: float = 0.5

    def drive(self, demand: float) -> None:
        self.flow += self.response * (demand - self.flow)


@dataclass
class Contract:
    """What the water company pays its operator for half an hour."""

    energy_price: float = 0.1
    wear_price: float = 0.02

    def pay(self, error: float, flow: float, change: float) -> float:
        service = 1.0 - min(abs(error), 2.0)
        energy = self.energy_price * flow
        wear = self.wear_price * abs(change)
        return service - energy - wear


class WaterTower(gym.Env):
    HEIGHT = 5.0  # metres
    action_space = gym.spaces.Box(-1.0, 1.0, (1,), np.float32)
    observation_space = gym.spaces.Box(-1.0, 1.0, (4,), np.float32)

    def __init__(self, contract: Contract | None = None) -> None:
        self.contract = contract or Contract()

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.level = self.np_random.uniform(1.0, 4.0)
        self.hour = self.np_random.integers(48) / 2
        self.pump = Pump(flow=self.np_random.uniform(0.0, 0.6))
        self.errors = []
        self.elapsed = 0
        return self._get_obs(), {}

    def _target(self) -> float:
        return 3.5 if 7 <= self.hour < 21 else 1.5

    def _drawn(self) -> float:
        return self.np_random.uniform(0.3, 0.5)

    def _throttle(self, action) -> float:
        return (float(np.clip(action[0], -1, 1)) + 1) / 2

    def _get_obs(self):
        angle = 2 * math.pi * self.hour / 24
        gauges = [2 * self.level / self.HEIGHT - 1, 2 * self.pump.flow - 1]
        return np.array([*gauges, math.sin(angle), math.cos(angle)], dtype=np.float32)

    def step(self, action):
        before = self.pump.flow
        self.pump.drive(self._throttle(action))
        self.level = min(max(self.level + self.pump.flow - self._drawn(), 0.0), self.HEIGHT)
        self.hour = (self.hour + 0.5) % 24
        self.elapsed += 1
        error = self.level - self._target()
        self.errors.append(abs(error))
        reward = self.contract.pay(error, self.pump.flow, self.pump.flow - before)
        return self._get_obs(), reward, False, self.elapsed >= 72, {}


def dear_energy():
    return WaterTower(Contract(energy_price=10.0))


class GaugesOnly(WaterTower):
    observation_space = gym.spaces.Box(-1.0, 1.0, (2,), np.float32)

    def _get_obs(self):
        return super()._get_obs()[:2]


class WithPressure(WaterTower):
    """Shows the level as its sensor does, in pascals."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (4,), np.float32)

    def _get_obs(self):
        observation = super()._get_obs()
        observation[0] = 101_325 + 9_810 * self.level
        return observation


class SwappedFlags(WaterTower):
    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        return observation, reward, truncated, terminated, info


class InPercent(WaterTower):
    action_space = gym.spaces.Box(0.0, 100.0, (1,), np.float32)

    def _throttle(self, action) -> float:
        return float(np.clip(action[0], 0, 100)) / 100


class WithBursts(WaterTower):
    """Mains burst with no warning. When they will is settled at the start."""

    def reset(self, seed=None, options=None):
        result = super().reset(seed=seed)
        self.bursts = self.np_random.random(73) < 0.08
        return result

    def _drawn(self) -> float:
        return super()._drawn() + 0.7 * self.bursts[self.elapsed]


def rescaled(env):
    return gym.wrappers.RescaleAction(env, np.float32(-1), np.float32(1))


def closeness(tower):
    return -np.mean(tower.errors)


PPO = Training(
    "PPO", 60_000, {"n_steps": 128, "batch_size": 256, "learning_rate": 2e-3, "gamma": 0.9}
)
SAC = Training(
    "SAC",
    16_000,
    {
        "learning_rate": 3e-3,
        "gamma": 0.9,
        "batch_size": 128,
        "policy_kwargs": {"net_arch": [64, 64]},
    },
)
TOWER = Case("tower", "seen_control:WaterTower", PPO, closeness)
TOWER_SAC = replace(TOWER, name="tower-sac", training=SAC)

CASES = [
    TOWER,
    TOWER_SAC,
    TOWER.stopped("tower-undertrained", 2_000),
    replace(TOWER, name="tower-unforeseen-bursts", env="seen_control:WithBursts"),
    TOWER_SAC.spoilt(
        "tower-energy-price",
        "seen_control:dear_energy",
        "dominant-term",
        ("energy", "energy_price"),
    ),
    TOWER_SAC.spoilt(
        "tower-no-time-of-day", "seen_control:GaugesOnly", "hidden-variable", ("hour",)
    ),
    TOWER.spoilt(
        "tower-level-in-pascals",
        "seen_control:WithPressure",
        "input-scale",
        ("observation[0]", "level"),
    ),
    TOWER.spoilt("tower-swapped-flags", "seen_control:SwappedFlags", "time-limit", ("elapsed",)),
    TOWER.spoilt(
        "tower-rescaling-left-off",
        "seen_control:InPercent",
        "as-trained",
        ("RescaleAction", "rescaled"),
        training=replace(PPO, wrap=rescaled),
        mended=Playing(wrap=rescaled),
    ),
]
