"""Do all actions lead to the very same observations and rewards?"""

from collections.abc import Iterator
from itertools import chain

from butfor.core.analysis.diagnosis import evidence
from butfor.core.analysis.diagnosis.findings import Finding
from butfor.core.analysis.diagnosis.lab import Lab
from butfor.core.analysis.diagnosis.runs import NotChecked
from butfor.core.analysis.diagnosis.source import find_line, place_of

KIND, QUESTION = "dead-actions", "whether the actions have no effect"


def look(lab: Lab) -> Iterator[Finding]:
    lab.require(1)
    by_chance = {run.seed: run for run in lab.random_runs if not run.error}
    others = dict.fromkeys(chain(lab.agents_runs, lab.best_constant, *lab.constant_runs))
    pairs = [(one, by_chance[one.seed]) for one in others if one.seed in by_chance]
    if not (pairs := [(run, other) for run, other in pairs if run.actions != other.actions]):
        raise NotChecked("No seed could be played with two different sets of actions.")
    if any(run.trace != other.trace for run, other in pairs):
        return
    run, other = pairs[-1]
    yield Finding(
        KIND,
        "The actions have no effect.",
        f"On {len(by_chance)} seeds, constant and random actions gave the very same observations "
        f"and rewards at every step, in all {len(pairs)} pairs of episodes.",
        f"Follow `action` through `step`{place_of(find_line(lab.world, '^def ', '^step$'))}. It is "
        "unused, or rounded away, or compared with a value that it never has.",
        ("action", "step"),
        tuple(by_chance),
        evidence.side_by_side(run.link("one action"), other.link("random actions")),
        rank=5,
    )
