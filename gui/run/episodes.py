"""The sortable table of episodes: those of the audit, or those of the recording."""

from collections.abc import Iterator, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from butfor.core.analysis.audit.findings import Row
from butfor.core.analysis.audit.table import Column, columns, selections
from butfor.core.present.sentences import counted
from butfor.core.recording.recorded_audit import episode_row
from butfor.core.recording.recording import Recording
from butfor.gui.panels.table import Field, TableView
from butfor.gui.state.session import Session
from butfor.gui.state.workers import Channel
from butfor.gui.widgets import FAINT, Label, choice, column, fill, named

PLAYED = "Episodes in this recording"


class Episodes(QWidget):
    wanted = Signal(object, object)
    """An episode to open: its seed, or else its steps in the recording."""

    def __init__(self, session: Session) -> None:
        super().__init__(accessibleName="Episodes")
        self.session, self.table = session, named(TableView(), "Table of episodes")
        self.model, self.hint = self.table.rows, Label(role=FAINT)
        self.which = choice("Episodes to list", "Which episodes to list", self.refresh)
        self.table.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.table.chosen.connect(self._open)
        self.which.setMinimumWidth(1)
        self.table.setFrameShape(TableView.Shape.NoFrame)
        self.setLayout(column(self.which, self.hint, (self.table, 1)))
        self.listing = Channel(session.background, session.failed.emit)
        self._played: tuple[list[range], list[Row]] = [], []
        self._shown: tuple[object, ...] = ()
        session.opened.connect(self._list_anew)

    def showEvent(self, event: QShowEvent) -> None:
        self._list_anew()

    def _list_anew(self) -> None:
        self.listing.cancel()  # It may be reading a recording that is about to close.
        if (recording := self.session.recording) is not None and self.isVisible():
            self._played = [], []
            self.listing.start(lambda _: _listed(recording), self._arrived, self.refresh)
            self.refresh()

    def select(self, name: str) -> None:
        self.which.setCurrentText(name)
        self.refresh()

    def refresh(self) -> None:
        found, domain = self.session.auditing.found, self.session.domain
        offered = selections(found) if found else {}
        is_first_news = found and self.which.count() == 1
        fill(self.which, [*offered, PLAYED])
        if is_first_news:
            self.which.setCurrentIndex(0)
        name, against = self.which.currentText(), None
        rows: Sequence[Row] = self._played[1]
        if found and name in offered:
            rows, against = found.rows, found.against
        subject = name, rows, against
        if domain and not (name in self._shown[:1] and _same(subject[1:], self._shown[1:])):
            self._shown = subject
            if (seeds := offered.get(name)) is not None:
                listed = set(seeds)
                rows = [episode for episode in rows if episode.seed in listed]
            if name != PLAYED:
                rows = sorted(rows, key=lambda episode: not episode.failure)
            shown = columns(domain, against)
            filled = (one for one in shown if any(one.value(row) is not None for row in rows))
            self.table.show_rows(rows, [*map(_field, filled)])
        failed = name != PLAYED and any(episode.failure for episode in self.model.rows[:1])
        count = f"{counted(len(self.model.rows), 'episode')}{', failures first' * failed}."
        listing = name == PLAYED and self.listing.busy
        self.hint.setText("Listing…" if listing else f"{count} Click one to open it.")

    def _arrived(self, played: tuple[list[range], list[Row]]) -> None:
        self._played = played
        self.refresh()

    def _open(self, place: int) -> None:
        if self.which.currentText() == PLAYED:
            self.wanted.emit(None, self._played[0][place])
        else:
            self.wanted.emit(self.model.rows[place].seed, None)


def _field(shown: Column) -> Field:
    def is_bad(episode: Row) -> bool:
        return bool(episode.failure) and shown.title == "Outcome"

    return Field(shown.title, shown.meaning, shown.text, shown.value, shown.numeric, is_bad)


def _same(these: Sequence[object], those: Sequence[object]) -> bool:
    return all(one is other for one, other in zip(these, those, strict=True))


def _listed(recording: Recording) -> Iterator[tuple[list[range], list[Row]] | None]:
    with recording.holding(recording.first):
        episodes, rows = recording.episodes(), []
        for episode in episodes:
            rows.append(episode_row(recording, episode))
            yield None if len(rows) % 1000 else (episodes, rows.copy())
        yield episodes, rows
