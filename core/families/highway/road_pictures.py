"""Finds the cars in a picture of a straight road, where there is no world to say which is which."""

from collections import defaultdict

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.pictures import objects
from butfor.core.environments.pictures.picture import (
    MOST_THINGS,
    Finder,
    Found,
    Picture,
    Places,
    plain_backdrop,
)
from butfor.core.families.highway.words import LANE_WIDTH, OWN_CAR, road_role
from butfor.core.steps import Scene

ROLES = OWN_CAR, "car ahead", "car to the left", "car to the right", "car behind"
FARTHER = "farther cars"


class Cars(Finder):
    name, causes, lasting = "road", "the cars", ROLES[1:]

    def role(self, scene: Scene) -> str:
        return road_role(scene)

    def backdrop(self, picture: Picture, frames: Array) -> Array:
        return plain_backdrop(frames)

    def find(self, picture: Picture, frames: Array, last: Places) -> list[Found]:
        """Each is named by its role. A car is whatever is thicker than a line on the road."""
        from scipy import ndimage

        *own, scaling = picture.camera
        line = max(1, int(0.3 * scaling))
        masks = defaultdict[str, Array](lambda: np.zeros(frames.shape[:3], bool))
        for age, drawn in enumerate(objects.foreground(frames, picture)):
            thick = ndimage.binary_opening(drawn, np.ones((line + 1, line + 1), bool))
            cars = objects.largest_parts(thick, MOST_THINGS)
            offsets = [(np.argwhere(car).mean(axis=0) - own) / scaling for car in cars]
            met = set[str]()
            for number in np.argsort([np.hypot(*offset) for offset in offsets]).tolist():
                ahead, lane = offsets[number][0], round(offsets[number][1] / LANE_WIDTH)
                by_lane = {0: ROLES[1] if ahead > 0 else ROLES[4], -1: ROLES[2], 1: ROLES[3]}
                role = by_lane.get(lane, FARTHER) if met else OWN_CAR
                masks[FARTHER if role in met else role][age] |= cars[number]
                met.add(role)
        roles = enumerate((*ROLES, FARTHER))
        return [Found(role, masks[role], colour) for colour, role in roles if role in masks]
