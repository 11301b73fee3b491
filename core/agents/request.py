"""What the caller knows about an agent before it is loaded, and whether the agent fits that."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from gymnasium import Space, spaces

from butfor.core.agents.agent import Kind, describe_space
from butfor.core.errors import ButforError
from butfor.core.spaces import width


@dataclass(frozen=True)
class Request:
    observation_space: Space[Any] | None = None
    action_space: Space[Any] | None = None
    normalize: Path | Literal[False] | None = None
    kind: Kind | None = None

    @property
    def inputs(self) -> int | None:
        return None if self.observation_space is None else width(self.observation_space)

    @property
    def outputs(self) -> int | None:
        """The number of actions, or of action dimensions when they are continuous."""
        if isinstance(self.action_space, spaces.Discrete):
            return int(self.action_space.n)
        return None if self.action_space is None else width(self.action_space)

    @property
    def continuous(self) -> bool:
        return isinstance(self.action_space, spaces.Box) or self.kind == "continuous"

    def misfit(self, observations: str, actions: str, remedy: str = "") -> ButforError:
        """The error for an agent with these observations and actions, showing both sides."""
        theirs = [
            f"{word} {describe_space(space)}"
            for word, space in [
                ("observations", self.observation_space),
                ("actions", self.action_space),
            ]
            if space is not None
        ]
        return ButforError(
            f"The agent does not fit the environment. The agent has observations {observations} "
            f"and actions {actions}; the environment has {' and '.join(theirs)}. "
            + (remedy or "Choose the environment, and the options, that it was trained with.")
        )
