"""An environment's own alternatives, in each frame that its wrappers show the agent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.alternatives import Alternatives, Contrast, Edits, alternatives_for
from butfor.core.environments.domain import Ghost
from butfor.core.environments.wrapped.domain import WrappedDomain, ago, earlier
from butfor.core.steps import Step


class WrappedAlternatives(Alternatives):
    """A frame that is partly hidden has no rules, and its features are changed one by one."""

    domain_type = WrappedDomain

    def __init__(self, domain: WrappedDomain, step: Step) -> None:
        super().__init__(domain, step)
        self._frames = [
            (
                frame.lag,
                frame.features,
                alternatives_for(domain.inner, domain.inner_step(frame, step)),
            )
            for frame in domain.frames
            if frame.named.all()
        ]
        self._now = next(((f, own) for lag, f, own in self._frames if not lag), None)
        self._ruled = {int(feature) for _, features, _ in self._frames for feature in features}

    @property
    def angles(self) -> dict[str, tuple[int, int]]:
        return {
            name + ago(lag): (int(features[cosine]), int(features[sine]))
            for lag, features, own in self._frames
            for name, (cosine, sine) in own.angles.items()
        }

    def made_possible(self, states: Array) -> Array:
        states = states.copy()
        for _, features, own in self._frames:
            states[:, features] = own.made_possible(states[:, features])
        return states

    def in_order(self, states: Array) -> Array:
        states = states.copy()
        for _, features, own in self._frames:
            states[:, features] = own.in_order(states[:, features])
        return states

    def edits(self, features: Sequence[int], visited: Array) -> Iterator[Edits]:
        for _, outer, own in self._frames:
            for one in own.edits(
                np.flatnonzero(np.isin(outer, features)).tolist(), visited[:, outer]
            ):
                states = np.tile(self.step.state, (len(one.states), 1))
                states[:, outer] = one.states
                yield Edits(tuple(outer[list(one.features)].tolist()), states, one.sizes)
        yield from super().edits([f for f in features if f not in self._ruled], visited)

    def possible(self, states: Array) -> Array:
        possible = super().possible(states)
        return possible & self._now[1].possible(states[:, self._now[0]]) if self._now else possible

    def differs(self, states: Array, actions: Array, usual: int) -> Array:
        if not self._now:
            return super().differs(states, actions, usual)
        return self._now[1].differs(states[:, self._now[0]], actions, usual)

    def quantities(self, state: Array) -> list[tuple[int, ...]]:
        return [
            tuple(outer[list(features)].tolist())
            for _, outer, own in self._frames
            for features in own.quantities(state[outer])
        ] + [features for features in super().quantities(state) if features[0] not in self._ruled]

    def contrast(self, features: tuple[int, ...], state: Array) -> Contrast | None:
        for lag, outer, own in self._frames:
            inner = tuple(np.flatnonzero(np.isin(outer, features)).tolist())
            if inner and (words := own.contrast(inner, state[outer])):
                return words._replace(subject=earlier(words.subject, lag))
        return None

    def ghosts(self, state: Array) -> list[Ghost]:
        regions = {region.name: region for region in self.step.scene.regions}
        ghosts = self._now[1].ghosts(state[self._now[0]]) if self._now else []
        return [
            replace(g, region=regions[g.region.name]) for g in ghosts if g.region.name in regions
        ]
