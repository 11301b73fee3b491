"""Names and draws what highway-env's lidar, grids and other sensors observe."""

import copy
from dataclasses import fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.description import Description
from butfor.core.environments.domain import Domain
from butfor.core.environments.plain.observer import PlainObserver, circles_in
from butfor.core.environments.world import World
from butfor.core.families.highway.actions import action_words
from butfor.core.families.highway.camera import Camera
from butfor.core.families.highway.readings import Reading, readings_of
from butfor.core.families.highway.sensor_domain import Gauge, SensorDomain
from butfor.core.families.highway.words import CAR_LENGTH, LANE_WIDTH
from butfor.core.families.highway.world import HighwayWorld
from butfor.core.steps import Box, Region, Scene

_STRAIGHT_ROADS = ("HighwayEnv", "MergeEnv", "TwoWayEnv")
_EMPTY_RAY_METRES = 9
_LANE_METRES = 40


def _readings(world: HighwayWorld) -> list[Reading]:
    return readings_of(world.base.observation_type, any(map(world.is_a, _STRAIGHT_ROADS)))


class SensorObserver(PlainObserver):
    domain_type = SensorDomain
    world: HighwayWorld

    def __init__(self, world: World) -> None:
        assert isinstance(world, HighwayWorld)
        self._readings, description = _readings(world), Description()
        description.features = [reading.said for reading in self._readings]
        super().__init__(world, description)
        self._places: dict[str, tuple[tuple[Any, ...], list[int]]] = {}
        for feature, reading in enumerate(self._readings):
            if reading.place:
                self._places.setdefault(reading.place[0], (reading.place[1:], []))[1].append(
                    feature
                )

    @classmethod
    def handles(cls, world: World) -> bool:
        return isinstance(world, HighwayWorld) and world.as_made and bool(_readings(world))

    def domain(self, visited: Array) -> Domain:
        plain = super().domain(visited)
        assert isinstance(plain, SensorDomain)
        return replace(
            plain,
            actions=action_words(self.world.base) or plain.actions,
            circles=circles_in(plain.features),
            readings=tuple(
                Gauge(*(getattr(one, f.name) for f in fields(Gauge))) for one in self._readings
            ),
        )

    @cached_property
    def _camera(self) -> Camera:
        """It shows all that a lidar or a grid covers, or else the environment's usual view."""
        base, straight = copy.copy(self.world.base), any(map(self.world.is_a, _STRAIGHT_ROADS))
        sensors = [place[1] for place, _ in self._places.values() if place[0] in ("ray", "cell")]
        if not sensors:
            return Camera(base, 0, straight)
        along, across = np.max([_reach(one, straight) for one in sensors], axis=0) * 1.08
        scaling = min(550 / along, 300 / across)
        size = {
            "screen_width": int(2 * along * scaling),
            "screen_height": int(2 * across * scaling),
        }
        base.config = base.config | size | {"scaling": scaling, "centering_position": [0.5, 0.5]}
        return Camera(base, 0, straight=False)

    def scene(self) -> Scene:
        if not self._places:
            return super().scene()
        frame, boxes = self._camera.shoot(self.world.base, self.world.poses())
        regions = []
        for number, (name, (place, features)) in enumerate(self._places.items()):
            box = self._box(place, features[0], boxes)
            # Cells far from a straight road are off the frame, and would each get an arrow.
            if box and (place[0] != "cell" or 0 < (box[1] + box[3]) / 2 < len(frame)):
                regions.append(Region(name, box, tuple(features), number))
        return Scene.of(frame, regions=tuple(regions))

    def _box(self, place: tuple[Any, ...], first: int, boxes: dict[Any, Box]) -> Box | None:
        """The sensors are read only for their settings, since a snapshot replaces the world's."""
        base, (shape, *details) = self.world.base, place
        own = base.vehicle
        if shape == "goal":
            return boxes.get(own.goal)
        if shape == "row":
            return boxes.get(self._car_in_row(*details))
        if shape == "lane":
            if not any(map(self.world.is_a, _STRAIGHT_ROADS)):
                return None
            along = own.lane.local_coordinates(own.position)[0]
            x, y = own.lane.position(along, details[0] * LANE_WIDTH) - own.position
            middle = complex(x + (CAR_LENGTH + _LANE_METRES) / 2, y)
            return self._around(boxes[own], middle, _LANE_METRES, LANE_WIDTH - 0.5)
        sensor, index = details
        if shape == "cell":
            middle = complex(*((np.array(index) + 0.5) * sensor.grid_step + sensor.grid_size[:, 0]))
            turn = own.heading * sensor.align_to_vehicle_axes
            return self._around(boxes[own], middle * np.exp(1j * turn), *sensor.grid_step)
        metres = self.world.observation[first] * self._readings[first].scale
        turn = index * sensor.angle + own.heading * hasattr(sensor, "vehicle_heading")
        metres = metres if metres < sensor.maximum_range else _EMPTY_RAY_METRES
        return self._around(boxes[own], metres * np.exp(1j * turn), 2, 2)

    def _car_in_row(self, table: Any, row: int) -> Any:
        base = self.world.base
        if row == 0:
            return base.vehicle
        if table.order != "sorted":
            return None
        cars = base.road.close_objects_to(
            base.vehicle,
            base.PERCEPTION_DISTANCE,
            count=table.vehicles_count - 1,
            see_behind=table.see_behind,
            vehicles_only=type(table).__name__ == "ExitObservation" or not table.include_obstacles,
        )
        return cars[row - 1] if row <= len(cars) else None

    def _around(self, own: Box, offset: complex, length: float, width: float) -> Box:
        """A box of this many metres, whose middle is `offset` metres from the agent's car."""
        scaling = self._camera.scaling
        middle = complex(own[0] + own[2], own[1] + own[3]) / 2 + offset * scaling
        half = complex(length, width) * scaling / 2
        first, last = complex(middle - half), complex(middle + half)
        return first.real, first.imag, last.real, last.imag


def _reach(sensor: Any, straight: bool) -> tuple[float, float]:
    """How many metres from the car a lidar or a grid sees anything, along x and along y."""
    if hasattr(sensor, "maximum_range"):
        return sensor.maximum_range, min(sensor.maximum_range, 20 if straight else np.inf)
    along, across = abs(sensor.grid_size).max(axis=1)
    if sensor.align_to_vehicle_axes:
        along = across = np.hypot(along, across)
    return (max(along, 40), min(across, 12.5)) if straight else (along, across)
