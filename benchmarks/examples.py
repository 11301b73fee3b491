"""How often Highway's queries are impossible, and how often a decision has a but-for example.

Run `python benchmarks/examples.py`. It watches the rows that reach the policy, so it times nothing.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from verdicts import Figure, run_parts

from butfor.core.arrays import Array
from butfor.core.environments.spec import EnvSpec
from butfor.core.explain.inquiry import Inquiry
from butfor.core.explain.questions import Budget, Question
from butfor.core.present.answers import Answer, View
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import Setup, prepare
from butfor.core.steps import Step

SEEDS = range(100, 106)
DRIVERS = "careful", "reckless"


def decisions(agent: Any, seeds: range) -> Iterator[tuple[Setup, Step]]:
    request = Request.of(EnvSpec("highway"), agent, visited=None if agent in DRIVERS else 100)
    simulator = request.spec.start()
    setup = prepare(request, simulator)
    for seed in seeds:
        rollout = setup.rollout(simulator).start(seed)
        while not simulator.world.ended:
            yield setup, rollout.decide(setup.domain, rollout.scene())
            rollout.advance()


def examples(_: Path) -> Iterator[Figure]:
    for driver in DRIVERS:
        changes = []
        for setup, step in decisions(driver, SEEDS):
            explanation = Inquiry(setup, step, Question(methods=("resp-oc",))).answer(Budget(32))
            said = Answer(setup.domain, step, explanation, View())
            changes.append(len(said.space.quantities(said.example.state)) if said.example else 0)
        print(f"{driver}: decisions by number of changes, from none: {np.bincount(changes)}")
        yield f"{driver}: % of decisions with no example", 100 * changes.count(0) / len(changes), 10


def queries(_: Path) -> Iterator[Figure]:
    off_road: list[bool] = []

    def spying_on(scores: Any) -> Any:
        def policy(tables: Array) -> Any:
            y = 12 * tables[:, :, 2]
            y[:, 1:] += y[:, :1]
            # A car is 2 m wide, and the road runs from -2 m to 10 m.
            off_road.extend(((abs(y - 4) > 5) & (tables[:, :, 0] > 0)).any(axis=1))
            return scores(tables.reshape(len(tables), -1))

        return policy

    weights = np.random.default_rng(0).normal(size=(25, 5))
    agents = {name: prepare(Request.of(EnvSpec("highway"), name)).agent.scores for name in DRIVERS}
    for name, scores in (agents | {"a random linear policy": lambda rows: rows @ weights}).items():
        steps = list(decisions(spying_on(scores), SEEDS[:1]))[::3]
        for grouped in (False, True):
            off_road.clear()
            for setup, step in steps:
                Inquiry(setup, step, Question(grouped=grouped)).answer(Budget(256))
            what = f"{name}{', by car' * grouped}: % of {len(off_road):,} queries off the road"
            yield what, 100 * float(np.mean(off_road)), 1


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, examples, queries))
