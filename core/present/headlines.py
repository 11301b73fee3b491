"""The sentence that says why, with no more confidence than the scores allow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from butfor.core.attribution import Result
from butfor.core.attribution.wording import listed
from butfor.core.environments.domain import Domain
from butfor.core.environments.facts import clause
from butfor.core.explain.causes import CauseSpace
from butfor.core.present.ranks import Standing
from butfor.core.present.scores import NEGLIGIBLE, SLIGHT
from butfor.core.present.sentences import Meaning, facts, with_asides
from butfor.core.present.tipping import Tip, is_reading
from butfor.core.steps import Action

MOST_SAID = 3
MAIN_SHARE = 0.2
"""A leader with less than this share of all the scores is only the first of many."""
RARELY = 0.02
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
    tip: Tip | None = None,
    meaning: Meaning | None = None,
) -> Reasons:
    """Give the clear leader, or else say that several causes matter together.

    With `usual`, the action is being set against the agent's usual play, and not against a rival.
    A sentence that gives a `tip` has room only for that cause, and for a leader that is well ahead.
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
    if tip:
        players = [tip.player] if tip.player in standing.front else [players[0], tip.player]
    sizes = np.maximum(standing.sizes, 0)
    unsaid = np.delete(sizes, standing.front).max(initial=0)
    if len(front) == 1:
        whole = len(players) == 1 and sizes[standing.front].sum() >= MAIN_SHARE * sizes.sum()
    else:
        whole = len(players) == len(front) and unsaid < _NEARLY * sizes[players].min()
    features = said(players)
    if tip:  # Of a group, only the feature that the tipping point is about.
        features = [*said(players[:-1]), tip.feature]
        whole = whole and len({space.fact(f, space.values) for f in said([tip.player])}) == 1
    whole = whole and not is_slight(result, standing)
    subjects = {space.fact(said([player])[0], space.values)[0] for player in players}
    if not whole and len(subjects) == MOST_SAID:
        players.pop()  # Some are left out anyway, so the sentence may as well be short.
        features = said(players)
    opening = "partly because" if not whole else "because" if front[1:] else "mainly because"
    opening += " of" * is_bare(space, features[0])
    return Reasons(players, tuple(features), opening, with_asides(space, features, meaning))


def measured_effect(domain: Domain, action: Action, said: Sequence[int]) -> str:
    """What an action with no name does, if possible to one of the features `said`."""
    own = [one for one in domain.effects if domain.action_range or one.action == action]
    if not own:
        return ""
    place, feature, way = min(own, key=lambda one: (*said, one.feature).index(one.feature))
    name = domain.features[feature].name
    change = (f"leave {name} as it is", f"raise {name}", f"lower {name}")[way]
    which = f" {domain.actions[place].name}" * (len(domain.actions) > 1)
    return f"{f'more{which}' if domain.action_range else 'which'} tends to {change}"


def with_level(space: CauseSpace, feature: int, level: int | None) -> str:
    """A reading that lies at one end of the agent's play: "heat is high (0.8)"."""
    subject, words = space.fact(feature, space.values)
    return f"{subject} is {'high' if level > 0 else 'low'} ({words})" if level else ""


def against_tip(space: CauseSpace, tip: Tip) -> str:
    """A cause set against the values that would tip the choice: "heat is above 0.7 (now 0.8)"."""
    feature = tip.feature
    subject, now = fact = space.fact(feature, space.values)
    states = sorted((state for state, _ in tip.switches), key=lambda state: state[feature])
    others = [space.fact(feature, state)[1] for state in states]
    if not (tip.is_bound and is_reading(space, feature)):
        return f"{clause(fact)}, not {listed(others, 'or')}"
    side = "above" if states[0][feature] < space.values[feature] else "below"
    return f"{subject} is {'between' if others[1:] else side} {listed(others)} (now {now})"


def rivals_at(domain: Domain, tip: Tip) -> tuple[str, str]:
    """The other actions: after "rather than", or in an ending if a band's two sides differ."""
    switches = sorted(tip.switches, key=lambda switch: switch[0][tip.feature])
    names = list(dict.fromkeys(domain.action_name(action) for _, action in switches))
    if names[1:] and tip.is_bound:
        return "", f"below that it would choose {names[0]}, and above it {names[1]}"
    return f" rather than {listed(names, 'or')}", ""


def at_tip(space: CauseSpace, tip: Tip) -> str:
    """The nearer value that would tip the choice: "at 2 m/s", or "with heat lower (0.7)"."""
    feature, state = tip.feature, tip.switches[0][0]
    subject, words = space.fact(feature, state)
    if is_reading(space, feature):
        way = "higher" if state[feature] > space.values[feature] else "lower"
        return f"with {subject} {way} ({words})" if tip.is_bound else f"with {subject} at {words}"
    contrast = space.contrast((feature,), state)
    if contrast and contrast.brief:
        return contrast.brief
    return f"at {words}" if words == f"{state[feature]:g}" else f"with {subject} {words}"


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
