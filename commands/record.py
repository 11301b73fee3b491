"""`butfor record ENV --episodes N --seed S --explain all|key|none -o FILE.butfor`"""

import argparse
import sys
from collections import deque
from contextlib import closing
from functools import partial
from pathlib import Path

from tqdm import tqdm

from butfor.commands import arguments as shared
from butfor.commands import questions
from butfor.commands.output import say
from butfor.core.analysis.blame.episode import check_failure_key
from butfor.core.analysis.blame.investigation import Investigation
from butfor.core.environments.simulator import Simulator
from butfor.core.errors import ButforError
from butfor.core.files import check_free
from butfor.core.recording.format import MAX_STEPS, SUFFIX
from butfor.core.recording.recorded_blame import first_failure, store_findings, whole_episode
from butfor.core.recording.recorder import EXPLAIN_CHOICES, Coverage, record
from butfor.core.recording.recording import Recording
from butfor.core.recording.writer import Writer
from butfor.core.rollout.setup import FEWEST_FOR_MOMENTS, Setup, prepare
from butfor.core.rollout.survey import FULL_BACKGROUND


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_request(parser)
    add = parser.add_argument
    text = "the recording to write"
    add("-o", "--output", type=Path, required=True, metavar=f"FILE{SUFFIX}", help=text)
    text = "how many to play (default: 1)"
    add("--episodes", type=shared.whole(1, MAX_STEPS), default=1, metavar="N", help=text)
    shared.add_seed(parser)
    text = (
        "which steps to explain (default: key, which is failures, narrow choices, high stakes and "
        "each episode's last decision)"
    )
    add("--explain", type=str.lower, choices=EXPLAIN_CHOICES, default="key", help=text)
    add("--blame", action="store_true", help="also find and store the last chance of each failure")
    text = "use J processes (default: 1)"
    add("--jobs", type=shared.whole(1, 256), default=1, metavar="J", help=text)
    add("--force", action="store_true", help="replace the file if it exists")
    questions.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    path = arguments.output
    if path.suffix.lower() != SUFFIX:
        raise ButforError(
            f"{path} must end in {SUFFIX}. For a video or a table, record first and then export."
        )
    check_free(path, arguments.force)
    request = shared.request_from(arguments)
    simulator = request.spec.start()
    wanted = arguments.explain != "none" or arguments.blame
    setup = prepare(request, simulator, survey_steps=1 if wanted else FEWEST_FOR_MOMENTS)
    is_quick = simulator.world.survey_steps >= FULL_BACKGROUND
    if wanted or (is_quick and setup.agent.name in setup.built_in_agents):
        setup = shared.with_background(setup, simulator)
    shared.warn(setup.warnings)
    if arguments.blame:
        setup.require_replay()
    question = questions.question_from(arguments, setup.domain)
    coverage = Coverage(arguments.explain, question, questions.budget_from(arguments))
    seeds = range(arguments.seed, arguments.seed + arguments.episodes)
    jobs, tell = arguments.jobs, partial(tqdm.write, file=sys.stderr)
    recording = record(setup, simulator, seeds, coverage, path, arguments.force, jobs, tell)
    steps = explained = 0
    bar = tqdm(total=len(seeds), unit="episode", leave=False, disable=None, miniters=0)
    with closing(recording), bar:
        for step, explanation in recording:
            steps, explained = steps + 1, explained + bool(explanation)
            bar.set_postfix_str(f"{steps:,} steps", refresh=False)
            bar.update(int(step.ending is not None))
    counts = f"Episodes: {len(seeds):,}. Steps: {steps:,}. Explained: {explained:,}."
    if arguments.blame:
        counts += f" Failures blamed: {_blame_failures(path, setup, simulator):,}."
    say(f"Wrote {path}. {counts}")


def _blame_failures(path: Path, setup: Setup, simulator: Simulator) -> int:
    if not simulator.world.knows_failure:
        shared.warn(["Nothing counts as a failure here. Say what does with --fails-when."])
    with closing(Recording.open(path)) as recording:
        recording.writer = writer = Writer(path)
        failed = [e for e in recording.episodes() if first_failure(recording, e) is not None]
        deque(() if failed else check_failure_key(setup.rollout(simulator)), 0)
        exact = None  # a transition table is solved only once
        for episode in tqdm(failed, "Blaming", unit="episode", leave=False, disable=None):
            steps = whole_episode(recording, episode)
            investigation = Investigation(setup, simulator, steps[0].seed, steps, exact)
            investigation.answer()
            store_findings(recording, episode, investigation)
            exact = investigation.exact
    if writer.error:
        raise ButforError(writer.error)
    return len(failed)
