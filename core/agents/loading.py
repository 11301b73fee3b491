"""Opens an agent, whatever form it comes in."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

from gymnasium import Space, spaces

from butfor.core.agents.agent import Agent, Kind, describe_space
from butfor.core.agents.code.plain import function_agent
from butfor.core.agents.code.stateful import stateful_agent
from butfor.core.agents.expected import Expected, check_actions
from butfor.core.agents.files import check_file
from butfor.core.agents.fitting import fit
from butfor.core.agents.formats import FORMATS, STATE_DICTIONARIES
from butfor.core.agents.functions import on_gpu
from butfor.core.agents.normalization import named_statistics, with_statistics
from butfor.core.agents.spec import AgentSpec, Undecided
from butfor.core.agents.statistics_search import SAVED_BESIDE, with_own_statistics
from butfor.core.agents.tables.table_files import table_agent
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.user_code.importing import import_object, is_reference

AGENT_SUFFIXES = tuple(FORMATS)
_CODE_SUFFIXES = (".ckpt", ".joblib", ".py")


def load_agent(
    source: Any,
    *,
    observation_space: Space[Any] | None = None,
    action_space: Space[Any] | None = None,
    normalize: str | PathLike[str] | Literal[False] | None = None,
    kind: Kind | None = None,
    rescale: bool | None = None,
    activation: str | None = None,
    trust: bool = False,
) -> Agent:
    """An agent from a file, "module:attribute", a function, a model or a table.

    With the environment's spaces, it is checked to fit them. `normalize` is a VecNormalize file,
    or False for none; by default one is looked for in the run's folder. `kind` says what the output
    of a function, ONNX model or table means; by default that is inferred. `rescale` says whether
    to map an output from ±1 onto the bounds of `action_space`. `activation` is what comes between
    the layers of a state dictionary, such as "relu", or "relu,tanh" if it also ends in a tanh.
    With `trust`, a TorchScript or exported program may be run.
    """
    spec = AgentSpec(source, normalize, kind, activation or "", rescale, trust)
    return open_agent(Expected(observation_space, action_space, spec))


def open_agent(expected: Expected) -> Agent:
    _check_options(expected)
    source, normalize = expected.spec.source, expected.spec.normalize
    is_file = isinstance(source, PathLike) or (isinstance(source, str) and not _names_code(source))
    name = str(source) if isinstance(source, str | PathLike) else _name(source)
    with _naming(name):
        path = Path(source).expanduser() if is_file else None
        if path is None:
            found = import_object(source) if isinstance(source, str) else source
            agent = _from_object(found, expected, name)
        else:
            agent = _from_file(path, expected)
        if normalize:
            agent = with_statistics(agent, named_statistics(normalize))
        elif normalize is False and not agent.normalized:
            agent = replace(agent, trained_normalized=False)
        elif not (agent.normalized or isinstance(source, Agent)):
            usual = path is not None and path.suffix.lower() in SAVED_BESIDE
            if usual or agent.trained_normalized or agent.training:
                agent = with_own_statistics(agent, path, expected)
        return fit(agent, expected)


def _check_options(expected: Expected) -> None:
    spec, actions, kind = expected.spec, expected.action_space, expected.kind
    if not isinstance(spec.activation, str):
        raise ButforError('Give the activation by its name, such as "relu".')
    suffix = Path(spec.source).suffix.lower() if isinstance(spec.source, str | PathLike) else ""
    if spec.activation and suffix not in STATE_DICTIONARIES:
        raise ButforError(
            f"An activation is only for {', '.join(STATE_DICTIONARIES)} files. Leave it out."
        )
    if spec.rescale and not (isinstance(actions, spaces.Box) and actions.is_bounded()):
        raise ButforError("Rescaling needs actions that are a Box with bounds. Leave it out.")
    if kind is not None and kind not in get_args(Kind):
        raise ButforError(f"There is no kind {kind!r}. Use one of {', '.join(get_args(Kind))}.")
    if actions is not None:
        check_actions(actions)
        if kind and (kind == "continuous") != isinstance(actions, spaces.Box):
            raise ButforError(
                f"The kind {kind!r} does not suit actions {describe_space(actions)}. Leave it out."
            )


def _names_code(text: str) -> bool:
    """Whether the text is module:attribute, and not the name of a file with a colon in it."""
    like_a_file = text.lower().endswith((*AGENT_SUFFIXES, *_CODE_SUFFIXES))
    return is_reference(text) and not like_a_file and not Path(text).exists()


def _name(source: Any) -> str:
    if isinstance(source, Agent):
        return source.name
    return getattr(source, "__name__", type(source).__name__)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Undecided as error:
        error.subject = f"{name}: "
        raise
    except ButforError as error:
        raise ButforError(f"{name}: {error}") from error


def _from_file(path: Path, expected: Expected) -> Agent:
    try:
        _check_path(path)
        # A reader is imported only now, because some need large libraries.
        reader = importlib.import_module(f"butfor.core.agents.{FORMATS[path.suffix.lower()]}")
        agent: Agent = reader.read(path, expected)
        return agent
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
    if suffix not in FORMATS:
        raise ButforError(
            f"This is not a kind of agent file. Use {', '.join(AGENT_SUFFIXES)}, or load it in "
            "Python and name it as module:attribute."
        )
    check_file(path)


def _from_object(source: Any, expected: Expected, name: str) -> Agent:
    if isinstance(source, Agent):
        return source
    # Given `model.predict`, use the model itself, because `predict` samples and hides the scores.
    model = getattr(source, "__self__", None) if _name(source) == "predict" else source
    if _is_stable_baselines(model):
        from butfor.core.agents.sb3.live_model import live_agent

        return live_agent(model, expected)
    if isinstance(source, type):
        raise ButforError("This is a class. Make an instance, load its weights, and name that.")
    source = on_gpu(source, expected.observation_space)
    if stateful := stateful_agent(source, expected, name):
        return stateful
    if callable(source):
        return function_agent(source, expected, name)
    if hasattr(source, "to_dict") and hasattr(source, "columns"):  # A pandas frame.
        source = source.to_dict("index")
    if hasattr(source, "items") or isinstance(source, list | tuple) or hasattr(source, "__array__"):
        return table_agent(source, expected, name)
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
