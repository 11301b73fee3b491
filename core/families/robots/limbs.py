"""The other states of BipedalWalker and Hopper, and how a changed joint is drawn."""

from typing import ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Ghost
from butfor.core.environments.outlines import centre, motions, outlined, rod
from butfor.core.families.classic.alternatives import Classic, scaled
from butfor.core.families.classic.words import DEGREES


class _Limbed(Classic):
    """A changed angle moves the limb beyond its joint. A changed speed is an arrow at its end."""

    limbs: ClassVar[dict[tuple[int, int], tuple[str, ...]]]
    """By a joint's angle and speed: that joint, and the points beyond it."""
    travel: ClassVar[dict[int, complex]]
    """The way on the frame that each of the body's own speeds points."""

    def points(self) -> dict[str, complex]:
        return {region.name: centre(region.box) for region in self.step.scene.regions}

    def ghosts(self, state: Array) -> list[Ghost]:
        real, ghosts = self.step.state, []
        for feature in np.flatnonzero(state != real).tolist():
            if not (region := self.step.scene.region_of(feature)):
                continue
            ghost, speeds = Ghost(region, region.box), (real[feature], state[feature])
            if way := self.travel.get(feature):
                imagined, actual = motions(centre(region.box), way, *speeds)
                ghost = outlined(region, imagined, stays=True, solid=actual)
            for (angle, speed), names in self.limbs.items():
                limb = np.array([self.points()[name] for name in names])
                if feature == angle:
                    limb = limb[0] + (limb - limb[0]) * np.exp(1j * (speeds[0] - speeds[1]))
                    rods = [rod(limb[n], limb[n + 1], 7) for n in range(len(limb) - 1)]
                    ghost = outlined(region, rods, stays=True)
                elif feature == speed:
                    imagined, actual = motions(limb[1], -1j * (limb[1] - limb[0]), *speeds)
                    ghost = outlined(region, imagined, stays=True, solid=actual)
            ghosts.append(ghost)
        return ghosts


class BipedalWalker(_Limbed):
    _LEG = DEGREES, 4 * DEGREES, DEGREES, 6 * DEGREES, 1
    spoken: ClassVar = {
        **scaled(DEGREES, 25 * DEGREES, 25 / 3, 12.5, *_LEG, *_LEG, *[16 / 3] * 10),
        **dict.fromkeys((6, 11), (DEGREES, 1)),
    }
    limbs: ClassVar = {
        (4, 5): ("light hip", "light knee", "light foot"),
        (6, 7): ("light knee", "light foot"),
        (9, 10): ("dark hip", "dark knee", "dark foot"),
        (11, 12): ("dark knee", "dark foot"),
    }
    travel: ClassVar = {2: 1, 3: -1j}


class Hopper(_Limbed):
    spoken: ClassVar = scaled(1, *[DEGREES] * 4, 1, 1, *[DEGREES] * 4)
    limbs: ClassVar = {
        (2, 8): ("hip", "knee", "ankle", "toe"),
        (3, 9): ("knee", "ankle", "toe"),
        (4, 10): ("ankle", "toe"),
    }
    travel: ClassVar = {5: 1, 6: -1j}

    def possible(self, states: Array) -> Array:
        upright: Array = (states[:, 0] > 0.7) & (abs(states[:, 1]) < 0.2)
        return super().possible(states) & upright

    def points(self) -> dict[str, complex]:
        """The foot is about half as long as the shin, and square to it when the ankle is at 0."""
        points = super().points()
        foot = -0.52j * (points["ankle"] - points["knee"]) * np.exp(-1j * self.step.state[4])
        return points | {"toe": points["ankle"] + foot}


LIMBED: dict[str, type[Classic]] = {"BipedalWalker": BipedalWalker, "Hopper": Hopper}
