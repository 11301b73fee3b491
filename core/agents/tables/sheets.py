"""Reads a table saved as text by NumPy, pandas or a spreadsheet."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, permutations, takewhile
from typing import Any

from butfor.core.agents.agent import Agent
from butfor.core.agents.expected import Expected
from butfor.core.agents.tables import lookup
from butfor.core.agents.tables.cells import Rows, is_number, read_numbers
from butfor.core.agents.tables.lookup import parse_state, state_sizes
from butfor.core.errors import ButforError

_INDEX_NAMES = ("", "state", "index", "unnamed: 0")
_MOST_ORDERS = 400


def _split(text: str) -> Rows:
    """The cells of each line that has any, by line number."""
    if "\0" in text:
        raise ButforError("This is not UTF-8 text. Save it as CSV UTF-8.")
    # A comma inside quotes or a state's brackets separates nothing.
    lines = [
        re.sub(r'"[^"]*"|\([^)]*\)', "", line) for line in text.splitlines()[:200] if line.strip()
    ]
    marks = [m for m in ";\t|," if 2 * sum(m in line for line in lines) > len(lines)]
    reader = csv.reader(io.StringIO(text), delimiter=(marks or " ")[0], skipinitialspace=True)
    rows = {line: [cell.strip() for cell in row] for line, row in enumerate(reader, 1)}
    filled = {column for row in rows.values() for column, cell in enumerate(row) if cell}
    return {
        line: [cell for column, cell in enumerate(row) if column in filled]
        for line, row in rows.items()
        if any(row)
    }


def find_table(text: str, expected: Expected) -> tuple[list[str] | None, Rows]:
    """The header, if there is one, and the rows below it. Titles and comments are left out."""
    lines = _split(text)
    rows = {line: row for line, row in lines.items() if not row[0].startswith("#")}
    ends = Counter(max(i for i, cell in enumerate(row) if cell) for row in rows.values())
    last = max(ends, key=lambda end: (ends[end], end), default=0)
    start = next((line for line, row in rows.items() if _holds_data(row, last)), None)
    if start is None:
        raise ButforError(
            "It has no rows of numbers. Save a value for each state and action, or an action "
            "number for each state."
        )
    body = {line: row for line, row in rows.items() if line >= start}
    begin = min(i for row in body.values() for i, cell in enumerate(row) if cell)
    for line, row in body.items():
        if len(row) <= last or any(row[last + 1 :]):
            raise ButforError(
                f"Line {line} has {sum(map(bool, row))} cells where most have {last + 1 - begin}. "
                "Mend or delete it, and quote any decimal commas."
            )
    body = {line: row[begin : last + 1] for line, row in body.items()}
    above = [row for line, row in lines.items() if line < start and len(row) > last and row[last]]
    if _is_numbered_header(body, expected, bool(above)):
        return body.pop(start), body
    return ([cell.lstrip("# ") for cell in above[-1][begin : last + 1]] if above else None), body


def _holds_data(row: list[str], last: int) -> bool:
    """Whether a row looks like data. A damaged row counts, so it is reported and not skipped."""
    if len(row) > last and row[last] and any(map(is_number, row)):
        return True
    return all(is_number(cell) or parse_state(cell) for cell in row if cell)


def _is_numbered_header(rows: Rows, expected: Expected, has_header: bool) -> bool:
    """Whether the first row is pandas' default header 0, 1, 2, ..., which looks like values."""
    line, first = next(iter(rows.items()))
    names = list(filter(lambda cell: not is_number(cell), first))
    numbers = first[len(names) :]
    if len(rows) < 2 or not numbers or set(numbers) != set(map(str, range(len(numbers)))):
        return False
    if names:
        return not any(map(parse_state, names))
    sizes = state_sizes(expected)
    count = math.prod(sizes) if sizes else None
    fractions = any(not cell.lstrip("-").isdigit() for row in rows.values() for cell in row)
    if len(rows) - 1 == count or (fractions and len(first) > 1 and not has_header):
        return True
    if has_header or count is not None:
        return False
    raise ButforError(
        f"Line {line} could be a header or the first state's row. Give the columns names, or "
        "load the table with its environment."
    )


def sheet_agent(header: list[str] | None, rows: Rows, expected: Expected, name: str) -> Agent:
    """Make an agent of rows of cells, by the one reading of their columns that fits."""
    sheet, failure = _Sheet(header, rows, expected, name), None
    for keys, values in sheet.usual_readings():
        try:
            return sheet.agent(keys, values)
        except ButforError as error:
            failure = failure or error
    if len(rearranged := list(sheet.rearranged())) == 1:
        return rearranged[0]
    parts, actions = len(sheet.sizes), expected.outputs
    failure = failure or lookup.wrong_shape(
        (len(rows), len(sheet.places) - sheet.labelled), expected
    )
    if not (header and parts and actions and len(header) > parts + actions):
        raise failure
    raise ButforError(
        f"{failure} Its columns are {', '.join(label or '(index)' for label in header[:12])}: "
        f"keep {parts} for the state, then one for each of the {actions} actions."
    )


class _Sheet:
    """A reading of it says which columns are the keys, and which the values, by their places."""

    def __init__(self, header: list[str] | None, rows: Rows, expected: Expected, name: str) -> None:
        self._header, self._rows, self._expected, self._name = header, rows, expected, name
        columns, names = list(zip(*rows.values(), strict=True)), [*map(str.lower, header or ())]
        self.places, self.sizes = list(range(len(columns))), state_sizes(expected) or ()
        if "state" in names and names[0] not in _INDEX_NAMES:
            self.places.insert(0, self.places.pop(names.index("state")))
        wholly = {at: list(takewhile(bool, map(parse_state, columns[at]))) for at in self.places}
        self._states = {at: states for at, states in wholly.items() if len(states) == len(rows)}
        first = self.places[0]
        counts: list[Any] = [[(n + start,) for n in range(len(rows))] for start in (0, 1)]
        self._numbered = len(rows) > 1 and wholly[first] in counts
        self._long = names[-2:-1] in (["action"], ["a"])
        is_index = bool(names) and names[first] in _INDEX_NAMES
        in_words = not any(map(is_number, columns[first]))
        self.labelled = len(columns) > 1 and (self._numbered or is_index or in_words)
        if self.labelled and first not in self._states:
            line, cell = list(rows)[len(wholly[first])], columns[first][len(wholly[first])]
            raise ButforError(
                f"Line {line} starts with {cell[:40]!r}, which is not a state. Mend it."
            )

    def usual_readings(self) -> Iterator[tuple[list[int], list[int]]]:
        """Those with the keys first, the likeliest first."""
        places, actions = self.places, self._expected.outputs
        if not self.sizes:
            if not self.labelled and places[0] in self._states and len(self._states) < len(places):
                raise ButforError(
                    "Its first columns could be states or values. Load it with its environment."
                )
            yield places[: self.labelled], places[self.labelled :]
            return
        for begin in (1, 0) if self._numbered else (0,):  # pandas puts row numbers before the state
            for end in dict.fromkeys((begin + len(self.sizes), begin + 1)):
                left = len(places) - end
                if left < 1 or not set(places[begin:end]) <= set(self._states):
                    continue
                if not self._long and (left == 1 or actions in (None, left)):
                    yield places[begin:end], places[end:]
                if left == 2 and places[end] in self._states and (self._long or not self._numbered):
                    yield places[begin:-1], places[-1:]  # a row for each state and action
        if not self.labelled:
            yield [], places

    def rearranged(self) -> Iterator[Agent]:
        """An agent for each choice of named columns that could be the parts of the state."""
        parts = len(self.sizes)
        if self._header and len(self.places) - parts in (1, self._expected.outputs):
            for keys in islice(permutations(self._states, parts), _MOST_ORDERS):
                with suppress(ButforError):
                    yield self.agent(keys, [at for at in self.places if at not in keys])

    def agent(self, keys: Sequence[int], values: list[int]) -> Agent:
        header, rows, expected = self._header, self._rows, self._expected
        order, labels = lookup.action_order([header[at] for at in values] if header else values)
        table = read_numbers(
            {line: [row[values[at]] for at in order] for line, row in rows.items()}
        )
        # With no other key than row numbers it must list every state, or it is cut off.
        by_number = self._numbered and list(keys) == self.places[:1] and self.sizes
        if by_number or not keys:
            if by_number and len(rows) != math.prod(self.sizes):
                raise lookup.wrong_shape(table.shape, expected)
            return lookup.with_labels(lookup.dense_agent(table, expected, self._name), labels)
        states = [sum(parts, ()) for parts in zip(*map(self._states.get, keys), strict=True)]
        notes = [f"Its rows are keyed by {', '.join(header[at] for at in keys)}."] if header else []
        agent = lookup.keyed_agent(states, table, expected, self._name, notes * (len(keys) > 1))
        return lookup.with_labels(agent, labels)
