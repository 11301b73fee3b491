"""A sortable table of any rows, worked by mouse or keys."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QEvent, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QTableView

from butfor.gui.drawing import theme
from butfor.gui.widgets import tooltip

_ROLE, _KEY, _ALIGN = Qt.ItemDataRole, Qt.Key, Qt.AlignmentFlag
_OWN_KEYS = _KEY.Key_Home, _KEY.Key_End, _KEY.Key_PageUp, _KEY.Key_PageDown
_SAMPLED_ROWS = 200


class Field(NamedTuple):
    """A column. Its functions take a row, so only the cells in sight are ever worded."""

    title: str
    meaning: str
    text: Callable[[Any], str]
    value: Callable[[Any], Any]
    """What it is sorted by. None comes last either way."""
    numeric: bool
    is_bad: Callable[[Any], object]


class Rows(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[Any] = ()
        self.columns: Sequence[Field] = ()
        self.order: list[int] = []
        self._sorted_by, self._descending = -1, False

    def show(self, rows: Sequence[Any], columns: Sequence[Field]) -> None:
        self.beginResetModel()
        self.rows, self.columns, self.order = rows, columns, list(range(len(rows)))
        if 0 <= self._sorted_by < len(columns):
            values = list(map(columns[self._sorted_by].value, rows))
            filled = [place for place in self.order if values[place] is not None]
            filled.sort(key=values.__getitem__, reverse=self._descending)
            self.order = filled + [place for place in self.order if values[place] is None]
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
        field = self.columns[section]
        if role == _ROLE.ToolTipRole and field.meaning:
            return tooltip(field.meaning)
        if role == _ROLE.TextAlignmentRole:
            return _aligned(field)
        return field.title if role == _ROLE.DisplayRole else None

    def data(self, index: Any, role: int = 0) -> Any:
        row, field = self.rows[self.order[index.row()]], self.columns[index.column()]
        if role == _ROLE.DisplayRole:
            return field.text(row)
        if role == _ROLE.ToolTipRole and not field.numeric and field.text(row):
            return tooltip(field.text(row))
        if role == _ROLE.TextAlignmentRole:
            return _aligned(field)
        if role == _ROLE.ForegroundRole and field.is_bad(row):
            return QColor(theme.current().danger)
        return None


def _aligned(field: Field) -> Qt.AlignmentFlag:
    return (_ALIGN.AlignRight if field.numeric else _ALIGN.AlignLeft) | _ALIGN.AlignVCenter


class TableView(QTableView):
    chosen = Signal(int)
    """The place, before sorting, of a row that was clicked or entered."""

    def __init__(self) -> None:
        super().__init__(wordWrap=False, showGrid=False)
        self.rows = Rows()
        self.setModel(self.rows)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setStyleSheet("QTableView::item, QHeaderView::section { padding: 0 8px }")
        self.setTabKeyNavigation(False)
        self.setAlternatingRowColors(True)
        self.verticalHeader().hide()
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.horizontalHeader().setHighlightSections(False)
        self.setSortingEnabled(True)
        self.clicked.connect(self._choose)

    def show_rows(self, rows: Sequence[Any], columns: Sequence[Field]) -> None:
        """The user keeps their place while rows arrive."""
        top, current = self.verticalScrollBar().value(), self.currentIndex().row()
        self.rows.show(rows, columns)
        metrics = self.fontMetrics()
        for place, field in enumerate(columns):
            texts = set(map(field.text, rows[:_SAMPLED_ROWS]))
            cells = (metrics.horizontalAdvance(text) + 24 for text in texts)
            widest = max([metrics.horizontalAdvance(field.title) + 28, *cells])
            self.setColumnWidth(place, min(widest, 28 * metrics.height()))
        self.horizontalHeader().setStretchLastSection(bool(columns) and not columns[-1].numeric)
        self.verticalHeader().setDefaultSectionSize(metrics.height() + 8)
        if 0 <= current < len(rows):
            self.selectRow(current)
        self.verticalScrollBar().setValue(top)

    def event(self, event: QEvent) -> bool:
        """Keep the keys that move through a table, which the window would use for steps."""
        overrides = event.type() == QEvent.Type.ShortcutOverride
        if overrides and isinstance(event, QKeyEvent) and event.key() in _OWN_KEYS:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        ends: dict[int, int] = {_KEY.Key_Home: 0, _KEY.Key_End: self.rows.rowCount() - 1}
        if event.key() in (_KEY.Key_Return, _KEY.Key_Enter):
            self._choose()
        elif event.key() in ends:
            self.selectRow(ends[event.key()])
        else:
            super().keyPressEvent(event)

    def _choose(self) -> None:
        if (at := self.currentIndex().row()) >= 0:
            self.chosen.emit(self.rows.order[at])
