"""What the page and the report share: their template, their terms, and frames for a phone."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import replace
from html import escape

from PIL import Image

from butfor.core.families.highway.domain import OWN_CAR
from butfor.core.steps import Scene
from butfor.gui.drawing.painter import Shot, is_wide

PHONE_WIDTH = 360
_NEAR_ROAD = 0.45


def paragraphs(texts: Iterable[str], style: str = "") -> str:
    return "".join(f'<p class="{style}">{escape(text)}</p>' for text in texts if text)


def definitions(lines: Mapping[str, str]) -> str:
    rows = (f"<div><dt>{escape(t)}</dt> <dd>{escape(line)}</dd></div>" for t, line in lines.items())
    return f"<dl>{''.join(rows)}</dl>"


def nearer(shot: Shot) -> Shot:
    """A long road ends early, so that its cars are large enough. Other frames stay as they are.

    Only the scene's size is cut. The painter then points at what lies beyond it.
    """
    scene, step, width = shot.scene, shot.step, round(shot.scene.size[0] * _NEAR_ROAD)
    near = any(region.name == OWN_CAR and region.box[2] < width / 2 for region in scene.regions)
    if not (near and is_wide(scene)):
        return shot
    scene = replace(scene, size=(width, scene.size[1]))
    if step.ending and shot.scene is step.ending.scene:
        step = replace(step, ending=replace(step.ending, scene=scene))
    return replace(shot, step=step, scene=scene)


def trimmed(scene: Scene) -> Scene:
    """The scene with its picture cut to its size."""
    if not scene.picture:
        return scene
    file = io.BytesIO()
    Image.open(io.BytesIO(scene.picture)).crop((0, 0, *scene.size)).save(
        file, "WEBP", lossless=True
    )
    return replace(scene, picture=file.getvalue())
