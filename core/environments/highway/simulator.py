"""Runs a highway-env environment, keeping track of which car each row describes."""

import copy
import string
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.environments.domain import ActionWords, Domain
from butfor.core.environments.highway.camera import Camera, Pose
from butfor.core.environments.highway.cost import affordable_steps, is_highway_env
from butfor.core.environments.highway.domain import MOVABLE, OWN_CAR, HighwayDomain
from butfor.core.environments.ranges import action_range, feature_from_play
from butfor.core.environments.simulator import RECKLESS, Simulator, as_made
from butfor.core.steps import Action, Region, Scene
from butfor.resources import FOLDER

if TYPE_CHECKING:
    from butfor.core.agents.agent import Agent

DRIVERS = ("careful", RECKLESS)
CAR_COLOURS = range(1, 8)
_UNITS = {"x": "m", "y": "m", "vx": "m/s", "vy": "m/s", "heading": "rad"}
_ACTIONS = {
    "LANE_LEFT": ActionWords("Lane left", "changed lane left", symbol="↑"),
    "IDLE": ActionWords("Idle", "kept its lane and speed", symbol="–"),
    "LANE_RIGHT": ActionWords("Lane right", "changed lane right", symbol="↓"),
    "FASTER": ActionWords("Faster", "sped up", symbol="»"),
    "SLOWER": ActionWords("Slower", "slowed down", symbol="«"),
}


def driver_files(name: str) -> tuple[str, str]:
    """The file names of a driver's weights and of the observations that it visits."""
    return f"highway-{name}.safetensors", f"highway-{name}-visited.safetensors"


class Highway(Simulator):
    domain_type = HighwayDomain
    aliases: ClassVar = {"highway": "highway-fast-v0"}
    can_crash = True
    _owners: list[Any]
    """The car that each row describes; None, or missing from the end, for an empty row."""

    @classmethod
    def handles(cls, env: Any) -> bool:
        observer = getattr(env.unwrapped, "observation_type", None)
        return type(observer).__name__ == "KinematicObservation" and as_made(env)

    @property
    def world(self) -> Any:
        return self.env.unwrapped

    @property
    def crashed(self) -> bool:
        return bool(self.world.vehicle.crashed)

    @property
    def random(self) -> bool:
        """On a straight road, all the dice are thrown when the episode starts."""
        return not (self._table.straight and self._table.settings["sorted"])

    @property
    def survey_steps(self) -> int:
        return affordable_steps(self.world)

    def domain(self, visited: Array) -> Domain:
        table, world = self._table, self.world
        background = table.background(visited)
        features, groups = list[Feature](), {}
        for row in range(table.settings["rows"]):
            car = f"car {row}" if row else OWN_CAR
            groups[car] = self._features_of(row)
            for feature, column in enumerate(table.columns, len(features)):
                name, values = table.column_word(feature), background[:, feature]
                features.append(feature_from_play(f"{car} {name}", values, _UNITS.get(column, "")))
        limits = action_range(self.env.action_space)
        names = getattr(world.action_type, "actions", None)
        if names:
            actions = [_ACTIONS[name] for name in names.values()]
        elif limits:
            used = {"Throttle": world.action_type.longitudinal, "Steer": world.action_type.lateral}
            actions = [ActionWords(name) for name in used if used[name]]
        else:
            actions = [ActionWords(f"Action {n}") for n in range(self.env.action_space.n)]
        identifier = world.spec.id if world.spec else type(world).__name__
        return replace(
            table,
            title="Highway" if identifier in self.aliases.values() else identifier,
            features=tuple(features),
            actions=tuple(actions),
            action_range=limits,
            groups=groups,
            step_seconds=1 / world.config["policy_frequency"],
        )

    def step(self, action: Action) -> None:
        road, move = self.world.road, self.world.road.step
        self._ticks, self._owners_before = [self._poses()], self._owners

        def move_and_note(seconds: float) -> None:
            move(seconds)
            self._ticks.append(self._poses())

        road.step = move_and_note
        try:
            super().step(action)
        finally:
            del road.step
        # An intersection adds and removes cars after it has been observed.
        self._find_owners(list(self._ticks[-1]))

    def motion(self, frames: int) -> Iterator[Scene]:
        ticks = self._ticks
        for frame in range(1, frames):
            tick, share = divmod(frame / frames * (len(ticks) - 1), 1)
            before, after = ticks[int(tick)], ticks[int(tick) + 1]
            poses = {car: pose.towards(after.get(car, pose), share) for car, pose in before.items()}
            yield self._scene(poses, self._owners_before)

    def scene(self) -> Scene:
        own = self.world.vehicle
        nearby = self._nearby(self.world.road.vehicles, None)
        unseen = [car for car in nearby if car not in self._owners]
        facts = {"scaling": self._camera.scaling}
        if unseen:
            facts["next_car"] = min(abs(float(own.lane_distance_to(car))) for car in unseen)
        seen = {car: Pose.of(car) for car in self._owners if hasattr(car, "action")}
        return replace(self._scene(self._poses() | seen, self._owners), facts=facts)

    def put(self, domain: Domain, state: Array) -> bool:
        table, own = self._table, self.world.vehicle
        edited = state != table.states(self.observation[None])[0]
        relative = table.settings["relative"]
        own_before = own_after = np.r_[own.position, own.velocity]
        for row, car in enumerate(self._owners):
            if car is None:
                continue
            before = np.r_[car.position, car.velocity]
            after = before - own_before if row and relative else before.copy()
            for place, column in enumerate(MOVABLE):
                if column in table.columns and edited[table.feature(row, column)]:
                    after[place] = state[table.feature(row, column)]
            if row == 0:
                own_after = after
            elif relative:
                after += own_after
            _move(car, before, after)
        if relative:
            for car in self.world.road.vehicles:
                if car not in self._owners:
                    car.position[0] += own_after[0] - own_before[0]
        self._observe(self.world.observation_type.observe())
        self._find_owners(self.world.road.vehicles)
        return True

    def stage(self, domain: Domain, state: Array) -> bool:
        table = self._table
        present = table.present(table.observations(state[None], 0 * self.observation))[0]
        pairs = zip(self._owners, present, strict=False)
        owners = self._owners = [car if there else None for car, there in pairs]
        self.world.road.vehicles = [car for car in self.world.road.vehicles if car in owners]
        self.put(domain, state)
        self._owners = owners  # typed rows stay in their order, sorted or not
        return True

    def save(self) -> object:
        return copy.deepcopy((self.env, self._owners, self.observation))

    def load(self, snapshot: Any) -> None:
        self.env, self._owners, self.observation = copy.deepcopy(snapshot)
        self.terminated = self.truncated = False

    def reshuffle(self, seed: int) -> None:
        super().reshuffle(seed)
        self.world.road.np_random = self.world.np_random

    def unavailable(self) -> tuple[int, ...]:
        if not getattr(self.world.action_type, "actions", None):
            return ()
        available = self.world.get_available_actions()
        return tuple(action for action in range(self.env.action_space.n) if action not in available)

    def measures(self) -> dict[str, float]:
        own, network = self.world.vehicle, self.world.road.network
        lane_before = network.get_closest_lane_index(self._ticks[0][own].position)[2]
        changed = lane_before != own.lane_index[2]
        return {"speed (m/s)": float(own.speed), "lane changes a step": float(changed)}

    def outcome(self) -> str:
        return "Crashed" if self.crashed else "Finished safely"

    def ending_text(self) -> str:
        own = self.world.vehicle
        wrecks = [car for car in self.world.road.vehicles if car.crashed and car is not own]
        if not (self.crashed and wrecks):
            return self.outcome()
        other = min(wrecks, key=lambda car: float(np.linalg.norm(car.position - own.position)))
        return f"Crashed into {_name(other) if hasattr(other, 'letter') else 'a car it never saw'}"

    def agent_names(self) -> tuple[str, ...]:
        settings = self._table.settings
        usual = settings["columns"] == ["presence", *MOVABLE] and settings["rows"] == 5
        five_actions = getattr(self.env.action_space, "n", 0) == len(_ACTIONS)
        scaled = self.world.observation_type.normalize
        return DRIVERS if usual and five_actions and scaled and settings["relative"] else ()

    def built_in_agent(self, name: str) -> tuple["Agent", Array | None]:
        from safetensors.numpy import load_file

        from butfor.core.agents.loading import load_agent

        weights, visited = (FOLDER / file for file in driver_files(name))
        agent = replace(load_agent(weights), name=name)
        world = self.world
        trained_here = type(world).__name__ == "HighwayEnvFast" and all(
            world.config[key] == value
            for key, value in world.default_config().items()
            if key in ("lanes_count", "vehicles_count", "vehicles_density", "observation")
        )
        return agent, load_file(visited)["observations"].astype(float) if trained_here else None

    @cached_property
    def _table(self) -> HighwayDomain:
        """The domain without its ranges: enough to convert between rows and real units."""
        world, observer = self.world, self.world.observation_type
        observer.observe()  # highway-env works its ranges out on the first observation
        ranges = (observer.normalize and observer.features_range) or {}
        low, high = np.array([ranges.get(column, (-1, 1)) for column in observer.features]).T
        even = is_highway_env(type(world), "HighwayEnv")
        settings = {
            "columns": list(observer.features),
            "rows": observer.vehicles_count,
            "centre": ((low + high) / 2).tolist(),
            "scale": ((high - low) / 2).tolist(),
            "clips": [observer.clip and column in ranges for column in observer.features],
            "relative": not observer.absolute,
            "sorted": observer.order == "sorted",
            "see_behind": observer.see_behind,
            "lanes": world.config["lanes_count"] if even else 0,
            "merging": is_highway_env(type(world), "MergeEnv"),
        }
        return HighwayDomain("", (), (), settings=settings)

    @cached_property
    def _camera(self) -> Camera:
        return Camera(self.world, self._table.settings["lanes"], self._table.straight)

    def reset(self, seed: int) -> None:
        self._table  # noqa: B018  # its first use draws random numbers, so it precedes seeding
        super().reset(seed)
        self._find_owners(self.world.road.vehicles)

    def _find_owners(self, observable: list[Any]) -> None:
        others = self._nearby(observable, self._table.settings["rows"] - 1)
        if not self._table.settings["sorted"]:
            others = self._unshuffled(others)
        self._owners = [self.world.vehicle, *others]
        cars = [car for car in others if car is not None]
        for car in cars:
            if not hasattr(car, "letter"):
                self._christen(car, {getattr(other, "hue", None) for other in cars})

    def _nearby(self, cars: list[Any], count: int | None) -> list[Any]:
        world, observer, road = self.world, self.world.observation_type, copy.copy(self.world.road)
        road.vehicles = cars
        return list(
            road.close_objects_to(
                world.vehicle,
                world.PERCEPTION_DISTANCE,
                count=count,
                see_behind=observer.see_behind,
                sort=observer.order == "sorted",
                vehicles_only=not observer.include_obstacles,
            )
        )

    def _unshuffled(self, cars: list[Any]) -> list[Any]:
        """The car that each shuffled row describes; None for an empty row."""
        settings, intentions = self._table.settings, self.world.observation_type.observe_intentions
        origin = self.world.vehicle if settings["relative"] else None
        rows = self.observation.reshape(settings["rows"], -1)[1:]
        owners: list[Any] = [None] * len(rows)
        for car in cars:
            told = car.to_dict(origin, observe_intentions=intentions)
            row = np.array([told[column] for column in settings["columns"]])
            row = (row - settings["centre"]) / settings["scale"]
            misses = abs(rows - np.where(settings["clips"], row.clip(-1, 1), row)).sum(axis=1)
            misses[[owner is not None for owner in owners]] = np.inf
            owners[int(misses.argmin())] = car
        return owners

    def _christen(self, car: Any, colours_in_use: set[int | None]) -> None:
        """Name a car. The name is kept on the car, so that it survives copies of the world."""
        road = self.world.road
        count = road.cars_named = getattr(road, "cars_named", 0) + 1
        lap, letter = divmod(count - 1, 26)
        car.letter = string.ascii_uppercase[letter] + (str(lap + 1) if lap else "")
        in_turn = np.roll(CAR_COLOURS, 1 - count).tolist()
        car.hue = next((hue for hue in in_turn if hue not in colours_in_use), in_turn[0])

    def _features_of(self, row: int) -> tuple[int, ...]:
        width = len(self._table.columns)
        return tuple(range(row * width, (row + 1) * width))

    def _poses(self) -> dict[Any, Pose]:
        own = self.world.vehicle
        return {car: Pose.of(car) for car in dict.fromkeys([own, *self.world.road.vehicles])}

    def _scene(self, poses: dict[Any, Pose], owners: list[Any]) -> Scene:
        frame, boxes = self._camera.shoot(self.world, poses)
        height, width = frame.shape[:2]
        regions = [Region(OWN_CAR, boxes[owners[0]], self._features_of(0))]
        regions += [
            Region(_name(car), boxes[car], self._features_of(row), car.hue, car.letter)
            for row, car in enumerate(owners)
            if row and car in boxes
        ]
        regions += [
            Region("unseen", box)
            for car, box in boxes.items()
            if car not in owners and box[2] > 0 and box[0] < width and 0 < box[3] < height + 20
        ]
        return Scene.of(frame, regions=tuple(regions))


def _name(car: Any) -> str:
    return f"{'car' if hasattr(car, 'action') else 'obstacle'} {car.letter}"


def _move(car: Any, before: Array, after: Array) -> None:
    """Give a car a new x, y, vx and vy, and make its driver want to keep them."""
    moved, paced = map(any, ~np.isclose(before, after).reshape(2, 2))
    if paced:
        car.speed = float(np.hypot(*after[2:]))
        car.heading = float(np.arctan2(after[3], after[2])) if car.speed else car.heading
        car.target_speed = car.speed
        if hasattr(car, "speed_index"):
            car.speed_index = car.speed_to_index(car.speed)
            car.target_speed = car.index_to_speed(car.speed_index)
    if moved:
        car.position = after[:2].copy()
        lane = car.road.network.get_closest_lane_index(car.position, car.heading)
        if lane != car.lane_index:
            car.lane_index = car.target_lane_index = lane
            car.lane, car.route = car.road.network.get_lane(lane), None
