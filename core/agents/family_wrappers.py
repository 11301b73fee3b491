"""What a family may know of the wrappers that its agents are trained behind.

Replay loads every family, so this imports no library.
"""

from typing import Any

from butfor.core.environments.wrapping import WrapperSpec


class UsualWrappers:
    @classmethod
    def handles(cls, given: Any) -> bool:
        """Whether it knows the environment that has this observation space."""
        return True

    def likely(self, own: Any, given: Any) -> tuple[str, str] | None:
        """How an agent that observes the Box `own` was probably trained, and the flags for that."""
        return None


class SavedWrapper:
    @classmethod
    def handles(cls, saved: WrapperSpec) -> bool:
        """Whether it knows this wrapper, which a training run's settings name."""
        return True

    def for_play(self, saved: WrapperSpec) -> WrapperSpec:
        return saved
