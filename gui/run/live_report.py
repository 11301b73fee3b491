"""Any analysis in the window: its report fills in live, and can be stopped and saved."""

import re
from pathlib import Path

from PySide6.QtWidgets import QProgressBar

from butfor.core.environments.spec import EnvSpec
from butfor.core.present.report_html import write_report
from butfor.core.present.reports import Link
from butfor.gui.dialogs import pick_file
from butfor.gui.panels.report_view import ReportView
from butfor.gui.state.reporting import Reporting, Reports
from butfor.gui.state.session import Session
from butfor.gui.state.workers import Channel
from butfor.gui.widgets import FAINT, WARNING, Label, Panel, button, column, for_the_window, row

PAGE_FILES = "Web page (*.html)"


class LiveReport(Panel):
    """Call `start` with a function that yields reports. Put any controls in `controls`."""

    def __init__(self, session: Session, title: str) -> None:
        super().__init__(session, title)
        self.reporting, self.view = Reporting(session.auditing.worker), ReportView(session)
        self.status, self.error = Label(role=FAINT, wrap=False), Label(role=WARNING)
        self.status.setMinimumWidth(1)
        self.bar = QProgressBar(textVisible=False, maximum=0)
        self.bar.setFixedWidth(110)
        self.stop = button("Stop", "Stop here. What has been found stays.", self.reporting.stop)
        self.save = button("Save as a page…", "One file that works offline", self._choose_file)
        self.controls = row()
        top = row(self.controls, self.stop, self.bar, (self.status, 1), self.save)
        self.setLayout(column(top, self.error, (self.view, 1), margin=6))
        self._writing, self._told = Channel(session.background, session.failed.emit), ""
        self._spec: EnvSpec | None = None
        self.reporting.changed.connect(self.refresh_if_shown)
        self.view.followed.connect(self.follow)

    def start(self, reports: Reports) -> None:
        self._told = ""
        self._spec = self.session.setup.request.spec if self.session.setup else None
        self.reporting.start(reports)

    def follow(self, link: Link) -> None:
        """Override it where a link's `variant` says what must be loaded first."""
        self.session.open_link(link)

    def refresh(self) -> None:
        report, running = self.reporting.report, self.reporting.running
        doing = report.doing if report else ""
        self.view.show_report(report)
        self.error.say(for_the_window(self.reporting.error))
        self.stop.setVisible(running)
        self.bar.setVisible(running)
        self.save.setEnabled(bool(report))
        stopped = "Stopped before the end." * bool(doing)
        self.status.setText(
            f"{doing.rstrip('…') or 'Working'}…" if running else self._told or stopped
        )

    def _choose_file(self) -> None:
        if report := self.reporting.report:
            pick_file(self, "Save", PAGE_FILES, self._write, file_name(report.title))

    def _write(self, path: Path) -> None:
        report, spec = self.reporting.report, self._spec
        assert report is not None

        def write() -> str:
            write_report(report, path, True, spec)
            return f"Saved {path}."

        self._writing.call(write, self._tell, essential=True)

    def _tell(self, words: str) -> None:
        self._told = words
        self.refresh()


def file_name(title: str) -> str:
    return "-".join(re.findall(r"\w+", title.lower()))[:80] or "report"
