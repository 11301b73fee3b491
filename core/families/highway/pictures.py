"""highway-env's GrayscaleObservation, in which the things are the cars."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.description import Description
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.pictures.observer import PictureObserver
from butfor.core.environments.pictures.picture import Found
from butfor.core.environments.world import World
from butfor.core.families.highway import camera_view as camera
from butfor.core.families.highway import drivers
from butfor.core.families.highway.actions import action_words
from butfor.core.families.highway.camera import Camera, half_size
from butfor.core.families.highway.viewers import offscreen_viewer
from butfor.core.families.highway.words import OWN_CAR, VERBS
from butfor.core.families.highway.world import (
    HighwayWorld,
    Pose,
    car_name,
    give_letter,
    lane_heading,
)
from butfor.core.steps import Box, Region, Scene, Step
from butfor.resources import CAMERA

_MARGIN = 2  # pixels round a car's box, for its outline and for rounding


class CameraObserver(PictureObserver):
    """An erased car shows the road as it would be drawn without it, in every frame."""

    needs_whole_survey = False
    world: HighwayWorld

    def __init__(self, world: World, description: Description | None = None) -> None:
        super().__init__(world, description)
        picture = self.pictures[0]
        self.pictures = (replace(picture, frames=picture.shape[0], turned=True, is_frame=False),)
        if self.world.straight:
            own = np.multiply(self._config["centering_position"], picture.shape[1:]).tolist()
            camera = (*own, float(self._config["scaling"]))
            self.pictures = (replace(self.pictures[0], players="road", camera=camera),)
        self._places: dict[Any, Box] = {}
        """Each car's box in the last scene."""
        self._features: dict[str, int] = {}
        """Each car's feature at the last step that was looked at."""

    @classmethod
    def handles(cls, world: World) -> bool:
        kind = type(getattr(world.base, "observation_type", None))
        return kind.__name__ == "GrayscaleObservation" and world.as_made

    def domain(self, visited: Array) -> PictureDomain:
        domain, own = super().domain(visited), self._description
        usual = domain.title in self.world.aliases.values()
        given = self._is_users and own.actions
        actions = (not given and action_words(self.world.base)) or domain.actions
        scale = self._camera.scaling / self._config["scaling"]
        return replace(
            domain,
            title=own.title or ("Highway" if usual else domain.title),
            actions=tuple(replace(one, verbs=VERBS.get(one.name, ())) for one in actions),
            frame_scale=scale,
        )

    def agents(self) -> dict[str, Callable[[], Any]]:
        same_shape = self.world.env.observation_space.shape == camera.SHAPE
        fits = same_shape and camera.is_view(self.world.base.config["observation"])
        return drivers.named(self.world, [CAMERA]) if fits else {}

    def bundled_visits(self, agent: str) -> Array | None:
        return drivers.visits(self.world, agent) if agent == CAMERA else None

    def follow(self) -> None:
        """Note where the cars are in the newest frame. The road keeps it, for its snapshots."""
        base, (width, height) = self.world.base, self.pictures[0].shape[1:]
        poses, scaling = self.world.ticks[-1], self._config["scaling"]
        centre = poses[base.vehicle].position
        corner = centre - np.multiply(self._config["centering_position"], (width, height)) / scaling
        boxes: dict[Any, tuple[int, ...]] = {}
        everything = poses | {thing: thing for thing in base.road.objects}
        for car in sorted(everything, key=lambda one: math.dist(everything[one].position, centre)):
            pose = everything[car]
            middle, reach = (pose.position - corner) * scaling, half_size(car, pose) * scaling
            edges = np.r_[middle - reach - _MARGIN, middle + reach + _MARGIN + 1]
            left, top, right, bottom = edges.clip(0, (width, height) * 2).astype(int).tolist()
            if left < right and top < bottom:
                boxes[car] = left, top, right, bottom
        for car in boxes:
            if car is not base.vehicle and not hasattr(car, "letter"):
                give_letter(base.road, car, {getattr(other, "hue", None) for other in boxes})
        earlier = getattr(base.road, "sightings", [])
        base.road.sightings = [*earlier, (centre, boxes)][-self.pictures[0].frames :]

    def find(self, domain: PictureDomain, step: Step) -> list[list[Found]]:
        base, frames = self.world.base, domain.pictures[0].of(step.observation)
        road, masks = frames.copy(), dict[Any, Array]()
        for age, (centre, boxes) in enumerate(reversed(base.road.sightings), 1):
            road[-age, :, :, 0] = self._empty_road(centre)
            drawn, nearest = (
                (frames[-age] != road[-age])[..., 0],
                np.full(frames.shape[1:3], np.inf),
            )
            owners = np.full(drawn.shape, -1)
            for number, (left, top, right, bottom) in enumerate(boxes.values()):
                # Where the boxes of two cars overlap, a pixel is that of the one it is deeper in.
                x, y = np.ogrid[left:right, top:bottom]
                depth = np.minimum(np.minimum(x - left, right - x), np.minimum(y - top, bottom - y))
                there = np.s_[left:right, top:bottom]
                owners[there][-depth < nearest[there]] = number
                nearest[there] = np.minimum(nearest[there], -depth)
            for number, car in enumerate(boxes):
                mask = masks.setdefault(car, np.zeros(frames.shape[:3], bool))
                mask[-age] = drawn & (owners == number)
        places = self._places if step.scene.picture else {}
        found = []
        for car, mask in masks.items():
            name, colour, tag = self._label(car)
            if mask.any():
                about = _role(car, base.vehicle)
                found.append(Found(name, mask, colour, about, places.get(car), tag, road))
        self._features = {one.name: feature for feature, one in enumerate(found)}
        return [found] if found else super().find(domain, step)

    def scene(self) -> Scene:
        frame, self._places = self._camera.shoot(self.world.base, self.world.poses())
        return Scene.of(frame)

    def motion(self, frames: int) -> Iterator[Scene]:
        for poses in self.world.poses_between(frames):
            yield self._scene(poses)

    def _scene(self, poses: dict[Any, Pose]) -> Scene:
        frame, boxes = self._camera.shoot(self.world.base, poses)
        regions = []
        for car, box in boxes.items():
            name, colour, tag = self._label(car)
            if name in self._features:
                regions.append(Region(name, box, (self._features[name],), colour, tag))
        return Scene.of(frame, regions=tuple(sorted(regions, key=lambda region: region.features)))

    def _label(self, car: Any) -> tuple[str, int, str]:
        if car is self.world.base.vehicle:
            return OWN_CAR, 0, ""
        return (car_name(car), car.hue, car.letter) if hasattr(car, "letter") else ("", 0, "")

    def _empty_road(self, centre: Array) -> Array:
        base = self.world.base
        stage, eye = copy.copy(base), copy.copy(base.observation_type)
        stage.road = copy.copy(base.road)
        stage.road.vehicles, stage.road.objects = [], []
        eye.viewer, eye.observer_vehicle = self._viewer, SimpleNamespace(position=centre)
        self._viewer.env = stage
        return np.asarray(eye._render_to_grayscale())

    @cached_property
    def _config(self) -> dict[str, Any]:
        return dict(self.world.base.observation_type.viewer.config)

    @cached_property
    def _viewer(self) -> Any:
        return offscreen_viewer(self.world.base, self._config)

    @cached_property
    def _camera(self) -> Camera:
        return Camera(self.world.base, self.world.lanes, self.world.straight)


def _role(car: Any, own: Any) -> str:
    """Where a car is, as a driver would say it."""
    if car is own:
        return ""
    offset, heading = car.position - own.position, lane_heading(own)
    cos, sin = np.cos(heading), np.sin(heading)
    ahead, right = offset @ (cos, sin), offset @ (-sin, cos)
    side = "" if abs(right) < 2 else f", to the {'right' if right > 0 else 'left'}"
    return f"{abs(ahead):.0f} m {'ahead' if ahead >= 0 else 'behind'}{side}"
