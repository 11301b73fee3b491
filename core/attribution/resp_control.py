"""A control variate for MeanRESP, which removes the luck of which player a walk replaces next.

At each step, a *forecast* marks the remaining players that would change the action if they came
next. It assumes that each moves the action scores as it does when replaced alone. At each step,

    control = forecast * (comes next - 1 / players remaining) / (1 + witnesses)

Every remaining player is equally likely to come next, so this has mean 0 even if forecasts are bad.
"""

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.experiment import Draws, Experiment
from butfor.core.attribution.statistics import Sums, add_rows

MOST_WITNESSES = 24  # later steps count for too little to be worth forecasting
FIRST_COEFFICIENT = 0.8  # the coefficient before anything is fitted
FIRST_WEIGHT = 0.25  # that first guess counts as much as one draw with one witness


def forecast_control(
    experiment: Experiment, draws: Draws, walk: Array, order: Array, leads_alone: Array
) -> Array:
    """[walk, player]: the control. `leads_alone` has the leads with only that player replaced."""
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


class CorrectedSums:
    """Sums of (draw - coefficient * control), with the coefficient fitted on earlier walks."""

    def __init__(self, so_far: Sums, is_cause: Array) -> None:
        self.sums = Sums(len(is_cause))
        self.sums.total += so_far.total
        self.sums.squares += so_far.squares
        self._products = np.full(len(is_cause), FIRST_COEFFICIENT * FIRST_WEIGHT)
        self._squares = np.full(len(is_cause), FIRST_WEIGHT)
        self.refit(is_cause)

    def add(self, worth: Array, control: Array) -> None:
        self.sums.add_rows(worth - self._coefficient * control)
        add_rows(self._products, worth * control)
        add_rows(self._squares, control * control)

    def refit(self, is_cause: Array) -> None:
        """Correct only the players known to be causes, so that the others still score exactly 0."""
        self._coefficient = is_cause * self._products / self._squares
