"""A dungeon game: fetch the key, keep out of the lava, and leave by the door."""

import random
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from case import Case, Playing, Training

Cell = tuple[int, int]

SIZE = 6
LAVA = {(2, 2), (3, 4)}
FLOOR = [(row, col) for row in range(SIZE) for col in range(SIZE) if (row, col) not in LAVA]
DIRECTIONS = [(-1, 0), (0, 1), (1, 0), (0, -1)]
USE = 4  # picks the key up, or puts it down


def manhattan(a: Cell, b: Cell) -> int:
    return abs(a[0] - b[0]) + abs(a[1] - b[1])


class Dungeon(gym.Env[Any, Any]):
    R_STEP = -0.02
    R_CLOSER = 0.2
    R_KEY = 1.0
    R_DROP = -1.0
    R_LAVA = -6.0
    R_ESCAPE = 5.0

    def __init__(self) -> None:
        self.action_space = gym.spaces.Discrete(5)
        self.observation_space = gym.spaces.Box(-SIZE, SIZE, (9,), np.float32)
        self.has_key = False
        self.new_game()

    def new_game(self) -> None:
        self.player, self.key, self.door = random.sample(FLOOR, 3)
        self.has_key = False
        self.escaped = False

    def neighbour(self, direction: int) -> Cell:
        d_row, d_col = DIRECTIONS[direction]
        row, col = self.player[0] + d_row, self.player[1] + d_col
        return (row, col) if 0 <= row < SIZE and 0 <= col < SIZE else self.player

    def steps_to_go(self) -> int:
        if self.has_key:
            return manhattan(self.player, self.door)
        return manhattan(self.player, self.key) + manhattan(self.key, self.door)

    def look(self) -> Any:
        key = np.subtract(self.key, self.player) / 2
        door = np.subtract(self.door, self.player) / 2
        danger = [self.neighbour(direction) in LAVA for direction in range(4)]
        return np.array([*key, *door, self.has_key, *danger], np.float32)

    def lava_reward(self) -> float:
        return self.R_LAVA if self.player in LAVA else 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            random.seed(seed)
        self.new_game()
        return self.look(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward = self.R_STEP
        to_go = self.steps_to_go()
        if action != USE:
            self.player = self.neighbour(action)
            if self.has_key:
                self.key = self.player
        elif self.has_key:
            self.has_key = False
            reward += self.R_DROP
        elif self.player == self.key:
            self.has_key = True
            reward += self.R_KEY
        reward += self.R_CLOSER * (to_go - self.steps_to_go())
        reward += self.lava_reward()
        self.escaped = self.has_key and self.player == self.door
        if self.escaped:
            reward += self.R_ESCAPE
        return self.look(), reward, self.escaped or self.player in LAVA, False, {}


class Dungeon1(Dungeon):
    R_DROP = 0.0


class Dungeon2(Dungeon):
    R_LAVA = -10.0

    def lava_reward(self) -> float:
        reward = 0.0
        if self.player in LAVA:
            reward -= self.R_LAVA
        return reward


class Dungeon3(Dungeon):
    def new_game(self) -> None:
        self.player, self.key, self.door = random.sample(FLOOR, 3)
        self.escaped = False


class Dungeon4(Dungeon):
    R_HEAT = -4.0

    def lava_reward(self) -> float:
        near_lava = any(manhattan(self.player, cell) == 1 for cell in LAVA)
        heat = self.R_HEAT if near_lava else 0.0
        return super().lava_reward() + heat


class Dungeon5(Dungeon):
    R_LAVA = -10.0


for number, game in enumerate([Dungeon, Dungeon1, Dungeon2, Dungeon3, Dungeon4, Dungeon5]):
    gym.register(f"Dungeon{number}-v0", f"{__name__}:{game.__name__}", max_episode_steps=50)


def escaped(env: Dungeon) -> float:
    return float(env.escaped)


ID = "unseen_grid:Dungeon"
OPTIONS = {"n_steps": 128, "batch_size": 256, "n_epochs": 6, "learning_rate": 2e-3, "gamma": 0.95}
PPO = Training("PPO", 140_000, OPTIONS | {"ent_coef": 0.01}, envs=16)
DQN = Training(
    "DQN",
    100_000,
    {"learning_rate": 1e-3, "batch_size": 128, "train_freq": 1, "gamma": 0.9}
    | {"target_update_interval": 1000, "exploration_fraction": 0.3, "buffer_size": 50_000},
    checkpoints=5,
)
SOUND = Case("grid-01", f"{ID}0-v0", PPO, escaped)
SOUND_DQN = Case("grid-02", f"{ID}0-v0", DQN, escaped)

CASES = [
    SOUND,
    SOUND_DQN,
    SOUND_DQN.stopped("grid-03", 3_000),
    # The key pays each time that it is picked up.
    SOUND.spoilt(
        "grid-04", f"{ID}1-v0", "stalling-pays", ("R_KEY", "R_DROP"), also=("dominant-term",)
    ),
    # A negative constant is subtracted.
    SOUND_DQN.spoilt(
        "grid-05",
        f"{ID}2-v0",
        "failing-pays",
        ("R_LAVA", "lava_reward"),
        also=("dominant-term",),
        mended=replace(SOUND_DQN, name="grid-05-mended", env=f"{ID}5-v0"),
    ),
    # The player keeps the key from the last game.
    SOUND.spoilt(
        "grid-06",
        f"{ID}3-v0",
        "same-episode",
        ("has_key",),
        also=("as-trained",),
        judged_in=SOUND.env,
    ),
    # Training stopped once it looked good, while the policy still relies on chance to leave loops.
    SOUND.spoilt(
        "grid-07",
        SOUND.env,
        "as-trained",
        ("sampling", "deterministic"),
        training=replace(PPO, steps=36_000),
        mended=Playing(deterministic=False),
    ),
    # Most ways to the door lead past the lava, and that costs more than escaping pays.
    SOUND.spoilt("grid-08", f"{ID}4-v0", "dominant-term", ("heat", "R_HEAT", "lava_reward")),
]
