"""The episode over time: its key moments, notes, actions and rewards, and its other signals."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QSlider

from butfor.core.present.signals import FEW_FEATURES, Signal, number_text
from butfor.core.recording.recorded_blame import Marks
from butfor.core.recording.recording import Recording
from butfor.core.steps import FAILURES, KEY_MOMENTS, Moment
from butfor.gui.drawing import theme
from butfor.gui.drawing.signals import ACTION_STRIP, REWARD_STRIP, Traces, other_pen
from butfor.gui.panels.columns import Span
from butfor.gui.panels.signals import PathView, SignalColumns, SignalList
from butfor.gui.state.session import Session
from butfor.gui.state.workers import Channel
from butfor.gui.widgets import (
    FAINT,
    Label,
    Legend,
    Panel,
    button,
    card,
    column,
    named,
    row,
    text_box,
    use_small_font,
)

CENTRED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip
MARKS = {
    FAILURES: ("✖", "failure"),
    Moment.HIGH_STAKES: ("▲", "high stakes"),
    Moment.CLOSE_CALL: ("◆", "narrow choice"),
}
_FIRST_COLUMNS, _FEWEST_STEPS = 20, 6
_IMPORT_MILLISECONDS = 500
_BY_THE_AXIS = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def key_moment(
    recording: Recording, cursor: int, direction: int, blamed: Mapping[int, Marks]
) -> int | None:
    """The nearest key moment, last chance or note before or after the cursor."""
    marked = np.flatnonzero(recording.summary["moments"] & int(KEY_MOMENTS)) + recording.first
    chances = [at + step for at, marks in blamed.items() for step in blame_flags(marks)]
    marked = np.r_[marked, chances, [note.first for note in recording.notes.values()]]
    onward = marked[(marked - cursor) * direction > 0]
    return int(onward[abs(onward - cursor).argmin()]) if len(onward) else None


def blame_flags(marks: Marks) -> dict[int, tuple[str, str]]:
    """The steps that a blame names, each with its mark and its words."""
    flags = {marks.began: ("▼", "trouble began"), marks.last_chance: ("⚑", "last chance")}
    return {step: flag for step, flag in flags.items() if step is not None}


def _stuck(marks: Marks) -> str:
    assert marks.loop is not None
    return f"{'stalled' if marks.loop.stall else 'in a loop'} from step {marks.loop.start}"


def _colour_of(moment: Moment) -> QColor:
    return QColor(theme.current().danger if moment == FAILURES else theme.current().warning)


class Strip(SignalColumns):
    """What is always in sight: the steps' numbers, their marks, the action and the reward."""

    def __init__(self, span: Span) -> None:
        super().__init__(span, "Key moments, actions and rewards of this episode")
        self.recording: Recording | None = None
        self.blamed: Mapping[int, Marks] = {}
        self.only_marks = False
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        return QSize(300, round(max([self._top, *(box.bottom() for _, box in self.rows())])))

    @property
    def _top(self) -> int:
        return round(2 * self._line)

    @property
    def _line(self) -> int:
        return self.fontMetrics().height()

    def rows(self) -> list[tuple[Signal, QRectF]]:
        if self.only_marks:
            return []
        traces, line = self.traces, self._line
        bands = len(traces.others) + 1 if traces else 1
        lines = 2.2 if traces and traces.domain.action_range else 0.6 + bands
        action = QRectF(0, self._top, self.width(), round(lines * line))
        reward = QRectF(0, action.bottom(), self.width(), round(2.2 * line))
        return [(ACTION_STRIP, action), (REWARD_STRIP, reward)]

    def tip_at(self, number: int, y: float) -> str:
        recording = self.recording
        assert recording is not None
        step = recording.step(number)
        lines = [
            f"Seed {step.seed}, step {step.index}: {recording.domain.action_name(step.action)}"
        ]
        lines += [f"Reward {number_text(step.reward)}"]
        lines += [f"  {name}: {number_text(paid)}" for name, paid in step.terms.items() if paid]
        lines += [step.ending.text if step.ending else step.failure]
        lines += [
            words.capitalize() for moment, (_, words) in MARKS.items() if moment & step.moments
        ]
        for first, marks in self.blamed.items():
            lines += ["The trouble began"] * (marks.began == number - first)
            lines += ["Last chance"] * (marks.last_chance == number - first)
            if marks.loop and marks.loop.start <= number - first < marks.steps:
                lines.append(_stuck(marks).capitalize())
        lines += [note.caption or "Bookmark" for note in recording.notes_at(number)]
        return "\n".join(filter(None, lines))

    def moments(self) -> dict[Moment, list[int]]:
        """The numbers of the marked steps in view. Marks that would overlap are left out."""
        episode, numbers, found = self.span.episode, self.numbers, {}
        if (recording := self.recording) is None:
            return {}
        start, stop = max(numbers.start, episode.start), min(numbers.stop, episode.stop)
        moments = recording.summary["moments"][start - recording.first : stop - recording.first]
        marked = np.flatnonzero(moments & int(KEY_MOMENTS))
        slots = marked // max(1, round(0.7 * self._line / self.pitch))
        free = np.ones(len(marked) and slots[-1] + 1, bool)
        for moment in MARKS:
            wanted = (moments[marked] & int(moment) > 0) & free[slots]
            taken, firsts = np.unique(slots[wanted], return_index=True)
            if len(taken):
                found[moment], free[taken] = (start + marked[wanted][firsts]).tolist(), False
        return found

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.recording is None or self.traces is None:
            return
        with QPainter(self) as painter:
            use_small_font(painter)
            strips = self.paint_strips(painter, self.traces)
            strips.ruler(0)
            words = "step" if strips.pointed_at is None else f"values at step {strips.pointed_at:,}"
            painter.setPen(QColor(theme.current().faint))
            painter.drawText(QRectF(0, 0, self.gutter - 14, strips.line), _BY_THE_AXIS, words)
            painter.translate(0, strips.line)
            height = self._top - strips.line
            for moment, numbers in self.moments().items():
                painter.setPen(_colour_of(moment))
                self._draw_marks(painter, numbers, height, *MARKS[moment])
            self._draw_blame(painter, height)
            self._draw_notes(painter, self.recording, height)

    def _draw_marks(
        self, painter: QPainter, numbers: list[int], height: float, mark: str, words: str
    ) -> None:
        """With their words, if a column has room for them."""
        text, pitch, origin = f"{mark} {words}", self.pitch, self.left_of(0)
        text = text if painter.fontMetrics().horizontalAdvance(text) < pitch else mark
        for number in numbers:
            painter.drawText(QRectF(origin + number * pitch, 0, pitch, height), CENTRED, text)

    def _draw_blame(self, painter: QPainter, height: float) -> None:
        colours, in_view = theme.current(), self.numbers
        for first, marks in self.blamed.items():
            start = max(first + marks.loop.start, in_view.start) if marks.loop else in_view.stop
            stop = min(first + marks.steps - 1, in_view.stop, self.span.episode.stop)
            if start < stop:
                band = QRectF(self.left_of(start), 0, (stop - start) * self.pitch, height)
                painter.fillRect(band, QColor(colours.surface))
                painter.fillRect(band, theme.tint(colours.warning, 0.25))
                painter.setPen(QColor(colours.text))
                painter.drawText(band, Qt.AlignmentFlag.AlignCenter, _stuck(marks))
            for step, (mark, words) in blame_flags(marks).items():
                if first + step in in_view:
                    width = max(self.pitch - 1, height)
                    flag = QRectF(self.left_of(first + step + 0.5) - width / 2, 0, width, height)
                    painter.fillRect(flag, QColor(colours.danger))
                    painter.setPen(QColor(colours.surface))
                    self._draw_marks(painter, [first + step], height, mark, words)

    def _draw_notes(self, painter: QPainter, recording: Recording, height: float) -> None:
        accent = QColor(theme.current().accent)
        painter.setPen(accent)
        for note in recording.notes.values():
            first = max(note.first, self.numbers.start)
            stop = min(note.last + 1, self.numbers.stop, self.span.episode.stop)
            if first < stop:
                left = self.left_of(first)
                painter.fillRect(QRectF(left, height - 2, self.left_of(stop) - left - 1, 3), accent)
                painter.drawText(
                    QRectF(left, 0, 10, height), CENTRED, "★" if note.bookmark else "✎"
                )


class Timeline(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Timeline")
        self.span = span = Span(self)
        self.strip, self.signals, self.path = Strip(span), SignalList(span), PathView()
        self.slider = named(QSlider(Qt.Orientation.Horizontal), "Step in everything played")
        self.slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.slider.setToolTip(
            "Every episode played. The arrow keys step; [ and ] find key moments."
        )
        self.position, self.legend = Label(bold=True, wrap=False), Legend("What the marks mean")
        self.legend.setToolTip(
            "High stakes are the 5% of decisions with the most to lose, and narrow choices the 5% "
            "in which the best action led the next by least"
        )
        self.search = text_box("Search signals", "Search", "List only signals with these words")
        self.search.setClearButtonEnabled(True)
        self.search.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.unzoom = button("Whole episode", "Zoom out. The mouse wheel zooms too", span.zoom_out)
        self._all = Label("all episodes", FAINT, scale=0.85, wrap=False)
        controls = self.unzoom, self._all, (self.slider, 2), self.search
        head = row(self.position, (self.legend, 7), *controls)
        self.rows = column()
        """For other charts with the same columns."""
        card(self).setLayout(column(head, self.strip, self.rows, (self.signals, 1), margin=6))
        self.pinned: range | None = None
        self._pinned_at: int | None = None
        self._ranking: list[str] = []
        self._shown: tuple[object, ...] = ()
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.unzoom.hide()
        self.expand(False)

        # Long strips need pyqtgraph, whose import would stall painting, or delay the first step.
        importing = Channel(session.background, session.failed.emit)
        load = partial(importing.call, partial(import_module, "pyqtgraph"), lambda _: None)
        session.opened.connect(lambda: QTimer.singleShot(_IMPORT_MILLISECONDS, self, load))
        seek = session.playback.seek
        self.slider.actionTriggered.connect(lambda: seek(self.slider.sliderPosition()))
        span.sought.connect(seek)
        span.changed.connect(self._span_changed)
        self.path.sought.connect(lambda step: seek(span.cursor + step - self._index()))
        self.search.textChanged.connect(self.refresh)
        self.search.returnPressed.connect(self.setFocus)
        self.signals.pointed.connect(session.set_highlight)
        session.annotated.connect(self.strip.update)
        for signal in (session.highlighted, session.tracing.changed):
            signal.connect(self.refresh_if_shown)
        session.blaming.changed.connect(self.refresh_if_shown)
        for signal in (session.opened, session.renamed):
            signal.connect(self._start_over)
        for strips in (self.strip, self.signals):
            strips.renamed.connect(session.rename)

    def expand(self, expanded: bool) -> None:
        """List every signal, and not only the action and the reward."""
        policy = QSizePolicy.Policy
        self.setSizePolicy(policy.Preferred, policy.Expanding if expanded else policy.Fixed)
        for part in (self.signals, self.search):
            part.setVisible(expanded)
        self.refresh_if_shown()

    def pin(self, numbers: range | None, also_at: int | None = None) -> None:
        """Keep these steps in view while the cursor is among them, or at `also_at`."""
        if (numbers, also_at) != (self.pinned, self._pinned_at):
            self.pinned, self._pinned_at = numbers, also_at
            self.refresh()

    def refresh(self) -> None:
        session, zero = self.session, self.fontMetrics().horizontalAdvance("0")
        recording, step, cursor = session.recording, session.playback.step, session.playback.cursor
        self.position.setMinimumWidth(40 * zero)
        self.search.setFixedWidth(18 * zero)
        traces, blaming = session.traces(), session.blaming
        # Under a frame, blame's grid needs the room, and shows the actions too.
        has_grid = bool(blaming.here and blaming.found and blaming.found.failed)
        self.strip.only_marks = has_grid and self.signals.isHidden()
        if traces and self.strip.only_marks:
            traces = replace(traces, others=())
        self.strip.recording, self.strip.traces, self.signals.traces = recording, traces, traces
        self.strip.renames = self.signals.renames = session.can_rename
        if traces:
            self.strip.setFixedHeight(self.strip.sizeHint().height())
        if recording is None or step is None:
            self.position.setText("Nothing played yet")
            self.span.follow(0, range(0), range(0), None)
            self.path.show_traces(None)
            return
        episode = recording.episode(cursor)
        for part in (self._all, self.slider):  # Within one episode, the strips are the slider.
            part.setVisible(len(recording) > len(episode))
        self.slider.setRange(recording.first, recording.end - 1)
        if not self.slider.isSliderDown():
            self.slider.setValue(cursor)
        rewards = recording.summary["reward"][episode.start - recording.first :]
        earned = number_text(rewards[: cursor - episode.start].sum())
        self.position.setText(f"Seed {step.seed} · step {step.index:,} · return so far {earned}")
        self.strip.blamed = session.blaming.marks(episode)
        is_pinned = self.pinned and (cursor in self.pinned or cursor == self._pinned_at)
        whole = self._whole(recording, episode, traces)
        self.span.follow(cursor, episode, whole, self.pinned if is_pinned else None)
        # A drag or a better answer changes neither of these, and must not wait for their painting.
        drawn = traces and (traces.signals, traces.others), self.strip.blamed, theme.current()
        if (shown := (*drawn, self.signals.isHidden(), has_grid)) != self._shown:
            self._shown = shown
            self._span_changed()
            self.strip.update()
        if not self.signals.isHidden():
            self._list(traces)
        if not self.path.isHidden():
            ending = recording.step(episode[-1]).ending
            self.path.show_traces(traces and replace(traces, ending=ending.text if ending else ""))

    def _index(self) -> int:
        return self.strip.index_of(self.span.cursor)

    def _whole(self, recording: Recording, episode: range, traces: Traces | None) -> range:
        """An episode that is being played gets room in jumps, so that its steps stay still."""
        count = len(episode)
        ended = recording.summary["moments"][episode[-1] - recording.first] & Moment.ENDING
        if self.session.playback.live and episode.stop == recording.end and not ended:
            count = _FIRST_COLUMNS << ((count - 1) // _FIRST_COLUMNS).bit_length()
        for _, other in traces.others if traces else ():
            reach = other.steps.stop - self.strip.index_of(episode.start)
            count = max(count, min(reach, 2 * len(episode) + 100))
        return range(episode.start, episode.start + max(count, _FEWEST_STEPS))

    def _span_changed(self) -> None:
        self.unzoom.setVisible(self.span.numbers != self.span.whole)
        if (traces := self.strip.traces) is None:
            return
        colours = theme.current()
        entries: list[tuple[str, QPen, str]] = [
            ("", other_pen(place, colours), name) for place, (name, _) in enumerate(traces.others)
        ]
        if self.signals.isHidden() and not self.strip.only_marks:  # Or else their strips say.
            terms = traces.signals.of_kind("term")
            entries += [("■", QPen(traces.colour(one, colours)), one.name) for one in terms]
        for moment in self.strip.moments():
            entries.append((MARKS[moment][0], QPen(_colour_of(moment)), MARKS[moment][1]))
        for marks in self.strip.blamed.values():
            entries += [
                (mark, QPen(_colour_of(FAILURES)), words)
                for mark, words in blame_flags(marks).values()
            ]
        if not self.signals.isHidden():
            entries.append(
                ("①", QPen(QColor(colours.text)), "rank as a cause of this step's action")
            )
        self.legend.show_entries(entries)

    def _list(self, traces: Traces | None) -> None:
        """The order stays while estimates wobble, and until another step is explained."""
        listed, words = [], self.search.text().casefold().split()
        if traces:
            leading = {one.name for one in traces.signals.of_kind("feature") if traces.rank(one)}
            final = traces.answer and traces.answer.explanation.finished
            if final or leading - set(self._ranking[: len(leading) + 2]):
                self._ranking = list(traces.causes)
            listed = traces.signals.in_order(
                self._ranking, min(max(3, self.signals.room), FEW_FEATURES)
            )
        found = [s for s in listed if all(w in f"{s.kind} {s.name}".casefold() for w in words)]
        self.search.setPlaceholderText(f"Search {len(listed)} signals")
        waiting = "Reading the episode…" if self.session.tracing.busy else "No other signals."
        self.signals.show_signals(found, "No signal has that name." if listed else waiting)

    def _start_over(self) -> None:
        self.pinned, self._ranking = None, []
        self.path.start_over()
        self.refresh()
