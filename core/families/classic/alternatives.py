"""Where the classic environments' episodes end, and how their other states are drawn."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.alternatives import Alternatives, Contrast
from butfor.core.environments.domain import Ghost
from butfor.core.environments.outlines import block, centre, disc, motions, outlined, person, rod
from butfor.core.families.classic.contrasts import compared
from butfor.core.families.classic.words import DEGREES

Parts = dict[str, list[Array]]
Motions = dict[int, tuple[complex, complex]]


def scaled(*scales: float) -> dict[int, tuple[float, float]]:
    return {feature: (scale, 0.0) for feature, scale in enumerate(scales)}


class Classic(Alternatives):
    def contrast(self, features: tuple[int, ...], state: Array) -> Contrast | None:
        subject, then = self.domain.fact(features[0], state, self.step.scene)
        now = self.domain.fact(features[0], self.step.state, self.step.scene)[1]
        return compared(subject, then, now)


class _Figure(Classic, ABC):
    """A ghost is each part that moved. A changed speed is an arrow."""

    true_ranges = True

    def possible(self, states: Array) -> Array:
        return super().possible(states) & self.going(states)

    def going(self, states: Array) -> Array:
        """Whether the episode goes on in each state."""
        return np.ones(len(states), bool)

    @abstractmethod
    def draw(self, state: Array, width: int, height: int) -> tuple[Parts, Motions]:
        """Each region's polygons, and for each speed where it acts and which way is positive."""

    def ghosts(self, state: Array) -> list[Ghost]:
        scene, real, ghosts = self.step.scene, self.step.state, []
        if not (scene.regions and scene.picture):
            return []
        before, _ = self.draw(real, *scene.size)
        parts, speeds = self.draw(state, *scene.size)
        for region in scene.regions:
            changed = [feature for feature in region.features if state[feature] != real[feature]]
            polygons = parts.get(region.name, [])
            if stays := all(map(np.array_equal, polygons, before.get(region.name, []))):
                polygons = []
            solid = list[Array]()
            for feature in (f for f in changed if f in speeds):
                imagined, actual = motions(*speeds[feature], real[feature], state[feature])
                polygons, solid = polygons + imagined, solid + actual
            if polygons:
                ghosts.append(outlined(region, polygons, stays, solid))
            elif changed and not ghosts:
                ghosts.append(Ghost(region, region.box))
        return ghosts


class CartPole(_Figure):
    spoken: ClassVar = scaled(1, 1, DEGREES, DEGREES)

    def going(self, states: Array) -> Array:
        going: Array = (abs(states[:, 0]) < 2.4) & (abs(states[:, 2]) < np.radians(12))
        return going

    def draw(self, state: Array, width: int, height: int) -> tuple[Parts, Motions]:
        scale, up = width / 4.8, -1j * np.exp(1j * state[2])
        cart = complex(width / 2 + state[0] * scale, height - 100)
        axle = cart - 7.5j
        tip = axle + (scale - 5) * up
        parts = {"cart": [block(cart, 50, 30)], "pole": [rod(axle - 5 * up, tip, 10)]}
        return parts, {1: (cart - 30j, 1), 3: (tip, 1j * up)}


class MountainCar(_Figure):
    spoken: ClassVar = {0: (1, -np.pi / 6)}

    def going(self, states: Array) -> Array:
        going: Array = states[:, 0] < (0.45 if self.domain.action_range else 0.5)
        return going

    def draw(self, state: Array, width: int, height: int) -> tuple[Parts, Motions]:
        scale, along = width / 1.8, np.exp(-1j * np.cos(3 * state[0]))
        ground = height - (np.sin(3 * state[0]) * 0.45 + 0.55) * scale
        axles = complex((state[0] + 1.2) * scale, ground - 10)
        car = [block(-10j, 40, 20), disc(-10, 8), disc(10, 8)]
        above = axles - 45j * along
        return {"car": [axles + part * along for part in car]}, {1: (above, along)}


class Acrobot(_Figure):
    spoken: ClassVar = scaled(1, 1, 1, 1, DEGREES, DEGREES)

    def going(self, states: Array) -> Array:
        upper, lower = np.arctan2(states[:, [1, 3]], states[:, [0, 2]]).T
        going: Array = -np.cos(upper) - np.cos(upper + lower) <= 1
        return going

    def draw(self, state: Array, width: int, height: int) -> tuple[Parts, Motions]:
        angles = np.cumsum(np.arctan2(state[[1, 3]], state[[0, 2]]))
        upper, lower = 1j * np.exp(-1j * angles) * width / 4.4
        top = complex(width, height) / 2
        elbow, tip, thick = top + upper, top + upper + lower, width / 22
        parts = {"upper link": [rod(top, elbow, thick)], "lower link": [rod(elbow, tip, thick)]}
        return parts, {4: ((top + elbow) / 2, -1j * upper), 5: (tip, -1j * lower)}


class Pendulum(_Figure):
    spoken: ClassVar = scaled(1, 1, DEGREES)

    def draw(self, state: Array, width: int, height: int) -> tuple[Parts, Motions]:
        pivot, arm = complex(width, height) / 2, -complex(state[1], state[0]) * width / 4.4
        parts = {"pendulum": [rod(pivot, pivot + (arm or 1), width / 22)]}
        return parts, {2: (pivot + arm, -1j * (arm or 1))}


class LunarLander(_Figure):
    spoken: ClassVar = scaled(10, 20 / 3, 5, 7.5, DEGREES, 2.5 * DEGREES)
    _BODY = np.array([-14 - 17j, -17, -17 + 10j, 17 + 10j, 17, 14 - 17j])
    _PAD, _HIGHEST_HILL, _LEG = 0.2, 0.55, 0.1

    def made_possible(self, states: Array) -> Array:
        """No leg is on the ground when the lander is far above it."""
        x, y = states[:, :2].T
        aloft = y > np.where(abs(x) <= self._PAD, self._LEG, self._HIGHEST_HILL + self._LEG)
        aloft &= (states != self.step.state)[:, [0, 1, 6, 7]].any(axis=1)
        return np.hstack([states[:, :6], np.where(aloft[:, None], 0, states[:, 6:])])

    def going(self, states: Array) -> Array:
        """The hills are not observed, so a lander is moved only to where there can be none."""
        (x, y), real = states[:, :2].T, self.step.state
        stays = x == real[0]
        clear = (y > self._HIGHEST_HILL) | (stays & (y >= real[1]))
        clear |= (abs(x) <= self._PAD) & (y > 0.02)
        # A leg touches only where the lander really is, and only close to the ground.
        low = real[1] < 0.05 or real[6:].any()
        unmoved = stays & (y == real[1]) & (states[:, 4] == real[4])
        legs = ~states[:, 6:].any(axis=1) | (unmoved & low)
        going: Array = (abs(x) < 1) & clear & legs
        return going

    def draw(self, state: Array, width: int, height: int) -> tuple[Parts, Motions]:
        middle = complex((1 + state[0]) * width / 2, height * (0.75 - state[1] / 2) - 18)
        turn = np.exp(-1j * state[4])
        shapes = [self._BODY, rod(-15 + 8j, -25 + 22j, 4), rod(15 + 8j, 25 + 22j, 4)]
        speeds = {
            2: (middle - 50j, 1),
            3: (middle + 62, -1j),
            5: (middle - 50j * turn, -turn),
        }
        return {"position": [middle + shape * turn for shape in shapes]}, speeds


class Grid(Alternatives):
    def ghosts(self, state: Array) -> list[Ghost]:
        ghosts = []
        for region in self.step.scene.regions[:1]:
            left, top, right, bottom = region.box
            down, across = (state - self.step.state) * (bottom - top, right - left)
            middle = centre(region.box) + complex(across, down)
            ghosts.append(outlined(region, person(middle, 0.8 * (bottom - top))))
        return ghosts


_KINDS = CartPole, MountainCar, Acrobot, Pendulum, LunarLander, Grid
BY_NAME: dict[str, type[Alternatives]] = {kind.__name__: kind for kind in _KINDS}
