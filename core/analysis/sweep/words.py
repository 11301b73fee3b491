"""The sentences of a sweep. A fall that is too small to see is "not shown", and never "none"."""

from collections.abc import Iterator, Sequence

from butfor.core.analysis.intervals import Difference, paired_difference
from butfor.core.analysis.sweep.outcomes import LARGE, Findings, Outcome, find_collapse, share_lost
from butfor.core.analysis.sweep.variants import Factor, Level, label
from butfor.core.present.sentences import capital, counted, some_of

_NOTICEABLE = 0.1
_MOST_LINES = 8
_FAILS, _MUCH_WORSE, _WEAKENS, _UNSURE = "fails", "does much worse", "weakens", "may do worse"


def figure(value: float, digits: int = 4, signed: bool = False) -> str:
    sign = "+" * (signed and value != 0)
    large = abs(value) >= 10**digits - 0.5 and abs(value) < 1e15
    return format(value + 0.0, f"{sign},.0f" if large else f"{sign},.{digits}g").replace("-", "−")


def interval(one: Outcome, other: Outcome) -> str:
    _, low, high = one.against(other)
    return f"{figure(low, 3, True)} to {figure(high, 3, True)}" if one.has_interval(other) else ""


def gap(one: Outcome, other: Outcome) -> str:
    """The size of a difference: "0.67 (95%: 0.64 to 0.7)"."""
    mean, low, high = one.against(other) if one.mean >= other.mean else other.against(one)
    within = f" (95%: {figure(low, 3)} to {figure(high, 3)})" * one.has_interval(other)
    return figure(mean, 3) + within


def sentences(found: Findings) -> list[str]:
    """The answer, and then what it rests on."""
    if len(found.outcomes) < 2:
        return [] if found.doing else ["Only one variant could be played, so nothing was compared."]
    said = _of_grid(found) if found.factors[1:] else _of_line(found, found.outcomes)
    return [*said, *_of_confirmation(found)]


def cautions(found: Findings) -> Iterator[str]:
    for number, why in found.skipped.items():
        yield f"{found.variants[number].label} could not be played. {why}"
    if not found.outcomes:
        return
    first, *others = found.outcomes
    if first.number:
        yield f"So the others are compared with {first.variant.label}."
    same = [one.variant.label for one in others if one.repeats(first)]
    if same and (same != [one.variant.label for one in others] or found.factors[1:]):  # or it leads
        yield (
            f"{some_of(same)} changed nothing: every episode was the same as with "
            f"{first.variant.label}."
        )
    if alike := [one.variant.label for one in found.outcomes if one.one_episode]:
        which = "each variant" if len(alike) == len(found.outcomes) else some_of(alike)
        yield (
            f"With {which}, all {len(found.seeds):,} seeds gave one and the same episode, which "
            "says nothing about any other."
        )
    if cut := [one.variant.label for one in found.outcomes if one.cut_short]:
        yield f"butfor cut episodes of {some_of(cut)} short, as the environment did not end them."


def _of_line(found: Findings, line: Sequence[Outcome]) -> Iterator[str]:
    factor, (first, *others) = found.factors[found.axis], line
    if all(one.repeats(first) for one in others):
        what = (
            "The agents do not differ here"
            if factor.kind == "agent"
            else f"Varying {factor.name} changed nothing"
        )
        what = "Hiding changed nothing" if factor.kind == "hide" else what
        yield f"{what}: all played the very same episodes."
    elif len(found.seeds) == 1:
        low, high = (pick(one.mean for one in line) for pick in (min, max))
        yield f"Returns run from {figure(low)} to {figure(high)}. One episode cannot rank them."
    elif all(one.actions_mark == first.actions_mark for one in others):
        means = [one.mean for one in line]
        pay = f"Only its pay changes, from {figure(min(means))} to {figure(max(means))}"
        pay = pay if min(means) < max(means) else "Its return is the same too"
        yield f"It takes the very same actions whatever {factor.name} is. {pay}."
    elif factor.kind == "hide":
        yield from _of_hiding(found, line)
    elif not found.is_ordered(found.axis):
        yield from _of_choices(found, line)
    elif factor.kind == "agent":
        yield from _of_training(found, line)
    else:
        yield from _of_range(found, line)


def _level(found: Findings, one: Outcome) -> Level:
    return one.variant.levels[found.axis]


def steps_of(one: Outcome, axis: int = 0) -> str:
    return f"{one.variant.levels[axis].amount:,.0f}"


def to_keep(found: Findings) -> Outcome:
    """The best checkpoint. If it is not shown to beat the last one, that is the last."""
    best, last, again = found.best, found.outcomes[-1], found.confirmation
    collapse = find_collapse(found.outcomes)
    if collapse and collapse.bottom is last:
        return best
    shown = again.holds if again else best.against(last, len(found.outcomes) - 1).low > 0
    return best if shown else last


def _of_training(found: Findings, line: Sequence[Outcome]) -> Iterator[str]:
    def at(one: Outcome) -> str:
        return steps_of(one, found.axis)

    first, last, best = line[0], line[-1], max(reversed(line), key=lambda one: one.mean)
    kept = to_keep(found) if found.is_training and not found.doing else None
    keep = f"; keep {at(kept)} ({kept.variant.label})." if kept else "."
    if collapse := find_collapse(line):
        peak, bottom = collapse.peak, collapse.bottom
        back = f", and had recovered by {at(collapse.recovered)}" if collapse.recovered else ""
        between = f"between {at(collapse.before)} and {at(collapse.after)} steps"
        yield f"It collapsed {between}{back}{keep}"
        yield (
            f"Its mean return fell from {figure(peak.mean)} at {at(peak)} steps to "
            f"{figure(bottom.mean)} at {at(bottom)}, by {gap(bottom, peak)}."
            + _failures(peak, bottom)
        )
        return
    if kept not in (None, last) or (not kept and best.against(last, len(line) - 1).low > 0):
        returns = f"a return of {figure(best.mean)}, and ended with {figure(last.mean)}"
        yield f"It peaked at {at(best)} steps with {returns}{keep}"
    elif last.against(first).low > 0:
        returns = f"from {figure(first.mean)} to {figure(last.mean)}"
        yield f"Its return rose {returns}, and no collapse was shown{keep}"
        ceiling = max(one.mean for one in line)
        short = [
            n for n, one in enumerate(line) if ceiling - one.mean > (ceiling - first.mean) / 20
        ]
        if level := line[short[-1] + 1 : -1]:
            yield f"From {at(level[0])} steps on, it stayed within a twentieth of that gain."
    else:
        yield (
            f"It was not shown to improve: it earns {figure(first.mean)} at {at(first)} steps, and "
            f"{figure(last.mean)} at {at(last)}."
        )
        if last.has_interval(first):
            yield f"The change from the first to the last is {interval(last, first)} (95%)."


def _failures(before: Outcome, after: Outcome) -> str:
    counts = [int(one.failed.sum()) for one in (before, after)]
    episodes = counted(len(after.failed), "episode")
    said = f" Its failures went from {counts[0]:,} to {counts[1]:,} in {episodes}."
    return said if counts[0] != counts[1] else ""


def fails_more(one: Outcome, first: Outcome, comparisons: int = 1) -> bool:
    return paired_difference(one.failed, first.failed, comparisons).low > 0


def _state(one: Outcome, line: Sequence[Outcome]) -> str:
    """How it does against the line's first. Empty if it holds."""
    first, tests = line[0], len(line) - 1
    lost, more = share_lost(one, first, line), one.failure_rate - first.failure_rate
    worse = one.against(first, tests).high < 0 and one.actions_mark != first.actions_mark
    more_often = fails_more(one, first, tests)
    if more >= LARGE and (worse or more_often):
        return _FAILS
    if worse and lost >= LARGE:
        return _MUCH_WORSE
    if (worse and lost >= _NOTICEABLE) or more_often:
        return _WEAKENS
    hinted = lost >= LARGE or (lost >= _NOTICEABLE and one.against(first).high < 0)
    return _UNSURE if more >= LARGE or (hinted and one.actions_mark != first.actions_mark) else ""


def _amount(factor: Factor, text: str) -> str:
    if factor.kind == "noise":
        return f"noise of {text} standard deviation{'s' * (text != '1')}"
    return (
        f"a delay of {text} step{'s' * (text != '1')}"
        if factor.kind == "delay"
        else f"{factor.name} = {text}"
    )


def _yardstick_first(found: Findings, line: Sequence[Outcome]) -> list[Outcome]:
    """People list values in rising order, so the first may be one at which the agent is broken."""
    usual, first = found.factors[found.axis].usual, line[0]
    best = max(line, key=lambda one: one.mean)
    broken = _state(first, [best, *line[1:]]) in (_FAILS, _MUCH_WORSE)
    own = (one for one in line if _level(found, one).amount == usual)
    yardstick = next(own, best if broken else first)
    return [yardstick, *(one for one in line if one is not yardstick)]


def _of_range(found: Findings, line: Sequence[Outcome]) -> Iterator[str]:
    factor, line = found.factors[found.axis], _yardstick_first(found, line)
    first = line[0]
    ordered = sorted(line, key=lambda one: _level(found, one).amount or 0)
    texts, states = (
        [_level(found, one).text for one in ordered],
        [_state(one, line) for one in ordered],
    )
    low = high = start = ordered.index(first)
    while low and not states[low - 1]:
        low -= 1
    while high + 1 < len(line) and not states[high + 1]:
        high += 1
    if low == high:
        reach = f"only at {_amount(factor, texts[low])}"
    elif low == start == 0 or high == start == len(line) - 1:
        reach = (
            f"up to {_amount(factor, texts[high])}"
            if low == start
            else f"down to {_amount(factor, texts[low])}"
        )
    else:
        reach = f"from {_amount(factor, texts[low])} to {texts[high]}"
    poor = first.failure_rate >= 0.5 or bool(found.factors[1:] and _state(first, found.outcomes))
    clauses = [
        f"It does badly to begin with, and no worse {reach}" if poor else f"It holds {reach}"
    ]
    if poor and low == high:
        clauses = [f"It already does badly at {_amount(factor, texts[low])}"]
    elif not poor and factor.usual not in (None, _level(found, first).amount):
        # It may have lost much already, so nothing shows that it holds.
        clauses = [f"Of these, it does best {reach.removeprefix('only ')}"]
    for state in _WEAKENS, _UNSURE, _MUCH_WORSE, _FAILS:
        if places := [place for place, one in enumerate(states) if one == state]:
            onward = len(places) > 1 and places == list(range(places[0], len(line)))
            where = (
                f"from {texts[places[0]]} on"
                if onward
                else f"at {some_of([texts[n] for n in places])}"
            )
            clauses.append(f"{state}{' more often' * (poor and state == _FAILS)} {where}")
    *most, final = clauses
    yield f"{', '.join(most)}, and {final}." if most else f"{final}, which is all that was tried."
    worst = min(line, key=lambda one: one.mean)
    yield from _of_first(first, f"With {_amount(factor, texts[start])}")
    if factor.usual not in (None, _level(found, first).amount):
        yield f"Its usual {factor.name}, {factor.usual:g}, was not played. Add it, to compare."
    if worst.against(first).high < 0:
        yield (
            f"With {_amount(factor, _level(found, worst).text)} it earns {figure(worst.mean)}, "
            f"which is less by {gap(worst, first)}.{_failures(first, worst)}"
        )
    yield from _ruled_out(
        [one for one in ordered[low : high + 1] if one is not first],
        first,
        "Where it holds" if not poor else "Where it does no worse",
    )


def _of_first(first: Outcome, when: str) -> Iterator[str]:
    already = "already " * (first.failure_rate >= 0.5)
    fails = f", and {already}fails in {int(first.failed.sum()):,} of {len(first.failed):,} episodes"
    yield f"{when} it earns {figure(first.mean)}{fails * first.knows_failure}."


def _ruled_out(outcomes: Sequence[Outcome], first: Outcome, where: str) -> Iterator[str]:
    if not (measured := [one for one in outcomes if one.has_interval(first)]):
        return
    count = len(first.returns)
    if (most := -min(one.against(first).low for one in measured)) > 0:
        yield f"{where}, a fall of more than {figure(most, 2)} is ruled out (95%)."
    elif any((one.returns == first.returns).all() for one in measured):
        yield (
            f"{where}, no fall was seen. One that comes in under {1 - 0.05 ** (1 / count):.0%} of "
            f"episodes could have been missed in {count:,}."
        )


def _split(line: Sequence[Outcome]) -> tuple[list[Outcome], list[Outcome], list[Outcome]]:
    """Those that are clearly worse than the first, clearly better, and neither. Largest first."""
    first, *others = line
    gaps: dict[Outcome, Difference] = {one: one.against(first, len(others)) for one in others}
    others.sort(key=lambda one: -abs(gaps[one].mean))
    worse, better = [o for o in others if gaps[o].high < 0], [o for o in others if gaps[o].low > 0]
    return worse, better, [one for one in others if gaps[one].low <= 0 <= gaps[one].high]


def _of_hiding(found: Findings, line: Sequence[Outcome]) -> Iterator[str]:
    def names(outcomes: Sequence[Outcome], last: str = "and") -> str:
        return some_of([_level(found, one).text for one in outcomes], last)

    first, (worse, better, unclear) = line[0], _split(line)
    states = {one: _state(one, line) for one in worse + unclear + better}
    needed = [one for one, state in states.items() if state not in ("", _UNSURE)]
    unsure = [one for one, state in states.items() if state == _UNSURE]
    slight = [one for one in states if not states[one] and one.against(first).high < 0]
    spare = [one for one in unclear if not states[one] and one not in slight]
    helped = [one for one in better if not states[one]]
    clauses = [
        f"it needs {names(needed)}" * bool(needed),
        f"it may need {names(unsure)}" * bool(unsure),
        f"it loses a little without {names(slight, 'or')}" * bool(slight),
        f"no need was shown for {names(spare, 'or')}" * bool(spare),
        f"it does better without {names(helped, 'or')}" * bool(helped),
    ]
    yield f"{capital('; '.join(filter(None, clauses)))}."
    yield from _of_first(first, "With nothing hidden")
    if worse:
        loss = f"Without {names(worse[:1])} it earns less by {gap(worse[0], first)}."
        yield loss + _failures(first, worse[0])
    yield from _ruled_out(spare, first, f"Without {names(spare, 'or')}")


def _of_choices(found: Findings, line: Sequence[Outcome]) -> Iterator[str]:
    factor, first, (worse, better, unclear) = found.factors[found.axis], line[0], _split(line)

    def names(outcomes: Sequence[Outcome], last: str = "and") -> str:
        return some_of([label(factor, _level(found, one)) for one in outcomes], last)

    for one in (one for one in better if fails_more(one, first)):
        yield (
            f"{names([one])} earns more than {names([first])}, but fails more often."
            f"{_failures(first, one)} The reward may pay for failing: run `butfor check`."
        )
    better = [one for one in better if not fails_more(one, first)]
    for group, word in (worse, "worse"), (better, "better"):
        if len(group) == 1:
            said = f"{names(group)} is {word} than {names([first])}, by {gap(group[0], first)}."
            yield said + _failures(first, group[0])
        elif group:
            most = f"{names(group[:1])} by most: {gap(group[0], first)}"
            yield f"{names(group)} are {word} than {names([first])}, and {most}."
    if unclear:
        said = f"No difference in return from {names([first])} was shown for {names(unclear, 'or')}"
        hinted = any(one.against(first).low * one.against(first).high > 0 for one in unclear)
        yield said + f", once chance is allowed for in {len(line) - 1} comparisons" * hinted + "."
        yield from _ruled_out(unclear, first, "There")
    yield from _of_failures(better + unclear, first)


def _of_failures(outcomes: Sequence[Outcome], first: Outcome) -> Iterator[str]:
    """A return that was not shown to fall must not hide more failures."""
    most = max(outcomes, key=lambda one: one.failure_rate, default=first)
    if most.failure_rate - first.failure_rate >= _NOTICEABLE:
        yield (
            f"But {most.variant.label} fails in {int(most.failed.sum()):,} of {len(most.failed):,} "
            f"episodes, and {first.variant.label} in {int(first.failed.sum()):,}."
        )


def _of_grid(found: Findings) -> Iterator[str]:
    first, (worse, better, _) = found.outcomes[0], _split(found.outcomes)
    others = counted(len(found.outcomes) - 1, "other combination")
    for group, word, most in (worse, "worse", "worst"), (better, "better", "best"):
        if group:
            yield (
                f"Against {first.variant.label}, it does clearly {word} in {len(group):,} of the "
                f"{others}, and {most} with {group[0].variant.label}: by {gap(group[0], first)}."
            )
    if not worse:
        yield f"None of the {others} was shown to earn less than {first.variant.label}."
        yield from _ruled_out(found.outcomes[1:], first, "In each")
        yield from _of_failures(found.outcomes[1:], first)
    other = 1 - found.axis
    for line in (line for line in found.lines[:_MOST_LINES] if line[1:]):
        when = label(found.factors[other], line[0].variant.levels[other])
        yield f"With {when}: {next(_of_line(found, line))}"


def _of_confirmation(found: Findings) -> Iterator[str]:
    if not (again := found.confirmation):
        return
    best, rival = again.best, again.rival
    seeds = f"on {counted(len(again.seeds), 'other seed')}"
    earns = f"{best.variant.label} earns {figure(best.mean)}"
    if again.holds:
        yield f"Confirmed {seeds}: {earns}, and beats {rival.variant.label} by {gap(best, rival)}."
    else:
        yield (
            f"Not confirmed as the best {seeds}: {earns}, and was not shown to beat "
            f"{rival.variant.label} (95%: {interval(best, rival) or 'no interval'})."
        )
