"""Teaches the `camera` driver from `careful`, by DAgger (Ross, Gordon and Bagnell).

The pupil drives on what it sees. The teacher, who is given the cars' true positions and speeds,
says what each action was worth there. So the pupil also learns to recover from its own mistakes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from butfor.core.agents.loading import load_agent
from butfor.core.arrays import Array
from butfor.core.families.highway.camera_view import SHAPE
from butfor.core.families.highway.training.frames import frames
from butfor.core.families.highway.training.pupil import ACTIONS, Pupil
from butfor.core.families.highway.training.traffic import EPISODE_STEPS, Traffic
from butfor.resources import DRIVERS, FOLDER, driver_files

ROADS, BATCH, BATCHES_A_STEP, REMEMBERED_STEPS = 256, 128, 3, 48
CHECKPOINTS = 10
SELECTION_ROADS = 400


@dataclass(frozen=True)
class Imitation:
    steps: int = 600_000
    temperature: float = 0.1
    """The pupil copies a softmax of the teacher's Q-values, so near ties cost it little."""
    caution: float = 2.0
    """The weight of the value that its choice loses. Where it is unsure, it learns to play safe."""
    exploration: float = 0.03


class _Cameras:
    """Roads of `Traffic`, each with its stack of frames. A new stack starts black."""

    def __init__(self, roads: int, seed: int) -> None:
        self.traffic = Traffic(roads, seed)
        self.images = np.zeros((roads, *SHAPE), np.uint8)
        self.images[:, -1] = frames(self.traffic)

    def step(self, actions: Array) -> Array:
        """Says which roads crashed. Those that ended start again."""
        crashed, _ = self.traffic.step(actions)
        ended = crashed | (self.traffic.steps >= EPISODE_STEPS)
        self.traffic.reset(ended)
        self.images[:, :-1] = self.images[:, 1:]
        self.images[ended] = 0
        self.images[:, -1] = frames(self.traffic)
        return crashed


def train(
    training: Imitation, weights: Path, seed: int, progress: Callable[[int, str], None]
) -> None:
    """Train, keeping the best checkpoint so far in `weights`."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    teacher = load_agent(FOLDER / driver_files(DRIVERS[0])[0])
    cameras, pupil, random = _Cameras(ROADS, seed), Pupil(), np.random.default_rng(seed)
    # Its own speed shows only in how the stripes move. Being asked for it, it learns to look.
    speedometer = nn.Linear(pupil.road.out_features, 1)
    rounds = max(1, training.steps // ROADS)
    parameters = [*pupil.parameters(), *speedometer.parameters()]
    optimizer = torch.optim.AdamW(parameters, betas=(0.9, 0.98), fused=True)
    room = min(rounds, REMEMBERED_STEPS) * ROADS
    images = np.zeros((room, *SHAPE), np.uint8)
    labels = np.zeros((room, ACTIONS + 1), np.float32)
    best, summary = -np.inf, ""
    for done in range(1, rounds + 1):
        values = teacher.scores(cameras.traffic.observe())
        latest = (np.arange(ROADS) + (done - 1) * ROADS) % room
        images[latest] = cameras.images
        labels[latest, :-1] = values.max(axis=1, keepdims=True) - values
        labels[latest, -1] = (cameras.traffic.speed[:, 0] - 25) / 5
        actions, own = values.argmax(axis=1), random.random(ROADS) < min(0.7, 2 * done / rounds)
        actions[own] = pupil.act(cameras.images[own]) if own.any() else 0
        explores = random.random(ROADS) < training.exploration
        cameras.step(np.where(explores, random.integers(ACTIONS, size=ROADS), actions))

        optimizer.param_groups[0]["lr"] = 1.5e-3 * min(done / 30, 1.01 - done / rounds)
        for batch in random.integers(min(done * ROADS, room), size=(BATCHES_A_STEP, BATCH)):
            optimizer.zero_grad()
            features = pupil.features(torch.from_numpy(images[batch]))
            loss = _loss(training, pupil.logits(features), speedometer(features), labels[batch])
            torch.autograd.backward(loss)
            optimizer.step()
        if (rounds - done) % max(1, rounds // CHECKPOINTS) == 0:
            reward, crashes = _try_out(pupil, seed + 1)
            if reward > best:
                best, summary = reward, f"best: return {reward:.2f}, {crashes:.1%} crashes"
                pupil.save(weights)
        progress(done * ROADS, summary)


def _loss(training: Imitation, logits: Tensor, speed: Tensor, labels: Array) -> Tensor:
    regrets, true_speed = torch.from_numpy(labels[:, :-1]), torch.from_numpy(labels[:, -1:])
    copying = nn.functional.cross_entropy(logits, (-regrets / training.temperature).softmax(1))
    lost = (logits.softmax(1) * regrets).sum(1).mean()
    loss: Tensor = copying + training.caution * lost + nn.functional.mse_loss(speed, true_speed)
    return loss


def _try_out(pupil: Pupil, seed: int) -> tuple[float, float]:
    """The environment's own mean return, and the share of crashes, on roads not trained on."""
    cameras, total = _Cameras(SELECTION_ROADS, seed), 0.0
    driving = np.ones(SELECTION_ROADS, bool)
    for _ in range(EPISODE_STEPS):
        driving &= ~cameras.step(pupil.act(cameras.images))
        traffic = cameras.traffic
        rewards = (1 + 0.4 * traffic.speed_share() + 0.1 * traffic.lane_share()) / 1.5
        total += float(rewards @ driving)
    return total / SELECTION_ROADS, 1 - float(driving.mean())
