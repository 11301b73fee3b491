"""An evaluation with nothing varied."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from butfor.core.analysis.evaluation import (
    Episode,
    action_counts,
    are_one_episode,
    knows_failure,
    mean_return,
    measured,
    name_seeds,
)
from butfor.core.analysis.sweep.results import ONE_EPISODE, Result
from butfor.core.analysis.sweep.words import figure
from butfor.core.environments.domain import Domain
from butfor.core.environments.simulator import Simulator
from butfor.core.errors import ButforError
from butfor.core.present.charts import Bars, Line, Lines, Series
from butfor.core.present.privacy import base_name, public
from butfor.core.present.reports import Report, Section, Table, Text
from butfor.core.present.sentences import counted
from butfor.core.rewards.terms import mean_amounts
from butfor.core.rollout.parallel import each_episode_soonest
from butfor.core.rollout.setup import Setup

_MOST_TERMS = 12


def play_all(
    setup: Setup,
    simulator: Simulator,
    seeds: Sequence[int],
    jobs: int | None,
    progress: Callable[[int], object] = lambda count: None,
) -> list[Episode]:
    played = []
    with closing(each_episode_soonest(measured, setup, simulator, seeds, jobs)) as playing:
        for episode in playing:
            played.append(episode)
            progress(len(played))
            if episode.cut_short and not episode.failure:
                break  # it may never end, and each further one would take as long
    simulator.world.check_failure_key({key for episode in played for key in episode.info_keys})
    return played


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    agent: str
    domain: Domain
    played: list[Episode]
    places: dict[str, str]
    """The file and line of each reward term, where they are known."""

    @classmethod
    def of(cls, setup: Setup, simulator: Simulator, played: list[Episode]) -> "Evaluation":
        names = mean_amounts(episode.terms for episode in played)
        places = {name: simulator.world.term(name).place for name in names}
        return cls(
            setup.request.spec, setup.warnings, setup.agent.name, setup.domain, played, places
        )

    def to_dict(self) -> dict[str, Any]:
        more = {"returns": [episode.total for episode in self.played], "warnings": self.warnings}
        return summary(self.domain, self.played) | public(more, self.spec)

    def report(self) -> Report:
        totals, played = summary(self.domain, self.played), self.played
        lead, *lines = summary_lines(totals)
        if failed := [episode for episode in played if episode.failure]:
            lines.append(f"It failed with {name_seeds(failed)}.")
        seeds, returns = np.array([(episode.seed, episode.total) for episode in played]).T
        by_seed = Lines("Return of each episode", "seed", "Return", (Line("", seeds, returns),))
        sections = [Section("", (Text(lead, "lead"), *map(Text, lines), by_seed))]
        if len(terms := totals["reward_terms"]) > 1:
            rows = tuple((name, figure(terms[name]), self.places[name]) for name in terms)
            names = tuple(terms)[:_MOST_TERMS]
            amounts = np.array([terms[name] for name in names])
            bars = Bars(
                "Reward terms", "Mean sum in an episode", names, (Series("", amounts, 0 * amounts),)
            )
            columns = 2 + any(self.places.values())
            table = Table(
                ("Term", "Mean sum", "Where")[:columns], tuple(row[:columns] for row in rows)
            )
            sections.append(Section("Reward terms, per episode", (table, bars)))
        episodes = f"{counted(len(played), 'episode')} from seed {played[0].seed}"
        about = f"{base_name(self.spec.name)}: {episodes}."
        return Report(f"Evaluation of {base_name(self.agent)}", about, tuple(sections))

    def rows(self) -> Iterator[dict[str, Any]]:
        for one in self.played:
            failed = int(bool(one.failure)) if one.knows_failure else ""
            row = {
                "seed": one.seed,
                "return": one.total,
                "steps": len(one.actions),
                "failed": failed,
            }
            terms = {f"term: {name}": one.terms.get(name, 0.0) for name in self.places}
            yield row | {"outcome": public(one.outcome, self.spec)} | terms

    def _objections(self, max_drop: float | None, min_return: float | None) -> list[str]:
        if max_drop is not None or min_return is None:
            raise ButforError("A drop is from the first of several variants, so vary something.")
        said = [ONE_EPISODE] * are_one_episode(self.played)
        if cut := [episode for episode in self.played if episode.cut_short]:
            said.append(f"The gate fails, as butfor cut {name_seeds(cut)} short of its end.")
        if (mean := mean_return(self.played)[0]) < min_return:
            said.append(f"The mean return is {mean:.7g}, below {min_return:g}.")
        return said


def summary(domain: Domain, played: list[Episode]) -> dict[str, Any]:
    (mean, margin), alike = mean_return(played), are_one_episode(played)
    report: dict[str, Any] = {"episodes": len(played), "mean_return": mean}
    report |= {"margin": None if alike else margin, "one_episode": alike}
    report["cut_short"] = [episode.seed for episode in played if episode.cut_short]
    if knows_failure(played):
        report["failed_seeds"] = [episode.seed for episode in played if episode.failure]
        report["failures"] = len(report["failed_seeds"])
    report["time_outs"] = sum(episode.timed_out for episode in played)
    report["reward_terms"] = mean_amounts(episode.terms for episode in played)
    lengths = [len(episode.actions) for episode in played]
    report["mean_steps"] = float(np.mean(lengths))
    report["measures"] = {
        name: float(np.average([episode.measures[name] for episode in played], weights=lengths))
        for name in played[0].measures
    }
    counts = action_counts(played)
    if domain.action_range:
        taken = np.array(list(counts))
        spans = np.c_[taken.min(axis=0), taken.max(axis=0)].tolist()
        report["action_ranges"] = dict(zip((a.name for a in domain.actions), spans, strict=True))
    else:
        report["actions"] = {action.name: counts[n] for n, action in enumerate(domain.actions)}
    return report


def summary_lines(report: dict[str, Any]) -> list[str]:
    count = report["episodes"]
    if report["one_episode"]:
        lines = [
            f"Return: {report['mean_return']:.6g}. All {count:,} seeds gave one and the same "
            "episode, so there is no interval."
        ]
    elif count > 1:
        mean = f"{report['mean_return']:.5g} ± {report['margin']:.2g} (95%)"
        lines = [f"Mean return over {count:,} episodes: {mean}"]
    else:
        lines = [f"Return: {report['mean_return']:.7g}"]
    if cut := report["cut_short"]:
        lines.append(f"butfor cut {len(cut):,} short, as the environment did not end them.")
    if "failures" in report:
        lines.append(f"Failures: {report['failures']:,} ({report['failures'] / count:.1%})")
    lines += [f"Mean {name}: {value:.3g}" for name, value in report["measures"].items()]
    late = report["time_outs"]
    lines.append(f"Played to the time limit: {late:,} ({late / count:.1%})")
    counts = report.get("actions", {})
    used = [f"{name} {times / sum(counts.values()):.0%}" for name, times in counts.items()]
    used += [
        f"{n} {low:.3g} to {high:.3g}" for n, (low, high) in report.get("action_ranges", {}).items()
    ]
    return [*lines, f"Actions: {', '.join(used)}"]
