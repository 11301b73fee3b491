"""Loads a recording's agent and environment again, so that more steps can be explained."""

from dataclasses import replace

from butfor.core.environments.registry import ALIASES
from butfor.core.environments.spec import EnvSpec
from butfor.core.errors import ButforError
from butfor.core.recording.header import Header
from butfor.core.rollout.request import Request, load_for
from butfor.core.rollout.setup import Setup
from butfor.core.rollout.survey import MOST_STATES, opening

REPLAY_ONLY = (
    "This recording can only be replayed: its environment was a live Python object, which no file "
    "can hold. To explain more, call butfor.watch again, or give the environment as "
    "module:function and record that."
)


def what_would_run(header: Header) -> str:
    """The parts of a header that could name code or a path. Ask the user before using them."""
    parts = [header.environment] if ":" in header.environment or "/" in header.environment else []
    parts += [f"{key}={value}" for key, value in header.options.items()]
    for wrapper in (one for one in header.wrappers if not one.known):
        parts += [wrapper.path, *(f"{key}={value}" for key, value in wrapper.options.items())]
    return ", ".join(filter(None, [*parts, header.description]))


def may_be_built_in(header: Header) -> bool:
    return header.agent.isalpha() and header.environment.lower() in ALIASES


def attach(
    header: Header, agent: str | None, normalize: str | bool | None = None, fails_when: str = ""
) -> Setup:
    """With no `agent`, try only the built-in ones. An agent's file is never opened unasked."""
    from butfor.core.agents.built_in import built_in_agents  # replay must not load Gymnasium

    if not header.reproducible:
        raise ButforError(REPLAY_ONLY)
    spec = EnvSpec(header.environment, header.options, header.description or None, header.wrappers)
    spec = replace(spec, fails_when=fails_when or header.fails_when)
    simulator = spec.start()
    names = tuple(built_in_agents(simulator))
    if agent is None and header.agent not in names:
        raise ButforError(f"This was recorded with {header.agent}. Choose that agent's file.")
    kind = header.agent_kind if agent else None
    request = Request.of(
        spec,
        agent or header.agent,
        normalize=normalize,
        kind=kind,
        temperature=header.temperature,
        rescale=header.rescaled,
        mask=header.masked,
        activation=header.activation,
    )
    found = load_for(simulator, request)
    if found.fingerprint != header.fingerprint:
        raise ButforError(
            f"{found.name} is not the agent that was recorded: its fingerprint starts "
            f"{found.fingerprint[:8]}, and that of {header.agent} {header.fingerprint[:8]}."
        )
    setup = Setup(request, found, header.domain, header.visited, names, header.temperature)
    setup = replace(setup, warnings=(*simulator.warnings, *found.warnings))
    # Memories, masks and pictures are not stored, so visit the states again.
    if found.memory is not None or found.masked or simulator.world.byte_rows:
        count = min(int(header.domain.settings.get("visited", len(header.visited))), MOST_STATES)
        rows = opening(setup.rollout(simulator), max(count, header.awaited), count, None)[0]
        visited, contexts = found.unpack(rows)
        setup = replace(setup, visited=visited, contexts=contexts)
    return replace(setup, thin=header.awaited > 0, full_size=min(header.awaited, MOST_STATES))
