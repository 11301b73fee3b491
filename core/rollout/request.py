"""What the user asked for, and the loading of its agent."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from butfor.core.agents.spec import AgentSpec
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.spec import EnvSpec
from butfor.core.environments.wrapping import is_stock, layers
from butfor.core.errors import ButforError
from butfor.core.rollout import survey
from butfor.core.rollout.rollout import Rollout

if TYPE_CHECKING:
    from butfor.core.agents.agent import Agent


@dataclass(frozen=True)
class Request:
    """What the user asked to watch."""

    spec: EnvSpec
    agent: AgentSpec
    visited: int | None = None
    """How many visited states the background should have; None for the default."""

    @classmethod
    def of(
        cls, spec: EnvSpec, source: Any = None, visited: int | None = None, **options: Any
    ) -> "Request":
        return cls(spec, AgentSpec(source, **options), visited)

    def with_agent(self, **changes: Any) -> "Request":
        return replace(self, agent=replace(self.agent, **changes))


def load_for(simulator: Simulator, request: Request) -> "Agent":
    """The requested agent, checked against the environment."""
    from butfor.core.agents.masking import masked

    agent = _loaded(simulator, request)
    if rows := simulator.world.byte_rows:
        agent = agent.behind(rows.numbers)
    return masked(agent, simulator.world) if request.agent.mask or agent.masked else agent


def _loaded(simulator: Simulator, request: Request) -> "Agent":
    from butfor.core.agents.built_in import built_in_agents
    from butfor.core.agents.loading import AGENT_SUFFIXES, load_agent
    from butfor.core.agents.normalization import behind_normalizing_environment
    from butfor.core.agents.tables import matched_by_name

    built_in, wanted = built_in_agents(simulator), request.agent
    names, source = list(built_in), wanted.source
    if source is None and not names:
        raise ButforError(f"{request.spec.name} has no built-in agent. Name one with --agent.")
    if source is None or (isinstance(source, str) and source.lower() in names):
        if wanted.describes_a_file:
            raise ButforError(
                "--normalize, --kind, --activation and --rescale describe an agent of your own. "
                "Name it with --agent, or leave them out."
            )
        return built_in[names[0] if source is None else source.lower()]()
    if isinstance(source, str) and source.isalnum() and not Path(source).exists():
        choices = [*names, f"a file ({', '.join(AGENT_SUFFIXES)})", "or module:function"]
        raise ButforError(f"There is no agent {source}. Use {', '.join(choices)}.")
    env = simulator.world.env
    normalize = wanted.normalize
    if normalize is None and request.spec.live and not getattr(source, "normalized", False):
        normalize = request.spec.live.normalizer
    in_environment = any(is_stock(wrapper, "Normalize") for wrapper in layers(env))
    agent = load_agent(
        source,
        observation_space=env.observation_space,
        action_space=env.action_space,
        normalize=False if in_environment else normalize,
        kind=wanted.kind,
        rescale=bool(wanted.rescale),
        activation=wanted.activation,
    )
    if in_environment:
        agent = behind_normalizing_environment(agent, source, wanted.normalize, request.spec)
    if agent.action_labels:
        actions = simulator.observer.domain(survey.survey(Rollout(simulator, agent), 1)).actions
        agent = matched_by_name(agent, [action.name for action in actions])
    return agent


def temperature_for(agent: "Agent", wanted: AgentSpec) -> float:
    temperature = float(wanted.sample) if wanted.temperature is None else wanted.temperature
    if temperature and agent.kind in ("continuous", "choice"):
        raise ButforError(f"{agent.name} gives actions, not scores, so it cannot be sampled.")
    if wanted.sample and agent.kind == "values" and wanted.temperature is None:
        raise ButforError(
            f"{agent.name} gives Q-values, which are not probabilities. "
            "To sample from their softmax, give a --temperature."
        )
    return temperature
