"""Finds the models and the VecNormalize files that a training run left in its folders."""

import glob
import re
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from butfor.core.agents.formats import FORMATS, PICKLES
from butfor.core.errors import ButforError

_NAMES = ("vecnormalize", "vec_normalize", "vecnorm", "vec_norm", "vec_normalize_stats")
_MOST_SUBFOLDERS = 100
"""A folder with more is a home or a scratch folder, and not a run's."""


class Checkpoint(NamedTuple):
    path: Path
    steps: int | None
    """How long it had been trained, by the file or else by the last number in its name."""


def checkpoints_in(folder_or_glob: str | PathLike[str]) -> list[Checkpoint]:
    """The agents in a folder and its subfolders, or those that a pattern matches, earliest first.

    No weights are read, so a damaged file is listed too.
    """
    from butfor.core.agents.history import saved_training

    place = Path(folder_or_glob).expanduser()
    if place.is_dir():
        files = _agents_among([*place.glob("*"), *place.glob("*/*")])
    else:
        files = _agents_among(list(map(Path, glob.glob(str(place), recursive=True))))  # noqa: PTH207
    if not files:
        raise ButforError(f"There is no agent in {folder_or_glob}. Check the path.")
    found = []
    for file in files:
        training, numbers = saved_training(file), re.findall(r"(?<![v\d])\d+", file.stem)
        in_name = int(numbers[-1]) if numbers else None
        found.append(Checkpoint(file, training.num_timesteps if training else in_name))
    return sorted(found, key=lambda one: (one.steps is None, one.steps or 0, one.path))


def agents_in(folder: Path) -> list[Path]:
    """The folder's agents. The first is its final model, or else its best, or else its only one."""
    files = _agents_among(list(folder.iterdir()))
    if not files and (folder / "config.yml").is_file():  # the Zoo's, one below the models
        files = sorted(folder.resolve().parent.glob("*.zip"))
    final = [file for file in files if re.fullmatch(r".*-v\d+\.zip", file.name)]
    best = [file for file in files if file.name == "best_model.zip"]
    if len(found := final or best or files) == 1:
        return found + [file for file in files if file not in found]
    if found:
        raise ButforError(f"{folder} holds {len(found)} agents. Name one, such as {found[-1]}.")
    below = min((file.parent for file in folder.glob("*/*.zip")), default=None)
    hint = f"Did you mean {below}?" if below else "Name an agent's own folder or file."
    raise ButforError(f"There is no agent in the folder {folder}. {hint}")


def _agents_among(files: list[Path]) -> list[Path]:
    """The zips, or else the networks, or else the tables. Beside a network, a table is its log."""
    kinds = {file: FORMATS.get(file.suffix.lower(), "") for file in sorted(files) if file.is_file()}
    for wanted in ("sb3", ("networks", "code"), "tables"):
        found = [file for file, kind in kinds.items() if kind.startswith(wanted)]
        if found := [file for file in found if not _holds_statistics(file)]:
            return found
    return []


def statistics_named_after(agent: Path) -> list[Path]:
    """The VecNormalize files whose names say that they are this very agent's."""
    stem = agent.stem
    names = [f"{stem}/vecnormalize", *(f"{stem}{mark}{name}" for name in _NAMES for mark in "_.-")]
    names += [f"{name}_{stem}" for name in _NAMES]
    if checkpoint := re.fullmatch(r"(.*)_(\d+_steps)", stem):
        names.append(f"{checkpoint[1]}_vecnormalize_{checkpoint[2]}")
    return _existing(agent.parent, names)


def statistics_beside(agent: Path) -> list[Path]:
    """Those with a usual name in the agent's folder, or where the RL Zoo keeps them."""
    environment = re.sub(r"_\d+$", "", agent.resolve().parent.name)
    return _existing(agent.parent, [f"{environment}/vecnormalize", *_NAMES])


def _existing(folder: Path, names: list[str]) -> list[Path]:
    return [file.resolve() for name in names if (file := folder / f"{name}.pkl").is_file()]


def statistics_near(path: str | PathLike[str]) -> list[Path]:
    """Every VecNormalize file in the run's folder of this agent, the likeliest first.

    Callbacks write to folders of their own, so it looks two folders down from the agent's and
    from the folder above, and in the one above that.
    """
    agent = Path(path).expanduser().resolve()
    found = statistics_named_after(agent) + statistics_beside(agent)
    for folder, depth in zip(agent.parents, (2, 2, 0), strict=False):
        found += _statistics_in(folder, depth)
    return list(dict.fromkeys(found))


def _statistics_in(folder: Path, depth: int) -> list[Path]:
    with suppress(OSError):
        entries = sorted(folder.glob("[!.]*"))
        found = list(filter(_holds_statistics, entries))
        below = list(filter(Path.is_dir, entries)) if depth else []
        for one in below if len(below) <= _MOST_SUBFOLDERS else ():
            found += _statistics_in(one, depth - 1)
        return found
    return []


def _holds_statistics(file: Path) -> bool:
    """A pickle begins with the name of its class."""
    if not ((file.suffix in PICKLES or "norm" in file.name.lower()) and file.is_file()):
        return False
    with suppress(OSError), file.open("rb") as opened:
        start = opened.read(200)
        return start.startswith(b"\x80") and b"VecNormalize" in start
    return False
