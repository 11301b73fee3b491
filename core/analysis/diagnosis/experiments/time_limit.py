"""Does `terminated` come at a fixed step, which the observation does not show?"""

import re
from collections.abc import Iterator

import numpy as np

from butfor.core.analysis.diagnosis import evidence
from butfor.core.analysis.diagnosis.findings import Finding
from butfor.core.analysis.diagnosis.lab import Lab
from butfor.core.analysis.diagnosis.runs import NotChecked, Run, mean_of
from butfor.core.analysis.diagnosis.source import attributes_of, find_line, numbers_in, users_layers

KIND, QUESTION = "time-limit", "whether a time limit is reported as the end of the task"
_SHORTEST = 5


def look(lab: Lab) -> Iterator[Finding]:
    if not lab.is_users:
        return  # Gymnasium's TimeLimit truncates
    runs = [*lab.agents_runs, *lab.random_runs, *lab.best_constant]
    full = [run for run in runs if len(run) == lab.fixed_end and not run.error]
    if not lab.fixed_end or lab.fixed_end < _SHORTEST or len(full) < 3:
        return
    if not full[0].rows:
        raise NotChecked(f"Episodes end at step {lab.fixed_end}, but pictures may show a clock.")
    if _shows_clock(full):
        return
    lab.play(full[0].seed, lambda run: full[0].actions[len(run)])
    steps, layers = lab.fixed_end, users_layers(lab.world)
    values = {one.name: numbers_in(one.read(layers)) for one in attributes_of(lab.world)}
    lab.play(full[0].seed, steps=0)
    counters = [
        one.name
        for one in attributes_of(lab.world)
        if (start := numbers_in(one.read(users_layers(lab.world))))
        and abs((values.get(one.name) or start)[0] - start[0]) == steps
    ]
    pattern = "|".join(rf"\b{re.escape(name)}\b.*[<>=]=?" for name in counters)
    line = (
        find_line(lab.world, rf"^(?!.*[-+]=)(?=.*([<>]|==))(?=.*({pattern}))") if counters else None
    )
    late = mean_of([float(np.mean(run.rewards[-max(2, steps // 10) : -1])) for run in full])
    yield Finding(
        KIND,
        "The time limit is reported as the end of the task.",
        f"All {len(full)} episodes that reached step {steps:,} ended there with `terminated`, "
        "whatever the seed and the actions, and nothing in the observation counts the steps. So "
        f"the agent is taught that ordinary states are worth 0, where a step still pays {late}.",
        f"Return that ending as `truncated`{f', in {line}' if line else ''}. If the task really "
        "ends then, add the time left to the observation.",
        (*counters, "terminated"),
        tuple(dict.fromkeys(run.seed for run in full)),
        evidence.alone(full[0].link("the last step", steps - 1)),
        rank=90,
    )


def _shows_clock(runs: list[Run]) -> bool:
    """Whether the columns that depend only on the step tell the last steps from earlier ones."""
    rows = np.array([run.rows[:-1] for run in runs])
    with np.errstate(invalid="ignore"):
        clocks = rows.std(axis=0).mean(axis=0) < 0.05 * rows.mean(axis=0).std(axis=0)
        timed = rows.mean(axis=0)[:, clocks]
        gaps = abs(timed[: len(timed) * 3 // 4] - timed[-1]) / timed.std(axis=0)
    return bool(clocks.any() and gaps.max(axis=1).min() > 0.05)
