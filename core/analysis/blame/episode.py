"""The episode under investigation, and the playing of its alternatives."""

import zlib
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from butfor.core.analysis.what_if import future_steps
from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.environments.failures import TIME_OUT, Failure
from butfor.core.environments.world import Splitting
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.rewards.terms import Amounts
from butfor.core.rollout.checkpoints import Checkpoint
from butfor.core.rollout.rollout import Rollout
from butfor.core.steps import Action, Context, in_brief

_MOST_SNAPSHOTS = 200
_MOST_COMBINATIONS = 12
_SEEDS_FOR_A_KEY, _STEPS_FOR_A_KEY = 50, 20_000


@dataclass(frozen=True)
class Alternative:
    """A discrete action, or one value for one dimension or part of an action."""

    name: str
    value: float
    dimension: int | None = None
    sizes: tuple[int, ...] = ()
    """For an action with parts, how many values each part has."""

    def replacing(self, own: Action) -> Action:
        """The action to take where the agent would take `own`."""
        if self.dimension is None:
            return int(self.value)
        if isinstance(own, int):
            values = list(map(int, np.unravel_index(own, self.sizes)))
            values[self.dimension] = int(self.value)
            return int(np.ravel_multi_index(tuple(values), self.sizes))
        return (*own[: self.dimension], self.value, *own[self.dimension + 1 :])


def alternatives_in(domain: Domain) -> list[Alternative]:
    """Every discrete action, or the ends and the middle of each continuous dimension.

    Where an action's parts have many combinations, one part is changed at a time.
    """
    if domain.parts and len(domain.actions) > _MOST_COMBINATIONS:
        sizes = tuple(len(part.values) for part in domain.parts)
        return [
            Alternative(part.words(value), value, place, sizes)
            for place, part in enumerate(domain.parts)
            for value in range(sizes[place])
        ]
    if domain.action_range is None:
        return [Alternative(domain.action_name(n), n) for n in range(len(domain.actions))]
    spans = zip(domain.actions, *domain.action_range, strict=True)
    return [
        Alternative(f"{words.name} {value:+g}".replace("+0", "0"), value, dimension)
        for dimension, (words, low, high) in enumerate(spans)
        for value in (low, (low + high) / 2, high)
    ]


class PackedRows:
    """An episode's observations. Pictures are compressed, as thousands would not fit in memory."""

    def __init__(self) -> None:
        self._rows: list[Array | bytes] = []
        self.briefs: list[Array] = []
        """Each row `in_brief`."""

    def append(self, row: Array) -> None:
        self._rows.append(zlib.compress(row.tobytes(), 1) if row.dtype == np.uint8 else row)
        self.briefs.append(in_brief(row))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, step: int) -> Array:
        row = self._rows[step]
        return np.frombuffer(zlib.decompress(row), np.uint8) if isinstance(row, bytes) else row


def _allows(context: Context, action: Action) -> bool:
    return context.mask is None or (isinstance(action, int) and bool(context.mask[action]))


def check_failure_key(rollout: Rollout, met: Collection[str] = ()) -> Iterator[None]:
    """Refuse a rule about a key that `info` never has. Some keys come only with a failure, so
    other episodes are played until it shows."""
    keys, world, steps = set(met), rollout.world, 0
    for seed in range(_SEEDS_FOR_A_KEY):
        with suppress(ButforError):
            world.check_failure_key(keys)
            return
        with suppress(ButforError):  # An error in another episode is not this one's concern.
            for _ in islice(rollout.start(seed).run(), _STEPS_FOR_A_KEY - steps):
                steps += 1
                yield None
        keys |= world.info_keys
    world.check_failure_key(keys)


class TrialError(NamedTuple):
    step: int
    cause: str
    forced: tuple[int, Action] | None
    """The step and action of the change that led there. None if only the luck was changed."""


@dataclass(eq=False)
class Episode:
    """What happened, with enough kept to return to any step."""

    rollout: Rollout
    seed: int
    alternatives: Sequence[Alternative]
    splitting: Splitting = ""
    observations: PackedRows = field(default_factory=PackedRows)
    actions: list[Action] = field(default_factory=list)
    unavailable: list[tuple[int, ...]] = field(default_factory=list)
    contexts: list[Context] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    terms: list[Amounts] = field(default_factory=list)
    """Each reward, term by term."""
    states: list[int] = field(default_factory=list)
    """Each step's row in the transition table, and then the last state's. Empty without one."""
    failure: Failure | None = None
    failure_step: int | None = None
    cut_short: bool = False
    info_keys: frozenset[str] = frozenset()
    horizon_met: bool = False
    """Whether a tried future has been stopped at `horizon`."""
    has_luck: bool = False
    """Whether anything in the world was left to chance after its reset."""
    work: int = 0
    """How many steps have been played to investigate it. Budgets count these, and not seconds."""
    error: TrialError | None = None
    """The first that the user's code raised in a future that butfor tried."""
    _forced: tuple[int, Action] | None = None
    _snapshots: dict[int, Checkpoint] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def horizon(self) -> int:
        """The most steps that a tried future is played for."""
        return min(self.rollout.horizon, future_steps(len(self)))

    @property
    def agent_draws(self) -> bool:
        """Whether the agent leaves its own actions to chance."""
        return bool(self.rollout.temperature)

    @property
    def is_certain(self) -> bool:
        """Whether neither the world nor the agent leaves anything to chance."""
        return not (self.has_luck or self.agent_draws)

    @contextmanager
    def splitting_rewards(self) -> Iterator[None]:
        """A search needs only each reward's sum, and so does not pay for its terms."""
        self.rollout.splitting = self.splitting
        try:
            yield
        finally:
            self.rollout.splitting = ""

    def play(self, recorded: Sequence[Action] = ()) -> Iterator[None]:
        """Play it from its seed, with the agent's own actions unless others were `recorded`.

        It yields before each step, and leaves the world at the episode's end.
        """
        with self.splitting_rewards():
            rollout, world = self.rollout.start(self.seed), self.rollout.world
            luck_before, tabular = world.luck_left(), world.table is not None
            while not (world.ended or 0 < len(recorded) <= rollout.index):
                yield None
                self._keep_snapshot()
                self.observations.append(world.observation)
                self.unavailable.append(world.unavailable())
                self.contexts.append(rollout.context())
                self.states += [world.table_state()] if tabular else []
                self.actions.append(rollout.advance(recorded[rollout.index] if recorded else None))
                self.rewards.append(world.reward)
                self.terms.append(world.terms)
                if self.failure is None and (failure := world.failure()):
                    self.failure, self.failure_step = failure, rollout.index - 1
        self.states += [world.table_state()] if tabular else []
        self.cut_short, self.info_keys = world.cut_short, frozenset(world.info_keys)
        self.has_luck = world.random and world.luck_left() != luck_before

    def check_replay(self) -> Iterator[None]:
        """Refuse an environment that plays differently the second time."""
        if self._snapshots or self.states:  # With a table, `go_to` notices soon enough.
            return
        rollout = self.rollout.start(self.seed)
        for step, action in enumerate(self.actions):
            same = np.allclose(rollout.world.observation, self.observations[step], atol=1e-5)
            if same:
                rollout.advance(action)
            if not (same and np.isclose(rollout.world.reward, self.rewards[step])):
                raise ButforError(
                    f"This environment cannot be replayed: with seed {self.seed} and the same "
                    f"actions, step {step} came out differently. By then it reads something that "
                    "no seed decides, such as the clock, a file or another process."
                )
            yield None

    def go_to(self, step: int, luck: int = 0) -> Generator[None, None, Rollout]:
        """Bring the world to just before a step. A `luck` of 0 is the episode's own."""
        checkpoint, self._forced = self._snapshots.get(step), None
        if checkpoint is None:
            checkpoint = Checkpoint(
                self.seed,
                tuple(self.actions[:step]),
                self.observations[step],
                memory=self.contexts[step].memory,
            )
            self.work += step
        yield from self.rollout.restore(checkpoint)
        if luck:
            self.rollout.reshuffle(luck)
        return self.rollout

    def move(self, step: int) -> tuple[int, int]:
        """A step's state and action, as a place in the transition table."""
        action = self.actions[step]
        assert isinstance(action, int)
        return self.states[step], action

    def cost_to_reach(self, step: int) -> int:
        return 0 if step in self._snapshots else step

    def advance(self, action: Action | None = None) -> bool:
        """Take a step in another future. Returns False if the user's code raised an error there.

        Where the mask forbids `action`, the agent chooses.
        """
        self.work, step = self.work + 1, self.rollout.index
        try:
            if action is not None and not _allows(self.rollout.context(), action):
                action = None
            if action is not None and [action] != self.actions[step : step + 1]:
                self._forced = self._forced or (step, action)
            self.rollout.advance(action)
        except ButforError as error:
            cause = in_plain_words(error.__cause__ or error)
            self.error = self.error or TrialError(step, cause, self._forced)
            return False
        world = self.rollout.world
        if step + 1 >= self.horizon and not world.ended:
            world.truncated = world.cut_short = self.horizon_met = True
        return True

    def failure_now(self) -> str:
        """The failure that the last step of another future led to, if any.

        Under the rule `truncated` any ending would do, but to jump into lava is no rescue.
        """
        world = self.rollout.world
        if failure := world.failure():
            return failure.text
        if not (world.terminated and world.failure_rule and self.failure == TIME_OUT):
            return ""
        if mishap := world.known_failure():
            return mishap.text
        return "Ended with a penalty" * (world.reward < min(0, *self.rewards))

    def other_actions(self, step: int) -> dict[int, Action]:
        """By place in `alternatives`: those that were not taken, and that the mask allowed."""
        taken, context = self.actions[step], self.contexts[step]
        others = enumerate(other.replacing(taken) for other in self.alternatives)
        return {row: other for row, other in others if other != taken and _allows(context, other)}

    def _keep_snapshot(self) -> None:
        if self.rollout.index and not self._snapshots:
            return  # this world has none
        checkpoint = self.rollout.checkpoint()
        if checkpoint.snapshot is not None and self.failure is None:
            self._snapshots[self.rollout.index] = checkpoint
            self._snapshots.pop(self.rollout.index - _MOST_SNAPSHOTS, None)
