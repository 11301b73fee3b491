"""Opens the environment and the agent for a diagnosis, even where other commands would refuse."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from butfor.core.agents.agent import Agent
from butfor.core.agents.built_in import built_in_agents
from butfor.core.agents.expected import MisfitError
from butfor.core.agents.spec import AgentSpec, Undecided
from butfor.core.analysis.diagnosis.findings import Finding
from butfor.core.analysis.diagnosis.lab import Lab
from butfor.core.environments import spaces
from butfor.core.environments.action_parts import part_sizes
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.world import InvalidValue
from butfor.core.errors import ButforError, SpoiltWeights
from butfor.core.rollout.request import Request, load_for
from butfor.core.rollout.rollout import Rollout
from butfor.core.rollout.setup import Setup, prepare


def open_lab(request: Request, effort: float, seed: int) -> tuple[Lab, list[Finding]]:
    """The findings are of an agent that cannot act at all. The lab then has no agent."""
    simulator = request.spec.start()
    if request.agent.source is None and not built_in_agents(simulator):
        return Lab(_without_agent(request, simulator), simulator, False, effort, seed), []
    doubt, rescaled = None, False
    try:
        agent = load_for(simulator, request)
    except Undecided as question:
        if not any("normalize" in answer for answer in question.answers.values()):
            raise
        doubt, request = question, request.with_agent(normalize=False)
        agent = load_for(simulator, request)
    except ButforError as error:
        if isinstance(error.__cause__, SpoiltWeights):
            return _with_spoilt_agent(request, simulator, effort, seed)
        if not isinstance(error.__cause__, MisfitError) or request.agent.rescale is not None:
            raise
        rescaled, request = True, request.with_agent(rescale=True)
        try:
            agent = load_for(simulator, request)
        except ButforError:
            raise error from None
    if _gives_nan(agent, simulator):
        return _with_spoilt_agent(request, simulator, effort, seed)
    lab = Lab(_prepared(request, simulator, agent), simulator, True, effort, seed)
    lab.doubt, lab.rescaled = doubt, rescaled
    return lab, []


def _prepared(request: Request, simulator: Simulator, agent: Agent) -> Setup:
    try:
        return prepare(request, simulator, survey_steps=1, agent=agent)
    except ButforError as error:
        if not isinstance(error.__cause__, InvalidValue):
            raise
    zeros = np.zeros((1, spaces.width(simulator.world.env.observation_space)))
    return Setup(request, agent, simulator.observer.domain(zeros), zeros)


def _without_agent(request: Request, simulator: Simulator) -> Setup:
    """A set-up needs an agent, so this one has one that is never asked."""
    space = simulator.world.env.action_space
    if hasattr(space, "low"):
        middle = (space.low + space.high).ravel() / 2
    else:
        middle = np.zeros(np.prod(part_sizes(space) or space.n))
    kind = "continuous" if hasattr(space, "low") else "values"
    idle = Agent("", kind, lambda rows: np.tile(middle, (len(rows), 1)), "")  # type: ignore[arg-type]
    return _prepared(replace(request, agent=AgentSpec(idle)), simulator, idle)


def _gives_nan(agent: Agent, simulator: Simulator) -> bool:
    try:
        row = Rollout(simulator, agent).start(0).world.observation
        return bool(np.isfinite(row).all() and np.isnan(agent.function(row[None])).any())
    except Exception:  # whatever it is, it will show again in play
        return False


def _with_spoilt_agent(
    request: Request, simulator: Simulator, effort: float, seed: int
) -> tuple[Lab, list[Finding]]:
    source = request.agent.source
    name = Path(source).name if isinstance(source, str | Path) else "The agent"
    finding = Finding(
        "invalid-values",
        "The agent's output is NaN or infinite.",
        f"{name} gives such values even for a finite observation. So training spoilt its weights, "
        "and only the environment could be checked.",
        "Mend any value that is not finite, or else lower the learning rate. Then train again.",
        (name,),
        (seed,),
        rank=11,
    )
    return Lab(_without_agent(request, simulator), simulator, False, effort, seed), [finding]
