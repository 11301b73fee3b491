"""Keeps the answers of a slow policy, such as one that is shown pictures or is solved again."""

from collections.abc import Hashable
from functools import lru_cache

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.policy import Policy

_MOST_KEPT = 200_000


@lru_cache(4)
def _answers(subject: Hashable) -> dict[bytes, Array]:
    return {}


def cached(policy: Policy, subject: Hashable, at_once: int) -> Policy:
    """The same policy, asked about each row only once. Equal `subject`s share their answers."""

    def ask(rows: Array) -> Array:
        known, rows = _answers(subject), np.asarray(rows, float)
        keys = [row.tobytes() for row in rows]
        found = {key: known[key] for key in keys if key in known}
        new = list({key: place for place, key in enumerate(keys) if key not in found}.values())
        for start in range(0, len(new), at_once):
            some = new[start : start + at_once]
            found.update(zip((keys[place] for place in some), policy(rows[some]), strict=True))
        if len(known) < _MOST_KEPT:
            known.update(found)
        return np.array([found[key] for key in keys])

    return ask
