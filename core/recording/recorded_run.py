"""`butfor.read_recording` and what it returns. These are public, so no name may be removed."""

import io
import operator
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from butfor.core.analysis.blame.findings import Blame
from butfor.core.arrays import Array
from butfor.core.attribution import Result
from butfor.core.present.privacy import base_name
from butfor.core.recording.recorded_blame import stored_blame
from butfor.core.recording.recording import Recording


@dataclass(frozen=True, eq=False)
class RecordedStep:
    seed: int
    index: int
    """Counted from 0 within the episode."""
    observation: Array
    state: Array
    """A value for each feature."""
    scores: Array
    action: int | tuple[float, ...]
    reward: float
    ending: str | None
    """How the episode ended, on its last step."""
    result: Result | None
    """The step's explanation with the longest history, as `butfor.explain` would return it."""
    notes: tuple[str, ...]
    _picture: bytes = field(repr=False)
    failure: str | None = None
    """The failure that the action led to. A version 1 file knows only its crashes."""
    reward_terms: dict[str, float] = field(default_factory=dict)
    """They add up to `reward`. Files of versions 1 and 2 lack them, and `info` and `value`."""
    info: dict[str, float] = field(default_factory=dict)
    value: float | None = None

    @property
    def frame(self) -> Array | None:
        """Height x width x RGB, from before the action; None if the environment drew nothing."""
        if not self._picture:
            return None
        return np.array(Image.open(io.BytesIO(self._picture), formats=["WEBP"]).convert("RGB"))


class RecordedRun:
    """A sequence of steps, each read when it is asked for."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self._numbers = recording, range(recording.first, recording.end)
        self.environment = base_name(recording.header.environment)
        self.agent = recording.header.agent
        self.features = tuple(feature.name for feature in recording.domain.features)
        self.actions = tuple(action.name for action in recording.domain.actions)
        self.warnings = recording.header.warnings

    def blame(self, episode: int = 0) -> Blame | None:
        """The stored blame of an episode, counted from 0, as `butfor.blame` returns it."""
        return stored_blame(self._recording, self._recording.episodes()[episode])

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, place: int) -> RecordedStep:
        number, recording = self._numbers[operator.index(place)], self._recording
        step, explanation = recording.step(number), recording.explanation(number)
        return RecordedStep(
            step.seed,
            step.index,
            step.observation.copy(),
            step.state.copy(),
            step.scores.copy(),
            step.action,
            step.reward,
            step.ending.text if step.ending else None,
            explanation.result if explanation else None,
            tuple(note.caption for note in recording.notes_at(number) if note.caption),
            step.scene.picture,
            step.failure or None,
            dict(step.terms),
            dict(step.info),
            step.value,
        )

    def __iter__(self) -> Iterator[RecordedStep]:
        return (self[place] for place in range(len(self)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._recording.close()


def read_recording(path: str | os.PathLike[str]) -> RecordedRun:
    """Open a `.butfor` file. Nothing in it is run, and no agent or environment is loaded."""
    return RecordedRun(Recording.open(Path(path).expanduser()))
