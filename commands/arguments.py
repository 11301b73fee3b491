"""Arguments that several commands share."""

import argparse
import math
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress

from butfor.commands.output import progress
from butfor.core.agents.spec import AgentSpec
from butfor.core.environments.failures import RULES
from butfor.core.environments.options import parse_options
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.spec import EnvSpec
from butfor.core.environments.wrapping import MOST_FRAMES, typed_wrappers
from butfor.core.families.registry import ALIASES, DEFAULT
from butfor.core.rollout.background import completed
from butfor.core.rollout.request import Request
from butfor.core.rollout.resolving import resolved
from butfor.core.rollout.rollout import MAX_SEED
from butfor.core.rollout.setup import Setup
from butfor.core.rollout.survey import MOST_STATES
from butfor.gui.export.figure import NARROWEST, USUAL_WIDTH, WIDEST


def whole(least: int, most: int = 10**9) -> Callable[[str], int]:
    def parse(text: str) -> int:
        digits = re.sub(r"[,_](?=\d{3}(?!\d))", "", text.strip())
        if not (digits.isascii() and digits.isdigit() and least <= int(digits[:20]) <= most):
            raise argparse.ArgumentTypeError(
                f"{text} is not a whole number from {least:,} to {most:,}"
            )
        return int(digits)

    return parse


def finite(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(text.replace("−", "-"))):
            return number
    raise argparse.ArgumentTypeError(f"{text} is not a number")


def not_negative(text: str) -> float:
    with suppress(argparse.ArgumentTypeError):
        if (number := finite(text)) >= 0:
            return number
    raise argparse.ArgumentTypeError(f"{text} is not a number of 0 or more")


def add_jobs(parser: argparse.ArgumentParser) -> None:
    text = "use at most J processes (default: one for each core; a short run uses one)"
    parser.add_argument("--jobs", type=whole(1, 256), metavar="J", help=text)


def add_seed(
    parser: argparse.ArgumentParser, default: int | None = 0, one_episode: bool = False
) -> None:
    text = "the first episode's seed (default: 0); each next one adds 1"
    text = "the episode's seed (default: 0)" if one_episode else text
    parser.add_argument("--seed", type=whole(0, MAX_SEED), default=default, metavar="S", help=text)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print everything as one JSON object")


def add_width(add: Callable[..., object]) -> None:
    text = f"the figure's width on paper, in millimetres (default: {USUAL_WIDTH}; a column is 85)"
    add("--width", type=whole(NARROWEST, WIDEST), metavar="MM", help=text)


def add_request(parser: argparse.ArgumentParser, optional: bool = False, also: str = "") -> None:
    """The environment and the agent. `also` names what else the command takes as `ENV`."""
    parser.add_argument(
        "environment",
        metavar="ENV",
        nargs="?" if optional else None,
        default=DEFAULT if optional else None,
        help=f"{', '.join(ALIASES)}, a Gymnasium id, module:Id, a function that makes it "
        f"(module:function or file.py:function), or an RL Zoo folder{also and f'; or {also}'}",
    )
    _add_agent(parser)
    _add_environment(parser)


def _add_agent(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the agent").add_argument
    text = (
        "a file (Stable-Baselines3 .zip, .onnx, .pt or a table), module:function, "
        "file.py:function, or a built-in name: optimal, careful, reckless or camera"
    )
    add("--agent", metavar="AGENT", help=text)
    text = "its VecNormalize statistics, or none (default: look beside the agent)"
    add("--normalize", metavar="FILE", help=text)
    kinds = ("values", "logits", "probabilities", "choice", "continuous")
    text = f"what its output is, if butfor guesses wrongly: {', '.join(kinds)}"
    add("--kind", type=str.lower, choices=kinds, metavar="KIND", help=text)
    text = "what is between a state dictionary's layers: relu, say, or relu,tanh if it ends in tanh"
    add("--activation", default="", metavar="NAME", help=text)
    text = "map its output from ±1 onto the bounds of the actions, or say that it is the action"
    add("--rescale", action=argparse.BooleanOptionalAction, help=text)
    text = "run the program in a TorchScript or exported file, and the code that a recording names"
    add("--trust", action="store_true", help=text)
    text = "let it choose only the actions that the environment's mask allows"
    add("--mask", action="store_true", help=text)
    text = "draw its actions from its probabilities, instead of taking the best"
    add("--sample", action="store_true", help=text)
    text = "draw its actions from softmax(scores / T)"
    add("--temperature", type=not_negative, metavar="T", help=text)
    text = "how many of the states that it visits make the background (default: 1,000 to 1,500)"
    add("--visited", type=whole(1, MOST_STATES), metavar="N", help=text)


def _add_environment(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the environment").add_argument
    text = "one of its options, or a TOML file of them; may be repeated"
    add("--env-option", action="append", default=[], metavar="KEY=VALUE", help=text)
    text = "an entry of the options that its reset() takes; may be repeated"
    add("--reset-option", action="append", default=[], metavar="KEY=VALUE", help=text)
    text = "module.Class, or a name in gymnasium.wrappers; may be repeated, innermost first"
    add("--wrapper", action="append", default=[], metavar="CLASS[:KEY=VALUE,...]", help=text)
    text = "stack N observations, as Stable-Baselines3's VecFrameStack does"
    add("--frame-stack", type=whole(1, MOST_FRAMES), default=1, metavar="N", help=text)
    text = "an Atari game's usual preprocessing: every fourth frame, 84 × 84 grey, in a stack of 4"
    add("--atari", action="store_true", help=text)
    add("--fails-when", default="", metavar="RULE", help=f"what counts as a failure: {RULES}")
    text = "your own names, units and regions for the features: a TOML file, or module:Class"
    add("--describe", metavar="DESCRIPTION", help=text)


def request_from(arguments: argparse.Namespace) -> Request:
    return resolved(typed_request(arguments))


def typed_request(arguments: argparse.Namespace) -> Request:
    name = arguments.environment
    spec = EnvSpec(
        name.lower() if name.lower() in ALIASES else name,
        parse_options(arguments.env_option),
        arguments.describe,
        typed_wrappers(["Atari"] * arguments.atari + arguments.wrapper, arguments.frame_stack),
        fails_when=arguments.fails_when,
        reset_options=parse_options(arguments.reset_option),
    )
    return Request(spec, agent_from(arguments), arguments.visited)


def agent_from(arguments: argparse.Namespace) -> AgentSpec:
    same_name = "kind", "activation", "rescale", "trust", "mask", "sample", "temperature"
    options = {name: getattr(arguments, name) for name in same_name}
    return AgentSpec(arguments.agent, normalize_from(arguments), **options)


def normalize_from(arguments: argparse.Namespace) -> str | bool | None:
    typed: str | None = arguments.normalize
    return False if (typed or "").lower() in ("none", "off") else typed


def with_background(setup: Setup, simulator: Simulator) -> Setup:
    """Complete a thin set-up, and show how far that is."""
    total, doing = setup.full_size, "The agent has visited {:,} of {:,} states for its background"
    with progress(quiet_seconds=0.9) as show:
        return completed(setup, simulator, lambda n: show(doing.format(n, total), n, total))


def warn(warnings: Iterable[str]) -> None:
    """Every command passes `Setup.warnings` here, and also lists them in its JSON."""
    for warning in warnings:
        print(f"butfor: warning: {warning}", file=sys.stderr)
