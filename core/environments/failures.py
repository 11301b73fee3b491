"""What counts as failing, in an environment whose user has to say."""

import math
import operator
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from butfor.core.errors import ButforError, hint, in_plain_words

RULES = "terminated, truncated, return<N, reward<N, info:KEY, info:KEY=false or info:KEY>N"


@dataclass(frozen=True)
class Failure:
    text: str
    """What happened, as the start of a sentence: "Fell into a hole"."""
    shortfall: bool = False
    """Whether the agent failed to achieve something, which only a whole episode can put right."""
    kind: str = ""
    """Words that fit every failure of its sort, if `text` has details of this one."""
    by_return: bool = False


class AfterStep(Protocol):
    """What a rule may look at."""

    terminated: bool
    truncated: bool
    cut_short: bool
    reward: float
    total: float
    info: Mapping[str, Any]

    @property
    def base(self) -> Any: ...


FailureRule = Callable[[AfterStep], Failure | None]
TIME_OUT = Failure("Ran out of time", shortfall=True)
UNFINISHED = "Time ran out before it"
"""Starts the outcome of an episode that fell short of its aim, though that is no failure."""
_RELATIONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "=": operator.eq, "==": operator.eq, "!=": operator.ne,
}  # fmt: skip


def parse_rule(typed: str) -> FailureRule:
    """A rule from one of the forms in `RULES`."""
    text = typed.strip()
    if text.lower() == "terminated":
        return lambda now: Failure("Terminated") if now.terminated else None
    if text.lower() == "truncated":
        return lambda now: TIME_OUT if now.truncated and not now.terminated else None
    if match := re.fullmatch(r"(return|reward)\s*<\s*(\S+)", text, re.IGNORECASE):
        bound = _bound(match[2], typed)
        return _low_return(bound) if match[1].lower() == "return" else _low_reward(bound)
    if match := re.fullmatch(r"info\s*[:.]\s*(.+?)(?:\s*([<>!=]=?)\s*(.+))?", text, re.IGNORECASE):
        key, relation, value = match[1], match[2] or "=", (match[3] or "true").strip("'\"")
        if relation in ("=", "==") and value.lower() in ("true", "false"):
            return info_rule(key, value.lower() == "true")
        if relation in _RELATIONS:
            return InfoRule(key, relation, _bound(value, typed) if relation[0] in "<>" else value)
    raise ButforError(f"{typed!r} does not say what a failure is. Use {RULES}.")


@dataclass(frozen=True)
class InfoRule:
    """Fails as soon as an entry of `info` compares so. If `value` is false, only the end counts."""

    key: str
    relation: str
    value: bool | float | str

    def __call__(self, now: AfterStep) -> Failure | None:
        entry = now.info.get(self.key)
        if self.value is False:
            ended = (now.terminated or now.truncated) and not now.cut_short
            return self._shortfall(now) if ended and not np.any(entry) else None
        if entry is None or not np.any(entry if self.value is True else self._compared(entry)):
            return None
        how = "" if self.value is True else f" {self.relation} {self.value}".removesuffix(".0")
        return Failure(f"Reported {self.key}{how}")

    def _compared(self, entry: Any) -> Any:
        compare = _RELATIONS[self.relation]
        try:
            return compare(np.asarray(entry, float), float(self.value))
        except (TypeError, ValueError):
            if isinstance(self.value, float):
                raise ButforError(f"info:{self.key} is {entry!r:.40}, and not a number.") from None
        return compare(str(getattr(entry, "name", entry)).lower(), str(self.value).lower())

    def _shortfall(self, now: AfterStep) -> Failure:
        lacking = "without success" if self.key == "is_success" else f"with {self.key} false"
        if not now.terminated:
            return Failure(f"Ran out of time {lacking}", shortfall=True)
        flags = [key for key, on in now.info.items() if isinstance(on, bool | np.bool_) and on]
        return Failure(f"Ended {lacking}" + f" ({', '.join(flags)})" * bool(flags), shortfall=True)


def info_rule(key: str, fails_when: bool) -> FailureRule:
    return InfoRule(key, "=", fails_when)


def check_key(rule: FailureRule | None, keys: Collection[str]) -> None:
    """A mistyped key would never fail, and so would pass for a faultless agent."""
    if isinstance(rule, InfoRule) and rule.key not in keys:
        known = sorted(map(str, keys))
        has = f"Its keys were: {', '.join(known)}." if known else "It was always empty."
        raise ButforError(
            f"The environment's info never had the key {rule.key}. {hint(rule.key, known)}{has}"
        )


def method_rule(failed: Callable[[Any], Any]) -> FailureRule:
    """A rule from a description's `failed`, which returns a truth value or the failure's words."""

    def rule(now: AfterStep) -> Failure | None:
        try:
            said = failed(now.base)
        except Exception as error:
            cause = in_plain_words(error)
            raise ButforError(f"The description's failed() raised {cause}. Mend it.") from error
        text = said if isinstance(said, str) else "Failed"
        return Failure(text, shortfall=now.truncated and not now.terminated) if said else None

    return rule


def _low_return(bound: float) -> FailureRule:
    failure = Failure(f"Ended with a return below {bound:g}", shortfall=True, by_return=True)
    return lambda now: failure if (now.terminated or now.truncated) and now.total < bound else None


def _low_reward(bound: float) -> FailureRule:
    failure = Failure(f"Got a reward below {bound:g}")
    return lambda now: failure if now.reward < bound else None


def _bound(text: str, typed: str) -> float:
    try:
        bound = float(text.replace("−", "-"))
    except ValueError:
        bound = math.nan
    if not math.isfinite(bound):
        raise ButforError(f"{text} in {typed!r} is not a number.")
    return bound
