"""The toolbar: what is watched, the three depths, and the play buttons."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSizePolicy, QSpinBox, QToolBar, QToolButton, QWidget

from butfor.core.environments.spec import EnvSpec
from butfor.core.families.highway.camera_view import CameraView
from butfor.core.families.registry import ALIASES
from butfor.core.rollout.request import Request
from butfor.core.rollout.rollout import MAX_SEED
from butfor.core.rollout.setup import Setup
from butfor.gui.dialogs import SOLVED_ENVIRONMENTS
from butfor.gui.shell.files import Files
from butfor.gui.shell.open_dialog import Entries
from butfor.gui.shell.workspace import DEPTHS, Depth
from butfor.gui.state.playback import SPEEDS
from butfor.gui.state.session import Session
from butfor.gui.widgets import FAINT, Label, card, choice, fill, named, primary, row, tooltip
from butfor.resources import CAMERA, DRIVERS

OTHER = "Your own…"


def _built_in(setup: Setup) -> tuple[str, ...]:
    """The agents on offer. Highway's drivers all are, because choosing one also sets its view."""
    spec = setup.request.spec
    chosen_view = any("observation" in key for key in CameraView().removed(spec.options))
    usual = spec.name == "highway" and not (chosen_view or spec.wrappers or spec.description)
    return (*DRIVERS, CAMERA) if usual and setup.built_in_agents else setup.built_in_agents


def _spacer() -> QWidget:
    spacer = QWidget()
    spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
    return spacer


def _depth_button(depth: Depth, action: QAction, go_to: Callable[[Depth], object]) -> QToolButton:
    """Unlike its key, it does not go back when it is pressed again."""
    made = primary(QToolButton())
    made.setText(depth.title())
    made.setCheckable(True)
    made.setAutoExclusive(True)
    made.setToolTip(action.toolTip())
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setChecked(action.isChecked())
    action.toggled.connect(made.setChecked)
    made.clicked.connect(lambda: go_to(depth))
    return made


class Toolbar(QToolBar):
    def __init__(
        self,
        session: Session,
        actions: Mapping[str, QAction],
        files: Files,
        done_typing: Callable[[], object],
        go_to: Callable[[Depth], object],
    ) -> None:
        super().__init__("Controls", movable=False)
        self.session, self._playback = session, session.playback
        self._files, self._done = files, done_typing
        self._own: dict[str, Entries] = {}
        self.environment = choice("Environment", "What to watch", self._environment_chosen)
        self.agent = choice("Agent", "Who plays", self._agent_chosen)
        tip = "Type a seed and press Enter to play that episode"
        self.seed = named(QSpinBox(maximum=MAX_SEED), "Seed", tip)
        self.seed.setKeyboardTracking(False)
        self.seed.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.seed.lineEdit().returnPressed.connect(self._seed_typed)
        speeds = (f"{speed:g}×" for speed in SPEEDS)
        self.speed = choice("Speed", "How fast to play (+ and −)", self._change_speed, *speeds)
        self.speed.setCurrentIndex(SPEEDS.index(session.playback.speed))
        actions["faster"].triggered.connect(lambda: self._change_speed(1))
        actions["slower"].triggered.connect(lambda: self._change_speed(-1))
        self.seed.setMaximumWidth(80)
        for box in (self.environment, self.agent):
            box.setMaximumWidth(180)
        seed_label = Label(" Seed", FAINT, wrap=False)
        for widget in (self.environment, self.agent, seed_label, self.seed, _spacer()):
            self.addWidget(widget)
        self.depths = {depth: _depth_button(depth, actions[depth], go_to) for depth in DEPTHS}
        self.run, switch = self.depths["run"], card(QWidget())
        switch.setLayout(row(*self.depths.values(), margin=2))
        self.addWidget(switch)
        self.addWidget(_spacer())
        self.addActions([actions[name] for name in ("back", "play", "forward", "new_episode")])
        self.addWidget(self.speed)
        self.addSeparator()
        self.addActions([actions[name] for name in ("What if", "Branch")])
        self.addSeparator()
        self._stop, self._page = actions["record"], actions["page"]
        session.annotated.connect(self._show_recording)
        for combo in (self.environment, self.agent, self.speed):
            combo.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.toggleViewAction().setVisible(False)
        self._play = self.widgetForAction(actions["play"])
        session.opened.connect(self._opened)
        session.playback.moved.connect(self._moved)
        self._opened()

    def _change_speed(self, notches: int = 0) -> None:
        index = min(max(self.speed.currentIndex() + notches, 0), len(SPEEDS) - 1)
        self.speed.setCurrentIndex(index)
        self._playback.speed = SPEEDS[index]

    def _show_recording(self) -> None:
        recording = self.session.document.recording_to_file
        self.removeAction(self._page if recording else self._stop)
        self.addAction(self._stop if recording else self._page)

    def _opened(self) -> None:
        self._show_recording()
        recording, setup = self.session.recording, self.session.setup
        header = None if recording is None else recording.header
        title, agent = ([header.domain.title], [header.agent]) if header else ([], [])
        self._own = {one.title: one for one in self._files.set_ups}
        names = [*map(str.title, ALIASES), *SOLVED_ENVIRONMENTS, *title, *self._own, OTHER]
        fill(self.environment, list(dict.fromkeys(names)))
        built_in = _built_in(setup) if setup and self._playback.live else ()
        fill(self.agent, list(dict.fromkeys([*built_in, *agent, OTHER])))
        if header:
            self.environment.setCurrentText(header.domain.title)
            self.agent.setCurrentText(header.agent)
            self.agent.setToolTip(tooltip("\n".join(header.agent_notes) or "Who plays"))
        for box in (self.environment, self.agent):
            box.setCurrentIndex(box.currentIndex() if header else -1)
            box.view().setMinimumWidth(box.view().sizeHintForColumn(0) + 20)
        self.seed.setEnabled(self._playback.live)

    def _moved(self) -> None:
        self._play.setMinimumWidth(self.fontMetrics().horizontalAdvance("❚❚ Pause") + 24)
        if (step := self._playback.step) and not self.seed.hasFocus():
            self.seed.setValue(min(step.seed, MAX_SEED))

    def _environment_chosen(self) -> None:
        session, name, domain = self.session, self.environment.currentText(), self.session.domain
        watching = domain and domain.title == name and session.playback.live and not session.loading
        if name == OTHER:
            self._opened()
            self._files.choose_agent()
        elif name in self._own:
            self._files.start(self._own[name])
        elif not watching and (name.lower() in ALIASES or name in SOLVED_ENVIRONMENTS):
            spec = EnvSpec(name.lower() if name.lower() in ALIASES else name)
            session.start(Request.of(spec), self.seed.value())

    def _agent_chosen(self) -> None:
        name, setup = self.agent.currentText(), self.session.setup
        if name == OTHER:
            self._opened()
            self._files.choose_agent()
        elif setup and name in _built_in(setup) and name != setup.agent.name:
            spec = setup.request.spec
            spec = (
                spec
                if name == CAMERA
                else replace(spec, options=CameraView().removed(spec.options))
            )
            self.session.start(Request.of(spec, name), self.seed.value())

    def _seed_typed(self) -> None:
        self.seed.interpretText()
        self._playback.new_episode(self.seed.value())
        self._done()
