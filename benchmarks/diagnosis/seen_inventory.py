"""A grocer orders crates that come two days later, for a demand that peaks at the weekend.

It has a registered time limit, a Dict observation, and a reward that is the sum of a day's
accounts. It never ends by itself, and `is_success` says whether most customers have been served.
"""

from collections import deque
from dataclasses import dataclass, replace

import gymnasium as gym
import numpy as np
from case import Case, Playing, Training
from gymnasium import spaces
from stable_baselines3.common.utils import LinearSchedule

CAPACITY = 30
ORDER_SIZES = (0, 4, 8, 12)
MEAN_DEMAND = (2, 2, 2, 2, 4, 11, 11)  # from Monday


@dataclass(frozen=True)
class Prices:
    sale: float = 3.0
    purchase: float = 1.0
    holding: float = 0.3
    shortage: float = 0.5


class Supplier:
    def __init__(self):
        self.in_transit = deque([4, 4])

    def exchange(self, order):
        self.in_transit.append(order)
        return self.in_transit.popleft()


class Stockroom(gym.Env):
    def __init__(self, prices=None, shown=("stock", "in_transit", "weekday")):
        self.prices = prices or Prices()
        self.shown = shown
        known = {
            "stock": spaces.Box(0.0, 3.0, (1,)),
            "in_transit": spaces.Box(0.0, 1.2, (2,)),
            "weekday": spaces.Discrete(7),
        }
        self.observation_space = spaces.Dict({key: known[key] for key in shown})
        self.action_space = spaces.Discrete(len(ORDER_SIZES))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock = int(self.np_random.integers(4, 12))
        self.weekday = int(self.np_random.integers(7))
        self.supplier = Supplier()
        self.asked = self.served = self.ordered = self.stored = 0
        return self._observation(), {}

    def _observation(self):
        everything = {
            "stock": np.float32([self.stock / 10]),
            "in_transit": np.float32(self.supplier.in_transit) / 10,
            "weekday": self.weekday,
        }
        return {key: everything[key] for key in self.shown}

    def _demand(self):
        return int(self.np_random.poisson(MEAN_DEMAND[self.weekday]))

    def step(self, action):
        order = ORDER_SIZES[action]
        self.stock = min(self.stock + self.supplier.exchange(order), CAPACITY)
        demand = self._demand()
        sold = min(demand, self.stock)
        self.stock -= sold
        self.weekday = (self.weekday + 1) % 7
        self.asked += demand
        self.served += sold
        self.ordered += order
        self.stored += self.stock

        revenue = self.prices.sale * sold
        purchase_cost = self.prices.purchase * order
        holding_cost = self.prices.holding * self.stock
        shortage_cost = self.prices.shortage * (demand - sold)
        reward = (revenue - sum([purchase_cost, holding_cost, shortage_cost])) / 10
        info = {"is_success": self.served >= 0.7 * self.asked}
        return self._observation(), reward, False, False, info


class DrawnAhead(Stockroom):
    """Tomorrow's demand is drawn today, but no grocer could know it."""

    def reset(self, *, seed=None, options=None):
        result = super().reset(seed=seed)
        self.next_demand = super()._demand()
        return result

    def _demand(self):
        today = self.next_demand
        self.next_demand = int(self.np_random.poisson(MEAN_DEMAND[(self.weekday + 1) % 7]))
        return today


class UnitBounds(Stockroom):
    """Declares the bounds of a tutorial, which the stock and the orders go past."""

    def __init__(self):
        super().__init__()
        self.observation_space["stock"] = spaces.Box(0.0, 1.0, (1,))

    def _observation(self):
        return super()._observation() | {"stock": np.float32([self.stock])}


def true_profit(shop):
    prices = Prices()
    costs = prices.purchase * shop.ordered + prices.holding * shop.stored
    return prices.sale * shop.served - costs - prices.shortage * (shop.asked - shop.served)


def registered(name, world=Stockroom, **kwargs):
    gym.register(f"Grocer{name}-v0", entry_point=world, max_episode_steps=42, kwargs=kwargs)
    return f"seen_inventory:Grocer{name}-v0"


OPTIONS = {"n_steps": 128, "batch_size": 256, "n_epochs": 6, "learning_rate": 2e-3, "gamma": 0.9}
PPO = Training("PPO", 60_000, OPTIONS)
# The schedule's ends are the wrong way round, so the last updates are the largest.
RISING = replace(
    PPO, options=OPTIONS | {"learning_rate": LinearSchedule(1e-4, 0.3, 1.0)}, checkpoints=10
)
STOCKROOM = Case("stockroom", registered("Stockroom"), PPO, true_profit)

CASES = [
    STOCKROOM,
    STOCKROOM.stopped("stockroom-undertrained", 2_000),
    replace(STOCKROOM, name="stockroom-tomorrows-demand", env=registered("DrawnAhead", DrawnAhead)),
    STOCKROOM.spoilt(
        "stockroom-holding-cost",
        registered("MonthlyRent", prices=Prices(holding=9.0)),
        "dominant-term",
        ("holding_cost", "holding"),
    ),
    STOCKROOM.spoilt(
        "stockroom-no-weekday",
        registered("NoWeekday", shown=("stock", "in_transit")),
        "hidden-variable",
        ("weekday",),
    ),
    STOCKROOM.spoilt(
        "stockroom-no-orders-in-transit",
        registered("NoOrders", shown=("stock", "weekday")),
        "hidden-variable",
        ("in_transit", "supplier"),
    ),
    STOCKROOM.spoilt(
        "stockroom-outside-its-bounds",
        registered("UnitBounds", UnitBounds),
        "invalid-values",
        ("stock",),
    ),
    STOCKROOM.spoilt(
        "stockroom-collapsed-at-the-end",
        STOCKROOM.env,
        "as-trained",
        ("checkpoints",),
        training=RISING,
        mended=Playing(agent="checkpoints/model_12000_steps.zip"),
    ),
]
