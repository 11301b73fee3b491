"""Puts a question about a played step to the attribution engine."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Counterfactual, Explainer, Result
from butfor.core.attribution.explainer import FIRST_RESULT
from butfor.core.attribution.policy import Pausable, Policy
from butfor.core.environments.narration import narrator_for
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.errors import ButforError
from butfor.core.explain.alike import alike_actions, merged
from butfor.core.explain.background_noise import with_background_noise
from butfor.core.explain.examples import Goal, find_examples, find_reaches
from butfor.core.explain.memory_cause import LISTED_MEMORIES, WithMemory
from butfor.core.explain.one_part import narrowed, part_scores
from butfor.core.explain.policy_cache import cached
from butfor.core.explain.possible_states import Mending
from butfor.core.explain.questions import (
    OVERVIEW,
    QUICK,
    Budget,
    Explanation,
    Point,
    Question,
    Reach,
    background_for,
    margin_pair,
)
from butfor.core.explain.sharpness import sharpness_for
from butfor.core.explain.space import CauseSpace
from butfor.core.explain.things import OTHER_MEMORIES
from butfor.core.explain.world_causes import asked_space
from butfor.core.rollout.choice import choose
from butfor.core.rollout.setup import Setup
from butfor.core.steps import NO_CONTEXT, UNPLAYED, Context, Scene, Step

CHECKING_SAMPLES = 4096
"""How many samples are drawn after an exact answer, to show the sampler converging on it."""
_MOST_POINTS = 120
_PICTURES_AT_ONCE = 32
_FEW_PICTURES, _MANY_PICTURES = 128, 512
"""Scores are exact up to the first number of pictures, and sampled above the second.

In between, the agent's speed decides.
"""


class Inquiry:
    """One question about one step. Running it again adds more samples."""

    def __init__(self, setup: Setup, step: Step, question: Question) -> None:
        self.setup, self.step, self.question = setup, step, question
        self._explainer: Explainer | None = None
        self._checker: Explainer | None = None
        self._history: tuple[Point, ...] = ()
        self._examples: tuple[Counterfactual, ...] | None = None
        self._reaches: tuple[Reach, ...] = ()
        self._search: Pausable[None] | None = None

    def run(
        self,
        budget: Budget,
        cancelled: Callable[[], bool] = lambda: False,
        *,
        check: bool = True,
        noise: bool = False,
        after: Explanation | None = None,
    ) -> Iterator[Explanation]:
        """Yield ever better explanations. The last one is marked finished.

        With `check`, an exact answer is followed by sampling, for the convergence plot. With
        `noise`, the last one says how much the choice of visited states matters. `after` is an
        earlier explanation to continue: its samples are drawn again from the same seed.
        """
        arguments = engine_arguments(self.setup, self.step, self.question)
        if budget.seconds and not (self._explainer or after):
            yield from self._against_one_memory(arguments, budget, cancelled)
        if budget == OVERVIEW:  # Of many steps, each gets only the quicker search for an example.
            arguments["counterfactuals"] = False
        self._explainer = self._explainer or Explainer(**arguments)
        alike = after and after.result.background == arguments["background_name"]
        if after and alike and after.history and not self._history:
            self._history = after.history
            if not after.result.exact:
                for _ in self._explainer.run(samples=after.result.samples, cancelled=cancelled):
                    pass
        latest, searched = None, self._examples is not None or self.question.target != "action"
        mending = Mending(self._space(), self.question)
        for result in self._explainer.run(**vars(budget), cancelled=cancelled):
            if not result.exact:
                self._note(result)
            latest = Explanation(self.question, mending.as_asked(result), self._history, budget)
            latest = replace(latest, thin=self.thin)
            if not searched and (result.exact or result.samples >= FIRST_RESULT):
                yield replace(latest, result=replace(result, counterfactuals=()))
                self._look_for_examples(result, budget, cancelled)
                searched = True
            yield (latest := self._with_examples(latest))
        if latest and not searched and not cancelled():
            self._look_for_examples(latest.result, budget, cancelled)
            latest = self._with_examples(latest)
        if latest and latest.result.exact and check and not cancelled():
            self._checker = self._checker or self._build(exact=False, counterfactuals=False)
            samples = max(CHECKING_SAMPLES, 4 * self._history[-1].samples if self._history else 0)
            for estimate in self._checker.run(samples=samples, seconds=2.5, cancelled=cancelled):
                self._note(estimate)
                yield (latest := replace(latest, history=self._history))
        if latest and noise and background_for(self.setup.domain, self.question) == "visited":
            scaled_to = self.setup if self.question.sharpness is None else None
            result = with_background_noise(latest.result, arguments, scaled_to, cancelled)
            latest = replace(latest, result=result)
        if latest and not cancelled():
            yield replace(latest, finished=True)

    @property
    def thin(self) -> int:
        """The number of visited states, if the answer needs more than have been collected; or 0."""
        setup, question = self.setup, self.question
        ranges_matter = any(feature.continuous for feature in setup.domain.features)
        uniform = background_for(setup.domain, question) == "uniform"
        unaffected = question.baseline or (uniform and not ranges_matter and not setup.agent.memory)
        if self._space().is_picture and not (setup.agent.memory or setup.domain.action_range):
            unaffected = True  # erasing a thing needs only this step's own picture
        return len(setup.visited) if setup.thin and not unaffected else 0

    def answer(self, budget: Budget, check: bool = True, noise: bool = False) -> Explanation:
        return deque(self.run(budget, check=check, noise=noise), maxlen=1)[0]

    def glance(self, cancelled: Callable[[], bool]) -> Iterator[Explanation]:
        """One rough answer, for use during play. It has no but-for example."""
        results = self._build(counterfactuals=False).run(**vars(QUICK), cancelled=cancelled)
        for result in deque(results, maxlen=1):
            yield Explanation(self.question, result, budget=QUICK, thin=self.thin)

    def _against_one_memory(
        self, arguments: dict[str, Any], budget: Budget, cancelled: Callable[[], bool]
    ) -> Iterator[Explanation]:
        """A quick first answer about a picture, which tries only one other memory.

        It wastes nothing, because the full answer reuses the agent's cached outputs.
        """
        rows, space = np.atleast_2d(arguments.get("background", ())), self._space()
        few = arguments["exact"] and len(rows) == OTHER_MEMORIES
        if isinstance(space, WithMemory) and space.is_picture and few:
            name = f"{space.seen.replacements_in_words(1)}, and its memories at 1 other step"
            changes = dict[str, Any](background=rows[:1], background_name=name)
            changes["counterfactuals"] = False
            for result in Explainer(**arguments | changes).run(cancelled=cancelled):
                yield Explanation(self.question, result, budget=budget)

    def _look_for_examples(
        self, result: Result, budget: Budget, cancelled: Callable[[], bool]
    ) -> None:
        """Search for up to half of the budget's time. The next run continues from there."""
        deadline = time.perf_counter() + (budget.seconds or math.inf) / 2
        search, self._search = self._search or self._find_examples(result), None
        for _ in search:
            if cancelled() or time.perf_counter() > deadline:
                self._search = search
                break

    def _find_examples(self, result: Result) -> Pausable[None]:
        setup, space = self.setup, self._space()
        goal = Goal.of(setup.domain, result)
        visited = space.replacements(setup)
        scores = _scores(setup, self.step, space, self.question)
        told = narrator_for(setup.domain, self.step)
        if self.question.causes == "state" and told.has_free_features:
            self._reaches = yield from find_reaches(scores, space, result, visited, goal)
        self._examples = yield from find_examples(scores, space, result, visited, goal)

    def _with_examples(self, explanation: Explanation) -> Explanation:
        result = explanation.result
        if self._examples and result.constant:  # no replacement changed the action, but an edit did
            result = replace(result, constant=False)
        return replace(explanation, result=result, examples=self._examples, reaches=self._reaches)

    def _note(self, result: Result) -> None:
        """Add a result to the history, and thin the history out when it is full."""
        history = self._history
        if not history or result.samples > history[-1].samples:
            if len(history) >= _MOST_POINTS:
                history = history[:10] + history[10::2]
            self._history = (*history, Point(result.samples, result.scores, result.stderr))

    def _space(self) -> CauseSpace:
        return asked_space(self.setup, self.step, self.question)

    def _build(self, **changes: Any) -> Explainer:
        return Explainer(**engine_arguments(self.setup, self.step, self.question) | changes)


def unplayed_step(
    setup: Setup, observation: Array, context: Context = NO_CONTEXT, index: int = 0
) -> Step:
    """A step for explaining an observation that belongs to no episode."""
    scores, state = (
        choose(setup.agent, observation, context=context).scores,
        setup.domain.states(observation[None]),
    )
    sight = setup.domain.sight(observation) if isinstance(setup.domain, PictureDomain) else None
    action = int(scores.argmax())
    return Step(
        UNPLAYED,
        index,
        observation,
        state[0],
        scores,
        action,
        Scene(),
        context=context,
        sight=sight,
    )


def engine_arguments(setup: Setup, step: Step, question: Question) -> dict[str, Any]:
    """The keywords with which `explain` or `Explainer` answers this question."""
    space, exact = asked_space(setup, step, question), question.exact
    if exact is None and any(feature.continuous for feature in space.features):
        exact = False  # listing even a small grid of values would delay the first answer
    fixed = {*question.fixed, *(space.features[f].name for f in space.absent)}
    mending, groups = Mending(space, question), _groups(space, question, fixed)
    target = _target(setup, step, space, question)
    background = _background(setup, space, question)
    if exact is None and space.is_picture:
        rows = background.get("background", np.arange(LISTED_MEMORIES)[:, None])
        pictures = len(np.unique(np.atleast_2d(rows), axis=0)) * 2 ** len(space.features)
        exact = True if pictures <= _FEW_PICTURES else None if pictures <= _MANY_PICTURES else False
    return {
        "state": space.values,
        "features": space.features,
        "seed": question.seed,
        "methods": question.methods or None,
        "exact": exact,
        "groups": groups | mending.groups(groups, fixed) or None,
        "fixed": sorted(fixed),
        "max_witness": question.max_witness,
        "smallest_only": question.smallest_only,
        "normalize": question.normalize,
        "pooled": question.pooled,
        "sharpness": question.sharpness,
        "dimension": question.dimension if target["output"] == "continuous" else None,
        "possible": mending.before(space.possible),
        **background,
        **target,
        "policy": mending.before(target["policy"]),
    }


def _groups(space: CauseSpace, question: Question, fixed: set[str]) -> dict[str, list[str]]:
    named = dict(question.groups)
    if question.grouped and not named:
        names = [feature.name for feature in space.features]
        named = {name: tuple(names[f] for f in members) for name, members in space.groups.items()}
    groups = {name: [m for m in members if m not in fixed] for name, members in named.items()}
    return {name: members for name, members in groups.items() if members}


def _background(setup: Setup, space: CauseSpace, question: Question) -> dict[str, Any]:
    if isinstance(space, WithMemory):
        return space.background(_background(setup, space.seen, question), setup)
    kind = background_for(setup.domain, question)
    if kind == "uniform":
        return {"background_name": space.listed_values_in_words()}
    rows = space.replacements(setup)
    if kind == "visited":
        name = space.replacements_in_words(len(rows))
        return {"background": rows, "background_name": name}
    if question.baseline:
        if reason := space.why_impossible(np.array(question.baseline)):
            raise ButforError(f"That baseline cannot occur: {reason}.")
        values = ", ".join(f"{value:g}" for value in question.baseline)
        return {"background": question.baseline, "background_name": f"the one state ({values})"}
    offsets = abs(rows - np.median(rows, axis=0)) / (np.ptp(rows, axis=0) + 1e-12)
    name = "one typical state from this agent's play"
    return {"background": rows[offsets.sum(axis=1).argmin()], "background_name": name}


def _scores(
    setup: Setup, step: Step, space: CauseSpace, question: Question, as_one: bool = True
) -> Policy:
    """A policy for the engine: the agent's score for each action, or for each value of one part.

    With `as_one`, actions that do the same thing count as one.
    """
    agent, domain, part = setup.agent, setup.domain, question.dimension

    temperature = setup.temperature if question.temperature is None else question.temperature
    draw = step.draw._replace(temperature=setup.temperature)
    ask = _kept_if_slow(partial(space.scores, setup=setup, draw=draw), space, setup, step, question)

    def scores(states: Array) -> Array:
        found: Array = ask(states)
        if as_one and alike_actions(domain, step):
            found = merged(domain, step, found, agent.kind == "probabilities", temperature)
        if part is None or not domain.parts:
            return found
        return part_scores(domain, part, found, shares=agent.kind == "probabilities")

    return scores


def _kept_if_slow(
    policy: Policy, space: CauseSpace, setup: Setup, step: Step, question: Question, of: str = ""
) -> Policy:
    at_once = _PICTURES_AT_ONCE if space.is_picture else space.slow_rows
    subject = setup, step, question.boxes, question.causes, of
    return cached(policy, subject, at_once) if at_once else policy


def _target(setup: Setup, step: Step, space: CauseSpace, question: Question) -> dict[str, Any]:
    agent, scores = setup.agent, _scores(setup, step, space, question)
    whole = step
    domain, step = narrowed(setup.domain, step, question.dimension)
    # A forbidden action's score is infinitely low, so a margin is that of the policy itself.
    unmasked = replace(agent, masked=False, mask_table=None)
    own_scores = _scores(replace(setup, agent=unmasked), whole, space, question, as_one=False)

    def margin(states: Array) -> Array:
        both = own_scores(states)[:, pair]
        lead: Array = both[:, 0] - both[:, 1]
        return lead

    if question.target == "value":
        agent.value(step.observation[None])  # raises the agent's own error if it has no values
        value = partial(space.value, setup=setup)
        policy = _kept_if_slow(value, space, setup, whole, question, "value")
        return {"policy": policy, "output": "real"}
    if question.target == "margin":
        if domain.action_range or len(step.scores) < 2:
            raise ButforError("A margin needs two discrete actions. Explain the action instead.")
        pair = list(margin_pair(step, question))
        return {"policy": margin, "output": "real"}
    if domain.action_range:
        sharpness = question.sharpness
        if sharpness is None:
            sharpness = sharpness_for(setup, question.dimension)
        return {
            "policy": scores,
            "output": "continuous",
            "action_range": domain.action_range,
            "sharpness": sharpness,
        }
    temperature = setup.temperature if question.temperature is None else question.temperature
    return {
        "policy": scores,
        # The engine samples actions from probabilities, so a greedy agent's are passed as scores.
        "output": "probabilities" if agent.kind == "probabilities" and temperature else "scores",
        "temperature": temperature,
        "action_names": [action.name for action in domain.actions],
    }
