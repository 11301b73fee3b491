"""States and names as people type them."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.errors import ButforError
from butfor.core.steps import Action, Step

_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_MOST_LISTED = 60
_AGO = r",\s*\d+ steps? ago"  # the one comma that is part of a name


def parse_values(text: str, domain: Domain) -> Array:
    """From `16,10,0`, `(16, 10, False)`, `array([0.1 0.2])`, `3 0 R aboard` or `sum=16, ...`."""
    bare = re.sub(r"\[[\d\s,]+\](?=\s*[=:])", lambda index: index[0].replace(",", " "), text)
    bare = re.sub(r",?\s*dtype=[\w.]+|(np\.\w+|array|tensor)(?=\()|[][(){}'\"]", " ", bare)
    bare = bare.replace("−", "-").strip(" ,;")
    if not bare:
        names = ", ".join(feature.name for feature in domain.features[:6])
        raise ButforError(f"The state is empty. Give the values of {names}.")
    if "=" in bare or ":" in bare:
        return _named_values(bare, text, domain)
    words = re.split(r"\s*[,;]\s*|\s+", bare.strip())
    return np.array([_value(word, place, text, domain) for place, word in enumerate(words)])


def parse_state(text: str, domain: Domain, width: int) -> tuple[Array, Array | None]:
    """The state, and the raw observation of `width` numbers if that is what was typed."""
    values, observation = parse_values(text, domain), None
    if len(values) == width != len(domain.features):
        if (grid := domain.grid) and values[0] not in range(math.prod(grid)):
            names = ", ".join(feature.name for feature in domain.features)
            raise ButforError(
                f"{text} is not an observation of {domain.title}. Give a whole number from 0 to "
                f"{math.prod(grid) - 1}, or the values of {names}."
            )
        values, observation = domain.states(values[None])[0], values
    if reason := domain.why_impossible(values):
        raise ButforError(f"The state {text} is impossible in {domain.title}: {reason}.")
    return values, observation


def find_name(typed: str, names: Sequence[str], what: str, numbered: Sequence[str] = ()) -> int:
    """`numbered` are other names for the same things, such as `observation[9]`."""

    def plain(name: str) -> str:
        return re.sub(r"[][()\s_,-]+", " ", name).strip().lower()

    for listed in (names, numbered):
        if plain(typed) in (known := [plain(name) for name in listed]):
            return known.index(plain(typed))
    some = ", ".join(names[:_MOST_LISTED]) + ", …" * (len(names) > _MOST_LISTED)
    raise ButforError(f"There is no {what} {typed.strip()!r}. Use one of: {some}.")


def find_action(typed: str, domain: Domain) -> int:
    names = [action.name for action in domain.actions]
    # Actions that have only numbers may count from any start, so they get no second number.
    named = not all(name.startswith("Action ") for name in names)
    return find_name(typed, names, "action", [f"Action {n}" for n in range(len(names) * named)])


def parse_action(typed: str, domain: Domain) -> Action:
    """An action's name or, where actions are continuous, a number for each dimension."""
    if not (limits := domain.action_range):
        return find_action(typed, domain)
    with suppress(ValueError):
        values = tuple(map(float, typed.split(",")))
        if all(low <= value <= high for low, high, value in zip(*limits, values, strict=True)):
            return values
    spans = ", ".join(f"{low:g} to {high:g}" for low, high in zip(*limits, strict=True))
    raise ButforError(f"{typed!r} is not an action. Give a number for each dimension: {spans}.")


def parse_edits(edits: Iterable[str], domain: Domain, step: Step) -> Array:
    """The step's state with each `NAME=VALUE`. The names are those that the step is shown with."""
    state, features = step.state.astype(float), domain.editable(step)
    names = [domain.name(feature, step.scene) for feature in features]
    if step.sight and (things := step.sight.things):
        names[-len(things) :] = [thing.name for thing in things]
    for edit in edits:
        name, equals, word = edit.rpartition("=")
        if not equals:
            raise ButforError(f"Write an edit as NAME=VALUE, not {edit!r}.")
        numbered = domain.numbered if len(features) == len(domain.numbered) else ()
        feature = features[find_name(name, names, "feature", numbered)]
        state[feature], about = (
            _value(word.strip(), feature, edit, domain),
            domain.features[feature],
        )
        if not about.continuous and state[feature] not in about.values:
            some = ", ".join(map(about.text, about.values[:_MOST_LISTED]))
            raise ButforError(f"{name.strip()} cannot be {word.strip()}. Use one of: {some}.")
    return state


def with_present_names(selection: Any, domain: Domain) -> Any:
    """Features chosen in Python. `observation[9]` holds whatever name its source gives it."""
    names = [feature.name for feature in domain.features]
    present = dict(zip(domain.numbered, names, strict=False))
    if isinstance(selection, str):
        return selection if selection in names else present.get(selection, selection)
    if isinstance(selection, Iterable):
        return [with_present_names(item, domain) for item in selection]
    return selection


def parse_names(text: str, domain: Domain, also: Sequence[str] = ()) -> tuple[str, ...]:
    """Feature names, from a list with commas. `also` are other names that may be given."""
    names = [*(feature.name for feature in domain.features), *also]
    typed = filter(str.strip, re.split(rf"(?!{_AGO}),(?![\d\s,]*\])", text))
    return tuple(names[find_name(name, names, "feature", domain.numbered)] for name in typed)


def parse_groups(text: str, domain: Domain) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """From `place = row, column; trip = passenger, destination`."""
    groups = [group.partition("=") for group in text.split(";") if group.strip()]
    if not all(name.strip() and members.strip() for name, _, members in groups):
        raise ButforError(f"Write each group as NAME=FEATURE,FEATURE; not {text!r}.")
    if len({name.strip() for name, _, _ in groups}) < len(groups):
        raise ButforError(f"Two groups in {text!r} have the same name. Rename one.")
    return tuple((name.strip(), parse_names(members, domain)) for name, _, members in groups)


def _named_values(bare: str, text: str, domain: Domain) -> Array:
    names = [feature.name for feature in domain.features]
    values = np.full(len(names), np.nan)
    for name, word in re.findall(rf"([^=:,;]+(?:{_AGO})?)[=:]\s*([^\s,;]+)", bare):
        place = find_name(name, names, "feature", domain.numbered)
        values[place] = _value(word, place, text, domain)
    if missing := [name for name, value in zip(names, values, strict=True) if np.isnan(value)]:
        raise ButforError(f"The state {text} lacks {', '.join(missing)}.")
    return values


def _value(word: str, place: int, text: str, domain: Domain) -> float:
    said = domain.features[place].words if place < len(domain.features) else None
    meanings = _TRUTH | {meaning.lower(): value for value, meaning in (said or {}).items()}
    meanings |= domain.spellings(place)
    try:
        value = meanings[word.lower()] if word.lower() in meanings else float(word)
    except ValueError:
        value = np.nan
    if not np.isfinite(value):
        names = ", ".join(feature.name for feature in domain.features[:6])
        raise ButforError(f"{word!r} in {text!r} is not a number. Give the values of {names}.")
    return value
