"""Highway drivers whose rules are written out, so that the cause of an action is known.

Each reads all four other cars, so a method cannot succeed just by leaving ignored features at 0.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from butfor.core.arrays import Array
from butfor.core.families.highway.words import LANE_WIDTH

DISTANCE, LANE, SPEED, DRIFT = range(4)


@dataclass(frozen=True)
class Driver:
    """A driver that reacts when any other car meets its condition."""

    rule: str
    condition: Callable[[Array, Array, Array], Array]
    """Which cars set it off, given each one's distance, lane offset and relative speed."""
    reads: tuple[int, ...] = (DISTANCE, LANE)
    cars: int = 1
    """It is explained in states where exactly this many cars meet the condition."""

    def triggers(self, states: Array) -> Array:
        """Whether each other car (columns) meets the condition in each state (rows)."""
        others = states.reshape(len(states), -1, 4)[:, 1:]
        return self.condition(others[..., DISTANCE], others[..., LANE], others[..., SPEED])

    def policy(self, states: Array) -> Array:
        reacts = self.triggers(states).any(axis=1)
        return np.stack([~reacts, reacts], axis=1).astype(float)

    def causes(self, state: Array) -> Array:
        """A mask, by car and column, of what the rule read about the cars that set it off."""
        triggered = np.r_[False, self.triggers(state[None])[0]]
        return np.outer(triggered, np.isin(range(4), self.reads))


def _ahead(distance: Array, lane: Array) -> Array:
    return np.asarray((distance > 0) & (abs(lane) < LANE_WIDTH / 2))


def _nearest_ahead(distance: Array, lane: Array) -> Array:
    gap = np.where(_ahead(distance, lane), distance, np.inf)
    return np.asarray(np.isfinite(gap) & (gap == gap.min(axis=1, keepdims=True)))


DRIVERS = {
    "gap": Driver(
        "brakes for a car within 40 m ahead in its lane",
        lambda x, y, v: _ahead(x, y) & (x < 40),
    ),
    "closing": Driver(
        "brakes for a car in its lane that it would reach within 12 s",
        lambda x, y, v: _ahead(x, y) & (x < -12 * v),
        reads=(DISTANCE, LANE, SPEED),
    ),
    "leader": Driver(
        "brakes if the nearest car ahead in its lane is over 3 m/s slower, whatever is beyond it",
        lambda x, y, v: _nearest_ahead(x, y) & (v < -3),
        reads=(DISTANCE, LANE, SPEED),
    ),
    "blocked": Driver(
        "puts off a lane change for a car within 15 m in a neighbouring lane",
        lambda x, y, v: (abs(x) < 15) & (abs(abs(y) - LANE_WIDTH) < LANE_WIDTH / 2),
    ),
    "two cars": Driver(
        "brakes for a car within 80 m ahead in its lane, where there are two and either would do",
        lambda x, y, v: _ahead(x, y) & (x < 80),
        cars=2,
    ),
}
