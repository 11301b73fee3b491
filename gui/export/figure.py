"""What every figure has in common: its formats, its width on paper, and its caption."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from butfor.core.errors import ButforError
from butfor.core.files import replacing
from butfor.core.present.privacy import base_name
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Step

Figure = Callable[[str, float], bytes]
"""Lays itself out for a width in millimetres, and gives a "pdf", "svg" or "png" file."""

FIGURE_FORMATS = {".pdf": "PDF", ".svg": "SVG drawing", ".png": "PNG picture"}
NARROWEST, USUAL_WIDTH, WIDEST = 60, 170, 300
PNG_DPI = 400
MM_AN_INCH = 25.4
OF_A_STEP, MAPS = ("step", "convergence", "futures"), ("policy-map", "cause-map")
OF_AN_AUDIT = "attention", "where", "against"
KINDS = *OF_A_STEP, "blame", "causes", *MAPS, *OF_AN_AUDIT
OWN_CHOICE = "own"


@dataclass(frozen=True)
class Wanted:
    """Which figure of a recording is wanted."""

    kind: str = "step"
    mm: float = USUAL_WIDTH
    only: str = ""
    """Words from the title of one of several charts or maps."""
    what_if: tuple[str, ...] = ()
    """Edits of the step, each as NAME=VALUE."""
    branch: str = ""
    """The action to play instead, as typed."""
    agent: Callable[[], Setup] | None = None
    """Loads the recording's agent. None if it is not at hand."""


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
