"""What is seen of an agent: how it does, where it fails, and what butfor took it to be."""

import math
import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import takewhile

import numpy as np

from butfor.core.analysis.diagnosis import evidence
from butfor.core.analysis.diagnosis.findings import Diagnosis, Score
from butfor.core.analysis.diagnosis.lab import Lab
from butfor.core.analysis.diagnosis.runs import Run, gain, mean_of
from butfor.core.analysis.evaluation import (
    Episode,
    action_counts,
    are_one_episode,
    knows_failure,
    mean_return,
    measured,
    name_seeds,
)
from butfor.core.arrays import Array
from butfor.core.attribution.features import Feature
from butfor.core.attribution.wording import listed
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.rendering import CannotDraw
from butfor.core.environments.world import InvalidValue
from butfor.core.errors import in_plain_words
from butfor.core.present.sentences import numbered
from butfor.core.rewards.terms import mean_amounts
from butfor.core.rollout.parallel import each_episode_soonest
from butfor.core.rollout.rollout import EnvironmentFailure
from butfor.core.rollout.setup import Setup

_NOTABLE_IDLE_SHARE = 0.02
_COST = re.compile(r"(\w+[._])*(costs?|penalty|fine)", re.IGNORECASE)
_FEWEST_EPISODES = 30
"""An agent that fails one time in five gets through this many once in 800 checks."""
_MOST_EPISODES, _MOST_LISTED, _MOST_FEATURES = 1000, 8, 40


def warnings(lab: Lab) -> tuple[str, ...]:
    """What `reset` leaves behind is a finding here, and needs no warning."""
    replay = lab.setup.replay
    return tuple(one for one in lab.setup.warnings if replay.cause or one not in replay.warnings)


def drawing(lab: Lab) -> tuple[str, ...]:
    """Whether the environment renders. Off the main thread, OpenGL can freeze the program."""
    if threading.current_thread() is not threading.main_thread():
        return ()
    try:
        scene = lab.setup.rollout(lab.simulator).start(lab.first_seed).scene()
        drawn = "renders" if scene.picture else "cannot render"
    except (CannotDraw, EnvironmentFailure) as error:
        drawn = f"cannot be drawn here. {error}".removesuffix(".")
    return (f"Environment: {lab.setup.domain.title}, which {drawn}.",)


def described(lab: Lab, found: Diagnosis, episodes: int | None, jobs: int | None) -> Diagnosis:
    """The diagnosis with its returns, reward terms and symptoms."""
    constant = lab.setup.domain.action_name((lab.best_constant[0].actions or lab.menu)[0])
    constant = f" ({constant})" * (len(constant) < 25)
    scores = [
        _score("Random actions", _totals(lab.random_runs)),
        _score(f"The best constant action{constant}", _totals(lab.best_constant)),
    ]
    paid = [run.terms for run in lab.random_runs if not run.error]
    if played := _played(lab, episodes, jobs) if lab.has_agent else []:
        if (training := lab.setup.agent.training) and training.returns:
            scores.insert(0, _score("The agent, at the end of training", training.returns))
        scores.insert(0, _score("The agent", [episode.total for episode in played]))
        paid = [episode.terms for episode in played]
        said = tuple(filter(None, _symptoms(lab, played)))
        found = replace(found, symptoms=said, notes=tuple(_notes(lab, played)))
    terms = mean_amounts(paid)
    found = replace(found, symptoms=(*found.symptoms, *_odd_signs(lab)))
    return replace(
        found,
        scores=tuple(score for score in scores if score.episodes),
        reward_terms=terms,
        term_places={name: lab.world.term(name).place for name in terms},
        understood=(*found.understood, *_understood(lab)),
    )


def _odd_signs(lab: Lab) -> Iterator[str]:
    """Only the user knows what was meant, so a sign that looks wrong is no finding."""
    runs, blamed = lab.agents_runs + lab.random_runs, list[str]()
    for name in mean_amounts(run.terms for run in runs):
        if said := evidence.reverse_it(lab, name):
            yield said
        elif _COST.fullmatch(name):
            amounts = [paid.get(name, 0.0) for run in runs for paid in run.paid]
            if min(amounts) >= 0 < max(amounts):
                blamed.append(str(lab.world.term(name)))
    if blamed:
        yield f"Named like a cost, but paid to the agent: {listed(blamed)}. Is the sign right?"


def errors(lab: Lab) -> list[str]:
    """The first error that the user's code raised in any experiment. A NaN is a finding."""
    raised = [run for run in lab.broken if not _is_invalid(run)]
    if not (raised and raised[0].error):
        return []
    own = "" if raised[0] in lab.agents_runs else " with actions that butfor tried"
    count = f"{len(raised)}{' or more' * (len(lab.broken) >= 100)} episode{'s' * (len(raised) > 1)}"
    return [f"An error ended {count}{own}. The first: {in_plain_words(raised[0].error)}"]


def _is_invalid(run: Run) -> bool:
    cause = run.error and run.error.__cause__
    return isinstance(cause, InvalidValue) or bool(np.isinf(run.rows).any())


def _seeds(runs: list[Run]) -> str:
    return numbered("seed", [run.seed for run in runs])


def _totals(runs: list[Run]) -> list[float]:
    return [run.total for run in runs if not run.error]


def _score(name: str, totals: Sequence[float]) -> Score:
    mean, margin = mean_of(totals)
    return Score(name, mean, margin if len(set(totals)) > 1 else None, len(totals))


def _played(lab: Lab, episodes: int | None, jobs: int | None) -> list[Episode]:
    """More where episodes are short, and fewer where the effort allows no more."""
    affordable = int(0.3 * lab.budget / lab.usual_steps)
    wanted = max(int(0.01 * lab.budget / lab.usual_steps), min(_FEWEST_EPISODES, affordable))
    wanted = max(wanted, len(lab.seeds))
    asked = range(lab.first_seed, lab.first_seed + (episodes or min(wanted, _MOST_EPISODES)))
    seeds = [seed for seed in asked if seed not in lab.hanging]
    jobs = jobs if lab.world.time_limit else 1  # another process would not cut an endless episode
    playing = each_episode_soonest(measured, lab.setup, lab.simulator, seeds, jobs, lambda _: None)
    with closing(playing):
        played = list(takewhile(lambda _: not lab.stopped, playing))
    lab.steps += sum(len(episode.actions) for episode in played)
    if not played and (error := lab.agents_runs[0].error) and not _is_invalid(lab.agents_runs[0]):
        raise error
    if played:
        lab.world.check_failure_key({key for episode in played for key in episode.info_keys})
    return played


def _symptoms(lab: Lab, played: list[Episode]) -> Iterator[str]:
    setup, runs = lab.setup, lab.agents_runs
    if knows_failure(played):
        yield _failures(played, lab.random_runs)
    elif bad := [run for run in runs if lab.ending(run) == "failure"]:
        yield f"It ended with `{bad[0].sign}` in {_share(bad, runs)}, with {_seeds(bad)}."
    elif not lab.has_aim:
        yield _worse_endings(played)
    late = [run for run in runs if lab.ending(run) == "time-out"]
    if late and lab.has_aim and not knows_failure(played):
        yield f"It ran out of time in {_share(late, runs)}, with {_seeds(late)}."
    yield from (_unfinished(played), _forbidden_actions(setup, played), _loops(played))
    yield _idle_actions(setup, played)
    if len(counts := action_counts(played)) == 1 and counts.total() > 10:
        yield f"It always takes one action, {setup.domain.action_name(next(iter(counts)))}."
    naive = "random actions" if lab.naive_runs is lab.random_runs else "one constant action"
    more, less = gain(runs, lab.naive_runs), gain(lab.naive_runs, runs)
    if less.mean > less.margin + 1e-9:
        yield f"It does worse than {naive}, by {less} on the same seeds."
    elif more.mean <= more.margin + 1e-9 < np.inf:
        yield f"It is not clearly better than {naive}: on the same seeds, it differs by {more}."
    if cut := [episode for episode in played if episode.cut_short]:
        steps = lab.world.most_steps
        yield f"{_share(cut, played)} were cut short by butfor, after {steps:,} steps."


def _notes(lab: Lab, played: list[Episode]) -> Iterator[str]:
    if are_one_episode(played):
        yield f"All {len(played):,} seeds gave the agent one and the same episode."
    elif not knows_failure(played):
        if wins := [run for run in lab.agents_runs if run.succeeded]:
            yield f"It succeeded in {_share(wins, lab.agents_runs)}, going by `{wins[0].sign}`."
        elif not any(run.sign for run in lab.agents_runs + lab.random_runs):
            yield "Nothing here tells failure from success. You can say, with --fails-when."
    elif not any(one.failure or one.cut_short for one in played):
        rate = math.ceil(1000 * greatest_unseen_rate(len(played))) / 1000
        yield (
            f"None of {len(played):,} episodes failed. That rules out a failure rate above "
            f"{rate:.1%} (95% confidence), but no lower one."
        )


def _understood(lab: Lab) -> Iterator[str]:
    setup, agent = lab.setup, lab.setup.agent
    domain = setup.domain
    rows = np.array([row for run in lab.agents_runs + lab.random_runs for row in run.rows])
    features = domain.features
    if isinstance(domain, PictureDomain):
        yield from domain.in_words()
        features = features[: len(domain.numbers)]
    if len(rows) and not lab.world.byte_rows:
        states = domain.states(rows[np.isfinite(rows).all(axis=1)])
        for feature, values in zip(features[:_MOST_FEATURES], states.T, strict=False):
            yield f"{feature.name}: {_span(feature, np.unique(values))} in play"
    else:
        yield from (feature.name for feature in features[:_MOST_FEATURES])
    if len(features) > _MOST_FEATURES:
        yield f"It has {len(features) - _MOST_FEATURES:,} more features."
    if lab.has_agent:
        manner = f"sampling at temperature {setup.temperature:g}" if setup.temperature else "greedy"
        gives = {"continuous": "continuous actions", "choice": "its action"}.get(
            agent.kind, agent.kind
        )
        yield from (f"Agent: {agent.name} (gives {gives}; {manner}).", *agent.notes)


def _span(feature: Feature, values: Array) -> str:
    if feature.words and len(values) <= _MOST_LISTED:
        return ", ".join(map(feature.text, values))
    return " to ".join(map(feature.text, values[[0, -1]])) if len(values) else "never finite"


def greatest_unseen_rate(episodes: int) -> float:
    """With 95% confidence, the most often that a thing happens which these episodes never saw."""
    return float(1 - 0.05 ** (1 / episodes))


def _share(some: Sequence[object], played: Sequence[object]) -> str:
    return f"{len(some):,} of {len(played):,} episodes ({len(some) / len(played):.0%})"


def _failures(played: Sequence[Episode], by_chance: Sequence[Run]) -> str:
    if not (failed := [episode for episode in played if episode.failure]):
        return ""
    ways = Counter(episode.failure for episode in failed)
    ((way, times),) = ways.most_common(1)
    how = f"Each time: {way}." if len(ways) == 1 else f"In {times:,} of those: {way}."
    chance = sum(run.failed for run in by_chance)
    return (
        f"It failed in {_share(failed, played)}, with {name_seeds(failed)}. {how} "
        f"Random actions failed in {chance:,} of {len(by_chance):,}."
    )


def _worse_endings(played: Sequence[Episode]) -> str:
    """Where nothing is known to be a failure, the ending that earns less is likely to be one."""
    endings = {
        "ran out of time": [episode for episode in played if episode.timed_out],
        "ended before the time limit": [episode for episode in played if not episode.timed_out],
    }
    if not all(endings.values()):
        return ""
    means = {words: mean_return(some)[0] for words, some in endings.items()}
    worse = min(means, key=means.__getitem__)
    return (
        f"It {worse} in {_share(endings[worse], played)}, with {name_seeds(endings[worse])}. "
        f"Those returned {means[worse]:.4g} on average, and the others {max(means.values()):.4g}."
    )


def _unfinished(played: Sequence[Episode]) -> str:
    late = [one for one in played if one.unfinished]
    return f"{late[0].outcome} in {_share(late, played)}, with {name_seeds(late)}." if late else ""


def _loops(played: Sequence[Episode]) -> str:
    if not (stuck := [episode for episode in played if episode.loop]):
        return ""
    first, loop = stuck[0], stuck[0].loop
    assert loop is not None
    return (
        f"It got stuck until time ran out in {_share(stuck, played)}. With seed {first.seed} it "
        f"{'stays in one place' if loop.stall else 'goes round in a loop'} from step {loop.start}."
    )


def _forbidden_actions(setup: Setup, played: Sequence[Episode]) -> str:
    if not (count := sum(episode.forbidden for episode in played)):
        return ""
    remedy = "make it return scores and add" if setup.agent.kind == "choice" else "add"
    total = action_counts(played).total()
    return (
        f"The environment's action mask rules out {count:,} of its {total:,} "
        f"actions. If it learnt under that mask, {remedy} --mask."
    )


def _idle_actions(setup: Setup, played: Sequence[Episode]) -> str:
    idle = Counter(action for episode in played for action in episode.idle_actions)
    share = idle.total() / action_counts(played).total()
    if share < _NOTABLE_IDLE_SHARE:
        return ""
    counts = (f"{setup.domain.action_name(a)} ({times:,})" for a, times in idle.most_common(4))
    return f"{share:.0%} of its actions changed nothing: {', '.join(counts)}."
