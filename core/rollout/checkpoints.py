"""Places in an episode to which a rollout can return."""

from collections.abc import Sequence
from dataclasses import dataclass

from butfor.core.arrays import Array
from butfor.core.steps import Action, Step
from butfor.core.user_code.luck import Luck

_MOST_SNAPSHOTS = 64


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The moment before a decision. It is a plain value, so it can go to another process."""

    seed: int
    actions: tuple[Action, ...]
    """Those taken since the episode began."""
    observation: Array
    """What the agent saw. A replay that ends with anything else has gone wrong."""
    snapshot: object | None = None
    """A copy of the world. Without one, the actions are replayed from the seed."""
    memory: Array | None = None
    """The agent's. If it is left out, a replay builds it up again."""
    info_mask: object | None = None
    """The action mask that came with the observation, which a snapshot does not hold."""
    luck: Luck | None = None
    """Nor does it hold the generators that the user's code shares with the whole process."""


class RecentCheckpoints:
    """The latest checkpoints that have a snapshot, so that returning to them needs no replay."""

    def __init__(self) -> None:
        self._kept: dict[tuple[int, tuple[Action, ...]], Checkpoint] = {}

    def keep(self, checkpoint: Checkpoint) -> None:
        if checkpoint.snapshot is not None:
            self._kept[checkpoint.seed, checkpoint.actions] = checkpoint
            if len(self._kept) > _MOST_SNAPSHOTS:
                del self._kept[next(iter(self._kept))]

    def before(self, step: Step, earlier: Sequence[Action]) -> Checkpoint:
        """The checkpoint of a step that the `earlier` actions led to."""
        key = step.seed, tuple(earlier)
        return self._kept.get(key) or Checkpoint(*key, step.observation, None, step.context.memory)
