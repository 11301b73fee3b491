"""Calls a user's function or torch module: one thread at a time, and with repeatable luck."""

import copy
import dis
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
from gymnasium import Space

from butfor.core.agents.agent import DRAW, digest
from butfor.core.arrays import Array
from butfor.core.environments.byte_rows import is_picture
from butfor.core.environments.spaces import leaves
from butfor.core.errors import ButforError
from butfor.core.user_code.generators import own_generators
from butfor.core.user_code.luck import Luck
from butfor.core.user_code.objects import is_users

Found = TypeVar("Found")
UNREPEATABLE = (
    "It answers differently when given the same observation and the same random numbers, so its "
    "actions cannot be explained. If it remembers, make it take its state and return the next: "
    "(observation, state). It must not read the clock."
)
_LUCKS_COMPARED = 9


class Code:
    """Every call to it goes in a `with code.turn():` block.

    Code that `draws` random numbers must be given one observation a call. Each call then begins
    with the same luck, which is that of the decision in `DRAW`.
    """

    def __init__(self, function: Any) -> None:
        self.function, self.module, self.draws = function, torch_module(function), False
        reached, self.words = reached_by(function)
        holders = [*reached, *(getattr(one, "action_space", None) for one in reached)]
        self._luck, self._own = Luck(holders), own_generators(holders)
        self._lock, self._seed, self._usual_seed = threading.RLock(), 0, 0

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if not self.draws:
            return self.function(*arguments, **keywords)
        self._luck.seed(self._seed)
        with self._luck:
            # Another process may lack the module round the code, and must still number these alike.
            for place, generator in enumerate(self._own, 1):
                generator.seed((self._seed + place) % 2**32)
            return self.function(*arguments, **keywords)

    def turn(self) -> AbstractContextManager[Any]:
        return self._turn() if self.draws or self.module is not None else self._lock

    @contextmanager
    def _turn(self) -> Iterator[None]:
        mode = nullcontext() if self.module is None else evaluating(self.module)
        with self._lock, self._own_luck() if self.draws else nullcontext(), mode:
            yield

    @contextmanager
    def _own_luck(self) -> Iterator[None]:
        kept, draw = [one.state() for one in self._own], DRAW.get()
        self._seed = int(draw.generator().integers(2**32)) if draw.seed else self._usual_seed
        try:
            with self._luck:
                yield
        finally:
            for generator, state in zip(self._own, kept, strict=True):
                generator.restore(state)

    def try_out(self, attempt: Callable[[], Found]) -> Found:
        """Run `attempt`, which calls the code, and learn from that whether the code draws."""
        with self._lock, self._own_luck():
            for _ in range(2):  # Code that builds its network when first called draws only then.
                before, failure = self._luck.mark(), None
                try:
                    found = attempt()
                except ButforError as error:
                    failure = error
                if self._luck.mark() == before:
                    if failure:
                        raise failure
                    return found
            self.draws = True
            return attempt()

    def under_many_lucks(self, ask: Callable[[], Array]) -> Array:
        """Answers under several lucks, stacked. The most typical luck becomes the usual one.

        That is used for states that were not played, where a luck that explores would tell nothing.
        """
        answers = []
        for seed in range(_LUCKS_COMPARED if self.draws else 1):
            self._usual_seed = seed
            answers.append(ask())
        if len({answer.shape for answer in answers}) > 1:
            raise ButforError("The size of its answer depends on luck. Return one kind of answer.")
        each = np.nan_to_num(np.array(answers, float), posinf=0, neginf=0)
        self._usual_seed = int(abs(each[:, None] - each).sum(axis=(1, 2, 3)).argmin())
        return np.concatenate(answers)

    def fingerprints(self, examples: Array, *more: Array) -> dict[str, Any]:
        """The `Agent`'s two. `examples` are answers, which change with any data that it reads."""
        answers = " ".join(f"{number:.3g}" for number in examples.flat)  # so that machines agree
        if self.module is not None:
            tensors = self.module.state_dict().values()
            weights = former = digest(
                str(self.module), *(one.cpu().float().numpy() for one in tensors)
            )
        else:
            code = self.function if inspect.isroutine(self.function) else type(self.function)
            weights, former = "", digest(getattr(code, "__qualname__", ""), answers)
            with suppress(OSError, TypeError):
                former = digest(inspect.getsource(code), answers)
        return {
            "fingerprint": digest(weights, self.words, answers, *more),
            "former_fingerprint": former,
        }


def reached_by(code: Any) -> tuple[list[Any], str]:
    """The global objects that a user's function or module uses, and the words of its code.

    The words are its names, numbers and operators, which another process has even when it lacks the
    source. The user's other functions that it calls, and the `forward` of its parts, are followed.
    """
    reached, words = [code], list[object]()
    for one in reached:  # the list grows on the way
        for function in filter(is_users, _functions_in(one)):
            body = function.__code__
            words += [*body.co_names, *(c for c in body.co_consts if isinstance(c, Real))]
            words += [op.argval for op in dis.get_instructions(body) if op.opname.endswith("_OP")]
            named = (function.__globals__.get(name, code) for name in body.co_names)
            reached += [new for new in named if not any(new is old for old in reached)]
    return reached, " ".join(map(str, words))


def _functions_in(thing: Any) -> list[Any]:
    """The Python functions that calling it begins with."""
    module = torch_module(thing)
    parts = [thing] if module is None else module.modules()
    found = [thing.__func__ if inspect.ismethod(thing) else thing]
    found += [inspect.getattr_static(p, name, 0) for p in parts for name in ("forward", "__call__")]
    return list(dict.fromkeys(filter(inspect.isfunction, found)))


def as_numbers(answer: Any) -> Array:
    if isinstance(answer, tuple) and not _is_score_tuple(answer):
        answer = answer[0]  # As in (action, state) or (logits, value).
    if hasattr(answer, "log_prob"):  # A torch distribution.
        answer = answer.probs if hasattr(answer, "probs") else answer.mean
    if hasattr(answer, "detach"):
        answer = answer.detach().cpu().numpy()
    numbers = np.array(answer)  # A copy, in case the code reuses a buffer.
    if numbers.dtype.kind not in "biuf" or not numbers.size:
        raise TypeError(f"it returned {type(answer).__name__}, not numbers")
    return numbers


def _is_score_tuple(answer: tuple[Any, ...]) -> bool:
    if not all(isinstance(part, Real) for part in answer):
        return False
    whole = [isinstance(part, Integral) for part in answer]
    return whole != [True, False]  # An integer and a float are an action and its value.


def torch_module(function: Any) -> Any:
    torch = sys.modules.get("torch")
    owner = (
        function.__self__
        if getattr(function, "__name__", "") == "forward" and inspect.ismethod(function)
        else function
    )
    return owner if torch is not None and isinstance(owner, torch.nn.Module) else None


def tensors_for(module: Any, value: Any, floats: bool = True) -> Any:
    """An observation, or a batch, with the module's own device and precision."""
    import torch

    if isinstance(value, dict):
        return {key: tensors_for(module, part, floats) for key, part in value.items()}
    like = next(module.parameters(), torch.empty(0))
    dtype = like.dtype if floats else torch.long
    return torch.as_tensor(np.asarray(value), dtype=dtype, device=like.device)


@contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """Turn off dropout and gradients, and afterwards put each submodule back as it was."""
    import torch

    training = [part for part in module.modules() if part.training]
    for part in training:
        part.training = False
    try:
        with torch.no_grad():
            yield
    finally:
        for part in training:
            part.training = True


def on_gpu(source: Any, space: Space[Any] | None) -> Any:
    """A torch module that sees pictures is copied to the GPU, if there is one.

    A network for a few numbers is quicker where it is.
    """
    torch = sys.modules.get("torch")
    if torch is None or space is None or not isinstance(source, torch.nn.Module):
        return source
    wanted = any(is_picture(leaf) for _, leaf in leaves(space)) and torch.cuda.is_available()
    return copy.deepcopy(source).cuda() if wanted else source
