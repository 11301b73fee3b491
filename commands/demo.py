"""`butfor demo [NAME]`"""

import argparse

from butfor.commands.output import say
from butfor.core.environments.parsing import find_name
from butfor.gui.state.memory import share_one_heap
from butfor.resources import demos


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = f"{', '.join(demos())} (default: all in turn)"
    parser.add_argument("name", nargs="?", metavar="NAME", help=text)
    parser.add_argument("--full-screen", action="store_true", help="fill the screen")
    parser.add_argument("--list", action="store_true", help="print the names, and open nothing")


def run(arguments: argparse.Namespace) -> int:
    share_one_heap()
    names = list(demos())
    if arguments.list:
        say("\n".join(names))
        return 0
    if arguments.name:
        names = [names[find_name(arguments.name, names, "demo")]]
    from butfor.gui.app import run_window

    return run_window(lambda window: window.tour.start(names), arguments.full_screen)
