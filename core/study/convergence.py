"""The first two published experiments: how Highway's `resp-oc` ranking settles with samples."""

import numpy as np

from butfor.core.arrays import Array
from butfor.core.study import figures
from butfor.core.study.jobs import Job, Parts, Settings, stacked
from butfor.core.study.metrics import METRICS
from butfor.core.study.samplers import LABELS, SAMPLERS, run_jobs
from butfor.core.study.sections import Cell, Picture, Row, Section, Table, mean, share
from butfor.core.study.subjects import HIGHWAY, subject_for, truth_jobs

METHOD, K = "resp-oc", 5
TOP_COUNTS = (50, 500, 1000, 2000)
FILES = TOP, TOP_RATES, TRACES, CHART = "top-5.csv", "top-5-rates.csv", "traces.csv", "traces.png"


def jobs(study: Settings) -> list[Job]:
    runs = [run_jobs(sampler, HIGHWAY, METHOD, study.trace_states) for sampler in SAMPLERS]
    return [*truth_jobs(HIGHWAY, study.trace_states), *runs[0], *runs[1]]


def section(study: Settings, parts: Parts) -> Section:
    truths = stacked(parts, truth_jobs(HIGHWAY, study.trace_states), METHOD)
    estimates = {
        sampler: stacked(parts, run_jobs(sampler, HIGHWAY, METHOD, study.trace_states), METHOD)
        for sampler in SAMPLERS
    }
    traces = {
        (metric, sampler): _trace(metric, estimates[sampler], truths)
        for metric in METRICS
        for sampler in SAMPLERS
    }
    return Section(
        "The top five, and the eight metrics",
        f"Published: in one Highway state, 50 samples find four of the top five of {METHOD} and "
        "2,000 rank them exactly; over 50 states, all eight metrics converge.",
        [
            _top_five(study, truths[0], {sampler: runs[0] for sampler, runs in estimates.items()}),
            _top_five_rates(study, traces),
            _chart(study, traces),
            _trace_table(study, traces),
        ],
    )


def _trace(metric: str, runs: Array, truths: Array) -> Array:
    """The metric for each state (rows) at each sample count (columns)."""
    measure = METRICS[metric].measure
    pairs = zip(runs, truths, strict=True)
    return np.array([[measure(estimate, truth, K) for estimate in run] for run, truth in pairs])


def _shown_counts(study: Settings) -> list[tuple[int, int]]:
    counts = study.sample_counts
    return [(at, count) for at, count in enumerate(counts) if count in (*TOP_COUNTS, counts[-1])]


def _top_five(study: Settings, truth: Array, runs: dict[str, Array]) -> Table:
    features = subject_for(study, HIGHWAY).features

    def row(sampler: str, samples: int, scores: Array) -> Row:
        ranked: dict[str, Cell] = {
            f"rank {rank}": f"{features[feature].name} ({scores[feature]:.4f})"
            for rank, feature in enumerate(np.argsort(-scores, kind="stable")[:K], 1)
        }
        found = K - int(METRICS["top_k_difference"].measure(scores, truth, K)) // 2
        in_order = "yes" if METRICS["top_k_identical"].measure(scores, truth, K) else "no"
        return {"sampler": sampler, "samples": samples, **ranked, "found": found, "exact": in_order}

    rows = [row("truth", study.truth_samples, truth)]
    rows += [row(s, count, runs[s][at]) for s in SAMPLERS for at, count in _shown_counts(study)]
    return Table(TOP, "The top five in the first state drawn.", rows)


def _top_five_rates(study: Settings, traces: dict[tuple[str, str], Array]) -> Table:
    rows: list[Row] = [
        {
            "sampler": sampler,
            "samples": count,
            "found": mean(K - traces["top_k_difference", sampler][:, at] / 2),
            "share ranked exactly": share(traces["top_k_identical", sampler][:, at]),
        }
        for sampler in SAMPLERS
        for at, count in _shown_counts(study)
    ]
    return Table(TOP_RATES, f"The same over {study.trace_states} states.", rows)


def _trace_table(study: Settings, traces: dict[tuple[str, str], Array]) -> Table:
    rows: list[Row] = [
        {
            "metric": metric,
            "sampler": sampler,
            "samples": count,
            "mean": (share if metric == "top_k_identical" else mean)(trace[:, at]),
            "deviation": float(trace[:, at].std(ddof=1)),
        }
        for (metric, sampler), trace in traces.items()
        for at, count in enumerate(study.sample_counts)
    ]
    return Table(TRACES, "The eight metrics at each sample count.", rows)


def _chart(study: Settings, traces: dict[tuple[str, str], Array]) -> Picture:
    figure, panels = figures.panels([metric.title for metric in METRICS.values()], columns=4)
    for panel, (key, metric) in zip(panels, METRICS.items(), strict=True):
        panel.axhline(metric.perfect, color="black", linewidth=0.6)
        for colour, name in enumerate(SAMPLERS):
            label = LABELS[name]
            figures.curve(panel, study.sample_counts, traces[key, name], label, colour, band=True)
    caption = f"Mean ± one deviation over {study.trace_states} Highway states, with k = {K}."
    return figures.with_legend(CHART, caption, figure)
