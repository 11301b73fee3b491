"""Guesses which wrappers an agent was trained behind, from how its spaces differ."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from butfor.core.agents.family_wrappers import UsualWrappers
from butfor.core.environments.registry import part_for
from butfor.core.environments.spaces import width
from butfor.core.environments.wrapping import MOST_FRAMES

_TIME_LEFT = "--wrapper sb3_contrib.common.wrappers.TimeFeatureWrapper"


def for_observations(own: Space[Any] | None, given: Space[Any] | None) -> str:
    """A sentence that names the likely wrapper and its flag, or "" if there is no good guess."""
    if isinstance(own, spaces.Dict) and isinstance(given, spaces.Dict):
        if set(own.spaces) < set(given.spaces):
            flag = f"--wrapper 'FilterObservation:filter_keys=[{','.join(own.spaces)}]'"
            return _advice("on only some of the keys", flag)
        shared = (for_observations(own[key], given[key]) for key in own if key in given.spaces)
        return next(filter(None, shared), "")
    if not isinstance(own, spaces.Box) or given is None:
        return ""
    if usual := part_for(UsualWrappers, given)().likely(own, given):
        return _advice(*usual)
    if len(own.shape) > 1 and own.shape[1:] == given.shape:
        flag = f"--wrapper FrameStackObservation:stack_size={own.shape[0]}"
        return _advice(f"on a stack of {own.shape[0]} frames", flag)
    ours, theirs = width(own), width(given)
    flat = len(own.shape) == 1 and not (isinstance(given, spaces.Box) and len(given.shape) == 1)
    flatten = "--wrapper FlattenObservation " * flat
    # With a single number, a clock looks like a second frame. Only a clock runs from 0.
    if ours == theirs + 1 and (theirs > 1 or own.low.flat[-1] == 0 != own.low.flat[0]):
        if 1 < own.high.flat[-1] < np.inf:
            return _advice("with the time added", f"{flatten}--wrapper TimeAwareObservation")
        advice = _advice("with the time left added", flatten + _TIME_LEFT)
        return f"{advice} For a wrapper of your own, use --wrapper module.Class."
    for size, clock in ((theirs, ""), (theirs + 1, f"{_TIME_LEFT} ")):
        frames, rest = divmod(ours, size)
        if not rest and 1 < frames <= MOST_FRAMES and (not clock or own.high.flat[-1] == 1):
            how = f"on a stack of {frames} frames, as VecFrameStack makes"
            return _advice(how, f"{flatten}{clock}--frame-stack {frames}")
    return ""


def for_actions(own: Space[Any] | None, given: Space[Any] | None) -> str:
    if not isinstance(given, spaces.Box):
        return ""
    if isinstance(own, spaces.Box) and own.shape == given.shape:
        if np.allclose([own.low, own.high], [given.low, given.high]):
            return ""
        low, high = (_typed(end) for end in (own.low, own.high))
        flag = f"--wrapper RescaleAction:min_action={low},max_action={high}"
        return _advice("with rescaled actions", flag)
    if isinstance(own, spaces.Discrete):
        bins = round(own.n ** (1 / width(given)))
        if bins ** width(given) == own.n:
            return _advice("with discrete actions", f"--wrapper DiscretizeAction:bins={bins}")
    return ""


def _typed(end: Any) -> str:
    numbers = [f"{number:g}" for number in end.flat]
    return numbers[0] if len(set(numbers)) == 1 else f"[{','.join(numbers)}]"


def _advice(how: str, flags: str) -> str:
    return f"If this is its environment, it was probably trained {how}: add `{flags}`."
