"""An audit as one web page that works offline, with pictures of its typical failures."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from PIL import Image
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from butfor.core.analysis.audit import charts
from butfor.core.analysis.audit.findings import Audit
from butfor.core.analysis.audit.table import Column, columns
from butfor.core.analysis.blame.futures import Told, final_step, quoted_change, said
from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.errors import ButforError
from butfor.core.present import report_html
from butfor.core.present.answers import View
from butfor.core.present.privacy import base_name
from butfor.core.present.reports import Choice, Link, Part, Picture, Report, Section, Table, Text
from butfor.core.present.sentences import deed
from butfor.core.present.terms import terms, without_advice
from butfor.core.recording.pacing import shown_at
from butfor.core.recording.recorded_audit import episode_with, stored_audit
from butfor.core.recording.recorded_blame import stored_blame
from butfor.core.recording.recording import Recording
from butfor.gui.drawing.painter import Shot, is_wide, paint_shot
from butfor.gui.drawing.theme import LIGHT
from butfor.gui.export.canvas import Drawing, font
from butfor.gui.export.web import PHONE_WIDTH, nearer, trimmed


def write_report(recording: Recording, path: Path, overwrite: bool) -> None:
    """A kind of failure gets pictures if the recording holds its typical episode, with blame."""
    found = stored_audit(recording)
    if found is None or not found.sections:
        raise ButforError(f"{recording.path} holds no audited episode, so there is no report.")
    recording.check_not_own(path)
    about = f"seeds {found.first_seed} to {found.rows[-1].seed}"
    report = Report(
        f"Audit of {found.agent} in {found.environment}",
        f"{base_name(recording.header.environment)} · {about}",
        tuple(_sections(recording, found)),
        found.doing,
    )
    report_html.write_report(report, path, overwrite, recording.header.spec)


def _sections(recording: Recording, found: Audit) -> Iterator[Section]:
    for place, section in enumerate(found.sections):
        parts: list[Part] = [Text(text) for text in section.sentences]
        if not place:
            parts[:1] = [Text(section.sentences[0], "lead")]
            parts += [Text(text, "caution") for text in found.warnings]
        if section.title == charts.FAILURES:
            parts = [
                Section(one.title, (Text(one.description), *_episode(recording, one.typical)))
                for one in found.groups
            ]
        for topic in (charts.ATTENTION, charts.WHERE, charts.AGAINST):
            if place and section.title.startswith(topic):
                options = tuple(
                    Section(name, tuple(charts.charts(found, recording.domain, topic, method)))
                    for method, name in list(METHOD_NAMES.items())
                )
                where = topic == charts.WHERE
                parts += options[0].parts if where else [Choice("Score in the charts", options)]
        yield Section(section.title, tuple(parts))
    yield Section("Episodes", (_table(found, columns(recording.domain, found.against)),))
    words = terms(blame=bool(found.groups), player=False)
    meanings = tuple(Text(f"{term}: {line}", "faint") for term, line in words.items())
    yield Section("What the words mean", meanings, folded=True)


def _episode(recording: Recording, seed: int) -> list[Part]:
    episode = episode_with(recording, seed)
    blame = stored_blame(recording, episode) if episode else None
    if not (episode and blame):
        return [Link(f"A typical one: seed {seed}", seed)]
    domain, change = recording.domain, quoted_change(blame, recording.domain)
    number = episode[: (change.step if change else final_step(blame)) + 1][-1]
    step, last = recording.step(number), recording.step(episode[: final_step(blame) + 1][-1])
    moment = "The last chance" if blame.last_chance and not blame.loop else "The decision"
    moment = moment if change else "Just before"
    shot = Shot(domain, step, step.scene, shown_at(recording, number, View())[0], heading="")
    answer, labels = shot.answer, ""
    if answer and answer.leading:
        why = "why" if answer.rival is None else f"why it did not {domain.do(answer.rival)}"
        labels = f" The labels say {why}."
    before = _figure(shot, f"{moment}, at step {step.index}: it {deed(domain, step)}.{labels}")
    # An episode may go on after its failure, which the next step then shows.
    after = episode.start + last.index + 1
    scene = last.ending.scene if last.ending else recording.step(min(after, episode[-1])).scene
    ending = blame.failure or blame.ending
    then = _figure(Shot(domain, last, scene, heading=""), f"Step {last.index}: {ending}.")
    words = map(without_advice, said(answer if change else None, Told(blame, None)))
    return [Link(f"A typical one: seed {seed}", seed), *map(Text, words), before, then]


def _figure(shot: Shot, caption: str) -> Picture:
    """It is painted small, so that its labels can still be read on a phone."""
    shot = nearer(shot)
    shot = replace(shot, scene=trimmed(shot.scene))
    across, down = shot.scene.size if shot.scene.picture else (1, 1)
    labels = 130 * bool(shot.answer and is_wide(shot.scene))
    height = round(PHONE_WIDTH * down / across) + labels + 4

    def paint(painter: QPainter) -> None:
        painter.setFont(font(10))
        paint_shot(painter, QRectF(0, 0, PHONE_WIDTH, height), shot, LIGHT)

    image = Drawing(PHONE_WIDTH, height, paint).image(3)
    file, pixels = io.BytesIO(), bytes(image.constBits())
    size = image.width(), image.height()
    Image.frombytes("RGB", size, pixels, "raw", "BGRX").save(file, "WEBP", quality=90)
    return Picture(caption, file.getvalue())


def _table(found: Audit, shown: list[Column]) -> Table:
    return Table(
        tuple(one.title for one in shown),
        tuple(tuple(one.text(row) for one in shown) for row in found.rows),
        meanings=tuple(one.meaning for one in shown),
        failed=tuple(place for place, row in enumerate(found.rows) if row.failure),
    )
