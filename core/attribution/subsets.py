"""The updated definition of cause: the action must hold with every subset of the witnesses.

A draw with b witnesses takes 2^b readings to check. So only some draws are checked, and weighted
up to stand for the rest. A checked draw is checked in full: a non-cause is never credited.
"""

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.experiment import Draws, Experiment
from butfor.core.attribution.policy import Work
from butfor.core.attribution.walks import CHECK, Walks

MOST_WITNESSES = 20
EAGERNESS = 12.0
MOST_PAIRS = 2**16
_STRIDE = 0x9E3779B1  # odd, so its multiples visit every subset, in a well-mixed order


def _bounds(draws: Draws, walk: Array) -> Array:
    """The least `keep` so far along each draw's walk, which its subsets cannot exceed."""
    if not len(walk):
        return np.zeros(0)
    seen = np.ones((walk.max() + 1, draws.size.max() + 2), draws.readings.keep.dtype)
    seen[walk, draws.size + 1] = draws.readings.keep[draws.without]
    least: Array = np.minimum.accumulate(seen, axis=1)[walk, draws.size]
    return least


def least_keep(
    experiment: Experiment, walks: Walks, draws: Draws, walk: Array
) -> Work[tuple[Array, Array]]:
    """For each draw, an unbiased estimate of the least `keep`, and a bound if it is too large."""
    bound = _bounds(draws, walk)
    stake = bound * np.maximum(draws.keep_lost(), 0)
    stake = stake * (draws.size <= experiment.variant.largest_size(len(experiment.players)))
    real = walks.made[walk, draws.size].astype(np.intp)  # unchanged witnesses add no subsets
    chance = np.minimum(1, EAGERNESS * stake * 2.0 ** (-real / 2) / (1 + draws.size))
    chance[(real < 2) & (stake > 0)] = 1  # the walk itself has read these subsets
    affordable = real <= MOST_WITNESSES
    checked = np.flatnonzero(affordable & (walks.luck[walk, CHECK] < chance))
    least = np.zeros(len(walk))
    least[checked] = yield from _check(
        experiment, walks, walk[checked], real[checked], bound[checked].astype(float)
    )
    least[checked] /= chance[checked]
    return least, np.where(affordable, 0, stake)


def _check(
    experiment: Experiment, walks: Walks, walk: Array, size: Array, least: Array
) -> Work[Array]:
    """Lowers `least` over all the subsets, in growing rounds, as one failure ends a check."""
    full = (1 << size) - 1
    done = 0
    while len(open_ := np.flatnonzero((least > 0) & (full > done))):
        more = min(max(2 * done, 8), MOST_PAIRS)
        for start in range(0, len(open_), MOST_PAIRS // more):
            draw = open_[start : start + MOST_PAIRS // more]
            counter = np.arange(done + 1, done + more + 1)
            subset = counter * _STRIDE & full[draw, None]
            is_prefix = subset & (subset + 1) == 0
            row, column = np.nonzero((counter <= full[draw, None]) & ~is_prefix)
            keep = yield from _read(experiment, walks, walk[draw[row]], subset[row, column])
            np.minimum.at(least, draw[row], keep.astype(float))
        done += more
    return least


def _read(experiment: Experiment, walks: Walks, walk: Array, subset: Array) -> Work[Array]:
    def build(part: slice) -> Array:
        turn = np.minimum(walks.turn.take(walk[part], axis=0), MOST_WITNESSES)
        return walks.mixed(walk[part], subset[part, None].astype(np.int32) >> turn & 1 == 1)

    return (yield from experiment.read(len(walk), build)).keep
