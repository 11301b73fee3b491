"""BipedalWalker and the MuJoCo robots."""

from butfor.core.families.robots.hopper import Hopper, HopperObserver
from butfor.core.families.robots.mujoco import RobotObserver, RobotWorld
from butfor.core.families.robots.walker import BipedalWalker, WalkerObserver, WalkerWorld

FAMILY = (
    BipedalWalker,
    WalkerWorld,
    WalkerObserver,
    Hopper,
    HopperObserver,
    RobotWorld,
    RobotObserver,
)
