"""A Kinematics table in metres and words.

Row 0 is the agent's car. The other rows are ranks by distance, not cars, and are usually relative
to row 0. Features are the table's cells in real units, without the presence column.
"""

import re
from functools import cached_property

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.wording import listed
from butfor.core.environments.domain import Domain, Ghost, MapAxes
from butfor.core.families.highway import traffic, words
from butfor.core.steps import Region, Scene, Step

LANE_WIDTH, CAR_LENGTH, CAR_WIDTH = words.LANE_WIDTH, words.CAR_LENGTH, words.CAR_WIDTH
SEEN_BEHIND = 2 * CAR_LENGTH
MOVABLE = ("x", "y", "vx", "vy")
OWN_CAR = "own car"

_OWN_NAMES = {"x": "position", "y": "lane", "vx": "speed", "vy": "drift"}
_RELATIVE_NAMES = {**_OWN_NAMES, "x": "distance"}
_COMPASS = {"x": ("west", "east"), "y": ("north", "south")}  # north is up the frame


class HighwayDomain(Domain):
    """Its settings describe the table and the road.

    The table has `columns` and `rows`, which may be `relative` and `sorted`. Each column has a
    `centre` and a `scale`, and `clips` or not. `lanes` is 0 unless the road is straight and keeps
    its width. `merging` marks a straight road with a ramp.
    """

    kind = "highway"
    default_background = "visited"
    group_word = "car"
    rows_change_owner = True
    verbs = words.VERBS

    @cached_property
    def columns(self) -> list[str]:
        return [column for column in self.settings["columns"] if column != "presence"]

    @property
    def relative(self) -> bool:
        return bool(self.settings["relative"])

    @property
    def straight(self) -> bool:
        """Whether x runs along the road, so that it means ahead and y means sideways."""
        return bool(self.settings["lanes"] or self.settings.get("merging"))

    @cached_property
    def _layout(self) -> tuple[Array, Array, Array]:
        """For each feature: its place in the observation, its centre and its scale."""
        rows = self.settings["rows"]
        places = np.flatnonzero(np.tile(np.array(self.settings["columns"]) != "presence", rows))
        centre, scale = (np.tile(self.settings[key], rows)[places] for key in ("centre", "scale"))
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
        table = observations.reshape(len(observations), self.settings["rows"], -1)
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
        clips = np.tile(self.settings["clips"], self.settings["rows"])[places]
        return tuple(np.flatnonzero(clips & (abs(state - centre) >= scale * 0.99999)).tolist())

    def editable(self, step: Step) -> tuple[int, ...]:
        absent = self.absent(step)
        return tuple(
            feature
            for feature in range(len(self.features))
            if self.columns[feature % len(self.columns)] in MOVABLE and feature not in absent
        )

    def possible(self, states: Array, step: Step) -> Array:
        if not self._has_positions:
            return np.ones(len(states), bool)
        present = self.present(step.observation[None])[0]
        x, y = (axis[:, present] for axis in self._places(np.vstack([step.state, states])))
        apart = abs(x[:, :, None] - x[:, None]) >= (CAR_LENGTH if self.straight else CAR_WIDTH)
        rules = [(apart | (abs(y[:, :, None] - y[:, None]) >= CAR_WIDTH)).reshape(len(x), -1)]
        if lanes := self.settings["lanes"]:
            rules.append((y > -1) & (y < (lanes - 1) * LANE_WIDTH + 1))
        if self.straight and self.settings["sorted"]:
            ahead = x[:, 1:] - x[:, :1]
            rules.append(np.diff(abs(ahead), axis=1) >= 0)
            rules.append(abs(ahead) <= step.scene.facts.get("next_car", np.inf))
            if not self.settings["see_behind"]:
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
        return bool(feature >= len(self.columns) and self.settings["relative"])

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
        amount = words.measure(value, self.features[feature].unit)
        amount += " or more (clipped)" if clipped else ""
        if not self.straight:
            way = _COMPASS[column[-1]][value > 0]
            if column in ("x", "y"):
                return car, f"{amount} {way} of {'it' if relative else 'the centre'}"
            if abs(value) < 0.05:
                ways = " or ".join(_COMPASS[column[-1]])
                return car, f"not moving {ways}{' relative to it' if relative else ''}"
            return car, f"moving {way} at {amount}{' relative to it' if relative else ''}"
        own = self._own(state, column) if relative else 0.0
        if column == "y" and self.settings["lanes"] and not clipped:
            lanes = self.settings["lanes"]
            if relative:
                return car, words.place_beside(own + value, own, lanes)
            return car, words.place_on_road(value, lanes)
        if column == "y":
            if relative and abs(value) < 1:
                return car, "in the same lane"
            beside = f"to the {words.side(value)}"
            return car, f"{amount} {beside}{'' if relative else ' of the left lane'}"
        if column == "vy":
            return car, words.drift(own + value, own)
        if not relative and column == "x":
            return car, f"{amount} along the road"
        if not relative:
            sideways = state[self.feature(row, "vy")] if "vy" in self.columns else 0
            return car, f"driving at {words.measure(np.hypot(value, sideways), 'm/s')}"
        if column == "x":
            return car, f"{amount} {'behind' if value < 0 else 'ahead'}"
        pace = "slower" if value < 0 else "faster"
        return car, "just as fast" if abs(value) < 0.05 else f"{amount} {pace}"

    def _own(self, state: Array, column: str) -> float:
        return float(state[self.feature(0, column)]) if column in self.columns else 0.0

    def aside(
        self, said: tuple[int, ...], all_said: tuple[int, ...], state: Array, scene: Scene
    ) -> str:
        row = said[0] // len(self.columns)
        if not (self.straight and self._has_positions):
            return ""
        if row == 0:
            return self._car_in_front(state, scene) if said == all_said else ""
        place = [self.feature(row, column) for column in ("x", "y")]
        return ", ".join(self.fact(f, state, scene)[1] for f in place if f not in said)

    def _traffic(self, state: Array, scene: Scene) -> list[traffic.Car]:
        x, y = (axis[0] for axis in self._places(state[None]))
        lanes = np.round(y / LANE_WIDTH)
        rows = {self._row(region): region.name for region in scene.regions if region.features}
        return [
            traffic.Car(row, name, x[row] - x[0], int(lanes[row] - lanes[0]))
            for row, name in rows.items()
            if row
        ]

    def _car_in_front(self, state: Array, scene: Scene) -> str:
        if car := traffic.in_front(self._traffic(state, scene)):
            return f"{car.name} is {words.measure(car.ahead, 'm')} ahead in its lane"
        return "it sees no car ahead in its lane" if scene.regions else ""

    def meaning(self, said: tuple[int, ...], step: Step) -> str:
        if not (self.settings["lanes"] and self._has_positions) or self.action_range:
            return ""
        row, action = said[0] // len(self.columns), self.action_name(step.action)
        point, width = "", len(self.columns)
        rest = {self.columns[f % width]: self.fact(f, step.state, step.scene)[1] for f in said}
        if not row and "vx" in rest and "speeds" in self.settings and not self.blocked(step):
            speed = np.hypot(self._own(step.state, "vx"), self._own(step.state, "vy"))
            if "clipped" not in rest.pop("vx"):
                point = traffic.pace(action, float(speed), max(self.settings["speeds"]))
        elif re.search("lanes? to the", lane := rest.pop("y", "")):
            # The lanes in which cars are now say little while either of them is changing lanes.
            own, its = (self._sideways(step.state, car) for car in (0, row))
            cars = [car for car in self._traffic(step.state, step.scene) if car.row == row]
            if cars and max(abs(own), abs(its)) < words.SETTLING:
                place = filter(None, (self.aside(said, said, step.state, step.scene), lane))
                point = traffic.bearing_on(action, cars[0])
                point = point and f"{point} ({', '.join(place)})"
        subject = self.fact(said[0], step.state, step.scene)[0]
        return point and f"{subject} is {listed([*rest.values(), point])}"

    def _sideways(self, state: Array, row: int) -> float:
        if "vy" not in self.columns:
            return 0.0
        feature = self.feature(row, "vy")
        return float(state[feature]) + self._own(state, "vy") * self.is_relative(feature)

    def setting(self, said: tuple[int, ...], step: Step) -> str:
        rows = {feature // len(self.columns) for feature in said}
        if not (self.straight and self._has_positions and step.scene.regions and said):
            return ""
        if not (any(rows) or self.meaning(said, step)):
            return ""  # The aside gives the car in front.
        if self._turns_back(step) or self.action_range:
            return ""
        cars = self._traffic(step.state, step.scene)
        return traffic.setting(self.action_name(step.action), cars, rows)

    def blocked(self, step: Step) -> str:
        if step.action not in step.unavailable or self._turns_back(step):
            return ""
        name = self.action_name(step.action)
        if name in ("Faster", "Slower"):
            return f"it is already set to its {'top' if name == 'Faster' else 'lowest'} speed"
        way = name.split()[-1]
        if self.settings["lanes"]:
            return f"it is already in the {way} lane"
        return f"there is no lane to take on its {way}"

    def _turns_back(self, step: Step) -> bool:
        """Whether the action is a lane change against one that is under way."""
        way = {"Lane left": -1, "Lane right": 1}.get(self.action_name(step.action), 0)
        y, sideways = self._own(step.state, "y"), self._own(step.state, "vy")
        off_centre = y - round(y / LANE_WIDTH) * LANE_WIDTH
        # A car that is only settling into its lane moves slowly, and towards the centre.
        under_way = way * off_centre < 0 or abs(sideways) > words.SETTLING
        return self.straight and way * sideways < -words.STEADY and under_way

    def carried_out(self, step: Step) -> str:
        if self._turns_back(step):
            return f"steered back to the {self.action_name(step.action).split()[-1]}"
        changing = self.settings["lanes"] and words.lane_of(self._own(step.state, "y")) is None
        changing = changing or (self.straight and abs(self._own(step.state, "vy")) >= words.STEADY)
        if changing and self.action_name(step.action) == "Idle":
            return "held its course"
        return super().carried_out(step)

    def telling(self, features: tuple[int, ...], state: Array) -> tuple[int, ...]:
        def dull(feature: int) -> bool:
            row, place = divmod(feature, len(self.columns))
            column = self.columns[place]
            own_position = (row, column) == (0, "x") and self.settings["relative"]
            across = ("vy",) if self.straight else ("vx", "vy")
            own = self._own(state, column) if self.straight and self.is_relative(feature) else 0
            steady = column in across and abs(own + state[feature]) < 0.5
            return bool(own_position or steady or column not in MOVABLE)

        return tuple(feature for feature in features if not dull(feature)) or features

    def ghosts(self, step: Step, state: Array) -> list[Ghost]:
        ghosts = []
        for region in step.scene.regions:
            if region.features and self._has_positions:
                dx, dy = self._shift(step, state, self._row(region))
                if dx or dy or any(state[f] != step.state[f] for f in region.features):
                    left, top, right, bottom = region.box
                    ghosts.append(Ghost(region, (left + dx, top + dy, right + dx, bottom + dy)))
        return ghosts

    def dragged(self, step: Step, state: Array, region: Region, x: float, y: float) -> Array | None:
        if not (region.features and self._has_positions):
            return None
        row, scaling = self._row(region), step.scene.facts["scaling"]
        left, top, right, bottom = region.box
        dx, dy = self._shift(step, state, row)
        along = (x - (left + right) / 2 - dx) / scaling
        across = (y - (top + bottom) / 2 - dy) / scaling
        if lanes := self.settings["lanes"]:
            now = self._places(state[None])[1][0, row]
            across = np.clip(round((now + across) / LANE_WIDTH), 0, lanes - 1) * LANE_WIDTH - now
        moved = state.copy()
        moved[self.feature(row, "y")] += across
        if row:
            moved[self.feature(row, "x")] += along
        elif self.settings["relative"]:
            for other in range(1, self.settings["rows"]):
                moved[self.feature(other, "y")] -= across
        return moved

    def nudged(self, step: Step, state: Array, region: Region, notches: int) -> Array:
        moved = state.copy()
        if "vx" in self.columns:
            row = self._row(region)
            moved[self.feature(row, "vx")] += notches
            if row == 0 and self.settings["relative"]:  # the others keep their own speeds
                for other in range(1, self.settings["rows"]):
                    moved[self.feature(other, "vx")] -= notches
        return moved

    def maps(self, step: Step) -> dict[str, MapAxes]:
        if not self._has_positions:
            return super().maps(step)
        own_x, own_y = step.state[self.feature(0, "x")], step.state[self.feature(0, "y")]
        if lanes := self.settings["lanes"]:
            along, across = np.arange(-8.0, 121, 4), np.arange(lanes) * LANE_WIDTH - own_y
        elif self.straight:
            along, across = np.arange(-8.0, 121, 4), np.arange(4) * LANE_WIDTH - own_y
        else:
            along, across = np.arange(-40.0, 41, 5), np.arange(-40.0, 41, 5)
        if not self.settings["relative"]:
            along, across = along + own_x, across + own_y
        return {
            f"Move {region.name}": MapAxes(
                ((self.feature(self._row(region), "y"), tuple(across)),),
                ((self.feature(self._row(region), "x"), tuple(along)),),
            )
            for region in step.scene.regions
            if region.features and self._row(region)
        }

    @property
    def _has_positions(self) -> bool:
        return "x" in self.columns and "y" in self.columns

    def _row(self, region: Region) -> int:
        return region.features[0] // len(self.columns)

    def _places(self, states: Array) -> tuple[Array, Array]:
        """States x rows: where each car is on the road."""
        table = states.reshape(len(states), self.settings["rows"], -1)
        places = table[:, :, [self.columns.index("x"), self.columns.index("y")]]
        if self.settings["relative"]:
            places[:, 1:] += places[:, :1]
        return places[..., 0], places[..., 1]

    def _shift(self, step: Step, state: Array, row: int) -> tuple[float, float]:
        """How far, in pixels, a row's car is from where the step has it."""
        x, y = self._places(np.array([step.state, state]))
        if self.settings["relative"]:
            x = x - x[:, :1]
        scaling = step.scene.facts["scaling"]
        dx, dy = (round(float(axis[1, row] - axis[0, row]) * scaling, 3) for axis in (x, y))
        return dx, dy
