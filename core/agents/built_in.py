"""The agents that come with butfor, and the environments that each of them fits."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from safetensors.numpy import load_file

from butfor.core.agents import camera
from butfor.core.agents.agent import Agent
from butfor.core.agents.loading import load_agent
from butfor.core.agents.value_iteration import DISCOUNT, action_values, solve, table_agent
from butfor.core.arrays import Array
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.table import Problem, Table
from butfor.core.environments.world import World
from butfor.core.environments.wrapped.observer import WrappedObserver
from butfor.core.families import blackjack
from butfor.core.families.highway.domain import MOVABLE
from butfor.core.families.highway.observer import KinematicsObserver
from butfor.core.families.highway.world import HighwayWorld
from butfor.core.families.taxi import rules as taxi
from butfor.resources import CAMERA, DRIVERS, FOLDER, RECKLESS, driver_files

SOLVED = "optimal"
_TRAINING_OPTIONS = ("lanes_count", "vehicles_count", "vehicles_density")


def built_in_agents(simulator: Simulator) -> dict[str, Callable[[], Agent]]:
    """A function that makes each agent that fits, by name. The first is the default."""
    observer, model = simulator.observer, simulator.world.own_rules
    if (
        isinstance(observer, WrappedObserver)
        and observer.world.wiring.keeps_places
        and observer.world.own_actions
    ):
        observer = observer.inner
    if isinstance(observer, KinematicsObserver) and _drivers_fit(observer):
        return {name: partial(_driver, name) for name in DRIVERS}
    if _camera_fits(simulator.world):
        return {CAMERA: partial(_driver, CAMERA)}
    named = simulator.world.kind_of_reward
    if isinstance(observer, blackjack.BlackjackObserver):
        table = Table(
            blackjack.transition_table(), np.array([*np.ndindex(*blackjack.SPACE)], float)
        )
        return {SOLVED: partial(solve, SOLVED, Problem(table, 1, named)), RECKLESS: _gambler}
    if not model:
        return {}
    problem = Problem(Table(model), DISCOUNT, named)
    if isinstance(observer, taxi.TaxiObserver):
        return {SOLVED: partial(solve, SOLVED, problem), RECKLESS: partial(_wall_blind, problem)}
    return {SOLVED: partial(solve, SOLVED, problem)}


def bundled_visits(simulator: Simulator, name: str) -> Array | None:
    """The observations that come with a driver, if this is the road that it was trained on."""
    base = simulator.world.base
    if (
        name not in (*DRIVERS, CAMERA)
        or not simulator.world.as_made
        or type(base).__name__ != "HighwayEnvFast"
    ):
        return None
    defaults = base.default_config()
    if any(base.config[key] != defaults[key] for key in _TRAINING_OPTIONS):
        return None
    path = FOLDER / driver_files(name)[1]
    if name == CAMERA:
        with np.load(path) as packed:
            return np.asarray(packed["observations"])
    usual = base.config["observation"] == defaults["observation"]
    return load_file(path)["observations"].astype(float) if usual else None


@cache
def blackjack_values() -> Array:
    """The optimal action values, by sum, dealer's card, usable ace and action."""
    return action_values(Table(blackjack.transition_table()), 1).reshape(*blackjack.SPACE, 2)


def _gambler() -> Agent:
    hits = np.indices(blackjack.SPACE)[blackjack.SUM] < 19
    agent = table_agent(RECKLESS, np.eye(2)[hits.astype(int)])
    return replace(agent, kind="choice", notes=("Hits below 19, whatever it faces.",))


def _wall_blind(problem: Problem) -> Agent:
    model = problem.table.model
    without_walls = {state: dict(moves) for state, moves in model.items()}
    for state, (row, column, *rest) in enumerate(np.ndindex(*taxi.GRID)):
        for action, beside in ((taxi.EAST, column + 1), (taxi.WEST, column - 1)):
            there = np.ravel_multi_index((row, beside, *rest), taxi.GRID, mode="clip")
            without_walls[state][action] = [(1.0, int(there), -1, False)]
    notes = ("Solved by value iteration, on a map that lacks the inner walls.",)
    return replace(solve(RECKLESS, replace(problem, table=Table(without_walls))), notes=notes)


def _driver(name: str) -> Agent:
    return replace(load_agent(FOLDER / driver_files(name)[0]), name=name)


def _camera_fits(world: World) -> bool:
    if not isinstance(world, HighwayWorld) or getattr(world.env.action_space, "n", 0) != 5:
        return False
    same_shape = world.env.observation_space.shape == camera.SHAPE
    return same_shape and camera.is_view(world.base.config["observation"])


def _drivers_fit(observer: KinematicsObserver) -> bool:
    settings = observer.table.settings
    usual = settings["columns"] == ["presence", *MOVABLE] and settings["rows"] == 5
    five_actions = getattr(observer.world.env.action_space, "n", 0) == 5
    scaled = observer.base.observation_type.normalize
    return bool(usual and five_actions and scaled and settings["relative"])
