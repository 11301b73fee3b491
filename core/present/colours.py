"""The colours of the window, the pages and the charts."""

from dataclasses import dataclass

# From the palettes of Okabe and Ito, and of Tol, which most colour-blind people can tell apart.
CAUSE_COLOURS = (
    "#009e73",
    "#e69f00",
    "#3d8fd9",
    "#cc79a7",
    "#d55e00",
    "#56c4e9",
    "#b5a800",
    "#9080e8",
)


@dataclass(frozen=True)
class Theme:
    window: str
    surface: str
    text: str
    faint: str
    line: str
    accent: str
    warning: str
    danger: str


LIGHT = Theme(
    "#f3f4f6", "#ffffff", "#1b1f24", "#5c6570", "#cfd4da", "#1f62c4", "#8a5200", "#c62828"
)
DARK = Theme("#1d2025", "#2d3239", "#e9ecef", "#a8b0ba", "#4d545c", "#7fb2ff", "#f0b84f", "#ff6b6b")
