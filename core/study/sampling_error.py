"""The third published experiment: each method's error against the number of samples."""

from itertools import product

import numpy as np

from butfor.core.arrays import Array
from butfor.core.study import figures
from butfor.core.study.jobs import Job, Parts, Settings, stacked
from butfor.core.study.samplers import OURS, PUBLISHED, SAMPLERS, run_jobs
from butfor.core.study.sections import Picture, Row, Section, Table, mean, number, ratio
from butfor.core.study.subjects import ENVIRONMENTS, HIGHWAY, PUBLISHED_METHODS, truth_jobs

FILES = ERRORS, RATIOS, COSTS, CHART = "error.csv", "error-ratios.csv", "cost.csv", "error.png"

Errors = dict[tuple[str, str, str], Array]
"""The error of each run (rows) at each sample count, by environment, sampler and method."""


def jobs(study: Settings) -> list[Job]:
    needed = [job for name in ENVIRONMENTS for job in truth_jobs(name, study.runs)]
    for name, sampler, method in product(ENVIRONMENTS, SAMPLERS, PUBLISHED_METHODS):
        needed += run_jobs(sampler, name, method, study.runs)
    return needed


def section(study: Settings, parts: Parts) -> Section:
    errors: Errors = {}
    for name, sampler, method in product(ENVIRONMENTS, SAMPLERS, PUBLISHED_METHODS):
        runs = stacked(parts, run_jobs(sampler, name, method, study.runs), method)
        truths = stacked(parts, truth_jobs(name, study.runs), method)
        errors[name, sampler, method] = np.linalg.norm(runs - truths[:, None], axis=2)
    doubts = stacked(parts, truth_jobs(HIGHWAY, study.runs), "stderr").mean(axis=0)
    said = ", ".join(f"{number(d)} ({m})" for m, d in zip(PUBLISHED_METHODS, doubts, strict=True))
    comparisons = _ratios(study, parts, errors), _costs(study, parts, errors)
    return Section(
        "Error against samples",
        "Published: the two MeanRESPs have about the same error, and Shapley values have 10–70% "
        f"more. Here each of {study.runs} runs is in a random state of its own. Highway's truth "
        f"has a Euclidean standard error too: {said}.",
        [_chart(study, errors), *comparisons, _error_table(study, errors)],
    )


def _error_table(study: Settings, errors: Errors) -> Table:
    rows: list[Row] = [
        {"environment": e, "sampler": s, "method": m, "samples": count, "error": mean(runs)}
        for (e, s, m), error in errors.items()
        for count, runs in zip(study.sample_counts, error.T, strict=True)
    ]
    return Table(ERRORS, "Mean Euclidean error at each sample count.", rows)


def _ratios(study: Settings, parts: Parts, errors: Errors) -> Table:
    rows: list[Row] = []
    for name, sampler in product(ENVIRONMENTS, SAMPLERS):
        original, updated, shapley = (errors[name, sampler, m][:, -1] for m in PUBLISHED_METHODS)
        size = {
            method: np.linalg.norm(stacked(parts, truth_jobs(name, study.runs), method), axis=1)
            for method in PUBLISHED_METHODS
        }
        rows.append(
            {
                "environment": name,
                "sampler": sampler,
                "error, resp-uc / resp-oc": ratio(updated, original),
                "error, shapley / resp-oc": ratio(shapley, original),
                "size of the truth, shapley / resp-oc": ratio(size["shapley"], size["resp-oc"]),
            }
        )
    return Table(RATIOS, f"The methods compared at {study.sample_counts[-1]:,} samples.", rows)


def _costs(study: Settings, parts: Parts, errors: Errors) -> Table:
    def evaluations(sampler: str, name: str) -> int:
        runs = {job for m in PUBLISHED_METHODS for job in run_jobs(sampler, name, m, study.runs)}
        return int(stacked(parts, list(runs), "evaluations").sum()) // study.runs

    rows: list[Row] = [
        {
            "environment": name,
            **{
                f"{method} error, published / ours": ratio(
                    errors[name, PUBLISHED, method][:, -1], errors[name, OURS, method][:, -1]
                )
                for method in PUBLISHED_METHODS
            },
            **{f"evaluations, {sampler}": evaluations(sampler, name) for sampler in SAMPLERS},
        }
        for name in ENVIRONMENTS
    ]
    caption = (
        f"The samplers compared at {study.sample_counts[-1]:,} samples. Evaluations of the policy "
        "are a run's mean, for the three methods together."
    )
    return Table(COSTS, caption, rows)


def _chart(study: Settings, errors: Errors) -> Picture:
    figure, panels = figures.panels(ENVIRONMENTS, columns=3)
    for (name, sampler, method), error in errors.items():
        panel, colour = panels[ENVIRONMENTS.index(name)], PUBLISHED_METHODS.index(method)
        label = f"{method}, {sampler}"
        figures.curve(panel, study.sample_counts, error, label, colour, dashed=sampler == PUBLISHED)
        if error.any():
            panel.set_yscale("log")
    panels[0].set_ylabel("Euclidean error")
    return figures.with_legend(CHART, f"Mean error over {study.runs} runs of each sampler.", figure)
