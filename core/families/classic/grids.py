"""FrozenLake and CliffWalking."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.alternatives import Alternatives
from butfor.core.environments.domain import Ghost
from butfor.core.environments.facts import Fact
from butfor.core.environments.making.maker import Guess, Maker
from butfor.core.environments.registry import is_a
from butfor.core.families.classic.game import Game, Regions
from butfor.core.families.classic.parts import ClassicDomain
from butfor.core.families.endings import StandardWorld
from butfor.core.families.outlines import centre, outlined, person

_CLIFF_REWARD = -100


class FrozenLakeMaker(Maker):
    @classmethod
    def handles(cls, creator: Any) -> bool:
        return is_a(creator, "FrozenLakeEnv", "gymnasium.")

    def keywords(
        self, spec: Any, creator: Any, options: dict[str, Any], said: list[str]
    ) -> tuple[Any, dict[str, Any]]:
        every = {"map_name": "4x4"} | spec.kwargs | options
        if not (every["map_name"] or every.get("desc")):
            said.append(
                Guess(
                    "FrozenLake's map is random here, so it is not the one that your agent knows. "
                    "Name that one: --env-option map_name=8x8, or --env-option desc=[SFF,FHF,FFG]."
                )
            )
        return super().keywords(spec, creator, options, said)


class FrozenLakeWorld(StandardWorld):
    environments, needs_success = ("FrozenLakeEnv",), True
    term_names: Mapping[str, str] = {"1": "goal"}

    def mishap(self) -> str:
        return "Fell into a hole" if self.base.desc.flat[self.base.s] == b"H" else ""


class CliffWorld(StandardWorld):
    environments, needs_success = ("CliffWalkingEnv",), True
    term_names: Mapping[str, str] = {"-1": "step cost", "-100": "cliff"}

    def mishap(self) -> str:
        # A fall puts the walker back at the start, so only the reward tells it from a step there.
        return "Fell off the cliff" if self.own_reward <= _CLIFF_REWARD else ""


class FrozenLake(Game):
    environment, role = "FrozenLakeEnv", "is the figure that walks on the grid"
    actions = ("Left", "Down", "Right", "Up")

    def fit(self, base: Any) -> None:
        self.shape = base.desc.shape if hasattr(base, "desc") else base.shape
        self.features = [
            {"name": name, "values": range(size), "group": "cell"}
            for name, size in zip(("row", "column"), self.shape, strict=True)
        ]

    def reading(self, feature: int, state: Array) -> Fact:
        return Fact("the agent", f"in {('row', 'column')[feature]} {state[feature]:g}")

    def regions(self, state: Array, width: int, height: int) -> Regions:
        down, across = height / self.shape[0], width / self.shape[1]
        top, left = state[0] * down, state[1] * across
        return {"cell": (left, top, left + across, top + down)}

    def put(self, env: Any, state: Array) -> bool:
        env.s = int(np.ravel_multi_index(tuple(state.astype(int)), self.shape))
        return True


class CliffWalking(FrozenLake):
    environment, actions = "CliffWalkingEnv", ("Up", "Right", "Down", "Left")


class GridAlternatives(Alternatives):
    @classmethod
    def handles(cls, domain: Any) -> bool:
        return isinstance(domain, ClassicDomain) and isinstance(domain.game, FrozenLake)

    def ghosts(self, state: Array) -> list[Ghost]:
        ghosts = []
        for region in self.step.scene.regions[:1]:
            left, top, right, bottom = region.box
            down, across = (state - self.step.state) * (bottom - top, right - left)
            middle = centre(region.box) + complex(across, down)
            ghosts.append(outlined(region, person(middle, 0.8 * (bottom - top))))
        return ghosts
