"""What butfor knows about a running environment's observation."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.environments.world import World
from butfor.core.steps import Scene, Step


class Observer:
    """Links the numbers in an observation to things in the world, to draw them and edit them."""

    domain_type: ClassVar[type[Domain]] = Domain
    needs_whole_survey: ClassVar[bool] = False
    """Whether its steps would be wrong for good if the domain came from a few states."""

    doubts: tuple[str, ...] = ()
    """Ways in which it may have misread the user's description."""

    def __init__(self, world: World) -> None:
        self.world = world

    @classmethod
    def handles(cls, world: World) -> bool:
        """Whether this class understands the observations that the agent gets in `world`."""
        raise NotImplementedError

    def domain(self, visited: Array) -> Domain:
        """The domain, with any missing ranges taken from the `visited` observations."""
        raise NotImplementedError

    def scene(self) -> Scene:
        """Draw the world as it is now."""
        raise NotImplementedError

    def look(self, domain: Domain, step: Step) -> Step:
        """The step that was just decided, with whatever things are in its observation."""
        return step

    def put(self, domain: Domain, state: Array) -> bool:
        """Bring the world into a state. Returns False if that cannot be done."""
        raise NotImplementedError

    def stage(self, domain: Domain, state: Array) -> bool:
        """Like `put`, but only for drawing: whatever the state does not describe is removed."""
        return self.put(domain, state)

    def agents(self) -> dict[str, Callable[[], Any]]:
        """A function that makes each of the family's own agents, by name. The first is the default.

        With none, a world that has a transition table gets an optimal agent.
        """
        return {}

    def bundled_visits(self, agent: str) -> Array | None:
        """The visited observations that come with one of those agents, if they fit this world."""
        return None

    def many_at_once(self, episodes: int, seed: int) -> Any:
        """A quick array copy of so many episodes of this world, or None if the family has none.

        It has `observe()`, `step(actions)`, whose first result is who failed, and `episode_steps`.
        """
        return None

    def follow(self) -> None:
        """Called after each reset and step, to keep track of things that move."""

    def motion(self, frames: int) -> Iterator[Scene]:
        """Scenes from within the last step, so that it can be shown as `frames` frames."""
        return iter(())
