"""The run: the audit's controls above its findings, the table of episodes and the charts."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QProgressBar, QSpinBox, QSplitter, QTabWidget, QWidget

from butfor.core.analysis.audit import charts
from butfor.core.analysis.audit.findings import MAX_EPISODES
from butfor.core.rollout.rollout import MAX_SEED
from butfor.gui.dialogs import AGENT_FILES, pick_file
from butfor.gui.run.episodes import Episodes
from butfor.gui.run.summary import Summary
from butfor.gui.run.topic import Topic
from butfor.gui.state.session import Session
from butfor.gui.widgets import (
    FAINT,
    Label,
    Panel,
    button,
    choice,
    column,
    fill,
    named,
    row,
    scrolling,
)

AGAINST, ANOTHER = "Against…", "Another file…"
_TOPICS = {
    charts.ATTENTION: charts.ATTENTION,
    charts.WHERE: charts.WHERE,
    charts.AGAINST: "Against the other",
}


class RunView(Panel):
    agent_wanted = Signal()
    file_wanted = Signal(str)
    """The suffix of the file to write."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "The run")
        count = QSpinBox(minimum=1, maximum=MAX_EPISODES, value=100, singleStep=50)
        self.count = named(count, "Episodes", "How many episodes to audit")
        first = QSpinBox(maximum=MAX_SEED - MAX_EPISODES)
        self.first = named(first, "First seed", "The seed of the first episode")
        self.steer = button("Audit", "", self._steer)
        self.other = choice("Against", "Play another agent on the same seeds", self._other_chosen)
        self.status, self.bar = Label(role=FAINT, wrap=False), QProgressBar(textVisible=False)
        self.status.setMinimumWidth(1)
        self.bar.setFixedWidth(110)
        tip = "A file that opens here with no agent, and holds a typical episode of each kind"
        self.save = button("Save audit…", tip, lambda: self.file_wanted.emit(".butfor"))
        self.summary, self.episodes, self.tabs = Summary(session), Episodes(session), QTabWidget()
        self.topics = {topic: Topic(session, topic) for topic in _TOPICS}
        self.tabs.addTab(self.episodes, "Episodes")
        for topic, title in _TOPICS.items():
            self.tabs.addTab(self.topics[topic], title)
        halves = QSplitter(childrenCollapsible=False)
        halves.addWidget(scrolling(self.summary))
        halves.addWidget(self.tabs)
        halves.setSizes([3800, 6200])
        between = Label("episodes from seed", FAINT, wrap=False)
        asking = self.count, between, self.first, self.steer, self.other
        controls = row(*asking, self.bar, (self.status, 1), self.save)
        self.setLayout(column(controls, (halves, 1), margin=6))
        self.setFocusProxy(self.episodes.table)
        self._followed, self._awaits_other = range(0), False
        for box in (self.count, self.first):
            box.valueChanged.connect(lambda _: self.refresh())
            box.lineEdit().returnPressed.connect(self._entered)
        self.summary.listed.connect(self._list)
        session.auditing.changed.connect(self.refresh_if_shown)

    def add(self, view: QWidget) -> None:
        """List another analysis's view, by its accessible name, and bring it to the front."""
        if self.tabs.indexOf(view) < 0:
            self.tabs.addTab(view, view.accessibleName())
        self.tabs.setCurrentWidget(view)

    @property
    def seeds(self) -> range:
        return range(self.first.value(), self.first.value() + self.count.value())

    def refresh(self) -> None:
        auditing, setup = self.session.auditing, self.session.setup
        found, running = auditing.found, auditing.running
        if auditing.seeds and auditing.seeds != self._followed:
            self._followed = seeds = auditing.seeds
            self.first.setValue(min(seeds.start, self.first.maximum()))
            self.count.setValue(min(len(seeds), MAX_EPISODES))
        text, tip = self._next_move()
        self.steer.setText(text or "Audit")
        self.steer.setToolTip(tip)
        self.steer.setEnabled(bool(text))
        fill(self.other, [AGAINST, *(setup.built_in_agents if setup else ()), ANOTHER])
        for control in (self.count, self.first, self.other):
            control.setEnabled(bool(setup) and not running)
        self.save.setEnabled(bool(found and found.rows) and not running)
        done, planned = len(found.rows) if found else 0, len(auditing.seeds)
        self.bar.setVisible(running)
        self.bar.setRange(0, planned if 0 < done < planned else 0)
        self.bar.setValue(done)
        so_far = f"{done:,} of {planned:,} episodes"
        if running:
            doing = (found and found.doing) or "Working"
            self.status.setText(
                f"{doing}: {done:,} of {planned:,}" if done < planned else f"{doing}…"
            )
        else:
            self.status.setText(f"Stopped, with {so_far} played." if found and found.doing else "")
        for topic, page in self.topics.items():
            shown = bool(found and charts.section(found, topic))
            if shown != self.tabs.isTabVisible(place := self.tabs.indexOf(page)):
                self.tabs.setTabVisible(place, shown)
                if shown and topic == charts.AGAINST and self._awaits_other:
                    self.tabs.setCurrentWidget(page)
        self._awaits_other &= running
        self.summary.refresh()
        self.episodes.refresh()

    def _next_move(self) -> tuple[str, str]:
        auditing = self.session.auditing
        if auditing.running:
            return "Stop", "Stop here. What has been found stays."
        if self.session.setup is None:
            return "Load the agent…", "To audit it, or to play episodes that are not in this file"
        if not (auditing.found and auditing.in_hand and self.seeds == auditing.seeds):
            return "Audit", "Play these episodes, and say how the agent fails"
        if auditing.found.doing:
            return "Continue", "Go on from where it stopped"
        return "", "These episodes have been audited. Choose others."

    def _steer(self) -> None:
        if self.session.auditing.running:
            self.session.auditing.stop()
        elif self.session.setup is None:
            self.agent_wanted.emit()
        else:
            self.session.auditing.start(self.seeds)

    def _entered(self) -> None:
        self.setFocus()
        self.steer.click()

    def _other_chosen(self) -> None:
        name = self.other.currentText()
        self.other.setCurrentIndex(0)
        self.setFocus()
        if name == ANOTHER:
            pick_file(self, "The other agent", AGENT_FILES, self._compare)
        elif name != AGAINST:
            self._compare(name)

    def _compare(self, other: str | Path) -> None:
        self.session.auditing.compare(self.seeds, other)
        self._awaits_other = True

    def _list(self, name: str) -> None:
        self.tabs.setCurrentWidget(self.episodes)
        self.episodes.select(name)
