"""What is expected of an agent that is being loaded, and the error for one that does not fit."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gymnasium import Space, spaces

from butfor.core.agents.agent import Agent, Kind, describe_space
from butfor.core.agents.spec import AgentSpec
from butfor.core.arrays import Array
from butfor.core.environments.action_parts import part_sizes
from butfor.core.environments.spaces import width
from butfor.core.errors import ButforError

ACTION_SPACES = (spaces.Discrete, spaces.Box, spaces.MultiDiscrete, spaces.MultiBinary)


class MisfitError(ButforError):
    """The agent is sound, but made for other observations or actions."""


class Played(NamedTuple):
    """One episode of a trial."""

    total: float
    observations: Array


@dataclass(frozen=True)
class Expected:
    """What the user said of the agent, and what is known of its environment, if one was given."""

    observation_space: Space[Any] | None = None
    action_space: Space[Any] | None = None
    spec: AgentSpec = field(default_factory=AgentSpec)
    trial: Callable[[Agent, int], list[Played]] | None = None
    """Plays an agent on a few fixed seeds, for at most so many steps each."""

    @property
    def kind(self) -> Kind | None:
        kind: Kind | None = self.spec.kind
        return kind

    @property
    def inputs(self) -> int | None:
        return None if self.observation_space is None else width(self.observation_space)

    @property
    def parts(self) -> tuple[int, ...]:
        """For an action with several parts, how many values each has."""
        return part_sizes(self.action_space)

    @property
    def outputs(self) -> int | None:
        """The number of actions, or of action dimensions when they are continuous."""
        if isinstance(self.action_space, spaces.Discrete):
            return int(self.action_space.n)
        if self.parts:
            return math.prod(self.parts)
        return None if self.action_space is None else width(self.action_space)

    @property
    def continuous(self) -> bool:
        return isinstance(self.action_space, spaces.Box) or self.kind == "continuous"

    @property
    def score_kind(self) -> Kind | None:
        """The kind asked for, if it is one that gives every action a score."""
        return self.kind if self.kind in ("values", "logits", "probabilities") else None

    def misfit(self, observations: str, actions: str, remedy: str = "") -> MisfitError:
        """An error that sets the agent's observations and actions beside the environment's."""
        theirs = []
        if self.observation_space is not None:
            theirs.append(f"observations {describe_space(self.observation_space)}")
        if self.action_space is not None:
            theirs.append(f"actions {describe_actions(self.action_space)}")
        return MisfitError(
            f"The agent does not fit the environment. The agent has observations {observations} "
            f"and actions {actions}; the environment has {' and '.join(theirs)}. "
            + (remedy or "Choose the environment, and the options, that it was trained with.")
        )


def check_actions(space: Space[Any]) -> None:
    if not isinstance(space, ACTION_SPACES):
        raise ButforError(
            f"The actions are {describe_space(space)}. Only Discrete, Box, MultiDiscrete and "
            "MultiBinary actions can be explained, so wrap the environment to have one of those."
        )
    part_sizes(space)  # refuses too many combinations now, and not at the first step


def describe_actions(space: Space[Any]) -> str:
    if not isinstance(space, spaces.Box):
        return describe_space(space)
    low, high = (" ".join(f"{x:g}" for x in bound.flat) for bound in (space.low, space.high))
    return f"{describe_space(space)} from [{low}] to [{high}]"
