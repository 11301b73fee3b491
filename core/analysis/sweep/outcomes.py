"""What a sweep has found, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from butfor.core.analysis.intervals import Difference, paired_difference
from butfor.core.analysis.sweep.variants import Factor, Variant
from butfor.core.arrays import Array
from butfor.core.present.reports import Link
from butfor.core.rewards.terms import Amounts

LARGE = 0.25
"""A fall of this share of the return is a large one, as is such a rise in the failure rate."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """How one variant did. The arrays are by seed."""

    number: int
    variant: Variant
    returns: Array
    failed: Array
    knows_failure: bool
    terms: Amounts
    mean_steps: float
    cut_short: tuple[int, ...]
    """The seeds of the episodes that butfor had to end."""
    one_episode: bool
    """Whether several seeds all gave one and the same episode."""
    episodes_mark: int
    """A checksum of all its episodes, as `actions_mark` is of their actions alone."""
    actions_mark: int
    link: Link
    """An episode in which it parts from the first variant."""

    @cached_property
    def mean(self) -> float:
        return float(self.returns.mean())

    @property
    def failure_rate(self) -> float:
        return float(self.failed.mean())

    def against(self, other: "Outcome", comparisons: int = 1) -> Difference:
        return paired_difference(self.returns, other.returns, comparisons)

    def has_interval(self, other: "Outcome") -> bool:
        return len(self.returns) > 1 and not (self.one_episode and other.one_episode)

    def repeats(self, other: "Outcome") -> bool:
        """Whether every episode was the same as the other's."""
        return (self.episodes_mark, self.actions_mark) == (other.episodes_mark, other.actions_mark)


@dataclass(frozen=True)
class Collapse:
    """Checkpoints round a large and clear fall."""

    peak: Outcome
    before: Outcome
    after: Outcome
    bottom: Outcome
    recovered: Outcome | None


@dataclass(frozen=True)
class Change:
    """How the checkpoints before and after a collapse behave. Each pair is in that order."""

    continuous: bool
    other_action: float | None
    """The share of the earlier one's states in which the later one takes another action."""
    actions: dict[str, tuple[float, float]]
    """Each action's share of their own play, or the mean of each part of a continuous one."""
    attention: dict[str, tuple[float, float]]
    """How much replacing each feature moves the action, in the earlier one's states."""
    link: Link


@dataclass(frozen=True)
class Confirmation:
    """The best variant and its rival, played again on seeds that had no part in choosing it."""

    seeds: range
    best: Outcome
    rival: Outcome

    @property
    def holds(self) -> bool:
        return self.best.against(self.rival).low > 0


@dataclass(frozen=True, eq=False)
class Findings:
    environment: str
    agent: str
    """Empty if it is the agent that varies."""
    factors: tuple[Factor, ...]
    variants: tuple[Variant, ...]
    seeds: range
    warnings: tuple[str, ...] = ()
    spoilers: tuple[str, ...] = ()
    """Those of the warnings that no gate may pass."""
    outcomes: tuple[Outcome, ...] = ()
    """Of the variants that could be played. All are compared with the first of these."""
    skipped: dict[int, str] = field(default_factory=dict)
    """Why each of the others could not, by its number."""
    confirmation: Confirmation | None = None
    change: Change | None = None
    doing: str = ""

    def is_ordered(self, axis: int) -> bool:
        return all(one.variant.levels[axis].amount is not None for one in self.outcomes)

    @property
    def is_training(self) -> bool:
        """Whether the variants are the checkpoints of one run, and nothing else."""
        return [factor.kind for factor in self.factors] == ["agent"] and self.is_ordered(0)

    @property
    def best(self) -> Outcome:
        """Of equals, it is the latest checkpoint, or else the first."""
        return max(self.outcomes[:: -1 if self.is_training else 1], key=lambda one: one.mean)

    @cached_property
    def axis(self) -> int:
        """The factor to read along: checkpoints, or else amounts, or else the longest."""

        def fitness(axis: int) -> tuple[bool, bool, int]:
            factor, ordered = self.factors[axis], self.is_ordered(axis)
            return ordered and factor.kind == "agent", ordered, len(factor.levels)

        return max(range(len(self.factors)), key=fitness)

    @cached_property
    def lines(self) -> list[list[Outcome]]:
        """The outcomes along `axis`, for each level of a grid's other factor."""
        lines: dict[object, list[Outcome]] = {}
        for one in self.outcomes:
            other = one.variant.levels[1 - self.axis] if self.factors[1:] else None
            lines.setdefault(other, []).append(one)
        return list(lines.values())


def share_lost(one: Outcome, first: Outcome, line: Sequence[Outcome]) -> float:
    """The fall in return as a share of the first one's, or of the line's range if that is more."""
    means = [other.mean for other in line]
    return (first.mean - one.mean) / (max(abs(first.mean), max(means) - min(means)) or 1)


def find_collapse(line: Sequence[Outcome]) -> Collapse | None:
    """The fall from the best checkpoint that the run ends in, or else its deepest fall."""
    means, last = [one.mean for one in line], len(line) - 1
    peaks = [0]
    for place in range(1, len(line)):
        peaks.append(place if means[place] >= means[peaks[-1]] else peaks[-1])
    deepest = max(range(len(line)), key=lambda place: means[peaks[place]] - means[place])
    for bottom in (last, deepest):
        top, low = line[peak := peaks[bottom]], line[bottom]
        fall, more_failures = top.mean - low.mean, low.failure_rate - top.failure_rate
        large = share_lost(low, top, line) >= LARGE or more_failures >= LARGE
        clear = low.against(top, len(line) * last // 2).high < 0
        if large and clear and 2 * fall >= max(means) - min(means):
            sound = [
                place for place in range(peak, len(line)) if means[place] >= top.mean - fall / 4
            ]
            before = max(place for place in sound if place < bottom)
            after = next(one for one in line[before:] if one.mean <= low.mean + fall / 4)
            recovered = next((line[place] for place in sound if place > bottom), None)
            if not recovered or share_lost(low, top, line) >= 2 * LARGE:  # or it is only a dip
                return Collapse(top, line[before], after, low, recovered)
    return None
