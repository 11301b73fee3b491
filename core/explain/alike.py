"""Actions that do the same, such as a move with and without an idle button, count as one."""

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.steps import Step


def alike_actions(domain: Domain, step: Step) -> list[list[int]]:
    """The groups of actions that do the same at this step."""
    return [list(group) for group in step.scene.facts.get("alike") or domain.alike]


def standing_for(domain: Domain, step: Step, action: int) -> int:
    """The action that stands for this one's group: the one taken, or else the group's first."""
    group = next((group for group in alike_actions(domain, step) if action in group), [action])
    return int(step.action if isinstance(step.action, int) and step.action in group else group[0])


def merged(domain: Domain, step: Step, scores: Array, shares: bool, temperature: float) -> Array:
    """Give each group's score to the action that stands for it, and rule the others out.

    A greedy agent goes by a group's best action, and a sampling one by their chances together.
    `shares` says that the scores are probabilities.
    """
    scores = scores.copy()
    for group in alike_actions(domain, step):
        own = scores[:, group]
        if not temperature:
            whole = own.max(axis=1)
        elif shares:
            whole = (own ** (1 / temperature)).sum(axis=1) ** temperature
        else:
            whole = temperature * np.logaddexp.reduce(own / temperature, axis=1)
        scores[:, group] = 0 if shares else -np.inf
        scores[:, standing_for(domain, step, group[0])] = whole
    return scores / scores.sum(axis=1, keepdims=True) if shares and temperature else scores
