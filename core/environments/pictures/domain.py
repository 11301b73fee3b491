"""What an observation with pictures means.

Its features are any numbers beside the pictures, and then a place for each thing. Which things
there are changes from step to step, so each step has them in its `sight`.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain, MapAxes, Verbs
from butfor.core.environments.pictures.editing import (
    ERASED,
    THERE,
    Canvas,
    moved,
    shift_of,
    shifted,
)
from butfor.core.environments.pictures.finding import find_things, sight_of
from butfor.core.environments.pictures.picture import Picture
from butfor.core.steps import Action, Box, Region, Scene, Sight, Step, Thing

_NUMBER_BYTES = 8
_WAYS = (
    "up",
    "down",
    "left",
    "right",
    "up and left",
    "up and right",
    "down and left",
    "down and right",
)
# Plain English for the usual buttons, which is true of any game that has them.
_VERBS: dict[str, Verbs] = {
    **{way.capitalize(): (f"move {way}", f"moved {way}") for way in _WAYS},
    **{
        f"{way.capitalize()} with fire": (f"move {way} and fire", f"moved {way} and fired")
        for way in _WAYS
    },
    **{f"Turn {way}": (f"turn {way}", f"turned {way}") for way in ("left", "right")},
    **{f"Steer {way}": (f"steer {way}", f"steered {way}") for way in ("left", "right")},
    "Stay": ("stay still", "stayed still"),
    "Fire": ("press fire", "pressed fire"),
    "Forward": ("go forward", "went forward", "gone forward"),
    "Coast": ("coast", "coasted"),
    "Gas": ("accelerate", "accelerated"),
    "Brake": ("brake", "braked"),
}


@dataclass(frozen=True, eq=False)
class PictureDomain(Domain):
    kind: ClassVar = "pictures"
    default_background: ClassVar = "visited"
    verbs: ClassVar = _VERBS
    _: KW_ONLY
    pictures: tuple[Picture, ...] = ()
    numbers: tuple[int, ...] = ()
    """The first byte of each number that is in no picture."""
    frame_scale: float = 0.0
    """If the picture is a part of the frame: the frame's pixels for one of its own."""

    def states(self, observations: Array) -> Array:
        states = np.full((len(observations), len(self.features)), THERE)
        packed = np.ascontiguousarray(observations[:, self._number_bytes])
        states[:, : len(self.numbers)] = packed.view(float)
        return states

    def observations(self, states: Array, like: Array) -> Array:
        """Only the numbers change. To change things too, use `shown`."""
        return self._with_numbers(np.tile(like, (len(states), 1)), states)

    def sight(self, observation: Array) -> Sight:
        found = [find_things(picture, observation, {}) for picture in self.pictures]
        return sight_of(self.pictures, observation, found)

    def canvas(self, step: Step, boxes: Sequence[Box] = ()) -> Canvas:
        sight = step.sight or self.sight(step.observation)
        return Canvas(self.pictures, step.observation, sight, boxes)

    def shown(self, canvas: Canvas, states: Array) -> Array:
        """The observation for each row of values: first the numbers', and then the things'."""
        first = len(self.numbers)
        things = states[:, first : first + len(canvas.things)]
        return self._with_numbers(canvas.shown(things), states)

    def edited(self, step: Step, state: Array) -> Step:
        """The step with what the agent would see in `state`. Its decision is still the old one."""
        canvas, first = self.canvas(step), len(self.numbers)
        values = state[first : first + len(canvas.things)]
        observation, sight = self.shown(canvas, state[None])[0], canvas.sight_after(values)
        scene, regions = step.scene, []
        if self.pictures[0].is_frame and scene.size == self.pictures[0].size:
            scene = Scene.of(self.pictures[0].rgb(observation))
        for region in step.scene.regions:
            value = state[region.features[0]]
            if value != THERE and scene is step.scene:  # The frame still shows it, so grey it out.
                regions.append(Region("", region.box))
            if value == THERE or (value != ERASED and self._scale(step, region).all()):
                shift = self._scale(step, region) * shift_of(value)
                shift = shift[::-1] if self._picture_of(step, region).turned else shift
                regions.append(replace(region, box=shifted(region.box, *shift.tolist())))
        scene, state = replace(scene, regions=tuple(regions)), self.states(observation[None])[0]
        return replace(step, observation=observation, state=state, sight=sight, scene=scene)

    def in_words(self) -> list[str]:
        """A line for each picture."""
        return [
            f"{one.name or 'picture'}: {' × '.join(map(str, one.shape))}, {one.frames} "
            f"frame{'s' * (one.frames > 1)}; its causes are {one.finder.causes}"
            for one in self.pictures
        ]

    def thing(self, step: Step, feature: int) -> Thing | None:
        things, place = step.sight.things if step.sight else (), feature - len(self.numbers)
        return things[place] if 0 <= place < len(things) else None

    def name(self, feature: int, scene: Scene) -> str:
        region = scene.region_of(feature)
        return region.name if region else self.features[feature].name

    def editable(self, step: Step) -> tuple[int, ...]:
        return tuple(range(len(self.numbers) + len(step.sight.things if step.sight else ())))

    def dragged(self, step: Step, state: Array, region: Region, x: float, y: float) -> Array | None:
        own = step.scene.region_of(region.features[0])
        if own is None or not self._scale(step, own).all():
            return None
        shift = np.array([x, y]) - np.reshape(own.box, (2, 2)).mean(axis=0)
        shift = shift[::-1] if self._picture_of(step, own).turned else shift
        state = state.copy()
        state[own.features[0]] = moved(*(shift / self._scale(step, own)).round().astype(int))
        return state

    def nudged(self, step: Step, state: Array, region: Region, notches: int) -> Array:
        """Erase the thing, or put it back."""
        state, feature = state.copy(), region.features[0]
        state[feature] = ERASED if state[feature] == THERE else THERE
        return state

    def maps(self, step: Step) -> dict[str, MapAxes]:
        return {}

    def why_impossible(self, state: Array) -> str:
        return ""

    def verb_forms(self, action: Action | Array) -> Verbs:
        """Actions that do the same are all said as the first of them."""
        return super().verb_forms(next((one[0] for one in self.alike if action in one), action))

    def role(self, scene: Scene) -> str:
        return self.pictures[0].finder.role(scene) or super().role(scene)

    @property
    def _number_bytes(self) -> Array:
        return np.ravel(np.array(self.numbers, int)[:, None] + np.arange(_NUMBER_BYTES))

    def _with_numbers(self, rows: Array, states: Array) -> Array:
        numbers = np.ascontiguousarray(states[:, : len(self.numbers)], float)
        rows[:, self._number_bytes] = numbers.view(np.uint8)
        return rows

    def _picture_of(self, step: Step, region: Region) -> Picture:
        thing = self.thing(step, region.features[0])
        return self.pictures[thing.picture if thing else 0]

    def _scale(self, step: Step, region: Region) -> Array:
        """The frame's pixels for one column and one row of the picture, or 0 if that is unknown."""
        picture = self._picture_of(step, region)
        if picture.is_frame:
            scale: Array = np.divide(step.scene.size, picture.size)
            return scale
        return np.full(2, self.frame_scale)
