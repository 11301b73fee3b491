"""A result in plain JSON types and back. Recordings hold this form, so keys are only ever added."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.counterfactuals import Counterfactual
from butfor.core.attribution.features import Feature
from butfor.core.attribution.histogram import Distribution
from butfor.core.attribution.transitions import SparseTransitions, Transitions
from butfor.core.errors import ButforError, in_plain_words

if TYPE_CHECKING:
    from butfor.core.attribution.result import Result


def to_dict(result: Result) -> dict[str, Any]:
    sparse = isinstance(result.transitions, SparseTransitions)
    saved: dict[str, Any] = _plain(
        {
            "features": result.names,
            "state": result.state,
            "action": result.action,
            "exact": result.exact,
            "samples": result.samples,
            "scores": result.scores,
            "stderr": result.stderr,
            "transitions": vars(result.transitions) if sparse else result.transitions,
            "distribution": result.distribution and vars(result.distribution),
            "counterfactuals": [vars(example) for example in result.counterfactuals],
            "background": result.background,
            "constant": result.constant,
            "left_out": result.left_out,
            "evaluations": result.evaluations,
            "output": result.output,
            # JSON has no -inf, which is the score of a masked action.
            "outputs": [value if value > -math.inf else None for value in result.outputs.tolist()],
            "action_names": result.action_names,
            "options": result.options,
            "members": result.members,
            "inputs": [
                vars(feature) | {"words": feature.words and list(feature.words.items())}
                for feature in result.features
            ],
        }
    )
    return saved


def fields_from_dict(saved: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return _fields(saved)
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
        return float(value) if saved["output"] == "real" else _index(value, len(outputs))

    distribution, action_names = saved["distribution"], saved["action_names"]
    return {
        "features": tuple(
            Feature(
                f["name"],
                f["values"],
                f["unit"],
                dict(f["words"] or ()),
                continuous=f["continuous"],
            )
            for f in saved["inputs"]
        ),
        "state": _array(saved["state"], width),
        "output": str(saved["output"]),
        "outputs": outputs,
        "action": action(saved["action"]),
        "action_names": action_names and tuple(map(str, action_names)),
        "names": tuple(map(str, saved["features"])),
        "members": tuple(_indices(saved["members"][player], width) for player in range(players)),
        "scores": {method: _array(row, players) for method, row in saved["scores"].items()},
        "stderr": {method: _array(saved["stderr"][method], players) for method in saved["scores"]},
        "transitions": _transitions(saved["transitions"], (players, len(outputs), len(outputs))),
        "distribution": distribution
        and Distribution(
            **{f: np.array(distribution[f], float) for f in Distribution.__match_args__}
        ),
        "counterfactuals": tuple(
            Counterfactual(
                _array(example["state"], width),
                action(example["action"]),
                _index(example["cause"], players),
                _indices(example["witnesses"], players),
                _indices(example["changed"], width),
                bool(example["possible"]),
            )
            for example in saved["counterfactuals"]
        ),
        "exact": bool(saved["exact"]),
        "samples": int(saved["samples"]),
        "evaluations": int(saved["evaluations"]),
        "background": str(saved["background"]),
        "left_out": float(saved["left_out"]),
        "constant": bool(saved["constant"]),
        "options": dict(saved["options"]),
    }


def _transitions(saved: Any, shape: tuple[int, int, int]) -> Transitions | None:
    if isinstance(saved, Mapping):
        keys = np.array(saved["keys"], np.int64)
        return SparseTransitions(shape, keys, _array(saved["chances"], len(keys)))
    return None if saved is None else _array(saved, *shape)


def _array(values: Any, *shape: int) -> Array:
    return np.array(values, float).reshape(shape)


def _index(value: Any, count: int) -> int:
    return range(count).index(value)


def _indices(values: Any, count: int) -> tuple[int, ...]:
    return tuple(_index(value, count) for value in values)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value
