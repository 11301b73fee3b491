"""A Kinematics table in metres and words.

Row 0 is the agent's car. The other rows are ranks by distance, not cars, and are usually relative
to row 0. Features are the table's cells in real units, without the presence column.
"""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain, Ghost, MapAxes
from butfor.core.families.highway import words
from butfor.core.families.highway.words import CAR_LENGTH, CAR_WIDTH, LANE_WIDTH, road_role
from butfor.core.steps import Region, Scene, Step

SEEN_BEHIND = 2 * CAR_LENGTH
MOVABLE = ("x", "y", "vx", "vy")

_OWN_NAMES = {"x": "position", "y": "lane", "vx": "speed", "vy": "drift"}
_RELATIVE_NAMES = {**_OWN_NAMES, "x": "distance"}


@dataclass(frozen=True, eq=False)
class HighwayDomain(Domain):
    kind = "highway"
    default_background = "visited"
    group_word = "car"
    rows_change_owner = True
    facts_mix_features = True
    verbs = words.VERBS
    _: KW_ONLY
    observed: tuple[str, ...] = ()
    """The table's columns, among them `presence`. The next three have an entry for each."""
    centre: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    clips: tuple[bool, ...] = ()
    rows: int = 1
    relative: bool = True
    by_distance: bool = True
    """Whether the rows are sorted, and not shuffled."""
    see_behind: bool = False
    lanes: int = 0
    """0 unless the road is straight and keeps its width."""
    merging: bool = False
    """Whether it is a straight road with a ramp."""
    speeds: tuple[float, ...] = ()
    """Those that Faster and Slower step through, if they are known."""

    @cached_property
    def columns(self) -> list[str]:
        return [column for column in self.observed if column != "presence"]

    @property
    def straight(self) -> bool:
        """Whether x runs along the road, so that it means ahead and y means sideways."""
        return bool(self.lanes or self.merging)

    @cached_property
    def _layout(self) -> tuple[Array, Array, Array]:
        """For each feature: its place in the observation, its centre and its scale."""
        rows = self.rows
        places = np.flatnonzero(np.tile(np.array(self.observed) != "presence", rows))
        centre, scale = (np.tile(one, rows)[places] for one in (self.centre, self.scale))
        return places, centre, scale

    def feature(self, row: int, column: str) -> int:
        return row * len(self.columns) + self.columns.index(column)

    def states(self, observations: Array) -> Array:
        places, centre, scale = self._layout
        states: Array = observations[:, places] * scale + centre
        return states

    def observations(self, states: Array, like: Array) -> Array:
        places, centre, scale = self._layout
        rows = np.tile(like.astype(np.float32), (len(states), 1))
        rows[:, places] = (states - centre) / scale
        return rows

    def present(self, observations: Array) -> Array:
        """Observations x rows: whether each row holds a car. An absent one is all zeros."""
        table = observations.reshape(len(observations), self.rows, -1)
        present: Array = np.asarray(table.any(axis=2))
        present[:, 0] = True
        return present

    def background(self, observations: Array) -> Array:
        # An absent row's zeros would stand for a car at distance 0: borrow a real car's values.
        present = self.present(observations)
        cars = self.states(observations).reshape(*present.shape, -1)
        for row in range(1, present.shape[1]):
            donors = cars[present[:, row], row]
            if not len(donors):
                donors = cars[:, row - 1]
            missing = np.flatnonzero(~present[:, row])
            cars[missing, row] = donors[missing % len(donors)]
        return cars.reshape(len(cars), -1)

    def absent(self, step: Step) -> tuple[int, ...]:
        present = np.repeat(self.present(step.observation[None])[0], len(self.columns))
        return tuple(np.flatnonzero(~present).tolist())

    def clipped(self, state: Array) -> tuple[int, ...]:
        places, centre, scale = self._layout
        clips = np.tile(self.clips, self.rows)[places]
        return tuple(np.flatnonzero(clips & (abs(state - centre) >= scale * 0.99999)).tolist())

    def editable(self, step: Step) -> tuple[int, ...]:
        absent = self.absent(step)
        return tuple(
            feature
            for feature in range(len(self.features))
            if self.columns[feature % len(self.columns)] in MOVABLE and feature not in absent
        )

    def possible(self, states: Array, step: Step) -> Array:
        if not self.has_positions:
            return np.ones(len(states), bool)
        present = self.present(step.observation[None])[0]
        x, y = (axis[:, present] for axis in self.places(np.vstack([step.state, states])))
        apart = abs(x[:, :, None] - x[:, None]) >= (CAR_LENGTH if self.straight else CAR_WIDTH)
        rules = [(apart | (abs(y[:, :, None] - y[:, None]) >= CAR_WIDTH)).reshape(len(x), -1)]
        if lanes := self.lanes:
            rules.append((y > -1) & (y < (lanes - 1) * LANE_WIDTH + 1))
        if self.straight and self.by_distance:
            ahead = x[:, 1:] - x[:, :1]
            rules.append(np.diff(abs(ahead), axis=1) >= 0)
            rules.append(abs(ahead) <= step.scene.facts.get("next_car", np.inf))
            if not self.see_behind:
                rules.append(ahead > -SEEN_BEHIND)
        # Ignore any rule that the real state itself breaks, as it may when positions are clipped.
        kept = np.hstack(rules)
        return np.asarray(kept[1:, kept[0]].all(axis=1))

    def why_impossible(self, state: Array) -> str:
        if reason := super().why_impossible(state):
            return reason
        _, centre, scale = self._layout
        for feature in self.clipped(state):
            if abs(state[feature] - centre[feature]) > scale[feature] * 1.00001:
                name, unit = self.features[feature].name, self.features[feature].unit
                low, high = centre[feature] - scale[feature], centre[feature] + scale[feature]
                return f"{name} is observed from {low:g} to {high:g} {unit}, not {state[feature]:g}"
        return ""

    def name(self, feature: int, scene: Scene) -> str:
        region = scene.region_of(feature)
        if region is None:
            return self.features[feature].name
        return f"{region.name} {self.column_word(feature)}"

    def column_word(self, feature: int) -> str:
        column = self.columns[feature % len(self.columns)]
        if not self.straight:
            return column
        names = _RELATIVE_NAMES if self.is_relative(feature) else _OWN_NAMES
        return names.get(column, column)

    def is_relative(self, feature: int) -> bool:
        return bool(feature >= len(self.columns) and self.relative)

    def fact(self, feature: int, state: Array, scene: Scene) -> tuple[str, str]:
        row, place = divmod(feature, len(self.columns))
        column, value = self.columns[place], float(state[feature])
        region = scene.region_of(feature)
        car = "the agent" if row == 0 else region.name if region else f"car {row}"
        relative = self.is_relative(feature)
        clipped = feature in self.clipped(state)
        if column not in MOVABLE:
            beyond = f" or {'more' if value > 0 else 'less'} (clipped)" if clipped else ""
            return f"{car}'s {column}", self.features[feature].text(value) + beyond
        own = self.own(state, column) if relative else 0.0
        if column == "y" and self.lanes and not clipped:
            if relative:
                return car, words.place_beside(own + value, own, self.lanes)
            return car, words.place_on_road(value, self.lanes)
        if self.straight and column == "y" and relative and abs(value) < 1:
            return car, "in the same lane"
        if self.straight and column == "vy":
            return car, words.drift(own + value, own)
        if self.straight and column == "vx" and not relative:
            sideways = state[self.feature(row, "vy")] if "vy" in self.columns else 0
            return car, f"driving at {words.measure(np.hypot(value, sideways), 'm/s')}"
        return car, words.phrase(words.phrase_key(column, self.straight, relative), value, clipped)

    def own(self, state: Array, column: str) -> float:
        return float(state[self.feature(0, column)]) if column in self.columns else 0.0

    def role(self, scene: Scene) -> str:
        return road_role(scene)

    def telling(self, features: tuple[int, ...], state: Array) -> tuple[int, ...]:
        def dull(feature: int) -> bool:
            row, place = divmod(feature, len(self.columns))
            column = self.columns[place]
            own_position = (row, column) == (0, "x") and self.relative
            across = ("vy",) if self.straight else ("vx", "vy")
            own = self.own(state, column) if self.straight and self.is_relative(feature) else 0
            steady = column in across and abs(own + state[feature]) < 0.5
            return bool(own_position or steady or column not in MOVABLE)

        return tuple(feature for feature in features if not dull(feature)) or features

    def ghosts(self, step: Step, state: Array) -> list[Ghost]:
        ghosts = []
        for region in step.scene.regions:
            if region.features and self.has_positions:
                dx, dy = self._shift(step, state, self.row(region))
                if dx or dy or any(state[f] != step.state[f] for f in region.features):
                    left, top, right, bottom = region.box
                    ghosts.append(Ghost(region, (left + dx, top + dy, right + dx, bottom + dy)))
        return ghosts

    def dragged(self, step: Step, state: Array, region: Region, x: float, y: float) -> Array | None:
        if not (region.features and self.has_positions):
            return None
        row, scaling = self.row(region), step.scene.facts["scaling"]
        left, top, right, bottom = region.box
        dx, dy = self._shift(step, state, row)
        along = (x - (left + right) / 2 - dx) / scaling
        across = (y - (top + bottom) / 2 - dy) / scaling
        if lanes := self.lanes:
            now = self.places(state[None])[1][0, row]
            across = np.clip(round((now + across) / LANE_WIDTH), 0, lanes - 1) * LANE_WIDTH - now
        moved = state.copy()
        moved[self.feature(row, "y")] += across
        if row:
            moved[self.feature(row, "x")] += along
        elif self.relative:
            for other in range(1, self.rows):
                moved[self.feature(other, "y")] -= across
        return moved

    def nudged(self, step: Step, state: Array, region: Region, notches: int) -> Array:
        moved = state.copy()
        if "vx" in self.columns:
            row = self.row(region)
            moved[self.feature(row, "vx")] += notches
            if row == 0 and self.relative:  # the others keep their own speeds
                for other in range(1, self.rows):
                    moved[self.feature(other, "vx")] -= notches
        return moved

    def maps(self, step: Step) -> dict[str, MapAxes]:
        if not self.has_positions:
            return super().maps(step)
        own_x, own_y = step.state[self.feature(0, "x")], step.state[self.feature(0, "y")]
        if lanes := self.lanes:
            along, across = np.arange(-8.0, 121, 4), np.arange(lanes) * LANE_WIDTH - own_y
        elif self.straight:
            along, across = np.arange(-8.0, 121, 4), np.arange(4) * LANE_WIDTH - own_y
        else:
            along, across = np.arange(-40.0, 41, 5), np.arange(-40.0, 41, 5)
        if not self.relative:
            along, across = along + own_x, across + own_y
        return {
            f"Move {region.name}": MapAxes(
                ((self.feature(self.row(region), "y"), tuple(across)),),
                ((self.feature(self.row(region), "x"), tuple(along)),),
            )
            for region in step.scene.regions
            if region.features and self.row(region)
        }

    @property
    def has_positions(self) -> bool:
        return "x" in self.columns and "y" in self.columns

    def row(self, region: Region) -> int:
        return region.features[0] // len(self.columns)

    def places(self, states: Array) -> tuple[Array, Array]:
        """States x rows: where each car is on the road."""
        table = states.reshape(len(states), self.rows, -1)
        places = table[:, :, [self.columns.index("x"), self.columns.index("y")]]
        if self.relative:
            places[:, 1:] += places[:, :1]
        return places[..., 0], places[..., 1]

    def _shift(self, step: Step, state: Array, row: int) -> tuple[float, float]:
        """How far, in pixels, a row's car is from where the step has it."""
        x, y = self.places(np.array([step.state, state]))
        if self.relative:
            x = x - x[:, :1]
        scaling = step.scene.facts["scaling"]
        dx, dy = (round(float(axis[1, row] - axis[0, row]) * scaling, 3) for axis in (x, y))
        return dx, dy
