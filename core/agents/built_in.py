"""The agents that come with butfor: a family's own, and an optimal one for any transition table."""

from collections.abc import Callable

from butfor.core.agents.agent import Agent
from butfor.core.agents.value_iteration import DISCOUNT, solve
from butfor.core.arrays import Array
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.table import Problem, Table
from butfor.core.environments.world import World

SOLVED = "optimal"


def built_in_agents(simulator: Simulator) -> dict[str, Callable[[], Agent]]:
    """A function that makes each agent that fits, by name. The first is the default."""
    return simulator.observer.agents() or solved_agents(simulator.world)


def bundled_visits(simulator: Simulator, name: str) -> Array | None:
    return simulator.observer.bundled_visits(name)


def solved_agents(world: World) -> dict[str, Callable[[], Agent]]:
    model = world.own_rules
    return {SOLVED: lambda: solved_for(SOLVED, world, Table(model))} if model else {}


def solved_for(name: str, world: World, table: Table, discount: float = DISCOUNT) -> Agent:
    return solve(name, Problem(table, discount, world.kind_of_reward))
