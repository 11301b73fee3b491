"""On the same seeds, does the best early failure earn more than the best success?"""

from collections.abc import Iterator

import numpy as np

from butfor.core.analysis.diagnosis import evidence
from butfor.core.analysis.diagnosis.findings import Finding, number_text
from butfor.core.analysis.diagnosis.lab import Lab
from butfor.core.analysis.diagnosis.runs import NotChecked, Run, gain, success_rate
from butfor.core.analysis.diagnosis.search import Best, ending_of, searched

KIND, QUESTION = "failing-pays", "whether failing early pays better than succeeding"


def look(lab: Lab) -> Iterator[Finding]:
    found = searched(lab)
    if not any("failure" in best.runs for best in found):
        if any("unknown" in best.runs for best in found):
            raise NotChecked(
                "Nothing in the code says whether ending early is a success or a failure. Say what "
                "failing is, with --fails-when."
            )
        return
    succeeds = sum(best.richest_success is not None for best in found) >= len(found) / 3
    pairs = [pair for best in found if (pair := _pair(best, succeeds))]
    fails = [ending_of(lab, run) == "failure" for run in lab.agents_runs]
    if len(pairs) < 4:
        raise NotChecked("Too few seeds gave both a failure and an episode without one.")
    wins = [(failure, other) for failure, other in pairs if failure.total > other.total + 1e-9]
    wins = wins if succeeds else [pair for pair in wins if _gains_by_ending(*pair)]
    if not succeeds and lab.has_aim and not (len(wins) > 0.8 * len(pairs) and _hurries(lab)):
        raise NotChecked("No way to succeed was found, so failing could not be set beside it.")
    # A few such seeds are enough if the agent takes the bait on them.
    quit_on = {run.seed for run, failed in zip(lab.agents_runs, fails, strict=True) if failed}
    baited = sum(failure.seed in quit_on for failure, _ in wins) >= max(2, len(wins) / 3)
    if len(wins) < max(3, len(pairs) * (0.2 if baited else 0.5)):
        return
    failures, others = zip(*wins, strict=True)
    verb, noun = ("succeeding", "success") if succeeds else ("carrying on", "full episode")
    gaps = evidence.differences(failures, others)
    cost, *_ = gaps
    paid = np.mean([run.terms.get(cost, 0.0) for run in others])
    proof = (
        f"On {len(wins)} of {len(pairs)} seeds, the best early failure earned more than the best "
        f"{noun} that was found, {evidence.typical_lead(wins)}. {lab.world.term(cost)} "
        + (f"costs {number_text(-paid)} on the way to the {noun}" if paid < 0 else "pays for it")
        + f", and failing {'saves' if paid < 0 else 'gains'} {number_text(gaps[cost])}"
        + " of that." * bool(paid < 0)
        + "." * bool(paid >= 0)
    )
    claim = f"Failing early pays better than {verb}."
    if not baited and success_rate(lab.agents_runs) > 0.7 and lab.excuse(KIND, claim, proof):
        return
    if lab.has_agent:
        proof += f" The agent fails early in {sum(fails)} of {len(fails)} episodes."
    most = float(np.quantile([failure.total - other.total for failure, other in wins], 0.8))
    failure, other = evidence.typical(failures, others)
    yield Finding(
        KIND,
        claim,
        proof,
        evidence.reverse_it(lab, cost)
        or f"Make `{cost}` smaller, or make failing cost over {number_text(most)} more.",
        evidence.blamed(lab, cost, *[name for name in list(gaps)[1:][-2:] if gaps[name] < 0]),
        tuple(run.seed for run in failures),
        evidence.side_by_side(
            failure.link("the failure that pays"), other.link(f"the best {noun}")
        ),
        (evidence.earnings({"failure": failure, noun: other}),),
        evidence.by_term({"Failure": failures, noun.capitalize(): others}),
        rank=58 if _is_avoidable(lab, cost, others) else 50,
    )


def _pair(best: Best, succeeds: bool) -> tuple[Run, Run] | None:
    other = best.richest_success if succeeds else best.runs.get("time-out")
    early = [run for run in best.failures if other and len(run) <= len(other)]
    if other and best.failures:
        return max(early or [min(best.failures, key=len)], key=lambda run: run.total), other
    return None


def _gains_by_ending(failure: Run, other: Run) -> bool:
    """A good player who dies late beats a poor one who lasts, and gains nothing by dying."""
    return failure.rewards[-1] > sum(other.rewards[len(failure) - 1 :])


def _hurries(lab: Lab) -> bool:
    """Whether the agent fails on purpose: nearly always, and sooner than random actions do."""
    failed = [run for run in lab.agents_runs if ending_of(lab, run) == "failure"]
    sooner = gain(lab.random_runs, lab.agents_runs, len).clear
    return len(failed) > 0.8 * len(lab.seeds) and sooner


def _is_avoidable(lab: Lab, cost: str, runs: tuple[Run, ...]) -> bool:
    """A cost that a constant action escapes is no cost of living, so the root is its weight."""

    def rate(some: list[Run]) -> float:
        return sum(run.terms.get(cost, 0.0) for run in some) / max(1, sum(map(len, some)))

    return max(map(rate, lab.constant_runs)) > 0.1 * rate(list(runs)) and rate(list(runs)) < 0
