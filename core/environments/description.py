"""A user's own names, ranges, words and screen regions for an environment."""

import copy
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.errors import ButforError, hint, in_plain_words

_FEATURE_KEYS = ("name", "key", "unit", "range", "values", "words", "group", "region")
MAX_TOML_BYTES = 1_000_000


class Description:
    """Subclass it, or write its attributes in a TOML file. All of it is optional."""

    title: str = ""
    actions: Sequence[str] = ()
    features: Sequence[Mapping[str, Any]] = ()
    """In the observation's order. Keys: name, key, unit, range, values, words, group, region."""
    fails_when: str = ""
    """What counts as a failure, as for `--fails-when`."""

    def failed(self, env: Any) -> bool | str:
        """Whether the unwrapped environment has just failed. Text says how: "Overflowed"."""
        return False

    def regions(self, state: Array, width: int, height: int) -> Mapping[str, Sequence[float]]:
        """Left, top, right and bottom on the frame, by the name of a feature or group."""
        placed = [feature for feature in self.features if "region" in feature]
        groups = [feature.get("group") for feature in placed]
        # A group's only region is that of the whole group.
        return {
            group if group and groups.count(group) == 1 else feature["name"]: feature["region"]
            for feature, group in zip(placed, groups, strict=True)
        }

    def put(self, env: Any, state: Array) -> bool:
        """Bring the unwrapped environment into a state, and say whether that was done."""
        return False


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_TOML_BYTES:
        raise ButforError(f"{path} is over 1 MB, too large for settings. Is it the right file?")
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ButforError(f"{path} is not TOML in UTF-8: {error}.") from error
    if not settings:
        raise ButforError(f"{path} is empty: it sets nothing. Was it saved?")
    return settings


def load_description(source: "str | Path | Description | type[Description]") -> Description:
    """From a TOML file, "module:Class", a class or an instance."""
    where = source if isinstance(source, str | Path) else "The description"
    if isinstance(source, str) and ":" in source and not source.lower().endswith(".toml"):
        from butfor.core.user_code.importing import import_object

        source = import_object(source)
    if isinstance(source, str | Path):
        description, table = Description(), _lower(read_toml(Path(source).expanduser()))
        _check_keys(table, ("title", "actions", "features", "fails_when"), str(source))
        vars(description).update(table)
    else:
        description = _instance(source)
    if not _is_list_of(description.features, Mapping):
        raise ButforError(f"{where}: write each feature as a [[features]] table with a name.")
    if not (_is_list_of(description.actions, str) and all(map(str.strip, description.actions))):
        raise ButforError(f'{where}: actions must be a list of names, such as ["Off", "On"].')
    for key in ("title", "fails_when"):
        if not isinstance(getattr(description, key), str):
            raise ButforError(f"{where}: {key} must be text in quotes.")
    description.features = [_lower(feature) for feature in description.features]
    for number, feature in enumerate(description.features, 1):
        _check_feature(feature, f"{where}, feature {number}")
    for name, count in Counter(feature["name"] for feature in description.features).items():
        if count > 1:
            raise ButforError(f"{where}: {count} features are named {name}. Rename one.")
    return description


def _instance(source: Any) -> Description:
    if isinstance(source, Description):
        return copy.copy(source)
    name = getattr(source, "__name__", source)
    if not (isinstance(source, type) and issubclass(source, Description)):
        raise ButforError(f"{name} must be a subclass of butfor.Description.")
    try:
        return source()
    except Exception as error:
        raise ButforError(
            f"{name}() failed ({in_plain_words(error)}). It must work with no arguments."
        ) from error


def _is_list_of(items: Any, kind: type) -> bool:
    listed = isinstance(items, Sequence | np.ndarray) and not isinstance(items, str)
    return listed and all(isinstance(item, kind) for item in items)


def _lower(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()}


def _check_keys(table: Mapping[str, Any], known: Sequence[str], where: str) -> None:
    for key in table.keys() - known:
        remedy = hint(key, known).strip() or f"Use {', '.join(known)}."
        raise ButforError(f"{where}: there is no setting {key}. {remedy}")


def _check_feature(feature: Mapping[str, Any], where: str) -> None:
    _check_keys(feature, _FEATURE_KEYS, where)
    if not (isinstance(feature.get("name"), str) and feature["name"].strip()):
        raise ButforError(f'{where} needs a name, such as name = "speed".')
    for key in ("key", "unit", "group"):
        if not isinstance(feature.get(key, ""), str):
            raise ButforError(f"{where}: {key} must be text in quotes.")
    for key, count in (("range", 2), ("region", 4), ("values", None)):
        numbers = feature.get(key, [0] * (count or 1))
        listed = _is_list_of(numbers, Real) and np.isfinite(numbers).all()
        if not listed or len(numbers) != (count or len(numbers) or 1):
            raise ButforError(f"{where}: {key} must be a list of {count or 'some'} numbers.")
    left, top, right, bottom = feature.get("region", (0, 0, 1, 1))
    if left >= right or top >= bottom:
        raise ButforError(f"{where}: region is [left, top, right, bottom], not a width and height.")
