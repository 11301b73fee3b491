"""What Taxi's decisions and failures mean for the trip."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import permutations

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.wording import listed
from butfor.core.environments.narration import Narrator
from butfor.core.environments.quantities import Quantities
from butfor.core.families.taxi.routes import ABOARD, PADS, WAYS, Trip, offset
from butfor.core.families.taxi.rules import (
    COLOURS,
    COLUMN,
    DESTINATION,
    DROP_OFF,
    PASSENGER,
    PICK_UP,
    ROW,
    TaxiDomain,
)
from butfor.core.steps import Action


class TaxiNarrator(Narrator):
    domain_type = TaxiDomain
    domain: TaxiDomain

    @cached_property
    def trip(self) -> Trip:
        return Trip.of(self.step.state)

    def aside(self, said: tuple[int, ...], all_said: tuple[int, ...]) -> str:
        """Where the taxi's next goal lies. That is the passenger, and then the destination."""
        trip = self.trip
        goal, way = DESTINATION if trip.aboard else PASSENGER, offset(trip.down, trip.across)
        wall = ", past a wall" * trip.is_walled(trip.here[0])
        if said[0] == goal:
            return f"{way} of the taxi{wall}" if way else "where the taxi is"
        if said[0] in (ROW, COLUMN) and goal not in all_said:
            return f"the {self.domain.features[goal].name} is {way or 'here'}{wall}"
        return ""

    def in_short(self, said: tuple[int, ...]) -> str:
        """On a shortest route, places are said as they lie from each other."""
        trip = self.trip
        goal = DESTINATION if trip.aboard else PASSENGER
        placed = {ROW, COLUMN, goal} & set(said)
        beside_the_point = DESTINATION in said and not trip.aboard
        if self.step.action not in trip.best_actions or not placed or beside_the_point:
            return ""
        aboard = "the passenger is aboard and " * (trip.aboard and PASSENGER in said)
        if trip.here == trip.goal:
            return f"{aboard}the taxi has reached {trip.name}"
        walls = trip.walls * (ROW in said and len(trip.best_actions) == 1)  # if they force it
        if walls and goal not in said:
            return aboard + walls
        if goal in said:
            walls = walls and f", and {walls}"
            return f"{aboard}{trip.name} is {offset(trip.down, trip.across)}{walls}"
        gap = offset(-trip.down * (ROW in said), -trip.across * (COLUMN in said))
        return gap and f"{aboard}the taxi is {gap} of {trip.name}"

    def setting(self, said: tuple[int, ...]) -> str:
        trip = self.trip
        if self.step.action not in range(len(WAYS)):
            return ""
        if self.step.action not in trip.best_actions:
            return f"off the shortest way to {trip.name}"
        gaps = trip.down, -trip.down, trip.across, -trip.across
        if self.step.action not in [way for way, gap in enumerate(gaps) if gap > 0]:
            return f"on the way round a wall to {trip.name}"
        only = len(trip.best_actions) == 1 and not self.domain.rainy
        moves = f"{trip.length} move{'s' * (trip.length > 1)}"
        return f"on the only shortest way ({moves})" if only else ""

    def rule(self) -> str:
        """Whether it had a choice, which the frame does not show at a glance."""
        trip, action = self.trip, self.step.action
        others = [way for way in trip.best_actions if way != action]
        if action not in trip.best_actions or self.domain.rainy or not others:
            return ""
        tied = np.isclose(self.step.scores[others[0]], self.step.scores.max())
        score = "and it scores the two the same" if tied else "but it scores that lower"
        return f"going {WAYS[others[0]]} first is as short, {score}"

    def is_obvious(self, state: Array, action: Action) -> bool:
        """Moving the taxi teaches something only if that changes how the walls bear on it."""
        now, then = self.trip, Trip.of(state)
        if action not in then.best_actions:
            return False
        same_walls = now.is_walled(now.here[0]) == then.is_walled(then.here[0])
        moved = now.here != then.here and (same_walls or now.here == now.goal)
        return moved or then.here == then.goal or now.aboard != then.aboard

    def drawback(self, state: Array, action: Action) -> str:
        best = Trip.of(state).best_actions
        if self.step.action not in best:
            return ""
        return "both ways are equally short" if action in best else "that is off the shortest way"

    def obstacle(self, past: bool = False) -> str:
        action, aboard = self.step.action, self.trip.aboard
        if action not in self.step.unavailable:
            return ""
        is_, costs = ("was", "cost") if past else ("is", "costs")
        if action == PICK_UP:
            why = f"the passenger {is_} already aboard" if aboard else f"nobody {is_} waiting here"
        elif action == DROP_OFF:
            why = f"this {is_} not a stop" if aboard else f"nobody {is_} aboard"
        else:
            return f"a wall {is_} in the way"
        return f"{why}, and trying {costs} 10"

    def carried_out(self) -> str:
        action, destination = self.step.action, PADS[int(self.step.state[DESTINATION])]
        if action == DROP_OFF and self.trip.here != destination:
            return f"{self.domain.did(DROP_OFF)} at the wrong stop"
        if self.domain.rainy and isinstance(action, int) and action < len(WAYS):
            return f"steered {WAYS[action]}"  # it may slip aside
        return super().carried_out()


class TaxiQuantities(Quantities):
    domain_type = TaxiDomain

    def deed_class(self, action: int) -> str:
        return "driven another way" if action < len(WAYS) else super().deed_class(action)

    def hopeless(
        self, states: Array, finishes: Array, reaches: Callable[[Array], Array]
    ) -> Iterator[str]:
        """The trips that fail wherever the taxi starts."""
        trips = list(permutations(range(len(COLOURS)), 2))

        def lacking(able: Array) -> list[tuple[int, ...]]:
            ends = states[:, [PASSENGER, DESTINATION]]
            return [trip for trip in trips if not able[(ends == trip).all(axis=1)].any()]

        def named(some: list[tuple[int, ...]]) -> str:
            return listed([f"{COLOURS[start]} to {COLOURS[end]}" for start, end in some])

        waiting = lacking(reaches(states[:, PASSENGER] == ABOARD))
        starts = [start for start, _ in waiting]
        stops = [stop for stop in range(len(COLOURS)) if starts.count(stop) == len(COLOURS) - 1]
        if stops:
            colours = " or ".join(COLOURS[stop] for stop in stops)
            yield f"It never picks up the passenger at the {colours} stop."
        of_all = f"of the {len(trips)} trips"
        if others := [trip for trip in waiting if trip[0] not in stops]:
            count = f"{len(others)} more" if stops else len(others)
            yield f"On {count} {of_all} it never picks up the passenger: {named(others)}."
        if lost := [trip for trip in lacking(finishes) if trip not in waiting]:
            yield f"On {len(lost)} {of_all} it can pick up, but never delivers: {named(lost)}."
