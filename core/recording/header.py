"""What a recording holds besides its steps: a header, people's notes, and stored results."""

import json
import os
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.environments.spec import EnvSpec
from butfor.core.environments.wrapping import WrapperSpec
from butfor.core.present.privacy import base_name, each_text, hidden, public
from butfor.core.rollout.setup import Setup

WHOLE_RUN = -1
AUDIT = "audit"
"""The kind of an audit's result."""
_LIBRARIES = ("butfor", "gymnasium", "highway-env", "numpy", "pygame", "pygame-ce")


def _versions() -> dict[str, str]:
    """Of the libraries that are installed. highway-env brings either pygame or pygame-ce."""
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in _LIBRARIES}
    return {name: library.version for name, library in found.items() if library}


@dataclass(frozen=True, eq=False)
class Header:
    """How a run was made. It has whole paths and secrets, which `discreet` removes for a file."""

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
    rescale: bool | None = None
    """As in `AgentSpec`. Of its `normalize`, only False is kept: a file must be named again."""
    normalize: bool | None = None
    masked: bool = False
    awaited: int = 0
    """If `visited` is only the beginning of a survey, the number of states in all of it."""
    fails_when: str = ""
    activation: str = ""
    reset_options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, setup: Setup, title: str = "") -> "Header":
        spec, agent = setup.request.spec.stored, setup.agent
        return cls(
            setup.domain,
            spec.name,
            spec.options,
            spec.description if isinstance(spec.description, str) else "",
            base_name(agent.name),
            agent.kind,
            public(agent.notes, spec),
            agent.fingerprint,
            setup.temperature,
            _stored(setup.visited),
            _versions(),
            datetime.now(UTC).isoformat(timespec="seconds"),
            title,
            spec.wrappers,
            spec.reproducible and _is_plain_data(spec),
            warnings=public(setup.warnings, spec),
            fails_when=spec.fails_when,
            masked=agent.masked,
            activation=agent.activation,
            rescale=setup.request.agent.rescale,
            normalize=False if setup.request.agent.normalize is False else None,
            reset_options=spec.reset_options,
            awaited=setup.full_size if setup.thin else 0,
        )

    @property
    def spec(self) -> EnvSpec:
        made = self.environment, self.options, self.description or None, self.wrappers
        return EnvSpec(*made, fails_when=self.fails_when, reset_options=self.reset_options)

    def discreet(self, path: Callable[[str], str]) -> "Header":
        """With no secret, and with `path` applied to each text that may be a path."""

        def kept(options: Mapping[str, Any]) -> Any:
            plain = json.loads(json.dumps(dict(options), default=_as_plain_data, skipkeys=True))
            return each_text(path, hidden("", plain))

        return replace(
            self,
            environment=path(self.environment),
            options=kept(self.options),
            reset_options=kept(self.reset_options),
            wrappers=tuple(
                replace(one, path=path(one.path), options=kept(one.options))
                for one in self.wrappers
            ),
            description=path(self.description),
        )

    def with_background(self, setup: Setup) -> "Header":
        awaited = setup.full_size if setup.thin else 0
        return replace(self, domain=setup.domain, visited=_stored(setup.visited), awaited=awaited)


def _stored(visited: Array) -> Array:
    """Pictures are too large to keep. The domain has what a replay needs of them."""
    return visited[:1] if visited.dtype == np.uint8 else visited


def _as_plain_data(value: Any) -> Any:
    """Of any other object only the type is named, as its own text may hold anything."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else f"<{type(value).__name__}>"


def _is_plain_data(spec: EnvSpec) -> bool:
    try:
        tables = spec.options, spec.reset_options, *(one.options for one in spec.wrappers)
        json.dumps([spec.description, *map(dict, tables)])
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

    def public(self, spec: EnvSpec) -> "Note":
        return replace(self, text=public(self.text, spec))


@dataclass(frozen=True)
class PackedResult:
    """A row of the `results` table. `first` and `last` are its episode's, or both `WHOLE_RUN`."""

    kind: str
    first: int
    last: int
    json: bytes

    def belongs_with(self, numbers: range) -> bool:
        return self.first == WHOLE_RUN or (self.first in numbers and self.last in numbers)
