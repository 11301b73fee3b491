"""Built-in descriptions of Gymnasium's classic environments."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.description import Description

Regions = Mapping[str, Sequence[float]]
_CONTACT = ["in the air", "on the ground"]


def _features(*rows: tuple[Any, ...]) -> list[dict[str, Any]]:
    return [
        {"name": name, "unit": unit, "group": group} | ({"range": ends} if ends else {})
        for name, unit, group, *ends in rows
    ]


def _around(*points: tuple[float, float], margin: float) -> tuple[float, ...]:
    corners = np.array(points)
    return (*(corners.min(axis=0) - margin), *(corners.max(axis=0) + margin))


class CartPole(Description):
    actions = ("Push left", "Push right")
    # The episode ends outside these ranges, which are half of the space's.
    features = _features(
        ("cart position", "m", "cart", -2.4, 2.4),
        ("cart velocity", "m/s", "cart"),
        ("pole angle", "rad", "pole", -0.209, 0.209),
        ("pole rotation", "rad/s", "pole"),
    )

    def regions(self, state: Array, width: int, height: int) -> Regions:
        scale = width / 4.8
        x, y = width / 2 + state[0] * scale, height - 100
        tip = x + scale * np.sin(state[2]), y - scale * np.cos(state[2])
        return {
            "cart": (x - 27, y - 17, x + 27, y + 17),
            "pole": _around((x, y - 25), tip, margin=8),
        }

    def put(self, env: Any, state: Array) -> bool:
        env.state = state.copy()
        return True


class MountainCar(Description):
    actions: Sequence[str] = ("Push left", "Coast", "Push right")
    features = _features(("position", "m", "car"), ("velocity", "m/step", "car"))

    def regions(self, state: Array, width: int, height: int) -> Regions:
        scale = width / 1.8
        ground = height - (np.sin(3 * state[0]) * 0.45 + 0.55) * scale
        # As complex numbers, from the middle of the axles: the roof's corners, then the wheels'.
        body = np.array([-20 - 20j, 20 - 20j, -20 + 4j, 20 + 4j])
        body /= np.exp(1j * np.cos(3 * state[0]))
        corners = body + complex((state[0] + 1.2) * scale, ground - 10)
        return {"car": _around(*np.c_[corners.real, corners.imag], margin=5)}

    put = CartPole.put


class ContinuousMountainCar(MountainCar):
    actions = ("Push",)


class Acrobot(Description):
    actions = ("Torque -1", "No torque", "Torque +1")
    features = _features(
        ("upper link cosine", "", "upper link"),
        ("upper link sine", "", "upper link"),
        ("lower link cosine", "", "lower link"),
        ("lower link sine", "", "lower link"),
        ("upper link rotation", "rad/s", "upper link"),
        ("lower link rotation", "rad/s", "lower link"),
    )

    def regions(self, state: Array, width: int, height: int) -> Regions:
        angles = np.cumsum(np.arctan2(state[[1, 3]], state[[0, 2]]))
        links = width / 4.4 * np.c_[np.sin(angles), np.cos(angles)]
        top, elbow, tip = np.cumsum([(width / 2, height / 2), *links], axis=0)
        return {
            "upper link": _around(top, elbow, margin=13),
            "lower link": _around(elbow, tip, margin=13),
        }

    def put(self, env: Any, state: Array) -> bool:
        env.state = np.r_[np.arctan2(state[[1, 3]], state[[0, 2]]), state[4:]]
        return True


class Pendulum(Description):
    actions = ("Torque",)
    features = _features(
        ("tip height", "m", "pendulum"),
        ("tip to the left", "m", "pendulum"),
        ("rotation", "rad/s", "pendulum"),
    )

    def regions(self, state: Array, width: int, height: int) -> Regions:
        pivot = width / 2, height / 2
        tip = pivot[0] - state[1] * width / 4.4, pivot[1] - state[0] * width / 4.4
        return {"pendulum": _around(pivot, tip, margin=14)}

    def put(self, env: Any, state: Array) -> bool:
        env.state = np.array([np.arctan2(state[1], state[0]), state[2]])
        return True


class LunarLander(Description):
    # The space's own bounds are up to ten times what a flight reaches.
    features = (
        *_features(
            ("sideways position", "half-screens", "position", -1, 1),
            ("height", "half-screens", "position", 0, 1.5),
            ("sideways velocity", "", "velocity", -1, 1),
            ("upward velocity", "", "velocity", -1.5, 0.5),
            ("tilt", "rad", "attitude", -1, 1),
            ("rotation", "× 2.5 rad/s", "attitude", -1, 1),
        ),
        {"name": "right leg", "words": _CONTACT, "group": "legs"},
        {"name": "left leg", "words": _CONTACT, "group": "legs"},
    )

    def __init__(self, env: Any) -> None:
        discrete = ("Nothing", "Left engine", "Main engine", "Right engine")
        self.actions = ("Main engine", "Side engines") if env.continuous else discrete

    def regions(self, state: Array, width: int, height: int) -> Regions:
        centre = (1 + state[0]) * width / 2, height * (0.75 - state[1] / 2) - 18
        return dict.fromkeys(
            ("position", "velocity", "attitude", "legs"), _around(centre, margin=32)
        )


def _leg(leg: str) -> list[dict[str, Any]]:
    parts = ("hip angle", "rad"), ("hip speed", ""), ("knee angle", ""), ("knee speed", "")
    joints = _features(*((f"{leg} {part}", unit, f"{leg} leg") for part, unit in parts))
    return [*joints, {"name": f"{leg} foot", "words": _CONTACT, "group": f"{leg} leg"}]


class BipedalWalker(Description):
    """Its two legs are drawn in a light colour and a dark one."""

    actions = ("Light hip", "Light knee", "Dark hip", "Dark knee")
    features = (
        *_features(
            ("hull tilt", "rad", "hull"),
            ("hull rotation", "", "hull"),
            ("forward speed", "", "hull"),
            ("upward speed", "", "hull"),
        ),
        *_leg("light"),
        *_leg("dark"),
        *_features(*((f"range finder {ray}", "", "ground") for ray in range(1, 11))),
    )


class Grid(Description):
    def __init__(self, rows: int, columns: int, actions: Sequence[str]) -> None:
        self.shape, self.actions = (rows, columns), actions
        self.features = [
            {"name": name, "values": range(size), "group": "cell"}
            for name, size in (("row", rows), ("column", columns))
        ]

    def regions(self, state: Array, width: int, height: int) -> Regions:
        down, across = height / self.shape[0], width / self.shape[1]
        top, left = state[0] * down, state[1] * across
        return {"cell": (left, top, left + across, top + down)}

    def put(self, env: Any, state: Array) -> bool:
        env.s = int(np.ravel_multi_index(tuple(state.astype(int)), self.shape))
        return True


CIRCLES: dict[type[Description], list[tuple[int, int]]] = {Pendulum: [(0, 1)]}
"""Pairs of features that are the cosine and sine of one angle, though not named so."""

BY_CLASS_NAME: dict[str, Callable[[Any], Description]] = {
    "CartPoleEnv": lambda env: CartPole(),
    "MountainCarEnv": lambda env: MountainCar(),
    "Continuous_MountainCarEnv": lambda env: ContinuousMountainCar(),
    "AcrobotEnv": lambda env: Acrobot(),
    "PendulumEnv": lambda env: Pendulum(),
    "LunarLander": LunarLander,
    "BipedalWalker": lambda env: BipedalWalker(),
    "FrozenLakeEnv": lambda env: Grid(env.nrow, env.ncol, ("Left", "Down", "Right", "Up")),
    "CliffWalkingEnv": lambda env: Grid(
        env.shape[0], env.shape[1], ("Up", "Right", "Down", "Left")
    ),
}
