"""Words for a car's place and motion on a road."""

import io

from PIL import Image

from butfor.core.environments.domain import Verbs
from butfor.core.steps import Scene

LANE_WIDTH, CAR_LENGTH, CAR_WIDTH = 4.0, 5.0, 2.0
OWN_CAR = "own car"
STEADY = 0.25
"""A car that moves sideways more slowly than this, in m/s, is going straight."""
SETTLING = 2.5
"""Faster than this, in m/s, it is changing lanes."""

VERBS: dict[str, Verbs] = {
    "Lane left": ("change lane left", "changed lane left"),
    "Idle": ("keep its lane and speed", "kept its lane and speed"),
    "Lane right": ("change lane right", "changed lane right"),
    "Faster": ("speed up", "sped up"),
    "Slower": ("slow down", "slowed down"),
}
WAYS = {"Lane left": -1, "Lane right": 1}
_CAR_COLOURS = {"green": (50, 200, 0), "yellow": (200, 200, 0)}
_COUNTS = {1: "one lane", 2: "two lanes", 3: "three lanes"}

# The unit, then the words for a negative amount, for none, and for a positive one.
_PHRASES = {
    "distance": ("m", "touching it", "touching it", "{} away"),
    "closing": ("m/s", "closing at {}", "keeping its distance", "moving away at {}"),
    "exit": ("m", "{} before the exit lane", "at the exit lane", "{} along the exit lane"),
    "road own x": ("m", "{} before the start", "at the start", "{} along the road"),
    "road own y": (
        "m",
        "{} left of the left lane",
        "in the left lane",
        "{} right of the left lane",
    ),
    "road own vx": ("m/s", "going the other way at {}", "standing", "driving at {}"),
    "road own vy": ("m/s", "drifting left at {}", "going straight", "drifting right at {}"),
    "road relative x": ("m", "{} behind", "alongside", "{} ahead"),
    "road relative y": ("m", "{} to the left", "in line with it", "{} to the right"),
    "road relative vx": ("m/s", "{} slower", "just as fast", "{} faster"),
    "road relative vy": (
        *("m/s", "moving left at {} relative to it"),
        *("moving in parallel", "moving right at {} relative to it"),
    ),
}
for _whose, _origin, _how in (("own", "the centre", ""), ("relative", "it", " relative to it")):
    for _axis, _less, _more in (("x", "west", "east"), ("y", "north", "south")):
        _PHRASES[f"map {_whose} {_axis}"] = (
            *("m", f"{{}} {_less} of {_origin}"),
            *(f"neither {_less} nor {_more} of {_origin}", f"{{}} {_more} of {_origin}"),
        )
        _PHRASES[f"map {_whose} v{_axis}"] = (
            *("m/s", f"moving {_less} at {{}}{_how}"),
            *(f"not moving {_less} or {_more}{_how}", f"moving {_more} at {{}}{_how}"),
        )


def phrase_key(column: str, straight: bool, relative: bool) -> str:
    """For a car's place or velocity. Any other column has none."""
    key = f"{'road' if straight else 'map'} {'relative' if relative else 'own'} {column}"
    return key if key in _PHRASES else ""


def phrase(key: str, value: float, clipped: bool = False) -> str:
    """An amount with its direction: "18 m ahead"."""
    unit, *ways = _PHRASES[key]
    way = 1 if abs(value) < 0.05 else 2 if value > 0 else 0
    return ways[way].format(measure(value, unit) + " or more (clipped)" * clipped)


def measure(value: float, unit: str) -> str:
    return f"{round(abs(value), 0 if abs(value) >= 10 else 1):g} {unit}"


def side(value: float) -> str:
    return "left" if value < 0 else "right"


def lane_of(y: float) -> int | None:
    """The lane, counted from the left, that holds the whole of a car. None if it is on a line."""
    lane = round(y / LANE_WIDTH)
    return lane if abs(y - lane * LANE_WIDTH) <= (LANE_WIDTH - CAR_WIDTH) / 2 else None


def place_on_road(y: float, lanes: int, within: str = "in ") -> str:
    """Say where a car is across the road: "in the left lane"."""

    def name(lane: int, noun: str = " lane") -> str:
        places = {1: "middle"} if lanes == 3 else {}
        places |= {lanes - 1: "right", 0: "left" if lanes > 1 else "only"}
        return f"the {places[lane]}{noun}" if lane in places else f"lane {lane + 1} from the left"

    lane, left = lane_of(y), int(y // LANE_WIDTH)
    if lane is not None:
        return within + name(lane) if 0 <= lane < lanes else "off the road"
    if not 0 <= left < lanes - 1:
        return "partly off the road" if -1 <= left < lanes else "off the road"
    return f"on the line between {name(left, '')} and {name(left + 1)}"


def lanes_apart(y: float, own_y: float, lanes: int) -> int | None:
    """Another car's lane, counted to the right from the agent's. None unless both are in one."""
    lane, own = lane_of(y), lane_of(own_y)
    return None if lane is None or own is None or not 0 <= lane < lanes else lane - own


def place_beside(y: float, own_y: float, lanes: int) -> str:
    if (apart := lanes_apart(y, own_y, lanes)) is None:
        return place_on_road(y, lanes)
    count = _COUNTS.get(abs(apart), f"{abs(apart)} lanes")
    return f"{count} to the {side(apart)}" if apart else "in the same lane"


def drift(sideways: float, own_sideways: float = 0.0) -> str:
    """A car's own sideways motion. The agent's is added if that is all there is to see."""
    if abs(sideways) >= STEADY:
        return f"drifting {side(sideways)} at {measure(sideways, 'm/s')}"
    own = f" while the agent drifts {side(own_sideways)}" if abs(own_sideways) >= STEADY else ""
    return f"going straight{own}"


def road_role(scene: Scene) -> str:
    greyed = ". It cannot see the greyed ones" * (not all(r.features for r in scene.regions))
    return f"drives {_own_car(scene)}{greyed}"


def _own_car(scene: Scene) -> str:
    """highway-env paints it by its kind of action, which a recording does not hold."""
    if scene.picture:
        image = Image.open(io.BytesIO(scene.picture)).convert("RGB")
        shown = {colour for _, colour in image.getcolors(image.width * image.height) or ()}
        for name, colour in _CAR_COLOURS.items():
            if colour in shown:
                return f"the {name} car (“{OWN_CAR}”)"
    return f"the car called “{OWN_CAR}”"
