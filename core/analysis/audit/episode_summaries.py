"""Plays one episode of an audit, finds its last chance, and keeps a few of its decisions."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from butfor.core.analysis.audit.findings import Row
from butfor.core.analysis.blame.findings import Blame
from butfor.core.analysis.blame.investigation import Investigation
from butfor.core.analysis.blame.regret import ExactValues
from butfor.core.analysis.evaluation import idle_actions
from butfor.core.analysis.what_if import LONG_EPISODE
from butfor.core.arrays import Array
from butfor.core.environments.simulator import Simulator
from butfor.core.rollout.rollout import Rollout
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Action

KEPT_DECISIONS = 1500
"""About how many decisions an audit keeps in all, however many episodes it plays."""
KEPT_PICTURES = 200
OPENING_STEPS = 500
_SEARCH_SECONDS, _FEWEST_SEARCH_STEPS = 2, 150
"""The search for one last chance, in nominal seconds. Blame itself goes on ten times as long."""
_LONG_SEARCH = 50
"""In an episode of more steps, the search soon begins to skip. After a mishap it is longer too."""
STALL = "Got stuck repeating a move that does nothing"
LOOP = "Went round in a loop until time ran out"


@dataclass(frozen=True, eq=False)
class Summary:
    row: Row
    knows_failure: bool
    counts: Mapping[int, int]
    """How often each discrete action was taken. `idle` counts those that had no effect."""
    idle: Mapping[int, int]
    opening: Array
    """Its first actions, to find where another agent parts from them."""
    decisions: Array
    """A sample of its observations, each followed by its context."""
    at_last_chance: Array | None = None
    info_keys: tuple[str, ...] = ()
    error: str = ""
    """Names an error that came up only in the search for its last chance."""
    start: Array | None = None
    """Its first decision. Only the first episodes keep it, and none that sees pictures."""
    terms: Mapping[str, float] = field(default_factory=dict)
    """What each term of the reward paid in all."""


@dataclass(frozen=True)
class Summariser:
    """A script for `InStep`. The decisions that it keeps depend only on the seeds."""

    seeds: range
    blames: bool = True
    rescues: Mapping[int, tuple[int, tuple[Action, ...]]] = field(default_factory=dict)
    """By seed: the steps and actions of last chances to confirm, in place of a search."""

    def __call__(
        self, setup: Setup, simulator: Simulator, seed: int
    ) -> Iterator[Summary | Rollout]:
        memo = _memos.get(setup) or _memos.setdefault(setup, _Memo(setup, simulator))
        start = memo.start_state(setup, simulator, seed)
        key = start, self.blames, self.rescues.get(seed)
        if (whole := memo.played.get(key)) is None:
            investigation = Investigation(setup, simulator, seed, exact=memo.exact)
            for found in investigation.play():
                if memo.in_step and not found:
                    yield investigation.episode.rollout
            whole = self._summary(investigation, memo)
        if start is not None and not whole.error:
            memo.played[key] = whole
        most = KEPT_PICTURES if simulator.world.byte_rows else KEPT_DECISIONS
        early = seed - self.seeds.start < most
        wanted = -(-most // len(self.seeds)) if early else 0
        sample = np.sort(np.random.default_rng(seed).permutation(len(whole.decisions))[:wanted])
        first = whole.decisions[0].copy() if early and not simulator.world.byte_rows else None
        row = replace(whole.row, seed=seed)
        yield replace(whole, row=row, decisions=whole.decisions[sample], start=first)

    def _summary(self, investigation: Investigation, memo: "_Memo") -> Summary:
        """Of an episode that has just been played."""
        episode, world, loop = investigation.episode, investigation.world, investigation.found.loop
        row, terms = _row(investigation), dict(episode.rollout.term_totals)
        seen, actions = episode.observations, episode.actions
        idle = idle_actions(world, seen.briefs, actions, episode.unavailable)
        if row.seed in self.rescues:
            deque(investigation.confirm(*self.rescues[row.seed]), 0)
        elif row.failure and self.blames:
            memo.in_step = False
            _search(investigation)
        row = _with_blame(row, found := investigation.found)

        def decision(step: int) -> Array:
            return episode.contexts[step].after(seen[step])

        useful = loop.lap_end + 1 if loop else len(episode)
        every = -(-useful // (KEPT_PICTURES if world.byte_rows else LONG_EPISODE))
        discrete = isinstance(actions[0], int)
        return Summary(
            row,
            found.knows_failure,
            dict(Counter(action for action in actions if isinstance(action, int))),
            dict(Counter(action for action in idle if isinstance(action, int))),
            np.array(actions[:OPENING_STEPS], "i2" if discrete else "f4"),
            np.array([decision(step) for step in range(0, useful, every)]),
            None if row.blamed_step is None else decision(row.blamed_step),
            tuple(map(str, episode.info_keys)),
            investigation.error,
            terms=terms,
        )


def _row(investigation: Investigation) -> Row:
    found, world, failure = investigation.found, investigation.world, investigation.episode.failure
    kind = failure.kind or failure.text if failure else ""
    return Row(
        found.seed,
        found.steps,
        found.total,
        world.outcome(),
        (STALL if found.loop.stall else LOOP) if found.loop and failure else kind,
        timed_out=world.timed_out,
        stuck=found.loop is not None,
        unfinished=world.unfinished,
        cut_short=world.cut_short,
        trace=world.trace,
        lasted=found.failure_step if failure and not failure.shortfall else None,
    )


def _with_blame(row: Row, found: Blame) -> Row:
    """A rescue in a world with luck counts here without the paired runs that would confirm it."""
    poor_odds = found.verdict == "decision" and found.has_luck and found.exact
    row = replace(row, verdict=found.verdict, mistake=found.worst if poor_odds else None)
    if chance := found.last_chance:
        return replace(row, last_chance=chance.step, action=chance.action, instead=chance.instead)
    return row


def _search(investigation: Investigation) -> None:
    episode = investigation.episode
    budget = max(_FEWEST_SEARCH_STEPS, _SEARCH_SECONDS * episode.rollout.world.steps_a_second)
    hurry = budget / 4 if len(episode) > _LONG_SEARCH else None
    if hurry and episode.failure and not episode.failure.shortfall:
        budget *= 4
    for _ in investigation.find_last_chance(hurry=hurry):
        if episode.work > budget:
            break
    if investigation.exact:  # Judging by paired runs is slow, and waits until it is opened.
        deque(investigation.judge(), 0)


class _Memo:
    """What one process can reuse from episode to episode."""

    def __init__(self, setup: Setup, simulator: Simulator) -> None:
        self.exact = ExactValues.of(setup.rollout(simulator))
        self.played: dict[object, Summary] = {}
        self.in_step = self.exact is None
        """Whether to play side by side. That ends with the first search for a last chance, which
        takes far longer than a batch saves, and would hold up the episodes beside it."""
        self._certain = bool(self.exact) and not (simulator.world.random or setup.temperature)

    def start_state(self, setup: Setup, simulator: Simulator, seed: int) -> int | None:
        """Where nothing is random, episodes that start in the same state are the same."""
        return setup.rollout(simulator).start(seed).world.table_state() if self._certain else None


_memos: WeakKeyDictionary[Setup, _Memo] = WeakKeyDictionary()
