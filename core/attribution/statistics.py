"""Means with standard errors, and how sure a ranking of them is."""

from dataclasses import dataclass

import numpy as np

from butfor.core.arrays import Array

Z95 = 1.96
CLOSE_SHARE = 0.05  # a gap known to within this share of the top score counts as settled
CLOSE_AT_ZERO = 0.002


@dataclass(frozen=True)
class Estimate:
    score: Array
    stderr: Array


class Sums:
    """For each player, the sum and the sum of squares of its samples.

    Values are added strictly in order, so that batch sizes cannot even affect the rounding.
    """

    def __init__(self, players: int) -> None:
        self.total = np.zeros(players)
        self.squares = np.zeros(players)

    def add(self, player: Array, values: Array) -> None:
        np.add.at(self.total, player, values)
        np.add.at(self.squares, player, values * values)

    def add_columns(self, values: Array) -> None:
        """Add [player, sample] values."""
        rows = values.T.copy()
        for sums, terms in ((self.squares, rows * rows), (self.total, rows)):
            terms[0] += sums
            terms.sum(axis=0, out=sums)

    def estimate(self, samples: int | None, unseen: Array | float) -> Estimate:
        """The mean and its standard error. If `samples` is None, the sum is an exact mean.

            stderr² = variance / (samples - 1) + (unseen / samples)²

        The second term allows for one rare event, worth `unseen`, that no sample has shown yet.
        """
        if samples is None:
            return Estimate(self.total.copy(), np.zeros_like(self.total))
        mean = self.total / samples
        variance = np.maximum(self.squares / samples - mean**2, 0) / max(samples - 1, 1)
        return Estimate(mean, np.hypot(np.sqrt(variance), np.divide(unseen, samples)))


def wilson(hits: int, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval for a rate. It has a width even at none or all."""
    if not trials:
        return 0.0, 1.0
    centre, weight = hits + Z95**2 / 2, trials + Z95**2
    reach = Z95 * (hits * (trials - hits) / trials + Z95**2 / 4) ** 0.5
    low, high = (centre - reach) / weight, (centre + reach) / weight
    return (low if hits else 0.0), (high if hits < trials else 1.0)


def ranking(scores: Array) -> Array:
    # Scores that differ only by rounding errors keep the players' order.
    return np.argsort(-np.round(scores / (abs(scores).max() or 1.0), 12), kind="stable")


def ties(scores: Array, stderr: Array) -> list[list[int]]:
    """Groups of neighbours in the ranking that cannot be told apart from the group's first."""
    rounding = 1e-12 * abs(scores).max()
    runs: list[list[int]] = []
    for player in ranking(scores).tolist():
        first = runs[-1][0] if runs else player
        doubt = Z95 * np.hypot(stderr[first], stderr[player]) + rounding
        if runs and scores[first] - scores[player] <= doubt:
            runs[-1].append(player)
        else:
            runs.append([player])
    return [run for run in runs if len(run) > 1]


def settled(scores: Array, stderr: Array, k: int) -> bool:
    """Is each of the top k either clearly above, or closely tied with, everything after it?"""
    order = ranking(scores)
    scores, stderr = scores[order], stderr[order]
    close = CLOSE_SHARE * abs(scores).max() or CLOSE_AT_ZERO
    for place in range(min(k, len(order))):
        doubt = Z95 * np.hypot(stderr[place], stderr[place + 1 :])
        if (doubt > np.maximum(scores[place] - scores[place + 1 :], close)).any():
            return False
    return True
