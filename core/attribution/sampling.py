"""Sampled scores: runs batches of walks and adds them to a tally."""

from dataclasses import replace

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import subsets
from butfor.core.attribution.counterfactuals import SEARCH_AT, Search
from butfor.core.attribution.experiment import BLOCK_NUMBERS, Draws, Experiment, WalkDetails
from butfor.core.attribution.policy import Pausable
from butfor.core.attribution.resp import Pooling
from butfor.core.attribution.resp_control import forecast_control
from butfor.core.attribution.single_changes import (
    SingleChanges,
    read_single_changes,
    worth_reading_at,
)
from butfor.core.attribution.tally import Estimates, Tally
from butfor.core.attribution.walks import PAIR, Walks, WalkSequence, read_steps

FIRST_DOUBLING = 64
BATCH_SECONDS = 0.1
MOST_STEPS = 2**15


class Sampler:
    """Refits and searches happen at fixed sample counts, so batch sizes never change a result."""

    def __init__(self, experiment: Experiment, seed: int, search: Search | None) -> None:
        self._experiment = experiment
        self._search = search
        self._walks = WalkSequence(experiment, seed)
        self._tally = Tally(experiment, sampled=True)
        choices = experiment.background.choices
        self._pooling = Pooling(choices) if experiment.variant.pooled else None
        self._singles: SingleChanges | None = None
        self._singles_at = worth_reading_at(experiment) or 0
        self._stops = [self._singles_at, *(SEARCH_AT if search else ())]
        self._forecasts = experiment.present.leads.size > 0
        self._skipped = subsets.SkippedChecks(len(choices))
        self.samples = 0
        self.steady = True
        """False while a batch is only partly added to the tally, when estimates would be wrong."""

    def batch_end(self, limit: int) -> int:
        """The sample count that the next batch should reach."""
        experiment = self._experiment
        players = len(experiment.players)
        steps = min(MOST_STEPS, BLOCK_NUMBERS // max(1, experiment.present.detail.shape[1]))
        steps = min(steps, int(BATCH_SECONDS / max(experiment.policy.seconds_per_row, 1e-9)))
        walks = min(
            steps * (2 if experiment.only_resp else 1) // players,
            4 * BLOCK_NUMBERS // len(experiment.state),
        )
        doubled = max(FIRST_DOUBLING, 1 << self.samples.bit_length())
        stops = [stop for stop in self._stops if stop > self.samples]
        return min(limit, self.samples + max(1, walks), doubled, *stops)

    def advance(self, end: int) -> Pausable[None]:
        """Sample up to `end`. If this is abandoned or fails while `steady`, nothing has changed."""
        experiment = self._experiment
        walks = self._walks.at(np.arange(self.samples, end))
        draws, walk = yield from read_steps(experiment, walks, self._singles)
        control = self._control(walks, draws, walk)
        differs = experiment.differ(draws.readings, draws.with_, draws.without)
        which = np.flatnonzero(differs)
        moved, walk = draws.only(which), walk[which]
        share = self._shares(walks, moved, walk)
        checks, singles = None, self._singles
        if "resp-uc" in experiment.methods:
            checks = yield from subsets.check(experiment, walks, moved, walk)
        if end == self._singles_at:
            singles = yield from read_single_changes(experiment)
        if self._search and end <= SEARCH_AT[-1]:
            self._search.notice(moved, self.samples + walk, self.samples)
            if end in SEARCH_AT:
                yield from self._search.from_walks(self._walks, end)

        self.steady = False
        sampled = WalkDetails(walk, walks.dice[walk, PAIR], control)
        least_keep = checks.least_keep if checks else None
        yield from self._tally.add(draws, differs, share, least_keep, sampled)
        doubled = end >= FIRST_DOUBLING and end.bit_count() == 1
        if singles and self._forecasts and (doubled or end == self._singles_at):
            for resp in self._tally.resp.values():
                resp.refit(singles.lost)
        if checks:
            self._skipped.add(moved.player, share, checks)
        self._singles, self.samples, self.steady = singles, end, True

    def estimates(self) -> Estimates:
        found = self._tally.estimates(self.samples, self._singles.lost if self._singles else None)
        if "resp-uc" not in found.by_method:
            return found
        strict, scale = found.by_method["resp-uc"], self._tally.resp["resp-uc"].scale / self.samples
        stderr = np.hypot(strict.stderr, self._skipped.doubt() * scale)
        by_method = found.by_method | {"resp-uc": replace(strict, stderr=stderr)}
        return replace(found, by_method=by_method, left_out=float(self._skipped.left_out() @ scale))

    def _control(self, walks: Walks, draws: Draws, walk: Array) -> Array | None:
        if not self._singles or not self._forecasts:
            return None
        index = self._singles.starts + self._experiment.background.locate(walks.points)
        leads = self._singles.readings.leads.take(index, axis=0)
        return forecast_control(self._experiment, draws, walk, walks.order, leads)

    def _shares(self, walks: Walks, draws: Draws, walk: Array) -> Array:
        """Each draw's MeanRESP weight: its own weight divided by (1 + witnesses)."""
        share: Array = draws.weight / (1 + draws.size)
        if self._pooling:
            logs = self._pooling.log_choices[walks.order]
            assignments = (np.cumsum(logs, axis=1) - logs)[walk, draws.size]
            share *= np.exp(assignments - self._pooling.log_mean(draws.player, draws.size))
        return share
