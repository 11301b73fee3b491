"""Opens an agent, whatever form it comes in."""

import importlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

from gymnasium import Space, spaces

from butfor.core.agents import normalization, rescaling, tables
from butfor.core.agents.agent import ACTION_SPACES, Agent, Kind, describe_space
from butfor.core.agents.expected import Expected
from butfor.core.agents.files import check_file
from butfor.core.agents.fitting import fit
from butfor.core.agents.formats import FORMATS, MAY_HAVE_STATISTICS, STATE_DICTIONARIES
from butfor.core.agents.functions import function_agent
from butfor.core.agents.pictures import on_gpu
from butfor.core.agents.stateful import stateful_agent
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.user_code.importing import import_object, is_reference

AGENT_SUFFIXES = tuple(FORMATS)
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".ckpt", ".joblib")

Normalize = str | PathLike[str] | Literal[False] | None


def load_agent(
    source: Any,
    *,
    observation_space: Space[Any] | None = None,
    action_space: Space[Any] | None = None,
    normalize: Normalize = None,
    kind: Kind | None = None,
    rescale: bool = False,
    activation: str | None = None,
) -> Agent:
    """An agent from a file, "module:attribute", a function, a model or a table.

    With the environment's spaces, it is checked to fit them. `normalize` is a VecNormalize file,
    or False for none; by default one is looked for beside the agent. `kind` says what the output
    of a function, ONNX model or table means; by default that is inferred. `rescale` maps an
    output from -1 to 1 onto the bounds of `action_space`. `activation` is what comes between the
    layers of a state dictionary, such as "relu", or "relu,tanh" if it also ends in a tanh.
    """
    if activation and not isinstance(activation, str):
        raise ButforError('Give the activation by its name, such as "relu".')
    is_file = isinstance(source, str | PathLike)
    if activation and not (is_file and Path(source).suffix.lower() in STATE_DICTIONARIES):
        raise ButforError(
            f"An activation is only for {', '.join(STATE_DICTIONARIES)} files. Leave it out."
        )
    if rescale:
        unit = rescaling.unit_space(action_space)
        inputs: Any = {"observation_space": observation_space, "normalize": normalize, "kind": kind}
        agent = load_agent(source, action_space=unit, activation=activation, **inputs)
        return rescaling.rescaled(agent, action_space)
    expected = _expected(observation_space, action_space, kind)
    expected = replace(expected, activation=activation or "")
    if isinstance(source, PathLike) or (isinstance(source, str) and not _names_code(source)):
        return _from_file(Path(source), expected, normalize)
    name = source if isinstance(source, str) else _name(source)
    with _naming(name):
        found = import_object(source) if isinstance(source, str) else source
        agent = _from_object(found, expected, name, own_statistics=normalize is None)
        return fit(_normalized(agent, normalize), expected)


def _expected(
    observations: Space[Any] | None, actions: Space[Any] | None, kind: Kind | None
) -> Expected:
    if kind is not None and kind not in get_args(Kind):
        raise ButforError(f"There is no kind {kind!r}. Use one of {', '.join(get_args(Kind))}.")
    if actions is not None and not isinstance(actions, ACTION_SPACES):
        raise ButforError(
            f"The environment's actions are {describe_space(actions)}. Only Discrete, Box, "
            "MultiDiscrete and MultiBinary actions can be explained, so wrap it to have those."
        )
    if actions is not None and kind and (kind == "continuous") != isinstance(actions, spaces.Box):
        raise ButforError(
            f"The kind {kind!r} does not suit actions {describe_space(actions)}. Leave it out."
        )
    return Expected(observations, actions, kind)


def _names_code(text: str) -> bool:
    """Whether the text is module:attribute, and not the name of a file with a colon in it."""
    like_a_file = text.lower().endswith((*AGENT_SUFFIXES, *_PICKLE_SUFFIXES, ".py"))
    return is_reference(text) and not like_a_file and not Path(text).exists()


def _name(source: Any) -> str:
    if isinstance(source, Agent):
        return source.name
    return getattr(source, "__name__", type(source).__name__)


@contextmanager
def _naming(name: object) -> Iterator[None]:
    try:
        yield
    except ButforError as error:
        raise ButforError(f"{name}: {error}") from error


def _normalized(agent: Agent, normalize: Normalize) -> Agent:
    if normalize is False and not agent.normalized:
        return agent.with_notes("Normalisation is turned off.")
    if not normalize:
        return agent
    if hasattr(normalize, "norm_obs"):
        statistics = normalization.copy_statistics(normalize, "the environment's VecNormalize")
    elif isinstance(normalize, str | PathLike):
        statistics = normalization.read_statistics(Path(normalize).expanduser())
    else:
        raise ButforError("`normalize` takes a file, or False. Leave it out to look for one.")
    return normalization.with_statistics(agent, statistics)


def _from_file(path: Path, expected: Expected, normalize: Normalize) -> Agent:
    with _naming(path):
        try:
            path = path.expanduser()
            _check_path(path)
            suffix = path.suffix.lower()
            reader = importlib.import_module(f"butfor.core.agents.formats.{FORMATS[suffix]}")
            agent = reader.read(path, expected)
            if normalize is None and suffix in MAY_HAVE_STATISTICS:
                agent = normalization.with_statistics_beside(agent, path)
        except ButforError:
            raise
        except ImportError as error:
            raise ButforError(f"Opening it needs the package {error.name}. Install it.") from error
        except PermissionError as error:
            raise ButforError("It may not be read. Change its permissions.") from error
        except Exception as error:  # A damaged file can make any parser raise anything.
            raise ButforError(
                f"The file is damaged or incomplete ({in_plain_words(error)[:200]}). Download or "
                "save it again."
            ) from error
        return fit(_normalized(agent, normalize), expected)


def _check_path(path: Path) -> None:
    if not path.is_file():
        nearby = path.iterdir() if path.is_dir() else [Path(f"{path}{end}") for end in FORMATS]
        files = [file for file in nearby if file.suffix.lower() in FORMATS and file.is_file()]
        files.sort(key=lambda file: (AGENT_SUFFIXES.index(file.suffix.lower()), file))
        problem = "This is a folder." if path.is_dir() else "There is no such file."
        hint = "Name an agent's file, or module:attribute."
        raise ButforError(f"{problem} Did you mean {files[0]}?" if files else f"{problem} {hint}")
    suffix = path.suffix.lower()
    if suffix == ".py":
        raise ButforError(f"Code runs only when you name what to use, as in --agent {path}:policy.")
    if suffix in _PICKLE_SUFFIXES:
        raise ButforError(
            "Such files are pickles, which need their own code to run. Export the network to "
            "ONNX, or load it in Python and name it as module:attribute."
        )
    if suffix not in FORMATS:
        raise ButforError(f"This is not a kind of agent file. Use {', '.join(AGENT_SUFFIXES)}.")
    check_file(path)


def _from_object(source: Any, expected: Expected, name: str, own_statistics: bool) -> Agent:
    if isinstance(source, Agent):
        return source
    # Given `model.predict`, use the model itself, because `predict` samples and hides the scores.
    model = getattr(source, "__self__", None) if _name(source) == "predict" else source
    if _is_stable_baselines(model):
        from butfor.core.agents.live_model import live_agent, live_statistics

        agent = live_agent(model)
        statistics = live_statistics(model)
        if statistics is not None:
            agent = replace(agent, trained_normalized=bool(statistics.moments))
        if not own_statistics:
            return agent
        if statistics is None:
            return agent.with_notes("It has no normalisation statistics.")
        return normalization.with_statistics(agent, statistics)
    if isinstance(source, type):
        raise ButforError("This is a class. Make an instance, load its weights, and name that.")
    source = on_gpu(source, expected.observation_space)
    if stateful := stateful_agent(source, expected, name):
        return stateful
    if callable(source):
        return function_agent(source, expected, name)
    if hasattr(source, "to_dict") and hasattr(source, "columns"):  # A pandas frame.
        source = source.to_dict("index")
    if isinstance(source, Mapping):
        return tables.mapping_agent(source, expected, name)
    if isinstance(source, list | tuple) or hasattr(source, "__array__"):
        return tables.dense_agent(source, expected, name)
    raise ButforError(
        f"A {type(source).__name__} is not an agent. Give a file, a function or method, a torch "
        "module, a Stable-Baselines3 model or a table."
    )


def _is_stable_baselines(source: Any) -> bool:
    return any(
        base.__module__.startswith("stable_baselines3.")
        and base.__name__ in ("BaseAlgorithm", "BasePolicy")
        for base in type(source).__mro__
    )
