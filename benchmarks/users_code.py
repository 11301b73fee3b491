"""What it costs to give an environment luck of its own, and to split its reward into terms."""

import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from verdicts import Figure, run_parts

from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.setup import prepare
from butfor.core.user_code.luck import borrowing_generators

STEPS, ROUNDS = 1000, 41


class Heater(gym.Env[Any, Any]):
    """About as cheap as an environment can be, so that any cost shows."""

    observation_space, action_space = gym.spaces.Box(-99, 99, (1,)), gym.spaces.Discrete(2)
    price = 0.2

    def draught(self) -> float:
        return float(self.np_random.normal())

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.heat, self.time = 0.0, 0
        return np.array([self.heat], "f"), {}

    def step(self, action: Any) -> Any:
        self.heat, self.time = 0.9 * self.heat + action + self.draught(), self.time + 1
        reward = 1 - abs(self.heat) - self.price * action
        return np.array([self.heat], "f"), reward, False, self.time >= 200, {}


class DraughtyHeater(Heater):
    def draught(self) -> float:
        return random.gauss() + np.random.normal()  # noqa: NPY002


def rollout_in(env: Any, terms: bool = False, with_luck: bool = True) -> Any:
    request = request_for(lambda seen: 0 if discrete else np.zeros(shape), env)
    simulator = request.spec.start()
    shape = simulator.world.env.action_space.shape
    discrete = not shape
    rollout = prepare(request, simulator, survey_steps=1).rollout(simulator, terms).start(0)
    simulator.world.luck = simulator.world.luck if with_luck else None
    return rollout


def microseconds(*rollouts: Any, forced: bool = False) -> float:
    """For a step of each in turn."""
    actions = [one.choose().action if forced else None for one in rollouts]
    began = time.process_time()
    for step in range(STEPS):
        for rollout, action in zip(rollouts, actions, strict=True):
            rollout.start(step) if rollout.world.ended else rollout.advance(action)
    return 1e6 * (time.process_time() - began) / STEPS / len(rollouts)


def in_turn(first: Callable[[], float], second: Callable[[], float]) -> tuple[float, float]:
    times = np.array([(first(), second()) for _ in range(ROUNDS)])
    return float(np.median(times[:, 0])), float(np.median(times[:, 1] - times[:, 0]))


def luck(_: Path) -> Iterator[Figure]:
    for env, copies, name in (
        (Heater, 1, "none"),
        (DraughtyHeater, 1, "some"),
        (DraughtyHeater, 2, "some, two copies"),
    ):
        sides = ([rollout_in(env(), with_luck=on) for _ in range(copies)] for on in (False, True))
        plain, extra = in_turn(*(partial(microseconds, *side) for side in sides))
        cost, limit, unit = (100 * extra / plain, 5, "%") if env is Heater else (extra, 100, "µs")
        yield f"Luck of its own, drawing {name} ({unit} a step)", cost, limit


def terms(_: Path) -> Iterator[Figure]:
    clipped = gym.wrappers.ClipReward(Heater(), -1, 1)
    for env in (Heater(), clipped, "CartPole-v1", "Pendulum-v1", "LunarLander-v3", "Hopper-v4"):
        sides = (rollout_in(env, terms) for terms in (False, True))
        plain, extra = in_turn(*(partial(microseconds, side, forced=True) for side in sides))
        name = env if isinstance(env, str) else type(env).__name__
        yield f"Splitting a {plain:.0f} µs step of {name} (µs more)", extra, max(10, plain / 2)


if __name__ == "__main__":
    with borrowing_generators():
        raise SystemExit(run_parts(__doc__, luck, terms))
