"""Control variates that reduce the noise in sampled Shapley values.

Let s[k] be any signal of a walk's state after k of its n steps. For the player replaced at step j,

    control = (s[j] - s[j+1]) - (sum of s[k] / (n - k), k <= j) + (sum of s[k] / k, k > j)

has mean 0, because the order of the players is random. It follows much of the noise in the player's
draw, so a multiple of it is subtracted. The coefficients are fitted on earlier walks only. They are
0 for a player that never changed the action, so its score stays exactly 0.
"""

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.experiment import Draws
from butfor.core.attribution.statistics import add_rows

WARM_UP = 128  # walks before the first fit
NEAR = 0.5  # a margin is narrow below this share of the median margin
RIDGE = 3.0  # the strength of the ridge penalty, in walks


class ShapleyControls:
    def __init__(self, players: int) -> None:
        self._walks = 0
        self._early: list[tuple[Array, ...]] = []
        self._near = 0.0
        self._usual = np.zeros((2, 1, players + 1), np.float32)
        self._moments = np.zeros((5, players))
        self._coefficients = np.zeros((2, players))
        self._slack = np.zeros(players)
        steps = np.arange(players)
        self._before = (1 / (players - steps)).astype(np.float32)
        self._after = (1 / (1 + steps)).astype(np.float32)

    def corrected(self, draws: Draws) -> Array:
        """[walk, player]: keep(with) - keep(without), less the controls, for whole walks.

        The coefficients change at each power of two from `WARM_UP` on, so a batch must end there.
        """
        players = len(self._slack)
        order = draws.player.reshape(-1, players)
        states = np.hstack([draws.with_[::players, None], draws.without.reshape(order.shape)])
        keep, margin = draws.readings.keep.take(states), draws.readings.margin.take(states)
        steps = np.arange(order.size).reshape(order.shape)
        by_player = np.empty(order.size, np.intp)  # where each player's step is in the flat walks
        by_player[order + steps[:, :1]] = steps
        by_player = by_player.reshape(order.shape)
        lost = (keep[:, :-1] - keep[:, 1:]).take(by_player)
        self._walks += len(order)
        if self._walks <= WARM_UP:
            self._early.append((keep, margin, order, lost))
            if self._walks == WARM_UP:
                self._start()
            return lost.astype(float)
        first, second = self._controls(keep, margin).reshape(2, -1).take(by_player, axis=1)
        noise = self._coefficients[0] * first + self._coefficients[1] * second
        # Make each walk's corrections sum to 0, so that the Shapley values keep their total.
        noise -= self._slack * noise.sum(axis=1, keepdims=True)
        self._learn(first, second, lost)
        return np.asarray(lost - noise)

    def _start(self) -> None:
        keep, margin, order, lost = map(np.concatenate, zip(*self._early, strict=True))
        self._early = []
        sizes = abs(margin[np.isfinite(margin) & (margin != 0)])
        # The threshold is rounded so that the policy's rounding errors cannot change the result.
        self._near = NEAR * 2 ** (round(2 * np.log2(np.median(sizes))) / 2) if sizes.size else 0.0
        self._usual = self._signals(keep, margin).mean(axis=1, keepdims=True)
        position = np.argsort(order, axis=1)[None]
        first, second = np.take_along_axis(self._controls(keep, margin), position, axis=2)
        self._learn(first, second, lost)

    def _signals(self, keep: Array, margin: Array) -> Array:
        """Two signals: `keep`, and +1 or -1 where the action is narrowly kept or narrowly lost."""
        signals = np.empty((2, *keep.shape), np.float32)
        signals[0] = keep
        signals[1] = (2 * keep - 1) * (abs(margin) < self._near)
        return signals

    def _controls(self, keep: Array, margin: Array) -> Array:
        """[signal, walk, step]: the formula at the top of this file."""
        signals = self._signals(keep, margin) - self._usual
        with_, without = signals[..., :-1], signals[..., 1:]
        before = np.cumsum(with_ * self._before, axis=2)
        after = np.cumsum((without * self._after)[..., ::-1], axis=2)[..., ::-1]
        controls: Array = (with_ - without) - (before - after)
        return controls

    def _learn(self, first: Array, second: Array, lost: Array) -> None:
        """Fit `lost` to the two controls by ridge regression, whenever the walks have doubled."""
        products = (first * first, first * second, second * second, first * lost, second * lost)
        for moment, product in zip(self._moments, products, strict=True):
            add_rows(moment, product)
        if self._walks.bit_count() != 1:
            return
        a, b, c, u, v = self._moments
        ridge = RIDGE * (a + c) / (2 * self._walks) + 1e-6
        a, c = a + ridge, c + ridge
        self._coefficients = np.array([c * u - b * v, a * v - b * u]) / (a * c - b * b)
        explained = self._coefficients[0] * u + self._coefficients[1] * v
        self._slack = explained / (explained.sum() or 1.0)
