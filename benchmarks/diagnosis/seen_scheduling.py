"""One press must clear three queues of jobs, each on its own paper, without overheating.

It has a Dict observation, the global `random`, a reward from free functions, its own step counter
and `is_success`.
"""

import random
from dataclasses import replace

import gymnasium as gym
import numpy as np
from case import Case, Training
from gymnasium.spaces import Box, Dict, Discrete

PAPERS = 3
REST = PAPERS  # the last action
LONGEST_QUEUE = 8
SHIFT = 60
RATES = {"job": 0.3, "waiting": 0.004, "changeover": 0.05, "busy": 0.0, "breakdown": 3, "done": 3}


class Press:
    def __init__(self):
        self.paper = random.randrange(PAPERS)
        self.heat = random.uniform(0.0, 0.7)
        self.changed = self.busy = False

    def work(self, action, queues):
        """Changing the paper takes the whole step."""
        self.changed = action not in (REST, self.paper)
        self.busy = self.changed or (action != REST and queues[action] > 0)
        if self.changed:
            self.paper = action
        elif self.busy:
            queues[action] -= 1
            self.heat += 0.2
        if action == REST:
            self.heat = max(0.0, self.heat - 0.5)

    @property
    def broken(self):
        return self.heat > 1.0


def running_costs(rates, press, backlog):
    waiting = rates["waiting"] * backlog
    changeover = rates["changeover"] * press.changed
    return waiting + changeover


def shop_reward(rates, press, before, backlog):
    cleared = rates["job"] * (before - backlog)
    total = cleared - running_costs(rates, press, backlog)
    if press.broken:
        total -= rates["breakdown"]
    elif backlog == 0:
        total += rates["done"]
    return total


class PrintShop(gym.Env):
    def __init__(self, **rates):
        self.rates = RATES | rates
        self.action_space = Discrete(PAPERS + 1)
        self.observation_space = Dict(
            queues=Box(0, 1, (PAPERS,)), paper=Discrete(PAPERS), heat=Box(0, 1.2, (1,))
        )

    def reset(self, seed=None, options=None):
        self.queues = [random.randint(1, 4) for _ in range(PAPERS)]
        self.press = Press()
        self.minute = 0
        return self.state(), {}

    def state(self):
        return {
            "queues": np.array(self.queues, np.float32) / LONGEST_QUEUE,
            "paper": self.press.paper,
            "heat": np.array([self.press.heat], np.float32),
        }

    def cleared(self):
        return not any(self.queues) and not self.press.broken

    def step(self, action):
        before = sum(self.queues)
        self.press.work(int(action), self.queues)
        if any(self.queues) and random.random() < 0.05:
            paper = random.randrange(PAPERS)
            self.queues[paper] = min(self.queues[paper] + 1, LONGEST_QUEUE)
        self.minute += 1
        reward = shop_reward(self.rates, self.press, before, sum(self.queues))
        terminated = self.cleared() or self.press.broken
        info = {"is_success": self.cleared()}
        return self.state(), reward, terminated, self.minute >= SHIFT, info


def costs_only():
    return PrintShop(job=0, waiting=0.1, breakdown=0, done=0)


def dear_changeovers():
    return PrintShop(changeover=5.0)


class PaidForUtilisation(PrintShop):
    def step(self, action):
        state, reward, terminated, truncated, info = super().step(action)
        utilisation = 0.5 * self.press.busy
        return state, reward + utilisation, terminated, truncated, info


class NoThermometer(PrintShop):
    def __init__(self):
        super().__init__()
        self.observation_space = Dict(queues=Box(0, 1, (PAPERS,)), paper=Discrete(PAPERS))

    def state(self):
        return {key: value for key, value in super().state().items() if key != "heat"}


class WithShares(PrintShop):
    """Also shows the loaded paper's queue over the mean of the others, which may be empty."""

    def __init__(self):
        super().__init__()
        self.observation_space = Dict(**self.observation_space, urgency=Box(0, np.inf, (1,)))

    def state(self):
        others = np.delete(self.queues, self.press.paper)
        with np.errstate(all="ignore"):
            urgency = self.queues[self.press.paper] / others.mean()
        return super().state() | {"urgency": np.array([urgency], np.float32)}


class ClockRunsOn(PrintShop):
    def __init__(self):
        super().__init__()
        self.minute = 0

    def reset(self, seed=None, options=None):
        self.queues = [random.randint(1, 4) for _ in range(PAPERS)]
        self.press = Press()
        return self.state(), {}


DQN = Training(
    "DQN",
    56_000,
    {
        "learning_rate": 2e-3,
        "gamma": 0.95,
        "train_freq": 1,
        "batch_size": 64,
        "target_update_interval": 500,
        "exploration_fraction": 0.4,
        "exploration_final_eps": 0.02,
        "buffer_size": 50_000,
    },
)
PPO = Training(
    "PPO",
    60_000,
    {
        "n_steps": 128,
        "batch_size": 256,
        "n_epochs": 6,
        "learning_rate": 2e-3,
        "gamma": 0.97,
        "ent_coef": 0.01,
    },
)
SHOP = Case("printshop", "seen_scheduling:PrintShop", PPO, score=PrintShop.cleared)
SHOP_DQN = replace(SHOP, name="printshop-dqn", training=DQN)

CASES = [
    SHOP,
    SHOP_DQN,
    SHOP.stopped("printshop-undertrained", 8_000),
    SHOP_DQN.spoilt(
        "printshop-costs-only",
        "seen_scheduling:costs_only",
        "failing-pays",
        ("waiting", "breakdown", "running_costs"),
    ),
    SHOP.spoilt(
        "printshop-utilisation-pay",
        "seen_scheduling:PaidForUtilisation",
        "stalling-pays",
        ("utilisation", "busy"),
    ),
    SHOP.spoilt(
        "printshop-changeover-cost",
        "seen_scheduling:dear_changeovers",
        "dominant-term",
        ("changeover",),
    ),
    SHOP_DQN.spoilt(
        "printshop-no-thermometer",
        "seen_scheduling:NoThermometer",
        "hidden-variable",
        ("heat", "press"),
    ),
    SHOP_DQN.spoilt(
        "printshop-divides-by-zero", "seen_scheduling:WithShares", "invalid-values", ("urgency",)
    ),
    SHOP.spoilt(
        "printshop-clock-not-reset",
        "seen_scheduling:ClockRunsOn",
        "same-episode",
        ("minute",),
        judged_in=SHOP.env,
    ),
]
