"""Control variates that let every state of a walk inform every player's Shapley value.

Given a walk's state after k steps, a player not yet replaced is equally likely to come at any later
position, and one already replaced at any earlier one. So for any signal of the states, its drop
across the player's own step has the same mean as a weighted sum of it before the step less one
after. Their difference has mean 0, and follows much of the noise in the player's draw.

Each player takes the multiple of it that earlier walks showed to be best. For a player that never
changed the action that is 0, so its score stays exactly 0.
"""

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.statistics import add_rows

WARM_UP = 128
NEAR = 0.5  # of the typical margin
RIDGE = 3.0  # in walks


class Controls:
    def __init__(self, players: int) -> None:
        self._walks = 0
        self._early: list[tuple[Array, ...]] = []
        self._near = 0.0
        self._usual = np.zeros((2, 1, players + 1), np.float32)
        self._moments = np.zeros((5, players))
        self._multiples = np.zeros((2, players))
        self._slack = np.zeros(players)
        steps = np.arange(players)
        self._before = (1 / (players - steps)).astype(np.float32)
        self._after = (1 / (1 + steps)).astype(np.float32)

    def corrected(self, keep: Array, margin: Array, order: Array) -> Array:
        """[walk, player] draws, from [walk, steps taken] readings.

        A batch must not run past a power of two from `WARM_UP` on, where the multiples change.
        """
        by_player = np.empty(order.size, np.intp)
        by_player[order + np.arange(0, order.size, order.shape[1])[:, None]] = np.arange(
            order.size
        ).reshape(order.shape)
        lost = (keep[:, :-1] - keep[:, 1:]).take(by_player).reshape(order.shape)
        self._walks += len(order)
        if self._walks <= WARM_UP:
            self._early.append((keep, margin, order, lost))
            if self._walks == WARM_UP:
                self._start()
            return lost.astype(float)
        first, second = self._controls(keep, margin).reshape(2, -1).take(by_player, axis=1)
        first, second = first.reshape(order.shape), second.reshape(order.shape)
        noise = self._multiples[0] * first + self._multiples[1] * second
        # The corrections are made to cancel, so that the values still sum to 1 - keep(z).
        noise -= self._slack * noise.sum(axis=1, keepdims=True)
        self._learn(first, second, lost)
        draws: Array = lost - noise
        return draws

    def _start(self) -> None:
        keep, margin, order, lost = map(np.concatenate, zip(*self._early, strict=True))
        self._early = []
        sizes = abs(margin[np.isfinite(margin) & (margin != 0)])
        # Rounded, like the signal, so that the policy's last digits do not reach the result.
        self._near = NEAR * 2 ** (round(2 * np.log2(np.median(sizes))) / 2) if sizes.size else 0.0
        self._usual = self._signals(keep, margin).mean(axis=1, keepdims=True)
        position = np.argsort(order, axis=1)[None]
        first, second = np.take_along_axis(self._controls(keep, margin), position, axis=2)
        self._learn(first, second, lost)

    def _signals(self, keep: Array, margin: Array) -> Array:
        """Whether the action is kept; and on which side, if it is by a narrow margin."""
        signals = np.empty((2, *keep.shape), np.float32)
        signals[0] = keep
        signals[1] = (2 * keep - 1) * (abs(margin) < self._near)
        return signals

    def _controls(self, keep: Array, margin: Array) -> Array:
        """[signal, walk, position]."""
        signals = self._signals(keep, margin) - self._usual
        with_, without = signals[..., :-1], signals[..., 1:]
        before = np.cumsum(with_ * self._before, axis=2)
        after = np.cumsum((without * self._after)[..., ::-1], axis=2)[..., ::-1]
        controls: Array = (with_ - without) - (before - after)
        return controls

    def _learn(self, first: Array, second: Array, lost: Array) -> None:
        products = (first * first, first * second, second * second, first * lost, second * lost)
        for moment, product in zip(self._moments, products, strict=True):
            add_rows(moment, product)
        if self._walks.bit_count() != 1:
            return
        a, b, c, u, v = self._moments
        ridge = RIDGE * (a + c) / (2 * self._walks) + 1e-6
        a, c = a + ridge, c + ridge
        self._multiples = np.array([c * u - b * v, a * v - b * u]) / (a * c - b * b)
        explained = self._multiples[0] * u + self._multiples[1] * v
        self._slack = explained / (explained.sum() or 1.0)
