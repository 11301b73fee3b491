"""Plays one episode of an audit, finds its last chance, and keeps a few of its decisions."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from butfor.core.analysis.audit.findings import Row
from butfor.core.analysis.blame.episode import Episode
from butfor.core.analysis.blame.findings import Blame
from butfor.core.analysis.blame.investigation import Investigation
from butfor.core.analysis.blame.regret import ExactValues
from butfor.core.analysis.evaluation import idle_actions
from butfor.core.analysis.what_if import LONG_EPISODE
from butfor.core.arrays import Array
from butfor.core.environments.simulator import Simulator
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
    """A job for `each_episode`. The decisions that it keeps depend only on the seeds."""

    seeds: range
    blames: bool = True
    rescues: Mapping[int, tuple[int, tuple[Action, ...]]] = field(default_factory=dict)
    """By seed: the steps and actions of last chances to confirm, in place of a search."""

    def __call__(self, setup: Setup, simulator: Simulator, seed: int) -> Iterator[Summary]:
        memo = _memos.get(setup) or _memos.setdefault(setup, _Memo(setup, simulator))
        start = memo.start_state(setup, simulator, seed)
        key = start, self.blames, self.rescues.get(seed)
        whole = memo.played.get(key) or self._play(setup, simulator, seed, memo)
        if start is not None and not whole.error:
            memo.played[key] = whole
        most = KEPT_PICTURES if simulator.world.byte_rows else KEPT_DECISIONS
        sample = whole.decisions[self._sample(seed, len(whole.decisions), most)]
        keeps_start = seed - self.seeds.start < KEPT_DECISIONS and not simulator.world.byte_rows
        first = whole.decisions[0].copy() if keeps_start else None
        yield replace(whole, row=replace(whole.row, seed=seed), decisions=sample, start=first)

    def _play(self, setup: Setup, simulator: Simulator, seed: int, memo: "_Memo") -> Summary:
        investigation = Investigation(setup, simulator, seed, exact=memo.exact)
        failed = deque(filter(None, investigation.play()), 1)[0].failed
        episode, world = investigation.episode, simulator.world
        idle = idle_actions(
            world, episode.observations.briefs, episode.actions, episode.unavailable
        )
        if seed in self.rescues:
            deque(investigation.confirm(*self.rescues[seed]), 0)
        elif failed and self.blames:
            _search(investigation)
            # Judging by paired runs is slow, and waits until the episode is opened.
            deque(investigation.judge() if investigation.exact else (), 0)
        assert investigation.found is not None
        return replace(
            _summary(setup, episode, investigation.found, idle), error=investigation.error
        )

    def _sample(self, seed: int, steps: int, most: int) -> Array:
        wanted = -(-most // len(self.seeds))
        wanted = wanted if seed - self.seeds.start < most else 0
        return np.sort(np.random.default_rng(seed).permutation(steps)[:wanted])


def _search(investigation: Investigation) -> None:
    episode = investigation.episode
    budget = max(_FEWEST_SEARCH_STEPS, _SEARCH_SECONDS * episode.rollout.world.steps_a_second)
    hurry = budget / 4 if len(episode) > _LONG_SEARCH else None
    if hurry and episode.failure and not episode.failure.shortfall:
        budget *= 4
    for _ in investigation.find_last_chance(hurry=hurry):
        if episode.work > budget:
            break


class _Memo:
    """What one process can reuse from episode to episode."""

    def __init__(self, setup: Setup, simulator: Simulator) -> None:
        self.exact = ExactValues.of(setup.rollout(simulator))
        self.played: dict[object, Summary] = {}
        self._certain = bool(self.exact) and not (simulator.world.random or setup.temperature)

    def start_state(self, setup: Setup, simulator: Simulator, seed: int) -> int | None:
        """Where nothing is random, episodes that start in the same state are the same."""
        return setup.rollout(simulator).start(seed).world.table_state() if self._certain else None


_memos: WeakKeyDictionary[Setup, _Memo] = WeakKeyDictionary()


def _summary(setup: Setup, episode: Episode, found: Blame, idle: list[Action]) -> Summary:
    chance, loop = found.last_chance, found.loop
    kind = episode.failure.kind or episode.failure.text if episode.failure else ""
    poor_odds = found.verdict == "decision" and found.has_luck and found.exact
    mistake = found.worst if poor_odds else None
    blamed = mistake or chance
    # A rescue in a world with luck counts here without the paired runs that would confirm it.
    row = Row(
        found.seed,
        found.steps,
        found.total,
        episode.outcome,
        (STALL if loop.stall else LOOP) if loop else kind,
        episode.timed_out,
        loop is not None,
        found.verdict,
        chance.step if chance else None,
        chance.action if chance else None,
        chance.instead if chance else (),
        mistake,
        episode.unfinished,
        episode.cut_short,
        episode.trace,
    )
    useful = loop.lap_end + 1 if loop else len(episode)
    every = -(-useful // (KEPT_PICTURES if episode.rollout.world.byte_rows else LONG_EPISODE))

    def decision(step: int) -> Array:
        return episode.contexts[step].after(episode.observations[step])

    decisions = np.array([decision(step) for step in range(0, useful, every)])
    actions = [action for action in episode.actions if isinstance(action, int)]
    opening = np.array(episode.actions[:OPENING_STEPS], "f4" if setup.domain.action_range else "i2")
    return Summary(
        row,
        found.knows_failure,
        dict(Counter(actions)),
        dict(Counter(action for action in idle if isinstance(action, int))),
        opening,
        decisions,
        episode.contexts[blamed.step].after(episode.observations[blamed.step]) if blamed else None,
        tuple(map(str, episode.info_keys)),
        terms=episode.term_totals,
    )
