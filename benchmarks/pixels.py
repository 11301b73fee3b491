"""Speed and size on Pong's raw screen, without the window.

Run `python benchmarks/pixels.py --agent pong.py:agent`, with the file in docs/agents.md. With no
agent it uses an untrained CnnPolicy behind the usual preprocessing. `--cpu` counts CPU time on one
thread, for a busy machine.
"""

import argparse
import itertools
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from butfor.core.environments.spec import spec_for
from butfor.core.explain.inquiry import Inquiry
from butfor.core.explain.questions import LIVE, Question
from butfor.core.present.answers import Answer, View
from butfor.core.recording.header import Header
from butfor.core.recording.recording import Recording
from butfor.core.rollout.playing import play
from butfor.core.rollout.request import Request
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.setup import prepare

PAUSES = 20


def request(agent: str | None, folder: Path) -> Request:
    if agent:
        return request_for(
            agent, spec_for("ALE/Pong-v5", {"repeat_action_probability": 0, "frameskip": 3})
        )
    from stable_baselines3 import PPO

    made = request_for(str(folder / "ppo.zip"), spec_for("ALE/Pong-v5", wrappers=["Atari"]))
    PPO("CnnPolicy", made.spec.start().world.env, n_steps=64, seed=0).save(folder / "ppo.zip")
    return made


def measure(arguments: argparse.Namespace, folder: Path) -> bool:
    clock = time.process_time if arguments.cpu else time.perf_counter
    asked = request(arguments.agent, folder)
    setup = prepare(asked, simulator := asked.spec.start())
    recording = Recording.scratch(path := folder / "pong.butfor", Header.of(setup), print)
    episodes = (play(setup, simulator, seed) for seed in itertools.count())
    began, count = clock(), arguments.steps
    for step in itertools.islice(filter(None, itertools.chain.from_iterable(episodes)), count):
        recording.append(step)
    a_step, first, settled = (clock() - began) / count, [], []
    for number in np.linspace(30, count - 1, PAUSES).astype(int).tolist():
        step, began, times = recording.step(number), clock(), []
        for explanation in Inquiry(setup, step, Question()).run(LIVE, check=False):
            answer = Answer(setup.domain, step, explanation, View())
            times += [clock() - began] if answer.headline else []
        first.append(times[0])
        settled.append(times[-1] if answer.settled else np.inf)
    recording.close()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    figures = [
        ("playing and recording a step, ms", 1e3 * a_step, 1e3 * setup.domain.step_seconds),
        ("first answer, median ms", 1e3 * np.median(first), 300),
        (f"first answer, slowest of {PAUSES}, ms", 1e3 * max(first), 300),
        (f"settled with its example, slowest of {PAUSES}, ms", 1e3 * max(settled), 3000),
        (f"peak memory after {count:,} steps, MB", megabytes, 1000),
        ("a recorded step, kB", path.stat().st_size / count / 1e3, 10),
    ]
    for name, value, target in figures:
        print(f"{name:50}{value:8.1f}   target {target:.0f}{'   MISSED' * bool(value > target)}")
    return all(value <= target for _, value, target in figures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agent")
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--cpu", action="store_true")
    given = parser.parse_args()
    if given.cpu:
        import torch

        torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1 if given.cpu else None):
        met = measure(given, Path(scratch))
    sys.exit(not met)
