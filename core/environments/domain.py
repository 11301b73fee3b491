"""What an environment's numbers mean: features, actions, words and places on the frame.

A domain is plain data and pure functions. Recordings store it, and replay needs nothing else.
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.attribution.wording import listed
from butfor.core.environments.action_parts import Part
from butfor.core.environments.facts import Measure, amount
from butfor.core.steps import Action, Box, Region, Scene, Step

_OFF_CIRCLE = 0.1  # about the gap between a cosine's listed values
_LONGEST_MARK = 4
Verbs = tuple[str, ...]
"""An action after "did not", after "it" and, if that differs, after "it would have"."""


@dataclass(frozen=True)
class ActionWords:
    name: str
    """As on a button: "Lane left"."""
    symbol: str = ""
    """One character for the timeline; by default an initial that no other action has."""
    verbs: Verbs = ()
    """Only for an action that is not among its domain's `verbs`."""


@dataclass(frozen=True)
class Ghost:
    """Where a region would be, or which card it would show, in another state."""

    region: Region
    box: Box
    face: str = ""
    shapes: tuple[tuple[complex, ...], ...] = ()
    """Polygons to draw in place of a copy of the region. A point is x + yj, in pixels."""
    stays: bool = False
    """Whether the thing stays where it is, and the shapes are only arrows for its motion."""
    solid: tuple[tuple[complex, ...], ...] = ()
    """Arrows for its real motion, to set beside the imagined one."""


class Effect(NamedTuple):
    """What an action, or more of one continuous action, was measured to do to a feature."""

    action: int
    feature: int
    way: int
    """1 raises it, -1 lowers it, and 0 leaves it alone though other actions do not."""


class OwnView(NamedTuple):
    """A step as the environment itself knows it, with no wrapper in between."""

    domain: "Domain"
    step: Step
    places: list[int]
    """The agent's feature for each of the environment's."""


@dataclass(frozen=True, eq=False)
class Domain:
    """A family's subclass is a dataclass too. Recordings store and check its fields by their types.

    Give each new field a default, so that older recordings still open.
    """

    kind: ClassVar[str] = "generic"
    """Recordings know the class by this name."""
    default_background: ClassVar[str] = "uniform"
    group_word: ClassVar[str] = "group"
    rows_change_owner: ClassVar[bool] = False
    """Whether a feature can describe one thing at this step and another at the next."""
    facts_mix_features: ClassVar[bool] = False
    """Whether a feature's fact can depend on the values of others."""
    verbs: ClassVar[Mapping[str, Verbs]] = {}
    """By an action's name. They are not stored, so old recordings get today's words."""
    motors: ClassVar[Mapping[str, tuple[str, str]]] = {}
    """If each action turns a joint: its name, and the ways of a negative and a positive push."""

    title: str
    features: tuple[Feature, ...]
    actions: tuple[ActionWords, ...]
    """For continuous actions, one for each dimension."""
    action_range: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    groups: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    step_seconds: float = 0.5
    """How long a step lasts on screen at normal speed."""
    _: KW_ONLY
    parts: tuple[Part, ...] = ()
    """If an action has several parts, they are here, and `actions` are their combinations."""
    alike: tuple[tuple[int, ...], ...] = ()
    """Groups of actions that always do the same."""
    grid: tuple[int, ...] = ()
    """If several features are packed into one Discrete observation, the size of each."""
    never_met: tuple[int, ...] = ()
    """Discrete observations at which the agent never acts."""
    circles: tuple[tuple[int, int], ...] = ()
    """The cosine and the sine of each angle."""
    numbered: tuple[str, ...] = ()
    """What the observation space calls the features, such as `observation[9]`."""
    effects: tuple[Effect, ...] = ()
    surveyed: int = 0
    """How many states it was made from, where a recording does not keep them all."""

    def own_view(self, step: Step, of_actions: bool) -> OwnView:
        """With `of_actions`, it must also be right about the step's action."""
        return OwnView(self, step, list(range(len(self.features))))

    def own_feature(self, feature: int) -> int | None:
        """Which of the environment's own features this is. None for one that a wrapper adds."""
        return feature

    def states(self, observations: Array) -> Array:
        """Observation rows as rows of feature values."""
        if grid := self.grid:
            return np.stack(np.unravel_index(observations[:, 0].astype(int), grid), 1).astype(float)
        return observations

    def observations(self, states: Array, like: Array) -> Array:
        """The reverse of `states`. Columns that are not features are copied from `like`."""
        if grid := self.grid:
            cells: Array = np.ravel_multi_index(tuple(states.T.astype(int)), grid)
            return cells[:, None].astype(float)
        return states

    def background(self, observations: Array) -> Array:
        """Visited observations as replacement values."""
        return self.states(observations)

    def absent(self, step: Step) -> tuple[int, ...]:
        """The features of things that are missing at this step, such as an empty row's."""
        return ()

    def clipped(self, state: Array) -> tuple[int, ...]:
        return ()

    def possible(self, states: Array, step: Step) -> Array:
        """Which of these states the agent could really meet in place of the step's."""
        possible = np.ones(len(states), bool)
        for cosine, sine in self.circles:
            possible &= abs(np.hypot(states[:, cosine], states[:, sine]) - 1) < _OFF_CIRCLE
        return possible & ~self._never_met(states)

    def _never_met(self, states: Array) -> Array:
        """Which of the states can never need a decision, according to the transition table."""
        if not self.never_met:
            return np.zeros(len(states), bool)
        return np.isin(self.observations(states, states[0])[:, 0], self.never_met)

    def why_impossible(self, state: Array) -> str:
        """What is wrong with a typed state, or nothing."""
        if len(state) != len(self.features):
            names = ", ".join(feature.name for feature in self.features)
            return f"it has {len(state)} values, and needs {len(self.features)} ({names})"
        for feature, value in zip(self.features, state, strict=True):
            if not feature.continuous and value not in feature.values:
                low, high = min(feature.values), max(feature.values)
                allowed = f"a whole number from {low:g} to {high:g}"
                if len(feature.values) != high - low + 1 or low % 1:
                    allowed = "one of " + ", ".join(f"{listed:g}" for listed in feature.values[:20])
                return f"{feature.name} is {allowed}, not {value:g}"
        return "the agent never has to act there" if self._never_met(state[None])[0] else ""

    def spellings(self, feature: int) -> dict[str, float]:
        """Other things that people type for a feature's values, in lower case."""
        return {}

    def name(self, feature: int, scene: Scene) -> str:
        return self.features[feature].name

    def is_relative(self, feature: int) -> bool:
        """Whether the feature is a difference from the agent's own value."""
        return False

    def fact(self, feature: int, state: Array, scene: Scene) -> tuple[str, str]:
        """A subject and what is true of it: ("car B", "18 m ahead")."""
        for cosine, sine in self.circles:
            if feature in (cosine, sine):
                degrees = round(np.degrees(np.arctan2(state[sine], state[cosine])))
                return self.angle_name(cosine), f"{degrees}°"
        about, value = self.features[feature], float(state[feature])
        text = about.text(value)
        if f"{value:.3g}" in text and "e-" in f"{value:.3g}":
            tiny = abs(value) < 1e-3 * np.ptp(about.values)
            text = "almost 0" if tiny else "-" * (value < 0) + amount(value, about.unit)
        return about.name, text

    def angle_name(self, cosine: int) -> str:
        name = self.features[cosine].name
        stem = name.removesuffix("cosine").removesuffix("angle ") if name.endswith("cosine") else ""
        taken = any(feature.name == f"{stem}angle" for feature in self.features)
        return f"{stem}angle" + " by its cosine" * taken

    def bound_measure(self, feature: int, value: float) -> Measure | None:
        """A bound on a feature as a size and a way, if that is plainer than the bare number."""
        return None

    def role(self, scene: Scene) -> str:
        """What the agent is in the picture, after "The agent": "drives the taxi"."""
        return f"is the program that chooses each action in {self.title}"

    def telling(self, features: tuple[int, ...], state: Array) -> tuple[int, ...]:
        """The features of a group that are worth mentioning in a sentence."""
        return features

    def ghosts(self, step: Step, state: Array) -> list[Ghost]:
        """How the step's frame would differ in another state."""
        return []

    def dragged(self, step: Step, state: Array, region: Region, x: float, y: float) -> Array | None:
        """`state` with one of the step's regions moved to a pixel, if it can be moved."""
        return None

    def nudged(self, step: Step, state: Array, region: Region, notches: int) -> Array:
        """`state` with a region's main feature moved along its values, as by a mouse wheel."""
        feature, moved = region.features[0], state.copy()
        values = np.array(self.features[feature].values)
        moved[feature] = values[(abs(values - state[feature]).argmin() + notches) % len(values)]
        return moved

    def symbol(self, action: int) -> str:
        """A short mark that no other action has."""
        return self._symbols[action]

    @cached_property
    def _symbols(self) -> list[str]:
        for place in (-1, 0):
            words = [(action.name.split() or ["?"])[place] for action in self.actions]
            marks = [
                action.symbol or (word[0].upper() if word[0].isalpha() else word)
                for action, word in zip(self.actions, words, strict=True)
            ]
            if len(set(marks)) == len(marks) and max(map(len, marks), default=0) <= _LONGEST_MARK:
                return marks
        return [str(number) for number in range(len(self.actions))]

    def editable(self, step: Step) -> tuple[int, ...]:
        return tuple(range(len(self.features)))

    def maps(self, step: Step) -> dict[str, "MapAxes"]:
        """The policy maps on offer, by name."""
        count = len(self.features)
        axes = [(feature, self.features[feature].values[:40]) for feature in range(min(count, 8))]
        if count == 1:
            return {self.features[0].name: MapAxes((), tuple(axes))}
        return {
            f"{self.features[down[0]].name} and {self.features[across[0]].name}": MapAxes(
                (self._upward(*down),), (across,)
            )
            for position, down in enumerate(axes)
            for across in axes[position + 1 :]
        }

    def _upward(self, feature: int, values: tuple[float, ...]) -> tuple[int, tuple[float, ...]]:
        """A measured quantity grows upward. Listed values, such as a grid's rows, read downward."""
        return feature, values[::-1] if self.features[feature].continuous else values

    def every_state_map(self, down: tuple[int, ...], across: tuple[int, ...]) -> "MapAxes":
        return MapAxes(
            tuple((feature, self.features[feature].values) for feature in down),
            tuple((feature, self.features[feature].values) for feature in across),
        )

    def action_name(self, action: Action | Array) -> str:
        if self.action_range is None:
            return self.actions[int(action)].name  # type: ignore[arg-type]
        pairs = zip(self.dimension_names("Action"), np.ravel(action), strict=True)
        return ", ".join(f"{name} {value:+.2f}" for name, value in pairs)

    def dimension_names(self, lone: str) -> list[str]:
        """A lone unnamed one loses its number, which would run into its value."""
        names = [one.name for one in self.actions]
        return [lone] if names == ["Action 0"] else names

    def do(self, action: Action | Array) -> str:
        """After "did not" or "tried to": "slow down"."""
        return self.verb_forms(action)[0]

    def did(self, action: Action | Array) -> str:
        return self.verb_forms(action)[1]

    def done(self, action: Action | Array) -> str:
        return self.verb_forms(action)[-1]

    def verb_forms(self, action: Action | Array) -> Verbs:
        if self.action_range is None:
            own = self.actions[int(action)]  # type: ignore[arg-type]
            plain = f"choose {own.name}", f"chose {own.name}", f"chosen {own.name}"
            return own.verbs or self.verbs.get(own.name, plain)
        pairs = zip(self.dimension_names("the action"), np.ravel(action), strict=True)
        plain = ("set " + listed(f"{name} to {value:+.2f}" for name, value in pairs),) * 3
        return (plain[0], effort) if (effort := self.effort(np.ravel(action))) else plain

    def effort(self, action: Array) -> str:
        """A continuous action, in words that can follow both "it" and "it would have"."""
        return ""


@dataclass(frozen=True)
class MapAxes:
    """The features, each with its values, that vary down and across a map; outermost first."""

    down: tuple[tuple[int, tuple[float, ...]], ...]
    across: tuple[tuple[int, tuple[float, ...]], ...]
