"""What the user asked for, and the loading of its agent."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from butfor.core.agents.formats import STATE_DICTIONARIES
from butfor.core.agents.spec import AgentSpec
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.spec import EnvSpec
from butfor.core.environments.wrapping import is_stock, layers, normalizing
from butfor.core.errors import ButforError
from butfor.core.rollout import survey
from butfor.core.rollout.rollout import Rollout

if TYPE_CHECKING:
    from butfor.core.agents.agent import Agent
    from butfor.core.agents.expected import Played

_TRIAL_EPISODES = 8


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
    agent, picked = _loaded(simulator, request), request.agent.picked_from
    said = []
    if picked[1:] and agent.name == picked[0]:
        others = ", ".join(picked[1:4]) + f" and {len(picked) - 4} more" * (len(picked) > 4)
        said.append(
            f"{picked[0]} is played. Its folder also holds {others}: name one to play that."
        )
    return _in_play(replace(agent, warnings=(*agent.warnings, *said)), simulator, request.agent)


def _in_play(agent: "Agent", simulator: Simulator, wanted: AgentSpec) -> "Agent":
    from butfor.core.agents.fitting import masked

    if rows := simulator.world.byte_rows:
        agent = agent.behind(rows.numbers)
    return masked(agent, simulator.world) if wanted.mask or agent.masked else agent


def _loaded(simulator: Simulator, request: Request) -> "Agent":
    from butfor.core.agents.built_in import built_in_agents
    from butfor.core.agents.expected import Expected
    from butfor.core.agents.fitting import check_world
    from butfor.core.agents.loading import AGENT_SUFFIXES, open_agent
    from butfor.core.agents.tables.lookup import matched_by_name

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
    if in_environment := _normalizes(env, request):
        wanted = replace(wanted, normalize=False)
    elif (
        wanted.normalize is None and request.spec.live and not getattr(source, "normalized", False)
    ):
        wanted = replace(wanted, normalize=request.spec.live.normalizer)
    trial = partial(_trial, simulator, wanted)
    agent = open_agent(Expected(env.observation_space, env.action_space, wanted, trial))
    if in_environment:
        if agent.normalized:
            raise ButforError("Both the agent and the environment normalise. Use normalize=False.")
        agent = replace(agent, normalized=True)
        agent = agent.with_notes("Observations are normalised in the environment.")
    check_world(agent, simulator, request.agent)
    if agent.action_labels:
        actions = simulator.observer.domain(survey.survey(Rollout(simulator, agent), 1)).actions
        agent = matched_by_name(agent, [action.name for action in actions])
    return agent


def _normalizes(env: Any, request: Request) -> bool:
    """Whether the environment applies statistics itself, so that the agent must not."""
    from butfor.core.agents.normalization import named_statistics

    if not (named := request.agent.normalize):
        # CleanRL's statistics are in Gymnasium's wrapper, if the user has restored them.
        restored = (
            is_stock(one, "NormalizeObservation") and one.obs_rms.count > 1 for one in layers(env)
        )
        from_cleanrl = str(request.agent.source).endswith(STATE_DICTIONARIES) and any(restored)
        return from_cleanrl or any(is_stock(wrapper, "Normalize") for wrapper in layers(env))
    if not any(is_stock(wrapper, "Normalize") for wrapper in layers(env)):
        return False
    own = named_statistics(named)
    if normalizing(own.moments, own.clip, own.epsilon) not in request.spec.wrappers:
        raise ButforError(
            f"The environment already normalises, with other statistics than those of "
            f"{own.origin}. Leave out --normalize, or give the environment without its own."
        )
    return True


def _trial(simulator: Simulator, wanted: AgentSpec, agent: "Agent", steps: int) -> list["Played"]:
    """A few episodes, for when only play can tell how an agent is to be opened."""
    from butfor.core.agents.expected import Played

    rollout, played = Rollout(simulator, _in_play(agent, simulator, wanted)), []
    for seed in survey.survey_seeds(_TRIAL_EPISODES):
        run = islice(rollout.start(seed).run(), steps)
        seen, rewards = zip(*((row, simulator.world.reward) for row, _ in run), strict=True)
        played.append(Played(sum(rewards), np.array(seen)))
    return played


def temperature_for(agent: "Agent", wanted: AgentSpec) -> float:
    temperature = float(wanted.sample) if wanted.temperature is None else wanted.temperature
    if temperature and agent.kind in ("continuous", "choice") and not agent.has_spread:
        raise ButforError(f"{agent.name} gives actions, not scores, so it cannot be sampled.")
    if wanted.sample and agent.kind == "values" and wanted.temperature is None:
        raise ButforError(
            f"{agent.name} gives Q-values, which are not probabilities. "
            "To sample from their softmax, give a --temperature."
        )
    return temperature
