"""Setting a delivery drone down softly, with a continuous throttle."""

import math
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from case import Case, Playing, Training
from gymnasium.wrappers import RescaleAction, TimeLimit
from numpy.typing import NDArray

G = 9.81
DT = 0.2
SAFE_SPEED = 0.8
CEILING = 12.0

WEIGHTS = {
    "approach": 1.0,
    "energy": 0.02,
    "proximity": 0.0,
    "touchdown": 10.0,
    "crash": 10.0,
}


class Airframe:
    def __init__(self, altitude: float, velocity: float, mass: float) -> None:
        self.altitude, self.velocity, self.mass = altitude, velocity, mass

    def advance(self, thrust: float, gust: float) -> None:
        self.velocity += DT * (thrust / self.mass - G - 0.3 * self.velocity + gust)
        self.altitude += DT * self.velocity


class DroneLanding(gym.Env[Any, Any]):
    low_thrust, high_thrust = 14.0, 25.0  # newtons

    def __init__(self, **weights: float) -> None:
        self.w = WEIGHTS | weights
        self.drone = Airframe(5.0, 0.0, 2.0)
        self.landed = False
        self.action_space = gym.spaces.Box(-1.0, 1.0, (1,))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (len(self.sensors()),))

    def sensors(self) -> list[float]:
        return [self.drone.altitude / 4, self.drone.velocity, 10 * (self.drone.mass - 2)]

    def thrust(self, action: NDArray[np.float32]) -> float:
        return float(np.interp(action[0], [-1, 1], [self.low_thrust, self.high_thrust]))

    def potential(self) -> float:
        """Highest on the ground, and on a descent that slows as the ground nears."""
        altitude = max(0.0, self.drone.altitude)
        return -0.5 * altitude - abs(self.drone.velocity + 0.4 + 0.3 * altitude)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.drone = Airframe(*self.np_random.uniform([3, -2.5, 1.9], [8, 0.5, 2.1]))
        self.landed = False
        return np.array(self.sensors(), dtype=np.float32), {}

    def step(self, action: NDArray[np.float32]) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        thrust, before = self.thrust(action), self.potential()
        self.drone.advance(thrust, self.np_random.normal(0, 0.4))
        down = bool(self.drone.altitude <= 0)
        self.landed = down and bool(abs(self.drone.velocity) < SAFE_SPEED)
        crashed = (down and not self.landed) or bool(self.drone.altitude > CEILING)

        r_approach = self.w["approach"] * (self.potential() - before)
        r_energy = -self.w["energy"] * (thrust / 20) ** 2
        r_proximity = self.w["proximity"] * math.exp(-abs(self.drone.altitude) / 3)
        r_end = self.w["touchdown"] * self.landed - self.w["crash"] * crashed
        reward = float(r_approach + r_energy + r_proximity + r_end)

        observation = np.array(self.sensors(), dtype=np.float32)
        return observation, reward, self.landed or crashed, False, {"is_success": self.landed}


class RangefinderLanding(DroneLanding):
    def sensors(self) -> list[float]:
        return [self.drone.altitude / 4, 10 * (self.drone.mass - 2)]


class BarometerLanding(DroneLanding):
    def sensors(self) -> list[float]:
        pressure = 101_325 * math.exp(-self.drone.altitude / 8400)
        return [pressure, *super().sensors()]


class NewtonLanding(DroneLanding):
    def __init__(self) -> None:
        super().__init__()
        self.action_space = gym.spaces.Box(self.low_thrust, self.high_thrust, (1,))

    def thrust(self, action: NDArray[np.float32]) -> float:
        return float(np.clip(action[0], self.low_thrust, self.high_thrust))


def drone() -> gym.Env[Any, Any]:
    return TimeLimit(DroneLanding(), 100)


def guided_drone() -> gym.Env[Any, Any]:
    return TimeLimit(DroneLanding(proximity=1.0), 100)


def light_drone() -> gym.Env[Any, Any]:
    return TimeLimit(RangefinderLanding(), 100)


def barometer_drone() -> gym.Env[Any, Any]:
    return TimeLimit(BarometerLanding(), 100)


def bench_drone() -> gym.Env[Any, Any]:
    return TimeLimit(NewtonLanding(), 100)


def unit_actions(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    return RescaleAction(env, np.float32(-1), np.float32(1))


def landed(env: DroneLanding) -> float:
    return float(env.landed)


PPO = Training(
    "PPO",
    100_000,
    {"n_steps": 128, "batch_size": 256, "n_epochs": 6, "learning_rate": 1e-3}
    | {"policy_kwargs": {"log_std_init": -0.7}},
    envs=16,
    checkpoints=2,
)
SOUND = Case("landing-01", "unseen_landing:drone", PPO, landed)

CASES = [
    SOUND,
    SOUND.stopped("landing-02", 4_000),
    # Hovering just over the pad pays on every step, and landing pays once.
    SOUND.spoilt(
        "landing-03",
        "unseen_landing:guided_drone",
        "stalling-pays",
        ("r_proximity", "proximity"),
        also=("dominant-term",),
    ),
    SOUND.spoilt("landing-04", "unseen_landing:light_drone", "hidden-variable", ("velocity",)),
    SOUND.spoilt(
        "landing-05",
        "unseen_landing:barometer_drone",
        "input-scale",
        ("observation[0]", "pressure"),
    ),
    SOUND.spoilt(
        "landing-06",
        "unseen_landing:bench_drone",
        "as-trained",
        ("rescaling", "RescaleAction", "action_space"),
        training=replace(PPO, wrap=unit_actions),
        mended=Playing(wrap=unit_actions),
    ),
]
