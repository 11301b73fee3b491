"""MiniGrid."""

from butfor.core.families.minigrid.cells import GridCodes
from butfor.core.families.minigrid.observer import MiniGridMaker, MiniGridObserver, MiniGridWorld

FAMILY = MiniGridMaker, MiniGridWorld, MiniGridObserver, GridCodes
