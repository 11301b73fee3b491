"""The wrappers that Atari agents are trained behind."""

from dataclasses import replace
from typing import Any

from butfor.core.agents.family_wrappers import SavedWrapper, UsualWrappers
from butfor.core.environments.wrapping import WrapperSpec


class UsualFrames(UsualWrappers):
    @classmethod
    def handles(cls, given: Any) -> bool:
        return bool(given.shape == (210, 160, 3))

    def likely(self, own: Any, given: Any) -> tuple[str, str] | None:
        flags = "--atari" + f" --frame-stack {min(own.shape)}" * (min(own.shape) != 4)
        return ("on Atari's usual frames", flags) if own.shape[1:2] == (84,) else None


class WholeGames(SavedWrapper):
    """The RL Zoo reports the score of whole games, before any wrapper has changed the rewards."""

    @classmethod
    def handles(cls, saved: WrapperSpec) -> bool:
        return saved.path.startswith("stable_baselines3.") and saved.path.endswith(":AtariWrapper")

    def for_play(self, saved: WrapperSpec) -> WrapperSpec:
        whole = {"terminal_on_life_loss": False, "clip_reward": False}
        return replace(saved, options={**saved.options, **whole})
