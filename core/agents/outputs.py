"""Works out what a function or ONNX model returns, and turns that into an agent's scores."""

from typing import Any

import numpy as np
from gymnasium import spaces

from butfor.core.agents import part_outputs
from butfor.core.agents.agent import Function, Kind
from butfor.core.agents.expected import Expected
from butfor.core.arrays import Array
from butfor.core.errors import ButforError

MEANINGS: dict[Kind, str] = {
    "values": "action values",
    "logits": "logits",
    "probabilities": "probabilities",
    "choice": "the action alone",
    "continuous": "continuous actions",
}
_MAX_UNDECLARED_ACTIONS = 10_000


def are_probabilities(scores: Array, tolerance: float = 1e-3) -> bool:
    return bool((scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=tolerance))


def agree(first: Array, second: Array) -> bool:
    """Whether two outputs are equal, allowing for rounding that varies with the batch size."""
    if first.shape != second.shape:
        return False
    size = np.abs(first[np.isfinite(first)].astype(float)).max(initial=0)
    return np.allclose(first, second, rtol=0, atol=1e-4 * size + 1e-7, equal_nan=True)


def to_bounds(actions: Array, space: Any, squashed: bool) -> Array:
    """Continuous actions mapped from ±1 onto a Box if they are `squashed`, and else clipped."""
    low, high = space.low.ravel(), space.high.ravel()
    return low + 0.5 * (actions + 1) * (high - low) if squashed else actions.clip(low, high)


def fits(outputs: Array, expected: Expected) -> bool:
    """Whether these rows have the width of scores, or of an action, for the environment."""
    if expected.parts:
        return part_outputs.fits(outputs.shape[1], expected.action_space)
    names_action = outputs.shape[1] == 1 and not expected.continuous and not expected.score_kind
    if expected.kind == "choice":
        return names_action
    return names_action or expected.outputs in (None, outputs.shape[1])


def infer_kind(outputs: Array, expected: Expected) -> Kind:
    if expected.kind or expected.continuous:
        return expected.kind or "continuous"
    if expected.parts:
        return part_outputs.infer_kind(outputs, expected.action_space)
    if outputs.shape[1] == 1:
        undeclared = expected.action_space is None and outputs.dtype.kind == "f"
        return "continuous" if undeclared else "choice"
    if are_probabilities(outputs):
        return "probabilities"
    if (outputs <= 0).all() and are_probabilities(np.exp(outputs)):
        return "logits"
    return "values"


def converter(kind: Kind, expected: Expected) -> Function:
    """A function that turns raw outputs into scores."""
    if expected.parts:
        return part_outputs.converter(kind, expected.action_space)
    if kind == "choice":
        return _OneHot(expected)
    return _checked_probabilities if kind == "probabilities" else _as_floats


def _as_floats(scores: Array) -> Array:
    return scores if scores.dtype.kind == "f" else scores.astype(float)


def _checked_probabilities(scores: Array) -> Array:
    if (scores < 0).any():
        raise ButforError(
            "The agent's output was taken as probabilities, but has negative numbers. Load it "
            'with kind="values" or kind="logits".'
        )
    return _as_floats(scores)


class _OneHot:
    """Turns action numbers into one-hot scores. With no action space, it counts those seen."""

    def __init__(self, expected: Expected) -> None:
        space = expected.action_space
        self._first = int(space.start) if isinstance(space, spaces.Discrete) else 0
        self._count = expected.outputs or 2
        self._limit = expected.outputs or _MAX_UNDECLARED_ACTIONS

    def __call__(self, actions: Array) -> Array:
        indices = actions[:, 0].astype(float) - self._first
        valid = (indices >= 0) & (indices < self._limit) & (indices == np.rint(indices))
        if not valid.all():
            raise ButforError(
                f"The agent chose action {actions[~valid][0, 0]:g}, but actions are the whole "
                f"numbers from {self._first} to {self._first + self._limit - 1}. Return one of "
                "those, or a score for each."
            )
        self._count = max(self._count, int(indices.max(initial=0)) + 1)
        scores: Array = (indices[:, None] == np.arange(self._count)).astype(np.float32)
        return scores
