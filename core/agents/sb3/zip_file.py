"""Stable-Baselines3 and sb3-contrib zips: reads the settings and weights, and runs nothing."""

import io
import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from butfor.core.agents import pickles
from butfor.core.agents.agent import Agent
from butfor.core.agents.expected import Expected
from butfor.core.agents.files import as_weights, check_size, open_archive, torch_data
from butfor.core.agents.history import decoded
from butfor.core.agents.sb3.policies import SavedPolicy, rebuild, refusal
from butfor.core.arrays import Array
from butfor.core.errors import ButforError


def read(path: Path, expected: Expected) -> Agent:
    with open_archive(path) as archive:
        _check_members(archive.namelist())
        data = json.loads(archive.read("data"))
        saved = SavedPolicy(
            module=str(data["policy_class"].get("__module__")),
            options=decoded(data.get("policy_kwargs") or {}),
            settings=data,
            observation_space=_space(decoded(data["observation_space"])),
            action_space=_space(decoded(data["action_space"]), may_start_anywhere=True),
            weights=read_weights(archive.read("policy.pth")),
        )
    return rebuild(saved, path.name)


def read_weights(data: bytes) -> dict[str, Array]:
    """From `policy.pth`. The usual kind needs no torch, which takes seconds to import."""
    with suppress(Exception):  # torch reads the rarer kinds, and names any damage
        return _float32_weights(data)
    return as_weights(torch_data(io.BytesIO(data)))


def _float32_weights(data: bytes) -> dict[str, Array]:
    with open_archive(io.BytesIO(data)) as archive:
        members = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    tensors, weights = pickles.as_plain(pickles.unpickle(members["data.pkl"])), {}
    check_size(4 * sum(math.prod(map(abs, one.arguments[2])) for one in tensors.values()))
    for name, tensor in tensors.items():
        (_, storage, key, *_), offset, shape, strides = tensor.arguments[:4]
        form = tensor.name, storage.name, members.get("byteorder", b"little")
        if form != ("_rebuild_tensor_v2", "FloatStorage", b"little"):
            raise ValueError("a rarer kind")
        steps = [4 * int(stride) for stride in strides]
        weights[name] = np.ndarray(shape, "<f4", members[f"data/{key}"], 4 * offset, steps).copy()
    return weights


def _check_members(names: list[str]) -> None:
    if "parameter_list" in names:
        raise ButforError(
            "This is from the older, TensorFlow Stable Baselines. Export it to ONNX, or wrap it "
            "in a function and name that as module:attribute."
        )
    if not {"data", "policy.pth"} <= set(names):
        raise ButforError(
            "This zip is not a Stable-Baselines3 model, as it lacks `data` or `policy.pth` at its "
            "top level. If it holds the agent's own file, unpack it first."
        )


def _space(record: pickles.Record, may_start_anywhere: bool = False) -> Space[Any]:
    """Rebuild a space that was saved by any version of gym or Gymnasium."""
    state = pickles.as_plain(record.state)
    if record.name == "Box":
        low, high = np.asarray(state["low"]), np.asarray(state["high"])
        return spaces.Box(low, high, dtype=low.dtype.type)
    if record.name == "Dict":
        return spaces.Dict([(key, _space(part)) for key, part in state["spaces"].items()])
    if record.name == "MultiBinary":
        return spaces.MultiBinary(list(state.get("_shape") or state["shape"]))
    if record.name not in ("Discrete", "MultiDiscrete"):
        raise refusal(f"it uses a space of its own, {record.name}")
    start = state.get("start", 0)
    if np.any(start) and not (may_start_anywhere and record.name == "Discrete"):
        raise refusal(f"it has a {record.name} space that does not start at 0")
    if record.name == "Discrete":
        return spaces.Discrete(int(state["n"]), start=int(start))
    return spaces.MultiDiscrete(state["nvec"])
