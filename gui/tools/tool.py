"""What the tools have in common. Each opens on demand, in a tab beside the explanation."""

from typing import ClassVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QStackedLayout, QWidget

from butfor.core.environments.domain import Domain
from butfor.core.steps import Step
from butfor.gui.state.session import Session
from butfor.gui.widgets import FAINT, Label, Panel, button, card, column, row


class Tool(Panel):
    """Shows its `body` when it can work, and otherwise says what it is waiting for."""

    title: ClassVar[str]
    shortcut: ClassVar[str]
    purpose: ClassVar[str]
    needs_agent: ClassVar[bool] = True
    needs_pause: ClassVar[bool] = True

    agent_wanted = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session, self.title)
        self.body, excuse = QWidget(), QWidget()
        self._excuse = Label(role=FAINT)
        self._excuse.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._load = button("Load the agent…", "The one that was recorded", self.agent_wanted.emit)
        excuse.setLayout(column(None, self._excuse, row(None, self._load, None), None))
        self._pages = QStackedLayout(card(self))
        self._pages.addWidget(self.body)
        self._pages.addWidget(excuse)

    def show_step(self, domain: Domain, step: Step) -> None:
        """Bring the body up to date with the played step. Any agent that it needs is loaded."""
        raise NotImplementedError

    def lacks_agent(self) -> bool:
        return self.needs_agent and self.session.setup is None

    def why_unfit(self) -> str:
        """Why the tool cannot work on what is shown, even when paused and with the agent."""
        return ""

    def rest(self) -> None:
        """Stop any work, because the tool is hidden or has nothing to work on."""

    def put_away(self) -> None:
        """Its tab has been closed."""
        self.session.tracing.lay(self.title, ())

    def refresh(self) -> None:
        session = self.session
        unfit = self.why_unfit()
        lacks_agent = self.lacks_agent() and session.step is not None and not unfit
        waits = session.step is None or (self.needs_pause and session.playback.playing)
        waits |= bool(unfit)
        self._pages.setCurrentIndex(lacks_agent or waits)
        self._load.setVisible(lacks_agent)
        missing = "It needs the agent, which is not in the recording."
        self._excuse.setText(
            unfit or f"{self.purpose}. {missing if lacks_agent else 'Pause first.'}"
        )
        if lacks_agent or waits or not (session.domain and session.playback.step):
            self.rest()
        else:
            self.show_step(session.domain, session.playback.step)

    def hideEvent(self, event: QHideEvent) -> None:
        self.rest()
