"""Figures of a step, its convergence and two futures. Any thread may draw them."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from PySide6.QtCore import QRectF

from butfor.core.analysis.blame.futures import Told, lead_and_rest
from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.errors import ButforError
from butfor.core.present.answers import Answer
from butfor.core.present.privacy import base_name
from butfor.core.present.sentences import deed
from butfor.core.present.signals import Tracer
from butfor.core.recording.header import Note
from butfor.core.steps import Step
from butfor.gui.drawing.painter import Shot, is_wide
from butfor.gui.drawing.theme import LIGHT
from butfor.gui.export.blocks import Block, Column, Paragraph, Ranking, Row, words
from butfor.gui.export.canvas import SMALLEST, Drawing, font, layout_width
from butfor.gui.export.figure import Figure, caption, save_figure
from butfor.gui.export.frames import ROOMY, Frame, is_blank
from butfor.gui.export.futures import Fork, strips
from butfor.gui.export.plot import convergence_block

_MARGIN, _STEPS_AFTER = 3, 200


def step_figure(
    shot: Shot,
    agent: str,
    notes: Sequence[Note] = (),
    told: Told | None = None,
    fork: Fork | None = None,
    edit: str = "",
    source: str = "",
) -> Figure:
    """The frame with its reasons. Under them go `fork`, or else the futures of the blame."""
    shot, answer = replace(shot, highlight="", keeps_real=True), shot.answer
    if told and told.futures and not fork:
        fork = Fork.of(shot.domain, shot.step, told)

    def blocks(width: int) -> list[Block]:
        said = words(answer, notes, told, sizes=(11, 10, SMALLEST))
        said[:0] = [Paragraph(edit, font(10, bold=True), LIGHT.warning)] * bool(edit)
        frame, bars = Frame(shot), [Ranking(answer, SMALLEST)] if answer else []
        below = [strips(fork, width, most=1)] if fork else []
        if width < ROOMY or not said:
            return [frame, *said, *bars, *below]
        if is_wide(shot.scene) or shot.views or (shot.signals and is_blank(shot.step)):
            return [frame, Row((Column(*said), 3), *((bar, 2) for bar in bars)), *below]
        return [Row((frame, 6), (Column(*said, *bars), 5)), *below]

    return _figure(blocks, source or caption(shot.domain.title, agent, shot.step))


def save_answer(
    answer: Answer,
    agent: str,
    path: Path,
    mm: float,
    overwrite: bool,
    typed: bool = False,
    episode: Iterable[Step | None] = (),
) -> None:
    """Write an answer's figure. `typed` means that its state was typed in, and has no seed.

    The `episode` is played, for its signals, only if there is no picture.
    """
    shot = Shot(answer.domain, answer.step, answer.step.scene, answer, show_example=True)
    if is_blank(answer.step) and not typed:
        tracer = Tracer(answer.domain, 0)
        with suppress(ButforError):  # A later breakdown does not concern this step.
            for step in islice(filter(None, episode), answer.step.index + _STEPS_AFTER):
                tracer.add(step)
        shot = replace(shot, signals=tracer.signals if tracer.count else None)
    source = f"{answer.domain.title} · agent {base_name(agent)} · a typed state" * typed
    save_figure(step_figure(shot, agent, source=source), path, mm, overwrite)


def convergence_figure(answer: Answer, agent: str, edit: str = "") -> Figure:
    def blocks(width: int) -> list[Block]:
        preface = [Paragraph(edit, font(10, bold=True), LIGHT.warning)] * bool(edit)
        return [*preface, convergence_block(answer, width)]

    return _figure(blocks, caption(answer.domain.title, agent, answer.step))


def futures_figure(fork: Fork, agent: str, told: Told | None = None, edit: str = "") -> Figure:
    """Each future as a strip of frames."""

    def blocks(width: int) -> list[Block]:
        lead = lead_and_rest(told.found)[0] if told else edit
        return [*[Paragraph(lead, font(11, bold=True))] * bool(lead), strips(fork, width)]

    return _figure(blocks, caption(fork.domain.title, agent, fork.step))


def edit_words(domain: Domain, real: Step, state: Array) -> str:
    """How an edited state differs from the real step's."""
    changes = []
    for feature in (state != real.state).nonzero()[0].tolist():
        about = domain.features[feature]
        if isinstance(domain, PictureDomain) and (thing := domain.thing(real, feature)):
            how = about.text(state[feature]) if state[feature] in about.values else "moved"
            changes.append(f"{thing.name} is {how}")
        else:
            now, was = (about.text(one[feature]) for one in (state, real.state))
            changes.append(f"{domain.name(feature, real.scene)} = {now} (really {was})")
    return f"What if: {'; '.join(changes)}. In the real step it {deed(domain, real)}."


def _figure(blocks: Callable[[int], list[Block]], source: str) -> Figure:
    def file(kind: str, mm: float) -> bytes:
        width = layout_width(mm)
        whole = Column(*blocks(width), Paragraph(source, font(SMALLEST), LIGHT.faint))
        inside = QRectF(_MARGIN, _MARGIN, width - 2 * _MARGIN, whole.height(width - 2 * _MARGIN))
        height = round(inside.bottom()) + _MARGIN
        drawing = Drawing(width, height, lambda painter: whole.paint(painter, inside))
        return drawing.printed(kind, mm)

    return file
