"""Turns steps into the timed pictures that a video or a web page shows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from butfor.core.arrays import Array
from butfor.core.errors import ButforError
from butfor.core.present.answers import Answer, View
from butfor.core.recording.format import MAX_STEPS
from butfor.core.recording.pacing import GLANCE_SECONDS, is_held, reading_seconds, shown_at
from butfor.core.recording.recorded_blame import telling_numbers, told_at
from butfor.core.recording.recording import Recording
from butfor.gui.drawing.painter import Shot
from butfor.gui.export.canvas import Drawing
from butfor.gui.export.figure import caption
from butfor.gui.export.frames import is_blank
from butfor.gui.export.futures import futures_sheet, timed_stops
from butfor.gui.export.sheet import sheet

FRAMES_A_SECOND = 25
ENDING_SECONDS = 2.0
_GHOST_SHARE = 0.4


@dataclass(frozen=True)
class Cue:
    """A picture, and how long it stays on screen."""

    shot: Shot
    seconds: float


class Shots:
    """Gives a recording's steps to draw. Where there is no picture, they come with signals."""

    def __init__(self, recording: Recording, most_steps: int = MAX_STEPS) -> None:
        """A longer episode's signals are shown in equal parts, of up to `most_steps` each."""
        self.recording, self._most = recording, most_steps
        self._signals = lru_cache(1)(recording.signals)

    def at(self, number: int) -> Shot:
        step = self.recording.step(number)
        shot = Shot(self.recording.domain, step, step.scene)
        if not is_blank(step):
            return shot
        episode = self.recording.episode(number)
        length = math.ceil(len(episode) / math.ceil(len(episode) / self._most))
        part = episode[(number - episode.start) // length * length :][:length]
        return replace(shot, signals=self._signals(part))


def cues(
    shots: Shots, number: int, view: View, holds: str = "explained"
) -> tuple[Answer | None, list[Cue]]:
    """The step's answer and pictures. Causes are drawn only until the action starts.

    A step that is not held has no answer, because it would only flash by.
    """
    recording, shot = shots.recording, shots.at(number)
    step, answer, hold = shot.step, None, 0.0
    if is_held(recording, number, holds):
        answer = shown_at(recording, number, view)[0]
        hold = max(reading_seconds(recording, number, view), GLANCE_SECONDS)
    each = recording.domain.step_seconds / (1 + len(step.motion))
    still = replace(shot, answer=answer)
    ghost = hold * _GHOST_SHARE if answer and answer.example else 0
    timed = [Cue(still, each + hold - ghost)]
    if ghost:
        timed.append(Cue(replace(still, show_example=True), ghost))
    timed += [Cue(replace(shot, scene=scene), each) for scene in step.motion]
    if step.ending:
        timed.append(Cue(replace(shot, scene=step.ending.scene), ENDING_SECONDS))
    return answer, timed


def check_length(recording: Recording, numbers: range, most_frames: int, what: str) -> None:
    """Refuse too many frames. They are estimated from three steps, so that refusing is quick."""
    probes = numbers[0], numbers[len(numbers) // 2], numbers[-1]
    most = most_frames // max(1 + len(recording.step(number).motion) for number in probes)
    if len(numbers) > most:
        raise ButforError(
            f"{what} holds {most:,} steps of {recording.domain.title}, not {len(numbers):,}. "
            "Choose fewer (--episode or --steps), or export .mp4, which has no limit."
        )


def pictures(
    recording: Recording,
    numbers: range,
    view: View,
    width: int | None = None,
    holds: str = "explained",
) -> Iterator[tuple[Array, int, float]]:
    """Yield each RGB picture, the number of video frames it lasts, and the progress so far."""
    clock, shown, shots = 0.0, 0, Shots(recording)
    for done, number in enumerate(numbers):
        timed = _sheets(shots, number, numbers, view, holds)
        for place, (draw, seconds) in enumerate(timed):
            clock += seconds
            frames = max(round(clock * FRAMES_A_SECOND), 1) - shown
            if frames < 1:
                continue  # the environment draws faster than the video plays
            shown += frames
            drawing = draw()
            image = drawing.image((width or drawing.width) / drawing.width)
            image.convertTo(image.Format.Format_RGB888)
            rows = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1)
            # H.264 needs an even width and height.
            even = rows[: image.height() // 2 * 2, : image.width() // 2 * 6]
            pixels = even.reshape(len(even), -1, 3).copy()
            yield pixels, frames, (done + (place + 1) / len(timed)) / len(numbers)


def _sheets(
    shots: Shots, number: int, numbers: range, view: View, holds: str
) -> list[tuple[Callable[[], Drawing], float]]:
    """How to draw each of a step's pictures, and for how long. Blame's futures end an episode."""
    recording = shots.recording
    first, domain = recording.step(numbers.start), recording.domain
    (answer, timed), notes = cues(shots, number, view, holds), recording.notes_to_send(number)
    header, held = recording.header, is_held(recording, number, holds)
    source = caption(header.title or domain.title, header.agent, timed[0].shot.step)
    rest = answer, notes, source, first, told_at(recording, number) if held else None
    sheets: list[tuple[Callable[[], Drawing], float]]
    sheets = [(partial(sheet, cue.shot, *rest), cue.seconds) for cue in timed]
    episode = recording.episode(number)
    if number in (episode[-1], numbers[-1]) and (first.scene.picture or is_blank(first)):
        for blamed in telling_numbers(
            recording, range(max(episode.start, numbers.start), number + 1)
        ):
            if (told := told_at(recording, blamed)) and told.futures:
                like, step = sheets[0][0](), recording.step(blamed)
                draw = partial(futures_sheet, domain, step, told, size=(like.width, like.height))
                stops = timed_stops(told.futures, domain)
                sheets += [(partial(draw, since), seconds) for since, seconds in stops]
    return sheets
