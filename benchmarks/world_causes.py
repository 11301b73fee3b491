"""How long the world's causes take: all four scores and the but-for example, in CPU time.

python benchmarks/world_causes.py
"""

import time
from collections.abc import Iterator
from pathlib import Path

from verdicts import Figure, run_parts

from butfor.core.environments.spec import EnvSpec
from butfor.core.explain.inquiry import Inquiry
from butfor.core.explain.questions import OFFLINE, Question
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare
from butfor.core.steps import Scene

WORLDS = {
    "Taxi": EnvSpec("taxi"),
    "Taxi in the rain": EnvSpec("taxi", {"is_rainy": True}),
    "Blackjack": EnvSpec("blackjack"),
    "FrozenLake 8x8": EnvSpec("FrozenLake8x8-v1"),
    "Slippery CliffWalking": EnvSpec("CliffWalking-v1", {"is_slippery": True}),
}


def slowest(spec: EnvSpec) -> float:
    """Of the first steps of three episodes. The first includes reading the table."""
    simulator, seconds = spec.start(), []
    setup = prepare(Request.of(spec, None, visited=30), simulator)
    for seed in range(3):
        step = setup.rollout(simulator).start(seed).decide(setup.domain, Scene())
        started = time.process_time()
        Inquiry(setup, step, Question(causes="world")).answer(OFFLINE, check=False)
        seconds.append(time.process_time() - started)
    return max(seconds)


def worlds(_: Path) -> Iterator[Figure]:
    for name, spec in WORLDS.items():
        yield f"The world's causes in {name}, slowest of three steps (s)", slowest(spec), 2


if __name__ == "__main__":
    raise SystemExit(run_parts(__doc__, worlds))
