"""Says what an action gains and gives up, term by term."""

from collections.abc import Sequence
from typing import Any

from butfor.core.analysis.rewards.action_terms import LOOK_AHEAD, ActionTerms
from butfor.core.attribution.wording import listed
from butfor.core.environments.domain import Domain
from butfor.core.present.reports import Report, Section, Table, Text
from butfor.core.present.scores import amount
from butfor.core.present.sentences import capital, counted
from butfor.core.rewards.terms import UNSPLIT

_MOST_SAID, _MOST_SHOWN = 3, 20


def action_report(found: ActionTerms, domain: Domain) -> Report:
    taken, rival = map(domain.action_name, found.actions)
    pairs = len(found.sums)
    said = [Text(" ".join(sentences(found, domain)), "lead")]
    if any(term.name == UNSPLIT for term in found.terms):
        said.append(Text(f"butfor could not find the terms of “{UNSPLIT}”.", "caution"))
    notes = [Text(text, "faint") for text in _basis(found)]
    tables = [_table(found, taken, rival)] * bool(found.terms)
    parts: tuple[Text | Table, ...] = (*said, *tables, *notes)
    doing = f"Played {pairs:,} of {found.planned:,} pairs of runs…" * (pairs < found.planned)
    return Report(f"{capital(taken)} against {rival}", domain.title, (Section("", parts),), doing)


def sentences(found: ActionTerms, domain: Domain) -> list[str]:
    taken, rival = map(domain.action_name, found.actions)
    clear = {s: [p for p, one in found.by_term.items() if one.sign == s] for s in (1, -1)}
    gains = _sides(found, clear[1], "gains", "saves")
    trade = list(filter(None, [gains, _sides(found, clear[-1][::-1], "gives up", "loses")]))
    opening = [f"Against {rival}, {taken} {', but '.join(trade)}."] * bool(trade)
    total = found.total
    gap = amount(abs(total.mean), total.margin)
    if total.sign < 0:
        return [*opening, f"In all, {rival} would earn {gap} more."]
    if total.sign > 0:
        return [*opening, f"In all, {taken} earns {gap} more.", *_enough(found, clear[-1])]
    if total.margin:
        doubt = f"{taken} less {rival} is {amount(*total)}"
        return [*opening, f"Neither action clearly earns more: {doubt}."]
    if trade:
        return [*opening, "In all, they earn the same."]
    seen = f" in all {len(found.sums):,} pairs of runs" * (found.source == "runs")
    earn = "earned" if seen else "earn"
    return [f"{capital(taken)} and {rival} {earn} the same in every term{seen}."]


def _sides(found: ActionTerms, places: Sequence[int], of_pay: str, of_cost: str) -> str:
    """Such as "gains 2 in speed and saves 1 in fuel". A verb is not said twice in a row."""
    said, last = [], ""
    for place in places[:_MOST_SAID]:
        gap, verb = found.by_term[place], of_cost if found.sums[..., place].sum() < 0 else of_pay
        size = f"{amount(abs(gap.mean), gap.margin)} in {_named(found, place)}"
        said.append(size if verb == last else f"{verb} {size}")
        last = verb
    rest = len(places) - len(said)
    return listed(said + [f"less in {counted(rest, 'more term')}"] * bool(rest)) if said else ""


def _named(found: ActionTerms, place: int) -> str:
    return f"“{found.terms[place].name}”"


def _enough(found: ActionTerms, losses: Sequence[int]) -> list[str]:
    """Say which gains are enough, unless there is only one or there is nothing to outweigh."""
    gains = sum(one.mean > 0 for one in found.by_term.values())
    if not losses or gains == 1:
        return []
    names = listed(_named(found, place) for place in found.sufficient)
    if len(found.sufficient) == 1:
        return [f"The gain in {names} alone outweighs all that it loses."]
    return [f"It takes the gains in {names} together to outweigh what it loses."]


def _table(found: ActionTerms, taken: str, rival: str) -> Table:
    largest = sorted(found.by_term, key=lambda p: -abs(found.by_term[p].mean))[:_MOST_SHOWN]
    places, means = [p for p in found.by_term if p in largest], found.sums.mean(axis=0)
    rest = [place for place in found.by_term if place not in largest]
    groups = [(found.terms[p].name, found.terms[p].place, [p]) for p in places]
    groups += [(counted(len(rest), "more term"), "", rest)] * bool(rest)
    groups.append(("All terms", "", list(found.by_term)))
    gaps = [found.difference(some) for *_, some in groups]
    rows = [
        (name, *map(amount, means[:, some].sum(axis=1)), "+" * (gap.mean > 0) + amount(*gap), where)
        for (name, where, some), gap in zip(groups, gaps, strict=True)
    ]
    width = 4 + any(row[-1] for row in rows)
    headings = "Term", capital(taken), capital(rival), "Difference", "In the code"
    return Table(headings[:width], tuple(row[:width] for row in rows))


def _basis(found: ActionTerms) -> list[str]:
    pairs = len(found.sums)
    source = {
        "table": "Exact, from the transition table.",
        "one run": "Nothing from here on is random, so one run of each action is exact.",
        "runs": f"Means of {pairs:,} pairs of runs with shared luck; ± is a 95% interval. "
        f"What happens in under 1 run in {max(2, pairs // 3):,} may have been missed.",
    }[found.source]
    until = f"for at most {LOOK_AHEAD:,} steps" if found.cut_short else "to the episode's end"
    notes = [
        f"{source} Each action is followed by the agent's own play {until}, with no discount. "
        "This is what the actions lead to, and not what the agent computes."
    ]
    if found.discount is not None and found.discount < 1 and found.total.sign <= 0:
        notes.append(
            f"The agent was solved with a discount of {found.discount:g} and no time limit, "
            "which can rank them otherwise."
        )
    return notes


def as_dict(found: ActionTerms, domain: Domain) -> dict[str, Any]:
    means = found.sums.mean(axis=0).tolist()
    terms = {
        found.terms[place].name: {
            "taken": means[0][place],
            "other": means[1][place],
            "difference": gap.mean,
            "interval": [gap.mean - gap.margin, gap.mean + gap.margin],
            "place": found.terms[place].place,
        }
        for place, gap in found.by_term.items()
    }
    total = found.total
    return {
        "other": found.actions[1],
        "other_name": domain.action_name(found.actions[1]),
        "exact": found.source != "runs",
        "pairs": len(found.sums) * (found.source != "table"),
        "terms": terms,
        "difference": total.mean,
        "interval": [total.mean - total.margin, total.mean + total.margin],
        "sufficient": [found.terms[place].name for place in found.sufficient],
        "sentences": sentences(found, domain),
    }
