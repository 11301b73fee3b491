"""The sentence that says why, with no more confidence than the scores allow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from butfor.core.attribution import Counterfactual, Result
from butfor.core.environments.domain import Domain
from butfor.core.explain.alike import standing_for
from butfor.core.explain.causes import CauseSpace
from butfor.core.present.ranks import Standing
from butfor.core.present.scores import NEGLIGIBLE, SLIGHT
from butfor.core.present.sentences import Meaning, facts, with_asides
from butfor.core.steps import Moment, Step

MOST_SAID = 3
MAIN_SHARE = 0.2
"""A leader with less than this share of all the scores is only the first of many."""
RARELY = 0.02
_TIED_CHANCE, _TIED_LEAD, _FEWEST_TIPPING = 0.9, 0.03, 4
"""See `near_tie`."""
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


def near_tie(domain: Domain, step: Step, examples: Sequence[Counterfactual], erasing: bool) -> str:
    """Say so if the runner-up is all but level, and many causes would each tip the choice alone.

    Level means nine tenths of the chance, or a tiny share of the lead over the worst action, or
    one of this agent's closest calls.
    """
    if not isinstance(step.action, int) or step.probabilities is not None:
        return ""
    scores = step.scores.astype(float)
    others = [
        a for a in np.argsort(-scores).tolist() if standing_for(domain, step, a) != step.action
    ]
    if not others or not 0 < (lead := scores[step.action] - scores[others[0]]) < np.inf:
        return ""
    if np.isclose(np.exp(scores.clip(max=1)).sum(), 1, atol=1e-3):  # their logarithms
        scores = np.exp(scores)
    first, second, rival = (
        scores[step.action],
        scores[others[0]],
        standing_for(domain, step, others[0]),
    )
    if scores.min() >= 0 and np.isclose(scores.sum(), 1, atol=1e-3):
        level = second > _TIED_CHANCE * first
    else:
        level = (
            lead < _TIED_LEAD * np.ptp(scores[np.isfinite(scores)])
            or Moment.CLOSE_CALL in step.moments
        )
    tipping = {one.cause for one in examples if not one.witnesses and one.action == rival}
    if not level or len(tipping) < _FEWEST_TIPPING:
        return ""
    digits = next((n for n in range(3, 9) if f"{first:#.{n}g}" != f"{second:#.{n}g}"), 9)
    pair = f"{first:#.{digits}g} against {second:#.{digits}g}".replace("-", "−")
    change = (
        f"erasing any of {len(tipping)} things"
        if erasing
        else f"a change to any of {len(tipping)} causes"
    )
    names = f"{domain.action_name(step.action)} and {domain.action_name(others[0])}"
    return f"A near-tie between {names} ({pair}): {change} tips it."
