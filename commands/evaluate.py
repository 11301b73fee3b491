"""`butfor evaluate ENV --episodes N --seed S [--vary WHAT=V1,V2,…]`"""

import argparse
import json
import sys
from contextlib import closing
from pathlib import Path

from butfor.commands import arguments as shared
from butfor.commands.output import progress, say, say_report
from butfor.core.analysis.sweep.api import MAX_EPISODES
from butfor.core.analysis.sweep.plain import Evaluation, play_all
from butfor.core.analysis.sweep.results import FORMATS, Sweep, check_output
from butfor.core.analysis.sweep.sweeping import sweep
from butfor.core.analysis.sweep.variants import KINDS
from butfor.core.errors import ButforError
from butfor.core.rollout.setup import prepare

_STOPPED = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_request(parser)
    add = parser.add_argument
    text = "how many to play, for each variant (default: %(default)s)"
    add("--episodes", type=shared.whole(1, MAX_EPISODES), default=20, metavar="N", help=text)
    shared.add_seed(parser)
    text = f"play the same seeds with each value of {', '.join(KINDS)}; twice makes a grid"
    add("--vary", action="append", default=[], metavar="WHAT=V1,V2,...", help=text)
    text = "exit with 1 if a variant is clearly worse than the first by more than X"
    add("--max-drop", type=shared.not_negative, metavar="X", help=text)
    text = "exit with 1 if the mean return, of any variant, is below X"
    add("--min-return", type=shared.finite, metavar="X", help=text)
    add("-o", "--output", type=Path, metavar="OUT", help=f"also write {', '.join(FORMATS)}")
    add("--force", action="store_true", help="replace the file if it exists")
    shared.add_jobs(parser)
    shared.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.max_drop is not None and not arguments.vary:
        raise ButforError("--max-drop compares variants. Add --vary, or use --min-return.")
    if arguments.output:
        check_output(arguments.output.expanduser(), arguments.force)
    seeds = range(arguments.seed, arguments.seed + arguments.episodes)
    result = _swept(arguments, seeds) if arguments.vary else _played(arguments, seeds)
    if arguments.json:
        say(json.dumps(result.to_dict()))
    else:
        say_report(result.report())
    if arguments.output:
        result.save(arguments.output, arguments.force)
    if isinstance(result, Sweep) and result.found.doing:
        return _STOPPED
    objections = result.objections(arguments.max_drop, arguments.min_return)
    for objection in objections:
        print(f"butfor: {objection}", file=sys.stderr)
    if isinstance(result, Sweep) and arguments.max_drop is not None and not objections:
        shared.warn(result.doubts(arguments.max_drop))
    return int(bool(objections))


def _played(arguments: argparse.Namespace, seeds: range) -> Evaluation:
    request = shared.request_from(arguments)
    simulator = request.spec.start()
    setup = prepare(request, simulator, survey_steps=1)  # no ranges are needed
    shared.warn(setup.warnings)
    with progress() as show:
        played = play_all(
            *(setup, simulator, seeds, arguments.jobs),
            lambda n: show(f"{n:,} of {len(seeds):,} episodes played", n, len(seeds)),
        )
    return Evaluation.of(setup, simulator, played)


def _swept(arguments: argparse.Namespace, seeds: range) -> Sweep:
    work = sweep(shared.typed_request(arguments), arguments.vary, seeds, arguments.jobs)
    found = None
    try:
        with closing(work), progress() as show:
            for found in filter(None, work):
                done = len(found.outcomes) + len(found.skipped)
                show(found.doing or "Finishing", done, len(found.variants))
    except KeyboardInterrupt:
        if not (found and found.outcomes):
            raise
        print("butfor: The sweep was stopped before its end.", file=sys.stderr)
    assert found
    shared.warn(found.warnings)
    if arguments.json:  # The text has these, and a program may not look for them.
        shared.warn(
            f"{found.variants[n].label} could not be played. {why}"
            for n, why in found.skipped.items()
        )
    return Sweep.of(found)
