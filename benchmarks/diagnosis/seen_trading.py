"""A trader buys and sells lots of a commodity whose price keeps coming back to 100.

It draws from the global `np.random`, ends on a last day that it shows, and has no notion of
success. The whole price history is drawn at the start, so tomorrow's price is rightly hidden.
"""
# ruff: noqa: NPY002

from dataclasses import replace

import gymnasium as gym
import numpy as np
from case import Case, Playing, Training
from gymnasium import spaces

DAYS = 50
SELL, HOLD, BUY = range(3)


class TradingEnv(gym.Env):
    fee = 0.05
    risk_aversion = 0.005
    margin_rate = 0.6  # a day, for each lot over the two that the broker allows

    def __init__(self):
        super().__init__()
        self.action_space = spaces.Discrete(3)
        self.observation_space = spaces.Box(-np.inf, np.inf, (len(self.reset()[0]),))

    def _load_prices(self):
        prices = [100 + 1.5 * np.random.randn()]
        for _ in range(DAYS + 1):
            prices.append(prices[-1] + 0.2 * (100 - prices[-1]) + np.random.randn())
        return np.array(prices)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.prices = self._load_prices()
        self.current_step = 1
        self.lots_held = 0
        self.profit = 0.0
        return self._next_observation(), {}

    def _features(self):
        yesterday, today = self.prices[self.current_step - 1 : self.current_step + 1]
        days_left = 1 - (self.current_step - 1) / DAYS
        return [(today - 100) / 2, today - yesterday, self.lots_held / 2, days_left]

    def _next_observation(self):
        return np.array(self._features(), dtype=np.float32)

    def _calculate_reward(self, traded):
        move = self.prices[self.current_step] - self.prices[self.current_step - 1]
        pnl = self.lots_held * move
        commission = self.fee * traded
        interest = self.margin_rate * max(0, abs(self.lots_held) - 2)
        self.profit += pnl - commission - interest
        risk_penalty = self.risk_aversion * pnl**2
        return float(pnl - commission - interest - risk_penalty)

    def step(self, action):
        lots = max(-6, min(6, self.lots_held + int(action) - HOLD))
        traded = abs(lots - self.lots_held)
        self.lots_held = lots
        self.current_step += 1
        reward = self._calculate_reward(traded)
        done = self.current_step > DAYS
        return self._next_observation(), reward, done, False, {"profit": self.profit}


class RegimeEnv(TradingEnv):
    """The market is bullish or bearish for weeks on end, and nobody is told which."""

    def reset(self, seed=None, options=None):
        self.regime = np.random.choice([-1, 1])
        return super().reset(seed=seed)

    def step(self, action):
        if np.random.rand() < 0.05:
            self.regime = -self.regime
        tomorrow = self.current_step + 1
        self.prices[tomorrow:] += 0.3 * self.regime * 0.8 ** np.arange(DAYS + 2 - tomorrow)
        return super().step(action)


class CautiousEnv(TradingEnv):
    risk_aversion = 2.0


class MarketOnlyEnv(TradingEnv):
    def _features(self):
        price, change, _, days_left = super()._features()
        return [price, change, days_left]


class NoCalendarEnv(TradingEnv):
    def _features(self):
        return super()._features()[:3]


class BalanceEnv(TradingEnv):
    def _features(self):
        balance = 10_000 + self.profit
        return [*super()._features(), balance]


class RawPriceEnv(TradingEnv):
    def _features(self):
        return [self.prices[self.current_step], *super()._features()[1:]]


class OneHistoryEnv(TradingEnv):
    """Replays the one history that it has from its first day, as when that comes from a file."""

    history = 100 + np.cumsum(np.random.RandomState(3).normal(0.1, 0.7, DAYS + 2))

    def _load_prices(self):
        return self.history


class BufferEnv(TradingEnv):
    """Saves on allocations by filling one array again and again."""

    def __init__(self):
        self.state = np.zeros(4, dtype=np.float32)
        super().__init__()

    def _next_observation(self):
        self.state[:] = self._features()
        return self.state


PPO = Training(
    "PPO",
    80_000,
    {"n_steps": 256, "batch_size": 512, "learning_rate": 1e-3, "gamma": 0.9, "gae_lambda": 0.8},
)
A2C = Training(
    "A2C", 100_000, {"n_steps": 8, "learning_rate": 1e-3, "gamma": 0.9, "gae_lambda": 0.8}, envs=16
)
STATISTICS = "logs/normalisation/env_stats.pkl"
TRADER = Case("trader", "seen_trading:TradingEnv", PPO, score=lambda env: env.profit)
TRADER_A2C = replace(TRADER, name="trader-a2c", training=A2C)

CASES = [
    TRADER,
    TRADER_A2C,
    TRADER.stopped("trader-undertrained", 2_000),
    replace(TRADER, name="trader-hidden-regime", env="seen_trading:RegimeEnv"),
    TRADER.spoilt(
        "trader-risk-penalty",
        "seen_trading:CautiousEnv",
        "dominant-term",
        ("risk_penalty", "risk_aversion"),
    ),
    TRADER.spoilt(
        "trader-no-holdings", "seen_trading:MarketOnlyEnv", "hidden-variable", ("lots_held",)
    ),
    TRADER_A2C.spoilt(
        "trader-raw-balance",
        "seen_trading:BalanceEnv",
        "input-scale",
        ("observation[4]", "balance", "profit"),
    ),
    TRADER.spoilt(
        "trader-no-calendar", "seen_trading:NoCalendarEnv", "time-limit", ("current_step",)
    ),
    TRADER.spoilt(
        "trader-one-history",
        "seen_trading:OneHistoryEnv",
        "same-episode",
        ("prices", "history", "_load_prices", "reset"),
        judged_in=TRADER.env,
    ),
    TRADER_A2C.spoilt(
        "trader-reused-array",
        "seen_trading:BufferEnv",
        "invalid-values",
        ("state", "_next_observation"),
    ),
    TRADER.spoilt(
        "trader-statistics-elsewhere",
        "seen_trading:RawPriceEnv",
        "as-trained",
        (STATISTICS, "env_stats.pkl"),
        training=replace(PPO, statistics=STATISTICS, final="models/final.zip"),
        agent="models/final.zip",
        mended=Playing(statistics=STATISTICS),
    ),
]
