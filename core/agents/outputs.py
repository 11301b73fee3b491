"""Works out what a function or ONNX model returns, and turns that into an agent's scores."""

from typing import Any

import numpy as np
from gymnasium import spaces

from butfor.core.agents.agent import Function, Kind, describe_space
from butfor.core.agents.expected import Expected
from butfor.core.arrays import Array
from butfor.core.environments.action_parts import joint_scores, off_and_on, part_sizes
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
    if sizes := expected.parts:  # a number for each part, or for each value of each part
        return outputs.shape[1] in (len(sizes), sum(sizes))
    names_action = outputs.shape[1] == 1 and not expected.continuous and not expected.score_kind
    if expected.kind == "choice":
        return names_action
    return names_action or expected.outputs in (None, outputs.shape[1])


def infer_kind(outputs: Array, expected: Expected) -> Kind:
    if expected.kind or expected.continuous:
        return expected.kind or "continuous"
    if expected.parts:
        return _kind_of_parts(outputs, expected.action_space)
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
        return parts_converter(kind, expected.action_space)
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


def _kind_of_parts(outputs: Array, space: Any) -> Kind:
    sizes = part_sizes(space)
    if outputs.shape[1] == len(sizes):
        if not isinstance(space, spaces.MultiBinary) or np.isin(outputs, (0, 1)).all():
            return "choice"
        return "probabilities" if ((outputs >= 0) & (outputs <= 1)).all() else "logits"
    parts = np.split(outputs, np.cumsum(sizes)[:-1], axis=1)
    return "probabilities" if all(map(are_probabilities, parts)) else "logits"


def parts_converter(kind: Kind, space: Any) -> Function:
    """A function from raw outputs to a score for each combination of the parts."""
    sizes = part_sizes(space)

    def chosen(actions: Array) -> Array:
        values = actions - np.ravel(getattr(space, "start", 0))
        valid = ((values >= 0) & (values < sizes) & (values == np.rint(values))).all(axis=1)
        if not valid.all():
            raise ButforError(
                f"The agent chose {actions[~valid][0].tolist()}, which is not an action of "
                f"{describe_space(space)}. Return one, or each part's scores side by side."
            )
        numbers = np.ravel_multi_index(tuple(values.T.astype(int)), sizes)
        scores: Array = (numbers[:, None] == np.arange(np.prod(sizes))).astype(np.float32)
        return scores

    def summed(scores: Array) -> Array:
        return joint_scores(off_and_on(scores) if scores.shape[1] == len(sizes) else scores, sizes)

    def multiplied(chances: Array) -> Array:
        if chances.shape[1] == len(sizes):
            chances = np.stack([1 - chances, chances], axis=2).reshape(len(chances), sum(sizes))
        with np.errstate(divide="ignore"):
            products: Array = np.exp(joint_scores(np.log(chances, dtype=float), sizes))
        return products

    return {"choice": chosen, "probabilities": multiplied}.get(kind, summed)
