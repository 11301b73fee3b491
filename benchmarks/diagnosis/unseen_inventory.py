"""Restocking one product in a shop with busy weekends, from a supplier who takes three days."""

from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np
from case import Case, Playing, Training
from gymnasium.spaces import Box, Dict, Discrete

Step = tuple[dict[str, Any], float, bool, bool, dict[str, Any]]

WEEKLY_DEMAND = (6, 6, 7, 8, 12, 18, 13)
CASE_SIZE = 8
LEAD_TIME = 3
SHELF = 60
HORIZON = 56


@dataclass(frozen=True)
class Tariff:
    price: float = 5.0
    unit_cost: float = 2.0
    delivery_fee: float = 4.0
    holding_rate: float = 0.25
    shortage_rate: float = 1.0

    def revenue(self, sold: int) -> float:
        return self.price * sold

    def purchasing(self, ordered: int) -> float:
        return self.unit_cost * ordered + (self.delivery_fee if ordered else 0.0)

    def holding(self, stock: int) -> float:
        return self.holding_rate * stock

    def shortage(self, missed: int) -> float:
        return self.shortage_rate * missed


BOOKS = Tariff()  # what the shop really earns and pays, whatever the reward says


class Shop(gym.Env[dict[str, Any], Any]):
    """Each morning, order from zero to four cases. Unmet demand is lost."""

    def __init__(self, tariff: Tariff = BOOKS) -> None:
        self.tariff = tariff
        self.action_space = Discrete(5)
        self.fields: dict[str, gym.Space[Any]] = {
            "stock": Box(0, SHELF / 20, (1,)),
            "in_transit": Box(0, 2, (LEAD_TIME,)),
            "weekday": Discrete(7),
        }
        self.observation_space = Dict(self.fields)

    def _add_field(self, key: str, space: gym.Space[Any]) -> None:
        self.fields[key] = space
        self.observation_space = Dict(self.fields)

    def _restock(self) -> None:
        self.stock = int(self.np_random.integers(20, 40))
        self.pipeline = [0] * LEAD_TIME

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        self._restock()
        self.day = 0
        self.weekday = int(self.np_random.integers(7))
        means = [WEEKLY_DEMAND[(self.weekday + day) % 7] for day in range(HORIZON)]
        self.demand = self.np_random.poisson(means)
        self.profit = 0.0
        self.missed = 0
        return self._state(), {}

    def _state(self) -> dict[str, Any]:
        return {
            "stock": np.array([self.stock / 20], dtype=np.float32),
            "in_transit": np.array(self.pipeline, dtype=np.float32) / 20,
            "weekday": self.weekday,
        }

    def _reward(self, tariff: Tariff, ordered: int, sold: int) -> float:
        return (
            tariff.revenue(sold)
            - tariff.purchasing(ordered)
            - tariff.holding(self.stock)
            - tariff.shortage(self.missed)
        )

    def step(self, action: int) -> Step:
        ordered = CASE_SIZE * int(action)
        self.stock = min(SHELF, self.stock + self.pipeline.pop(0))
        self.pipeline.append(ordered)
        wanted = int(self.demand[self.day % HORIZON])
        sold = min(wanted, self.stock)
        self.stock -= sold
        self.missed = wanted - sold
        self.day += 1
        self.weekday = (self.weekday + 1) % 7
        self.profit += self._reward(BOOKS, ordered, sold)
        reward = self._reward(self.tariff, ordered, sold) / 50
        return self._state(), reward, False, False, {"sold": sold}


class ShelfOnlyShop(Shop):
    def __init__(self) -> None:
        super().__init__()
        del self.fields["in_transit"]
        self.observation_space = Dict(self.fields)

    def _state(self) -> dict[str, Any]:
        state = super()._state()
        return {"stock": state["stock"], "weekday": state["weekday"]}


class PopUpShop(Shop):
    """Closes for good after a season."""

    def __init__(self, countdown: bool) -> None:
        super().__init__()
        self.countdown = countdown
        if countdown:
            self._add_field("season_left", Box(0, 1, (1,)))
        self.season_length = 21

    def _state(self) -> dict[str, Any]:
        state = super()._state()
        if self.countdown:
            state["season_left"] = np.array([1 - self.day / self.season_length], dtype=np.float32)
        return state

    def step(self, action: int) -> Step:
        state, reward, _, _, info = super().step(action)
        return state, reward, self.day == self.season_length, False, info


class Franchise(Shop):
    """Loses its licence after running out three days in a row."""

    def __init__(self, tariff: Tariff = BOOKS) -> None:
        super().__init__(tariff)
        self._add_field("strikes", Box(0, 1, (1,)))
        self.licence_penalty = 2.0

    def _restock(self) -> None:
        super()._restock()
        self.strikes = 0

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"strikes": np.array([self.strikes / 3], dtype=np.float32)}

    def step(self, action: int) -> Step:
        _, reward, _, _, info = super().step(action)
        self.strikes = self.strikes + 1 if self.missed else 0
        closed = self.strikes == 3
        if closed:
            reward -= self.licence_penalty
        return self._state(), reward, closed, False, info


class TidyShop(Shop):
    """Declares its attributes in the constructor."""

    def __init__(self) -> None:
        super().__init__()
        self.pipeline = [0] * LEAD_TIME

    def _restock(self) -> None:
        self.stock = int(self.np_random.integers(20, 40))


class FastShop(Shop):
    """Saves an allocation on every step."""

    def __init__(self) -> None:
        super().__init__()
        self._transit_buffer = np.zeros(LEAD_TIME, dtype=np.float32)

    def _state(self) -> dict[str, Any]:
        np.divide(self.pipeline, 20, out=self._transit_buffer)
        return {
            "stock": np.array([self.stock / 20], dtype=np.float32),
            "in_transit": self._transit_buffer,
            "weekday": self.weekday,
        }


class BankedShop(Shop):
    def __init__(self, unit: float = 1.0) -> None:
        super().__init__()
        self.opening_balance = 25_000.0
        self.unit = unit
        self._add_field("cash", Box(-np.inf, np.inf, (1,)))

    def _state(self) -> dict[str, Any]:
        cash = (self.opening_balance + self.profit) / self.unit
        return super()._state() | {"cash": np.array([cash], dtype=np.float32)}


class UnitsShop(Shop):
    """Counts in units, and leaves the scaling to VecNormalize."""

    def __init__(self) -> None:
        super().__init__()
        self._add_field("stock", Box(0, SHELF, (1,)))
        self._add_field("in_transit", Box(0, 4 * CASE_SIZE, (LEAD_TIME,)))
        self._add_field("weekday", Box(0, 1, (7,)))

    def _state(self) -> dict[str, Any]:
        return {
            "stock": np.array([self.stock], dtype=np.float32),
            "in_transit": np.array(self.pipeline, dtype=np.float32),
            "weekday": np.eye(7, dtype=np.float32)[self.weekday],
        }


def register(name: str, shop: type[Shop], **kwargs: Any) -> str:
    gym.register(name, f"{__name__}:{shop.__name__}", max_episode_steps=HORIZON, kwargs=kwargs)
    return f"unseen_inventory:{name}"


def profit(env: Shop) -> float:
    return env.profit


PPO = Training(
    "PPO",
    100_000,
    {"n_steps": 128, "batch_size": 256, "n_epochs": 6, "learning_rate": 1.5e-3}
    | {"gamma": 0.95, "gae_lambda": 0.9},
    envs=16,
)
HASTY_DQN = Training(
    "DQN",
    48_000,
    {"learning_rate": 2e-2, "train_freq": 1, "target_update_interval": 1000, "buffer_size": 50_000}
    | {"exploration_fraction": 0.3, "exploration_final_eps": 0.01},
    checkpoints=4,
)
STATISTICS = "vec_normalize.pkl"

# The demand to come is drawn at reset, and rightly hidden.
SOUND = Case("inventory-01", register("Shop0-v0", Shop), PPO, profit)
# It terminates at a fixed step, but shows a clock.
SEASON = Case("inventory-02", register("PopUpShop0-v0", PopUpShop, countdown=True), PPO, profit)
FRANCHISE = Case("inventory-03", register("Franchise0-v0", Franchise), PPO, profit)

CASES = [
    SOUND,
    SEASON,
    FRANCHISE,
    SOUND.stopped("inventory-04", 2_000),
    SOUND.spoilt(
        "inventory-05", register("Shop1-v0", ShelfOnlyShop), "hidden-variable", ("pipeline",)
    ),
    # The monthly rent of a shelf space, charged every day.
    SOUND.spoilt(
        "inventory-06",
        register("Shop2-v0", Shop, tariff=Tariff(holding_rate=7.5)),
        "dominant-term",
        ("holding", "holding_rate"),
    ),
    SEASON.spoilt(
        "inventory-07",
        register("PopUpShop1-v0", PopUpShop, countdown=False),
        "time-limit",
        ("day", "season_length"),
    ),
    # The textbook's cost minimisation, in a world that can end: closing stops the costs.
    FRANCHISE.spoilt(
        "inventory-08",
        register("Franchise1-v0", Franchise, tariff=Tariff(price=0.0, shortage_rate=4.0)),
        "failing-pays",
        ("licence_penalty", "purchasing", "unit_cost", "price"),
        also=("dominant-term",),
    ),
    # The last episode's orders arrive in the next.
    SOUND.spoilt(
        "inventory-09",
        register("Shop3-v0", TidyShop),
        "same-episode",
        ("pipeline",),
        judged_in=SOUND.env,
    ),
    SOUND.spoilt(
        "inventory-10",
        register("Shop4-v0", FastShop),
        "invalid-values",
        ("in_transit", "_transit_buffer"),
    ),
    SOUND.spoilt(
        "inventory-11",
        register("Shop5-v0", BankedShop),
        "input-scale",
        ("cash",),
        mended=replace(
            SOUND, name="inventory-11-mended", env=register("Shop6-v0", BankedShop, unit=25_000.0)
        ),
    ),
    # A checkpoint is handed over, and the statistics are a folder above it.
    SOUND.spoilt(
        "inventory-12",
        register("Shop7-v0", UnitsShop),
        "as-trained",
        (STATISTICS,),
        training=replace(PPO, steps=96_000, statistics=STATISTICS, checkpoints=3),
        agent="checkpoints/model_96000_steps.zip",
        mended=Playing(statistics=STATISTICS),
    ),
    # Learning is unstable, and the last weights are among the worst. Which checkpoint is best
    # depends on rounding, so check this case again when it is trained on another machine.
    FRANCHISE.spoilt(
        "inventory-13",
        FRANCHISE.env,
        "as-trained",
        ("checkpoints",),
        training=HASTY_DQN,
        mended=Playing(agent="checkpoints/model_24000_steps.zip"),
    ),
]
