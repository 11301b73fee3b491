"""The agents and states that the study explains."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature, Result, explain
from butfor.core.environments.spec import EnvSpec
from butfor.core.errors import ButforError
from butfor.core.explain.causes import cause_space
from butfor.core.explain.inquiry import engine_arguments, unplayed_step
from butfor.core.explain.possible_states import Mending
from butfor.core.explain.questions import Question
from butfor.core.families import blackjack
from butfor.core.families.highway.domain import HighwayDomain
from butfor.core.families.taxi import rules as taxi
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import Setup, prepare
from butfor.core.study.jobs import Job, Part, Settings

BLACKJACK, TAXI, HIGHWAY = ENVIRONMENTS = "Blackjack", "Taxi", "Highway"
STICKING_BLACKJACK = "Blackjack sticking on dealer 0"
PUBLISHED_METHODS = ("resp-oc", "resp-uc", "shapley")


@dataclass(frozen=True, eq=False)
class Subject:
    """A policy as the paper explains it: one feature at a time, with the uniform background."""

    policy: Callable[[Array], Array]
    features: tuple[Feature, ...]
    states: Array

    def explain(self, state: Array, **keywords: Any) -> Result:
        return explain(self.policy, state, self.features, counterfactuals=False, **keywords)

    def describe(self, state: Array) -> str:
        return ", ".join(
            f"{f.name} {value:g}" for f, value in zip(self.features, state, strict=True)
        )


def setup_for(study: Settings, environment: str) -> Setup:
    return _setup(environment, study.agent if environment == HIGHWAY else None)


@cache
def _setup(environment: str, agent: str | None) -> Setup:
    return prepare(Request.of(EnvSpec(environment.lower()), agent))


def visited(study: Settings, environment: str) -> Array:
    """The agent's observations, shuffled. On Highway, only those with all five cars are kept."""
    setup = setup_for(study, environment)
    rows = setup.visited
    if isinstance(setup.domain, HighwayDomain):
        rows = rows[setup.domain.present(rows).all(axis=1)]
    if len(rows) < max(study.states, study.trace_states, study.runs):
        raise ButforError(
            f"The agent {setup.agent.name} visited only {len(rows)} usable states of "
            f"{environment}, too few for this study; try --quick or another agent."
        )
    shuffled: Array = study.random("states", environment).permutation(rows)
    return shuffled


@cache
def subject_for(study: Settings, name: str) -> Subject:
    """The named subject. Its states are shuffled, so the first few are a random sample."""
    if name == HIGHWAY:
        setup, rows = setup_for(study, HIGHWAY), visited(study, HIGHWAY)
        return Subject(
            lambda states: setup.agent.scores(setup.domain.observations(states, rows[0])),
            setup.domain.features,
            setup.domain.states(rows),
        )
    if name == TAXI:
        setup = setup_for(study, TAXI)
        every_state = np.arange(np.prod(taxi.GRID))[:, None]
        table = setup.agent.scores(every_state).reshape(*taxi.GRID, -1)
        return tabular(study, table, [feature.name for feature in setup.domain.features])
    table = blackjack.optimal_values().copy()
    if name == STICKING_BLACKJACK:
        table[4:, 0] = np.eye(2)[blackjack.STICK]  # below 4 it still hits
    return tabular(study, table, ["sum", "dealer", "usable ace"])


def tabular(study: Settings, table: Array, names: list[str]) -> Subject:
    """A subject from a table with an axis for each feature, and a last axis for the actions."""
    shape = table.shape[:-1]
    return Subject(
        lambda states: table[tuple(states.T.astype(int))],
        tuple(Feature(name, range(size)) for name, size in zip(names, shape, strict=True)),
        study.random("states", shape).permutation(np.array(list(np.ndindex(shape)), float)),
    )


def truth(study: Settings, name: str, index: int) -> Part:
    """One state's scores: exact, or on Highway from a long run."""
    subject = subject_for(study, name)
    result = subject.explain(
        subject.states[index],
        methods=PUBLISHED_METHODS,
        samples=study.truth_samples,
        seed=study.seed_for("truth", index),
    )
    stderr = np.array([np.linalg.norm(result.stderr[method]) for method in PUBLISHED_METHODS])
    return {**result.scores, "stderr": stderr}


def truth_jobs(name: str, count: int) -> list[Job]:
    return [Job(truth, (name, index)) for index in range(count)]


def explain_as_window(
    study: Settings, environment: str, observation: Array, question: Question, **changes: Any
) -> Result:
    """Explain with the window's own code, so that the study measures what users get."""
    setup = setup_for(study, environment)
    step = unplayed_step(setup, observation)
    if "policy" in changes:
        mending = Mending(cause_space(setup.domain, step), question)
        changes["policy"] = mending.before(changes["policy"])
    arguments = engine_arguments(setup, step, question) | changes
    return explain(**arguments, samples=study.sample_counts[-1], counterfactuals=False)
