"""A sweep as a report: its sentences, its charts and its table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from butfor.core.analysis.sweep import words
from butfor.core.analysis.sweep.outcomes import Change, Collapse, Findings, Outcome, find_collapse
from butfor.core.analysis.sweep.variants import label
from butfor.core.analysis.sweep.words import figure
from butfor.core.arrays import Array
from butfor.core.attribution.wording import listed
from butfor.core.present.charts import Bars, Chart, Line, Lines, Series
from butfor.core.present.reports import Part, Report, Section, Table, Text
from butfor.core.present.sentences import counted
from butfor.core.rewards.terms import mean_amounts

_MOST_TERMS, _MOST_BARS, _MOST_CHANGES = 6, 30, 3
_TITLES = {"agent": "agents", "hide": "hidden features"}
_UNITS = {"noise": " (standard deviations)", "delay": " (steps)"}


def sweep_report(found: Findings) -> Report:
    lead, *rest = words.sentences(found) or [""]
    answer = [Text(lead, "lead"), *map(Text, rest)] if lead else []
    sections = [Section("", (*answer, *(Text(one, "caution") for one in words.cautions(found))))]
    if found.outcomes:
        sections.append(Section("", tuple(charts_of(found))))
        if found.change and (collapse := find_collapse(found.outcomes)):
            sections.append(Section("Across the collapse", tuple(_across(collapse, found.change))))
        sections.append(Section("Variants", tuple(_variants(found))))
        if len(names := term_names(found)) > 1:
            sections.append(Section("Reward terms, per episode", (_terms(found, names),), True))
    varied = listed(_TITLES.get(one.kind, one.name) for one in found.factors)
    title = f"Sweep of {'checkpoints' if found.outcomes and found.is_training else varied}"
    return Report(title, about(found), tuple(sections), found.doing)


def about(found: Findings) -> str:
    seeds = (
        f"seeds {found.seeds[0]} to {found.seeds[-1]}"
        if found.seeds[1:]
        else f"seed {found.seeds[0]}"
    )
    playing = f"{found.agent} in {found.environment}" if found.agent else found.environment
    return f"{playing}: {counted(len(found.variants), 'variant')}, each on {seeds}."


def term_names(found: Findings) -> list[str]:
    """The largest first."""
    return list(mean_amounts({n: abs(x) for n, x in one.terms.items()} for one in found.outcomes))


def _variants(found: Findings) -> Iterator[Part]:
    first, count = found.outcomes[0], len(found.seeds)
    columns: dict[str, Callable[[Outcome], str]] = {"Variant": lambda one: one.variant.label}
    if found.is_training:
        columns["Trained"] = words.steps_of
    columns |= {
        "Return": lambda one: figure(one.mean),
        "Difference": lambda one: "" if one is first else figure(one.mean - first.mean, 3, True),
        "95% interval": lambda one: "" if one is first else words.interval(one, first),
        "Failures": lambda one: f"{one.failure_rate:.0%} ({int(one.failed.sum()):,})",
        "Episode length": lambda one: figure(one.mean_steps, 3),
        "Differs most at": lambda one: (
            (f"seed {one.link.seed}" + f", step {one.link.step}" * (one.link.step is not None))
            * (one is not first)
        ),
    }
    if not any(one.knows_failure for one in found.outcomes):
        del columns["Failures"]
    rows = tuple(tuple(cell(one) for cell in columns.values()) for one in found.outcomes)
    worse = tuple(n for n, one in enumerate(found.outcomes) if one.against(first).high < 0)
    yield Table(tuple(columns), rows, tuple(one.link for one in found.outcomes), failed=worse)
    yield Text(
        f"Each played the same {counted(count, 'seed')}, and is compared seed by seed with "
        f"{first.variant.label}. The last column is the seed on which the two differ most, and "
        "their first different action.",
        "faint",
    )


def _terms(found: Findings, names: list[str]) -> Table:
    shown = names[:_MOST_TERMS]

    def cells(one: Outcome) -> list[str]:
        rest = [sum(one.terms.get(name, 0) for name in names[_MOST_TERMS:])] * (names != shown)
        return [
            figure(amount, 3) for amount in (*(one.terms.get(name, 0) for name in shown), *rest)
        ]

    headings = "Variant", *shown, *["all others"] * (names != shown)
    return Table(headings, tuple((one.variant.label, *cells(one)) for one in found.outcomes))


def charts_of(found: Findings) -> Iterator[Chart]:
    """The return, the failure rate if any fail, and the reward's terms if it has several."""
    first, names = found.outcomes[0], term_names(found)

    def margin(one: Outcome) -> float:
        return one.against(first).margin if one.has_interval(first) else 0

    def failures(one: Outcome) -> float:
        return 100 * one.failure_rate

    fails = any(one.failed.any() for one in found.outcomes)
    if not found.factors[1:] and not found.is_ordered(0) and len(found.outcomes) <= _MOST_BARS:
        labels = tuple(one.variant.levels[0].text for one in found.outcomes)

        def bars(
            title: str,
            measure: str,
            value: Callable[[Outcome], float],
            reach: Callable[[Outcome], float] = lambda one: 0,
        ) -> Bars:
            each = (_each(found.outcomes, read) for read in (value, reach))
            links = tuple(one.link for one in found.outcomes)
            return Bars(title, measure, labels, (Series(title, *each),), links=links)

        yield bars("Mean return", "Return, with paired 95% intervals", lambda one: one.mean, margin)
        if fails:
            yield bars("Failure rate", "Episodes that fail (%)", failures)
        return
    yield _lines(
        found,
        "Mean return, with paired 95% intervals",
        "Return",
        {"": lambda one: one.mean},
        margin,
    )
    if fails:
        yield _lines(found, "Failure rate", "Episodes that fail (%)", {"": failures})
    if names[1:] and not found.factors[1:]:
        terms = {name: partial(_term, name) for name in names[:_MOST_TERMS]}
        yield _lines(found, "Reward terms", "Sum in an episode", terms)


def _term(name: str, one: Outcome) -> float:
    return one.terms.get(name, 0.0)


def _each(outcomes: Sequence[Outcome], read: Callable[[Outcome], float]) -> Array:
    return np.array([read(one) for one in outcomes], float)


def _lines(
    found: Findings,
    title: str,
    measure: str,
    measures: Mapping[str, Callable[[Outcome], float]],
    margin: Callable[[Outcome], float] | None = None,
) -> Lines:
    """Checkpoints lie at their steps. Other values lie evenly, as they often grow by factors."""
    axis, ordered = found.axis, found.is_ordered(found.axis)
    factor = found.factors[axis]
    by_steps = ordered and factor.kind == "agent"
    levels = sorted(factor.levels, key=lambda level: (level.amount or 0) * ordered)
    places = {level: (level.amount or 0) if by_steps else n for n, level in enumerate(levels)}

    def place(one: Outcome) -> float:
        return places[one.variant.levels[axis]]

    lines = []
    for line in (sorted(line, key=place) for line in found.lines):
        own = (
            label(found.factors[1 - axis], line[0].variant.levels[1 - axis])
            if found.factors[1:]
            else ""
        )
        margins, links = _each(line, margin) if margin else None, tuple(one.link for one in line)
        lines += [
            Line(own or name, _each(line, place), _each(line, read), margins, links)
            for name, read in measures.items()
        ]
    marks: tuple[tuple[float, str], ...] = ()
    if (
        found.is_training
        and margin
        and not found.doing
        and (collapse := find_collapse(found.outcomes))
    ):
        marks = ((place(collapse.after), "collapsed"),)
    varied = _TITLES.get(factor.kind, factor.name) + _UNITS.get(factor.kind, "")
    across = "training steps" if by_steps else varied
    labels = () if by_steps else tuple(level.text for level in levels)
    return Lines(title, across, measure, tuple(lines), labels, marks=marks)


def _across(collapse: Collapse, change: Change) -> Iterator[Part]:
    before, after = collapse.before, collapse.after
    when = tuple(f"{words.steps_of(one)} steps" for one in (before, after))
    terms = {name: (_term(name, before), _term(name, after)) for name in before.terms | after.terms}

    def moves(pairs: dict[str, tuple[float, float]], show: Callable[[float], str]) -> str:
        largest = [
            n for n in _by_change(pairs)[:_MOST_CHANGES] if len(set(map(show, pairs[n]))) > 1
        ]
        said = (f"{name} from {show(pairs[name][0])} to {show(pairs[name][1])}" for name in largest)
        return listed(said) or "no change was seen"

    def bars(title: str, measure: str, pairs: dict[str, tuple[float, float]], scale: int) -> Bars:
        names = tuple(_by_change(pairs)[:10])
        values = np.array([pairs[name] for name in names]).T * scale
        series = (Series(one, row, 0 * row) for one, row in zip(when, values, strict=True))
        return Bars(title, measure, names, tuple(series))

    percent, number = "{:.0%}".format, partial(figure, digits=3)
    if change.other_action is not None:
        yield Text(
            f"In {change.other_action:.0%} of the states that it met at {when[0]}, it takes "
            f"another action at {when[1]}."
        )
    actions = "Mean action" if change.continuous else "Share of its actions"
    yield Text(f"{actions}: {moves(change.actions, number if change.continuous else percent)}.")
    if len(terms) > 1:
        yield Text(f"Reward terms in an episode: {moves(terms, number)}.")
    effect = (
        "moves the action by this share of its range"
        if change.continuous
        else "changes the action this often"
    )
    if change.attention:
        yield Text(
            f"What it attends to: {moves(change.attention, percent)}. Replacing the feature by "
            f"another visited value {effect}."
        )
    yield change.link
    yield bars(
        "Actions",
        actions + " (%)" * (not change.continuous),
        change.actions,
        1 if change.continuous else 100,
    )
    if change.attention:
        yield bars("What it attends to", f"Replacing it {effect} (%)", change.attention, 100)


def _by_change(pairs: dict[str, tuple[float, float]]) -> list[str]:
    return sorted(pairs, key=lambda name: -abs(pairs[name][0] - pairs[name][1]))
