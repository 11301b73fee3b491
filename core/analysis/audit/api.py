"""`butfor.audit`"""

from collections.abc import Mapping, Sequence
from typing import Any

from butfor.core.agents.spec import AgentSpec
from butfor.core.analysis.audit import findings
from butfor.core.analysis.audit.auditor import Auditor
from butfor.core.analysis.audit.findings import MAX_EPISODES, Audit
from butfor.core.analysis.diagnosis.api import checked_effort
from butfor.core.environments.spec import spec_for
from butfor.core.errors import check_whole
from butfor.core.rollout.request import Request
from butfor.core.rollout.resolving import request_for, resolved, with_other_agent
from butfor.core.rollout.rollout import MAX_SEED
from butfor.core.rollout.setup import prepare
from butfor.core.user_code.luck import borrowing_generators


@borrowing_generators()
def audit(
    agent: Any,
    env: Any,
    episodes: int = 100,
    seed: int = 0,
    *,
    against: Any = None,
    fix: bool = False,
    effort: float | None = None,
    jobs: int | None = None,
    fails_when: str = "",
    env_options: Mapping[str, Any] | None = None,
    description: Any = None,
    wrappers: Sequence[Any] = (),
    frame_stack: int = 1,
    temperature: float = 0.0,
    mask: bool = False,
    reset_options: Mapping[str, Any] | None = None,
) -> Audit:
    """Play many episodes from `seed` on, and say how and why the agent fails.

    `agent` and `against` are built-in names or anything that `load_agent` takes, and `env` is an
    environment or its id. The environment is copied, never stepped. `effort` is that of the
    diagnosis which comes first, and 0 leaves it out.
    """
    check_whole("episodes", episodes, 1, MAX_EPISODES)
    check_whole("seed", seed, 0, MAX_SEED)
    check_whole("jobs", 1 if jobs is None else jobs, 1, 10_000)
    spec = spec_for(env, env_options, description, fails_when, wrappers, frame_stack, reset_options)
    request = request_for(AgentSpec(agent, temperature=temperature, mask=mask), spec)
    rival = None if against is None else request.agent.played_alike(against)
    return auditor_for(request, range(seed, seed + episodes), jobs, rival, fix, effort).answer()


def auditor_for(
    request: Request,
    seeds: range,
    jobs: int | None,
    against: AgentSpec | None = None,
    fix: bool = False,
    effort: float | None = 0.0,
) -> Auditor:
    """An `effort` of None stands for the usual one."""
    effort = findings.EFFORT if effort is None else effort and checked_effort(effort)
    rival = (
        auditor_for(resolved(with_other_agent(request, against)), seeds, jobs) if against else None
    )
    simulator = request.spec.start()
    setup = prepare(request, simulator, survey_steps=1)
    return Auditor(setup, simulator, seeds, jobs, rival, fix, effort)
