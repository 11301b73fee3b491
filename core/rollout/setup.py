"""An agent fitted to its environment, together with the states that it visits."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.environments.simulator import Simulator
from butfor.core.errors import ButforError
from butfor.core.rollout import survey
from butfor.core.rollout.request import Request, load_for, temperature_for
from butfor.core.rollout.rollout import Rollout
from butfor.core.rollout.seeding import Replay, try_replay
from butfor.core.rollout.survey_cache import SurveyCache
from butfor.core.steps import NO_CONTEXT, Context, Moment, Step

if TYPE_CHECKING:
    from butfor.core.agents.agent import Agent

FEWEST_FOR_MOMENTS = 50
"""A thin background with fewer states cannot tell which steps are rare."""


@dataclass(frozen=True, eq=False)
class Setup:
    request: Request
    agent: "Agent"
    domain: Domain
    visited: Array
    """Observations that this agent met."""
    built_in_agents: tuple[str, ...] = ()
    temperature: float = 0.0
    """Above 0, the agent draws its action."""
    warnings: tuple[str, ...] = ()
    """Each way in which this may not be the user's own agent or environment, in whole sentences."""
    thin: bool = False
    """Whether `visited` is only the beginning of the `full_size` states that a survey gives."""
    full_size: int = 0
    contexts: Context = NO_CONTEXT
    """The agent's memory and mask at each of the `visited` observations."""
    replay: Replay = field(default_factory=Replay)

    def require_replay(self) -> None:
        """Refuse a world that does not come back to a step from its seed and actions."""
        if self.replay.cause:
            raise ButforError(f"{self.replay.cause} It cannot be replayed until that is mended.")

    def rollout(self, simulator: Simulator, terms: bool = False) -> Rollout:
        """With `terms`, each reward is also split, which takes a few microseconds a step."""
        simulator.world.afresh = self.request.spec.afresh
        return Rollout(
            simulator, self.agent, self.temperature, self.request.spec.splitting if terms else ""
        )

    def survey_cache(self, simulator: Simulator) -> SurveyCache:
        return _survey_cache(self.request, self.rollout(simulator), self.full_size)

    def having_visited(self, visited: Array, simulator: Simulator, thin: bool = False) -> "Setup":
        """The set-up with the rows of another survey."""
        visited, contexts = self.agent.unpack(visited)
        domain = simulator.observer.domain(visited)
        return replace(self, domain=domain, visited=visited, thin=thin, contexts=contexts)

    def moments(self, step: Step) -> Moment:
        """Why a step is worth a look. Close calls and high stakes are the rarest 5% of states."""
        moments = Moment.FAILURE if step.failure else Moment(0)
        known = not self.thin or len(self.visited) >= FEWEST_FOR_MOMENTS
        if known and self.domain.action_range is None and len(step.scores) > 1:
            (lead,), (stake,) = _leads_and_stakes(step.scores[None])
            close, high = self._thresholds
            moments |= Moment.CLOSE_CALL if 0 < lead < close else 0
            moments |= Moment.HIGH_STAKES if stake > high else 0
        if step.ending:
            moments |= Moment.ENDING | (Moment.CRASH if step.ending.crashed else 0)
        return moments

    @cached_property
    def background(self) -> Array:
        return self.domain.background(self.visited)

    @cached_property
    def visited_scores(self) -> Array:
        return self.agent.scores(self.visited, self.contexts)

    @cached_property
    def _thresholds(self) -> tuple[float, float]:
        leads, stakes = _leads_and_stakes(self.visited_scores)
        return float(np.quantile(leads, 0.05)), float(np.quantile(stakes, 0.95)) * 1.0001


def _leads_and_stakes(scores: Array) -> tuple[Array, Array]:
    """How far the best action is ahead of the second, and of the worst."""
    ordered = np.sort(np.nan_to_num(scores, neginf=-1e30, posinf=1e30), axis=1)
    worst_allowed = np.where(np.isneginf(scores), ordered[:, -1:], scores).min(axis=1)
    return ordered[:, -1] - ordered[:, -2], ordered[:, -1] - worst_allowed


def prepare(
    request: Request,
    simulator: Simulator | None = None,
    survey_steps: int | None = None,
    visited: Array | None = None,
    patience: float | None = None,
    agent: "Agent | None" = None,
) -> Setup:
    """Load the agent and, unless `visited` is given, play it to see where it goes.

    A survey that is cut short, after `survey_steps` states or `patience` seconds, gives a thin
    set-up. `background.py` completes it. Pass `agent` if `load_for` has given it already.
    """
    from butfor.core.agents.built_in import built_in_agents

    simulator = simulator or request.spec.start()
    agent, built_in = agent or load_for(simulator, request), tuple(built_in_agents(simulator))
    temperature = temperature_for(agent, request.agent)
    own_agent = agent.name not in built_in or not isinstance(request.agent.source, str | None)
    if visited is None and not (own_agent or request.visited or agent.masked):
        visited = simulator.observer.bundled_visits(agent.name)
    rollout, thin = Rollout(simulator, agent, temperature), False
    if simulator.observer.needs_whole_survey:
        survey_steps = patience = None
    full_size = request.visited or survey.default_states(simulator.world)
    simulator.world.afresh = request.spec.afresh
    replay = Replay()
    if visited is None:
        replay = try_replay(rollout, survey.SURVEY_SEED)
        spec = replace(request.spec, afresh=replay.afresh, splitting=replay.splitting)
        request = replace(request, spec=spec)
    warnings = (*simulator.warnings, *agent.warnings, *replay.warnings)
    if visited is None and survey_steps is None and patience is None:
        cache = _survey_cache(request, rollout, full_size)
        if (visited := cache.read()) is None:
            cache.write(visited := survey.survey(rollout, full_size))
    elif visited is None:
        visited, thin = survey.opening(rollout, full_size, survey_steps, patience)
    visited, contexts = agent.unpack(visited)
    domain = simulator.observer.domain(visited)
    setup = Setup(request, agent, domain, visited, built_in, temperature, warnings, thin, full_size)
    return replace(setup, contexts=contexts, replay=replay)


def _survey_cache(request: Request, rollout: Rollout, states: int) -> SurveyCache:
    manner = replace(request.agent, source=None, normalize=None)  # the fingerprint covers those
    return SurveyCache(request.spec, rollout, states, manner)
