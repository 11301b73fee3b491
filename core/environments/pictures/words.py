"""The names of actions in the environments that are usually played from pictures."""

from typing import Any

from butfor.core.families.classic.words import Verbs
from butfor.core.families.highway.words import VERBS as ROAD_VERBS

_GRID = ("Turn left", "Turn right", "Forward", "Pick up", "Drop", "Toggle", "Done")
_RACING = ("Coast", "Steer right", "Steer left", "Gas", "Brake")
_PONG = {"RIGHT": "UP", "LEFT": "DOWN", "RIGHTFIRE": "UPFIRE", "LEFTFIRE": "DOWNFIRE"}
_WAYS = (
    *("up", "down", "left", "right"),
    *(f"{first} and {second}" for first in ("up", "down") for second in ("left", "right")),
)

VERBS: dict[str, Verbs] = {
    **ROAD_VERBS,
    **{way.capitalize(): (f"move {way}", f"moved {way}") for way in _WAYS},
    **{
        f"{way.capitalize()} with fire": (f"move {way} and fire", f"moved {way} and fired")
        for way in _WAYS
    },
    "Stay": ("stay still", "stayed still"),
    "Fire": ("press fire", "pressed fire"),
    "Turn left": ("turn left", "turned left"),
    "Turn right": ("turn right", "turned right"),
    "Forward": ("go forward", "went forward", "gone forward"),
    "Coast": ("coast", "coasted"),
    "Steer left": ("steer left", "steered left"),
    "Steer right": ("steer right", "steered right"),
    "Gas": ("accelerate", "accelerated"),
    "Brake": ("brake", "braked"),
}
# In Pong the button does not move the paddle, so a sentence leaves it out.
PONG_VERBS = {"Fire": VERBS["Stay"], "Up with fire": VERBS["Up"], "Down with fire": VERBS["Down"]}


def is_a(base: Any, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(base).__mro__)


def is_pong(base: Any) -> bool:
    return is_a(base, "AtariEnv") and base._game == "pong"


def action_names(base: Any) -> tuple[str, ...]:
    """Those of an unwrapped environment, or none if they are unknown."""
    continuous = hasattr(base.action_space, "low")
    if is_a(base, "CarRacing"):
        return ("Steer", "Gas", "Brake") if continuous else _RACING
    if is_a(base, "MiniGridEnv"):
        return _GRID[: base.action_space.n]
    if is_a(base, "AtariEnv") and not continuous:
        meanings = base.get_action_meanings()
        renamed = _PONG if is_pong(base) and len(meanings) == 6 else {}
        return tuple(_joystick(renamed.get(meaning, meaning)) for meaning in meanings)
    return ()


def alike_actions(base: Any) -> list[list[int]]:
    """Groups of actions that move the agent in the same way."""
    six = getattr(base.action_space, "n", 0) == 6
    return [[0, 1], [2, 4], [3, 5]] if is_pong(base) and six else []


def _joystick(meaning: str) -> str:
    if meaning in ("NOOP", "FIRE"):
        return "Stay" if meaning == "NOOP" else "Fire"
    ways = [way for way in _WAYS[:4] if way.upper() in meaning]
    return " and ".join(ways).capitalize() + " with fire" * ("FIRE" in meaning)
