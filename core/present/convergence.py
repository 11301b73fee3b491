"""What a convergence plot shows, for the window and for the exports."""

from dataclasses import dataclass

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.findings import interval
from butfor.core.present.answers import Answer, Cause
from butfor.core.present.scores import NEGLIGIBLE

_FEWEST_SHOWN = 32
"""With fewer samples, the bands would cover the whole plot."""


@dataclass(frozen=True)
class Curve:
    values: Array
    level: float | None
    """The value that the curve should reach, if that is known."""
    band: tuple[Array, Array] | None = None
    cause: Cause | None = None
    dashes: int = 0
    """The line style, where 0 is solid. It tells apart causes that share a colour."""


@dataclass(frozen=True)
class Convergence:
    samples: list[int]
    curves: list[Curve]

    def limits(self) -> tuple[float, float]:
        """The range of the y axis. It leaves out the first bands, which would flatten the rest."""
        later = np.array(self.samples) >= min(64, self.samples[-1])
        shown = [value for curve in self.curves for value in curve.values]
        shown += [curve.level for curve in self.curves if curve.level is not None]
        for low, high in (curve.band for curve in self.curves if curve.band):
            shown += [0, *low[later], *high[later]]
        finite = [value for value in shown if np.isfinite(value)] or [0]
        least, most = min(finite), max(finite)
        margin = 0.05 * (most - least if most - least > NEGLIGIBLE else 1)
        return least - margin * (least != 0), most + margin


def estimates(answer: Answer, players: list[int]) -> Convergence:
    """The players' estimates, with their 95% bands, as the samples grew."""
    history, method, result = answer.explanation.history, answer.method, answer.result
    history = tuple(point for point in history if point.samples >= _FEWEST_SHOWN) or history
    colours, curves = [answer.causes[player].colour for player in players], []
    for place, player in enumerate(players):
        scores = np.array([point.scores[method][player] for point in history])
        band = interval(method, scores, np.array([p.stderr[method][player] for p in history]))
        level = result.scores[method][player] if result.exact else None
        dashes = colours[:place].count(colours[place])
        curves.append(Curve(scores, level, band, answer.causes[player], dashes))
    return Convergence([max(1, point.samples) for point in history], curves)
