"""Are the causes real? Explain rule-based drivers, and see whether the known cause comes first."""

from functools import partial
from itertools import product

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import METHODS
from butfor.core.explain.questions import BACKGROUNDS, Question
from butfor.core.study import figures
from butfor.core.study.jobs import Job, Part, Parts, Settings
from butfor.core.study.rule_drivers import DRIVERS
from butfor.core.study.sections import Picture, Row, Section, Table, share
from butfor.core.study.subjects import HIGHWAY, explain_as_window, setup_for, visited

FILES = TABLE, CHART = "known-causes.csv", "known-causes.png"
RANKINGS = tuple(product(BACKGROUNDS, METHODS))
TESTS = "top feature is a cause", "top feature's car is", "top car is"
ALL = "all"


def rank_causes(study: Settings, name: str) -> Part:
    """Return "hits" by state, ranking and test, and "luck", the chance of a hit by guessing."""
    driver, rows = DRIVERS[name], visited(study, HIGHWAY)
    states = setup_for(study, HIGHWAY).domain.states(rows)
    fitting = np.flatnonzero(driver.triggers(states).sum(axis=1) == driver.cars)[: study.states]
    hits, luck = list[bool](), []
    for index in fitting.tolist():
        causes = driver.causes(states[index])
        cars = causes.max(axis=1)
        luck.append((causes.mean(), cars.mean(), cars.mean()))
        seed = study.seed_for("known causes", name, index)
        ask = partial(explain_as_window, study, HIGHWAY, rows[index], action_names=None)
        for background in BACKGROUNDS:
            by_feature, by_car = (
                ask(Question(background, grouped=grouped, seed=seed), policy=driver.policy).scores
                for grouped in (False, True)
            )
            tests = causes.ravel(), cars.repeat(causes.shape[1]), cars
            for m in METHODS:
                hits += map(leads, (by_feature[m], by_feature[m], by_car[m]), tests)
    return {
        "hits": np.array(hits, bool).reshape(len(fitting), len(RANKINGS), len(TESTS)),
        "luck": np.array(luck).reshape(len(fitting), len(TESTS)),
    }


def leads(scores: Array, is_cause: Array) -> bool:
    """Whether a known cause scores strictly higher than everything else."""
    return bool(scores[is_cause].max() > scores[~is_cause].max() + 1e-12)


def jobs(study: Settings) -> list[Job]:
    return [Job(rank_causes, (name,)) for name in DRIVERS]


def section(study: Settings, parts: Parts) -> Section:
    found = {name: parts[Job(rank_causes, (name,))] for name in DRIVERS}
    pooled = {key: np.concatenate([p[key] for p in found.values()]) for key in ("hits", "luck")}
    rows: list[Row] = []
    for name, part in {ALL: pooled, **found}.items():
        if not (states := len(part["hits"])):
            continue  # this agent's traffic never set the rule off
        for r, (background, method) in enumerate((*RANKINGS, ("", "random"))):
            luck = part["luck"].mean(axis=0).tolist()
            rates = luck if method == "random" else map(share, part["hits"][:, r].T)
            row: Row = {"driver": name, "states": states, "background": background}
            rows.append({**row, "method": method, **dict(zip(TESTS, rates, strict=True))})
    table = Table(TABLE, "How often a known cause is ranked first.", rows)
    rules = " ".join(f"“{name}” {driver.rule}." for name, driver in DRIVERS.items())
    return Section(
        "Are the causes real? Drivers with known rules",
        f"{rules} Each is explained in up to {study.states} visited states in which it reacts. The "
        "known causes are what its rule read of the car that set it off.",
        [_chart(table), table],
    )


def _chart(table: Table) -> Picture:
    titles = "By feature: the right feature", "By feature: the right car", "By car: the right car"
    figure, panels = figures.panels(titles, columns=3)
    rows = table.where(driver=ALL)
    for panel, test in zip(panels, TESTS, strict=True):
        if rows:
            figures.ranking_bars(panel, rows, test)
        panel.set(xlabel="background", ylabel="ranked first", ylim=(0, 1.02))
    return figures.with_legend(CHART, "All the drivers together.", figure)
