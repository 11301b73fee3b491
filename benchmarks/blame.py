"""How quickly and how well blame answers: `python benchmarks/blame.py [PART...]`.

For the part `hopper`, set HOPPER_AGENT to the RL Zoo's PPO for Hopper, or to any agent that hops.
"""

import os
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
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.spec import EnvSpec
from butfor.core.rollout.request import Request
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.setup import Setup, prepare
from butfor.core.study import planted_mistakes
from butfor.core.study.jobs import Settings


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


def planted(name: str, setup: Setup, simulator: Simulator, cases: int = 25) -> Iterator[Figure]:
    """The study's own mistakes: each is the shortest hold of a wrong action that fails."""
    gaps = []
    for case in range(cases):
        random = Settings().random("mistake", name, case)
        mistake = planted_mistakes.draw_mistake(setup, simulator, planted_mistakes.SHORTEST, random)
        gaps.append(planted_mistakes.guesses_at(setup, simulator, mistake, False)["gap"])
    print(f"{name}: steps from each mistake to where the trouble began:", *gaps)
    missed = 100 * float(np.mean(np.array(gaps) > planted_mistakes.NEAR))
    yield f"{name}: mistakes not named within 5 steps, of {cases}, %", missed, 21


def lander(_: Path) -> Iterator[Figure]:
    yield from planted("LunarLander", *planted_mistakes.good_agent("LunarLander"))


def pole(_: Path) -> Iterator[Figure]:
    yield from planted("CartPole", *planted_mistakes.good_agent("CartPole"))


def hopper(_: Path) -> Iterator[Figure]:
    if not (agent := os.environ.get("HOPPER_AGENT")):
        print("Hopper is left out: HOPPER_AGENT is not set.")
        return
    request = request_for(agent, EnvSpec("Hopper-v4", {"max_episode_steps": 300}))
    simulator = request.spec.start()
    yield from planted("Hopper", prepare(request, simulator, survey_steps=1), simulator)


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, last_chance, grid, tables, lander, pole, hopper))
