"""The check for `resp-uc`: the action must be kept with every subset of the witnesses replaced.

Checking a draw with b witnesses takes 2^b policy evaluations. So each draw is checked only with
some chance, and its result is divided by that chance, which keeps the mean unbiased. A check that
is made is made in full, so a player that is not a cause never gets credit.
"""

from dataclasses import dataclass

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.experiment import Draws, Experiment
from butfor.core.attribution.policy import Pausable
from butfor.core.attribution.walks import CHECK, Walks

MOST_WITNESSES = 20
EAGERNESS = 12.0  # scales the chance of a check
MOST_PAIRS = 2**16
DOUBT = 0.65  # 1.96 times this is over 1, so that an interval covers what was skipped
_STRIDE = 0x9E3779B1  # odd, so its multiples visit every subset, in a well-mixed order


@dataclass(frozen=True)
class Checks:
    """Parallel arrays with an entry for each draw."""

    least_keep: Array
    """An unbiased estimate of the least `keep` over the subsets, unless there are too many."""
    witnesses: Array
    """How many witnesses really changed value. The others add no subsets."""
    chance: Array
    skipped: Array
    """The most that the draw could have been worth, if it was not checked."""


def check(experiment: Experiment, walks: Walks, draws: Draws, walk: Array) -> Pausable[Checks]:
    bound = _least_so_far(draws, walk).astype(float)
    stake = bound * np.maximum(draws.keep_lost(), 0)
    stake *= draws.size <= experiment.variant.largest_size(len(experiment.players))
    witnesses = walks.made[walk, draws.size].astype(np.intp)
    chance = np.minimum(1, EAGERNESS * stake * 2.0 ** (-witnesses / 2) / (1 + draws.size))
    chance[(witnesses < 2) & (stake > 0)] = 1  # the walk itself has read these subsets
    chosen = (witnesses <= MOST_WITNESSES) & (walks.dice[walk, CHECK] < chance)
    least = np.zeros(len(walk))
    least[chosen] = yield from _least_over_subsets(
        experiment, walks, walk[chosen], witnesses[chosen], bound[chosen]
    )
    least[chosen] /= chance[chosen]
    return Checks(least, witnesses, chance, stake * ~chosen)


class SkippedChecks:
    """What the unchecked draws could be worth, by player and by number of witnesses."""

    def __init__(self, players: int) -> None:
        self._total = np.zeros((players, MOST_WITNESSES + 2))
        self._one_check = np.zeros_like(self._total)

    def add(self, player: Array, share: Array, checks: Checks) -> None:
        draw = np.flatnonzero(checks.skipped)
        worth = share[draw] * checks.skipped[draw]
        where = player[draw], np.minimum(checks.witnesses[draw], MOST_WITNESSES + 1)
        np.add.at(self._total, where, worth)
        np.maximum.at(self._one_check, where, worth / np.maximum(checks.chance[draw], 1e-30))

    def left_out(self) -> Array:
        """The worth of each player's draws that have too many witnesses ever to be checked."""
        return self._total[:, -1]

    def doubt(self) -> Array:
        """Extra standard error for the sizes that are checked too rarely to show their variance."""
        at_stake = np.minimum(self._total, self._one_check)[:, :-1]
        doubt: Array = np.linalg.norm(at_stake, axis=1) * DOUBT
        return doubt


def _least_so_far(draws: Draws, walk: Array) -> Array:
    """The least `keep` along each draw's walk so far. The least over subsets cannot be higher."""
    if not len(walk):
        return np.zeros(0)
    seen = np.ones((walk.max() + 1, draws.size.max() + 2), draws.readings.keep.dtype)
    seen[walk, draws.size + 1] = draws.readings.keep[draws.without]
    least: Array = np.minimum.accumulate(seen, axis=1)[walk, draws.size]
    return least


def _least_over_subsets(
    experiment: Experiment, walks: Walks, walk: Array, size: Array, least: Array
) -> Pausable[Array]:
    """Lower `least` to the minimum over all subsets. Work in rounds, as one 0 ends a check."""
    full = ((1 << size) - 1).astype(np.uint32) * (size > 1)
    done = 0
    while len(open_ := np.flatnonzero((least > 0) & (full > done))):
        more = min(max(2 * done, 8), MOST_PAIRS)
        for start in range(0, len(open_), MOST_PAIRS // more):
            draw = open_[start : start + MOST_PAIRS // more]
            counter = np.arange(done + 1, done + more + 1, dtype=np.uint32)
            subset = counter * _STRIDE & full[draw, None]
            is_prefix = subset & (subset + 1) == 0  # the walk itself has read these
            wanted = np.flatnonzero((counter <= full[draw, None]) & ~is_prefix)
            draw = draw.take(wanted // more)
            keep = yield from _read(experiment, walks, walk.take(draw), subset.take(wanted))
            np.minimum.at(least, draw, keep.astype(float))
        done += more
    return least


def _read(experiment: Experiment, walks: Walks, walk: Array, subset: Array) -> Pausable[Array]:
    def build(part: slice) -> Array:
        turn = np.minimum(walks.turn.take(walk[part], axis=0), MOST_WITNESSES)
        return walks.mixed(walk[part], subset[part, None].astype(np.int32) >> turn & 1 == 1)

    return (yield from experiment.read(len(walk), build)).keep
