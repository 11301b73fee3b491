"""A control variate for MeanRESP, which takes out the luck of which player comes next.

At each step of a walk, a *forecast* says which of the players still to come would change the action
if they came now, supposing that each moves the scores as it does alone. All of them are equally
likely to come, so the forecast for the one that does, less each one's share of its own, has mean 0.
That holds however wrong the forecasts are, and the better they are the more noise it follows.
"""

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.experiment import Draws, Experiment
from butfor.core.attribution.statistics import Sums, add_rows

MOST_WITNESSES = 24  # later steps weigh too little to repay a forecast for every player
FIRST_MULTIPLE = 0.8
FIRST_WEIGHT = 0.25  # as much as one draw with one witness


def surprises(
    experiment: Experiment, draws: Draws, walk: Array, order: Array, leads_alone: Array
) -> Array:
    """[walk, player]: the control. `leads_alone` is [walk, player, rival], from the same values."""
    count, players = order.shape
    largest = min(MOST_WITNESSES, experiment.variant.largest_size(players))
    kept = draws.readings.keep.take(draws.with_) > 0
    step = np.flatnonzero(kept & (draws.size > 0) & (draws.size <= largest))
    walk, size, player = walk.take(step), draws.size.take(step), draws.player.take(step)

    with np.errstate(invalid="ignore"):  # a masked rival's lead is infinite, and forecasts nothing
        drops = np.moveaxis(experiment.present.leads - leads_alone, 2, 0).copy()
    leads = draws.readings.leads.take(draws.with_.take(step), axis=0)
    forecast = np.zeros((len(step), players), bool)
    for drop, lead in zip(drops, leads.T, strict=True):
        forecast |= drop.take(walk, axis=0) >= lead[:, None]
    position = np.empty(order.shape, np.int16)
    np.put_along_axis(position, order, np.arange(players, dtype=np.int16), axis=1)
    forecast &= position.take(walk, axis=0) >= size.astype(np.int16)[:, None]

    share = draws.weight.take(step) / (1 + size)
    at, candidate = np.divmod(np.flatnonzero(forecast), players)
    values = share.take(at) * ((candidate == player.take(at)) - 1 / (players - size.take(at)))
    control = np.bincount(walk.take(at) * players + candidate, values, count * players)
    return control.reshape(count, players)


class Corrected:
    """Sums of draws, less the multiple of the control that earlier walks showed to be best."""

    def __init__(self, so_far: Sums, is_cause: Array) -> None:
        self.sums = Sums(len(is_cause))
        self.sums.total += so_far.total
        self.sums.squares += so_far.squares
        self._products = np.full(len(is_cause), FIRST_MULTIPLE * FIRST_WEIGHT)
        self._squares = np.full(len(is_cause), FIRST_WEIGHT)
        self.refit(is_cause)

    def add(self, worth: Array, control: Array) -> None:
        self.sums.add_rows(worth - self._multiple * control)
        add_rows(self._products, worth * control)
        add_rows(self._squares, control * control)

    def refit(self, is_cause: Array) -> None:
        """Only a player that is known to be a cause is corrected, so no other can score."""
        self._multiple = is_cause * self._products / self._squares
