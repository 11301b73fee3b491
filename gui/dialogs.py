"""Dialogs for choosing files and agents. None of them stops the event loop."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QPushButton,
    QWidget,
)

from butfor.core.agents.formats import FORMATS
from butfor.core.environments.options import parse_options
from butfor.core.present.privacy import base_name
from butfor.core.recording.header import Header
from butfor.core.recording.recorded_agent import Option, missing_secrets, what_would_run
from butfor.gui.widgets import FAINT, WARNING, Label, button, primary, row, text_box

AGENT_FILES = f"Agents ({' '.join(f'*{suffix}' for suffix in FORMATS)})"
RECORDING_FILES = "butfor recordings (*.butfor)"
SOLVED_ENVIRONMENTS = ("FrozenLake-v1", "CliffWalking-v1")


def pick_file(
    parent: QWidget, title: str, filters: str, chosen: Callable[[Path], object], save_as: str = ""
) -> None:
    """Ask for a file to open or, given a name to suggest in `save_as`, for one to write."""
    dialog = QFileDialog(parent, title, filter=filters)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    def use_suffix_of(selected: str) -> None:
        dialog.setDefaultSuffix(re.findall(r"\*\.(\w+)", selected)[0])

    def selected(name: str) -> None:
        # Qt adds no suffix to a name with a dot in it, such as lr=0.001.
        suffix, wanted = Path(name).suffix.lower(), f".{dialog.defaultSuffix()}"
        another_format = ";;" in filters and re.fullmatch(r"\.[a-z]\w{1,3}", suffix)
        if not save_as or suffix == wanted or another_format:
            chosen(Path(name))
        elif Path(name + wanted).exists():  # ask again, so that the dialog warns of replacing it
            pick_file(parent, title, filters, chosen, name + wanted)
        else:
            chosen(Path(name + wanted))

    if save_as:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)  # it asks before replacing a file
        dialog.filterSelected.connect(use_suffix_of)
        use_suffix_of(filters)
        dialog.selectFile(save_as)
    else:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.fileSelected.connect(selected)
    dialog.open()


def pick_folder(parent: QWidget, title: str, chosen: Callable[[Path], object]) -> None:
    dialog = QFileDialog(parent, title, fileMode=QFileDialog.FileMode.Directory)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda path: chosen(Path(path)))
    dialog.open()


def statistics_from(typed: str) -> str | bool | None:
    return False if typed.strip().lower() == "none" else typed.strip() or None


def browse(tip: str, pick: Callable[[], object], text: str = "Browse…") -> QPushButton:
    made = button(text, tip, pick)
    made.setAutoDefault(False)  # Enter accepts the dialog.
    return made


class FormDialog(QDialog):
    def __init__(self, parent: QWidget, title: str, width: int) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(width)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.form = QFormLayout(self)

    def ask(self, *answers: tuple[str, Callable[[], object]]) -> None:
        """Open it, with a button for each answer. Enter presses the first."""
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.rejected.connect(self.reject)
        self.form.addRow(buttons)
        for place, (text, then) in enumerate(answers):
            made = buttons.addButton(text, QDialogButtonBox.ButtonRole.AcceptRole)
            primary(made, place == 0).setDefault(place == 0)
            made.clicked.connect(self.accept)
            made.clicked.connect(lambda _=False, then=then: then())
        self.open()


class AgentForm(FormDialog):
    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent, title, 640)
        self.agent = text_box("Agent", "a file, a built-in name, or module:function")
        self.normalize = text_box("Statistics", "found beside it")
        self.normalize.setToolTip('A VecNormalize file, or "none"')
        pick = partial(pick_file, self, "Agent", AGENT_FILES, self.picked)
        self.agent_row = row((self.agent, 1), browse("Choose the agent's file", pick))
        self.trust = QCheckBox("Trust the agent's file, and run any program in it")
        self.trust.setToolTip(
            "A TorchScript or exported file holds a program, and not only weights"
        )
        self.form.addRow("Agent", self.agent_row)

    def picked(self, path: Path) -> None:
        self.agent.setText(str(path))


class AttachDialog(AgentForm):
    """Asks for a recording's agent and secrets, and shows any code that it would have run."""

    def __init__(self, parent: QWidget, header: Header) -> None:
        super().__init__(parent, "Load the agent")
        self.agent.setPlaceholderText("its file or module:function; empty for a built-in agent")
        about = (
            f"It was recorded with {header.agent[:100]} in {base_name(header.environment)[:100]}."
        )
        self.form.insertRow(0, Label(f"{about} The fingerprint must match.", FAINT))
        self.form.addRow("Statistics", self.normalize)
        self.secrets: dict[Option, QLineEdit] = {}
        for option in missing_secrets(header):
            self.secrets[option] = box = text_box(option.key, "a secret, which no recording holds")
            box.setEchoMode(QLineEdit.EchoMode.Password)
            self.form.addRow(Label(option.key[:40], wrap=False), box)
        self.form.addRow("", self.trust)
        if would_run := what_would_run(header):
            caution = "Making the environment will use what the file names, and may run that code"
            self.form.addRow(Label(f"{caution}: {would_run}", WARNING))

    @property
    def options(self) -> dict[str, Any]:
        """Keywords for `attach`."""
        typed = {option: f"value={box.text()}" for option, box in self.secrets.items()}
        secrets = {option: parse_options([text])["value"] for option, text in typed.items()}
        agent = {"agent": self.agent.text().strip() or None, "trust": self.trust.isChecked()}
        return agent | {"normalize": statistics_from(self.normalize.text()), "secrets": secrets}
