"""The Shapley value: the mean of keep(with) - keep(without)."""

import numpy as np

from butfor.core.attribution.controls import Controls
from butfor.core.attribution.experiment import Draws, Experiment
from butfor.core.attribution.outputs import Discrete
from butfor.core.attribution.statistics import Estimate, Sums


class Shapley:
    def __init__(self, experiment: Experiment, sampled: bool) -> None:
        self._players = players = len(experiment.players)
        self._sums = Sums(players)
        discrete = isinstance(experiment.reader, Discrete)
        self._largest = 1.0 if discrete else 0.0
        self._controls = Controls(players) if sampled and discrete else None

    def add(self, draws: Draws, moved: Draws) -> None:
        if self._controls:  # then the draws are whole walks, one after another
            order = draws.player.reshape(-1, self._players)
            states = np.hstack(
                [draws.with_[:: self._players, None], draws.without.reshape(order.shape)]
            )
            keep, margin = draws.readings.keep.take(states), draws.readings.margin.take(states)
            self._sums.add_rows(self._controls.corrected(keep, margin, order))
            return
        lost = moved.keep_lost()
        self._sums.add(moved.player, moved.weight * lost)
        self._largest = max(self._largest, float(abs(lost).max(initial=0)))

    def estimate(self, samples: int | None) -> Estimate:
        return self._sums.estimate(samples, unseen=self._largest or 1.0)
