"""Statistics that normalise observations, as VecNormalize does: reading and applying them."""

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from butfor.core.agents import pickles
from butfor.core.agents.agent import Agent
from butfor.core.agents.files import check_file
from butfor.core.agents.history import Observations, by_key
from butfor.core.arrays import Array
from butfor.core.environments.spaces import width
from butfor.core.errors import ButforError

_REMEDY = "Name the right file with --normalize."


@dataclass(frozen=True, eq=False)
class Statistics:
    moments: dict[str | None, tuple[Array, Array]]
    """The mean and variance by Dict key, or under None. Empty if only rewards are scaled."""
    clip: float
    epsilon: float
    origin: str
    """Words for where they are from. These go into recordings, so they hold no whole path."""
    steps: float = 0
    """How many observations they were gathered from."""
    last_raw: Observations = field(default_factory=dict)
    """The last of those, before they were normalised."""


def named_statistics(normalize: Any) -> Statistics:
    """From the path of a VecNormalize file, or from a live VecNormalize."""
    if isinstance(normalize, str | PathLike):
        return read_statistics(Path(normalize).expanduser())
    if not hasattr(normalize, "norm_obs"):
        raise ButforError("`normalize` takes a file, or False. Leave it out to look for one.")
    return _statistics(vars(normalize), vars, "the live VecNormalize")


def read_statistics(path: Path) -> Statistics:
    try:
        check_file(path)
        state = pickles.as_plain(pickles.unpickle(path.read_bytes()).state)
        return _statistics(state, lambda record: pickles.as_plain(record.state), path.name)
    except ButforError as error:
        raise ButforError(f"Its statistics, {path}: {error}") from error
    except Exception as error:  # A damaged pickle can raise anything.
        raise ButforError(
            f"{path} is damaged, or is not a file from VecNormalize.save. {_REMEDY}"
        ) from error


def _statistics(state: dict[str, Any], attributes: Any, origin: str) -> Statistics:
    """They are copied, because further training would change a live VecNormalize's."""
    saved = state["obs_rms"] if state["norm_obs"] else {}
    moments, steps = {}, 0
    for key, part in (saved if isinstance(saved, dict) else {None: saved}).items():
        if key is None or key in (state.get("norm_obs_keys") or saved):
            running = attributes(part)
            moments[key] = np.array(running["mean"]), np.array(running["var"])
            steps = running["count"]
    last = by_key(state["old_obs"]) if len(state.get("old_obs", ())) else {}
    clip, epsilon = float(state["clip_obs"]), float(state["epsilon"])
    return Statistics(moments, clip, epsilon, origin, float(steps), last)


def with_statistics(agent: Agent, statistics: Statistics) -> Agent:
    if agent.normalized:
        raise ButforError("The agent already normalises its observations. Leave out --normalize.")
    if not statistics.moments:
        note = f"Observations are not normalised: {statistics.origin} scales only rewards."
        return replace(agent, trained_normalized=False).with_notes(note)
    mean, scale, clip = _by_column(statistics, agent.observation_space)

    def normalize(rows: Array) -> Array:
        scaled: Array = (rows - mean) / scale
        np.minimum(scaled, clip, out=scaled)
        np.maximum(scaled, -clip, out=scaled)
        return scaled

    agent = agent.behind(normalize, normalized=True).changed_by(mean, scale, clip)
    return agent.with_notes(f"Observations are normalised with {statistics.origin}.")


def _by_column(statistics: Statistics, space: Space[Any] | None) -> Array:
    """Three rows: the mean, the scale and the clipping limit of every column."""
    moments = statistics.moments
    widths: dict[str | None, int]
    if isinstance(space, spaces.Dict) and None not in moments:
        widths = {key: width(part) for key, part in space.spaces.items()}
    else:
        widths = {None: next(iter(moments.values()))[0].size if space is None else width(space)}
    if any(part.size != widths.get(key) for key, pair in moments.items() for part in pair):
        raise ButforError(
            f"{statistics.origin} has statistics for {sum(m.size for m, _ in moments.values())} "
            f"numbers, which do not match the {sum(widths.values())} that the agent observes. "
            + _REMEDY
        )
    blocks = []
    for key, size in widths.items():
        block = np.tile([[0.0], [1.0], [np.inf]], size)
        if key in moments:
            mean, variance = (part.ravel() for part in moments[key])
            block[:2], block[2] = (mean, np.sqrt(variance + statistics.epsilon)), statistics.clip
        blocks.append(block)
    return np.hstack(blocks)
