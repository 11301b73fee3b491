"""The flags that say what to ask of the attribution engine, and for how long."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from butfor.commands.arguments import not_negative, whole
from butfor.core.attribution import METHODS, Feature
from butfor.core.environments.domain import Domain
from butfor.core.environments.parsing import (
    find_action,
    find_name,
    parse_groups,
    parse_names,
    parse_values,
)
from butfor.core.errors import ButforError
from butfor.core.explain.questions import (
    BACKGROUNDS,
    CAUSES,
    OFFLINE,
    TARGETS,
    Budget,
    Question,
    find_dimension,
)
from butfor.core.steps import Box

RANK_BY = (
    "the method to rank by: resp-oc (default), resp-uc, shapley or distributional (Importance)"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the question").add_argument
    text = "replace the state's features (default), or the rules of a solved agent's world"
    add("--causes", type=str.lower, choices=CAUSES, default="state", help=text)
    text = "explain the action (default), the agent's value estimate, or the best action's lead"
    add("--target", type=str.lower, choices=TARGETS, default="action", help=text)
    add("--margin", metavar="A,B", help="explain the score of action A less that of B")
    text = "explain only this one of several continuous actions, or this part of an action"
    add("--dimension", metavar="ACTION", help=text)
    text = "where replacement values come from (default: visited, or uniform if all can be listed)"
    add("--background", type=str.lower, choices=BACKGROUNDS, help=text)
    add("--baseline", metavar="STATE", help="take every replacement value from this one state")
    text = "replace related features together: on Highway, those of each car"
    add("--grouped", action="store_true", help=text)
    text = "replace features A and B together; may be repeated"
    add("--group", action="append", default=[], metavar="NAME=A,B", help=text)
    add("--fixed", default="", metavar="A,B", help="hold these features fixed")
    text = "make this box of the observation's picture a cause; may be repeated"
    add("--box", type=_box, action="append", default=[], metavar="LEFT,TOP,RIGHT,BOTTOM", help=text)

    about = "A witness is another feature that is replaced along with a cause."
    add = parser.add_argument_group("the methods", about).add_argument
    add("--methods", default="", metavar="A,B", help=f"compute only some of {', '.join(METHODS)}")
    add("--max-witness", type=whole(0), metavar="M", help="MeanRESP: allow at most M witnesses")
    text = "MeanRESP: count only the fewest witnesses with which a feature is a cause"
    add("--smallest-only", action="store_true", help=text)
    text = "MeanRESP: sum over a feature's replacement values, instead of averaging"
    add("--sum-over-values", action="store_true", help=text)
    text = "MeanRESP: weigh each assignment of values to witnesses equally, not each set of them"
    add("--pooled", action="store_true", help=text)
    text = "how quickly a different continuous action stops counting as the same"
    add("--sharpness", type=not_negative, metavar="X", help=text)

    about = f"Sampling stops at the first limit, or at {OFFLINE.samples:,} samples without one."
    add = parser.add_argument_group("the effort", about).add_argument
    text = "always list every case, or always sample (default: list them if that is cheap)"
    add("--exact", action=argparse.BooleanOptionalAction, help=text)
    add("--samples", type=whole(1), metavar="N", help="stop at N samples")
    add("--seconds", type=not_negative, metavar="T", help="stop after T seconds")
    text = "stop once every 95%% interval is within ±P"
    add("--precision", type=not_negative, metavar="P", help=text)
    add("--settle", type=whole(1), metavar="K", help="stop once the top K causes have settled")
    text = "the seed of the samples (default: 0)"
    add("--sampler-seed", type=whole(0), default=0, metavar="S", help=text)


def _box(text: str) -> Box:
    try:
        left, top, right, bottom = map(int, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is not four whole numbers of pixels") from None
    return left, top, right, bottom


def question_from(
    arguments: argparse.Namespace,
    domain: Domain,
    remembers: bool = False,
    things: Sequence[str] = (),
    rules: Sequence[Feature] = (),
) -> Question:
    """`things` and `rules` are causes that the flags may name, besides the domain's features."""
    pair: tuple[int, ...] = ()
    if arguments.margin and arguments.target == "value":
        raise ButforError("--margin is a target itself. Leave out --target value.")
    if arguments.margin:
        names = [action.name for action in domain.actions]
        between = ";" if domain.parts else ","  # the name of a combination has commas in it
        pair = tuple(find_action(name, domain) for name in arguments.margin.split(between))
        if len(set(pair)) != 2 or len(pair) != 2:
            raise ButforError(
                f"--margin takes two different actions of: {f'{between} '.join(names)}."
            )
    if arguments.baseline and arguments.background not in (None, "baseline"):
        raise ButforError(f"--baseline is a background itself. Leave out {arguments.background}.")
    if arguments.sharpness is not None and not domain.action_range:
        raise ButforError("--sharpness is for continuous actions. Leave it out.")
    if arguments.dimension is not None and not (domain.action_range or domain.parts):
        raise ButforError(
            "--dimension is for continuous actions, or those with parts. Leave it out."
        )
    if arguments.dimension is not None and (pair or arguments.target != "action"):
        raise ButforError("--dimension picks an action to explain. Leave out the other target.")
    if arguments.causes == "world":
        if arguments.baseline or arguments.background not in (None, "uniform"):
            raise ButforError("The world's rules have no visited states. Leave out the background.")
        if arguments.box or arguments.grouped:
            raise ButforError("--box and --grouped are about the state. Leave out --causes world.")
        domain = replace(domain, features=(*domain.features, *rules))
    counting = "--pooled" if arguments.pooled else "--sum-over-values" * arguments.sum_over_values
    background = arguments.baseline or arguments.background or "uniform"
    if counting and background != "uniform":
        raise ButforError(f"{counting} counts listed values, so it needs --background uniform.")
    variant = counting or arguments.smallest_only or arguments.max_witness is not None
    if variant and (pair or arguments.target != "action"):
        raise ButforError("A value or margin has no MeanRESP. Leave out MeanRESP's flags.")
    methods = filter(str.strip, arguments.methods.split(","))
    return Question(
        background=arguments.background or "",
        baseline=tuple(parse_values(arguments.baseline, domain)) if arguments.baseline else (),
        grouped=arguments.grouped,
        groups=parse_groups(";".join(arguments.group), domain),
        fixed=parse_names(arguments.fixed, domain, also=(*things, *("memory",) * remembers)),
        target="margin" if pair else arguments.target,
        pair=pair,
        methods=tuple(METHODS[find_name(method, METHODS, "method")] for method in methods),
        max_witness=arguments.max_witness,
        smallest_only=arguments.smallest_only,
        normalize=not arguments.sum_over_values,
        pooled=arguments.pooled,
        sharpness=arguments.sharpness,
        exact=arguments.exact,
        seed=arguments.sampler_seed,
        boxes=tuple(arguments.box),
        causes=arguments.causes,
        dimension=find_dimension(arguments.dimension, domain),
    )


def budget_from(arguments: argparse.Namespace) -> Budget:
    budget = Budget(arguments.samples, arguments.seconds, arguments.precision, arguments.settle)
    return OFFLINE if budget == Budget() else budget
