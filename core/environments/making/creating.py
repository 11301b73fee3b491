"""Makes an environment from its name and options, and names any mistake in them."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from butfor.core.environments import ids
from butfor.core.environments.making.live import LiveEnv
from butfor.core.environments.making.maker import Maker
from butfor.core.environments.options import nested
from butfor.core.environments.registry import part_for
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.user_code.importing import luck_for_making
from butfor.core.user_code.old_gym import gym_importable


def make(name: str, options: Mapping[str, Any], said: list[str], function: Any = None) -> Any:
    """Make the environment with this name, or from the `function`. Any doubt is added to `said`."""
    import gymnasium

    from butfor.core.environments.making.old_api import modernised

    module = None if function else ids.module_of(name)
    found = function or ids.find(name, said, module)
    try:
        # The window, each job and each recording make their own, and all must have the same map.
        with warnings.catch_warnings(action="ignore"), luck_for_making(module), gym_importable():
            if isinstance(found, str):
                return modernised(_registered(gymnasium.spec(found), dict(options), said))
            return _from_function(name, found, nested(options))
    except ButforError:
        raise
    except (Exception, SystemExit) as error:
        cause = in_plain_words(error).partition(" was raised from the environment creator")[0]
        remedy = "Try it with gymnasium.make." if isinstance(found, str) else "Mend it."
        if isinstance(error, gymnasium.error.DependencyNotInstalled):
            raise ButforError(f"{name} needs another package. {error}") from error
        remedy = "Check its options." if options else remedy
        raise ButforError(f"{name} could not be made ({cause}). {remedy}") from error


def _registered(spec: Any, options: dict[str, Any], said: list[str]) -> Any:
    import gymnasium
    from gymnasium.envs.registration import load_env_creator

    entry = spec.entry_point
    creator: Any = load_env_creator(entry) if isinstance(entry, str) else entry
    parameters = inspect.signature(creator).parameters
    options.pop("render_mode", None)
    keywords = {key: options.pop(key) for key in ("max_episode_steps",) if key in options}
    takes_more = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    can_render = "rgb_array" in getattr(creator, "metadata", {}).get("render_modes", ())
    if can_render and (takes_more or "render_mode" in parameters):
        keywords["render_mode"] = "rgb_array"
    spec, more = part_for(Maker, creator)().keywords(spec, creator, options, said)
    return gymnasium.make(spec, disable_env_checker=True, **keywords | more)


def _from_function(name: str, function: Callable[..., Any], options: dict[str, Any]) -> Any:
    env = function(**options)
    if inspect.isfunction(env):  # as in CleanRL and for DummyVecEnv: a function that gives another
        env = env()
    if not (hasattr(env, "step") and hasattr(env, "action_space")):
        raise ButforError(f"{name} must return a Gymnasium environment, not {env!r:.40}.")
    from butfor.core.environments.making.old_api import modernised

    live = LiveEnv.of(env)
    env = modernised(live.env)
    for wrapper in live.all_wrappers:
        env = wrapper.around(env)
    return env
