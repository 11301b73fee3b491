"""Turns an agent's output into the action that it takes."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from butfor.core.arrays import Array
from butfor.core.steps import NO_CONTEXT, Action, Context, Draw

if TYPE_CHECKING:  # it loads Gymnasium, which replay must not
    from butfor.core.agents.agent import Agent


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
    drawn = int(np.random.default_rng(seed).choice(len(chances), p=chances))
    return Choice(scores, drawn, chances, unmasked, memory)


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
