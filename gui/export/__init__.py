"""Exports a recording as a video, a page, a figure or a table."""

import importlib
from collections.abc import Generator
from contextlib import closing
from functools import partial
from pathlib import Path

from butfor.core.errors import ButforError
from butfor.core.files import check_free, replacing
from butfor.core.present.answers import View
from butfor.core.recording.recording import Recording
from butfor.gui.export.figure import FIGURE_FORMATS, Wanted, save_figure

VIDEO_FORMATS = {".mp4": "Video", ".gif": "Animation"}
RUN_FORMATS = VIDEO_FORMATS | {
    ".html": "Web page",
    ".csv": "Table of scores",
    ".json": "Everything but the frames",
}
EXPORT_FORMATS = RUN_FORMATS | FIGURE_FORMATS
# Each writer is imported only when it is used: a table needs no Qt, and only a video needs PyAV.
_WRITERS = {
    ".mp4": "gui.export.mp4:write_mp4",
    ".gif": "gui.export.gif:write_gif",
    ".html": "gui.export.page:write_page",
    ".csv": "core.recording.tables:write_csv",
    ".json": "core.recording.tables:write_json",
}


def export(
    recording: Recording,
    path: Path,
    numbers: range,
    view: View,
    overwrite: bool,
    *,
    holds: str = "explained",
    figure: Wanted | None = None,
) -> Generator[float, None, None]:
    """Write the file, yielding progress from 0 to 1. Closing early leaves `path` as it was.

    `holds` is for a video. Unless `figure` says otherwise, a figure is of one step of `numbers`.
    """
    suffix = path.suffix.lower()
    if suffix not in EXPORT_FORMATS:
        raise ButforError(f"{path} must end in one of {', '.join(EXPORT_FORMATS)}.")
    if not numbers:
        raise ButforError(f"There are no steps to put in {path}. Play some first.")
    recording.check_not_own(path)
    with recording.holding(numbers.start):
        yield 0.0
        if suffix in _WRITERS:
            module, _, function = _WRITERS[suffix].partition(":")
            write = getattr(importlib.import_module(f"butfor.{module}"), function)
            write = partial(write, holds=holds) if suffix in VIDEO_FORMATS else write
            with (
                replacing(path, overwrite) as unfinished,
                closing(write(recording, unfinished, numbers, view)) as work,
            ):
                for progress in work:
                    yield min(progress, 0.99)  # 1 means that the file is there
        else:
            from butfor.gui.export.stored import figure_of

            check_free(path, overwrite)
            figure = figure or Wanted()
            made = yield from figure_of(recording, numbers, view, figure)
            save_figure(made, path, figure.mm, overwrite)
    yield 1.0
