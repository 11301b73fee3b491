"""Makes an agent of a function or torch module that has no memory, by trying ways to call it."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from butfor.core.agents import outputs
from butfor.core.agents.agent import Agent, Function, Kind, describe_space
from butfor.core.agents.columns import Columns, as_batch, channels_first, rearranging
from butfor.core.agents.expected import Expected, MisfitError
from butfor.core.agents.functions import UNREPEATABLE, Code, as_numbers, tensors_for
from butfor.core.arrays import Array
from butfor.core.environments.byte_rows import MAX_FEATURES
from butfor.core.environments.spaces import unflatten
from butfor.core.errors import ButforError, in_plain_words

_EXAMPLES, _MANY_EXAMPLES = 64, 1000
# Two batch sizes are tried, because one observation's answer could match one size by chance.
_BATCH, _SMALLER_BATCH = 23, 7


@dataclass(frozen=True)
class _Way:
    """One way of calling the code. Called with rows, it gives a row of output for each."""

    code: Code
    words: str
    prepare: Callable[[Array], Any]
    """Turns rows into the code's argument."""
    batched: bool = True

    def __call__(self, rows: Array) -> Array:
        rows = np.array(rows, None if rows.dtype == np.uint8 else float)  # the code may change it
        with self.code.turn():
            if self.batched and not self.code.draws:
                return self.at_once(rows)
            return np.stack(
                [as_numbers(self.code(self.prepare(row))).ravel() for row in rows[:, None]]
            )

    def at_once(self, rows: Array) -> Array:
        answer = as_numbers(self.code(self.prepare(rows)))
        if len(rows) > 1 and answer.shape[:1] != (len(rows),):
            raise ValueError(f"it returned shape {answer.shape} for {len(rows)} observations")
        return answer.reshape(len(rows), -1)


def function_agent(function: Any, expected: Expected, name: str) -> Agent:
    code, space = Code(function), expected.observation_space
    if space is None:
        kind: Kind = expected.kind or ("continuous" if expected.continuous else "values")
        note = f"Python code, given flat rows. Any scores are taken as {outputs.MEANINGS[kind]}."
        untried = _Untried(code, expected)
        return Agent(
            name, kind, untried, notes=(note,), squashed=None, **code.fingerprints(np.empty(0))
        )
    columns = Columns(space)
    many = columns.examples(_MANY_EXAMPLES if columns.width <= MAX_FEATURES else 0)
    way, kind, examples, decisions = _settle(code, expected, columns.examples(_EXAMPLES), many)
    convert, first_layer = outputs.converter(kind, expected), None
    if "torch" in sys.modules and way.batched and not code.draws and len(many):
        from butfor.core.agents.code.torch_watching import first_layer_of

        first_layer = first_layer_of(way, many[:2])
    notes = [f"Python code, given {way.words}. Its output is taken as {outputs.MEANINGS[kind]}."]
    notes += ["It draws random numbers, which the episode's seed and the step decide."] * code.draws
    return Agent(
        name=name,
        kind=kind,
        function=lambda rows: convert(way(rows)),
        **code.fingerprints(examples, decisions),
        notes=tuple(notes),
        trained_normalized=False if code.module is None else None,
        observation_space=space,
        action_space=None if kind == "continuous" else expected.action_space,
        squashed=None,
        draws=code.draws,
        first_layer=first_layer,
    )


class _Untried:
    """With no observation space there are no examples, so it is tried on the first rows it gets."""

    def __init__(self, code: Code, expected: Expected) -> None:
        self._code, self._expected, self.draws = code, expected, False
        self._scores: Function | None = None

    def __call__(self, rows: Array) -> Array:
        if self._scores is None:
            examples = np.resize(rows, (_EXAMPLES, rows.shape[1]))
            way, kind, *_ = _settle(self._code, self._expected, examples, rows[:0])
            convert, self.draws = outputs.converter(kind, self._expected), self._code.draws
            self._scores = lambda rows: convert(way(rows))
        return self._scores(rows)


def _settle(
    code: Code, expected: Expected, rows: Array, many: Array
) -> tuple[_Way, Kind, Array, Array]:
    """How to call the code, its kind, its answers to some `rows`, and its decisions on `many`."""

    def attempt() -> tuple[_Way, Kind, Array, Array]:
        way, known, examples = _find_way(code, expected, rows)
        if code.draws:
            examples = code.under_many_lucks(lambda: way(known))
        kind = outputs.infer_kind(examples, expected)
        convert = outputs.converter(kind, expected)
        convert(examples)
        # Code may draw only in rare states, as to break a tie. Many rows cost a batch little.
        may_draw = not code.draws and re.search("rand|rng|sample|choice", code.words)
        batches = [many] if way.batched and not code.draws else many[:, None] if may_draw else []
        decisions = [np.zeros(0, int)]
        for batch in batches:
            with suppress(Exception):
                scores = convert(way(batch))
                decisions.append((scores[:, 0] > 0) if kind == "continuous" else scores.argmax(1))
        return way, kind, examples, np.concatenate(decisions)

    return code.try_out(attempt)


def _find_way(code: Code, expected: Expected, rows: Array) -> tuple[_Way, Array, Array]:
    """The fastest way of calling that works, some rows that it answers, and those answers."""
    space, failures, misfits = expected.observation_space, dict[str, str](), []
    *batched, single = _ways(code, space)

    def ask_singly(most: int) -> tuple[Array, Array | None]:
        """Some of the rows may be states that never occur, on which sound code can fail."""
        answers: dict[int, Array] = {}
        for index in (index for index in range(len(rows)) if len(answers) < most):
            try:
                answers[index] = single(rows[index : index + 1])
            except Exception as error:
                failures["one observation"] = in_plain_words(error)[:150]
        if len({answer.shape for answer in answers.values()}) != 1:
            return rows, None
        return rows[list(answers)], np.concatenate(list(answers.values()))

    known, singly = ask_singly(_BATCH)
    batch = np.resize(known, (_BATCH, rows.shape[1]))
    for way in batched:
        try:
            if code.draws:  # it will get batches of one, which tell nothing of what it expects
                with code.turn():
                    way.at_once(batch.copy())
            answer, again, fewer = map(way, (batch, batch, batch[-_SMALLER_BATCH:]))
        except Exception as error:
            failures.setdefault("a batch", in_plain_words(error)[:150])
            continue
        if not outputs.agree(answer, again):
            raise ButforError(UNREPEATABLE)
        if not outputs.agree(answer[-_SMALLER_BATCH:], fewer):
            failures.setdefault("a batch", "each answer depended on the other observations")
        elif not outputs.fits(answer, expected):
            misfits.append(answer)
        elif (
            singly is None
            or code.draws
            or singly.shape[1] != answer.shape[1]
            or outputs.agree(answer[: len(known)], singly)
        ):
            return way, batch, answer
        else:
            raise ButforError(
                "It accepts both one observation and a batch, but answers them differently. "
                "Make it raise an error for the one that it was not written for."
            )
    known, answers = ask_singly(len(rows))
    if answers is not None:
        if singly is not None and not outputs.agree(singly, answers[: len(singly)]):
            raise ButforError(UNREPEATABLE)
        if outputs.fits(answers, expected):
            return single, known, answers
        misfits.insert(0, answers)
    if misfits:
        observations = "of any shape" if space is None else describe_space(space)
        raise expected.misfit(observations, f"of {misfits[-1].shape[1]} numbers")
    tried = " and on ".join(f"{given} ({why})" for given, why in failures.items())
    problem = (
        f"It failed on {tried}. It must take an observation, or a batch, "
        "and return scores, probabilities or the action."
    )
    if space is None:
        raise ButforError(f"The agent was given flat rows, as it has no environment. {problem}")
    raise MisfitError(f"It was given observations from {describe_space(space)}. {problem}")


def _ways(code: Code, space: Space[Any] | None) -> list[_Way]:
    """The ways to try. Batched ones come first, likeliest first; the last takes one observation."""
    module = code.module

    def way(
        words: str, form: Callable[[Array], Any], batched: bool = True, floats: bool = True
    ) -> _Way:
        if module is None:
            return _Way(code, words, form, batched)
        return _Way(code, words, lambda rows: tensors_for(module, form(rows), floats), batched)

    flat = way("batches of flat rows", lambda rows: rows.astype(float))
    if space is None:
        return [flat, way("one observation at a time", lambda rows: rows[0], batched=False)]
    ways = [way("batches", lambda rows: as_batch(space, rows)), flat]
    if module is not None and (turned := channels_first(space)) != space:
        turn = rearranging(space, turned)
        ways.insert(1, way("batches, channels first", lambda rows: as_batch(turned, turn(rows))))
    if module is not None and (columns := Columns(space)).categorical.any():
        ways.append(way("one-hot batches", columns.one_hot))
        ways.append(way("batches of indices", lambda rows: as_batch(space, rows), floats=False))

    def alone(rows: Array) -> Any:
        is_box = isinstance(space, spaces.Box)
        return as_batch(space, rows)[0] if is_box else unflatten(space, rows[0])

    return [*ways, way("one observation at a time", alone, batched=False)]
