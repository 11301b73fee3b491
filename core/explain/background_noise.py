"""How much a score depends on which of the agent's states happened to be surveyed.

A score is a mean over the background's rows, but neighbouring rows come from one episode and are
alike. So the rows are cut into a few runs, each from episodes of its own, and the step is explained
against each run. The spread of those scores gives an interval, by Student's t.
"""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from butfor.core.attribution import Explainer, Result
from butfor.core.explain.sharpness import sharpness_for
from butfor.core.rollout.setup import Setup
from butfor.core.rollout.survey import FEWEST_EPISODES

PARTS = FEWEST_EPISODES
_T95 = 2.776  # for four degrees of freedom, one fewer than the parts
_MOST_SAMPLES = 256  # for each part. Their noise adds to the spread, so it errs on the safe side.


def with_background_noise(
    result: Result,
    arguments: Mapping[str, Any],
    scaled_to: Setup | None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Result:
    """`result` with its `background_noise`. `arguments` are the keywords that produced it.

    Pass `scaled_to` if the sharpness came from that set-up's states. Each run then gets its own.
    """
    rows = np.atleast_2d(arguments.get("background", ()))
    if len(rows) < PARTS or result.constant:
        return result
    samples = min(_MOST_SAMPLES, -(-result.samples // PARTS)) or None
    found: list[Result] = []
    for part in range(PARTS):
        share = slice(len(rows) * part // PARTS, len(rows) * (part + 1) // PARTS)
        changes = {"background": rows[share], "exact": result.exact, "counterfactuals": False}
        if scaled_to and result.output == "continuous":
            changes["sharpness"] = sharpness_for(scaled_to, result.options.get("dimension"), share)
        explainer = Explainer(**{**arguments, **changes})
        found += deque(explainer.run(samples=samples, cancelled=cancelled), maxlen=1)
        if cancelled():
            return result
    noise = {
        method: _T95 * np.std([one.scores[method] for one in found], axis=0, ddof=1) / PARTS**0.5
        for method in result.scores
    }
    return replace(result, background_noise=noise)
