"""Ranks episodes again with other weights on the reward's terms, and solves an agent again."""

from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.table import Problem, Table
from butfor.core.present import reports
from butfor.core.present.reports import Link, Report, Section, Text
from butfor.core.present.scores import amount
from butfor.core.present.sentences import counted
from butfor.core.rewards.terms import Amounts, mean_amounts
from butfor.core.rollout.rollout import Rollout
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Action

Weights = Mapping[str, float]
"""What each term is multiplied by. A term that is left out keeps a weight of 1."""
TITLE = "Other weights"
_MOST_COLUMNS, _MOST_ROWS = 6, 500
_SEEDS, _MOST_STEPS = 20, 500


@dataclass(frozen=True)
class Episode:
    seed: int
    outcome: str
    failed: bool
    terms: Amounts
    actions: tuple[Action, ...] = ()
    """Kept only where they are not those of the agent in the window."""

    def worth(self, weights: Weights) -> float:
        return round(sum(paid * weights.get(name, 1) for name, paid in self.terms.items()), 9)


def play(rollout: Rollout, seed: int, most_steps: float = np.inf) -> Generator[None, None, Episode]:
    world, failed = rollout.start(seed).world, False
    while not world.ended and rollout.index < most_steps:
        rollout.advance()
        failed = failed or world.failure() is not None
        yield None
    outcome = world.outcome() if world.ended else f"Still going after {rollout.index:,} steps"
    return Episode(seed, outcome, failed, rollout.term_totals, tuple(rollout.actions))


def term_names(episodes: Sequence[Episode], solved: Problem | None) -> list[str]:
    """Those that were paid, with the largest first, and any others in a solved agent's table."""
    names = list(mean_amounts({n: abs(x) for n, x in one.terms.items() if x} for one in episodes))
    if solved:
        moves = (one for actions in solved.table.model.values() for one in actions.values())
        paid = sorted({reward for outcomes in moves for _, _, reward, _ in outcomes} - {0})
        names += map(solved.reward_name, paid)
    return list(dict.fromkeys(names))


def ranked_again(episodes: Sequence[Episode], weights: Weights) -> Report:
    if not episodes:
        return Report(TITLE, "", (Section("", (Text("No episode has ended yet.", "faint"),)),))
    before, after = (np.array([one.worth(w) for one in episodes]) for w in ({}, weights))
    was, now = _ranks(before), _ranks(after)
    changed = any(weight != 1 for weight in weights.values())
    said = [_failures(episodes, before, after, changed), _moves(was, now) if changed else ""]
    order = np.argsort(now, kind="stable").tolist()
    if len(order) > _MOST_ROWS:
        order = order[: _MOST_ROWS // 2] + order[-_MOST_ROWS // 2 :]
    names, shown = term_names(episodes, None)[:_MOST_COLUMNS], [episodes[at] for at in order]
    table = reports.Table(
        ("Rank", "Was", "Seed", "Outcome", "Return", "As played", *names),
        tuple(
            (
                *(str(now[at]), str(was[at]), str(one.seed), one.outcome),
                *(amount(after[at]), amount(before[at])),
                *(amount(one.terms.get(name, 0) * weights.get(name, 1)) for name in names),
            )
            for at, one in zip(order, shown, strict=True)
        ),
        links=tuple(Link(f"Open seed {one.seed}", one.seed, 0) for one in shown),
        failed=tuple(row for row, one in enumerate(shown) if one.failed),
    )
    lead = " ".join(filter(None, said)) or "Change a weight to rank the episodes again."
    note = (
        f"Only the best and worst {_MOST_ROWS // 2} are listed. "
        * (len(order) < len(episodes))
        + "The episodes are as they were played, each from its own seed. An agent trained with "
        "these weights may do something that none of them shows."
    )
    return Report(TITLE, "", (Section("", (Text(lead, "lead"), table, Text(note, "faint"))),))


def _ranks(returns: Array) -> Array:
    """From 1. Equal returns share a rank."""
    ranks: Array = 1 + np.searchsorted(np.sort(-returns), -returns)
    return ranks


def _failures(episodes: Sequence[Episode], before: Array, after: Array, changed: bool) -> str:
    failed = np.array([one.failed for one in episodes])
    if failed.all():
        return "Every episode here failed, so none shows what success would earn."
    if not failed.any():
        return ""
    old, new = (int((paid[failed] >= paid[~failed].min()).sum()) for paid in (before, after))
    claim, count = "every failed episode earns less than every other", int(failed.sum())
    if new:
        which = "the one failed episode" if count == 1 else f"{new:,} of {count:,} failed episodes"
        claim = f"{which} earn{'s' * (new == 1)} at least as much as one that did not fail"
    if not changed:
        return f"As played, {claim}."
    if old == new:
        return f"With these weights, as before, {claim}."
    was = f"{old or 'none'} did" if new else f"{old:,} earned as much as one that did not fail"
    return f"With these weights, {claim}. As played, {was}."


def _moves(was: Array, now: Array) -> str:
    if len(was) < 2:
        return ""
    if moved := int((was != now).sum()):
        return f"{moved:,} of {len(was):,} episodes change{'s' * (moved == 1)} rank."
    return "The order of the episodes stays the same."


def reweighted(problem: Problem, weights: Weights) -> Problem:
    def weighted(reward: float) -> float:
        return reward * weights.get(problem.reward_name(reward), 1)

    model = {
        state: {
            action: [(chance, to, weighted(reward), ends) for chance, to, reward, ends in outcomes]
            for action, outcomes in moves.items()
        }
        for state, moves in problem.table.model.items()
    }
    return replace(problem, table=Table(model, problem.table.observations))


def solved_again(
    setup: Setup, simulator: Simulator, weights: Weights, seeds: Sequence[int]
) -> Iterator[Section | None]:
    """Solve a solved agent with these weights, and play it beside the old one on the same seeds."""
    from butfor.core.agents.built_in import solve  # replay must not load Gymnasium

    old = setup.agent
    assert old.solved is not None
    new = replace(old, function=solve(old.name, reweighted(old.solved, weights)).function)
    seeds = list(dict.fromkeys([*seeds, *range(_SEEDS)]))[:_SEEDS]
    before, after = list[Episode](), list[Episode]()
    for agent, played in ((old, before), (new, after)):
        rollout = replace(setup, agent=agent).rollout(simulator, terms=True)
        for seed in seeds:
            played.append((yield from play(rollout, seed, _MOST_STEPS)))
    states = np.unique(setup.visited, axis=0)
    differing = int((old.scores(states).argmax(axis=1) != new.scores(states).argmax(axis=1)).sum())
    pairs = [(a, b) for a, b in zip(before, after, strict=True) if a.actions != b.actions]
    some = f"differently in {differing:,} of" if differing else "as before in all"
    parts: list[reports.Part] = [
        Text(f"Solved again, it acts {some} the {len(states):,} states that it visited.", "lead")
    ]
    if pairs:
        means = [amount(fmean(e.worth(weights) for e in side)) for side in (after, before)]
        outcomes = f"{_outcomes(after)}; before, {_outcomes(before)}"
        earned = f"With these weights it earns {means[0]} there, and the old agent {means[1]}."
        parts += [Text(f"On {len(seeds)} seeds: {outcomes}. {earned}"), _pairs(pairs, weights)]
    yield Section("", tuple(parts))


def _outcomes(episodes: Sequence[Episode]) -> str:
    counts = Counter(one.outcome for one in episodes).most_common()
    return ", ".join(f"{count} “{outcome}”" for outcome, count in counts)


def _pairs(pairs: Sequence[tuple[Episode, Episode]], weights: Weights) -> Section:
    def cells(one: Episode) -> tuple[str, ...]:
        return one.outcome, f"{len(one.actions):,}", amount(one.worth(weights))

    table = reports.Table(
        ("Seed", "Solved again", "Steps", "Return", "Before", "Steps", "Return"),
        tuple((str(new.seed), *cells(new), *cells(old)) for old, new in pairs),
        links=tuple(
            Link(f"Seed {new.seed}, solved again", new.seed, 0, new.actions) for _, new in pairs
        ),
        failed=tuple(row for row, (_, new) in enumerate(pairs) if new.failed),
    )
    return Section(f"The {counted(len(pairs), 'episode')} that it plays otherwise", (table,), True)
