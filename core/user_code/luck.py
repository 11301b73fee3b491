"""Gives each environment or agent luck of its own, even if it draws from the global generators.

Those generators belong to the whole process. So calls into a user's code take turns, and each turn
begins by putting its own states into them. While a turn lasts, the user's files are guarded too.
"""

import copy
import random
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from butfor.core.user_code.files import guarding_files
from butfor.core.user_code.generators import (
    Generator,
    global_generators,
    own_generators,
    shared_generators,
)
from butfor.core.user_code.patching import replaced


class Luck:
    """The luck of one environment or agent. Every call into its code goes in a `with` block.

    `holders` are the objects, or functions, that may keep generators of their own.
    """

    def __init__(self, holders: Sequence[Any] = (), seed: int = 0) -> None:
        self._holders, self._globals = holders, global_generators()
        self._shared = self._globals + shared_generators(holders)
        self._own = self._find_own()
        self._states: list[Any] = []
        self._seed: int | None = seed
        """The seed that the next turn begins with. If it is None, `_states` go on."""
        self._entropy: random.Random | int = seed

    def seed(self, seed: int) -> None:
        """Begin again. The global generators get this very seed, as in a user's own script."""
        self._seed = self._entropy = seed

    def reshuffle(self, seed: int) -> None:
        """Go on with fresh luck, also in the generators that were made since the last `seed`."""
        fresh = int(np.random.SeedSequence([seed, 1]).generate_state(1)[0])
        lasting, self._own = self._own, self._find_own()
        self.seed(fresh)
        with self:
            self._own = lasting

    def fork(self, holders: Sequence[Any]) -> "Luck":
        """Another luck for these holders, which goes on from where this one is now."""
        with self:
            twin = Luck(holders)
            twin._states = [generator.state() for generator in twin._shared]
            twin._seed, twin._entropy = None, copy.copy(self._entropy)
        return twin

    def mark(self) -> list[Any]:
        """A value that changes whenever any of its generators is drawn from."""
        with self:
            entropy = self._entropy if isinstance(self._entropy, int) else self._entropy.getstate()
            return [entropy, *(one.mark() for one in (*self._shared, *self._find_own()))]

    def entropy(self, bits: int) -> int:
        """Stands in for the system's entropy, which a generator with no seed asks for."""
        if isinstance(self._entropy, int):
            self._entropy = random.Random(self._entropy)
        return self._entropy.getrandbits(bits)

    def _find_own(self) -> list[Generator]:
        shared = {id(one.source) for one in self._shared}
        return [one for one in own_generators(self._holders) if id(one.source) not in shared]

    def __enter__(self) -> None:
        turns = _turns
        while not (turns.lock.acquire(False) or turns.lock.acquire(timeout=0.1)):
            turns = _turns
        turns.callers.append(self)
        turns.thread = threading.get_ident()
        if turns.owner is not self or self._seed is not None:
            turns.hand_to(self)

    def __exit__(self, *_: object) -> None:
        turns = _turns
        if turns.thread != threading.get_ident():
            return  # this call hung, and was abandoned
        turns.callers.pop()
        if turns.callers:
            turns.hand_to(turns.callers[-1])
        else:
            turns.thread = None
            if not _borrowings:
                turns.give_back()
        turns.lock.release()

    def _put_in(self, is_in: bool) -> None:
        if self._seed is not None:
            for generator in self._globals:
                generator.seed(self._seed % 2**32)
            others = *self._shared[len(self._globals) :], *self._own
            for place, generator in enumerate(others, 1):  # each draws other numbers
                generator.seed((self._seed + place * 0x9E3779B1) % 2**32)
            self._seed = None
        elif not is_in:
            for generator, state in zip(self._shared, self._states, strict=True):
                generator.restore(state)


class _Turns:
    """Whose states are in the shared generators, and what was there before."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.thread: int | None = None
        self.callers: list[Luck] = []
        self.owner: Luck | None = None
        self.borrowed: dict[int, tuple[Generator, Any]] = {}
        self.patches = ExitStack()

    def hand_to(self, luck: Luck) -> None:
        is_in = self.owner is luck
        if not is_in:
            self._put_away()
            if not self.borrowed:
                self.patches.enter_context(_patched())
            for generator in luck._shared:
                if id(generator.source) not in self.borrowed:
                    self.borrowed[id(generator.source)] = generator, generator.state()
        self.owner = luck
        luck._put_in(is_in)

    def give_back(self) -> None:
        self._put_away()
        for generator, state in self.borrowed.values():
            generator.restore(state)
        self.borrowed.clear()
        self.patches.close()

    def _put_away(self) -> None:
        if self.owner is not None and self.owner._seed is None:
            self.owner._states = [generator.state() for generator in self.owner._shared]
        self.owner = None


_turns = _Turns()
_borrowings: list[object] = []


@contextmanager
def borrowing_generators() -> Iterator[None]:
    """Give the caller's generators back at the end of this block, and not after every turn.

    One environment's turns then follow each other at almost no cost.
    """
    _borrowings.append(None)
    try:
        yield
    finally:
        _borrowings.pop()
        turns = _turns
        if not _borrowings and turns.lock.acquire(timeout=1):  # it may be held by a call that hangs
            if not turns.callers:
                turns.give_back()
            turns.lock.release()


def abandon_turn(thread: threading.Thread) -> None:
    """If this thread hangs in the middle of its turn, let the others go on without it."""
    global _turns
    if _turns.thread == thread.ident:
        fresh = _Turns()
        fresh.borrowed, fresh.patches = _turns.borrowed, _turns.patches
        _turns = fresh


def _caller() -> Luck | None:
    turns = _turns
    return turns.callers[-1] if turns.thread == threading.get_ident() else None


@contextmanager
def _patched() -> Iterator[None]:
    """For the thread whose turn it is, a generator made with no seed gets one from its `Luck`."""
    source: Any = np.random.bit_generator
    randbits, seed = source.randbits, random.Random.seed

    def seeded_randbits(bits: int) -> Any:
        return luck.entropy(bits) if (luck := _caller()) else randbits(bits)

    def seeded_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        seed(generator, luck.entropy(128) if a is None and (luck := _caller()) else a, version)

    with (
        replaced(source, randbits=seeded_randbits),
        replaced(random.Random, seed=seeded_seed),
        guarding_files(lambda: _caller() is not None),
    ):
        yield
