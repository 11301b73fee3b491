"""What the traffic means for a manoeuvre on a straight road."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from butfor.core.families.highway.words import CAR_LENGTH, measure

_ROOM = 35.0
"""A car that is further ahead than this, in metres, leaves room."""
_WELL_AHEAD = 3 * CAR_LENGTH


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
    """What it means for an action that a car is in another lane. It may be empty."""
    if abs(car.lane) > 1 or (action in ("Idle", "Faster") and car.ahead >= _WELL_AHEAD):
        return "not in its way"
    return "blocking a lane change" if action == "Idle" and abs(car.ahead) < CAR_LENGTH else ""


def pace(action: str, speed: float, top: float) -> str:
    """What the agent's own speed means for an action. It is empty if that is unclear."""
    if abs(speed - top) < 0.5:
        return f"already at its top speed ({measure(speed, 'm/s')})" * (action == "Idle")
    below = action == "Faster" and speed < top
    return f"below its top speed ({speed:.0f} of {measure(top, 'm/s')})" * below


def setting(action: str, cars: Sequence[Car], named: Collection[int]) -> str:
    """Words to follow the deed. The cars in the rows `named` are located later in the sentence."""
    front, way = in_front(cars), {"Lane left": -1, "Lane right": 1}.get(action)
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
