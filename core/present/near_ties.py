"""Says when a choice hangs by a thread, so that no one cause should be taken too seriously."""

from collections.abc import Sequence

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Counterfactual
from butfor.core.environments.domain import Domain
from butfor.core.explain.alike import standing_for
from butfor.core.steps import Step

_FEWEST_TIPPING = 4
_TIED_CHANCE = 0.9
"""The runner-up has at least this share of the first action's chance."""
_TIED_LEAD, _TIED_LEAD_IN_PICTURES = 0.01, 0.25
"""For other scores: the lead over the runner-up, as a share of that over the worst action.

A large enough change to a number tips most choices. Erasing one small thing seldom does, so
there the many causes are most of the evidence.
"""


def near_tie(domain: Domain, step: Step, examples: Sequence[Counterfactual], erasing: bool) -> str:
    """A sentence, if the runner-up is all but level and many causes would each tip the choice."""
    if not isinstance(step.action, int) or step.probabilities is not None:
        return ""
    order = np.argsort(-step.scores).tolist()
    second = next((a for a in order if standing_for(domain, step, a) != step.action), step.action)
    rival = standing_for(domain, step, second)
    tipping = len({one.cause for one in examples if not one.witnesses and one.action == rival})
    scores = _as_chances(step.scores.astype(float))
    high, low = scores[[step.action, second]]
    if _are_chances(scores):
        level = low > _TIED_CHANCE * high
    else:
        share = _TIED_LEAD_IN_PICTURES if erasing else _TIED_LEAD
        level = high - low < share * np.ptp(scores[np.isfinite(scores)])
    if not (level and high > low and tipping >= _FEWEST_TIPPING):
        return ""
    digits = next((n for n in range(3, 9) if f"{high:#.{n}g}" != f"{low:#.{n}g}"), 9)
    pair = f"{high:#.{digits}g} against {low:#.{digits}g}".replace("-", "−")
    names = f"{domain.action_name(step.action)} and {domain.action_name(second)}"
    change = f"erasing any of {tipping} things" if erasing else f"any of {tipping} causes"
    return f"A near-tie between {names} ({pair}): {change} could tip it."


def _are_chances(scores: Array) -> bool:
    return bool(scores.min() >= 0 and np.isclose(scores.sum(), 1, atol=1e-3))


def _as_chances(scores: Array) -> Array:
    """The chances, if the scores are their logarithms."""
    return np.exp(scores) if scores.max() <= 0 and _are_chances(np.exp(scores)) else scores
