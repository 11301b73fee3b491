"""95% intervals for a mean over episodes, and for a difference on the same seeds."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from butfor.core.arrays import Array


def mean_and_margin(values: ArrayLike) -> tuple[float, float]:
    """The mean, and half the width of Student's interval. That is 0 for a single value."""
    values = np.asarray(values, float)
    if (count := len(values)) < 2 or not np.ptp(values):
        return float(values.mean()), 0.0
    return float(values.mean()), _student(count) * float(values.std(ddof=1)) / count**0.5


def _student(count: int, comparisons: int = 1) -> float:
    """How many standard errors an interval reaches."""
    from scipy.special import stdtrit  # slow to import

    return float(stdtrit(count - 1, 1 - 0.025 / max(1, comparisons)))


class Difference(NamedTuple):
    mean: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        """The longer side of the interval."""
        return max(self.high - self.mean, self.mean - self.low)


def paired_difference(ours: Array, theirs: Array, comparisons: int = 1) -> Difference:
    """Ours less theirs, with a 95% interval that holds for all of several `comparisons` at once.

    It is Student's interval, made longer on the side of any skew by Johnson's correction. A few
    failures among many successes are the usual case here, and Student's alone is too short for it.
    """
    gaps = np.asarray(ours, float) - theirs
    count, mean = len(gaps), float(gaps.mean())
    if count < 2:
        return Difference(mean, -math.inf, math.inf)
    if not (spread := float(gaps.std(ddof=1))):
        return Difference(mean, mean, mean)
    usual, reach = _student(count), _student(count, comparisons)
    skew = float((((gaps - mean) / spread) ** 3).mean())
    lean, error = skew * (2 * usual**2 + 1) / (6 * count**0.5), spread / count**0.5
    return Difference(
        mean, mean - error * (reach + max(0, -lean)), mean + error * (reach + max(0, lean))
    )
