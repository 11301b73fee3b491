"""MeanRESP: how often a player is a but-for cause, with the credit shared with its witnesses.

    score = mean of  held * max(0, keep(with) - keep(without)) / (1 + witnesses)

For `resp-oc`, `held` is keep(with). For `resp-uc`, it is the least `keep` over all subsets of the
witnesses, which `subsets.py` finds.
"""

import math

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.controls import Regression
from butfor.core.attribution.experiment import Draws, Experiment, WalkDetails
from butfor.core.attribution.statistics import Estimate, Sums
from butfor.core.errors import ButforError

UNSEEN = 0.25  # the error allows for one unseen draw with three witnesses, worth 1 / (1 + 3)
FIRST_COEFFICIENT = 0.8  # of the control, before anything is fitted
FIRST_WEIGHT = 0.25  # that guess counts as much as one draw with one witness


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
        self._all, self._witnessed, self._corrected = Sums(players), Sums(players), Sums(players)
        self._no_witness: Array | None = None
        self._regression: Regression | None = None
        self._waiting: list[Array] = []
        """[player, walk]: the draws whose control is still to come."""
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
        if self._no_witness is None:
            self._all.add(player, worth)
        worth *= size > 0
        self._witnessed.add(player, worth)
        if sampled and sampled.resp_control is not None:
            self._waiting.append(np.zeros((len(self.scale), sampled.walks)))
            self._waiting[-1][player, sampled.walk[counted]] = worth
            if sampled.resp_control.size:
                self._correct(sampled.resp_control)

    def use_single_changes(self, lost: Array) -> None:
        """`lost` is the exact mean of the draws with no witness. It replaces their sample."""
        self._no_witness = lost

    def _correct(self, control: Array) -> None:
        assert self._no_witness is not None
        guess = FIRST_COEFFICIENT * (self._no_witness > 0)
        self._regression = self._regression or Regression(guess, FIRST_WEIGHT)
        draws, self._waiting = np.hstack(self._waiting), []
        self._corrected.add_columns(draws - self._regression.coefficients(draws, control) * control)

    def estimate(self, samples: int | None) -> Estimate:
        no_witness = self._no_witness
        found = (self._all if no_witness is None else self._witnessed).estimate(samples, UNSEEN)
        score, stderr = found.score, found.stderr
        if self._regression:
            better = self._corrected.estimate(samples, UNSEEN)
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
