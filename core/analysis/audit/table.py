"""The table of episodes, as the window and the report show it."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from butfor.core.analysis.audit.findings import Against, Audit, Row
from butfor.core.environments.domain import Domain
from butfor.core.present.sentences import capital


class Column(NamedTuple):
    title: str
    meaning: str
    value: Callable[[Row], Any]
    """A number, a text, or None for an empty cell."""
    numeric: bool = False

    def text(self, row: Row) -> str:
        value = self.value(row)
        if isinstance(value, float):
            value = f"{value:,.0f}" if abs(value) >= 1000 else f"{value + 0:.4g}"
            return str(value).replace("-", "−")
        return "" if value is None else str(value)


def columns(domain: Domain, against: Against | None = None) -> list[Column]:
    def chose(row: Row) -> str | None:
        return None if row.action is None else domain.action_name(row.action)

    def instead(row: Row) -> str | None:
        runs = [(domain.action_name(action), len([*run])) for action, run in groupby(row.instead)]
        return ", ".join(name + f" × {count}" * (count > 1) for name, count in runs) or None

    last = (
        "The last chance: the latest step at which another action would have avoided the failure. "
        "If the agent got stuck, the step at which it went wrong"
    )
    found = [
        Column("Seed", "The seed that plays this episode", lambda row: row.seed, True),
        Column("Steps", "How many decisions it made", lambda row: row.steps, True),
        Column("Return", "The sum of its rewards", lambda row: float(row.total), True),
        Column("Outcome", "How it ended", _outcome),
        Column("Blamed step", last, lambda row: row.last_chance, True),
        Column("Chose", "What the agent did at that step", chose),
        Column("Rescue", "What would have avoided the failure", instead),
    ]
    if against is None:
        return found
    totals = {row.seed: float(row.total) for row in against.rows}
    partings = {parting.seed: parting.step for parting in against.partings}
    theirs, part = f"The return of {against.agent}", "The first step at which the two differ"
    return [
        *found[:3],
        Column("Other's", f"{theirs} with the same seed", lambda row: totals.get(row.seed), True),
        Column("Part at", part, lambda row: partings.get(row.seed), True),
        *found[3:],
    ]


def _outcome(row: Row) -> str:
    text = row.failure or row.outcome
    return capital(text) + ", by bad luck" * (row.verdict == "luck")


def selections(audit: Audit) -> dict[str, Sequence[int] | None]:
    """Sets of episodes worth listing, by name. None stands for all of them."""
    found: dict[str, Sequence[int] | None] = {"All audited episodes": None}
    if audit.groups:
        found["Failures"] = [row.seed for row in audit.failed]
    found |= {group.title: group.seeds for group in audit.groups}
    if against := audit.against:
        paired = against.paired
        only = {"Only this agent fails": paired.losses, "Only the other fails": paired.wins}
        found |= {name: seeds for name, seeds in only.items() if seeds}
    return found
