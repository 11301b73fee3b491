"""Words for a body with several motors. A sentence names one, where a list would hide the point."""

from typing import NamedTuple

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Result
from butfor.core.environments.domain import Domain
from butfor.core.explain.examples import NOTICEABLE
from butfor.core.steps import Action, Step

CHOICE = "The headline names only one of the motors."
_IDLE = 0.05


class Change(NamedTuple):
    brief: str
    """After "it would"."""
    done: str
    """After "it would have"."""


def has_motors(domain: Domain, result: Result) -> bool:
    whole = result.output == "continuous" and result.options.get("dimension") is None
    return whole and bool(domain.motors)


def most_telling(step: Step, other: Action | None) -> int:
    """The working motor that differs most in the `other` action, or else the strongest."""
    power = np.abs(step.action).clip(max=1)
    moves = _moves(step, other) * (power >= _IDLE) if other is not None else 0 * power
    return int(moves.argmax() if moves.max() >= NOTICEABLE else power.argmax())


def _moves(step: Step, action: Action) -> Array:
    """How much each motor differs in another action, as a share of its range."""
    return np.asarray(np.ptp(np.clip([step.action, action], -1, 1), axis=0) / 2)


def changed(step: Step, action: Action) -> Array:
    """Whether each motor differs noticeably in another action."""
    return np.asarray(_moves(step, action) >= NOTICEABLE)


def push(domain: Domain, step: Step, motor: int) -> str:
    """What one motor did: "pushed the knee back (48%)"."""
    return domain.did(np.where(np.arange(len(domain.actions)) == motor, step.action, 0))


def change(domain: Domain, step: Step, action: Action, motor: int, named: bool = True) -> Change:
    """How `motor` differs in another action, or else the motor that differs most."""
    both, moves = np.clip([step.action, action], -1, 1), _moves(step, action)
    if moves[motor] < NOTICEABLE:
        motor, named = int(moves.argmax()), True
    (joint, ways), (old, new) = list(domain.motors.items())[motor], both[:, motor]
    before, after, joint = ways[int(old > 0)], ways[int(new > 0)], f"the {joint}" if named else "it"
    if abs(new) < _IDLE:
        return Change(f"hardly push {joint}", f"hardly pushed {joint} at all")
    words, rest = f"{joint} {after}", f"instead of {before}"
    if abs(old) < _IDLE:
        rest = "instead of resting it"
    elif before == after:
        words = f"{words if named else joint} {'harder' if abs(new) > abs(old) else 'less hard'}"
        rest = f"({abs(new):.0%}, not {abs(old):.0%})" if named else f"({abs(new):.0%})"
    return Change(f"push {words}", f"pushed {words} {rest}")
