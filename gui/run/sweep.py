"""A sweep in the window: what to vary, above its report as that fills in."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QBoxLayout, QComboBox, QSpinBox, QWidget

from butfor.core.analysis.sweep.offers import ALWAYS, Offer, offers_of
from butfor.core.present.reports import Link, Report, Section, Table, Text
from butfor.core.rollout.request import Request
from butfor.core.rollout.rollout import MAX_SEED
from butfor.gui.dialogs import pick_file, pick_folder
from butfor.gui.run.live_report import LiveReport, file_name
from butfor.gui.state.session import Session
from butfor.gui.state.workers import Channel
from butfor.gui.widgets import FAINT, Label, button, choice, fill, named, primary, row, text_box

if TYPE_CHECKING:  # it loads Gymnasium, which replay must not
    from butfor.core.analysis.sweep.results import Sweep

_NOTHING = Offer("Nothing else", "", "", "")
_SECONDS_BETWEEN_REPORTS = 1.0
_MOST_EPISODES = 100_000
_USES = (
    ("Which checkpoint is best, and when did it collapse?", "Checkpoints or agents"),
    ("Does it survive a world that is a little different?", "An option or an attribute"),
    ("Which inputs does it really need?", "Hidden features"),
    ("Does it survive a poor or a late sensor?", "Noise or delay"),
)
_LEAD = Text("A sweep plays the same seeds while one thing is varied.", "lead")
_INTRODUCTION = Report("Sweep", "", (Section("", (_LEAD, Table(("To ask", "Vary"), _USES))),))


@dataclass(frozen=True)
class _SweepReport(Report):
    result: "Sweep | None" = None


def _reports(
    request: Request, vary: list[str], seeds: range, jobs: int | None
) -> Iterator[Report | None]:
    from butfor.core.analysis.sweep.results import Sweep
    from butfor.core.analysis.sweep.sweeping import sweep

    unshown, due = None, 0.0
    with closing(sweep(request, vary, seeds, jobs)) as work:
        for found in work:
            unshown = found or unshown
            if unshown and (time.monotonic() > due or not unshown.doing):
                result = Sweep.of(unshown)
                yield _SweepReport(**vars(result.whole_report()), result=result)
                due = time.monotonic() + _SECONDS_BETWEEN_REPORTS * bool(unshown.outcomes)
                unshown = None
            else:
                yield None


class FactorRow(QWidget):
    """One thing to vary, and its values."""

    def __init__(self, name: str, first: tuple[Offer, ...]) -> None:
        super().__init__()
        self._first, self.offers = first, {offer.title: offer for offer in first}
        self.what = choice(
            name, "What changes from one variant to the next", self._chosen, *self.offers
        )
        self.what.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.what.setMinimumContentsLength(22)
        self.values = text_box(f"{name}: values", "")
        self.browse = button("Folder…", "Choose a folder of checkpoints", self._browse)
        self.setLayout(
            row(Label(name, FAINT, wrap=False), self.what, (self.values, 1), self.browse)
        )
        self._chosen()

    @property
    def offer(self) -> Offer:
        return self.offers[self.what.currentText()]

    @property
    def typed(self) -> list[str]:
        return [f"{self.offer.what}={self.values.text().strip()}"] * bool(self.offer.what)

    def list_also(self, offers: list[Offer]) -> None:
        before, self.offers = self.offer, {one.title: one for one in (*self._first, *offers)}
        fill(self.what, list(self.offers))
        if self.offer != before:
            self._chosen()

    def choose(self, offer: Offer, values: str = "") -> None:
        self.what.setCurrentText(offer.title)
        self._chosen()
        self.values.setText(values)

    def _chosen(self) -> None:
        offer = self.offer
        self.values.setText(offer.values)
        self.values.setEnabled(bool(offer.what))
        self.values.setPlaceholderText(offer.hint)
        self.values.setToolTip(offer.hint)
        self.browse.setVisible(offer.what == "agent")

    def _browse(self) -> None:
        pick_folder(self, "A folder of checkpoints", lambda path: self.values.setText(str(path)))


class SweepView(LiveReport):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Sweep")
        self.factors = FactorRow("Vary", ALWAYS), FactorRow("and", (_NOTHING, *ALWAYS))
        count = QSpinBox(minimum=1, maximum=_MOST_EPISODES, value=20, singleStep=10)
        self.count = named(count, "Episodes of each", "How many episodes each variant plays")
        first = QSpinBox(maximum=MAX_SEED - _MOST_EPISODES)
        self.first = named(first, "First seed of each", "The seed of each variant's first episode")
        self.go = primary(button("Sweep", "Play the same seeds with each value", self.begin))
        for control in (
            self.count,
            Label("episodes each, from seed", FAINT, wrap=False),
            self.first,
            self.go,
        ):
            self.controls.addWidget(control)
        layout = self.layout()
        assert isinstance(layout, QBoxLayout)
        layout.insertLayout(0, row(*((factor, 1) for factor in self.factors)))
        for factor in self.factors:
            factor.values.returnPressed.connect(self.go.click)
        self.reporting.report = _INTRODUCTION
        self.save.setText("Export…")
        self.save.setToolTip("As a page, a figure, JSON or CSV")
        self._listing = Channel(session.background, session.failed.emit)
        self._listed: Request | None = None
        self._swept: Request | None = None
        self._followed: Request | None = None

    def sweep_checkpoints(self, folder: Path) -> None:
        self.factors[0].choose(ALWAYS[0], str(folder))
        self.factors[1].choose(_NOTHING)
        self.begin()

    def begin(self) -> None:
        if request := self._request():
            self._swept, vary = request, [one for factor in self.factors for one in factor.typed]
            seeds = range(self.first.value(), self.first.value() + self.count.value())
            self.start(partial(_reports, request, vary, seeds, self.session.jobs))

    def follow(self, link: Link) -> None:
        if (result := self._result()) and link.variant is not None:
            variant = result.found.variants[link.variant]
            self._followed = request = variant.request
            link = replace(link, label=variant.label)  # It heads the episode, beside the other.
            self.session.open_link(link, None if self._is_loaded(request) else request)

    def refresh(self) -> None:
        super().refresh()
        request, result, running = self._request(), self._result(), self.reporting.running
        self.go.setEnabled(bool(request) and not running)
        self.save.setEnabled(bool(result and result.found.outcomes))
        if not request:
            self.status.setText("Load the agent, to play new episodes.")
        if request and request is not self._listed:
            self._listed = request
            self._listing.call(partial(offers_of, request), self._list)

    def _list(self, offers: list[Offer]) -> None:
        for factor in self.factors:
            factor.list_also(offers)

    def _request(self) -> Request | None:
        """What is loaded, unless that is only a variant whose episode was opened."""
        if self._followed and self._is_loaded(self._followed):
            return self._swept
        return self.session.setup.request if self.session.setup else None

    def _is_loaded(self, wanted: Request) -> bool:
        loaded = self.session.setup and self.session.setup.request
        return bool(
            loaded and loaded.agent.source is wanted.agent.source and loaded.spec == wanted.spec
        )

    def _result(self) -> "Sweep | None":
        return getattr(self.reporting.report, "result", None)

    def _choose_file(self) -> None:
        from butfor.core.analysis.sweep.results import FORMATS

        if report := self.reporting.report:
            filters = ";;".join(f"{name} (*{suffix})" for suffix, name in FORMATS.items())
            pick_file(self, "Export", filters, self._write, file_name(report.title))

    def _write(self, path: Path) -> None:
        result = self._result()
        assert result

        def write() -> str:
            result.save(path, overwrite=True)  # the dialog has asked
            return f"Saved {path}."

        self._writing.call(write, self._tell, essential=True)
