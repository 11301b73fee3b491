"""The one experiment behind all four scores.

A *player* is a feature or a group of features. A *draw* for a player replaces some other players,
its *witnesses*, with values from the background. That gives the state `with` the player. Replacing
the player too gives the state `without`. keep(state) is 1 if the policy still takes the explained
action there, and 0 if not. Every score is a weighted mean over draws.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.backgrounds import Background
from butfor.core.attribution.features import Feature
from butfor.core.attribution.options import RESP_METHODS, Variant
from butfor.core.attribution.outputs import Reader, Readings
from butfor.core.attribution.players import Players
from butfor.core.attribution.policy import PacedPolicy, Pausable

BLOCK_NUMBERS = 2**18  # the most inputs or outputs held at once

# Until a large array has been freed, glibc gives each batch's memory back to the system, and
# fetching it again can take a third of a run. This one is never touched, so it costs nothing.
np.empty(64 * BLOCK_NUMBERS, np.uint8)


@dataclass(frozen=True)
class Experiment:
    policy: PacedPolicy
    reader: Reader
    state: Array
    features: tuple[Feature, ...]
    players: Players
    background: Background
    methods: tuple[str, ...]
    variant: Variant
    present: Readings
    """What the policy did in the explained state."""

    @property
    def wants_resp(self) -> bool:
        return any(method in RESP_METHODS for method in self.methods)

    @property
    def only_resp(self) -> bool:
        return all(method in RESP_METHODS for method in self.methods)

    def read(self, count: int, build: Callable[[slice], Array]) -> Pausable[Readings]:
        """Run the policy on `count` states. `build` makes one slice at a time, to save memory."""
        block = max(1, BLOCK_NUMBERS // max(len(self.state), len(self.policy.at_state)))
        parts = []
        for start in range(0, count, block):
            rows = build(slice(start, min(start + block, count)))
            parts.append(self.reader.read((yield from self.policy.outputs(rows))))
        if not parts:
            return self.present.only(np.arange(0))
        return Readings.joined(parts)

    def read_rows(self, rows: Array) -> Pausable[Readings]:
        return self.read(len(rows), lambda part: rows[part].copy())

    def differ(self, readings: Readings, with_: Array, without: Array) -> Array:
        """For each pair of states, say whether the policy did anything different.

        Rounding errors are ignored, so that a feature that the policy never uses scores exactly 0.
        """
        differs: Array = readings.action.take(with_) != readings.action.take(without)
        if len(readings.detail):
            one, other = (readings.detail.take(index, axis=1) for index in (with_, without))
            rounding = self.policy.rounding * np.maximum(abs(one), self.reader.magnitude)
            differs |= (abs(one - other) > rounding).any(axis=0)
        return differs


@dataclass(frozen=True)
class Draws:
    """Arrays of one shape, with an entry for each draw. From walks, they are [walk, step]."""

    readings: Readings
    with_: Array
    without: Array
    """Like `with_`, an index into `readings`."""
    player: Array
    size: Array
    """The number of witnesses."""
    weight: Array

    def keep_lost(self) -> Array:
        """keep(with) - keep(without)."""
        lost: Array = self.readings.keep.take(self.with_) - self.readings.keep.take(self.without)
        return lost

    def only(self, which: tuple[Array, ...] | Array) -> "Draws":
        arrays = (self.with_, self.without, self.player, self.size, self.weight)
        return Draws(self.readings, *(array[which] for array in arrays))


@dataclass(frozen=True)
class WalkDetails:
    """What only sampling knows about a batch."""

    walks: int
    walk: Array
    """The walk of each draw in which the policy did something different."""
    dice: Array
    """A uniform random number for each of those draws."""
    shapley_control: Array | None
    """[player, walk]: see `controls.py`."""
    resp_control: Array | None
    """The same. It is empty until the single changes are read, and then covers earlier walks."""
