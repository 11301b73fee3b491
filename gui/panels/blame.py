"""Blame under the timeline: its charts, their legend, and the buttons that steer the search."""

from PySide6.QtCore import Signal

from butfor.core.analysis.blame.findings import Blame
from butfor.core.analysis.blame.futures import final_step
from butfor.core.present.signals import number_text
from butfor.core.recording.recorded_blame import first_failure
from butfor.core.recording.recording import Recording
from butfor.gui.panels.blame_charts import FAILS, RESCUES, TAKEN, Grid, RegretPlot, SuccessPlot
from butfor.gui.panels.timeline import Timeline
from butfor.gui.state.session import Session
from butfor.gui.widgets import FAINT, Label, Panel, button, column, row, scrolling

_ROWS_IN_VIEW = 6
_CLOSE_COLUMNS = 40
_LEGEND = f"{TAKEN} what it did   {RESCUES} avoids the failure   {FAILS} still fails"


def blame_offer(session: Session, whole: bool = False) -> tuple[str, str]:
    """The text and tip of the button that leads on to blame, or nothing if there is no call for it.

    An episode that has not failed is asked about only at its end, or as a `whole`.
    """
    blaming, recording, step = session.blaming, session.recording, session.playback.step
    if recording is None or step is None:
        return "", ""
    if blaming.here:
        if not (blaming.found and blaming.quoted) or blaming.choice == blaming.quoted:
            return "", ""
        what = "the last chance" if blaming.found.last_chance else "where it lost most"
        return f"Show {what}", "Go there, ask why not, and play both futures (Y)"
    episode = recording.episode(session.playback.cursor)
    if (failure := first_failure(recording, episode)) is not None:
        when = f" at step {step.index + failure - session.playback.cursor:,}"
        when *= not (whole or failure == session.playback.cursor or step.failure)
        return f"Why did it fail{when}?", "Find the last decision that could have avoided it (Y)"
    if step.ending or (whole and recording.step(episode[-1]).ending):
        return "Where did it lose most?", "Find the step at which another action gains most (Y)"
    tip = "Play on, and see where it goes wrong (Y)"
    return "How does it end?" * bool(whole and session.setup), tip


def cost_of_failing(recording: Recording, episode: range) -> str:
    """A fine that came only with the failure. Its name often says what went wrong."""
    if (failure := first_failure(recording, episode)) is None or failure == episode.start:
        return ""
    before, step = recording.step(failure - 1), recording.step(failure)
    fines = [(paid, name) for name, paid in step.terms.items() if not before.terms.get(name)]
    paid, name = min(fines, default=(0, ""))
    if paid >= 0 or paid == step.reward:  # If it is the whole reward, its name adds nothing.
        return ""
    return f"Step {step.index:,} cost it {number_text(-paid)}, in the reward's term `{name}`."


class BlamePanel(Panel):
    agent_wanted, rule_wanted = Signal(), Signal()

    def __init__(self, session: Session, timeline: Timeline) -> None:
        super().__init__(session, "Blame")
        blaming, self.timeline = session.blaming, timeline
        self.grid, self.plot = Grid(timeline.span), RegretPlot(timeline.span)
        self.success = SuccessPlot(timeline.span)
        self.grid.chosen.connect(blaming.choose)
        tip = "Each cell changes one decision, and then lets the agent go on with the same luck"
        self.caption = Label(role=FAINT, wrap=False, tip=tip)
        self.caption.setMinimumWidth(1)
        self.steer = button("Cancel", "", self._steer)
        self.dismiss = button("Close", "Put the blame away (Esc)", blaming.close)
        self.define = button("Define failure…", "Fill in “Fails when”", self.rule_wanted.emit)
        self.area = scrolling(self.grid)
        foot = row((self.caption, 1), self.define, self.steer, self.dismiss)
        self.setLayout(column(self.success, self.plot, self.area, foot, gap=2))
        self._followed: object = None
        self._unasked: int | None = None
        """The first step of the episode that was blamed only for its story, with no charts."""
        blaming.changed.connect(self._show_or_hide)
        session.opened.connect(self.reveal)
        self.hide()

    def look_into_episode(self) -> None:
        """Blame the episode on screen, if it is over, so that its card can say why."""
        session, playback = self.session, self.session.playback
        recording, step = session.recording, playback.step
        if recording is None or not step or playback.playing or session.blaming.here:
            return
        episode = recording.episode(playback.cursor)
        over = recording.step(episode[-1]).ending or first_failure(recording, episode) is not None
        playable = session.setup and step.index == playback.cursor - episode.start
        if over and episode.start != self._unasked and (playable or session.blaming.marks(episode)):
            self._unasked = episode.start
            session.blaming.open(episode)

    def stop_looking(self) -> None:
        if self._is_unasked and self.session.blaming.choice is None:
            self.session.blaming.close()
        self.reveal()

    def reveal(self) -> None:
        self._unasked = None
        self._show_or_hide()

    @property
    def _is_unasked(self) -> bool:
        episode = self.session.blaming.episode
        return episode is not None and episode.start == self._unasked

    def refresh(self) -> None:
        blaming, line = self.session.blaming, self.fontMetrics().height()
        found, episode, recording = blaming.found, blaming.episode, self.session.recording
        if episode is None or recording is None:
            return
        if found is not self.grid.found:
            self.success.chart = found.onset.chart("Chance") if found and found.onset else None
        self.grid.found = self.plot.found = found
        self.success.setVisible(bool(self.success.chart and blaming.here))
        self.success.setFixedHeight(round(1.9 * line))
        self.grid.domain, self.grid.choice = recording.domain, blaming.choice
        actions = recording.summary["action"][episode.start - recording.first :]
        self.grid.actions_taken, self.plot.busy = actions[: len(episode)], blaming.running
        self.timeline.pin(self._view(episode), episode.start + final_step(found) if found else None)
        has_grid = bool(found and found.failed and blaming.here)
        self.area.setVisible(has_grid)
        says_more = any(one and one.value for lane in self.plot.lanes.values() for one in lane)
        self.plot.setVisible(bool(found and blaming.here) and (says_more or not has_grid))
        self.define.setVisible(bool(found and self.session.setup and not found.knows_failure))
        if found:
            rows, height = len(found.alternatives), self.grid.row_height
            self.grid.setMinimumHeight(height * rows)
            self.area.setFixedHeight(height * min(rows, _ROWS_IN_VIEW) + 2)
            self.plot.setFixedHeight(
                round(line * (1.3 * len(self.plot.lanes) if has_grid else 3.5))
            )
            if (chance := found.last_chance) and chance != self._followed:
                self._followed = chance
                self.area.ensureVisible(0, round((chance.row + 0.5) * height), 0, height)
        for chart in (self.grid, self.success, self.plot):
            chart.update()
        self.caption.setText(self._caption(found))
        text, tip = self._next_move(found)
        self.steer.setText(text)
        self.steer.setToolTip(tip)
        self.steer.setVisible(bool(text))

    def _view(self, episode: range) -> range | None:
        """A long episode is shown around the steps that were searched, to keep cells legible."""
        found, stop = self.session.blaming.found, len(episode)
        if found and found.failed and stop > _CLOSE_COLUMNS:
            last = found.loop.lap_end if found.loop else final_step(found)
            earliest = found.last_chance.step if found.last_chance else found.searched.start
            earliest = min(earliest, last) if found.trials else last
            # Widen in large jumps, so that the columns stay still while the grid fills in.
            columns = _CLOSE_COLUMNS * ((last - earliest + 10) // _CLOSE_COLUMNS + 1)
            first = max(0, min(last + 6, stop) - columns)
            return episode[first : first + columns]
        return None

    def _caption(self, found: Blame | None) -> str:
        blaming = self.session.blaming
        if not blaming.here:
            return "The blame is of another episode. Press Y to ask about this one."
        if found is None and self.session.setup is None:
            return "Blame plays the episode again, so it needs the agent."
        state = (
            "Working…   " if blaming.running else "" if found and found.finished else "Stopped.   "
        )
        if found and not found.failed:
            return f"{state}Regret is how much more another action would have returned."
        held = found and any(trial.rescued and len(trial.actions) > 1 for trial in found.trials)
        legend = _LEGEND + f"   {RESCUES}3 avoids it by changing 3 steps" * bool(held)
        return f"{state}{legend}   Click a cell to play it."

    def _next_move(self, found: Blame | None) -> tuple[str, str]:
        blaming = self.session.blaming
        if blaming.running:
            return "Cancel", "Stop here. What has been found stays."
        if self.session.setup is None:
            return "Load the agent…", "To try more alternatives"
        if not (found and found.finished):
            return "Continue", "Go on with the search"
        complete = all(found.regret) and not (found.failed and found.searched.start)
        complete &= not (found.last_chance and found.last_chance.coarse)
        if blaming.thorough or complete:
            return "", ""
        return "Search thoroughly", "Go back to the first step, and measure every step's regret"

    def _steer(self) -> None:
        blaming = self.session.blaming
        if blaming.running:
            blaming.cancel()
        elif self.session.setup is None:
            self.agent_wanted.emit()
        else:
            blaming.go_on(thorough=bool(blaming.found and blaming.found.finished))

    def _show_or_hide(self) -> None:
        shown = self.session.blaming.episode is not None and not self._is_unasked
        if self.isVisible() and not shown:
            self.timeline.pin(None)
        self.setVisible(shown)
        self.refresh_if_shown()
