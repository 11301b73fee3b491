"""Decides which normalisation statistics belong to an agent, or that it needs none.

A file is used only if something shows that it belongs. If nothing does, the user is asked.
"""

import math
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from butfor.core.agents.agent import Agent
from butfor.core.agents.expected import Expected, Played
from butfor.core.agents.fitting import fit
from butfor.core.agents.history import Observations, Training, saved_training
from butfor.core.agents.normalization import (
    Statistics,
    named_statistics,
    read_statistics,
    with_statistics,
)
from butfor.core.agents.run_folder import statistics_beside, statistics_named_after, statistics_near
from butfor.core.agents.spec import A_FILE, AgentSpec, Undecided
from butfor.core.arrays import Array
from butfor.core.environments.spaces import row_bounds, width
from butfor.core.errors import ButforError

SAVED_BESIDE = (".zip", ".onnx")
"""Statistics are looked for near these files."""
_SAME, _ALIKE = 0.05, 0.3
"""How far a normalised observation may be from the one that the policy saw. See `_mismatch`."""
_MOST_TRIED, _TRIAL_STEPS, _GLANCE_STEPS = 4, 1000, 40
_MOST_COLUMNS, _FAR = 200, 8
_last_owners: list[tuple[object, dict[Path, object]]] = [(None, {})]
"""Kept while no file changes, because each checkpoint of a run asks the same question."""


def with_own_statistics(agent: Agent, path: Path | None, expected: Expected) -> Agent:
    """The agent with the statistics that it was trained with, if any. A live one has no `path`."""
    training, needed = agent.training, agent.trained_normalized
    if needed is False:
        return agent.with_notes(
            "It was trained without normalisation, so any statistics are unused."
        )
    for file in statistics_named_after(path) if path else ():  # spares reading a whole run's
        if training and _mismatch(named := read_statistics(file), training) < _SAME:
            origin = Path(os.path.relpath(file, Path(path or "").resolve().parent)).as_posix()
            return with_statistics(agent, replace(named, origin=origin))
    files = _files_near(path) if path else {}
    if path and (own := _own_statistics(path, training, files)):
        return with_statistics(agent, own)
    likely = statistics_beside(path) if path else []
    if training and training.last_raw and training.last_seen:
        likely = [file for file, one in files.items() if _mismatch(one, training) < _ALIKE]
    raw = _saw_raw_observations(agent, training, expected) if training else None
    if raw:
        return agent.with_notes(
            "Its last observation in training was raw, so it needs no statistics."
        )
    if not (needed or likely or raw is False):
        return agent.with_notes("No normalisation statistics of its own were found.")
    fitted = {}
    for file in dict.fromkeys([*likely, *files]):
        with suppress(ButforError):
            fitted[file] = with_statistics(agent, files[file])
    owners = _owners(files)
    unclaimed = {file: one for file, one in fitted.items() if file not in owners}
    if winner := _best_in_play(agent, list(unclaimed.values())[:_MOST_TRIED], expected):
        return winner
    sure = needed or raw is False
    question = "It was trained behind a normaliser" if sure else "It may have been normalised"
    question += ", and no statistics were shown to be its own. Which should it use?"
    answers = {f"Those in {files[f].origin}": str(f) for f in list(fitted)[:_MOST_TRIED]}
    choices = answers | {"A VecNormalize file": A_FILE, "None, as it saw raw observations": False}
    raise Undecided(question, {label: {"normalize": one} for label, one in choices.items()})


def statistics_for(spec: AgentSpec) -> Statistics | None:
    """Those that this agent would be opened with, as far as that can be told without opening it."""
    if named := spec.normalize or getattr(spec.source, "get_vec_normalize_env", lambda: None)():
        return named_statistics(named)
    path = Path(spec.source if isinstance(spec.source, str | os.PathLike) else "").expanduser()
    training = saved_training(path)
    if path.suffix.lower() not in SAVED_BESIDE or (training and training.normalized is False):
        return None
    return _own_statistics(path, training, _files_near(path))


def _own_statistics(
    path: Path, training: Training | None, files: dict[Path, Statistics]
) -> Statistics | None:
    """Those that are shown to be this agent's by the files alone."""
    if own := _own_file(path, training, files):
        return files[own]
    if training is None:
        return None
    owners = _owners(files)
    if same_run := [files[file] for file, run in owners.items() if run == training.started]:
        return min(same_run, key=lambda one: abs(one.steps - training.num_timesteps))
    # If it is known to need some, or was never trained here, one file in the usual place is it.
    beside = [file for file in statistics_beside(path) if file not in owners]
    alone = len({file.read_bytes() for file in beside}) == 1
    return (
        files[beside[0]] if alone and (training.normalized or not training.num_timesteps) else None
    )


def _files_near(agent: Path) -> dict[Path, Statistics]:
    found, usual = {}, statistics_named_after(agent) + statistics_beside(agent)
    for file in statistics_near(agent):
        with suppress(*[] if file in usual else [ButforError]):  # damage far away does not matter
            origin = os.path.relpath(file, agent.resolve().parent)
            found[file] = replace(read_statistics(file), origin=Path(origin).as_posix())
    return found


def _own_file(path: Path, training: Training | None, files: dict[Path, Statistics]) -> Path | None:
    """The one that was saved at the same moment as the agent, or else is named after it."""
    named = [file for file in statistics_named_after(path) if file in files]
    if training and training.last_seen:
        errors = {file: _mismatch(files[file], training) for file in [*named, *files]}
        if min(errors.values(), default=math.inf) < _SAME:
            return min(errors, key=errors.__getitem__)
        named = [file for file in named if not training.last_raw or errors[file] < _ALIKE]
    return named[0] if named else None


def _owners(files: dict[Path, Statistics]) -> dict[Path, object]:
    """For the files that belong to a model near them, when that model's training started."""
    folders = {folder for file in files for folder in file.parents[:2]}
    models = [model for folder in folders for model in folder.glob("*.zip") if model.is_file()]
    stamp = [(file, file.stat().st_mtime_ns) for file in (*files, *models)]
    known, owners = _last_owners[0]
    if stamp != known:
        owners = {}
        for model in models:
            if (training := saved_training(model)) and (file := _own_file(model, training, files)):
                owners[file] = training.started
        _last_owners[0] = stamp, owners
    return owners


def _mismatch(statistics: Statistics, training: Training) -> float:
    """How far these statistics are from turning a raw observation into the last that was seen.

    An off-policy model holds that raw observation. VecNormalize holds it too, but only if both were
    saved at one moment, so nothing but an exact match counts there.
    """

    def error(raw: Observations) -> float:
        errors, changes = [], [0.01]
        for key, part in raw.items():
            mean, variance = map(np.ravel, statistics.moments.get(key, (0, 1)))
            limit = statistics.clip if key in statistics.moments else math.inf
            scaled = ((part - mean) / np.sqrt(variance + statistics.epsilon)).clip(-limit, limit)
            seen = training.last_seen[key][:, -part.shape[1] :]  # the newest frame of a stack
            errors.append(abs(scaled - seen).max())
            changes.append(abs(part - seen).max())
        return float(max(errors) / min(1, max(changes)))

    found = [math.inf]
    for raw, weight in ((training.last_raw, 1), (statistics.last_raw, 1000)):
        with suppress(ValueError, KeyError):  # it is missing, or is of another shape
            found.append(weight * error(raw))
    return min(found)


def _best_in_play(plain: Agent, others: list[Agent], expected: Expected) -> Agent | None:
    """The one of the `others` that plays best, if it clearly beats the agent with no statistics."""
    if not (others and (without := _played(plain, expected, _TRIAL_STEPS))):
        return None
    gains = {}
    for other in others:
        pairs = zip(_played(other, expected, _TRIAL_STEPS), without, strict=False)
        gain = [ours.total - theirs.total for ours, theirs in pairs]
        if gain and np.mean(gain) > 2.5 * np.std(gain, ddof=1) / len(gain) ** 0.5:
            gains[other] = float(np.mean(gain))
    if not gains:
        return None
    best = max(gains, key=gains.__getitem__)
    said = (
        f"{best.notes[-1]} They were not saved with it, but raise its return by {gains[best]:.3g}."
    )
    return replace(best, warnings=(*best.warnings, said))


def _played(agent: Agent, expected: Expected, steps: int) -> list[Played]:
    with suppress(ButforError):  # Whatever failed will fail again, in plain view.
        return expected.trial(fit(agent, expected), steps) if expected.trial else []
    return []


def _saw_raw_observations(agent: Agent, training: Training, expected: Expected) -> bool | None:
    """Whether the last observation of its training looks like the environment's own, or None.

    It does not if it lies outside the bounds, or far from those met in a little play. It does
    if it lies among them, while hardly any of them would come near once normalised.
    """
    space: Any = expected.observation_space or agent.observation_space
    keys = list(space.spaces) if isinstance(space, spaces.Dict) else [None]
    seen, raw = training.last_seen, training.last_raw
    if set(keys) != set(seen):
        return None
    last = np.hstack([seen[key] for key in keys])
    known = np.hstack([raw[key] for key in keys]) if raw else last[:0]
    if not last.shape[1] == known.shape[1] == width(space) <= _MOST_COLUMNS:
        return None
    beyond = [abs(rows - rows.clip(*row_bounds(space))).max(initial=0) for rows in (last, known)]
    if raw and beyond[0] > 0.1 and not beyond[1]:
        return False
    if raw and abs(last - known).max() < 0.2 * abs(known).max():
        return None  # they look like two steps in a row, so spare the play
    if not (episodes := [one.observations for one in _played(agent, expected, _GLANCE_STEPS)]):
        return None
    fitted, others = np.vstack(episodes[::2]), np.vstack(episodes[1::2])
    usual = _strangeness(np.vstack([others, known]), fitted).max()
    strangeness = _strangeness(last, fitted)
    if strangeness.min() > _FAR * usual:
        return False
    every = np.vstack(episodes)
    scaled = (every - every.mean(axis=0)) / (every.std(axis=0) + 1e-8)
    telling = (_strangeness(scaled, fitted) > _FAR**3 * usual).mean() > 0.95
    return True if not raw and telling and strangeness.max() < _FAR * usual else None


def _strangeness(rows: Array, usual: Array) -> Array:
    """Mahalanobis distances from the usual rows. With squares, they see that cos² + sin² = 1."""
    real = (usual != np.rint(usual)).any(axis=0)  # a flag may be set seldom, and tells nothing
    rows, usual = (
        np.hstack([one[:, real], one[:, real] ** 2], dtype=float) for one in (rows, usual)
    )
    rows, usual = ((one - usual.mean(axis=0)) / (usual.std(axis=0) + 1e-8) for one in (rows, usual))
    spread = usual.T @ usual / len(usual) + 1e-12 * np.eye(usual.shape[1])
    distances: Array = np.sqrt((rows * np.linalg.solve(spread, rows.T).T).sum(axis=1))
    return distances
