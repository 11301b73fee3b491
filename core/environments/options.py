"""An environment's options, as people type them."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from butfor.core.environments.description import read_toml
from butfor.core.errors import ButforError


def parse_options(typed: list[str]) -> dict[str, Any]:
    """From KEY=VALUE, where KEY may be dotted, and from TOML files.

    Dotted keys become tables, except one that ends in `.type`: highway-env takes a table with a
    type to be complete, and a dotted key changes only one entry.
    """
    options: dict[str, Any] = {}
    for option in filter(None, map(str.strip, typed)):
        key, equals, text = option.partition("=")
        key = ".".join(map(str.strip, key.split(".")))
        if option.lower().endswith(".toml") and (not equals or Path(option).exists()):
            options = _with_tables(options, read_toml(Path(option).expanduser()))
        elif not equals:
            raise ButforError(f"An option is KEY=VALUE or a .toml file, not {option}.")
        elif key.endswith(".type"):
            options[key] = _value(text.strip())
        else:
            options = _with_tables(options, nested({key: _value(text.strip())}))
    return options


def split_options(text: str, mark: str = ",") -> list[str]:
    """Split at each `mark` that is not inside brackets or quotes."""
    pieces, depth = [""], 0
    for token in re.findall(r"\"[^\"]*\"|(?<!\w)'[^']*'|.", text):
        depth += (token in "([{") - (token in ")]}")
        if token == mark and depth <= 0:
            pieces.append("")
        else:
            pieces[-1] += token
    return pieces


def typed_value(value: Any) -> str:
    """A value as it would be typed after KEY=."""
    plain = isinstance(value, str) and re.fullmatch(r"[\w./-]+", value) and _value(value) == value
    return value if plain else json.dumps(value, separators=(",", ":"), default=str)


def nested(options: Mapping[str, Any]) -> dict[str, Any]:
    """With dotted keys turned into tables."""
    tables: dict[str, Any] = {}
    for key, value in options.items():
        for name in reversed(key.split(".")):
            value = {name: value}
        tables = merged(tables, value)
    return tables


def merged(earlier: Any, later: Any) -> Any:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {key: merged(earlier.get(key), value) for key, value in later.items()}


def check_switches(options: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    """Refuse text for a true-or-false option, because even "no" would count as true."""
    for key, value in options.items():
        if isinstance(value, str) and isinstance(defaults.get(key), bool):
            raise ButforError(f"The option {key} is true or false, not {value!r}.")


def _with_tables(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """Later options win, also over a type that was given with a dotted key."""
    typed = {
        f"{key}.type" for key, value in later.items() if isinstance(value, dict) and "type" in value
    }
    return dict(merged({key: earlier[key] for key in earlier if key not in typed}, later))


def _value(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError, TypeError):
        listed = text.startswith("[") and text.endswith("]")
        return [_value(item.strip()) for item in text[1:-1].split(",")] if listed else text
