"""Tells success from failure where nobody has said which is which, by the names in the code."""

import re
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any

import numpy as np

from butfor.core.analysis.diagnosis.runs import Ending, Run

_BAD = re.compile(
    r"\b(crash|colli|fail|dead|death|die[ds]?\b|kill|fell|fall|lost|lose|loss\b|wreck|broke|break"
    r"|bankrupt|bust|ruin|drown|burn[te]|explo[ds]|caught|eaten|starv|trap|pit\b|hole|lava|cliff"
    r"|out of|off (road|track|course|map|grid)|oob\b|over(heat|flow|load)|tipped|toppl|unsafe"
    r"|violat|abort|quit|give up|gave up|penalt|margin call|insolven|stranded|hit wall)"
)
_GOOD = re.compile(
    r"\b(succe|won\b|win\b|victor|goal|arriv|reach|solved|landed|dock|moor|parked|deliver|clear"
    r"|complet|escap|exit|bonus|prize)"
)


def is_on(value: Any) -> bool:
    return isinstance(value, bool | np.bool_) and bool(value)


def signs_in(values: Mapping[Any, Any]) -> list[str]:
    """The names of the flags that are on, and the words that the others hold."""
    words = [
        str(getattr(one, "name", one)) for one in values.values() if isinstance(one, str | Enum)
    ]
    return [str(name) for name, value in values.items() if is_on(value)] + words


def paid_only_last(run: Run) -> dict[str, float]:
    """The terms that only the episode's last step paid."""
    earlier = {name for amounts in run.paid[:-1] for name, amount in amounts.items() if amount}
    return {name: amount for name, amount in run.paid[-1].items() if amount and name not in earlier}


def by_names(signs: Iterable[str]) -> tuple[Ending, str]:
    """A bad sign outweighs a good one, since `landed` is often true of a crash too."""
    spelt = {
        sign: re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", sign).lower()
        for sign in signs
        if not re.search(r"\b(unless|not)\b", sign)
    }
    meanings: tuple[tuple[Ending, re.Pattern[str]], ...] = ("failure", _BAD), ("success", _GOOD)
    for ending, pattern in meanings:
        for sign, words in spelt.items():
            if pattern.search(words):
                return ending, sign
    return "unknown", ""


def by_pay(run: Run, often_paid: set[str]) -> tuple[Ending, str]:
    """A prize that only an ending pays marks a success, and such a fine marks a failure."""
    last = {name: paid for name, paid in paid_only_last(run).items() if name not in often_paid}
    if not last:
        return "unknown", ""
    largest = max(last, key=lambda name: abs(last[name]))
    return "success" if last[largest] > 0 else "failure", largest
