"""CarRacing, whose picture scrolls and so has no separate objects."""

from collections.abc import Sequence

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.pictures.finding import tiles
from butfor.core.environments.pictures.observer import PictureObserver
from butfor.core.environments.pictures.picture import Finder, Found, Picture, Places
from butfor.core.environments.registry import is_a
from butfor.core.environments.world import World

_DASHBOARD = 0.875  # where it begins, as a share of the height


class RacingObserver(PictureObserver):
    @classmethod
    def handles(cls, world: World) -> bool:
        return is_a(world.base, "CarRacing", "gymnasium.") and super().handles(world)

    def action_names(self) -> Sequence[str]:
        if hasattr(self.world.base.action_space, "low"):
            return "Steer", "Gas", "Brake"
        return "Coast", "Steer right", "Steer left", "Gas", "Brake"

    def finder_for(self, picture: Picture) -> str:
        return Track.name if picture.is_frame else super().finder_for(picture)


class Track(Finder):
    name = "racing"

    def find(self, picture: Picture, frames: Array, last: Places) -> list[Found]:
        mask = np.zeros(frames.shape[:3], bool)
        mask[:, round(_DASHBOARD * frames.shape[1]) :] = True
        above = tiles(picture, frames, _DASHBOARD)
        return [*above, Found("the dashboard", mask, len(above))]


FAMILY = RacingObserver, Track
