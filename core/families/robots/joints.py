"""Names for Gymnasium's MuJoCo environments, read from each one's model and options."""

import re
from collections.abc import Sequence
from typing import Any

from butfor.core.environments.description import Description

Said = dict[str, Any]
_FREE, _BALL, _SLIDE = 0, 1, 2  # MuJoCo's numbers for the types of joint; the other is a hinge

# The joints that place a whole robot: the names of the position and of the speed.
_ROOTS = {
    "rootx": ("forward position", "forward speed"),
    "slider1": ("forward position", "forward speed"),
    "slider2": ("sideways position", "sideways speed"),
    "rootz": ("torso height", "upward speed"),
    "rooty": ("torso tilt", "torso rotation"),
    "free_body_rot": ("torso heading", "torso rotation"),
}
_JOINTS = {
    **{"thigh_joint": "hip", "leg_joint": "knee", "foot_joint": "ankle"},
    **{"thigh_left_joint": "left hip", "leg_left_joint": "left knee"},
    **{"foot_left_joint": "left ankle", "motor1_rot": "front joint", "motor2_rot": "back joint"},
    **{"slider": "cart", "hinge": "pole", "hinge2": "upper hinge"},
    **{"joint0": "shoulder", "joint1": "elbow"},
    **{f"b{part}": f"back {part}" for part in ("thigh", "shin", "foot")},
    **{f"f{part}": f"front {part}" for part in ("thigh", "shin", "foot")},
}
# Ant's model calls its legs front and back, but it does not walk that way round.
_ANT_LEGS = ("front_left_leg", "front_right_leg", "back_leg", "right_back_leg")
_BODIES = {
    **{name: f"leg {number} base" for number, name in enumerate(_ANT_LEGS, 1)},
    **{f"aux_{number}": f"hip {number} link" for number in range(1, 5)},
    "lwaist": "lower waist",
}


def _along_axes(name: str, unit: str, axes: Sequence[str] = "xyz") -> list[tuple[str, str]]:
    return [(f"{name} {axis}", unit) for axis in axes]


# What MuJoCo keeps for each body. All are taken about the whole robot's centre of mass.
_INERTIA = [
    *_along_axes("inertia", "kg m²", ("xx", "yy", "zz", "xy", "xz", "yz")),
    *_along_axes("mass offset", "kg m"),
    ("mass", "kg"),
]
_MOTION = [*_along_axes("spin", "rad/s"), *_along_axes("spatial velocity", "m/s")]
_CONTACT = [*_along_axes("contact torque", "N m"), *_along_axes("contact force", "N")]


def _plain(name: str) -> str:
    bare = re.sub(r"^r_|_joint$", "", name)
    return " ".join(re.sub(r"_|(?<=[a-z])(?=\d)", " ", bare).split())


def _said(group: str, *named: tuple[str, str]) -> list[Said]:
    return [{"name": name, "unit": unit, "group": group} for name, unit in named]


def _clipped(features: list[Said], low: float = -10, high: float = 10) -> list[Said]:
    def words(unit: str) -> dict[float, str]:
        return {low: f"{low:g} {unit} or less", high: f"{high:g} {unit} or more"}

    return [feature | {"words": words(feature["unit"])} for feature in features]


class _Model:
    """A feature for each entry of `qpos` and `qvel`, and for the motors' force on each of those."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.joints = [self._joint(number) for number in range(model.njnt)]
        self.positions, self.speeds, self.forces = list[Said](), list[Said](), list[Said]()
        for number, name in enumerate(self.joints):
            if model.jnt_type[number] in (_FREE, _BALL):
                self._add_floating(number)
            else:
                self._add_one_axis(number, name)

    def _joint(self, number: int) -> str:
        name = self._model.joint(number).name
        others = {self._model.joint(other).name for other in range(self._model.njnt)}
        if name == "hinge" and "hinge2" in others:
            return "lower pole"
        side = "right " * (name.replace("_joint", "_left_joint") in others - {name})
        return side + _JOINTS.get(name, _plain(name) or f"joint {number}")

    def _add_one_axis(self, number: int, name: str) -> None:
        joint = self._model.joint(number)
        slides = joint.type[0] == _SLIDE
        unit, (push, push_unit) = ("m", ("force", "N")) if slides else ("rad", ("torque", "N m"))
        own = f"{name} {'position' if slides else 'angle'}", f"{name} speed"
        (position, speed), group = _ROOTS.get(joint.name, own), name
        if joint.name in _ROOTS:
            group = "torso"
        if joint.name == "rootz" and not joint.qpos0[0]:  # it counts from where the torso starts
            position = "torso rise"
        self.positions += _said(group, (position, unit))
        self.speeds += _said(group, (speed, f"{unit}/s"))
        self.forces += _said(group, (f"{name} motor {push}", push_unit))

    def _add_floating(self, number: int) -> None:
        body = self._body(self._model.jnt_bodyid[number])
        if self._model.jnt_type[number] == _FREE:
            own = f"{body} " * bool(number)
            ways = [own + way for way in ("forward", "sideways", "upward")]
            places = [f"{ways[0]} position", f"{ways[1]} position", f"{body} height"]
            self.positions += _said(body, *((place, "m") for place in places))
            self.speeds += _said(body, *((f"{way} speed", "m/s") for way in ways))
            self.forces += _said(body, *_along_axes(f"{body} motor force", "N"))
        self.positions += _said(body, *_along_axes(f"{body} orientation", "", "wxyz"))
        turns = (f"{body} {turn} rate" for turn in ("roll", "pitch", "yaw"))
        self.speeds += _said(body, *((turn, "rad/s") for turn in turns))
        self.forces += _said(body, *_along_axes(f"{body} motor torque", "N m"))

    def _body(self, number: int) -> str:
        body = self._model.body(number)
        moved_by = f"{self.joints[body.jntadr[0]]} link" if body.jntnum[0] else f"body {number}"
        return _BODIES.get(body.name) or _plain(body.name) or moved_by

    def bodies(self, first: int, group: str, parts: list[tuple[str, str]]) -> list[Said]:
        """The same `parts` for each body from the `first`. Body 0 is the world."""
        return [
            feature
            for body in map(self._body, range(first, self._model.nbody))
            for feature in _said(f"{body} {group}", *((f"{body} {p}", unit) for p, unit in parts))
        ]

    def motors(self) -> list[str]:
        model, names = self._model, []
        for number in range(model.nu):
            on_joint = model.actuator_trntype[number] == 0
            joint = self.joints[model.actuator_trnid[number, 0]] if on_joint else ""
            name = joint or _plain(model.actuator(number).name) or f"motor {number}"
            name = name[0].upper() + name[1:]
            names.append(f"{name} (motor {number})" if name in names else name)
        return names


def _on_circle(angles: list[Said], part: str) -> list[Said]:
    return [one | {"name": f"{one['group']} {part}", "unit": ""} for one in angles]


def _observed(base: Any, module: str, model: _Model) -> list[Said]:
    """Follows `_get_obs` of each of Gymnasium's modules, such as `hopper_v5`."""
    robot, _, version = module.rpartition("_v")
    old, positions, speeds = version == "4", model.positions, model.speeds

    def option(name: str, default: bool = True) -> bool:
        return bool(getattr(base, f"_{name}", default))

    if robot == "inverted_pendulum":
        return positions + speeds
    if robot == "inverted_double_pendulum":
        limits = [one | {"name": one["name"].replace("motor", "limit")} for one in model.forces]
        turns = _on_circle(positions[1:], "sine") + _on_circle(positions[1:], "cosine")
        return positions[:1] + turns + _clipped(speeds + limits[: None if old else 1])
    if robot == "reacher":
        turns = _on_circle(positions[:2], "cosine") + _on_circle(positions[:2], "sine")
        gap = _along_axes("fingertip offset", "m", "xyz" if old else "xy")
        target = [one | {"group": "target"} for one in positions[2:]]
        return turns + target + speeds[:2] + _said("fingertip", *gap)
    if robot == "pusher":
        things = ("fingertip", "object", "goal")
        places = [one for thing in things for one in _said(thing, *_along_axes(thing, "m"))]
        return positions[:7] + speeds[:7] + places
    in_a_plane = robot in ("hopper", "walker2d", "half_cheetah")
    hidden = (1 if in_a_plane else 2) * option("exclude_current_positions_from_observation")
    features = positions[hidden:] + (
        _clipped(speeds) if robot in ("hopper", "walker2d") else speeds
    )
    first = 0 if old else 1
    if robot == "ant" and option(
        "use_contact_forces" if old else "include_cfrc_ext_in_observation"
    ):
        features += _clipped(model.bodies(first, "contact", _CONTACT), *base._contact_force_range)
    if robot.startswith("humanoid"):
        for array, more in (
            ("cinert", model.bodies(first, "inertia", _INERTIA)),
            ("cvel", model.bodies(first, "motion", _MOTION)),
            ("qfrc_actuator", model.forces[0 if old else 6 :]),
            ("cfrc_ext", model.bodies(first, "contact", _CONTACT)),
        ):
            features += more * option(f"include_{array}_in_observation")
    return features


class Robot(Description):
    """The features stay numbered if the observation is not one of Gymnasium's own."""

    def __init__(self, base: Any) -> None:
        model = _Model(base.model)
        self.joints = model.joints
        if base.action_space.shape == (base.model.nu,):
            self.actions = model.motors()
        module = getattr(getattr(base, "_get_obs", None), "__module__", "")
        if module.startswith("gymnasium.envs.mujoco."):
            features = _observed(base, module.rpartition(".")[2], model)
            count = len({feature["name"] for feature in features})
            if base.observation_space.shape == (count,) == (len(features),):
                self.features = features
