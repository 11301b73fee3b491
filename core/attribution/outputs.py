"""Reads a policy's output: which action it took, and whether that keeps the explained action."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.checks import finite_array, positive_number, unknown, whole_number
from butfor.core.errors import ButforError

OUTPUTS = ("scores", "probabilities", "continuous", "real")
LEAST_LOG = -100.0  # a floor on log-probabilities, which keeps `coupling.py` finite
RIVALS = 4  # how many runner-up actions `controls.py` follows
DEFAULT_SHARPNESS = 10 * math.log(2)  # moving by a tenth of the range halves `keep`


@dataclass(frozen=True)
class Readings:
    """What the policy did in some states. The last axis of each array is the state."""

    action: Array
    """The top action. For continuous actions, 0 means kept (`keep` >= 0.5) and 1 means lost."""
    keep: Array
    """1 if the explained action is taken, else 0. See also `Continuous` and `Real`."""
    margin: Array
    """The explained action's score minus the best other score, for discrete actions."""
    leads: Array
    """[rival, state]: the explained action's score minus that of each runner-up action."""
    detail: Array
    """[output, state]: log-probabilities or raw outputs, where a score needs them."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in fields))

    def only(self, which: Array) -> Self:
        return type(self)(*(array.take(which, axis=-1) for array in vars(self).values()))


class Discrete:
    """Reads a score or a probability for each action."""

    def __init__(
        self, at_state: Array, probabilities: bool, temperature: float, rivals: int = 0
    ) -> None:
        if len(at_state) < 2:
            raise ButforError(
                "The policy returned shape (rows,) or (rows, 1), one number for each row; return "
                "a score for every action, or pass output='real' or output='continuous'."
            )
        self._probabilities = probabilities
        self._temperature = temperature or (1.0 if probabilities else 0.0)
        self.stochastic = self._temperature > 0
        self.actions = len(at_state)
        self.chosen = int(at_state.argmax())
        self._countdown = np.arange(self.actions, dtype=np.min_scalar_type(self.actions))[
            ::-1, None
        ]
        self._rivals = np.argsort(-at_state, kind="stable")[1 : 1 + rivals]
        size = 1.0 if probabilities else float(abs(at_state[np.isfinite(at_state)]).max(initial=0))
        self.magnitude = size / (self._temperature or 1.0)
        """The size of the policy's outputs, which sets the size of their rounding errors."""

    def read(self, outputs: Array) -> Readings:
        scores = outputs.T.copy()  # NumPy is slow along a short last axis
        top = scores.max(axis=0)
        if not np.isfinite(top).all():  # -inf is allowed for the others, to mask an action
            raise _not_finite()
        if self._probabilities and (scores.min() < 0 or abs(scores.sum(axis=0) - 1).max() > 1e-2):
            raise ButforError(
                "The policy's probabilities are negative or do not sum to 1; normalise them, or "
                "pass output='scores'."
            )
        detail = self._log_chances(outputs) if self.stochastic else scores[:0].copy()
        action = (
            self.actions - 1 - ((scores == top) * self._countdown).max(axis=0)
        )  # a quick argmax
        own = scores[self.chosen].copy()
        scores[self.chosen] = -np.inf
        with np.errstate(over="ignore", invalid="ignore"):
            margin, leads = own - scores.max(axis=0), own - scores[self._rivals]
        return Readings(action, (action == self.chosen).view(np.int8), margin, leads, detail)

    def _log_chances(self, outputs: Array) -> Array:
        logits = outputs.astype(np.float64)
        with np.errstate(divide="ignore", over="ignore"):
            if self._probabilities:
                logits = np.log(logits)
            logits = (logits - logits.max(axis=1, keepdims=True)) / self._temperature
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
        floored: Array = np.maximum(logits.T, LEAST_LOG, order="C")
        return floored

    def action(self, outputs: Array) -> Any:
        return int(outputs.argmax())


class Continuous:
    """Reads a vector of actions: keep = exp(-sharpness * distance from the explained action)."""

    chosen = 0

    def __init__(
        self, at_state: Array, action_range: object, sharpness: float, dimension: int | None
    ) -> None:
        """With a `dimension`, the other actions are ignored."""
        try:
            low, high = (finite_array(end, "action_range") for end in action_range)  # type: ignore[attr-defined]
            self.span = np.broadcast_to(high - low, at_state.shape).astype(np.float64)
        except (TypeError, ValueError):
            self.span = np.zeros(1)
        if not (self.span > 0).all():
            raise ButforError(
                "output='continuous' needs action_range=(low, high): finite, with low below high, "
                f"each one number or {len(at_state)}."
            )
        self._watched = slice(None)
        if dimension is not None:
            first = whole_number(dimension, "dimension", 0, len(at_state) - 1)
            self._watched = slice(first, first + 1)
        self.span = self.span[self._watched]
        self._at_state = at_state[self._watched].astype(np.float64)
        self._sharpness = sharpness
        self.magnitude = float(self.span.min())

    def read(self, outputs: Array) -> Readings:
        detail = _finite(outputs)[:, self._watched]
        distance = np.linalg.norm((detail - self._at_state) / self.span, axis=1)
        keep = np.exp(-self._sharpness * distance)
        lost = (keep < 0.5).astype(np.intp)
        return Readings(lost, keep, np.zeros(len(keep)), detail.T[:0], detail.T.copy())

    def action(self, outputs: Array) -> Any:
        return outputs.astype(np.float64)


class Real:
    """Reads one number, such as a value estimate. `keep` is the number itself."""

    chosen = 0
    span = np.ones(1)

    def __init__(self, at_state: Array) -> None:
        if len(at_state) != 1:
            raise ButforError(
                f"output='real' needs one number for each row, but the policy returned "
                f"{len(at_state)}; return the one to explain."
            )
        self.magnitude = abs(float(at_state[0]))

    def read(self, outputs: Array) -> Readings:
        detail, zeros = _finite(outputs).T, np.zeros(len(outputs), np.intp)
        return Readings(zeros, detail[0], zeros, detail[:0], detail)

    def action(self, outputs: Array) -> Any:
        return float(outputs[0])


Reader = Discrete | Continuous | Real


def choose_reader(
    output: str,
    at_state: Array,
    temperature: float,
    action_range: object,
    sharpness: float | None,
    dimension: int | None,
    forecasts: bool,
) -> Reader:
    if output not in OUTPUTS:
        raise unknown("output", output, OUTPUTS)
    if output != "continuous" and (action_range is not None or sharpness is not None):
        raise ButforError("action_range and sharpness need output='continuous'; leave them out.")
    if output != "continuous" and dimension is not None:
        raise ButforError("dimension picks one of several continuous actions; leave it out.")
    if temperature != 0:
        positive_number(temperature, "A temperature other than 0")
        if output in ("continuous", "real"):
            raise ButforError(
                f"temperature softens a choice among actions, which output={output!r} does not "
                "make; leave it out."
            )
    if output == "real":
        return Real(at_state)
    if output == "continuous":
        rate = DEFAULT_SHARPNESS if sharpness is None else positive_number(sharpness, "sharpness")
        return Continuous(at_state, action_range, rate, dimension)
    return Discrete(at_state, output == "probabilities", temperature, RIVALS if forecasts else 0)


def _finite(outputs: Array) -> Array:
    if not np.isfinite(outputs).all():
        raise _not_finite()
    return outputs.astype(np.float64)


def _not_finite() -> ButforError:
    return ButforError(
        "The policy returned NaN or infinity; it must give finite numbers for every mix of the "
        "state with the background's values."
    )
