"""What can be asked about a step, how long to work on it, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Counterfactual, Result
from butfor.core.attribution.budget import Budget as Budget
from butfor.core.environments.domain import Domain
from butfor.core.environments.parsing import find_action, find_name
from butfor.core.errors import ButforError
from butfor.core.steps import Action, Box, Step

BACKGROUNDS = ("visited", "uniform", "baseline")
CAUSES = ("state", "world")
TARGETS = ("action", "value", "margin")


@dataclass(frozen=True)
class Question:
    """Everything that changes what the scores mean. Empty fields take the set-up's defaults."""

    background: str = ""
    baseline: tuple[float, ...] = ()
    grouped: bool = False
    groups: tuple[tuple[str, tuple[str, ...]], ...] = ()
    fixed: tuple[str, ...] = ()
    target: str = "action"
    pair: tuple[int, ...] = ()
    """The two actions whose margin is explained. If empty, the best two."""
    methods: tuple[str, ...] = ()
    max_witness: int | None = None
    smallest_only: bool = False
    normalize: bool = True
    pooled: bool = False
    temperature: float | None = None
    sharpness: float | None = None
    exact: bool | None = None
    seed: int = 0
    dimension: int | None = None
    """Explain only this one of several continuous actions, or this part of an action."""
    apart: bool = False
    """Whether an angle's cosine and sine get a score each, instead of one together."""
    boxes: tuple[Box, ...] = ()
    """The user's own things, in the columns and rows of the observation's first picture."""
    causes: str = "state"
    """What is replaced: the features of the state, or the rules of a solved agent's world."""


LIVE = Budget(samples=50_000, seconds=2.5, settle=3)  # the paused step
OFFLINE = Budget(samples=2000)  # no time limit, so the same seed gives the same numbers
QUICK = Budget(samples=256, seconds=0.15)  # each step during play
OVERVIEW = Budget(samples=512, seconds=0.5)  # each of many steps or states


@dataclass(frozen=True, eq=False)
class Point:
    """The sampler's estimates at one sample count."""

    samples: int
    scores: Mapping[str, Array]
    stderr: Mapping[str, Array]


@dataclass(frozen=True)
class Reach:
    """Where a feature's value lies in the agent's play, and how far it can go before it matters."""

    feature: int
    level: int | None
    """-1 in the lowest third of the visited values, 1 in the highest, and 0 between.

    None for a switch or a category.
    """
    switches: tuple[tuple[float, Action], ...]
    """On either side, the nearest value that was seen to change the action, and that action."""


@dataclass(frozen=True, eq=False)
class Explanation:
    """A question, its result so far, and the estimates that led there."""

    question: Question
    result: Result
    history: tuple[Point, ...] = ()
    """If the result is exact, these are the sampler's estimates of the same scores."""
    budget: Budget = field(default_factory=Budget)
    finished: bool = False
    thin: int = 0
    """The number of visited states, if not all had been collected yet. Otherwise 0."""
    examples: tuple[Counterfactual, ...] | None = None
    """The but-for examples that are worth quoting, or None if they were not looked for."""
    reaches: tuple[Reach, ...] = ()
    """Of the leading features, where their readings alone would mean little."""


def background_for(domain: Domain, question: Question) -> str:
    """Which of `BACKGROUNDS` answers this question."""
    if question.causes == "world":
        return "uniform"
    if question.baseline:
        return "baseline"
    if question.background:
        return question.background
    if question.pooled or not question.normalize:  # both count listed values
        return "uniform"
    # Values from all over a real range seldom occur in play, and they move a continuous action
    # so far that every feature ties.
    real = domain.action_range or any(feature.continuous for feature in domain.features)
    return "visited" if real else domain.default_background


def find_dimension(given: object, domain: Domain) -> int | None:
    """Find a continuous action, or a part of an action, by its name or its number from 0."""
    if given is not None and not (domain.action_range or domain.parts):
        raise ButforError(
            "A dimension is for continuous actions or those with parts. Leave it out."
        )
    names = [part.name for part in domain.parts] or [action.name for action in domain.actions]
    if given is None or str(given) in map(str, range(len(names))):
        return None if given is None else int(str(given))
    return find_name(str(given), names, "part") if domain.parts else find_action(str(given), domain)


def margin_pair(step: Step, question: Question) -> tuple[int, ...]:
    return question.pair or tuple(np.argsort(-step.scores, kind="stable")[:2].tolist())


def overview_question(domain: Domain, question: Question) -> Question:
    """The question to ask of many steps at once.

    On a road it groups features by car, because a car changes rows from one step to the next.
    """
    return replace(question, grouped=question.grouped or domain.rows_change_owner)
