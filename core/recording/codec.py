"""Turns headers, steps, explanations and results into JSON and back, without running any of it.

Each dataclass is stored field by field and read back by its type annotations. A new field with a
default therefore needs no change here. Any other change needs one of the `migrations`.
"""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, TypedDict, TypeVar, get_type_hints

import msgspec
import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature, Result
from butfor.core.environments.domain import Domain
from butfor.core.errors import ButforError
from butfor.core.explain.questions import Explanation, Question
from butfor.core.families.registry import DOMAINS
from butfor.core.present.privacy import HIDDEN, each_text, hidden, public
from butfor.core.recording import migrations, paths, validation
from butfor.core.recording.format import MAX_VALUE_BYTES, damage_named
from butfor.core.recording.header import Header
from butfor.core.rewards.terms import Amounts, add_to
from butfor.core.steps import Action, Ending, Scene, Step

Json = dict[str, Any]
T = TypeVar("T")
_NUMPY_TYPES = (np.ndarray, np.generic)
_WITH_PATHS = "environment", "options", "reset_options", "wrappers", "description"
_NUMBER_KINDS = "biuf"  # NumPy's letters for booleans, integers and floats


def pack(value: Any) -> bytes:
    # The standard library's JSON keeps NaN and Infinity, which msgspec's would turn into null.
    encoded = json.dumps(value, separators=(",", ":"), default=_keeping_dtype).encode()
    if len(encoded) > MAX_VALUE_BYTES:
        raise ButforError(f"a value is over the limit of {MAX_VALUE_BYTES:,} bytes")
    return zlib.compress(encoded)


def unpack(packed: bytes) -> Json:
    inflater = zlib.decompressobj()
    encoded = inflater.decompress(packed, MAX_VALUE_BYTES + 1)
    if len(encoded) > MAX_VALUE_BYTES:
        raise ButforError(f"a value unpacks to over the limit of {MAX_VALUE_BYTES:,} bytes.")
    if not inflater.eof:
        raise ValueError("a value is cut short")
    if b"\\ud" in encoded:  # half of a surrogate pair, which no font can draw, becomes "?"
        encoded = json.dumps(json.loads(encoded), ensure_ascii=False).encode(errors="replace")
    return dict(json.loads(encoded, object_hook=_restore_array))


def plain(value: Any) -> Any:
    """A JSON form for a value that the `json` module cannot write by itself."""
    if isinstance(value, _NUMPY_TYPES):
        return value.tolist()
    if hasattr(value, "__dataclass_fields__") and not isinstance(value, type):
        return _fields(value)
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _keeping_dtype(value: Any) -> Any:
    """A row of float64 is stored as a list. Any other array is stored as its bytes."""
    numeric = isinstance(value, np.ndarray) and value.dtype.kind in _NUMBER_KINDS
    if numeric and (value.dtype != float or value.ndim != 1):
        return {"__array__": value.tobytes(), "dtype": value.dtype.str, "shape": value.shape}
    return plain(value)


def _restore_array(saved: Json) -> Any:
    if "__array__" not in saved:
        return saved
    flat = np.frombuffer(base64.b64decode(saved["__array__"]), str(saved["dtype"]))
    return _array(np.ndarray, flat.reshape(saved["shape"]))


def _fields(value: Any, *left_out: str) -> Json:
    return {name: getattr(value, name) for name in _names(value.__class__, left_out)}


@cache  # every region of every frame passes through here
def _names(kind: Any, left_out: tuple[str, ...]) -> list[str]:
    return [one.name for one in fields(kind) if one.name not in left_out]


def build(kind: type[T], saved: Json, /, **ready: Any) -> T:
    """Make a dataclass from the `ready` fields, and the rest from JSON with their types checked."""
    schema = _schema(kind, tuple(ready))  # type: ignore[arg-type]  # a class is hashable
    return kind(**msgspec.convert(saved, schema, strict=False, dec_hook=_array), **ready)


@cache
def _schema(kind: Any, left_out: tuple[str, ...]) -> Any:
    hints = get_type_hints(kind, include_extras=True)
    wanted = {name: hints[name] for name in _names(kind, left_out)}
    return TypedDict(kind.__name__, wanted, total=False)  # type: ignore[operator]


def _array(_: type, values: Any) -> Array:
    array = np.array(values)
    if array.dtype.kind not in _NUMBER_KINDS:
        raise ValueError(f"{values!r:.40} is not a list of numbers")
    return array if isinstance(values, np.ndarray) else array.astype(float)


def pack_header(header: Header, path: Path) -> bytes:
    """For the recording at `path`."""
    header = header.discreet(lambda text: paths.relative(text, path.parent))
    return pack(_fields(header) | background_json(header))


def background_json(header: Header) -> Json:
    visited = header.visited.astype(np.float32) if header.visited.dtype == float else header.visited
    return {"domain": _domain_json(header.domain), "visited": visited, "awaited": header.awaited}


def _domain_json(domain: Domain) -> Json:
    saved: Json = _fields(domain) | {"kind": domain.kind}
    saved["features"] = [  # words are stored as pairs, because a key in JSON cannot be a number
        _fields(feature) | {"words": list((feature.words or {}).items())}
        for feature in domain.features
    ]
    return saved | ({"inner": _domain_json(saved["inner"])} if "inner" in saved else {})


def _read_domain(saved: Json) -> Domain:
    if (kind := saved["kind"]) not in DOMAINS:
        raise ButforError(
            f"this butfor knows no environment of the kind {kind!r:.40}. Upgrade butfor."
        )
    features = tuple(build(Feature, f, words=dict(f["words"])) for f in saved["features"])
    seconds = min(max(saved["step_seconds"], 0.01), 10.0)
    inner = {"inner": _read_domain(saved["inner"])} if "inner" in saved else {}
    return build(DOMAINS[kind], saved, features=features, step_seconds=seconds, **inner)


def read_header(saved: Json, path: Path) -> Header:
    named = {key: saved[key] for key in _WITH_PATHS if key in saved}
    saved = migrations.header_json(saved) | each_text(
        lambda text: paths.absolute(text, path.parent), named
    )
    domain = _read_domain(saved["domain"])
    visited = _array(np.ndarray, saved["visited"])
    if visited.dtype.kind == "f":  # stored with float32's precision, to halve the size
        visited = visited.astype(np.float32).astype(float)
    header = migrations.header(build(Header, saved, domain=domain, visited=visited))
    validation.check_header(header)
    return header


def step_json(step: Step) -> Json:
    """The parts of a step that are not in the `steps` and `frames` tables."""
    return _fields(step, "seed", "index", "reward", "moments", "scene", "motion") | {
        "ending": step.ending and _fields(step.ending, "scene"),
        "terms": _public_numbers(step.terms),
        "info": {k: v for k, v in _public_numbers(step.info).items() if not _is_secret(k)},
        "scenes": [
            _fields(scene, "picture") | {"crc32": zlib.crc32(scene.picture)}
            for scene in scenes_of(step)
        ],
    }


_public_name = lru_cache(4096)(public)
_is_secret = lru_cache(4096)(lambda key: hidden(key, 1) == HIDDEN)


def _public_numbers(numbers: Mapping[str, float]) -> Amounts:
    """A term is named after its code, which may hold a path or a secret."""
    kept = Amounts()
    for name, number in numbers.items():
        add_to(kept, {str(_public_name(name)): float(number)})
    return kept


def scenes_of(step: Step) -> list[Scene]:
    """All of a step's scenes, in the order in which they are stored."""
    return [step.scene, *step.motion, *([step.ending.scene] if step.ending else [])]


def read_step(path: Path, saved: Json, pictures: list[bytes], domain: Domain) -> Step:
    """`saved` is the step's JSON together with its row of the `steps` table."""
    if len(pictures) != len(saved["scenes"]):
        raise ValueError("a step lacks some of its frames")
    first, *later = zip(saved["scenes"], pictures, strict=True)
    ending = saved["ending"]
    if ending is not None:
        ending = build(Ending, ending, scene=_read_scene(*later.pop(), domain))
    scene, motion = _read_scene(*first, domain), _LazyScenes(path, later, domain)
    step = build(Step, migrations.step_json(saved), scene=scene, motion=motion, ending=ending)
    validation.check_step(domain, step)
    return step


def read_bare_step(saved: Json, domain: Domain) -> Step:
    """A step with only what its signals need, which is many times quicker to read."""
    step = build(_BareStep, saved)
    scene = build(Scene, saved["scenes"][0]) if domain.rows_change_owner else Scene()
    validation.check_numbers(domain, step.state, step.action)
    return Step(**vars(step), scores=step.state[:0], scene=scene)


@dataclass
class _BareStep:
    seed: int
    index: int
    observation: Array
    state: Array
    action: Action
    reward: float
    terms: dict[str, float] = field(default_factory=dict)
    info: dict[str, float] = field(default_factory=dict)
    value: float | None = None


def _read_scene(saved: Json, picture: bytes, domain: Domain) -> Scene:
    # A checksum finds damage as well as decoding the frame would, and is far quicker.
    if zlib.crc32(picture) != saved["crc32"]:
        raise ValueError("a frame does not match its checksum")
    scene = build(Scene, saved, picture=picture)
    validation.check_scene(domain, scene)
    return scene


class _LazyScenes(Sequence[Scene]):
    """The scenes between two decisions. Seeking shows none of them, so they are read on use."""

    def __init__(self, path: Path, stored: list[tuple[Json, bytes]], domain: Domain) -> None:
        self._path, self._stored, self._domain = path, stored, domain

    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, place: Any) -> Any:
        return self._scenes[place]

    @cached_property
    def _scenes(self) -> list[Scene]:
        with damage_named(self._path):
            return [_read_scene(*scene, self._domain) for scene in self._stored]


def question_key(question: Question) -> str:
    """List only what differs from the defaults, so that a new option changes no existing key."""
    defaults = vars(Question())
    chosen = {name: value for name, value in vars(question).items() if value != defaults[name]}
    return json.dumps(chosen, sort_keys=True, default=plain)


def explanation_json(explanation: Explanation) -> Json:
    def rounded(by_method: Any) -> Json:
        return {m: [float(f"{v:.4g}") for v in values] for m, values in by_method.items()}

    return _fields(explanation) | {
        "result": explanation.result.to_dict(),
        "history": [
            {"samples": p.samples, "scores": rounded(p.scores), "stderr": rounded(p.stderr)}
            for p in explanation.history
        ],
    }


def read_explanation(saved: Json, domain: Domain, step: Step) -> Explanation:
    Question(**saved["question"])  # an unknown option may change what scores mean, so it raises
    explanation = build(Explanation, saved, result=Result.from_dict(saved["result"]))
    if explanation.examples:  # JSON gives a continuous action back as a list
        typed = (replace(x, action=msgspec.convert(x.action, Action)) for x in explanation.examples)
        explanation = replace(explanation, examples=tuple(typed))
    explanation = migrations.explanation(explanation, domain, step)
    validation.check_explanation(domain, step, explanation)
    return explanation
