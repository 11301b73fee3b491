# ruff: noqa: NPY002
"""Going long, flat or short in one stock, over a window of its made-up daily history."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from case import Case, Playing, Training
from numpy.typing import NDArray

Array = NDArray[np.float64]

LOOKBACK = 8
EPISODE_DAYS = 80
COMMISSION = 0.001
RISK_AVERSION = 0.02


def load_history(days: int = 20_000) -> tuple[Array, Array]:
    """Closes and volumes. Returns have momentum, so that there is something to learn."""
    rng = np.random.RandomState(7)
    returns = np.zeros(days)
    for day in range(1, days):
        returns[day] = 0.45 * returns[day - 1] + rng.normal(0, 0.01)
    return 100 * np.exp(np.cumsum(returns - returns.mean())), rng.lognormal(14, 0.3, days)


CLOSE, VOLUME = load_history()


def trading_profit(position: int, traded: int, change: float) -> float:
    return position * change - COMMISSION * traded


def percent_profit(position: int, traded: int, change: float) -> float:
    return 100 * trading_profit(position, traded, change)


def risk_adjusted_profit(position: int, traded: int, change: float) -> float:
    profit = percent_profit(position, traded, change)
    risk_penalty = RISK_AVERSION * (100 * position * change) ** 2
    return profit - risk_penalty


def profit_less_drawdown(position: int, traded: int, change: float) -> float:
    profit = percent_profit(position, traded, change)
    loss_bps = 10_000 * max(0.0, -position * change)
    drawdown_penalty = 0.15 * loss_bps
    return profit - drawdown_penalty


def return_on_exposure(position: int, traded: int, change: float) -> float:
    exposure = np.abs(position)
    return float(percent_profit(position, traded, change) / exposure)


class StockTradingEnv(gym.Env[Any, Any]):
    def __init__(
        self,
        reward_fn: Callable[[int, int, float], float] = percent_profit,
        random_start: bool = True,
    ) -> None:
        self.reward_fn = reward_fn
        self.random_start = random_start
        self.start_day = self.current_day = LOOKBACK
        self.position = 0
        self.net_worth = 10_000.0
        self.action_space = gym.spaces.Discrete(3)  # short, flat, long
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, shape=(LOOKBACK + 2,))

    def recent_returns(self) -> Array:
        window = CLOSE[self.current_day - LOOKBACK : self.current_day + 1]
        return 100 * np.diff(window) / window[:-1]

    def volume_feature(self) -> float:
        return float(np.log(VOLUME[self.current_day]) - 14)

    def _next_observation(self) -> NDArray[np.float32]:
        extras = [self.volume_feature(), self.position]
        return np.concatenate([self.recent_returns(), extras]).astype(np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self.random_start:
            self.start_day = np.random.randint(LOOKBACK, len(CLOSE) - EPISODE_DAYS - 1)
        self.current_day = self.start_day
        self.position = 0
        self.net_worth = 10_000.0
        return self._next_observation(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        target = int(action) - 1
        traded = abs(target - self.position)
        self.position = target
        self.current_day += 1
        change = CLOSE[self.current_day] / CLOSE[self.current_day - 1] - 1
        self.net_worth *= 1 + trading_profit(self.position, traded, change)
        reward = self.reward_fn(self.position, traded, change)
        out_of_data = self.current_day - self.start_day >= EPISODE_DAYS
        return self._next_observation(), reward, False, out_of_data, {"net_worth": self.net_worth}


class PortedTradingEnv(StockTradingEnv):
    """As it stood after a quick port from the old four-value `step`."""

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        obs, reward, _, _, info = super().step(action)
        done = self.current_day >= self.start_day + EPISODE_DAYS
        return obs, reward, done, False, info


class SharesTradedEnv(StockTradingEnv):
    def volume_feature(self) -> float:
        return float(VOLUME[self.current_day])


class FractionalReturnsEnv(StockTradingEnv):
    def recent_returns(self) -> Array:
        return super().recent_returns() / 100


def make_env() -> StockTradingEnv:
    return StockTradingEnv()


def make_risk_env() -> StockTradingEnv:
    return StockTradingEnv(risk_adjusted_profit)


def make_careful_env() -> StockTradingEnv:
    return StockTradingEnv(profit_less_drawdown)


def make_exposure_env() -> StockTradingEnv:
    return StockTradingEnv(return_on_exposure)


def make_backtest_env() -> StockTradingEnv:
    return StockTradingEnv(random_start=False)


def make_ported_env() -> StockTradingEnv:
    return PortedTradingEnv()


def make_volume_env() -> StockTradingEnv:
    return SharesTradedEnv()


def make_raw_env() -> StockTradingEnv:
    return FractionalReturnsEnv()


def percent_gained(env: StockTradingEnv) -> float:
    return env.net_worth / 100 - 100


MAKE = "unseen_trading:make_"
PPO = Training("PPO", 80_000, {"n_steps": 256, "batch_size": 256, "n_epochs": 6, "gamma": 0.9})
DQN = Training(
    "DQN",
    80_000,
    {"learning_rate": 3e-4, "batch_size": 128, "train_freq": 2, "gamma": 0.9}
    | {"target_update_interval": 2000, "buffer_size": 80_000},
)
A2C = Training("A2C", 120_000, {"gamma": 0.9, "n_steps": 8}, envs=16)
STATISTICS = "logs/norm/env_stats.pkl"

# Tomorrow's price is rightly hidden in all of these.
SOUND = Case("trading-01", f"{MAKE}env", PPO, percent_gained)
SOUND_A2C = Case("trading-02", f"{MAKE}risk_env", A2C, percent_gained)

CASES = [
    SOUND,
    SOUND_A2C,
    SOUND_A2C.stopped("trading-03", 400),
    SOUND.spoilt("trading-04", f"{MAKE}ported_env", "time-limit", ("current_day", "EPISODE_DAYS")),
    SOUND_A2C.spoilt(
        "trading-05",
        f"{MAKE}careful_env",
        "dominant-term",
        ("drawdown_penalty", "loss_bps"),  # in basis points, where the profit is in percent
    ),
    SOUND.spoilt(
        "trading-06", f"{MAKE}volume_env", "input-scale", ("observation[8]", "volume_feature")
    ),
    # A flat position divides by zero.
    SOUND.spoilt(
        "trading-07",
        f"{MAKE}exposure_env",
        "invalid-values",
        ("reward", "return_on_exposure", "exposure"),
        training=DQN,
        mended=replace(SOUND, name="trading-07-mended", training=DQN),
    ),
    SOUND.spoilt(
        "trading-08",
        f"{MAKE}backtest_env",
        "same-episode",
        ("start_day", "random_start", "current_day"),
        judged_in=SOUND.env,
    ),
    SOUND.spoilt(
        "trading-09",
        f"{MAKE}raw_env",
        "as-trained",
        (STATISTICS,),
        training=replace(PPO, statistics=STATISTICS, final="models/ppo_trader.zip"),
        agent="models/ppo_trader.zip",
        mended=Playing(statistics=STATISTICS),
    ),
]
