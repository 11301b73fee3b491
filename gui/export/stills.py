"""One step, or its convergence plot, at print quality. Any thread may call these."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtGui import QImage

from butfor.core.answers import Answer
from butfor.core.recording.header import Note
from butfor.gui.export.plot import convergence
from butfor.gui.export.sheet import sheet
from butfor.gui.painter import Shot


def answer_image(shot: Shot, notes: Sequence[Note] = ()) -> QImage:
    return sheet(shot, shot.answer, notes).image()


def save_still(shot: Shot, notes: Sequence[Note], path: Path, overwrite: bool) -> None:
    sheet(shot, shot.answer, notes).save(path, overwrite)


def save_answer(answer: Answer, path: Path, overwrite: bool) -> None:
    shot = Shot(answer.domain, answer.step, answer.step.scene, answer, show_example=True)
    save_still(shot, (), path, overwrite)


def plot_image(answer: Answer) -> QImage:
    return convergence(answer).image()


def save_plot(answer: Answer, path: Path, overwrite: bool) -> None:
    convergence(answer).save(path, overwrite)
