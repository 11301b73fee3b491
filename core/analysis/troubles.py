"""What is likely to be wrong with an agent, judging by the episodes that it played."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from butfor.core.analysis.evaluation import (
    Episode,
    action_counts,
    knows_failure,
    mean_return,
    name_seeds,
)
from butfor.core.rollout.setup import Setup

_NOTABLE_IDLE_SHARE = 0.02


def troubles(setup: Setup, played: Sequence[Episode], by_chance: Sequence[Episode]) -> list[str]:
    """Each finding as a sentence or two. `by_chance` are episodes of random actions."""
    found = [
        _failures(played, by_chance) if knows_failure(played) else _worse_endings(played),
        _unfinished(played),
        _forbidden_actions(setup, played),
        _loops(played),
        _idle_actions(setup, played),
        *_weaknesses(setup, played, by_chance),
    ]
    return list(filter(None, found))


def greatest_unseen_rate(episodes: int) -> float:
    """With 95% confidence, the most often that a thing happens which these episodes never saw."""
    return float(1 - 0.05 ** (1 / episodes))


def _share(some: Sequence[Episode], played: Sequence[Episode]) -> str:
    return f"{len(some):,} of {len(played):,} episodes ({len(some) / len(played):.0%})"


def _failures(played: Sequence[Episode], by_chance: Sequence[Episode]) -> str:
    if not (failed := [episode for episode in played if episode.failure]):
        return ""
    ways = Counter(episode.failure for episode in failed)
    ((way, times),) = ways.most_common(1)
    how = f"Each time: {way}." if len(ways) == 1 else f"In {times:,} of those: {way}."
    chance = sum(bool(episode.failure) for episode in by_chance)
    return (
        f"It failed in {_share(failed, played)}, with {name_seeds(failed)}. {how} "
        f"Random actions failed in {chance:,} of {len(by_chance):,}."
    )


def _worse_endings(played: Sequence[Episode]) -> str:
    """Where nothing is known to be a failure, the ending that earns less is likely to be one."""
    endings = {
        "ran out of time": [episode for episode in played if episode.timed_out],
        "ended before the time limit": [episode for episode in played if not episode.timed_out],
    }
    if not all(endings.values()):
        return ""
    means = {words: mean_return(some)[0] for words, some in endings.items()}
    worse = min(means, key=means.__getitem__)
    return (
        f"It {worse} in {_share(endings[worse], played)}, with {name_seeds(endings[worse])}. "
        f"Those returned {means[worse]:.4g} on average, and the others {max(means.values()):.4g}."
    )


def _unfinished(played: Sequence[Episode]) -> str:
    late = [one for one in played if one.unfinished]
    return f"{late[0].outcome} in {_share(late, played)}, with {name_seeds(late)}." if late else ""


def _loops(played: Sequence[Episode]) -> str:
    if not (stuck := [episode for episode in played if episode.loop]):
        return ""
    first, loop = stuck[0], stuck[0].loop
    assert loop is not None
    return (
        f"It got stuck until time ran out in {_share(stuck, played)}. With seed {first.seed} it "
        f"{'stays in one place' if loop.stall else 'goes round in a loop'} from step {loop.start}."
    )


def _forbidden_actions(setup: Setup, played: Sequence[Episode]) -> str:
    if not (count := sum(episode.forbidden for episode in played)):
        return ""
    remedy = "make it return scores and add" if setup.agent.kind == "choice" else "add"
    total = action_counts(played).total()
    return (
        f"The environment's action mask rules out {count:,} of its {total:,} "
        f"actions. If it learnt under that mask, {remedy} --mask."
    )


def _idle_actions(setup: Setup, played: Sequence[Episode]) -> str:
    idle = Counter(action for episode in played for action in episode.idle_actions)
    share = idle.total() / action_counts(played).total()
    if share < _NOTABLE_IDLE_SHARE:
        return ""
    counts = (f"{setup.domain.action_name(a)} ({times:,})" for a, times in idle.most_common(4))
    return f"{share:.0%} of its actions changed nothing: {', '.join(counts)}."


def _weaknesses(setup: Setup, played: Sequence[Episode], by_chance: Sequence[Episode]) -> list[str]:
    found, agent, counts = [], setup.agent, action_counts(played)
    (mean, margin), (chance, chance_margin) = mean_return(played), mean_return(by_chance)
    if len(counts) == 1 and counts.total() > 10:
        found.append("It always took the same action, so there may be nothing to explain.")
    if mean - chance <= np.hypot(margin, chance_margin):
        found.append(f"Its return is not clearly better than random actions' ({chance:.4g}).")
    unsure = agent.trained_normalized is None and not agent.normalized
    unsure &= agent.name not in setup.built_in_agents
    if found and unsure and any(feature.continuous for feature in setup.domain.features):
        found.append(
            "It may have been trained on normalised observations, and no statistics are in use. "
            "Give them with --normalize FILE."
        )
    return found
