"""Are the causes real? Replace the top features, and see whether the action changes."""

from collections.abc import Callable
from itertools import product

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import METHODS
from butfor.core.explain.questions import BACKGROUNDS, Question
from butfor.core.study import figures
from butfor.core.study.jobs import Job, Part, Parts, Settings, stacked
from butfor.core.study.sections import Picture, Row, Section, Table, mean
from butfor.core.study.subjects import (
    BLACKJACK,
    ENVIRONMENTS,
    HIGHWAY,
    TAXI,
    explain_as_window,
    setup_for,
    visited,
)

FILES = TABLE, CARS, CHART = "replacement.csv", "replacement-cars.csv", "replacement.png"
SIZES = {BLACKJACK: (1, 2), TAXI: (1, 2), HIGHWAY: (1, 3, 5)}
SOURCES = "visited", "uniform"
"""Where the replacement values come from. Each source favours rankings made with it."""
RANKINGS = (*product(BACKGROUNDS, METHODS), ("", "random"))
READINGS = "the top car", "the top feature's car"


def replace_top(study: Settings, environment: str, index: int) -> Part:
    """Measure how often replacing the top causes changes the action in one state.

    The axes of "features" are ranking, source, k, and whether the top k or all the others were
    replaced. Highway also has "cars", whose axes are ranking and reading.
    """
    setup, observation = setup_for(study, environment), visited(study, environment)[index]
    domain, random = setup.domain, study.random("replacement", environment, index)
    state = domain.states(observation[None])[0]
    action = setup.agent.scores(observation[None]).argmax()
    # Every ranking meets the same values, so that their differences are paired.
    values = (
        random.choice(setup.background, study.replacements),
        np.stack([random.choice(f.values, study.replacements) for f in domain.features], axis=1),
    )

    def changed(replaced: Array, source: Array) -> float:
        observations = domain.observations(np.where(replaced, source, state), observation)
        return float((setup.agent.scores(observations).argmax(axis=1) != action).mean())

    def places(grouped: bool, players: int) -> list[Array]:
        """Each player's rank in each of RANKINGS. The random ranking is new for every draw."""
        seed = study.seed_for("ranking", environment, index)
        questions = (Question(background, grouped=grouped, seed=seed) for background in BACKGROUNDS)
        results = [explain_as_window(study, environment, observation, one) for one in questions]
        ranked = [np.argsort(result.ranking(m)) for result, m in product(results, METHODS)]
        return [*ranked, random.random((study.replacements, players)).argsort(axis=1)]

    by_feature = places(False, len(state))
    cases = product(by_feature, values, SIZES[environment])
    chances = [(changed(place < k, z), changed(place >= k, z)) for place, z, k in cases]
    part = {"features": np.reshape(chances, (len(RANKINGS), len(SOURCES), -1, 2))}
    if environment == HIGHWAY:
        by_car = places(True, len(domain.groups))
        part["cars"] = _replace_cars(by_car, by_feature, lambda mask: changed(mask, values[0]))
    return part


def _replace_cars(
    by_car: list[Array], by_feature: list[Array], changed: Callable[[Array], float]
) -> Array:
    features, cars = len(by_feature[0]), len(by_car[0])
    owner = np.arange(features) // (features // cars)
    tops = (
        (car.argmin(axis=-1), owner[feature.argmin(axis=-1)])
        for car, feature in zip(by_car, by_feature, strict=True)
    )
    return np.array([[changed(owner == np.c_[car]) for car in top] for top in tops])


def _jobs(study: Settings, environment: str) -> list[Job]:
    return [Job(replace_top, (environment, index)) for index in range(study.states)]


def jobs(study: Settings) -> list[Job]:
    return [job for environment in ENVIRONMENTS for job in _jobs(study, environment)]


def section(study: Settings, parts: Parts) -> Section:
    rows: list[Row] = []
    for environment in ENVIRONMENTS:
        chances = stacked(parts, _jobs(study, environment), "features")
        default = setup_for(study, environment).domain.default_background
        usual = RANKINGS.index((default, METHODS[0]))
        for (s, source), (at, k), (r, (background, method)) in product(
            enumerate(SOURCES), enumerate(SIZES[environment]), enumerate(RANKINGS)
        ):
            top, rest = chances[:, r, s, at].T
            rows.append(
                {
                    "environment": environment,
                    "values": source,
                    "k": k,
                    "background": background,
                    "method": method,
                    "action changes": mean(top),
                    "gain on the default": mean(top - chances[:, usual, s, at, 0]),
                    "action holds when the rest are replaced": mean(1 - rest),
                }
            )
    table = Table(TABLE, "The chance of another action, with the top k replaced.", rows)
    return Section(
        "Are the causes real? Replacing them",
        f"In each of {study.states} visited states, the top k features are replaced "
        f"{study.replacements} times with fresh values, and so are k random ones. A ranking that "
        "finds real causes changes the action more often. The table adds the reverse test: keep "
        "the top k and replace all the rest. The default is resp-oc with the window's background.",
        [_chart(table), table, _cars(stacked(parts, _jobs(study, HIGHWAY), "cars"))],
    )


def _cars(chances: Array) -> Table:
    rows: list[Row] = [
        {"background": background, "method": method}
        | {reading: mean(chances[:, r, at]) for at, reading in enumerate(READINGS)}
        | {"difference": mean(chances[:, r, 0] - chances[:, r, 1])}
        for r, (background, method) in enumerate(RANKINGS)
    ]
    caption = "Highway by car or by feature: the chance of another action, with one car replaced."
    return Table(CARS, caption, rows)


def _chart(table: Table) -> Picture:
    cases = list(product(SOURCES, ENVIRONMENTS))
    figure, panels = figures.panels([f"{e}, {source} values" for source, e in cases], columns=3)
    for panel, (source, environment) in zip(panels, cases, strict=True):
        rows = table.where(environment=environment, values=source, k=1)
        figures.ranking_bars(panel, rows, "action changes")
        panel.set(xlabel="background of the ranking", ylabel="action changes")
    caption = "The chance of another action, with the top feature replaced."
    return figures.with_legend(CHART, caption, figure)
