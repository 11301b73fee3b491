"""What a diagnosis found, as plain data, and its report."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from butfor.core.present.charts import Lines
from butfor.core.present.report_text import as_text
from butfor.core.present.reports import Link, Part, Report, Section, Table, Text
from butfor.core.present.sentences import capital

ONLY_AS_A_RESULT = 100
"""The rank of a finding that is shown only under another, which would bring it about."""


@dataclass(frozen=True)
class Finding:
    """A cause, with the experiment that shows it."""

    kind: str
    title: str
    """The claim, as a short sentence."""
    proof: str
    """The experiment, and its effect with a 95% interval."""
    remedy: str
    names: tuple[str, ...] = ()
    """The features, terms, attributes or files that it blames."""
    seeds: tuple[int, ...] = ()
    links: tuple[Link, ...] = ()
    charts: tuple[Lines, ...] = ()
    table: Table | None = None
    rank: int = 0
    """How near it is to the root. A lower rank can bring about a higher one."""
    follows_from: str = ""
    """The kind of the finding that probably brings this one about."""

    @property
    def text(self) -> str:
        return f"{self.title} {self.proof} {self.remedy}"

    def section(self, label: str) -> Section:
        words = Text(self.proof), Text(f"Remedy: {self.remedy}")
        table = (self.table,) if self.table else ()
        shown: tuple[Part, ...] = (*words, *self.links, *self.charts, *table)
        return Section(f"{label} {self.title}", shown, folded=bool(self.follows_from))


@dataclass(frozen=True)
class Skipped:
    kind: str
    reason: str
    question: str = ""
    """What the experiment would have looked for."""


@dataclass(frozen=True)
class Score:
    """How one way of acting did, to set the agent beside."""

    name: str
    mean_return: float
    margin: float | None
    episodes: int


@dataclass(frozen=True, repr=False)
class Diagnosis:
    environment: str
    agent: str = ""
    """Empty if only the environment was checked."""
    findings: tuple[Finding, ...] = ()
    symptoms: tuple[str, ...] = ()
    not_checked: tuple[Skipped, ...] = ()
    checked: tuple[str, ...] = ()
    """What each experiment that ran, and found nothing, has looked for."""
    scores: tuple[Score, ...] = ()
    reward_terms: dict[str, float] = field(default_factory=dict)
    term_places: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """What else the episodes showed, such as the failure rate that they rule out."""
    understood: tuple[str, ...] = ()
    """What butfor took the environment and the agent to be."""
    warnings: tuple[str, ...] = ()
    broke_down: bool = False
    """Whether an error or a hang ended an episode or an experiment."""
    unused_flaws: tuple[str, ...] = ()
    """The claim of each proven flaw in the reward that this agent does not exploit."""
    steps: int = 0
    doing: str = ""
    """The experiment under way. It is empty once all have run."""

    @property
    def verdict(self) -> str:
        if self.findings:
            return self.findings[0].title
        if self.unused_flaws:
            return f"The reward has a flaw that this agent does not exploit. {self.unused_flaws[0]}"
        if self.doing:
            return "No mistake has been found so far."
        done, left = len(self.checked), len(self.not_checked)
        said = f"No mistake was found by {done} experiment{'s' * (done != 1)}"
        said += f", but {left} more could not be run." if left else "."
        return said + " The agent has symptoms, and their cause is not shown." * bool(
            self.symptoms and self.agent
        )

    def report(self) -> Report:
        title = f"Check of {self.agent} in " * bool(self.agent) or "Check of "
        about = f"{self.steps:,} steps were played."
        return Report(title + self.environment, about, tuple(self._sections()), self.doing)

    def _sections(self) -> Iterator[Section]:
        if not self.findings:
            yield Section("", (Text(self.verdict, "lead"),))
        roots = [one for one in self.findings if not one.follows_from]
        for number, root in enumerate(roots, 1):
            found = root.section(f"Finding {number}:" if roots[1:] else "Finding:")
            results = [one for one in self.findings if one.follows_from == root.kind]
            folded = (one.section("Probably as a result:") for one in results)
            yield Section(found.title, (*found.parts, *folded))
        symptoms = *map(Text, self.symptoms), *(Text(one, "caution") for one in self.warnings)
        by_reason: dict[str, list[str]] = {}
        for one in self.not_checked:
            by_reason.setdefault(one.reason, []).append(one.question or one.kind)
        skipped = [Text(f"{capital('; '.join(what))}. {why}") for why, what in by_reason.items()]
        scores = tuple(
            (one.name, _with_margin(one.mean_return, one.margin), f"{one.episodes:,}")
            for one in self.scores
        )
        terms = [terms_table(self.reward_terms, self.term_places)] * bool(self.reward_terms)
        paid = "What the agent is paid for" if self.agent else "What random actions are paid for"
        returns = [Table(("Played by", "Return (95%)", "Episodes"), scores)] * bool(scores)
        for section in (
            Section("Symptoms", symptoms),
            Section("Not checked", tuple(skipped)),
            Section("How it does", (*returns, *map(Text, self.notes))),
            Section(paid, tuple(terms)),
            Section("Looked for, and not found", tuple(map(Text, self.checked)), folded=True),
            Section("What butfor understood", tuple(map(Text, self.understood)), folded=True),
        ):
            if section.parts:
                yield section

    def to_dict(self) -> dict[str, Any]:
        findings = [
            {"kind": one.kind, "text": one.text, "title": one.title, "remedy": one.remedy}
            | {"names": list(one.names), "seeds": list(one.seeds)}
            | {"follows_from": one.follows_from or None}
            for one in self.findings
        ]
        return {
            "verdict": self.verdict,
            "findings": findings,
            "symptoms": list(self.symptoms),
            "not_checked": [{"kind": one.kind, "reason": one.reason} for one in self.not_checked],
            "checked": list(self.checked),
            "returns": [dict(vars(one)) for one in self.scores],
            "reward_terms": dict(self.reward_terms),
            "warnings": list(self.warnings),
            "broke_down": self.broke_down,
            "steps": self.steps,
        }

    def __repr__(self) -> str:
        return as_text(self.report())

    def _repr_html_(self) -> str:
        from butfor.core.present.report_html import as_html

        return as_html(self.report())


def terms_table(amounts: Mapping[str, float], places: Mapping[str, str]) -> Table:
    columns = 2 + any(places.values())  # terms that `info` declares have no place
    rows = ((name, number_text(amounts[name]), places.get(name, "")) for name in amounts)
    return Table(("Term", "In an episode", "Where")[:columns], tuple(row[:columns] for row in rows))


def number_text(value: float) -> str:
    """Three figures, and no exponent for a large number."""
    text = f"{value:,.0f}" if abs(value) >= 999.5 else f"{value + 0:.3g}"
    return text.replace("-", "−", 1) if value < 0 else text


def _with_margin(mean: float, margin: float | None) -> str:
    return number_text(mean) + ("" if margin is None else f" ± {margin_text(margin)}")


def margin_text(margin: float) -> str:
    return number_text(float(f"{round(margin, 9):.2g}"))
