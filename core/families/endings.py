"""A base for the worlds of libraries whose episodes end in a mishap, a success or a time limit."""

from collections.abc import Mapping
from typing import Any, ClassVar

from butfor.core.environments.failures import TIME_OUT, UNFINISHED, Failure
from butfor.core.environments.registry import is_a
from butfor.core.environments.world import World
from butfor.core.user_code.objects import is_users


class StandardWorld(World):
    environments: ClassVar[tuple[str, ...]] = ()
    """The names of the library's classes."""
    library: ClassVar = "gymnasium."
    success: ClassVar = "Reached the goal"
    """How the episode terminates without a mishap."""
    needs_success: ClassVar = False
    """Whether running out of time is a failure."""
    aim: ClassVar = ""
    """What it has yet to do when time runs out, if that is no failure."""
    steps_a_second = 10_000

    def __init__(self, env: Any, reset_options: Mapping[str, Any]) -> None:
        super().__init__(env, reset_options)
        if not self.wiring.plain or is_users(type(self.base)):  # the reward may be another
            self.term_names = {}

    @classmethod
    def handles(cls, base: Any) -> bool:
        return any(is_a(base, name, cls.library) for name in cls.environments)

    def mishap(self) -> str:
        """What went wrong in the last step, if anything did."""
        return ""

    def known_failure(self) -> Failure | None:
        if mishap := self.mishap():
            return Failure(mishap)
        return TIME_OUT if self.truncated and not self.terminated and self.needs_success else None

    @property
    def unfinished(self) -> bool:
        return bool(self.aim) and self.timed_out and not self.failure()

    def outcome(self) -> str:
        if self.terminated:
            return self.mishap() or self.success
        return f"{UNFINISHED} {self.aim}" if self.aim and self.timed_out else super().outcome()
