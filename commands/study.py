"""`butfor study [--quick] -o FOLDER`"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

from butfor.commands import arguments as shared
from butfor.commands.output import say
from butfor.core.study.jobs import QUICK, Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = "where to write the report; an unfinished study there goes on"
    add("-o", "--output", type=Path, required=True, metavar="FOLDER", help=text)
    add("--quick", action="store_true", help="use far fewer states and samples")
    text = "use at most J processes (default: one for each core)"
    add("--jobs", type=shared.whole(1), metavar="J", help=text)
    add("--agent", metavar="AGENT", help="the Highway agent (default: careful)")
    text = "also study this agent, which plays ALE/Pong-v5 from its screen: module:name"
    add("--pong", metavar="AGENT", help=text)
    text = "the seed of the states and the samples (default: 0)"
    add("--seed", type=shared.whole(0), default=0, metavar="S", help=text)
    text = "start afresh, replacing the study's files"
    add("--force", action="store_true", help=text)


def run(arguments: argparse.Namespace) -> None:
    from butfor.core.study.running import run_study  # slow to import, and --help needs none of it

    started = time.perf_counter()
    study = QUICK if arguments.quick else Settings()
    study = replace(study, seed=arguments.seed, agent=arguments.agent, pong=arguments.pong)
    try:
        outcome = run_study(study, arguments.output.expanduser(), arguments.jobs, arguments.force)
    except KeyboardInterrupt:
        again = "again without --force" if arguments.force else "again"
        print(f"Stopped. To go on from here, run the command {again}.", file=sys.stderr)
        raise
    lines = [line for section in outcome.sections for line in section.printed]
    resumed = f", resuming from {outcome.resumed:,} saved parts" if outcome.resumed else ""
    lines.append(
        f"Wrote {outcome.report} in {time.perf_counter() - started:.0f} s{resumed}. "
        f"The measurements took {outcome.cpu_seconds:.0f} s of CPU time."
    )
    say(*lines)
