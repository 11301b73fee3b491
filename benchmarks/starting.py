"""From the command to the window, play and an answer: `xvfb-run python benchmarks/starting.py`.

BUTFOR_AGENT names a CartPole agent to time; by default it is a fresh PPO of the RL Zoo's size.
"""

import compileall
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from verdicts import Figure, run_parts

ROUNDS = 5
# The real command, with a probe that notes each first sight and then presses Space.
PROBED = """
import sys, time
from butfor.commands import main
from butfor.gui import app
from butfor.gui.panels import stage

paint, seen = stage.Stage.paintEvent, {}

def paint_and_note(self, event):
    paint(self, event)
    shot = self.shot
    seen.setdefault("window" if not shot else "answer" if shot.answer else "play", time.time())
    if shot:
        pause = lambda: self.session.playback.set_playing(False)
        app.QTimer.singleShot(0, self.window().close if shot.answer else pause)

stage.Stage.paintEvent = paint_and_note
main(sys.argv[1:])
print(min(seen.values()), seen["play"], seen["answer"])
"""
SLOW = """
import time, gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

class Slow(CartPoleEnv):
    def step(self, action):
        time.sleep(0.5)
        return super().step(action)

def lean(observations):
    return (observations[..., 2] > 0).astype(int)

gymnasium.register("Slow-v0", Slow)
"""


def median_seconds(folder: Path, *arguments: str) -> list[float]:
    variables = os.environ | {"XDG_DATA_HOME": str(folder), "XDG_CONFIG_HOME": str(folder)}
    rounds = []
    for _ in range(ROUNDS):
        began = time.time()
        said = subprocess.check_output([sys.executable, "-c", PROBED, *arguments], env=variables)
        rounds.append([float(moment) - began for moment in said.split()])
    return np.median(rounds, axis=0).tolist()


def highway(folder: Path) -> Iterator[Figure]:
    window, playing, _ = median_seconds(folder, "highway")
    yield "window visible, s", window, 1.5
    yield "Highway playing, s", playing, 4


def own_agent(folder: Path) -> Iterator[Figure]:
    if not (agent := os.environ.get("BUTFOR_AGENT")):
        from stable_baselines3 import PPO

        PPO("MlpPolicy", "CartPole-v1", seed=0).save(agent := str(folder / "ppo.zip"))
    answer = median_seconds(folder, "CartPole-v1", "--agent", agent)[-1]
    yield "a Stable-Baselines3 zip, to its first explanation on screen, s", answer, 5


def slow_world(folder: Path) -> Iterator[Figure]:
    (file := folder / "slow.py").write_text(SLOW)
    window = median_seconds(folder, f"{file}:Slow-v0", "--agent", f"{file}:lean")[0]
    yield "window visible at 0.5 s a step, s", window, 2


if __name__ == "__main__":
    # As pip does. Where Python may write no bytecode, every start would compile the source again.
    for package in ("commands", "core", "gui"):
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    sys.exit(run_parts(__doc__, highway, own_agent, slow_world))
