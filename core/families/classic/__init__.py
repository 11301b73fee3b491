"""Gymnasium's classic control, LunarLander and grids: a `Game` and perhaps a world for each."""

from butfor.core.families.classic import (
    acrobot,
    cart_pole,
    grids,
    lunar_lander,
    mountain_car,
    parts,
    pendulum,
)

FAMILY = (
    *(acrobot.Acrobot, acrobot.AcrobotWorld, cart_pole.CartPole, cart_pole.CartPoleWorld),
    *(grids.CliffWalking, grids.CliffWorld, grids.GridAlternatives),
    *(grids.FrozenLake, grids.FrozenLakeMaker, grids.FrozenLakeWorld),
    *(lunar_lander.LunarLander, lunar_lander.LunarLanderWorld, pendulum.Pendulum),
    *(mountain_car.MountainCar, mountain_car.MountainCarWorld),
    *(mountain_car.ContinuousMountainCar, mountain_car.ContinuousWorld),
    *(parts.ClassicObserver, parts.ClassicNarrator, parts.ClassicAlternatives),
)
