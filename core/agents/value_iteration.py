"""Optimal agents for environments whose transition table is known."""

import hashlib
from dataclasses import replace

import numpy as np

from butfor.core.agents.agent import Agent
from butfor.core.arrays import Array
from butfor.core.environments.table import Problem, Table

DISCOUNT = 0.99
TIE = 1e-9


def action_values(rules: Table, discount: float = DISCOUNT) -> Array:
    """States x actions. Values within `TIE` of the best equal it, so that all machines agree."""
    values = np.zeros(len(rules.model))
    while True:
        table = rules.backup(values, discount)
        previous, values = values, table.max(axis=1)
        if abs(values - previous).max() <= 1e-13 * max(1, abs(values).max()):
            return np.where(table >= values[:, None] - TIE, values[:, None], table)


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
