"""MiniGrid, seen as codes or as pixels, through the agent's own view or from above."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.description import Description
from butfor.core.environments.making.maker import Maker
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.pictures.observer import PictureObserver
from butfor.core.environments.pictures.picture import Found
from butfor.core.environments.registry import is_a
from butfor.core.environments.world import World
from butfor.core.families.endings import StandardWorld
from butfor.core.families.minigrid.cells import AGENT, find_minigrid
from butfor.core.steps import Box, Step

_ACTIONS = ("Turn left", "Turn right", "Forward", "Pick up", "Drop", "Toggle", "Done")


class MiniGridMaker(Maker):
    @classmethod
    def handles(cls, creator: Any) -> bool:
        return MiniGridWorld.handles(creator)

    def settled(self, env: Any) -> Any:
        """The observation has a sentence in it. Agents that ignore it can be explained."""
        from gymnasium.wrappers import FilterObservation

        parts = getattr(env.observation_space, "spaces", None)
        if isinstance(parts, dict) and is_a(parts.get("mission"), "MissionSpace", "minigrid."):
            return FilterObservation(env, [key for key in parts if key != "mission"])
        return env


class MiniGridWorld(StandardWorld):
    environments, library = ("MiniGridEnv",), "minigrid."
    needs_success, steps_a_second = True, 2000

    def mishap(self) -> str:
        return "Failed its mission" if self.terminated and self.own_reward <= 0 else ""


class MiniGridObserver(PictureObserver):
    def __init__(self, world: World, description: Description | None = None) -> None:
        super().__init__(world, description)
        world.reset(0)
        picture, self._view = self.pictures[0], self._recognised()
        if self._view and not self._view[1]:
            codes = replace(picture, players="minigrid", turned=True, is_frame=False)
            self.pictures = (codes, *self.pictures[1:])

    @classmethod
    def handles(cls, world: World) -> bool:
        return super().handles(world) and isinstance(world, MiniGridWorld)

    def action_names(self) -> Sequence[str]:
        return _ACTIONS[: self.world.base.action_space.n]

    def find(self, domain: PictureDomain, step: Step) -> list[list[Found]]:
        found = super().find(domain, step)
        if self._view:
            whole, tile = self._view
            things = [
                thing._replace(place=self._place(thing.mask[0], whole))
                for thing in find_minigrid(self._codes(whole))
            ]
            found[0] = (self._in_pixels(things, whole, tile) if tile else things) or found[0]
        return found

    def _recognised(self) -> tuple[bool, int] | None:
        """Whether the picture is of the whole grid, and a cell's size in it: 0 for codes."""
        base, frames = self.world.base, self.pictures[0].of(self.world.observation)
        for whole in (False, True) if len(frames) == 1 else ():
            codes = self._codes(whole)
            if np.array_equal(frames[0], codes):
                return whole, 0
            if tile := frames.shape[2] // len(codes):
                drawn = base.get_frame(base.highlight, tile, agent_pov=not whole)
                if np.array_equal(frames[0], drawn):
                    return whole, tile
        return None

    def _codes(self, whole: bool) -> Array:
        base = self.world.base
        codes: Array = base.grid.encode() if whole else base.gen_obs()["image"]
        if whole:
            codes[tuple(base.agent_pos)] = AGENT, 0, base.agent_dir
        return codes

    def _in_pixels(self, things: list[Found], whole: bool, tile: int) -> list[Found]:
        """An erased cell shows the empty floor, lit as the cell was."""
        from minigrid.core.grid import Grid

        base, codes = self.world.base, self._codes(whole)
        lit = np.zeros(codes.shape[:2], bool)
        for cell in np.argwhere(self._codes(False)[..., 0] > 0):
            x, y = self._in_world(cell[None])[0] if whole else cell
            if 0 <= x < codes.shape[0] and 0 <= y < codes.shape[1]:
                lit[x, y] = base.highlight or not whole
        own = (-1, -1) if whole else (len(codes) // 2, len(codes) - 1)
        floor = Grid(*lit.shape).render(tile, own, 3, lit)
        block = np.ones((tile, tile), bool)
        return [
            thing._replace(mask=np.kron(thing.mask[0].T, block)[None], behind=floor)
            for thing in things
        ]

    def _in_world(self, cells: Array) -> Array:
        """Rows of x and y in the agent's view, as those of the grid."""
        base, size = self.world.base, self.world.base.agent_view_size
        ahead, right = size - 1 - cells[:, 1:], cells[:, :1] - size // 2
        return np.asarray(base.agent_pos + ahead * base.dir_vec + right * base.right_vec)

    def _place(self, mask: Array, whole: bool) -> Box:
        base, cells = self.world.base, np.argwhere(mask)
        cells = (cells if whole else self._in_world(cells)).clip(
            0, (base.width - 1, base.height - 1)
        )
        corners = np.r_[cells.min(axis=0), cells.max(axis=0) + 1] * base.tile_size
        left, top, right, bottom = corners.tolist()
        return left, top, right, bottom
