"""The world's rules as the causes of a solved agent's action: its rewards, discount and luck.

The policy is "solve the world again with these rules, and act in this state". The rules come after
the state's own features, which are all held as they are.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.attribution.wording import listed
from butfor.core.environments.alternatives import Contrast, Edits
from butfor.core.environments.domain import Domain
from butfor.core.errors import ButforError
from butfor.core.explain.causes import cause_space
from butfor.core.explain.questions import Explanation, Question
from butfor.core.explain.rule_names import CERTAINTY, DISCOUNT, LUCK, OTHERS, SLIPPING
from butfor.core.explain.space import CauseSpace
from butfor.core.explain.things import GONE
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Draw, Region, Step

if TYPE_CHECKING:  # it loads Gymnasium, which replay must not
    from butfor.core.explain.other_rules import OtherRules

# The changes that a but-for example tries, with the smallest first.
_WEIGHTS = 0.5, 2, 0.25, 4, 0.1, 10, 0
_EDITS = {DISCOUNT: (0.9, 0.8, 0.5), SLIPPING: (0, 0.5), LUCK: (0, 0.5), CERTAINTY: (0.9, 0.7)}
_SUBJECTS = {
    SLIPPING: "the slipping",
    LUCK: "the luck in its outcomes",
    CERTAINTY: "the certainty of its actions",
    OTHERS: "the other rewards",
}
_TRIED = {
    SLIPPING: "half the slipping or none",
    LUCK: "half or all of the outcomes made the likeliest",
    CERTAINTY: "10% or 30% of the actions made random",
}


class WorldCauses(CauseSpace):
    slow_rows = 4096

    def __init__(self, domain: Domain, step: Step, rules: Sequence[Feature], values: Array) -> None:
        self.step, self._first = step, len(domain.features)
        self.features, self.values = (*domain.features, *rules), np.r_[step.state, values]
        self.groups, self.absent = {}, tuple(range(self._first))

    @classmethod
    def of(cls, setup: Setup, step: Step) -> Self:
        rules = rules_of(setup)
        return cls(setup.domain, step, rules.features, rules.values)

    def scores(self, rows: Array, setup: Setup, draw: Draw) -> Array:
        values = rules_of(setup).action_values(self.step.observation, rows[:, self._first :])
        return setup.agent.under_mask(values, self.shown(rows), self.step.context)

    def value(self, rows: Array, setup: Setup) -> Array:
        best: Array = self.scores(rows, setup, self.step.draw).max(axis=1)
        return best

    def replacements(self, setup: Setup) -> Array:
        return self.values[None]  # the rules are the same at every step

    def listed_values_in_words(self) -> str:
        discounts = listed((f"{value:g}" for value in self.features[-2].values), "or")
        return (
            "other rules, solving the agent again for each: a reward at 0, a quarter or 4 times "
            f"its size; a discount of {discounts}; {_TRIED[self.features[-1].name]}"
        )

    def shown(self, rows: Array) -> Array:
        return np.tile(self.step.observation, (len(rows), 1))

    def why_impossible(self, values: Array) -> str:
        return "the world's rules have no baseline"

    def label(self, name: str, first: int, *, keep_name: bool) -> tuple[str, int, Region | None]:
        return name, first, None

    def fact(self, feature: int, values: Array) -> tuple[str, str]:
        name, value = self.features[feature].name, values[feature]
        if name in _SUBJECTS:
            return _SUBJECTS[name], ""
        if name == DISCOUNT:
            return f"the discount of {value:g}", ""
        is_unnamed = name.endswith(f" {value:g}")
        return f"the reward of {_signed(value)}" + f" ({name})" * (not is_unnamed), ""

    def edits(self, features: Sequence[int], visited: Array) -> Iterator[Edits]:
        for feature in features:
            name, real = self.features[feature].name, self.values[feature]
            tried = _EDITS.get(name) or [real * weight + 0 for weight in _WEIGHTS]
            states = np.tile(self.values, (len(tried), 1))
            states[:, feature] = tried
            yield Edits((feature,), states, np.linspace(0.5, 1, len(tried)))

    def contrast(self, features: tuple[int, ...], values: Array) -> Contrast | None:
        name, then = self.features[features[0]].name, values[features[0]]
        subject = self.fact(features[0], self.values)[0]
        if name == DISCOUNT:
            return Contrast("the discount", f"{then:g}", f"{self.values[features[0]]:g}")
        if name == CERTAINTY:
            return Contrast(f"{1 - then:.0%} of its actions", "swapped for random ones")
        if name == LUCK:
            return Contrast("half of the outcomes" if then else "every outcome", "the likeliest")
        if not values[values != self.values].any():
            return Contrast(subject, GONE)
        if name == SLIPPING:
            return Contrast(subject, "half as likely" if then else "absent")
        return Contrast(subject, f"{then:g} times as large" if name == OTHERS else _signed(then))


def _signed(amount: float) -> str:
    return f"{amount:+g}".replace("-", "−") if amount else "0"


def rules_of(setup: Setup) -> "OtherRules":
    from butfor.core.explain.other_rules import other_rules

    if setup.agent.solved is None:
        remedy = " The built-in agent optimal is one." * ("optimal" in setup.built_in_agents)
        raise ButforError(
            "The world's rules can be causes only for an agent that butfor solves from a "
            f"transition table. It cannot tell what {setup.agent.name} would do under other "
            f"rules, short of training it again.{remedy}"
        )
    return other_rules(setup.agent.solved)


def asked_space(setup: Setup, step: Step, question: Question) -> CauseSpace:
    """The causes that a question is about."""
    if question.causes == "world":
        return WorldCauses.of(setup, step)
    return cause_space(setup.domain, step, question.boxes)


def explained_space(domain: Domain, step: Step, explanation: Explanation) -> CauseSpace:
    """The causes that an explanation is about. It needs no agent, so it works in a replay."""
    if explanation.question.causes == "world":
        result, first = explanation.result, len(domain.features)
        return WorldCauses(domain, step, result.features[first:], result.state[first:])
    return cause_space(domain, step, explanation.question.boxes)
