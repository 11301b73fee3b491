"""`butfor [ENV]`"""

import argparse

from butfor.commands import arguments as shared
from butfor.core.environments.spec import EnvSpec
from butfor.core.families.registry import ALIASES
from butfor.core.rollout.request import Request
from butfor.core.rollout.resolving import request_for
from butfor.gui.state.memory import loading_libraries, share_one_heap
from butfor.resources import CAMERA, RECKLESS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_request(parser, optional=True)
    shared.add_seed(parser)


def run(arguments: argparse.Namespace) -> int:
    share_one_heap()
    request = shared.request_from(arguments)
    with loading_libraries():
        from butfor.gui.app import run_window, watch_request

    # With nothing in it to be mistaken about, the window need not wait for the loading.
    built_in = (Request.of(EnvSpec(name), agent) for name in ALIASES for agent in (None, RECKLESS))
    if request in (*built_in, request_for(CAMERA, "highway")):
        return run_window(lambda window: window.session.start(request, arguments.seed))
    return watch_request(request, arguments.seed)
