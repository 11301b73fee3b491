"""How to open an agent and let it act, as plain data. It is the twin of `EnvSpec`."""

from dataclasses import dataclass, replace
from typing import Any

from butfor.core.errors import ButforError, as_typed

A_FILE = "FILE"
"""In an answer to `Undecided`, this stands for a file that the user has yet to choose."""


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
    picked_from: tuple[str, ...] = ()
    """If a folder was named: the name of the file that was picked, and then those of the rest."""

    @property
    def describes_a_file(self) -> bool:
        """Whether any option is set that says how to open an agent of the user's own."""
        return bool(self.normalize or self.kind or self.rescale or self.activation)

    def played_alike(self, source: Any, **own: Any) -> "AgentSpec":
        """Another agent that chooses in the same manner. How to open it is its `own` matter."""
        alike = AgentSpec(source, mask=self.mask, sample=self.sample, temperature=self.temperature)
        return replace(alike, **own)


class Undecided(ButforError):
    """Only the user can tell how to open this agent, and a guess could give a different agent.

    `answers` has a label for each answer to the `question`, and the change to the `AgentSpec`.
    """

    def __init__(self, question: str, answers: dict[str, dict[str, Any]]) -> None:
        super().__init__(question, answers)  # so that it can come back from another process
        self.question, self.answers, self.subject = question, answers, ""

    def __str__(self) -> str:
        flags, keywords = [], []
        for label, changes in self.answers.items():
            ((name, value),) = changes.items()
            flags.append(f"{label}: add {_flag(name, value)}.")
            keywords.append(f"{name}={value!r}")
        in_python = f"In Python, give load_agent {' or '.join(keywords)}."
        return " ".join([self.subject + self.question, *flags, in_python])


def _flag(name: str, value: Any) -> str:
    if isinstance(value, str):
        return f"--{name} {as_typed(value)}"
    return f"--{name}" if value else "--normalize none" if name == "normalize" else f"--no-{name}"
