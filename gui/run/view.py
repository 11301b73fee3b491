"""The run: the findings above the table of episodes, and a tab for each other analysis."""

import os
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QProgressBar, QSpinBox, QTabWidget, QWidget

from butfor.core.analysis.audit.findings import AGAINST as AGAINST_TITLE
from butfor.core.analysis.audit.findings import MAX_EPISODES
from butfor.core.rollout.rollout import MAX_SEED
from butfor.gui.dialogs import AGENT_FILES, pick_file
from butfor.gui.run.episodes import Episodes
from butfor.gui.run.findings import QUESTION, Findings
from butfor.gui.run.sweep import SweepView
from butfor.gui.state.session import Session
from butfor.gui.widgets import (
    FAINT,
    MARGIN,
    Label,
    Panel,
    button,
    card,
    choice,
    column,
    fill,
    named,
    row,
    splitter,
)

AGAINST, ANOTHER = "Against…", "Another file…"


class RunView(Panel):
    agent_wanted, show_wanted = Signal(), Signal()
    file_wanted = Signal(str)
    """The suffix of the file to write."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "The run")
        tip = "Look for a mistake by experiments, and then audit the agent"
        self.question = button(QUESTION, tip, self.ask)
        count = QSpinBox(minimum=1, maximum=MAX_EPISODES, value=100, singleStep=50)
        self.count = named(count, "Episodes", "How many episodes to audit")
        first = QSpinBox(maximum=MAX_SEED - MAX_EPISODES)
        self.first = named(first, "First seed", "The seed of the first episode")
        jobs = QSpinBox(maximum=os.cpu_count() or 1, prefix="Jobs: ")
        jobs.setSpecialValueText("Jobs: auto")
        self.jobs = named(jobs, "Jobs", "How many processes a long analysis may use")
        self.steer = button("Audit", "", self._steer)
        self.other = choice("Against", "Play another agent on the same seeds", self._other_chosen)
        self.status, self.bar = Label(role=FAINT, wrap=False), QProgressBar(textVisible=False)
        self.status.setMinimumWidth(1)
        self.bar.setFixedWidth(160)
        tip = "A file that opens here with no agent, and holds a typical episode of each kind"
        self.save = button("Save…", tip, lambda: self.file_wanted.emit(".butfor"))
        tip = "One file that works offline in any browser"
        self.page = button("Save as a page…", tip, lambda: self.file_wanted.emit(".html"))
        self.findings, self.episodes = Findings(session), Episodes(session)
        self._settings, side, left = QWidget(), card(QWidget()), QWidget()
        between = Label("episodes from seed", FAINT, wrap=False)
        self._settings.setLayout(column(row(self.count, between, self.first, None)))
        asking = row(self.steer, self.other, self.jobs, None)
        saving = row(None, self.page, self.save)
        controls = self.question, self._settings, asking, saving
        side.setLayout(column((self.episodes, 1), *controls, margin=MARGIN))
        left.setLayout(column(row(self.bar, (self.status, 1)), (self.findings, 1)))
        left.setMaximumWidth(84 * self.fontMetrics().height())  # as wide as a report gets
        first_tab = splitter(left, side)
        first_tab.setSizes([6700, 3300])
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.addTab(first_tab, "Findings")
        self.sweep = SweepView(session)
        self.tabs.addTab(self.sweep, "Sweep")
        self.setLayout(column(self.tabs))
        self.setFocusProxy(self.episodes.table)
        self._followed = range(0)
        for box in (self.count, self.first):
            box.valueChanged.connect(lambda _: self.refresh())
            box.lineEdit().returnPressed.connect(self._entered)
        self.jobs.valueChanged.connect(self._jobs_chosen)
        self.findings.asked.connect(self.ask)
        self.findings.listed.connect(self.episodes.select)
        session.auditing.changed.connect(self.refresh_if_shown)

    @property
    def seeds(self) -> range:
        return range(self.first.value(), self.first.value() + self.count.value())

    def ask(self) -> None:
        """What is wrong with this agent? The diagnosis comes first, and then the audit."""
        self.show_wanted.emit()
        self.tabs.setCurrentIndex(0)
        auditing = self.session.auditing
        if self.session.setup is None:
            self.agent_wanted.emit()
        elif not (auditing.running and auditing.found and auditing.found.diagnosis):
            auditing.start(self.seeds, diagnoses=True)

    def add(self, view: QWidget) -> None:
        """List another analysis's view, by its accessible name, and bring it to the front."""
        self.show_wanted.emit()
        if self.tabs.indexOf(view) < 0:
            self.tabs.addTab(view, view.accessibleName())
        self.tabs.setCurrentWidget(view)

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
        self.question.setVisible(bool(setup) and not auditing.diagnosed)
        self.jobs.setValue(self.session.jobs or 0)
        auditing.jobs = self.session.jobs
        fill(self.other, [AGAINST, *(setup.built_in_agents if setup else ()), ANOTHER])
        for control in (self.question, self.count, self.first, self.other, self.jobs):
            control.setEnabled(not running)
        for part in (self._settings, self.other, self.jobs):
            part.setVisible(bool(setup))
        for control in (self.save, self.page):
            control.setEnabled(bool(found and (found.rows or found.diagnosis)) and not running)
        self._show_progress()
        self.findings.refresh()
        self.episodes.refresh()

    def _show_progress(self) -> None:
        auditing = self.session.auditing
        found, running, planned = auditing.found, auditing.running, len(auditing.seeds)
        done, doing = (len(found.rows), found.doing) if found else (0, "")
        self.bar.setVisible(running)
        self.bar.setRange(0, planned if 0 < done < planned else 0)
        self.bar.setValue(done)
        if running:
            count = f": {done:,} of {planned:,}" if 0 < done < planned else "…"
            self.status.say((doing or "Working").rstrip("…") + count)
        else:
            played = f", with {done:,} of {planned:,} episodes played" * (done > 0)
            self.status.say(f"Stopped{played}." * bool(doing))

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

    def _jobs_chosen(self, jobs: int) -> None:
        self.session.jobs = self.session.auditing.jobs = jobs or None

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
        self.findings.await_section(AGAINST_TITLE)
