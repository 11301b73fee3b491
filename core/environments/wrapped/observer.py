"""Keeps an environment's names, units, regions and edits behind its wrappers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.environments.description import Description
from butfor.core.environments.domain import ActionWords, Domain
from butfor.core.environments.making.wiring import Wiring
from butfor.core.environments.observer import Observer
from butfor.core.environments.plain.observer import PlainObserver
from butfor.core.environments.world import World
from butfor.core.environments.wrapped.domain import HIDDEN, Frame, Placement, WrappedDomain, ago
from butfor.core.environments.wrapping import is_stock, layers
from butfor.core.steps import Scene

_CLOCKS = {"TimeFeatureWrapper": "time left", "TimeAwareObservation": "time"}
_NO_BOUND = float(np.finfo(np.float32).max)  # JSON has no infinity


def bare(world: World) -> World:
    """The same running world, as an agent would meet it with no wrappers in between."""
    import gymnasium

    def env(_: World) -> Any:
        shown: Any = gymnasium.Wrapper(world.env)
        shown.observation_space = world.base.observation_space
        if world.base.action_space.shape is not None:  # a Tuple or a Dict has no names to keep
            shown.action_space = world.base.action_space
        return shown

    differences = {
        "env": property(env),
        "wiring": property(lambda _: Wiring()),
        "observation": property(lambda _: world.raw, lambda _, row: setattr(world, "raw", row)),
        "_width": property(lambda _: len(world.wiring.usual)),
    }
    view: Any = object.__new__(type(f"Bare{type(world).__name__}", (type(world),), differences))
    view.__dict__ = vars(world)
    return cast(World, view)


def describes_wrapped(world: World, description: Description | None) -> bool:
    """Whether a description is of the numbers that the wrappers give, and not of those within.

    Where it could be either, it is of those within, as long as each of them keeps its place.
    """
    if description is None:
        return False
    if description.actions and not (world.own_actions or world.wiring.actions):
        return True
    return len(description.features) == len(world.wiring.sources) and not world.wiring.keeps_places


class WrappedObserver(Observer):
    domain_type = WrappedDomain

    def __init__(self, world: World, inner: Observer) -> None:
        """`inner` is the observer of `bare(world)`."""
        super().__init__(world)
        self.inner, self.doubts = inner, inner.doubts
        self._usual = np.array(world.wiring.usual)

    @classmethod
    def handles(cls, world: World) -> bool:
        return bool(world.wiring.sources)

    def domain(self, visited: Array) -> WrappedDomain:
        rows = np.tile(self._usual, (len(visited), 1))
        for placed in reversed(self._frames):  # each column from the newest frame that has it
            read = Frame(placed, self.world.wiring.usual, self._one_hot).read(visited)
            rows = read if self._one_hot else np.where(_seen(placed), read, rows)
        inner, wiring = self.inner.domain(rows), self.world.wiring
        unnamed = PlainObserver(self.world, Description()).domain(visited)
        # Where features are not simply columns, they can be read only from a whole frame.
        by_column = not self._one_hot and np.array_equal(inner.states(rows), rows)
        frames = [placed for placed in self._frames if by_column or _seen(placed).all()]
        entries = []  # each feature's column, frame and position in that frame
        for number, placed in enumerate(frames):
            places = placed.places if by_column else [min(placed.places)] * len(inner.features)
            entries += [(place, number, own) for own, place in enumerate(places) if place != HIDDEN]
        taken = {place for placed in frames for place in placed.places}
        others = [place for place in range(visited.shape[1]) if place not in taken]
        entries += [(place, HIDDEN, position) for position, place in enumerate(others)]
        outer = [[HIDDEN] * len(inner.features) for _ in frames]
        features, added = list[Feature](), []
        for feature, (place, number, own) in enumerate(sorted(entries)):
            if number == HIDDEN:
                added.append((feature, place))
                name = self._clock_name(own, len(others)) or unnamed.features[place].name
                features.append(_renamed(unnamed.features[place], name))
            else:
                outer[number][own], known = feature, inner.features[own]
                features.append(_renamed(known, known.name + ago(frames[number].lag)))
        domain = WrappedDomain(
            inner.title,
            tuple(features),
            self._actions(inner) or unnamed.actions,
            unnamed.action_range,
            step_seconds=inner.step_seconds * wiring.repeats,
            parts=inner.parts if self.world.own_actions else unnamed.parts,
            numbered=tuple(feature.name for feature in unnamed.features) if by_column else (),
            inner=inner,
            placements=tuple(
                replace(one, features=tuple(outer[n])) for n, one in enumerate(frames)
            ),
            added=tuple(added),
            width=len(wiring.sources),
            usual=wiring.usual,
            one_hot=self._one_hot,
            action_scaling=None if self.world.own_actions else wiring.action_scaling,
        )
        return replace(domain, groups=_groups(domain))

    def agents(self) -> dict[str, Callable[[], Any]]:
        fits = self.world.wiring.keeps_places and self.world.own_actions
        return self.inner.agents() if fits else {}

    def _actions(self, inner: Domain) -> tuple[ActionWords, ...]:
        """The agent's actions by the names of those that reach the environment, if known."""
        wiring = self.world.wiring
        if wiring.action_values:
            return tuple(ActionWords(inner.action_name(one)) for one in wiring.action_values)
        sent = range(len(inner.actions)) if wiring.same_actions else wiring.actions
        return tuple(inner.actions[action] for action in sent)

    @cached_property
    def _frames(self) -> list[Placement]:
        """Each frame's placement, as yet without its features. The newest is first."""
        wiring, sources, width = self.world.wiring, self.world.wiring.sources, len(self._usual)
        frames = []
        for lag in sorted({source.lag for source in sources if source}):
            found = sorted((s, place) for place, s in enumerate(sources) if s and s.lag == lag)
            places = [HIDDEN] * (len(sources) if wiring.one_hot else width)
            for source, place in found:
                places[source.column] = place
            scaling = np.clip([source[2:] for source, _ in found], -_NO_BOUND, _NO_BOUND)
            frames.append(Placement(lag, tuple(places), tuple(map(tuple, scaling.tolist()))))
        return frames

    @cached_property
    def _one_hot(self) -> tuple[tuple[int, int], ...]:
        from butfor.core.environments import spaces  # replay must not load Gymnasium

        leaves = spaces.leaves(self.world.base.observation_space)
        return tuple(
            (int(low), int(high - low + 1)) if "Discrete" in type(leaf).__name__ else (0, 0)
            for _, leaf in (leaves if self.world.wiring.one_hot else ())
            for low, high in spaces.row_bounds(leaf).T
        )

    def _clock_name(self, position: int, count: int) -> str:
        """The name of one of `count` added numbers, if they are a well-known wrapper's clock."""
        clocks = [type(one).__name__ for one in layers(self.world.env) if is_stock(one, *_CLOCKS)]
        if len(clocks) != 1 or count not in (1, len(self._frames)):
            return ""
        return _CLOCKS[clocks[0]] + ago(count - 1 - position)

    @cached_property
    def _layout(self) -> WrappedDomain:
        """The domain with made-up ranges, which is enough to tell where each feature is."""
        return self.domain(self.world.observation[None])

    def follow(self) -> None:
        self.inner.follow()

    def scene(self) -> Scene:
        return self._layout.outer_scene(self.inner.scene())

    def motion(self, frames: int) -> Iterator[Scene]:
        return map(self._layout.outer_scene, self.inner.motion(frames))

    def put(self, domain: Domain, state: Array) -> bool:
        assert isinstance(domain, WrappedDomain)
        world, frame = self.world, domain.present
        edited = state != domain.states(world.observation[None])[0]
        if frame is None or any(edited[feature] for feature, _ in domain.added):
            return not edited.any()
        rows = domain.observations(state[None], world.observation)
        if (moved := frame.named & edited[frame.features]).any():
            before = world.raw[None]
            own = np.where(moved, state[frame.features], domain.inner.states(before)[0])
            if not self.inner.put(domain.inner, own):
                return False
            frame.write(rows, world.raw[None], before)
        world.edit(rows[0])
        return True

    def stage(self, domain: Domain, state: Array) -> bool:
        assert isinstance(domain, WrappedDomain)
        frame = domain.whole
        return bool(frame and self.inner.stage(domain.inner, state[frame.features]))


def _seen(placed: Placement) -> Array:
    return np.array([place != HIDDEN for place in placed.places])


def _renamed(feature: Feature, name: str) -> Feature:
    return Feature(name, feature.values, feature.unit, feature.words, continuous=feature.continuous)


def _groups(domain: WrappedDomain) -> dict[str, tuple[int, ...]]:
    inner = domain.inner
    by_feature = {feature.name: (own,) for own, feature in enumerate(inner.features)}
    groups = {
        name: tuple(int(f.features[own]) for f in domain.frames for own in members if f.named[own])
        for name, members in (by_feature if domain.across_frames else inner.groups).items()
    }
    return {name: members for name, members in groups.items() if len(members) > 1}
