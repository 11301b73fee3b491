"""What blame finds, as plain data that a recording can store."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from butfor.core.analysis.loops import Loop
from butfor.core.attribution.statistics import wilson
from butfor.core.present.charts import Line, Lines
from butfor.core.present.report_html import as_html
from butfor.core.present.report_text import as_text
from butfor.core.present.reports import Report, Section, Text, warning_sections
from butfor.core.steps import Action

Verdict = Literal["decision", "luck", "not found", "no failure"]
_FEWEST_FOR_A_POINT = 5


@dataclass(frozen=True)
class Estimate:
    value: float
    margin: float = 0.0
    """Half the width of its 95% interval; 0 if it is exact."""


@dataclass(frozen=True)
class Trial:
    """One cell of the grid: what an alternative at a step leads to, with the episode's luck."""

    step: int
    row: int
    """Its place in `Blame.alternatives`."""
    actions: tuple[Action, ...]
    """Taken from `step` on, before the agent resumes. For a rescue, the shortest hold."""
    rescued: bool
    outcome: str
    """The failure or the ending that it met; empty if it was still going when the trial ended."""
    last_step: int


@dataclass(frozen=True)
class LastChance:
    step: int
    action: Action
    """What the agent did."""
    instead: tuple[Action, ...]
    row: int
    ending: str = ""
    """How the rescue ends when it is played on; empty until that has been done."""
    last_step: int = 0
    total: float = 0.0
    """The return of the whole episode with the rescue."""
    fails_later: bool = False
    survived: tuple[int, int] | None = None
    """In how many of how many slightly changed scenes it still works."""
    with_any_luck: bool = False
    """Whether fresh luck changed nothing from here on, with the rescue or without it."""
    cost: Estimate | None = None
    """How much less the rescue returns than the failure, if that is clearly above 0."""
    term_changes: Mapping[str, float] = field(default_factory=dict)
    """How much more each term of the reward pays with the rescue, largest change first."""
    coarse: bool = False
    """Whether the search skipped some later steps, one of which may also have a rescue."""

    @property
    def fragile(self) -> bool | None:
        return None if self.survived is None else self.survived[0] < 0.75 * self.survived[1]


@dataclass(frozen=True)
class Chance:
    """How many of the runs from a step, or from around it, did not fail."""

    step: int
    successes: int
    runs: int

    @property
    def rate(self) -> float:
        return self.successes / max(1, self.runs)

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.successes, self.runs)


@dataclass(frozen=True)
class Onset:
    """The chance of success over an episode, and where it fell and did not recover."""

    chances: tuple[Chance, ...]
    step: int | None
    """Where the trouble began. None if the chance never clearly fell."""
    stretch: tuple[int, int]
    """The earliest and the latest step that it could be."""
    before: Chance
    after: Chance
    until: int | None = None
    """The step to which a run had to last, if that is before the episode's end."""
    fresh_luck: bool = False
    disturbed: bool = False

    @property
    def is_whole(self) -> bool:
        """False only for one that was read from a damaged file."""
        counts = (*self.chances, self.before, self.after)
        return bool(self.chances) and all(0 <= one.successes <= one.runs < 1e9 for one in counts)

    @property
    def aim(self) -> str:
        """What it is a chance of."""
        return "success" if self.until is None else f"lasting to step {self.until:,}"

    @property
    def how(self) -> str:
        """How the runs differ from the episode."""
        ways = ["fresh luck"] * self.fresh_luck + ["a small disturbance"] * self.disturbed
        return f"with {' and '.join(ways)}"

    def chart(self, whose: str = "Its chance") -> Lines:
        """Neighbouring steps with few runs are pooled, but never across the fall."""
        pools = list[list[Chance]]()
        for chance in self.chances:
            pool = pools[-1] if pools else []
            across = pool and self.step is not None and pool[-1].step < self.step <= chance.step
            if across or not 0 < sum(one.runs for one in pool) < _FEWEST_FOR_A_POINT:
                pools.append([])
            pools[-1].append(chance)
        points = list(map(pooled, pools))
        steps, rates = np.array([(one.step, 100 * one.rate) for one in points]).T
        margins = abs(100 * np.array([one.interval for one in points]).T - rates)
        line = Line(f"played on {self.how}", steps, rates, margins)
        marks = () if self.step is None else ((self.step, "the trouble began"),)
        return Lines(f"{whose} of {self.aim}", "step", "chance, %", (line,), marks=marks)

    def to_dict(self) -> dict[str, Any]:
        fall = {"before": self.before.rate, "after": self.after.rate, "stretch": self.stretch}
        return {
            "step": self.step,
            **(dict.fromkeys(fall) if self.step is None else fall),
            "until": self.until,
            "chances": self.chances,
        }


def pooled(chances: Sequence[Chance]) -> Chance:
    runs = sum(one.runs for one in chances)
    middle = sum(one.step * one.runs for one in chances) / max(runs, 1)
    return Chance(round(middle), sum(one.successes for one in chances), runs)


@dataclass(frozen=True)
class Loss:
    """The step with the greatest regret of those that were measured."""

    step: int
    action: Action
    better: tuple[Action, ...]
    regret: Estimate


@dataclass(frozen=True, repr=False)
class Blame:
    """Why an episode failed. It prints as sentences, and `to_dict()` gives the command's JSON."""

    seed: int
    steps: int
    total: float
    ending: str
    failure: str
    """Empty if the episode did not fail."""
    failure_step: int | None
    knows_failure: bool
    """Whether anything could have counted as a failure."""
    alternatives: tuple[str, ...]
    loop: Loop | None = None
    verdict: Verdict = "not found"
    last_chance: LastChance | None = None
    trials: tuple[Trial, ...] = ()
    longest_hold: int = 1
    regret: tuple[Estimate | None, ...] = ()
    """For each step; None where it was not measured. So are `luck` and `draws`."""
    luck: tuple[Estimate | None, ...] = ()
    draws: tuple[Estimate | None, ...] = ()
    """What a sampling agent's own draw gained or lost, which is not the world's luck."""
    exact: bool = False
    has_luck: bool = False
    expected: Estimate | None = None
    """The return to be expected at the first step."""
    worst: Loss | None = None
    capped_at: int | None = None
    """The step at which butfor cut returns off, if it did."""
    reason: str = ""
    """Why the agent did not take the rescue."""
    sentences: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    finished: bool = False
    onset: Onset | None = None
    """None where it was not sought."""
    advice: str = ""
    """What to do next in butfor. It follows the sentences, except on a page that is sent."""

    @property
    def all_sentences(self) -> list[str]:
        return [*self.sentences, *filter(None, [self.advice])]

    @property
    def failed(self) -> bool:
        return self.failure_step is not None

    @property
    def searched(self) -> range:
        """The steps at which alternatives were tried."""
        steps = [trial.step for trial in self.trials]
        return range(min(steps), max(steps) + 1) if steps else range(0)

    def to_dict(self) -> dict[str, Any]:
        chance, worst = self.last_chance, self.worst
        report: dict[str, Any] = {
            "seed": self.seed,
            "steps": self.steps,
            "return": self.total,
            "outcome": self.ending,
            "failed": self.failed,
            "failure": self.failure or None,
            "failure_step": self.failure_step,
            "verdict": self.verdict,
            "last_chance": chance
            and {
                "step": chance.step,
                "action": chance.action,
                "instead": chance.instead,
                "outcome": chance.ending,
                "return": chance.total,
                "fails_later": chance.fails_later,
                "fragile": chance.fragile,
                "coarse": chance.coarse,
                "reward_terms": dict(chance.term_changes),
            },
            "trouble_began": self.onset and self.onset.to_dict(),
            "loop": self.loop,
            "greatest_regret": worst
            and {"step": worst.step, "action": worst.action, "better": worst.better},
            "exact": self.exact,
            "alternatives": self.alternatives,
            "trials": self.trials,
            "sentences": self.all_sentences,
            "warnings": self.warnings,
        }
        for name in ("regret", "luck", "draws"):
            estimates = getattr(self, name)
            report[name] = [estimate and estimate.value for estimate in estimates]
            report[f"{name}_margin"] = [estimate and estimate.margin for estimate in estimates]
        return as_json(report)

    def report(self) -> Report:
        said = enumerate(self.all_sentences)
        texts = (Text(text, "plain" if place > 1 else "lead") for place, text in said)
        chart = [self.onset.chart()] if self.onset else []
        sections = Section("", (*texts, *chart)), *warning_sections(self.warnings)
        title = "Why this failure?" if self.failed else "Where did it lose return?"
        doing = "" if self.finished else "Trying alternatives"
        return Report(title, f"Seed {self.seed}", sections, doing)

    def __repr__(self) -> str:
        return as_text(self.report())

    def _repr_html_(self) -> str:
        return as_html(self.report())


def as_json(report: Mapping[str, Any]) -> dict[str, Any]:
    """Tuples, arrays and dataclasses become lists and dicts, as in the command's JSON."""

    def plain(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else vars(value)

    return dict(json.loads(json.dumps(report, default=plain)))
