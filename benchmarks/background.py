"""Whether visited states make answers useful and their stated noise honest, and what they cost.

Run `python benchmarks/background.py [PART]`. BUTFOR_ZOO names a folder in the layout of the RL
Zoo's trained agents. Effects are worked out with plain Gymnasium and the agent's own `act`.
"""

import os
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import gymnasium as gym
import numpy as np
from verdicts import Figure, run_parts

from butfor import explain
from butfor.core.arrays import Array
from butfor.core.environments.spec import EnvSpec
from butfor.core.explain.background_noise import with_background_noise
from butfor.core.explain.inquiry import engine_arguments, unplayed_step
from butfor.core.explain.questions import Question
from butfor.core.rollout import survey
from butfor.core.rollout.background import completed
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import Setup, prepare
from butfor.resources import FOLDER, driver_files

CONTINUOUS = {
    "Pendulum-v1": "sac/Pendulum-v1_1",
    "BipedalWalker-v3": "a2c/BipedalWalker-v3_1",
    "Hopper-v4": "ppo/Hopper-v3_1",
}
DISCRETE = {"LunarLander-v3": "a2c/LunarLander-v2_1"}
DRIVER = Request.of(EnvSpec("highway"), str(FOLDER / driver_files("careful")[0]))
STATES = 30
QUICKLY: dict[str, Any] = {"methods": ["resp-oc"], "counterfactuals": False}


def zoo(name: str) -> Request:
    folder = Path(os.environ["BUTFOR_ZOO"], (CONTINUOUS | DISCRETE)[name])
    return Request.of(EnvSpec(name), str(next(folder.glob("*.zip"))))


def played(setup: Setup) -> Array:
    """The observations of whole episodes, with other seeds than the background's."""
    env, rows, seed = gym.make(setup.request.spec.name), [], 0
    while len(rows) < 2000:
        observation, ended = env.reset(seed=(seed := seed + 1))[0], False
        while not ended:
            rows.append(observation)
            observation, _, terminated, truncated, _ = env.step(setup.agent.act([observation])[0])
            ended = terminated or truncated
    return np.array(rows, float)


def effects(setup: Setup, state: Array, visited: Array) -> Array:
    """For each feature, the mean distance that the action moves when it alone is replaced."""
    here, found = setup.agent.act([state]), []
    for feature in range(len(state)):
        rows = np.tile(state, (len(visited), 1))
        rows[:, feature] = visited[:, feature]
        found.append(np.linalg.norm(setup.agent.act(rows) - here, axis=1).mean())
    return np.array(found)


def first_cause(_: Path) -> Iterator[Figure]:
    for name in CONTINUOUS:
        setup, shares = prepare(zoo(name)), []
        rows = played(setup)
        for state in np.random.default_rng(1).choice(rows, STATES, replace=False):
            arguments = engine_arguments(setup, unplayed_step(setup, state), Question(apart=True))
            result = explain(**arguments | QUICKLY)
            effect = effects(setup, state, rows[:: len(rows) // 1000])
            shares.append(effect[result.ranking("resp-oc")[0]] / effect.max())
        shortfall = 100 - 100 * float(np.mean(shares))
        yield f"{name}: first cause's shortfall from the strongest effect, %", shortfall, 7


def noise(_: Path) -> Iterator[Figure]:
    """The top three scores against each of several surveys, beside their mean over all."""
    light_traffic = replace(DRIVER, spec=EnvSpec("highway", {"vehicles_count": 8}))
    zoo_agents = map(zoo, ("Pendulum-v1", "LunarLander-v3", "Hopper-v4"))
    for request, surveys in zip((*zoo_agents, light_traffic), (16, 16, 6, 6), strict=True):
        simulator = request.spec.start()
        setup, others = prepare(request, simulator, survey_steps=1), []
        for number in range(1, surveys + 1):
            with mock.patch.object(survey, "SURVEY_SEED", 10_000 * number):
                rows = survey.survey(setup.rollout(simulator), setup.full_size)
            others.append(setup.having_visited(rows, simulator))
        missed, sizes = [], []
        for state in np.random.default_rng(1).choice(others[0].visited, 6, replace=False):
            step, results = unplayed_step(setup, state), []
            for other in others:
                arguments = engine_arguments(other, step, Question("visited")) | QUICKLY
                results.append(with_background_noise(explain(**arguments), arguments, other))
            scores = np.array([result.scores["resp-oc"] for result in results])
            top = np.argsort(-scores.mean(axis=0))[:3]
            # Scaled so that its variance is that of the distance from the true mean.
            errors = abs(scores - scores.mean(axis=0)) * (surveys / (surveys - 1)) ** 0.5
            for own, error, result in zip(scores, errors, results, strict=True):
                stated = result.background_noise.get("resp-oc", 0 * own)[top]
                missed += list(error[top] > stated)
                sizes.append(stated[0] / (own[top[0]] or np.nan))
        print(f"  The stated noise is {np.nanmedian(sizes):.0%} of the top score, at the median.")
        outside = 100 * float(np.mean(missed))
        yield f"{request.spec.name}: scores outside the stated noise, %", outside, 10


def cost(folder: Path) -> Iterator[Figure]:
    os.environ["BUTFOR_CACHE"] = str(folder)
    simulator = DRIVER.spec.start()
    setup = prepare(DRIVER, simulator, survey_steps=1)
    for when, most in (("first", 60), ("again", 1)):
        started = time.perf_counter()
        completed(setup, simulator)
        yield f"Highway: 1,000 visited states, {when}, s", time.perf_counter() - started, most


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, first_cause, noise, cost))
