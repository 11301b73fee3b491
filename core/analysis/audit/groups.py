"""Sorts failures into a few kinds, by what happened and by what would have avoided it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from butfor.core.analysis.audit.conditions import Evidence
from butfor.core.analysis.audit.episode_summaries import Summary
from butfor.core.analysis.audit.findings import MOST_GROUPS, Condition, Group, Row
from butfor.core.analysis.audit.quantities import Quantities
from butfor.core.analysis.blame.findings import Onset
from butfor.core.analysis.blame.words import onset_words
from butfor.core.attribution.wording import listed
from butfor.core.present.scores import percent
from butfor.core.present.sentences import capital, lowered

_UNLUCKY, _UNEXPLAINED = "luck", "no rescue"

Tested = Mapping[tuple[int, ...], Condition | None]
"""By a group's seeds: the condition that stood up to being changed, once that has been tried."""


def group_failures(
    evidence: Evidence, tested: Tested, onsets: Mapping[int, Onset | None]
) -> tuple[Group, ...]:
    """What happened comes first: a failure is split by its remedies only while there is room."""
    kinds = defaultdict[tuple[str, str], list[Summary]](list)
    for summary in evidence.summaries:
        if summary.row.failure:
            kinds[summary.row.failure, _remedy(summary.row, evidence.quantities)].append(summary)
    largest = [kinds[kind] for kind in sorted(kinds, key=lambda kind: (-len(kinds[kind]), kind))]
    total = sum(map(len, largest))
    for count in range(MOST_GROUPS, -1, -1):
        ways = defaultdict[str, list[Summary]](list)
        for members in largest[count:]:
            ways[members[0].row.failure] += members
        if len(sets := [*largest[:count], *ways.values()]) <= MOST_GROUPS:
            groups = [_group(members, total, evidence, tested) for members in sets]
            groups.sort(key=lambda group: -len(group.seeds))
            break
    else:
        groups = [_group(one, total, evidence, tested) for one in largest[: MOST_GROUPS - 1]]
        groups.append(_rarer([one.row for some in largest[len(groups) :] for one in some], total))
    return tuple(
        _with_evidence(one, tested.get(one.seeds, one.condition), onsets.get(one.typical))
        for one in groups
    )


def _rarer(rows: Sequence[Row], total: int) -> Group:
    ways = Counter(lowered(row.failure) for row in rows).most_common()
    what = listed([f"{way} ({count})" for way, count in ways])
    text = f"{len(rows):,} of {total:,} have rarer causes: {what}."
    return Group("Other failures", text, tuple(sorted(row.seed for row in rows)), rows[0].seed)


def _remedy(row: Row, quantities: Quantities) -> str:
    """What it should have done, or why that cannot be said."""
    if row.remedy is None:
        return _UNLUCKY if row.verdict == "luck" else _UNEXPLAINED
    (action, first), domain = row.remedy, quantities.domain
    if isinstance(first, int):
        return quantities.deed_class(first)
    change = np.subtract(first, action)
    place = int(abs(change).argmax())
    return f"set {domain.actions[place].name} {'higher' if change[place] > 0 else 'lower'}"


def _group(members: Sequence[Summary], total: int, evidence: Evidence, tested: Tested) -> Group:
    """Of episodes that failed in the same way."""
    quantities, rows = evidence.quantities, [summary.row for summary in members]
    seeds, failure = tuple(sorted(row.seed for row in rows)), rows[0].failure
    (remedy, _), *others = ways = Counter(_remedy(row, quantities) for row in rows).most_common()
    alike = sum(one.row.failure == failure for one in evidence.summaries)
    rest = alike > len(rows)
    opening = f"{len(rows):,} of {total:,}: {lowered(failure)}"
    opening += ", by bad luck" * (remedy == _UNLUCKY and not others)
    opening += f" ({alike:,} failed that way in all)" * rest
    if others:
        vague = {_UNLUCKY: "it was bad luck", _UNEXPLAINED: "no rescue was found"}
        parts = [f"in {n:,} {vague.get(way, f'it should have {way}')}" for way, n in ways]
        text = f"{opening}. {capital('; '.join(parts))}."
        typical = next((row for row in rows if row.remedy), rows[0])
        return Group(failure + "; other cases" * rest, text, seeds, typical.seed)
    if remedy == _UNLUCKY:
        text = f"{opening}. No decision in them lost much on average."
        return Group(f"{failure}, by bad luck", text, seeds, seeds[0])
    if remedy == _UNEXPLAINED:
        text = f"{opening}. A short search found no rescue; blaming one episode searches further."
        if all(row.lasted == 0 for row in rows):
            text = f"{opening}, on the first step and with every action tried. Look at the start."
        return Group(f"{failure}, with no rescue found", text, seeds, seeds[0])
    remedies = [row.remedy for row in rows if row.remedy]
    did = Counter(action for action, _ in remedies if isinstance(action, int))
    should = Counter(action for _, action in remedies if isinstance(action, int))
    condition = tested[seeds] if seeds in tested else evidence.condition(members)
    if len(should) == 1:
        remedy = quantities.domain.done(next(iter(should)))
    moment = "Where it went wrong" if rows[0].stuck else "At the last chance"
    moment = "At its worst decision, by the odds," if rows[0].mistake else moment
    text = f"{opening}. {moment} it {_deeds(did, quantities)}should have {remedy}."
    if any(row.verdict != "decision" for row in rows):
        text += " That may be hindsight, as it was tried only with each episode's own luck."
    return Group(
        f"{failure}; should have {remedy}",
        text,
        seeds,
        _most_typical(members, evidence, condition),
        tuple(action for action, _ in did.most_common()),
        tuple(action for action, _ in should.most_common()),
        condition,
    )


def _deeds(did: Counter[int], quantities: Quantities) -> str:
    """It says "chose", because an action that has no effect is not carried out."""
    names = [(quantities.domain.action_name(action), count) for action, count in did.most_common()]
    if len(names) <= 1:
        return f"chose {names[0][0]}, and " if names else ""
    shown = [f"{name} in {count:,}" for name, count in names[:3]]
    shown += ["something else in the rest"] * (len(names) > 3)
    return f"chose {listed(shown)}, and "


def _with_evidence(group: Group, condition: Condition | None, onset: Onset | None) -> Group:
    said = [_condition_words(condition)] if condition else []
    said += [f"With seed {group.typical}, {lowered(onset_words(onset))}"] if onset else []
    return replace(group, condition=condition, onset=onset, evidence=tuple(said))


def _condition_words(condition: Condition) -> str:
    (met, total), (safe, safe_total) = condition.failures, condition.safe_steps
    count = f"all {total:,}" if met == total else f"{met:,} of the {total:,}"
    share = percent(safe / safe_total) if safe else "none"
    if condition.from_start:
        said = f"At the start of {count}, {condition.words}."
        said += f" That holds for {share} of the {safe_total:,} episodes that did not fail."
    else:
        when = "When it chose the same in" if condition.same_action else "In"
        said = f"In {count}, {condition.words}. {when} episodes that did not fail, that was "
        said += f"so {share} of the time." if safe else "never so."
    if condition.changed:
        avoided, tried = condition.changed
        part = "either part" if condition.clauses[1:] else "that"
        said += f" Changing {part} avoided the failure in {avoided} of {tried} trials."
    return said


def _most_typical(
    members: Sequence[Summary], evidence: Evidence, condition: Condition | None
) -> int:
    """Prefer one that meets the condition, made the commonest mistake, and is near the middle."""
    rows, values = [one.row for one in members], evidence.values(members)
    commonest = Counter(row.remedy for row in rows).most_common(1)[0][0]
    met = {row.seed for row in (evidence.meeting(members, condition) if condition else rows)}
    known = np.where(np.isnan(values), 0, values)
    distances = (abs(known - np.median(known, axis=0)) / (known.std(axis=0) + 1e-9)).sum(axis=1)
    return min(
        (row.seed not in met, row.remedy != commonest, len(row.instead), distance, row.seed)
        for row, distance in zip(rows, distances, strict=True)
    )[-1]
