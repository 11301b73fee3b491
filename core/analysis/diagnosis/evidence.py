"""Charts and tables that set episodes side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from butfor.core.analysis.diagnosis.endings import paid_only_last
from butfor.core.analysis.diagnosis.findings import number_text
from butfor.core.analysis.diagnosis.lab import Lab
from butfor.core.analysis.diagnosis.runs import Run, mean_of
from butfor.core.present.charts import Line, Lines
from butfor.core.present.reports import Link, Table
from butfor.core.present.sentences import capital
from butfor.core.rewards.terms import mean_amounts

_MOST_TERMS = 8


def side_by_side(first: Link, second: Link) -> tuple[Link]:
    """Their labels say what each shows, and the joint one adds the seeds."""
    other = f"seed {second.seed}, " * (second.seed != first.seed) + second.label
    label = f"Example: seed {first.seed}, {first.label}, beside {other}"
    second = replace(second, heading=capital(other))
    heading = f"Seed {first.seed}, {first.label}"
    return (replace(first, label=label, heading=heading, beside=second),)


def alone(link: Link) -> tuple[Link]:
    what = f"seed {link.seed}, {link.label}"
    return (replace(link, label=f"Example: {what}", heading=capital(what)),)


def earnings(runs: Mapping[str, Run]) -> Lines:
    lines = (
        Line(name, np.arange(len(run) + 1), np.cumsum([0, *run.rewards]))
        for name, run in runs.items()
    )
    seed = next(iter(runs.values())).seed
    return Lines(f"What each earns with seed {seed}", "step", "return so far", tuple(lines))


def by_term(sides: Mapping[str, Sequence[Run]]) -> Table:
    means = [mean_amounts(run.terms for run in runs) for runs in sides.values()]
    names = list(dict.fromkeys(name for side in means for name in side))
    names.sort(key=lambda name: -np.ptp([side.get(name, 0.0) for side in means]))
    rows = [(n, *(number_text(side.get(n, 0.0)) for side in means)) for n in names[:_MOST_TERMS]]
    total = ("Return", *(number_text(sum(side.values())) for side in means))
    return Table(("Mean of each term", *sides), (*rows, total))


def differences(runs: Sequence[Run], others: Sequence[Run]) -> dict[str, float]:
    """How much more each term pays the runs than the others, the most first."""
    ours, theirs = (mean_amounts(run.terms for run in side) for side in (runs, others))
    gaps = {name: ours.get(name, 0.0) - theirs.get(name, 0.0) for name in ours | theirs}
    return dict(sorted(gaps.items(), key=lambda pair: -pair[1]))


def blamed(lab: Lab, *terms: str) -> tuple[str, ...]:
    """The terms, and the settings in their code."""
    return tuple(dict.fromkeys(n for term in terms for n in (term, *lab.world.term(term).settings)))


def reverse_it(lab: Lab, term: str) -> str:
    """The remedy for a term that pays only for failing, which no smaller weight mends."""
    paid = [run for run in lab.agents_runs + lab.random_runs if run.terms.get(term)]
    only = all(
        lab.ending(run) == "failure" and paid_only_last(run).get(term, 0) > 0 for run in paid
    )
    said = f"`{term}` pays the agent when it fails. If it is meant as a penalty, reverse its sign."
    return said if only and len(paid) > 2 else ""


def typical_lead(wins: Sequence[tuple[Run, Run]]) -> str:
    """Leads are all positive and a few are far larger, so their mean is the geometric one."""
    mean, margin = mean_of([np.log(winner.total - loser.total) for winner, loser in wins])
    lead, low, high = (number_text(np.exp(mean + side * margin)) for side in (0, -1, 1))
    return f"typically by {lead}" + f" (95%: {low} to {high})" * (low != high)


def typical(runs: Sequence[Run], others: Sequence[Run]) -> tuple[Run, Run]:
    """The pair of the same seed whose difference in return is the median."""
    by_seed = {run.seed: run for run in others}
    pairs = [(run, by_seed[run.seed]) for run in runs if run.seed in by_seed]
    return sorted(pairs, key=lambda pair: pair[0].total - pair[1].total)[len(pairs) // 2]
