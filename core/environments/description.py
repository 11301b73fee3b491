"""A user's own names, ranges, words and screen regions for an environment."""

import difflib
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from butfor.core.arrays import Array
from butfor.core.errors import ButforError

_FEATURE_KEYS = ("name", "unit", "range", "values", "words", "group", "region")
MAX_TOML_BYTES = 1_000_000


class Description:
    """Subclass it, or write its attributes in a TOML file. All of it is optional."""

    title: str = ""
    actions: Sequence[str] = ()
    features: Sequence[Mapping[str, Any]] = ()
    """In the observation's order. Keys: name, unit, range, values, words, group, region."""

    def regions(self, state: Array, width: int, height: int) -> Mapping[str, Sequence[float]]:
        """Left, top, right and bottom on the frame, by the name of a feature or group."""
        return {
            feature.get("group", feature["name"]): feature["region"]
            for feature in self.features
            if "region" in feature
        }

    def put(self, env: Any, state: Array) -> bool:
        """Bring the unwrapped environment into a state, and say whether that was done."""
        return False


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_TOML_BYTES:
        raise ButforError(f"{path} is over 1 MB, too large for settings. Is it the right file?")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ButforError(f"{path} is not TOML in UTF-8: {error}.") from error


def load_description(source: "str | Path | Description | type[Description]") -> Description:
    """From a TOML file, "module:Class", a class or an instance."""
    if isinstance(source, str) and ":" in source and not source.lower().endswith(".toml"):
        from butfor.core.agents.importing import import_object

        source = import_object(source)
    if isinstance(source, str | Path):
        description, table = Description(), _lower(read_toml(Path(source)))
        _check_keys(table, ("title", "actions", "features"), str(source))
        vars(description).update(table)
    else:
        description = source() if isinstance(source, type) else source
    if not isinstance(description, Description):
        raise ButforError(f"{source} must be a subclass of butfor.Description.")
    if not all(isinstance(feature, Mapping) for feature in description.features):
        raise ButforError(f"{source}: write each feature as a [[features]] table with a name.")
    description.features = [_lower(feature) for feature in description.features]
    for number, feature in enumerate(description.features, 1):
        _check_feature(feature, f"{source}, feature {number}")
    return description


def _lower(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()}


def _check_keys(table: Mapping[str, Any], known: Sequence[str], where: str) -> None:
    for key in table.keys() - known:
        close = difflib.get_close_matches(key, known, 1)
        hint = f"Did you mean {close[0]}?" if close else f"Use {', '.join(known)}."
        raise ButforError(f"{where}: there is no setting {key}. {hint}")


def _check_feature(feature: Mapping[str, Any], where: str) -> None:
    _check_keys(feature, _FEATURE_KEYS, where)
    if not isinstance(feature.get("name"), str):
        raise ButforError(f'{where} needs a name, such as name = "speed".')
    for key, count in (("range", 2), ("region", 4), ("values", None)):
        numbers = feature.get(key, [0] * (count or 1))
        listed = isinstance(numbers, Sequence) and all(isinstance(n, int | float) for n in numbers)
        if not listed or len(numbers) != (count or len(numbers)):
            raise ButforError(f"{where}: {key} must be a list of {count or 'some'} numbers.")
