"""How quickly blame answers: `python benchmarks/blame.py [PART...]`."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from verdicts import Figure, run_parts

from butfor.core.agents.agent import Agent
from butfor.core.analysis.blame.investigation import Investigation
from butfor.core.environments.spec import EnvSpec
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare


def failures(name: str, first_seed: int) -> Iterator[Investigation]:
    """Investigations of `reckless`'s failures, each with its episode played, as in the window."""
    simulator = EnvSpec(name).start()
    setup = prepare(Request.of(EnvSpec(name), "reckless"), simulator)
    for seed in count(first_seed):
        investigation = Investigation(setup, simulator, seed)
        deque(investigation.play(), 0)
        if investigation.episode.failure:
            yield investigation


def seconds(work: Iterator[object]) -> float:
    began = time.perf_counter()
    deque(work, 0)
    return time.perf_counter() - began


def clocked(method: Callable[..., Any], spent: list[float]) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        began = time.perf_counter()
        result = method(*arguments, **keywords)
        spent.append(time.perf_counter() - began)
        return result

    return call


def last_chance(_: Path) -> Iterator[Figure]:
    times = [seconds(crash.find_last_chance()) for crash in islice(failures("highway", 5000), 15)]
    yield "a Highway crash's last chance, median of 15, s", float(np.median(times)), 2


def grid(_: Path) -> Iterator[Figure]:
    from highway_env.envs.common.abstract import AbstractEnv

    long = (crash for crash in failures("highway", 5000) if len(crash.episode) >= 10)
    crashes, spent = list(islice(long, 3)), list[float]()
    AbstractEnv.step = clocked(AbstractEnv.step, spent)
    Agent.scores = clocked(Agent.scores, spent)
    times = [seconds(crash.fill_grid()) for crash in crashes]
    yield "the grid for its last ten steps, slowest of 3, s", max(times), 30
    yield "time outside the environment and the policy, %", 100 - 100 * sum(spent) / sum(times), 15


def tables(_: Path) -> Iterator[Figure]:
    for name in ("blackjack", "taxi"):
        times = [seconds(failure.run()) for failure in islice(failures(name, 0), 20)]
        yield f"the whole blame in {name}, slowest of 20, s", max(times), 0.3


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, last_chance, grid, tables))
