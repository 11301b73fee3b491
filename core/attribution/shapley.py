"""The Shapley value: how much a player speaks for the explained action, or against it.

score = mean of  keep(with) - keep(without)
"""

import numpy as np

from butfor.core.attribution.controls import Regression
from butfor.core.attribution.experiment import Draws, Experiment, WalkDetails
from butfor.core.attribution.outputs import Discrete
from butfor.core.attribution.statistics import Estimate, Sums

RIDGE = 1.0  # the first guess of 0 counts as much as a few walks


class Shapley:
    def __init__(self, experiment: Experiment) -> None:
        players = len(experiment.players)
        self._sums = Sums(players)
        self._largest = 1.0 if isinstance(experiment.reader, Discrete) else 0.0
        self._regression = Regression(np.zeros(players), RIDGE)

    def add(self, moved: Draws, sampled: WalkDetails | None) -> None:
        """Add the draws in which the policy did something different."""
        lost = moved.keep_lost()
        if not sampled or (control := sampled.shapley_control) is None:
            self._sums.add(moved.player, moved.weight * lost)
            self._largest = max(self._largest, float(abs(lost).max(initial=0)))
            return
        by_walk = np.zeros(control.shape)
        by_walk[moved.player, sampled.walk] = lost
        coefficients = self._regression.coefficients(by_walk, control)
        noise, shares = coefficients * control, abs(coefficients)
        # Make each walk's corrections sum to 0, so that the Shapley values keep their total.
        shares *= sum(noise) / np.maximum(sum(shares), 1e-300)
        by_walk -= noise - shares
        self._sums.add_columns(by_walk)

    def estimate(self, samples: int | None) -> Estimate:
        return self._sums.estimate(samples, unseen=self._largest or 1.0)
