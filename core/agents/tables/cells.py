"""Numbers as spreadsheets write them, with decimal commas or thousands marks."""

import re

import numpy as np

from butfor.core.arrays import Array
from butfor.core.errors import ButforError

Rows = dict[int, list[str]]
"""Cells by line number."""

_NUMBER = {
    decimal: re.compile(
        rf"[-+]?(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}\s'’]\d{{3}})+)(?:[{decimal}]\d*)?"
        rf"|[{decimal}]\d+)(?:e[-+]?\d+)?|inf|infinity|nan)",
        re.IGNORECASE,
    )
    for decimal, group in [(".", ","), (",", ".")]
}


def _tidy(cell: str) -> str:
    return cell.replace("−", "-")


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_tidy(cell)) for pattern in _NUMBER.values())


def read_numbers(rows: Rows) -> Array:
    """The cells as an array. One decimal mark holds for the whole table."""
    try:
        return np.array(list(rows.values()), float)
    except ValueError:
        pass
    cells = [(line, _tidy(cell)) for line, row in rows.items() for cell in row]
    for line, cell in cells:
        if not is_number(cell):
            raise ButforError(
                f"Line {line} has {repr(cell[:40]) if cell else 'an empty cell'} where a number "
                "belongs. Put a value or an action number there."
            )
    unread = {
        mark: next(((line, cell) for line, cell in cells if not pattern.fullmatch(cell)), None)
        for mark, pattern in _NUMBER.items()
    }
    if unread["."] and unread[","]:
        raise ButforError(
            f"Line {unread['.'][0]} has {unread['.'][1]} but line {unread[','][0]} has "
            f"{unread[','][1]}. Use one decimal mark throughout."
        )
    doubtful = next(((line, cell) for line, cell in cells if "," in cell), None)
    if doubtful and not unread["."] and not unread[","]:
        raise ButforError(
            f"The comma in {doubtful[1]} on line {doubtful[0]} could mark decimals or thousands. "
            "Save the table with decimal points and no thousands marks."
        )
    decimal, group = (",", ".") if unread["."] else (".", ",")
    marks = re.compile(rf"[{group}\s'’]")
    numbers = [float(marks.sub("", cell).replace(decimal, ".")) for _, cell in cells]
    return np.reshape(numbers, (len(rows), -1))
