"""The sentence that says why, with no more confidence than the scores allow."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Result
from butfor.core.environments.domain import Domain
from butfor.core.explain.causes import CauseSpace
from butfor.core.explain.questions import Reach
from butfor.core.present.masks import is_held
from butfor.core.present.ranks import Standing
from butfor.core.present.scores import NEGLIGIBLE, SLIGHT
from butfor.core.present.sentences import Meaning, facts, with_asides
from butfor.core.steps import Step

MOST_SAID = 3
MAIN_SHARE = 0.2
"""A leader with less than this share of all the scores is only the first of many."""
RARELY = 0.02
_SPEED = re.compile(r"([\d.]+)(?= m/s|°/s)")
_NEARLY = 0.8
"""An unsaid cause with this share of a said one's score makes the list only a part."""


@dataclass(frozen=True)
class Reasons:
    """The causes that a headline gives."""

    players: list[int]
    """Those that are said."""
    features: tuple[int, ...]
    opening: str
    words: str

    @property
    def clause(self) -> str:
        """It can follow a comma: "mainly because car B is 18 m ahead"."""
        return f"{self.opening} {self.words}"


def reasons(
    space: CauseSpace,
    result: Result,
    standing: Standing,
    *,
    usual: bool,
    most: int = MOST_SAID,
    meaning: Meaning | None = None,
) -> Reasons:
    """Give the clear leader, or else say that several causes matter together.

    With `usual`, the action is being set against the agent's usual play, and not against a rival.
    """

    def said(players: Sequence[int]) -> list[int]:
        return [f for player in players for f in space.telling(result.members[player])]

    # A cosine and its sine are one reason, because they have the same words.
    by_words = {facts(space, said([p]), space.values): p for p in reversed(standing.front)}
    front = [player for player in standing.front if player in by_words.values()]
    players = _telling(result, front[:MOST_SAID]) if usual else front[:MOST_SAID]
    # The strongest comes first. Tied ones keep their own order, whatever the sampling.
    players.sort(key=lambda player: (standing.places[player], player))
    del players[most:]
    sizes = np.maximum(standing.sizes, 0)
    unsaid = np.delete(sizes, standing.front).max(initial=0)
    if len(front) == 1:
        whole = sizes[standing.front].sum() >= MAIN_SHARE * sizes.sum()
    else:
        whole = len(players) == len(front) and unsaid < _NEARLY * sizes[players].min()
    whole = whole and not is_slight(result, standing)
    subjects = {space.fact(said([player])[0], space.values)[0] for player in players}
    if not whole and len(subjects) == MOST_SAID:
        players.pop()  # Some are left out anyway, so the sentence may as well be short.
    opening = "partly because" if not whole else "because" if front[1:] else "mainly because"
    opening += " of" * is_bare(space, said(players)[0])
    features = tuple(said(players))
    return Reasons(players, features, opening, with_asides(space, features, meaning))


def with_level(space: CauseSpace, reach: Reach) -> str:
    """A reading set against the agent's play: "the level is higher than usual (0.42)"."""
    subject, words = space.fact(reach.feature, space.values)
    level = {-1: "lower than usual", 0: "middling", 1: "higher than usual", None: ""}[reach.level]
    return level and f"{subject} is {level} ({words})"


def with_only(space: CauseSpace, clause: str, feature: int, undoing: Array) -> str:
    """Say "falling at only 1.6 m/s" if it falls faster in `undoing`, where it would not so act."""
    words, other = (space.fact(feature, state)[1] for state in (space.values, undoing))
    now, then = _SPEED.split(words), _SPEED.split(other)
    more = len(now) == 3 and now[::2] == then[::2] and float(then[1]) > float(now[1])
    only = more and clause.count(words) == 1
    return clause.replace(words, _SPEED.sub(r"only \1", words)) if only else clause


def how_far(domain: Domain, step: Step, space: CauseSpace, reach: Reach) -> str:
    """A sentence on where the choice ends, on either side of a feature's value."""
    feature, sides = reach.feature, dict[str, list[str]]()
    subject, now = space.fact(feature, space.values)
    for value, action in reach.switches:
        state = np.where(np.arange(len(space.values)) == feature, value, space.values)
        if (words := space.fact(feature, state)[1]) == now:
            continue
        way = "falls" if value < space.values[feature] else "rises"
        if domain.action_range:
            moves = np.subtract(action, step.scores) / np.ptp(domain.action_range, axis=0)
            most = int(abs(moves).argmax())
            name, new = domain.dimension_names("the action")[most], np.ravel(action)[most]
            deed = f"{'raise' if moves[most] > 0 else 'lower'} {name} as"
            change = f"{way} ({new:+.2f} at {words})"
        else:
            prefers = step.probabilities is not None
            deed = f"prefer {domain.action_name(action)}" if prefers else domain.do(action)
            is_number = reach.level is not None and subject == space.features[feature].name
            deed, change = f"{deed} once", f"{way} to {words}" if is_number else f"is {words}"
        sides.setdefault(deed, []).append(change)
    named = zip(sides.items(), (subject, "that"), strict=False)
    parts = [f"{deed} {name} {' or '.join(changes)}" for (deed, changes), name in named]
    held = "Under the same mask" if is_held(step) else "Other things equal"
    return f"{held}, it would {', or '.join(parts)}." if parts else ""


def is_bare(space: CauseSpace, feature: int) -> bool:
    """Whether a cause only names a thing, as "the ball" does, where others state a fact."""
    return not space.fact(feature, space.values)[1]


def _telling(result: Result, front: list[int]) -> list[int]:
    """Keep the causes that tell this step from the agent's usual play.

    A Shapley value measures just that. It is near 0 for a fact that is always true, and negative
    for one that usually goes with another action.
    """
    if "shapley" not in result.scores:
        return front
    return [player for player in front if result.scores["shapley"][player] > NEGLIGIBLE] or front


def is_slight(result: Result, standing: Standing) -> bool:
    """Whether even the top score is tiny. A real output's scores have no fixed scale."""
    return result.output != "real" and standing.sizes.max() < SLIGHT


def is_firm(result: Result) -> bool:
    """Whether even the most important cause hardly ever changes a discrete action."""
    if result.transitions is None:
        return False
    return bool(result.interval("distributional")[1].max() < RARELY)
