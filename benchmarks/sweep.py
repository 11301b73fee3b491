"""Sweeps beside Stable-Baselines3's own loop: `python benchmarks/sweep.py [PART...]`.

The loop plays `LOOP_EPISODES` episodes of each checkpoint, and its time is scaled up by the steps
played. Set that variable to 50 to run all of it.
"""

import os
import shutil
import sys
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import gymnasium as gym
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from verdicts import Figure, run_parts

import butfor
from butfor.sb3 import CheckCallback

CHECKPOINTS, EPISODES = 30, 50
LOOP_EPISODES = int(os.environ.get("LOOP_EPISODES", 2))


def trained(folder: Path) -> Path:
    """Set `CARTPOLE_RUN` to a folder, to keep the checkpoints for the next time."""
    run = Path(os.environ.get("CARTPOLE_RUN") or folder / "run")
    if not run.exists():
        model = PPO("MlpPolicy", make_vec_env("CartPole-v1", 8, seed=0), n_steps=128, seed=0)
        model.learn(2048 * CHECKPOINTS, CheckpointCallback(256, str(run)))
    return run


def swept(run: Path, episodes: int, jobs: int) -> tuple[float, float]:
    """The seconds that it takes, and the steps in its table."""
    began = time.perf_counter()
    found = butfor.evaluate(None, "CartPole-v1", episodes, vary={"agent": run}, jobs=jobs)
    found.text()
    seconds = time.perf_counter() - began
    return seconds, sum(sum(variant["returns"]) for variant in found.to_dict()["variants"])


def speed(folder: Path) -> Iterator[Figure]:
    run, loading, playing, played = trained(folder), 0.0, 0.0, 0
    swept(run, 1, 2)  # for the imports, in this process and the two jobs
    for file in run.glob("*.zip"):
        began = time.perf_counter()
        model = PPO.load(file, device="cpu")
        loaded = time.perf_counter()
        env = gym.make("CartPole-v1")
        lengths = evaluate_policy(
            model, env, LOOP_EPISODES, return_episode_rewards=True, warn=False
        )[1]
        loading, playing = loading + loaded - began, playing + time.perf_counter() - loaded
        played += sum(lengths)
    for jobs in 2, 1:
        seconds, steps = swept(run, EPISODES, jobs)
        loop = loading + playing * steps / played
        times = f"{seconds:.1f} s, and the loop {loop:.0f} s"
        print(f"{steps:,.0f} steps, {jobs} jobs: {times}: {loop / seconds:.1f} times as fast")
        if jobs == 2:
            yield (
                "30 checkpoints x 50 episodes on two cores, % of the loop's time",
                100 * seconds / loop,
                100 / 30,
            )


def growth(folder: Path) -> Iterator[Figure]:
    run, many = trained(folder), folder / "many"
    many.mkdir()
    for copy in range(10):
        for file in run.glob("*.zip"):
            shutil.copy(file, many / f"{copy}_{file.name}")
    swept(run, 1, 1)
    few, more = (swept(one, 5, 1)[0] for one in (run, many))
    yield "ten times the checkpoints, as a multiple of the time", more / few, 11
    peaks = []
    for one in run, many:
        tracemalloc.start()
        butfor.evaluate(
            None,
            "CartPole-v1",
            1,
            vary={"agent": one},
            jobs=1,
            env_options={"max_episode_steps": 50},
        )
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    yield "and the memory that they add, MB", peaks[1] - peaks[0], 5


def callback(_: Path) -> Iterator[Figure]:
    """The checks are timed within the run, as two runs differ by more than the target."""
    checks = CheckCallback()
    model = PPO("MlpPolicy", make_vec_env("CartPole-v1", 4, seed=0), seed=0)
    began = time.perf_counter()
    model.learn(60_000, checks)
    alone = time.perf_counter() - began - checks.seconds
    yield "training with CheckCallback, % slower", 100 * checks.seconds / alone, 10


if __name__ == "__main__":
    torch.set_num_threads(1)  # which is quickest for so small a network
    sys.exit(run_parts(__doc__, speed, growth, callback))
