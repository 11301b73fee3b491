"""How scores and chances are written."""

import math

from butfor.core.attribution import Result
from butfor.core.attribution.wording import NOT_SEEN, not_seen

NEGLIGIBLE = 1e-9
SLIGHT = 0.005
"""A cause with a lower score or chance is never called the main one."""


def percent(chance: float) -> str:
    return f"{chance:.0%}" if chance >= 0.0095 or chance == 0 else f"{chance * 100:.1g}%"


def percent_up(margin: float) -> str:
    """A margin, rounded up so that it never understates the doubt."""
    step = 1 if margin >= 0.0095 else 10
    return f"{math.ceil(margin * 100 * step) / step:g}%"


def amount(value: float, margin: float = 0) -> str:
    """A return, with its margin if it has one."""
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 9) + 0:.3g}"
    reach = f"{margin:,.0f}" if margin >= 10 else f"{margin:.2g}"
    return (f"{number} ± {reach}" if margin else number).replace("-", "−")


def score_text(score: float, signed: bool = False, digits: int = 2) -> str:
    """Write a score with `digits` decimals, or with more if it would otherwise read as 0."""
    if abs(score) < NEGLIGIBLE:
        return "0"
    digits = max(digits, min(6, 1 - math.floor(math.log10(abs(score)))) - (abs(score) < 0.01))
    return f"{score:{'+' * signed}.{digits}f}".replace("-", "−")


class Score:
    """One player's score by one method, with a way to write it for each amount of room."""

    def __init__(self, result: Result, method: str, player: int) -> None:
        self._result, self._method = result, method
        self._value, self._unseen = result.scores[method][player], not_seen(result, method, player)
        self._low, self._high = (end[player] for end in result.interval(method))

    def number(self, digits: int = 2) -> str:
        return score_text(self._value, self._method == "shapley", digits)

    def short(self) -> str:
        return NOT_SEEN if self._unseen else self.number()

    def with_margin(self, digits: int = 2) -> str:
        """Write "0.31 ± 0.02". The margin is rounded up, so it never understates the doubt."""
        if self._result.exact or self._unseen:
            return NOT_SEEN if self._unseen else self.number(digits)
        number, reach = self.number(digits), max(self._high - self._value, 1e-6)
        own = len(number.partition(".")[2])
        decimals = max(own, -math.floor(math.log10(reach)))  # so that 0.002 is not called 0.01
        margin = f"{math.ceil(reach * 10**decimals) / 10**decimals:.{decimals}f}"
        return f"{number} ± {margin.rstrip('0') if decimals > own else margin}"

    def precise(self) -> str:
        """Write "0.312 ± 0.014", or the upper bound of a score that was not seen."""
        if self._result.exact:
            return self.number(3)
        if self._unseen:
            return f"{NOT_SEEN} (< {self._high:.1g})"
        return f"{self.number(3)} ± {score_text(self._high - self._value, digits=3)}"

    def in_words(self) -> str:
        if self._result.exact:
            return f"{self.number(3)}, exact"
        unseen = f"{NOT_SEEN} in {self._result.samples:,} samples"
        interval = f"95% interval {self._low:.2g} to {self._high:.2g}"
        return f"{unseen if self._unseen else self.number(3)} ({interval})"
