"""Runs whatever is not yet measured, on many cores, and then writes the results."""

import sys
import time
from dataclasses import asdict, dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from butfor.core import attribution
from butfor.core.agents.agent import digest
from butfor.core.present.privacy import base_name
from butfor.core.rollout.processes import pool
from butfor.core.study import (
    claims,
    convergence,
    disagreement,
    erased_things,
    known_causes,
    planted_mistakes,
    replacement,
    report,
    sampling_error,
    watched_things,
)
from butfor.core.study.folder import Folder
from butfor.core.study.jobs import Job, Part, Settings
from butfor.core.study.sections import Section
from butfor.core.study.subjects import HIGHWAY, setup_for, visited

EXPERIMENTS = (
    convergence,
    sampling_error,
    disagreement,
    claims,
    replacement,
    known_causes,
    planted_mistakes,
    watched_things,
    erased_things,
)


@dataclass(frozen=True)
class FinishedStudy:
    sections: list[Section]
    report: Path
    resumed: int
    """How many parts an earlier run had left."""
    cpu_seconds: float
    """The CPU time of all the jobs, including those of earlier runs."""


def run_study(
    study: Settings, path: Path, cores: int | None = None, overwrite: bool = False
) -> FinishedStudy:
    folder = Folder(path)
    files = [report.REPORT, *(name for experiment in EXPERIMENTS for name in experiment.FILES)]
    folder.claim(_settings(study), files, overwrite)
    jobs = list(dict.fromkeys(job for experiment in EXPERIMENTS for job in experiment.jobs(study)))
    parts = {job: part for job in jobs if (part := folder.load(job)) is not None}
    resumed = len(parts)
    # Shuffled, so that slow and quick jobs mix and the estimate of the time left means something.
    waiting = [job for job in jobs if job not in parts]
    waiting = [waiting[at] for at in study.random("order").permutation(len(waiting))]
    count = max(1, min(cores or cpu_count(), cpu_count(), len(waiting)))
    workers = pool(count, "generator_unordered")
    finished = workers(delayed(_measure)(study, job) for job in waiting)
    for job, part in tqdm(
        finished,
        initial=resumed,
        total=len(jobs),
        unit="part",
        smoothing=0,
        mininterval=0.2 if sys.stderr.isatty() else 20,
    ):
        folder.save(job, part)
        parts[job] = part
    sections = [experiment.section(study, parts) for experiment in EXPERIMENTS]
    cpu_seconds = float(sum(part["cpu seconds"] for part in parts.values()))
    for name, content in report.files(sections, _introduction(study)):
        folder.write(name, content)
    return FinishedStudy(sections, path / report.REPORT, resumed, cpu_seconds)


def _measure(study: Settings, job: Job) -> tuple[Job, Part]:
    started = time.process_time()
    with threadpool_limits(1):  # Keep each job to one core, even when it runs alone.
        part = job.measure(study, *job.arguments)
    return job, {**part, "cpu seconds": np.array(time.process_time() - started)}


def _settings(study: Settings) -> dict[str, Any]:
    """Everything that the results depend on. A study resumes only if none of it has changed."""
    engine = sorted(Path(attribution.__file__).parent.glob("*.py"))
    return asdict(study) | {
        "agent": digest(setup_for(study, HIGHWAY).agent.fingerprint, visited(study, HIGHWAY)),
        "pong": study.pong and base_name(study.pong),
        "pictures": erased_things.ingredients(study),
        "version": metadata.version("butfor"),
        "engine": digest(*(file.read_bytes() for file in engine)),
    }


def _introduction(study: Settings) -> str:
    reduced = replace(study, seed=0, agent=None, pong=None) != Settings()
    sizes = (
        "reduced sizes, which only show that the study runs" if reduced else "their published sizes"
    )
    thinned = f" “All states” here means one in {study.stride}." if study.stride > 1 else ""
    return (
        "The experiments of Mahmud, Nashed, Goldman and Zilberstein, “Estimating Causal "
        f"Responsibility for Explaining Autonomous Behavior”, rerun at {sizes}. Highway's agent is "
        f"“{base_name(setup_for(study, HIGHWAY).agent.name)}”, not the paper's network, and "
        f"{study.truth_samples:,} samples stand in for its exact scores. Brackets and whiskers are "
        f"95% intervals. The seed is {study.seed}.{thinned}"
    )
