"""The Shapley value: how much a player speaks for the explained action, or against it.

score = mean of  keep(with) - keep(without)
"""

from butfor.core.attribution.experiment import Draws, Experiment
from butfor.core.attribution.outputs import Discrete
from butfor.core.attribution.shapley_control import ShapleyControls
from butfor.core.attribution.statistics import Estimate, Sums


class Shapley:
    def __init__(self, experiment: Experiment, sampled: bool) -> None:
        players = len(experiment.players)
        self._sums = Sums(players)
        discrete = isinstance(experiment.reader, Discrete)
        self._largest = 1.0 if discrete else 0.0
        self._controls = ShapleyControls(players) if sampled and discrete else None

    def add(self, draws: Draws, moved: Draws) -> None:
        """Add draws to the mean. `moved` are those in which the policy did something different."""
        if self._controls:  # the draws are whole walks, so their noise can be reduced
            self._sums.add_rows(self._controls.corrected(draws))
        else:
            lost = moved.keep_lost()
            self._sums.add(moved.player, moved.weight * lost)
            self._largest = max(self._largest, float(abs(lost).max(initial=0)))

    def estimate(self, samples: int | None) -> Estimate:
        return self._sums.estimate(samples, unseen=self._largest or 1.0)
