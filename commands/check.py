"""`butfor check ENV --agent FILE`"""

import argparse

from butfor.commands import arguments as shared
from butfor.commands.evaluate import summary, summary_lines
from butfor.core.evaluation import episodes, random_agent, troubles
from butfor.core.playing import prepare

_FEW_EPISODES, _MOST_EPISODES, _ENOUGH_STEPS = 5, 1000, 1500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_request(parser)
    text = "by default 5, or more where they are short"
    parser.add_argument("--episodes", type=shared.whole(2, 100_000), metavar="N", help=text)
    shared.add_seed(parser)


def run(arguments: argparse.Namespace) -> None:
    request = shared.request_from(arguments)
    simulator = request.recipe.start()
    setup = prepare(request, simulator)
    domain, agent = setup.domain, setup.agent
    simulator.reset(arguments.seed)
    drawn = "renders" if simulator.scene().picture else "cannot render, so a table stands in"
    print(f"Environment: {domain.title}, which {drawn}")
    for feature in domain.features:
        low, high = feature.text(min(feature.values)), feature.text(max(feature.values))
        print(f"  {feature.name}: {low} to {high}")
    manner = f"sampling at temperature {setup.temperature:g}" if setup.temperature else "greedy"
    print(f"Agent: {agent.name} (gives {agent.kind}; {manner})", *agent.notes, sep="\n  ")

    played, steps = [], 0
    seeds = range(arguments.seed, arguments.seed + (arguments.episodes or _MOST_EPISODES))
    enough = min(_ENOUGH_STEPS, 2 * simulator.survey_steps)
    for episode in episodes(simulator, agent, setup.temperature, seeds):
        played.append(episode)
        steps += len(episode.actions)
        if not arguments.episodes and len(played) >= _FEW_EPISODES and steps >= enough:
            break
    print(*summary_lines(summary(domain, played, simulator.can_crash)), sep="\n")
    by_chance = list(episodes(simulator, random_agent(setup), 0, seeds[: len(played)]))
    found = troubles(setup, played, by_chance)
    print("Likely trouble:" if found else "No trouble found.", *found, sep="\n  ")
