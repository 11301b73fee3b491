"""The middle of the window: the banners, the frame, the panels and the timeline."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QByteArray, QSettings, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QSplitter, QWidget

from butfor.gui.drawing.painter import is_wide
from butfor.gui.panels.answer import AnswerPanel
from butfor.gui.panels.blame import BlamePanel
from butfor.gui.panels.episode import EpisodePanel
from butfor.gui.panels.stage import Stage
from butfor.gui.panels.timeline import Timeline
from butfor.gui.run.view import RunView
from butfor.gui.shell.appearance import Appearance
from butfor.gui.shell.banner import Banner
from butfor.gui.state.session import Session
from butfor.gui.tools.heat_map import HeatMap
from butfor.gui.tools.tabs import Tools
from butfor.gui.widgets import GAP, column, row, splitter

ACROSS, DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
Depth = Literal["run", "episode", "step"]
DEPTHS: tuple[Depth, ...] = "run", "episode", "step"


def _share(two: QSplitter, first: float) -> None:
    two.setSizes([round(10_000 * first), round(10_000 * (1 - first))])


class Workspace(QWidget):
    depth_changed = Signal()

    def __init__(self, window: QWidget, session: Session, settings: QSettings) -> None:
        super().__init__(window)
        self.session, self._settings, self.appearance = session, settings, Appearance(window)
        self.alerts, self.offers, self.progress = map(Banner, ("Errors", "Messages", "Saving"))
        self.waiting, self.cautions = Banner("Waiting"), Banner("Warnings")
        self.stage, self.answer, self.tools = Stage(session), AnswerPanel(session), Tools(session)
        self.timeline, self.story = Timeline(session), EpisodePanel(session)
        self.heat_map = HeatMap(session, self.timeline.span)
        self.blame = BlamePanel(session, self.timeline)
        for chart in (self.heat_map, self.blame):
            self.timeline.rows.addWidget(chart)
        self._scene, details = QWidget(), QWidget()
        self._scene.setLayout(row((self.stage, 3), (self.timeline.path, 2)))
        details.setLayout(column(self.answer, (self.story, 1), (self.tools, 1), gap=GAP))
        # Where room is short, the panels give way to the answer.
        self.tools.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.tools.setMinimumHeight(150)
        main = splitter(self._scene, details)
        self._episode, self.run = splitter(main, self.timeline), RunView(session)
        self._episode.setOrientation(DOWN)
        banners = self.alerts, self.waiting, self.cautions, self.offers, self.progress
        self.setLayout(column(*banners, (self._episode, 1), (self.run, 1), margin=GAP, gap=GAP))
        self.run.hide()
        self.showing: Depth = "step"
        self._before_run: Depth = "step"
        self._splitters = {"down": self._episode, "main": main}
        self._splitters |= {"outer": self.tools.outer, "inner": self.tools.inner}
        self._frame, self._arranged = "wide", ("", "")
        self._arrange()

        for name, one in self._splitters.items():
            one.splitterMoved.connect(lambda *_, name=name: self._remember_sizes(name))
        session.playback.moved.connect(self._fit_frame)
        session.playback.moved.connect(lambda: self.show_run(False))
        for signal in (self.tools.tabs_changed, self.tools.details_changed):
            signal.connect(lambda: self.go_to("step"))
        self.tools.currentChanged.connect(self._arrange)
        self.appearance.changed.connect(self._restyle)
        self.tools.causes.grouping_chosen.connect(self.toggle_grouping)
        self.story.causes_wanted.connect(self.heat_map.explain_episode)
        self.story.step_wanted.connect(self._explain_step)
        for signal in (self.answer.blame_wanted, self.story.blame_wanted):
            signal.connect(self.ask_blame)
        session.playback.moved.connect(self._complete_story)
        self.answer.branch_wanted.connect(lambda: self.tools.open(self.tools.branch))
        for signal in (session.blaming.chosen, session.linked):
            signal.connect(lambda: self.tools.open(self.tools.branch))

    @property
    def shows_run(self) -> bool:
        return self.showing == "run"

    def show_run(self, shown: bool) -> None:
        """Show the whole run in the place of one episode. Moving the cursor goes back."""
        if shown != self.shows_run:
            self.go_to("run" if shown else self._before_run)

    def go_to(self, depth: Depth) -> None:
        changed, playback = depth != self.showing, self.session.playback
        if changed and depth == "run":  # This also drops any move that is still to come.
            playback.set_playing(False)
            playback.seek(playback.cursor)
            self._before_run = self.showing
        self.showing = depth
        (self._episode if self.shows_run else self.run).hide()
        (self.run if self.shows_run else self._episode).show()
        self._arrange()
        if changed:
            self.blame.stop_looking()
            self._complete_story()
            (self.run if self.shows_run else self.stage).setFocus()
        self.depth_changed.emit()

    def show_sweep(self, checkpoints: Path | None = None) -> None:
        playback = self.run.session.playback
        if checkpoints and playback.step is None:  # The first step would hide the run again.
            once = Qt.ConnectionType.SingleShotConnection
            playback.moved.connect(lambda: self.show_sweep(checkpoints), once)
            return
        self.show_run(True)
        self.run.add(self.run.sweep)
        if checkpoints:
            self.run.sweep.sweep_checkpoints(checkpoints)

    def ask_blame(self) -> None:
        self.blame.reveal()
        self.session.ask_blame()

    def _complete_story(self) -> None:
        if self.showing == "episode" and self.heat_map.isHidden():  # Blame would take its place.
            self.blame.look_into_episode()

    def _explain_step(self, number: int) -> None:
        self.go_to("step")
        self.session.playback.seek(number)

    def toggle_signals(self) -> None:
        self.go_to("step" if self.showing == "episode" else "episode")

    def escape(self) -> None:
        """Undo one thing at a time: the edit, the question, a box, the tool, blame, full screen."""
        session = self.session
        if self.shows_run:
            self.show_run(False)
        elif session.hypothetical.state is not None:
            session.hypothetical.reset()
        elif session.view.rival is not None or session.show_example:
            session.set_show_example(False)
            session.look(rival=None)
        elif session.question.boxes:
            session.set_boxes(session.question.boxes[:-1])
        elif self.tools.currentIndex() > 0:
            self.tools.close_tab(self.tools.currentIndex())
        elif self.blame.isVisible():
            session.blaming.close()
        elif self.window().isFullScreen():
            self.appearance.toggle_full_screen()
        self.stage.setFocus()

    def toggle_grouping(self) -> None:
        question = self.session.question
        self.session.set_question(replace(question, grouped=not question.grouped))

    def _fit_frame(self) -> None:
        if step := self.session.playback.step:
            kinds = {"wide": is_wide(step.scene), "pair": step.sight, "square": step.scene.picture}
            lone = "path" if len(step.state) > 1 else "nothing"
            self._frame = next((name for name, fits in kinds.items() if fits), lone)
            self._arrange()

    def _arrange(self) -> None:
        """A wide frame goes above the panels, and any other beside them.

        The signals get half the window if there is no picture, and most of it for the episode.
        """
        frame, tools, whole = self._frame, self.tools, self.showing == "episode"
        bare = whole or (self.appearance.presenting and tools.count() == 1)
        drawn, above = frame not in ("path", "nothing"), frame == "wide" and not whole
        panels = "scores" if tools.causes.detailed else "ranking"
        if tools.currentIndex():  # With no frames to show, these two need only a few lines.
            brief = not drawn and tools.currentWidget() in (tools.branch, tools.compare)
            panels = "words" if brief else "tool"
        shape = frame + ("-episode" if whole else "-bare" * bare)
        arranged = shape, shape if bare or panels == "ranking" else f"{shape}-{panels}"
        if arranged == self._arranged or self.shows_run:
            return
        self._arranged, (down, main, outer, inner) = arranged, self._splitters.values()
        had_focus = self.stage.hasFocus()
        self.stage.setFocusProxy(None if drawn else self.timeline)  # type: ignore[arg-type]
        self.stage.setVisible(drawn)
        self.timeline.path.setVisible(frame == "path" or (whole and frame == "square"))
        crowded = frame == "path" and panels == "scores" and not bare
        self._scene.setVisible(frame != "nothing" and not crowded)
        self.timeline.expand(whole or not drawn)
        tools.setVisible(not bare)
        if had_focus:
            self.stage.setFocus()
        self.answer.setVisible(not whole)
        self.answer.fill_room(bare)
        self.story.setVisible(whole)
        self.stage.is_small = whole
        self.stage.refresh()
        main.setOrientation(DOWN if above else ACROSS)
        outer.setOrientation(ACROSS if above or not drawn else DOWN)
        shares = {"wide": 0.58 if bare else 0.36, "pair": 0.52, "square": 0.42, "path": 0.24}
        shares["wide"] -= 0.05 * (panels == "tool")
        _share(main, 0.5 if whole and drawn else shares.get(frame, 0))
        # What is above the signals takes only the lines that it needs.
        lines = (17.5 if drawn else 16) if whole else {"ranking": 24, "words": 21}.get(panels, 27)
        top = min(round(lines * self.fontMetrics().height()), round(0.62 * self.height()))
        down.setSizes([top, down.height() - top - GAP])
        down.setStretchFactor(1, 1)  # A banner takes its room from the signals.
        _share(outer, 0.44)
        _share(inner, 0.52 if panels == "scores" else 0.38)
        # Each arrangement keeps the sizes that the user last dragged it to.
        for name, one in self._splitters.items():
            if isinstance(state := self._settings.value(self._key(name)), QByteArray):
                one.restoreState(state)
                one.setHandleWidth(GAP)

    def _key(self, splitter_name: str) -> str:
        """The frame keeps its size, whichever panels are beside it."""
        return f"{self._arranged[splitter_name != 'main']}/{splitter_name}"

    def _remember_sizes(self, name: str) -> None:
        self._settings.setValue(self._key(name), self._splitters[name].saveState())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arranged = "", ""
        self._arrange()

    def _restyle(self) -> None:
        self._arrange()
        self.answer.updateGeometry()
        self.session.changed.emit()
