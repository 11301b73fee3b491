"""Trains the bundled Highway drivers with Stable-Baselines3's DQN."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from safetensors.numpy import save_file
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

from butfor.core.arrays import Array
from butfor.core.families.highway.training.traffic import EPISODE_STEPS, LEFT, RIGHT, Traffic

ROADS = 64
CHECKPOINTS = 20
SELECTION_ROADS = 1000
# Raw inputs vary by only hundredths, so training centres and scales them. Saving undoes this.
GAIN = np.array([1, 1, 3, 16, 20] + [1, 6, 3, 12, 20] * 4, np.float32)
CENTRE = np.array([1, 1, 1 / 3, 0.31, 0] + [1, 0.15, 0, 0, 0] * 4, np.float32)


@dataclass(frozen=True)
class Training:
    steps: int
    discount: float
    crash_penalty: float
    reward_for_surviving: float
    reward_scale: float = 1
    """Scaling rewards down makes crashes count, because Huber loss plays down errors above 1."""


TRAININGS = {
    "careful": Training(
        steps=4_000_000, discount=0.92, crash_penalty=8, reward_for_surviving=0.3, reward_scale=0.08
    ),
    "reckless": Training(steps=400_000, discount=0.7, crash_penalty=0, reward_for_surviving=0),
}


class _Roads(VecEnv):
    """Presents `Traffic` as a vectorised environment, with the rewards that `Training` sets."""

    def __init__(self, training: Training, roads: int, seed: int) -> None:
        self.training, self.traffic = training, Traffic(roads, seed)
        super().__init__(roads, spaces.Box(-np.inf, np.inf, GAIN.shape), spaces.Discrete(5))

    def reset(self) -> Array:
        return self._observe()

    def step_async(self, actions: Array) -> None:
        self.actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        traffic, training = self.traffic, self.training
        crashed, unavailable = traffic.step(self.actions)
        reward = training.reward_for_surviving + 0.4 * traffic.speed_share()
        reward += 0.1 * traffic.lane_share()
        # Without these the agent weaves and presses dead buttons, which is tiresome to explain.
        reward -= 0.1 * unavailable + 0.03 * np.isin(self.actions, (LEFT, RIGHT))
        reward[crashed] = -training.crash_penalty
        ended = crashed | (traffic.steps >= EPISODE_STEPS)
        infos = [
            {"terminal_observation": last, "TimeLimit.truncated": not crash} if end else {}
            for last, end, crash in zip(self._observe(), ended, crashed, strict=True)
        ]
        traffic.reset(ended)
        return self._observe(), reward * training.reward_scale, ended, infos

    def _observe(self) -> Array:
        scaled: Array = (self.traffic.observe() - CENTRE) * GAIN
        return scaled

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * self.num_envs

    def _ignore(self, *args: Any, **kwargs: Any) -> Any:
        return [False] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = _ignore


def train(
    training: Training, weights: Path, seed: int, progress: Callable[[int, str], None]
) -> None:
    """Train, keeping the best checkpoint so far in `weights`."""
    torch.set_num_threads(1)
    model = DQN(
        "MlpPolicy",
        _Roads(training, ROADS, seed),
        policy_kwargs={"net_arch": [256, 256], "optimizer_kwargs": {"fused": True}},
        learning_rate=LinearSchedule(7e-4, 3e-5, 1),
        buffer_size=500_000,
        learning_starts=min(10_000, training.steps // 4),
        batch_size=256,
        gamma=training.discount,
        n_steps=2,
        train_freq=1,
        gradient_steps=2,
        target_update_interval=16_000,
        exploration_fraction=0.2,
        exploration_final_eps=0.02,
        seed=seed,
    )
    interval = max(1, training.steps // CHECKPOINTS // ROADS) * ROADS
    best, summary = -np.inf, ""

    def on_step(*_: object) -> bool:
        nonlocal best, summary
        if model.num_timesteps % interval == 0:
            reward, crashes = _try_out(model, training, seed + 1)
            if reward > best:
                best, summary = reward, f"best: reward {reward:.2f}, {crashes:.1%} crashes"
                _save(model, training, weights)
        progress(model.num_timesteps, summary)
        return True

    model.learn(training.steps, ConvertCallback(on_step))


def _try_out(model: DQN, training: Training, seed: int) -> tuple[float, float]:
    """Mean training reward per episode and share of crashes, on roads not trained on."""
    roads = _Roads(training, SELECTION_ROADS, seed)
    observations, total = roads.reset(), 0.0
    driving = np.ones(SELECTION_ROADS, bool)
    for _ in range(EPISODE_STEPS):
        actions = model.predict(observations, deterministic=True)[0]
        observations, rewards, _ended, infos = roads.step(actions)  # type: ignore[assignment]
        total += rewards[driving].sum()
        driving &= [info.get("TimeLimit.truncated", True) for info in infos]
    return total / SELECTION_ROADS / training.reward_scale, 1 - float(driving.mean())


def _save(model: DQN, training: Training, path: Path) -> None:
    layers = [layer for layer in model.q_net.q_net if isinstance(layer, torch.nn.Linear)]
    arrays = {}
    for index, layer in enumerate(layers):
        arrays[f"w{index}"] = layer.weight.detach().numpy().copy()
        arrays[f"b{index}"] = layer.bias.detach().numpy().copy()
    arrays["w0"] *= GAIN
    arrays["b0"] -= arrays["w0"] @ CENTRE
    for last in ("w2", "b2"):
        arrays[last] /= training.reward_scale
    save_file(arrays, path)
