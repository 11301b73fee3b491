"""What an action gains and gives up against another, in each term of the reward.

Each action is taken, the agent plays on to the end, and each term is summed with no discount:
Q(s, a) = Σ Q_k(s, a). With a transition table those sums are exact. Otherwise they are means over
pairs of runs, and the two runs of a pair share their luck.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from butfor.core.analysis.intervals import mean_and_margin
from butfor.core.analysis.what_if import best_alternative
from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.environments.simulator import Simulator
from butfor.core.errors import ButforError
from butfor.core.rewards.terms import Amounts, Term
from butfor.core.rollout.checkpoints import RecentCheckpoints
from butfor.core.rollout.choice import action_chances
from butfor.core.rollout.rollout import Rollout
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Action, Step

SECONDS = 5
"""At the world's nominal speed, so that the number of runs does not depend on the machine."""
FEWEST_PAIRS, MOST_PAIRS = 12, 1000
LOOK_AHEAD = 5000
_MOST_EXACT_WORK = 200_000_000


class Difference(NamedTuple):
    """The action taken less the other one."""

    mean: float
    margin: float
    """Half the width of its 95% interval."""

    @property
    def sign(self) -> int:
        """0 unless it is clear which action earns more."""
        return (self.mean > self.margin) - (self.mean < -self.margin)


@dataclass(frozen=True, eq=False)
class ActionTerms:
    actions: tuple[Action, Action]
    """The one taken, and the other."""
    terms: tuple[Term, ...]
    sums: Array
    """[pair of runs, action, term]. Exact values count as one pair."""
    source: str
    """One of "table", "runs" and, where nothing is random, "one run"."""
    planned: int = 1
    """How many pairs there will be."""
    cut_short: bool = False
    """Whether a run was still going after `LOOK_AHEAD` steps."""
    discount: float | None = None
    """Of a solved agent."""

    def difference(self, places: Sequence[int]) -> Difference:
        """In these terms together."""

        sums = self.sums[:, :, list(places)]
        gaps = (sums[:, 0] - sums[:, 1]).sum(axis=1)
        gaps[abs(gaps) <= 1e-9 * abs(sums).sum(axis=(1, 2))] = 0  # rounding
        return Difference(*mean_and_margin(gaps))

    @cached_property
    def total(self) -> Difference:
        return self.difference(range(len(self.terms)))

    @cached_property
    def by_term(self) -> dict[int, Difference]:
        """By each term's place, from the largest gain to the largest loss."""
        found = {place: self.difference([place]) for place in range(len(self.terms))}
        return dict(sorted(found.items(), key=lambda pair: -pair[1].mean))

    @cached_property
    def sufficient(self) -> list[int]:
        """The fewest gains that clearly outweigh all the losses. Empty unless the action is better.

        This is the minimal sufficient explanation of Juozapaitis and others.
        """
        if self.total.sign <= 0:
            return []
        gains = [place for place, found in self.by_term.items() if found.mean > 0]
        losses = [place for place, found in self.by_term.items() if found.mean < 0]
        tried = (gains[:count] for count in range(1, len(gains)))
        return next((some for some in tried if self.difference(some + losses).sign > 0), gains)


def usual_rival(domain: Domain, step: Step) -> Action:
    """The agent's second choice or, for continuous actions, the middle of their range."""
    if domain.action_range:
        return tuple(np.mean(domain.action_range, axis=0).tolist())
    rival = best_alternative(step)
    if rival is None:
        rival = best_alternative(replace(step, unavailable=()))
    if rival is None:
        raise ButforError("No other action is allowed here, so there is none to set against it.")
    return rival


def compare_actions(
    setup: Setup,
    simulator: Simulator,
    step: Step,
    earlier: Sequence[Action],
    rival: Action,
    state: Array | None = None,
) -> Iterator[ActionTerms | None]:
    """Yield ever better findings, and None wherever the work may be cancelled.

    `step` is where the `earlier` actions lead. With a `state`, the world is then put in that state.
    """
    setup.require_replay()
    if rival == step.action:
        raise ButforError(f"The agent did choose {setup.domain.action_name(rival)}. Name another.")
    if rival in step.forbidden:
        raise ButforError(f"The mask rules out {setup.domain.action_name(rival)} here.")
    rollout, world, actions = setup.rollout(simulator, True), simulator.world, (step.action, rival)
    if state is None:
        yield from rollout.restore(RecentCheckpoints().before(step, earlier))
    else:  # The step's observation is that of the other state, so a replay cannot be held to it.
        rollout.start(step.seed)
        for action in earlier:
            rollout.advance(action)
            yield None
    checkpoint = rollout.checkpoint()

    def go_there() -> Iterator[None]:
        yield from rollout.restore(checkpoint)
        if state is not None and not simulator.observer.put(setup.domain, state):
            reason = setup.domain.why_impossible(state) or "this environment's state cannot be set"
            raise ButforError(f"That state cannot be played forward: {reason}.")

    def finding(pairs: Sequence[Sequence[Amounts]], source: str, planned: int = 1) -> ActionTerms:
        names = list(dict.fromkeys(n for pair in pairs for one in pair for n in one if one[n]))
        sums = np.array([[[one.get(name, 0.0) for name in names] for one in two] for two in pairs])
        terms, solved = tuple(map(world.term, names)), setup.agent.solved
        cut_short = source != "table" and any(run.cut_short for run in runs)
        discount = solved.discount if solved else None
        return ActionTerms(actions, terms, sums, source, planned, cut_short, discount)

    runs = []
    for action in actions:
        runs.append((yield from _play(rollout, go_there, action, luck=1)))
    if all(run.kept_to_table for run in runs):
        yield from go_there()
        if exact := (yield from _exact(rollout, actions)):
            yield finding([exact], "table")
            return
    if not any(run.random for run in runs):
        yield finding([[run.terms for run in runs]], "one run")
        return
    cost = sum(run.steps for run in runs) + 2 * len(earlier) * (checkpoint.snapshot is None)
    planned = int(np.clip(SECONDS * world.steps_a_second / (cost + 4), FEWEST_PAIRS, MOST_PAIRS))
    for count in range(2, planned + 1):
        for action in actions:
            runs.append((yield from _play(rollout, go_there, action, luck=count)))
        if count == planned or (count >= 8 and count.bit_count() == 1):
            pairs = [(a.terms, b.terms) for a, b in zip(runs[::2], runs[1::2], strict=True)]
            yield finding(pairs, "runs", planned)


class _Run(NamedTuple):
    terms: Amounts
    steps: int
    random: bool
    cut_short: bool
    kept_to_table: bool


def _play(
    rollout: Rollout, go_there: Callable[[], Iterator[None]], action: Action, luck: int
) -> Generator[None, None, _Run]:
    yield from go_there()
    world, first = rollout.world, rollout.index
    if world.random or rollout.temperature or rollout.agent.draws:
        rollout.reshuffle(luck)
    # One pair of runs shows whether the table is what the environment really does.
    luck_before, table = world.luck_left(), world.table if luck == 1 else None
    while not world.ended and rollout.index - first < LOOK_AHEAD:
        state = world.table_state() if table else 0
        taken = rollout.advance(action if rollout.index == first else None)
        following = world.table_state() if table else 0
        if table and not table.allows(state, taken, world.reward, following):  # type: ignore[arg-type]
            table = None
        yield None
    random = world.random and world.luck_left() != luck_before
    random = bool(random or rollout.temperature or rollout.agent.draws)
    steps, cut_short = rollout.index - first, world.cut_short or not world.ended
    return _Run(dict(rollout.term_totals), steps, random, cut_short, table is not None)


def _exact(
    rollout: Rollout, actions: Sequence[Action]
) -> Generator[None, None, list[Amounts] | None]:
    """Evaluate the policy on the table, up to the time limit. None if that cannot be done."""
    from butfor.core.explain.table_matrices import Matrices  # slow to import

    world, agent, table = rollout.world, rollout.agent, rollout.world.table
    assert table is not None
    mask_known = not agent.masked or rollout.context().mask_follows
    if agent.memory is not None or agent.draws or not mask_known:
        return None
    rules, states = Matrices.of(table.model, world.kind_of_reward), len(table.model)
    seen = np.arange(float(states))[:, None] if table.observations is None else table.observations
    moves, paid = rules.following(action_chances(agent, seen, rollout.temperature))
    values, work = np.zeros(paid.shape), 0
    for _ in range(rollout.horizon - rollout.index - 1):
        previous, values = values, paid + moves @ values
        if np.array_equal(previous, values):
            break
        if (work := work + values.size) > _MOST_EXACT_WORK:
            return None
        yield None
    rows = rules.rows_of(np.array([world.table_state()]))[np.array(actions)]
    sums = (rules.paid[rows].toarray() + rules.moves[rows] @ values) * rules.amounts
    return [dict(zip(rules.rewards, row, strict=True)) for row in sums.tolist()]
