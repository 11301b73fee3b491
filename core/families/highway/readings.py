"""What each number means in highway-env's observations, other than a plain Kinematics table."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from butfor.core.families.highway.sensor_domain import Gauge
from butfor.core.families.highway.words import phrase_key, side

UNITS = {"x": "m", "y": "m", "vx": "m/s", "vy": "m/s", "heading": "rad"}
_COLUMN_NAMES = {"cos_h": "heading cosine", "sin_h": "heading sine", "on_road": "road"}
_FASTEST_SEEN = 20.0  # m/s, relative to the agent


@dataclass(frozen=True, kw_only=True)
class Reading(Gauge):
    said: dict[str, Any]
    """Its feature, as in a description."""
    place: tuple[Any, ...] = field(default=(), compare=False)
    """What to draw for it: a region's name, a kind of place, and that kind's details."""


def _said(name: str, group: str, unit: str = "", scale: float = 1, **more: Any) -> dict[str, Any]:
    scaled = unit if scale == 1 or not unit else f"× {scale:g} {unit}"
    return {"name": name, "group": group, "unit": scaled, **more}


def _scaling(kind: Any, column: str, normalized: bool = True) -> tuple[float, float]:
    low, high = ((normalized and kind.features_range) or {}).get(column, (-1, 1))
    return float(high - low) / 2, float(high + low) / 2


def _column(
    thing: str, subject: str, column: str, phrase: str, scale: float, centre: float = 0.0
) -> Reading:
    """One of the things that highway-env knows of any car."""
    word, unit = _COLUMN_NAMES.get(column, column), UNITS.get(column, "") * (not centre)
    said = _said(f"{thing} {word}", thing, unit, scale)
    return Reading(subject if phrase else f"{subject}'s {word}", phrase, scale, centre, said=said)


def _switch(name: str, group: str, subject: str, *words: str) -> Reading:
    return Reading(subject, said=_said(name, group, values=(0, 1), words=words))


def _bearing(degrees: int, from_ahead: bool) -> str:
    """The angle runs clockwise on the frame, from its right."""
    if not from_ahead:
        bearing = (degrees + 90) % 360
        points = {0: "north", 90: "east", 180: "south", 270: "west"}
        return f"to the {points[bearing]}" if bearing in points else f"at bearing {bearing}°"
    turn = (degrees + 180) % 360 - 180
    return {0: "ahead", -180: "behind"}.get(turn, f"{abs(turn)}° to the {side(turn)}")


def _lidar(kind: Any, straight: bool) -> list[Reading]:
    lanes = type(kind).__name__ == "LaneLidarObservation"
    scale = float(kind.maximum_range) if kind.normalize else 1.0
    far, fast, readings = kind.maximum_range / scale, _FASTEST_SEEN / scale, []
    for ray in range(kind.cells):
        way = _bearing(round(360 * ray / kind.cells), straight or lanes)
        way += f" (ray {ray})" * (kind.cells > 360)
        subject, group = f"the {'lane edge' if lanes else 'nearest thing'} {way}", f"lidar {way}"
        blank, place = (far, subject, "out of range"), (group, "ray", kind, ray)
        distance = _said(f"distance {way}", group, "m", scale, range=(0, far))
        speed = _said(f"speed {way}", group, "m/s", scale, range=(-fast, fast))
        gate = None if lanes else -1  # the lane lidar gives a speed even where it sees nothing
        readings.append(
            Reading(subject, "distance", scale, 0, 0, blank, said=distance, place=place)
        )
        readings.append(Reading(subject, "closing", scale, 0, gate, blank, said=speed, place=place))
    return readings


def _collisions(kind: Any, straight: bool) -> list[Reading]:
    """1 means that the cars' centres would meet, or that there is no lane; 0.5, their bumpers."""
    words = {0: "clear", 0.5: "partly blocked", 1: "blocked"}
    lanes = {-1: "the lane to the left", 0: "its own lane", 1: "the lane to the right"}
    readings = []
    for pace, shift, tick in np.ndindex(*kind.space().shape):
        speed = ("at a lower speed", "at its set speed", "at a higher speed")[pace]
        seconds = tick / kind.env.config["policy_frequency"]
        when, lane = f"in {seconds:.3g} s" if tick else "now", lanes[shift - 1]
        short = ("left lane", "own lane", "right lane")[shift]
        said = _said(f"{short} {when} {speed}", f"{short} {speed}", values=(0, 0.5, 1), words=words)
        readings.append(
            Reading(f"{lane} {when} {speed}", said=said, place=(short, "lane", shift - 1))
        )
    return readings


def _cell_name(x: float, y: float, from_ahead: bool) -> str:
    ways = (
        (("behind", "ahead"), ("left", "right"))
        if from_ahead
        else (("west", "east"), ("north", "south"))
    )
    pairs = zip((x, y), ways, strict=True)
    return " and ".join(
        f"{abs(one):g} m {way[int(one > 0)]}" for one, way in pairs if abs(one) > 1e-9
    )


def _occupancy(kind: Any, straight: bool) -> list[Reading]:
    layers, cells, readings = list(kind.features), math.prod(kind.grid.shape[1:]), []
    for layer, *index in np.ndindex(*kind.grid.shape):
        x, y = (np.array(index) + 0.5) * kind.grid_step + kind.grid_size[:, 0]
        where = _cell_name(x, y, straight or kind.align_to_vehicle_axes)
        cell, column = f"cell {where}" if where else "own cell", layers[layer]
        subject = f"the {cell}" if where else "its own cell"
        if column == "presence":
            reading = _switch(f"{cell} presence", cell, subject, "empty", "occupied")
        elif column == "on_road":
            reading = _switch(f"{cell} road", cell, subject, "off the lanes", "on a lane")
        else:
            car = f"the car in {subject}"
            reading = _column(
                cell, car, column, phrase_key(column, straight, True), *_scaling(kind, column)
            )
            if "presence" in layers:
                gate = (layers.index("presence") - layer) * cells
                reading = replace(reading, gate=gate, blank=(0.0, subject, "empty"))
        readings.append(replace(reading, place=(cell, "cell", kind, tuple(index))))
    return readings


def _table(kind: Any, straight: bool) -> list[Reading]:
    if kind.normalize and not kind.features_range:
        kind.observe()  # highway-env works its ranges out on the first observation
    columns, readings = list(kind.features), []
    for row, place in np.ndindex(kind.vehicles_count, len(columns)):
        column, car = columns[place], f"car {row}" if row else "own car"
        subject = car if row else "the agent"
        phrase = phrase_key(column, straight, bool(row) and not kind.absolute)
        if (row, column, type(kind).__name__) == (0, "x", "ExitObservation"):
            phrase = "exit"
        reading = _column(car, subject, column, phrase, *_scaling(kind, column, kind.normalize))
        if column == "presence":
            reading = _switch(f"{car} presence", car, subject, "absent", "present")
        elif row and "presence" in columns:
            gate = columns.index("presence") - place
            reading = replace(reading, gate=gate, blank=(0.0, subject, "absent"))
        readings.append(replace(reading, place=(car, "row", kind, row)))
    return readings


def _goal(kind: Any, straight: bool) -> list[Reading]:
    """The car is in the observation twice, once as the goal that it has achieved."""
    things = {"achieved_goal": "achieved", "desired_goal": "goal", "observation": "own car"}
    keys, readings = list(kind.space().spaces), []
    for key in keys:
        is_goal = key == "desired_goal"
        subject, place = (
            ("the goal", ("goal", "goal"))
            if is_goal
            else ("the agent", ("own car", "row", kind, 0))
        )
        copied = key == "achieved_goal"
        twin = (keys.index("observation") - keys.index(key)) * len(kind.features) * copied
        for column, scale in zip(kind.features, kind.scales.tolist(), strict=True):
            reading = _column(things[key], subject, column, phrase_key(column, False, False), scale)
            said = reading.said | {"group": place[0]}
            readings.append(replace(reading, said=said, twin=twin, place=place))
    return readings


def _named(group: str, *rows: tuple[str, str, float]) -> list[Reading]:
    return [Reading(name, said=_said(name, group, unit, scale)) for name, unit, scale in rows]


def _lateral_state(kind: Any, straight: bool) -> list[Reading]:
    names = {"state": "{}", "derivative": "change in {}", "reference_state": "wanted {}"}
    parts = {
        "sideways position": "m",
        "heading": "rad",
        "sideways speed": "m/s",
        "turn rate": "rad/s",
    }
    if type(kind.env).__name__ != "LaneKeepingEnv" or set(kind.attributes) - set(names):
        return []
    return [
        Reading(name, said=_said(name, part, unit + " a second" * (key == "derivative")))
        for key in kind.space().spaces
        for part, unit in parts.items()
        for name in [names[key].format(part)]
    ]


def _distance_scale(kind: Any) -> float:
    return float(getattr(kind, "distance_scale", 100)) if getattr(kind, "normalize", True) else 1.0


def _waypoint(kind: Any, straight: bool) -> list[Reading]:
    turn = [(f"waypoint {part}", "", 1.0) for part in ("cosine", "sine")]
    return _named("waypoint", ("waypoint distance", "m", _distance_scale(kind)), *turn)


def _relative_goal(kind: Any, straight: bool) -> list[Reading]:
    offsets = [(f"goal {way}", "m", _distance_scale(kind)) for way in ("ahead", "to the right")]
    return _named("goal", *offsets, ("goal turn cosine", "", 1), ("goal turn sine", "", 1))


def _several(kind: Any, straight: bool) -> list[Reading]:
    kinds = getattr(kind, "observation_types", None) or kind.agents_observation_types
    keys = kind.space().spaces if isinstance(kinds, dict) else range(len(kinds))
    parts = {key: readings_of(kinds[key], straight) for key in keys}
    joined = [reading for part in parts.values() for reading in part]
    if not all(parts.values()):
        return []
    if len({reading.said["name"] for reading in joined}) == len(joined):
        return joined
    return [_within(one, key) for key, part in parts.items() for one in part]


def _within(reading: Reading, key: str | int) -> Reading:
    """A reading of one of several sensors that use the same names."""
    sensor = key if isinstance(key, str) else f"part {key}"
    names = {entry: f"{sensor} {reading.said[entry]}" for entry in ("name", "group")}
    number, blank_subject, words = reading.blank
    return replace(
        reading,
        said=reading.said | names,
        subject=f"{reading.subject} ({sensor})",
        blank=(number, f"{blank_subject} ({sensor})", words),
        place=(),
    )


_BY_CLASS_NAME: dict[str, Callable[[Any, bool], list[Reading]]] = {
    "LidarObservation": _lidar,
    "LaneLidarObservation": _lidar,
    "TimeToCollisionObservation": _collisions,
    "OccupancyGridObservation": _occupancy,
    "KinematicObservation": _table,
    "ExitObservation": _table,
    "KinematicsGoalObservation": _goal,
    "AttributesObservation": _lateral_state,
    "NavigationObservation": _waypoint,
    "RelativeGoalObservation": _relative_goal,
    **dict.fromkeys(("TupleObservation", "DictObservation", "MultiAgentObservation"), _several),
}


def readings_of(kind: Any, straight: bool) -> list[Reading]:
    """One for each number that an observation type gives, or none if it is unknown or an image.

    `straight` is whether the road runs along x, so that x means ahead.
    """
    read = _BY_CLASS_NAME.get(type(kind).__name__)
    return read(kind, straight) if read and not getattr(kind, "as_image", False) else []
