"""A ReLU network whose first layers slide along an image.

Its file also has `image`, which is frames x length x breadth, and one of `strides` for each sliding
layer. Such a layer is a convolution along the length that spans every frame and the whole breadth.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from butfor.core.agents.networks.mlp import Layer, Network
from butfor.core.arrays import Array
from butfor.core.errors import ButforError

_BLOCK_IMAGES = 32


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
