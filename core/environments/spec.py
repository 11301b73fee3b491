"""How to make an environment, as plain data that a recording or another process can hold."""

import functools
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from butfor.core.environments.action_parts import part_sizes
from butfor.core.environments.byte_rows import MAX_FEATURES, MAX_PICTURE_BYTES, ByteRows
from butfor.core.environments.description import Description, load_description
from butfor.core.environments.failures import RULES, FailureRule, method_rule, parse_rule
from butfor.core.environments.making.copying import copy_of, settled
from butfor.core.environments.making.creating import make
from butfor.core.environments.making.live import LiveEnv
from butfor.core.environments.making.maker import Maker
from butfor.core.environments.making.recipes import likely_recipe, same_world
from butfor.core.environments.registry import part_for
from butfor.core.environments.rendering import start_sdl
from butfor.core.environments.simulator import Simulator, simulator_for
from butfor.core.environments.world import Splitting
from butfor.core.environments.wrapping import WrapperSpec, typed_wrappers
from butfor.core.errors import ButforError
from butfor.core.user_code.luck import Luck


@dataclass(frozen=True)
class EnvSpec:
    name: str
    """A built-in name, a Gymnasium id, "module:Id" or "module:function"."""
    options: Mapping[str, Any] = field(default_factory=dict)
    description: str | Description | type[Description] | None = None
    wrappers: tuple[WrapperSpec, ...] = ()
    """Innermost first."""
    live: LiveEnv | None = None
    """An environment to copy, in place of making one by name."""
    fails_when: str = ""
    """What counts as a failure, in place of what butfor knows. See `failures.py`."""
    reset_options: Mapping[str, Any] = field(default_factory=dict)
    afresh: bool = field(default=False, compare=False)
    """Whether each episode needs a new copy. `prepare` finds that out."""
    splitting: Splitting = field(default="source", compare=False)
    """How its rewards can be split into terms. `prepare` finds that out too."""

    @property
    def reproducible(self) -> bool:
        """Whether the name, options and wrappers are enough to make the environment again."""
        return self.live is None

    @functools.cached_property
    def stored(self) -> "EnvSpec":
        """As a recording holds it: by name, if that makes the same world as the live one."""
        if self.live is None or self.live.is_function:
            return self
        with suppress(Exception):  # whatever goes wrong, it has not been shown to be the same
            own = settled(copy_of(self.live.env), [])
            if recipe := likely_recipe(own):
                options, wrappers = recipe
                if same_world(own, EnvSpec(self.name, options, None, wrappers).start().world.env):
                    return replace(
                        self, options=options, wrappers=wrappers + self.wrappers, live=None
                    )
        return self

    def start(self) -> Simulator:
        start_sdl()
        said: list[str] = []
        env = self._made(said)
        _check_spaces(self.name, env)
        description = load_description(self.description) if self.description else None
        with Luck():
            simulator = simulator_for(env, description, said, self.reset_options)
        simulator.world.failure_rule = _failure_rule(self.fails_when, description or Description())
        simulator.world.remake, simulator.world.afresh = lambda: self._made([]), self.afresh
        return simulator

    def _made(self, said: list[str]) -> Any:
        from butfor.core.environments.making.old_api import (
            modernised,  # replay must not load Gymnasium
        )

        if self.live and not self.live.is_function:
            env = modernised(copy_of(self.live.env))
        else:
            env = make(self.name, self.options, said, self.live and self.live.env)
        base, paths = env.unwrapped, [wrapper.path for wrapper in self.wrappers]
        part_for(Maker, type(base))().before_wrappers(base, paths, self.options)
        with Luck():
            for wrapper in self.wrappers:
                env = modernised(wrapper.around(env))
        return settled(env, said)


def _failure_rule(typed: str, description: Description) -> FailureRule | None:
    if text := typed or description.fails_when:
        return parse_rule(text)
    overridden = type(description).failed is not Description.failed
    return method_rule(description.failed) if overridden else None


def spec_for(
    env: Any,
    options: Mapping[str, Any] | None = None,
    description: Any = None,
    fails_when: str = "",
    wrappers: Sequence[Any] = (),
    frames: int = 1,
    reset_options: Mapping[str, Any] | None = None,
) -> EnvSpec:
    """The spec of what a Python caller passes: an id, a path, a function, or a live environment."""
    if not isinstance(fails_when, str):
        raise ButforError(
            f"fails_when is a text: {RULES}. For code of your own, override Description.failed."
        )
    description = str(description) if isinstance(description, os.PathLike) else description
    more = typed_wrappers(wrappers, frames)
    spec = EnvSpec("", options or {}, description, more, None, fails_when, reset_options or {})
    if isinstance(env, str | os.PathLike):
        return replace(spec, name=str(env))
    if (live := LiveEnv(env)).is_function:
        return replace(spec, name=live.name, live=live)
    if options:
        raise ButforError("env_options go with an id. This environment is already made.")
    live = LiveEnv.of(env)
    own = live.all_wrappers if more else live.wrappers
    return replace(spec, name=live.name, live=live, wrappers=own + more)


def _check_spaces(name: str, env: Any) -> None:
    from gymnasium.spaces import Box, Discrete

    from butfor.core.environments import spaces

    rows = ByteRows(env.observation_space)
    if (size := sum(one.stop - one.start for one in rows.pictures)) > MAX_PICTURE_BYTES:
        raise ButforError(
            f"{name} gives {size:,} bytes of pictures in each observation, and the limit is "
            f"{MAX_PICTURE_BYTES:,}. Make them smaller, as with the wrapper ResizeObservation."
        )
    width = sum(spaces.width(one.space) for one in rows.pieces if not one.is_picture)
    if width > MAX_FEATURES:
        raise ButforError(
            f"{name} gives {width:,} numbers in each observation, and the limit is "
            f"{MAX_FEATURES:,}. Use butfor.explain with groups."
        )
    actions = env.action_space
    discrete = isinstance(actions, Discrete) or part_sizes(actions)
    if not (discrete or (isinstance(actions, Box) and actions.is_bounded())):
        raise ButforError(
            f"{name} has actions {actions}. They must be Discrete, MultiDiscrete, MultiBinary or "
            "a bounded Box."
        )
