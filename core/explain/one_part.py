"""Explaining one part of an action: the part's values stand in for the whole actions."""

from dataclasses import replace

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import ActionWords, Domain
from butfor.core.steps import Step


def part_scores(domain: Domain, part: int, scores: Array, *, shares: bool = False) -> Array:
    """For each value of the part, its best combination's score. `shares` are added up instead."""
    sizes = [len(one.values) for one in domain.parts]
    grid = np.moveaxis(scores.reshape(len(scores), *sizes), 1 + part, 1)
    by_value = grid.reshape(len(scores), sizes[part], scores.shape[1] // sizes[part])
    found: Array = by_value.sum(axis=2) if shares else by_value.max(axis=2)
    return found


def narrowed(domain: Domain, step: Step, part: int | None) -> tuple[Domain, Step]:
    """The domain and step as if the action were only this part. With no part, both unchanged."""
    if part is None or not domain.parts:
        return domain, step

    def of_part(row: Array | None, shares: bool = False) -> Array | None:
        return None if row is None else part_scores(domain, part, row[None], shares=shares)[0]

    words, sizes = domain.parts[part], [len(one.values) for one in domain.parts]
    actions = tuple(ActionWords(words.words(value)) for value in range(sizes[part]))
    return Domain(domain.title, domain.features, actions), replace(
        step,
        action=int(np.unravel_index(step.action, sizes)[part]),  # type: ignore[arg-type]
        scores=part_scores(domain, part, step.scores[None])[0],
        probabilities=of_part(step.probabilities, shares=True),
        unavailable=(),
        context=step.context._replace(mask=of_part(step.context.mask)),
        unmasked=of_part(step.unmasked),
    )
