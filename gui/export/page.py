"""One HTML file that plays a recording. Each step is gzipped JSON, unpacked when it is shown."""

import base64
import gzip
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from html import escape
from pathlib import Path
from typing import Any

from butfor.core.analysis.blame.findings import Blame
from butfor.core.analysis.blame.futures import Told
from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.present.answers import Answer, View
from butfor.core.present.privacy import base_name
from butfor.core.present.ranking import chart_bars, chart_title, scale_in_words
from butfor.core.present.report_html import chart_svg, filled
from butfor.core.present.seen import split_after
from butfor.core.present.sentences import action_title, quoted
from butfor.core.present.terms import METHOD_LINES, agent_line, terms
from butfor.core.recording.pacing import answer_at, shown_at
from butfor.core.recording.recorded_blame import telling_numbers, told_at
from butfor.core.recording.recording import Recording
from butfor.core.steps import FAILURES, Scene, Step
from butfor.gui.drawing.painter import Shot, is_wide
from butfor.gui.drawing.seen import data_url, thumbnails
from butfor.gui.drawing.theme import CAUSE_COLOURS, DARK, LIGHT
from butfor.gui.export import page_drawings as drawings
from butfor.gui.export.blocks import sent_words
from butfor.gui.export.film import Shots, check_length, cues
from butfor.gui.export.frames import fills_width, is_blank
from butfor.gui.export.futures import Fork, moment_words, outcome_moment, timed_stops
from butfor.gui.export.grids import tried_cells
from butfor.gui.export.page_drawings import STAND_INS, Size
from butfor.gui.export.plot import has_plot
from butfor.resources import FOLDER

MAX_FRAMES = 10_000
_MOST_SIGNAL_STEPS = 200
"""Each step has its own drawing of the signals, so this keeps a long episode's page small."""
_WHY_NOT = "why not"


def write_page(recording: Recording, path: Path, numbers: range, view: View) -> Iterator[float]:
    check_length(recording, numbers, MAX_FRAMES, "A web page")
    finding, first = _finding(recording, numbers), recording.step(numbers.start)
    opening, closing = _template(recording, finding, view).split("<!-- data -->")
    shots = Shots(recording, _MOST_SIGNAL_STEPS)
    sizes, marks = drawings.stage_sizes(shots.at(numbers.start)), []
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.write(opening)
        for done, number in enumerate(numbers):
            step: dict[str, Any] = {}
            for _ in _fill(step, shots, number, view, sizes):
                yield done / len(numbers)
            file.write(_packed("step", step))
            marks.append(_mark(recording, number))
        run = {
            "sizes": sizes,
            "wide": is_wide(first.scene),
            "spread": fills_width(first),
            "signals": is_blank(first),
            "colours": CAUSE_COLOURS,
            "steps": marks,
            "notes": _notes(recording, numbers),
            "finding": finding - numbers.start,
            "method": view.method,
        }
        file.write(_packed("run", run) + closing)


def _finding(recording: Recording, numbers: range) -> int:
    """The step at which the page opens."""
    blamed = telling_numbers(recording, numbers)
    failed = (n for n in blamed if (told := told_at(recording, n)) and told.found.failed)
    noted = [numbers.start + note["first"] for note in _notes(recording, numbers)]
    explained = (number for number in numbers if number in recording.explained)
    crashed = (number for number in numbers if _crashed(recording.step(number)))
    choices = failed, blamed, noted, explained, crashed, numbers
    return next(number for choice in choices for number in choice)


def _template(recording: Recording, finding: int, view: View) -> str:
    style = (FOLDER / "page.css").read_text("utf-8")
    for role, stand_in in asdict(STAND_INS).items():
        style += (
            f":root {{ --{role}: light-dark({getattr(LIGHT, role)}, {getattr(DARK, role)}) }}\n"
        )
        for part in ("fill", "stroke"):
            style += f'[{part}="{stand_in}"] {{ {part}: var(--{role}) }}\n'
    header, (answer, told) = recording.header, shown_at(recording, finding, view)
    return filled(
        "page",
        title=escape(header.title or recording.domain.title),
        about=escape(f"{base_name(header.environment)} · agent: {header.agent}"),
        agent=escape(agent_line(recording.domain, recording.step(finding).scene)),
        warnings=_paragraphs(header.warnings, "caution"),
        finding=_paragraphs(sent_words(answer, told)),
        terms="".join(
            f"<div><dt>{escape(term)}</dt> <dd>{escape(line)}</dd></div>"
            for term, line in terms(blame=told is not None, player=True).items()
        ),
        style=style,
    )


def _paragraphs(texts: Iterable[str], style: str = "") -> str:
    return "".join(f'<p class="{style}">{escape(text)}</p>' for text in texts if text)


def _packed(kind: str, value: Any) -> str:
    """Pack a value into a script element. Base 64 keeps a note's text from ending the element."""
    data = gzip.compress(json.dumps(value, allow_nan=False).encode(), 6, mtime=0)
    return f'<script type="text/plain" class="{kind}">{base64.b64encode(data).decode()}</script>\n'


def _webp(scene: Scene) -> str:
    return base64.b64encode(scene.picture).decode()


def _fill(
    step: dict[str, Any], shots: Shots, number: int, view: View, sizes: tuple[Size, Size]
) -> Iterator[None]:
    """Gather a step's pictures and words. An explained picture is labelled by each reading."""
    recording = shots.recording
    (answer, timed), told = cues(shots, number, view), told_at(recording, number)
    answers = _answers(recording, number, answer) if answer else {}
    step["pictures"], step["readings"] = [], []
    for cue in (cue for cue in timed if not cue.shot.show_example):
        shot, ending = cue.shot, cue.shot.step.ending
        step["pictures"].append(
            {
                "webp": _webp(shot.scene),
                "overlays": [drawings.overlay(shot, size) for size in sizes if not shot.answer],
                "seconds": cue.seconds,
                "ending": bool(ending and shot.scene is ending.scene),
            }
        )
        yield None
    step["ghostSeconds"] = sum(cue.seconds for cue in timed if cue.shot.show_example)
    for key, one in answers.items():
        lead, more = sent_words(one, told)
        more = more.removesuffix(_later(told)).strip()
        if told and answer and one.rival != answer.rival:  # Blame's reason is of another question.
            more = " ".join(sent_words(one, None))
        shot = replace(timed[0].shot, answer=one)
        step["readings"].append(_reading(key, shot, (lead, more), sizes))
        yield None
    if answer and answer.step.sight:
        images = thumbnails(answer, nameless=False)
        step["thumbnails"] = {name: data_url(image) for name, image in images.items()}
    step["blame"] = told and _blame(recording, number, told)


def _answers(recording: Recording, number: int, shown: Answer) -> dict[str, Answer]:
    """The ways to read a step: by each method, after any "why not", which has no method."""
    answers = {} if shown.rival is None else {_WHY_NOT: shown}
    for method in shown.result.scores:
        if one := answer_at(recording, number, replace(shown.view, method=method, rival=None)):
            answers[method] = one
    return answers


def _reading(
    key: str, shot: Shot, sentences: tuple[str, str], sizes: tuple[Size, Size]
) -> dict[str, Any]:
    answer = shot.answer
    assert answer is not None
    name, meaning = METHOD_NAMES[answer.method], scale_in_words(answer)
    if answer.rival is not None:
        name = f"Why not {answer.domain.action_name(answer.rival)}"
    elif answer.result.output not in ("real", "continuous"):
        meaning = METHOD_LINES[answer.method]
    nameless, ghost = thumbnails(answer), replace(shot, show_example=True)
    return {
        "key": key,
        "name": name,
        "meaning": meaning,
        "sentences": [split_after(words, nameless) for words in sentences],
        "remarks": answer.remarks,
        "basis": answer.basis,
        "title": chart_title(answer),
        "bars": [vars(bar) for bar in chart_bars(answer)],
        "plot": drawings.plot(answer) if has_plot(answer) and answer.rival is None else "",
        "overlays": [drawings.overlay(shot, size) for size in sizes],
        "ghosts": answer.example and [drawings.overlay(ghost, size) for size in sizes],
    }


def _blame(recording: Recording, number: int, told: Told) -> dict[str, Any]:
    onset = told.found.onset
    return {
        "sentences": [[(words, "")] for words in sent_words(None, told)],
        "warnings": " ".join(told.found.warnings),
        "later": _later(told),
        "chance": onset and base64.b64encode(chart_svg(onset.chart())).decode(),
        "futures": _futures(recording, number, told),
        "grid": _grid(recording, recording.episode(number), told.found),
    }


def _later(told: Told | None) -> str:
    """What blame says after its reason. It goes further down, so that a phone shows the example."""
    sentences = told.found.sentences[2:] if told else ()
    if told and told.found.reason in sentences:
        return quoted(" ".join(sentences[sentences.index(told.found.reason) + 1 :]))
    return ""


def _futures(recording: Recording, number: int, told: Told) -> dict[str, Any] | None:
    domain, step = recording.domain, recording.step(number)
    if told.futures is None:
        return None
    fork, stops = Fork.of(domain, step, told), timed_stops(told.futures, domain)
    size, sides = drawings.future_size(Shot(domain, step, step.scene)), []
    for side, (title, future, shown) in enumerate(fork.shots(0)):
        moments = future.scenes if step.scene.picture else told.futures.stops if shown else ()
        shots = {since: fork.shots(since)[side][2] for since in moments}
        pictures = {
            since: {"webp": _webp(shot.scene)} | drawings.overlay(shot, size)
            for since, shot in shots.items()
            if shot
        }
        sides.append({"title": title, "summary": future.summary(), "pictures": pictures})
    outcome = sum(since <= outcome_moment(told) for since, _ in stops) - 1
    worded = [(since, seconds, moment_words(step, since)) for since, seconds in stops]
    return {"size": size, "sides": sides, "stops": worded, "outcome": outcome}


def _grid(recording: Recording, episode: range, found: Blame) -> dict[str, Any] | None:
    """A cell for each alternative at each step that was searched: its kind, mark and words."""
    if not (found.failed and found.trials):
        return None
    chosen, steps = found.last_chance or found.trials[0], found.searched
    rows = [
        [("", "", f"{name} at step {step}: not tried.") for step in steps]
        for name in found.alternatives
    ]
    for (row, column), kind, mark, words in tried_cells(recording, episode, found, steps):
        rows[row][column] = kind, mark, words
    place = chosen.row, chosen.step - steps.start
    return {"steps": list(steps), "names": found.alternatives, "rows": rows, "chosen": place}


def _crashed(step: Step) -> bool:
    return bool(step.moments & FAILURES or (step.ending and step.ending.crashed))


def _mark(recording: Recording, number: int) -> dict[str, Any]:
    """What the timeline needs of a step."""
    step = recording.step(number)
    return {
        "seed": step.seed,
        "index": step.index,
        "action": action_title(recording.domain, step),
        "reward": step.reward if math.isfinite(step.reward) else 0,
        "ending": step.ending.text if step.ending else step.failure,
        "crashed": _crashed(step),
        "blamed": bool(telling_numbers(recording, range(number, number + 1))),
        "explained": number in recording.explained,
    }


def _notes(recording: Recording, numbers: range) -> list[dict[str, Any]]:
    return [
        {
            "first": max(note.first - numbers.start, 0),
            "last": min(note.last, numbers[-1]) - numbers.start,
            "text": note.public(recording.header.spec).caption,
        }
        for note in sorted(recording.notes.copy().values(), key=lambda note: note.first)
        if note.first < numbers.stop and note.last >= numbers.start
    ]
