"""What an action does in a classic environment, so that a reader can see its point.

These are facts of the physics. They never claim to know what the agent intends.
"""

import math
from collections.abc import Callable

import numpy as np

from butfor.core.arrays import Array
from butfor.core.steps import Action

_BALANCED = np.radians([1, 3])  # a lean, and a swing each second


def _force(action: Action) -> float:
    """Of three discrete actions, the middle one does nothing."""
    force = float(action[0] if isinstance(action, tuple) else action - 1)
    return force if abs(force) >= 0.005 else 0.0


def _swing(power: float) -> str:
    return "" if not power else "building up the swing" if power > 0 else "braking the swing"


def _cart_pole(state: Array, action: Action) -> str:
    lean, swing = state[2:] * (1 if action else -1)
    if swing >= _BALANCED[1]:
        return "checking the pole's swing"
    return "moving under the leaning pole" if lean >= _BALANCED[0] else ""


def _mountain_car(state: Array, action: Action) -> str:
    return _swing(_force(action) * state[1] * (abs(state[1]) >= 0.00005))


def _acrobot(state: Array, action: Action) -> str:
    return _swing(_force(action) * state[5] * (abs(state[5]) >= 0.5))


def _pendulum(state: Array, action: Action) -> str:
    angle, torque = math.atan2(state[1], state[0]), _force(action)
    if abs(angle) < math.pi / 4 and abs(state[2]) < 0.5:
        return "holding it up against gravity" if angle * torque < 0 else ""
    return _swing(torque * state[2] * (abs(state[2]) >= 0.01))


def _lander(state: Array, action: Action) -> str:
    if isinstance(action, tuple):
        main, side = action[0] > 0, np.sign(action[1]) * (abs(action[1]) > 0.5)
    else:
        main, side = action == 2, {1: -1, 3: 1}.get(action, 0)
    if main:
        return "braking its fall" if state[3] < -0.001 and abs(state[4]) < 1 else ""
    # The engine that pushes it to the right also turns it clockwise.
    against = {"lean": side * state[4], "spin": side * state[5], "drift": -side * state[2]}
    motion = max(against, key=lambda name: against[name])
    return f"countering its {motion}" if against[motion] > 0.01 else ""


def _balance(state: Array) -> str:
    return "with the pole almost balanced" if (abs(state[2:]) < _BALANCED).all() else ""


def _touchdown(state: Array) -> str:
    return "with both legs on the ground" if (state[6:] > 0.5).all() else ""


def _stance(state: Array) -> str:
    feet = "neither foot", "only its light foot", "only its dark foot", "both feet"
    return f"with {feet[int(state[8] > 0.5) + 2 * int(state[13] > 0.5)]} down"


def _hop(state: Array) -> str:
    return f"on the way {'up' if state[6] > 0 else 'down'}" if abs(state[6]) >= 0.1 else ""


EFFECTS: dict[str, Callable[[Array, Action], str]] = {
    "CartPole": _cart_pole,
    "MountainCar": _mountain_car,
    "Acrobot": _acrobot,
    "Pendulum": _pendulum,
    "LunarLander": _lander,
}
MOMENTS: dict[str, Callable[[Array], str]] = {
    "CartPole": _balance,
    "LunarLander": _touchdown,
    "BipedalWalker": _stance,
    "Hopper": _hop,
}
"""What sort of moment it is, for when the action has no plain effect."""
