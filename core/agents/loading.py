"""Opens an agent, whatever form it comes in."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gymnasium import Space

from butfor.core.agents.agent import Agent, Kind
from butfor.core.agents.formats import weights
from butfor.core.agents.request import Request

AGENT_SUFFIXES = (".safetensors",)


def load_agent(
    source: Any,
    *,
    observation_space: Space[Any] | None = None,
    action_space: Space[Any] | None = None,
    normalize: Any = None,
    kind: Kind | None = None,
) -> Agent:
    if isinstance(source, Agent):
        return source
    agent = weights.read(Path(source), Request(observation_space, action_space, normalize, kind))
    return replace(agent, observation_space=observation_space, action_space=action_space)


load_agent_file = load_agent
