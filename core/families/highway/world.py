"""The rules of every highway-env environment, whatever the agent observes."""

import math
import string
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.failures import Failure
from butfor.core.environments.making.copying import copy_of
from butfor.core.environments.registry import is_a
from butfor.core.environments.world import World
from butfor.core.families.highway.viewers import offscreen_viewer
from butfor.core.steps import Action
from butfor.core.user_code.patching import replaced

CAR_COLOURS = range(1, 8)
_SURVEY_CAR_TICKS = 8000
_CURVES_COST = 1.5
_JOSTLE_METRES = 0.25


def car_name(car: Any) -> str:
    """The name of something that the agent has seen, and that therefore has a letter."""
    return f"{'car' if hasattr(car, 'action') else 'obstacle'} {car.letter}"


def give_letter(road: Any, car: Any, colours_in_use: set[int | None]) -> None:
    """The letter and colour are kept on the car, so that they are part of every snapshot."""
    count = road.cars_named = getattr(road, "cars_named", 0) + 1
    lap, letter = divmod(count - 1, 26)
    car.letter = string.ascii_uppercase[letter] + (str(lap + 1) if lap else "")
    in_turn = np.roll(CAR_COLOURS, 1 - count).tolist()
    car.hue = next((hue for hue in in_turn if hue not in colours_in_use), in_turn[0])


def lane_heading(car: Any) -> float:
    return float(car.lane.heading_at(car.lane.local_coordinates(car.position)[0]))


@dataclass(frozen=True)
class Pose:
    position: Array
    heading: float
    crashed: bool

    @classmethod
    def of(cls, car: Any) -> "Pose":
        return cls(car.position.copy(), car.heading, car.crashed)

    def towards(self, other: "Pose", share: float) -> "Pose":
        turn = (other.heading - self.heading + np.pi) % (2 * np.pi) - np.pi
        position = self.position + share * (other.position - self.position)
        return replace(self, position=position, heading=self.heading + share * turn)


class HighwayWorld(World):
    aliases: ClassVar = {"highway": "highway-fast-v0"}
    term_names: Mapping[str, str] = {
        "collision": "collisions",
        "high_speed": "speed",
        "right_lane": "keeping right",
        "lane_change": "lane changes",
        r"[xy]\[0\]": "baseline",
        r"power\(dot": "distance to the goal",
    }
    ticks: list[dict[Any, Pose]]
    """Every car's pose before the last step, and after each of its simulation ticks."""

    def __init__(self, env: Any, reset_options: Mapping[str, Any]) -> None:
        env.unwrapped.config["offscreen_rendering"] = True
        super().__init__(env, reset_options)
        self.steps_a_second = self.survey_steps / 2.5

    @classmethod
    def handles(cls, base: Any) -> bool:
        return is_a(base, "AbstractEnv", "highway_env.")

    def is_a(self, name: str) -> bool:
        return is_a(self.base, name, "highway_env.")

    @property
    def lanes(self) -> int:
        """0 unless the road is straight and keeps its width."""
        return int(self.base.config["lanes_count"]) if self.is_a("HighwayEnv") else 0

    @property
    def straight(self) -> bool:
        return self.is_a("HighwayEnv") or self.is_a("MergeEnv")

    @property
    def crashed(self) -> bool:
        return any(car.crashed for car in self.base.controlled_vehicles)

    @property
    def random(self) -> bool:
        """On a straight road, all the luck is drawn when the episode starts."""
        shuffled = getattr(self.base.observation_type, "order", "sorted") != "sorted"
        return shuffled or not (self.straight and self.wiring.plain)

    @property
    def survey_steps(self) -> int:
        """A few seconds' worth. It counts work rather than time, so that a seed fixes it."""
        config = self.base.config
        ticks = config["simulation_frequency"] / config["policy_frequency"]
        cars = max(5, config.get("vehicles_count", 0) + 1, config.get("initial_vehicle_count", 0))
        cost = ticks * cars * (1 if self.is_a("HighwayEnv") else _CURVES_COST)
        return int(np.clip(_SURVEY_CAR_TICKS / cost, 15, 200))

    @property
    def step_seconds(self) -> float:
        """Its `render_fps` is for videos at double speed."""
        return float(1 / self.base.config["policy_frequency"])

    def poses(self) -> dict[Any, Pose]:
        cars = dict.fromkeys([self.base.vehicle, *self.base.road.vehicles])
        return {car: Pose.of(car) for car in cars}

    def poses_between(self, frames: int) -> Iterator[dict[Any, Pose]]:
        """Evenly timed poses within the last step, so that it can be shown as `frames` frames."""
        for frame in range(1, frames):
            tick, share = divmod(frame / frames * (len(self.ticks) - 1), 1)
            before, after = self.ticks[int(tick)], self.ticks[int(tick) + 1]
            yield {car: pose.towards(after.get(car, pose), share) for car, pose in before.items()}

    def reset(self, seed: int) -> None:
        super().reset(seed)
        self.ticks = [self.poses()]

    def step(self, action: Action) -> None:
        road, move = self.base.road, self.base.road.step
        self.ticks = [self.poses()]

        def move_and_note(seconds: float) -> None:
            move(seconds)
            self.ticks.append(self.poses())
            if self.luck is None:  # waiting in the middle of a turn would hold up the others
                self.give_way()

        with replaced(road, step=move_and_note):
            super().step(action)

    def frame(self) -> Any:
        if self.base.render_mode and self.base.viewer is None:
            self.base.viewer = offscreen_viewer(self.base, self.base.config)
        return super().frame()

    def save(self) -> object:
        return copy_of(self.env), self.observation, self.raw, self.total

    def load(self, snapshot: Any) -> None:
        env, self.observation, self.raw, self.total = snapshot
        self.env = copy_of(env)
        self.terminated = self.truncated = False
        self._steps_with_edit = 0

    def reshuffle(self, seed: int) -> None:
        super().reshuffle(seed)
        self.base.road.np_random = self.base.np_random

    def unavailable(self) -> tuple[int, ...]:
        if not (getattr(self.base.action_type, "actions", None) and self.own_actions):
            return ()
        available = self.base.get_available_actions()
        return tuple(action for action in range(self.env.action_space.n) if action not in available)

    def measures(self) -> dict[str, float]:
        own, network = self.base.vehicle, self.base.road.network
        lane_before = network.get_closest_lane_index(self.ticks[0][own].position)[2]
        changed = lane_before != own.lane_index[2]
        return {"speed (m/s)": float(own.speed), "lane changes a step": float(changed)}

    def known_failure(self) -> Failure | None:
        if self.crashed:
            return Failure(self._crash_text(), kind=self._crash_kind())
        if self.is_a("ParkingEnv"):
            return super().known_failure()
        # A car that follows lanes by itself can seem to be off the road for a moment at a junction.
        steered = not hasattr(self.base.vehicle, "target_lane_index")
        stopped = self.terminated and self.base.config.get("offroad_terminal")
        off_road = (steered or stopped) and not self.base.vehicle.on_road
        return Failure("Left the road") if off_road else None

    def jostle(self, random: np.random.Generator) -> bool:
        for car in self.base.road.vehicles:
            car.position = car.position + car.direction * random.normal(0, _JOSTLE_METRES)
        return True

    def outcome(self) -> str:
        if failure := self.known_failure():
            return "Crashed" if self.crashed else failure.text
        return "Parked" if self.is_a("ParkingEnv") else "Finished safely"

    def ending_text(self) -> str:
        return self._crash_text() if self.crashed else self.outcome()

    def _wreck(self) -> Any:
        """The car that the agent collided with, if it was a car."""
        own = self.base.vehicle
        wrecks = [car for car in self.base.road.vehicles if car.crashed and car is not own]
        return min(wrecks, key=lambda car: math.dist(car.position, own.position), default=None)

    def _crash_kind(self) -> str:
        """How the two cars met, judging by where they were before the step and at the impact."""
        own, other, before = self.base.vehicle, self._wreck(), self.ticks[0]
        if other not in before or not self.is_a("HighwayEnv"):
            return "Crashed"
        ahead, aside = before[other].position - before[own].position
        if abs(aside) < own.WIDTH:
            return "Ran into the car ahead" if ahead > 0 else "Was hit from behind"
        impact = next((tick for tick in self.ticks if tick[own].crashed), self.ticks[-1])
        ours, theirs = (
            abs(impact[car].position[1] - before[car].position[1]) for car in (own, other)
        )
        if theirs > ours:
            return "Was cut off by a car changing lane"
        return f"Merged into a car {'ahead' if ahead > 0 else 'behind'}"

    def _crash_text(self) -> str:
        if (other := self._wreck()) is None or not hasattr(self.base.road, "cars_named"):
            return "Crashed"
        seen = hasattr(other, "letter")
        return f"Crashed into {car_name(other) if seen else 'a car it never saw'}"
