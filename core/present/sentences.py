"""Writes sentences about a step, in the environment's own words."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Result
from butfor.core.attribution.wording import listed
from butfor.core.environments.domain import Domain
from butfor.core.environments.facts import clause
from butfor.core.environments.narration import narrator_for
from butfor.core.explain.alike import alike_actions
from butfor.core.explain.causes import CauseSpace
from butfor.core.present.masks import overruling
from butfor.core.present.scores import NEGLIGIBLE, percent, score_text
from butfor.core.steps import Step

MOST_LISTED = 8

Meaning = Callable[[tuple[int, ...]], str]
"""Gives a plainer clause for one subject's features, or nothing."""


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def lowered(text: str) -> str:
    return text[:1].lower() + text[1:]


def counted(count: int, noun: str) -> str:
    """Such as "1 step" or "1,200 steps"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some_of(names: Sequence[object], last: str = "and") -> str:
    """A list for a sentence. A long one is cut short: "3, 8, … and 40 more"."""
    shown = list(map(str, names[:MOST_LISTED]))
    return listed(shown + [f"{len(names) - len(shown):,} more"] * (len(names) > len(shown)), last)


def numbered(noun: str, numbers: Sequence[int]) -> str:
    """Such as "seed 3", or "seeds 3, 8 and 11"."""
    return f"{noun}{'s' * (len(numbers) > 1)} {some_of(numbers)}"


def _top_actions(step: Step) -> Array:
    return np.flatnonzero(step.scores >= step.scores.max() - NEGLIGIBLE)


def is_blocked(domain: Domain, step: Step) -> bool:
    """Whether the step's action could not be carried out."""
    return bool(narrator_for(domain, step).obstacle())


def deed(domain: Domain, step: Step, *, past: bool = False) -> str:
    """What the agent did at a step, or what it tried and why that failed. It can follow "it"."""
    told = narrator_for(domain, step)
    obstacle = told.obstacle(past)
    return f"tried to {domain.do(step.action)}, but {obstacle}" if obstacle else told.carried_out()


def action_warnings(domain: Domain, step: Step) -> list[str]:
    """Say whether the best actions are tied."""
    if not isinstance(step.action, int):
        return []
    warnings, tied = [], [domain.actions[action].name for action in _top_actions(step)]
    if len(tied) > 1:
        rule = "" if step.probabilities is not None else "; it takes the first"
        warnings.append(f"{listed(tied[:4])} are tied{rule}.")
    return warnings + overruling(domain, step)


def alike_remark(domain: Domain, step: Step) -> str:
    """Say which actions count as one."""
    groups = [map(domain.action_name, group) for group in alike_actions(domain, step)]
    names = "; ".join(map(listed, groups))
    return f"Actions that move it in the same way count as one: {names}." if names else ""


def action_title(domain: Domain, step: Step) -> str:
    """The action's name, followed by anything odd about it in brackets."""
    title = domain.action_name(step.action)
    if isinstance(step.action, int):
        top = _top_actions(step)
        title += " (not possible here)" if step.action in step.unavailable else ""
        title += " (tied)" if len(top) > 1 and step.action in top else ""
        title += "" if step.action in top else " (drawn, not its top action)"
    return title


def facts(space: CauseSpace, features: Sequence[int], values: Array) -> str:
    """Say what is true of some features: "car B is 18 m ahead and 2 m/s slower"."""
    return _joined(_clauses(space, features, values))


def with_asides(space: CauseSpace, features: Sequence[int], meaning: Meaning | None) -> str:
    """The step's own facts, with enough beside them to picture each thing."""
    clauses = _clauses(space, features, space.values)
    for said, words in clauses.items():
        if meaning and (plainer := meaning(said)):
            clauses[said] = plainer
        elif aside := space.aside(said, tuple(features)):
            # Another car is located at once: "car B (18 m ahead) is 4 m/s slower".
            subject = space.fact(said[0], space.values)[0]
            place = len(subject if space.is_relative(said[0]) else words)
            clauses[said] = f"{words[:place]} ({aside}){words[place:]}"
    return _joined(clauses)


def _clauses(
    space: CauseSpace, features: Sequence[int], values: Array
) -> dict[tuple[int, ...], str]:
    """A clause for each subject, by the features that it covers."""
    by_subject: dict[str, dict[int, tuple[str, str]]] = {}
    for feature in features:
        fact = space.fact(feature, values)
        by_subject.setdefault(fact[0], {})[feature] = fact
    return {tuple(said): clause(*said.values()) for said in by_subject.values()}


def _joined(clauses: dict[tuple[int, ...], str]) -> str:
    *most, last = list(clauses.values()) or [""]
    if len(most) == 1 and " and " not in most[0] + last:
        return f"{most[0]} and {last}"
    return f"{', '.join(most)}, and {last}" if most else last


def turning(domain: Domain, name: str, without: int, with_: int, chance: float) -> str:
    """Say one cell of a cause's matrix of transitions."""
    before, after = domain.action_name(without), domain.action_name(with_)
    trials = f"In {percent(chance)} of trials"
    if without == with_:
        return f"{trials}, it chooses {after} whether or not {name} is changed."
    return f"{trials}, {name} is what makes it choose {after} instead of {before}."


def shifted(domain: Domain, result: Result, player: int) -> tuple[int, str]:
    """The place and name of the output that a cause moves most, or of the one asked about."""
    assert result.distribution is not None
    if result.output != "continuous" or domain.action_range is None:
        return 0, "the output"
    if (asked := result.options.get("dimension")) is not None:
        return 0, domain.actions[asked].name
    sizes = np.hypot(result.distribution.mean[player], result.distribution.spread[player])
    place = int(np.argmax(sizes / np.ptp(domain.action_range, axis=0)))
    return place, domain.actions[place].name


def shift(domain: Domain, result: Result, player: int, name: str) -> str:
    """Say how far a cause moves a continuous action or a real output."""
    if (effects := result.distribution) is None:
        return ""
    place, output = shifted(domain, result, player)
    mean, spread = np.ravel(effects.mean[player])[place], np.ravel(effects.spread[player])[place]
    way, size = "raises" if mean > 0 else "lowers", score_text(abs(mean))
    return f"On average, {name} {way} {output} by {size}, give or take {score_text(spread)}."


def quoted(text: str) -> str:
    """Names from the user's code are marked by backticks, which only suit a terminal."""
    return re.sub("`([^`]+)`", r"“\1”", text)
