"""The `butfor` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import difflib
import importlib
import os
import re
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import NoReturn

from butfor.commands.output import only_results_on_standard_output, spell_out_missing_characters
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.user_code.luck import borrowing_generators
from butfor.core.user_code.stalls import reporting_stalls

_PLAYS = "ENV [--agent AGENT]"
COMMANDS = {  # what each takes, and what it does
    "watch": ("[ENV] [--agent AGENT]", "watch an agent in the window, and pause it to ask why"),
    "explain": (
        f"{_PLAYS} (--seed S --step K | --state STATE)",
        "why this action? Name the causes of one decision",
    ),
    "blame": (
        f"({_PLAYS} --seed S | FILE.butfor --episode E)",
        "why this failure? Find the last chance to avoid it",
    ),
    "audit": (
        f"({_PLAYS} | FILE.butfor)",
        "what is wrong with this agent? Sort its failures into kinds",
    ),
    "check": (_PLAYS, "why is this agent bad? Name the mistake, and prove it"),
    "evaluate": (
        f"{_PLAYS} [--vary WHAT=V1,V2,...]",
        "which checkpoint, how robust? Measure returns, and compare them",
    ),
    "record": (f"{_PLAYS} -o FILE.butfor", "record episodes without a window"),
    "open": ("FILE.butfor", "open a recording in the window"),
    "export": ("FILE.butfor -o OUT", "turn a recording into a page, figure, video or table"),
    "demo": ("[NAME]", "play the demos in the window"),
    "train": ("highway", "train a built-in Highway agent again"),
    "study": ("-o FOLDER", "rerun the published experiments, and test butfor's answers"),
}
_START = """\
Find out what is wrong with a reinforcement-learning agent, and why it acts as it does.

  butfor check my_env.py:MyEnv --agent ppo.zip   why is my agent bad?
  butfor my_env.py:MyEnv --agent ppo.zip         watch it; press Space to ask why
  butfor demo                                    a tour

commands (each has its own --help):
{commands}

With no command, butfor does `watch`. These are its arguments."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ButforError(f"{message}. See `{self.prog} --help`.")


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    spell_out_missing_characters()
    try:
        with reporting_stalls():
            return _run(words) or 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except ImportError as error:
        print(f"butfor: a library is missing ({error}). See the README.", file=sys.stderr)
        return 2
    except (ButforError, OSError) as error:
        print(f"butfor: {in_plain_words(error)}", file=sys.stderr)
        return 2


def _run(words: list[str]) -> int | None:
    first = words[0].lower() if words else ""
    name = "watch"
    if first in COMMANDS:
        name, words = first, words[1:]
    elif first.endswith(".butfor"):
        name = "open"
    elif close := difflib.get_close_matches(first, COMMANDS, 1, cutoff=0.8):
        raise ButforError(f"There is no command {words[0]}. Did you mean {close[0]}?")
    parser = _parser_for(name)
    command = importlib.import_module(f"butfor.commands.{name}")
    command.add_arguments(parser)
    arguments = parser.parse_args(_with_states_attached(words))
    with only_results_on_standard_output(), borrowing_generators():
        status: int | None = command.run(arguments)
    return status


def _parser_for(name: str) -> _Parser:
    takes, does = COMMANDS[name]
    prog, usage = f"butfor {name}", f"butfor {name} {takes} [options]"
    description = f"{does[0].upper()}{does[1:]}."
    if name == "watch":
        listing = "\n".join(f"  {command:9} {does}" for command, (_, does) in COMMANDS.items())
        prog, usage = "butfor", f"butfor [COMMAND] {takes} [options]"
        description = _START.format(commands=listing)
    layout = argparse.RawDescriptionHelpFormatter
    parser = _Parser(prog, usage, description, formatter_class=layout, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=metadata.version("butfor"))
    return parser


def _with_states_attached(words: list[str]) -> list[str]:
    """argparse would take `--state -0.5,0` for two flags, and stop short in `--state 16, 10, 0`."""
    joined: list[str] = []
    for word in words:
        flag, equals, state = joined[-1].partition("=") if joined else ("", "", "")
        follows = flag in ("--state", "--baseline") and not word.startswith("--")
        if follows and not equals:
            joined[-1] += f"={word}"
        elif follows and (state.endswith(",") or re.match(r"[-,]?\.?\d", word)):
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return joined
