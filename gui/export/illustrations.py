"""Pictures of an episode that a report links to. With no frames, they are charts of its signals."""

import io
from collections.abc import Generator, Sequence
from dataclasses import replace

from PIL import Image
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from butfor.core.analysis.blame.futures import Told, final_step, quoted_change, said
from butfor.core.analysis.what_if import LONG_EPISODE
from butfor.core.environments.simulator import Simulator
from butfor.core.present.answers import View
from butfor.core.present.reports import Link, Part, Picture, Text
from butfor.core.present.sentences import deed, lowered
from butfor.core.present.signals import Signals, Tracer, as_path, over_time
from butfor.core.present.terms import agent_line, without_advice
from butfor.core.recording.pacing import shown_at
from butfor.core.recording.recorded_audit import episode_with
from butfor.core.recording.recorded_blame import stored_blame
from butfor.core.recording.recording import Recording
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Scene
from butfor.gui.drawing.painter import Shot, is_wide, paint_shot, shown_size
from butfor.gui.drawing.theme import LIGHT
from butfor.gui.export.canvas import Drawing, font
from butfor.gui.export.frames import PHONE_WIDTH, nearer

_CHARTS = 3


def from_recording(recording: Recording, link: Link, ranking: Sequence[str]) -> list[Part]:
    """Its blame, in words and pictures. Nothing, unless the recording holds it with its blame."""
    episode = None if link.actions else episode_with(recording, link.seed)
    blame = stored_blame(recording, episode) if episode else None
    if not (episode and blame):
        return []
    domain, change = recording.domain, quoted_change(blame, recording.domain)
    number = episode[: (change.step if change else final_step(blame)) + 1][-1]
    step, last = recording.step(number), recording.step(episode[: final_step(blame) + 1][-1])
    answer = shown_at(recording, number, View())[0]
    sentences = said(answer if change else None, Told(blame, None))
    words = Text(without_advice(" ".join(sentences)).strip(), "faint")
    if not step.scene.picture:
        return [words, *_charts(recording.signals(episode), link, ranking)]
    labels = ""
    if answer and answer.leading:
        why = "why" if answer.rival is None else f"why it did not {domain.do(answer.rival)}"
        labels = f" The labels say {why}."
    # An episode may go on after its failure, which the next step then shows.
    after = min(episode.start + last.index + 1, episode[-1])
    scene = last.ending.scene if last.ending else recording.step(after).scene
    shot = Shot(domain, step, step.scene, answer, heading="")
    ending = Shot(domain, last, scene, heading="")
    return [words, _decision(shot, labels), _ending(ending, blame.failure or blame.ending)]


def by_playing(
    setup: Setup, simulator: Simulator, link: Link, ranking: Sequence[str]
) -> Generator[None, None, list[Part]]:
    """Plays it as far as its failure or its end, and draws only two frames."""
    domain, rollout, world = setup.domain, setup.rollout(simulator), simulator.world
    draws = bool(rollout.start(link.seed).scene().picture)
    tracer, parts = Tracer(domain, 0), list[Part]()
    while True:
        linked, forced = rollout.index == link.step, link.actions[rollout.index :][:1]
        step = rollout.decide(domain, rollout.scene() if linked or not draws else Scene())
        step = replace(step, action=rollout.advance(*forced or [step.action]))
        if not draws:
            tracer.add(step)
        elif linked:
            parts.append(_decision(Shot(domain, step, step.scene, heading="")))
        yield None
        if (failure := world.failure()) or world.ended or rollout.index >= LONG_EPISODE:
            break
    if not draws:
        return _charts(tracer.signals, link, ranking)
    how = world.ending_text() if world.ended else failure.text if failure else "It goes on"
    return [*parts, _ending(Shot(domain, step, rollout.scene(), heading=""), how)]


def _charts(signals: Signals, link: Link, ranking: Sequence[str]) -> list[Part]:
    """Its path, if it has one, and the features that matter most."""
    episodes, path = {"": signals}, signals.guess_path()
    places = {name: place for place, name in enumerate(ranking)}
    features = sorted(signals.of_kind("feature"), key=lambda one: places.get(one.name, len(places)))
    marks = () if link.step is None else ((link.step, f"step {link.step}"),)
    charts = [as_path(*path, episodes)] if path else []
    charts += [replace(over_time(one, episodes), marks=marks) for one in features[:_CHARTS]]
    return [replace(one, title=f"{one.title}, with seed {link.seed}") for one in charts[:_CHARTS]]


def _decision(shot: Shot, more: str = "") -> Picture:
    domain, step = shot.domain, shot.step
    who = agent_line(domain, step.scene)
    return _picture(shot, f"At step {step.index} it {deed(domain, step)}.{more} {who}".strip())


def _ending(shot: Shot, how: str) -> Picture:
    return _picture(shot, f"After step {shot.step.index}: {lowered(how)}.")


def _picture(shot: Shot, caption: str) -> Picture:
    """It is painted small, so that its labels can still be read on a phone."""
    shot = nearer(shot)
    across, down = shown_size(shot)
    labels = (130 if is_wide(shot.scene) else 70) * bool(shot.answer)
    height = round(PHONE_WIDTH * down / across) + labels + 4

    def paint(painter: QPainter) -> None:
        painter.setFont(font(10))
        paint_shot(painter, QRectF(0, 0, PHONE_WIDTH, height), shot, LIGHT)

    image = Drawing(PHONE_WIDTH, height, paint).image(3, paper=False)
    file, size = io.BytesIO(), (image.width(), image.height())
    pixels = Image.frombytes("RGBA", size, bytes(image.constBits()), "raw", "BGRa")
    _, top, _, bottom = pixels.getbbox() or (0, 0, *size)  # Labels seldom fill their room.
    pixels.crop((0, top, size[0], bottom)).save(file, "WEBP", quality=90)
    return Picture(caption, file.getvalue())
