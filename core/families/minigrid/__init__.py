"""MiniGrid."""

from butfor.core.families.minigrid.cells import GridCodes
from butfor.core.families.minigrid.observer import MiniGridMaker, MiniGridObserver, MiniGridWorld
from butfor.core.families.minigrid.wrappers import OldPackage, PictureAlone

FAMILY = MiniGridMaker, MiniGridWorld, MiniGridObserver, GridCodes, PictureAlone, OldPackage
