"""Draws the camera's view of many roads of `Traffic` at once, as highway-env would draw each."""

from functools import cache

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.rendering import start_sdl
from butfor.core.families.highway.camera_view import CENTRE, HEIGHT, PIXELS_A_METRE, VIEW, WIDTH
from butfor.core.families.highway.training.traffic import LANE_WIDTH, LANES, Traffic

ROAD, PAINT = 99, 254
_STRIPE_SPACING, _STRIPE_LENGTH = 4.33, 3.0
_REACH = 8
"""A car's pixels are within this many of its centre."""
_HEADINGS = np.radians(np.arange(-40, 40, 0.25) + 0.125)


def frames(traffic: Traffic) -> Array:
    """The newest frame of each road: roads x `WIDTH` x `HEIGHT`, as bytes."""
    margin, roads = 2 * _REACH, np.arange(len(traffic.x))
    canvas = np.full((len(roads), WIDTH + 2 * margin, HEIGHT + 2 * margin), ROAD, np.uint8)
    view = canvas[:, margin:-margin, margin:-margin]
    left = traffic.x[:, :1].astype(float) - CENTRE[0] * WIDTH / PIXELS_A_METRE
    top = traffic.y[:, :1].astype(float) - CENTRE[1] * HEIGHT / PIXELS_A_METRE

    along = (left + np.arange(1, WIDTH + 1) / PIXELS_A_METRE) % _STRIPE_SPACING
    stripes = np.where(along <= _STRIPE_LENGTH + 1 / PIXELS_A_METRE, PAINT, ROAD)
    for line in range(LANES + 1):
        row = _pixel((line - 0.5) * LANE_WIDTH - top[:, 0]).clip(-margin, HEIGHT + margin - 1)
        canvas[roads, margin:-margin, margin + row] = stripes if 0 < line < LANES else PAINT

    x, y = _pixel(traffic.x - left), _pixel(traffic.y - top)
    near = (x > -_REACH) & (x < WIDTH + _REACH) & (y > -_REACH) & (y < HEIGHT + _REACH)
    road, car = near.nonzero()
    heading = np.searchsorted((_HEADINGS[1:] + _HEADINGS[:-1]) / 2, traffic.heading[road, car])
    sprites = _sprites()[np.sign(car), heading]
    which, across, down = sprites.nonzero()
    corner_x, corner_y = x[road, car] + _REACH, y[road, car] + _REACH
    canvas[road[which], corner_x[which] + across, corner_y[which] + down] = sprites[sprites > 0]
    return view


def _pixel(metres: Array) -> Array:
    return (metres * PIXELS_A_METRE).astype(int)


@cache
def _sprites() -> Array:
    """The agent's car and any other, drawn by highway-env at each heading. 0 is transparent."""
    start_sdl()
    import pygame
    from highway_env.road.graphics import WorldSurface
    from highway_env.vehicle.controller import ControlledVehicle
    from highway_env.vehicle.graphics import VehicleGraphics

    size = (4 * _REACH, 4 * _REACH)  # near an edge, pygame would round the other way
    surface = WorldSurface(size, 0, pygame.Surface(size))
    surface.scaling = PIXELS_A_METRE
    car = ControlledVehicle(None, [2 * _REACH / PIXELS_A_METRE] * 2)
    sprites = np.zeros((2, len(_HEADINGS), *size), np.uint8)
    for kind, car.color in enumerate((VehicleGraphics.EGO_COLOR, VehicleGraphics.BLUE)):
        for index, car.heading in enumerate(_HEADINGS):
            surface.fill(0)
            VehicleGraphics.display(car, surface, offscreen=True)
            sprites[kind, index] = pygame.surfarray.array3d(surface) @ VIEW["weights"]
    return sprites[..., _REACH:-_REACH, _REACH:-_REACH].copy()
