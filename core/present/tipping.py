"""Where a choice would tip: the least change to one of its main causes that alters it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.narration import Narrator
from butfor.core.explain.causes import CauseSpace
from butfor.core.explain.questions import Explanation
from butfor.core.present.ranks import Standing
from butfor.core.steps import Action

_LEAST_SHARE = 0.1
"""A cause with less than this share of the top score is too minor for a headline."""
_MOST_TRIED = 5
Switch = tuple[Array, Action]
"""A state in which the agent acts otherwise, and how."""


@dataclass(frozen=True, eq=False)
class Tip:
    player: int
    feature: int
    switches: Sequence[Switch]
    """One, or one on each side with the nearer first."""
    is_bound: bool = False
    """Whether the feature is an amount, and the choice was seen to hold up to those states."""
    is_obvious: bool = False


def is_reading(space: CauseSpace, feature: int) -> bool:
    """Whether its fact is just its name and a number, which means little alone."""
    about, subject = space.features[feature], space.fact(feature, space.values)[0]
    return subject in (about.name, *space.angles) and not about.words


def find_tip(
    space: CauseSpace,
    explanation: Explanation,
    standing: Standing,
    told: Narrator,
    rival: int | None,
) -> Tip | None:
    """That of the strongest cause with one. Of close causes, one with a single bound is plainer.

    With a `rival`, only a tip towards that action counts.
    """
    if space.is_picture or explanation.question.causes != "state":
        return None
    least = _LEAST_SHARE * standing.sizes.max()
    players = [player for player in standing.order[:_MOST_TRIED] if standing.sizes[player] > least]
    leader = explanation.result.members[standing.order[0]][0]
    if not space.fact(leader, space.values)[1]:  # it is only a thing, such as the agent's memory
        players = [player for player in players if player in standing.front]
    tips = [tip for player in players for tip in _tips(space, explanation, player, told, rival)]
    front, discrete = standing.front, not told.domain.action_range
    shapley = explanation.result.scores.get("shapley", standing.sizes)

    def awkwardness(tip: Tip) -> tuple[bool, ...]:
        against = shapley[tip.player] <= 0  # it usually goes with another action
        unreadable = not (discrete or tip.is_bound) and is_reading(space, tip.feature)
        banded = discrete and len(tip.switches) > 1
        return tip.is_obvious, tip.player not in front, against, banded or unreadable

    return min(tips, key=awkwardness, default=None)


def _tips(
    space: CauseSpace, explanation: Explanation, player: int, told: Narrator, rival: int | None
) -> Iterator[Tip]:
    """For each of a player's features: from its fine steps, or else from the but-for examples."""
    real, reaches = space.values, {reach.feature: reach for reach in explanation.reaches}

    def nearest_first(feature: int, found: list[Switch]) -> list[Switch]:
        found = [one for one in found if rival in (None, one[1])]
        said = [one for one in found if space.fact(feature, one[0]) != space.fact(feature, real)]
        return sorted(said, key=lambda one: abs(one[0] - real).max())

    for feature in space.telling(explanation.result.members[player]):
        reach, alone = reaches.get(feature), np.arange(len(real)) == feature
        fine = [(np.where(alone, value, real), to) for value, to in reach.switches] if reach else []
        if reach and (fine := nearest_first(feature, fine)):
            yield Tip(player, feature, fine, reach.level is not None)
            continue
        coarse = [
            (one.state, one.action)
            for one in explanation.examples or ()
            if [feature in some for some in space.quantities(one.state)] == [True]
        ]
        for state, action in nearest_first(feature, coarse) if space.fact(feature, real)[1] else ():
            obvious = told.is_obvious(told.own_state(state), action)
            yield Tip(player, feature, [(state, action)], is_obvious=obvious)
