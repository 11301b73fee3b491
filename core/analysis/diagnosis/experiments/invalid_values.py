"""NaN or infinity, observations outside their space, and an array that is changed in place."""

import copy
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from butfor.core.analysis.diagnosis import evidence
from butfor.core.analysis.diagnosis.findings import Finding, number_text
from butfor.core.analysis.diagnosis.lab import Lab
from butfor.core.analysis.diagnosis.runs import Run
from butfor.core.analysis.diagnosis.source import (
    attributes_of,
    find_line,
    noting_locals,
    numbers_in,
    place_of,
    users_layers,
)
from butfor.core.attribution.statistics import wilson
from butfor.core.environments import spaces
from butfor.core.environments.world import InvalidValue
from butfor.core.errors import ButforError
from butfor.core.user_code.patching import replaced

KIND, QUESTION = "invalid-values", "whether a value is NaN, out of bounds, or overwritten"
_NOT_FINITE = 10
_SETS = r"^(self\.)?{0}\s*[-+*/]?=[^=]|^def {0}\("


def look(lab: Lab) -> Iterator[Finding]:
    runs = [*lab.agents_runs, *lab.random_runs, *lab.best_constant]
    yield from _not_finite(lab, runs)
    if lab.is_users and not lab.world.byte_rows:
        yield from _overwritten(lab)
        yield from _out_of_bounds(lab, [run for run in runs if run.rows])


def met_later(lab: Lab) -> Iterator[Finding]:
    """The other experiments play far more, and may come upon a rare NaN."""
    if not any(one.rank == _NOT_FINITE for one in lab.findings):
        yield from _not_finite(lab, [])


def _not_finite(lab: Lab, runs: list[Run]) -> Iterator[Finding]:
    faults = {run: fault for run in [*runs, *lab.broken] if (fault := _first_fault(run))}
    if not faults:
        return
    run = min(faults, key=lambda one: faults[one][0])
    step, column = faults[run]
    names = ("reward",) if column is None else lab.feature(column)
    what = "The reward" if column is None else f"The input `{names[0]}`"
    variables = _variables_at(lab, run, step)
    lines = (find_line(lab.world, _SETS.format(re.escape(n))) for n in variables)
    line = next(filter(None, lines), None)
    some, there = sum(one in faults for one in runs), ", ".join(f"`{n}`" for n in variables[:3])
    yield Finding(
        KIND,
        f"{what} becomes NaN or infinite.",
        f"It did with seed {run.seed} at step {step}"
        + f", and in {_rate(some, len(runs))} in all" * bool(some)
        + f". At that step these variables were not finite: {there}" * bool(there)
        + ". One such value in a batch can turn every weight of a network into NaN.",
        f"Look at {line or 'the code that computes it'} for a division by zero, or a logarithm or "
        "root of a value that can reach 0 or less.",
        (*names, *variables[:5]),
        tuple(dict.fromkeys(one.seed for one in faults))[:20],
        evidence.alone(run.link("up to that step", max(0, step - 1))),
        rank=_NOT_FINITE,
    )


def _first_fault(run: Run) -> tuple[int, int | None] | None:
    """The step that gave it, and its column, which is None for the reward."""
    if run.rows and len(found := np.argwhere(np.isinf(run.rows))):
        return max(0, int(found[0, 0]) - 1), int(found[0, 1])
    cause = run.error and run.error.__cause__
    return (len(run.rewards), cause.column) if isinstance(cause, InvalidValue) else None


def _variables_at(lab: Lab, run: Run, step: int) -> list[str]:
    rollout, values = lab.setup.rollout(lab.simulator), dict[str, Any]()
    with suppress(ButforError):
        with noting_locals() as values:
            rollout.start(run.seed)
        for action in run.actions[:step]:
            rollout.advance(action)
        with noting_locals() as values:
            rollout.advance(run.actions[step] if step < len(run) else None)
    layers = users_layers(lab.world)
    values |= {one.name: one.read(layers) for one in attributes_of(lab.world)}
    return [name for name, value in values.items() if not np.isfinite(numbers_in(value) or 0).all()]


def _rate(some: int, of: int) -> str:
    low, high = wilson(some, of)
    return f"{some:,} of {of:,} episodes ({low:.0%} to {high:.0%})"


def _arrays(observation: Any) -> list[Any]:
    if isinstance(observation, Mapping | tuple):
        parts = observation.values() if isinstance(observation, Mapping) else observation
        return [array for part in parts for array in _arrays(part)]
    return [observation]


def _overwritten(lab: Lab) -> Iterator[Finding]:
    world, given = lab.world, list[tuple[Any, Any]]()
    observe = world.observe

    def keeping(observation: Any) -> None:
        given.append((observation, copy.deepcopy(observation)))
        observe(observation)

    with replaced(world, observe=keeping):
        run = lab.play(lab.first_seed, lab.wandering(1), steps=50)
    spoilt = [
        [
            now
            for now, then in zip(_arrays(kept), _arrays(saved), strict=True)
            if np.any(now != then)
        ]
        for kept, saved in given[:-1]
    ]
    if run.error or not (count := sum(map(bool, spoilt))):
        return
    held = {name: value for layer in users_layers(world) for name, value in vars(layer).items()}
    arrays = [array for some in spoilt for array in some]
    names = [
        name
        for name, value in held.items()
        if any(
            part is arrays[-1] or part is getattr(arrays[-1], "base", 0)
            for part in _arrays(value)
            if part is not None
        )
    ]
    line = find_line(world, rf"return .*self\.{names[0]}\b") if names else None
    yield Finding(
        KIND,
        "The observation is one array, which the next step changes in place.",
        f"With seed {run.seed}, {count} of {len(spoilt)} observations had changed by the end of "
        "the episode, after they were returned. Whatever keeps them, such as a replay buffer or a "
        "frame stack, then holds a later state in place of the real one.",
        f"Return a copy{f' of `{names[0]}`' if names else ''}{f', in {line}' if line else ''}.",
        (*names, *([line.function] if line else [])) or ("observation",),
        (run.seed,),
        rank=60,
    )


def _out_of_bounds(lab: Lab, runs: list[Run]) -> Iterator[Finding]:
    """An episode's last observation is let off, since leaving the bounds is often what ends it."""
    low, high = spaces.row_bounds(lab.world.env.observation_space)
    slack = 1e-5 * np.where(np.isfinite(high - low), high - low, 1)
    seen = [np.array(run.rows[:-1] or run.rows) for run in runs]
    outside = [np.isfinite(rows) & ((rows < low - slack) | (rows > high + slack)) for rows in seen]
    counts = np.sum([flags.any(axis=0) for flags in outside], axis=0)
    if not np.any(counts):
        return
    columns = [int(column) for column in np.argsort(-counts)[:3] if counts[column]]
    column, values = columns[0], np.vstack(seen)[:, columns[0]]
    guilty = [
        (run, flags) for run, flags in zip(runs, outside, strict=True) if flags[:, column].any()
    ]
    (run, flags), line = guilty[0], find_line(lab.world, r"observation_space.*=")
    declared, met = (
        " to ".join(map(number_text, pair))
        for pair in ((low[column], high[column]), (values.min(), values.max()))
    )
    yield Finding(
        KIND,
        f"The input `{lab.feature(column)[0]}` leaves its declared bounds.",
        f"Its space says {declared}, and it ran from {met}. It was outside in "
        f"{_rate(len(guilty), len(runs))}. Whatever rescales or clips by the space is misled.",
        f"Scale it into those bounds, or widen `observation_space`{place_of(line)}.",
        (*(name for one in columns for name in lab.feature(one)), "observation_space"),
        tuple(dict.fromkeys(run.seed for run, _ in guilty)),
        evidence.alone(run.link("the first step outside", int(flags[:, column].argmax()))),
        rank=80,
    )
