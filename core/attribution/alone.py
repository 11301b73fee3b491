"""Draws with no witness carry most of MeanRESP's variance, and are few enough to enumerate."""

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.experiment import Experiment
from butfor.core.attribution.outputs import Readings
from butfor.core.attribution.policy import Work


def worth_enumerating_at(experiment: Experiment) -> int:
    """The power of two at which whole walks have cost twice as much as `enumerate_alone` will."""
    background = experiment.background
    walks = 2 * background.sources * sum(background.choices) // len(background.choices)
    return 1 << (walks - 1).bit_length()


def enumerate_alone(experiment: Experiment) -> Work[Array]:
    """For each player, the exact mean of 1 - keep when it alone is replaced."""
    background = experiment.background
    counts = background.sources * np.array(background.choices)
    ends = np.cumsum(counts)

    def build(part: slice) -> Array:
        index = np.arange(part.start, part.stop)
        owner = np.searchsorted(ends, index, side="right")
        rows = np.tile(experiment.state, (len(index), 1))
        for player in range(owner[0], owner[-1] + 1):
            own = np.flatnonzero(owner == player)
            source, choice = np.divmod(ends[player] - 1 - index[own], background.choices[player])
            columns = np.array(experiment.players.members[player])
            rows[own[:, None], columns] = background.values(player, source, choice)
        return rows

    readings = Readings.joined([experiment.present, (yield from experiment.read(ends[-1], build))])
    without = np.arange(1, ends[-1] + 1)
    lost = (1.0 - readings.keep[1:]) * experiment.differ(readings, 0 * without, without)
    mean: Array = np.add.reduceat(lost, ends - counts) / counts
    return mean
