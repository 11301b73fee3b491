"""Distributional values: what changes between `with` and `without`, and how often or how much.

discrete actions:  score = P(action(with) != action(without))
                   transitions[s, r] = P(action(without) = s and action(with) = r)
real outputs:      score = mean of  |output(with) - output(without)|
"""

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.coupling import Coupling
from butfor.core.attribution.experiment import BLOCK_NUMBERS, Draws, Experiment
from butfor.core.attribution.histogram import Histogram
from butfor.core.attribution.outputs import Discrete
from butfor.core.attribution.policy import Pausable
from butfor.core.attribution.statistics import Estimate, Sums
from butfor.core.attribution.transitions import TransitionSums

MOST_COUPLED_ACTIONS = 32  # with more actions, a draw samples a few transitions instead of all
PAIRS_A_STEP = 4


class ActionChanges:
    """The importance is the chance that the action differs."""

    def __init__(self, players: int, reader: Discrete, sampled: bool) -> None:
        self._reader = reader
        filled = reader.stochastic and not sampled
        self._sums = Sums(players)
        self.transitions = TransitionSums(players, reader.actions, filled)

    def add(self, draws: Draws, moved: Draws, still: Array, dice: Array | None) -> Pausable[None]:
        """`still` marks the draws not in `moved`. `dice` has a random number for each moved one."""
        if self._reader.stochastic:
            yield from self._add_coupled(draws.only(still), moved, dice)
            return
        action, stayed = draws.readings.action, self.transitions.stayed
        self._sums.add(moved.player, moved.weight)
        self.transitions.add(moved.player, action[moved.without], action[moved.with_], moved.weight)
        keys = draws.player * self._reader.actions + action.take(draws.with_)
        weights = (draws.weight * still).ravel()
        stayed += np.bincount(keys.ravel(), weights, stayed.size).reshape(stayed.shape)

    def _add_coupled(self, still: Draws, moved: Draws, dice: Array | None) -> Pausable[None]:
        logs, stayed = still.readings.detail.T, self.transitions.stayed
        np.add.at(stayed, still.player, still.weight[:, None] * np.exp(logs[still.with_]))
        coupling = Coupling(logs[moved.with_], logs[moved.without])
        np.add.at(stayed, moved.player, moved.weight[:, None] * coupling.same)
        change = moved.weight * coupling.change
        self._sums.add(moved.player, change)
        if dice is not None and self._reader.actions > MOST_COUPLED_ACTIONS:
            for pair in range(PAIRS_A_STEP):
                first = (dice + pair) / PAIRS_A_STEP
                second = (dice * 2**16 + pair * 0.618) % 1  # a second number, from the low bits
                without, with_ = coupling.draw_change(first, second)
                self.transitions.add(moved.player, without, with_, change / PAIRS_A_STEP)
                yield
            return
        block = max(1, BLOCK_NUMBERS // self._reader.actions**2)
        for player in np.unique(moved.player):
            own = np.flatnonzero(moved.player == player)
            matrix = np.zeros(self.transitions.shape[1:])
            for start in range(0, len(own), block):
                rows = own[start : start + block]
                matrix += np.tensordot(moved.weight[rows], coupling.changes(rows), 1)
                yield
            self.transitions.add_matrix(player, matrix)

    def estimate(self, samples: int | None) -> Estimate:
        return self._sums.estimate(samples, unseen=1.0)


class OutputChanges:
    """The importance is the mean size of the change, with actions scaled by their range."""

    def __init__(self, players: int, span: Array) -> None:
        self._span = span
        self._sums = Sums(players)
        self._largest = 0.0
        self.histogram = Histogram(players, len(span))

    def add(self, draws: Draws, moved: Draws, still: Array, dice: Array | None) -> Pausable[None]:
        outputs = moved.readings.detail.T
        change = outputs[moved.with_] - outputs[moved.without]
        distance = np.linalg.norm(change / self._span, axis=1)
        self._sums.add(moved.player, moved.weight * distance)
        self._largest = max(self._largest, float(distance.max(initial=0)))
        self.histogram.add(moved.player, change, moved.weight)
        yield from ()

    def estimate(self, samples: int | None) -> Estimate:
        return self._sums.estimate(samples, unseen=self._largest or 1.0)


def distributional(experiment: Experiment, sampled: bool) -> ActionChanges | OutputChanges:
    players, reader = len(experiment.players), experiment.reader
    if isinstance(reader, Discrete):
        return ActionChanges(players, reader, sampled)
    return OutputChanges(players, reader.span)
