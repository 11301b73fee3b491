"""Turns a result into plain JSON types and back. Recordings store these keys, so keep them all."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.counterfactuals import Counterfactual
from butfor.core.attribution.features import Feature
from butfor.core.attribution.findings import Findings
from butfor.core.attribution.histogram import Distribution
from butfor.core.attribution.transitions import SparseTransitions, Transitions
from butfor.core.errors import ButforError, in_plain_words

_FIRST_KEYS = ("features", "state", "action", "exact", "samples", "scores", "stderr")
_SIMPLE_FIELDS: dict[str, type] = {"output": str, "background": str, "exact": bool, "samples": int}
_SIMPLE_FIELDS |= {"evaluations": int, "left_out": float, "constant": bool, "options": dict}


def to_dict(result: Findings) -> dict[str, Any]:
    saved: dict[str, Any] = _plain(result)
    saved["inputs"], saved["features"] = saved["features"], saved.pop("names")
    for feature in saved["inputs"]:  # a key in JSON cannot be a number
        feature["words"] = feature["words"] and [list(pair) for pair in feature["words"].items()]
    # JSON has no -inf, which is the score of a masked action.
    saved["outputs"] = [value if value > -math.inf else None for value in saved["outputs"]]
    return {key: saved[key] for key in _FIRST_KEYS} | saved


def fields_from_dict(saved: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a `Result`, with every shape and index checked."""
    try:
        return {name: kind(saved[name]) for name, kind in _SIMPLE_FIELDS.items()} | _fields(saved)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ButforError(
            f"This is not a saved explanation ({in_plain_words(error).rstrip('.')}); "
            "use what Result.to_dict gave."
        ) from error


def _fields(saved: Mapping[str, Any]) -> dict[str, Any]:
    players, width = len(saved["features"]), len(saved["inputs"])
    outputs = np.array([-math.inf if value is None else value for value in saved["outputs"]], float)

    def action(value: Any) -> Any:
        if saved["output"] == "continuous":
            return _array(value, len(outputs))
        return float(value) if saved["output"] == "real" else range(len(outputs)).index(value)

    def example(found: Mapping[str, Any]) -> Counterfactual:
        state, cause = _array(found["state"], width), range(players).index(found["cause"])
        parts = _indices(found["witnesses"], players), _indices(found["changed"], width)
        taken, possible = action(found["action"]), bool(found["possible"])
        return Counterfactual(state, taken, cause, *parts, possible)

    return {
        "features": tuple(map(_feature, saved["inputs"])),
        "state": _array(saved["state"], width),
        "outputs": outputs,
        "action": action(saved["action"]),
        "action_names": saved["action_names"] and tuple(map(str, saved["action_names"])),
        "names": tuple(map(str, saved["features"])),
        "members": tuple(_indices(saved["members"][player], width) for player in range(players)),
        "scores": {method: _array(row, players) for method, row in saved["scores"].items()},
        "stderr": {method: _array(saved["stderr"][method], players) for method in saved["scores"]},
        "background_noise": {
            method: _array(row, players)
            for method, row in saved.get("background_noise", {}).items()
        },
        "transitions": _transitions(saved["transitions"], (players, len(outputs), len(outputs))),
        "distribution": saved["distribution"] and _distribution(saved["distribution"]),
        "counterfactuals": tuple(map(example, saved["counterfactuals"])),
    }


def _feature(saved: Mapping[str, Any]) -> Feature:
    words, continuous = dict(saved["words"] or ()), saved["continuous"]
    return Feature(saved["name"], saved["values"], saved["unit"], words, continuous=continuous)


def _distribution(saved: Mapping[str, Any]) -> Distribution:
    return Distribution(*(np.array(saved[name], float) for name in Distribution.__match_args__))


def _transitions(saved: Any, shape: tuple[int, int, int]) -> Transitions | None:
    if isinstance(saved, Mapping):
        keys = np.array(saved["keys"], np.int64)
        return SparseTransitions(shape, keys, _array(saved["chances"], len(keys)))
    return None if saved is None else _array(saved, *shape)


def _array(values: Any, *shape: int) -> Array:
    return np.array(values, float).reshape(shape)


def _indices(values: Any, count: int) -> tuple[int, ...]:
    return tuple(map(range(count).index, values))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
