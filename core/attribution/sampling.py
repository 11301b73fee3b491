"""Sampled scores: batches of walks, added to a running tally."""

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import subsets
from butfor.core.attribution.counterfactuals import SEARCH_AT, Search
from butfor.core.attribution.experiment import BLOCK_NUMBERS, Draws, Experiment
from butfor.core.attribution.policy import Work
from butfor.core.attribution.resp import Pooling
from butfor.core.attribution.tally import Findings, Tally
from butfor.core.attribution.walks import Walks, WalkSequence, read_every_step

BATCH_SECONDS = 0.05
MOST_STEPS = 2**15


class Sampler:
    """Whatever is not a walk happens at a power of two, so the batches never affect the result."""

    def __init__(self, experiment: Experiment, seed: int, search: Search | None) -> None:
        self._experiment = experiment
        self._search = search
        self._walks = WalkSequence(experiment, seed)
        self._tally = Tally(experiment)
        choices = experiment.background.choices
        self._pooling = Pooling(choices) if experiment.variant.pooled else None
        self._alone: Array | None = None
        self._left_out = np.zeros(len(choices))
        self.samples = 0
        self.steady = True
        """False while a batch is half added, when there are no findings to give."""

    def batch_end(self, limit: int) -> int:
        """The sample count that the next batch should reach."""
        experiment = self._experiment
        players = len(experiment.players)
        steps = min(MOST_STEPS, BLOCK_NUMBERS // max(1, experiment.present.detail.shape[1]))
        steps = min(steps, int(BATCH_SECONDS / max(experiment.policy.seconds_per_row, 1e-9)))
        walks = min(steps // players, 4 * BLOCK_NUMBERS // len(experiment.state))
        return min(limit, self.samples + max(1, walks), 1 << self.samples.bit_length())

    def advance(self, end: int) -> Work[None]:
        """Samples up to `end`. If dropped or failed while `steady`, it leaves no trace."""
        experiment = self._experiment
        walks = self._walks.at(np.arange(self.samples, end))
        draws, walk = yield from read_every_step(experiment, walks)
        which = draws.moved()
        moved, walk = draws.only(which), walk[which]
        share = self._shares(walks, moved, walk)
        least_keep, left_out, alone = None, np.zeros(len(walk)), self._alone
        if "resp-uc" in experiment.methods:
            least_keep, left_out = yield from subsets.least_keep(experiment, walks, moved, walk)
        if alone is None and self._worth_enumerating_alone(end):
            alone = yield from self._enumerate_alone()
        if self._search and end <= SEARCH_AT[-1]:
            self._search.notice(moved, self.samples + walk, self.samples)
            if end in SEARCH_AT:
                yield from self._search.from_walks(self._walks, end)

        self.steady = False
        yield from self._tally.add(draws, moved, share, least_keep, walks.luck[walk, 1])
        self._left_out += np.bincount(moved.player, share * left_out, len(self._left_out))
        self._alone, self.samples, self.steady = alone, end, True

    def findings(self) -> Findings:
        strict = self._tally.resp.get("resp-uc")
        left_out = float(self._left_out @ strict.scale) / self.samples if strict else 0.0
        return self._tally.findings(self.samples, self._alone, left_out)

    def _shares(self, walks: Walks, draws: Draws, walk: Array) -> Array:
        share: Array = draws.weight / (1 + draws.size)
        if self._pooling:
            logs = self._pooling.log_choices[walks.order]
            assignments = (np.cumsum(logs, axis=1) - logs)[walk, draws.size]
            share *= np.exp(assignments - self._pooling.log_mean(draws.player, draws.size))
        return share

    def _worth_enumerating_alone(self, samples: int) -> bool:
        """Draws with no witness carry most of MeanRESP's variance, and there are few of them."""
        background = self._experiment.background
        if not self._experiment.wants_resp or samples.bit_count() != 1:
            return False
        cost = background.sources * sum(background.choices)
        return 2 * cost <= samples * len(background.choices)

    def _enumerate_alone(self) -> Work[Array]:
        experiment, background = self._experiment, self._experiment.background
        lost = np.zeros(len(background.choices))
        for player, members in enumerate(experiment.players.members):

            def build(part: slice, player: int = player, members: object = members) -> Array:
                index = np.arange(part.start, part.stop)
                rows = np.tile(experiment.state, (len(index), 1))
                source, choice = np.divmod(index, background.choices[player])
                rows[:, list(experiment.players.members[player])] = background.values(
                    player, source, choice
                )
                return rows

            count = background.sources * background.choices[player]
            lost[player] = 1 - (yield from experiment.read(count, build)).keep.mean()
        return lost
