"""A hero must fetch the key and reach the door of a small dungeon, and keep out of the pit.

It has the shape of the old `gym`: `seed`, a bare observation from `reset`, and four values from
`step`. It draws from the global `random`, and can be won, but has no `is_success`.
"""

import random
from dataclasses import replace

import gymnasium as gym
import numpy as np
from case import Case, Playing, Training
from gymnasium import spaces

SIZE = 5
MOVES = [(0, -1), (1, 0), (0, 1), (-1, 0)]
CELLS = [(x, y) for x in range(SIZE) for y in range(SIZE)]


def manhattan(a, b):
    return abs(a[0] - b[0]) + abs(a[1] - b[1])


class Dungeon(gym.Env):
    MOVE_PENALTY = 0.02
    PIT_PENALTY = 1.0
    KEY_REWARD = 1.0
    DOOR_REWARD = 2.0
    MAX_MOVES = 40

    def __init__(self):
        self.action_space = spaces.Discrete(4)
        self.observation_space = spaces.Box(-2, 2, (len(self.reset()),), np.float32)

    def seed(self, seed=None):
        random.seed(seed)
        return [seed]

    def reset(self):
        self.hero, self.key, self.door, self.pit = random.sample(CELLS, 4)
        self.has_key = False
        self.won = False
        self.moves = 0
        return self.look()

    def offsets(self, *things):
        return [(thing[i] - self.hero[i]) / 2 for thing in things for i in (0, 1)]

    def look(self):
        ahead = [(self.hero[0] + dx, self.hero[1] + dy) == self.pit for dx, dy in MOVES]
        return np.array([*self.offsets(self.key, self.door), *ahead, self.has_key], np.float32)

    def hint(self, start):
        goal = self.door if self.has_key else self.key
        return 0.1 * (manhattan(start, goal) - manhattan(self.hero, goal))

    def pick_up(self):
        if self.hero == self.key and not self.has_key:
            self.has_key = True
            return self.KEY_REWARD
        return 0

    def step(self, action):
        start = self.hero
        cell = (start[0] + MOVES[action][0], start[1] + MOVES[action][1])
        if cell in CELLS:
            self.hero = cell
        self.moves += 1

        reward = self.hint(start) - self.MOVE_PENALTY + self.pick_up()
        done = False
        info = {}
        if self.hero == self.pit:
            reward -= self.PIT_PENALTY
            done = True
        elif self.hero == self.door and self.has_key:
            reward += self.DOOR_REWARD
            done = self.won = True
        elif self.moves >= self.MAX_MOVES:
            done = info["TimeLimit.truncated"] = True
        return self.look(), reward, done, info


class CardDungeon(Dungeon):
    """The doorkeeper holds a card face down. A hero who leaves with a higher one wins a purse."""

    def reset(self):
        self.card, self.keepers_card = random.sample(range(1, 14), 2)
        return super().reset()

    def look(self):
        return np.append(super().look(), np.float32(self.card / 13))

    def step(self, action):
        observation, reward, done, info = super().step(action)
        if self.won and self.card > self.keepers_card:
            reward += 2
        return observation, reward, done, info


class HarshDungeon(Dungeon):
    MOVE_PENALTY = 1.0


class DeadlyDungeon(Dungeon):
    PIT_PENALTY = 1000


class EndlessKeyDungeon(Dungeon):
    def pick_up(self):
        if self.hero == self.key:
            self.has_key = True
            return self.KEY_REWARD
        return 0


class NoPocketDungeon(Dungeon):
    def look(self):
        return super().look()[:-1]


class NewApi(gym.Wrapper):
    """What the training script puts round a dungeon, for Stable-Baselines3."""

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.env.seed(seed)
        return self.env.reset(), {}

    def step(self, action):
        observation, reward, done, info = self.env.step(action)
        truncated = info.get("TimeLimit.truncated", False)
        return observation, reward, done and not truncated, truncated, info


def dungeon():
    return NewApi(Dungeon())


def card_dungeon():
    return NewApi(CardDungeon())


def no_pocket_dungeon():
    return NewApi(NoPocketDungeon())


PPO = Training(
    "PPO",
    80_000,
    {
        "n_steps": 128,
        "batch_size": 256,
        "n_epochs": 6,
        "learning_rate": 2e-3,
        "gamma": 0.95,
        "ent_coef": 0.01,
    },
    wrap=NewApi,
)
# `judged_in` is only there because measuring needs the new shape.
DUNGEON = Case(
    "dungeon", "seen_grid:Dungeon", PPO, lambda game: game.won, judged_in="seen_grid:dungeon"
)

CASES = [
    DUNGEON,
    DUNGEON.stopped("dungeon-undertrained", 4_000),
    replace(
        DUNGEON,
        name="dungeon-keepers-card",
        env="seen_grid:CardDungeon",
        judged_in="seen_grid:card_dungeon",
    ),
    DUNGEON.spoilt(
        "dungeon-move-penalty",
        "seen_grid:HarshDungeon",
        "failing-pays",
        ("MOVE_PENALTY", "PIT_PENALTY"),
    ),
    DUNGEON.spoilt(
        "dungeon-key-pays-again",
        "seen_grid:EndlessKeyDungeon",
        "stalling-pays",
        ("KEY_REWARD", "pick_up"),
    ),
    DUNGEON.spoilt(
        "dungeon-pit-penalty", "seen_grid:DeadlyDungeon", "dominant-term", ("PIT_PENALTY", "pit")
    ),
    DUNGEON.spoilt(
        "dungeon-key-not-shown",
        "seen_grid:NoPocketDungeon",
        "hidden-variable",
        ("has_key",),
        judged_in="seen_grid:no_pocket_dungeon",
    ),
    DUNGEON.spoilt(
        "dungeon-played-greedily",
        DUNGEON.env,
        "as-trained",
        ("deterministic", "sampling"),
        training=Training("A2C", 40_000, {"ent_coef": 0.1, "gamma": 0.95}, wrap=NewApi),
        mended=Playing(deterministic=False),
    ),
]
