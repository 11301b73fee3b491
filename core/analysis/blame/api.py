"""`butfor.blame`"""

from collections.abc import Mapping, Sequence
from typing import Any

from butfor.core.agents.spec import AgentSpec
from butfor.core.analysis.blame.findings import Blame
from butfor.core.analysis.blame.investigation import Investigation
from butfor.core.environments.spec import spec_for
from butfor.core.errors import check_whole
from butfor.core.rollout.background import completed
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.rollout import MAX_SEED
from butfor.core.rollout.setup import prepare
from butfor.core.user_code.luck import borrowing_generators


@borrowing_generators()
def blame(
    agent: Any,
    env: Any,
    seed: int = 0,
    *,
    fails_when: str = "",
    thorough: bool = False,
    env_options: Mapping[str, Any] | None = None,
    description: Any = None,
    wrappers: Sequence[Any] = (),
    frame_stack: int = 1,
    temperature: float = 0.0,
    mask: bool = False,
    reset_options: Mapping[str, Any] | None = None,
) -> Blame:
    """Play the episode with this seed, and find the decision that caused its failure.

    `agent` is a built-in name or anything that `load_agent` takes, and `env` an environment or its
    id. The environment is copied, never stepped.
    """
    check_whole("seed", seed, 0, MAX_SEED)
    spec = spec_for(env, env_options, description, fails_when, wrappers, frame_stack, reset_options)
    request = request_for(AgentSpec(agent, temperature=temperature, mask=mask), spec)
    simulator = request.spec.start()
    setup = prepare(request, simulator, survey_steps=1)
    return Investigation(setup, simulator, int(seed), complete=completed).answer(thorough)
