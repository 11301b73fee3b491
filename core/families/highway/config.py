"""Makes and copies highway-env's environments. Options go into their `config`."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

from butfor.core.environments.making.maker import Maker
from butfor.core.environments.options import check_switches, merged, nested
from butfor.core.environments.registry import is_a
from butfor.core.errors import ButforError, hint
from butfor.core.families.highway.viewers import LateViewer


class HighwayMaker(Maker):
    @classmethod
    def handles(cls, creator: Any) -> bool:
        return is_a(creator, "AbstractEnv", "highway_env.")

    def keywords(
        self, spec: Any, creator: Any, options: dict[str, Any], said: list[str]
    ) -> tuple[Any, dict[str, Any]]:
        parameters = inspect.signature(creator).parameters.values()
        if any(one.name == "config" or one.kind is one.VAR_KEYWORD for one in parameters):
            return spec, {
                "config": highway_config(creator, spec.kwargs.get("config") or {}, options)
            }
        # parking-parked-v0 and its like take no config, and must be configured afterwards.
        config = highway_config(creator, creator(**spec.kwargs).config if options else {}, options)

        def configured() -> Any:
            env = creator()
            env.reset(options={"config": config})
            return env

        return type(spec)(spec.id, configured, max_episode_steps=spec.max_episode_steps), {}

    def settled(self, env: Any) -> Any:
        env.unwrapped._record_video_wrapper = None  # its own link to a RecordVideo
        return env

    def copied(self, base: Any, copies: dict[int, Any]) -> Any:
        """`GrayscaleObservation` draws with a viewer, which cannot be copied."""
        if (eye := getattr(base.observation_type, "viewer", None)) is None:
            return super().copied(base, copies)
        late = copies[id(eye)] = LateViewer(eye.config)
        late.env = copy.deepcopy(base, copies)
        return late.env


def highway_config(
    creator: Any, registered: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, Any]:
    """The options go on top of the config that the id was `registered` with.

    As in highway-env, a table with a `type` replaces the default whole. A table without one, or a
    dotted key, changes only its own entries.
    """
    options = dict(options)
    config = dict(registered) if "config" not in options else {}  # as gymnasium.make does
    changes = dict(options.pop("config", None) or {}) | options
    # Dotted keys come last, so that a new type finds the entries that were given for it.
    changes = dict(sorted(changes.items(), key=lambda change: "." in change[0]))
    defaults = creator.default_config() | dict(registered)
    for key, value in changes.items():
        key, dot, rest = key.removeprefix("config.").partition(".")
        if key not in defaults:
            close = hint(key, list(defaults)) or f"It has {', '.join(sorted(defaults))}."
            raise ButforError(f"The environment has no option {key}. {close}")
        check_switches({key: value}, defaults)
        before = config.get(key, creator.default_config().get(key))
        value = nested({rest: value}) if dot else value
        if isinstance(value, dict) and isinstance(before, dict) and "type" in value:
            whole = not dot or value["type"] != before.get("type")
            # Entries that were given for the new type stay; the old type's defaults go.
            before = (changes.get(key, {}) if dot else {}) if whole else before
            config[key] = merged(before, value)
        else:
            config[key] = (
                before | value if isinstance(before, dict) and isinstance(value, dict) else value
            )
    if any(key.startswith("observation") for key in changes):
        _check_observation(observation := config["observation"])
        if isinstance(observation, dict) and "observation_shape" in observation:
            # TOML has only lists, and highway-env needs a tuple.
            shape = tuple(observation["observation_shape"])
            config["observation"] = observation | {"observation_shape": shape}
    if is_a(creator, "IntersectionEnv", "highway_env."):
        config["other_vehicles_type"] = _own_class((defaults | config)["other_vehicles_type"])
    return config


def _own_class(path: str) -> str:
    """The path of a subclass of the class at `path`. highway-env takes classes by path alone.

    An intersection sets constants on the class of its other cars, which every road in the process
    would otherwise share.
    """
    from highway_env.utils import class_from_path

    name = path.replace(".", "_")
    globals().setdefault(name, type(name, (class_from_path(path),), {}))
    return f"{__name__}.{name}"


def _check_observation(observation: Any) -> None:
    if not (isinstance(observation, dict) and observation.get("type") == "Kinematics"):
        return
    from highway_env.envs.common.observation import KinematicObservation

    # Its own examples carry keys that do nothing, so only a near miss is taken for a slip.
    parameters = inspect.signature(KinematicObservation).parameters
    check_switches(observation, {key: p.default for key, p in parameters.items()})
    for key in observation.keys() - parameters:
        if close := hint(key, list(parameters)):
            raise ButforError(f"The observation has no option {key}. {close}")
