"""ONNX models with any batch size, and one or several inputs and outputs."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from butfor.core.agents import outputs
from butfor.core.agents.agent import Agent, describe_space, digest
from butfor.core.agents.columns import Columns
from butfor.core.agents.expected import Expected
from butfor.core.agents.files import check_file
from butfor.core.agents.networks.onnx_inputs import Model
from butfor.core.arrays import Array
from butfor.core.errors import ButforError, in_plain_words

_MEAN = re.compile(r"mean|(^|_)(mu|loc)($|_)", re.IGNORECASE)
_ASIDE = re.compile(r"value|critic|prob|logp|entropy", re.IGNORECASE)
_EXAMPLES = 32


def read(path: Path, expected: Expected) -> Agent:
    beside = [file for file in [path.with_name(path.name + ".data")] if file.exists()]
    # A model too small for any weights to be moved out is exported with an empty file beside it.
    for file in (file for file in beside if file.stat().st_size):
        check_file(file)
    model = Model(_open(path), expected)
    rows = Columns(model.space).examples(_EXAMPLES)
    if model.takes_indices and model.space is not expected.observation_space:
        rows[:] = 0  # The range of the indices is unknown.
    examples = dict(zip(model.names, model.run(model.names, rows), strict=True))
    again = dict(zip(model.names, model.run(model.names, rows), strict=True))
    if expected.continuous and any(map(_MEAN.search, examples)):  # Skip an action that is drawn.
        steady = {name: one for name, one in examples.items() if outputs.agree(one, again[name])}
        examples = steady or examples
    halved = _mean_and_spread(examples, expected)
    chosen = halved or _choose(examples, expected, describe_space(model.space))
    if not outputs.agree(examples[chosen], again[chosen]):
        raise ButforError(
            "It samples its output, with luck that cannot be repeated. Export its probabilities or "
            "its mean action instead of sampling."
        )
    used = slice(expected.outputs if halved else None)
    examples[chosen] = examples[chosen][:, used]
    kind = outputs.infer_kind(examples[chosen], expected)
    if kind == "values" and not expected.kind and "logit" in chosen.lower():
        kind = "logits"
    convert = outputs.converter(kind, expected)
    convert(examples[chosen])
    values = [
        name
        for name, example in examples.items()
        if name != chosen and example.shape[1] == 1 and re.search("value|critic", name.lower())
    ]
    notes = [f"An ONNX model. Its output `{chosen}` is taken as {outputs.MEANINGS[kind]}."]
    if halved:
        notes.append("Its first half is taken as the mean, and used; its second as the spread.")
    if model.keys:
        notes.append(f"Its inputs get the observation's {', '.join(model.keys)}.")
    return Agent(
        name=path.name,
        kind=kind,
        function=lambda rows: convert(model.run([chosen], rows)[0][:, used]),
        fingerprint=digest(*(file.read_bytes() for file in [path, *beside])),
        critic=(lambda rows: model.run(values, rows)[0][:, 0]) if len(values) == 1 else None,
        notes=tuple(notes),
        squashed=None,
        observation_space=model.space,
        action_space=None if kind == "continuous" else expected.action_space,
    )


def _open(path: Path) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise ButforError(
            "ONNX files need onnxruntime. Install it with `pip install onnxruntime`."
        ) from error
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Failures are reported once, as errors.
    options.intra_op_num_threads = 1  # Its idle threads spin, which would starve the window.
    try:
        return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # Its errors share no base class.
        raise ButforError(
            f"onnxruntime cannot load it ({in_plain_words(error)[:200]}). Download or export it "
            "again, and keep any .data file beside it."
        ) from error


def _mean_and_spread(examples: dict[str, Array], expected: Expected) -> str | None:
    """The output that holds a continuous action's mean and then its spread, as RLlib's does."""
    if not (expected.continuous and expected.outputs):
        return None
    widths = {name: rows.shape[1] for name, rows in examples.items() if not _ASIDE.search(name)}
    double = [name for name, width in widths.items() if width == 2 * expected.outputs]
    return double[0] if double and expected.outputs not in widths.values() else None


def _choose(examples: dict[str, Array], expected: Expected, observations: str) -> str:
    """Choose the output to explain. Action scores are preferred to the action alone."""
    names = [name for name, rows in examples.items() if rows.size and outputs.fits(rows, expected)]
    if not expected.continuous and len(examples) > 1:
        scores = [name for name in names if examples[name].shape[1] > 1]
        whole = [name for name in names if examples[name].dtype.kind in "iub"]
        if expected.parts:  # the action itself has several numbers too
            scores = [name for name in scores if name not in whole]
        names = scores or whole or [n for n in names if not expected.outputs or "act" in n.lower()]
    if not names:
        widths = " or ".join(str(rows.shape[1]) for rows in examples.values())
        raise expected.misfit(observations, f"of {widths} numbers")
    hint = r"logit|prob|policy|\bq(\b|_|val|s)"
    hint = f"act|{_MEAN.pattern}" if expected.continuous else hint
    hinted = [name for name in names if re.search(hint, name.lower())]
    spread = re.compile("std|sigma|log_?var|log_?prob", re.IGNORECASE)
    names = hinted or names
    names = [name for name in names if not spread.search(name)] or names
    first = examples[names[0]]
    if first.shape[1] > 1 and not expected.continuous:
        same = all(np.array_equal(examples[n].argmax(1), first.argmax(1)) for n in names)
        if not same:
            raise ButforError(
                f"Its outputs {' and '.join(names)} could each be the action scores, and they "
                "disagree. Export only one, or name that one `logits` or `q_values`."
            )
    # Take the first, because exports list the action before its value and log-probability.
    return names[0]
