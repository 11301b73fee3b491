"""`butfor evaluate ENV --episodes N --seed S`"""

import argparse
import json
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
from tqdm import tqdm

from butfor.commands import arguments as shared
from butfor.commands.output import say
from butfor.core.analysis.evaluation import (
    Episode,
    action_counts,
    are_one_episode,
    knows_failure,
    mean_return,
    measured,
    name_seeds,
)
from butfor.core.environments.domain import Domain
from butfor.core.environments.simulator import Simulator
from butfor.core.rewards.terms import mean_amounts
from butfor.core.rollout.parallel import each_episode_soonest
from butfor.core.rollout.setup import Setup, prepare

_COUNTS = {"failures": "Failures", "time_outs": "Played to the time limit"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_request(parser)
    count, text = shared.whole(1, 1_000_000), "how many to play (default: %(default)s)"
    parser.add_argument("--episodes", type=count, default=20, metavar="N", help=text)
    shared.add_seed(parser)
    add_jobs(parser)
    shared.add_json(parser)


def add_jobs(parser: argparse.ArgumentParser) -> None:
    text = "use at most J processes (default: one for each core; a short run uses one)"
    parser.add_argument("--jobs", type=shared.whole(1, 256), metavar="J", help=text)


def run(arguments: argparse.Namespace) -> None:
    request = shared.request_from(arguments)
    simulator = request.spec.start()
    setup = prepare(request, simulator, survey_steps=1)  # no ranges are needed
    shared.warn(setup.warnings)
    seeds = range(arguments.seed, arguments.seed + arguments.episodes)
    played = play_all(setup, simulator, seeds, arguments.jobs)
    report = summary(setup.domain, played)
    report["warnings"] = setup.warnings
    lines = summary_lines(report)
    if failed := [episode for episode in played if episode.failure]:
        lines.append(f"It failed with {name_seeds(failed)}.")
    say(json.dumps(report) if arguments.json else "\n".join(lines))


def play_all(
    setup: Setup, simulator: Simulator, seeds: Sequence[int], jobs: int | None
) -> list[Episode]:
    playing = each_episode_soonest(measured, setup, simulator, seeds, jobs)
    played = []
    with closing(playing):
        for episode in tqdm(playing, total=len(seeds), unit="episode", leave=False, disable=None):
            played.append(episode)
            if episode.cut_short and not episode.failure:
                break  # it may never end, and each further one would take as long
    simulator.world.check_failure_key({key for episode in played for key in episode.info_keys})
    return played


def summary(domain: Domain, played: list[Episode]) -> dict[str, Any]:
    (mean, margin), alike = mean_return(played), are_one_episode(played)
    report: dict[str, Any] = {"episodes": len(played), "mean_return": mean}
    report |= {"margin": None if alike else margin, "one_episode": alike}
    report["cut_short"] = [episode.seed for episode in played if episode.cut_short]
    if knows_failure(played):
        report["failed_seeds"] = [episode.seed for episode in played if episode.failure]
        report["failures"] = len(report["failed_seeds"])
    report["time_outs"] = sum(episode.timed_out for episode in played)
    report["reward_terms"] = mean_amounts(episode.terms for episode in played)
    lengths = [len(episode.actions) for episode in played]
    report["mean_steps"] = float(np.mean(lengths))
    report["measures"] = {
        name: float(np.average([episode.measures[name] for episode in played], weights=lengths))
        for name in played[0].measures
    }
    counts = action_counts(played)
    if domain.action_range:
        taken = np.array(list(counts))
        spans = np.c_[taken.min(axis=0), taken.max(axis=0)].tolist()
        report["action_ranges"] = dict(zip((a.name for a in domain.actions), spans, strict=True))
    else:
        report["actions"] = {action.name: counts[n] for n, action in enumerate(domain.actions)}
    return report


def summary_lines(report: dict[str, Any]) -> list[str]:
    count = report["episodes"]
    if report["one_episode"]:
        lines = [
            f"Return: {report['mean_return']:.6g}. All {count:,} seeds gave one and the same "
            "episode, so there is no interval."
        ]
    elif count > 1:
        mean = f"{report['mean_return']:.5g} ± {report['margin']:.2g} (95%)"
        lines = [f"Mean return over {count:,} episodes: {mean}"]
    else:
        lines = [f"Return: {report['mean_return']:.7g}"]
    if cut := report["cut_short"]:
        lines.append(f"butfor cut {len(cut):,} short, as the environment did not end them.")
    for key, words in _COUNTS.items():
        if key in report:
            lines.append(f"{words}: {report[key]:,} ({report[key] / count:.1%})")
    lines += [f"Mean {name}: {value:.3g}" for name, value in report["measures"].items()]
    counts = report.get("actions", {})
    used = [f"{name} {times / sum(counts.values()):.0%}" for name, times in counts.items()]
    used += [
        f"{n} {low:.3g} to {high:.3g}" for n, (low, high) in report.get("action_ranges", {}).items()
    ]
    return [*lines, f"Actions: {', '.join(used)}"]
