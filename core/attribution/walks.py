"""A walk replaces the players one at a time, in a random order and from one replacement row.

Neighbouring states are `with` and `without` for the player between them, and the players before it
are its witnesses. So n readings give a draw for each of n players, and for every score.
"""

from dataclasses import dataclass

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.experiment import Draws, Experiment
from butfor.core.attribution.outputs import Readings
from butfor.core.attribution.policy import Work
from butfor.core.attribution.sobol import Sobol

SURE_STEPS = 6
USES = LENGTH, CHECK, PAIR = range(3)
"""Of a walk's luck: where it ends, which draws get `resp-uc`'s check, which actions are paired."""


@dataclass(frozen=True)
class Walks:
    state: Array
    order: Array
    """[walk, position]: the player replaced there."""
    turn: Array
    """[walk, feature]: the position at which it is replaced. Fixed features never are."""
    replacement: Array
    luck: Array
    """[walk, use]: uniform numbers, for the choices that are made along the way."""

    def states(self, walk: Array, steps: Array) -> Array:
        """Each given walk after so many steps."""
        replaced = self.turn.take(walk, axis=0) < steps.astype(self.turn.dtype)[:, None]
        return self.mixed(walk, replaced)

    def mixed(self, walk: Array, replaced: Array) -> Array:
        return np.where(replaced, self.replacement.take(walk, axis=0), self.state)


class WalkSequence:
    """The endless sequence of walks that a seed stands for."""

    def __init__(self, experiment: Experiment, seed: int) -> None:
        self._experiment = experiment
        dimensions = len(experiment.players) + experiment.background.dimensions + len(USES)
        self._sobol = Sobol(dimensions, np.random.default_rng(seed))

    def at(self, indices: Array) -> Walks:
        experiment = self._experiment
        players, dimensions = len(experiment.players), experiment.background.dimensions
        points = self._sobol.points(indices)
        order = np.argsort(points[:, dimensions : dimensions + players], axis=1)
        position = np.full((len(indices), players + 1), players, np.int16)
        np.put_along_axis(position, order, np.arange(players, dtype=np.int16), axis=1)
        return Walks(
            experiment.state,
            order,
            position.take(experiment.players.owner, axis=1),
            experiment.background.draw(points[:, :dimensions]),
            (points[:, -len(USES) :] + 0.5) / 2**32,
        )


def read_steps(experiment: Experiment, walks: Walks) -> Work[tuple[Draws, Array]]:
    """The walks' draws, and the walk that each came from."""
    count, players = walks.order.shape
    weight, taken = np.ones(players), np.ones((count, players), bool)
    if experiment.only_resp:
        # Late steps count for little in MeanRESP, so half the walks end at each doubling.
        position = np.arange(players)
        weight = 2.0 ** np.frexp(position // SURE_STEPS)[1]
        taken = walks.luck[:, LENGTH, None] * weight < 1
        taken &= position <= experiment.variant.largest_size(players)
    walk, size = np.nonzero(taken)
    steps = (size + 1).astype(np.int16)
    readings = yield from experiment.read(
        len(walk), lambda part: walks.states(walk[part], steps[part])
    )
    readings = Readings.joined([experiment.present, readings])
    without = np.arange(1, len(walk) + 1)
    with_ = (without - 1) * (size > 0)
    return Draws(readings, with_, without, walks.order[taken], size, weight.take(size)), walk
