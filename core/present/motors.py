"""Words for a body with several motors. A sentence names one, where a list would hide the point."""

from typing import NamedTuple

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Result
from butfor.core.environments.domain import Domain
from butfor.core.explain.examples import NOTICEABLE, strong_motors
from butfor.core.steps import Action, Step

CHOICE = "The headline names only one of the strongest motors."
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
    """The strong motor that differs most in the `other` action, or else the strongest."""
    moves = np.abs(step.action) if other is None else _moves(step, other)
    return int(np.argmax(moves * strong_motors(step.action)))


def _moves(step: Step, action: Action) -> Array:
    """How much each motor differs in another action, as a share of its range."""
    return np.asarray(np.ptp(np.clip([step.action, action], -1, 1), axis=0) / 2)


def changed(step: Step, action: Action) -> Array:
    """Whether each motor differs noticeably in another action."""
    return np.asarray(_moves(step, action) >= NOTICEABLE)


def push(domain: Domain, step: Step, motor: int) -> str:
    """What one motor did: "pushed the knee back at 48% power"."""
    return domain.did(np.where(np.arange(len(domain.actions)) == motor, step.action, 0))


def change(domain: Domain, step: Step, action: Action, motor: int) -> Change:
    """How `motor` differs in another action, or else the motor that differs most."""
    both, moves = np.clip([step.action, action], -1, 1), _moves(step, action)
    motor = motor if moves[motor] >= NOTICEABLE else int(moves.argmax())
    (joint, ways), (old, new) = list(domain.motors.items())[motor], both[:, motor]
    before, after = ways[int(old > 0)], ways[int(new > 0)]
    if abs(new) < _IDLE:
        return Change(f"hardly push the {joint}", f"hardly pushed the {joint} at all")
    words, rest = f"the {joint} {after}", " instead"
    if before == after and abs(old) >= _IDLE:
        words, rest = words + (" harder" if abs(new) > abs(old) else " less hard"), ""
    return Change(f"push {words}", f"pushed {words}{rest} ({abs(new):.0%})")
