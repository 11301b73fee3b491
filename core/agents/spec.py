"""How to open an agent and let it act, as plain data. It is the twin of `EnvSpec`."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class AgentSpec:
    source: Any = None
    """A built-in agent's name, or anything that `load_agent` takes. None is the default agent."""
    normalize: Any = None
    """A VecNormalize file, False for none, or None to look for one."""
    kind: Any = None
    activation: str = ""
    rescale: bool | None = None
    """Whether to map an output from ±1 onto the bounds of the actions. None if nobody said."""
    trust: bool = False
    """Whether a file that holds a program may be run."""
    mask: bool = False
    """Whether it may choose only among the actions that the environment allows."""
    sample: bool = False
    temperature: float | None = None

    @property
    def describes_a_file(self) -> bool:
        """Whether any option is set that says how to open an agent of the user's own."""
        return bool(self.normalize or self.kind or self.rescale or self.activation)

    def played_alike(self, source: Any, **own: Any) -> "AgentSpec":
        """Another agent that chooses in the same manner. How to open it is its `own` matter."""
        alike = AgentSpec(source, mask=self.mask, sample=self.sample, temperature=self.temperature)
        return replace(alike, **own)
