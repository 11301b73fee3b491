"""Played episodes, and paired comparisons of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from butfor.core.analysis.diagnosis.findings import margin_text, number_text
from butfor.core.analysis.intervals import mean_and_margin
from butfor.core.arrays import Array
from butfor.core.errors import ButforError
from butfor.core.present.reports import Link
from butfor.core.rewards.terms import Amounts, add_to
from butfor.core.steps import Action

Ending = Literal["success", "failure", "unknown", "time-out", "broken"]
"""The first three are ways of terminating. A "broken" episode raised an error."""


class NotChecked(ButforError):
    """An experiment cannot be run, for the reason given."""


@dataclass(eq=False)
class Run:
    seed: int
    actions: list[Action] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    paid: list[Amounts] = field(default_factory=list)
    """Each step's reward, term by term."""
    rows: list[Array] = field(default_factory=list)
    """The observations, one more than the steps. Pictures are not kept."""
    inner: list[list[float]] = field(default_factory=list)
    """At each observation, the values of the attributes that were being followed."""
    ending: Ending = "time-out"
    terminated: bool = False
    succeeded: bool = False
    failed: bool = False
    """Only by a known rule, whereas `ending` may go by the names in the code."""
    sign: str = ""
    """The name in the user's code that says how it ended, such as `crashed`."""
    error: ButforError | None = None
    trace: int = 0

    def __len__(self) -> int:
        return len(self.actions)

    @cached_property
    def total(self) -> float:
        return sum(self.rewards)

    @cached_property
    def terms(self) -> Amounts:
        totals = Amounts()
        for amounts in self.paid:
            add_to(totals, amounts)
        return totals

    def link(self, what: str, step: int | None = None) -> Link:
        return Link(what, self.seed, step, tuple(self.actions))


class Gain(NamedTuple):
    """A mean paired difference, and half the width of its 95% interval."""

    mean: float
    margin: float

    @property
    def clear(self) -> bool:
        """Stricter than the interval, because a diagnosis makes many comparisons."""
        return self.mean > 1.4 * self.margin + 1e-9

    def __str__(self) -> str:
        exact = self.margin < 1e-9
        return number_text(self.mean) + ("" if exact else f" ± {margin_text(self.margin)}")


def mean_of(values: Sequence[float]) -> Gain:
    if len(values) < 2:
        return Gain(float(sum(values)), np.inf)
    return Gain(*mean_and_margin(values))


def gain(
    runs: Sequence[Run], over: Sequence[Run], measure: Callable[[Run], float] = lambda r: r.total
) -> Gain:
    """How much more the runs score than the others, on the seeds that both played to the end."""
    others = {run.seed: run for run in over if not run.error}
    both = (run for run in runs if run.seed in others and not run.error)
    return mean_of([measure(run) - measure(others[run.seed]) for run in both])


def mean_return(runs: Sequence[Run]) -> float:
    totals = [run.total for run in runs if not run.error]
    return float(np.mean(totals)) if totals else -np.inf


def success_rate(runs: Sequence[Run]) -> float:
    return sum(run.succeeded for run in runs) / max(1, len(runs))
