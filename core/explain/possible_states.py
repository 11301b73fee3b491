"""Keeps the states that the policy is asked about possible.

Mixing a step's values with replacements can put a car off the road, or give a cosine and a sine of
two different angles. Such states are mended before the policy sees them, except in the published
experiment, which is what asking for the uniform background gives.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Result
from butfor.core.attribution.policy import Policy
from butfor.core.explain.causes import CauseSpace
from butfor.core.explain.questions import Question


class Mending:
    def __init__(self, space: CauseSpace, question: Question) -> None:
        self._space, self._apart = space, question.apart
        self._wanted = question.background != "uniform" and question.normalize
        self._wanted &= not question.pooled
        self._held = [f for f, one in enumerate(space.features) if one.name in question.fixed]

    def mended(self, rows: Array) -> Array:
        if not self._wanted:
            return rows
        mended = self._space.made_possible(rows)
        mended[:, self._held] = rows[:, self._held]
        return mended

    def before(self, policy: Policy) -> Policy:
        return lambda rows: policy(self.mended(rows))

    def groups(self, others: Mapping[str, Sequence[str]], fixed: set[str]) -> dict[str, list[str]]:
        """A group for each angle whose cosine and sine are both still free."""
        if self._apart or not self._wanted:
            return {}
        taken, features = fixed.union(*others.values()), self._space.features
        named = {
            name: [features[f].name for f in pair] for name, pair in self._space.angles.items()
        }
        return {name: pair for name, pair in named.items() if not taken & {name, *pair}}

    def as_asked(self, result: Result) -> Result:
        """The result, with the states that the policy really saw in its but-for examples."""
        if not result.counterfactuals:
            return result
        states = self.mended(np.array([example.state for example in result.counterfactuals]))
        examples = (
            replace(old, state=new, changed=tuple(np.flatnonzero(new != result.state).tolist()))
            for old, new in zip(result.counterfactuals, states, strict=True)
        )
        return replace(result, counterfactuals=tuple(examples))
