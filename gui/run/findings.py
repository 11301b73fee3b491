"""The diagnosis and the audit as one report, with pictures and with buttons to go on from it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from PySide6.QtCore import Signal

from butfor.core.analysis.audit.findings import FIX as FIX_TITLE
from butfor.core.analysis.audit.findings import Audit
from butfor.core.analysis.blame.words import HOW_TO_DEFINE
from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.errors import ButforError
from butfor.core.present.reports import Button, Link, Part, Report, Section, Text
from butfor.core.recording.recorded_audit import episode_with
from butfor.gui.export import illustrations
from butfor.gui.export.report import ranking
from butfor.gui.panels.report_view import ReportView
from butfor.gui.state.session import Session
from butfor.gui.state.workers import Channel

QUESTION, LIST, FIX = "What is wrong with this agent?", "List them", "Try a fix"
DEFINE, FIND_OUT = "Define failure…", "Find out"
_INVITATION = (
    "butfor runs experiments on the agent and its environment, to find a mistake in the reward, "
    "the observation, the endings or the set-up, and says how to mend it.",
    "Then it audits the agent: it plays many episodes, finds the last chance of each failure, "
    "sorts the failures into kinds, and says what the agent attends to.",
)


def _with_worst_episode(report: Report, found: Audit) -> Report:
    """With no failure to open, the section that says how the agent does offers this."""
    seed = min(found.rows, key=lambda row: row.total).seed
    link, title = Link(f"Open its worst episode: seed {seed}", seed), found.sections[0].title
    sections = (
        replace(one, parts=(*one.parts, link)) if one.title == title else one
        for one in report.sections
    )
    return replace(report, sections=tuple(sections))


class Findings(ReportView):
    listed = Signal(str)
    """The title of a kind of failure."""
    asked, rule_wanted = Signal(), Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session, self._shown = session, tuple[object, ...]()
        self._pictures: dict[Link, list[Part]] = {}
        self._source: Report | None = None
        self._lacking: list[Link] = []
        self._owner: object = None
        """The agent, or else the recording, that the pictures are of."""
        self.picturing = Channel(session.auditing.worker, session.failed.emit)
        self.pressed.connect(self._press)
        self.option_chosen.connect(self._look)
        session.opened.connect(self._drop_pictures)

    def refresh(self) -> None:
        session, auditing = self.session, self.session.auditing
        self.choose(METHOD_NAMES[session.view.method])
        report, can_fix = auditing.report, bool(session.setup) and not auditing.running
        shown = can_fix, auditing.running, len(self._pictures)
        if report is self._source and shown == self._shown:
            return
        self._source, self._shown, self._lacking = report, shown, []
        if not (report and report.sections):
            self.show_report(self._invitation())
            return
        if (found := auditing.found) and found.sections and not found.failed:
            report = _with_worst_episode(report, found)
        self.show_report(report.changed(lambda part: self._fuller(part, can_fix)))
        if self._lacking and not (auditing.running or self.picturing.busy):
            self._picture(self._lacking)

    def _invitation(self) -> Report:
        needs = ["It needs the agent, which is not in the recording."] * (not self.session.setup)
        words: list[Part] = [
            Text(QUESTION, "lead"),
            *map(Text, (*_INVITATION, *needs)),
            Button(FIND_OUT),
        ]
        if self.session.auditing.running:
            words = [Text("Playing the first episodes…", "lead")]
        return Report("", "", (Section("", tuple(words)),))

    def _fuller(self, part: Part, can_fix: bool) -> list[Part]:
        """The window's own warnings are left out, as its banner has them."""
        found = self.session.auditing.found
        if isinstance(part, Text) and part.role == "caution":
            return [part] * (not part.words.endswith(self.session.warnings))
        if part == Text(HOW_TO_DEFINE):
            return [Button(DEFINE, "", "Fill in “Fails when”", can_fix)]
        if isinstance(part, Link) and not self._can_open(part):
            return [Button(f"{part.label} (needs the agent)", enabled=False)]
        if isinstance(part, Link) and part.pictured:
            self._lacking += [part] * (part not in self._pictures)
            return [part, *self._pictures.get(part, ())]
        if not (isinstance(part, Section) and found):
            return [part]
        parts = list(part.parts)
        for group in (group for group in found.groups if group.title == part.title):
            parts.append(Button(LIST, group.title, "Show only these episodes in the table"))
            tip = "Look for a rule that overrides the agent here, and test it on fresh seeds"
            parts += [Button(FIX, group.title, tip, can_fix)] * bool(
                group.should and self.session.setup
            )
        return [replace(part, parts=tuple(parts))]

    def _can_open(self, link: Link) -> bool:
        """With no agent, only the episodes that the recording holds can be shown."""
        recording = self.session.recording
        if self.session.setup or recording is None:
            return True
        return not (link.actions or link.beside) and bool(episode_with(recording, link.seed))

    def _picture(self, links: list[Link]) -> None:
        recording, setup, found = (
            self.session.recording,
            self.session.setup,
            self.session.auditing.found,
        )
        if recording is None or found is None:
            return

        def pictures(_: object) -> Iterator[tuple[Link, list[Part]] | None]:
            simulator = cache(setup.request.spec.start) if setup else None
            for link in links:
                try:
                    parts = illustrations.from_recording(recording, link, ranking(found))[1:]
                    if setup and simulator and not parts:
                        playing = illustrations.by_playing(setup, simulator(), link, ranking(found))
                        parts = yield from playing
                except ButforError as error:
                    parts = [Text(f"It could not be pictured. {error}", "faint")]
                yield link, parts

        self.picturing.start(pictures, self._pictured)

    def _pictured(self, news: tuple[Link, list[Part]]) -> None:
        self._pictures.update([news])
        self.refresh()

    def _drop_pictures(self) -> None:
        self.picturing.cancel()  # It may be reading a recording that is about to close.
        setup, self._shown = self.session.setup, ()
        if (owner := setup.agent if setup else self.session.recording) is not self._owner:
            self._owner, self._pictures = owner, {}

    def _press(self, pressed: Button) -> None:
        if pressed.label == LIST:
            self.listed.emit(pressed.subject)
        elif pressed.label == FIND_OUT:
            self.asked.emit()
        elif pressed.label == DEFINE:
            self.rule_wanted.emit()
        elif found := self.session.auditing.found:
            self.session.auditing.try_fix(
                next(g for g in found.groups if g.title == pressed.subject)
            )
            self.await_section(FIX_TITLE)

    def _look(self, option: str) -> None:
        for method in (method for method, name in METHOD_NAMES.items() if name == option):
            self.session.look(method=method, rival=None)
