"""The interface of a cause space: the things that the engine may replace at one step.

They are the observation's columns (`causes.py`), the things in a picture (`things.py`), the
agent's memory beside either (`memory_cause.py`), or the rules of the world (`world_causes.py`).
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.environments.alternatives import Contrast, Edits, round_edits
from butfor.core.environments.domain import Ghost
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Context, Draw, Region, Step, Thing


class CauseSpace(ABC):
    """The possible causes of one step. Methods take a feature by its position in `features`."""

    step: Step
    features: tuple[Feature, ...]
    values: Array
    """The value that each feature really had."""
    groups: Mapping[str, tuple[int, ...]]
    """Features that describe one thing, by that thing's name."""
    absent: tuple[int, ...] = ()
    """Features of things that are not there, and so cannot be causes."""
    is_picture = False
    """Whether the agent is shown a picture, whose things are the causes."""
    slow_rows = 0
    """If each row is slow to answer, how many to ask about at once. The answers are then kept."""

    @abstractmethod
    def replacements(self, setup: Setup) -> Array:
        """Rows of values that the features had at other steps of this agent's play."""

    @abstractmethod
    def shown(self, rows: Array) -> Array:
        """What the agent is given for each row of values."""

    @abstractmethod
    def why_impossible(self, values: Array) -> str:
        """Why the values that the user typed cannot occur, or "" if they can."""

    @abstractmethod
    def label(self, name: str, first: int, *, keep_name: bool) -> tuple[str, int, Region | None]:
        """The name, colour and region of the player `name`, whose first feature is `first`.

        `keep_name` is for groups that the user named.
        """

    @abstractmethod
    def fact(self, feature: int, values: Array) -> tuple[str, str]:
        """A subject and what is true of it: ("car B", "18 m ahead")."""

    def context(self, rows: Array, setup: Setup) -> Context:
        """The memory and mask that go with what is `shown`."""
        return self.step.context

    def possible(self, rows: Array) -> Array:
        """Which rows of values the agent could really meet."""
        return np.ones(len(rows), bool)

    def scores(self, rows: Array, setup: Setup, draw: Draw) -> Array:
        """The agent's score for every action, for each row of values."""
        return setup.agent.scores(self.shown(rows), self.context(rows, setup), draw)

    def value(self, rows: Array, setup: Setup) -> Array:
        """The agent's value estimate for each row of values."""
        return setup.agent.value(self.shown(rows), self.context(rows, setup))

    def listed_values_in_words(self) -> str:
        return "values spread evenly over each feature's range"

    def replacements_in_words(self, count: int) -> str:
        return f"{count:,} state{'s' * (count > 1)} that this agent visited"

    def thing(self, feature: int) -> Thing | None:
        """The part of a picture that a feature stands for, if it stands for one."""
        return None

    def telling(self, features: tuple[int, ...]) -> Sequence[int]:
        """The features of a group that a sentence should mention."""
        return features

    def aside(self, said: tuple[int, ...], all_said: tuple[int, ...]) -> str:
        """Words to put in brackets after the features `said`, such as where a car is.

        `all_said` is every feature in the sentence.
        """
        return ""

    def is_relative(self, feature: int) -> bool:
        """Whether its fact is a difference from the agent's own value, such as "2 m/s slower"."""
        return False

    def is_clipped(self, feature: int) -> bool:
        """Whether its true value lies beyond what the agent can see."""
        return False

    def ghosts(self, values: Array) -> list[Ghost]:
        """How the step's frame would differ with these values."""
        return []

    @property
    def angles(self) -> Mapping[str, tuple[int, int]]:
        """The cosine and sine of each angle, by the angle's name."""
        return {}

    def made_possible(self, rows: Array) -> Array:
        """Mend rows that mix the real values with replacements, changing as little as possible."""
        return rows

    def edits(self, features: Sequence[int], visited: Array) -> Iterator[Edits]:
        """The changes to these features that a person would try."""
        return (round_edits(self.features[f], f, self.values, visited[:, f]) for f in features)

    def in_order(self, rows: Array) -> Array:
        """Edited rows, with their values where the environment would put them."""
        return rows

    def differs(self, rows: Array, actions: Array, usual: int) -> Array:
        """Whether each row's action would do something there that `usual` would not."""
        differs: Array = actions != usual
        return differs

    def quantities(self, values: Array) -> list[tuple[int, ...]]:
        """The features of each quantity that a person would say is different in `values`."""
        return [(feature,) for feature in np.flatnonzero(values != self.values).tolist()]

    def contrast(self, features: tuple[int, ...], values: Array) -> Contrast | None:
        """Words for a changed quantity, or None if its facts say it well enough."""
        return None
