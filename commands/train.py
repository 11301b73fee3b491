"""`butfor train highway`"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file
from tqdm import tqdm

from butfor.commands import arguments as shared
from butfor.commands.output import say
from butfor.core.errors import ButforError
from butfor.core.rollout.request import load_for
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.rollout import Rollout
from butfor.core.rollout.survey import PICTURES, survey
from butfor.resources import CAMERA, DRIVERS, driver_files

VISITED_STATES = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = "the only environment whose built-in agents need training"
    add("environment", type=str.lower, choices=["highway"], help=text)
    text = "which to train (default: %(default)s)"
    add("--agent", type=str.lower, choices=(*DRIVERS, CAMERA), default=DRIVERS[0], help=text)
    text = "train for N steps (default: as many as the built-in agent had)"
    add("--steps", type=shared.whole(1000), metavar="N", help=text)
    text = "the seed of the training (default: 0)"
    add("--seed", type=shared.whole(0), default=0, metavar="S", help=text)
    text = "where to write the agent (default: the current folder)"
    add("-o", "--output", type=Path, default=Path(), metavar="FOLDER", help=text)
    add("--force", action="store_true", help="replace the files if they exist")


def run(arguments: argparse.Namespace) -> None:
    weights, visited = (arguments.output / name for name in driver_files(arguments.agent))
    for path in (weights, visited):
        if path.exists() and not arguments.force:
            raise ButforError(f"{path} already exists. Choose another folder, or add --force.")
    training, train = _recipe(arguments.agent)
    arguments.output.mkdir(parents=True, exist_ok=True)
    training = replace(training, steps=arguments.steps or training.steps)
    with tqdm(total=training.steps, unit="step", unit_scale=True, mininterval=1) as bar:

        def show(steps: int, best: str) -> None:
            bar.set_postfix_str(best, refresh=False)
            bar.update(min(steps, training.steps) - bar.n)

        train(training, weights, arguments.seed, show)
    simulator = (request := request_for(weights, "highway")).spec.start()
    rollout, most = Rollout(simulator, load_for(simulator, request)), training.steps // 100
    if arguments.agent == CAMERA:
        np.savez_compressed(visited, observations=survey(rollout, min(PICTURES, most)))
    else:
        observations = survey(rollout, min(VISITED_STATES, most))
        save_file({"observations": observations.astype("float32")}, visited)
    say(f"Wrote {weights} and {visited}. Try: butfor highway --agent {weights}")


def _recipe(agent: str) -> tuple[Any, Callable[..., None]]:
    if agent == CAMERA:
        from butfor.core.families.highway.training import imitation

        return imitation.Imitation(), imitation.train
    try:
        from butfor.core.families.highway.training import dqn
    except ModuleNotFoundError as error:
        raise ButforError(
            f'Training needs {error.name}. In the checkout, run: pip install ".[train]"'
        ) from error
    return dqn.TRAININGS[agent], dqn.train
