"""What the traffic means for a manoeuvre on a straight road."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.wording import listed
from butfor.core.environments.narration import Narrator, Nearest
from butfor.core.families.highway.domain import HighwayDomain
from butfor.core.families.highway.words import (
    CAR_LENGTH,
    LANE_WIDTH,
    SETTLING,
    STEADY,
    lane_of,
    lanes_apart,
    measure,
    place_on_road,
)
from butfor.core.steps import Action

_ROOM = 35.0
"""A car that is further ahead than this, in metres, leaves room."""
_WELL_AHEAD = 3 * CAR_LENGTH
_WAYS = {"Lane left": -1, "Lane right": 1}


class Car(NamedTuple):
    row: int
    name: str
    ahead: float
    lane: int
    """Counted to the right from the agent's."""


def in_front(cars: Sequence[Car], lane: int = 0) -> Car | None:
    ahead = [car for car in cars if car.lane == lane and car.ahead > 0]
    return min(ahead, key=lambda car: car.ahead, default=None)


def bearing_on(action: str, car: Car) -> str:
    """What a car's place means for an action. It may be empty."""
    way, onward = _WAYS.get(action), action in ("Idle", "Faster")
    if not car.lane:
        if onward:
            return "still well ahead" * (car.ahead >= _ROOM)
        return "in its way" * (0 < car.ahead < _ROOM)
    if abs(car.lane) > 1 or (onward and car.ahead >= _WELL_AHEAD):
        return "not in its way"
    if car.lane == way:
        return "clear of the gap that it takes" * (abs(car.ahead) >= 1.5 * CAR_LENGTH)
    if way:
        return "close by on the other side" * (abs(car.ahead) < _WELL_AHEAD)
    return "blocking a lane change" if action == "Idle" and abs(car.ahead) < CAR_LENGTH else ""


def pace(action: str, speed: float, top: float) -> str:
    """What the agent's own speed means for an action. It is empty if that is unclear."""
    if abs(speed - top) < 0.5:
        return f"already at its top speed ({measure(speed, 'm/s')})" * (action == "Idle")
    below = action == "Faster" and speed < top
    return f"below its top speed ({speed:.0f} of {measure(top, 'm/s')})" * below


def setting(action: str, cars: Sequence[Car], named: Collection[int]) -> str:
    """Words to follow the deed. The cars in the rows `named` are located later in the sentence."""
    front, way = in_front(cars), _WAYS.get(action)
    gap = f" ({measure(front.ahead, 'm')} ahead)" if front and front.row not in named else ""
    if way is None:
        if front is None:
            return "with no car seen ahead in its lane"
        if front.ahead < _ROOM:
            return f"following {front.name}{gap}"
        # If that car is a cause, "room" would play down what the rest of the sentence says of it.
        return f"with room ahead ({measure(front.ahead, 'm')} to {front.name})" * bool(gap)
    if beside := [car for car in cars if car.lane == way and abs(car.ahead) < CAR_LENGTH]:
        return f"with {beside[0].name} alongside in that lane"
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

    def meaning(self, said: tuple[int, ...]) -> str:
        domain, state = self.domain, self.step.state
        if not (domain.lanes and domain.has_positions) or domain.action_range:
            return ""
        row, point, width = said[0] // len(domain.columns), "", len(domain.columns)
        rest = {domain.columns[feature % width]: self._words(feature) for feature in said}
        if not row and "vx" in rest and domain.speeds and not self.obstacle():
            del rest["vx"]
            if domain.feature(0, "vx") not in domain.clipped(state):
                speed = float(np.hypot(self._own("vx"), self._own("vy")))
                point = pace(self._action, speed, max(domain.speeds))
        elif row and not self.obstacle() and self._is_settled(row):
            cars = [car for car in self._cars if car.row == row]
            if not (point := bearing_on(self._action, cars[0]) if cars else ""):
                return ""
            where = self.aside(said, said)
            if abs(cars[0].lane) > 1 and "y" not in rest:  # its lane is not why it matters
                return f"{self._name(row)} is {listed(rest.values())} ({where}, so {point})"
            # Outside the brackets, "slower" would read as a reason to drive on.
            point, rest = f"{point} ({', '.join(filter(None, (where, *rest.values())))})", {}
        return point and f"{self._name(row)} is {listed([*rest.values(), point])}"

    def _name(self, row: int) -> str:
        return self.domain.fact(self.domain.feature(row, "x"), self.step.state, self.step.scene)[0]

    def rule(self, said: tuple[int, ...], nearest: Nearest) -> str:
        if not (self.domain.lanes and self.domain.has_positions) or self.domain.action_range:
            return ""
        if (y := self.domain.feature(0, "y")) in said and y in nearest:
            state, action = nearest[y]
            way = _WAYS.get(self.domain.action_name(action), 0)
            if self._action not in _WAYS and way * (self._own("y") - state[y]) > 0:
                there = place_on_road(state[y], self.domain.lanes)
                return f"Were it {there}, it would head back this way."
        # A car in the next lane is taken to keep it out of that lane, so say if it does not.
        for car in self._cars:
            if (x := self.domain.feature(car.row, "x")) in said and x in nearest:
                state, action = nearest[x]
                towards = _WAYS.get(self.domain.action_name(action)) == car.lane
                if towards and self.domain.is_relative(x) and abs(state[x]) < abs(car.ahead):
                    return f"Yet with {car.name} nearer, it would have turned into that car's lane."
        return ""

    def is_obvious(self, state: Array, action: Action) -> bool:
        """That it would not change lane from another lane, or would dodge a car on its bumper."""
        if not (self.domain.lanes and self.domain.has_positions):
            return False
        x, y = self.domain.places(np.array([self.step.state, state]))
        close = ((abs(y - y[:, :1]) < LANE_WIDTH / 2) & (abs(x - x[:, :1]) < 2 * CAR_LENGTH))[:, 1:]
        moved = self._action in _WAYS and abs(y[1, 0] - y[0, 0]) > LANE_WIDTH / 2
        return bool(moved or close[1].sum() > close[0].sum())

    def _is_settled(self, row: int) -> bool:
        """A car's lane says little while it or the agent is changing lanes."""
        domain, state, own = self.domain, self.step.state, self._own("y")
        if not domain.is_relative(y := domain.feature(row, "y")) or y in domain.clipped(state):
            return False
        gap = state[domain.feature(row, "vy")] if "vy" in domain.columns else 0
        settled = max(abs(self._own("vy")), abs(self._own("vy") + gap)) < SETTLING
        return bool(settled and lanes_apart(own + state[y], own, domain.lanes) is not None)

    def setting(self, said: tuple[int, ...]) -> str:
        domain = self.domain
        rows = {feature // len(domain.columns) for feature in said}
        if not (domain.straight and domain.has_positions and self.step.scene.regions and said):
            return ""
        if not (any(rows) or self.meaning(said)):
            return ""  # The aside gives the car in front.
        if self._turns_back() or domain.action_range:
            return ""
        clear = self._action in ("Idle", "Faster") and not in_front(self._cars)
        for car in self._cars if clear and "vx" in domain.columns else ():
            vx = domain.feature(car.row, "vx")
            gaining = domain.is_relative(vx) and self.step.state[vx] < -1 and car.ahead > 0
            if car.row in rows and gaining and self._is_settled(car.row):
                return f"on course to pass {car.name} in a clear lane"
        return setting(self._action, self._cars, rows)

    def obstacle(self, past: bool = False) -> str:
        if self.step.action not in self.step.unavailable or self._turns_back():
            return ""
        is_, way = "was" if past else "is", self._action.split()[-1]
        if self._action in ("Faster", "Slower"):
            return f"it {is_} already set to its {'top' if way == 'Faster' else 'lowest'} speed"
        if self.domain.lanes:
            return f"it {is_} already in the {way} lane"
        return f"there {is_} no lane to take on its {way}"

    def _turns_back(self) -> bool:
        """Whether the action is a lane change against one that is under way."""
        way = _WAYS.get(self._action, 0)
        y, sideways = self._own("y"), self._own("vy")
        off_centre = y - round(y / LANE_WIDTH) * LANE_WIDTH
        # A car that is only settling into its lane moves slowly, and towards the centre.
        under_way = way * off_centre < 0 or abs(sideways) > SETTLING
        return self.domain.straight and way * sideways < -STEADY and under_way

    def carried_out(self) -> str:
        if self._turns_back():
            return f"steered back to the {self._action.split()[-1]}"
        changing = self.domain.lanes and lane_of(self._own("y")) is None
        changing = changing or (self.domain.straight and abs(self._own("vy")) >= STEADY)
        return "held its course" if changing and self._action == "Idle" else super().carried_out()
