"""The sortable table of episodes: those of the audit, or those of the recording."""

from collections.abc import Iterator, Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QEvent, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QTableView, QWidget

from butfor.core.analysis.audit.findings import Row
from butfor.core.analysis.audit.table import Column, columns, in_order, selections
from butfor.core.present.sentences import counted
from butfor.core.recording.episode_rows import episode_row
from butfor.core.recording.recording import Recording
from butfor.gui.drawing import theme
from butfor.gui.state.session import Session
from butfor.gui.state.workers import Channel
from butfor.gui.widgets import FAINT, Label, choice, column, fill, named, row, tooltip

PLAYED = "Episodes in this recording"
_ROLE, _KEY, _ALIGN = Qt.ItemDataRole, Qt.Key, Qt.AlignmentFlag
_OWN_KEYS = _KEY.Key_Home, _KEY.Key_End, _KEY.Key_PageUp, _KEY.Key_PageDown


class Rows(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[Row] = ()
        self.columns: list[Column] = []
        self.order: list[int] = []
        self._sorted_by, self._descending = -1, False

    def show(self, rows: Sequence[Row], shown: list[Column]) -> None:
        self.beginResetModel()
        self.rows, self.columns, self.order = rows, shown, list(range(len(rows)))
        if 0 <= self._sorted_by < len(shown):
            self.order = in_order(rows, shown[self._sorted_by], self._descending)
        self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._sorted_by, self._descending = column, order == Qt.SortOrder.DescendingOrder
        self.show(self.rows, self.columns)

    def rowCount(self, parent: Any = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation == Qt.Orientation.Vertical:
            return None
        shown = self.columns[section]
        if role == _ROLE.ToolTipRole:
            return tooltip(shown.meaning)
        return shown.title if role == _ROLE.DisplayRole else None

    def data(self, index: Any, role: int = 0) -> Any:
        episode, shown = self.rows[self.order[index.row()]], self.columns[index.column()]
        if role == _ROLE.DisplayRole:
            return shown.text(episode)
        if role == _ROLE.ToolTipRole and not shown.numeric and shown.text(episode):
            return tooltip(shown.text(episode))
        if role == _ROLE.TextAlignmentRole and shown.numeric:
            return _ALIGN.AlignRight | _ALIGN.AlignVCenter
        if role == _ROLE.ForegroundRole and episode.failure and shown.title == "Outcome":
            return QColor(theme.current().danger)
        return None


class Table(QTableView):
    entered_row = Signal()

    def event(self, event: QEvent) -> bool:
        """Keep the keys that move through a table, which the window would use for steps."""
        overrides = event.type() == QEvent.Type.ShortcutOverride
        if overrides and isinstance(event, QKeyEvent) and event.key() in _OWN_KEYS:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        ends: dict[int, int] = {_KEY.Key_Home: 0, _KEY.Key_End: self.model().rowCount() - 1}
        if event.key() in (_KEY.Key_Return, _KEY.Key_Enter):
            self.entered_row.emit()
        elif event.key() in ends:
            self.selectRow(ends[event.key()])
        else:
            super().keyPressEvent(event)


class Episodes(QWidget):
    wanted = Signal(object, object)
    """An episode to open: its seed, or else its steps in the recording."""

    def __init__(self, session: Session) -> None:
        super().__init__(accessibleName="Episodes")
        self.session, self.model = session, Rows()
        self.which = choice("Episodes to list", "Which episodes to list", self.refresh)
        self.hint, self.table = Label(role=FAINT), named(Table(), "Table of episodes")
        table = self.table
        table.setModel(self.model)
        table.setSelectionBehavior(table.SelectionBehavior.SelectRows)
        table.setSelectionMode(table.SelectionMode.SingleSelection)
        table.setWordWrap(False)
        table.setTabKeyNavigation(False)
        table.setAlternatingRowColors(True)
        table.verticalHeader().hide()
        table.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        table.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        table.horizontalHeader().setHighlightSections(False)
        table.horizontalHeader().setStretchLastSection(True)
        table.setSortingEnabled(True)
        table.clicked.connect(self._open)
        table.entered_row.connect(self._open)
        self.which.setMaximumWidth(380)
        self.setLayout(column(row(self.which, (self.hint, 1)), (table, 1), margin=6))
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
            self._show(rows, columns(domain, against))
        count = f"{counted(len(self.model.rows), 'episode')}."
        listing = name == PLAYED and self.listing.busy
        self.hint.setText("Listing…" if listing else f"{count} Click one to open it.")

    def _show(self, rows: Sequence[Row], shown: list[Column]) -> None:
        """Keep the user's place while rows arrive."""
        table, metrics = self.table, self.fontMetrics()
        top, current = table.verticalScrollBar().value(), table.currentIndex().row()
        self.model.show(rows, shown)
        sample = [*rows[:30], *[episode for episode in rows[:500] if episode.failure][:30]]
        for place, one in enumerate(shown):
            cells = [metrics.horizontalAdvance(one.text(episode)) + 14 for episode in sample]
            widest = max([metrics.horizontalAdvance(one.title) + 26, *cells])
            stretches = one is shown[-1]
            table.setColumnWidth(place, min(widest, (6 if stretches else 14) * metrics.height()))
        table.verticalHeader().setDefaultSectionSize(metrics.height() + 8)
        if 0 <= current < len(rows):
            table.selectRow(current)
        table.verticalScrollBar().setValue(top)

    def _arrived(self, played: tuple[list[range], list[Row]]) -> None:
        self._played = played
        self.refresh()

    def _open(self) -> None:
        if (at := self.table.currentIndex().row()) >= 0:
            place = self.model.order[at]
            if self.which.currentText() == PLAYED:
                self.wanted.emit(None, self._played[0][place])
            else:
                self.wanted.emit(self.model.rows[place].seed, None)


def _same(these: Sequence[object], those: Sequence[object]) -> bool:
    return all(one is other for one, other in zip(these, those, strict=True))


def _listed(recording: Recording) -> Iterator[tuple[list[range], list[Row]] | None]:
    with recording.holding(recording.first):
        episodes, rows = recording.episodes(), []
        for episode in episodes:
            rows.append(episode_row(recording, episode))
            yield None if len(rows) % 1000 else (episodes, rows.copy())
        yield episodes, rows
