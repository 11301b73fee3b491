"""Reads the folder that the RL Zoo leaves: its agent, and how its environment was made.

`args.yml` and `config.yml` are data. Their Python tags are never acted on, and nothing that they
name is imported here.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from butfor.core.agents.family_wrappers import SavedWrapper
from butfor.core.environments.registry import part_for
from butfor.core.environments.wrapping import WrapperSpec
from butfor.core.errors import ButforError, in_plain_words

_SETTINGS = ("config.yml", "args.yml")
_MOST_BYTES, _MOST_ALIASES = 1_000_000, 20
_TIME_FEATURE = "sb3_contrib.common.wrappers:TimeFeatureWrapper"
_REWARD_ONLY = ("gymnasium.wrappers:ClipReward", "gymnasium.wrappers:NormalizeReward")


@dataclass(frozen=True)
class PythonObject:
    """Stands for a value that only running code could rebuild."""

    tag: str


@dataclass(frozen=True)
class SavedRun:
    agent: Path
    environment: str | None
    options: Mapping[str, Any] = field(default_factory=dict)
    wrappers: tuple[WrapperSpec, ...] = ()
    frames: int = 1
    packages: tuple[str, ...] = ()
    """Those that were imported for training, to register the environment."""


def read_run(agent: Path) -> SavedRun:
    """From an agent's file, which may also be on its own."""
    folder = _settings_folder(agent)
    if folder is None:
        return SavedRun(agent, environment_named_in(agent.absolute()))
    config, arguments = (_read_settings(folder / name) for name in _SETTINGS)
    try:
        stacks = _wrappers(config.get("vec_env_wrapper"))
        if others := [one.typed for one in stacks if not one.path.endswith(":VecFrameStack")]:
            raise ButforError(
                f"{folder / 'config.yml'} names the vectorised wrapper {others[0]}, which butfor "
                f"cannot put on. Name a function that makes the environment (module:function), "
                f"with --agent {agent}."
            )
        return SavedRun(
            agent,
            str(arguments.get("env") or environment_named_in(folder) or "") or None,
            dict(config.get("env_kwargs") or {}) | dict(arguments.get("env_kwargs") or {}),
            _wrappers(config.get("env_wrapper")),
            int(stacks[0].options["n_stack"] if stacks else config.get("frame_stack") or 1),
            tuple(map(str, arguments.get("gym_packages") or ())),
        )
    except ButforError:
        raise
    except (TypeError, ValueError, LookupError, AttributeError, OverflowError) as error:
        raise ButforError(
            f"The settings in {folder} are not as the RL Zoo writes them "
            f"({in_plain_words(error)}). Name the environment yourself, with --agent {agent}."
        ) from error


def environment_named_in(path: Path) -> str | None:
    """Agents are often saved under their environment's id."""
    nearby = "/".join(path.parts[-3:])
    found = re.findall(r"(?:[A-Za-z0-9]+-)+v\d+", nearby)
    if not found:
        return None
    name = re.sub(r"(?i)^(ppo|dqn|qrdqn|sac|tqc|trpo|ddpg|a2c|td3|ars)-", "", found[-1])
    # An id that has capitals starts with one, so any words before that are not part of it.
    return re.sub(r"^ALE-", "ALE/", re.sub(r"^([a-z0-9]+-)+(?=[A-Z])", "", name))


def _settings_folder(agent: Path) -> Path | None:
    beside = sorted({file.parent for name in _SETTINGS for file in agent.parent.glob(f"*/{name}")})
    named = [folder for folder in beside if re.fullmatch(r".*-v\d+", folder.name)]
    own = [folder for folder in named if folder.name == agent.stem]
    from_zoo = re.fullmatch(r"best_model|rl_model_\d+_steps", agent.stem)
    return own[0] if own else named[0] if from_zoo and len(named) == 1 else None


def _read_settings(path: Path) -> Mapping[str, Any]:
    import yaml

    class Loader(yaml.SafeLoader):
        pass

    def inert(loader: Any, tag: str, node: Any) -> Any:
        if tag == "object/apply:collections.OrderedDict":
            return dict(*loader.construct_sequence(node, deep=True))
        return loader.construct_sequence(node, deep=True) if tag == "tuple" else PythonObject(tag)

    Loader.add_multi_constructor("tag:yaml.org,2002:python/", inert)
    if not path.is_file():
        return {}
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError("it is over 1 MB")
        text = path.read_bytes()
        # A few lines of aliases can stand for billions of values.
        if sum(isinstance(part, yaml.AliasToken) for part in yaml.scan(text)) > _MOST_ALIASES:
            raise ValueError(f"it has over {_MOST_ALIASES} aliases")
        return dict(yaml.load(text, Loader) or {})
    except (yaml.YAMLError, TypeError, ValueError, RecursionError) as error:
        raise ButforError(
            f"{path} cannot be read ({in_plain_words(error)[:200]}). Mend it, or name the "
            "environment yourself and give the agent with --agent."
        ) from error


def _wrappers(listed: Any) -> tuple[WrapperSpec, ...]:
    """The Zoo takes one wrapper or a list, each a dotted path or a table of its options."""
    wrappers = []
    for entry in listed if isinstance(listed, list) else [listed] * bool(listed):
        ((dotted, options),) = entry.items() if isinstance(entry, dict) else [(entry, None)]
        if isinstance(dotted, PythonObject):  # a class, where the settings were a Python file
            dotted = dotted.tag.removeprefix("name:")
        module, _, name = dotted.rpartition(".")
        module = re.sub(r"^gym(nasium)?\.wrappers\b.*", "gymnasium.wrappers", module)
        module = "rl_zoo3.wrappers" if module == "utils.wrappers" else module  # its old name
        from_zoo = module.startswith(("sb3_contrib.", "rl_zoo3."))
        path = _TIME_FEATURE if from_zoo and name == "TimeFeatureWrapper" else f"{module}:{name}"
        if path not in _REWARD_ONLY:
            saved = WrapperSpec(path, dict(options or {}))
            wrappers.append(part_for(SavedWrapper, saved)().for_play(saved))
    return tuple(wrappers)
