"""Completes a request from what the agent's files say of how it was trained."""

import json
import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from butfor.core.agents.formats import FORMATS
from butfor.core.agents.run_folder import agents_in
from butfor.core.agents.spec import AgentSpec
from butfor.core.agents.zoo import SavedRun, read_run
from butfor.core.environments import ids
from butfor.core.environments.making.maker import AgentView
from butfor.core.environments.options import merged, typed_value
from butfor.core.environments.registry import part_for
from butfor.core.environments.spec import EnvSpec, spec_for
from butfor.core.environments.wrapping import (
    FRAME_STACK,
    NORMALIZE,
    frame_stack,
    normalizing,
)
from butfor.core.errors import ButforError, as_typed
from butfor.core.families.registry import ALIASES
from butfor.core.rollout.request import Request

_UNTRUSTED = "butfor uses code and paths only when you name them yourself. If you trust it,"


def request_for(agent: Any, env: Any, visited: int | None = None) -> Request:
    """From an `AgentSpec` and an `EnvSpec`, or from what either would hold with no options."""
    agent = agent if isinstance(agent, AgentSpec) else AgentSpec(agent)
    return resolved(Request(env if isinstance(env, EnvSpec) else spec_for(env), agent, visited))


def resolved(request: Request) -> Request:
    """With a saved run's folder or file as its environment replaced by what that run used."""
    return _normalising_each_frame(_with_agents_view(with_run_found(request)))


def with_other_agent(request: Request, agent: AgentSpec) -> Request:
    """Without the statistics that `resolved` put on for the old agent. Resolve it again."""
    wrappers = tuple(one for one in request.spec.wrappers if not one.agents_own)
    return replace(request, spec=replace(request.spec, wrappers=wrappers), agent=agent)


def with_run_found(request: Request) -> Request:
    """The part of `resolved` that would be the same for any other agent."""
    source = request.agent.source
    if isinstance(source, str | PathLike) and _is_path(str(source)):
        path = Path(source).expanduser()
        request = _with_agent_at(path, request) if path.is_dir() else request
    if not request.spec.live and _is_path(request.spec.name):
        own = _with_agent_at(_existing(Path(request.spec.name).expanduser()), request)
        spec = _spec_of(read_run(own.agent.source), request.spec)
        request = replace(request if source else own, spec=spec)
    return request


def _with_agent_at(path: Path, request: Request) -> Request:
    files = agents_in(path) if path.is_dir() else [path]
    return request.with_agent(source=files[0], picked_from=tuple(file.name for file in files))


def _with_agents_view(request: Request) -> Request:
    if (spec := request.spec).live:
        return request
    options = part_for(AgentView, spec.name)().added(request.agent.source, spec.options)
    return replace(request, spec=replace(spec, options=options))


def _is_path(name: str) -> bool:
    """An id or a built-in name is never a path, even if a folder has that name too."""
    path = Path(name).expanduser()
    if name.lower() in ALIASES or re.fullmatch(r"[\w-]+-v\d+", name):
        return False
    if re.fullmatch(r"\w+/[\w-]+-v\d+|ALE/\w+", name) and not path.exists():
        return False
    if ":" in name[len(path.drive) :] and not path.exists():
        return False
    if path.is_dir() and name.isalpha():  # it may be an id without its version
        return any(path.glob("*.zip"))
    return len(path.parts) > 1 or path.is_dir() or path.suffix.lower() in FORMATS


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ButforError(f"There is no file or folder {path}. Check the path.")
    return path


def _spec_of(run: SavedRun, typed: EnvSpec) -> EnvSpec:
    """Whatever the user `typed` wins. Wrappers that they give replace all of the run's."""
    stack = tuple(one for one in typed.wrappers if one.path == FRAME_STACK)
    given = tuple(one for one in typed.wrappers if one.path != FRAME_STACK)
    if not given and not all(one.known and _is_data(one.options) for one in run.wrappers):
        flags = " ".join(f"--wrapper {as_typed(one.typed)}" for one in run.wrappers)
        raise ButforError(
            f"{run.agent} was trained in a wrapper of its own. {_UNTRUSTED} add {flags}"
        )
    options = {key: value for key, value in run.options.items() if key != "render_mode"}
    for key, value in options.items():
        if not (_is_data(value) or _is_given(key, value, typed)):
            flag = f"--env-option {as_typed(f'{key}={typed_value(value)}')}"
            raise ButforError(
                f"{run.agent} was trained with the option {key}. {_UNTRUSTED} add {flag}"
            )
    stack = stack or (frame_stack(run.frames),) * (run.frames != 1)
    wrappers = (given or run.wrappers) + stack
    options = merged(options, dict(typed.options))
    return replace(typed, name=_environment(run), options=options, wrappers=wrappers)


def _environment(run: SavedRun) -> str:
    agent, name = as_typed(str(run.agent)), run.environment
    if name is None:
        raise ButforError(
            f"{run.agent} does not name its environment. Name it yourself, with --agent {agent}"
        )
    if ":" not in name:
        try:
            ids.find(name, [])
            return name
        except ButforError as error:
            if not run.packages:
                raise ButforError(f"{run.agent} seems to be for {name}. {error}") from error
        name = f"{run.packages[0]}:{name}"
    flags = [f"--env-option={key}={typed_value(value)}" for key, value in run.options.items()]
    flags += [f"--wrapper={one.typed}" for one in run.wrappers]
    flags += [f"--frame-stack={run.frames}"] * (run.frames != 1)
    raise ButforError(
        f"{run.agent} was trained in an environment of its own. {_UNTRUSTED} name the environment "
        f"{as_typed(name)} yourself, with {as_typed('--agent', str(run.agent), *flags)}"
    )


def _is_data(value: Any) -> bool:
    """Whether a value holds only numbers and plain words, and no path of a file or a class."""
    try:
        text = json.dumps(value)
    except (TypeError, ValueError):
        return False
    words = re.findall(r'"((?:[^"\\]|\\.)*)"', text)
    return all(re.fullmatch(r"[\w -]*|highway_env\.vehicle\.[\w.]+", word) for word in words)


def _is_given(key: str, value: Any, typed: EnvSpec) -> bool:
    """Whether the user's own option covers every part of the run's that is not plain data."""

    def covered(theirs: Any, ours: Any) -> bool:
        if not (isinstance(theirs, dict) and isinstance(ours, dict)):
            return True
        return all(_is_data(v) or (k in ours and covered(v, ours[k])) for k, v in theirs.items())

    return covered({key: value}, dict(typed.options))


def _normalising_each_frame(request: Request) -> Request:
    """The Zoo normalises first and stacks afterwards, so its statistics are for a single frame."""
    spec, agent = request.spec, request.agent
    paths = [wrapper.path for wrapper in spec.wrappers]
    if paths[-1:] != [FRAME_STACK] or NORMALIZE in paths or agent.normalize is False:
        return request
    from butfor.core.agents.statistics_search import statistics_for
    from butfor.core.environments.spaces import width

    if (spec.live and spec.live.normalizer) or not (statistics := statistics_for(agent)):
        return request
    *inner, stack = spec.wrappers
    frame = replace(spec, wrappers=tuple(inner)).start().world.env.observation_space
    sizes = {key: mean.size for key, (mean, _) in statistics.moments.items()}
    parts = getattr(frame, "spaces", {None: frame})
    if not sizes or any(key not in parts or width(parts[key]) != n for key, n in sizes.items()):
        return request
    each = normalizing(statistics.moments, statistics.clip, statistics.epsilon)
    wrappers = *inner, replace(each, agents_own=True), stack
    request = replace(request, spec=replace(spec, wrappers=wrappers))
    return request.with_agent(normalize=None)
