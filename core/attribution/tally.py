"""Hands the same draws to every method that was asked for."""

from dataclasses import dataclass

from butfor.core.arrays import Array
from butfor.core.attribution.distributional import ActionChanges, OutputChanges, distributional
from butfor.core.attribution.experiment import Draws, Experiment, WalkDetails
from butfor.core.attribution.histogram import Distribution
from butfor.core.attribution.options import RESP_METHODS
from butfor.core.attribution.policy import Pausable
from butfor.core.attribution.resp import MeanResp
from butfor.core.attribution.shapley import Shapley
from butfor.core.attribution.statistics import Estimate
from butfor.core.attribution.transitions import Transitions


@dataclass(frozen=True)
class Estimates:
    by_method: dict[str, Estimate]
    transitions: Transitions | None
    distribution: Distribution | None
    moved: bool
    """Whether any draw changed what the policy does."""
    samples: int
    """0 when enumerated."""
    left_out: float = 0.0


class Tally:
    def __init__(self, experiment: Experiment, sampled: bool) -> None:
        methods = experiment.methods
        self.resp = {method: MeanResp(experiment) for method in methods if method in RESP_METHODS}
        self._shapley = Shapley(experiment) if "shapley" in methods else None
        self._changes = distributional(experiment, sampled) if "distributional" in methods else None
        self._moved = False

    def add(
        self,
        draws: Draws,
        differs: Array,
        moved: Draws,
        share: Array,
        least_keep: Array | None,
        sampled: WalkDetails | None = None,
    ) -> Pausable[None]:
        """`moved` are the draws for which `differs` is true. The later arrays go with those."""
        self._moved |= len(moved.player) > 0
        if "resp-oc" in self.resp:
            self.resp["resp-oc"].add(moved, share, moved.readings.keep[moved.with_], sampled)
        if least_keep is not None:
            self.resp["resp-uc"].add(moved, share, least_keep, sampled)
        if self._shapley:
            self._shapley.add(moved, sampled)
        if self._changes:
            yield from self._changes.add(draws, moved, ~differs, sampled.dice if sampled else None)

    def use_single_changes(self, lost: Array) -> None:
        """Take the exact mean of each player's draws with no witness, in place of their sample."""
        self._moved |= bool(lost.any())
        for resp in self.resp.values():
            resp.use_single_changes(lost)

    def estimates(self, samples: int | None) -> Estimates:
        estimates = {key: resp.estimate(samples) for key, resp in self.resp.items()}
        transitions = distribution = None
        if self._shapley:
            estimates["shapley"] = self._shapley.estimate(samples)
        if self._changes:
            estimates["distributional"] = self._changes.estimate(samples)
        if isinstance(self._changes, ActionChanges):
            transitions = self._changes.transitions.transitions(samples or 1)
        elif isinstance(self._changes, OutputChanges):
            distribution = self._changes.histogram.distribution(samples or 1)
        return Estimates(estimates, transitions, distribution, self._moved, samples or 0)
