"""Links each row of a Kinematics observation to the car that it describes."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.environments.domain import ActionWords, Domain
from butfor.core.environments.observer import Observer
from butfor.core.environments.plain.observer import action_range, feature_from_play
from butfor.core.environments.world import World
from butfor.core.families.highway import drivers
from butfor.core.families.highway.actions import action_words
from butfor.core.families.highway.camera import Camera
from butfor.core.families.highway.domain import MOVABLE, HighwayDomain
from butfor.core.families.highway.readings import UNITS
from butfor.core.families.highway.words import OWN_CAR
from butfor.core.families.highway.world import (
    HighwayWorld,
    Pose,
    car_name,
    give_letter,
    lane_heading,
)
from butfor.core.steps import Region, Scene
from butfor.core.user_code.patching import replaced
from butfor.resources import DRIVERS


class KinematicsObserver(Observer):
    domain_type = HighwayDomain
    world: HighwayWorld

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.table = self._read_layout()
        """The domain without its ranges: enough to convert between rows and real units."""
        self._owners_before: list[Any] = []

    @classmethod
    def handles(cls, world: World) -> bool:
        kind = type(getattr(world.base, "observation_type", None))
        return kind.__name__ == "KinematicObservation" and world.as_made

    @property
    def base(self) -> Any:
        return self.world.base

    @property
    def _owners(self) -> list[Any]:
        """The car that each row describes. An empty row has None, or is missing from the end.

        The list is kept on the road, so that it is part of every snapshot.
        """
        return list(getattr(self.base.road, "row_owners", ()))

    def domain(self, visited: Array) -> Domain:
        table, base = self.table, self.base
        background = table.background(visited)
        features, groups = list[Feature](), {}
        for row in range(table.rows):
            car = f"car {row}" if row else OWN_CAR
            groups[car] = self._features_of(row)
            for feature, column in enumerate(table.columns, len(features)):
                name, values = table.column_word(feature), background[:, feature]
                features.append(feature_from_play(f"{car} {name}", values, UNITS.get(column, "")))
        limits = action_range(self.world.env.action_space)
        actions = action_words(base) or [
            ActionWords(f"Action {n}") for n in range(self.world.env.action_space.n)
        ]
        identifier = base.spec.id if base.spec else type(base).__name__
        return replace(
            table,
            title="Highway" if identifier in self.world.aliases.values() else identifier,
            features=tuple(features),
            actions=tuple(actions),
            action_range=limits,
            groups=groups,
            step_seconds=self.world.step_seconds,
        )

    def agents(self) -> dict[str, Callable[[], Any]]:
        table = self.table
        usual = table.observed == ("presence", *MOVABLE) and table.rows == 5 and table.relative
        fits = usual and self.base.observation_type.normalize
        return drivers.named(self.world, DRIVERS) if fits else {}

    def bundled_visits(self, agent: str) -> Array | None:
        usual = self.base.config["observation"] == self.base.default_config().get("observation")
        return drivers.visits(self.world, agent) if usual and agent in DRIVERS else None

    def many_at_once(self, episodes: int, seed: int) -> Any:
        from butfor.core.families.highway.training.traffic import Traffic

        usual = self.agents() and self.bundled_visits(DRIVERS[0]) is not None
        return Traffic(episodes, seed) if usual else None

    def follow(self) -> None:
        self._owners_before = self._owners
        # Not the road's own list: an intersection adds and removes cars after it is observed.
        self.base.road.observable = list(self.world.ticks[-1])
        self._find_owners()

    def motion(self, frames: int) -> Iterator[Scene]:
        for poses in self.world.poses_between(frames):
            yield self._scene(poses, self._owners_before)

    def scene(self) -> Scene:
        own = self.base.vehicle
        nearby = self._nearby(self.base.road.vehicles, None)
        unseen = [car for car in nearby if car not in self._owners]
        facts = {"scaling": self._camera.scaling}
        if unseen:
            facts["next_car"] = min(abs(float(own.lane_distance_to(car))) for car in unseen)
        seen = {car: Pose.of(car) for car in self._owners if hasattr(car, "action")}
        return replace(self._scene(self.world.poses() | seen, self._owners), facts=facts)

    def put(self, domain: Domain, state: Array) -> bool:
        table, own = self.table, self.base.vehicle
        edited = state != table.states(self.world.observation[None])[0]
        if not edited.any():
            return True
        relative = table.relative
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
            for car in self.base.road.vehicles:
                if car not in self._owners:
                    car.position[0] += own_after[0] - own_before[0]
        self._observe_again()
        return True

    def _observe_again(self) -> None:
        """Of the same cars as before, in the same rows if shuffled, and using up no luck."""
        base, before = self.base, self._owners
        with replaced(base.road, vehicles=base.road.observable):
            luck = base.np_random.bit_generator.state
            self.world.observe(base.observation_type.observe())
            base.np_random.bit_generator.state = luck
        self._find_owners()
        if not self.table.by_distance:
            owners = self._owners
            kept = [owners.index(car) if car and car in owners else None for car in before]
            others = (row for row in range(len(owners)) if row not in kept)
            order = [next(others) if row is None else row for row in kept]
            self.world.observation = self.world.observation.reshape(len(order), -1)[order].ravel()
            base.road.row_owners = [owners[row] for row in order]

    def stage(self, domain: Domain, state: Array) -> bool:
        table = self.table
        present = table.present(table.observations(state[None], 0 * self.world.observation))[0]
        pairs = zip(self._owners, present, strict=False)
        owners = [car if there else None for car, there in pairs]
        self.base.road.vehicles = [car for car in self.base.road.vehicles if car in owners]
        self.base.road.row_owners, self.base.road.observable = owners, self.base.road.vehicles
        self.put(domain, state)
        self.base.road.row_owners = owners  # typed rows stay in their order, sorted or not
        return True

    def _read_layout(self) -> HighwayDomain:
        base, observer = self.base, self.base.observation_type
        observer.observe()  # highway-env works its ranges out on the first observation
        ranges = (observer.normalize and observer.features_range) or {}
        low, high = np.array([ranges.get(column, (-1, 1)) for column in observer.features]).T
        return HighwayDomain(
            *("", (), ()),
            observed=tuple(observer.features),
            centre=tuple(((low + high) / 2).tolist()),
            scale=tuple(((high - low) / 2).tolist()),
            clips=tuple(bool(observer.clip) and column in ranges for column in observer.features),
            rows=int(observer.vehicles_count),
            relative=not observer.absolute,
            by_distance=observer.order == "sorted",
            see_behind=bool(observer.see_behind),
            lanes=self.world.lanes,
            merging=self.world.is_a("MergeEnv"),
            speeds=tuple(map(float, getattr(base.action_type, "target_speeds", ()))),
        )

    @cached_property
    def _camera(self) -> Camera:
        return Camera(self.base, self.table.lanes, self.table.straight)

    def _find_owners(self) -> None:
        others = self._nearby(self.base.road.observable, self.table.rows - 1)
        if not self.table.by_distance:
            others = self._unshuffled(others)
        self.base.road.row_owners = [self.base.vehicle, *others]
        cars = [car for car in others if car is not None]
        for car in cars:
            if not hasattr(car, "letter"):
                give_letter(self.base.road, car, {getattr(other, "hue", None) for other in cars})

    def _nearby(self, cars: list[Any], count: int | None) -> list[Any]:
        base, observer, road = self.base, self.base.observation_type, copy.copy(self.base.road)
        road.vehicles = cars
        return list(
            road.close_objects_to(
                base.vehicle,
                base.PERCEPTION_DISTANCE,
                count=count,
                see_behind=observer.see_behind,
                sort=observer.order == "sorted",
                vehicles_only=not observer.include_obstacles,
            )
        )

    def _unshuffled(self, cars: list[Any]) -> list[Any]:
        """The car that each shuffled row describes; None for an empty row."""
        table, intentions = self.table, self.base.observation_type.observe_intentions
        origin = self.base.vehicle if table.relative else None
        rows = self.world.observation.reshape(table.rows, -1)[1:]
        owners: list[Any] = [None] * len(rows)
        for car in cars:
            told = car.to_dict(origin, observe_intentions=intentions)
            row = np.array([told[column] for column in table.observed])
            row = (row - table.centre) / table.scale
            misses = abs(rows - np.where(table.clips, row.clip(-1, 1), row)).sum(axis=1)
            misses[[owner is not None for owner in owners]] = np.inf
            owners[int(misses.argmin())] = car
        return owners

    def _features_of(self, row: int) -> tuple[int, ...]:
        width = len(self.table.columns)
        return tuple(range(row * width, (row + 1) * width))

    def _scene(self, poses: dict[Any, Pose], owners: list[Any]) -> Scene:
        frame, boxes = self._camera.shoot(self.base, poses)
        height, width = frame.shape[:2]
        regions = [Region(OWN_CAR, boxes[owners[0]], self._features_of(0))]
        regions += [
            Region(car_name(car), boxes[car], self._features_of(row), car.hue, car.letter)
            for row, car in enumerate(owners)
            if row and car in boxes
        ]
        regions += [
            Region("unseen", box)
            for car, box in boxes.items()
            if car not in owners and box[2] > 0 and box[0] < width and 0 < box[3] < height + 20
        ]
        return Scene.of(frame, regions=tuple(regions))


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
        network, heading = car.road.network, lane_heading(car)
        car.position = after[:2].copy()
        # Lanes cross at a junction, so prefer one that the car meant to take.
        route = getattr(car, "route", None) or []
        planned = [
            (*leg[:2], number)
            for leg in route
            for number, lane in enumerate(network.graph[leg[0]][leg[1]])
            if lane.distance(car.position) < lane.width / 2
        ]
        closest = network.get_closest_lane_index(car.position, car.heading)
        lane = min(
            planned, key=lambda i: network.get_lane(i).distance(car.position), default=closest
        )
        if lane != car.lane_index:
            car.lane_index = car.target_lane_index = lane
            car.lane = network.get_lane(lane)
            if planned:
                car.route = route[[leg[:2] for leg in route].index(lane[:2]) :]
            elif route:  # an intersection removes any car that has no route
                car.plan_route_to(route[-1][1])
        if not paced:
            car.heading += lane_heading(car) - heading
