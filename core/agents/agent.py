"""What every kind of agent looks like to the rest of the program."""

import hashlib
import math
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from gymnasium import Space, spaces

from butfor.core.agents.columns import as_rows
from butfor.core.agents.history import Training
from butfor.core.agents.memory import Memory
from butfor.core.arrays import Array
from butfor.core.environments.action_parts import best_combinations, part_sizes, raw_actions
from butfor.core.environments.table import Problem
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.steps import NO_CONTEXT, NO_DRAW, Context, Draw

# "values" are Q-values or other preferences; "choice" is one-hot, from an agent that only names
# its action; "continuous" is the action itself, in the environment's units.
Kind = Literal["values", "logits", "probabilities", "choice", "continuous"]
Function = Callable[[Array], Array]
DRAW = ContextVar("draw", default=NO_DRAW)
"""The luck of the decision that an agent's function is being called for."""


@dataclass(frozen=True)
class FirstLayer:
    """Called with rows, it gives the first hidden layer's values before the activation."""

    sums: Function
    activation: str
    """In lower case, such as "relu" or "tanh"."""

    def __call__(self, rows: Array) -> Array:
        return self.sums(rows)


@dataclass(frozen=True, eq=False)
class Agent:
    """A policy that takes observations as flat rows of numbers. Threads may share it."""

    name: str
    kind: Kind
    function: Function
    fingerprint: str
    """A digest of whatever decides the actions, so that a recording can recognise its agent."""
    former_fingerprint: str = ""
    """What recordings of versions 1 and 2 know it by, if that differs."""
    critic: Function | None = None
    notes: tuple[str, ...] = ()
    """What was understood on loading, in sentences: algorithm, layers, normalisation."""
    warnings: tuple[str, ...] = ()
    """What the user must be told without asking, such as which of several files was picked."""
    normalized: bool = False
    """Whether `function` applies saved statistics to the observations."""
    trained_normalized: bool | None = None
    """Whether it was trained on normalised observations. None if that is not known."""
    squashed: bool | None = False
    """Whether a continuous output must be mapped from ±1 onto the actions. None if not known."""
    observation_space: Space[Any] | None = None
    action_space: Space[Any] | None = None
    action_labels: tuple[str, ...] = ()
    """What a table calls its columns."""
    counts_from_zero: bool = False
    """Whether its actions count from 0 wherever their space starts, as in Stable-Baselines3."""
    memory: Memory | None = None
    """For an agent that remembers. Its `function` and `critic` are those of a first step."""
    by_part: Function | None = None
    """For an action with parts: their logits side by side, which is all that acting needs."""
    masked: bool = False
    """Whether it chooses only among the actions that the environment allows."""
    mask_table: Array | None = None
    """The mask of each Discrete observation, where that is known."""
    activation: str = ""
    """What the user said of a state dictionary. It is needed to open the file again."""
    draws: bool = False
    """Whether its own code draws random numbers, so that it acts by chance at any temperature."""
    has_spread: bool = False
    """Whether its continuous actions can be sampled."""
    same_in_batches: bool = False
    """Whether a few rows together get, to the last bit, the scores that each gets alone."""
    training: Training | None = None
    first_layer: FirstLayer | None = None
    solved: Problem | None = None
    """For an agent that butfor solved: the rules, so that it can be solved again with others."""

    def scores(self, rows: Array, context: Context = NO_CONTEXT, draw: Draw = NO_DRAW) -> Array:
        """Each row's score for every action. For continuous actions, the action itself.

        With no `context`, an agent that remembers acts as at the start of an episode. Every row
        gets the same luck: that of `draw`, or else a typical one.
        """
        if self.memory is None or context.memory is None:
            scores = self._call(self.function, [rows], draw)
        else:
            memories = _for_each(rows, context.memory)
            scores = self._call(self.memory.scores_of, [rows, memories], draw)
        return self.under_mask(self._checked(scores, rows), rows, context)

    def recall(
        self, observation: Array, memory: Array | None, draw: Draw = NO_DRAW
    ) -> tuple[Array, Array | None]:
        """One step's scores before any mask, and the memory that the next step begins with."""
        rows, recurrent, later = observation[None], self.memory, [None]

        def step(rows: Array) -> Array:
            if recurrent is None or memory is None:
                return self.function(rows)
            scores, later[:] = recurrent.step(rows, memory[None])
            return scores

        return self._checked(self._call(step, [rows], draw), rows)[0], later[0]

    def under_mask(self, scores: Array, rows: Array, context: Context) -> Array:
        """Give forbidden actions a score of minus infinity, or a probability of 0."""
        mask = context.mask if self.masked else None
        if self.mask_table is not None and (mask is None or context.mask_follows):
            mask = self.mask_table[rows[:, 0].astype(int)]
        if mask is None:
            return scores
        if self.kind == "probabilities":
            allowed = np.maximum(scores, 1e-300, dtype=float) * mask
            shares: Array = allowed / allowed.sum(axis=1, keepdims=True)
            return shares
        return np.where(mask, np.maximum(scores, -1e30), -np.inf)

    def unpack(self, rows: Array) -> tuple[Array, Context]:
        """Rows made by `Context.after` as observations and their contexts."""
        memories = masks = None
        if self.masked:
            space: Any = self.action_space
            count = math.prod(part_sizes(space) or [space.n])
            rows, masks = rows[:, :-count], rows[:, -count:] != 0
        if self.memory is not None:
            initial, as_bytes = self.memory.initial, rows.dtype == np.uint8
            count = initial.nbytes if as_bytes else len(initial)
            rows, kept = rows[:, :-count], rows[:, -count:]
            memories = kept.copy().view(initial.dtype) if as_bytes else kept.astype(initial.dtype)
        return rows, Context(memories, masks)

    def _checked(self, scores: Array, rows: Array) -> Array:
        if scores.ndim != 2 or len(scores) != len(rows):
            raise ButforError(
                f"The agent {self.name} returned shape {scores.shape} for {len(rows)} "
                "observations. It must return one row of action scores for each."
            )
        return scores

    @property
    def action_shift(self) -> int:
        """What it adds to each of the environment's own action numbers."""
        space = self.action_space
        return (
            -int(space.start) if self.counts_from_zero and isinstance(space, spaces.Discrete) else 0
        )

    def with_notes(self, *notes: str) -> "Agent":
        return replace(self, notes=(*self.notes, *notes))

    def changed_by(self, *parts: Array | str) -> "Agent":
        """This agent, with `parts` taken into its fingerprint."""
        now, former = (
            one and digest(one, *parts) for one in (self.fingerprint, self.former_fingerprint)
        )
        return replace(self, fingerprint=now, former_fingerprint=former)

    def matches(self, stored: str) -> bool:
        """Whether a recording's fingerprint is this agent's."""
        return stored in (self.fingerprint, self.former_fingerprint or self.fingerprint)

    def behind(self, prepare: Function, **changes: Any) -> "Agent":
        """This agent, with its rows passed through `prepare` first."""

        def prepared(function: Any) -> Any:
            return function and (lambda rows: function(prepare(rows)))

        first = self.first_layer
        return replace(
            self,
            function=prepared(self.function),
            solved=None,
            critic=prepared(self.critic),
            by_part=prepared(self.by_part),
            first_layer=first and FirstLayer(prepared(first), first.activation),
            memory=self.memory and self.memory.between(prepare, lambda scores: scores),
            **changes,
        )

    def then(self, finish: Function, **changes: Any) -> "Agent":
        """This agent, with its scores passed through `finish`."""
        function = self.function
        return replace(
            self,
            function=lambda rows: finish(function(rows)),
            by_part=None,
            memory=self.memory and self.memory.between(lambda rows: rows, finish),
            **changes,
        )

    def probabilities(self, rows: Array) -> Array:
        """For each row, the chance of each action when the agent samples."""
        if self.kind not in ("logits", "probabilities"):
            gives = {"values": "action values", "choice": "only its action"}
            raise ButforError(
                f"The agent {self.name} gives {gives.get(self.kind, 'continuous actions')}, not "
                "probabilities, so it cannot sample. Let it act greedily."
            )
        weights = self.scores(rows).astype(float)
        if self.kind == "logits":
            weights = np.exp(weights - weights.max(axis=1, keepdims=True))
        probabilities: Array = weights / weights.sum(axis=1, keepdims=True)
        return probabilities

    @property
    def has_value(self) -> bool:
        return self.critic is not None or self.kind == "values"

    def value(self, rows: Array, context: Context = NO_CONTEXT) -> Array:
        """How good the agent thinks each state is."""
        if not self.has_value:
            raise ButforError(f"The agent {self.name} has no value estimate to explain.")
        if self.memory and self.memory.critic and context.memory is not None:
            return self._call(self.memory.critic, [rows, _for_each(rows, context.memory)])
        if self.critic:
            return self._call(self.critic, [rows])
        values: Array = self.scores(rows, context).max(axis=1)
        return values

    def act(self, observations: Any) -> Array:
        """The actions for a batch of raw observations, in the form that the environment takes."""
        rows, space = self._rows(observations), self.action_space
        if self.by_part:
            best = best_combinations(self._call(self.by_part, [rows]), part_sizes(space))
            return raw_actions(space, best)
        scores = self.scores(rows)
        if part_sizes(space):
            return raw_actions(space, scores.argmax(axis=1))
        if self.kind != "continuous":
            first = int(space.start) if isinstance(space, spaces.Discrete) else 0
            choices: Array = scores.argmax(axis=1) + first + self.action_shift
            return choices
        if isinstance(space, spaces.Box):
            return scores.astype(space.dtype).reshape(len(scores), *space.shape)
        return scores

    def _rows(self, observations: Any) -> Array:
        space = self.observation_space
        try:
            return as_rows(space, observations)
        except (TypeError, ValueError, LookupError) as error:
            raise ButforError(
                f"The agent {self.name} needs a batch of observations"
                f"{'' if space is None else f' from {describe_space(space)}'}. "
                "For one observation, call act([observation])."
            ) from error

    def _call(
        self, function: Callable[..., Array], inputs: list[Array], draw: Draw = NO_DRAW
    ) -> Array:
        before = DRAW.set(draw)
        try:
            output = np.asarray(function(*inputs))
            undefined = np.isnan(output).any()
        except ButforError:
            raise
        except Exception as error:
            raise ButforError(f"The agent {self.name} failed: {in_plain_words(error)}") from error
        finally:
            DRAW.reset(before)
        if undefined:
            raise ButforError(f"The agent {self.name} returned NaN. Check its weights and inputs.")
        return output


def _for_each(rows: Array, memory: Array) -> Array:
    return memory if memory.ndim == 2 else np.tile(memory, (len(rows), 1))


def describe_space(space: Space[Any]) -> str:
    """A space in a few words, on one line."""
    if isinstance(space, spaces.Box):
        return f"Box{space.shape}"
    if isinstance(space, spaces.Tuple):
        return f"Tuple({', '.join(map(describe_space, space.spaces))})"
    if isinstance(space, spaces.Dict):
        parts = (f"{key}: {describe_space(part)}" for key, part in space.spaces.items())
        return f"Dict({', '.join(parts)})"
    return " ".join(str(space).split())


def digest(*parts: Array | bytes | str) -> str:
    """A short fingerprint of arrays, bytes and text."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(str(part.shape).encode() + part.tobytes())
        else:
            total.update(part.encode() if isinstance(part, str) else part)
    return total.hexdigest()[:16]
