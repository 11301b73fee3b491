"""How Gymnasium's standard environments end, and which of those endings are failures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from butfor.core.environments.failures import TIME_OUT, UNFINISHED, Failure
from butfor.core.environments.world import World
from butfor.core.user_code.objects import is_users

_CLIFF_REWARD = -100
_JOSTLE = 0.002


@dataclass(frozen=True)
class Endings:
    mishap: Callable[[World], str] = lambda world: ""
    """What went wrong in the last step, if anything did."""
    success: str = "Reached the goal"
    """How the episode terminates without a mishap."""
    needs_success: bool = False
    """Whether running out of time is a failure."""
    aim: str = ""
    """What it has yet to do when time runs out, if that is no failure."""
    steps_a_second: int = 10_000


def _cart_pole(world: World) -> str:
    if not world.terminated:
        return ""
    off_track = abs(world.base.state[0]) > world.base.x_threshold
    return "Ran off the track" if off_track else "Dropped the pole"


def _frozen_lake(world: World) -> str:
    return "Fell into a hole" if world.base.desc.flat[world.base.s] == b"H" else ""


def _cliff(world: World) -> str:
    # A fall puts the walker back at the start, so only the reward tells it from a step there.
    return "Fell off the cliff" if world.own_reward <= _CLIFF_REWARD else ""


def _lander(world: World) -> str:
    if world.base.game_over:
        return "Crashed"
    return "Flew off the screen" if world.terminated and world.base.lander.awake else ""


def _walker(world: World) -> str:
    if world.base.game_over:
        return "Fell over"
    return "Walked off the start" if world.base.hull.position[0] < 0 else ""


def _terminating(text: str) -> Endings:
    return Endings(lambda world: text if world.terminated else "", steps_a_second=3000)


def _mini_grid(world: World) -> str:
    return "Failed its mission" if world.terminated and world.own_reward <= 0 else ""


_REACHING = Endings(needs_success=True)
_BY_CLASS_NAME = {
    "CartPoleEnv": Endings(_cart_pole),
    "MountainCarEnv": _REACHING,
    "Continuous_MountainCarEnv": _REACHING,
    "AcrobotEnv": Endings(needs_success=True, steps_a_second=5000),
    "FrozenLakeEnv": Endings(_frozen_lake, needs_success=True),
    "CliffWalkingEnv": Endings(_cliff, needs_success=True),
    "LunarLander": Endings(_lander, "Landed", aim="came to rest", steps_a_second=8000),
    "BipedalWalker": Endings(
        _walker, "Reached the end", aim="reached the end", steps_a_second=2000
    ),
    "MiniGridEnv": Endings(_mini_grid, needs_success=True, steps_a_second=2000),
    **dict.fromkeys(("HopperEnv", "Walker2dEnv", "HumanoidEnv"), _terminating("Fell over")),
    "AntEnv": _terminating("Tumbled"),
    "InvertedPendulumEnv": _terminating("Dropped the pole"),
    "InvertedDoublePendulumEnv": _terminating("Dropped the pole"),
}


_TERM_NAMES = {
    "CartPoleEnv": {"": "staying up"},
    "MountainCarEnv": {"": "step cost"},
    "Continuous_MountainCarEnv": {"pow": "effort", "if": "goal"},
    "AcrobotEnv": {"": "step cost"},
    "FrozenLakeEnv": {"1": "goal"},
    "CliffWalkingEnv": {"-1": "step cost", "-100": "cliff"},
    "LunarLander": {
        r"100 . sqrt.state.0": "distance", r"100 . sqrt.state.2": "speed", "100 . abs": "tilt",
        r"10 . state.6": "right leg", r"10 . state.7": "left leg", "m_power": "main engine",
        "s_power": "side engines", "if game_over": "crash", "unless lander.awake": "landing",
    },
    "BipedalWalker": {"130": "progress", "5.0": "tilt", "0.00035": "effort", "if game": "fall"},
}  # fmt: skip


def _endings_of(base: Any) -> Endings | None:
    for kind in type(base).__mro__:
        standard = kind.__module__.startswith(("gymnasium.", "minigrid."))
        if standard and kind.__name__ in _BY_CLASS_NAME:
            return _BY_CLASS_NAME[kind.__name__]
    return None


class StandardWorld(World):
    def __init__(self, env: Any, reset_options: Mapping[str, Any]) -> None:
        super().__init__(env, reset_options)
        self._endings = _endings_of(self.base) or Endings()
        own_reward = self.wiring.plain and not is_users(type(self.base))
        self.term_names = _TERM_NAMES.get(type(self.base).__name__, {}) if own_reward else {}

    @classmethod
    def handles(cls, base: Any) -> bool:
        return _endings_of(base) is not None

    @property
    def steps_a_second(self) -> float:
        return self._endings.steps_a_second

    def known_failure(self) -> Failure | None:
        if mishap := self._endings.mishap(self):
            return Failure(mishap)
        timed_out = self.truncated and not self.terminated
        return TIME_OUT if timed_out and self._endings.needs_success else None

    @property
    def unfinished(self) -> bool:
        return bool(self._endings.aim) and self.timed_out and not self.failure()

    def outcome(self) -> str:
        if not self.terminated:
            aim = self._endings.aim
            return f"{UNFINISHED} {aim}" if aim and self.timed_out else super().outcome()
        return self._endings.mishap(self) or self._endings.success

    def jostle(self, random: np.random.Generator) -> bool:
        if not hasattr(self.base, "state") or "classic_control" not in type(self.base).__module__:
            return False
        space, state = self.base.observation_space, np.array(self.base.state)
        # Bounded quantities move in proportion to their range, if that is under 1.
        spans = np.minimum(space.high[-len(state) :], 0.5) * 2
        self.base.state = state + random.normal(0, _JOSTLE * spans)
        return True
