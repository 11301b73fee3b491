"""Sorts failures into a few kinds, by what happened and by what would have avoided it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from butfor.core.analysis.audit.conditions import Evidence
from butfor.core.analysis.audit.episode_summaries import Summary
from butfor.core.analysis.audit.findings import MOST_GROUPS, Condition, Group, Row
from butfor.core.analysis.audit.quantities import Quantities
from butfor.core.analysis.audit.words import how_often
from butfor.core.attribution.wording import listed
from butfor.core.present.scores import percent
from butfor.core.present.sentences import lowered

_UNLUCKY, _UNEXPLAINED = "luck", "no rescue"

Tested = Mapping[tuple[int, ...], Condition | None]
"""By a group's seeds: the condition that stood up to being changed, once that has been tried."""


def group_failures(evidence: Evidence, tested: Tested) -> tuple[Group, ...]:
    summaries, quantities = evidence.summaries, evidence.quantities
    kinds = defaultdict[tuple[str, str], list[Summary]](list)
    for summary in summaries:
        if summary.row.failure:
            kinds[summary.row.failure, _remedy(summary.row, quantities)].append(summary)
    largest = sorted(kinds.items(), key=lambda kind: (-len(kind[1]), kind[0]))
    # What happened comes first: a failure is split by its remedies only while there is room.
    fitting = (
        count
        for count in range(MOST_GROUPS, -1, -1)
        if len(largest[:count]) + len({way for (way, _), _ in largest[count:]}) <= MOST_GROUPS
    )
    count = next(fitting, None)
    named = largest[: MOST_GROUPS - 1 if count is None else count]
    total = sum(map(len, kinds.values()))
    groups = [_group(*kind, members, total, evidence, tested) for kind, members in named]
    rest = [summary.row for _, members in largest[len(named) :] for summary in members]
    if count is not None:
        for way in dict.fromkeys(row.failure for row in rest):
            (kind, members), *more = (one for one in largest[count:] if one[0][0] == way)
            again = any(way == earlier for (earlier, _), _ in named)
            groups.append(
                _mixed([row for row in rest if row.failure == way], total, quantities, again)
                if more
                else _group(*kind, members, total, evidence, tested)
            )
        groups.sort(key=lambda group: -len(group.seeds))
    else:
        ways = Counter(lowered(row.failure) for row in rest).most_common()
        what = listed([f"{way} ({count})" for way, count in ways])
        seeds = tuple(sorted(row.seed for row in rest))
        description = f"{len(rest):,} of {total:,} have rarer causes: {what}."
        groups.append(Group("Other failures", description, seeds, rest[0].seed))
    return tuple(_with_condition(one, tested.get(one.seeds, one.condition)) for one in groups)


def _mixed(rows: Sequence[Row], total: int, quantities: Quantities, again: bool) -> Group:
    """Episodes that failed in the same way, but with different remedies.

    `again` says that a larger group failed in that way too.
    """
    others = {_UNLUCKY: "it was bad luck", _UNEXPLAINED: "no rescue was found"}
    remedies = Counter(_remedy(row, quantities) for row in rows).most_common()
    parts = [f"in {n:,} {others.get(way, f'it should have {way}')}" for way, n in remedies]
    title = rows[0].failure + "; other cases" * again
    opening = f"{len(rows):,}{' more' * again} of {total:,}: {lowered(rows[0].failure)}"
    text = f"{opening}. I{'; '.join(parts)[1:]}."
    typical = next((row for row in rows if row.remedy), rows[0])
    return Group(title, text, tuple(sorted(row.seed for row in rows)), typical.seed)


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


def _group(
    failure: str,
    remedy: str,
    members: Sequence[Summary],
    total: int,
    evidence: Evidence,
    tested: Tested,
) -> Group:
    quantities = evidence.quantities
    rows = [summary.row for summary in members]
    seeds, opening = tuple(row.seed for row in rows), f"{len(rows):,} of {total:,}: "
    opening += lowered(failure)
    if remedy == _UNLUCKY:
        text = f"{opening}, by bad luck. No decision in them lost much on average."
        return Group(f"{failure}, by bad luck", text, seeds, seeds[0])
    if remedy == _UNEXPLAINED:
        text = f"{opening}. A short search found no rescue; blaming one episode searches further."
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
    shown = [f"{name} {how_often(count)}" for name, count in names[:3]]
    shown += ["something else"] * (len(names) > 3)
    return f"chose {', '.join(shown[:-1])} or {shown[-1]}, and "


def _with_condition(group: Group, condition: Condition | None) -> Group:
    if condition is None:
        return group
    (met, total), (safe, safe_total) = condition.failures, condition.safe_steps
    count = f"all {total:,}" if met == total else f"{met:,} of the {total:,}"
    share = percent(safe / safe_total) if safe else "none"
    if condition.from_start:
        said = f"At the start of {count}, {condition.words}."
        said += f" That holds for {share} of the {safe_total:,} episodes that did not fail."
    else:
        steps = "times that it chose the same" if condition.same_action else "steps"
        said = f"In {count}, {condition.words}. In episodes that did not fail, that was so "
        said += f"for {share} of the {safe_total:,} {steps}."
    if condition.changed:
        (avoided, tried), part = (
            condition.changed,
            "either part" if condition.clauses[1:] else "that",
        )
        said += f" Changing {part} avoided the failure in {avoided} of {tried} trials."
    return replace(group, description=f"{group.description} {said}", condition=condition)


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
