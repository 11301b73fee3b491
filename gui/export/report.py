"""An audit as one web page that works offline, with pictures of its typical failures."""

import base64
import io
from collections.abc import Iterator
from dataclasses import asdict, replace
from html import escape
from pathlib import Path

from PIL import Image
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from butfor.core.analysis.audit import charts
from butfor.core.analysis.audit.findings import Audit
from butfor.core.analysis.audit.table import Column, columns
from butfor.core.analysis.blame.futures import Told, final_step, quoted_change, said
from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.environments.domain import Domain
from butfor.core.errors import ButforError
from butfor.core.present.answers import View
from butfor.core.present.charts import Chart
from butfor.core.present.privacy import base_name
from butfor.core.present.sentences import deed
from butfor.core.present.terms import agent_line, terms, without_advice
from butfor.core.recording.format import replacing
from butfor.core.recording.pacing import shown_at
from butfor.core.recording.recorded_audit import episode_with, stored_audit
from butfor.core.recording.recorded_blame import stored_blame
from butfor.core.recording.recording import Recording
from butfor.gui.drawing.ink import ink_of
from butfor.gui.drawing.painter import Shot, is_wide, paint_shot
from butfor.gui.drawing.theme import LIGHT
from butfor.gui.export.canvas import Drawing, font
from butfor.gui.export.web import PHONE_WIDTH, definitions, filled, nearer, paragraphs, trimmed

_CHART_WIDTH = 350
"""What a phone has room for. A desktop shows the charts side by side."""


def write_report(recording: Recording, path: Path, overwrite: bool) -> None:
    """A kind of failure gets pictures if the recording holds its typical episode, with blame."""
    found = stored_audit(recording)
    if found is None or not found.sections:
        raise ButforError(f"{recording.path} holds no audited episode, so there is no report.")
    recording.check_not_own(path)
    header, last = recording.header, found.rows[-1].seed
    stopped = ["This audit was stopped before its end."] * bool(found.doing)
    text = filled(
        "report",
        title=escape(f"Audit of {found.agent} in {found.environment}"),
        about=escape(f"{base_name(header.environment)} · seeds {found.first_seed} to {last}"),
        warnings=paragraphs([*stopped, *found.warnings], "caution"),
        colours="".join(f"--{role}: {colour}; " for role, colour in asdict(LIGHT).items()),
        body="".join(_sections(recording, found)),
        terms=definitions(terms(blame=bool(found.groups), player=False)),
    )
    with replacing(path, overwrite) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace", newline="\n")


def _sections(recording: Recording, found: Audit) -> Iterator[str]:
    for place, section in enumerate(found.sections):
        yield f"<section><h2>{escape(section.title)}</h2>"
        if section.title == charts.FAILURES:
            if len(recording):
                line = agent_line(recording.domain, recording.step(recording.first).scene)
                yield paragraphs([line], "faint")
            for group in found.groups:
                yield f"<article><h3>{escape(group.title)}</h3>{paragraphs([group.description])}"
                yield f"{_episode(recording, group.typical, 'A typical one')}</article>"
        else:
            lead = section.sentences[: place == 0]
            yield paragraphs(lead, "lead") + paragraphs(section.sentences[len(lead) :])
        for topic in (charts.ATTENTION, charts.WHERE, charts.AGAINST):
            if place and section.title.startswith(topic):
                yield from _charts(found, recording.domain, topic)
        yield "</section>"
    yield "<section><h2>Episodes</h2>"
    yield from _table(found, columns(recording.domain, found.against))
    yield "</section>"


def _episode(recording: Recording, seed: int, heading: str) -> str:
    episode = episode_with(recording, seed)
    blame = stored_blame(recording, episode) if episode else None
    if not (episode and blame):
        return paragraphs([f"{heading} has seed {seed}."], "faint")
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
    figures = _figure(shot, f"{moment}, at step {step.index}: it {deed(domain, step)}.{labels}")
    # An episode may go on after its failure, which the next step then shows.
    after = episode.start + last.index + 1
    scene = last.ending.scene if last.ending else recording.step(min(after, episode[-1])).scene
    ending = blame.failure or blame.ending
    figures += _figure(Shot(domain, last, scene, heading=""), f"Step {last.index}: {ending}.")
    words = paragraphs(map(without_advice, said(answer if change else None, Told(blame, None))))
    return f'<h4>{heading}: seed {seed}</h4>{words}<div class="frames">{figures}</div>'


def _figure(shot: Shot, caption: str) -> str:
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
    picture = _image(file.getvalue(), "webp", caption)
    return f"<figure>{picture}<figcaption>{escape(caption)}</figcaption></figure>"


def _image(data: bytes, kind: str, words: str) -> str:
    encoded = base64.b64encode(data).decode()
    return f'<img alt="{escape(words)}" src="data:image/{kind};base64,{encoded}">'


def _chart(chart: Chart) -> str:
    from butfor.core.present.figures import render  # matplotlib takes a second to load

    return _image(render(chart, ink_of(LIGHT), _CHART_WIDTH, "svg"), "svg+xml", chart.title)


def _charts(found: Audit, domain: Domain, topic: str) -> Iterator[str]:
    methods = list(METHOD_NAMES)[: 1 if topic == charts.WHERE else None]
    if len(methods) > 1:
        options = "".join(f"<option>{METHOD_NAMES[method]}</option>" for method in methods)
        yield '<p><label>Score in the charts: <select autocomplete="off">'
        yield f"{options}</select></label></p>"
    for place, method in enumerate(methods):
        pictures = "".join(map(_chart, charts.charts(found, domain, topic, method)))
        yield f'<div class="charts"{" hidden" * (place > 0)}>{pictures}</div>'


def _table(found: Audit, shown: list[Column]) -> Iterator[str]:
    numeric = ", ".join(f"td:nth-child({n})" for n, one in enumerate(shown, 1) if one.numeric)
    yield f"<style>{numeric} {{ text-align: right }}</style>"
    yield '<p class="faint">Choose a heading to sort by it. Failures are in red.</p>'
    yield '<div class="table" tabindex="0"><table><thead><tr>'
    for one in shown:
        yield f'<th class="{"number" * one.numeric}"><button title="{escape(one.meaning)}">'
        yield f"{escape(one.title)}</button></th>"
    yield "</tr></thead><tbody>"
    for row in found.rows:
        yield '<tr class="failed">' if row.failure else "<tr>"
        yield "".join(f"<td>{escape(one.text(row))}" for one in shown)
    yield "</tbody></table></div>"
