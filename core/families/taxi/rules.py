"""Taxi: its rules, words and places on the frame."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.environments.domain import ActionWords, Domain, Ghost, MapAxes
from butfor.core.environments.failures import TIME_OUT, Failure
from butfor.core.environments.observer import Observer
from butfor.core.environments.table import Table
from butfor.core.environments.world import World
from butfor.core.families.taxi.routes import ABOARD, PADS, WALLS, WAYS, Trip, offset
from butfor.core.families.toy_text_art import TAXI
from butfor.core.steps import Action, Region, Scene, Step

EAST, WEST, PICK_UP, DROP_OFF = range(2, 6)
ROW, COLUMN, PASSENGER, DESTINATION = range(4)
GRID = (5, 5, 5, 4)
PAD_NAMES = "RGYB"
COLOURS = "red", "green", "yellow", "blue"
_STOPS = [f"the {colour} stop" for colour in COLOURS]
_LINES = {
    ROW: ("top row", "second row", "middle row", "fourth row", "bottom row"),
    COLUMN: (
        "leftmost column",
        "second column",
        "middle column",
        "fourth column",
        "rightmost column",
    ),
}


def _regions(state: Array, size: tuple[int, int]) -> tuple[Region, ...]:
    if not (art := TAXI.get(size)):
        return ()
    row, column, passenger, destination = (int(value) for value in state)
    seat = (row, column) if passenger == ABOARD else PADS[passenger]
    tag = "aboard" if passenger == ABOARD else "passenger"
    goal = art.placed(art.destination, *PADS[destination])
    return (
        Region("taxi", art.placed(art.taxi, row, column), (ROW, COLUMN), ROW),
        Region("passenger", art.placed(art.passenger, *seat), (PASSENGER,), PASSENGER, tag),
        Region("destination", goal, (DESTINATION,), DESTINATION, "destination"),
    )


def _walls(size: tuple[int, int]) -> list[list[float]]:
    if not (art := TAXI.get(size)):
        return []
    sides = [[art.placed(art.taxi, row, column + n) for n in (0, 1)] for row, column in WALLS]
    middles = [((west[2] + east[0]) / 2, west[1], west[3]) for west, east in sides]
    return [[x - 2, top, x + 2, bottom] for x, top, bottom in middles]


class TaxiDomain(Domain):
    kind = "taxi"
    group_word = "object"
    verbs: ClassVar = {
        **{way.title(): (f"drive {way}", f"drove {way}", f"driven {way}") for way in WAYS},
        "Pick up": ("pick up the passenger", "picked up the passenger"),
        "Drop off": ("drop off the passenger", "dropped off the passenger"),
    }

    def possible(self, states: Array, step: Step | None = None) -> Array:
        possible: Array = states[:, PASSENGER] != states[:, DESTINATION]
        return possible

    def why_impossible(self, state: Array) -> str:
        reason = super().why_impossible(state)
        if not reason and not self.possible(state[None])[0]:
            return "the passenger is already at the destination, so the trip is over"
        return reason

    def fact(self, feature: int, state: Array, scene: Scene) -> tuple[str, str]:
        value = int(state[feature])
        if feature == PASSENGER:
            return "the passenger", "aboard" if value == ABOARD else f"at {_STOPS[value]}"
        if feature == DESTINATION:
            return "the destination", _STOPS[value]
        return "the taxi", f"in the {_LINES[feature][value]}"

    def aside(
        self, said: tuple[int, ...], all_said: tuple[int, ...], state: Array, scene: Scene
    ) -> str:
        """Where the taxi's next goal lies. That is the passenger, and then the destination."""
        trip = Trip.of(state)
        goal, way = DESTINATION if trip.aboard else PASSENGER, offset(trip.down, trip.across)
        wall = ", past a wall" * trip.is_walled(trip.here[0])
        if said[0] == goal:
            return f"{way} of the taxi{wall}" if way else "where the taxi is"
        if said[0] in (ROW, COLUMN) and goal not in all_said:
            return f"the {self.features[goal].name} is {way or 'here'}{wall}"
        return ""

    def in_short(self, said: tuple[int, ...], step: Step) -> str:
        """On a shortest route, places are said as they lie from each other."""
        trip = Trip.of(step.state)
        goal = DESTINATION if trip.aboard else PASSENGER
        placed = {ROW, COLUMN, goal} & set(said)
        beside_the_point = DESTINATION in said and not trip.aboard
        if step.action not in trip.best_actions or not placed or beside_the_point:
            return ""
        aboard = "the passenger is aboard and " * (trip.aboard and PASSENGER in said)
        if trip.here == trip.goal:
            return f"{aboard}the taxi has reached {trip.name}"
        if ROW in said and goal not in said and trip.walls:
            return aboard + trip.walls
        if goal in said:
            walls = f", and {trip.walls}" * bool(trip.walls and ROW in said)
            return f"{aboard}{trip.name} is {offset(trip.down, trip.across)}{walls}"
        gap = offset(-trip.down * (ROW in said), -trip.across * (COLUMN in said))
        return gap and f"{aboard}the taxi is {gap} of {trip.name}"

    def setting(self, said: tuple[int, ...], step: Step) -> str:
        trip = Trip.of(step.state)
        if step.action not in range(len(WAYS)):
            return ""
        if step.action not in trip.best_actions:
            return f"off the shortest way to {trip.name}"
        gaps = trip.down, -trip.down, trip.across, -trip.across
        if step.action not in [way for way, gap in enumerate(gaps) if gap > 0]:
            return f"on the way round a wall to {trip.name}"
        return "" if trip.name in self.in_short(said, step) else f"towards {trip.name}"

    def is_obvious(self, step: Step, state: Array, action: Action) -> bool:
        """Moving the taxi teaches something only if that changes how the walls bear on it."""
        now, then = Trip.of(step.state), Trip.of(state)
        if action not in then.best_actions:
            return False
        same_walls = now.is_walled(now.here[0]) == then.is_walled(then.here[0])
        moved = now.here != then.here and (same_walls or now.here == now.goal)
        return moved or then.here == then.goal or now.aboard != then.aboard

    def blocked(self, step: Step) -> str:
        if step.action not in step.unavailable:
            return ""
        aboard = step.state[PASSENGER] == ABOARD
        if step.action == PICK_UP:
            why = "the passenger is already aboard" if aboard else "nobody is waiting here"
        elif step.action == DROP_OFF:
            why = "this is not a stop" if aboard else "nobody is aboard"
        else:
            return "a wall is in the way"
        return f"{why}, and trying costs 10"

    def carried_out(self, step: Step) -> str:
        here = tuple(step.state[[ROW, COLUMN]])
        if step.action == DROP_OFF and here != PADS[int(step.state[DESTINATION])]:
            return f"{self.did(DROP_OFF)} at the wrong stop"
        if self.settings.get("rainy") and step.action in range(len(WAYS)):
            return super().carried_out(step).replace("drove", "steered")  # it may slip aside
        return super().carried_out(step)

    def ghosts(self, step: Step, state: Array) -> list[Ghost]:
        size = step.scene.size
        return [
            Ghost(now, then.box)
            for now, then in zip(_regions(step.state, size), _regions(state, size), strict=True)
            if any(state[feature] != step.state[feature] for feature in now.features)
        ]

    def dragged(self, step: Step, state: Array, region: Region, x: float, y: float) -> Array | None:
        if not (art := TAXI.get(step.scene.size)):
            return None
        cell = np.clip(art.cell_at(x, y), 0, 4)
        moved = state.copy()
        if ROW in region.features:
            moved[[ROW, COLUMN]] = cell
        else:
            places = [*PADS, tuple(state[:2])] if PASSENGER in region.features else list(PADS)
            moved[region.features[0]] = abs(np.array(places) - cell).sum(axis=1).argmin()
        return moved

    def maps(self, step: Step) -> dict[str, MapAxes]:
        return {"Every state": self.every_state_map((PASSENGER, ROW), (DESTINATION, COLUMN))}


class TaxiWorld(World):
    aliases: ClassVar = {"taxi": "Taxi"}
    term_names: Mapping[str, str] = {"-1": "step cost", "20": "delivery", "-10": "wrong stops"}

    @classmethod
    def handles(cls, base: Any) -> bool:
        return type(base).__name__ == "TaxiEnv"

    @property
    def random(self) -> bool:
        """A fickle passenger's change of mind is not in the transition table."""
        return getattr(self.base, "fickle_passenger", False) or super().random

    def reset(self, seed: int) -> None:
        super().reset(seed)
        self._has_set_off = False

    def step(self, action: Action) -> None:
        *place, passenger, _ = self.base.decode(self.base.s)
        super().step(action)
        self._has_set_off |= (
            passenger == ABOARD and place != list(self.base.decode(self.base.s))[:2]
        )

    def reshuffle(self, seed: int) -> None:
        """Whether the passenger will change their mind on setting off is drawn at the start."""
        super().reshuffle(seed)
        taxi = self.base
        if getattr(taxi, "fickle_passenger", False) and not self._has_set_off:
            taxi.fickle_step = taxi.np_random.random() < getattr(taxi, "fickle_probability", 0.3)

    def unavailable(self) -> tuple[int, ...]:
        mask = self.base.action_mask(self.base.s)
        return tuple(np.flatnonzero(mask == 0).tolist()) if self.own_actions else ()

    @property
    def steps_a_second(self) -> float:
        return 10_000

    @cached_property
    def table(self) -> Table | None:
        return None if getattr(self.base, "fickle_passenger", False) else super().table

    def known_failure(self) -> Failure | None:
        return TIME_OUT if self.truncated and not self.terminated else None

    def outcome(self) -> str:
        return "Delivered" if self.terminated else "Time is up"


class TaxiObserver(Observer):
    domain_type = TaxiDomain

    @classmethod
    def handles(cls, world: World) -> bool:
        return isinstance(world, TaxiWorld) and world.as_made

    def domain(self, visited: Array) -> Domain:
        pads: dict[float, str] = dict(enumerate(PAD_NAMES))
        features = (
            Feature("row", range(5)),
            Feature("column", range(5)),
            Feature("passenger", range(5), words={**pads, ABOARD: "aboard"}),
            Feature("destination", range(4), words=pads),
        )
        actions = (
            *(ActionWords(way.title(), arrow) for way, arrow in zip(WAYS, "↓↑→←", strict=True)),
            ActionWords("Pick up", symbol="P"),
            ActionWords("Drop off", symbol="D"),
        )
        groups = {"taxi": (ROW, COLUMN)}
        settings = {"grid": GRID, "rainy": len(self.world.base.P[0][0]) > 1}
        return TaxiDomain("Taxi", features, actions, groups=groups, settings=settings)

    def scene(self) -> Scene:
        state = np.array(np.unravel_index(int(self.world.observation[0]), GRID))
        scene = Scene.of(self.world.frame())
        facts = {"keep_clear": _walls(scene.size)}
        return replace(scene, regions=_regions(state, scene.size), facts=facts)

    def put(self, domain: Domain, state: Array) -> bool:
        self.world.observation = domain.observations(state[None], self.world.observation)[0]
        self.world.base.s = int(self.world.observation[0])
        return True
