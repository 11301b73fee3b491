"""The LSTMs of sb3-contrib's RecurrentPPO, rebuilt with torch.

A memory holds the actor's hidden and cell states, and then the critic's if it has its own LSTM.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from butfor.core.agents.agent import Function
from butfor.core.agents.memory import Memory
from butfor.core.arrays import Array

_BLOCK = 256  # rows whose gates fit the processor's cache
_FUSED_FROM = 32  # rows, from which torch's kernel for sequences is up to twice as fast


def _step(values: Tensor, state: Sequence[Tensor], weights: list[Tensor]) -> Sequence[Tensor]:
    """One layer's next hidden and cell states."""
    if len(values) < _FUSED_FROM:
        return torch.lstm_cell(values, list(state), *weights)
    before, biased = [part[None].contiguous() for part in state], len(weights) > 2
    _, hidden, cell = torch.lstm(values[None], before, weights, biased, 1, 0.0, False, False, False)
    return hidden[0], cell[0]


class Lstm:
    """Takes its weights out of `weights`. Any that a plain LSTM lacks are left there."""

    def __init__(self, weights: dict[str, Array], prefix: str) -> None:
        self._layers: list[list[Tensor]] = []
        while f"{prefix}.weight_ih_l{len(self._layers)}" in weights:
            names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
            found = [weights.pop(f"{prefix}.{name}_l{len(self._layers)}", None) for name in names]
            self._layers.append([torch.tensor(one) for one in found if one is not None])
        self.inputs, self.hidden = (np.shape(one)[1] for one in self._layers[0][:2])
        self.size = 2 * len(self._layers) * self.hidden

    def __call__(self, rows: Array, memories: Array) -> tuple[Array, Array]:
        """Its output, and the next memories."""
        hidden, cells = self._states(rows, memories)
        return hidden[-1], np.hstack(hidden + cells)

    def output(self, rows: Array, memories: Array) -> Array:
        blocks = (slice(start, start + _BLOCK) for start in range(0, len(rows) or 1, _BLOCK))
        return np.concatenate([self._states(rows[some], memories[some])[0][-1] for some in blocks])

    def _states(self, rows: Array, memories: Array) -> tuple[list[Array], list[Array]]:
        values = torch.from_numpy(np.array(rows, np.float32))
        states = torch.split(torch.from_numpy(np.array(memories, np.float32)), self.hidden, dim=1)
        count, hidden, cells = len(self._layers), [], []
        for layer, weights in enumerate(self._layers):
            values, cell = _step(values, states[layer::count], weights)
            hidden.append(values.numpy())
            cells.append(cell.numpy())
        return hidden, cells


def lstm_memory(
    actor: Lstm, act: Function, critic: Lstm | Function | None, value: Function
) -> Memory:
    """`act` and `value` follow the LSTMs. A `critic` of None shares the actor's."""
    split = actor.size

    def step(rows: Array, memories: Array) -> tuple[Array, Array]:
        latent, later = actor(rows, memories[:, :split])
        if isinstance(critic, Lstm):
            later = np.hstack([later, critic(rows, memories[:, split:])[1]])
        return act(latent), later

    def values(rows: Array, memories: Array) -> Array:
        if isinstance(critic, Lstm):
            return value(critic.output(rows, memories[:, split:]))
        return value(actor.output(rows, memories) if critic is None else critic(rows))

    def scores(rows: Array, memories: Array) -> Array:
        return act(actor.output(rows, memories[:, :split]))

    size = split + (critic.size if isinstance(critic, Lstm) else 0)
    return Memory(np.zeros(size, np.float32), step, values, scores)
