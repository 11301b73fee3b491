"""What an environment's numbers mean: features, actions, words and places on the frame.

A domain is plain data and pure functions. Recordings store it, and replay needs nothing else.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.environments.action_parts import Part
from butfor.core.families.classic.effects import EFFECTS, MOMENTS
from butfor.core.families.classic.words import Verbs, Vocabulary, amount, vocabulary_for
from butfor.core.steps import Action, Box, Region, Scene, Step

_OFF_CIRCLE = 0.1  # about the gap between a cosine's listed values
_LONGEST_MARK = 4


@dataclass(frozen=True)
class ActionWords:
    name: str
    """As on a button: "Lane left"."""
    symbol: str = ""
    """One character for the timeline; by default an initial that no other action has."""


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


@dataclass(frozen=True, eq=False)
class Domain:
    kind: ClassVar[str] = "generic"
    default_background: ClassVar[str] = "uniform"
    group_word: ClassVar[str] = "group"
    rows_change_owner: ClassVar[bool] = False
    """Whether a feature can describe one thing at this step and another at the next."""
    verbs: ClassVar[Mapping[str, Verbs]] = {}
    """By an action's name. They are not stored, so old recordings get today's words."""

    title: str
    features: tuple[Feature, ...]
    actions: tuple[ActionWords, ...]
    """For continuous actions, one for each dimension."""
    action_range: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    groups: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    step_seconds: float = 0.5
    """How long a step lasts on screen at normal speed."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """All optional. `grid`: the sizes of the features that are packed into one Discrete value.
    `never_met`: observations at which the agent never acts. `circles`: cosine and sine pairs.
    `numbered`: what the features would be called with no words, such as `observation[9]`.
    """
    parts: tuple[Part, ...] = field(default=(), kw_only=True)
    """If an action has several parts, they are here, and `actions` are their combinations."""

    @property
    def surveyed(self) -> int:
        return int(self.settings.get("visited", 0))

    @cached_property
    def classic(self) -> Vocabulary | None:
        """The words of a classic environment, if this is one."""
        return vocabulary_for(self.features)

    def states(self, observations: Array) -> Array:
        """Observation rows as rows of feature values."""
        if grid := self.settings.get("grid"):
            return np.stack(np.unravel_index(observations[:, 0].astype(int), grid), 1).astype(float)
        return observations

    def observations(self, states: Array, like: Array) -> Array:
        """The reverse of `states`. Columns that are not features are copied from `like`."""
        if grid := self.settings.get("grid"):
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
        for cosine, sine in self.settings.get("circles", ()):
            possible &= abs(np.hypot(states[:, cosine], states[:, sine]) - 1) < _OFF_CIRCLE
        return possible & ~self._never_met(states)

    def _never_met(self, states: Array) -> Array:
        """Which of the states can never need a decision, according to the transition table."""
        if not (listed := self.settings.get("never_met")):
            return np.zeros(len(states), bool)
        return np.isin(self.observations(states, states[0])[:, 0], listed)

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
        if self.classic:
            return self.classic.facts(state)[feature]
        for cosine, sine in self.settings.get("circles", ()):
            if feature in (cosine, sine):
                degrees = round(np.degrees(np.arctan2(state[sine], state[cosine])))
                return self.features[cosine].name.removesuffix("cosine") + "angle", f"{degrees}°"
        about, value = self.features[feature], float(state[feature])
        text = about.text(value)
        if f"{value:.3g}" in text and "e-" in f"{value:.3g}":
            tiny = abs(value) < 1e-3 * np.ptp(about.values)
            text = "almost 0" if tiny else "-" * (value < 0) + amount(value, about.unit)
        return about.name, text

    def aside(
        self, said: tuple[int, ...], all_said: tuple[int, ...], state: Array, scene: Scene
    ) -> str:
        """What else a reader needs in order to picture the thing that `said` describes."""
        return ""

    def meaning(self, said: tuple[int, ...], step: Step) -> str:
        """A clause that says what one thing's features mean for the step's action, or nothing."""
        return ""

    def in_short(self, said: tuple[int, ...], step: Step) -> str:
        """What these features amount to for the step's action, if that is plainer than a list."""
        return ""

    def effect(self, state: Array, action: Action) -> str:
        """What an action does to the world in a state: "braking its fall". It may be empty."""
        effect = EFFECTS.get(self.classic.name) if self.classic else None
        return effect(state, action) if effect else ""

    def setting(self, said: tuple[int, ...], step: Step) -> str:
        """Words to follow the deed that show its point. `said` are the features given as causes."""
        moment = MOMENTS.get(self.classic.name) if self.classic else None
        return self.effect(step.state, step.action) or (moment(step.state) if moment else "")

    def rule(self, step: Step, nearest: Array) -> str:
        """A sentence on how far the choice holds. `nearest` is the least change to one feature."""
        return ""

    def is_obvious(self, step: Step, state: Array, action: Action) -> bool:
        """Whether a but-for example would tell the reader nothing new."""
        return False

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
        pairs = zip(self.actions, np.ravel(action), strict=True)
        return ", ".join(f"{words.name} {value:+.2f}" for words, value in pairs)

    def do(self, action: Action | Array) -> str:
        """After "did not" or "tried to": "slow down"."""
        return self.verb_forms(action)[0]

    def did(self, action: Action | Array) -> str:
        return self.verb_forms(action)[1]

    def done(self, action: Action | Array) -> str:
        return self.verb_forms(action)[-1]

    def verb_forms(self, action: Action | Array) -> Verbs:
        name, classic = self.action_name(action), self.classic
        plain = f"choose {name}", f"chose {name}", f"chosen {name}"
        if self.action_range is None:
            return (classic.verbs if classic else self.verbs).get(name, plain)
        return (plain[0], classic.effort(np.ravel(action))) if classic and classic.effort else plain

    def blocked(self, step: Step) -> str:
        """Why the step's action fails, in words that can follow "but". Empty if it works."""
        return "that is unavailable here" if step.action in step.unavailable else ""

    def carried_out(self, step: Step) -> str:
        """What the step's action does, if it works."""
        return self.did(step.action)


@dataclass(frozen=True)
class MapAxes:
    """The features, each with its values, that vary down and across a map; outermost first."""

    down: tuple[tuple[int, tuple[float, ...]], ...]
    across: tuple[tuple[int, tuple[float, ...]], ...]
