"""`butfor.evaluate`"""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from butfor.core.agents.spec import AgentSpec
from butfor.core.analysis.sweep.plain import Evaluation, play_all
from butfor.core.analysis.sweep.results import Sweep
from butfor.core.analysis.sweep.sweeping import sweep
from butfor.core.analysis.sweep.variants import Vary
from butfor.core.environments.spec import spec_for
from butfor.core.errors import check_whole
from butfor.core.rollout.request import Request
from butfor.core.rollout.resolving import resolved
from butfor.core.rollout.rollout import MAX_SEED
from butfor.core.rollout.setup import prepare
from butfor.core.user_code.luck import borrowing_generators

MAX_EPISODES = 1_000_000


@borrowing_generators()
def evaluate(
    agent: Any,
    env: Any,
    episodes: int = 20,
    seed: int = 0,
    *,
    vary: Vary | None = None,
    jobs: int | None = None,
    fails_when: str = "",
    env_options: Mapping[str, Any] | None = None,
    description: Any = None,
    wrappers: Sequence[Any] = (),
    frame_stack: int = 1,
    temperature: float = 0.0,
    mask: bool = False,
    reset_options: Mapping[str, Any] | None = None,
) -> Evaluation | Sweep:
    """Measure the return on seeds from `seed` on. With `vary`, do so for each variant, and compare.

    `vary` is as after `--vary`, or a dict such as `{"attribute.length": [0.5, 1, 2]}`. If it varies
    the agent, `agent` may be None. The environment is copied, never stepped.
    """
    check_whole("episodes", episodes, 1, MAX_EPISODES)
    check_whole("seed", seed, 0, MAX_SEED)
    check_whole("jobs", 1 if jobs is None else jobs, 1, 10_000)
    spec = spec_for(env, env_options, description, fails_when, wrappers, frame_stack, reset_options)
    request = Request(spec, AgentSpec(agent, temperature=temperature, mask=mask))
    seeds = range(seed, seed + episodes)
    if vary is not None:
        return Sweep.of(deque(filter(None, sweep(request, vary, seeds, jobs)), 1)[0])
    request = resolved(request)
    simulator = request.spec.start()
    setup = prepare(request, simulator, survey_steps=1)  # no ranges are needed
    return Evaluation.of(setup, simulator, play_all(setup, simulator, seeds, jobs))
