"""Makes an agent of a user's code that keeps a state: `(observations, state) -> (output, state)`.

The state is None at the start of an episode. After that it is whatever the code returned: arrays,
tensors or numbers, alone or in tuples, lists and dicts. butfor stores it as a flat row, so that it
can hand the code any earlier state, or a batch of states from different steps.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import Space

from butfor.core.agents import outputs
from butfor.core.agents.agent import Agent, describe_space
from butfor.core.agents.columns import Columns, as_batch
from butfor.core.agents.expected import Expected, MisfitError
from butfor.core.agents.functions import UNREPEATABLE, Code, as_numbers, tensors_for, torch_module
from butfor.core.agents.memory import Memory
from butfor.core.arrays import Array
from butfor.core.environments.spaces import unflatten
from butfor.core.errors import ButforError, in_plain_words

STATE_NAMES = ("state", "states", "memory", "hidden", "hidden_state", "h", "hx", "lstm_states")
_PROTOCOL = (
    "It must take observations and a state, which is None at the start of an episode, and return "
    "its output and the next state."
)
_EXAMPLES = 7
_BATCHES = 2, 3


def stateful_agent(source: Any, expected: Expected, name: str) -> Agent | None:
    """None if the code takes no state, or hands none back."""
    function = source if torch_module(source) is not None else getattr(source, "predict", source)
    parameters = _parameters(function)
    if len(parameters) < 2 or parameters[1].name not in STATE_NAMES:
        return None
    optional = parameters[1].default is not inspect.Parameter.empty
    if (space := expected.observation_space) is None:
        if optional:
            return None
        raise ButforError("An agent with a state needs its observation_space. Give it.")
    code = _StatefulCode(function, space, {parameter.name for parameter in parameters})
    rows = Columns(space).examples(_EXAMPLES)

    def attempt() -> Agent | None:
        try:
            stepper = _stepper(code, rows)
        except Exception as error:
            if optional and parameters[1].default is not None:
                return None  # the parameter is some setting with a name like a state's
            given = f"It was given observations from {describe_space(space)}, and failed"
            raise MisfitError(f"{given} ({in_plain_words(error)}). {_PROTOCOL}") from error
        if stepper is None and not optional:
            raise ButforError(f"It returned no state. {_PROTOCOL}")
        return _agent(stepper, code, rows, expected, name) if stepper else None

    return code.try_out(attempt)


def _agent(
    stepper: "_Stepper", code: "_StatefulCode", rows: Array, expected: Expected, name: str
) -> Agent:
    first, memories = stepper(rows, np.tile(stepper.initial, (len(rows), 1)))
    if not outputs.agree(*(stepper(rows[::-1], memories)[0] for _ in range(2))):
        raise ButforError(UNREPEATABLE)
    examples = code.under_many_lucks(lambda: stepper(rows[::-1], memories)[0])
    if not outputs.fits(examples, expected):
        raise expected.misfit(describe_space(code.space), f"of {examples.shape[1]} numbers")
    kind = outputs.infer_kind(np.vstack([first, examples]), expected)
    convert = outputs.converter(kind, expected)
    memory = Memory(stepper.initial, stepper).between(lambda rows: rows, convert)
    way = "batches" if stepper.batched else "one observation at a time"
    return Agent(
        name=name,
        kind=kind,
        function=memory.first_scores,
        **code.fingerprints(examples),
        notes=(
            f"Python code with a memory of {len(stepper.initial) - 1:,} numbers, given {way}. Its "
            f"output is taken as {outputs.MEANINGS[kind]}.",
        ),
        observation_space=code.space,
        action_space=None if kind == "continuous" else expected.action_space,
        memory=memory,
        squashed=None,
        draws=code.draws,
    )


def _parameters(function: Any) -> list[inspect.Parameter]:
    module = torch_module(function)
    try:
        signature = inspect.signature(function if module is None else module.forward)
    except (TypeError, ValueError):
        return []
    return list(signature.parameters.values())


class _StatefulCode(Code):
    """Calls the user's code with rows, either as a batch or as one bare observation."""

    def __init__(self, function: Any, space: Space[Any], parameters: set[str]) -> None:
        super().__init__(function)
        self.space, self._parameters = space, parameters

    def step(self, rows: Array, state: Any, batched: bool) -> tuple[Array, Any]:
        space, module, rows = self.space, self.module, np.array(rows)
        seen = as_batch(space, rows) if batched else unflatten(space, rows[0])
        starts = np.full(len(rows), state is None) if batched else state is None
        if module is not None:
            seen, starts = tensors_for(module, seen), tensors_for(module, starts).bool()
        extras = {"episode_start": starts, "deterministic": True}
        keywords = {key: value for key, value in extras.items() if key in self._parameters}
        with self.turn():
            answer = self(seen, state, **keywords)
        if not isinstance(answer, tuple) or len(answer) < 2:
            return np.empty(0), None
        output = as_numbers(answer[0])  # anything between it and the state, as a value, is unused
        if batched and output.shape[:1] != (len(rows),):
            raise ValueError(f"it returned shape {output.shape} for {len(rows)} observations")
        return output.reshape(len(rows), -1), answer[-1]


class _Stepper:
    """`Memory.step` for the code. A memory's first number is 0 until there is a state.

    `example` is a state of the usual form, and `axes` the batch axis of each array in it.
    """

    def __init__(self, code: _StatefulCode, example: Any, axes: list[int] | None) -> None:
        self._code, self._example, self._axes, self.batched = code, example, axes, axes is not None
        parts = self._by_row(example)
        self._shapes = [part.shape[1:] for part in parts]
        self._ends = np.cumsum([part[0].size for part in parts])
        exact = all(part.dtype == np.float32 for part in parts)
        self.initial = np.zeros(1 + self._ends[-1], np.float32 if exact else float)

    def __call__(self, rows: Array, memories: Array) -> tuple[Array, Array]:
        begun = memories[:, 0] > 0
        groups = [np.flatnonzero(side) for side in (begun, ~begun) if side.any()]
        if self._code.draws or not self.batched:
            groups = list(np.arange(len(rows))[:, None])
        answers, later = [], np.ones(memories.shape, self.initial.dtype)
        for group in groups:
            state = self._state(memories[group, 1:]) if begun[group[0]] else None
            output, state = self._code.step(rows[group], state, self.batched)
            parts = self._by_row(state)
            if [part.shape[1:] for part in parts] != self._shapes:
                raise ValueError("its state changed shape, and must keep one size: pad it")
            later[group, 1:] = np.hstack([part.reshape(len(group), -1) for part in parts])
            answers.append(output)
        return np.concatenate(answers)[np.argsort(np.concatenate(groups))], later

    def _by_row(self, state: Any) -> list[Array]:
        """The state's arrays, each with the batch as its first axis."""
        arrays = _arrays(state)
        if self._axes is None:
            return [array[None] for array in arrays]
        return [np.moveaxis(a, axis, 0) for a, axis in zip(arrays, self._axes, strict=True)]

    def _state(self, memories: Array) -> Any:
        pieces = zip(np.split(memories, self._ends[:-1], axis=1), self._shapes, strict=True)
        arrays = [piece.reshape(len(piece), *shape) for piece, shape in pieces]
        if self._axes is None:
            return _like(self._example, (array[0] for array in arrays))
        placed = zip(arrays, self._axes, strict=True)
        return _like(self._example, (np.moveaxis(array, 0, axis) for array, axis in placed))


def _stepper(code: _StatefulCode, rows: Array) -> _Stepper | None:
    """Batches are used if they work, and each row of a batch is answered as it would be alone."""
    try:
        fewer, more = (code.step(rows[:count], None, batched=True)[1] for count in _BATCHES)
        shapes = zip(_arrays(fewer), _arrays(more), strict=True)
        axes = [list(zip(a.shape, b.shape, strict=True)).index(_BATCHES) for a, b in shapes]
        stepper = _Stepper(code, fewer, axes)
        if _rows_stand_alone(stepper, rows):
            return stepper
    except Exception:  # The code may raise anything when it was not written for batches.
        stepper = None
    try:
        state = code.step(rows[:1], None, batched=False)[1]
    except Exception as error:
        try:  # A torch module often insists on a batch, and then that error says more.
            state = code.step(rows[:2], None, batched=True)[1]
        except Exception as other:
            raise ValueError(f"alone: {error}; in a batch: {other}") from error
        if state is not None:
            raise ValueError("each array of its state must have an axis for the batch") from error
    if state is None:
        return None
    stepper = _Stepper(code, state, None)
    _two_steps(stepper, rows)
    return stepper


def _two_steps(stepper: _Stepper, rows: Array) -> Array:
    memories = stepper(rows, np.tile(stepper.initial, (len(rows), 1)))[1]
    return np.hstack(stepper(rows, memories))


def _rows_stand_alone(stepper: _Stepper, rows: Array) -> bool:
    alone = np.vstack([_two_steps(stepper, row[None]) for row in rows])
    return outputs.agree(_two_steps(stepper, rows), alone)


def _arrays(state: Any) -> list[Array]:
    if isinstance(state, Mapping | tuple | list):
        parts = state.values() if isinstance(state, Mapping) else state
        return [array for part in parts for array in _arrays(part)]
    array = np.asarray(state.detach().cpu() if hasattr(state, "detach") else state)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"its state holds {type(state).__name__}, and may hold only numbers")
    return [array]


def _like(example: Any, arrays: Iterator[Array]) -> Any:
    """A state with the form and types of `example`, and the numbers of `arrays`."""
    if isinstance(example, Mapping):
        return {key: _like(part, arrays) for key, part in example.items()}
    if isinstance(example, tuple | list):
        make: Callable[[list[Any]], Any] = getattr(example, "_make", type(example))
        return make([_like(part, arrays) for part in example])
    array = np.array(next(arrays), order="C")
    if hasattr(example, "new_tensor"):
        return example.new_tensor(array)
    # A state that starts as whole numbers may go on with fractions.
    typed = array.astype(np.asarray(example).dtype)
    array = typed if typed.dtype.kind == "f" or np.array_equal(typed, array) else array
    return array if isinstance(example, np.ndarray) else array.item()
