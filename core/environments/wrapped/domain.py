"""An environment's own features, as they reach the agent through its wrappers."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain, MapAxes, OwnView
from butfor.core.environments.facts import Measure, PastFact
from butfor.core.steps import Region, Scene, Step

HIDDEN = -1


def ago(lag: int) -> str:
    """What follows a feature's name in an older frame."""
    return f", {lag} step{'s' * (lag > 1)} ago" if lag else ""


def earlier(subject: str, lag: int) -> str:
    """The subject of a fact about an older frame. A comma keeps two numbers apart."""
    return subject + (ago(lag) if subject[-1:].isdigit() else ago(lag)[1:])


@dataclass(frozen=True)
class Placement:
    """Where one of the environment's own observations lies within the agent's."""

    lag: int
    places: tuple[int, ...]
    """The agent's column for each of the environment's, or `HIDDEN`."""
    scaling: tuple[tuple[float, float, float, float], ...]
    """The scale, offset, least and greatest value of each column that is not hidden."""
    features: tuple[int, ...] = ()
    """The agent's feature for each of the environment's, or `HIDDEN`."""


class Frame:
    """Reads and writes the observation at one placement."""

    def __init__(
        self, placed: Placement, usual: Sequence[float], one_hot: Sequence[tuple[int, int]]
    ) -> None:
        self.lag = placed.lag
        self.features, places = np.array(placed.features, int), np.array(placed.places, int)
        self.named, self._seen = self.features != HIDDEN, places != HIDDEN
        self._places = places[self._seen]
        self._scale, self._offset, self._low, self._high = np.reshape(placed.scaling, (-1, 4)).T
        self._rescaled = (self._scale != 1) | (self._offset != 0)
        self._usual, self._categories = np.array(usual, float), one_hot

    def read(self, observations: Array) -> Array:
        """The environment's own rows. Hidden columns have some usual value."""
        seen = observations[:, self._places]
        if self._categories:
            return self._decoded(seen)
        values = (seen - self._offset) / self._scale
        # Undo the rounding errors of rescaling, so that 0 and 1 come back as 0 and 1.
        error = 1e-6 * (abs(seen) + abs(self._offset)) / abs(self._scale) * self._rescaled
        rows = np.tile(self._usual, (len(seen), 1))
        rows[:, self._seen] = np.where(abs(values - values.round()) < error, values.round(), values)
        return rows

    def write(self, observations: Array, rows: Array, before: Array) -> None:
        """Put into `observations` whatever differs between `rows` and the row `before`."""
        if self._categories:
            observations[:, self._places] = self._encoded(rows)
            return
        values = np.clip(rows[:, self._seen] * self._scale + self._offset, self._low, self._high)
        changed = (rows != before)[:, self._seen]
        observations[:, self._places] = np.where(changed, values, observations[:, self._places])

    def _decoded(self, encoded: Array) -> Array:
        starts, sizes = np.array(self._categories, int).T
        parts = np.split(encoded, np.cumsum(np.maximum(sizes, 1))[:-1], axis=1)
        pairs = zip(parts, sizes, strict=True)
        columns = [part.argmax(axis=1) if size else part[:, 0] for part, size in pairs]
        return np.asarray(np.column_stack(columns) + starts, float)

    def _encoded(self, rows: Array) -> Array:
        pairs = zip(rows.T[:, :, None], self._categories, strict=True)
        return np.hstack(
            [v - start == np.arange(size) if size else v for v, (start, size) in pairs]
        )


@dataclass(frozen=True, eq=False)
class WrappedDomain(Domain):
    """Its features are `inner`'s, in real units, once for each frame; and any that wrappers add."""

    kind = "wrapped"
    _: KW_ONLY
    inner: Domain
    placements: tuple[Placement, ...] = ()
    """The newest comes first."""
    added: tuple[tuple[int, int], ...] = ()
    """Each feature that a wrapper adds, and its column."""
    width: int = 0
    usual: tuple[float, ...] = ()
    """One of the environment's own observations."""
    one_hot: tuple[tuple[int, int], ...] = ()
    """If the columns are one-hot: the first value of each of the environment's, and its count."""
    action_scaling: tuple[tuple[float, float], ...] | None = None
    """None for the environment's own actions. For rescaled ones, each scale and offset."""

    def __post_init__(self) -> None:
        inner = self.inner
        vars(self).update(
            default_background=inner.default_background,
            rows_change_owner=inner.rows_change_owner,
            facts_mix_features=inner.facts_mix_features,
            group_word="feature, over all frames" if self.across_frames else inner.group_word,
            verbs=inner.verbs,
            motors=inner.motors if self.action_scaling is None else {},
        )

    @cached_property
    def frames(self) -> list[Frame]:
        return [Frame(placed, self.usual, self.one_hot) for placed in self.placements]

    @property
    def across_frames(self) -> bool:
        """Whether each group is one feature in all of its frames."""
        return len(self.frames) > 1 and not self.inner.rows_change_owner

    @cached_property
    def present(self) -> Frame | None:
        """The frame that shows the world as it is now."""
        return next((frame for frame in self.frames if frame.lag == 0), None)

    @property
    def whole(self) -> Frame | None:
        """The present frame, if the agent sees all of it. Only then do its family's rules hold."""
        return self.present if self.present and self.present.named.all() else None

    def own_view(self, step: Step, of_actions: bool) -> OwnView:
        if not (frame := self.whole) or (of_actions and self.action_scaling is not None):
            return super().own_view(step, of_actions)
        return OwnView(self.inner, self.inner_step(frame, step), frame.features.tolist())

    def own_feature(self, feature: int) -> int | None:
        return self.origins[feature][1] if feature in self.origins else None

    @cached_property
    def origins(self) -> dict[int, tuple[Frame, int]]:
        """The frame and the inner feature of each feature that has them."""
        return {
            feature: (frame, own)
            for frame in self.frames
            for own, feature in enumerate(frame.features.tolist())
            if feature != HIDDEN
        }

    def states(self, observations: Array) -> Array:
        return self._gathered(observations, self.inner.states)

    def background(self, observations: Array) -> Array:
        return self._gathered(observations, self.inner.background)

    def _gathered(self, observations: Array, convert: Any) -> Array:
        states = np.empty((len(observations), len(self.features)))
        for frame in self.frames:
            own = convert(frame.read(observations))
            states[:, frame.features[frame.named]] = own[:, frame.named]
        for feature, place in self.added:
            states[:, feature] = observations[:, place]
        return states

    def observations(self, states: Array, like: Array) -> Array:
        rows = np.tile(like.astype(float), (len(states), 1))
        for frame in self.frames:
            before = frame.read(like[None])
            own = self.inner.observations(self.inner_states(frame, states), before[0])
            # Through the same conversions, so that a feature that is unchanged stays exact.
            frame.write(rows, own, self.inner.observations(self.inner.states(before), before[0]))
        for feature, place in self.added:
            rows[:, place] = states[:, feature]
        return rows

    def inner_states(self, frame: Frame, states: Array) -> Array:
        usual = self.inner.states(np.array([self.usual], float))
        return np.where(frame.named, states[:, frame.features], usual)

    def _inner_state(self, frame: Frame, state: Array) -> Array:
        return np.asarray(self.inner_states(frame, state[None])[0])

    def _inner_scene(self, frame: Frame, scene: Scene) -> Scene:
        regions = () if frame.lag else tuple(map(self._inner_region, scene.regions))
        return replace(scene, regions=regions, facts={} if frame.lag else scene.facts)

    def _inner_region(self, region: Region) -> Region:
        origins = [self.origins[feature] for feature in region.features]
        return replace(region, features=tuple(own for frame, own in origins if not frame.lag))

    def inner_step(self, frame: Frame, step: Step) -> Step:
        return replace(
            step,
            observation=frame.read(step.observation[None])[0],
            state=self._inner_state(frame, step.state),
            scene=self._inner_scene(frame, step.scene),
        )

    def _outer(self, frame: Frame, features: Any) -> tuple[int, ...]:
        return tuple(int(frame.features[own]) for own in features if frame.named[own])

    def _with(self, frame: Frame, state: Array, own: Array) -> Array:
        state = state.copy()
        state[frame.features[frame.named]] = own[frame.named]
        return state

    def outer_scene(self, scene: Scene) -> Scene:
        """An inner scene, with its regions pointing at this domain's features."""
        frames = [self.present] if self.rows_change_owner else self.frames
        regions = []
        for region in scene.regions:
            features = tuple(f for one in frames if one for f in self._outer(one, region.features))
            # What the environment hides cannot be called unseen if nothing was traced.
            if features or (self.frames and not region.features):
                colour = features[0] if features and not self.rows_change_owner else region.colour
                regions.append(replace(region, features=features, colour=colour))
        return replace(scene, regions=tuple(regions))

    def absent(self, step: Step) -> tuple[int, ...]:
        each = ((frame, self.inner.absent(self.inner_step(frame, step))) for frame in self.frames)
        return tuple(sorted(f for frame, own in each for f in self._outer(frame, own)))

    def clipped(self, state: Array) -> tuple[int, ...]:
        each = ((one, self.inner.clipped(self._inner_state(one, state))) for one in self.frames)
        return tuple(f for frame, own in each for f in self._outer(frame, own))

    def editable(self, step: Step) -> tuple[int, ...]:
        each = ((one, self.inner.editable(self.inner_step(one, step))) for one in self.frames)
        added = [feature for feature, _ in self.added]
        return tuple(sorted([*added, *(f for one, own in each for f in self._outer(one, own))]))

    def possible(self, states: Array, step: Step) -> Array:
        possible = np.ones(len(states), bool)
        for frame in self.frames:
            own = self.inner_step(frame, step)
            theirs = self.inner_states(frame, states)
            if frame.lag and self._is_blank(frame, step.state):  # the episode had not begun
                possible &= (theirs == own.state).all(axis=1)
            elif frame.named.all():
                possible &= self.inner.possible(theirs, own)
        return possible

    def why_impossible(self, state: Array) -> str:
        if len(state) != len(self.features) or not self.whole:
            return super().why_impossible(state)
        return self.inner.why_impossible(self._inner_state(self.whole, state))

    def spellings(self, feature: int) -> dict[str, float]:
        return self.inner.spellings(self.origins[feature][1]) if feature in self.origins else {}

    def is_relative(self, feature: int) -> bool:
        return feature in self.origins and self.inner.is_relative(self.origins[feature][1])

    def name(self, feature: int, scene: Scene) -> str:
        if feature not in self.origins:
            return super().name(feature, scene)
        frame, own = self.origins[feature]
        return self.inner.name(own, self._inner_scene(frame, scene)) + ago(frame.lag)

    def fact(self, feature: int, state: Array, scene: Scene) -> tuple[str, str]:
        frame, own = self.origins.get(feature, (None, 0))
        if frame is None or not frame.named.all():
            plain = super().fact(feature, state, scene)
            return PastFact(*plain) if frame and frame.lag else plain
        if frame.lag and self._is_blank(frame, state):
            return PastFact(
                earlier("the frame from", frame.lag), "blank, as the episode had not begun"
            )
        subject, what = self.inner.fact(
            own, self._inner_state(frame, state), self._inner_scene(frame, scene)
        )
        return PastFact(earlier(subject, frame.lag), what) if frame.lag else (subject, what)

    def _is_blank(self, frame: Frame, state: Array) -> bool:
        """A frame stack starts with zeros, which another wrapper may rescale."""
        own = frame.read(np.zeros((1, self.width)))
        blanks = self.inner.states(np.vstack([own, 0 * own]))
        real = self.inner.grid  # a state that is numbered 0 is like any other
        return not real and bool(
            np.isclose(blanks, self._inner_state(frame, state)).all(axis=1).any()
        )

    def bound_measure(self, feature: int, value: float) -> Measure | None:
        frame, own = self.origins.get(feature, (None, 0))
        return self.inner.bound_measure(own, value) if frame and not frame.lag else None

    def role(self, scene: Scene) -> str:
        return self.inner.role(scene)

    def effort(self, action: Array) -> str:
        """Of what reaches the environment, so that a rescaled torque is said in real units."""
        if self.action_scaling is None:
            return self.inner.effort(action)
        scale, offset = np.reshape(self.action_scaling, (-1, 2)).T
        return self.inner.effort(action * scale + offset) if self.action_scaling else ""

    def telling(self, features: tuple[int, ...], state: Array) -> tuple[int, ...]:
        """Of a feature's many frames, the newest and the oldest show how it was changing."""
        frames = [frame for frame in self.frames if set(features) & set(frame.features)]
        frames = frames[:1] + [frame for frame in frames[1:] if not self._is_blank(frame, state)]
        told = [feature for feature in features if feature not in self.origins]
        for frame in dict.fromkeys(frames[:1] + frames[-1:] * self.across_frames):
            own = tuple(np.flatnonzero(np.isin(frame.features, features)).tolist())
            told += self._outer(frame, self.inner.telling(own, self._inner_state(frame, state)))
        return tuple(told)

    def dragged(self, step: Step, state: Array, region: Region, x: float, y: float) -> Array | None:
        if not (frame := self.whole):
            return None
        own_step, own = self.inner_step(frame, step), self._inner_state(frame, state)
        moved = self.inner.dragged(own_step, own, self._inner_region(region), x, y)
        return None if moved is None else self._with(frame, state, moved)

    def nudged(self, step: Step, state: Array, region: Region, notches: int) -> Array:
        if not (frame := self.whole):
            return super().nudged(step, state, region, notches)
        own_step, own = self.inner_step(frame, step), self._inner_state(frame, state)
        moved = self.inner.nudged(own_step, own, self._inner_region(region), notches)
        return self._with(frame, state, moved)

    def maps(self, step: Step) -> dict[str, MapAxes]:
        if not (frame := self.whole):
            return super().maps(step)

        def outer(axis: Any) -> Any:
            return tuple((int(frame.features[own]), values) for own, values in axis)

        offered = self.inner.maps(self.inner_step(frame, step))
        return {name: MapAxes(outer(one.down), outer(one.across)) for name, one in offered.items()}
