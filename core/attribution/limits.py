"""When to stop sampling."""

import math
from dataclasses import dataclass

from butfor.core.attribution.checks import positive_number, whole_number
from butfor.core.attribution.result import Result
from butfor.core.attribution.statistics import Z95

DEFAULT_SAMPLES = 2000
MOST_SAMPLES = 10**9
LEAST_PATIENCE = 0.25
FIRST_JUDGED = 128  # before this, the intervals are too rough to stop on


@dataclass(frozen=True)
class Limits:
    samples: int | None
    seconds: float | None
    precision: float | None
    settle: int | None

    def __post_init__(self) -> None:
        if self.samples is not None:
            whole_number(self.samples, "samples", 1, MOST_SAMPLES)
        if self.seconds is not None:
            positive_number(self.seconds, "seconds")
        if self.precision is not None:
            positive_number(self.precision, "precision")
        if self.settle is not None:
            whole_number(self.settle, "settle", 1)

    def patience(self) -> float:
        """How many seconds enumeration may take before sampling takes over."""
        return max(self.seconds / 2, LEAST_PATIENCE) if self.seconds else math.inf

    def last_sample(self, so_far: int) -> int:
        if self.samples is not None:
            return int(self.samples)
        return MOST_SAMPLES if self.seconds or self._judged else so_far + DEFAULT_SAMPLES

    def next_judged(self, samples: int) -> int:
        """The next count at which to ask `met`: fixed, so that a seed fixes where a run ends."""
        if not self._judged:
            return MOST_SAMPLES
        step = 1 << max(samples.bit_length() - 3, 0)
        return max(FIRST_JUDGED, (samples // step + 1) * step)

    def met(self, result: Result) -> bool:
        if self.precision and all(Z95 * e.max() <= self.precision for e in result.stderr.values()):
            return True
        return bool(self.settle) and all(result.settled(m, self.settle or 1) for m in result.scores)

    @property
    def _judged(self) -> bool:
        return self.precision is not None or self.settle is not None
