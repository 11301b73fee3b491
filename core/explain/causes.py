"""Cause spaces: the things that could have caused one decision.

The attribution engine sees only features with numeric values. A cause space says what those
features are at one step, what the agent is shown when they take other values, and how to name
them and point at them. `ObservationColumns` makes a feature of each column of the observation.
"""

from collections.abc import Iterator, Mapping, Sequence

from butfor.core.arrays import Array
from butfor.core.environments.alternatives import Contrast, Edits, alternatives_for
from butfor.core.environments.domain import Domain, Ghost
from butfor.core.environments.narration import narrator_for
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.errors import ButforError
from butfor.core.explain.memory_cause import WithMemory
from butfor.core.explain.space import CauseSpace as CauseSpace
from butfor.core.explain.things import Things
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Box, Region, Step


class ObservationColumns(CauseSpace):
    """The causes are the domain's features, which are columns of the observation."""

    def __init__(self, domain: Domain, step: Step) -> None:
        self._domain, self.step = domain, step
        self.features, self.values, self.groups = domain.features, step.state, domain.groups
        self.absent = domain.absent(step)
        self._alternatives = alternatives_for(domain, step)

    def replacements(self, setup: Setup) -> Array:
        return setup.background

    def shown(self, rows: Array) -> Array:
        return self._domain.observations(rows, self.step.observation)

    def possible(self, rows: Array) -> Array:
        return self._alternatives.possible(rows)

    def why_impossible(self, values: Array) -> str:
        return self._domain.why_impossible(values)

    def label(self, name: str, first: int, *, keep_name: bool) -> tuple[str, int, Region | None]:
        region = self.step.scene.region_of(first)
        # A car changes rows from one step to the next, so its name and colour go with its region.
        owner = region if self._domain.rows_change_owner else None
        if name == self.features[first].name:
            name = self._domain.name(first, self.step.scene)
        elif owner and name in self.angles:
            name = f"{owner.name} heading angle"
        elif owner and not keep_name:
            name = owner.name
        return name, owner.colour if owner else first, region

    def fact(self, feature: int, values: Array) -> tuple[str, str]:
        return self._domain.fact(feature, values, self.step.scene)

    def telling(self, features: tuple[int, ...]) -> Sequence[int]:
        return self._domain.telling(features, self.values)

    def aside(self, said: tuple[int, ...], all_said: tuple[int, ...]) -> str:
        told = narrator_for(self._domain, self.step, of_actions=False)
        return told.aside(told.own(said), told.own(all_said)) if told.own(said[:1]) else ""

    def is_relative(self, feature: int) -> bool:
        return self._domain.is_relative(feature)

    def is_clipped(self, feature: int) -> bool:
        return feature in self._domain.clipped(self.values)

    def ghosts(self, values: Array) -> list[Ghost]:
        return self._alternatives.ghosts(values)

    @property
    def angles(self) -> Mapping[str, tuple[int, int]]:
        return self._alternatives.angles

    def made_possible(self, rows: Array) -> Array:
        return self._alternatives.made_possible(rows)

    def edits(self, features: Sequence[int], visited: Array) -> Iterator[Edits]:
        return self._alternatives.edits(features, visited)

    def in_order(self, rows: Array) -> Array:
        return self._alternatives.in_order(rows)

    def differs(self, rows: Array, actions: Array, usual: int) -> Array:
        return self._alternatives.differs(rows, actions, usual)

    def quantities(self, values: Array) -> list[tuple[int, ...]]:
        return self._alternatives.quantities(values)

    def contrast(self, features: tuple[int, ...], values: Array) -> Contrast | None:
        return self._alternatives.contrast(features, values)


def cause_space(domain: Domain, step: Step, boxes: Sequence[Box] = ()) -> CauseSpace:
    """The possible causes of a step. No agent is needed, so this works in a replay too."""
    if boxes and not isinstance(domain, PictureDomain):
        raise ButforError("A box is a part of a picture, and this agent sees none. Leave it out.")
    pictured = isinstance(domain, PictureDomain) and Things(domain, step, boxes)
    seen = pictured or ObservationColumns(domain, step)
    return seen if step.context.memory is None else WithMemory(seen, step)
