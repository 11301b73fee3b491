"""Reads a table from a file, or from Python's and pandas' usual containers."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from butfor.core.agents import pickles
from butfor.core.agents.agent import Agent
from butfor.core.agents.expected import Expected
from butfor.core.agents.files import DAMAGED, open_archive, read_text
from butfor.core.agents.formats import PICKLES
from butfor.core.agents.tables.lookup import MAX_CELLS, dense_agent, mapping_agent, parse_state
from butfor.core.agents.tables.sheets import find_table, sheet_agent
from butfor.core.errors import ButforError

_TABLE_NAMES = (r"q|q_?(table|values?)", r"policy|pi", r"table")


def read(path: Path, expected: Expected) -> Agent:
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        return sheet_agent(*find_table(read_text(path), expected), expected, path.name)
    content = (
        _json(path)
        if suffix == ".json"
        else _pickled(path.read_bytes())
        if suffix in PICKLES
        else _numpy(path)
    )
    return table_agent(content, expected, path.name)


def table_agent(table: Any, expected: Expected, name: str) -> Agent:
    if isinstance(table, Mapping) and {"columns", "data"} <= set(table):  # pandas: "split"
        header, rows = table["columns"], table["data"]
        if "index" in table:
            header = ["", *header]
            rows = [[i, *row] for i, row in zip(table["index"], rows, strict=True)]
    elif isinstance(table, list) and table and all(isinstance(row, dict) for row in table):
        header = list(table[0])  # pandas: "records"
        rows = [[row.get(key) for key in header] for row in table]
    elif not isinstance(table, Mapping):
        return dense_agent(table, expected, name)
    elif part := _part_with_table(table):
        agent = table_agent(table[part], expected, name)
        return agent.with_notes(f"Of its parts, `{part}` is used.") if len(table) > 1 else agent
    else:
        return mapping_agent(table, expected, name)
    cells = {number: [str(cell) for cell in row] for number, row in enumerate(rows, 1)}
    return sheet_agent([str(label) for label in header], cells, expected, name)


def _part_with_table(content: Mapping[Any, Any]) -> str | None:
    """The key of a table that is saved under a name, perhaps beside its settings."""
    if any(map(parse_state, content)):
        return None
    parts = [key for key, part in content.items() if isinstance(part, list | dict | np.ndarray)]
    for pattern in _TABLE_NAMES:
        if len(found := [key for key in parts if re.fullmatch(pattern, str(key).lower())]) == 1:
            return str(found[0])
    if len(parts) > 1 and not all(isinstance(part, dict) for part in content.values()):
        raise ButforError(
            f"It holds {', '.join(map(str, parts[:8]))}, and which is the table is unclear. Name "
            "that one `q` or `policy`, or save it alone."
        )
    return parts[0] if len(parts) == 1 else None


def _json(path: Path) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        content: dict[str, Any] = {}
        for key, value in pairs:
            if content.setdefault(key, value) != value:
                raise ButforError(f"It lists {key[:40]!r} twice. Keep one entry.")
        return content

    try:
        return json.loads(read_text(path), object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise ButforError(
            f"It is not valid JSON at line {error.lineno}, column {error.colno} ({error.msg}). "
            "Save it again as UTF-8, with json.dump."
        ) from error


def _pickled(data: bytes) -> Any:
    content = pickles.as_plain(pickles.unpickle(data), MAX_CELLS)
    if isinstance(content, pickles.Record):
        raise ButforError(
            f"It is a pickled {content.name}, which needs its own code, and none was run. Load it "
            "in Python and name it as module:attribute. A table may be a dict, a list or an array."
        )
    return content


def _numpy(path: Path) -> Any:
    with path.open("rb") as file:
        if file.read(2) == b"PK":
            open_archive(path).close()
        file.seek(0)
        try:
            table = np.load(file, allow_pickle=False)
            return table if isinstance(table, np.ndarray) else dict(table)
        except ValueError as error:
            if "Object arrays" not in str(error) or path.suffix.lower() != ".npy":
                raise ButforError(f"{DAMAGED} It must hold arrays of numbers.") from error
            # `np.save` pickles a dict as an array of one object, which follows the header.
            return _pickled(file.read())
