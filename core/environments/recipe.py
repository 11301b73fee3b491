"""How to make an environment, as plain data."""

import ast
import copy
import difflib
import importlib
import os
import re
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from butfor.core.environments.description import Description, load_description, read_toml
from butfor.core.environments.generic import Generic
from butfor.core.environments.registry import ALIASES, SIMULATORS
from butfor.core.environments.simulator import Simulator
from butfor.core.errors import ButforError, in_plain_words

MAX_FEATURES = 1000


@dataclass(frozen=True)
class Recipe:
    name: str
    """A built-in name, a Gymnasium id, or "module:Id"."""
    options: Mapping[str, Any] = field(default_factory=dict)
    description: str | Description | type[Description] | None = None
    template: Any = None
    """A live environment to copy, in place of making one by name."""

    def start(self) -> Simulator:
        # "dummy" would give black Highway frames, and SDL's handlers would swallow SIGTERM.
        os.environ["SDL_VIDEODRIVER"] = "offscreen"
        os.environ["SDL_NO_SIGNAL_HANDLERS"] = "1"
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        env = self._copy() if self.template is not None else self._make()
        _check_spaces(self.name, env)
        if self.description:
            return Generic(env, load_description(self.description))
        return next(kind for kind in SIMULATORS if kind.handles(env))(env)

    def _make(self) -> Any:
        import gymnasium
        from gymnasium.envs.registration import load_env_creator

        spec = gymnasium.spec(_registered_id(self.name))
        options = dict(self.options)
        try:
            entry = spec.entry_point
            creator = load_env_creator(entry) if isinstance(entry, str) else entry
            if hasattr(creator, "default_config"):
                options = {"config": _highway_config(creator, options)}
            if "rgb_array" in getattr(creator, "metadata", {}).get("render_modes", ()):
                options["render_mode"] = "rgb_array"
            with warnings.catch_warnings(action="ignore"):
                return gymnasium.make(spec, disable_env_checker=True, **options)
        except ButforError:
            raise
        except Exception as error:
            cause = in_plain_words(error).partition(" was raised from the environment creator")[0]
            raise ButforError(f"{self.name} could not be made: {cause}") from error

    def _copy(self) -> Any:
        import gymnasium

        try:
            env = copy.deepcopy(self.template)
        except TypeError as error:  # it has rendered, and holds a pygame surface
            if self.template.spec is None:
                raise ButforError(
                    f"The environment cannot be copied ({error}). Pass one that has not rendered."
                ) from error
            env = gymnasium.make(self.template.spec)
        can_render = "rgb_array" in env.metadata.get("render_modes", ())
        env.unwrapped.render_mode = "rgb_array" if can_render else None
        return env


def recipe_for(env: Any, options: Mapping[str, Any] | None, description: Any) -> Recipe:
    """From what a Python caller has: an id, or a live environment."""
    if isinstance(env, str):
        return Recipe(env, options or {}, description)
    if hasattr(env, "envs"):  # Stable-Baselines3 and Gymnasium keep vectorised ones here
        env = env.envs[0]
    if not hasattr(env, "observation_space") or options:
        raise ButforError("env must be a Gymnasium environment, or an id with its env_options.")
    name = env.spec.id if env.spec else type(env.unwrapped).__name__
    return Recipe(name, {}, description, template=env)


def parse_options(typed: list[str]) -> dict[str, Any]:
    """From KEY=VALUE, where KEY may be dotted, and from TOML files."""
    options: dict[str, Any] = {}
    for option in filter(None, map(str.strip, typed)):
        key, equals, text = option.partition("=")
        if option.lower().endswith(".toml") and (not equals or Path(option).exists()):
            options |= read_toml(Path(option))
        elif not equals:
            raise ButforError(f"An option is KEY=VALUE or a .toml file, not {option}.")
        else:
            *outer, last = key.strip().split(".")
            table = options
            for name in outer:
                table = table.setdefault(name, {})
            table[last] = _value(text.strip())
    return options


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError):
        listed = text.startswith("[") and text.endswith("]")
        return [_value(item.strip()) for item in text[1:-1].split(",")] if listed else text


def _highway_config(creator: Any, options: dict[str, Any]) -> dict[str, Any]:
    """highway-env takes one `config`, ignores unknown keys, and wants nested tables whole."""
    defaults, config = creator.default_config(), options.pop("config", {}) | options
    for key, value in config.items():
        if key not in defaults:
            raise ButforError(f"The environment has no option {key}. {_hint(key, list(defaults))}")
        if isinstance(value, dict) and isinstance(defaults[key], dict):
            same_type = value.get("type", defaults[key].get("type")) == defaults[key].get("type")
            config[key] = defaults[key] | value if same_type else value
    return dict(config)


def _registered_id(name: str) -> str:
    import gymnasium

    module, _, wanted = name.strip().rpartition(":")
    if module:
        _import_users_module(module)
    wanted = ALIASES.get(wanted.lower(), wanted)
    if wanted not in gymnasium.registry:
        import highway_env  # noqa: F401  # registers its ids

    known = {identifier.lower(): identifier for identifier in gymnasium.registry}
    if wanted in gymnasium.registry or wanted.lower() in known:
        return wanted if wanted in gymnasium.registry else known[wanted.lower()]
    stem = re.sub(r"-v\d+$", "", wanted.lower())
    versions = [spec.id for spec in gymnasium.registry.values() if spec.name.lower() == stem]
    if versions and stem == wanted.lower():
        return versions[-1]
    if versions:
        raise ButforError(f"There is no {wanted} in this Gymnasium. Use {versions[-1]}.")
    raise ButforError(
        f"There is no environment {name}. {_hint(wanted, [*ALIASES, *known.values()])}"
        f"Use {', '.join(ALIASES)}, a Gymnasium id, or module:Id for your own."
    )


def _import_users_module(name: str) -> Any:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return importlib.import_module(name)
    except Exception as error:
        raise ButforError(
            f"The module {name} could not be imported ({in_plain_words(error)}). "
            "Run butfor from the folder that holds it."
        ) from error


def _hint(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches(word, known, 1)
    return f"Did you mean {close[0]}? " if close else ""


def _check_spaces(name: str, env: Any) -> None:
    from gymnasium.spaces import Box, Discrete

    from butfor.core import spaces

    for _, leaf in spaces.leaves(env.observation_space):
        if isinstance(leaf, Box) and leaf.dtype == "uint8" and len(leaf.shape) >= 2:
            raise ButforError(
                f"{name} gives images {leaf.shape} as observations, which butfor cannot explain "
                "yet. Use a version of it that gives numbers."
            )
    if (width := spaces.width(env.observation_space)) > MAX_FEATURES:
        raise ButforError(
            f"{name} gives {width:,} numbers in each observation, and the limit is "
            f"{MAX_FEATURES:,}. Use butfor.explain with groups."
        )
    actions = env.action_space
    if not (isinstance(actions, Discrete) or (isinstance(actions, Box) and actions.is_bounded())):
        raise ButforError(f"{name} has actions {actions}. They must be Discrete or a bounded Box.")
