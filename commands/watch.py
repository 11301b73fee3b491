"""`butfor [ENV]`"""

import argparse

from butfor.commands import arguments as shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_request(parser, optional=True)
    shared.add_seed(parser)


def run(arguments: argparse.Namespace) -> int:
    request = shared.request_from(arguments)
    from butfor.gui.app import run_window

    return run_window(lambda window: window.session.start(request, arguments.seed))
