"""Makes the wanted figure from a recording, playing or explaining what the file does not hold."""

from collections import deque
from collections.abc import Generator, Iterable
from dataclasses import replace
from typing import TypeVar

from butfor.core.analysis.audit import charts
from butfor.core.analysis.episode_causes import EpisodeCauses, explain_steps
from butfor.core.analysis.what_if import Sandbox
from butfor.core.environments.parsing import parse_action, parse_edits
from butfor.core.errors import ButforError
from butfor.core.explain.questions import Question, overview_question
from butfor.core.present.answers import Answer, View
from butfor.core.recording.pacing import shown_at
from butfor.core.recording.recorded_audit import stored_audit
from butfor.core.recording.recorded_blame import blames_among, told_at
from butfor.core.recording.recorder import repeatable_explanation
from butfor.core.recording.recording import Recording
from butfor.core.recording.selection import most_telling
from butfor.gui.drawing.painter import Shot
from butfor.gui.export import grids, stills
from butfor.gui.export.figure import MAPS, OF_AN_AUDIT, OWN_CHOICE, Figure, Wanted
from butfor.gui.export.film import Shots
from butfor.gui.export.futures import Fork

_TOPICS = dict(zip(OF_AN_AUDIT, (charts.ATTENTION, charts.WHERE, charts.AGAINST), strict=True))
T = TypeVar("T")


def figure_of(
    recording: Recording, numbers: range, view: View, wanted: Wanted
) -> Generator[float, None, Figure]:
    """Yields its progress, where it has many steps to explain."""
    if wanted.kind in OF_AN_AUDIT:
        return _of_audit(recording, view, wanted)
    if wanted.kind == "blame":
        return _of_blame(recording, numbers)
    number = most_telling(recording, numbers)
    if wanted.kind in MAPS:
        return _of_map(recording, number, view, wanted)
    if wanted.kind != "causes":
        return _of_step(recording, number, view, wanted)
    numbers, causes = _within(recording.episode(number), numbers), EpisodeCauses()
    question = overview_question(recording.domain, Question())
    lacking = any(recording.explanation(one, question) is None for one in numbers)
    setup = wanted.agent() if wanted.agent and lacking else None
    for at, answer, _ in explain_steps(recording, numbers, question, setup):
        if answer:
            causes.add(at, answer)
        yield (at - numbers.start) / len(numbers)
    return grids.causes_figure(recording, numbers, causes, view.method)


def _of_step(recording: Recording, number: int, view: View, wanted: Wanted) -> Figure:
    domain, agent, notes = recording.domain, recording.header.agent, recording.notes_to_send(number)
    real = step = recording.step(number)
    (answer, told), state, fork, edit = shown_at(recording, number, view), None, None, ""
    if wanted.what_if:
        state = parse_edits(wanted.what_if, domain, real)
        if (state == real.state).all():
            raise ButforError(f"At step {real.index} that is already so. Give another value.")
        sandbox, told, notes = _sandbox(recording, wanted), None, []
        step = _last(sandbox.imagine(real, recording.actions_before(number), state))
        answer = Answer(domain, step, repeatable_explanation(sandbox.setup, step, Question()), view)
        edit = stills.edit_words(domain, real, state)
    if wanted.branch:
        if wanted.what_if and real.sight:
            raise ButforError("An edit of a picture is not of the world, so it cannot be played.")
        own = wanted.branch.lower() == OWN_CHOICE
        action = None if own else parse_action(wanted.branch, domain)
        earlier = recording.actions_before(number)
        played = _sandbox(recording, wanted).branch(real, earlier, state, action)
        fork, told = Fork.branched(domain, real, _last(played), bool(edit)), None
    if wanted.kind == "futures":
        if not fork and (told := told_at(recording, number)) and told.futures and not edit:
            fork = Fork.of(domain, real, told)
        if not fork:
            raise ButforError(
                f"{recording.path} holds no two futures there. Add --branch ACTION, or choose the "
                "last chance of an episode that `butfor blame` has been run on."
            )
        return stills.futures_figure(fork, agent, told, edit)
    if wanted.kind == "step":
        shot = Shot(domain, step, step.scene, answer, not edit, hypothetical=bool(edit))
        shot = replace(shot, signals=Shots(recording).at(number).signals)
        return stills.step_figure(shot, agent, notes, told, fork, edit)
    if answer is None:
        raise ButforError(
            f"{recording.path} has no explanation there, so there is nothing to plot. "
            "Choose an explained step, or record with --explain all."
        )
    return stills.convergence_figure(answer, agent, edit)


def _of_blame(recording: Recording, numbers: range) -> Figure:
    for episode, found in blames_among(recording, numbers):
        part = _within(episode, numbers)
        steps = range(part.start - episode.start, part.stop - episode.start)
        return grids.blame_figure(recording, episode, found, None if part == episode else steps)
    raise ButforError(
        f"{recording.path} holds no blame there. Add it with: butfor blame FILE --episode E"
    )


def _of_map(recording: Recording, number: int, view: View, wanted: Wanted) -> Figure:
    domain, step, by_cause = recording.domain, recording.step(number), wanted.kind == "cause-map"
    if not (maps := {} if step.sight else domain.maps(step)):
        raise ButforError("A policy map varies a few numbers, and this step has none to vary.")
    name = grids.titled(list(maps), wanted.only)[0]
    made = _sandbox(recording, wanted).policy_map(
        step, recording.actions_before(number), maps[name], Question(), view.method
    )
    found = _last(made) if by_cause else next(filter(None, made))
    return grids.map_figure(found, name, domain, step, recording.header.agent, by_cause)


def _of_audit(recording: Recording, view: View, wanted: Wanted) -> Figure:
    if (found := stored_audit(recording)) is None:
        raise ButforError(f"{recording.path} holds no audit. Make one with: butfor audit ENV -o F")
    topic = _TOPICS[wanted.kind]
    return grids.audit_figure(found, recording.domain, topic, view.method, wanted.only)


def _sandbox(recording: Recording, wanted: Wanted) -> Sandbox:
    if wanted.agent is None:
        raise ButforError(
            f"That needs the agent, {recording.header.agent}, which is not in {recording.path}. "
            "Add --agent FILE."
        )
    setup = wanted.agent()
    return Sandbox(setup, setup.request.spec.start())


def _last(items: Iterable[T | None]) -> T:
    return deque((item for item in items if item is not None), maxlen=1)[0]


def _within(episode: range, numbers: range) -> range:
    return range(max(episode.start, numbers.start), min(episode.stop, numbers.stop))
