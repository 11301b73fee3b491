"""An audit's findings as a recording holds them. `audit_saving.py` makes such a recording."""

from dataclasses import replace

from butfor.core.analysis.audit.findings import Attention, Audit, Row
from butfor.core.attribution.options import METHODS
from butfor.core.environments.domain import Domain
from butfor.core.present.report_data import from_data
from butfor.core.recording.format import damage_named
from butfor.core.recording.header import AUDIT
from butfor.core.recording.recorded_blame import first_failure, stored_blame
from butfor.core.recording.recording import Recording


def stored_audit(recording: Recording) -> Audit | None:
    """If its `doing` is not empty, it was stopped before the end."""
    found = recording.result(AUDIT, Audit, None)
    with damage_named(recording.path):
        if found and not _fits(found, recording.domain):
            raise ValueError("the parts of its audit do not fit together")
        if found and found.diagnosis:
            from_data(found.diagnosis)
    return found


def store_audit(recording: Recording, found: Audit) -> None:
    recording.put_result(AUDIT, found, None)


def episode_with(recording: Recording, seed: int) -> range | None:
    """The steps of the episode with this seed, if the recording holds it."""
    seeds, first = recording.summary["seed"], recording.first
    return next((one for one in recording.episodes() if seeds[one.start - first] == seed), None)


def episode_row(recording: Recording, episode: range) -> Row:
    """An episode as an audit would list it. The return is that of the steps that are held."""
    last, failed = recording.step(episode[-1]), first_failure(recording, episode)
    rewards = recording.summary["reward"][episode.start - recording.first :][: len(episode)]
    outcome = last.ending.text if last.ending else "Not played to its end"
    if last.index >= len(episode):
        outcome += f" (held from step {last.index + 1 - len(episode)})"
    failure = "" if failed is None else recording.step(failed).failure
    row = Row(last.seed, len(episode), float(rewards.sum()), outcome, failure)
    if (found := stored_blame(recording, episode)) is None:
        return row
    if (chance := found.last_chance) is None:
        return replace(row, verdict=found.verdict)
    return replace(row, last_chance=chance.step, action=chance.action, instead=chance.instead)


def _fits(found: Audit, domain: Domain) -> bool:
    against, where, count = found.against, found.state_map, len(domain.actions)
    actions = [
        *(a for row in (*found.rows, *(against.rows if against else ())) for a in row.instead),
        *(row.action for row in found.rows if row.action is not None),
        *(action for group in found.groups for action in (*group.did, *group.should)),
        *(action for one in (against.partings if against else ()) for action in one.actions),
        *(where.actions.tolist() if where else ()),
    ]
    grouped = sorted(seed for group in found.groups for seed in group.seeds)
    return (
        all(len(a) == count if isinstance(a, tuple) else 0 <= a < count for a in actions)
        and grouped == [row.seed for row in found.failed]
        and all(group.typical in group.seeds for group in found.groups)
        and all(group.onset.is_whole for group in found.groups if group.onset)
        and all(
            map(_is_whole, filter(None, [found.attention, against.attention if against else None]))
        )
        and (
            where is None
            or (
                where.states.shape == (len(where.actions), len(domain.features))
                and where.actions.shape == where.regret.shape == where.never_finishes.shape
            )
        )
    )


def _is_whole(attention: Attention) -> bool:
    parts = attention.overall, attention.last_chances, attention.safe_steps
    return all(
        set(part.scores) == set(part.margins) == set(METHODS)
        and all(
            row.shape == (len(attention.names),)
            for row in (*part.scores.values(), *part.margins.values())
        )
        for part in filter(None, [*parts, *attention.by_action.values()])
    )
