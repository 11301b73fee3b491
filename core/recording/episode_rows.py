"""Lists a recording's episodes as an audit lists its own."""

from dataclasses import replace

from butfor.core.analysis.audit.findings import Row
from butfor.core.recording.recorded_blame import first_failure, stored_blame
from butfor.core.recording.recording import Recording


def episode_row(recording: Recording, episode: range) -> Row:
    """The return is that of the steps that are held. A last chance is given if blame found one."""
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
