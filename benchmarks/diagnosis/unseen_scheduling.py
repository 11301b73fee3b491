"""Dispatching a day's orders to three machines, each of which is quick at one material."""

import random
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np
from case import Case, Training
from gymnasium import spaces
from numpy.typing import NDArray

N_MACHINES = 3
N_ORDERS = 20
BUFFER_HOURS = 8.0
SHIFT = 70
HOLD = N_MACHINES


@dataclass
class Order:
    hours: float
    material: int


class Machine:
    def __init__(self, material: int) -> None:
        self.material = material
        self.backlog = 0.0

    def accept(self, order: Order) -> float:
        hours = order.hours * (1.0 if order.material == self.material else 2.5)
        self.backlog += hours
        return hours

    def work(self) -> None:
        self.backlog = max(0.0, self.backlog - 1.0)


class WorkshopEnv(gym.Env[Any, Any]):
    """Actions 0 to 2 send the next order to that machine, and 3 holds it for an hour."""

    def __init__(self) -> None:
        self.order_value = 1.0
        self.machine_rate = 0.1
        self.hourly_overhead = 0.05
        self.jam_penalty = 18.0
        self.completion_bonus = 5.0
        self._open_shop()
        self.action_space = spaces.Discrete(N_MACHINES + 1)
        self.observation_space = spaces.Box(0.0, np.inf, (len(self._features()),), np.float32)

    def _make_orders(self) -> list[Order]:
        return [Order(random.uniform(1, 4), random.randrange(N_MACHINES)) for _ in range(N_ORDERS)]

    def _open_shop(self) -> None:
        self.machines = [Machine(material) for material in range(N_MACHINES)]
        self.queue = self._make_orders()
        self.order = self.queue.pop()
        self.orders_left = N_ORDERS
        self.hour = 0
        self.jammed = False

    def _features(self) -> list[float]:
        features = [machine.backlog / BUFFER_HOURS for machine in self.machines]
        features += [self.order.hours / 4, self.orders_left / N_ORDERS]
        features += [float(self.order.material == m) for m in range(N_MACHINES)]
        return features

    def _get_obs(self) -> NDArray[np.float32]:
        return np.array(self._features(), dtype=np.float32)

    def _hourly_reward(self) -> float:
        return -self.hourly_overhead

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._open_shop()
        return self._get_obs(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward = self._hourly_reward()
        if action != HOLD:
            machine = self.machines[action]
            hours = machine.accept(self.order)
            if machine.backlog > BUFFER_HOURS:
                self.jammed = True
                reward -= self.jam_penalty
            else:
                reward += self.order_value - self.machine_rate * hours
                self.orders_left -= 1
                if self.queue:
                    self.order = self.queue.pop()
        for machine in self.machines:
            machine.work()
        self.hour += 1

        finished = self.orders_left == 0
        if finished:
            reward += self.completion_bonus
        terminated = finished or self.jammed
        truncated = self.hour >= SHIFT and not terminated
        return self._get_obs(), reward, terminated, truncated, {"is_success": finished}


class FlowTimeWorkshop(WorkshopEnv):
    """Minimises the time that orders spend waiting."""

    def __init__(self, waiting_cost: float = 0.3) -> None:
        super().__init__()
        self.waiting_cost = waiting_cost

    def _hourly_reward(self) -> float:
        return super()._hourly_reward() - self.waiting_cost * self.orders_left


class RelaxedWorkshop(WorkshopEnv):
    """Encourages leaving room in the buffers."""

    headroom_bonus = 0.6

    def _hourly_reward(self) -> float:
        reward = super()._hourly_reward()
        if all(machine.backlog < 0.75 * BUFFER_HOURS for machine in self.machines):
            reward += self.headroom_bonus
        return reward


class CompactWorkshop(WorkshopEnv):
    def _features(self) -> list[float]:
        loads = [machine.backlog / BUFFER_HOURS for machine in self.machines]
        return [*loads, self.order.hours / 4, self.orders_left / N_ORDERS]


class CalendarWorkshop(WorkshopEnv):
    def _open_shop(self) -> None:
        super()._open_shop()
        self.opened_at = 1_700_000_000 + 86_400 * random.randrange(365)

    def _features(self) -> list[float]:
        timestamp = self.opened_at + 3600 * self.hour
        return [*super()._features(), timestamp]


class ReproducibleWorkshop(WorkshopEnv):
    order_seed = 42

    def _make_orders(self) -> list[Order]:
        rng = random.Random(self.order_seed)
        return [Order(rng.uniform(1, 4), rng.randrange(N_MACHINES)) for _ in range(N_ORDERS)]


class LookaheadWorkshop(WorkshopEnv):
    def _mean_queued_hours(self) -> float:
        return float(np.mean([order.hours for order in self.queue]))

    def _features(self) -> list[float]:
        return [*super()._features(), self._mean_queued_hours() / 4]


class GuardedLookaheadWorkshop(LookaheadWorkshop):
    def _mean_queued_hours(self) -> float:
        return super()._mean_queued_hours() if self.queue else 0.0


gym.register("Workshop0-v0", f"{__name__}:WorkshopEnv")
gym.register("Workshop1-v0", f"{__name__}:FlowTimeWorkshop")
gym.register("Workshop2-v0", f"{__name__}:FlowTimeWorkshop", kwargs={"waiting_cost": 0.005})
gym.register("Workshop3-v0", f"{__name__}:RelaxedWorkshop")
gym.register("Workshop4-v0", f"{__name__}:CompactWorkshop")
gym.register("Workshop5-v0", f"{__name__}:CalendarWorkshop")
gym.register("Workshop6-v0", f"{__name__}:ReproducibleWorkshop")
gym.register("Workshop7-v0", f"{__name__}:LookaheadWorkshop")
gym.register("Workshop8-v0", f"{__name__}:GuardedLookaheadWorkshop")


def throughput(env: WorkshopEnv) -> float:
    """Orders an hour, on a day when all were placed."""
    return N_ORDERS / env.hour if env.orders_left == 0 else 0.0


ID = "unseen_scheduling:Workshop"
PPO = Training(
    "PPO",
    120_000,
    {"n_steps": 128, "batch_size": 256, "n_epochs": 6, "learning_rate": 2e-3, "gamma": 0.98},
    envs=16,
    checkpoints=4,
)
DQN = Training(
    "DQN",
    100_000,
    {
        "learning_rate": 1e-3,
        "batch_size": 128,
        "train_freq": 1,
        "target_update_interval": 1000,
        "exploration_fraction": 0.3,
        "exploration_final_eps": 0.01,
        "buffer_size": 50_000,
        "gamma": 0.95,
    },
)
SOUND = Case("scheduling-01", f"{ID}0-v0", PPO, throughput)  # later orders are rightly hidden
SOUND_DQN = Case("scheduling-02", f"{ID}8-v0", DQN, throughput)

CASES = [
    SOUND,
    SOUND_DQN,
    SOUND.stopped("scheduling-03", 4_000),
    # The queue costs more than a jam does, and a jam ends the day.
    SOUND.spoilt(
        "scheduling-04",
        f"{ID}1-v0",
        "failing-pays",
        ("waiting_cost", "jam_penalty", "_hourly_reward"),
        also=("dominant-term",),
        mended=replace(SOUND, name="scheduling-04-mended", env=f"{ID}2-v0"),
    ),
    # An empty shop has plenty of headroom, for as long as the last order is held back.
    SOUND.spoilt(
        "scheduling-05",
        f"{ID}3-v0",
        "stalling-pays",
        ("headroom_bonus", "_hourly_reward"),
        also=("dominant-term",),
    ),
    SOUND.spoilt("scheduling-06", f"{ID}4-v0", "hidden-variable", ("material", "order")),
    SOUND.spoilt("scheduling-07", f"{ID}5-v0", "input-scale", ("observation[8]", "timestamp")),
    SOUND.spoilt(
        "scheduling-08",
        f"{ID}6-v0",
        "same-episode",
        ("order_seed", "_make_orders", "queue"),
        judged_in=SOUND.env,
    ),
    # The mean of an empty queue is NaN, which DQN learns from without complaint.
    SOUND_DQN.spoilt(
        "scheduling-09", f"{ID}7-v0", "invalid-values", ("observation[8]", "_mean_queued_hours")
    ),
]
