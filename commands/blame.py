"""`butfor blame ENV --seed S`, or `butfor blame FILE.butfor --episode E`"""

import argparse
import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from butfor.commands import arguments as shared
from butfor.commands import recorded
from butfor.commands.output import progress, say, say_report
from butfor.core.analysis.blame.findings import Blame
from butfor.core.analysis.blame.investigation import Investigation
from butfor.core.errors import ButforError
from butfor.core.recording.format import SUFFIX
from butfor.core.recording.recorded_blame import store_findings, stored_blame, whole_episode
from butfor.core.recording.recording import Recording
from butfor.core.recording.selection import select
from butfor.core.recording.writer import Writer
from butfor.core.rollout.setup import prepare


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_request(parser, also="a recording, in which the blame is then stored")
    shared.add_seed(parser, default=None, one_episode=True)
    add = parser.add_argument
    text = "the episode of a recording, counted from 0"
    add("--episode", type=shared.whole(0), metavar="E", help=text)
    shared.add_json(parser)
    text = "search back to the first step, and measure every step's regret, however long it takes"
    add("--thorough", action="store_true", help=text)
    add("--force", action="store_true", help="replace the blame that a recording holds")


def run(arguments: argparse.Namespace) -> None:
    is_file = arguments.environment.lower().endswith(SUFFIX)
    if (arguments.seed if is_file else arguments.episode) is not None:
        raise ButforError("Use --episode with a recording, and --seed with an environment.")
    found = _of_recording(arguments) if is_file else _of_seed(arguments)
    shared.warn(found.warnings)
    if arguments.json:
        say(json.dumps(found.to_dict()))
    else:
        say_report(replace(found, warnings=()).report())


def _of_seed(arguments: argparse.Namespace) -> Blame:
    recorded.refuse(["force"] * arguments.force, "only a recording stores a blame")
    request = shared.request_from(arguments)
    simulator = request.spec.start()
    setup, seed = prepare(request, simulator, survey_steps=1), arguments.seed or 0
    investigation = Investigation(setup, simulator, seed, complete=shared.with_background)
    return _with_progress(investigation, arguments.thorough)


def _of_recording(arguments: argparse.Namespace) -> Blame:
    usable = *recorded.AGENT_FLAGS, "fails_when"
    unused = [name for name in recorded.given_flags(arguments) if name not in usable]
    recorded.refuse(unused, "a recording is played as it was made")
    with closing(Recording.open(path := Path(arguments.environment).expanduser())) as recording:
        if arguments.episode is None and (count := len(recording.episodes())) > 1:
            raise ButforError(f"{path} has {count} episodes. Add --episode 0 to {count - 1}.")
        episode = select(recording, arguments.episode or 0, None)
        stored = stored_blame(recording, episode)
        kept = stored and stored.finished and not arguments.force
        if stored and kept and not (arguments.thorough or arguments.fails_when):
            if recorded.names_agent(arguments):
                recorded.recorded_agent(recording, arguments)  # refuses another agent
            return stored
        steps = whole_episode(recording, episode)
        setup = recorded.recorded_agent(recording, arguments, arguments.fails_when)
        investigation = Investigation(
            setup, setup.request.spec.start(), steps[0].seed, steps, None, shared.with_background
        )
        found = _with_progress(investigation, arguments.thorough)
        if kept:
            shared.warn([f"{path} keeps the blame that it had. To store this one, add --force."])
            return found
        recording.writer = writer = Writer(path)
        store_findings(recording, episode, investigation)
    shared.warn([f"The blame was not stored. {writer.error}"] if writer.error else [])
    return found


def _with_progress(investigation: Investigation, thorough: bool) -> Blame:
    with progress() as show:
        for _ in investigation.run(thorough):
            show(f"Trying alternatives: {investigation.episode.work:,} steps played", 0, 0)
    assert investigation.found is not None
    return investigation.found
