"""What is true of a state, as data. Words are made from it last, and are never read back."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from butfor.core.attribution.wording import listed

DEGREES = 180 / math.pi


class Fact(NamedTuple):
    """A subject and what is true of it: "car B", "18 m ahead". Either may stand alone."""

    subject: str
    words: str


class PastFact(Fact):
    """A fact about an older frame of a stack: "the pole 2 steps ago was upright"."""


class Contrast(NamedTuple):
    """One change in words: "car B", "40 m ahead" instead of "20 m ahead"."""

    subject: str
    then: str
    now: str = ""
    aside: str = ""
    brief: str = ""
    """A shorter way to say it, in a sentence that has just given the real value: "at 2 m/s"."""
    only: str = ""
    """The real value, if the new one is more of the same: "falling at only 1 m/s"."""


def clause(*facts: tuple[str, str]) -> str:
    """Facts about one subject: "car B is 18 m ahead and 2 m/s slower"."""
    verb = "was" if isinstance(facts[0], PastFact) else "is"
    words = [*dict.fromkeys(words for _, words in facts if words)]
    return f" {verb} ".join(filter(None, (facts[0][0], listed(words) if words else "")))


def amount(value: float, unit: str = "") -> str:
    """A size with two significant digits, or whole from 10 up, and never with an exponent."""
    size = abs(value)
    digits = np.format_float_positional(size, 2, fractional=False, trim="-")
    number = f"{size:.0f}" if size >= 10 else digits
    return f"{number}{'' if unit.startswith('°') else ' '}{unit}".rstrip()


@dataclass(frozen=True)
class Scale:
    """How to say a place or an angle that points one of two ways: "leaning 5° left"."""

    subject: str
    verb: str
    ways: tuple[str, str]
    """The way of a negative value, and of a positive one."""
    unit: str
    zero: str
    """The words for a size below `least`."""
    least: float = 0.005
    factor: float = 1.0
    origin: float = 0.0
    """The value in `unit` is (the feature − `origin`) × `factor`."""
    landmark: str = ""
    """What it is measured from, as in "2 m left of centre"."""
    is_height: bool = False
    decimals: int | None = None
    limit: float = math.inf
    """The observation clips it at this size."""

    def __call__(self, feature: float) -> "Measure":
        return Measure(self, (float(feature) - self.origin) * self.factor)

    def words(self, measure: "Measure", size: str) -> str:
        return _spaced(self.verb, size, measure.way, self.landmark and f"of {self.landmark}")

    def compared(self, then: "Measure", now: "Measure") -> Contrast:
        if then.way != now.way:
            return Contrast(self.subject, then.fact.words, f"{now.size} {now.way}")
        more = abs(then.value) > abs(now.value)
        if self.is_height and then.value > 0:
            change = "higher" if more else "lower"
        elif self.landmark and not (more or self.verb):
            change = f"nearer to {self.landmark}"
        else:
            change = self.words(then, "further" if more else "less far")
        return Contrast(self.subject, change, "", f" ({then.size}, not {now.size})")


@dataclass(frozen=True)
class Motion(Scale):
    """How to say a speed: "moving left at 2 m/s"."""

    def words(self, measure: "Measure", size: str) -> str:
        return _spaced(self.verb, measure.way, "at", size) + " or more" * measure.is_clipped

    def compared(self, then: "Measure", now: "Measure") -> Contrast:
        if then.is_clipped or now.is_clipped:
            return Contrast(self.subject, then.fact.words, now.fact.words)
        if then.way != now.way:
            return Contrast(self.subject, then.fact.words, f"{now.way} at {now.size}")
        pace = "faster" if abs(then.value) > abs(now.value) else "more slowly"
        change = _spaced(self.verb, then.way, pace)
        return Contrast(self.subject, change, "", f" ({then.size}, not {now.size})")


@dataclass(frozen=True)
class Measure:
    """A quantity's value on its scale, in the scale's unit."""

    scale: Scale
    value: float

    @property
    def is_zero(self) -> bool:
        return abs(self.value) < self.scale.least

    @property
    def is_clipped(self) -> bool:
        return abs(self.value) >= self.scale.limit

    @property
    def way(self) -> str:
        return self.scale.ways[self.value > 0]

    @property
    def size(self) -> str:
        unit, decimals = self.scale.unit, self.scale.decimals
        return f"{abs(self.value):.{decimals}f} {unit}" if decimals else amount(self.value, unit)

    @property
    def fact(self) -> Fact:
        scale = self.scale
        return Fact(scale.subject, scale.zero if self.is_zero else scale.words(self, self.size))

    def instead_of(self, now: "Measure") -> Contrast:
        """Say how it changes before giving the numbers: "falling faster (3 m/s, not 1 m/s)"."""
        if self.is_zero or now.is_zero or self.scale != now.scale or self.fact == now.fact:
            return Contrast(*self.fact, now.fact.words)
        brief = f"at {self.size}" + f" {self.way}" * (self.way != now.way)
        more = self.way == now.way and abs(self.value) > abs(now.value)
        only = self.scale.words(now, f"only {now.size}") * more
        return self.scale.compared(self, now)._replace(brief=brief, only=only)

    def as_bound(self, above: bool) -> Fact:
        """That the quantity is above this value, or else below: "leaning over 5° left"."""
        outwards = above == (self.value > 0)
        words = self.scale.words(self, f"over {self.size}")
        return Fact(self.scale.subject, words if outwards else f"not {words}")


def _spaced(*words: str) -> str:
    return " ".join(filter(None, words))
