"""How large a study is, and the pieces of work that it is cut into."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from butfor.core.arrays import Array


@dataclass(frozen=True)
class Plan:
    """The defaults are the published sizes, where there are any."""

    seed: int = 0
    agent: str | None = None
    """Highway's; None for the bundled one."""
    truth_samples: int = 100_000
    sample_counts: tuple[int, ...] = (10, 20, 50, 100, 200, 500, 1000, 2000)
    trace_states: int = 50
    runs: int = 30
    states: int = 100
    """For the disagreement table and for the tests of whether causes are real."""
    replacements: int = 400
    """Random replacements behind each state's chance that the action changes."""
    simulated_runs: int = 20_000
    stride: int = 1
    """Checks over all the states of Blackjack and Taxi take every so many."""

    def seed_for(self, *purpose: object) -> int:
        """A seed of its own for each purpose, so that no estimate shares walks with its truth."""
        return zlib.crc32(repr((self.seed, *purpose)).encode())

    def random(self, *purpose: object) -> np.random.Generator:
        return np.random.default_rng(self.seed_for(*purpose))


QUICK = Plan(
    truth_samples=10_000,
    sample_counts=(10, 20, 50, 100, 200, 500),
    trace_states=10,
    runs=6,
    states=12,
    replacements=200,
    simulated_runs=5000,
)

Part = Mapping[str, Array]
"""What a job measured."""


@dataclass(frozen=True)
class Job:
    """Equal jobs run once, which is how experiments share the costly truths."""

    measure: Callable[..., Part]
    arguments: tuple[str | int, ...]
    """Those after the plan."""

    @property
    def name(self) -> str:
        return "-".join(map(str, (self.measure.__name__, *self.arguments))).replace(" ", "_")


Parts = Mapping[Job, Part]


def stacked(parts: Parts, jobs: list[Job], key: str) -> Array:
    return np.array([parts[job][key] for job in jobs])
