"""A walk is one sample: it replaces the players one at a time, in a random order.

The states before and after a step are `with` and `without` for that step's player, and the players
replaced earlier are its witnesses. So n policy evaluations give a draw for each of n players.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.experiment import Draws, Experiment
from butfor.core.attribution.outputs import Readings
from butfor.core.attribution.policy import Pausable
from butfor.core.attribution.sobol import Sobol

SURE_STEPS = 6  # no walk ends before this many steps
USES = LENGTH, CHECK, PAIR = range(3)
"""What a walk's dice decide: its length, `resp-uc`'s checks, and which transitions to sample."""


@dataclass(frozen=True)
class Walks:
    """A batch of walks. A step is a *real change* if its replacement differs from the state."""

    state: Array
    order: Array
    """[walk, step]: the player replaced there."""
    step: Array
    """[walk, player]: the step at which it is replaced."""
    made: Array
    """[walk, steps taken]: how many of those steps were real changes."""
    turn: Array
    """[walk, feature]: how many real changes come before the feature is replaced."""
    flips: Array
    """[walk, feature]: the bits in which the replacement differs from the state."""
    points: Array
    """The random numbers that chose the replacements."""
    dice: Array
    """[walk, use]: a uniform random number for each of `USES`."""

    def by_player(self, by_step: Array) -> Array:
        """Rearrange a [step, walk] array as [player, walk]."""
        return by_step.take(self._places)

    @cached_property
    def _places(self) -> Array:
        places: Array = self.step.T.copy() * len(self.step) + np.arange(len(self.step))
        return places

    def states(self, walk: Array, changes: Array) -> Array:
        """The state of each given walk after the given number of real changes."""
        return self.mixed(walk, self.turn.take(walk, axis=0) < changes[:, None])

    def mixed(self, walk: Array, replaced: Array) -> Array:
        # This is np.where(replaced, replacement, state), done on the bits for speed.
        bits = self.flips.take(walk, axis=0)
        bits *= replaced
        bits ^= self.state.view(bits.dtype)
        return bits.view(self.state.dtype)


class WalkSequence:
    """The endless sequence of walks that a seed determines. Any of them can be looked up."""

    def __init__(self, experiment: Experiment, seed: int) -> None:
        self._experiment = experiment
        dimensions = len(experiment.players) + experiment.background.dimensions + len(USES)
        self._sobol = Sobol(dimensions, np.random.default_rng(seed))

    def at(self, indices: Array) -> Walks:
        experiment = self._experiment
        players, dimensions = len(experiment.players), experiment.background.dimensions
        points = self._sobol.points(indices)
        order = np.argsort(points[:, dimensions : dimensions + players], axis=1)
        state, bits = experiment.state, f"u{experiment.state.itemsize}"
        flips = experiment.background.draw(points[:, :dimensions]).view(bits) ^ state.view(bits)
        flips *= experiment.players.owner < players
        starts = np.arange(len(order))[:, None] * players
        step = np.empty_like(order)
        step.reshape(-1)[starts + order] = np.arange(players)
        place = (starts + step)[:, experiment.players.owner % players]  # any, if it is fixed
        real = np.zeros(order.shape, bool)
        real.reshape(-1)[place[flips != 0]] = True
        made = np.zeros((len(order), players + 1), np.int16)
        np.cumsum(real, axis=1, out=made[:, 1:])
        dice = (points[:, -len(USES) :] + 0.5) / 2**32
        turn = made[:, :-1].take(place)
        return Walks(state, order, step, made, turn, flips, points[:, :dimensions], dice)


def read_steps(experiment: Experiment, walks: Walks, first: Readings | None) -> Pausable[Draws]:
    """Run the policy along the walks. `first` is what it did after each one's first real change."""
    count, players = walks.order.shape
    made, step = walks.made, np.arange(players)
    weight = np.broadcast_to(1.0, (count, players))
    if experiment.only_resp:
        # Late steps count for little in MeanRESP. So half the walks end after 6 steps, half the
        # rest after 12, and so on, and those that go on are weighted up.
        rarity = 2.0 ** np.frexp(step // SURE_STEPS)[1]
        counted = rarity[: experiment.variant.largest_size(players) + 1]
        length = np.searchsorted(counted, 1 / walks.dice[:, LENGTH])
        made = np.minimum(made, made[np.arange(count), length, None])
        weight = rarity * (step < length[:, None])

    # Readings are stored in order: the explained state, any first changes, and then the rest.
    known = 1 if first else 0
    counts = np.maximum(made[:, -1] - known, 0)
    starts = np.cumsum(counts) - counts - known
    owner = np.repeat(np.arange(count), counts)
    changes = (np.arange(1, len(owner) + 1) - np.repeat(starts, counts)).astype(np.int16)
    fresh = yield from experiment.read(
        len(owner), lambda part: walks.states(owner[part], changes[part])
    )
    readings = Readings.joined([experiment.present, *filter(None, [first]), fresh])
    index = made + (starts + known * count)[:, None]
    if first:
        np.copyto(index, 1 + np.arange(count)[:, None], where=made == 1)
    index *= made > 0
    size = np.broadcast_to(step, weight.shape)
    return Draws(readings, index[:, :-1].copy(), index[:, 1:].copy(), walks.order, size, weight)
