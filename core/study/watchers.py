"""Planted agents that each watch one thing in a picture, and a small world for some of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from butfor.core.arrays import Array
from butfor.core.environments.spec import EnvSpec
from butfor.core.families.highway import camera_view as camera
from butfor.core.study.picture_subjects import PONG

_SIDE, _SQUARE = 64, 5
_COLOURS = (230, 40, 40), (40, 200, 40), (60, 90, 240), (240, 220, 60)


class Squares(gymnasium.Env[Array, Any]):
    """Four coloured squares bounce over a speckled floor. butfor is told nothing about them."""

    def __init__(self, render_mode: str | None = None) -> None:
        self.observation_space = spaces.Box(0, 255, (_SIDE, _SIDE, 3), np.uint8)
        self.action_space = spaces.Discrete(3)
        self._floor = np.random.default_rng(0).integers(20, 70, (_SIDE, _SIDE, 3), np.uint8)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, Any]:
        super().reset(seed=seed)
        self._starts = self.np_random.uniform(0, 2 * _SIDE, (len(_COLOURS), 2))
        self._speeds = self.np_random.uniform(1, 4, self._starts.shape)
        self._time = 0
        return self._picture(), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, Any]:
        self._time += 1
        return self._picture(), 0.0, False, self._time >= 100, {}

    def _picture(self) -> Array:
        picture, room = self._floor.copy(), _SIDE - _SQUARE
        corners = abs((self._starts + self._time * self._speeds) % (2 * room) - room).astype(int)
        for (top, left), colour in zip(corners, _COLOURS, strict=True):
            picture[top : top + _SQUARE, left : left + _SQUARE] = colour
        return picture


@dataclass(frozen=True)
class Watcher:
    spec: EnvSpec
    watched: Callable[[Array], Array]
    """For a batch of observations, the pixels of the newest frame that it reads."""
    actions: tuple[int, int, int]
    """With nothing to watch, and with the thing in the first and the second half of the rows."""
    extent: tuple[int, int]
    """The most rows and columns that the watched thing can cover."""
    chance: float
    """Of a step's being explained. Neighbouring steps are much alike."""

    def act(self, observations: Array) -> Array:
        rows = self.watched(np.asarray(observations)).sum(axis=2)
        first, second = (half.sum(axis=1) for half in np.array_split(rows, 2, axis=1))
        return np.take(self.actions, np.where(first + second > 0, 1 + (second > first), 0))


def _coloured(colour: tuple[int, ...], rows: slice = slice(None)) -> Callable[[Array], Array]:
    def watched(images: Array) -> Array:
        mask = np.zeros(images.shape[:3], bool)
        red, green, blue = (images[:, rows, :, c] == value for c, value in enumerate(colour))
        mask[:, rows] = red & green & blue
        return mask

    return watched


def _car_ahead(images: Array) -> Array:
    """The grey of other cars' roofs, in the agent's lane and from 4 to 40 m ahead."""
    mask, lane = np.zeros((len(images), camera.WIDTH, camera.HEIGHT), bool), np.s_[:, 33:105, 19:24]
    mask[lane] = images[:, -1][lane] == 176
    return mask


_SQUARES = EnvSpec(f"{__name__}:Squares")
_ROAD = EnvSpec("highway", {"observation": camera.VIEW})
_COURT, _PADDLE = slice(34, 194), (16, 4)
WATCHERS = {
    ("Squares", "the red square"): Watcher(
        _SQUARES, _coloured(_COLOURS[0]), (0, 1, 2), (5, 5), 0.1
    ),
    ("Highway", "the car ahead"): Watcher(_ROAD, _car_ahead, (1, 4, 4), (13, 9), 1),
    ("Pong", "the ball"): Watcher(PONG, _coloured((236,) * 3, _COURT), (0, 2, 3), (4, 2), 0.05),
    ("Pong", "its own paddle"): Watcher(
        PONG, _coloured((92, 186, 92), _COURT), (0, 3, 2), _PADDLE, 0.05
    ),
    ("Pong", "the other paddle"): Watcher(
        PONG, _coloured((213, 130, 74), _COURT), (0, 2, 3), _PADDLE, 0.05
    ),
}
