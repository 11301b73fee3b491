"""Every command of the window, with its menu and key."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import metadata

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from butfor.core.attribution import METHODS
from butfor.core.attribution.wording import METHOD_WORDS
from butfor.gui.panels.timeline import key_moment
from butfor.gui.shell.banner import FIRST_STEPS
from butfor.gui.shell.files import Files
from butfor.gui.shell.on_screen import CONVERGENCE, STEP
from butfor.gui.shell.saving import Saving
from butfor.gui.shell.tour import Tour
from butfor.gui.shell.workspace import DEPTHS, Workspace
from butfor.resources import demos

_TITLES = "&File", "&Edit", "&Play", "E&xplain", "&Tools", "&View", "&Help"
ABOUT = (
    "An explanation describes how the policy responds to its inputs under the stated background, "
    "not whether the action was good. MeanRESP is by Mahmud, Nashed, Goldman and Zilberstein; "
    "distributional values are by Franceschi, Donini, Archambeau and Seeger."
)


class Menus:
    def __init__(
        self, window: QMainWindow, workspace: Workspace, files: Files, saving: Saving, tour: Tour
    ) -> None:
        self._window, self._workspace, self._session = window, workspace, workspace.session
        self._files, self._saving, self._tour = files, saving, tour
        self._playback, self._appearance = workspace.session.playback, workspace.appearance
        self.actions: dict[str, QAction] = {}
        builders = self._file, self._edit, self._play, self._explain, self._tools
        for title, build in zip(_TITLES, (*builders, self._view, self._help), strict=True):
            self._menu = window.menuBar().addMenu(title)
            self._menu.setToolTipsVisible(True)
            build()
        for signal in (self._session.changed, self._session.opened, self._session.annotated):
            signal.connect(self.refresh)
        workspace.depth_changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        session, actions = self._session, self.actions
        playing, recording = self._playback.playing, session.document.recording_to_file
        actions["play"].setText("&Pause" if playing else "&Play")
        actions["play"].setIconText("❚❚ Pause" if playing else "▶ Play")
        actions["record"].setText("Stop &recording" if recording else "&Record…")
        actions["record"].setIconText("■ Stop recording")
        for name in ("record", "new_episode", "sample"):
            actions[name].setEnabled(self._playback.live)
        actions["describe"].setEnabled(session.can_rename)
        actions["load_agent"].setVisible(session.recording is not None and not session.setup)
        actions["sample"].setChecked(bool(session.setup and session.setup.temperature))
        actions["example"].setChecked(session.show_example)
        actions["grouped"].setChecked(session.question.grouped)
        actions["grouped"].setEnabled(bool(session.domain and session.domain.groups))
        actions["details"].setChecked(self._workspace.tools.causes.detailed)
        for depth in DEPTHS:
            actions[depth].setChecked(depth == self._workspace.showing)
        actions["overlay"].setChecked(session.overlay_in_play)
        actions["presentation"].setChecked(self._appearance.presenting)
        actions[session.view.method].setChecked(True)
        actions[self._appearance.theme].setChecked(True)

    def _add(
        self, name: str, text: str, key: str, run: Callable[[], object] | None, tip: str = ""
    ) -> QAction:
        """Add a command to the menu being built. Spaces in `key` separate alternative keys."""
        action = QAction(text, self._window)
        self._menu.addAction(action)
        action.setShortcuts([QKeySequence(one) for one in key.split()])
        if tip:
            action.setToolTip(f"{tip} ({key.split()[0]})" if key else tip)
        if run:
            action.triggered.connect(lambda: run())
        self._window.addAction(action)  # so that its key works while the menu bar is hidden
        self.actions[name] = action
        return action

    def _toggle(
        self, name: str, text: str, key: str, run: Callable[[], object], tip: str = ""
    ) -> QAction:
        self._add(name, text, key, run, tip).setCheckable(True)
        return self.actions[name]

    def _key(self, name: str, key: str, run: Callable[[], object] | None) -> None:
        """A key for what has its own control in the window, and so needs no place in a menu."""
        self._menu.removeAction(self._add(name, name, key, run))

    @contextmanager
    def _within(self, title: str) -> Iterator[None]:
        outer, self._menu = self._menu, self._menu.addMenu(title)
        self._menu.setToolTipsVisible(True)
        yield
        self._menu = outer

    def _file(self) -> None:
        add, files, saving = self._add, self._files, self._saving
        save, export = saving.choose_save, saving.choose_export
        tip = "An environment and an agent. You can also drop their files on the window"
        add("open_agent", "Open &your own…", "Ctrl+Shift+O", files.choose_agent, tip)
        add("open", "&Open recording…", "Ctrl+O", files.choose_recording)
        recent = self._menu.addMenu("Open re&cent")
        recent.aboutToShow.connect(partial(self._list_recent, recent))
        add("load_agent", "&Load the agent…", "", files.load_recorded_agent)
        self._menu.addSeparator()
        tip = "Write this episode, and all that follow"
        add("record", "", "Ctrl+R", saving.toggle_recording, tip)
        add("save", "&Save…", "Ctrl+S", partial(save, whole=True), "All episodes, as a recording")
        add("save_episode", "Save this e&pisode…", "Ctrl+Shift+S", partial(save, whole=False))
        self._menu.addSeparator()
        tip = "This episode, or the audit, as one file that opens in any browser"
        add("page", "Se&nd as a page…", "Ctrl+P", saving.choose_page, tip)
        tip = "What is on screen, as PDF, SVG or PNG"
        add("figure", "Export a &figure…", "Ctrl+F", saving.choose_figure, tip)
        add("export", "&Export a video or table…", "Ctrl+E", partial(export, whole=False))
        self._key("export_all", "Ctrl+Shift+E", partial(export, whole=True))
        self._menu.addSeparator()
        add("quit", "&Quit", "Ctrl+Q", self._window.close)

    def _list_recent(self, menu: QMenu) -> None:
        menu.clear()
        for entries in self._files.set_ups:
            menu.addAction(entries.title.replace("&", "&&"), partial(self._files.start, entries))
        for path in self._files.recent:
            menu.addAction(str(path).replace("&", "&&"), partial(self._files.open, path))
        if menu.isEmpty():
            menu.addAction("Nothing yet").setEnabled(False)

    def _edit(self) -> None:
        add, notes, copy = self._add, self._workspace.tools.notes, self._saving.copy_figure
        undo = notes.history.createUndoAction(self._window, "&Undo")
        redo = notes.history.createRedoAction(self._window, "&Redo")
        undo.setShortcut("Ctrl+Z")
        redo.setShortcuts([QKeySequence("Ctrl+Shift+Z"), QKeySequence("Ctrl+Y")])
        self._menu.addActions([undo, redo])
        self._menu.addSeparator()
        add("bookmark", "&Bookmark this step", "B", notes.toggle_bookmark)
        add("reset", "Back to what rea&lly was", "Esc", self._workspace.escape)
        self._menu.addSeparator()
        add("copy", "&Copy this step", "Ctrl+C", partial(copy, STEP), "As a figure")
        tip = "The names that you gave, as a file to open the environment with"
        add("describe", "&Save the names…", "", self._saving.choose_description, tip)
        self._key("copy_plot", "Ctrl+Shift+C", partial(copy, CONVERGENCE))

    def _play(self) -> None:
        add, playback = self._add, self._playback
        tip = "Pause to ask why"
        add("play", "", "Space", lambda: playback.set_playing(not playback.playing), tip)
        add("back", "Step &back", "Left", lambda: playback.seek(playback.cursor - 1), "Step back")
        add("forward", "Step &forward", "Right", playback.step_forward, "Step forward")
        self.actions["back"].setIconText("◀|")
        self.actions["forward"].setIconText("|▶")
        with self._within("&Go to"):
            add("earlier", "&Previous key moment", "[ PgUp", partial(self._jump, -1))
            add("later", "&Next key moment", "] PgDown", partial(self._jump, 1))
            add("first", "&First step", "Home", lambda: playback.seek(0))
            add("last", "&Latest step", "End", lambda: playback.seek(2**31))
        self._menu.addSeparator()
        add("new_episode", "&New episode", "Ctrl+N", playback.new_episode, "Go on to the next seed")
        self._key("faster", "+ =", None)  # the toolbar holds the speed, and connects these
        self._key("slower", "-", None)
        add("set_up", "&Change the set-up…", "", self._files.change_set_up)
        tip = "Start again with actions drawn from the agent's probabilities"
        self._toggle("sample", "&Draw actions by chance", "", self._toggle_sampling, tip)

    def _jump(self, direction: int) -> None:
        if (recording := self._session.recording) is not None:
            blamed = self._session.blaming.marks(range(recording.first, recording.end))
            found = key_moment(recording, self._playback.cursor, direction, blamed)
            self._playback.seek(self._playback.cursor if found is None else found)

    def _toggle_sampling(self) -> None:
        if (setup := self._session.setup) and (step := self._playback.step):
            request = setup.request.with_agent(sample=not setup.temperature, temperature=None)
            self._session.start(request, step.seed)

    def _explain(self) -> None:
        add, toggle, session, space = self._add, self._toggle, self._session, self._workspace
        tip = "Look for the usual mistakes, and then audit many episodes"
        add("diagnose", "What is &wrong with this agent?", "Shift+U", space.run.ask, tip)
        tip = "Compare checkpoints, or change the world, on the same seeds"
        add("sweep", "Which checkpoint? How rob&ust?", "", space.show_sweep, tip)
        tip = "Find the decision behind this episode's failure, or where it lost most"
        add("blame", "Wh&y did it fail?", "Y", space.ask_blame, tip)
        tip = "Explain every step of this episode"
        add("explain_episode", "&Causes over time", "E", space.heat_map.explain_episode, tip)
        self._menu.addSeparator()
        toggle("example", "&Show what would change its choice", "S", space.answer.show_me.click)
        with self._within("&Rank by"):
            group = QActionGroup(self._window)
            for key, method in enumerate(METHODS, 1):
                rank, words = partial(session.look, method=method, rival=None), METHOD_WORDS[method]
                group.addAction(toggle(method, words.name, str(key), rank, words.meaning))
        tip = "All four scores, and how each cause changes the action"
        toggle("details", "&All scores", "D", space.tools.toggle_details, tip)
        toggle("grouped", "&Group features", "G", space.toggle_grouping, "By car or object")
        self._key("continue", "C", space.tools.convergence.stop_or_continue)

    def _tools(self) -> None:
        tools = self._workspace.tools
        for tool in tools.all:
            self._add(
                tool.title, tool.title, tool.shortcut, partial(tools.open, tool), tool.purpose
            )

    def _view(self) -> None:
        toggle, appearance, group = self._toggle, self._appearance, QActionGroup(self._window)
        space, tip = self._workspace, "All episodes, and what is wrong with this agent"
        toggle("run", "&Run", "U Alt+Up", lambda: space.show_run(not space.shows_run), tip)
        tip = "Features, actions and rewards over this episode"
        toggle("episode", "&Episode", "V", space.toggle_signals, tip)
        toggle("step", "&Step", "", partial(space.go_to, "step"), "Why it chose this action")
        self._key("search", "/", self._search)
        self._menu.addSeparator()
        tip = "A rough answer at every step, without pausing"
        toggle("overlay", "&Overlay during play", "L", self._session.toggle_overlay_in_play, tip)
        tip = "Larger text, and only the picture and the sentences"
        toggle("presentation", "&Presentation mode", "P", appearance.toggle_presentation, tip)
        self._add("full_screen", "&Full screen", "F11", appearance.toggle_full_screen)
        themes = {"system": "&Follow the system", "light": "&Light", "dark": "&Dark"}
        with self._within("&Theme"):
            for name, text in themes.items():
                group.addAction(toggle(name, text, "", partial(appearance.set_theme, name)))

    def _search(self) -> None:
        search = self._workspace.timeline.search
        if not search.isVisible():
            self._workspace.go_to("episode")
        search.setFocus()
        search.selectAll()

    def _help(self) -> None:
        offers = self._workspace.offers
        self._add("help", "&First steps", "F1", lambda: offers.tell(FIRST_STEPS))
        tours = self._menu.addMenu("&Demos")
        tours.addAction("All in turn", lambda: self._tour.start(list(demos())))
        for name in demos():
            tours.addAction(name.title(), partial(self._tour.start, [name]))
        about = f"butfor {metadata.version('butfor')}. {ABOUT}"
        self._add("about", "&About butfor", "", lambda: offers.tell(about))
