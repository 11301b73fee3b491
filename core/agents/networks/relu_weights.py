"""A ReLU Q-network as `.safetensors`: w0, b0, w1, b1 and so on, each layer `x @ w.T + b`.

The file of a network that sees pictures also has `image`, which is frames x length x breadth, and
one of `strides` for each of its first layers. Such a layer slides along the length, and spans every
frame and the whole breadth.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from gymnasium import spaces
from numpy.lib.stride_tricks import sliding_window_view
from safetensors import SafetensorError
from safetensors.numpy import load

from butfor.core.agents.agent import Agent, digest
from butfor.core.agents.expected import Expected
from butfor.core.agents.networks.mlp import Layer, Network, QNetwork, relu
from butfor.core.arrays import Array
from butfor.core.errors import ButforError

_BLOCK_IMAGES = 32


def read(path: Path, expected: Expected) -> Agent:
    try:
        arrays = load(path.read_bytes())
    except SafetensorError as error:
        raise ButforError(
            "This safetensors file is damaged or incomplete. Download or save it again."
        ) from error
    except (KeyError, TypeError) as error:
        raise ButforError("NumPy lacks this number type. Save the weights as float32.") from error
    image, strides = (arrays.pop(name, None) for name in ("image", "strides"))
    depth = len(arrays) // 2
    names = [f"{letter}{index}" for index in range(depth) for letter in "wb"]
    if not names or set(names) != set(arrays):
        raise ButforError(
            f"Its arrays are named {', '.join(sorted(arrays)[:4]) or 'nothing'}, not w0, b0, w1, "
            "b1 and so on. Rename them if this is a ReLU network, or export it to ONNX."
        )
    layers = [
        Layer(arrays[f"w{index}"], arrays[f"b{index}"], relu if index < depth - 1 else None)
        for index in range(depth)
    ]
    fingerprint = digest(*(arrays[name] for name in names))
    if image is not None and strides is not None:
        seeing = SlidingNetwork(layers, image, strides)
        return Agent(
            name=path.name,
            kind=expected.score_kind or "logits",
            function=seeing,
            fingerprint=fingerprint,
            notes=(f"A ReLU network: {seeing}.",),
            observation_space=spaces.Box(0, 255, seeing.shape, np.uint8),
            action_space=spaces.Discrete(seeing.outputs),
        )
    network = QNetwork(layers)
    return Agent(
        name=path.name,
        kind=expected.score_kind or "values",
        function=network,
        fingerprint=fingerprint,
        notes=(f"A ReLU network, {network}.",),
        observation_space=spaces.Box(-np.inf, np.inf, network.sizes[:1]),
        action_space=spaces.Discrete(network.sizes[-1]),
        first_layer=network.first_layer,
    )


class SlidingNetwork:
    def __init__(self, layers: Sequence[Layer], image: Array, strides: Array) -> None:
        whole = all(part.dtype.kind in "iu" and (part > 0).all() for part in (image, strides))
        if not (whole and image.shape == (3,) and strides.ndim == 1 and len(strides) < len(layers)):
            raise ButforError("Its `image` must be three sizes, and `strides` one a sliding layer.")
        self.shape: tuple[int, ...] = tuple(image.tolist())
        self._sliding = [(Network([layers[at]]), int(step)) for at, step in enumerate(strides)]
        self._rest = Network(layers[len(strides) :])
        self.outputs = self._rest.sizes[-1]
        frames, places, breadth = self.shape
        channels = frames * breadth
        for network, stride in self._sliding:
            places = (places - network.sizes[0] // channels) // stride + 1
            places *= network.sizes[0] % channels == 0
            channels = network.sizes[1]
        if places * channels != self._rest.sizes[0]:
            raise ButforError(f"Its layers do not fit an image of shape {self.shape}.")

    def __call__(self, rows: Array) -> Array:
        if rows.ndim != 2 or rows.shape[1] != math.prod(self.shape):
            raise ValueError(f"it takes images of shape {self.shape}, not rows {rows.shape}.")
        starts = range(0, len(rows), _BLOCK_IMAGES)
        blocks = (self._forward(rows[at : at + _BLOCK_IMAGES]) for at in starts)
        return np.concatenate([np.zeros((0, self.outputs), np.float32), *blocks])

    def _forward(self, rows: Array) -> Array:
        count = len(rows)
        values = rows.reshape(count, *self.shape).swapaxes(1, 2).reshape(count, self.shape[1], -1)
        for network, stride in self._sliding:
            windows = sliding_window_view(values.reshape(count, -1), network.sizes[0], axis=1)
            windows = windows[:, :: stride * values.shape[2]].reshape(-1, network.sizes[0])
            values = network(windows).reshape(count, -1, network.sizes[1])
        return self._rest(values.reshape(count, -1))

    def __str__(self) -> str:
        return f"{len(self._sliding)} convolutions and then {self._rest}"
