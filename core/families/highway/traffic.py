"""What the traffic means for a manoeuvre on a straight road."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.narration import Narrator
from butfor.core.families.highway.domain import HighwayDomain
from butfor.core.families.highway.words import (
    CAR_LENGTH,
    LANE_WIDTH,
    SETTLING,
    STEADY,
    WAYS,
    lane_of,
    measure,
    side,
)
from butfor.core.steps import Action

_ROOM = 35.0
"""A car that is further ahead than this, in metres, leaves room."""


class Car(NamedTuple):
    row: int
    name: str
    ahead: float
    lane: int
    """Counted to the right from the agent's."""


def in_front(cars: Sequence[Car], lane: int = 0) -> Car | None:
    ahead = [car for car in cars if car.lane == lane and car.ahead > 0]
    return min(ahead, key=lambda car: car.ahead, default=None)


def setting(action: str, cars: Sequence[Car], named: Collection[int]) -> str:
    """Words to follow the deed. The cars in the rows `named` are located later in the sentence."""
    front, way = in_front(cars), WAYS.get(action)
    gap = f" ({measure(front.ahead, 'm')} ahead)" if front and front.row not in named else ""
    if way is None:
        if front is None:
            return "with no car seen ahead in its lane"
        return f"following {front.name}{gap}" if gap and front.ahead < _ROOM else ""
    if beside := [car for car in cars if car.lane == way and abs(car.ahead) < CAR_LENGTH]:
        return f"with {beside[0].name} alongside in that lane" * (beside[0].row not in named)
    there = in_front(cars, way)
    if front and front.ahead < _ROOM:
        return f"out from behind {front.name}{gap}"
    if there is None:
        return "into a lane where it sees no car ahead"
    return "into a lane with room ahead" if there.ahead >= _ROOM else f"in behind {there.name}"


class RoadNarrator(Narrator):
    domain_type = HighwayDomain
    domain: HighwayDomain

    @cached_property
    def _cars(self) -> list[Car]:
        domain, regions = self.domain, self.step.scene.regions
        x, y = (axis[0] for axis in domain.places(self.step.state[None]))
        lanes = np.round(y / LANE_WIDTH)
        rows = {domain.row(region): region.name for region in regions if region.features}
        return [
            Car(row, name, float(x[row] - x[0]), int(lanes[row] - lanes[0]))
            for row, name in rows.items()
            if row
        ]

    @property
    def _action(self) -> str:
        return self.domain.action_name(self.step.action)

    def _words(self, feature: int) -> str:
        return self.domain.fact(feature, self.step.state, self.step.scene)[1]

    def _own(self, column: str) -> float:
        return self.domain.own(self.step.state, column)

    def aside(self, said: tuple[int, ...], all_said: tuple[int, ...]) -> str:
        domain = self.domain
        if not (domain.straight and domain.has_positions):
            return ""
        if row := said[0] // len(domain.columns):
            place = [domain.feature(row, column) for column in ("x", "y")]
            return ", ".join(self._words(feature) for feature in place if feature not in said)
        if said != all_said or not self.step.scene.regions:
            return ""
        if car := in_front(self._cars):
            return f"{car.name} is {measure(car.ahead, 'm')} ahead in its lane"
        return "it sees no car ahead in its lane"

    def is_obvious(self, state: Array, action: Action) -> bool:
        """That it would dodge a car on its bumper."""
        if not (self.domain.lanes and self.domain.has_positions):
            return False
        x, y = self.domain.places(np.array([self.step.state, state]))
        close = ((abs(y - y[:, :1]) < LANE_WIDTH / 2) & (abs(x - x[:, :1]) < 2 * CAR_LENGTH))[:, 1:]
        return bool(close[1].sum() > close[0].sum())

    def setting(self, said: tuple[int, ...]) -> str:
        domain = self.domain
        rows = {feature // len(domain.columns) for feature in said}
        if not (domain.straight and domain.has_positions and self.step.scene.regions and said):
            return ""
        if not any(rows):
            return ""  # The aside gives the car in front.
        if self._turns_back() or domain.action_range:
            return ""
        return setting(self._action, self._cars, rows)

    def obstacle(self, past: bool = False) -> str:
        if self.step.action not in self.step.unavailable or self._turns_back():
            return ""
        is_, action = "was" if past else "is", self._action
        if action not in WAYS:
            return f"it {is_} already set to its {'top' if action == 'Faster' else 'lowest'} speed"
        way = side(WAYS[action])
        if self.domain.lanes:
            return f"it {is_} already in the {way} lane"
        return f"there {is_} no lane to take on its {way}"

    def _turns_back(self) -> bool:
        """Whether the action is a lane change against one that is under way."""
        way = WAYS.get(self._action, 0)
        y, sideways = self._own("y"), self._own("vy")
        off_centre = y - round(y / LANE_WIDTH) * LANE_WIDTH
        # A car that is only settling into its lane moves slowly, and towards the centre.
        under_way = way * off_centre < 0 or abs(sideways) > SETTLING
        return self.domain.straight and way * sideways < -STEADY and under_way

    def carried_out(self) -> str:
        if self._turns_back():
            return f"steered back to the {side(WAYS[self._action])}"
        changing = self.domain.lanes and lane_of(self._own("y")) is None
        changing = changing or (self.domain.straight and abs(self._own("vy")) >= STEADY)
        return "held its course" if changing and self._action == "Idle" else super().carried_out()
