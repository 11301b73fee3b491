"""The light and dark themes, and the colours of causes."""

from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QPalette

from butfor.core.present.colours import CAUSE_COLOURS as CAUSE_COLOURS
from butfor.core.present.colours import DARK as DARK
from butfor.core.present.colours import LIGHT as LIGHT
from butfor.core.present.colours import Theme as Theme
from butfor.resources import FOLDER

# Paul Tol's light scheme is paler than the causes' colours, so the two are not confused.
ACTION_COLOURS = ("#77aadd", "#dddddd", "#ee8866", "#bbcc33", "#bb99ee", "#99ddff", "#eedd88")
# Reward terms: cool for those that pay, and warm for those that cost.
GAIN_COLOURS = ("#44aa99", "#6699dd", "#99b040", "#8877cc", "#66ccdd")
LOSS_COLOURS = ("#dd6677", "#e0a040", "#bb55aa", "#aa7755")
NO_CAUSE = "#dddddd"


_applied = LIGHT


def cause_colour(index: int) -> QColor:
    return QColor(CAUSE_COLOURS[index % len(CAUSE_COLOURS)])


def tint(colour: QColor | str, opacity: float) -> QColor:
    tinted = QColor(colour)
    tinted.setAlphaF(min(1.0, max(0.0, opacity)))
    return tinted


def current() -> Theme:
    """The theme in use. Asking Qt for its palette would release the GIL and stall painting."""
    return _applied


def apply(choice: str) -> None:
    """Use the "light" or the "dark" theme. Any other choice follows the system."""
    global _applied
    system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    _applied = {"light": LIGHT, "dark": DARK}.get(choice, DARK if system_is_dark else LIGHT)
    QGuiApplication.setPalette(_palette(_applied))


def _palette(theme: Theme) -> QPalette:
    role, palette = QPalette.ColorRole, QPalette(QColor(theme.window), QColor(theme.window))
    for colour, roles in (
        (theme.surface, (role.Base, role.Button, role.ToolTipBase)),
        (theme.window, (role.AlternateBase, role.HighlightedText)),
        (theme.text, (role.Text, role.WindowText, role.ButtonText, role.ToolTipText)),
        (theme.faint, (role.PlaceholderText,)),
        (theme.line, (role.Mid,)),
        (theme.accent, (role.Highlight, role.Accent, role.Link)),
        (theme.warning, (role.BrightText,)),
        (theme.danger, (role.LinkVisited,)),
    ):
        for one in roles:
            palette.setColor(one, QColor(colour))
    for one in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, one, tint(theme.faint, 0.6))
    return palette


def style_sheet(theme: Theme) -> str:
    """The shapes and spacing of Qt's own controls, in the theme's colours."""
    tints = {"glow": tint(theme.accent, 0.15), "dim": tint(theme.faint, 0.55)}
    tints["shade"] = tint(theme.line, 0.2)
    names = vars(theme) | {key: one.name(QColor.NameFormat.HexArgb) for key, one in tints.items()}
    sheet = Template((FOLDER / "window.qss").read_text("utf-8"))
    return sheet.substitute(names, folder=FOLDER.as_posix())
