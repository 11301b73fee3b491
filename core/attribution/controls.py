"""Control variates, which remove much of the luck in the order of a walk's players.

A *control* is a number for each draw that has a mean of 0 and follows the draw's noise. A multiple
of it is subtracted from the draw. That leaves the expected score as it was, however poor the
control is.
"""

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.experiment import Draws, Experiment
from butfor.core.attribution.single_changes import SingleChanges
from butfor.core.attribution.walks import Walks

WARM_UP = 32  # walks from which the Shapley control learns the policy's scale
LEVELS = 16  # of its signal, which has few so that the policy's rounding errors seldom matter
MOST_WITNESSES = 24  # later steps count for too little in MeanRESP to be worth forecasting


class Regression:
    """Finds the multiple of each player's control. Each walk's is fitted on earlier walks only.

    If a player's first guess is 0 and so are all its draws, its score stays exactly 0.
    """

    def __init__(self, guess: Array, weight: float) -> None:
        """The first `guess` counts as much as controls whose squares sum to `weight`."""
        self._sums = weight * np.array([guess, np.ones_like(guess)])

    def coefficients(self, draws: Array, control: Array) -> Array:
        """All three arrays are [player, walk]."""
        sums = np.empty((2, len(draws), draws.shape[1] + 1))
        sums[..., 0] = self._sums
        np.multiply(draws, control, out=sums[0, :, 1:])
        np.multiply(control, control, out=sums[1, :, 1:])
        products, squares = np.cumsum(sums, axis=2, out=sums)[..., :-1]
        self._sums = sums[..., -1].copy()
        coefficients: Array = products / squares
        return coefficients


def resp_control(
    experiment: Experiment, singles: SingleChanges, walks: Walks, draws: Draws
) -> Array:
    """[player, walk]: the control for MeanRESP.

    At each step, a *forecast* marks the remaining players that would change the action if they came
    next. It assumes that each lowers the leads by as much as it does when replaced alone.

        control = sum over the steps of  forecast * (comes next - 1 / remaining) / (1 + witnesses)

    Every remaining player is equally likely to come next, so this has a mean of 0.
    """
    players = walks.order.shape[1]
    steps = 1 + min(MOST_WITNESSES, experiment.variant.largest_size(players))
    drops = singles.drops.take(singles.along(experiment, walks), axis=1)  # [rival, step, walk]
    with_ = draws.with_[:, :steps].T
    leads = draws.readings.leads.take(with_, axis=1)
    shares = draws.readings.keep.take(with_) * draws.weight[:, :steps].T.astype(np.float32)
    control = np.zeros(walks.order.T.shape, np.float32)
    for step in range(1, steps):
        remaining = players - step
        forecast = (drops[:, step:] >= leads[:, step, None]).any(axis=0)
        evenly = forecast * (shares[step] / ((1 + step) * remaining))
        control[step:] -= evenly
        control[step] += remaining * evenly[0]
    return walks.by_player(control)


class ShapleyControl:
    """Let s[k] be any signal of a walk's state after k of n steps. For the player at step j,

        control = (s[j] - s[j+1]) - (sum of s[k] / (n - k), k <= j) + (sum of s[k] / k, k > j)

    has a mean of 0, because the order of the players is random. The signal here is above 0 where
    the action is kept and below 0 where it is lost, and is largest where the margin is narrow.
    """

    def __init__(self) -> None:
        self._early: list[Array] = []
        self._step = 1.0
        """How far one step usually moves the margin."""
        self._usual: Array | None = None
        """The mean signal after each number of steps."""

    def of(self, walks: Walks, draws: Draws) -> Array | None:
        """[player, walk]. None during the warm-up, at the end of which a batch must end."""
        margins = draws.readings.margin.take(np.vstack([draws.with_[:, 0], draws.without.T]))
        if self._usual is None:
            self._warm_up(margins)
            return None
        signal = self._signal(margins) - self._usual
        with_, without = signal[:-1], signal[1:]
        taken = np.arange(1, len(signal), dtype=np.float32)[:, None]
        after = without / taken
        so_far = np.cumsum(with_ / taken[::-1] + after, axis=0)
        control = with_ - without - so_far + after + sum(after)
        return walks.by_player(control * (draws.with_ != draws.without).T)

    def _warm_up(self, margins: Array) -> None:
        self._early.append(margins)
        if (margins := np.hstack(self._early)).shape[1] == WARM_UP:
            steps = abs(np.diff(np.where(np.isfinite(margins), margins, np.nan), axis=0))
            self._step = float(f"{np.nan_to_num(steps).mean():.1g}") or 1.0
            self._usual = self._signal(margins).mean(axis=1, keepdims=True)

    def _signal(self, margins: Array) -> Array:
        with np.errstate(over="ignore"):
            steps = (margins / self._step).astype(np.float32, copy=False)
        signal: Array = np.copysign(np.ceil(LEVELS * np.exp(-abs(steps))) / LEVELS, steps)
        return signal
