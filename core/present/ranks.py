"""Which causes lead, and which cannot be told apart. Every output ranks by these rules."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Result, statistics
from butfor.core.attribution.findings import interval
from butfor.core.present.scores import NEGLIGIBLE

CLOSE = 0.6
"""A cause with this share of the top score is too close to the leader to be left unsaid."""


@dataclass(frozen=True, eq=False)
class Standing:
    """The players' scores by one method, or their chances in a "why not"."""

    scores: Array
    stderr: Array
    sizes: Array
    """What they are ranked by: the scores, or their absolute values for a real output."""
    low: Array
    high: Array

    @classmethod
    def by_method(cls, result: Result, method: str) -> Self:
        scores = result.scores[method]
        sizes = abs(scores) if result.output == "real" else scores
        return cls(scores, result.stderr[method], sizes, *result.interval(method))

    @classmethod
    def why_not(cls, result: Result, rival: int, chosen: int) -> Self:
        chances, stderr = result.why_not(rival, chosen), np.zeros(len(result.names))
        if not result.exact:
            # A chance is a part of the player's importance, so its draws have the same weights.
            # Their mean weight, which is above 1 in long walks, follows from the stored error.
            count, whole = result.samples, result.scores["distributional"]
            variance = (result.stderr["distributional"] ** 2 - count**-2) * max(count - 1, 1)
            weight = np.maximum((variance + whole**2) / np.maximum(whole, NEGLIGIBLE), 1)
            spread = np.maximum(weight * chances - chances**2, 0) / max(count - 1, 1)
            stderr = np.hypot(np.sqrt(spread), weight / count)
        return cls(chances, stderr, chances, *interval("distributional", chances, stderr))

    @cached_property
    def order(self) -> list[int]:
        return [int(player) for player in statistics.ranking(self.sizes)]

    @cached_property
    def tied(self) -> dict[int, list[int]]:
        """The tie that each tied player is in."""
        return {player: tie for tie in statistics.ties(self.sizes, self.stderr) for player in tie}

    @cached_property
    def places(self) -> dict[int, int]:
        """Each player's place, from 1. Tied players share the best of their places."""
        places = {player: place for place, player in enumerate(self.order, 1)}
        return {player: places[self.tied.get(player, [player])[0]] for player in self.order}

    @property
    def first(self) -> list[int]:
        """The players in first place, leaving out any that score nothing."""
        return [p for p in self.order if self.places[p] == 1 and self.sizes[p] > NEGLIGIBLE]

    @property
    def front(self) -> list[int]:
        """Those in first place, and those close behind. A clear leader is alone here."""
        least, first = max(CLOSE * self.sizes[self.order[0]], NEGLIGIBLE), set(self.first)
        return [player for player in self.order if player in first or self.sizes[player] > least]
