"""What the policy does in every state in which just one player is replaced.

There are few such states, and they have three uses. They give the exact mean of MeanRESP's draws
with no witness, which are its noisiest. They are the first step of every walk. And
`controls.py` forecasts from them what a player will do later in a walk.
"""

from dataclasses import dataclass

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.experiment import Experiment
from butfor.core.attribution.outputs import Readings
from butfor.core.attribution.policy import Pausable
from butfor.core.attribution.walks import Walks

MOST_NUMBERS = 2**23
SHORT_RUN = 32


@dataclass(frozen=True)
class SingleChanges:
    readings: Readings
    starts: Array
    """Where each player's readings begin."""
    lost: Array
    """For each player, the mean of 1 - keep."""
    drops: Array
    """[rival, reading]: how much lower each lead is than in the explained state."""

    def along(self, experiment: Experiment, walks: Walks) -> Array:
        """[step, walk]: the reading in which only that step's replacement is made."""
        by_player = self.starts + experiment.background.locate(walks.points)
        return by_player.take(walks.order.T + np.arange(len(by_player)) * len(self.starts))

    def first_of(self, experiment: Experiment, walks: Walks) -> Readings:
        """What the policy does after each walk's first real change."""
        each = np.arange(len(walks.order))
        player = walks.order[each, (walks.made[:, 1:] > 0).argmax(axis=1)]
        choice = experiment.background.locate(walks.points)[each, player]
        return self.readings.only(self.starts[player] + choice)


def worth_reading_at(experiment: Experiment) -> int | None:
    """The sample count, a power of two, from which reading these states pays. None if never."""
    background = experiment.background
    states = background.sources * sum(background.choices)
    if states * (8 + experiment.present.detail.size) > MOST_NUMBERS:
        return None
    walks = states // len(background.choices)  # this many walks cost as much as these states
    # They cut MeanRESP's variance over fourfold, so read them early, unless the run is short.
    # For the other methods they save only one evaluation in each walk.
    samples = max(walks // 4, min(walks, SHORT_RUN)) if experiment.wants_resp else states
    return 1 << (samples - 1).bit_length()


def read_single_changes(experiment: Experiment) -> Pausable[SingleChanges]:
    background = experiment.background
    counts = background.sources * np.array(background.choices)
    starts = np.cumsum(counts) - counts

    def values(player: int, index: Array) -> Array:
        return background.values(player, *np.divmod(index, background.choices[player]))

    # Visited states repeat many values, such as lanes, and each needs only one reading.
    first_like = []
    for player, (start, count) in enumerate(zip(starts, counts, strict=True)):
        first_like.append(start + _first_equal_rows(values(player, np.arange(count))))
        yield
    distinct, place = np.unique(np.concatenate(first_like), return_inverse=True)

    def build(part: slice) -> Array:
        index = distinct[part]
        owner = np.searchsorted(starts, index, side="right") - 1
        rows = np.tile(experiment.state, (len(index), 1))
        for player in range(owner[0], owner[-1] + 1):
            own = np.flatnonzero(owner == player)
            columns = np.array(experiment.players.members[player])
            rows[own[:, None], columns] = values(player, index[own] - starts[player])
        return rows

    readings = (yield from experiment.read(len(distinct), build)).only(place)
    without = np.arange(1, counts.sum() + 1)
    joined = Readings.joined([experiment.present, readings])
    differs = experiment.differ(joined, np.zeros_like(without), without)
    lost = np.add.reduceat((1.0 - readings.keep) * differs, starts) / counts
    with np.errstate(invalid="ignore"):  # a masked rival's lead is infinite, and forecasts nothing
        return SingleChanges(readings, starts, lost, experiment.present.leads - readings.leads)


def _first_equal_rows(rows: Array) -> Array:
    """For each row, the index of the first that equals it."""
    order = np.lexsort(rows.T)
    fresh = np.r_[True, (rows[order[1:]] != rows[order[:-1]]).any(axis=1)]
    first = np.empty_like(order)
    first[order] = order[fresh][np.cumsum(fresh) - 1]
    return first
