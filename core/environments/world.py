"""A running environment, and what butfor knows about its rules.

That knowledge is looked up by `env.unwrapped`, so it holds behind wrappers and descriptions.
What the agent's observation means is a separate matter: see `observer.py`.
"""

import copy
import math
import re
import struct
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.action_parts import part_sizes, raw_actions
from butfor.core.environments.byte_rows import ByteRows
from butfor.core.environments.failures import Failure, FailureRule, check_key, info_rule
from butfor.core.environments.making.copying import copy_of
from butfor.core.environments.making.wiring import trace
from butfor.core.environments.rendering import render
from butfor.core.environments.table import Model, Table
from butfor.core.environments.wrapping import every_layer, is_stock, layers
from butfor.core.errors import ButforError
from butfor.core.rewards.rewriting import NOTHING
from butfor.core.rewards.splitter import Splitter
from butfor.core.rewards.terms import UNSPLIT, Amounts, Term, adds_up, declared_in
from butfor.core.steps import Action
from butfor.core.user_code.luck import Luck
from butfor.core.user_code.objects import holds_users_code, mentions
from butfor.core.user_code.patching import replaced

SURVEY_STEPS = 1500
MAX_EPISODE_STEPS = 1_000_000
"""With no time limit, butfor cuts an episode short after this many steps."""
_UNSUCCESSFUL = info_rule("is_success", fails_when=False)
_NO_LUCK = nullcontext()


Splitting = Literal["", "source", "declared", "whole"]
"""Where a reward's terms come from: nowhere, the code, `info`, or the reward as one term."""


class InvalidValue(ValueError):
    """The environment gave NaN, or a reward that is not finite."""

    def __init__(self, text: str, column: int | None = None) -> None:
        super().__init__(text)
        self.column = column
        """Its place in the observation, or None for the reward."""


class World:
    """Any Gymnasium environment. Subclasses add what is known of a particular one.

    Only one thread may use a world. It is never closed, because that would shut pygame down for
    every other world too.
    """

    aliases: ClassVar[Mapping[str, str]] = {}
    """Built-in names, and the Gymnasium ids that they stand for."""
    term_names: Mapping[str, str] = {}
    """Plain names for reward terms, by a pattern that their code or their amount begins with."""
    steps_a_second: float = 3000
    """A nominal speed. Budgets count steps at this speed, so that no result needs a clock."""

    def __init__(self, env: Any, reset_options: Mapping[str, Any]) -> None:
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
        self.cut_short = False
        """Whether it was butfor that truncated the episode, at `most_steps`."""
        self.reward = self.total = 0.0
        self.own_reward = self.own_total = 0.0
        """The same before any wrapper changed them. Outcomes go by these."""
        self.info: Mapping[str, Any] = {}
        self.info_keys: set[str] = set()
        """Every key that `info` has had in this episode."""
        self.splitting: Splitting = ""
        self.terms = Amounts()
        """The last reward, term by term, if it is `splitting`."""
        self._code_names: dict[str, str] = {}
        self.trace = 0
        """A checksum of the episode's observations and rewards so far."""
        self.remake: Callable[[], Any] = lambda: env
        self.afresh = False
        """Whether each episode gets a new copy, because `reset` leaves something behind."""
        self._untouched: Any = None
        self.reset_options = dict(reset_options) or None
        self.luck = Luck(every_layer(env)) if holds_users_code(every_layer(env)) else None
        """None if all its code is known to draw only from `np_random`."""
        self._reports_success = mentions(every_layer(env), "is_success")
        self.failure_rule: FailureRule | None = None
        """The user's own idea of failing. It replaces what butfor knows."""
        self.give_way: Callable[[], object] = lambda: None
        """A world with long steps calls this within them, so that the window can make it wait."""
        self._action_space, self._observation_space = env.action_space, env.observation_space
        self._has_parts = bool(part_sizes(env.action_space))
        self.wiring = trace(env, self.reset_options)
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
    def timed_out(self) -> bool:
        """Whether the environment's own time limit ended the episode."""
        return self.truncated and not (self.terminated or self.cut_short)

    @property
    def unfinished(self) -> bool:
        """Whether time ran out before it reached its aim, though that is no failure here."""
        return False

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
    def time_limit(self) -> int | None:
        """The most steps that an episode can take, if a `TimeLimit` says."""
        limits = (one for one in every_layer(self.env) if type(one).__name__ == "TimeLimit")
        return min((one._max_episode_steps for one in limits), default=None)

    @cached_property
    def most_steps(self) -> int:
        """The time limit, or else butfor's own cap. A small table needs no long episodes."""
        return self.time_limit or (10_000 if self.table or self.own_rules else MAX_EPISODE_STEPS)

    @cached_property
    def table(self) -> Table | None:
        """The world's rules in full, if a table can hold them. See `table_state`."""
        return Table(model) if (model := self.model) else None

    def table_state(self) -> int:
        """The table's row for the present state."""
        return int(self.observation[0])

    def luck_left(self) -> object:
        """A value that changes whenever the world draws a random number."""
        return self.luck.mark() if self.luck else self.base.np_random.bit_generator.state

    @property
    def knows_failure(self) -> bool:
        """Whether anything counts as failing here. Ask it after a step, as `info` may tell."""
        known = type(self).known_failure is not World.known_failure
        return known or self.failure_rule is not None or self._has_success

    @property
    def _has_success(self) -> bool:
        """Many environments set `is_success` only when it is true, so their code tells too."""
        return self._reports_success or "is_success" in self.info_keys

    def check_failure_key(self, keys: Collection[str]) -> None:
        """Refuse a rule about an entry of `info` that is not among these `info_keys`."""
        check_key(self.failure_rule, keys)

    def failure(self) -> Failure | None:
        """The failure that the last step led to, if any. An episode may go on after one."""
        return self.failure_rule(self) if self.failure_rule else self.known_failure()

    def may_be_stuck(self, failure: Failure | None) -> bool:
        """Whether time ran out on a failed episode. With only a low return, it may be balancing."""
        if failure is None or self.terminated or not self.truncated:
            return False
        return not failure.by_return or self.known_failure() is not None

    def known_failure(self) -> Failure | None:
        return _UNSUCCESSFUL(self) if self._has_success else None

    def jostle(self, random: np.random.Generator) -> bool:
        """Change the scene a little, without observing it. Returns False if that cannot be done."""
        return False

    def reset(self, seed: int) -> None:
        if self.afresh:
            self.renew()
        self.total = self.own_total = 0.0
        if self.luck:
            self.luck.seed(seed)
        options = {"options": copy.deepcopy(self.reset_options)} if self.reset_options else {}
        with self.luck or _NO_LUCK, self._noting_own():
            if self.luck:  # if reset() does not seed it, it is made anew from this luck
                self.base._np_random = None
            observation, self.info = self._followed("reset")(seed=seed, **options)
        self.observe(observation)
        self.terminated = self.truncated = self.cut_short = False
        self._steps_with_edit, self.info_keys = 0, set(self.info)
        self.trace = zlib.crc32(self.observation.data)

    def step(self, action: Action) -> None:
        taken, before, self.own_reward = self._as_taken(action), self.observation, 0.0
        step = self._followed("step")
        if self.luck is None and self.wiring.plain:  # even an idle `with` shows in a quick step
            observation, reward, terminated, truncated, self.info = step(taken)
        else:
            with self.luck or _NO_LUCK, self._noting_own():
                observation, reward, terminated, truncated, self.info = step(taken)
        self.observe(observation)
        if self._steps_with_edit:
            self._steps_with_edit -= 1
            self.observation = self.wiring.aged(before, self.observation)
        sound = type(reward) is float and math.isfinite(reward)
        self.reward = reward if sound else _checked_reward(reward)
        self.terms = self._split(reward) if self.splitting else {}
        self.own_reward = self.reward if self.wiring.plain else self.own_reward
        self.total += self.reward
        self.own_total += self.own_reward
        self.terminated, self.truncated = bool(terminated), bool(truncated)
        if self.info:
            self.info_keys.update(self.info)
        self.trace = zlib.crc32(
            self.observation.tobytes() + struct.pack("d", self.reward), self.trace
        )

    @cached_property
    def _splitter(self) -> Splitter:
        return Splitter(every_layer(self.env))

    def _followed(self, method: str) -> Any:
        if self.splitting != "source" or self.table or "" in self.term_names:
            return getattr(self.env, method)
        if method == "reset":
            self._splitter.ledger.forget(everything=True)
        return self._splitter.follow(getattr(self.env, method), 1 if method == "step" else NOTHING)

    def _split(self, given: Any) -> Amounts:
        reward = self.reward
        if self.table:
            return {self.kind_of_reward(reward): reward} if reward else {}
        if "" in self.term_names:  # one name fits every term
            return {self.term_names[""]: reward} if reward else {}
        if self.splitting == "declared":
            declared = declared_in(self.info)
            rest = {} if adds_up(declared, reward) else {UNSPLIT: reward - sum(declared.values())}
            return declared | rest
        if self.splitting == "whole":
            return {UNSPLIT: reward}
        amounts = self._splitter.amounts(given, reward)
        if not self.term_names:
            return amounts
        named = Amounts()
        for code, amount in amounts.items():
            name = self._code_names.get(code) or self._plain_name(code)
            named[name] = named.get(name, 0.0) + amount
        return named

    def kind_of_reward(self, reward: float) -> str:
        """In a transition table, each amount that is paid counts as a term."""
        return self.term_names.get(f"{reward:g}", f"reward of {reward:g}")

    def _plain_name(self, code: str) -> str:
        names = (name for start, name in self.term_names.items() if re.match(start, code))
        return self._code_names.setdefault(code, next(names, code))

    def term(self, name: str) -> Term:
        """Where a term that has been paid is in the code."""
        if self.splitting != "source" and "_splitter" not in vars(self):
            return Term(name)
        code = next((code for code, plain in self._code_names.items() if plain == name), name)
        return replace(self._splitter.term(code), name=name)

    def _as_taken(self, action: Action) -> Any:
        space = self._action_space
        if self._has_parts:
            return raw_actions(space, action)
        if isinstance(action, int):
            return action + int(space.start)
        taken = np.array(action).reshape(space.shape)  # np.clip is several times as slow
        return np.minimum(np.maximum(taken, space.low), space.high).astype(space.dtype)

    def renew(self) -> None:
        """Go on in an environment that has never been played. A copy is quicker than a new one."""
        mode, env = self.base.render_mode, None
        self._untouched = self._untouched or self.remake()
        with suppress(ButforError):
            env = copy_of(self._untouched)
        self.env = env or self.remake()
        self.base.render_mode, self.luck = mode, Luck(every_layer(self.env))

    def edit(self, observation: Array) -> None:
        """Make an edited row the present one. A frame stack then shows it as it grows older."""
        self.observation, self._steps_with_edit = observation, self.wiring.most_lag

    def _noting_own(self) -> AbstractContextManager[None]:
        """Notes the environment's own observation and reward, before the wrappers change them."""
        if self.wiring.plain:
            return _NO_LUCK
        adapters = [layer for layer in layers(self.env) if is_stock(layer, "FromOld")]
        base = (adapters or [self.base])[-1]

        def noting(method: Any) -> Any:
            def call(*arguments: Any, **keywords: Any) -> Any:
                result = method(*arguments, **keywords)
                if self.wiring.sources:
                    self.raw = self._flatten(base.observation_space, result[0])
                if len(result) > 2:
                    self.own_reward += float(np.sum(result[1]))
                return result

            return call

        return replaced(base, step=noting(base.step), reset=noting(base.reset))

    def observe(self, observation: Any) -> None:
        """Check a raw observation, and make it the present one."""
        if self.byte_rows:
            self.observation = self.byte_rows.packed(observation)
            return
        row = self._flatten(self._observation_space, observation)
        if len(row) != self._width:
            raise ValueError(f"it gave {len(row)} numbers, and its space has {self._width}")
        if math.isnan(row.dot(row)):
            raise InvalidValue("it gave an observation with NaN in it", int(np.isnan(row).argmax()))
        self.observation = row

    def frame(self) -> Any:
        """The environment's own picture of the present, or None if it draws none."""
        with (
            self.luck.fork(every_layer(self.env))
            if self.luck and self.env.render_mode
            else _NO_LUCK
        ):
            return render(self.env)  # whatever it draws for decoration leaves the episode as it is

    def unavailable(self) -> tuple[int, ...]:
        """The actions that would have no effect now."""
        return ()

    def measures(self) -> dict[str, float]:
        """Figures about the last step, such as speed, that show how an agent earns its return."""
        return {}

    def outcome(self) -> str:
        """How the episode ended, in a word or two."""
        if self.cut_short:
            return f"Cut short by butfor after {self.most_steps:,} steps"
        if self._has_success and not (_UNSUCCESSFUL(self) or self.failure()):
            return "Succeeded"
        if self.timed_out:
            return "Time is up"
        return failure.text if (failure := self.failure()) else "Episode over"

    def ending_text(self) -> str:
        """The outcome with its details: "Crashed into car C"."""
        return self.outcome()

    def reshuffle(self, seed: int) -> None:
        """Give the rest of the episode fresh luck: redraw whatever the agent cannot know yet."""
        if self.luck:
            self.luck.reshuffle(seed)
        else:
            self.base.np_random = np.random.default_rng(seed)

    def save(self) -> object | None:
        """A snapshot for `load`, or None if replaying from the seed is quick enough."""
        return None

    def load(self, snapshot: Any) -> None:
        raise NotImplementedError


def _checked_reward(reward: Any) -> float:
    if not isinstance(reward, (float, int)):
        if np.size(reward) != 1:
            raise ValueError(
                f"the reward must be one number, and it gave {np.size(reward)}. A wrapper such as "
                "MO-Gymnasium's LinearReward makes one of several"
            )
        reward = np.asarray(reward).item()
    if not math.isfinite(reward):
        raise InvalidValue(f"its reward was {'NaN' if math.isnan(reward) else 'infinite'}")
    return float(reward)
