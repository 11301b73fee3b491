"""Atari games as pictures: the joystick's names, and the things on Pong's court."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.environments.pictures import objects
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.pictures.observer import PictureObserver
from butfor.core.environments.pictures.picture import Finder, Found, Picture, Places, commonest
from butfor.core.environments.world import World
from butfor.core.families.atari.world import AtariWorld
from butfor.core.steps import Scene, Step

# On Pong's screen of 160 x 210: where the scores end, and where each paddle's column begins.
_SCREEN, _SCORES, _COLUMNS, _PADDLE_WIDTH = (160, 210), 24, (140, 16), 4
_PONG = {"RIGHT": "UP", "LEFT": "DOWN", "RIGHTFIRE": "UPFIRE", "LEFTFIRE": "DOWNFIRE"}
_BALL_HEIGHT = 101  # in Breakout's memory. It is 0 while no ball is in play


class AtariObserver(PictureObserver):
    world: AtariWorld

    @classmethod
    def handles(cls, world: World) -> bool:
        return isinstance(world, AtariWorld) and super().handles(world)

    @property
    def _meanings(self) -> list[str]:
        """The joystick's position for each action, if those are the agent's actions."""
        base = self.world.base
        usual = self.world.own_actions and hasattr(base.action_space, "n")
        return list(base.get_action_meanings()) if usual else []

    @property
    def _is_usual_pong(self) -> bool:
        return self.world.game == "pong" and len(self._meanings) == 6

    def action_names(self) -> Sequence[str]:
        renamed = _PONG if self._is_usual_pong else {}
        return [_joystick(renamed.get(meaning, meaning)) for meaning in self._meanings]

    def finder_for(self, picture: Picture) -> str:
        is_court = picture.is_frame and self.world.game == "pong"
        return Pong.name if is_court else super().finder_for(picture)

    def domain(self, visited: Array) -> PictureDomain:
        """In Pong the button does not move the paddle."""
        alike = ((0, 1), (2, 4), (3, 5)) if self._is_usual_pong else ()
        return replace(super().domain(visited), alike=alike)

    def look(self, domain: Domain, step: Step) -> Step:
        """In Breakout the button only serves, so it does nothing while the ball is in play."""
        step, meanings = super().look(domain, step), self._meanings
        if not (self.world.game == "breakout" and self.world.base.ale.getRAM()[_BALL_HEIGHT]):
            return step
        groups: dict[str, list[int]] = {}
        for action, meaning in enumerate(meanings):
            groups.setdefault(meaning.removesuffix("FIRE") or "NOOP", []).append(action)
        alike = [group for group in groups.values() if len(group) > 1]
        return replace(step, scene=replace(step.scene, facts={"alike": alike}))


def _joystick(meaning: str) -> str:
    if meaning in ("NOOP", "FIRE"):
        return "Stay" if meaning == "NOOP" else "Fire"
    ways = [way for way in ("up", "down", "left", "right") if way.upper() in meaning]
    return " and ".join(ways).capitalize() + " with fire" * ("FIRE" in meaning)


class Pong(Finder):
    name, causes = "pong", "the ball, the paddles and the score"
    lasting = "its own paddle", "the ball", "the other paddle"

    def role(self, scene: Scene) -> str:
        return "moves the paddle on the right"

    def backdrop(self, picture: Picture, frames: Array) -> Array:
        """Each row is one colour, even where a paddle rests by a wall."""
        backdrop = objects.backdrop_of(frames, picture)
        backdrop[:] = np.array([commonest(row) for row in backdrop])[:, None]
        return backdrop

    def find(self, picture: Picture, frames: Array, last: Places) -> list[Found]:
        """Each paddle is the largest part of its own column. The rest of the court is the ball."""
        ball = objects.foreground(frames, picture)
        across, down = np.divide(picture.size, _SCREEN)
        scores = ball.copy()
        ball[:, : round(_SCORES * down)] = False
        scores &= ~ball
        paddles = np.zeros((2, *ball.shape), bool)
        for paddle, left in zip(paddles, _COLUMNS, strict=True):
            column = slice(int(left * across), int(np.ceil((left + _PADDLE_WIDTH) * across)))
            for mask, court in zip(paddle, ball, strict=True):
                for part in objects.largest_parts(court[:, column], 1):
                    mask[:, column] = part
        return [
            Found(self.lasting[0], paddles[0], 2),
            Found(self.lasting[1], ball & ~paddles.any(axis=0), 0),
            Found(self.lasting[2], paddles[1], 1),
            Found("the score", scores, 3),
        ]
