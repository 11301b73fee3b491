"""A running environment, and what butfor knows about its rules.

That knowledge is looked up by `env.unwrapped`, so it holds behind wrappers and descriptions.
What the agent's observation means is a separate matter: see `observer.py`.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.action_parts import part_sizes, raw_actions
from butfor.core.environments.byte_rows import ByteRows
from butfor.core.environments.failures import Failure, FailureRule, info_rule
from butfor.core.environments.rendering import render
from butfor.core.environments.table import Model, Table
from butfor.core.environments.wiring import trace
from butfor.core.steps import Action
from butfor.core.user_code.patching import replaced

SURVEY_STEPS = 1500
_UNSUCCESSFUL = info_rule("is_success", fails_when=False)


class World:
    """Any Gymnasium environment. Subclasses add what is known of a particular one.

    Only one thread may use a world. It is never closed, because that would shut pygame down for
    every other world too.
    """

    aliases: ClassVar[Mapping[str, str]] = {}
    """Built-in names, and the Gymnasium ids that they stand for."""
    can_crash: ClassVar[bool] = False

    def __init__(self, env: Any) -> None:
        # Imported here because replay loads this module, and must not load Gymnasium.
        from butfor.core.environments import spaces

        self.env, self._flatten = env, spaces.flatten
        self._width = spaces.width(env.observation_space)
        rows = ByteRows(env.observation_space)
        self.byte_rows = rows if rows.pictures else None
        """How an observation is laid out, if it has pictures."""
        self.observation = np.zeros(0)
        """What the agent sees now, as a flat row."""
        self.raw = np.zeros(0)
        """The same before the wrappers changed it. It is kept only where `wiring` has sources."""
        self.terminated = self.truncated = False
        self.reward = self.total = 0.0
        self.info: Mapping[str, Any] = {}
        self.failure_rule: FailureRule | None = None
        """The user's own idea of failing. It replaces what butfor knows."""
        self.give_way: Callable[[], object] = lambda: None
        """A world with long steps calls this within them, so that the window can make it wait."""
        self._has_parts = bool(part_sizes(env.action_space))
        self.wiring = trace(env)
        self._steps_with_edit = 0

    @classmethod
    def handles(cls, base: Any) -> bool:
        """Whether this class knows the unwrapped environment `base`."""
        return True

    @property
    def base(self) -> Any:
        """The environment without its wrappers."""
        return self.env.unwrapped

    @property
    def own_actions(self) -> bool:
        """Whether the agent's actions are those of `base`, and not a wrapper's."""
        return self.wiring.same_actions

    @property
    def as_made(self) -> bool:
        """Whether both the actions and the observations are those of `base`."""
        return self.own_actions and self.wiring.same_observations

    @property
    def ended(self) -> bool:
        return self.terminated or self.truncated

    @property
    def crashed(self) -> bool:
        return False

    @property
    def random(self) -> bool:
        """Whether the same action in the same state can lead to different futures."""
        if not (model := self.model):
            return True
        return any(len(outcomes) > 1 for actions in model.values() for outcomes in actions.values())

    @property
    def model(self) -> Model | None:
        """The transition table, if there is one and no wrapper could make it untrue."""
        return self.own_rules if self.wiring.plain else None

    @property
    def own_rules(self) -> Model | None:
        """The table of `base`, if its states and actions are the agent's."""
        table = getattr(self.base, "P", None)
        states = getattr(self.env.observation_space, "n", -1)
        fits = isinstance(table, Mapping) and np.array_equal(states, len(table))
        return table if fits and self.as_made else None

    @property
    def survey_steps(self) -> int:
        """How many steps to play at start-up, to learn which states an agent visits."""
        return SURVEY_STEPS

    @property
    def step_seconds(self) -> float:
        """How long a step of `base` lasts in real time."""
        return max(1 / (self.env.metadata.get("render_fps") or 4), 0.02)

    @property
    def steps_a_second(self) -> float:
        """A nominal speed. Budgets count steps at this speed, so that no result needs a clock."""
        return 3000

    @property
    def time_limit(self) -> int | None:
        """The most steps that an episode can take, if a `TimeLimit` says."""
        limits, env = [], self.env
        while env is not self.base:
            limits += [env._max_episode_steps] if type(env).__name__ == "TimeLimit" else []
            env = env.env
        return min(limits, default=None)

    @cached_property
    def table(self) -> Table | None:
        """The world's rules in full, if a table can hold them. See `table_state`."""
        return Table(model) if (model := self.model) else None

    def table_state(self) -> int:
        """The table's row for the present state."""
        return int(self.observation[0])

    def luck_left(self) -> object:
        """A value that changes whenever the world draws a random number."""
        return self.base.np_random.bit_generator.state

    @property
    def knows_failure(self) -> bool:
        """Whether anything counts as failing here. Ask it after a step, as `info` may tell."""
        known = type(self).known_failure is not World.known_failure
        return known or self.failure_rule is not None or "is_success" in self.info

    def failure(self) -> Failure | None:
        """The failure that the last step led to, if any. An episode may go on after one."""
        return self.failure_rule(self) if self.failure_rule else self.known_failure()

    def may_be_stuck(self, failure: Failure | None) -> bool:
        """Whether time ran out on a failed episode. With only a low return, it may be balancing."""
        if failure is None or self.terminated or not self.truncated:
            return False
        return not failure.by_return or self.known_failure() is not None

    def known_failure(self) -> Failure | None:
        return _UNSUCCESSFUL(self)

    def jostle(self, random: np.random.Generator) -> bool:
        """Change the scene a little, without observing it. Returns False if that cannot be done."""
        return False

    def reset(self, seed: int) -> None:
        self.total = 0.0
        with self._noting_raw():
            observation, self.info = self.env.reset(seed=seed)
        self.observe(observation)
        self.terminated = self.truncated = False
        self._steps_with_edit = 0

    def step(self, action: Action) -> None:
        space = self.env.action_space
        if self._has_parts:
            taken: Any = raw_actions(space, action)
        elif isinstance(action, int):
            taken = action + int(space.start)
        else:
            taken = np.clip(np.reshape(action, space.shape), space.low, space.high)
            taken = taken.astype(space.dtype)
        before = self.observation
        with self._noting_raw():
            observation, reward, terminated, truncated, self.info = self.env.step(taken)
        self.observe(observation)
        if self._steps_with_edit:
            self._steps_with_edit -= 1
            self.observation = self.wiring.aged(before, self.observation)
        if np.size(reward) != 1:
            raise ValueError(f"the reward must be one number, and it gave {np.size(reward)}")
        self.reward = float(np.asarray(reward).item())
        self.total += self.reward
        self.terminated, self.truncated = bool(terminated), bool(truncated)

    def edit(self, observation: Array) -> None:
        """Make an edited row the present one. A frame stack then shows it as it grows older."""
        self.observation, self._steps_with_edit = observation, self.wiring.most_lag

    def _noting_raw(self) -> AbstractContextManager[None]:
        def noting(method: Any) -> Any:
            def call(*arguments: Any, **keywords: Any) -> Any:
                result = method(*arguments, **keywords)
                self.raw = self._flatten(base.observation_space, result[0])
                return result

            return call

        if not self.wiring.sources:
            return nullcontext()
        base = self.base
        return replaced(base, step=noting(base.step), reset=noting(base.reset))

    def observe(self, observation: Any) -> None:
        """Check a raw observation, and make it the present one."""
        if self.byte_rows:
            self.observation = self.byte_rows.packed(observation)
            return
        row = self._flatten(self.env.observation_space, observation)
        if len(row) != self._width:
            raise ValueError(f"it gave {len(row)} numbers, and its space has {self._width}")
        if np.isnan(row).any():
            raise ValueError("it gave an observation with NaN in it")
        self.observation = row

    def frame(self) -> Any:
        """The environment's own picture of the present, or None if it draws none."""
        return render(self.env)

    def unavailable(self) -> tuple[int, ...]:
        """The actions that would have no effect now."""
        return ()

    def measures(self) -> dict[str, float]:
        """Figures about the last step, such as speed, that show how an agent earns its return."""
        return {}

    def outcome(self) -> str:
        """How the episode ended, in a word or two."""
        if self.truncated and not self.terminated:
            return "Time is up"
        return failure.text if (failure := self.failure()) else "Episode over"

    def ending_text(self) -> str:
        """The outcome with its details: "Crashed into car C"."""
        return self.outcome()

    def reshuffle(self, seed: int) -> None:
        """Give the rest of the episode fresh luck: redraw whatever the agent cannot know yet."""
        self.base.np_random = np.random.default_rng(seed)

    def save(self) -> object | None:
        """A snapshot for `load`, or None if replaying from the seed is quick enough."""
        return None

    def load(self, snapshot: Any) -> None:
        raise NotImplementedError
