"""Writes an environment's names as a description file, for `--describe`."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from butfor.core.environments.domain import Domain
from butfor.core.errors import ButforError
from butfor.core.files import replacing


def write_description(
    domain: Domain,
    path: Path,
    features: Mapping[int, str] = {},
    actions: Mapping[int, str] = {},
    overwrite: bool = False,
) -> None:
    """`features` and `actions` are new names, by their places in the domain.

    Behind wrappers the file describes the environment itself, so a name holds in every frame.
    """
    own = getattr(domain, "inner", domain)
    if own.rows_change_owner:
        raise ButforError(f"The features of {own.title} are in real units, and cannot be renamed.")
    if domain.parts and actions:
        raise ButforError("Each of these actions has several parts. Name the parts in the file.")
    action_names = [one.name for one in own.actions]
    for place, name in actions.items():
        if domain.actions[place] not in own.actions:
            raise ButforError(
                f"{domain.actions[place].name} is a wrapper's, and has no name to change."
            )
        action_names[own.actions.index(domain.actions[place])] = name.strip()
    count = len(getattr(own, "numbers", own.features))  # the things in a picture are not listed
    names = [one.name for one in own.features[:count]]
    for place, name in features.items():
        if (origin := domain.own_feature(place)) is None or origin >= count:
            raise ButforError(
                f"{domain.features[place].name} is not a number of the environment's own."
            )
        names[origin] = name.strip()
    for some in (names, action_names):
        if clash := [name or "nothing" for name in some if not name or some.count(name) > 1]:
            raise ButforError(f"Each needs a name of its own, so it cannot be called {clash[0]}.")
    parts = [f"{part.name}: {', '.join(part.values)}" for part in own.parts]
    lines = [f"title = {_toml(own.title)}", f"actions = {_toml(parts or action_names)}"]
    for place, name in enumerate(names):
        entries = [("name", name), *_entries(own, place)]
        lines += ["", "[[features]]", *(f"{key} = {_toml(value)}" for key, value in entries)]
    with replacing(path, overwrite) as partial:
        partial.write_text("\n".join(lines) + "\n", "utf-8")


def _entries(domain: Domain, place: int) -> Iterator[tuple[str, Any]]:
    feature = domain.features[place]
    key = domain.numbered[place].partition("[")[0] if domain.numbered else "observation"
    if not key.startswith(("observation", "part ")):
        yield "key", key
    if feature.unit:
        yield "unit", feature.unit
    for group in [name for name, members in domain.groups.items() if place in members][:1]:
        yield "group", group
    if not feature.continuous:
        yield "values", list(feature.values)
    if feature.words:
        yield "words", {f"{value:g}": word for value, word in feature.words.items()}


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(one)}" for key, one in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "")
