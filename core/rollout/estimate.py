"""The value estimate that a step keeps."""

from contextlib import suppress
from typing import TYPE_CHECKING

from butfor.core.arrays import Array
from butfor.core.errors import ButforError
from butfor.core.steps import Context

if TYPE_CHECKING:  # it loads Gymnasium, which replay must not
    from butfor.core.agents.agent import Agent


def value_estimate(agent: "Agent", observation: Array, context: Context) -> float | None:
    """None if the agent has none. A critic that fails is no reason to stop play."""
    if agent.has_value:
        with suppress(ButforError):
            return float(agent.value(observation[None], context).flat[0])
    return None
