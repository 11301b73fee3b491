"""Shows any report in the window. A fuller one changes only the widgets that differ."""

import math
import pickle
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from PySide6.QtCore import QPoint, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QShowEvent,
)
from PySide6.QtWidgets import QFrame, QGridLayout, QPushButton, QSizePolicy, QToolButton, QWidget

from butfor.core.present.charts import Chart, Ink
from butfor.core.present.reports import (
    Button,
    Choice,
    Link,
    Part,
    Picture,
    Report,
    Section,
    Table,
    Text,
    number_in,
)
from butfor.gui.drawing import theme
from butfor.gui.panels.table import Field, TableView
from butfor.gui.state.session import Session
from butfor.gui.state.workers import Channel
from butfor.gui.widgets import (
    FAINT,
    WARNING,
    Label,
    button,
    card,
    choice,
    column,
    fill,
    for_the_window,
    primary,
    row,
    scrolling,
    tooltip,
)

_NARROWEST_FIGURE, _WIDEST_FIGURE, _NARROWEST_PICTURE, _WIDEST_PICTURE = 320, 560, 250, 420
_MOST_ROWS = 12
_SMALL_TABLE = 48
"""In letters across. Such a table goes beside the charts."""
_WIDEST_IN_LINES = 82
"""The report's width, in lines' heights. Longer lines are hard to read."""
_Spot = tuple[float, float, Link]
_REACH = 12
"""How many pixels from a point a click may be."""
_STYLES: dict[str, dict[str, Any]] = {
    "lead": {"bold": True, "scale": 1.25},
    "faint": {"role": FAINT},
    "caution": {"role": WARNING},
}


class ReportView(QWidget):
    followed = Signal(object)
    """A `Link`."""
    pressed = Signal(object)
    """A `Button`."""
    option_chosen = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__(accessibleName="Report")
        self.report: Report | None = None
        self.likeliest: Link | Button | None = None
        """The first link, or else the first button. It gets the accent."""
        self.option = self._awaited = ""
        self._parts, page = _Parts(self, 0), QWidget()
        page.setLayout(row(None, (self._parts, 1000), None))
        self.area = scrolling(page)
        self.setLayout(column(self.area))
        self._drawing = Channel(session.background, session.failed.emit)
        self._soon = QTimer(self, singleShot=True, interval=120)
        self._soon.timeout.connect(self._draw)
        session.changed.connect(self.draw_soon)  # the theme may have changed

    @property
    def drawn(self) -> bool:
        """Whether every chart in sight is up to date."""
        return not (self._drawing.busy or self._stale())

    def show_report(self, report: Report | None) -> None:
        self._parts.setMaximumWidth(_WIDEST_IN_LINES * self.fontMetrics().height())
        if report is not self.report:
            self.report = report
            offers = [*_offers(report.sections if report else ())]
            self.likeliest = min(offers, key=lambda one: isinstance(one, Button), default=None)
            self._parts.show_parts(report.sections if report else ())
            QTimer.singleShot(0, self, self._scroll_to_awaited)  # once it has been laid out

    def choose(self, option: str) -> None:
        """In every `Choice` that has it."""
        if option != self.option:
            self.option = option
            for one in self.findChildren(_Choice):
                one.follow_view()

    def await_section(self, title: str) -> None:
        """Scroll to the section whose title begins so, when a later report has it."""
        self._awaited = title

    def _scroll_to_awaited(self) -> None:
        for section in self.findChildren(_Section) if self._awaited else ():
            if section.accessibleName().startswith(self._awaited):
                self._awaited = ""
                self.area.verticalScrollBar().setValue(section.mapTo(self._parts, QPoint()).y())
                return

    def draw_soon(self) -> None:
        if self.isVisible() and not self._soon.isActive():
            self._soon.start()

    def _stale(self) -> list["Figure"]:
        return [one for one in self.findChildren(Figure) if one.isVisible() and one.is_stale]

    def _draw(self) -> None:
        """A worker draws one chart at a time, so that a fuller report never makes it start over."""
        if self._drawing.busy or not (stale := self._stale()):
            return
        figure = stale[0]
        chart, look = figure.chart, figure.look
        figure.drawn_as = look

        def drawn() -> tuple[QImage, list[_Spot]]:
            from butfor.core.present.figures import render_to_click  # It takes a second to load.

            assert chart is not None
            png, spots = render_to_click(chart, *look[1:])
            return QImage.fromData(png), spots

        def arrived(drawing: tuple[QImage, list[_Spot]]) -> None:
            if figure in self.findChildren(Figure):
                figure.show_image(*drawing)

        self._drawing.start(lambda _: (drawn(),), arrived, self._draw)


class _Parts(QWidget):
    def __init__(self, view: ReportView, depth: int) -> None:
        super().__init__()
        self._view, self._depth = view, depth
        self._shown: list[tuple[object, Any]] = []
        self._column = column(None)
        self._column.setSpacing(8)
        self.setLayout(self._column)

    def show_parts(self, parts: Sequence[Part]) -> None:
        runs = list(_runs(parts))
        for place, (kind, run) in enumerate(runs):
            if place < len(self._shown) and self._shown[place][0] != kind:
                _remove(self._shown.pop(place)[1])
                self._add(place, kind, run)
            elif place == len(self._shown):
                self._add(place, kind, run)
            self._shown[place][1].show_parts(run)
        while len(self._shown) > len(runs):
            _remove(self._shown.pop()[1])

    def _add(self, place: int, kind: tuple[Any, ...], run: Sequence[Part]) -> None:
        widget = kind[0](self._view, self._depth, run[0])
        self._shown.insert(place, (kind, widget))
        self._column.insertWidget(place, widget)
        widget.show()


def _runs(parts: Sequence[Part]) -> Iterator[tuple[tuple[Any, ...], list[Part]]]:
    """The parts that share a widget, each with the kind of widget and whatever it cannot change."""

    def kind(part: Part) -> tuple[Any, ...]:
        match part:
            case Text(_, role):
                return _Words, role
            case Section():
                return _Section, part.folded, _has_lead(part)
            case Link() | Button():
                return (_Buttons,)
            case Table(headings, rows) if len(rows) <= _MOST_ROWS:
                letters = sum(max(map(len, one)) + 3 for one in zip(headings, *rows, strict=True))
                return (_Gallery if letters <= _SMALL_TABLE else _Table,)
        return ({Table: _Table, Choice: _Choice}.get(type(part), _Gallery),)

    # Buttons go above the figures that they stand among, where they are seen without scrolling.
    ordered: list[Part] = []
    for _, among in groupby(parts, lambda part: kind(part)[0] in (_Buttons, _Gallery)):
        ordered += sorted(among, key=lambda part: kind(part)[0] is _Gallery)
    for key, run in groupby(ordered, kind):
        alike, shared = list(run), key[0] in (_Buttons, _Gallery)
        yield from [(key, alike)] if shared else ((key, [part]) for part in alike)


def _offers(parts: Sequence[Part]) -> Iterator[Link | Button]:
    for part in parts:
        if isinstance(part, Link | Button):
            yield part
        elif isinstance(part, Section) and not part.folded:
            yield from _offers(part.parts)


def _has_lead(section: Section) -> bool:
    return any(isinstance(part, Text) and part.role == "lead" for part in section.parts)


def _remove(widget: QWidget) -> None:
    """It must keep a parent. Python would otherwise delete it in mid-click, or on any thread."""
    widget.hide()
    widget.setParent(widget.window())
    widget.deleteLater()


class _Words(Label):
    def __init__(self, view: ReportView, depth: int, text: Text) -> None:
        super().__init__(**_STYLES.get(text.role, {}))
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setMinimumWidth(1)  # or a long word would widen the window

    def show_parts(self, texts: Sequence[Text]) -> None:
        self.setText(for_the_window(texts[0].words))


class _Section(QFrame):
    def __init__(self, view: ReportView, depth: int, section: Section) -> None:
        super().__init__()
        self._parts = _Parts(view, depth + 1)
        if not depth:
            card(self)
        self._title = Label(bold=True, scale=1.05 if depth else 1.25)
        if _has_lead(section):
            self._title = Label(role=FAINT, bold=True)
        self._title.setMinimumWidth(1)
        self._opener = QToolButton(autoRaise=True)
        self._opener.setCheckable(True)
        self._opener.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._opener.toggled.connect(self._unfold)
        self._folds = section.folded
        layout = column(self._title, row(self._opener, None), self._parts)
        side, top = (0, 8) if depth else (12, 2 if self._folds else 12)
        layout.setContentsMargins(side, top, side, 0 if depth else top)
        self.setLayout(layout)
        self._opener.setVisible(self._folds)
        self._unfold(not self._folds)

    def show_parts(self, sections: Sequence[Section]) -> None:
        title = for_the_window(sections[0].title)
        self.setAccessibleName(title)
        self._title.say("" if self._folds else title)
        self._opener.setText(title.replace("&", "&&"))
        self._parts.show_parts(sections[0].parts)

    def _unfold(self, shown: bool) -> None:
        self._opener.setArrowType(Qt.ArrowType.DownArrow if shown else Qt.ArrowType.RightArrow)
        self._parts.setVisible(shown)


class _Choice(QWidget):
    def __init__(self, view: ReportView, depth: int, offered: Choice) -> None:
        super().__init__()
        self._view, self._options = view, tuple[Section, ...]()
        self._label, self._parts = Label(role=FAINT, wrap=False), _Parts(view, depth)
        self._which = choice(offered.label, "", self._chosen)
        self.setLayout(column(row(self._label, self._which, None), self._parts))

    def show_parts(self, choices: Sequence[Choice]) -> None:
        self._options = choices[0].options
        self._label.setText(choices[0].label)
        fill(self._which, [option.title for option in self._options])
        self.follow_view()

    def follow_view(self) -> None:
        self._which.setCurrentText(self._view.option)
        self._parts.show_parts(
            self._options[self._which.currentIndex()].parts if self._options else ()
        )

    def _chosen(self) -> None:
        self._view.choose(self._which.currentText())
        self._view.option_chosen.emit(self._view.option)


class _Buttons(QWidget):
    def __init__(self, view: ReportView, depth: int, first: Part) -> None:
        super().__init__()
        self._view, self._grid = view, QGridLayout()
        self._parts: Sequence[Link | Button] = ()
        self._buttons: list[QPushButton] = []
        self.setLayout(row(self._grid, None))

    def show_parts(self, parts: Sequence[Link | Button]) -> None:
        self._parts = parts
        while len(self._buttons) > len(parts):
            _remove(self._buttons.pop())
        across = max(1, min(6, 90 // max(len(part.label) + 4 for part in parts)))
        for place, part in enumerate(parts):
            if place == len(self._buttons):
                self._buttons.append(button("", "", lambda place=place: self._press(place)))  # type: ignore[misc]
            made = self._buttons[place]
            self._grid.addWidget(made, *divmod(place, across))
            made.setText(part.label.replace("&", "&&") + " →" * isinstance(part, Link))
            primary(made, part is self._view.likeliest)
            made.setToolTip(part.tip if isinstance(part, Button) else "Open it in the window")
            made.setEnabled(isinstance(part, Link) or part.enabled)

    def _press(self, place: int) -> None:
        part = self._parts[place]
        (self._view.followed if isinstance(part, Link) else self._view.pressed).emit(part)


class _Table(TableView):
    def __init__(self, view: ReportView, depth: int, table: Table) -> None:
        super().__init__()
        self._view, self._table = view, Table((), ())
        self.setAccessibleName(", ".join(table.headings))
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.chosen.connect(self._open)

    def show_parts(self, tables: Sequence[Table]) -> None:
        if (table := tables[0]) == self._table:
            return
        self._table, failed = table, set(table.failed)

        def field(at: int, numeric: bool) -> Field:
            def text(place: int) -> str:
                return table.rows[place][at]

            def value(place: int) -> Any:
                return number_in(text(place)) if numeric else text(place) or None

            meaning = "".join(table.meanings[at : at + 1])
            return Field(table.headings[at], meaning, text, value, numeric, failed.__contains__)

        self.show_rows(range(len(table.rows)), [field(*one) for one in enumerate(table.numeric())])
        opens = Qt.CursorShape.PointingHandCursor if table.links else Qt.CursorShape.ArrowCursor
        self.viewport().setCursor(opens)
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        header = self.horizontalHeader()
        rows = min(len(self._table.rows), _MOST_ROWS) * self.verticalHeader().defaultSectionSize()
        bar = self.horizontalScrollBar().sizeHint().height() * (header.length() > self.width())
        self.setFixedHeight(header.sizeHint().height() + rows + bar + 2 * self.frameWidth())

    def _open(self, place: int) -> None:
        if place < len(self._table.links) and (link := self._table.links[place]):
            self._view.followed.emit(link)


class _Gallery(QWidget):
    """Charts and pictures, side by side as far as they fit."""

    def __init__(self, view: ReportView, depth: int, first: Part) -> None:
        super().__init__()
        self._view, self._grid = view, QGridLayout(self)
        self._figures: list[Figure | _Table] = []
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(12)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def show_parts(self, parts: Sequence[Any]) -> None:
        kinds = [_Table if isinstance(part, Table) else Figure for part in parts]
        while [type(one) for one in self._figures] != kinds[: len(self._figures)]:
            _remove(self._figures.pop())
        for place, (kind, part) in enumerate(zip(kinds, parts, strict=True)):
            if place == len(self._figures):
                self._figures.append(kind(self._view, 0, part))
                self._figures[-1].setParent(self)
            self._figures[place].show_parts([part])
        self._arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._arrange()

    def _arrange(self) -> None:
        pictures = all(isinstance(one, Figure) and not one.chart for one in self._figures[:2])
        least = _NARROWEST_PICTURE if pictures else _NARROWEST_FIGURE
        across = max(1, min(len(self._figures), self.width() // least))
        width = min(_WIDEST_FIGURE, (self.width() + 12) // across - 12)
        for place, figure in enumerate(self._figures):
            most = _WIDEST_PICTURE if isinstance(figure, Figure) and not figure.chart else width
            figure.setFixedWidth(max(min(width, most), _NARROWEST_FIGURE // 2))
            self._grid.addWidget(figure, *divmod(place, across), Qt.AlignmentFlag.AlignTop)
            figure.show()
        for place in range(max(self._grid.columnCount(), across + 1)):
            self._grid.setColumnStretch(place, int(place == across))


class Figure(QWidget):
    """A chart or a picture. The old image stays until a worker has drawn the new one."""

    def __init__(self, view: ReportView, depth: int, first: Part) -> None:
        super().__init__()
        self.chart: Chart | None = None
        self.image, self._view, self._content = QImage(), view, b""
        self.spots: Sequence[_Spot] = ()
        self.drawn_as: object = None
        """The `look` that was last asked of the worker."""
        self._space, self._caption = QWidget(), Label(role=FAINT)
        self.setLayout(column(self._space, self._caption))
        self._space.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setMouseTracking(True)

    @property
    def look(self) -> tuple[bytes, Ink, int, float]:
        return self._content, Ink.of(theme.current()), self.width(), self.devicePixelRatioF()

    @property
    def is_stale(self) -> bool:
        return self.chart is not None and self.look != self.drawn_as

    def show_parts(self, parts: Sequence[Chart | Picture]) -> None:
        part = parts[0]
        self.chart = None if isinstance(part, Picture) else part
        self.setAccessibleName(part.caption if isinstance(part, Picture) else part.title)
        self._caption.say(part.caption if isinstance(part, Picture) else "")
        # An analysis makes its charts anew each time, so they are compared by what they hold.
        content = part.webp if isinstance(part, Picture) else pickle.dumps(part)
        if content != self._content and isinstance(part, Picture):
            self.show_image(QImage.fromData(content))
        self._content = content
        self._fit()

    def show_image(self, image: QImage, spots: Sequence[_Spot] = ()) -> None:
        self.image, self.spots = image, spots
        self._fit()
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        shape = self.image.height() / self.image.width() if self.image.width() else 0.55
        self._space.setFixedHeight(round(self.width() * shape))
        self._view.draw_soon()

    def _link_at(self, point: QPointF) -> Link | None:
        def distance(spot: _Spot) -> float:
            size = self._space.size()
            return math.hypot(
                spot[0] * size.width() - point.x(), spot[1] * size.height() - point.y()
            )

        nearest = min(self.spots, key=distance, default=None)
        return nearest[2] if nearest and distance(nearest) <= _REACH else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        link, shape = self._link_at(event.position()), Qt.CursorShape
        self.setCursor(shape.PointingHandCursor if link else shape.ArrowCursor)
        self.setToolTip(tooltip(link.label) if link and link.label else "")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if link := self._link_at(event.position()):
            self._view.followed.emit(link)

    def showEvent(self, event: QShowEvent) -> None:
        self._view.draw_soon()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(QRectF(self._space.geometry()), self.image)
