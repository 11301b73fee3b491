"""The agents that come with butfor: a family's own, and an optimal one for any transition table."""

import hashlib
from collections.abc import Callable
from dataclasses import replace

from butfor.core.agents.agent import Agent
from butfor.core.arrays import Array
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.table import DISCOUNT, Problem, Table, action_values
from butfor.core.environments.world import World

SOLVED = "optimal"


def built_in_agents(simulator: Simulator) -> dict[str, Callable[[], Agent]]:
    """A function that makes each agent that fits, by name. The first is the default."""
    return simulator.observer.agents() or solved_agents(simulator.world)


def solved_agents(world: World) -> dict[str, Callable[[], Agent]]:
    model = world.own_rules
    return {SOLVED: lambda: solved_for(SOLVED, world, Table(model))} if model else {}


def solved_for(name: str, world: World, table: Table, discount: float = DISCOUNT) -> Agent:
    return solve(name, Problem(table, discount, world.kind_of_reward))


def table_agent(name: str, table: Array) -> Agent:
    """An agent that looks each observation up in a table whose last axis is the action."""
    return Agent(
        name,
        "values",
        lambda rows: table[tuple(rows.T.astype(int))],
        hashlib.sha256((table.round(6) + 0.0).tobytes()).hexdigest(),
        notes=("Solved by value iteration. Of tied actions, it takes the first.",),
    )


def solve(name: str, problem: Problem) -> Agent:
    values, seen = action_values(problem.table, problem.discount), problem.table.observations
    shape = (len(values),) if seen is None else seen.max(axis=0).astype(int) + 1
    return replace(table_agent(name, values.reshape(*shape, -1)), solved=problem)
