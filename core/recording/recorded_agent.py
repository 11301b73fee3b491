"""Loads a recording's agent and environment again, so that more steps can be explained."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from butfor.core.environments.spec import EnvSpec
from butfor.core.errors import ButforError
from butfor.core.families.registry import ALIASES
from butfor.core.present.privacy import HIDDEN, hidden, leaves
from butfor.core.recording.header import Header
from butfor.core.rollout.request import Request, load_for
from butfor.core.rollout.rollout import Rollout
from butfor.core.rollout.seeding import try_replay
from butfor.core.rollout.setup import Setup
from butfor.core.rollout.survey import MOST_STATES, SURVEY_SEED, opening

REPLAY_ONLY = (
    "This recording can only be replayed: its environment was a live Python object, which no file "
    "can hold. To explain more, call butfor.watch again, or give the environment as "
    "module:function and record that."
)


class Option(NamedTuple):
    """One of a spec's options."""

    flag: str
    """What is typed before its key, such as "--env-option " or "--wrapper Logger:"."""
    key: str
    """Dotted, where tables are nested."""


def options_of(spec: EnvSpec) -> dict[Option, Any]:
    return {
        Option(flag, key): value for flag, table in _tables(spec) for key, value in leaves(table)
    }


def _tables(spec: EnvSpec) -> list[tuple[str, Mapping[str, Any]]]:
    """A wrapper is known by its class alone, as its file may be reached by several paths."""
    wrappers = ((f"--wrapper {w.path.rpartition(':')[2]}:", w.options) for w in spec.wrappers)
    return [("--env-option ", spec.options), ("--reset-option ", spec.reset_options), *wrappers]


def missing_secrets(header: Header) -> list[Option]:
    """The options that were left out of the file, and must be given again."""
    return [option for option, value in options_of(header.spec).items() if HIDDEN in repr(value)]


def _with_secrets(spec: EnvSpec, secrets: Mapping[Option, Any]) -> EnvSpec:
    def filled(flag: str, key: str, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return secrets.get(Option(flag, key.removeprefix(".")), value)
        return {name: filled(flag, f"{key}.{name}", part) for name, part in value.items()}

    options, reset, *rest = (filled(flag, "", table) for flag, table in _tables(spec))
    wrappers = tuple(
        replace(one, options=own) for one, own in zip(spec.wrappers, rest, strict=True)
    )
    return replace(spec, options=options, reset_options=reset, wrappers=wrappers)


def what_would_run(header: Header) -> str:
    """The parts of a header that could name code or a path. Ask the user before using them."""

    def listed(options: Mapping[str, Any]) -> list[str]:
        return [f"{key}={value}" for key, value in hidden("", options).items()]

    parts = [header.environment] if ":" in header.environment or "/" in header.environment else []
    parts += listed(header.options) + listed(header.reset_options)
    for wrapper in (one for one in header.wrappers if not one.known):
        parts += [wrapper.path, *listed(wrapper.options)]
    return ", ".join(filter(None, [*parts, header.description]))


def may_be_built_in(header: Header) -> bool:
    return header.agent.isalpha() and header.environment.lower() in ALIASES


def attach(
    header: Header,
    agent: str | None,
    normalize: str | bool | None = None,
    fails_when: str = "",
    secrets: Mapping[Option, Any] | None = None,
    **opening_options: Any,
) -> Setup:
    """With no `agent`, try only the built-in ones. An agent's file is never opened unasked.

    `opening_options` are fields of `AgentSpec`, which replace the recorded ones.
    """
    from butfor.core.agents.built_in import built_in_agents  # replay must not load Gymnasium

    if not header.reproducible:
        raise ButforError(REPLAY_ONLY)
    if lacking := [option for option in missing_secrets(header) if option not in (secrets or {})]:
        flags = " ".join(f"{flag}{key}=VALUE" for flag, key in lacking)
        raise ButforError(f"A recording holds no secret. To play it again, add {flags}")
    spec = replace(
        _with_secrets(header.spec, secrets or {}), fails_when=fails_when or header.fails_when
    )
    simulator = spec.start()
    names = tuple(built_in_agents(simulator))
    if agent is None and header.agent not in names:
        raise ButforError(f"This was recorded with {header.agent}. Choose that agent's file.")
    request = Request.of(
        spec,
        agent or header.agent,
        normalize=header.normalize if normalize is None else normalize,
        kind=None if agent is None or agent in names else header.agent_kind,
        temperature=header.temperature,
        rescale=header.rescale,
        mask=header.masked,
        activation=header.activation,
    ).with_agent(**opening_options)
    found = load_for(simulator, request)
    if not found.matches(header.fingerprint):
        raise ButforError(
            f"{found.name} is not the agent that was recorded: its fingerprint starts "
            f"{found.fingerprint[:8]}, and that of {header.agent} {header.fingerprint[:8]}."
        )
    replay = try_replay(Rollout(simulator, found, header.temperature), SURVEY_SEED)
    request = replace(request, spec=replace(spec, afresh=replay.afresh, splitting=replay.splitting))
    setup = Setup(request, found, header.domain, header.visited, names, header.temperature)
    warnings = *simulator.warnings, *found.warnings, *replay.warnings
    setup = replace(setup, warnings=warnings, replay=replay)
    # Memories, masks and pictures are not stored, so visit the states again.
    if found.memory is not None or found.masked or simulator.world.byte_rows:
        count = min(header.domain.surveyed or len(header.visited), MOST_STATES)
        rows = opening(setup.rollout(simulator), max(count, header.awaited), count, None)[0]
        visited, contexts = found.unpack(rows)
        setup = replace(setup, visited=visited, contexts=contexts)
    return replace(setup, thin=header.awaited > 0, full_size=min(header.awaited, MOST_STATES))
