"""Compares two agents that played the same seeds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from butfor.core.analysis.audit.findings import Paired, Parting, Row
from butfor.core.analysis.intervals import mean_and_margin
from butfor.core.steps import Action

if TYPE_CHECKING:  # it loads Gymnasium, which replay must not
    from butfor.core.analysis.audit.episode_summaries import Summary


def same_seeds(first: Sequence[Row], second: Sequence[Row]) -> list[tuple[Row, Row]]:
    """Either may lack an episode that broke down."""
    by_seed = {row.seed: row for row in second}
    return [(row, by_seed[row.seed]) for row in first if row.seed in by_seed]


def paired(first: Sequence[Row], second: Sequence[Row]) -> Paired:
    pairs = same_seeds(first, second)
    first, second = zip(*pairs, strict=True)
    return Paired(
        len(pairs),
        *mean_and_margin([ours.total - theirs.total for ours, theirs in pairs]),
        (sum(bool(row.failure) for row in first), sum(bool(row.failure) for row in second)),
        tuple(ours.seed for ours, theirs in pairs if theirs.failure and not ours.failure),
        tuple(ours.seed for ours, theirs in pairs if ours.failure and not theirs.failure),
    )


def parting(ours: Summary, theirs: Summary) -> Parting | None:
    """None if they act alike for as long as their summaries say."""
    for step, pair in enumerate(zip(ours.opening, theirs.opening, strict=False)):
        if not np.array_equal(*pair):
            return Parting(ours.row.seed, step, (_action(pair[0]), _action(pair[1])))
    return None


def _action(stored: np.ndarray) -> Action:
    return tuple(stored.tolist()) if stored.ndim else int(stored)
