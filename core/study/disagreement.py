"""The fourth published experiment: how far the methods' top-k sets differ."""

from itertools import combinations

import numpy as np

from butfor.core.arrays import Array
from butfor.core.study import figures
from butfor.core.study.jobs import Job, Part, Parts, Settings, stacked
from butfor.core.study.metrics import top_k_difference
from butfor.core.study.sections import Picture, Row, Section, Table, mean, share
from butfor.core.study.subjects import (
    BLACKJACK,
    HIGHWAY,
    PUBLISHED_METHODS,
    STICKING_BLACKJACK,
    TAXI,
    subject_for,
    truth_jobs,
)

FILES = TABLE, CHART = "disagreement.csv", "disagreement.png"
PAIRS = dict(
    zip(("OC–UC", "OC–Shapley", "UC–Shapley"), combinations(PUBLISHED_METHODS, 2), strict=True)
)
PUBLISHED = {  # k, and the published difference for each pair
    BLACKJACK: (2, (0.05, 0.15, 0.13)),
    STICKING_BLACKJACK: (2, (0.05, 0.15, 0.13)),
    TAXI: (1, (0.05, 0.11, 0.14)),
    HIGHWAY: (7, (1.8, 2.5, 2.4)),
}


def exact_scores(study: Settings, name: str) -> Part:
    """Each method's exact scores, with a row for each state and a column for each feature."""
    subject = subject_for(study, name)
    results = [subject.explain(state, exact=True) for state in subject.states[:: study.stride]]
    return {m: np.array([result.scores[m] for result in results]) for m in results[0].scores}


def jobs(study: Settings) -> list[Job]:
    small = [Job(exact_scores, (name,)) for name in PUBLISHED if name != HIGHWAY]
    return [*truth_jobs(HIGHWAY, study.states), *small]


def section(study: Settings, parts: Parts) -> Section:
    rows: list[Row] = []
    for name, (k, published) in PUBLISHED.items():
        scores = _scores(study, parts, name)
        for (pair, (one, other)), figure in zip(PAIRS.items(), published, strict=True):
            both = zip(scores[one], scores[other], strict=True)
            differences = np.array([top_k_difference(a, b, k) for a, b in both])
            drawn, sampled = differences[: study.states], name == HIGHWAY
            rows.append(
                {
                    "environment": name,
                    "k": k,
                    "pair": pair,
                    "published": figure,
                    # With k = 1, or k = 2 of three features, two sets differ by 0 or by 2.
                    "ours": mean(drawn) if sampled else share(drawn, worth=2),
                    "ours, all states": "" if sampled else float(differences.mean()),
                }
            )
    table = Table(TABLE, f"Mean top-k set difference over {study.states} random states.", rows)
    return Section(
        "Disagreement between the methods",
        "The scores are exact, or Highway's truth, so no sampler plays a part. Blackjack has all "
        "704 observations, many of them impossible. There our policy hits below 4, sticks above "
        "21 and reads dealer 0 as an ace; a second one sticks on dealer 0.",
        [_chart(table), table],
    )


def _scores(study: Settings, parts: Parts, name: str) -> dict[str, Array]:
    if name == HIGHWAY:
        return {m: stacked(parts, truth_jobs(name, study.states), m) for m in PUBLISHED_METHODS}
    return dict(parts[Job(exact_scores, (name,))])


def _chart(table: Table) -> Picture:
    titles = [
        f"{name}, k = {k}".replace(" sticking", "\nsticking") for name, (k, _) in PUBLISHED.items()
    ]
    figure, panels = figures.panels(titles, columns=4)
    for panel, name in zip(panels, PUBLISHED, strict=True):
        rows = table.where(environment=name)
        series = {side: [row[side] for row in rows] for side in ("ours", "published")}
        figures.bars(panel, [pair.replace("–", "–\n") for pair in PAIRS], series)
    panels[0].set_ylabel("top-k set difference")
    return figures.with_legend(CHART, "Ours beside the published figures.", figure)
