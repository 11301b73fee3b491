"""What an audit finds, as plain data that a recording can store."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import add, eq, gt, lt
from typing import Any

from butfor.core.analysis.blame.findings import Estimate, Loss, Onset, as_json
from butfor.core.analysis.intervals import mean_and_margin
from butfor.core.arrays import Array
from butfor.core.attribution.statistics import wilson
from butfor.core.present.report_data import from_data
from butfor.core.present.report_html import as_html
from butfor.core.present.report_text import as_text
from butfor.core.present.reports import Link, Part, Report, Section, Table, Text, warning_sections
from butfor.core.present.scores import amount
from butfor.core.steps import Action

MAX_EPISODES, MOST_GROUPS = 50_000, 5
EFFORT = 0.1
"""That of the diagnosis which comes first, where `butfor check` has 1."""
MOST_OVERRIDDEN = 0.05
"""The share of decisions that a fix should override at most."""
KINDS, TERMS, ATTENTION = "Kinds of failure", "What it is paid for", "What it attends to"
WHERE, FIX, AGAINST = "Where it goes wrong", "A tested fix", "Against "
"""How the titles of the report's sections begin."""


@dataclass(frozen=True)
class Row:
    """One episode, as the table of episodes lists it."""

    seed: int
    steps: int
    total: float
    outcome: str
    failure: str = ""
    """The kind of failure, in words that fit many episodes. Empty if it did not fail."""
    timed_out: bool = False
    stuck: bool = False
    verdict: str = "no failure"
    last_chance: int | None = None
    action: Action | None = None
    """What the agent did at its last chance."""
    instead: tuple[Action, ...] = ()
    mistake: Loss | None = None
    """In a game of luck with known odds, its worst decision. A rescue there may be hindsight."""
    unfinished: bool = False
    cut_short: bool = False
    trace: int = 0
    """As in `World`. A recording before version 3 has none."""
    lasted: int | None = None
    """The steps before its first mishap. Running out of time, or a low return, is none."""

    def replays(self, old: "Row") -> bool:
        """Whether this is the same episode, and the same rescue still works in it."""
        same = "steps", "total", "outcome", "failure", "last_chance"
        alike = all(getattr(self, name) == getattr(old, name) for name in same)
        return alike and old.trace in (0, self.trace)

    @property
    def blamed_step(self) -> int | None:
        return self.mistake.step if self.mistake else self.last_chance

    @property
    def remedy(self) -> tuple[Action, Action] | None:
        """What it did at the decision that is blamed, and what it should have done."""
        if self.mistake:
            return self.mistake.action, self.mistake.better[0]
        return None if self.action is None else (self.action, self.instead[0])


def same_seeds(first: Sequence[Row], second: Sequence[Row]) -> list[tuple[Row, Row]]:
    """Either may lack an episode that broke down."""
    by_seed = {row.seed: row for row in second}
    return [(row, by_seed[row.seed]) for row in first if row.seed in by_seed]


def are_one_episode(rows: Sequence[Row]) -> bool:
    """Whether several seeds gave one episode, which then says nothing about any other."""
    return len(rows) > 1 and all(row.trace == rows[0].trace != 0 for row in rows)


@dataclass(frozen=True)
class Clause:
    """A test of one quantity: `relation` is "<", ">" or "=". An absent thing passes none."""

    quantity: int
    relation: str
    value: float

    def holds(self, values: Any) -> Any:
        return {"<": lt, ">": gt, "=": eq}[self.relation](values, self.value)


@dataclass(frozen=True)
class Condition:
    clauses: tuple[Clause, ...]
    words: str
    failures: tuple[int, int]
    """How many of the group's last chances meet it, and out of how many."""
    safe_steps: tuple[int, int]
    checked: tuple[int, int]
    """The same as `failures`, for only the episodes that it was not fitted to."""
    same_action: bool = False
    """Whether `safe_steps` counts only those at which it chose one of the group's actions."""
    from_start: bool = False
    """Whether it is about the episodes' starts. Then `safe_steps` counts the safe ones' starts."""
    changed: tuple[int, int] | None = None
    """In how many trials making a clause false avoided the failure, and out of how many."""


@dataclass(frozen=True)
class Group:
    """A kind of failure."""

    title: str
    description: str
    seeds: tuple[int, ...]
    typical: int
    """The seed of the episode to open."""
    did: tuple[int, ...] = ()
    """The discrete actions taken at the last chances, commonest first. So is `should`."""
    should: tuple[int, ...] = ()
    condition: Condition | None = None
    onset: Onset | None = None
    """Where the trouble began in the typical episode."""
    evidence: tuple[str, ...] = ()
    """The condition and the onset in words, to follow the `description`."""

    @property
    def words(self) -> str:
        return " ".join([self.description, *self.evidence])


@dataclass(frozen=True)
class TermMeans:
    """What one term of the reward pays over an episode."""

    name: str
    mean: float
    failed: Estimate | None
    others: Estimate | None
    """None, like `failed`, if there is no such episode."""


@dataclass(frozen=True)
class ExactFailures:
    """From the transition table, over every start."""

    rate: float
    starts: int
    failing_starts: int | None
    """None if luck has a say, or if some starts are likelier than others."""


@dataclass(frozen=True, eq=False)
class Pooled:
    """Mean scores over some decisions, by method. Each array has an entry for each feature."""

    decisions: int
    scores: Mapping[str, Array]
    margins: Mapping[str, Array]


@dataclass(frozen=True)
class Saturation:
    """Features so large that the agent's output is stuck. Scaled down to about 1, they free it."""

    features: tuple[str, ...]
    size: float
    """The typical size of the largest."""
    drowned: tuple[str, ...]
    """Other features that move the output only then."""


@dataclass(frozen=True, eq=False)
class Attention:
    names: tuple[str, ...]
    """The features. On a road they are named by role: "car ahead distance"."""
    overall: Pooled
    by_action: Mapping[str, Pooled]
    last_chances: Pooled | None
    safe_steps: Pooled | None
    unused: tuple[str, ...]
    """Features that vary, and whose change never moved the agent's output."""
    tried_in: int
    """How many states `unused` was tested in."""
    saturation: Saturation | None = None

    def means(self, pooled: Pooled | None, method: str = "resp-oc") -> dict[str, float]:
        """By feature, strongest first."""
        pairs = zip(self.names, pooled.scores[method].tolist(), strict=True) if pooled else ()
        return dict(sorted(pairs, key=lambda pair: -pair[1]))


@dataclass(frozen=True, eq=False)
class StateMap:
    """The policy in every state that needs a decision. Each array has a row for each state."""

    states: Array
    actions: Array
    never_finishes: Array
    regret: Array
    """What its action loses under the optimal values."""
    hopeless: tuple[str, ...] = ()
    """Sentences that say where it never finishes."""


@dataclass(frozen=True)
class Paired:
    """Two agents on the same seeds. The difference is the first's mean return less the second's."""

    episodes: int
    difference: float
    margin: float
    failures: tuple[int, int]
    wins: tuple[int, ...]
    """The seeds on which only the second fails. On `losses`, only the first does."""
    losses: tuple[int, ...]

    @classmethod
    def of(cls, first: Sequence[Row], second: Sequence[Row]) -> "Paired":
        pairs = same_seeds(first, second)
        first, second = zip(*pairs, strict=True)
        return cls(
            len(pairs),
            *mean_and_margin([ours.total - theirs.total for ours, theirs in pairs]),
            (sum(bool(row.failure) for row in first), sum(bool(row.failure) for row in second)),
            tuple(ours.seed for ours, theirs in pairs if theirs.failure and not ours.failure),
            tuple(ours.seed for ours, theirs in pairs if ours.failure and not theirs.failure),
        )

    @property
    def interval(self) -> tuple[float, float]:
        return self.difference - self.margin, self.difference + self.margin

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"interval": self.interval}


@dataclass(frozen=True)
class Parting:
    """The first step at which two agents act differently."""

    seed: int
    step: int
    actions: tuple[Action, Action]


@dataclass(frozen=True, eq=False)
class Against:
    agent: str
    paired: Paired
    rows: tuple[Row, ...]
    partings: tuple[Parting, ...]
    attention: Attention | None = None
    fingerprint: str = ""


@dataclass(frozen=True)
class Fix:
    """A rule that overrides the agent, and how it did on fresh seeds."""

    rule: str
    paired: Paired
    """The agent with the rule comes first."""
    overridden: float
    """The share of decisions that the rule changed."""
    first_seed: int
    kind: str = ""
    """The title of the kind of failure that it is aimed at."""
    rules: tuple[str, ...] = ()
    """Where `rule` sums up several, all of them."""


@dataclass(frozen=True)
class Error:
    seed: int | None
    text: str


@dataclass(frozen=True)
class Passage:
    """The words of one section of the report."""

    title: str
    sentences: tuple[str, ...]
    details: tuple[str, ...] = ()
    """Further sentences, which are folded away."""


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """How an agent fails. It prints as sentences, and `to_dict()` gives the command's JSON."""

    agent: str
    environment: str
    first_seed: int
    planned: int
    """How many episodes were asked for."""
    rows: tuple[Row, ...] = ()
    knows_failure: bool = False
    action_counts: Mapping[str, int] = field(default_factory=dict)
    idle_counts: Mapping[str, int] = field(default_factory=dict)
    """How often each action had no effect."""
    groups: tuple[Group, ...] = ()
    attention: Attention | None = None
    state_map: StateMap | None = None
    fix: Fix | None = None
    against: Against | None = None
    sections: tuple[Passage, ...] = ()
    """All of it in words, most important first."""
    warnings: tuple[str, ...] = ()
    no_fix: str = ""
    """Why no fix could be tried, if one was asked for."""
    doing: str = ""
    """The work in hand, for a progress line. Empty once it is finished."""
    lost: tuple[int, ...] = ()
    """The seeds whose episodes broke down, and so have no row."""
    errors: tuple[Error, ...] = ()
    """The first few of those, and errors that came up only in butfor's own trials."""
    exact: ExactFailures | None = None
    terms: tuple[TermMeans, ...] = ()
    diagnosis: Mapping[str, Any] | None = None
    """The report of a diagnosis that came first, as `report_data` stores it."""
    diagnosis_json: Mapping[str, Any] | None = None

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.planned)

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row.failure]

    @property
    def one_episode(self) -> bool:
        return are_one_episode(self.rows)

    @property
    def failure_rate(self) -> float:
        return len(self.failed) / max(1, len(self.rows))

    @property
    def failure_interval(self) -> tuple[float, float]:
        return wilson(len(self.failed), len(self.rows))

    @property
    def mean_return(self) -> tuple[float, float]:
        """The mean, and half the width of its 95% interval."""
        return mean_and_margin([row.total for row in self.rows])

    @property
    def worth_opening(self) -> list[int]:
        """The seed of each group's typical episode or, with no failures, of the lowest return."""
        lowest = sorted(self.rows, key=lambda row: row.total)[:1]
        return [group.typical for group in self.groups] or [row.seed for row in lowest]

    def to_dict(self) -> dict[str, Any]:
        (mean, margin), attention = self.mean_return, self.attention
        report: dict[str, Any] = {
            "diagnosis": self.diagnosis_json,
            "agent": self.agent,
            "environment": self.environment,
            "episodes": [_episode(row) for row in self.rows],
            "mean_return": mean,
            "one_episode": (alike := self.one_episode),
            "return_interval": None if alike else (mean - margin, mean + margin),
            "failure_rate": self.failure_rate,
            "failure_interval": None if alike else self.failure_interval,
            "exact_failures": self.exact,
            "reward_terms": {term.name: term.mean for term in self.terms},
            "reward_terms_by_outcome": {
                "failed": {term.name: term.failed.value for term in self.terms if term.failed},
                "others": {term.name: term.others.value for term in self.terms if term.others},
            },
            "time_outs": sum(row.timed_out for row in self.rows),
            "cut_short": [row.seed for row in self.rows if row.cut_short],
            "loops": sum(row.stuck for row in self.rows),
            "actions": self.action_counts,
            "actions_without_effect": self.idle_counts,
            "groups": [_group(group) for group in self.groups],
            "importance": attention.means(attention.overall) if attention else {},
            "unused": attention.unused if attention else (),
            "saturation": attention and attention.saturation,
            "attention": attention and _attention(attention),
            "state_map": self.state_map,
            "sentences": [text for one in self.sections for text in one.sentences + one.details],
            "warnings": self.warnings,
            "broken_seeds": self.lost,
            "errors": self.errors,
            "finished": not self.doing,
        }
        if (fix := self.fix) or self.no_fix:
            report["fix"] = fix and vars(fix) | {"paired": fix.paired.to_dict()}
        if against := self.against:
            theirs = against.attention
            report["against"] = against.paired.to_dict() | {
                "agent": against.agent,
                "episodes": [_episode(row) for row in against.rows],
                "partings": against.partings,
                "importance": theirs.means(theirs.overall) if theirs else {},
            }
            if alike and are_one_episode(against.rows):
                report["against"] |= {"interval": None, "margin": None}
        return as_json(report)

    def report(self, charts: Callable[[str], Iterable[Part]] = lambda title: ()) -> Report:
        """`charts` gives those of a section. They need the domain: see `charts.audit_report`."""
        first = from_data(self.diagnosis) if self.diagnosis else Report("", "", ())
        findings = [one for one in first.sections if one.title.startswith("Finding")]
        rest = [one for one in first.sections if one.title and one not in findings]
        verdict = [part for one in first.sections if not one.title for part in one.parts]
        if first.doing and first.doing != self.doing:
            verdict.append(Text("The diagnosis was stopped before its end.", "caution"))
        own = [self._section(one, charts(one.title)) for one in self.sections] or [Section("", ())]
        sections = (
            *findings,
            replace(own[0], parts=(*own[0].parts, *verdict)),
            *(one for one in rest if not one.folded),
            *own[1:],
            *warning_sections(self.warnings),
            *(one for one in rest if one.folded),
        )
        last = self.rows[-1].seed if self.rows else self.seeds[-1]
        title = f"Audit of {self.agent} in {self.environment}"
        about = f"Seeds {self.first_seed:,} to {last:,}"
        return Report(title, about, tuple(one for one in sections if one.parts), self.doing)

    def _section(self, passage: Passage, charts: Iterable[Part]) -> Section:
        if passage.title == KINDS:
            return Section(KINDS, tuple(map(self._kind, self.groups)))
        lead = Text(passage.sentences[0], "lead" if passage is self.sections[0] else "plain")
        parts: list[Part] = [lead, *map(Text, passage.sentences[1:]), *charts]
        if passage.title == TERMS:
            parts.append(self._terms_table())
        if passage.details:
            parts.append(Section("In numbers", tuple(map(Text, passage.details)), folded=True))
        return Section(passage.title, tuple(parts))

    def _kind(self, group: Group) -> Section:
        step = next(row.last_chance for row in self.rows if row.seed == group.typical)
        link = Link(f"Typical: seed {group.typical}", group.typical, step, pictured=True)
        onset, whose = group.onset, f"Seed {group.typical}'s chance"
        chart = [onset.chart(whose)] if onset and onset.step is not None else []
        evidence = (Text(text, "faint") for text in group.evidence)
        return Section(group.title, (Text(group.description), *evidence, link, *chart))

    def _terms_table(self) -> Table:
        """The mean sum of each term over an episode."""
        headings, count = ("Term", "All episodes"), len(self.failed)
        rows = [(term.name, amount(term.mean)) for term in self.terms]
        if not 0 < count < len(self.rows):
            return Table(headings, tuple(rows))
        sides = (filter(None, [term.failed, term.others]) for term in self.terms)
        cells = (tuple(amount(one.value, one.margin) for one in pair) for pair in sides)
        headings_too = f"{count:,} failed", f"{len(self.rows) - count:,} others"
        return Table((*headings, *headings_too), tuple(map(add, rows, cells)))

    def __repr__(self) -> str:
        return as_text(self.report())

    def _repr_html_(self) -> str:
        return as_html(self.report())


def _episode(row: Row) -> dict[str, Any]:
    chance = {"step": row.last_chance, "action": row.action, "instead": row.instead}
    return {
        "seed": row.seed,
        "steps": row.steps,
        "return": row.total,
        "outcome": row.outcome,
        "failed": bool(row.failure),
        "verdict": row.verdict,
        "last_chance": None if row.last_chance is None else chance,
        "mistake": row.mistake,
    }


def _group(group: Group) -> dict[str, Any]:
    fields = {
        name: value for name, value in vars(group).items() if name not in ("onset", "evidence")
    }
    began = group.onset and group.onset.to_dict()
    return fields | {"description": group.words, "trouble_began": began}


def _attention(attention: Attention) -> dict[str, Any]:
    def pooled(part: Pooled | None) -> dict[str, Any] | None:
        if part is None:
            return None
        scores = {method: attention.means(part, method) for method in part.scores}
        return {"decisions": part.decisions, **scores}

    return {
        "overall": pooled(attention.overall),
        "by_action": {name: pooled(part) for name, part in attention.by_action.items()},
        "last_chances": pooled(attention.last_chances),
        "safe_steps": pooled(attention.safe_steps),
    }
