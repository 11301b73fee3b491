"""What a Stable-Baselines3 model, saved or live, remembers of its training."""

import base64
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from butfor.core.agents import pickles
from butfor.core.agents.files import open_archive
from butfor.core.arrays import Array

Observations = dict[str | None, Array]
"""A row for each of the training's environments, by the key of a Dict or else under None."""


@dataclass(frozen=True, eq=False)
class Training:
    algorithm: str
    num_timesteps: int
    gamma: float | None
    returns: tuple[float, ...]
    """Of the last episodes, at most 100, oldest first. The agent was exploring in them."""
    lengths: tuple[int, ...]
    started: Any = None
    """When `learn` was called. Files that agree on this are from one run."""
    last_seen: Observations = field(default_factory=dict)
    """The last observations, as the policy got them."""
    last_raw: Observations = field(default_factory=dict)
    """Off-policy only: the same before VecNormalize, or without one those of the step before."""
    normalized: bool | None = None
    """Whether the policy got normalised observations. None if the model does not tell."""


def saved_training(path: Path) -> Training | None:
    """From a zip, without loading its weights. None for a damaged one, or any other file."""
    with suppress(Exception), open_archive(path) as archive:  # damage can raise anything
        return training_of(json.loads(archive.read("data")), "")
    return None


def decoded(entry: Any) -> Any:
    """One of a zip's settings. The readable copy beside a pickle is abridged, so it is unused."""
    if isinstance(entry, dict) and ":serialized:" in entry:
        return pickles.as_plain(pickles.unpickle(base64.b64decode(entry[":serialized:"])))
    return entry


def training_of(settings: Mapping[str, Any], algorithm: str) -> Training:
    """`settings` are a zip's `data`, or a live model's attributes."""
    episodes = decoded(settings.get("ep_info_buffer")) or ()
    episodes = list(episodes.values() if isinstance(episodes, dict) else episodes)
    seen, raw = (by_key(decoded(settings.get(f"_last_{name}"))) for name in ("obs", "original_obs"))
    steps, gamma = int(decoded(settings.get("num_timesteps")) or 0), decoded(settings.get("gamma"))
    normalized = None
    if off_policy := "buffer_size" in settings:
        # Normalising changes every number, so one that is the same on both sides rules it out.
        if None in seen and None in raw:
            same = seen[None][:, -raw[None].shape[1] :] == raw[None]  # the newest frame of a stack
            if same.all() or (same & (raw[None] != 0)).any():
                normalized = False
            elif seen[None].shape != raw[None].shape:  # only VecNormalize sees single frames
                normalized = True
    elif "_last_original_obs" in settings and (seen or steps):
        normalized = bool(raw)  # It is set only behind VecNormalize, which may scale just rewards.
    if seen and all(map(_is_whole, seen.values())):
        normalized = False
    return Training(
        algorithm,
        steps,
        None if gamma is None else float(gamma),
        tuple(float(episode["r"]) for episode in episodes),
        tuple(int(episode["l"]) for episode in episodes),
        settings.get("start_time"),
        seen,
        raw if off_policy else {},
        normalized,
    )


def _is_whole(part: Array) -> bool:
    return bool(part.dtype.kind != "f" or (part.any() and (part == np.rint(part)).all()))


def by_key(batch: Any) -> Observations:
    parts = {} if batch is None else batch if isinstance(batch, dict) else {None: batch}
    return {key: np.array(part).reshape(len(part), -1) for key, part in parts.items()}
