"""`butfor check ENV --agent FILE`"""

import argparse
import math
from collections.abc import Generator

from butfor.commands import arguments as shared
from butfor.commands.evaluate import add_jobs, play_all, summary, summary_lines
from butfor.commands.output import say
from butfor.core.analysis.evaluation import Episode, acting_at_random, knows_failure, measured
from butfor.core.analysis.troubles import greatest_unseen_rate, troubles
from butfor.core.attribution import Feature
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.rendering import CannotDraw
from butfor.core.rollout.parallel import each_episode
from butfor.core.rollout.seeding import try_replay
from butfor.core.rollout.setup import prepare

_FEWEST_EPISODES = 30
"""An agent that fails one time in five gets through this many once in 800 checks."""
_FEW_BY_CHANCE, _MOST_EPISODES, _ENOUGH_STEPS = 5, 1000, 1500
_MOST_LISTED = 8
_STATES_FOR_RANGES = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_request(parser)
    text = f"how many to play (default: {_FEWEST_EPISODES}, or more where they are short)"
    parser.add_argument("--episodes", type=shared.whole(2, 100_000), metavar="N", help=text)
    shared.add_seed(parser)
    add_jobs(parser)


def run(arguments: argparse.Namespace) -> None:
    request = shared.request_from(arguments)
    simulator = request.spec.start()
    setup = prepare(request, simulator, min(_STATES_FOR_RANGES, simulator.world.survey_steps))
    domain, agent = setup.domain, setup.agent
    try:
        scene = setup.rollout(simulator).start(arguments.seed).scene()
        drawn = "renders" if scene.picture else "cannot render, so a table stands in"
    except CannotDraw as error:
        drawn = f"cannot be drawn here. {error}"
    say(f"Environment: {domain.title}, which {drawn}")
    features = domain.features
    if isinstance(domain, PictureDomain):
        say(*(f"  {line}" for line in domain.in_words()))
        features = features[: len(domain.numbers)]
    for feature in features:
        say(f"  {feature.name}: {_span(feature)}")
    manner = f"sampling at temperature {setup.temperature:g}" if setup.temperature else "greedy"
    say(
        f"Agent: {agent.name} (gives {agent.kind}; {manner})",
        *(f"  {note}" for note in agent.notes),
    )

    seeds = range(arguments.seed, arguments.seed + (arguments.episodes or _MOST_EPISODES))
    enough = min(_ENOUGH_STEPS, 2 * simulator.world.survey_steps)
    first = seeds[: arguments.episodes or _FEWEST_EPISODES]
    played = play_all(setup, simulator, first, arguments.jobs)
    wanted = enough * len(played) // sum(len(episode.actions) for episode in played)
    played += play_all(setup, simulator, seeds[len(played) : wanted], arguments.jobs)
    say(*summary_lines(summary(domain, played)))
    playing = each_episode(measured, acting_at_random(setup), simulator, seeds[: len(played)])
    found = troubles(setup, played, _some(playing, enough))
    if not try_replay(setup.rollout(simulator), arguments.seed).warnings:
        say(f"Seed {arguments.seed} gave the same episode twice.")
    say(*_verdict([*setup.warnings, *found], played))


def _verdict(found: list[str], played: list[Episode]) -> list[str]:
    lines = ["Likely trouble:", *(f"  {trouble}" for trouble in found)] if found else []
    if not knows_failure(played):
        unknown = (
            "butfor cannot tell failure from success here. Say what failing is with --fails-when."
        )
        return [*lines, unknown if found else f"Nothing looks wrong, but {unknown}"]
    if not any(episode.failure for episode in played):
        rate = greatest_unseen_rate(len(played))
        lines.insert(
            0,
            f"None of {len(played):,} episodes failed. That rules out a failure rate above "
            f"{math.ceil(1000 * rate) / 1000:.1%} (95% confidence), but no lower one.",
        )
    return lines if found else [*lines, "No trouble found."]


def _span(feature: Feature) -> str:
    if feature.words and len(feature.values) <= _MOST_LISTED:
        return ", ".join(map(feature.text, feature.values))
    return f"{feature.text(min(feature.values))} to {feature.text(max(feature.values))}"


def _some(playing: Generator[Episode, None, None], enough_steps: int) -> list[Episode]:
    played, steps = [], 0
    for episode in playing:
        played.append(episode)
        steps += len(episode.actions)
        if len(played) >= _FEW_BY_CHANCE and steps >= enough_steps:
            playing.close()
    return played
