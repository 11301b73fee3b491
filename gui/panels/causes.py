"""The causes, ranked, with every method's score and interval side by side."""

from typing import Any

import numpy as np
from PySide6.QtCore import (
    QAbstractTableModel,
    QEvent,
    QModelIndex,
    QPersistentModelIndex,
    QRectF,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QResizeEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QHeaderView,
    QSizePolicy,
    QStackedLayout,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from butfor.core.arrays import Array
from butfor.core.attribution import METHODS
from butfor.core.attribution.wording import METHOD_NAMES, METHOD_WORDS, bar_places
from butfor.core.present.answers import Answer, Cause
from butfor.core.present.ranking import scale_in_words
from butfor.gui.drawing import theme
from butfor.gui.drawing.bars import draw_bar
from butfor.gui.drawing.seen import thumbnails
from butfor.gui.state.session import Session
from butfor.gui.widgets import (
    FAINT,
    Label,
    Panel,
    button,
    card,
    column,
    named,
    row,
    tooltip,
    waiting_words,
)

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
_ROOT = QModelIndex()
_FEW_CAUSES = 8
"""Of more than this, those with no effect are listed only with all the scores."""
WHY_NOT = "why not"
_COLUMNS = ("", *METHODS, WHY_NOT)


class CauseTable(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.answer: Answer | None = None
        self.bars: dict[str, Array] = {}
        self.thumbnails: dict[str, QImage] = {}
        self._count = 0

    def show(self, answer: Answer | None, count: int) -> None:
        """List its first `count` causes."""
        if resized := count != self._count:
            self.beginResetModel()
        self._count = count
        self.answer, self.thumbnails = answer, thumbnails(answer, nameless=False)
        if answer:
            scores, interval = answer.result.scores, answer.result.interval
            self.bars = {method: bar_places(scores[method], *interval(method)) for method in scores}
            standing = answer.standing
            self.bars[WHY_NOT] = bar_places(standing.scores, standing.low, standing.high)
        if resized:
            self.endResetModel()
        self.dataChanged.emit(self.index(0, 0), self.index(self.rowCount() - 1, len(METHODS) + 1))
        self.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, len(METHODS) + 1)

    @property
    def ranked_by(self) -> str | None:
        if self.answer is None:
            return None
        return self.answer.method if self.answer.rival is None else WHY_NOT

    def cause(self, index: Index) -> Cause:
        assert self.answer is not None
        return self.answer.ranked[index.row()]

    def rowCount(self, parent: Index = _ROOT) -> int:
        return self._count

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(_COLUMNS)

    def headerData(self, section: int, way: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        method = _COLUMNS[section] if way == Qt.Orientation.Horizontal else None
        if method is None:
            return None
        if method == WHY_NOT and role in (Role.DisplayRole, Role.ToolTipRole):
            answer = self.answer
            if answer is None or answer.rival is None:
                return None
            rival = answer.domain.action_name(answer.rival)
            tip = tooltip(f"How often changing this makes the agent choose {rival} instead.")
            return f"Why not\n{rival}?" if role == Role.DisplayRole else tip
        if role == Role.DisplayRole:
            return METHOD_NAMES.get(method, "Cause").replace("-", "\n")
        if role == Role.ToolTipRole:
            tied = "Ranked by the method in bold. Those that share a place cannot be told apart."
            return f"{METHOD_WORDS[method].meaning} Click to rank by it." if method else tied
        if role == Role.FontRole and method == self.ranked_by:
            font = QFont()
            font.setBold(True)
            return font
        return None

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        answer = self.answer
        if answer is None or role not in (Role.DisplayRole, Role.ToolTipRole):
            return None
        cause, method = self.cause(index), _COLUMNS[index.column()]
        if index.column() == 0:
            text = f"{answer.ranks[cause.player]} {cause.name}"
            return text if role == Role.DisplayRole else tooltip(cause.words)
        if method == WHY_NOT:
            return answer.strength_with_margin(cause)
        if method not in answer.result.scores:
            return "–" if role == Role.DisplayRole else "Not computed for this question."
        score = answer.score(cause.player, method)
        if role == Role.ToolTipRole:
            return tooltip(f"{cause.name}: {score.in_words()}")
        return score.short()


class _Bars(QStyledItemDelegate):
    def __init__(self, table: CauseTable) -> None:
        super().__init__(table)
        self.table, self.highlight = table, ""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        answer, colours = self.table.answer, theme.current()
        if answer is None:
            return
        cause, method = self.table.cause(index), _COLUMNS[index.column()]
        colour, cell = theme.cause_colour(cause.colour), QRectF(option.rect)
        alone = cell.width() > 7 * option.fontMetrics.height()
        if cause.is_lit(self.highlight):
            painter.fillRect(cell, theme.tint(colour, 0.22))
        elif method == self.table.ranked_by and not alone:
            painter.fillRect(cell, theme.tint(colours.accent, 0.08))
        cell.adjust(5, 1, -5, -1)
        text, flags = index.data(), Qt.AlignmentFlag.AlignVCenter
        if index.column() == 0:
            rank, text = answer.ranks[cause.player], cause.name
            badge = QRectF(cell.left(), cell.top() + 3, 1.3 * cell.height(), cell.height() - 6)
            painter.fillRect(badge, theme.tint(colour, 1 if cause in answer.leading else 0.3))
            painter.setPen(QColor("black" if cause in answer.leading else colours.faint))
            painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, rank)
            cell.adjust(badge.width() + 3, 0, 0, 0)
            side = cell.height() - 2 if self.table.thumbnails else 0
            if thumbnail := self.table.thumbnails.get(cause.name):
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.drawImage(QRectF(cell.left(), cell.top() + 1, side, side), thumbnail)
            cell.adjust(side + 5, 0, 0, 0)
            text = option.fontMetrics.elidedText(
                text, Qt.TextElideMode.ElideRight, int(cell.width())
            )
        elif method in self.table.bars:
            track = QRectF(cell.left(), cell.bottom() - 9, cell.width(), 8)
            flags = Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignRight
            if alone:  # There is room for the number beside its bar.
                figure = option.fontMetrics.horizontalAdvance(
                    "0" * (11 if method == WHY_NOT else 7)
                )
                track = cell.adjusted(0, 3, -figure, -3)
                flags = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight
            draw_bar(painter, track, self.table.bars[method][cause.player], colour, colours)
        painter.setPen(QColor(colours.text if cause in answer.leading else colours.faint))
        painter.drawText(cell, flags, text)


class CausesPanel(Panel):
    cause_chosen = Signal(str)
    grouping_chosen = Signal(bool)
    details_wanted = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Causes")
        self.model = CauseTable()
        self.table = table = named(QTableView(showGrid=False), "Causes by method")
        table.setModel(self.model)
        self._bars = _Bars(self.model)
        table.setItemDelegate(self._bars)
        table.setFrameShape(QTableView.Shape.NoFrame)
        table.setMouseTracking(True)
        table.setTabKeyNavigation(False)
        table.setSelectionMode(QTableView.SelectionMode.NoSelection)
        table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        table.verticalHeader().hide()
        table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        table.horizontalHeader().sectionClicked.connect(self._header_clicked)
        table.entered.connect(lambda index: session.set_highlight(self.model.cause(index).name))
        table.pressed.connect(lambda index: self.cause_chosen.emit(self.model.cause(index).name))
        self.grouped = QCheckBox()
        self.grouped.setToolTip("Treat each thing as one cause, not each of its numbers (G)")
        self.grouped.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.grouped.clicked.connect(self.grouping_chosen)
        self.legend = Label(role=FAINT, wrap=False)
        self.scale = Label(role=FAINT, scale=0.9)
        self.waiting = Label(role=FAINT)
        self.waiting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.pages = QStackedLayout()
        self.pages.addWidget(self.waiting)
        self.pages.addWidget(table)
        self.detailed = False
        tip = "Show all four scores, and how each cause changes the action (D)"
        self.more = button("All scores", tip, self.details_wanted.emit)
        self.more.setCheckable(True)
        title = Label("Causes", bold=True, wrap=False, tip="What made the agent act so, best first")
        self.legend.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        head = row(title, (self.legend, 1), self.grouped, self.more)
        card(self).setLayout(column(head, (self.pages, 1), self.scale, margin=8))
        session.highlighted.connect(self._light)

    def _light(self) -> None:
        self._bars.highlight = self.session.highlight
        self.table.viewport().update()

    def refresh(self) -> None:
        session, answer, domain = self.session, self.session.answer, self.session.domain
        count, idle = len(answer.order) if answer else 0, 0
        if answer and not self.detailed and count > _FEW_CAUSES:
            idle = int(np.sum(answer.strengths[answer.order[3:]] == 0))
        if (answer, count - idle) != (self.model.answer, self.model.rowCount()):
            self.model.show(answer, count - idle)
        shown = answer is not None and not answer.result.constant
        self.pages.setCurrentIndex(shown)
        self.waiting.setText(answer.headline if answer else waiting_words(session, "the causes"))
        method = "why not" if self.model.ranked_by == WHY_NOT else ""
        method = method or (METHOD_NAMES[answer.method] if answer else "")
        doubt = "exact" if answer and answer.result.exact else "95% intervals"
        self.legend.setText("" if not answer else doubt if self.detailed else f"{method}, {doubt}")
        scale = scale_in_words(answer) if answer and shown else ""
        self.scale.say(scale + f" {idle:,} more showed no effect." * bool(scale and idle))
        self.more.setChecked(self.detailed)
        self.grouped.setVisible(bool(domain and domain.groups))
        self.grouped.setText(f"By {domain.group_word}" if domain else "")
        self.grouped.setChecked(
            (answer.explanation if answer else session.explaining).question.grouped
        )
        self._show_columns(answer)

    def _show_columns(self, answer: Answer | None) -> None:
        """One ranking, unless all scores are wanted. A "why not" takes the room of three."""
        metrics, ranked_by, table = self.fontMetrics(), self.model.ranked_by, self.table
        wanted = {ranked_by}
        if self.detailed:
            wanted = {WHY_NOT, answer.method} if answer and ranked_by == WHY_NOT else {*METHODS}
        table.verticalHeader().setDefaultSectionSize(metrics.height() + 10)
        table.horizontalHeader().setVisible(self.detailed)
        modes, width = QHeaderView.ResizeMode, metrics.horizontalAdvance("Importance") + 16
        table.horizontalHeader().setSectionResizeMode(
            0, modes.Stretch if self.detailed else modes.Fixed
        )
        if answer and not self.detailed:  # In jumps, so that the bars stay still.
            widest = max(metrics.horizontalAdvance(cause.name) for cause in answer.ranked[:20])
            table.setColumnWidth(0, min(width * (2 + widest // width), table.width() // 2))
        for section, method in enumerate(_COLUMNS[1:], 1):
            table.setColumnHidden(section, method not in wanted)
            mode = modes.Fixed if self.detailed else modes.Stretch
            table.horizontalHeader().setSectionResizeMode(section, mode)
            if self.detailed:
                table.setColumnWidth(section, width * (2 if method == WHY_NOT else 1))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show_columns(self.model.answer)

    def leaveEvent(self, event: QEvent) -> None:
        self.session.set_highlight("")

    def _header_clicked(self, section: int) -> None:
        if _COLUMNS[section] in METHODS:
            self.session.look(method=METHODS[section - 1], rival=None)
