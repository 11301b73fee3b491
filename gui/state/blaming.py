"""Finds the blame of one episode in the background, and holds what has been found and chosen."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from butfor.core.analysis.blame.findings import Blame
from butfor.core.analysis.blame.futures import (
    Change,
    Futures,
    final_step,
    play_futures,
    quoted_change,
)
from butfor.core.errors import ButforError
from butfor.core.recording import recorded_blame as stored
from butfor.core.recording.recording import Recording
from butfor.core.rollout.setup import Setup
from butfor.gui.state.hypothetical import Hypothetical
from butfor.gui.state.playback import Playback
from butfor.gui.state.workers import Channel, Worker, in_turns

if TYPE_CHECKING:
    from butfor.core.analysis.blame.investigation import Investigation

_TURN_SECONDS = 0.08
_REST_MILLISECONDS = 400


class Blaming(QObject):
    changed = Signal()
    chosen = Signal()
    """A change has been chosen, and the cursor is at its step."""
    failed = Signal(str)

    def __init__(
        self, playback: Playback, hypothetical: Hypothetical, worker: Worker, simulation: Worker
    ) -> None:
        super().__init__()
        self.episode: range | None = None
        """The steps whose blame is shown. None if none is."""
        self.found: Blame | None = None
        self.futures: Futures | None = None
        self.choice: Change | None = None
        self.thorough = False
        self._playback, self._hypothetical = playback, hypothetical
        self._search, self._drawing = (Channel(w, self._failed) for w in (worker, simulation))
        self._investigation: list[Investigation] = []
        """Empty until the worker has made it. It is kept so that a cancelled search can go on."""
        self._drawn: Change | None = None
        self._goes_to_it = False
        playback.moved.connect(self._moved)

    @property
    def running(self) -> bool:
        return self._search.busy or self._drawing.busy

    @property
    def here(self) -> bool:
        """Whether the cursor is in the blamed episode."""
        return self.episode is not None and self._playback.cursor in self.episode

    @property
    def quoted(self) -> Change | None:
        recording = self._playback.recording
        if self.found is None or recording is None:
            return None
        return quoted_change(self.found, recording.domain)

    def leads(self, rival: int | None) -> bool:
        """Whether the blame is what to say first about the step on screen."""
        if not (self.episode and self.found):
            return False
        index, quoted = self._playback.cursor - self.episode.start, self.quoted
        if quoted and index == quoted.step:
            return self.choice in (None, quoted) and rival in (None, quoted.rival)
        return index == final_step(self.found) and self.choice is None and rival is None

    def marks(self, numbers: range) -> dict[int, stored.Marks]:
        recording = self._playback.recording
        marks = {} if recording is None else stored.stored_marks(recording, numbers)
        if self.episode and self.found:
            marks[self.episode.start] = stored.Marks.of(self.found)
        return marks

    def open(self, episode: range, go_to_it: bool = False) -> None:
        """Show the stored blame, or search for it. `go_to_it` chooses the change once known."""
        recording = self._playback.recording
        assert recording is not None
        self.close()
        try:
            self.found = found = stored.stored_blame(recording, episode)
            self.futures = stored.stored_futures(recording, episode, found) if found else None
        except ButforError as error:
            self.failed.emit(str(error))
        self.episode, self._goes_to_it = episode, go_to_it
        if not (self.found and self.found.finished):
            self.go_on()
        self._settle()

    def go_on(self, thorough: bool = False) -> None:
        recording, episode = self._playback.recording, self.episode
        if recording is not None and episode and self._hypothetical.setup:
            self.thorough |= thorough
            turns = partial(self._turns, recording, episode, self._investigation, self.thorough)
            self._search.start(lambda _: turns(), self._arrived, self._ended, paced=True)
        self.changed.emit()

    def cancel(self) -> None:
        self._keep()
        self._search.cancel()
        self._drawing.cancel()
        self._drawn, self._goes_to_it = None, False
        self.changed.emit()

    def close(self) -> None:
        if self.episode:
            self.cancel()
            self.episode = self.found = self.futures = self.choice = None
            self._investigation, self.thorough = [], False
            self.changed.emit()

    def choose(self, change: Change | None) -> None:
        if change and self.episode and change.step < len(self.episode):
            self._playback.seek(self.episode[change.step])
            self.choice = change
            self.chosen.emit()

    def _turns(
        self, recording: Recording, episode: range, made: "list[Investigation]", thorough: bool
    ) -> Iterator[Blame | bool | None]:
        """Reports only at the end of each turn, so that the window can make it rest."""
        from butfor.core.analysis.blame.investigation import Investigation  # it loads Gymnasium

        def newest(setup: Setup, _: object) -> Setup:
            return self._hypothetical.setup or setup  # its background may have grown

        if not made and (setup := self._hypothetical.setup):
            recording.actions_before(episode.start)  # refuses an episode that lacks its start
            last = recording.step(episode[-1])
            # An episode that is not over is played to its end from the seed.
            steps = stored.whole_episode(recording, episode) if last.ending else None
            simulator = setup.request.spec.start()
            made.append(Investigation(setup, simulator, last.seed, steps, complete=newest))
        findings = made[0].run(thorough, grid=True)
        yield from in_turns(findings, _TURN_SECONDS, urgent=lambda found: found.finished)

    def _arrived(self, found: Blame | bool) -> None:
        in_the_way = self._playback.playing or self._playback.waiting
        self._search.resume(_REST_MILLISECONDS if in_the_way else None)
        if isinstance(found, Blame):
            self.found = found
            self._settle()

    def _settle(self) -> None:
        """Once the quoted change is certain, draw its futures, and go there if that was asked."""
        found, episode, quoted = self.found, self.episode, self.quoted
        if found and episode and (found.finished or _is_decided(found)):
            drawn = self.futures.change if self.futures else self._drawn
            if (
                quoted
                and quoted != drawn
                and quoted.step < len(episode)
                and self._hypothetical.setup
            ):
                self._drawn, self.futures = quoted, None
                job = self._hypothetical.in_sandbox(
                    partial(play_futures, quoted), episode[quoted.step]
                )
                self._drawing.start(job, self._futures_arrived, self.changed.emit)
            if self._goes_to_it:
                self._goes_to_it = False
                self.choose(quoted)
        self.changed.emit()

    def _futures_arrived(self, futures: Futures) -> None:
        self.futures = futures
        if (recording := self._playback.recording) is not None and self.episode:
            stored.store_futures(recording, self.episode, futures)
        self._keep()

    def _ended(self) -> None:
        self._keep()
        self.changed.emit()

    def _keep(self) -> None:
        """Store the blame in the recording. An unfinished one never replaces a stored one."""
        found, episode, recording = self.found, self.episode, self._playback.recording
        if not (found and episode and self._investigation) or recording is None:
            return
        first = not stored.stored_marks(recording, episode)
        with suppress(ButforError):  # A damaged one may well be replaced.
            old = stored.stored_blame(recording, episode)
            if old and old.finished and old.failure != found.failure:
                return  # It was found with another idea of failing.
        if found.finished or (first and _is_decided(found)):
            stored.store_blame(recording, episode, found)

    def _failed(self, message: str) -> None:
        if self.found is None:
            self.close()
        self.failed.emit(message)

    def _moved(self) -> None:
        self.choice, self._goes_to_it, recording = None, False, self._playback.recording
        if self.episode and recording is not None:
            if self.episode.start < recording.first:
                self.close()  # it has dropped out of the history
            elif self._playback.cursor == self.episode.stop:  # it may not have been over
                self.episode = recording.episode(self.episode.start)


def _is_decided(found: Blame) -> bool:
    return found.verdict == "decision" and bool(found.last_chance and found.last_chance.ending)
