"""Taxi: its rules, words and places on the frame."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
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
from butfor.core.families.taxi.art import TAXI
from butfor.core.families.taxi.routes import ABOARD, PADS, WALLS, WAYS
from butfor.core.steps import Action, Region, Scene, Step
from butfor.resources import RECKLESS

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
    tag = "aboard" if passenger == ABOARD else f"passenger at {PAD_NAMES[passenger]}"
    goal_tag = f"destination {PAD_NAMES[destination]}"  # the taxi may hide the stop's own letter
    goal = art.placed(art.destination, *PADS[destination])
    return (
        Region("taxi", art.placed(art.taxi, row, column), (ROW, COLUMN), ROW),
        Region("passenger", art.placed(art.passenger, *seat), (PASSENGER,), PASSENGER, tag),
        Region("destination", goal, (DESTINATION,), DESTINATION, goal_tag),
    )


def _walls(size: tuple[int, int]) -> list[list[float]]:
    if not (art := TAXI.get(size)):
        return []
    sides = [[art.placed(art.taxi, row, column + n) for n in (0, 1)] for row, column in WALLS]
    middles = [((west[2] + east[0]) / 2, west[1], west[3]) for west, east in sides]
    return [[x - 2, top, x + 2, bottom] for x, top, bottom in middles]


@dataclass(frozen=True, eq=False)
class TaxiDomain(Domain):
    kind = "taxi"
    group_word = "object"
    verbs: ClassVar = {
        **{way.title(): (f"drive {way}", f"drove {way}", f"driven {way}") for way in WAYS},
        "Pick up": ("pick up the passenger", "picked up the passenger"),
        "Drop off": ("drop off the passenger", "dropped off the passenger"),
    }

    _: KW_ONLY
    rainy: bool = False

    def role(self, scene: Scene) -> str:
        return "drives the taxi"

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
    steps_a_second = 10_000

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
        rainy = len(self.world.base.P[0][0]) > 1
        return TaxiDomain("Taxi", features, actions, groups=groups, grid=GRID, rainy=rainy)

    def agents(self) -> dict[str, Callable[[], Any]]:
        from butfor.core.agents.built_in import solved_agents  # replay must not load Gymnasium

        return solved_agents(self.world) | {RECKLESS: self._wall_blind}

    def _wall_blind(self) -> Any:
        from butfor.core.agents.built_in import solved_for

        without_walls = {state: dict(moves) for state, moves in self.world.base.P.items()}
        for state, (row, column, *rest) in enumerate(np.ndindex(*GRID)):
            for action, beside in ((EAST, column + 1), (WEST, column - 1)):
                there = np.ravel_multi_index((row, beside, *rest), GRID, mode="clip")
                without_walls[state][action] = [(1.0, int(there), -1, False)]
        notes = ("Solved by value iteration, on a map that lacks the inner walls.",)
        return replace(solved_for(RECKLESS, self.world, Table(without_walls)), notes=notes)

    def scene(self) -> Scene:
        state = np.array(np.unravel_index(int(self.world.observation[0]), GRID))
        scene = Scene.of(self.world.frame())
        facts = {"keep_clear": _walls(scene.size)}
        return replace(scene, regions=_regions(state, scene.size), facts=facts)

    def put(self, domain: Domain, state: Array) -> bool:
        self.world.observation = domain.observations(state[None], self.world.observation)[0]
        self.world.base.s = int(self.world.observation[0])
        return True
