"""Draws a road with highway-env's own viewer, with the cars in any pose."""

import copy
from types import SimpleNamespace
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.families.highway.viewers import offscreen_viewer
from butfor.core.families.highway.words import LANE_WIDTH
from butfor.core.families.highway.world import Pose
from butfor.core.steps import Box

# From 13 m behind the agent to 158 m ahead, which holds practically every car that it observes.
_STRAIGHT_VIEW = {"screen_width": 1200, "scaling": 7.0, "centering_position": [0.078, 0.5]}
_LANES_AT_A_MERGE = 9  # the ramp starts 14.5 m from the far lane


def half_size(car: Any, pose: Any) -> Array:
    """How far it reaches from its middle along x and y, in metres."""
    cos, sin = abs(np.cos(pose.heading)), abs(np.sin(pose.heading))
    return np.array([(car.LENGTH * a + car.WIDTH * b) / 2 for a, b in ((cos, sin), (sin, cos))])


class Camera:
    def __init__(self, base: Any, lanes: int, straight: bool) -> None:
        """`lanes` is 0 unless the road keeps its width, in which case the camera never sways."""
        config = dict(base.config)
        if straight:
            shown = lanes + 1 if lanes else _LANES_AT_A_MERGE
            config |= _STRAIGHT_VIEW | {"screen_height": int(shown * LANE_WIDTH * 7)}
        self._lanes, self._viewer = lanes, offscreen_viewer(base, config)
        self.scaling = float(config["scaling"])

    def shoot(self, base: Any, poses: dict[Any, Pose]) -> tuple[Array, dict[Any, Box]]:
        """The frame, and each thing's box on it. The world itself is left as it is."""
        stage = copy.copy(base)
        stage.road = copy.copy(base.road)
        doubles = {car: copy.copy(car) for car in poses}
        for car, double in doubles.items():
            vars(double).update(vars(poses[car]))
        stage.road.vehicles = list(doubles.values())
        x, y = poses[base.vehicle].position
        y = (self._lanes - 1) * LANE_WIDTH / 2 if self._lanes else y
        self._viewer.env = stage
        self._viewer.observer_vehicle = SimpleNamespace(position=np.array([x, y]))
        self._viewer.display()
        things = doubles | {thing: thing for thing in base.road.objects}
        return self._viewer.get_image(), {key: self._box(thing) for key, thing in things.items()}

    def _box(self, thing: Any) -> Box:
        x, y = self._viewer.sim_surface.pos2pix(*thing.position)
        across, down = map(round, (half_size(thing, thing) * self.scaling).tolist())
        return x - across, y - down, x + across, y + down
