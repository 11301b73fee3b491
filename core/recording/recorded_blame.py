"""Blame as a recording holds it: the findings, and the two futures of the quoted change."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from butfor.core.analysis.blame.findings import Blame
from butfor.core.analysis.blame.futures import (
    Futures,
    Told,
    play_futures,
    quoted_change,
    telling_step,
)
from butfor.core.analysis.loops import Loop
from butfor.core.analysis.what_if import Sandbox
from butfor.core.errors import ButforError
from butfor.core.explain.questions import Question
from butfor.core.recording import codec, migrations, validation
from butfor.core.recording.format import damage_named
from butfor.core.recording.recorder import repeatable_explanation
from butfor.core.recording.recording import Recording
from butfor.core.rollout.rollout import EnvironmentFailure
from butfor.core.steps import FAILURES, Step

if TYPE_CHECKING:  # it loads Gymnasium, which replay must not
    from butfor.core.analysis.blame.investigation import Investigation

_BLAME, _FUTURES = "blame", "futures"


class Marks(NamedTuple):
    """What a timeline shows of a blame. Steps count from the episode's start."""

    last_chance: int | None
    loop: Loop | None
    steps: int
    told_at: int
    began: int | None = None
    """Where the trouble began."""

    @classmethod
    def of(cls, found: Blame) -> "Marks":
        chance = found.last_chance.step if found.last_chance else None
        began = found.onset.step if found.onset else None
        return cls(chance, found.loop, found.steps, telling_step(found), began)


def stored_blame(recording: Recording, episode: range) -> Blame | None:
    found = recording.result(_BLAME, Blame, episode)
    if found:
        with damage_named(recording.path):
            validation.check_blame(recording.domain, found)
    return found and migrations.blame(found)


def stored_futures(recording: Recording, episode: range, found: Blame) -> Futures | None:
    """The futures of the change that `found` quotes, if they are stored."""
    futures = recording.result(_FUTURES, Futures, episode)
    if futures is None or futures.change != quoted_change(found, recording.domain):
        return None
    with damage_named(recording.path):
        validation.check_futures(recording.domain, futures)
    return futures


def store_blame(recording: Recording, episode: range, found: Blame) -> None:
    recording.put_result(_BLAME, found, episode)


def store_futures(recording: Recording, episode: range, futures: Futures) -> None:
    recording.put_result(_FUTURES, futures, episode)


def store_findings(recording: Recording, episode: range, investigation: "Investigation") -> None:
    """Store all that a reader with no agent needs: the blame, its futures and why not."""
    found, setup = investigation.found, investigation.setup
    store_blame(recording, episode, found)
    if change := quoted_change(found, recording.domain):
        number = episode[change.step]
        step, sandbox = (
            recording.step(number),
            Sandbox(setup, investigation.episode.rollout.simulator),
        )
        played = play_futures(change, sandbox, step, recording.actions_before(number))
        with suppress(EnvironmentFailure):  # The blame says that this future raises an error.
            store_futures(recording, episode, deque(filter(None, played), maxlen=1)[0])
        if found.last_chance and recording.explanation(number, Question()) is None:
            recording.keep(number, repeatable_explanation(setup, step, Question()))


def stored_marks(recording: Recording, numbers: range) -> dict[int, Marks]:
    """By the episode's first number, for the blamed episodes that touch these steps."""
    held = recording.first <= numbers.start < recording.end
    # An episode may have gone on since it was blamed, so its stored last step says too little.
    starts = range(recording.episode(numbers.start).start if held else numbers.start, numbers.stop)
    found = (
        (result.first, _marks(result.json))
        for result in list(recording.results.values())
        if result.kind == _BLAME and result.first in starts
    )
    return {first: marks for first, marks in found if marks}


@lru_cache(4096)  # a timeline asks at every repaint
def _marks(packed: bytes) -> Marks | None:
    try:
        with damage_named(Path()):
            return Marks.of(codec.build(Blame, codec.unpack(packed)))
    except ButforError:
        return None  # the damage is reported when the blame itself is asked for


def blames_among(recording: Recording, numbers: range) -> Iterator[tuple[range, Blame]]:
    """The blamed episodes that touch these steps, in order."""
    for kind, first in sorted(recording.results):
        if kind == _BLAME and recording.first <= first < numbers.stop:
            episode = recording.episode(first)
            if episode.stop > numbers.start and (found := stored_blame(recording, episode)):
                yield episode, found


def telling_numbers(recording: Recording, numbers: range) -> list[int]:
    """The steps among these at which an export tells a blame."""
    told = (first + marks.told_at for first, marks in stored_marks(recording, numbers).items())
    return sorted(number for number in told if number in numbers)


def told_at(recording: Recording, number: int) -> Told | None:
    if not telling_numbers(recording, range(number, number + 1)):
        return None
    found = stored_blame(recording, episode := recording.episode(number))
    return Told(found, stored_futures(recording, episode, found)) if found else None


def first_failure(recording: Recording, episode: range) -> int | None:
    moments = recording.summary["moments"][episode.start - recording.first :][: len(episode)]
    failed = (moments & int(FAILURES)).nonzero()[0]
    return episode.start + int(failed[0]) if len(failed) else None


def whole_episode(recording: Recording, episode: range) -> list[Step]:
    """The episode's steps, for an `Investigation`, which needs its start and its end."""
    steps = [recording.step(number) for number in episode]
    if steps[0].index or not steps[-1].ending:
        part = "start" if steps[0].index else "end"
        raise ButforError(f"{recording.path} lacks the {part} of this episode. Choose a whole one.")
    return steps
