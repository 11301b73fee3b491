"""What the tools have in common. Each opens on demand, in a tab beside the explanation."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QStackedLayout, QWidget

from butfor.core.environments.domain import Domain
from butfor.core.recording.recording import Recording
from butfor.core.steps import Step
from butfor.gui.state.session import Session
from butfor.gui.state.workers import Channel, Worker
from butfor.gui.widgets import FAINT, Label, Panel, button, card, column, row

_NO_FUTURE = (
    "An edit of the picture changes only what the agent sees, and not the world, so it cannot be "
    "played forward. Press Esc to undo it."
)


class Shown(NamedTuple):
    """What a tool works on."""

    recording: Recording
    domain: Domain
    number: int
    step: Step
    """As it was played."""
    edited: Step | None

    @property
    def episode(self) -> range:
        return self.recording.episode(self.number)


class Tool(Panel):
    """Shows its `body` when it can work, and otherwise says what it is waiting for.

    At rest, its work is cancelled and its controls are off. So nothing that was made for one step
    or environment can act on another.
    """

    title: ClassVar[str]
    shortcut: ClassVar[str]
    purpose: ClassVar[str]
    needs_agent: ClassVar[bool] = True
    needs_pause: ClassVar[bool] = True
    plays_forward: ClassVar[bool] = False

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
        self.shown: Shown | None = None
        """None at rest."""
        self._channels: list[Channel] = []
        self._subject: tuple[object, ...] = ()
        self._recording = session.recording

    @property
    def busy(self) -> bool:
        return any(channel.busy for channel in self._channels)

    def new_channel(self, worker: Worker, on_error: Callable[[str], object]) -> Channel:
        """For work that stops when the tool rests."""
        self._channels.append(Channel(worker, on_error))
        return self._channels[-1]

    def is_new(self, *subject: object) -> bool:
        """Whether the tool has rested, or had another subject, since it last asked this."""
        before, self._subject = self._subject, subject
        return subject != before

    def show_step(self, shown: Shown) -> None:
        """Bring the body up to date. Any agent that it needs is loaded."""
        raise NotImplementedError

    def lacks_agent(self) -> bool:
        return self.needs_agent and self.session.setup is None

    def why_unfit(self) -> str:
        """Why the tool cannot work on what is shown, even when paused and with the agent."""
        edited = self.session.hypothetical.step
        return _NO_FUTURE if self.plays_forward and edited and edited.sight else ""

    def rest(self) -> None:
        """Stop any work, because the tool is hidden or has nothing to work on."""
        for channel in self._channels:
            channel.cancel()
        self.shown, self._subject = None, ()

    def put_away(self) -> None:
        """Its tab has been closed."""
        self.session.tracing.lay(self.title, ())

    def start_over(self) -> None:
        """Drop whatever was made for the last recording."""

    def refresh_if_shown(self) -> None:
        if self.session.recording is not self._recording:
            self._recording = self.session.recording
            self.rest()
            self.start_over()
        super().refresh_if_shown()

    def refresh(self) -> None:
        playback, unfit = self.session.playback, self.why_unfit()
        recording, step = playback.recording, playback.step
        lacks_agent = self.lacks_agent() and step is not None and not unfit
        waits = bool(lacks_agent or unfit or not step or (self.needs_pause and playback.playing))
        self._pages.setCurrentIndex(waits)
        self.body.setEnabled(not waits)  # A hidden control can still take the keyboard.
        self._load.setVisible(lacks_agent)
        missing = "It needs the agent, which is not in the recording."
        self._excuse.setText(
            unfit or f"{self.purpose}. {missing if lacks_agent else 'Pause first.'}"
        )
        if waits or recording is None or step is None:
            self.rest()
        else:
            edited = self.session.hypothetical.step
            self.shown = Shown(recording, recording.domain, playback.cursor, step, edited)
            self.show_step(self.shown)

    def hideEvent(self, event: QHideEvent) -> None:
        self.rest()
