"""Atari games: what failing is, and returning to a step without playing up to it."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from butfor.core.environments.failures import Failure
from butfor.core.environments.making.maker import Maker
from butfor.core.environments.registry import is_a
from butfor.core.environments.world import World
from butfor.core.environments.wrapping import ATARI, layers
from butfor.core.errors import ButforError
from butfor.core.steps import Action

FRAMES_A_SECOND = 60
# These have no lives, and a negative reward is a point for the other side.
_MATCHES = ("pong", "tennis", "ice_hockey", "double_dunk", "surround")
_SURE_FRAMES = 12
"""An action that is held this long has taken effect, but for one time in 17 million."""


def _is_atari(thing: Any) -> bool:
    return is_a(thing, "AtariEnv", "ale_py.")


class AtariMaker(Maker):
    @classmethod
    def handles(cls, creator: Any) -> bool:
        return _is_atari(creator)

    def before_wrappers(self, base: Any, paths: Sequence[str], options: Mapping[str, Any]) -> None:
        """Unless the user chose the game's own frame skip, it is not added to the wrapper's."""
        import gymnasium

        usual = gymnasium.spec(base.spec.id).kwargs if base.spec else {}
        chosen = "frameskip" in options or base._frameskip != usual.get("frameskip", 4)
        if ATARI in paths and not chosen:
            base._frameskip = 1


class _Anchor(NamedTuple):
    """The game before a step."""

    step: int
    emulator: Any
    settings: list[Any]
    totals: tuple[float, float]


class AtariWorld(World):
    steps_a_second = 400

    def __init__(self, env: Any, reset_options: Mapping[str, Any]) -> None:
        super().__init__(env, reset_options)
        self.game = str(self.base._game)
        self._lost_life = False
        self._seed, self._actions = 0, list[Action]()
        self._anchors: list[_Anchor] = []
        """The last two."""

    @classmethod
    def handles(cls, base: Any) -> bool:
        return _is_atari(base)

    @property
    def step_seconds(self) -> float:
        return float(np.mean(self.base._frameskip)) * self.wiring.repeats / FRAMES_A_SECOND

    @property
    def _is_sticky(self) -> bool:
        return bool(self.base.ale.getFloat("repeat_action_probability"))

    @property
    def random(self) -> bool:
        return self._is_sticky or not isinstance(self.base._frameskip, int)

    def luck_left(self) -> object:
        """Sticky actions draw a number in the emulator at every frame."""
        return super().luck_left(), self._is_sticky and self.base.ale.getEpisodeFrameNumber()

    def reset(self, seed: int) -> None:
        for wrapper in layers(self.env):
            if hasattr(wrapper, "was_real_done"):  # or it would go on with the next life
                wrapper.was_real_done = True
        super().reset(seed)
        self._lost_life, self._seed, self._actions, self._anchors = False, seed, [], []

    def step(self, action: Action) -> None:
        lives, index = self.base.ale.lives(), len(self._actions)
        since = index - (self._anchors[-1].step if self._anchors else 0)
        if since * self.step_seconds * FRAMES_A_SECOND >= _SURE_FRAMES:
            emulator, settings = self.base.clone_state(include_rng=True), self._settings()
            anchor = _Anchor(index, emulator, self._copied(settings), (self.total, self.own_total))
            self._anchors = [*self._anchors[-1:], anchor]
        super().step(action)
        self._actions.append(action)
        self._lost_life = self.base.ale.lives() < lives

    def known_failure(self) -> Failure | None:
        if self.game in _MATCHES:
            return Failure("Lost a point") if self.own_reward < 0 else None
        return Failure("Lost a life") if self._lost_life else None

    def measures(self) -> dict[str, float]:
        """Every game ends in a failure, so only how seldom they come tells agents apart."""
        lost = "points lost" if self.game in _MATCHES else "lives lost"
        return {
            f"{lost} in 1,000 steps": 1000.0 * (self.known_failure() is not None),
            "points scored in 1,000 steps": 1000.0 * max(self.own_reward, 0),
        }

    def outcome(self) -> str:
        if not self.terminated:
            return super().outcome()
        if self.game in _MATCHES:
            return "Won" if self.own_total > 0 else "Lost" if self.own_total < 0 else "Drew"
        return "Game over" if self.base.ale.game_over() else super().outcome()

    def reshuffle(self, seed: int) -> None:
        super().reshuffle(seed)
        if self._is_sticky:  # The emulator cannot be seeded anew, so some of its draws are used up.
            state = self.base.clone_state()
            self._hold(self._actions[-1] if self._actions else 0, _SURE_FRAMES + 37 * seed % 101)
            self.base.restore_state(state)

    def save(self) -> object:
        """An earlier state, and the actions since.

        The emulator's state lacks the screen and the action that may stick. Playing the last few
        steps again brings both back.
        """
        anchor = self._anchors[0] if len(self._anchors) == 2 else None
        return self._seed, anchor, tuple(self._actions), self.base.ale.getRAM().copy()

    def load(self, snapshot: Any) -> None:
        seed, anchor, actions, memory = snapshot
        first = anchor.step if anchor else 0
        guesses = [actions[first - 1], *range(len(self.base._action_set))] if anchor else [0]
        for stuck in guesses:
            if anchor:
                self._return_to(anchor, stuck)
                self._seed, self._actions, self._anchors = seed, list(actions[:first]), [anchor]
            else:
                self.reset(seed)
            for action in actions[first:]:
                self.step(action)
            if np.array_equal(self.base.ale.getRAM(), memory):
                return
        raise ButforError("The game did not come back to this step. A wrapper may ignore its seed.")

    def _return_to(self, anchor: _Anchor, stuck: Action) -> None:
        if self._is_sticky:
            self.base.restore_state(anchor.emulator)
            self._hold(stuck, _SURE_FRAMES)
        self.base.restore_state(anchor.emulator)
        self.base.np_random, *of_wrappers = self._copied(anchor.settings)
        for wrapper, attributes in zip(layers(self.env), of_wrappers, strict=True):
            vars(wrapper).update(attributes)
        self.total, self.own_total = anchor.totals

    def _hold(self, action: Action, frames: int) -> None:
        choices = self.base._action_set
        for _ in range(frames):
            self.base.ale.act(choices[action % len(choices) if isinstance(action, int) else 0])

    def _settings(self) -> list[Any]:
        """All that changes outside the emulator: the luck, and such things as a frame stack."""

        def changes(part: Any) -> bool:
            library = type(part).__module__
            is_fixed = callable(part) or library.startswith(("gymnasium.", "ale_py."))
            return not (is_fixed or hasattr(part, "unwrapped"))

        return [
            self.base.np_random,
            *({k: v for k, v in vars(one).items() if changes(v)} for one in layers(self.env)),
        ]

    def _copied(self, settings: list[Any]) -> list[Any]:
        return copy.deepcopy(settings, {id(part): part for part in (self.base, *layers(self.env))})
