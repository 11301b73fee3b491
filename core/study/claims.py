"""Checks the paper's claims in every state of Blackjack and Taxi, and finds counterexamples."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import published_sampler
from butfor.core.study.brute_force import cause_chances, estimate_distribution, true_score
from butfor.core.study.disagreement import exact_scores
from butfor.core.study.jobs import Job, Part, Parts, Settings
from butfor.core.study.sections import Row, Section, Table, number, share
from butfor.core.study.subjects import BLACKJACK, TAXI, Subject, subject_for, tabular

FILES = (TABLE,) = ("claims.csv",)
NEEDLE = "Needle"
"""A policy with a very rare cause: only one value in 1,000 changes the action."""
SMALL = BLACKJACK, TAXI
DRAWS = (1, 5, 30, 100)
EPSILONS = np.logspace(-4, 0, 17)
SHORT_RUN = 50
ROUNDING = 1e-12


@dataclass(frozen=True)
class Bound:
    """A claimed limit on the chance of an event, for a cause of true score ρ after N draws."""

    statement: str
    event: Callable[[Array, float, Array], Array]
    """Whether the event happened, given the estimate, ρ and ε."""
    limit: Callable[[float, int, int, Array], Array | float]
    """The claimed limit, given ρ, N, m + 1 and ε."""
    epsilons: Callable[[float], Array] | None = None


def _missed(estimate: Array, score: float, epsilon: Array) -> Array:
    return np.asarray(estimate == 0)


def _strayed(estimate: Array, score: float, epsilon: Array) -> Array:
    return np.asarray(abs(estimate - score) >= np.sqrt(epsilon * score))


def _chernoff(score: float, draws: int, sizes: int, epsilon: Array) -> Array:
    return np.asarray(2 * np.exp(-epsilon * draws / (3 * sizes)))


_ERROR_BOUND = "P(|estimate − ρ| ≥ √(ερ)) ≤ 2 exp(−εN / (3(m+1)))"
BOUNDS = (
    Bound(
        "A cause is missed with chance at most (1 − ρ(m+1))^N",
        _missed,
        # The formula is meaningless once ρ(m+1) reaches 1, so it counts as holding there.
        lambda score, draws, sizes, _: (1 - score * sizes) ** draws if score * sizes < 1 else 1,
    ),
    Bound(
        "Our repair: a cause is missed with chance at most (1 − ρ)^N",
        _missed,
        lambda score, draws, sizes, _: (1 - score) ** draws,
    ),
    Bound(f"{_ERROR_BOUND}, for ε up to 1", _strayed, _chernoff, lambda score: EPSILONS),
    Bound("Our repair: the same, for ε up to ρ", _strayed, _chernoff, lambda s: EPSILONS * s),
)


class Verdict(NamedTuple):
    claim: str
    policy: str
    failures: int
    checked: int
    unit: str
    counterexample: str = ""

    @classmethod
    def from_part(cls, part: Part) -> Iterator["Verdict"]:
        for claim, policy, failures, checked, *rest in part["verdicts"].tolist():
            yield cls(claim, policy, int(failures), int(checked), *rest)


def _subject(study: Settings, name: str) -> tuple[Subject, Array]:
    if name == NEEDLE:
        table = np.eye(2)[(np.arange(1000) == 999).astype(int)]
        return tabular(study, table, ["position"]), np.zeros((1, 1))
    subject = subject_for(study, name)
    return subject, subject.states[:: study.stride]


def false_positives(study: Settings, name: str) -> Part:
    """Does `resp-uc` ever credit a feature that no witness set and replacement make a cause?"""
    subject, states = _subject(study, name)
    innocent, examples = 0, []
    for index, state in enumerate(states):
        no_cause = ~cause_chances(subject, state)["resp-uc"].any(axis=1)
        if not no_cause.any():
            continue
        innocent += int(no_cause.sum())
        seed = study.seed_for("false positives", name, index)
        ours = [
            subject.explain(state, exact=e, samples=SHORT_RUN, seed=seed) for e in (True, False)
        ]
        theirs = published_sampler(
            subject.policy, state, subject.features, "resp-uc", [SHORT_RUN], seed=seed
        )
        highest = np.max([*(result.scores["resp-uc"] for result in ours), theirs[0]], axis=0)
        examples += [
            f"In ({subject.describe(state)}), {subject.features[feature].name} is no cause, yet "
            f"scores {number(highest[feature])}."
            for feature in np.flatnonzero(no_cause & (highest > 0))
        ]
    claim = "A positive resp-uc, exact or from either sampler, implies a cause"
    verdict = Verdict(claim, name, len(examples), innocent, "non-causes", *examples[:1])
    return {"verdicts": np.array([verdict], str)}


def bounds(study: Settings, name: str) -> Part:
    """Check each bound against the published sampler's exact distribution, with no sampling."""
    subject, states = _subject(study, name)
    causes, breaches = 0, {bound: list[_Breach]() for bound in BOUNDS}
    for state in states:
        for feature, chances in enumerate(cause_chances(subject, state)["resp-uc"]):
            if not chances.any():
                continue
            causes += 1
            for bound, breach in _breaches(state, feature, chances):
                breaches[bound].append(breach)
    verdicts = []
    for bound, found in breaches.items():
        example = _simulated(study, subject, bound, max(found, key=_excess)) if found else ""
        verdicts.append(Verdict(bound.statement, name, len(found), causes, "causes", example))
    return {"verdicts": np.array(verdicts, str)}


class _Breach(NamedTuple):
    state: Array
    feature: int
    score: float
    draws: int
    epsilon: float
    limit: float
    chance: float


def _excess(breach: _Breach) -> float:
    return breach.chance - breach.limit


def _breaches(state: Array, feature: int, chances: Array) -> Iterator[tuple[Bound, _Breach]]:
    """Each bound that one cause breaks, with the N and ε at which it does so most."""
    score, outcomes = true_score(chances), {n: estimate_distribution(chances, n) for n in DRAWS}
    for bound in BOUNDS:
        epsilons, cases = bound.epsilons(score) if bound.epsilons else np.zeros(1), []
        for draws, (estimates, likelihoods) in outcomes.items():
            chance = bound.event(estimates[None], score, epsilons[:, None]) @ likelihoods
            limit = np.broadcast_to(bound.limit(score, draws, len(chances), epsilons), chance.shape)
            at = (chance - limit).argmax()
            cases.append(_Breach(state, feature, score, draws, epsilons[at], limit[at], chance[at]))
        if _excess(worst := max(cases, key=_excess)) > ROUNDING:
            yield bound, worst


def _simulated(study: Settings, subject: Subject, bound: Bound, breach: _Breach) -> str:
    """The counterexample in words, confirmed by running the published sampler itself."""
    # The draws are independent, so one long run can be cut into many short ones.
    ends = breach.draws * np.arange(1, study.simulated_runs + 1)
    long_run = published_sampler(
        subject.policy, breach.state, subject.features, "resp-uc", ends.tolist(), seed=study.seed
    )
    estimates = np.diff(long_run[:, breach.feature] * ends, prepend=0).round(6) / breach.draws
    seen = share(bound.event(estimates, breach.score, np.array(breach.epsilon)))
    epsilon = f", ε = {number(breach.epsilon)}" if bound.epsilons else ""
    return (
        f"In ({subject.describe(breach.state)}), {subject.features[breach.feature].name} has "
        f"ρ = {number(breach.score)}. With N = {breach.draws}{epsilon} and "
        f"m = {len(breach.state) - 1} the bound is {number(breach.limit)}, but the chance is "
        f"{number(breach.chance)}; {study.simulated_runs:,} simulated runs give {seen}."
    )


def _ceiling(study: Settings, parts: Parts, name: str, claim: str, ceiling: str) -> Verdict:
    subject, states = _subject(study, name)
    scores = parts[Job(exact_scores, (name,))]
    excess = scores["resp-oc"] - scores[ceiling]
    failures, example = int((excess > ROUNDING).any(axis=1).sum()), ""
    if failures:
        state, feature = worst = divmod(int(excess.argmax()), excess.shape[1])
        example = (
            f"In ({subject.describe(states[state])}), {subject.features[feature].name} has resp-oc "
            f"{number(scores['resp-oc'][worst])} and {ceiling} {number(scores[ceiling][worst])}."
        )
    return Verdict(claim, name, failures, len(states), "states", example)


def _checks() -> list[Job]:
    checked = {false_positives: SMALL, bounds: (*SMALL, NEEDLE)}
    return [Job(check, (name,)) for check, names in checked.items() for name in names]


def jobs(study: Settings) -> list[Job]:
    return [*_checks(), *(Job(exact_scores, (name,)) for name in SMALL)]


def section(study: Settings, parts: Parts) -> Section:
    verdicts = [verdict for job in _checks() for verdict in Verdict.from_part(parts[job])]
    for claim, ceiling in (
        ("MeanRESP never exceeds the Shapley value", "shapley"),
        ("Our repair: MeanRESP never exceeds the distributional importance", "distributional"),
    ):
        verdicts += [_ceiling(study, parts, name, claim, ceiling) for name in SMALL]
    rows: list[Row] = []
    printed = []
    for claim in dict.fromkeys(verdict.claim for verdict in verdicts):
        own = [verdict for verdict in verdicts if verdict.claim == claim]
        failed = [verdict for verdict in own if verdict.failures]
        printed.append(f"{'FAILS' if failed else 'holds'}  {claim}")
        printed += [f"       {one.policy}: {one.counterexample}" for one in failed[:1]]
        for one in own:
            said = "fails" if one.failures else "holds"
            rows.append({"claim": claim, "policy": one.policy, "verdict": said, **one._asdict()})
    return Section(
        "The published claims",
        "ρ is the true resp-uc, N the number of draws and m the most witnesses. The bounds are "
        f"tried at N = {', '.join(map(str, DRAWS))} and at {len(EPSILONS)} values of ε, against "
        "the exact distribution of the published sampler's estimate. Needle is a policy of one "
        "feature, of whose 1,000 values one changes the action.",
        [Table(TABLE, "Each claim, and the worst case where it fails.", rows)],
        printed,
    )
