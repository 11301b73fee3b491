"""`butfor open FILE`"""

import argparse
from pathlib import Path

from butfor.core.recording.recording import Recording
from butfor.gui.state.memory import share_one_heap


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE.butfor", help="a recording, or a saved audit"
    )


def run(arguments: argparse.Namespace) -> int:
    share_one_heap()
    recording = Recording.open(arguments.file)
    from butfor.gui.app import run_window

    return run_window(lambda window: window.files.show(recording))
