"""A running environment, together with the observer that understands it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from butfor.core.environments.description import Description
from butfor.core.environments.making.maker import Guess
from butfor.core.environments.observer import Observer
from butfor.core.environments.pictures.observer import PictureObserver
from butfor.core.environments.plain.observer import PlainObserver
from butfor.core.environments.registry import part_for
from butfor.core.environments.world import World
from butfor.core.environments.wrapped.observer import WrappedObserver, bare, describes_wrapped
from butfor.core.steps import Action


@dataclass(frozen=True)
class Simulator:
    world: World
    observer: Observer
    warnings: tuple[str, ...] = ()
    """Ways in which this differs from the environment that the user named."""
    guesses: tuple[str, ...] = ()
    """Why an agent that was trained elsewhere may not meet its own world here."""

    def reset(self, seed: int) -> None:
        self.world.reset(seed)
        self.observer.follow()

    def step(self, action: Action) -> None:
        self.world.step(action)
        self.observer.follow()


def simulator_for(
    env: Any, description: Description | None, said: Sequence[str], reset_options: Mapping[str, Any]
) -> Simulator:
    """A description replaces what butfor knows of the observation, but not of the world."""
    world = part_for(World, env.unwrapped)(env, reset_options)
    observer = _observer_for(world, description)
    guesses = tuple(one for one in said if isinstance(one, Guess))
    warnings = *(one for one in said if one not in guesses), *observer.doubts
    return Simulator(world, observer, warnings, guesses)


def _observer_for(world: World, description: Description | None) -> Observer:
    if world.byte_rows:
        return part_for(PictureObserver, world)(world, description)
    if WrappedObserver.handles(world) and not describes_wrapped(world, description):
        return WrappedObserver(world, _observer_for(bare(world), description))
    if description:
        return PlainObserver(world, description)
    return part_for(Observer, world, PlainObserver)(world)
