"""The figures that can be made of what the window shows now."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from typing import ParamSpec

from butfor.core.analysis.audit import charts
from butfor.gui.export import grids, stills
from butfor.gui.export.figure import Figure
from butfor.gui.export.futures import Fork
from butfor.gui.export.plot import has_plot
from butfor.gui.shell.workspace import Workspace

STEP, CONVERGENCE = "This step", "Convergence"
Named = Iterator[tuple[str, Figure]]
P = ParamSpec("P")


def figures_on_screen(space: Workspace) -> dict[str, Figure]:
    """By name, with the likeliest first. None of them changes when the window does."""
    if space.shows_run:
        return dict(_of_audit(space))
    return dict([*_of_tool(space), *_of_step(space), *_of_episode(space)])


def _later(make: Callable[P, Figure], *arguments: P.args, **keywords: P.kwargs) -> Figure:
    """Leave the work to the thread that draws it."""
    return lambda kind, mm: make(*arguments, **keywords)(kind, mm)


def _edit(space: Workspace) -> str:
    session = space.session
    domain, real, state = session.domain, session.playback.step, session.hypothetical.state
    if domain and real and session.hypothetical.step and state is not None:
        return stills.edit_words(domain, real, state)
    return ""


def _of_step(space: Workspace) -> Named:
    session = space.session
    shot, recording, answer, told = session.shot(), session.recording, session.answer, session.told
    if shot is None or recording is None:
        return
    agent, edit, branch = recording.header.agent, _edit(space), space.tools.branch
    notes = [] if edit else recording.notes_to_send(session.playback.cursor)
    fork = branch.fork if branch.isVisible() else None
    blamed = Fork.of(shot.domain, shot.step, told) if told and told.futures else None
    if fork and blamed and fork.sides[1][0] == blamed.sides[1][0]:
        fork = None  # It is the blame's own change.
    yield STEP, stills.step_figure(shot, agent, notes, told, fork, edit)
    if either := fork or blamed:
        yield "The two futures", stills.futures_figure(either, agent, None if fork else told, edit)
    if answer and has_plot(answer):
        yield CONVERGENCE, stills.convergence_figure(answer, agent, edit)


def _of_tool(space: Workspace) -> Named:
    session, tool, compare = space.session, space.tools.policy_map, space.tools.compare
    recording, step, found = session.recording, session.playback.step, tool.grid.map
    if recording is not None and step and found and tool.grid.isVisible():
        by_cause, agent = tool.grid.by_cause and found.causes is not None, recording.header.agent
        about = tool.which.currentText(), recording.domain, step, agent, by_cause
        yield tool.title, _later(grids.map_figure, found, *about)
    if compare.view.isVisible() and (shot := compare.view.shot):
        shot, other = replace(shot, heading=None), compare.name
        yield "The second agent's answer", stills.step_figure(shot, other, edit=_edit(space))


def _of_episode(space: Workspace) -> Named:
    recording, blaming, heat_map = space.session.recording, space.session.blaming, space.heat_map
    if recording is None:
        return
    if space.blame.isVisible() and blaming.here and blaming.episode and (found := blaming.found):
        steps = space.blame.grid.steps_in_view()
        name = "The blame grid" if found.failed else "Regret"
        yield name, _later(grids.blame_figure, recording, blaming.episode, found, steps)
    if heat_map.isVisible() and (causes := copy(heat_map.cells.causes)).scores:
        causes.scores, causes.colours = dict(causes.scores), dict(causes.colours)
        numbers, method = (
            recording.episode(max(n for _, n in causes.scores)),
            space.session.view.method,
        )
        yield "Causes over time", _later(grids.causes_figure, recording, numbers, causes, method)


def _of_audit(space: Workspace) -> Named:
    session = space.session
    if not ((found := session.auditing.found) and session.domain):
        return
    for topic in (charts.ATTENTION, charts.WHERE, charts.AGAINST):
        about = found, session.domain, topic, session.view.method
        if (section := charts.section(found, topic)) and (drawn := charts.charts(*about)):
            yield section.title, _later(grids.audit_figure, *about)
            for one in drawn if drawn[1:] else ():
                yield f"{section.title}: {one.title}", _later(grids.audit_figure, *about, one.title)
