"""The third published experiment: each method's error against the number of samples."""

from itertools import product

import numpy as np

from butfor.core.arrays import Array
from butfor.core.study import figures
from butfor.core.study.plan import Job, Parts, Plan, stacked
from butfor.core.study.samplers import OURS, PUBLISHED, SAMPLERS, run_jobs
from butfor.core.study.subjects import ENVIRONMENTS, HIGHWAY, PUBLISHED_METHODS, truth_jobs
from butfor.core.study.tables import Picture, Row, Section, Table, mean, number, ratio

FILES = ERRORS, RATIOS, COSTS, CHART = "error.csv", "error-ratios.csv", "cost.csv", "error.png"

Errors = dict[tuple[str, str, str], Array]
"""By environment, sampler and method: [run, sample count]."""


def jobs(plan: Plan) -> list[Job]:
    needed = [job for name in ENVIRONMENTS for job in truth_jobs(name, plan.runs)]
    for name, sampler, method in product(ENVIRONMENTS, SAMPLERS, PUBLISHED_METHODS):
        needed += run_jobs(sampler, name, method, plan.runs)
    return needed


def section(plan: Plan, parts: Parts) -> Section:
    errors: Errors = {}
    for name, sampler, method in product(ENVIRONMENTS, SAMPLERS, PUBLISHED_METHODS):
        runs = stacked(parts, run_jobs(sampler, name, method, plan.runs), method)
        truths = stacked(parts, truth_jobs(name, plan.runs), method)
        errors[name, sampler, method] = np.linalg.norm(runs - truths[:, None], axis=2)
    doubts = stacked(parts, truth_jobs(HIGHWAY, plan.runs), "stderr").mean(axis=0)
    said = ", ".join(f"{number(d)} ({m})" for m, d in zip(PUBLISHED_METHODS, doubts, strict=True))
    return Section(
        "Error against samples",
        "Published: the two MeanRESPs have about the same error, and Shapley values have 10–70% "
        f"more. Here each of {plan.runs} runs is in a random state of its own. Highway's truth has "
        f"a Euclidean standard error too: {said}.",
        [
            _chart(plan, errors),
            _ratios(plan, parts, errors),
            _costs(plan, parts, errors),
            _error_table(plan, errors),
        ],
    )


def _error_table(plan: Plan, errors: Errors) -> Table:
    rows: list[Row] = [
        {
            "environment": name,
            "sampler": sampler,
            "method": method,
            "samples": count,
            "error": mean(error[:, at]),
        }
        for (name, sampler, method), error in errors.items()
        for at, count in enumerate(plan.sample_counts)
    ]
    return Table(ERRORS, "Mean Euclidean error at each sample count.", rows)


def _ratios(plan: Plan, parts: Parts, errors: Errors) -> Table:
    rows: list[Row] = []
    for name, sampler in product(ENVIRONMENTS, SAMPLERS):
        original, updated, shapley = (errors[name, sampler, m][:, -1] for m in PUBLISHED_METHODS)
        size = {
            method: np.linalg.norm(stacked(parts, truth_jobs(name, plan.runs), method), axis=1)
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
    return Table(RATIOS, f"The methods compared at {plan.sample_counts[-1]:,} samples.", rows)


def _costs(plan: Plan, parts: Parts, errors: Errors) -> Table:
    def evaluations(sampler: str, name: str) -> int:
        runs = {job for m in PUBLISHED_METHODS for job in run_jobs(sampler, name, m, plan.runs)}
        return int(stacked(parts, list(runs), "evaluations").sum()) // plan.runs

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
        f"The samplers compared at {plan.sample_counts[-1]:,} samples. Evaluations of the policy "
        "are a run's mean, for the three methods together."
    )
    return Table(COSTS, caption, rows)


def _chart(plan: Plan, errors: Errors) -> Picture:
    figure, panels = figures.panels(ENVIRONMENTS, columns=3)
    for (name, sampler, method), error in errors.items():
        panel, colour = panels[ENVIRONMENTS.index(name)], PUBLISHED_METHODS.index(method)
        label = f"{method}, {sampler}"
        figures.curve(panel, plan.sample_counts, error, label, colour, dashed=sampler == PUBLISHED)
        if error.any():
            panel.set_yscale("log")
    panels[0].set_ylabel("Euclidean error")
    figures.add_legend(figure)
    return Picture(CHART, f"Mean error over {plan.runs} runs of each sampler.", figure)
