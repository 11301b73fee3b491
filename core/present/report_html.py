"""A report as a web page that works offline, or as a piece of one for Jupyter."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from html import escape
from itertools import groupby
from pathlib import Path
from string import Template

from butfor.core.environments.spec import EnvSpec
from butfor.core.files import replacing
from butfor.core.present.charts import Chart, Ink
from butfor.core.present.colours import DARK, LIGHT
from butfor.core.present.privacy import public
from butfor.core.present.reports import Choice, Link, Part, Picture, Report, Section, Table, Text
from butfor.resources import FOLDER

_CHART_WIDTH = 350
"""What a phone has room for. A desktop shows the charts side by side."""


def write_report(report: Report, path: Path, overwrite: bool, spec: EnvSpec | None = None) -> None:
    """The page holds no whole path and no secret. Give `spec`, so that its own are known too."""
    report = public(report, spec)
    text = filled(
        "report",
        title=escape(report.title),
        style=_style(":root"),
        body=_body(report, scripted=True),
    )
    with replacing(path, overwrite) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace", newline="\n")


def as_html(report: Report, spec: EnvSpec | None = None) -> str:
    """For `_repr_html_`. It has no script, and its style touches nothing outside it."""
    return f"<style>{_style('.butfor')}</style>{_body(public(report, spec), scripted=False)}"


def filled(name: str, **parts: str) -> str:
    """A template with its script, which is the only one that the browser may run."""
    page, script = ((FOLDER / f"{name}.{kind}").read_text("utf-8") for kind in ("html", "js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return Template(page).substitute(parts, script=script, digest=digest)


def _style(root: str) -> str:
    light, dark = (
        "".join(f"--{role}: {colour}; " for role, colour in asdict(theme).items())
        for theme in (LIGHT, DARK)
    )
    return Template((FOLDER / "report.css").read_text("utf-8")).substitute(
        root=root, light=light, dark=dark
    )


def _body(report: Report, scripted: bool) -> str:
    stopped = '<p class="caution">This was stopped before its end.</p>' * bool(report.doing)
    sections = "".join(_section(section, 2, scripted) for section in report.sections)
    return (
        f'<div class="butfor"><header><h1>{escape(report.title)}</h1>'
        f'<p class="faint">{escape(report.about)}</p>{stopped}</header>{sections}</div>'
    )


def _section(section: Section, level: int, scripted: bool) -> str:
    title = f"<h{min(level, 4)}>{_with_code(section.title)}</h{min(level, 4)}>" * bool(
        section.title
    )
    inside = "".join(_parts(section.parts, level + 1, scripted))
    if section.folded and title:
        return f"<section><details><summary>{title}</summary>{inside}</details></section>"
    return f"<section>{title}{inside}</section>"


def _parts(parts: Iterable[Part], level: int, scripted: bool) -> Iterator[str]:
    for drawn, run in groupby(parts, lambda part: isinstance(part, Picture | Chart)):
        made = "".join(_part(part, level, scripted) for part in run)
        yield f'<div class="figures">{made}</div>' if drawn else made


def _part(part: Part, level: int, scripted: bool) -> str:
    match part:
        case Text(words, role):
            return f'<p class="{escape(role)}">{_with_code(words)}</p>'
        case Link(label):
            return f'<p class="faint">{escape(label)}</p>'
        case Section():
            return _section(part, level, scripted)
        case Table():
            return "".join(_table(part, scripted))
        case Picture(caption, webp):
            picture = _image(webp, "webp", caption)
            return f"<figure>{picture}<figcaption>{escape(caption)}</figcaption></figure>"
        case Choice(label, options):
            options = options if scripted else options[:1]
            names = "".join(f"<option>{escape(option.title)}</option>" for option in options)
            chooser = f'<p><label>{escape(label)}: <select autocomplete="off">{names}</select>'
            sets = "".join(
                f"<div{' hidden' * (place > 0)}>{''.join(_parts(one.parts, level, scripted))}</div>"
                for place, one in enumerate(options)
            )
            return f'<div class="choice">{chooser}</label></p>{sets}</div>'
    if isinstance(part, Chart):
        return f'<figure class="chart">{_image(chart_svg(part), "svg+xml", part.title)}</figure>'
    return ""


def chart_svg(chart: Chart) -> bytes:
    from butfor.core.present.figures import render  # matplotlib takes a second to load

    return render(chart, Ink.of(LIGHT), _CHART_WIDTH, "svg")


def _image(data: bytes, kind: str, words: str) -> str:
    encoded = base64.b64encode(data).decode()
    return f'<img alt="{escape(words)}" src="data:image/{kind};base64,{encoded}">'


def _table(table: Table, sortable: bool) -> Iterator[str]:
    kinds, failed = [' class="n"' * numeric for numeric in table.numeric()], set(table.failed)
    yield '<div class="table" tabindex="0"><table><thead><tr>'
    for place, (heading, kind) in enumerate(zip(table.headings, kinds, strict=True)):
        words = f"<button>{escape(heading)}</button>" if sortable else escape(heading)
        yield f'<th{kind} title="{escape("".join(table.meanings[place : place + 1]))}">{words}</th>'
    yield "</tr></thead><tbody>"
    for place, row in enumerate(table.rows):
        yield '<tr class="failed">' if place in failed else "<tr>"
        yield "".join(f"<td{kind}>{escape(cell)}" for cell, kind in zip(row, kinds, strict=True))
    yield "</tbody></table></div>"


def _with_code(words: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(words))
