"""Reads a zip's `policy.pth`. The usual kind needs no torch, which takes seconds to import."""

import io
import math
import pickle
from collections import OrderedDict
from contextlib import suppress
from typing import Any

import numpy as np

from butfor.core.agents.files import as_weights, check_size, open_archive, torch_data
from butfor.core.arrays import Array


def read_weights(data: bytes) -> dict[str, Array]:
    with suppress(Exception):  # torch reads the rarer kinds, and names any damage
        return _float32_weights(data)
    return as_weights(torch_data(io.BytesIO(data)))


def _float32_weights(data: bytes) -> dict[str, Array]:
    """The pickle can only make tables and tuples. Arrays are made afterwards, within limits."""
    with open_archive(io.BytesIO(data)) as archive:
        members = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    if members.get("byteorder", b"little") != b"little":
        raise ValueError("another byte order")
    layouts = _Layouts(io.BytesIO(members["data.pkl"])).load()
    check_size(4 * sum(math.prod(map(abs, layout[2])) for layout in layouts.values()))
    return {
        name: np.ndarray(
            shape, "<f4", members[f"data/{key}"], 4 * offset, [4 * int(step) for step in strides]
        ).astype(np.float32)
        for name, (key, offset, shape, strides) in layouts.items()
    }


class _Layouts(pickle.Unpickler):
    """Gives each tensor's storage, offset, shape and strides."""

    def find_class(self, module: str, name: str) -> Any:
        return {
            "collections.OrderedDict": OrderedDict,
            "torch.FloatStorage": "float32",
            "torch._utils._rebuild_tensor_v2": lambda *parts: parts[:4],
        }[f"{module}.{name}"]

    def persistent_load(self, storage: Any) -> Any:
        return storage[2]
