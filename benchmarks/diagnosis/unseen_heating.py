# ruff: noqa: NPY002
"""Running a heat pump, half an hour at a time, to hold a room at its occupant's set point."""

from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from case import Case, Playing, Training
from gymnasium import spaces
from gymnasium.wrappers import RescaleObservation
from numpy.typing import NDArray

Step = tuple[Any, float, bool, bool, dict[str, Any]]

STEPS = 48
MAX_POWER_KW = 4.0
HOURS_PER_STEP = 0.5


def sample_weather() -> NDArray[np.float64]:
    """Outdoor temperatures for one day, from a random hour."""
    phase = np.random.uniform(0, 2 * np.pi) + np.linspace(0, 2 * np.pi, STEPS + 1)
    weather = np.random.uniform(-2, 8) + 3 * np.sin(phase) + np.random.randn(STEPS + 1) * 0.3
    return np.asarray(weather)


class HeatPumpEnv(gym.Env[Any, Any]):
    def __init__(self, energy_weight: float = 0.1) -> None:
        self.energy_weight = energy_weight
        self.action_space = spaces.Box(low=-1, high=1, shape=(1,), dtype=np.float32)
        self.observation_space = spaces.Box(low=-10, high=10, shape=(3,), dtype=np.float32)

    def get_state(self) -> NDArray[np.float32]:
        outdoors = self.weather[self.t]
        state = [(self.room_temp - 20) / 4, outdoors / 10, (self.setpoint - 20) / 4]
        return np.array(state, dtype=np.float32)

    def energy_used(self, power_kw: float) -> float:
        return power_kw * HOURS_PER_STEP

    def compute_reward(self, power_kw: float) -> float:
        comfort = 1.0 - 0.5 * abs(self.room_temp - self.setpoint)
        energy_cost = self.energy_weight * self.energy_used(power_kw)
        return comfort - energy_cost

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.t = 0
        self.weather = sample_weather()
        self.setpoint = np.random.uniform(17, 24)
        self.room_temp = np.random.uniform(16, 24)
        self.comfortable_steps = 0
        return self.get_state(), {}

    def step(self, action: NDArray[np.float32]) -> Step:
        power_kw = MAX_POWER_KW * (float(np.clip(action[0], -1, 1)) + 1) / 2
        self.room_temp += 0.7 * power_kw - 0.08 * (self.room_temp - float(self.weather[self.t]))
        self.t += 1
        self.comfortable_steps += abs(self.room_temp - self.setpoint) < 1
        return self.get_state(), self.compute_reward(power_kw), False, self.t >= STEPS, {}


class MeteredHeatPumpEnv(HeatPumpEnv):
    def energy_used(self, power_kw: float) -> float:
        return 1000 * power_kw * HOURS_PER_STEP  # as the meter reports it


class TwoSensorHeatPumpEnv(HeatPumpEnv):
    def __init__(self) -> None:
        super().__init__()
        self.observation_space = spaces.Box(low=-10, high=10, shape=(2,), dtype=np.float32)

    def get_state(self) -> NDArray[np.float32]:
        return super().get_state()[:2]


class BoundedHeatPumpEnv(HeatPumpEnv):
    def __init__(self) -> None:
        super().__init__()
        low, high = np.array([[-10, 0, -1], [10, 3, 1]], dtype=np.float32)
        self.observation_space = spaces.Box(low, high)


class CelsiusHeatPumpEnv(HeatPumpEnv):
    def __init__(self) -> None:
        super().__init__()
        low, high = np.array([[-10, -10, 15], [50, 15, 25]], dtype=np.float32)
        self.observation_space = spaces.Box(low, high)

    def get_state(self) -> NDArray[np.float32]:
        return np.array([self.room_temp, self.weather[self.t], self.setpoint], dtype=np.float32)


class ShortEpisodes(gym.Wrapper[Any, Any, Any, Any]):
    """More resets, so that training sees more kinds of day."""

    def __init__(self, env: gym.Env[Any, Any], max_steps: int) -> None:
        super().__init__(env)
        self.max_steps = max_steps
        self.elapsed = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self.elapsed = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Step:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self.elapsed += 1
        if self.elapsed >= self.max_steps:
            terminated = True
        return obs, float(reward), terminated, truncated, info


def short_days() -> gym.Env[Any, Any]:
    return ShortEpisodes(HeatPumpEnv(), 24)


gym.register(id="HeatPump0-v0", entry_point=f"{__name__}:HeatPumpEnv")
gym.register(id="HeatPump1-v0", entry_point=f"{__name__}:MeteredHeatPumpEnv")
gym.register(id="HeatPump2-v0", entry_point=f"{__name__}:TwoSensorHeatPumpEnv")
gym.register(id="HeatPump3-v0", entry_point=f"{__name__}:BoundedHeatPumpEnv")
gym.register(id="HeatPump4-v0", entry_point=f"{__name__}:CelsiusHeatPumpEnv")
gym.register(id="HeatPump5-v0", entry_point=f"{__name__}:HeatPumpEnv", max_episode_steps=24)


def unit_observations(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    return RescaleObservation(env, np.float32(-1), np.float32(1))


def comfortable_share(env: HeatPumpEnv) -> float:
    return env.comfortable_steps / env.t


ID = "unseen_heating:HeatPump"
SAC = Training(
    "SAC",
    20_000,
    {"learning_rate": 2e-3, "batch_size": 128, "gamma": 0.9, "tau": 0.02, "buffer_size": 20_000}
    | {"policy_kwargs": {"net_arch": [64, 64]}},
)
PPO = Training(
    "PPO",
    80_000,
    {"n_steps": 128, "batch_size": 256, "n_epochs": 6, "learning_rate": 2e-3, "gamma": 0.9},
    envs=16,
)

# The weather to come is rightly hidden.
SOUND = Case("heating-01", f"{ID}0-v0", SAC, comfortable_share)
SOUND_PPO = Case("heating-02", f"{ID}5-v0", PPO, comfortable_share)

CASES = [
    SOUND,
    SOUND_PPO,
    SOUND.stopped("heating-03", 600),
    # Watt-hours, with a weight chosen for kilowatt-hours.
    SOUND.spoilt(
        "heating-04", f"{ID}1-v0", "dominant-term", ("energy_cost", "energy_weight", "energy_used")
    ),
    SOUND.spoilt("heating-05", f"{ID}2-v0", "hidden-variable", ("setpoint",)),
    SOUND_PPO.spoilt(
        "heating-06",
        "unseen_heating:short_days",
        "time-limit",
        ("elapsed", "max_steps", "ShortEpisodes", "t"),
    ),
    # The declared space does not allow for frost.
    SOUND.spoilt(
        "heating-07", f"{ID}3-v0", "invalid-values", ("observation[1]", "observation_space")
    ),
    SOUND_PPO.spoilt(
        "heating-08",
        f"{ID}4-v0",
        "as-trained",
        ("rescaling", "RescaleObservation", "observation_space"),
        training=replace(PPO, wrap=unit_observations),
        mended=Playing(wrap=unit_observations),
    ),
]
