"""Two futures side by side, in a figure or as pictures of a video."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QRectF

from butfor.core.analysis.blame.futures import (
    EDITED,
    INSTEAD,
    REAL,
    Futures,
    Told,
    final_step,
    lead_and_rest,
)
from butfor.core.analysis.what_if import Future
from butfor.core.environments.domain import Domain
from butfor.core.steps import Step
from butfor.gui.drawing.painter import Shot, is_wide
from butfor.gui.drawing.theme import LIGHT
from butfor.gui.export.blocks import Block, Column, Paragraph, Row, paint_column
from butfor.gui.export.canvas import SMALLEST, Drawing, font
from butfor.gui.export.frames import ROOMY, Frame, is_blank

_MARGIN, _ENLARGED, _WORDS_OF_A_SIDE = 14, 1.15, 66
_FIRST_SECONDS, _LAST_SECONDS = 2.0, 3.0


@dataclass(frozen=True)
class Fork:
    """Two futures of one step, each with its title."""

    domain: Domain
    step: Step
    sides: Sequence[tuple[str, Future]]
    since: int
    """The steps from `step` to the moment that tells them apart."""

    @classmethod
    def of(cls, domain: Domain, step: Step, told: Told) -> "Fork":
        assert told.futures is not None
        return cls(domain, step, told.futures.sides(domain), outcome_moment(told))

    @classmethod
    def branched(
        cls, domain: Domain, step: Step, futures: Sequence[Future], edited: bool, change: str = ""
    ) -> "Fork":
        """What really followed, and what follows an edit, another action or a named `change`."""
        real, other = futures
        did = change or domain.action_name(other.first_action)
        titles = (
            f"{REAL}: {domain.action_name(real.first_action)}",
            f"{EDITED if edited else INSTEAD}: {did}",
        )
        sides = list(zip(titles, futures, strict=True))
        return cls(domain, step, sides, min(real.steps, other.steps))

    def shots(self, since: int) -> list[tuple[str, Future, Shot | None]]:
        """Each side with its frame. Without frames, the second has the signals of both."""
        (title, real), (other_title, other) = self.sides
        shot = Shot(self.domain, self.step, self.step.scene, heading="")
        if self.step.scene.picture:
            return [
                (name, one, replace(shot, scene=one.scene_at(since))) for name, one in self.sides
            ]
        if not (real.signals and other.signals and is_blank(self.step)):
            return [(title, real, None), (other_title, other, None)]
        others, at = ((other_title, other.signals),), self.step.index + max(0, since - 1)
        both = replace(shot, signals=real.signals, others=others, at=at)
        return [(title, real, None), (f"{other_title} (dashed)", other, both)]


def moment_words(step: Step, since: int) -> str:
    """A frame shows what a step led to, so a crash at step 8 is seen "after step 8"."""
    return f"after step {step.index + since - 1}" if since else f"before step {step.index}"


def strips(fork: Fork, width: int, most: int = 4, tall: float = 0) -> Block:
    """Each future with frames up to the fork's moment, as many as there is room for."""
    wide, roomy = is_wide(fork.step.scene), width >= ROOMY
    count = min(most, (3 if roomy else 2) if wide else (4 if roomy else 2), fork.since + 1)
    moments = np.linspace(fork.since, 0, count).round().astype(int).tolist()[::-1]

    def frame(side: int, since: int) -> Block:
        _, future, shot = fork.shots(since)[side]
        assert shot is not None
        when = moment_words(fork.step, future.kept_at(since))
        return Column(Frame(shot, tall), Paragraph(when, font(SMALLEST), LIGHT.faint), gap=1)

    sides = fork.shots(fork.since)
    heads: list[Block] = [
        Column(
            Paragraph(title, font(10, bold=True)),
            Paragraph(future.summary(), font(SMALLEST)),
            gap=1,
        )
        for title, future, _ in sides
    ]
    if not fork.step.scene.picture:
        signals = (Frame(shot, tall) for *_, shot in sides if shot)
        return Column(Row(*((head, 1) for head in heads)), *signals, gap=3)
    rows = [[frame(side, since) for since in moments] for side in (0, 1)]
    pictures: list[Block] = [
        Column(*row, gap=3) if wide else Row(*((one, 1) for one in row), gap=6) for row in rows
    ]
    if roomy if wide else count == 1:
        return Column(*(Row(*((one, 1) for one in parts)) for parts in (heads, pictures)), gap=3)
    return Column(*(Column(*pair, gap=3) for pair in zip(heads, pictures, strict=True)))


def outcome_moment(told: Told) -> int:
    """The steps from the change until just after the real failure, or the real ending."""
    assert told.futures is not None
    return final_step(told.found) + 1 - told.futures.change.step


def timed_stops(futures: Futures, domain: Domain) -> list[tuple[int, float]]:
    """Each moment that has a frame, with the seconds for which a video shows it."""
    stops = futures.stops
    seconds = {stops[0]: _FIRST_SECONDS, stops[-1]: _LAST_SECONDS}
    seconds.setdefault(futures.real.steps, _FIRST_SECONDS)
    return [(since, seconds.get(since, max(0.1, domain.step_seconds / 2))) for since in stops]


def futures_sheet(
    domain: Domain, step: Step, told: Told, since: int, size: tuple[int, int]
) -> Drawing:
    """One picture of a video: the figure's strips, enlarged, at one moment."""
    rect = QRectF(0, 0, *size).adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
    fork = replace(Fork.of(domain, step, told), since=since)
    lead = Paragraph(lead_and_rest(told.found)[0], font(11, bold=True))
    room = rect.height() / _ENLARGED - lead.height(rect.width() / _ENLARGED)
    blocks = lead, strips(fork, 0, 1, room / (1 + is_wide(step.scene)) - _WORDS_OF_A_SIDE)
    return Drawing(*size, lambda painter: paint_column(painter, rect, blocks, _ENLARGED))
