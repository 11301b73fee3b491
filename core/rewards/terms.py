"""A reward's terms, and those that an environment declares in its `info`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

Amounts = dict[str, float]
"""By each term's name. A term that paid nothing may be left out."""
UNSPLIT = "the rest (not split)"


@dataclass(frozen=True)
class Term:
    name: str
    file: str = ""
    """Its base name. It is empty if the term was not read from code."""
    line: int = 0
    code: str = ""
    settings: tuple[str, ...] = ()
    """The attributes and constants in that code, one of which may be its weight."""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file else ""

    def __str__(self) -> str:
        return f"`{self.name}` ({self.place})" if self.file else f"`{self.name}`"


def add_to(totals: Amounts, amounts: Mapping[str, float], weight: float = 1.0) -> None:
    for name, amount in amounts.items():
        totals[name] = totals.get(name, 0.0) + weight * amount


def mean_amounts(each: Iterable[Mapping[str, float]]) -> Amounts:
    """The largest comes first."""
    totals, listed = Amounts(), list(each)
    for amounts in listed:
        add_to(totals, amounts, 1 / len(listed))
    return dict(sorted(totals.items(), key=lambda pair: (-abs(pair[1]), pair[0])))


def adds_up(amounts: Mapping[str, float], reward: float) -> bool:
    """Up to the rounding of float32."""
    gap = abs(sum(amounts.values()) - reward)
    return gap < 1e-12 or gap <= 1e-5 * sum(map(abs, amounts.values()))


def declared_in(info: Mapping[Any, Any]) -> Amounts:
    """Entries such as MuJoCo's `reward_ctrl`, or a table such as `reward_terms`."""
    about = {key: value for key, value in info.items() if "reward" in str(key).lower()}
    tables = [value for value in about.values() if isinstance(value, Mapping)]
    entries = tables[0] if tables else {k: v for k, v in about.items() if k != "reward"}
    found = {str(key): float(value) for key, value in entries.items() if isinstance(value, Real)}
    return found if len(found) > 1 else {}
