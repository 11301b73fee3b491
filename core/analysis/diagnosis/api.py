"""`butfor.check`"""

from collections import deque
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from butfor.core.agents.spec import AgentSpec
from butfor.core.analysis.diagnosis.diagnosing import diagnose
from butfor.core.analysis.diagnosis.findings import Diagnosis
from butfor.core.environments.spec import spec_for
from butfor.core.errors import ButforError, check_whole
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.rollout import MAX_SEED
from butfor.core.user_code.luck import borrowing_generators

LEAST_EFFORT, MOST_EFFORT = 0.01, 100


@borrowing_generators()
def check(
    agent: Any,
    env: Any,
    *,
    effort: float = 1.0,
    seed: int = 0,
    fails_when: str = "",
    env_options: Mapping[str, Any] | None = None,
    reset_options: Mapping[str, Any] | None = None,
    description: Any = None,
    wrappers: Sequence[Any] = (),
    frame_stack: int = 1,
    temperature: float = 0.0,
    mask: bool = False,
) -> Diagnosis:
    """Name the mistake behind a bad agent, and prove it by an experiment.

    `agent` is anything that `load_agent` takes, or None to check the environment alone. `env` is an
    environment, its id, or a function that makes it. It is copied, never stepped.
    """
    check_whole("seed", seed, 0, MAX_SEED)
    spec = spec_for(env, env_options, description, fails_when, wrappers, frame_stack, reset_options)
    request = request_for(AgentSpec(agent, temperature=temperature, mask=mask), spec)
    return deque(filter(None, diagnose(request, checked_effort(effort), seed)), 1)[0]


def checked_effort(effort: Any) -> float:
    if not (isinstance(effort, Real) and LEAST_EFFORT <= float(effort) <= MOST_EFFORT):
        raise ButforError(f"The effort must be from {LEAST_EFFORT} to {MOST_EFFORT}, not {effort}.")
    return float(effort)
