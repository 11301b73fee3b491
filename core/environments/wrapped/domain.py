"""An environment's own features, as they reach the agent through its wrappers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain, MapAxes
from butfor.core.steps import Action, Region, Scene, Step

HIDDEN = -1


def ago(lag: int) -> str:
    """What follows a feature's name in an older frame."""
    return f", {lag} step{'s' * (lag > 1)} ago" if lag else ""


def earlier(subject: str, lag: int) -> str:
    """The subject of a fact about an older frame. A comma keeps two numbers apart."""
    return subject + (ago(lag) if subject[-1:].isdigit() else ago(lag)[1:])


class Frame:
    """One of the environment's own observations, within the agent's.

    `places` has the agent's column for each of the environment's, and `features` the agent's
    feature for each of the environment's. Either may be `HIDDEN`.
    """

    def __init__(self, saved: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        self.lag = int(saved["lag"])
        self.features, places = np.array(saved["features"], int), np.array(saved["places"], int)
        self.named, self._seen = self.features != HIDDEN, places != HIDDEN
        self._places = places[self._seen]
        self._scale, self._offset, self._low, self._high = np.array(saved["scaling"], float).T
        self._rescaled = (self._scale != 1) | (self._offset != 0)
        self._usual = np.array(settings["usual"], float)
        self._categories = settings.get("one_hot")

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
        pairs = zip(rows.T[:, :, None], self._categories or (), strict=True)
        return np.hstack(
            [v - start == np.arange(size) if size else v for v, (start, size) in pairs]
        )


@dataclass(frozen=True, eq=False)
class WrappedDomain(Domain):
    """Its features are `inner`'s, in real units, once for each frame; and any that wrappers add.

    Its settings are the `frames`, newest first; the `added` features, each with its column;
    the observation's `width`; a `usual` row of the environment's own; `action_scaling` if the
    actions are not its own; and for `one_hot` columns their first value and count.
    """

    kind = "wrapped"
    inner: Domain = field(kw_only=True)

    def __post_init__(self) -> None:
        vars(self).update(
            default_background=self.inner.default_background,
            rows_change_owner=self.inner.rows_change_owner,
            group_word="feature, over all frames" if self.across_frames else self.inner.group_word,
        )

    @cached_property
    def frames(self) -> list[Frame]:
        return [Frame(saved, self.settings) for saved in self.settings["frames"]]

    @property
    def across_frames(self) -> bool:
        """Whether each group is one feature in all of its frames."""
        return len(self.frames) > 1 and not self.inner.rows_change_owner

    @cached_property
    def present(self) -> Frame | None:
        """The frame that shows the world as it is now."""
        return next((frame for frame in self.frames if frame.lag == 0), None)

    @cached_property
    def _origins(self) -> dict[int, tuple[Frame, int]]:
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
        for feature, place in self.settings["added"]:
            states[:, feature] = observations[:, place]
        return states

    def observations(self, states: Array, like: Array) -> Array:
        rows = np.tile(like.astype(float), (len(states), 1))
        for frame in self.frames:
            before = frame.read(like[None])
            own = self.inner.observations(self.inner_states(frame, states), before[0])
            # Through the same conversions, so that a feature that is unchanged stays exact.
            frame.write(rows, own, self.inner.observations(self.inner.states(before), before[0]))
        for feature, place in self.settings["added"]:
            rows[:, place] = states[:, feature]
        return rows

    def inner_states(self, frame: Frame, states: Array) -> Array:
        usual = self.inner.states(np.array([self.settings["usual"]], float))
        return np.where(frame.named, states[:, frame.features], usual)

    def _inner_state(self, frame: Frame, state: Array) -> Array:
        return np.asarray(self.inner_states(frame, state[None])[0])

    def _inner_scene(self, frame: Frame, scene: Scene) -> Scene:
        regions = () if frame.lag else tuple(map(self._inner_region, scene.regions))
        return replace(scene, regions=regions, facts={} if frame.lag else scene.facts)

    def _inner_region(self, region: Region) -> Region:
        origins = [self._origins[feature] for feature in region.features]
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
        added = [feature for feature, _ in self.settings["added"]]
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
        if len(state) != len(self.features) or not (self.present and self.present.named.all()):
            return super().why_impossible(state)
        return self.inner.why_impossible(self._inner_state(self.present, state))

    def spellings(self, feature: int) -> dict[str, float]:
        return self.inner.spellings(self._origins[feature][1]) if feature in self._origins else {}

    def is_relative(self, feature: int) -> bool:
        return feature in self._origins and self.inner.is_relative(self._origins[feature][1])

    def name(self, feature: int, scene: Scene) -> str:
        if feature not in self._origins:
            return super().name(feature, scene)
        frame, own = self._origins[feature]
        return self.inner.name(own, self._inner_scene(frame, scene)) + ago(frame.lag)

    def fact(self, feature: int, state: Array, scene: Scene) -> tuple[str, str]:
        frame, own = self._origins.get(feature, (None, 0))
        if frame is None or not frame.named.all():
            return super().fact(feature, state, scene)
        if frame.lag and self._is_blank(frame, state):
            return earlier("the frame from", frame.lag), "blank, as the episode had not begun"
        subject, what = self.inner.fact(
            own, self._inner_state(frame, state), self._inner_scene(frame, scene)
        )
        return earlier(subject, frame.lag), what

    def _is_blank(self, frame: Frame, state: Array) -> bool:
        """A frame stack starts with zeros, which another wrapper may rescale."""
        own = frame.read(np.zeros((1, self.settings["width"])))
        blanks = self.inner.states(np.vstack([own, 0 * own]))
        real = self.inner.settings.get("grid")  # a state that is numbered 0 is like any other
        return not real and bool(
            np.isclose(blanks, self._inner_state(frame, state)).all(axis=1).any()
        )

    def aside(
        self, said: tuple[int, ...], all_said: tuple[int, ...], state: Array, scene: Scene
    ) -> str:
        if not (frame := self.present) or not frame.named.all() or said[0] not in frame.features:
            return ""
        own, all_own = (
            tuple(self._origins[f][1] for f in some if f in frame.features)
            for some in (said, all_said)
        )
        inner = self._inner_state(frame, state), self._inner_scene(frame, scene)
        return self.inner.aside(own, all_own, *inner)

    @property
    def _own_actions(self) -> bool:
        return "action_scaling" not in self.settings

    def verb_forms(self, action: Action | Array) -> tuple[str, ...]:
        """Of what reaches the environment, so that a rescaled torque is said in real units."""
        if self._own_actions:
            return self.inner.verb_forms(action)
        plain = tuple(
            f"{verb} {self.action_name(action)}" for verb in ("choose", "chose", "chosen")
        )
        if scaling := self.settings["action_scaling"]:
            scale, offset = np.array(scaling, float).T
            real = self.inner.verb_forms(np.ravel(action) * scale + offset)
            return plain if real[1].startswith("chose ") else (plain[0], *real[1:])
        if self.action_range is None and (words := self.actions[int(action)]) in self.inner.actions:  # type: ignore[arg-type]
            return self.inner.verb_forms(self.inner.actions.index(words))
        return plain

    def blocked(self, step: Step) -> str:
        if self._own_actions and (frame := self.present) and frame.named.all():
            return self.inner.blocked(self.inner_step(frame, step))
        return super().blocked(step)

    def carried_out(self, step: Step) -> str:
        if self._own_actions and (frame := self.present) and frame.named.all():
            return self.inner.carried_out(self.inner_step(frame, step))
        return super().carried_out(step)

    def effect(self, state: Array, action: Action) -> str:
        if self._own_actions and (frame := self.present) and frame.named.all():
            return self.inner.effect(self._inner_state(frame, state), action)
        return ""

    def meaning(self, said: tuple[int, ...], step: Step) -> str:
        frame = self.present
        if self._own_actions and frame and frame.named.all() and said[0] in frame.features:
            own = tuple(self._origins[f][1] for f in said if f in frame.features)
            return self.inner.meaning(own, self.inner_step(frame, step))
        return ""

    def setting(self, said: tuple[int, ...], step: Step) -> str:
        if self._own_actions and (frame := self.present) and frame.named.all():
            own = tuple(self._origins[f][1] for f in said if f in frame.features)
            return self.inner.setting(own, self.inner_step(frame, step))
        return ""

    def telling(self, features: tuple[int, ...], state: Array) -> tuple[int, ...]:
        """Of a feature's many frames, the newest and the oldest show how it was changing."""
        frames = [frame for frame in self.frames if set(features) & set(frame.features)]
        frames = frames[:1] + [frame for frame in frames[1:] if not self._is_blank(frame, state)]
        told = [feature for feature in features if feature not in self._origins]
        for frame in dict.fromkeys(frames[:1] + frames[-1:] * self.across_frames):
            own = tuple(np.flatnonzero(np.isin(frame.features, features)).tolist())
            told += self._outer(frame, self.inner.telling(own, self._inner_state(frame, state)))
        return tuple(told)

    def dragged(self, step: Step, state: Array, region: Region, x: float, y: float) -> Array | None:
        if not (frame := self.present) or not frame.named.all():
            return None
        own_step, own = self.inner_step(frame, step), self._inner_state(frame, state)
        moved = self.inner.dragged(own_step, own, self._inner_region(region), x, y)
        return None if moved is None else self._with(frame, state, moved)

    def nudged(self, step: Step, state: Array, region: Region, notches: int) -> Array:
        if not (frame := self.present) or not frame.named.all():
            return super().nudged(step, state, region, notches)
        own_step, own = self.inner_step(frame, step), self._inner_state(frame, state)
        moved = self.inner.nudged(own_step, own, self._inner_region(region), notches)
        return self._with(frame, state, moved)

    def maps(self, step: Step) -> dict[str, MapAxes]:
        if not (frame := self.present) or not frame.named.all():
            return super().maps(step)

        def outer(axis: Any) -> Any:
            return tuple((int(frame.features[own]), values) for own, values in axis)

        offered = self.inner.maps(self.inner_step(frame, step))
        return {name: MapAxes(outer(one.down), outer(one.across)) for name, one in offered.items()}
