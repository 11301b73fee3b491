"""The Shapley value: the mean of keep(with) - keep(without)."""

from butfor.core.attribution.experiment import Draws, Experiment
from butfor.core.attribution.outputs import Discrete
from butfor.core.attribution.statistics import Estimate, Sums


class Shapley:
    def __init__(self, experiment: Experiment) -> None:
        self._sums = Sums(len(experiment.players))
        self._largest = 1.0 if isinstance(experiment.reader, Discrete) else 0.0

    def add(self, draws: Draws) -> None:
        lost = draws.keep_lost()
        self._sums.add(draws.player, draws.weight * lost)
        self._largest = max(self._largest, float(abs(lost).max(initial=0)))

    def estimate(self, samples: int | None) -> Estimate:
        return self._sums.estimate(samples, unseen=self._largest or 1.0)
