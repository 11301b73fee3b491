"""Sampled scores: runs batches of walks and adds them to a tally."""

from dataclasses import replace

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import subsets
from butfor.core.attribution.controls import WARM_UP, ShapleyControl, resp_control
from butfor.core.attribution.counterfactuals import SEARCH_AT, Search
from butfor.core.attribution.experiment import BLOCK_NUMBERS, Draws, Experiment, WalkDetails
from butfor.core.attribution.outputs import Discrete
from butfor.core.attribution.policy import Pausable
from butfor.core.attribution.resp import Pooling
from butfor.core.attribution.single_changes import (
    SingleChanges,
    read_single_changes,
    worth_reading_at,
)
from butfor.core.attribution.tally import Estimates, Tally
from butfor.core.attribution.walks import PAIR, Walks, WalkSequence, read_steps

BATCH_SECONDS = 0.1
MOST_STEPS = 2**16


class Sampler:
    """Whatever it does once, it does at a fixed sample count, so batch sizes change no result."""

    def __init__(self, experiment: Experiment, seed: int, search: Search | None) -> None:
        self._experiment = experiment
        self._search = search
        self._walks = WalkSequence(experiment, seed)
        self._tally = Tally(experiment, sampled=True)
        choices = experiment.background.choices
        self._pooling = Pooling(choices) if experiment.variant.pooled else None
        self._singles: SingleChanges | None = None
        self._singles_at = worth_reading_at(experiment) or 0
        self._stops = [WARM_UP, self._singles_at, *(SEARCH_AT if search else ())]
        controlled = "shapley" in experiment.methods and isinstance(experiment.reader, Discrete)
        self._shapley_control = ShapleyControl() if controlled else None
        self._waiting: list[tuple[Walks, Draws]] = []
        self._skipped = subsets.SkippedChecks(len(choices))
        self.samples = 0
        self.steady = True
        """False while a batch is only partly added to the tally, when estimates would be wrong."""

    def batch_end(self, limit: int) -> int:
        """The sample count that the next batch should reach."""
        experiment = self._experiment
        players = len(experiment.players)
        steps = min(MOST_STEPS, BLOCK_NUMBERS // max(1, len(experiment.present.detail)))
        steps = min(steps, int(BATCH_SECONDS / max(experiment.policy.seconds_per_row, 1e-9)))
        walks = min(
            steps * (2 if experiment.only_resp else 1) // players,
            4 * BLOCK_NUMBERS // len(experiment.state),
        )
        stops = [stop for stop in self._stops if stop > self.samples]
        return min([limit, self.samples + max(1, walks), *stops])

    def advance(self, end: int) -> Pausable[None]:
        """Sample up to `end`. If this is abandoned or fails while `steady`, nothing has changed."""
        experiment = self._experiment
        walks = self._walks.at(np.arange(self.samples, end))
        first = self._singles.first_of(experiment, walks) if self._singles else None
        draws = yield from read_steps(experiment, walks, first)
        differs = experiment.differ(draws.readings, draws.with_, draws.without)
        walk, step = np.divmod(np.flatnonzero(differs), len(experiment.players))
        moved = draws.only((walk, step))
        share = self._shares(walks, moved, walk)
        checks = singles = None
        if "resp-uc" in experiment.methods:
            checks = yield from subsets.check(experiment, walks, moved, walk)
        if end == self._singles_at:
            singles = yield from read_single_changes(experiment)
        if self._search and end <= SEARCH_AT[-1]:
            self._search.notice(moved, self.samples + walk, self.samples)
            if end in SEARCH_AT:
                yield from self._search.from_walks(self._walks, end)

        self.steady = False
        if singles:
            self._singles = singles
            self._tally.use_single_changes(singles.lost)
        for_shapley = self._shapley_control.of(walks, draws) if self._shapley_control else None
        controls = for_shapley, self._resp_control(walks, draws)
        sampled = WalkDetails(len(walks.order), walk, walks.dice[walk, PAIR], *controls)
        least_keep = checks.least_keep if checks else None
        yield from self._tally.add(draws, differs, moved, share, least_keep, sampled)
        if checks:
            self._skipped.add(moved.player, share, checks)
        self.samples, self.steady = end, True

    def estimates(self) -> Estimates:
        found = self._tally.estimates(self.samples)
        if "resp-uc" not in found.by_method:
            return found
        strict, scale = found.by_method["resp-uc"], self._tally.resp["resp-uc"].scale / self.samples
        stderr = np.hypot(strict.stderr, self._skipped.doubt() * scale)
        by_method = found.by_method | {"resp-uc": replace(strict, stderr=stderr)}
        return replace(found, by_method=by_method, left_out=float(self._skipped.left_out() @ scale))

    def _resp_control(self, walks: Walks, draws: Draws) -> Array | None:
        """It needs the single changes, so the first batches wait for those."""
        experiment, singles = self._experiment, self._singles
        if not (self._singles_at and experiment.present.leads.size):
            return None
        self._waiting.append((walks, draws))
        if singles is None:
            return np.zeros(0)
        batches, self._waiting = self._waiting, []
        return np.hstack([resp_control(experiment, singles, *batch) for batch in batches])

    def _shares(self, walks: Walks, draws: Draws, walk: Array) -> Array:
        """Each draw's MeanRESP weight: its own weight divided by (1 + witnesses)."""
        share: Array = draws.weight / (1 + draws.size)
        if self._pooling:
            logs = self._pooling.log_choices[walks.order]
            assignments = (np.cumsum(logs, axis=1) - logs)[walk, draws.size]
            share *= np.exp(assignments - self._pooling.log_mean(draws.player, draws.size))
        return share
