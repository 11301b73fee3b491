"""Pictures of an episode that a report links to. With no frames, they are charts of its signals."""

import io
from collections.abc import Generator, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from butfor.core.analysis.blame.futures import Told, final_step, quoted_change, said
from butfor.core.analysis.what_if import LONG_EPISODE
from butfor.core.environments.domain import Domain
from butfor.core.environments.simulator import Simulator
from butfor.core.present.answers import View
from butfor.core.present.reports import Link, Part, Picture, Text
from butfor.core.present.sentences import deed, lowered
from butfor.core.present.signals import Signals, Tracer, as_path, over_time
from butfor.core.present.terms import agent_line
from butfor.core.recording.pacing import shown_at
from butfor.core.recording.recorded_audit import episode_with
from butfor.core.recording.recorded_blame import stored_blame, stored_futures
from butfor.core.recording.recording import Recording
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Scene, Step
from butfor.gui.drawing.painter import Shot, paint_shot, shown_size
from butfor.gui.drawing.theme import LIGHT
from butfor.gui.export.canvas import Drawing, font
from butfor.gui.export.frames import PHONE_WIDTH, nearer

_CHARTS, _NEAREST = 3, 0.6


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
    sentences = said(answer if change else None, Told(blame, None), advice=False)
    words = Text(" ".join(sentences).strip(), "faint")
    if not step.scene.picture:
        return [words, *_charts(recording.signals(episode), link, ranking)]
    # An episode may go on after its failure, which the next step then shows.
    after = min(episode.start + last.index + 1, episode[-1])
    scene = _impact(last) if last.ending else recording.step(after).scene
    ending = _ending(domain, last, scene, blame.failure or blame.ending)
    pictures = [_decision(domain, step), ending]
    rescues = blame.last_chance and not blame.last_chance.fails_later
    if change and rescues and (futures := stored_futures(recording, episode, blame)):
        scene = futures.changed.scene_at(last.index + 1 - change.step)
        caption = f"With {change.name} instead: {lowered(futures.changed.ending)}."
        pictures.append(_picture(Shot(domain, last, scene, heading=""), caption))
    return [words, *pictures]


def _impact(step: Step) -> Scene:
    """Of a crash, the first frame in which the agent, its first region, is closest to a thing."""
    assert step.ending

    def gap(scene: Scene) -> float:
        own, *others = (np.array(region.box) for region in scene.regions)
        apart = (np.maximum(own[:2] - box[2:], box[:2] - own[2:]).clip(0).sum() for box in others)
        return float(min(apart))

    scenes = [scene for scene in (*step.motion, step.ending.scene) if scene.regions[1:]]
    return min(scenes, key=gap) if step.ending.crashed and scenes else step.ending.scene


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
            parts.append(_decision(domain, step))
        yield None
        if (failure := world.failure()) or world.ended or rollout.index >= LONG_EPISODE:
            break
    if not draws:
        return _charts(tracer.signals, link, ranking)
    how = world.ending_text() if world.ended else failure.text if failure else "It goes on"
    return [*parts, _ending(domain, step, rollout.scene(), how)]


def _charts(signals: Signals, link: Link, ranking: Sequence[str]) -> list[Part]:
    """Its path, if it has one, and the features that matter most."""
    episodes, path = {"": signals}, signals.guess_path()
    places = {name: place for place, name in enumerate(ranking)}
    features = sorted(signals.of_kind("feature"), key=lambda one: places.get(one.name, len(places)))
    marks = () if link.step is None else ((link.step, f"step {link.step}"),)
    charts = [as_path(*path, episodes)] if path else []
    charts += [replace(over_time(one, episodes), marks=marks) for one in features[:_CHARTS]]
    return [replace(one, title=f"{one.title}, with seed {link.seed}") for one in charts[:_CHARTS]]


def _decision(domain: Domain, step: Step) -> Picture:
    caption = f"At step {step.index} it {deed(domain, step)}. {agent_line(domain, step.scene)}"
    return _picture(Shot(domain, step, step.scene, heading=""), caption)


def _ending(domain: Domain, step: Step, scene: Scene, how: str) -> Picture:
    caption = f"After step {step.index}: {lowered(how)}."
    return _picture(Shot(domain, step, scene, heading=""), caption)


def _picture(shot: Shot, caption: str) -> Picture:
    """It is painted small, so that its tags can still be read on a phone."""
    shot = nearer(shot)
    if shot.crop:  # A road is cut closer still, or three side by side would show nothing.
        shot = replace(shot, crop=(0, round(_NEAREST * shot.crop[1])))
    across, down = shown_size(shot)
    height = round(PHONE_WIDTH * down / across) + 4

    def paint(painter: QPainter) -> None:
        painter.setFont(font(10))
        paint_shot(painter, QRectF(0, 0, PHONE_WIDTH, height), shot, LIGHT)

    image = Drawing(PHONE_WIDTH, height, paint).image(3, paper=False)
    file, size = io.BytesIO(), (image.width(), image.height())
    pixels = Image.frombytes("RGBA", size, bytes(image.constBits()), "raw", "BGRa")
    pixels.save(file, "WEBP", quality=90)
    return Picture(caption, file.getvalue())
