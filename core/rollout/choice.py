"""Turns an agent's output into the action that it takes."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from butfor.core.arrays import Array
from butfor.core.errors import ButforError
from butfor.core.steps import NO_CONTEXT, Action, Context, Draw

if TYPE_CHECKING:  # it loads Gymnasium, which replay must not
    from butfor.core.agents.agent import Agent


_NEAR_TIE = 1e-4
"""Far more than a batch's rounding can move a score, as a share of it."""


class Choice(NamedTuple):
    scores: Array
    action: Action
    probabilities: Array | None = None
    """Present when the action was drawn from them."""
    unmasked: Array | None = None
    memory: Array | None = None
    """The memory that the next step begins with."""


def choose(
    agent: "Agent",
    observation: Array,
    temperature: float = 0.0,
    seed: tuple[int, ...] = (),
    context: Context = NO_CONTEXT,
) -> Choice:
    """What the agent does on seeing `observation`. `seed` fixes whatever it leaves to chance."""
    own, memory = agent.recall(observation, context.memory, Draw(seed, temperature))
    scores = agent.under_mask(own[None], observation[None], context)[0].astype(float)
    unmasked = own.astype(float) if agent.masked else None
    if agent.kind == "continuous":
        return Choice(scores, tuple(scores.tolist()), None, None, memory)
    if not temperature:
        return Choice(scores, int(scores.argmax()), None, unmasked, memory)
    chances = _softmax(agent, scores, temperature)
    below = chances.cumsum()  # the draw of `Generator.choice`, without its slow checks
    if not np.isfinite(below[-1]):
        raise ButforError(f"The agent {agent.name} gave scores that cannot be sampled: {scores}.")
    drawn = int((below / below[-1]).searchsorted(np.random.default_rng(seed).random(), "right"))
    return Choice(scores, drawn, chances, unmasked, memory)


def is_plain(agent: "Agent", temperature: float) -> bool:
    """Whether the observation alone decides its action."""
    masked = agent.masked or agent.mask_table is not None
    return not (temperature or agent.memory or agent.draws or masked)


def best_action(agent: "Agent", observation: Array) -> Action | None:
    """What `choose` gives for an agent that `is_plain`, in half the time.

    It is None if anything is amiss, so that `choose` can name the fault.
    """
    try:
        (scores,) = agent.function(observation[None])
        if agent.kind == "continuous":
            action = tuple(map(float, scores.tolist()))
            return None if math.isnan(sum(action)) else action
        best = int(scores.argmax())  # the first NaN, if there is one
        return None if scores.ndim != 1 or math.isnan(scores[best]) else best
    except Exception:
        return None


def best_actions(agent: "Agent", observations: Sequence[Array]) -> Sequence[Action | None]:
    """As `best_action`, in one batch. It is None too wherever rounding could have decided."""
    try:
        scores = agent.scores(np.array(observations)).astype(float, copy=False)
    except ButforError:
        return [None] * len(observations)
    if agent.kind == "continuous":
        return list(map(tuple, scores.tolist()))
    actions: list[Action | None] = scores.argmax(axis=1).tolist()
    if not agent.same_in_batches and scores.shape[1] > 1:
        second, best = np.sort(scores, axis=1)[:, -2:].T
        for place in np.flatnonzero(~(best > second + _NEAR_TIE * (1 + abs(best)))):
            actions[place] = None
    return actions


def action_chances(agent: "Agent", observations: Array, temperature: float) -> Array:
    """Observations x actions: the chance that `choose` picks each discrete action."""
    scores = agent.scores(observations).astype(float)
    if temperature:
        return _softmax(agent, scores, temperature)
    greedy: Array = np.eye(scores.shape[1])[scores.argmax(axis=1)]
    return greedy


def _softmax(agent: "Agent", scores: Array, temperature: float) -> Array:
    with np.errstate(divide="ignore"):
        logits = np.log(scores) if agent.kind == "probabilities" else scores
    weights: Array = np.exp((logits - logits.max(axis=-1, keepdims=True)) / temperature)
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def value_estimate(agent: "Agent", observation: Array, context: Context) -> float | None:
    """None if the agent has none. A critic that fails is no reason to stop play."""
    if agent.has_value:
        with suppress(ButforError):
            return float(agent.value(observation[None], context).flat[0])
    return None
