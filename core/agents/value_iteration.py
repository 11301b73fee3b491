"""Optimal agents for environments whose transition table is known."""

import hashlib
from dataclasses import replace

from butfor.core.agents.agent import Agent
from butfor.core.arrays import Array
from butfor.core.environments.table import DISCOUNT as DISCOUNT
from butfor.core.environments.table import TIE as TIE
from butfor.core.environments.table import Problem
from butfor.core.environments.table import action_values as action_values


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
