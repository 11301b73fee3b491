"""Every kind of world and of observer. The first that handles an environment is used."""

from collections.abc import Mapping
from typing import Any

from butfor.core.environments.description import Description
from butfor.core.environments.generic import GenericObserver
from butfor.core.environments.observer import Observer
from butfor.core.environments.pictures.observer import PictureObserver
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.world import World
from butfor.core.environments.wrapped.observer import WrappedObserver, bare, describes_wrapped
from butfor.core.families.atari import AtariWorld
from butfor.core.families.blackjack import BlackjackObserver, BlackjackWorld
from butfor.core.families.classic.endings import StandardWorld
from butfor.core.families.highway.observer import KinematicsObserver
from butfor.core.families.highway.pictures import CameraObserver
from butfor.core.families.highway.sensor_observer import SensorObserver
from butfor.core.families.highway.world import HighwayWorld
from butfor.core.families.minigrid.observer import MiniGridObserver
from butfor.core.families.taxi.rules import TaxiObserver, TaxiWorld

WORLDS = HighwayWorld, BlackjackWorld, TaxiWorld, AtariWorld, StandardWorld, World
OBSERVERS = KinematicsObserver, SensorObserver, BlackjackObserver, TaxiObserver, GenericObserver
PICTURE_OBSERVERS = CameraObserver, MiniGridObserver, PictureObserver
DOMAINS = {
    observer.domain_type.kind: observer.domain_type
    for observer in (*OBSERVERS, WrappedObserver, PictureObserver)
}
DOMAINS["classic"] = DOMAINS["generic"]
ALIASES = {name: target for world in WORLDS for name, target in world.aliases.items()}
DEFAULT = "highway"


def simulator_for(
    env: Any,
    description: Description | None,
    warnings: tuple[str, ...],
    reset_options: Mapping[str, Any],
) -> Simulator:
    """A description replaces what butfor knows of the observation, but not of the world."""
    world = next(kind for kind in WORLDS if kind.handles(env.unwrapped))(env, reset_options)
    observer = _observer_for(world, description)
    return Simulator(world, observer, (*warnings, *observer.doubts))


def _observer_for(world: World, description: Description | None) -> Observer:
    if world.byte_rows:
        return next(kind for kind in PICTURE_OBSERVERS if kind.handles(world))(world, description)
    if WrappedObserver.handles(world) and not describes_wrapped(world, description):
        return WrappedObserver(world, _observer_for(bare(world), description))
    if description:
        return GenericObserver(world, description)
    return next(kind for kind in OBSERVERS if kind.handles(world))(world)
