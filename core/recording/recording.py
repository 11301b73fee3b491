"""A run's steps, explanations, notes and results. Live play is a recording in a scratch file.

Steps and explanations stay in memory only until they are written. Only one thread may change a
recording, and any thread may read it.
"""

import sqlite3
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.errors import ButforError
from butfor.core.explain.questions import Explanation, Question
from butfor.core.present.signals import Signals, signals_of
from butfor.core.recording import changes, codec, reader
from butfor.core.recording import format as file_format
from butfor.core.recording.header import WHOLE_RUN, Header, Note, PackedResult
from butfor.core.recording.writer import Callback, Change, Writer
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Action, Step


def _with_names_of(domain: Domain, explanation: Explanation) -> Explanation:
    """The user may have renamed a feature since it was explained."""
    result = explanation.result
    pairs = zip(result.features, domain.features, strict=False)
    new = {old.name: now.name for old, now in pairs if old.name != now.name}
    if not new or domain.kind != Domain.kind:
        return explanation
    features = tuple(replace(one, name=new.get(one.name, one.name)) for one in result.features)
    names = tuple(new.get(name, name) for name in result.names)
    return replace(explanation, result=replace(result, features=features, names=names))


class Recording:
    """Steps are numbered `first` up to, but not including, `end`."""

    def __init__(self, path: Path, header: Header, database: sqlite3.Connection | None) -> None:
        self.path, self.header, self.domain = path, header, header.domain
        self.first = self.end = 0
        self.notes: dict[str, Note] = {}
        self.explained: set[int] = set()
        self.results: dict[tuple[str, int], PackedResult] = {}
        """The stored results, by kind and by their episode's first step or `WHOLE_RUN`."""
        self.writer: Writer | None = None
        """Keeps `path` up to date. Without one, changes stay in memory."""
        self.mirror: Writer | None = None
        """Keeps a second file up to date, from the step `mirror_first` on."""
        self.mirror_first = 0
        self._summary = np.zeros(0, reader.SUMMARY)
        self._reader = reader.Reader(path, self.domain, database)
        self._unwritten_steps: dict[int, Step] = {}
        self._unwritten_explanations: dict[tuple[int, Question], Explanation] = {}
        self._held: list[int] = []
        self._starts: list[int] = []
        """The number of each episode's first step, even of those that have been trimmed."""
        self._index_lock = threading.Lock()

    @classmethod
    def open(cls, path: Path) -> "Recording":
        with ExitStack() as unless_sound:
            database = file_format.open_checked(path)
            unless_sound.callback(database.close)
            with file_format.damage_named(path):
                database.execute("BEGIN")  # one transaction, as another process may be writing
                header = database.execute("SELECT json FROM header").fetchone()[0]
                recording = cls(path, codec.read_header(codec.unpack(header), path), database)
                numbers, recording._summary = reader.read_summary(database, recording.domain)
                recording.first, recording.end = numbers.start, numbers.stop
                begins = np.diff(recording.summary["step"], prepend=-2) != 1
                recording._starts = (numbers.start + np.flatnonzero(begins)).tolist()
                recording.explained = reader.read_explained(database, numbers)
                recording.notes = reader.read_notes(database, numbers)
                recording.results = reader.read_results(database, numbers, recording.header)
                database.rollback()
            if len(recording):
                recording.step(recording.first)
            unless_sound.pop_all()
        return recording

    @classmethod
    def scratch(cls, path: Path, header: Header, on_error: Callable[[str], None]) -> "Recording":
        """An empty recording, whose file is made in the background."""
        recording = cls(path, header, None)

        def create() -> None:
            path.parent.mkdir(parents=True, exist_ok=True)
            with file_format.creating(path, codec.pack_header(header, path), False):
                pass
            database = file_format.connect(path)
            # With a write-ahead log, reading a step never waits for the writer.
            database.execute("PRAGMA journal_mode = WAL")
            recording._reader.database = database

        recording.writer = Writer(path, on_error, create)
        return recording

    def __len__(self) -> int:
        return self.end - self.first

    @property
    def summary(self) -> Array:
        """A row for each step, with the fields of `reader.SUMMARY`."""
        return self._summary[: len(self)]

    @property
    def writers(self) -> list[Writer]:
        return [writer for writer in (self.writer, self.mirror) if writer]

    def step(self, number: int) -> Step:
        if not self.first <= number < self.end:
            raise ButforError(f"{self.path} does not hold step {number}. Choose another.")
        if step := self._unwritten_steps.get(number):
            return step
        step = self._reader.step(number)
        with self._index_lock:
            expected = self._summary[max(0, number - self.first) :][:1]
            trimmed = number < self.first
        found = np.array([changes.summary_row(step)], reader.SUMMARY)
        if not trimmed and any(found[key] != expected[key] for key in ("seed", "step", "action")):
            raise ButforError(f"{self.path} has changed since it was opened. Open it again.")
        return step

    def bare_steps(self, numbers: range) -> Iterator[Step]:
        """The steps with only what their signals need, which is many times quicker to read."""
        for number in numbers:
            unwritten = self._unwritten_steps.get(number)
            yield unwritten or self._reader.bare_step(number) or self.step(number)

    def signals(self, episode: range) -> Signals:
        return signals_of(self.domain, self.bare_steps(episode))

    def episode(self, number: int) -> range:
        """The numbers of the steps in the same episode."""
        end, later = self.end, bisect_right(self._starts, number)
        return range(self._starts[later - 1], min([end, *self._starts[later : later + 1]]))

    def episodes(self) -> list[range]:
        held = range(self.first, self.end)
        return [self.episode(start) for start in list(self._starts) if start in held]

    def actions_before(self, number: int) -> list[Action]:
        """The episode's earlier actions, which lead from its seed to this step."""
        earlier = range(self.episode(number).start, number)
        if self.summary["step"][earlier.start - self.first]:
            raise ButforError(
                f"{self.path} lacks the start of this episode, so it cannot be played again. "
                "Choose a step of a whole episode."
            )
        if self.domain.action_range:
            return [self.step(before).action for before in earlier]
        actions = self.summary["action"][earlier.start - self.first : number - self.first]
        return list(actions.astype(int).tolist())

    def explanations(self, number: int) -> list[Explanation]:
        """Every explanation of the step, with the newest last."""
        if number not in self.explained:
            return []
        unwritten = [e for (at, _), e in list(self._unwritten_explanations.items()) if at == number]
        stored = self._reader.explanations(number)
        asked_again = {found.question for found in unwritten}
        kept = [found for found in stored if found.question not in asked_again] + unwritten
        return [_with_names_of(self.domain, found) for found in kept]

    def explanation(self, number: int, question: Question | None = None) -> Explanation | None:
        """The answer to `question` or, if none is given, the answer with the longest history."""
        found = self.explanations(number)
        if question is None:
            return max(reversed(found), key=lambda e: len(e.history), default=None)
        return next((e for e in found if e.question == question), None)

    def notes_at(self, number: int) -> list[Note]:
        return [note for note in list(self.notes.values()) if note.first <= number <= note.last]

    def notes_to_send(self, number: int) -> list[Note]:
        return [note.public(self.header.spec) for note in self.notes_at(number)]

    def result(self, kind: str, shape: type[codec.T], episode: range | None) -> codec.T | None:
        """Read what `put_result` stored, as the dataclass `shape`. None if there is nothing."""
        stored = self.results.get((kind, episode[0] if episode else WHOLE_RUN))
        with file_format.damage_named(self.path):
            return codec.build(shape, codec.unpack(stored.json)) if stored else None

    def append(self, step: Step) -> int:
        changes.check_fits(step, len(self))
        number = self.end
        if len(self) == len(self._summary):
            self._summary = np.resize(self._summary, 2 * len(self) + 256)
        if not len(self) or step.index != self.summary["step"][-1] + 1:
            self._starts.append(number)
        self._summary[len(self)] = changes.summary_row(step)
        self._unwritten_steps[number] = step
        self.end += 1
        written = partial(self._unwritten_steps.pop, number, None)
        self._write(number, partial(changes.add_step, number, step), written)
        return number

    def keep(self, number: int, explanation: Explanation) -> None:
        if not self.first <= number < self.end:
            return  # the step was trimmed while it was being explained
        key = number, explanation.question
        self._unwritten_explanations.pop(key, None)
        self._unwritten_explanations[key] = explanation
        self.explained.add(number)

        def written() -> None:
            if self._unwritten_explanations.get(key) is explanation:
                self._unwritten_explanations.pop(key, None)

        self._write(number, partial(changes.add_explanation, number, explanation), written)

    def put_background(self, setup: Setup) -> None:
        """Store the set-up's visited states, after more of them have been collected."""
        self.header = self.header.with_background(setup)
        self.put_domain(setup.domain)

    def put_domain(self, domain: Domain) -> None:
        """Store the domain, as after a feature or an action has been renamed."""
        self.header, self.domain = replace(self.header, domain=domain), domain
        self._write(self.end, partial(changes.put_background, self.header))

    def put_note(self, note: Note) -> None:
        if len(note.text) > (most := file_format.MAX_NOTE_CHARACTERS):
            raise ButforError(f"A note holds {most:,} characters at most.")
        if note.id not in self.notes and len(self.notes) >= file_format.MAX_NOTES:
            raise ButforError(f"A recording holds {file_format.MAX_NOTES:,} notes. Delete some.")
        # Half of a surrogate pair cannot be stored, and becomes a question mark.
        text, cause = (part.encode(errors="replace").decode() for part in (note.text, note.cause))
        note = replace(note, text=text, cause=cause)
        self.notes[note.id] = note
        if self.mirror and note.last < self.mirror_first:  # it may have moved out of the mirror
            self.mirror.put(partial(changes.remove_note, note), urgent=True)
        self._write(note.last, partial(changes.put_note, note), urgent=True)

    def remove_note(self, note: Note) -> None:
        self.notes.pop(note.id, None)
        self._write(note.last, partial(changes.remove_note, note), urgent=True)

    def resend(self, key: str) -> None:
        """Have the writers store a note, or the audit, as it now is. Any thread may call this."""

        def store(first: int, database: sqlite3.Connection) -> None:
            note = self.notes.get(key)
            if result := self.results.get((key, WHOLE_RUN)):
                changes.put_result(result, database)
            elif note and note.last >= first:
                changes.put_note(note, database)
            else:
                changes.remove_note(Note(0, 0, id=key), database)

        for writer in self.writers:
            writer.put(partial(store, self.mirror_first if writer is self.mirror else 0))

    def put_result(self, kind: str, result: object, episode: range | None) -> None:
        """Store a dataclass for an episode, or for the whole run, replacing any of that kind."""
        self.put_packed(kind, codec.pack(result), episode)

    def put_packed(self, kind: str, result: bytes, episode: range | None) -> None:
        """As `put_result`, for a result that another thread has packed."""
        first, last = (episode[0], episode[-1]) if episode else (WHOLE_RUN, WHOLE_RUN)
        packed = PackedResult(kind, first, last, result)
        if packed.belongs_with(range(self.first, self.end)):  # it may have been trimmed meanwhile
            self.results[kind, first] = packed
            self._write(first if episode else self.end, partial(changes.put_result, packed))

    @contextmanager
    def holding(self, number: int) -> Iterator[None]:
        """Stop `trim` from dropping the steps from `number` on, while another thread reads them."""
        self._held.append(number)
        try:
            yield
        finally:
            self._held.remove(number)

    def trim(self, most: int) -> None:
        """Drop the oldest episodes until `most` steps are left. Stop at the first with a note."""
        if len(self) <= most:
            return
        spared = min([self.end - 1, *self._held, *(note.first for note in self.notes.values())])
        while len(self) > most and (oldest := self.episode(self.first)).stop <= spared:
            with self._index_lock:
                self._summary, self.first = self._summary[len(oldest) :], oldest.stop
            self.explained.difference_update(oldest)
            for number in oldest:
                self._unwritten_steps.pop(number, None)
            for key in [key for key in list(self._unwritten_explanations) if key[0] in oldest]:
                self._unwritten_explanations.pop(key, None)
            self.results = {key: r for key, r in self.results.items() if r.first not in oldest}
            if self.writer:
                self.writer.put(partial(changes.drop_before, self.first))

    def copy(self, path: Path, numbers: range, overwrite: bool) -> Iterator[float]:
        """Write some steps and all that belongs to them to a new file. Yields the share done."""
        self.check_not_own(path)
        yield from self._copy(path, numbers, overwrite)

    def restore(self, writer: Writer) -> Iterator[float]:
        """Write a file anew after it was moved, deleted or replaced, and let its writer go on."""
        first = max(self.first, self.mirror_first) if writer is self.mirror else self.first
        yield from self._copy(writer.path, range(first, self.end), overwrite=True)
        if writer is self.writer:
            self._reader.close(successor=file_format.open_checked(writer.path))
        writer.adopt_file()

    def _copy(self, path: Path, numbers: range, overwrite: bool) -> Iterator[float]:
        header = codec.pack_header(self.header, path)
        with self.holding(numbers.start), file_format.creating(path, header, overwrite) as database:
            for number in numbers:
                changes.add_step(number, self.step(number), database)
                for explanation in self.explanations(number):
                    changes.add_explanation(number, explanation, database)
                yield (number + 1 - numbers.start) / len(numbers)
            for note in list(self.notes.values()):
                first, last = max(note.first, numbers.start), min(note.last, numbers.stop - 1)
                if first <= last:
                    changes.put_note(replace(note, first=first, last=last), database)
            for result in list(self.results.values()):
                if result.belongs_with(numbers):
                    changes.put_result(result, database)

    def check_not_own(self, path: Path) -> None:
        """Refuse to replace this recording's own file, because later changes would be lost."""
        if path.exists() and self.path.exists() and path.samefile(self.path):
            raise ButforError(f"{path} is the recording that is open. Choose another name.")

    def start_mirror(self, path: Path, first: int, on_error: Callable[[str], None]) -> None:
        """Replace `path` with the steps from `first` on, and send it every later change too."""
        previous, numbers, held = self.mirror, range(first, self.end), ExitStack()
        held.enter_context(self.holding(first))

        def catch_up() -> None:
            with held:
                if previous:
                    previous.join()
                for _ in self.copy(path, numbers, overwrite=True):
                    pass

        self.mirror, self.mirror_first = Writer(path, on_error, catch_up), first

    def close(self) -> None:
        """Wait until everything is written, and close the file."""
        for writer in self.writers:
            writer.join()
        self._reader.close()

    def _write(
        self, number: int, change: Change, written: Callback = lambda: None, urgent: bool = False
    ) -> None:
        if self.writer:
            self.writer.put(change, written, urgent)
        if self.mirror and number >= self.mirror_first:
            self.mirror.put(change, urgent=urgent)
