"""What a recording holds besides its steps: a header, people's notes, and stored results."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.environments.spec import EnvSpec
from butfor.core.environments.wrapping import WrapperSpec
from butfor.core.rollout.setup import Setup

WHOLE_RUN = -1
_LIBRARIES = ("butfor", "gymnasium", "highway-env", "numpy", "pygame", "pygame-ce")


def _versions() -> dict[str, str]:
    """Of the libraries that are installed. highway-env brings either pygame or pygame-ce."""
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in _LIBRARIES}
    return {name: library.version for name, library in found.items() if library}


@dataclass(frozen=True, eq=False)
class Header:
    domain: Domain
    environment: str
    options: Mapping[str, Any]
    description: str
    agent: str
    agent_kind: str
    agent_notes: tuple[str, ...]
    fingerprint: str
    temperature: float
    visited: Array
    versions: Mapping[str, str]
    created: str
    title: str = ""
    wrappers: tuple[WrapperSpec, ...] = ()
    reproducible: bool = True
    """False if a live object, which no file can hold, was part of the environment's spec."""
    warnings: tuple[str, ...] = ()
    rescaled: bool = False
    masked: bool = False
    awaited: int = 0
    """If `visited` is only the beginning of a survey, the number of states in all of it."""
    fails_when: str = ""
    activation: str = ""

    @classmethod
    def of(cls, setup: Setup, title: str = "") -> "Header":
        spec, agent = setup.request.spec.stored, setup.agent
        return cls(
            setup.domain,
            spec.name,
            spec.options,
            spec.description if isinstance(spec.description, str) else "",
            agent.name,
            agent.kind,
            agent.notes,
            agent.fingerprint,
            setup.temperature,
            _stored(setup.visited),
            _versions(),
            datetime.now(UTC).isoformat(timespec="seconds"),
            title,
            spec.wrappers,
            spec.reproducible and _is_plain_data(spec),
            warnings=setup.warnings,
            fails_when=spec.fails_when,
            masked=agent.masked,
            activation=agent.activation,
            rescaled=bool(setup.request.agent.rescale),
            awaited=setup.full_size if setup.thin else 0,
        )

    def with_background(self, setup: Setup) -> "Header":
        awaited = setup.full_size if setup.thin else 0
        return replace(self, domain=setup.domain, visited=_stored(setup.visited), awaited=awaited)


def _stored(visited: Array) -> Array:
    """Pictures are too large to keep. The domain has what a replay needs of them."""
    return visited[:1] if visited.dtype == np.uint8 else visited


def _is_plain_data(spec: EnvSpec) -> bool:
    try:
        json.dumps(
            [spec.description, dict(spec.options), *(dict(w.options) for w in spec.wrappers)]
        )
    except TypeError:
        return False
    return True


@dataclass(frozen=True)
class Note:
    """A note on the steps `first` to `last`, both included. It may be about one `cause`."""

    first: int
    last: int
    text: str = ""
    cause: str = ""
    bookmark: bool = False
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def caption(self) -> str:
        return f"{self.cause}: {self.text}" if self.cause and self.text else self.text


@dataclass(frozen=True)
class PackedResult:
    """A row of the `results` table. `first` and `last` are its episode's, or both `WHOLE_RUN`."""

    kind: str
    first: int
    last: int
    json: bytes

    def belongs_with(self, numbers: range) -> bool:
        return self.first == WHOLE_RUN or (self.first in numbers and self.last in numbers)
