"""How an audit scales: `python benchmarks/audit.py [PART...]`."""

import resource
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import gymnasium as gym
import numpy as np
from verdicts import Figure, run_parts

import butfor
from butfor.core.arrays import Array
from butfor.resources import FOLDER, driver_files


def seconds(env: str, episodes: int, seed: int = 0) -> float:
    began = time.perf_counter()
    butfor.audit("reckless", env, episodes, seed)
    return time.perf_counter() - began


def taxi(_: Path) -> Iterator[Figure]:
    thousand = seconds("taxi", 1000)
    yield "1,000 Taxi episodes, s", thousand, 10
    yield "10,000 Taxi episodes, as a multiple of that", seconds("taxi", 10_000) / thousand, 10
    kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    yield "the main process at its largest, MB", kilobytes / 1000, 500


def highway(_: Path) -> Iterator[Figure]:
    env = gym.make("highway_env:highway-fast-v0")
    agent = butfor.load_agent(FOLDER / driver_files("reckless")[0])
    began = time.perf_counter()
    for seed in range(5000, 5100):
        observation, over = env.reset(seed=seed)[0], False
        while not over:
            observation, _reward, crashed, late, _info = env.step(int(agent.act([observation])[0]))
            over = crashed or late
    plain = time.perf_counter() - began
    ratio = seconds("highway", 100, 5000) / plain
    yield f"100 Highway episodes, as a multiple of a plain loop's {plain:.0f} s", ratio, 1.5


def fix(_: Path) -> Iterator[Figure]:
    found = butfor.audit("reckless", "highway", 100, 5000, fix=True)
    print(found, flush=True)
    assert found.fix is not None
    with_rule, without = found.fix.paired.failures
    yield "crashes left by the fix on 100 fresh seeds, %", 100 * with_rule / without, 75
    yield "decisions that it overrides, %", 100 * found.fix.overridden, 5


def drifting(number: int) -> Callable[[Array], Array]:
    """Balances the pole well, but never looks where the cart is, and so slowly leaves the track."""
    random = np.random.default_rng(number)
    gains = [0, random.uniform(0.5, 1.5), random.uniform(8, 25), random.uniform(2, 5)]
    bias = gains[1] * random.uniform(0.35, 0.8) * random.choice([-1, 1])
    return lambda rows: np.outer(rows @ gains - bias, [-1, 1])


def drifts(_: Path, numbers: range = range(200, 225)) -> Iterator[Figure]:
    rows = [
        row
        for number in numbers
        for row in butfor.audit(drifting(number), "CartPole-v1", 2, 2 * number, effort=0).failed
        if row.failure == "Ran off the track"
    ]
    missed = 100 * sum(row.last_chance is None for row in rows) / len(rows)
    yield f"slow CartPole drifts with no last chance found, of {len(rows)}, %", missed, 20


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, taxi, highway, fix, drifts))
