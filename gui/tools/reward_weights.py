"""Change the weights of the reward's terms, and see the episodes ranked again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QDoubleSpinBox, QFormLayout, QWidget

from butfor.core.analysis.rewards.other_weights import (
    Episode,
    play,
    ranked_again,
    solved_again,
    term_names,
)
from butfor.core.analysis.what_if import Sandbox
from butfor.core.present.reports import Report, Section
from butfor.core.recording.recorded_audit import episode_row
from butfor.core.recording.recording import Recording
from butfor.core.rewards.terms import UNSPLIT, Amounts, add_to
from butfor.core.rollout.rollout import MAX_SEED
from butfor.core.steps import Moment
from butfor.gui.panels.report_view import ReportView
from butfor.gui.state.session import Session
from butfor.gui.tools.tool import Shown, Tool
from butfor.gui.widgets import (
    FAINT,
    WARNING,
    Label,
    button,
    column,
    number_box,
    row,
    scrolling,
    tooltip,
)

_MORE, _MOST_TERMS, _LARGEST = 20, 40, 1e4
_NO_TERMS = "The reward has no terms here: it could not be split, or the recording is an old one."


class RewardWeightsTool(Tool):
    title, shortcut = "Other weights", "K"
    purpose = "Change the weight of a reward's term, and rank the episodes again"
    needs_agent = needs_pause = False

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.boxes: dict[str, QDoubleSpinBox] = {}
        self.view, self.error = ReportView(session), Label(role=WARNING)
        self.view.followed.connect(session.open_link)
        self._reading = self.new_channel(session.background, self.error.say)
        self._ranking = self.new_channel(session.background, self.error.say)
        self._playing = self.new_channel(session.simulation, self.error.say)
        self._solving = self.new_channel(session.simulation, self.error.say)
        self.reset = button("Reset", "Put every weight back to 1", self._reset)
        tip = "Play further seeds without drawing them, and rank those too"
        self.more = button(f"Add {_MORE} episodes", tip, self._play_more)
        form = QWidget()
        self._form = QFormLayout(form)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._terms = scrolling(form)
        hint = Label("Multiply each term by", FAINT)
        side = column(hint, (self._terms, 1), row(self.reset, self.more, None))
        self.body.setLayout(row(side, (column(self.error, (self.view, 1)), 1), margin=6))
        self.error.hide()
        self._environment = ""
        self._recorded: dict[int, Episode] = {}
        """By the number of each one's first step."""
        self._added: list[Episode] = []
        self._ranked: Report | None = None
        self._solved: tuple[Section, ...] = ()

    @property
    def episodes(self) -> list[Episode]:
        recorded = list(self._recorded.values())
        seeds = {one.seed for one in recorded}
        return recorded + [one for one in self._added if one.seed not in seeds]

    @property
    def weights(self) -> dict[str, float]:
        return {name: box.value() for name, box in self.boxes.items() if box.value() != 1}

    def show_step(self, shown: Shown) -> None:
        recording, setup = shown.recording, self.session.setup
        if shown.domain.title != self._environment:  # A link opens another run of the same one.
            self._environment, self.boxes = shown.domain.title, {}
            while self._form.rowCount():
                self._form.removeRow(0)
        endings = int((recording.summary["moments"] & int(Moment.ENDING) != 0).sum())
        if not self._reading.busy and self.is_new(recording.first, endings, setup and setup.agent):
            known = set(self._recorded)
            self.more.setVisible(setup is not None)
            self._reading.start(lambda _: _read(recording, known), self._have_read, self.refresh)

    def rest(self) -> None:
        super().rest()
        self.more.setEnabled(True)

    def start_over(self) -> None:
        self._recorded, self._added, self._ranked, self._solved = {}, [], None, ()
        self._show()

    def _have_read(self, episodes: dict[int, Episode]) -> None:
        self._recorded |= episodes
        self._rank()
        if not self._solved and not self._solving.busy:
            self._solve()

    def _play_more(self) -> None:
        first = 1 + max((one.seed for one in self.episodes), default=-1)

        def job(sandbox: Sandbox, *_: object) -> Iterator[Episode | None]:
            rollout = sandbox.setup.rollout(sandbox.rollout.simulator, terms=True)
            for seed in range(first, first + _MORE):
                yield replace((yield from play(rollout, seed % MAX_SEED)), actions=())

        def arrived(episode: Episode) -> None:
            self._added.append(episode)
            self._rank()

        self.more.setEnabled(False)
        work = self.session.hypothetical.in_sandbox(job)
        self._playing.start(work, arrived, lambda: self.more.setEnabled(True))

    def _reset(self) -> None:
        for box in self.boxes.values():
            with QSignalBlocker(box):
                box.setValue(1)
        self._weights_changed()

    def _weights_changed(self) -> None:
        self._rank()
        self._solve()

    def _rank(self) -> None:
        episodes, weights, setup = self.episodes, self.weights, self.session.setup
        solved = setup.agent.solved if setup else None

        def arrived(found: tuple[list[str], Report]) -> None:
            names, self._ranked = found
            self.error.say(_NO_TERMS * (names == [UNSPLIT]))
            self._add_boxes(names)
            self._show()

        self._ranking.call(
            lambda: (term_names(episodes, solved), ranked_again(episodes, weights)), arrived
        )

    def _solve(self) -> None:
        weights, seeds, setup = self.weights, [e.seed for e in self.episodes], self.session.setup
        self._solving.cancel()
        self._solved = ()

        def arrived(section: Section) -> None:
            self._solved = (section,)
            self._show()

        if weights and setup and setup.agent.solved:
            job = self.session.hypothetical.in_sandbox(
                lambda box, *_: solved_again(box.setup, box.rollout.simulator, weights, seeds)
            )
            self._solving.start(job, arrived)

    def _add_boxes(self, names: Sequence[str]) -> None:
        metrics = self.fontMetrics()
        line = metrics.height()
        for name in names:
            if name not in self.boxes and len(self.boxes) < _MOST_TERMS:
                self.boxes[name] = box = number_box(f"Weight of {name}")
                box.setRange(-_LARGEST, _LARGEST)
                box.setDecimals(2)
                box.setSingleStep(0.25)
                box.setPrefix("× ")
                box.setValue(1)
                box.valueChanged.connect(self._weights_changed)
                box.setFixedWidth(6 * line)
                short = metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, 9 * line)
                label = Label(short, wrap=False, tip=tooltip(name))
                self._form.addRow(label, box)
                label.show()  # hidden widgets are left out of the form's size
                box.show()
        self._terms.setMinimumWidth(self._form.sizeHint().width() + line)

    def _show(self) -> None:
        ranked = self._ranked
        self.view.show_report(ranked and replace(ranked, sections=self._solved + ranked.sections))


def _read(recording: Recording, known: set[int]) -> Iterator[dict[int, Episode] | None]:
    """The last item is every whole episode that is not `known` yet."""
    found = {}
    for numbers in recording.episodes():
        if numbers.start in known:
            continue
        last = recording.step(numbers[-1])
        if last.ending and last.index + 1 == len(numbers):
            terms, listed = Amounts(), episode_row(recording, numbers)
            for step in recording.bare_steps(numbers):
                add_to(terms, step.terms or {UNSPLIT: step.reward})
                yield None
            found[numbers.start] = Episode(last.seed, listed.outcome, bool(listed.failure), terms)
    yield found
