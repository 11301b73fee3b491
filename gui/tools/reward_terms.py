"""What the paused action gains and gives up against another, in each term of the reward."""

import numpy as np

from butfor.core.analysis.rewards.action_report import action_report
from butfor.core.analysis.rewards.action_terms import ActionTerms, compare_actions, usual_rival
from butfor.core.environments.domain import Domain
from butfor.core.errors import ButforError
from butfor.core.steps import Action, Step
from butfor.gui.panels.report_view import ReportView
from butfor.gui.state.session import Session
from butfor.gui.tools.tool import Shown, Tool
from butfor.gui.widgets import FAINT, WARNING, Label, choice, column, row


class RewardTermsTool(Tool):
    title, shortcut = "Gains and losses", "R"
    purpose = "See what this action gains and gives up, in each term of the reward"
    plays_forward = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.found: ActionTerms | None = None
        self.channel = self.new_channel(session.simulation, self._failed)
        self.rival = choice("Other action", "The agent chooses every later action", self._run)
        self.view, self.status = ReportView(session), Label(role=FAINT, wrap=False)
        self.error = Label(role=WARNING)
        self.status.setMinimumWidth(1)
        controls = row(Label("Against", FAINT, wrap=False), self.rival, (self.status, 1))
        self.body.setLayout(column(controls, self.error, (self.view, 1), margin=6))
        self.setFocusProxy(self.rival)
        self._rivals: list[Action] = []

    def show_step(self, shown: Shown) -> None:
        domain, step, asked = shown.domain, shown.edited or shown.step, self.session.view.rival
        if not self.is_new(step, asked):
            return
        named = _rivals(domain, step)
        self._rivals = list(named)
        self.rival.clear()
        self.rival.addItems(list(named.values()))
        try:
            is_whole = asked in named and self.session.question.dimension is None
            first = asked if is_whole else usual_rival(domain, step)
        except ButforError as error:
            self._failed(str(error))
            return
        self.rival.setCurrentIndex(self._rivals.index(first) if first in self._rivals else 0)
        self._run()

    def _run(self) -> None:
        if not (self.shown and self._rivals):
            return
        hypothetical, step = self.session.hypothetical, self.shown.edited or self.shown.step
        rival, state = self._rivals[self.rival.currentIndex()], hypothetical.state
        job = hypothetical.in_sandbox(
            lambda sandbox, _, earlier: compare_actions(
                sandbox.setup, sandbox.rollout.simulator, step, earlier, rival, state
            )
        )
        self._failed("")
        self.status.setText("Playing both actions…")
        self.channel.start(job, self._arrived)

    def _arrived(self, found: ActionTerms) -> None:
        assert self.shown is not None
        self.found, report = found, action_report(found, self.shown.domain)
        self.status.setText(report.doing)
        self.view.show_report(report)

    def _failed(self, message: str) -> None:
        self.channel.cancel()
        self.found = None
        self.status.clear()
        self.error.say(message)
        self.view.show_report(None)


def _rivals(domain: Domain, step: Step) -> dict[Action, str]:
    """The actions to offer, with their names."""
    named: dict[Action, str] = {a: action.name for a, action in enumerate(domain.actions)}
    if domain.action_range:
        middle = usual_rival(domain, step)
        opposite = tuple(np.clip(2 * np.array(middle) - step.action, *domain.action_range).tolist())
        named = {opposite: "the opposite action", middle: "the middle of the range"}
    return {a: name for a, name in named.items() if a not in (step.action, *step.forbidden)}
