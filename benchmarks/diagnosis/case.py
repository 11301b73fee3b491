"""One set-up of the diagnosis benchmark: a world, how its agent is trained, and what is wrong."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium as gym

KINDS = (
    "failing-pays",
    "stalling-pays",
    "dominant-term",
    "input-scale",
    "hidden-variable",
    "time-limit",
    "as-trained",
    "invalid-values",
    "same-episode",
)

Wrap = Callable[[gym.Env[Any, Any]], gym.Env[Any, Any]]


@dataclass(frozen=True)
class Training:
    """What the user's training script does. Files are named relative to the run folder."""

    algorithm: str  # a class of Stable-Baselines3
    steps: int
    options: Mapping[str, Any] = field(default_factory=dict)  # for its constructor
    envs: int = 8
    seed: int = 0
    wrap: Wrap | None = None  # wrappers that only the training script adds
    statistics: str = ""  # if given, train under VecNormalize and save it here
    checkpoints: int = 0  # how many to save, evenly spaced, as checkpoints/model_<n>_steps.zip
    final: str = "final.zip"


@dataclass(frozen=True)
class Playing:
    """A way to run an agent. The default is the user's: greedy, on the bare environment."""

    agent: str = ""  # another file than the case's own
    deterministic: bool = True
    statistics: str = ""
    wrap: Wrap | None = None


@dataclass(frozen=True)
class Case:
    name: str  # unique, since it names the run folder
    env: str  # "module:Id" or "module:function", with the module in this folder
    training: Training
    # The true performance, higher being better, of the episode that the unwrapped environment
    # has just finished. It must not depend on the reward, which may be the faulty part.
    score: Callable[[Any], float]
    kind: str = ""  # empty for a sound set-up
    # A right diagnosis blames at least one of these: attributes, functions, reward terms, files,
    # keys of a Dict observation, or "observation[i]" for an entry of a flat one.
    names: tuple[str, ...] = ()
    mended: Case | Playing | None = None
    agent: str = "final.zip"  # the file in the run folder that the user hands over
    also: tuple[str, ...] = ()  # other kinds that the mistake brings about, so no false alarms
    judged_in: str = ""  # where to measure `score`, if `env` itself would flatter the agent

    def __post_init__(self) -> None:
        if unknown := {self.kind, *self.also} - {"", *KINDS}:
            raise ValueError(f"{self.name}: no such kind as {sorted(unknown)}")
        if bool(self.kind) != (self.mended is not None):
            raise ValueError(f"{self.name}: give both `kind` and `mended`, or neither")

    def spoilt(
        self, name: str, env: str, kind: str, names: tuple[str, ...], **changes: Any
    ) -> Case:
        """This case with one mistake planted. Unless told otherwise, this case is its remedy."""
        changes.setdefault("mended", self)
        return replace(self, name=name, env=env, kind=kind, names=names, **changes)

    def stopped(self, name: str, steps: int) -> Case:
        """This case with its training cut short."""
        return replace(self, name=name, training=replace(self.training, steps=steps))
