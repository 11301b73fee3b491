"""Makes an environment safe for butfor to play: a true copy that writes and learns nothing."""

import copy
import types
from contextlib import suppress
from typing import Any

from butfor.core.environments.making.maker import Maker
from butfor.core.environments.registry import part_for
from butfor.core.environments.wrapping import is_stock, layers
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.user_code.objects import is_users

# These write to the user's files or screen, and change nothing that happens within an episode.
_ONLOOKERS = ("Monitor", "RecordVideo", "HumanRendering", "RenderCollection", "Autoreset")
_VIEWERS = ("viewer", "_viewers", "_record_video_wrapper")
_GRAVITY = "world.gravity"


def settled(env: Any, said: list[str]) -> Any:
    """The environment without onlookers, and with running statistics frozen, as in evaluation."""
    env = _past_onlookers(env)
    for wrapper in layers(env):
        wrapper.env = _past_onlookers(wrapper.env)
        if is_stock(wrapper, "ClipAction"):  # its own space has no bounds
            wrapper.action_space = wrapper.env.action_space
        if getattr(wrapper, "update_running_mean", False):
            wrapper.update_running_mean = False
    base = env.unwrapped
    can_render = "rgb_array" in base.metadata.get("render_modes", ())
    base.render_mode = "rgb_array" if can_render else None
    if not is_users(type(base)):
        _check_actions_quickly(base.action_space)
    return _as_team(part_for(Maker, type(base))().settled(env), said)


def _check_actions_quickly(space: Any) -> None:
    """Gymnasium's small environments spend half of each step in `Discrete.contains`."""
    if is_stock(space, "Discrete"):
        space.contains = range(space.start, space.start + space.n).__contains__


def _as_team(env: Any, said: list[str]) -> Any:
    from gymnasium.spaces import Discrete, Tuple

    from butfor.core.environments.wrappers import Team

    space = env.action_space
    if not (isinstance(space, Tuple) and all(isinstance(part, Discrete) for part in space)):
        return env
    said.append(
        f"Its {len(space)} actions are chosen together, as the parts of one. If it gives each its "
        "own reward and ending, the reward is their mean, and the episode ends when all have ended."
    )
    return Team(env)


def _past_onlookers(env: Any) -> Any:
    while is_stock(env, *_ONLOOKERS):
        env = env.env
    return env


def copy_of(env: Any) -> Any:
    """A deep copy, without onlookers and viewers. The original is only read."""
    base = getattr(env, "unwrapped", env)
    copies: dict[int, Any] = {}
    for holder in (base, getattr(base, "mujoco_renderer", base)):
        # These cannot be copied, and an environment makes them afresh when it has none.
        for name, part in vars(holder).items():
            is_viewer = name in _VIEWERS and not isinstance(part, int | float | str)
            if is_viewer or _is_from(part, ("pygame",)):
                copies[id(part)] = {} if name == "_viewers" else None
    try:
        twin = part_for(Maker, type(base))().copied(base, copies)
        restore_settings(twin, later_settings(base, copies))
        for wrapper in reversed(list(layers(env))):
            if not is_stock(wrapper, *_ONLOOKERS):
                twin = copy.deepcopy(wrapper, copies)
            copies[id(wrapper)] = twin
        twin = copy.deepcopy(env, copies)  # the old gym's wrappers, if it has any
    except Exception as error:
        raise ButforError(
            f"The environment cannot be copied ({in_plain_words(error)}). Pass its id, or a "
            "function that makes it."
        ) from error
    for wrapper in layers(twin):
        for name, part in vars(wrapper).items():
            if isinstance(part, types.FunctionType):
                vars(wrapper)[name] = _rebound(part, copies)
    return twin


def later_settings(base: Any, copies: dict[int, Any]) -> dict[str, Any]:
    """What a copy or a pickle of Box2D's, MuJoCo's and Atari's environments would lack.

    Those are made anew from their arguments, without whatever was set on them afterwards.
    """
    settings: dict[str, Any] = {}
    for name, part in vars(base).items() if hasattr(base, "_ezpickle_args") else ():
        if not _is_from(part, ("Box2D", "ale_py")):  # the engine's objects, which a reset renews
            with suppress(TypeError):  # another engine's, which the new one has made for itself
                settings[name] = copy.deepcopy(part, copies)
        elif name == "world":
            settings[_GRAVITY] = tuple(part.gravity)
    return settings


def restore_settings(base: Any, settings: dict[str, Any]) -> None:
    vars(base).update(settings)
    if _GRAVITY in settings:
        base.world.gravity = vars(base).pop(_GRAVITY)


def _rebound(function: Any, copies: dict[int, Any]) -> Any:
    """A wrapper's function, made to read the copy wherever it read the original environment."""

    def is_copied(value: Any) -> bool:
        return id(value) in copies and hasattr(value, "unwrapped")

    cells = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # an empty cell
            if is_copied(cell.cell_contents):
                cell = types.CellType(copies[id(cell.cell_contents)])
        cells.append(cell)
    scope = function.__globals__
    named = {n: copies[id(scope[n])] for n in function.__code__.co_names if is_copied(scope.get(n))}
    defaults = tuple(copies[id(v)] if is_copied(v) else v for v in function.__defaults__ or ())
    scope = scope | named if named else scope
    rebound = types.FunctionType(function.__code__, scope, None, defaults, tuple(cells))
    rebound.__kwdefaults__ = function.__kwdefaults__
    return rebound


def _is_from(part: Any, libraries: tuple[str, ...]) -> bool:
    if isinstance(part, list | tuple | dict):
        items = part.values() if isinstance(part, dict) else part
        return any(_is_from(item, libraries) for item in items)
    return any(kind.__module__.startswith(libraries) for kind in type(part).__mro__)
