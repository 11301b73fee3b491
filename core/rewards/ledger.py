"""The arithmetic that rewritten code calls. It gives the usual results, and notes their parts."""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from butfor.core.rewards.terms import UNSPLIT, Amounts, Term, add_to, adds_up

_FLOATS = frozenset({float, np.float64, np.float32})
_MOST_NOTED, _MOST_IN_A_VECTOR = 4000, 16
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "+=": operator.iadd, "-=": operator.isub, "*=": operator.imul, "/=": operator.itruediv,
}  # fmt: skip


class _Whole(int):
    """Python keeps only one object for each small int, and a noted number needs its own."""


def _is_number(value: Any) -> bool:
    if isinstance(value, (int, float)):
        return True
    return (
        isinstance(value, np.ndarray | np.generic)
        and value.size == 1
        and value.dtype.kind in "fiub"
    )


def _amount(value: Any) -> float:
    return float(value.item() if isinstance(value, np.ndarray) else value)


class Ledger:
    """Parts are noted by the identity of the number that they add up to.

    So they follow it through variables, attributes, arguments and results, at no cost. In each
    method, `name` is what to call an operand that has no parts, and an operand is only looked up
    if it is `open`, which means that it may be a sum of terms.
    """

    def __init__(self) -> None:
        self.terms: dict[str, Term] = {}
        self._noted: dict[int, tuple[Any, Amounts]] = {}

    def forget(self, everything: bool) -> None:
        """Call it between steps. The newest notes stay, as a step may use the last one's sums."""
        if everything:
            self._noted = {}
        elif len(self._noted) > _MOST_NOTED:
            self._noted = dict(islice(self._noted.items(), len(self._noted) // 2, None))

    def parts(self, value: Any) -> Amounts | None:
        noted = self._noted.get(id(value))
        return noted[1] if noted else None

    def _note(self, value: Any, parts: Amounts) -> Any:
        if type(value) is int:
            value = _Whole(value)
        self._noted[id(value)] = value, parts  # keeping the number keeps its id from being reused
        return value

    def term(self, value: Any, name: str, is_open: bool) -> Any:
        """The value as one term, unless it has parts already."""
        if is_open and id(value) in self._noted:
            return value
        if type(value) in _FLOATS:
            return self._note(value * 1, {name: float(value)} if value else {})
        if not _is_number(value) or np.asarray(value).dtype.kind == "b":
            return value
        own = value if isinstance(value, np.ndarray) else value * 1
        return self._note(own, {name: _amount(value)} if value else {})

    def add(
        self, op: str, a: Any, a_name: str, a_open: bool, b: Any, b_name: str, b_open: bool
    ) -> Any:
        noted = self._noted
        left, right = a_open and noted.get(id(a)), b_open and noted.get(id(b))
        if type(a) in _FLOATS and type(b) in _FLOATS:
            first, second = float(a), float(b)
        elif _is_number(a) and _is_number(b):
            first, second = _amount(a), _amount(b)
            a, b = _plain(a), _plain(b)
        else:
            return OPERATORS[op](a, b)
        parts = left[1].copy() if left else {a_name: first} if first else {}
        sign = 1.0 if op[0] == "+" else -1.0
        if right:
            for name, amount in right[1].items():
                parts[name] = parts.get(name, 0.0) + sign * amount
        elif second:
            parts[b_name] = parts.get(b_name, 0.0) + sign * second
        return self._note(OPERATORS[op](a, b), parts)

    def change(self, a: Any, b: Any) -> Any:
        """A sum less its earlier value, term by term. Without both sets of parts it is one term."""
        now, then = self.parts(a), self.parts(b)
        if now is None or then is None:
            return _plain(a) - _plain(b)
        if now.get(UNSPLIT) != then.get(UNSPLIT):
            return self.term(_plain(a) - _plain(b), UNSPLIT, False)
        return self.add("-", a, "", True, b, "", True)

    def scale(self, op: str, a: Any, a_open: bool, b: Any, b_open: bool) -> Any:
        """A weight times a sum keeps the sum's terms. Two sums make one new term."""
        left, right = a_open and self._noted.get(id(a)), b_open and self._noted.get(id(b))
        result = OPERATORS[op](_plain(a), _plain(b))
        noted, weight = (left, b) if left else (right, a)
        if not noted or (left and right) or not _is_number(weight) or not _is_number(result):
            self._noted.pop(id(result), None)  # an array may have been changed in place
            return result
        factor = _amount(weight) if op[0] == "*" else 1 / (_amount(weight) or np.nan)
        return self._note(result, {name: factor * amount for name, amount in noted[1].items()})

    def negate(self, value: Any) -> Any:
        parts = self.parts(value)
        return -value if parts is None else self._note(-value, {n: -x for n, x in parts.items()})

    def through(self, name: str, place: int, function: Any, /, *given: Any, **keywords: Any) -> Any:
        """A call that is given the reward. What it adds or takes away is a term of its own."""
        before = self.parts(given[place])
        result = function(
            *given if hasattr(function, "__code__") else map(_plain, given), **keywords
        )
        if before is None or not _is_number(result) or id(result) in self._noted:
            return result
        parts = before.copy()
        if result != given[place] and not adds_up(parts, _amount(result)):
            add_to(parts, {name: _amount(result) - sum(before.values())})
        return self._note(result * 1, parts)

    def total(self, name: str, function: Callable[..., Any], items: Any, by_key: bool) -> Any:
        """`sum(items)`, or with `by_key`, `sum(items.values())`."""
        keys = list(items) if by_key and isinstance(items, Mapping) else []
        items = items.values() if by_key else items
        if isinstance(items, np.ndarray) or not isinstance(items, Iterable):
            return function(items)
        listed, parts = list(items), Amounts()
        result = function([_plain(item) for item in listed])
        if not all(map(_is_number, listed)):
            return result
        names = [self.label(key, name) for key in keys] or [name] * len(listed)
        for own_name, item in zip(names, listed, strict=True):
            add_to(parts, self.parts(item) or ({own_name: _amount(item)} if item else {}))
        return self._note(result * 1, parts)

    def dot(self, names: tuple[str, ...], function: Callable[..., Any], a: Any, b: Any) -> Any:
        """Weights times a vector of terms. With one name, the terms are numbered."""
        result = function(a, b)
        if not (_is_number(result) and np.size(a) == np.size(b) <= _MOST_IN_A_VECTOR):
            return result
        amounts, parts = (np.ravel(a) * np.ravel(b)).tolist(), Amounts()
        for place, amount in enumerate(amounts):
            numbered = len(names) != len(amounts)
            name = self.label(f"{names[0]}[{place}]", names[0]) if numbered else names[place]
            add_to(parts, {name: float(amount)} if amount else {})
        return self._note(result * 1, parts)

    def label(self, item: Any, name: str) -> str:
        """In a loop over terms, each is called by its key, function or class, and not by `name`."""
        own = item if isinstance(item, str) else getattr(item, "__name__", type(item).__name__)
        if own in ("int", "<lambda>"):
            return name
        if own not in self.terms:
            self.terms[own] = replace(self.terms[name], name=own)
        return own


def _plain(value: Any) -> Any:
    """NumPy would widen a float32 that meets a subclass of int."""
    return int(value) if type(value) is _Whole else value
