"""MeanRESP: how often a player is a but-for cause, with the credit shared with its witnesses.

    score = mean of  held * max(0, keep(with) - keep(without)) / (1 + witnesses)

For `resp-oc`, `held` is keep(with). For `resp-uc`, it is the least `keep` over all subsets of the
witnesses, which `subsets.py` finds.
"""

import math

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.experiment import Draws, Experiment, WalkDetails
from butfor.core.attribution.resp_control import CorrectedSums
from butfor.core.attribution.statistics import Estimate, Sums
from butfor.core.errors import ButforError

UNSEEN = 0.25  # the error allows for one unseen draw with three witnesses, worth 1 / (1 + 3)


class MeanResp:
    def __init__(self, experiment: Experiment) -> None:
        players, variant = len(experiment.players), experiment.variant
        self._smallest_only = variant.smallest_only
        self._largest = variant.largest_size(players)
        # Draws cover every number of witnesses. Scale up the mean if only some numbers count.
        self.scale = np.full(players, players / (1 if self._smallest_only else self._largest + 1))
        if not variant.normalize:
            if max(experiment.background.choices) > 10**100:
                raise ButforError(
                    "normalize=False sums over a group's values, and one group has over 1e100; "
                    "use smaller groups or normalize=True."
                )
            self.scale *= np.array(experiment.background.choices, float)
        self._witnessed = Sums(players)
        self._all = Sums(players)
        self._corrected: CorrectedSums | None = None
        self._fewest = np.full(players, players)

    def add(self, draws: Draws, share: Array, held: Array, sampled: WalkDetails | None) -> None:
        """Add draws to the mean. `share` is each draw's weight divided by (1 + witnesses)."""
        worth = share * held * np.maximum(draws.keep_lost(), 0) * (draws.size <= self._largest)
        counted = np.flatnonzero(worth)
        player, size, worth = draws.player[counted], draws.size[counted], worth[counted]
        if self._smallest_only:  # start a player's sums afresh when fewer witnesses suffice
            fewest = self._fewest.copy()
            np.minimum.at(fewest, player, size)
            for sums in (self._all, self._witnessed):
                sums.total[fewest < self._fewest] = sums.squares[fewest < self._fewest] = 0
            self._fewest = fewest
            worth = worth * (size == fewest[player])
        self._all.add(player, worth)
        self._witnessed.add(player, worth * (size > 0))
        if self._corrected and sampled and sampled.control is not None:
            by_walk = np.zeros(sampled.control.shape)
            by_walk[sampled.walk[counted], player] = worth * (size > 0)
            self._corrected.add(by_walk, sampled.control)

    def refit(self, no_witness: Array) -> None:
        """Start using the control variate of `resp_control.py`, or fit its coefficients again."""
        is_cause = (no_witness > 0) | (self._witnessed.total > 0)
        if self._corrected:
            self._corrected.refit(is_cause)
        else:
            self._corrected = CorrectedSums(self._witnessed, is_cause)

    def estimate(self, samples: int | None, no_witness: Array | None = None) -> Estimate:
        """`no_witness` is the exact mean of the draws with no witness. It replaces their sample."""
        found = (self._all if no_witness is None else self._witnessed).estimate(samples, UNSEEN)
        score, stderr = found.score, found.stderr
        if self._corrected:
            better = self._corrected.sums.estimate(samples, UNSEEN)
            usable = better.score > 0  # a very rare cause can be corrected to below 0
            score, stderr = np.where(usable, [better.score, better.stderr], [score, stderr])
        if no_witness is not None and samples:
            if self._smallest_only:
                score = np.where(no_witness > 0, 0, score)
                stderr = np.where(no_witness > 0, UNSEEN / samples, stderr)
            score = score + no_witness / len(no_witness)
        return Estimate(score * self.scale, stderr * self.scale)


class Pooling:
    """Reweights witness sets so that, within a size, each (set, assignment) pair counts equally."""

    def __init__(self, choices: list[int]) -> None:
        self.log_choices = np.array([math.log(count) for count in choices])
        _, firsts, self._kind = np.unique(self.log_choices, return_index=True, return_inverse=True)
        self._log_means = np.array(
            [_log_mean_products(np.delete(self.log_choices, first)) for first in firsts]
        )

    def log_mean(self, player: Array | int, size: Array) -> Array:
        """The log of the mean number of assignments of the player's witness sets of this size."""
        means: Array = self._log_means[self._kind[player], size]
        return means


def _log_mean_products(logs: Array) -> Array:
    """For each size, the log of the mean product over subsets of that size."""
    products = np.full(len(logs) + 1, -np.inf)
    products[0] = 0
    sets = products.copy()
    for log in logs:
        products[1:] = np.logaddexp(products[1:], products[:-1] + log)
        sets[1:] = np.logaddexp(sets[1:], sets[:-1])
    means: Array = products - sets
    return means
