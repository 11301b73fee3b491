"""Fully connected networks, evaluated with NumPy in float32."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from butfor.core.agents.agent import FirstLayer, Function
from butfor.core.arrays import Array
from butfor.core.errors import ButforError, SpoiltWeights

# Rows are evaluated in blocks, so that each layer's output of this many numbers fits the cache.
BLOCK_NUMBERS = 1 << 17
ROW_BY_ROW = 32
"""Up to this many rows are multiplied one by one, so each sum has the same last bits as alone."""


@dataclass(frozen=True, eq=False)
class Layer:
    """`activation(x @ weight.T + bias)`. The activation may overwrite its argument."""

    weight: Array
    bias: Array
    activation: Function | None = None


def relu(values: Array) -> Array:
    # NumPy is faster at comparing with a row of zeros than with a scalar zero.
    clipped: Array = np.maximum(values, np.zeros(values.shape[1], values.dtype), out=values)
    return clipped


def tanh(values: Array) -> Array:
    squashed: Array = np.tanh(values, out=values)
    return squashed


def named_activation(name: str, weights: dict[str, Array], prefix: str = "") -> Function | None:
    """The `torch.nn` class of this name. Any weights of its own are taken out of `weights`."""
    if name in (plain := {"ReLU": relu, "Tanh": tanh, "Identity": None}):
        return plain[name]
    import torch

    module = getattr(torch.nn, name)().eval().requires_grad_(False)
    learnt = {key: torch.tensor(weights.pop(f"{prefix}.{key}")) for key in module.state_dict()}
    module.load_state_dict(learnt)

    def activate(values: Array) -> Array:
        return np.asarray(module.forward(torch.from_numpy(values)))

    activate.__name__ = name.lower()
    return activate


def take_layer(weights: dict[str, Array], name: str, activation: Function | None = None) -> Layer:
    """Take a torch `Linear` out of `weights`. It may lack a bias."""
    weight = weights.pop(f"{name}.weight")
    return Layer(weight, weights.pop(f"{name}.bias", np.zeros(len(weight))), activation)


class Network:
    """A stack of layers. Holds no state between calls, so threads can share it."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        for index, layer in enumerate(layers):
            if layer.weight.ndim != 2 or layer.bias.shape != layer.weight.shape[:1]:
                raise ButforError(
                    f"Layer {index} has weights of shape {layer.weight.shape} and biases of shape "
                    f"{layer.bias.shape}. Save them as (outputs, inputs) and (outputs,)."
                )
            if index and layer.weight.shape[1] != len(layers[index - 1].bias):
                raise ButforError(
                    f"Layer {index} takes {layer.weight.shape[1]} numbers, but the one before "
                    f"gives {len(layers[index - 1].bias)}. Save every layer, in order."
                )
            if not (np.isfinite(layer.weight).all() and np.isfinite(layer.bias).all()):
                raise SpoiltWeights(
                    f"Layer {index} holds NaN or infinite weights. Use an earlier checkpoint."
                )
        self.layers = layers
        self.sizes = (layers[0].weight.shape[1], *(len(layer.bias) for layer in layers))
        self._block = max(64, BLOCK_NUMBERS // max(1, *self.sizes))
        self._steps = [
            (
                np.ascontiguousarray(layer.weight.T, np.float32),
                layer.bias.astype(np.float32) if layer.bias.any() else None,
                layer.activation,
            )
            for layer in layers
        ]

    def __call__(self, rows: Array) -> Array:
        rows = np.asarray(rows, np.float32)
        if rows.ndim != 2 or rows.shape[1] != self.sizes[0]:
            raise ValueError(f"it takes rows of {self.sizes[0]} numbers, not shape {rows.shape}.")
        if len(rows) <= self._block:
            return self._forward(rows)
        starts = range(0, len(rows), self._block)
        return np.concatenate([self._forward(rows[i : i + self._block]) for i in starts])

    @property
    def first_layer(self) -> FirstLayer | None:
        first, *later = self.layers
        if not (later and first.activation):
            return None
        return FirstLayer(Network([Layer(first.weight, first.bias)]), first.activation.__name__)

    def last_hidden(self, rows: Array) -> Array:
        """What the last layer is given."""
        return self._through(self._steps[:-1], np.asarray(rows, np.float32))

    def _forward(self, values: Array) -> Array:
        return self._through(self._steps, values)

    @staticmethod
    def _through(steps: list[tuple[Array, Array | None, Function | None]], values: Array) -> Array:
        apart = 1 < len(values) <= ROW_BY_ROW
        for weight, bias, activation in steps:
            values = (values[:, None] @ weight)[:, 0] if apart else values @ weight
            if bias is not None:
                values += bias
            if activation:
                values = activation(values)
        return values

    def __str__(self) -> str:
        return " → ".join(map(str, self.sizes))


class QNetwork(Network):
    """A network that computes the mean Q-value and each action's offset from it separately.

    Q-values near 100 can differ by less than float32 resolves. Rounding, which varies with the
    batch size, would then choose the action. So the two parts are added last, in float64.
    """

    def __init__(self, layers: Sequence[Layer]) -> None:
        super().__init__(layers)
        last = np.vstack([layers[-1].weight.T, layers[-1].bias], dtype=float)
        level = last.mean(axis=1, keepdims=True)
        split = np.hstack([last - level, level]).astype(np.float32)
        self._steps[-1] = (np.ascontiguousarray(split[:-1]), split[-1], None)

    def _forward(self, values: Array) -> Array:
        split = super()._forward(values).astype(float)
        q_values: Array = split[:, :-1] + split[:, -1:]
        return q_values
