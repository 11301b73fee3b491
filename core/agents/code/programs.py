"""TorchScript and `torch.export` files. They hold programs, so they run only if trusted."""

import math
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from butfor.core.agents.agent import Agent, digest
from butfor.core.agents.code.plain import function_agent
from butfor.core.agents.expected import Expected
from butfor.core.agents.files import open_archive
from butfor.core.agents.spec import Undecided


def is_program(names: list[str]) -> bool:
    """By the names in its archive."""
    return any(name.endswith(("/constants.pkl", "/archive_format")) for name in names)


def read(path: Path, expected: Expected) -> Agent:
    with open_archive(path) as archive:
        scripted = any(name.endswith("/constants.pkl") for name in archive.namelist())
    if not expected.spec.trust:
        question = "It holds a program, which could do anything when it is run. Do you trust it?"
        raise Undecided(question, {"Yes, run it": {"trust": True}})
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        module = torch.jit.load(file, "cpu") if scripted else _exported(file, expected)  # type: ignore[no-untyped-call]
    agent = function_agent(module, expected, path.name)
    return replace(agent, fingerprint=digest(path.read_bytes()))


def _exported(file: Any, expected: Expected) -> torch.nn.Module:
    program = torch.export.load(file)
    (example, *_), inputs = program.graph_signature.user_inputs, program.graph.nodes
    size, *shape = next(node for node in inputs if node.name == example).meta["val"].shape
    fixed = isinstance(size, int) and shape and expected.inputs in (None, math.prod(shape))
    return _FixedBatches(program.module(), size) if fixed else program.module()


class _FixedBatches(torch.nn.Module):
    """Lets a program that was exported for batches of one size take those of any."""

    def __init__(self, program: torch.nn.Module, size: int) -> None:
        super().__init__()
        self.program, self.size = program, size

    def forward(self, batch: Any) -> torch.Tensor:
        padded = torch.cat([batch, batch[[0] * (-len(batch) % self.size)]])
        answers = map(self.program, torch.split(padded, self.size))
        firsts = [one[0] if isinstance(one, tuple | list) else one for one in answers]
        return torch.cat([one.reshape(self.size, -1) for one in firsts])[: len(batch)]
