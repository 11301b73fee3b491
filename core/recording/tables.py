"""Exports a recording as CSV or JSON. Each function yields the share of its work that is done."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.files import inert
from butfor.core.present.answers import Answer, View
from butfor.core.present.privacy import base_name, public
from butfor.core.present.ranks import Standing
from butfor.core.recording import codec
from butfor.core.recording.pacing import answer_at
from butfor.core.recording.recorded_blame import blames_among
from butfor.core.recording.recording import Recording

COLUMNS = (
    *("number", "seed", "step", "action", "reward", "method", "feature", "label", "value"),
    *("score", "stderr", "low", "high", "rank", "exact", "samples", "target", "background"),
    *("notes", "tied"),
)


def write_csv(recording: Recording, path: Path, numbers: range, view: View) -> Iterator[float]:
    # The byte-order mark is what makes Excel read UTF-8.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        table = csv.DictWriter(file, COLUMNS)
        table.writeheader()
        for done, number in enumerate(numbers, 1):
            for row in _rows(recording, number, view):
                table.writerow({column: inert(cell) for column, cell in row.items()})
            yield done / len(numbers)


def _rows(recording: Recording, number: int, view: View) -> Iterator[dict[str, Any]]:
    domain, step = recording.domain, recording.step(number)
    shared = {
        "number": number,
        "seed": step.seed,
        "step": step.index,
        "action": domain.action_name(step.action),
        "reward": step.reward,
        "notes": "\n".join(
            note.caption for note in recording.notes_to_send(number) if note.caption
        ),
    }
    columns = len(domain.numbers if isinstance(domain, PictureDomain) else domain.features)
    answer = answer_at(recording, number, view)
    if answer is None:
        for thing in step.sight.things if step.sight else ():
            yield shared | {"feature": thing.name, "label": thing.name}
        for place, feature in enumerate(domain.features[:columns]):
            label, value = domain.name(place, step.scene), float(step.state[place])
            yield shared | {"feature": feature.name, "label": label, "value": value}
        return
    result = answer.result
    shared |= {"exact": result.exact, "samples": result.samples, "background": result.background}
    shared["target"] = answer.explanation.question.target
    standings = {method: Standing.by_method(result, method) for method in result.scores}
    if answer.rival is not None:
        standings[f"why not {answer.domain.action_name(answer.rival)}"] = answer.standing
    for method, standing in standings.items():
        for player, members in enumerate(result.members):
            is_a_column = len(members) == 1 and members[0] < columns
            yield shared | {
                "method": method,
                "feature": result.names[player],
                "label": answer.causes[player].name,
                "value": float(step.state[members[0]]) if is_a_column else None,
                "score": float(standing.scores[player]),
                "stderr": float(standing.stderr[player]),
                "low": float(standing.low[player]),
                "high": float(standing.high[player]),
                "rank": standing.places[player],
                "tied": player in standing.tied,
            }


def write_json(recording: Recording, path: Path, numbers: range, view: View) -> Iterator[float]:
    """Write one JSON object, a step at a time, so that a long run needs no more memory."""
    header, domain = recording.header.discreet(base_name), recording.domain
    opening = {name: v for name, v in vars(header).items() if name not in ("domain", "visited")}
    opening |= {
        "rescaled": bool(header.rescale),
        "format": 1,  # the version of this JSON layout, which has only ever gained keys
        "features": [feature.name for feature in domain.features],
        "actions": [action.name for action in domain.actions],
        "blame": [
            {"first": episode[0], "last": episode[-1], **found.to_dict()}
            for episode, found in blames_among(recording, numbers)
        ],
        "notes": [
            note
            for note in list(recording.notes.values())
            if note.first < numbers.stop and note.last >= numbers.start
        ],
    }
    with path.open("w", encoding="utf-8", errors="replace") as file:
        opening = public(json.loads(_dumped(opening)), recording.header.spec)
        file.write(_dumped(opening).removesuffix("}") + ', "steps": [\n')
        for done, number in enumerate(numbers, 1):
            file.write(_dumped(_step_json(recording, number, view)))
            file.write(",\n" if done < len(numbers) else "\n]}\n")
            yield done / len(numbers)


def _step_json(recording: Recording, number: int, view: View) -> codec.Json:
    step = recording.step(number)
    saved = {"number": number, "seed": step.seed, "step": step.index, **codec.step_json(step)}
    saved.pop("sight")
    if step.sight:  # its pixels are in the recording, and would make this file huge
        saved |= {"observation": None, "things": step.sight.things}
    saved["context"] = step.context._asdict()
    saved["regions"] = saved.pop("scenes")[0]["regions"]
    saved |= {"action_name": recording.domain.action_name(step.action), "reward": step.reward}
    saved |= {"moments": [str(moment.name).lower() for moment in step.moments], "explanations": []}
    for explanation in recording.explanations(number):
        answer = Answer(recording.domain, step, explanation, view)
        words = {
            "labels": [cause.name for cause in answer.causes],
            "sentences": [sentence for sentence in (answer.headline, answer.but_for) if sentence],
        }
        saved["explanations"].append(codec.explanation_json(explanation) | words)
    return saved


def _dumped(value: Any) -> str:
    """Standard JSON has no NaN or infinity (the score of a masked action), so they become null."""
    standard = json.loads(json.dumps(value, default=codec.plain), parse_constant=lambda _: None)
    return json.dumps(standard, ensure_ascii=False)
