"""Steps, explanations and headers as JSON, and back. Nothing that is read is ever run."""

import io
import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from PIL import Image

from butfor.core.attribution import Feature, Result
from butfor.core.environments.domain import ActionWords, Domain
from butfor.core.environments.registry import DOMAINS
from butfor.core.errors import ButforError
from butfor.core.explaining import Budget, Explanation, Point, Question
from butfor.core.recording.format import MAX_FRAME_SIDE, MAX_VALUE_BYTES
from butfor.core.recording.header import Header
from butfor.core.steps import Card, Ending, Moment, Region, Scene, Step

Json = dict[str, Any]


def pack(value: Json) -> bytes:
    return zlib.compress(json.dumps(value, separators=(",", ":"), default=_plain).encode())


def unpack(packed: bytes) -> Json:
    inflater = zlib.decompressobj()
    text = inflater.decompress(packed, MAX_VALUE_BYTES)
    if inflater.unconsumed_tail:
        raise ButforError(f"a value unpacks to over the limit of {MAX_VALUE_BYTES:,} bytes.")
    return dict(json.loads(text))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def header_json(header: Header) -> Json:
    domain = header.domain
    meaning = {field.name: getattr(domain, field.name) for field in fields(Domain)}
    meaning["features"] = [
        {**vars(feature), "words": list((feature.words or {}).items())}
        for feature in domain.features
    ]
    meaning["actions"] = [vars(action) for action in domain.actions]
    # Nine digits keep every float32 exactly, at half the size.
    visited = np.char.mod("%.9g", header.visited).astype(float)
    return {**vars(header), "domain": {"kind": domain.kind, **meaning}, "visited": visited}


def read_header(saved: Json) -> Header:
    meaning = saved["domain"]
    domain = DOMAINS[meaning["kind"]](
        str(meaning["title"]),
        tuple(Feature(**{**f, "words": dict(f["words"])}) for f in meaning["features"]),
        tuple(ActionWords(**action) for action in meaning["actions"]),
        _tuples(meaning["action_range"]),
        {name: tuple(members) for name, members in meaning["groups"].items()},
        float(np.clip(meaning["step_seconds"], 0.01, 10)),
        meaning["settings"],
    )
    visited = np.array(saved["visited"], np.float32).astype(float)
    notes = tuple(saved["agent_notes"])
    return Header(**{**saved, "domain": domain, "visited": visited, "agent_notes": notes})


def scenes_of(step: Step) -> list[Scene]:
    return [step.scene, *step.motion, *([step.ending.scene] if step.ending else [])]


def step_json(step: Step) -> Json:
    """Without its pictures, which are stored apart in the order of `scenes_of`."""
    return {
        "observation": step.observation,
        "state": step.state,
        "scores": step.scores,
        "action": step.action,
        "probabilities": step.probabilities,
        "unavailable": step.unavailable,
        "ending": step.ending and {"text": step.ending.text, "crashed": step.ending.crashed},
        "scenes": [
            {
                "size": scene.size,
                "regions": [vars(region) for region in scene.regions],
                "cards": [vars(card) for card in scene.cards],
                "facts": scene.facts,
            }
            for scene in scenes_of(step)
        ],
    }


def read_step(row: Sequence[Any], saved: Json, pictures: list[bytes], domain: Domain) -> Step:
    seed, index, _, reward, moments = row
    scenes = [_read_scene(*pair) for pair in zip(saved["scenes"], pictures, strict=True)]
    ending = saved["ending"] and Ending(scenes.pop(), **saved["ending"])
    chances, action = saved["probabilities"], _tuples(saved["action"])
    state, scores = np.array(saved["state"], float), np.array(saved["scores"], float)
    if state.shape != (len(domain.features),) or scores.shape != (len(domain.actions),):
        raise ValueError("a step does not fit the environment's features and actions")
    domain.action_name(action)
    return Step(
        int(seed),
        int(index),
        np.array(saved["observation"], float),
        state,
        scores,
        action,
        scenes[0],
        None if chances is None else np.array(chances, float),
        tuple(saved["unavailable"]),
        float(reward),
        tuple(scenes[1:]),
        ending,
        Moment(int(moments)),
    )


def _read_scene(saved: Json, picture: bytes) -> Scene:
    width, height = saved["size"]
    if max(width, height) > MAX_FRAME_SIDE:
        raise ButforError(f"a frame is {width} × {height}; the limit is {MAX_FRAME_SIDE} a side.")
    if picture and Image.open(io.BytesIO(picture), formats=["WEBP"]).size != (width, height):
        raise ValueError("a frame does not have its stated size")
    regions = [
        Region(r["name"], tuple(r["box"]), tuple(r["features"]), r["colour"], r["tag"])
        for r in saved["regions"]
    ]
    cards = [Card(tuple(card["box"]), card["face"]) for card in saved["cards"]]
    return Scene(picture, (width, height), tuple(regions), tuple(cards), saved["facts"])


def question_key(question: Question) -> str:
    """Only what differs from the defaults, so that keys outlive new options."""
    defaults = vars(Question())
    chosen = {name: value for name, value in vars(question).items() if value != defaults[name]}
    return json.dumps(chosen, sort_keys=True)


def explanation_json(explanation: Explanation) -> Json:
    def rounded(by_method: Any) -> Json:
        return {m: [float(f"{v:.4g}") for v in values] for m, values in by_method.items()}

    return {
        "question": asdict(explanation.question),
        "budget": asdict(explanation.budget),
        "finished": explanation.finished,
        "result": explanation.result.to_dict(),
        "history": [
            {"samples": p.samples, "scores": rounded(p.scores), "stderr": rounded(p.stderr)}
            for p in explanation.history
        ],
    }


def read_explanation(saved: Json) -> Explanation:
    def arrays(by_method: Json) -> Json:
        return {method: np.array(values, float) for method, values in by_method.items()}

    return Explanation(
        Question(**{name: _tuples(value) for name, value in saved["question"].items()}),
        Result.from_dict(saved["result"]),
        tuple(
            Point(int(point["samples"]), arrays(point["scores"]), arrays(point["stderr"]))
            for point in saved["history"]
        ),
        Budget(**saved["budget"]),
        bool(saved["finished"]),
    )
