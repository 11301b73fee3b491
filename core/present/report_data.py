"""A report as JSON data, so that a recording can store that of any analysis."""

import base64
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from butfor.core.present.charts import Axis, Line, Series
from butfor.core.present.reports import Part, Report, Table

_KINDS = {kind.__name__: kind for kind in (Report, Axis, Line, Series, *get_args(Part))}
_hints = cache(get_type_hints)


def as_data(value: Any) -> Any:
    """A report, or any part of one."""
    if is_dataclass(value):
        parts = {field.name: as_data(getattr(value, field.name)) for field in fields(value)}
        return {"is": type(value).__name__, **parts}
    if isinstance(value, np.ndarray):
        return {"is": "words" if value.dtype.kind in "OU" else "numbers", "all": value.tolist()}
    if isinstance(value, bytes):
        return {"is": "bytes", "all": base64.b64encode(value).decode()}
    if isinstance(value, tuple | list):
        return [as_data(part) for part in value]
    return value.item() if isinstance(value, np.generic) else value


def from_data(saved: Mapping[str, Any]) -> Report:
    """Raises ValueError, KeyError or TypeError if it is damaged."""
    if not isinstance(report := _built(saved), Report):
        raise ValueError("a report is not one")
    return report


def _built(saved: Any) -> Any:
    match saved:
        case list() | tuple():
            return tuple(map(_built, saved))
        case {"is": "numbers" | "words" as kind, "all": values}:
            return np.array(values, float if kind == "numbers" else str)
        case {"is": "bytes", "all": text}:
            return base64.b64decode(text)
        case {"is": name, **rest}:
            hints = _hints(_KINDS[name])
            parts = {str(key): _built(one) for key, one in rest.items()}
            made = _KINDS[name](**parts)
            rows = made.rows if isinstance(made, Table) else ()
            if all(_fits(parts[key], hints[key]) for key in parts) and all(
                len(row) == len(made.headings) for row in rows
            ):
                return made
            raise ValueError(f"a report's {name.lower()} is damaged")
    return saved


def _fits(value: Any, hint: Any) -> bool:
    origin, inner = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return any(_fits(value, one) for one in inner)
    if origin is Literal:
        return value in inner
    if origin is tuple and isinstance(value, tuple):
        each = inner[:1] * len(value) if inner[-1] is ... else inner
        return len(each) == len(value) and all(map(_fits, value, each))
    return isinstance(value, int | float if origin is float else origin)
