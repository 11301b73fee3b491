"""The `camera` driver's network in torch. `networks/sliding.py` runs it without torch."""

from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch import Tensor, nn

from butfor.core.arrays import Array
from butfor.core.families.highway.camera_view import FRAMES, HEIGHT, SHAPE, WIDTH
from butfor.core.families.highway.training.frames import ROAD

ACTIONS = 5
_STRIP, _STRETCH, _STRETCH_STRIDE = 4, 6, 2
"""A strip has this many columns of pixels, and a stretch this many strips."""
_CONTRAST = 64
"""It takes the road's grey from each pixel and divides by this. A saved file takes raw pixels."""


class Pupil(nn.Module):
    """Its convolutions span the road's breadth, and slide along it."""

    def __init__(self) -> None:
        super().__init__()
        self.strips = nn.Linear(_STRIP * FRAMES * HEIGHT, 48)
        self.stretches = nn.Linear(_STRETCH * 48, 64)
        self.road = nn.Linear(((WIDTH // _STRIP - _STRETCH) // _STRETCH_STRIDE + 1) * 64, 256)
        self.hidden = nn.Linear(256, 256)
        self.actions = nn.Linear(256, ACTIONS)

    def features(self, images: Tensor) -> Tensor:
        strips = images.transpose(1, 2).reshape(len(images), WIDTH // _STRIP, -1)
        strips = self.strips((strips.float() - ROAD).div_(_CONTRAST)).relu().flatten(1)
        stretches = strips.unfold(1, _STRETCH * 48, _STRETCH_STRIDE * 48)
        features: Tensor = self.road(self.stretches(stretches).relu().flatten(1)).relu()
        return features

    def logits(self, features: Tensor) -> Tensor:
        logits: Tensor = self.actions(self.hidden(features).relu())
        return logits

    def forward(self, images: Tensor) -> Tensor:
        return self.logits(self.features(images))

    def act(self, images: Array) -> Array:
        with torch.no_grad():
            actions: Array = self(torch.from_numpy(images)).argmax(1).numpy()
        return actions

    def save(self, path: Path) -> None:
        """Weights are rounded to float16, which halves the file."""
        arrays = {}
        for index, layer in enumerate(self.children()):
            arrays[f"w{index}"] = layer.get_parameter("weight").detach().half().numpy()
            arrays[f"b{index}"] = layer.get_parameter("bias").detach().numpy().copy()
        arrays["w0"] = arrays["w0"].astype(np.float32) / _CONTRAST
        arrays["b0"] -= arrays["w0"].sum(axis=1) * ROAD
        layout = {"strides": np.array([_STRIP, _STRETCH_STRIDE]), "image": np.array(SHAPE)}
        save_file(arrays | layout, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        pupil, arrays = cls(), load_file(path)
        arrays["b0"] += arrays["w0"].sum(axis=1) * ROAD
        arrays["w0"] *= _CONTRAST
        for index, layer in enumerate(pupil.children()):
            weight, bias = (torch.from_numpy(arrays[f"{letter}{index}"]) for letter in "wb")
            layer.load_state_dict({"weight": weight, "bias": bias})
        return pupil
