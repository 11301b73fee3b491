"""Stable-Baselines3's features extractors for pictures, rebuilt with torch from their weights."""

from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch.nn import functional

from butfor.core.agents.columns import Columns
from butfor.core.arrays import Array
from butfor.core.environments.spaces import leaves, width

_ACTORS = ("pi_", "q_net.", "quantile_net.", "actor.", "")
_CRITICS = ("vf_", "critic.")
_STRIDES = {"cnn.0": 4, "cnn.2": 2, "cnn.4": 1}
_NATURE_CNN = [
    f"{layer}.{part}" for layer in (*_STRIDES, "linear.0") for part in ("weight", "bias")
]
_ROWS_AT_ONCE = 32


class Extractor:
    """Each picture with weights goes through a NatureCNN. Everything else is flattened."""

    def __init__(self, weights: dict[str, Array], space: Space[Any], scales: bool) -> None:
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._parts: list[tuple[Any, float, dict[str, torch.Tensor], Columns]] = []
        self.size = 0
        for path, leaf in leaves(space):
            prefix = "".join(f"extractors.{key}." for key in path)
            own = {
                name: torch.tensor(weights[prefix + name], device=self._device)
                for name in _NATURE_CNN
                if prefix + name in weights
            }
            bytes_of_pixels = len(leaf.shape) == 3 and leaf.dtype == np.uint8
            scaled = scales and bytes_of_pixels and (leaf.high == 255).all() and not leaf.low.any()
            self._parts.append((leaf, 255.0 if scaled else 1.0, own, columns := Columns(leaf)))
            self.size += len(own["linear.0.bias"]) if own else columns.encoded_width
        self.convolves = any(own for _, _, own, _ in self._parts)
        self._ends = np.cumsum([width(leaf) for leaf, *_ in self._parts])[:-1]

    def __call__(self, rows: Array) -> Array:
        features = []
        for piece, part in zip(np.split(rows, self._ends, axis=1), self._parts, strict=True):
            leaf, scale, own, columns = part
            if not own:
                features.append(np.divide(columns.one_hot(piece), scale, dtype=np.float32))
                continue
            pictures = torch.from_numpy(piece.reshape(-1, *leaf.shape).copy())
            batches = (some.to(self._device) for some in torch.split(pictures, _ROWS_AT_ONCE))
            found = [_nature_cnn(some.float() / scale, own) for some in batches]
            features.append(torch.cat(found).cpu().numpy())
        return np.hstack(features)


def _nature_cnn(values: torch.Tensor, weights: dict[str, torch.Tensor]) -> torch.Tensor:
    for layer, stride in _STRIDES.items():
        weight, bias = weights[f"{layer}.weight"], weights[f"{layer}.bias"]
        values = functional.conv2d(values, weight, bias, stride).relu_()
    weight, bias = weights["linear.0.weight"], weights["linear.0.bias"]
    return functional.linear(values.flatten(1), weight, bias).relu_()


def extractors(
    weights: dict[str, Array], space: Space[Any], scales: bool
) -> tuple[Extractor, Extractor]:
    """The actor's and the critic's, which are one if they share it. Takes their `weights` out."""
    paths = ["".join(f"extractors.{key}." for key in path) for path, _ in leaves(space)]
    names = [path + name for path in paths for name in _NATURE_CNN]

    def taken(owners: tuple[str, ...]) -> dict[str, Array]:
        keys = [{name: f"{owner}features_extractor.{name}" for name in names} for owner in owners]
        each = [{n: weights.pop(key) for n, key in some.items() if key in weights} for some in keys]
        return next(filter(None, each), {})

    of_actor, of_critic = taken(_ACTORS), taken(_CRITICS)
    actor = Extractor(of_actor, space, scales)
    shared = all(np.array_equal(one, of_actor.get(name, ())) for name, one in of_critic.items())
    return actor, actor if shared else Extractor(of_critic, space, scales)
