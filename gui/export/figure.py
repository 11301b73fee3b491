"""What every figure has in common: its formats, its width on paper, and its caption."""

from collections.abc import Callable
from pathlib import Path

from butfor.core.errors import ButforError
from butfor.core.present.privacy import base_name
from butfor.core.recording.format import replacing
from butfor.core.steps import Step

Figure = Callable[[str, float], bytes]
"""Lays itself out for a width in millimetres, and gives a "pdf", "svg" or "png" file."""

FIGURE_FORMATS = {".pdf": "PDF", ".svg": "SVG drawing", ".png": "PNG picture"}
NARROWEST, USUAL_WIDTH, WIDEST = 60, 170, 300
PNG_DPI = 400
MM_AN_INCH = 25.4


def save_figure(figure: Figure, path: Path, mm: float, overwrite: bool) -> None:
    suffix = path.suffix.lower()
    if suffix not in FIGURE_FORMATS:
        raise ButforError(f"{path} cannot hold a figure. End its name in .pdf, .png or .svg.")
    with replacing(path, overwrite) as partial:
        partial.write_bytes(figure(suffix[1:], mm))


def caption(title: str, agent: str, step: Step, last: int | None = None) -> str:
    """Where a figure comes from. It shows `step`, or the steps from there to `last`."""
    steps = f"step {step.index}" if last in (None, step.index) else f"steps {step.index} to {last}"
    return f"{title} · agent {base_name(agent)} · seed {step.seed} · {steps}"
