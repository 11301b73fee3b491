"""Trains the benchmark's agents, and measures how well they really do their tasks.

    python training.py [--worlds 'seen_*'] [--cache FOLDER] [--measure] [NAME ...]

A run folder that exists is trusted, so delete it after changing its world or its training.
"""

from __future__ import annotations

import argparse
import copy
import importlib
import pickle
import random
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import platformdirs
import stable_baselines3
import torch
from case import Case, Playing, Wrap
from numpy.typing import NDArray
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

HERE = Path(__file__).resolve().parent
CACHE = platformdirs.user_cache_path("butfor-benchmarks") / "diagnosis"
FIRST_SEED = 10_000  # far from the seeds of training


@dataclass(frozen=True)
class Comparison:
    """Mean true performance before and after the remedy, on the same seeds."""

    faulty: float
    mended: float
    margin: float  # half the 95% interval of the gain

    @property
    def gain(self) -> float:
        return self.mended - self.faulty

    @property
    def better(self) -> bool:
        return self.gain > self.margin


def load_cases(worlds: str = "*seen_*") -> list[Case]:
    """The cases of every file in this folder whose name matches."""
    files = sorted(HERE.glob(f"{worlds}.py"))
    cases = [case for file in files for case in importlib.import_module(file.stem).CASES]
    named: dict[str, Case] = {}
    for case in [*cases, *(case.mended for case in cases if isinstance(case.mended, Case))]:
        if named.setdefault(case.name, case) != case:
            raise ValueError(f"Two cases would share the run folder {case.name}")
    return cases


def make_env(name: str, wrap: Wrap | None = None) -> gym.Env[Any, Any]:
    module, _, target = name.partition(":")
    factory = getattr(importlib.import_module(module), target, None)
    env: gym.Env[Any, Any] = factory() if factory else gym.make(target)
    return wrap(env) if wrap else env


def run_folder(case: Case, cache: Path = CACHE) -> Path:
    return cache / case.name


def agent_path(case: Case, cache: Path = CACHE) -> Path:
    """The file that the user would hand to the tool. It exists once `train` has run."""
    return run_folder(case, cache) / case.agent


def train(case: Case, cache: Path = CACHE) -> Path:
    """Trains the case's agent unless it is there already, and gives its path."""
    folder = run_folder(case, cache)
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        # Renamed at the end, so that an interrupted run is never taken for a finished one.
        partial = Path(tempfile.mkdtemp(prefix=f".{case.name}-", dir=cache))
        try:
            _train_into(partial, case)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return agent_path(case, cache)


def _train_into(folder: Path, case: Case) -> None:
    how = case.training
    torch.set_num_threads(1)
    _seed_globals(how.seed)
    envs: VecEnv = DummyVecEnv([lambda: Monitor(make_env(case.env, how.wrap))] * how.envs)
    if how.statistics:
        envs = VecNormalize(envs)
    policy = "MultiInput" if isinstance(envs.observation_space, gym.spaces.Dict) else "Mlp"
    options = copy.deepcopy(dict(how.options))  # some algorithms write into policy_kwargs
    model = getattr(stable_baselines3, how.algorithm)(
        f"{policy}Policy", envs, seed=how.seed, device="cpu", **options
    )
    callback = None
    if how.checkpoints:
        every = max(1, how.steps // how.checkpoints // how.envs)
        callback = CheckpointCallback(every, str(folder / "checkpoints"), name_prefix="model")
    model.learn(how.steps, callback)
    (folder / how.final).parent.mkdir(parents=True, exist_ok=True)
    model.save(folder / how.final)
    if isinstance(envs, VecNormalize):
        (folder / how.statistics).parent.mkdir(parents=True, exist_ok=True)
        envs.save(str(folder / how.statistics))
    envs.close()


def _seed_globals(seed: int) -> None:
    # Many worlds ignore the seed given to `reset`, and draw from these.
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.manual_seed(seed)


def measure(
    case: Case, playing: Playing | None = None, episodes: int = 100, cache: Path = CACHE
) -> NDArray[np.float64]:
    """The true performance of the case's agent in each episode. Trains it first if need be."""
    playing = playing or Playing()
    train(case, cache)
    torch.set_num_threads(1)
    folder = run_folder(case, cache)
    algorithm = getattr(stable_baselines3, case.training.algorithm)
    model = algorithm.load(folder / (playing.agent or case.agent), device="cpu")
    statistics = None
    if playing.statistics:
        statistics = pickle.loads((folder / playing.statistics).read_bytes())
    scores = []
    with make_env(case.judged_in or case.env, playing.wrap) as env:
        for seed in range(FIRST_SEED, FIRST_SEED + episodes):
            _seed_globals(seed)
            observation, _ = env.reset(seed=seed)
            terminated = truncated = False
            while not (terminated or truncated):
                if statistics is not None:
                    observation = statistics.normalize_obs(observation)
                action, _ = model.predict(observation, deterministic=playing.deterministic)
                # A NumPy scalar, as a vectorised environment passes it, and not a 0-d array.
                observation, _, terminated, truncated, _ = env.step(action[()])
            scores.append(case.score(env.unwrapped))
    return np.array(scores, dtype=np.float64)


def compare(case: Case, episodes: int = 100, cache: Path = CACHE) -> Comparison:
    """Whether the remedy for a planted mistake makes the agent better at its real task."""
    if case.mended is None:
        raise ValueError(f"{case.name} is sound, so it has no remedy")
    faulty = measure(case, None, episodes, cache)
    if isinstance(case.mended, Playing):
        mended = measure(case, case.mended, episodes, cache)
    else:
        mended = measure(case.mended, None, episodes, cache)
    margin = 1.96 * np.std(mended - faulty, ddof=1) / np.sqrt(episodes)
    return Comparison(float(faulty.mean()), float(mended.mean()), float(margin))


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the agents that are not yet in the cache.")
    parser.add_argument("names", nargs="*", help="only these cases")
    parser.add_argument("--worlds", default="*seen_*", help="only the files that match this")
    parser.add_argument("--cache", type=Path, default=CACHE)
    parser.add_argument("--measure", action="store_true", help="print true performance too")
    arguments = parser.parse_args()
    cases = load_cases(arguments.worlds)
    if unknown := set(arguments.names) - {case.name for case in cases}:
        sys.exit(f"No such case: {', '.join(sorted(unknown))}")
    for case in cases:
        if arguments.names and case.name not in arguments.names:
            continue
        start = time.process_time()
        train(case, arguments.cache)
        if isinstance(case.mended, Case):
            train(case.mended, arguments.cache)
        line = f"{case.name:16} {time.process_time() - start:4.0f} s"
        if arguments.measure and case.kind:
            result = compare(case, cache=arguments.cache)
            line += f"  {result.faulty:8.2f}, mended {result.mended:.2f}"
            line += f" (gain {result.gain:.2f} ± {result.margin:.2f})"
        elif arguments.measure:
            line += f"  {measure(case, cache=arguments.cache).mean():8.2f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
