"""What a family may add to the making and copying of its environments."""

import copy
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from butfor.core.environments.options import check_switches, nested


class Guess(str):
    """Says that butfor had to guess at the world, so that only a built-in agent can play in it."""


class Maker:
    """The plain one hands options to `gymnasium.make`, and copies with `deepcopy`."""

    @classmethod
    def handles(cls, creator: Any) -> bool:
        """Whether it knows the class, or the function, that makes the unwrapped environment."""
        return True

    def keywords(
        self, spec: Any, creator: Any, options: dict[str, Any], said: list[str]
    ) -> tuple[Any, dict[str, Any]]:
        """The spec and the keywords for `gymnasium.make`, from the options as they were typed."""
        parameters = inspect.signature(creator).parameters
        check_switches(options, {key: one.default for key, one in parameters.items()})
        return spec, nested(options)

    def before_wrappers(self, base: Any, paths: Sequence[str], options: Mapping[str, Any]) -> None:
        """Adjust the unwrapped environment to the wrappers that are about to go round it."""

    def settled(self, env: Any) -> Any:
        """The wrapped environment, less anything that butfor cannot play."""
        return env

    def copied(self, base: Any, copies: dict[int, Any]) -> Any:
        """A deep copy of the unwrapped environment. `copies` is `deepcopy`'s memo."""
        return copy.deepcopy(base, copies)


class AgentView:
    """Options that one of a family's agents needs, in order to see what it was trained on."""

    @classmethod
    def handles(cls, name: str) -> bool:
        """Whether it knows the environment with this name."""
        return True

    def added(self, agent: Any, options: Mapping[str, Any]) -> Mapping[str, Any]:
        return options
