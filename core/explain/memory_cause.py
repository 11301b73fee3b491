"""An agent's memory as one more cause, beside those of the observation.

The feature's value says which memory the agent is given: its own, an empty one, or the n-th of
those that it had at other steps. A memory is always replaced whole, so the agent never gets one
that it could not have formed.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.environments.alternatives import Contrast, Edits
from butfor.core.environments.domain import Ghost
from butfor.core.explain.space import CauseSpace
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Context, Region, Step, Thing

REMEMBERED = "what it saw earlier"
OWN, EMPTY = 0, -1
LISTED_MEMORIES = 200
"""How many other memories go with the uniform background. The visited one uses them all."""
_TRIED_MEMORIES = 24
_COLOUR_AMONG_THINGS = 4


class WithMemory(CauseSpace):
    def __init__(self, seen: CauseSpace, step: Step) -> None:
        self.seen, self.step, self._own = seen, step, len(seen.features)
        taken = any(feature.name == "memory" for feature in seen.features)
        words = {OWN: "its own", EMPTY: "empty"}
        others = range(1, LISTED_MEMORIES + 1)
        memory = Feature("agent's memory" if taken else "memory", others, words=words)
        self.features, self.values = (*seen.features, memory), np.append(seen.values, OWN)
        self.groups, self.absent, self.is_picture = seen.groups, seen.absent, seen.is_picture

    def context(self, rows: Array, setup: Setup) -> Context:
        own, others, codes = self.step.context, setup.contexts.memory, rows[:, -1].astype(int)
        assert setup.agent.memory is not None
        assert others is not None
        memories = others[_order(len(others))[(codes - 1) % len(others)]]
        memories[codes == OWN], memories[codes == EMPTY] = own.memory, setup.agent.memory.initial
        return own._replace(memory=memories)

    def replacements(self, setup: Setup) -> Array:
        return self._paired(self.seen.replacements(setup))

    def background(self, of_seen: dict[str, Any], setup: Setup) -> dict[str, Any]:
        """The engine's background for the observation, with memories added."""
        name, rows = of_seen["background_name"], of_seen.get("background")
        if rows is None:
            count = min(LISTED_MEMORIES, len(setup.visited))
            return {"background_name": f"{name}, and its memories at {count} other steps"}
        if np.ndim(rows) == 1:
            name = f"{name}, with an empty memory"
            return {"background": np.append(rows, EMPTY), "background_name": name}
        few = len(rows) < len(setup.visited)
        name += f", and its memories at {len(rows)} other steps" if few else ", with its memories"
        return {"background": self._paired(rows), "background_name": name}

    def _paired(self, visited: Array) -> Array:
        """Add a column to the visited states: the number of the memory that the agent had there."""
        return np.column_stack([visited, np.argsort(_order(len(visited))) + 1])

    def shown(self, rows: Array) -> Array:
        return self.seen.shown(rows[:, :-1])

    def possible(self, rows: Array) -> Array:
        return self.seen.possible(rows[:, :-1])

    def why_impossible(self, values: Array) -> str:
        return self.seen.why_impossible(values[:-1])

    def label(self, name: str, first: int, *, keep_name: bool) -> tuple[str, int, Region | None]:
        if first == self._own:
            # The things in a picture come and go, so its place among them would not last.
            return name, _COLOUR_AMONG_THINGS if self.is_picture else first, None
        return self.seen.label(name, first, keep_name=keep_name)

    def fact(self, feature: int, values: Array) -> tuple[str, str]:
        if feature != self._own:
            return self.seen.fact(feature, values[:-1])
        if values[-1] == OWN:
            return (REMEMBERED, "") if self.step.index else ("its memory", "still empty")
        return "its memory", "empty" if values[-1] == EMPTY else "that of another step"

    def thing(self, feature: int) -> Thing | None:
        return None if feature == self._own else self.seen.thing(feature)

    def telling(self, features: tuple[int, ...]) -> Sequence[int]:
        seen = self._seen_among(features)
        return [*(self.seen.telling(seen) if seen else ()), *set(features) - set(seen)]

    def aside(self, said: tuple[int, ...], all_said: tuple[int, ...]) -> str:
        return "" if self._own in said else self.seen.aside(said, self._seen_among(all_said))

    def is_relative(self, feature: int) -> bool:
        return feature != self._own and self.seen.is_relative(feature)

    def is_clipped(self, feature: int) -> bool:
        return feature != self._own and self.seen.is_clipped(feature)

    def ghosts(self, values: Array) -> list[Ghost]:
        return self.seen.ghosts(values[:-1])

    @property
    def angles(self) -> Mapping[str, tuple[int, int]]:
        return self.seen.angles

    def made_possible(self, rows: Array) -> Array:
        return np.column_stack([self.seen.made_possible(rows[:, :-1]), rows[:, -1]])

    def edits(self, features: Sequence[int], visited: Array) -> Iterator[Edits]:
        for one in self.seen.edits(self._seen_among(features), visited[:, :-1]):
            states = np.column_stack([one.states, np.full(len(one.states), OWN)])
            yield Edits(one.features, states, one.sizes)
        if self._own in features:
            states = np.tile(self.values.astype(float), (_TRIED_MEMORIES + 1, 1))
            states[:, -1] = EMPTY, *range(1, _TRIED_MEMORIES + 1)
            yield Edits((self._own,), states, np.where(states[:, -1] == EMPTY, 0.9, 1.0))

    def in_order(self, rows: Array) -> Array:
        return np.column_stack([self.seen.in_order(rows[:, :-1]), rows[:, -1]])

    def differs(self, rows: Array, actions: Array, usual: int) -> Array:
        return self.seen.differs(rows[:, :-1], actions, usual)

    def quantities(self, values: Array) -> list[tuple[int, ...]]:
        return self.seen.quantities(values[:-1]) + [(self._own,)] * int(values[-1] != OWN)

    def contrast(self, features: tuple[int, ...], values: Array) -> Contrast | None:
        if features == (self._own,):
            return Contrast(*self.fact(self._own, values))
        return self.seen.contrast(features, values[:-1])

    def _seen_among(self, features: Sequence[int]) -> tuple[int, ...]:
        return tuple(feature for feature in features if feature != self._own)


def _order(count: int) -> Array:
    """A fixed shuffle of the visited steps, so that the first few come from all over the survey."""
    return np.random.default_rng(0).permutation(count)
