"""Does the agent give up the task to please one term?

Any good policy trades one term against another, so a large term is no fault. It is one if the
reward as it stands teaches giving up, and the same reward without that term teaches the task.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from butfor.core.analysis.diagnosis import evidence
from butfor.core.analysis.diagnosis.experiments import stalling_pays
from butfor.core.analysis.diagnosis.findings import Finding, number_text
from butfor.core.analysis.diagnosis.lab import Lab
from butfor.core.analysis.diagnosis.learner import explored, plain_pupil, taught, without
from butfor.core.analysis.diagnosis.runs import NotChecked, Run, gain, mean_return, success_rate
from butfor.core.analysis.diagnosis.search import searched
from butfor.core.rewards.terms import UNSPLIT

KIND, QUESTION = "dominant-term", "whether one term of the reward drowns the others"
_FAR_MORE = 5


def look(lab: Lab) -> Iterator[Finding]:
    if lab.has_agent and lab.has_aim and success_rate(lab.agents_runs) > 0.7:
        return
    terms = {name for run in explored(lab) for name in run.terms}
    if terms == {UNSPLIT}:
        raise NotChecked("The reward could not be split into terms.")
    pupil = plain_pupil(lab)
    # Whichever earns most shows what the reward asks for, even if the agent is undertrained.
    asked = max(filter(None, [lab.agents_runs, pupil.runs, lab.best_constant]), key=mean_return)
    own = lab.agents_runs or asked
    if lab.has_aim and (finding := _wrong_sign(lab, sorted(terms), asked, own)):
        yield finding
        return
    if len(terms) < 2 or any(one.kind == stalling_pays.KIND for one in lab.findings):
        return
    gaps = evidence.differences(asked, lab.random_runs)
    spreads = {name: np.std([run.terms.get(name, 0.0) for run in explored(lab)]) for name in terms}
    sizes = {name: max(gaps.get(name, 0.0), float(spreads[name])) for name in sorted(terms)}
    for term in sorted(sizes, key=lambda name: -sizes[name])[:2]:
        if sizes[term] < 0.5 * max(sizes.values()):
            break
        teaches_it = not (lab.has_aim and success_rate(asked) > 0.7)
        if not (teaches_it or _is_feared(lab, term)):
            continue
        free = taught(lab, without(term), pupil.lessons)
        if teaches_it and all(_gives_up(lab, term, runs, free.runs) for runs in (asked, own)):
            yield _finding(lab, term, own, free.runs)
            return
        if _is_feared(lab, term):
            clumsy = lab.play_all(lab.wandering(1, free.policy, 0.3))
            if _gives_up(lab, term, own, clumsy, by=_FAR_MORE):
                yield _finding(lab, term, own, clumsy, ", and played with 30% random actions")
                return


def _is_feared(lab: Lab, term: str) -> bool:
    """Whether the agent has learnt only to escape a cost that is far larger than all else.

    A faultless policy may escape it too. But no learner is faultless while it explores.
    """
    own, random = _paid(lab.agents_runs or lab.random_runs, term), _paid(lab.random_runs, term)
    rest = np.std([sum(without(term)(run)) for run in explored(lab)])
    return bool(lab.has_aim and 0.2 * random < own and random < -_FAR_MORE * rest)


def _gives_up(lab: Lab, term: str, runs: list[Run], free: list[Run], by: float = 1.2) -> bool:
    def rest(run: Run) -> float:
        return run.total - run.terms.get(term, 0.0)

    gained, lost = gain(free, runs, rest), gain(runs, free, lambda run: run.terms.get(term, 0.0))
    if not (gained.clear and lost.mean > max(lost.margin, by * gained.mean)):
        return False
    if lab.has_aim:
        more = gain(free, runs, lambda run: run.succeeded)
        return more.clear and more.mean > 0.25
    if _paid(runs, term) > 0 >= np.mean([rest(run) for run in free]):
        return False  # All the rest are costs, so this term is the task.
    # With no aim, giving up is doing little better on the rest than the idlest constant action.
    idle = max(lab.constant_runs, key=lambda some: _paid(some, term))
    return gain(runs, idle, rest).mean < 0.4 * gain(free, idle, rest).mean and (
        gain(runs, lab.best_constant).mean < 0.3 * gained.mean
    )


def _paid(runs: list[Run], term: str) -> float:
    return float(np.mean([run.terms.get(term, 0.0) for run in runs]))


def _wrong_sign(lab: Lab, terms: list[str], asked: list[Run], own: list[Run]) -> Finding | None:
    """A term that pays for failing and charges for success is not mended by making it smaller."""
    wins = [best.runs["success"] for best in searched(lab) if "success" in best.runs]
    against = [term for term in terms if wins and _paid(asked, term) > 0 > _paid(wins, term)]
    if not against or success_rate(asked) > 0.3:
        return None
    term = min(against, key=lambda one: _paid(wins, one))
    turned = taught(lab, without(term, times=2), plain_pupil(lab).lessons).runs
    more = [gain(turned, runs, lambda run: run.succeeded) for runs in (own, plain_pupil(lab).runs)]
    if not all(one.clear and one.mean > 0.5 for one in more) or _paid(turned, term) >= 0:
        return None
    proof = (
        f"{lab.world.term(term)} pays {number_text(_paid(asked, term))} to a policy that fails, "
        f"and charges {number_text(-_paid(turned, term))} for doing the task. A quick learner was "
        f"taught the reward with its sign reversed.{_successes(lab, turned, own)}"
    )
    title, remedy = f"One term, `{term}`, has the wrong sign.", f"Reverse the sign of `{term}`."
    return replace(
        _finding(lab, term, own, turned), title=title, proof=proof, remedy=remedy, rank=49
    )


def _who(lab: Lab) -> str:
    return "the agent" if lab.has_agent else "the best-paid policy"


def _successes(lab: Lab, free: list[Run], runs: list[Run]) -> str:
    ours, theirs = (sum(run.succeeded for run in side) for side in (free, runs))
    said = f" It succeeded in {ours} of {len(free)} episodes, and {_who(lab)} in {theirs}."
    return said * lab.has_aim


def _finding(lab: Lab, term: str, runs: list[Run], free: list[Run], how: str = "") -> Finding:
    who = _who(lab)
    gained = gain(free, runs, lambda run: run.total - run.terms.get(term, 0.0))
    lost = gain(runs, free, lambda run: run.terms.get(term, 0.0))
    ours, theirs = evidence.typical(runs, free)
    return Finding(
        KIND,
        f"One term, `{term}`, makes giving up pay better than doing the task.",
        f"A quick learner was taught the reward without {lab.world.term(term)}{how}."
        f"{_successes(lab, free, runs)} On the same seeds, the other terms paid it {gained} more "
        f"than they paid {who}. But that term would have paid it {lost} less.",
        evidence.reverse_it(lab, term)
        or f"Make `{term}` smaller: at {number_text(gained.mean / (lost.mean or 1))} times its "
        "weight, the two would earn the same, so go well below that.",
        evidence.blamed(lab, term),
        tuple(run.seed for run in runs),
        evidence.side_by_side(ours.link(f"{who}, giving up"), theirs.link("doing the task")),
        (evidence.earnings({"giving up": ours, "doing the task": theirs}),),
        evidence.by_term({"Giving up": runs, "Doing the task": free}),
        rank=56,
    )
