"""Words for a body with several motors. A sentence names one, where a list would hide the point."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Result
from butfor.core.environments.domain import Domain
from butfor.core.environments.narration import narrator_for
from butfor.core.explain.examples import NOTICEABLE
from butfor.core.steps import Action, Step

CHOICE = "The headline names one motor: a working one that its causes move much."
MOST_SAID = 1
"""Facts about joints are hard to picture, so a headline gives only one."""
_IDLE = 0.05


class Change(NamedTuple):
    brief: str
    """After "it would"."""
    done: str
    """After "it would have"."""


def has_motors(domain: Domain, result: Result) -> bool:
    whole = result.output == "continuous" and result.options.get("dimension") is None
    return whole and bool(domain.motors)


def most_moved(step: Step, result: Result, players: Sequence[int], others: Sequence[Action]) -> int:
    """The motor that these causes move most, of those with half the strongest one's power.

    If it is the same in all the examples' actions, `others`, it gives way to a working motor that
    is not, provided that the causes move that one at least half as much.
    """
    assert result.distribution is not None
    moves = np.hypot(result.distribution.mean, result.distribution.spread)[list(players)]
    power = np.abs(step.action).clip(max=1)
    moves = moves.sum(axis=0)
    best = int(np.argmax(np.where(power >= power.max() / 2, moves, -1)))
    shown = np.any([changed(step, other) for other in others], axis=0)
    fit = shown & (power >= _IDLE) & (moves >= moves[best] / 2)
    return best if fit[best] or not fit.any() else int(np.argmax(np.where(fit, moves, -1)))


def changed(step: Step, action: Action | Array) -> Array:
    """Whether each motor differs noticeably in another action."""
    both = np.clip([np.ravel(step.action), np.ravel(action)], -1, 1)
    return np.asarray(np.ptp(both, axis=0) / 2 >= NOTICEABLE)


def push(domain: Domain, step: Step, motor: int) -> str:
    """What one motor did: "pushed the knee back (48%) against its swing"."""
    alone = np.where(np.arange(len(domain.actions)) == motor, step.action, 0)
    return f"{domain.did(alone)} {narrator_for(domain, step).drive(motor)}".strip()


def gain(step: Step, result: Result, player: int, motor: int) -> float:
    """What a cause adds to that push, compared with its replacements. It is 0 if slight."""
    assert result.distribution is not None
    power = np.ravel(step.action)[motor]
    added = float(result.distribution.mean[player][motor] * np.sign(power))
    return added if min(abs(added), abs(power)) >= _IDLE else 0


def share(gain: float) -> str:
    way = "strengthens" if gain > 0 else "weakens"
    return f"On average, that {way} the push by {abs(gain):.0%} of full power." * bool(gain)


def change(domain: Domain, step: Step, action: Array, motor: int) -> Change:
    """How `motor` differs in another action, or else the motor that differs most."""
    both = np.clip([np.ravel(step.action), action], -1, 1)
    moves = np.ptp(both, axis=0) / 2
    motor = motor if moves[motor] >= NOTICEABLE else int(moves.argmax())
    (joint, ways), (old, new) = list(domain.motors.items())[motor], both[:, motor]
    before, after = ways[int(old > 0)], ways[int(new > 0)]
    if abs(new) < _IDLE:
        return Change(f"hardly push the {joint}", f"hardly pushed the {joint} at all")
    words, rest = f"the {joint} {after}", f"instead of {before}"
    if abs(old) < _IDLE:
        rest = "instead of resting it"
    elif before == after:
        words += " harder" if abs(new) > abs(old) else " less hard"
        rest = f"({abs(new):.0%}, not {abs(old):.0%})"
    return Change(f"push {words}", f"pushed {words} {rest}")
